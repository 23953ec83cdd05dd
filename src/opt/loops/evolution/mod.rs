//! How integers and addresses change from trip to trip: the affine part of scalar evolution, after Bachmann, Wang and
//! Zima, "Chains of Recurrences" (1994).

mod nest;

use hashbrown::HashMap;
use smallvec::{SmallVec, smallvec};

use super::shape::Shape;
use crate::{
    analysis::loops::LoopIndex,
    ir::{Conversion, Graph, GraphView, Mode, NodeFlags, NodeId, Op, Relation, Slot},
};

/// Deeper expressions and longer sums are not taken apart.
const MAX_DEPTH: u32 = 16;
const MAX_TERMS: usize = 6;

/// A value that exists before the loop, and that is not a sum of others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Atom {
    Symbol(Slot),
    Node(NodeId),
    /// An index into the loop's extensions.
    Extension(usize),
    /// Only in a [`nest`]: the number of a loop's trip, and an index into the products.
    Trip(LoopIndex),
    Product(usize),
}

/// A sum of multiples of atoms and a constant, in arithmetic that wraps.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Linear {
    pub terms: SmallVec<[(Atom, i64); 2]>,
    pub constant: i64,
}

impl Linear {
    pub fn number(constant: i64) -> Linear {
        Linear { constant, ..Linear::default() }
    }

    fn atom(atom: Atom) -> Linear {
        Linear { terms: smallvec![(atom, 1)], constant: 0 }
    }

    /// `self + other * factor`.
    pub fn plus(&self, other: &Linear, factor: i64) -> Linear {
        let mut terms = self.terms.clone();
        for &(atom, multiple) in &other.terms {
            match terms.iter_mut().find(|term| term.0 == atom) {
                Some(term) => term.1 = term.1.wrapping_add(multiple.wrapping_mul(factor)),
                None => terms.push((atom, multiple.wrapping_mul(factor))),
            }
        }
        terms.retain(|term| term.1 != 0);
        Linear { terms, constant: self.constant.wrapping_add(other.constant.wrapping_mul(factor)) }
    }

    /// Its value, if it has no terms.
    pub fn as_number(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// By how much it exceeds another sum, if that is a constant.
    pub fn past(&self, other: &Linear) -> Option<i64> {
        self.plus(other, -1).as_number()
    }

    /// The terms alone.
    pub fn without_constant(&self) -> Linear {
        Linear { terms: self.terms.clone(), constant: 0 }
    }
}

/// What must be checked at run time before an evolution can be relied on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assumption {
    /// A stride that is only known at run time is 1.
    IsOne(NodeId),
    /// The narrow value of an extension does not wrap around as it moves by this step.
    StaysInRange { extension: usize, step: i64 },
}

/// A value that is `start + step * trip`, with the first trip as number 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Evolution {
    pub start: Linear,
    pub step: i64,
    pub assumptions: SmallVec<[Assumption; 1]>,
}

impl Evolution {
    fn fixed(start: Linear) -> Evolution {
        Evolution { start, ..Evolution::default() }
    }

    /// `self + other * factor`.
    fn plus(mut self, other: Evolution, factor: i64) -> Evolution {
        for assumption in other.assumptions {
            if !self.assumptions.contains(&assumption) {
                self.assumptions.push(assumption);
            }
        }
        let step = self.step.wrapping_add(other.step.wrapping_mul(factor));
        Evolution { start: self.start.plus(&other.start, factor), step, ..self }
    }

    fn times(self, factor: i64) -> Evolution {
        Evolution::default().plus(self, factor)
    }
}

/// A narrow sum in 64 bits.
#[derive(Clone, PartialEq)]
struct Extension {
    conversion: Conversion,
    from: Mode,
    value: Linear,
}

/// The evolutions of one loop's values, each found when it is first asked for.
pub struct Evolutions<'a> {
    shape: Shape<'a>,
    known: HashMap<(NodeId, Option<Conversion>), Option<Evolution>>,
    extensions: Vec<Extension>,
    /// The loops whose trips are atoms, if any are.
    nest: Vec<Shape<'a>>,
    products: Vec<[Atom; 2]>,
}

