//! The ranges of a body's integers. C computes in `int`, but narrower lanes mostly hold every value that occurs.

use smallvec::SmallVec;

use super::{body::Scalar, widen::Widener};
use crate::{
    ir::{Conversion, Mode, NodeId, Op},
    opt::loops::evolution::as_integer,
};

/// The least and the greatest value, with sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub low: i128,
    pub high: i128,
}

impl Range {
    /// All that a mode holds, if it is extended in this way.
    pub fn of_mode(mode: Mode, extension: Conversion) -> Range {
        let count = 1i128 << mode.bits().min(64);
        let low = if extension == Conversion::SignExtend { -count / 2 } else { 0 };
        Range { low, high: low + count - 1 }
    }

    fn between(values: impl IntoIterator<Item = i128> + Clone) -> Option<Range> {
        Some(Range { low: values.clone().into_iter().min()?, high: values.into_iter().max()? })
    }

    pub fn hull(self, other: Range) -> Range {
        Range { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// What is left if each value is moved to the nearest one of another range.
    pub fn clamped(self, to: Range) -> Range {
        Range { low: self.low.max(to.low).min(to.high), high: self.high.max(to.low).min(to.high) }
    }

    pub fn fits(self, mode: Mode, extension: Conversion) -> bool {
        self.clamped(Range::of_mode(mode, extension)) == self
    }

    /// The narrowest lanes that hold it, and the extension that gives the values back.
    pub fn narrowest(self) -> (Mode, Conversion) {
        let ways = [Mode::I8, Mode::I16, Mode::I32]
            .map(|mode| [(mode, Conversion::SignExtend), (mode, Conversion::ZeroExtend)]);
        let fitting = ways.into_iter().flatten().find(|&(mode, extension)| self.fits(mode, extension));
        fitting.unwrap_or((Mode::I64, Conversion::SignExtend))
    }
}

impl Widener<'_, '_, '_> {
    pub(super) fn range_of(&mut self, node: NodeId) -> Range {
        self.range(Scalar::Node(node))
    }

    pub(super) fn range(&mut self, value: Scalar) -> Range {
        let value = self.body.resolve(self.graph, value);
        if let Some(&range) = self.ranges.get(&value) {
            return range;
        }
        let mode = self.body.mode(self.graph, value);
        let derived =
            (mode.is_integer() && mode.bits() <= 64 && self.spend()).then(|| self.derive_range(value)).flatten();
        let range = derived.filter(|range| range.fits(mode, Conversion::SignExtend));
        let range = range.unwrap_or(Range::of_mode(mode, Conversion::SignExtend));
        self.ranges.insert(value, range);
        range
    }

    /// The widest lanes among those that an integer is computed from, if they are no wider than its own.
    pub(super) fn source_lane(&mut self, value: Scalar) -> Mode {
        let (graph, value) = (self.graph, self.body.resolve(self.graph, value));
        if let Some(&lane) = self.source_lanes.get(&value) {
            return lane;
        }
        let own = as_integer(self.body.mode(graph, value));
        let sources: SmallVec<[Scalar; 2]> = match (value, self.body.choice(value)) {
            (_, Some(choice)) => [choice.if_true, choice.if_false].into(),
            (Scalar::Node(node), _)
                if self.body.shape.is_invariant(graph, node) || self.body.evolutions.certain(graph, node).is_some() =>
            {
                return Mode::I8;
            }
            (Scalar::Node(node), _) if !matches!(graph.op(node), Op::LOAD | Op::PHI | Op::PROJ) => {
                graph.operands(node).map(Scalar::Node).collect()
            }
            _ => return own,
        };
        let mut lane = if self.spend() { Mode::I8 } else { return own };
        // A minimum or a maximum is taken in lanes that hold what it rejects.
        if let Some(compared) = self.body.choice(value).and_then(|choice| choice.compared_arm(graph)) {
            lane = self.range_of(compared).narrowest().0;
        }
        for source in sources {
            lane = lane.max(match (as_integer(self.body.mode(graph, source)), source) {
                (Mode::Bool, Scalar::Node(test))
                    if graph.op(test) == Op::CMP && graph.mode(graph.input(test, 0)).is_integer() =>
                {
                    self.source_lane(Scalar::Node(graph.input(test, 0)))
                }
                (mode, _) if mode.is_integer() => self.source_lane(source),
                _ => Mode::I32,
            });
        }
        self.source_lanes.insert(value, lane.min(own));
        lane.min(own)
    }

    /// The range in arithmetic that does not wrap.
    fn derive_range(&mut self, value: Scalar) -> Option<Range> {
        let graph = self.graph;
        let Scalar::Node(node) = value else {
            let choice = self.body.choice(value)?;
            if let Some((inner, limits)) = self.clamp(value) {
                return Some(self.range_of(inner).clamped(limits));
            }
            if let Some(inner) = self.magnitude(choice) {
                let range = self.range_of(inner);
                return Some(Range { low: 0, high: range.high.max(-range.low) });
            }
            return Some(self.range(choice.if_true).hull(self.range(choice.if_false)));
        };
        let constant = || graph.signed_constant(graph.operand(node, 1));
        let count = || constant().filter(|count| (0..graph.mode(node).bits().min(63).into()).contains(count));
        let mut operand = |position| self.range_of(graph.operand(node, position));
        match graph.op(node) {
            Op::CONST => Range::between(graph.signed_constant(node)),
            Op::CONV => match (graph.attr(node).conversion(), graph.mode(graph.input(node, 0))) {
                (extension, Mode::Bool) => {
                    Range::between([0, if extension == Conversion::SignExtend { -1 } else { 1 }])
                }
                (Conversion::SignExtend, _) | (Conversion::Truncate, Mode::I16 | Mode::I32 | Mode::I64) => {
                    Some(operand(0))
                }
                (Conversion::ZeroExtend, from) => Some(operand(0))
                    .filter(|range| range.low >= 0)
                    .or(Some(Range::of_mode(from, Conversion::ZeroExtend))),
                _ => None,
            },
            Op::NEG => Some(operand(0)).map(|a| Range { low: -a.high, high: -a.low }),
            Op::ADD => Some((operand(0), operand(1))).map(|(a, b)| Range { low: a.low + b.low, high: a.high + b.high }),
            Op::SUB => Some((operand(0), operand(1))).map(|(a, b)| Range { low: a.low - b.high, high: a.high - b.low }),
            Op::MUL => {
                let (a, b) = (operand(0), operand(1));
                Range::between([a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high])
            }
            Op::SHL => count()
                .map(|count| (operand(0), count))
                .map(|(a, count)| Range { low: a.low << count, high: a.high << count }),
            Op::SHR if operand(0).low < 0 => Range::between([0, graph.mode(node).mask() as i128 >> count()?]),
            Op::SHR | Op::SAR => count()
                .map(|count| (operand(0), count))
                .map(|(a, count)| Range { low: a.low >> count, high: a.high >> count }),
            Op::DIV | Op::UDIV => {
                let a = Some(operand(0)).filter(|a| a.low >= 0 || graph.op(node) == Op::DIV)?;
                constant()
                    .filter(|&divisor| divisor > 0)
                    .map(|divisor| Range { low: a.low / divisor, high: a.high / divisor })
            }
            Op::REM | Op::UREM => {
                let (highest, may_be_negative) =
                    (constant().filter(|&divisor| divisor > 0)? - 1, graph.op(node) == Op::REM && operand(0).low < 0);
                Some(Range { low: if may_be_negative { -highest } else { 0 }, high: highest })
            }
            Op::AND => [operand(0), operand(1)]
                .iter()
                .filter(|it| it.low >= 0)
                .map(|it| it.high)
                .min()
                .map(|high| Range { low: 0, high }),
            Op::OR | Op::XOR => {
                let both = Some(operand(0).hull(operand(1))).filter(|both| both.low >= 0)?;
                Some(Range { low: 0, high: (both.high as u128 + 1).next_power_of_two() as i128 - 1 })
            }
            Op::PHI => {
                let evolution = self.body.evolutions.certain(graph, node)?;
                let (first, trips) = (i128::from(evolution.start.as_number()?), self.body.most_trips()?);
                let last = first.checked_add(i128::from(evolution.step).checked_mul(trips.into())?)?;
                // Lanes of less than 32 bits would only have to be extended again.
                Range::between([first, last, 1 << 18])
            }
            _ => None,
        }
    }
}
