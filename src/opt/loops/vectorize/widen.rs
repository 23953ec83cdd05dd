//! Turns the values of one trip into steps on vectors, each in the narrowest lanes that give the bits that are needed.

use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

use super::{
    body::{Body, Choice, Scalar},
    plan::{Carried, Kind, Plan, Step, StepId},
    ranges::Range,
};
use crate::{
    analysis::outs::Outs,
    ir::{Conversion, GraphView, LoopHints, Mode, NodeFlags, NodeId, Op, Overflow, Relation, TargetFeatures},
    opt::{
        loops::evolution::Evolution,
        vector_costs::{DIVISION, lane_for},
    },
};

/// How many values of a loop are looked at, and how many may go from trip to trip.
const MAX_VALUES: u32 = 900;
const MAX_CARRIED: usize = 16;

const FAST_MATH: NodeFlags =
    NodeFlags::REASSOCIATE.union(NodeFlags::RECIPROCAL).union(NodeFlags::NO_NANS).union(NodeFlags::NO_SIGNED_ZEROS);

pub struct Widener<'a, 'w, 'l> {
    pub graph: &'a GraphView<'w>,
    pub outs: &'a Outs,
    pub body: &'a mut Body<'l>,
    pub plan: Plan,
    pub ranges: HashMap<Scalar, Range>,
    pub source_lanes: HashMap<Scalar, Mode>,
    /// Masks have the mode `Bool` here.
    widened: HashMap<(Scalar, Mode), StepId>,
    /// The values that take an instruction in the scalar loop.
    computed: HashSet<Scalar>,
    budget: u32,
}

/// A body's steps and its carried values, which are yet to be classified.
pub fn widen(graph: &GraphView, outs: &Outs, body: &mut Body) -> Option<(Plan, Vec<Carried>)> {
    let (plan, ranges, source_lanes, widened, computed) = Default::default();
    let mut widener = Widener { graph, outs, body, plan, ranges, source_lanes, widened, computed, budget: MAX_VALUES };
    let (shape, mut phis) = (widener.body.shape, Vec::new());
    for phi in graph.phis(shape.header).filter(|&phi| graph.mode(phi).is_data() && outs.users(phi).next().is_some()) {
        match widener.body.evolutions.of(graph, phi) {
            Some(evolution) => {
                widener.rely_on(&evolution);
                widener.plan.counters.push((phi, evolution));
            }
            None => phis.push(phi),
        }
    }
    (phis.len() <= MAX_CARRIED).then_some(())?;
    widener.body.bounds.clone().iter().for_each(|bound| widener.rely_on(&bound.counter));
    let departs = widener.body.departs();
    if departs != Scalar::Truth(false) {
        let mask = widener.mask(departs)?;
        widener.plan.departure = Some(widener.plan.add(Kind::Depart, widener.plan[mask].lane, &[mask]));
    }
    widener.body.stores.clone().into_iter().try_for_each(|store| widener.store(store))?;
    let carried = phis.into_iter().map(|phi| {
        Some(Carried {
            phi: Some(phi),
            current: widener.whole(phi)?,
            next: widener.whole(shape.next_value(graph, phi)?)?,
        })
    });
    let carried = carried.collect::<Option<_>>()?;
    widener.form_groups();
    let Widener { mut plan, computed, body, .. } = widener;
    let is_division = |value: &&Scalar| matches!(**value, Scalar::Node(it) if matches!(graph.op(it), Op::FDIV | Op::FSQRT | Op::DIV | Op::UDIV | Op::REM | Op::UREM));
    let divisions = computed.iter().filter(is_division).count() * DIVISION as usize;
    plan.scalar_cost = (computed.len() + divisions + body.stores.len() + body.branches() + plan.counters.len()) as u32;
    Some((plan, carried))
}