/// The low bits of a number that a mode holds, extended again.
pub fn extend(number: i64, from: Mode, conversion: Conversion) -> i64 {
    let unused = 64 - from.bits();
    if conversion == Conversion::ZeroExtend {
        ((number as u64) << unused >> unused) as i64
    } else {
        number << unused >> unused
    }
}

/// The integer mode in which values of a mode are computed with.
pub fn as_integer(mode: Mode) -> Mode {
    if mode == Mode::Ptr { Mode::I64 } else { mode }
}

impl<'a> Evolutions<'a> {
    pub fn new(shape: Shape<'a>) -> Self {
        Evolutions { shape, known: HashMap::new(), extensions: Vec::new(), nest: Vec::new(), products: Vec::new() }
    }

    /// The evolution of a pointer or an integer of up to 64 bits.
    pub fn of(&mut self, graph: &GraphView, node: NodeId) -> Option<Evolution> {
        let mode = as_integer(graph.mode(node));
        (mode.is_integer() && mode.bits() <= 64).then(|| self.find(graph, node, None, MAX_DEPTH))?
    }

    /// The same, if it needs no check at run time.
    pub fn certain(&mut self, graph: &GraphView, node: NodeId) -> Option<Evolution> {
        self.of(graph, node).filter(|evolution| evolution.assumptions.is_empty())
    }

    /// The evolution of a node, or of its extension.
    fn find(
        &mut self,
        graph: &GraphView,
        node: NodeId,
        extension: Option<Conversion>,
        depth: u32,
    ) -> Option<Evolution> {
        if let Some(known) = self.known.get(&(node, extension)) {
            return known.clone();
        }
        let derived = depth.checked_sub(1).and_then(|depth| self.derive(graph, node, extension, depth));
        let found = derived.filter(|it| it.start.terms.len() <= MAX_TERMS).or_else(|| match extension {
            Some(conversion) => self.extend_whole(graph, node, conversion, depth),
            None => self.shape.is_invariant(graph, node).then(|| Evolution::fixed(Linear::atom(Atom::Node(node)))),
        });
        let found = found.map(|found| match extension {
            None => Evolution { step: extend(found.step, graph.mode(node), Conversion::SignExtend), ..found },
            Some(_) => found,
        });
        self.known.insert((node, extension), found.clone());
        found
    }

    /// An extension commutes with the operations whose flags say that they do not wrap.
    fn derive(
        &mut self,
        graph: &GraphView,
        node: NodeId,
        extension: Option<Conversion>,
        depth: u32,
    ) -> Option<Evolution> {
        let number = |node| {
            let bits = graph.constant_bits(node).filter(|_| graph.mode(node).is_integer())?;
            Some(extend(bits as i64, graph.mode(node), extension.unwrap_or(Conversion::SignExtend)))
        };
        let commutes = |node| match extension {
            None => true,
            Some(Conversion::SignExtend) => graph.flags(node).contains(NodeFlags::NO_SIGNED_WRAP),
            Some(_) => graph.flags(node).contains(NodeFlags::NO_UNSIGNED_WRAP),
        };
        let operand = |this: &mut Self, position| this.find(graph, graph.input(node, position), extension, depth);
        match graph.op(node) {
            Op::CONST => Some(Evolution::fixed(Linear::number(number(node)?))),
            Op::SYM_CONST => {
                let (symbol, constant) = graph.symbol_address(node)?;
                Some(Evolution::fixed(Linear { constant, ..Linear::atom(Atom::Symbol(symbol)) }))
            }
            Op::OR if graph.flags(node).contains(NodeFlags::DISJOINT) => {
                Some(operand(self, 0)?.plus(operand(self, 1)?, 1))
            }
            Op::ADD | Op::OFFSET if commutes(node) => Some(operand(self, 0)?.plus(operand(self, 1)?, 1)),
            Op::SUB if commutes(node) => Some(operand(self, 0)?.plus(operand(self, 1)?, -1)),
            Op::NEG if commutes(node) => Some(operand(self, 0)?.times(-1)),
            Op::NOT if extension != Some(Conversion::ZeroExtend) => {
                Some(Evolution::fixed(Linear::number(-1)).plus(operand(self, 0)?, -1))
            }
            Op::SHL if commutes(node) => {
                let count = graph.constant_bits(graph.input(node, 1)).filter(|&count| count < 63)?;
                Some(operand(self, 0)?.times(1 << count))
            }
            Op::MUL if commutes(node) => match number(graph.input(node, 1)) {
                Some(factor) => Some(operand(self, 0)?.times(factor)),
                None if !self.nest.is_empty() => {
                    let (left, right) = (operand(self, 0)?, operand(self, 1)?);
                    self.product(&left.start, &right.start)
                }
                None => graph.pair(node).both_orders().into_iter().find_map(|pair| {
                    let moving = self.find(graph, pair.left, extension, depth).filter(|it| it.step != 0)?;
                    let (factor, assumption) = self.unit_stride(graph, pair.right)?;
                    Some(Evolution { assumptions: smallvec![assumption], ..Evolution::default() }.plus(moving, factor))
                }),
            },
            Op::CONV => {
                let (conversion, value) = (graph.attr(node).conversion(), graph.input(node, 0));
                (graph.mode(value).is_integer() && graph.mode(value).bits() <= 64).then_some(())?;
                match (conversion, extension) {
                    (Conversion::Truncate, None) => self.find(graph, value, None, depth),
                    (Conversion::ZeroExtend, _) | (Conversion::SignExtend, None | Some(Conversion::SignExtend)) => {
                        self.find(graph, value, Some(conversion), depth)
                    }
                    _ => None,
                }
            }
            Op::PHI => {
                let own = Some(self.shape).filter(|shape| shape.header == graph.block(node));
                let shape = own.or_else(|| self.nested_loop(graph, node))?;
                let next = shape.next_value(graph, node).filter(|&next| commutes(next))?;
                let increment = graph.sum(next)?.other_than(node)?;
                let mut first = operand(self, shape.entry)?;
                if !self.nest.is_empty() {
                    let step = self.find(graph, increment, extension, depth)?;
                    return Some(first.plus(self.product(&Linear::atom(Atom::Trip(shape.index)), &step.start)?, 1));
                }
                first.step = number(increment).or_else(|| {
                    let (step, assumption) = self.unit_stride(graph, increment)?;
                    first.assumptions.push(assumption);
                    Some(step)
                })?;
                Some(first)
            }
            _ => None,
        }
    }

    /// An extension that does not commute with what it extends.
    fn extend_whole(
        &mut self,
        graph: &GraphView,
        node: NodeId,
        conversion: Conversion,
        depth: u32,
    ) -> Option<Evolution> {
        let (mut evolution, from) = (self.find(graph, node, None, depth)?, graph.mode(node));
        (!self.counts_trips(&evolution.start)).then_some(())?;
        let whole = Extension { conversion, from, value: evolution.start.clone() };
        let extension = self.extensions.iter().position(|known| *known == whole).unwrap_or_else(|| {
            self.extensions.push(whole);
            self.extensions.len() - 1
        });
        evolution.start = match evolution.start.as_number() {
            Some(number) => Linear::number(extend(number, from, conversion)),
            None => Linear::atom(Atom::Extension(extension)),
        };
        if evolution.step != 0 {
            evolution.assumptions.push(Assumption::StaysInRange { extension, step: evolution.step });
        }
        Some(evolution)
    }

    /// What an invariant stride is if the variable in it is 1, which is what callers of strided routines mostly pass.
    fn unit_stride(&self, graph: &GraphView, stride: NodeId) -> Option<(i64, Assumption)> {
        self.shape.is_invariant(graph, stride).then_some(())?;
        let scaled = graph.with_constant(stride, Op::SHL).filter(|&(_, count)| count <= 4);
        let (variable, count) = scaled.unwrap_or((stride, 0));
        Some((1 << count, Assumption::IsOne(variable)))
    }