impl Widener<'_, '_, '_> {
    /// Whether one more value may be looked at.
    pub(super) fn spend(&mut self) -> bool {
        self.budget = self.budget.saturating_sub(1);
        self.budget > 0
    }

    pub(super) fn rely_on(&mut self, evolution: &Evolution) {
        for assumption in &evolution.assumptions {
            if !self.plan.assumptions.contains(assumption) {
                self.plan.assumptions.push(*assumption);
            }
        }
    }

    /// All bits of a value.
    pub(super) fn whole(&mut self, node: NodeId) -> Option<StepId> {
        self.low_bits(node, lane_for(self.graph.mode(node))?)
    }

    pub(super) fn low_bits(&mut self, node: NodeId, lane: Mode) -> Option<StepId> {
        self.lanes(Scalar::Node(node), lane)
    }

    /// As many of a value's low bits as some lanes hold. They are no wider than the value.
    pub(super) fn lanes(&mut self, value: Scalar, lane: Mode) -> Option<StepId> {
        let value = self.body.resolve(self.graph, value);
        if let Some(&step) = self.widened.get(&(value, lane)) {
            return Some(step);
        }
        lane_for(self.body.mode(self.graph, value)).filter(|_| self.spend())?;
        let step = match self.given(value, lane) {
            Some(step) => step,
            None if !lane.is_integer() => self.compute(value, lane)?,
            None => {
                let (range, is_conversion) =
                    (self.range(value), matches!(value, Scalar::Node(it) if self.graph.op(it) == Op::CONV));
                let (narrowest, extension) = range.narrowest();
                // Truncating several operands costs more than their narrower lanes save.
                let best = if is_conversion { lane } else { narrowest.min(lane).max(self.source_lane(value)) };
                let idiom = self.chosen_idiom(value, narrowest.min(lane)).inspect(|_| _ = self.computed.insert(value));
                let computed = if let Some(idiom) = idiom {
                    idiom
                } else if best == lane {
                    self.compute(value, lane)?
                } else {
                    self.lanes(value, best)?
                };
                self.plan.resize(if range.low >= 0 { Conversion::ZeroExtend } else { extension }, computed, lane)
            }
        };
        self.widened.insert((value, lane), step);
        Some(step)
    }

    /// A value whose lanes are known before the loop.
    fn given(&mut self, value: Scalar, lane: Mode) -> Option<StepId> {
        let Scalar::Node(node) = value else { return None };
        if let Some(bits) = self.graph.constant_bits(node) {
            return Some(self.plan.constant(lane, bits));
        }
        if self.body.shape.is_invariant(self.graph, node) {
            return Some(self.plan.add(Kind::Uniform(node), lane, &[]));
        }
        let evolution = self.body.evolutions.of(self.graph, node)?;
        let is_checked = evolution.assumptions.iter().all(|assumption| self.plan.assumptions.contains(assumption));
        is_checked.then(|| self.plan.add(Kind::Series(evolution), lane, &[]))
    }

    fn compute(&mut self, value: Scalar, lane: Mode) -> Option<StepId> {
        let graph = self.graph;
        let Scalar::Node(node) = value else {
            self.computed.insert(value);
            return self.choose(self.body.choice(value)?, lane);
        };
        let (op, own) = (graph.op(node), lane_for(graph.mode(node))?);
        if !matches!(op, Op::PHI | Op::FREEZE) && (op != Op::CONV || own.is_float()) {
            self.computed.insert(value);
        }
        let count = || graph.constant_bits(graph.input(node, 1)).filter(|&count| count < own.bits().into());
        let step = match op {
            Op::MUL if let Some(product) = self.product_by_shift(node, lane) => product,
            Op::ADD | Op::SUB | Op::MUL | Op::NEG | Op::AND | Op::OR | Op::XOR | Op::NOT | Op::FREEZE => {
                self.lane_wise(node, op, lane)?
            }
            Op::FADD | Op::FSUB | Op::FMUL | Op::FDIV | Op::FNEG | Op::FABS | Op::FSQRT | Op::FMUL_ADD => {
                self.lane_wise(node, op, lane)?
            }
            Op::OFFSET => self.lane_wise(node, Op::ADD, lane)?,
            Op::SHL if count().is_some_and(|count| count >= lane.bits().into()) => self.plan.constant(lane, 0),
            Op::SHL if count().is_some() => self.lane_wise(node, op, lane)?,
            Op::SHR | Op::SAR if let Some(count) = count() => self
                .shifted_idiom(node, count, lane)
                .or_else(|| self.shift_right(op, graph.input(node, 0), count as u32, lane))?,
            Op::SHL | Op::SHR | Op::SAR => self.lane_wise(node, op, own)?,
            Op::ROTL => {
                let (whole, count) = (self.whole(graph.input(node, 0))?, count().filter(|&count| count > 0)?);
                let halves = [
                    self.plan.op_with(Op::SHL, whole, count),
                    self.plan.op_with(Op::SHR, whole, u128::from(own.bits()) - count),
                ];
                self.plan.op(Op::OR, &halves)
            }
            Op::DIV | Op::UDIV => self.quotient(node, lane)?,
            Op::REM | Op::UREM => {
                let (quotient, divisor) = (self.quotient(node, own)?, graph.constant_bits(graph.operand(node, 1))?);
                let (dividend, whole) =
                    (self.whole(graph.operand(node, 0))?, self.plan.op_with(Op::MUL, quotient, divisor));
                self.plan.op(Op::SUB, &[dividend, whole])
            }
            Op::BSWAP => self.whole(graph.input(node, 0)).map(|value| self.plan.add(Kind::SwapBytes, own, &[value]))?,
            Op::INTRINSIC if let Some(("roundss" | "roundsd", modifiers)) = graph.instruction(node) => {
                let value = self.whole(graph.inputs(node).next_back()?)?;
                self.plan.add(Kind::Round(modifiers.immediate?), own, &[value])
            }
            Op::CONV => self.convert(node, lane)?,
            Op::LOAD => self.load(node)?,
            Op::PHI if graph.block(node) == self.body.shape.header => {
                self.plan.add(Kind::Carried(Some(node)), own, &[])
            }
            _ => return None,
        };
        Some(self.plan.resize(Conversion::Truncate, step, lane))
    }

    fn lane_wise(&mut self, node: NodeId, op: Op, lane: Mode) -> Option<StepId> {
        let graph = self.graph;
        let inputs: SmallVec<_> = graph.inputs(node).map(|input| self.low_bits(input, lane)).collect::<Option<_>>()?;
        let mut flags = graph.flags(node) & FAST_MATH;
        if self.body.only_exit(graph).is_some_and(|it| graph.loop_hints(it.test.cond).contains(LoopHints::VECTORIZE)) {
            flags |= NodeFlags::REASSOCIATE;
        }
        Some(self.plan.add_step(Step { kind: Kind::Op(op, graph.attr(node)), lane, inputs, flags }))
    }

    /// The lanes must hold either the whole operand, or all its bits that end up in the result.
    pub(super) fn shift_right(&mut self, op: Op, value: NodeId, count: u32, lane: Mode) -> Option<StepId> {
        let range = self.range_of(value);
        let op = if range.low >= 0 { Op::SHR } else { op };
        let whole = if op == Op::SHR && range.low < 0 { self.graph.mode(value) } else { range.narrowest().0 };
        let bits = whole.bits().min((lane.bits() + count).next_power_of_two()).max(lane.bits());
        let operand = self.low_bits(value, Mode::integer(bits)?)?;
        Some(if op == Op::SHR && count >= bits {
            self.plan.constant(lane, 0)
        } else {
            self.plan.op_with(op, operand, count.min(bits - 1).into())
        })
    }

    fn convert(&mut self, node: NodeId, lane: Mode) -> Option<StepId> {
        use Conversion::*;
        let (graph, mut conversion, value) =
            (self.graph, self.graph.attr(node).conversion(), self.graph.input(node, 0));
        if graph.mode(value) == Mode::Bool {
            let mask = self.mask(Scalar::Node(value))?;
            let mask = self.plan.mask_for(mask, lane);
            return Some(if conversion == SignExtend { mask } else { self.plan.op(Op::NEG, &[mask]) });
        }
        let (from, mut to) = (lane_for(graph.mode(value))?, lane_for(graph.mode(node))?);
        let operand = match conversion {
            Truncate | ZeroExtend | SignExtend | Bitcast if from.is_integer() && to.is_integer() => {
                let narrow = self.low_bits(value, if from.bits() < lane.bits() { from } else { lane })?;
                return Some(self.plan.resize(conversion, narrow, lane));
            }
            // Before AVX-512, only signed lanes of 32 bits meet floating point.
            SignedToFloat | UnsignedToFloat => {
                let range = self.range_of(value);
                if from.bits() >= 32
                    && range.fits(Mode::I32, SignExtend)
                    && (conversion == SignedToFloat || range.low >= 0)
                {
                    conversion = SignedToFloat;
                    self.low_bits(value, Mode::I32)?
                } else {
                    self.whole(value)?
                }
            }
            FloatToSigned | FloatToUnsigned if to.bits() < 32 => {
                (conversion, to) = (FloatToSigned, Mode::I32);
                self.whole(value)?
            }
            _ => self.whole(value)?,
        };
        Some(self.plan.add(Kind::Op(Op::CONV, conversion.into()), to, &[operand]))
    }

    fn choose(&mut self, choice: Choice, lane: Mode) -> Option<StepId> {
        let mask = self.mask(Scalar::Node(choice.condition))?;
        // A minimum or maximum is one instruction in the lanes that are compared.
        let is_compared = choice.compared_arm(self.graph).is_some();
        let width = if is_compared && self.plan[mask].lane.bits() > lane.bits() { self.plan[mask].lane } else { lane };
        let (if_true, if_false) = (self.lanes(choice.if_true, width)?, self.lanes(choice.if_false, width)?);
        let chosen = self.plan.blend(mask, if_true, if_false);
        Some(self.plan.resize(Conversion::Truncate, chosen, lane))
    }

    /// The mask of a condition, in the lanes in which it is computed.
    pub(super) fn mask(&mut self, condition: Scalar) -> Option<StepId> {
        let condition = self.body.resolve(self.graph, condition);
        if let Some(&step) = self.widened.get(&(condition, Mode::Bool)) {
            return Some(step);
        }
        self.spend().then_some(())?;
        let step = match condition {
            Scalar::Truth(truth) => self.plan.constant(Mode::I32, u128::from(truth).wrapping_neg()),
            Scalar::Node(node) if self.body.shape.is_invariant(self.graph, node) => {
                self.plan.add(Kind::Uniform(node), Mode::I32, &[])
            }
            Scalar::Node(node) => {
                self.computed.insert(condition);
                self.compute_mask(node)?
            }
            Scalar::Choice(_) => {
                let Choice { condition, if_true, if_false, .. } = self.body.choice(condition)?;
                match (if_true, if_false) {
                    (Scalar::Truth(true), Scalar::Truth(false)) => self.mask(Scalar::Node(condition))?,
                    (Scalar::Truth(false), Scalar::Truth(true)) => {
                        let opposite = self.mask(Scalar::Node(condition))?;
                        self.plan.not(opposite)
                    }
                    // A blend with zeros is one instruction, and one with ones is not.
                    (Scalar::Truth(true), _) | (_, Scalar::Truth(true)) => {
                        let masks = self.masks(&[Scalar::Node(condition), if_true, if_false])?;
                        let [if_set, if_clear] = [masks[1], masks[2]].map(|mask| self.plan.not(mask));
                        let opposite = self.plan.blend(masks[0], if_set, if_clear);
                        self.plan.not(opposite)
                    }
                    _ => {
                        let masks = self.masks(&[Scalar::Node(condition), if_true, if_false])?;
                        self.plan.blend(masks[0], masks[1], masks[2])
                    }
                }
            }
        };
        self.widened.insert((condition, Mode::Bool), step);
        Some(step)
    }

    /// Several masks in the lanes of the first that has to be computed.
    fn masks(&mut self, conditions: &[Scalar]) -> Option<SmallVec<[StepId; 3]>> {
        let masks: SmallVec<[StepId; 3]> =
            conditions.iter().map(|&condition| self.mask(condition)).collect::<Option<_>>()?;
        let computed = masks.iter().find(|&&mask| !self.plan[mask].inputs.is_empty());
        let lane = self.plan[*computed.unwrap_or(&masks[0])].lane;
        Some(masks.into_iter().map(|mask| self.plan.mask_for(mask, lane)).collect())
    }

    fn compute_mask(&mut self, node: NodeId) -> Option<StepId> {
        let graph = self.graph;
        let inputs: SmallVec<[Scalar; 2]> = graph.inputs(node).map(Scalar::Node).collect();
        match graph.op(node) {
            Op::CMP => self.compare(node),
            Op::NOT => self.mask(inputs[0]).map(|mask| self.plan.not(mask)),
            op @ (Op::AND | Op::OR | Op::XOR | Op::FREEZE) => self.masks(&inputs).map(|masks| self.plan.op(op, &masks)),
            Op::CONV => {
                let low = self.low_bits(graph.input(node, 0), Mode::I8)?;
                let (bit, one) = (self.plan.op_with(Op::AND, low, 1), self.plan.constant(Mode::I8, 1));
                Some(self.plan.compare(Relation::EQUAL, [bit, one], NodeFlags::empty()))
            }
            Op::OVERFLOWS => {
                let (left, right) = (self.whole(graph.input(node, 0))?, self.whole(graph.input(node, 1))?);
                let operands = match Overflow::from_number(graph.attr(node).bits) {
                    Overflow::UnsignedAdd => [self.plan.op(Op::ADD, &[left, right]), left],
                    Overflow::UnsignedSub => [left, right],
                    _ => return None,
                };
                Some(self.plan.compare(Relation::BELOW, operands, NodeFlags::empty()))
            }
            _ => None,
        }
    }

    fn compare(&mut self, node: NodeId) -> Option<StepId> {
        let (mut relation, pair) = self.graph.comparison(node)?;
        let mut lane = lane_for(self.graph.mode(pair.left))?;
        if lane.is_integer() {
            let range = self.range_of(pair.left).hull(self.range_of(pair.right));
            let [left, right] = [pair.left, pair.right].map(|it| self.source_lane(Scalar::Node(it)));
            lane = range.narrowest().0.max(left).max(right);
            if range.low >= 0 && !relation.is_symmetric() {
                relation.set(Relation::UNSIGNED, !range.fits(lane, Conversion::SignExtend));
            }
        }
        let (operands, flags) =
            ([self.low_bits(pair.left, lane)?, self.low_bits(pair.right, lane)?], self.graph.flags(node) & FAST_MATH);
        // Integers have instructions for "equal" and "greater" alone, and a blend takes the opposite for free. Without
        // sign, "at most" is a minimum and a test for equality, if there is an instruction for that minimum.
        let has_minimum =
            lane == Mode::I8 || lane != Mode::I64 && self.graph.header().features.contains(TargetFeatures::SSE4_1);
        let usual_outcomes = if relation.is_unsigned() && has_minimum { 2 } else { 1 };
        if lane.is_integer() && relation.outcomes().bits().count_ones() != usual_outcomes {
            let opposite = self.plan.compare(relation.negated(lane), operands, flags);
            return Some(self.plan.not(opposite));
        }
        Some(self.plan.compare(relation, operands, flags))
    }
}