    /// Builds a sum at the cursor. A pointer is an offset from the one pointer among its atoms.
    pub fn build(&self, graph: &mut Graph, sum: &Linear, mode: Mode) -> NodeId {
        let integer = as_integer(mode);
        let (mut base, mut total) = (None, None);
        for &(atom, factor) in &sum.terms {
            let mut value = match atom {
                Atom::Symbol(symbol) => graph.address(symbol, 0),
                Atom::Node(node) => node,
                Atom::Extension(index) => self.build_extension(graph, index),
                Atom::Product(index) => {
                    let [left, right] = self.products[index].map(|it| self.build(graph, &Linear::atom(it), integer));
                    graph.combine(Op::MUL, left, right)
                }
                Atom::Trip(_) => unreachable!("trips are split off a sum before it is built"),
            };
            if (mode, graph.mode(value)) == (Mode::Ptr, Mode::Ptr) {
                base = Some(value);
                continue;
            }
            value = graph.bitcast(value, as_integer(graph.mode(value)));
            value = graph.convert(Conversion::Truncate, value, integer);
            total = Some(match (total, factor) {
                (Some(total), -1) => graph.combine(Op::SUB, total, value),
                (Some(total), _) => {
                    let term = multiple(graph, value, factor);
                    graph.combine(Op::ADD, total, term)
                }
                (None, _) => multiple(graph, value, factor),
            });
        }
        match (base, total) {
            (Some(base), _) => {
                let moved = total.map_or(base, |total| graph.combine(Op::OFFSET, base, total));
                graph.offset(moved, sum.constant)
            }
            (None, Some(total)) if sum.constant == 0 => total,
            (None, Some(total)) => graph.combine_with(Op::ADD, total, sum.constant as u128),
            (None, None) => graph.integer(mode, sum.constant),
        }
    }

    fn build_extension(&self, graph: &mut Graph, index: usize) -> NodeId {
        let Extension { conversion, from, value } = &self.extensions[index];
        let narrow = self.build(graph, value, *from);
        graph.convert(*conversion, narrow, Mode::I64)
    }

    /// Builds the value that an evolution has on a trip, whose number is an `i64`. The constant is added last, so that
    /// neighbouring addresses share the rest.
    pub fn build_at(&self, graph: &mut Graph, evolution: &Evolution, mode: Mode, trip: NodeId) -> NodeId {
        let start = self.build(graph, &evolution.start.without_constant(), mode);
        let trip = graph.convert(Conversion::Truncate, trip, as_integer(mode));
        let distance = multiple(graph, trip, evolution.step);
        let add = if mode == Mode::Ptr { Op::OFFSET } else { Op::ADD };
        let (moved, constant) =
            (graph.combine(add, start, distance), graph.integer(as_integer(mode), evolution.start.constant));
        graph.combine(add, moved, constant)
    }

    /// Builds the condition under which an assumption holds up to a trip, whose number is below 2^31.
    pub fn build_check(&self, graph: &mut Graph, assumption: Assumption, last_trip: NodeId) -> NodeId {
        match assumption {
            Assumption::IsOne(stride) => {
                let one = graph.constant(graph.mode(stride), 1);
                graph.compare(Relation::EQUAL, stride, one)
            }
            Assumption::StaysInRange { extension, step } => {
                let Extension { conversion, from, .. } = self.extensions[extension];
                let (first, distance) = (self.build_extension(graph, extension), multiple(graph, last_trip, step));
                let last = graph.combine(Op::ADD, first, distance);
                let narrow = graph.convert(Conversion::Truncate, last, from);
                let again = graph.convert(conversion, narrow, Mode::I64);
                graph.compare(Relation::EQUAL, again, last)
            }
        }
    }
}

/// An integer times a constant.
pub fn multiple(graph: &mut Graph, value: NodeId, factor: i64) -> NodeId {
    if factor == 1 { value } else { graph.combine_with(Op::MUL, value, factor as u128) }
}
