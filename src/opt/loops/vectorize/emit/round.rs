//! Builds one vector loop from a plan's steps.

use smallvec::SmallVec;

use super::{Progress, folding, go_on_if, shuffles::pick};
use crate::{
    ir::{Conversion, Expectation, Graph, Mode, Modifiers, NewNode, NodeFlags, NodeId, Op, Overflow, Relation},
    opt::loops::{
        evolution::as_integer,
        vectorize::{
            Vectorized,
            cost::Stage,
            plan::{Cycle, Kind, Plan, StepId},
        },
    },
    opt::vector_costs::Costs,
};

/// Builds the steps for one vector's worth of trips at a time.
pub(super) struct Round<'a, 'w, 'l> {
    pub graph: &'a mut Graph<'w>,
    pub vectorized: &'a Vectorized<'l>,
    pub plan: &'a Plan,
    pub lanes: u32,
    /// The number of the round's first trip, and how many trips later the vector at hand begins.
    pub done: NodeId,
    pub ahead: u32,
    pub memory: NodeId,
    /// For each step, its latest vector.
    values: Vec<Option<NodeId>>,
}

/// Builds a loop that takes over the trips up to `end`, of which there is at least a round. Returns the ways out.
pub(super) fn emit_loop(
    graph: &mut Graph,
    vectorized: &Vectorized,
    stage: &Stage,
    start: &Progress,
    end: NodeId,
) -> Vec<(NodeId, Progress)> {
    let (plan, &Progress { done, memory, .. }) = (&vectorized.plan, start);
    let values = vec![None; plan.steps.len()];
    let mut round = Round { graph, vectorized, plan, lanes: stage.lanes, done, ahead: 0, memory, values };
    let (fixed, steps): (Vec<StepId>, Vec<StepId>) = stage.order.iter().partition(|&&id| round.is_fixed(id));
    let series: Vec<StepId> = steps.iter().copied().filter(|&id| matches!(plan[id].kind, Kind::Series(_))).collect();
    fixed.iter().chain(&series).for_each(|&id| round.values[id.0] = Some(round.build(id)));
    let first_vectors = folding::first_vectors(&mut round, start, stage.parts);

    let jump = round.graph.jump(memory);
    let header = round.graph.new_block(&[jump]);
    round.graph.cursor.block = header;
    // Each phi, with its value for the next round.
    let mut phis: Vec<(NodeId, NodeId)> = Vec::new();
    let phi = |graph: &mut Graph, first| graph.phi(header, graph.mode(first), &[first]);
    round.done = phi(round.graph, done);
    let memory_phi = (!vectorized.body.stores.is_empty()).then(|| phi(round.graph, memory));
    round.memory = memory_phi.unwrap_or(memory);
    let series: Vec<(StepId, NodeId)> = series.into_iter().map(|id| (id, round.value(id))).collect();
    let series: Vec<(StepId, NodeId)> = series.into_iter().map(|(id, first)| (id, phi(round.graph, first))).collect();
    let current: Vec<Vec<NodeId>> =
        first_vectors.iter().map(|parts| parts.iter().map(|&it| phi(round.graph, it)).collect()).collect();

    let (mut next, mut exits) = (current.clone(), Vec::new());
    let members = || plan.cycles.iter().flat_map(|cycle| cycle.members().iter().map(move |carried| (cycle, carried)));
    for part in 0..stage.parts {
        round.ahead = part * stage.lanes;
        for &(id, phi) in &series {
            round.values[id.0] = Some(round.advanced(id, phi, round.ahead));
        }
        for &id in &steps {
            let value = match plan[id].kind {
                Kind::Series(_) => continue,
                Kind::Depart => {
                    exits.push(round.depart(id, start, &current));
                    continue;
                }
                Kind::Carried(_) => {
                    match members().enumerate().find(|(_, (_, it))| it.current == id).expect("it is in a cycle") {
                        (position, (Cycle::Recurrence(_), carried)) => {
                            let (earlier, latest) = (next[position][0], round.value(carried.next));
                            next[position][0] = latest;
                            pick(round.graph, &[earlier, latest], stage.lanes, stage.lanes - 1..2 * stage.lanes - 1)
                        }
                        (position, _) => current[position][part as usize],
                    }
                }
                _ => round.build(id),
            };
            round.values[id.0] = Some(value);
        }
        for (position, (cycle, carried)) in members().enumerate() {
            next[position][part as usize] = match *cycle {
                Cycle::Recurrence(_) => continue,
                Cycle::Progression(_, step) => {
                    folding::progressed(&mut round, current[position][part as usize], step, |_| stage.trips())
                }
                _ => round.value(carried.next),
            };
        }
    }
    phis.extend(series.iter().map(|&(id, phi)| (phi, round.advanced(id, phi, stage.trips()))));
    phis.extend(current.iter().flatten().copied().zip(next.iter().flatten().copied()));
    phis.extend(memory_phi.map(|phi| (phi, round.memory)));

    let graph = &mut *round.graph;
    let is_only_round = graph
        .constant_bits(done)
        .zip(graph.constant_bits(end))
        .is_some_and(|(done, end)| end == done + u128::from(stage.trips()));
    if !is_only_round {
        // The counter's step and test wait for all that reads its old value.
        graph.cursor.rank = graph.cursor.rank.within(1);
        let later = graph.combine_with(Op::ADD, round.done, stage.trips().into());
        phis.push((round.done, later));
        let is_over = graph.compare(Relation::EQUAL, later, end);
        let again = go_on_if(graph, round.memory, is_over, Expectation::Unknown);
        phis.into_iter().for_each(|(phi, next)| graph.push_input(phi, next));
        graph.push_input(header, again);
        graph.note_cycle();
    }
    let carried = folding::last_values(&mut round, start, &next);
    exits.push((round.graph.jump(round.memory), Progress { done: end, memory: round.memory, carried }));
    exits
}

impl Round<'_, '_, '_> {
    pub fn value(&self, id: StepId) -> NodeId {
        self.values[id.0].expect("a step follows its inputs")
    }

    pub fn vector(&self, lane: Mode) -> Mode {
        Mode::holding(lane, self.lanes).expect("the cost model keeps to the modes that there are")
    }

    /// Whether a step is built once, before the loop.
    fn is_fixed(&self, id: StepId) -> bool {
        match self.plan[id].kind {
            Kind::Constant(_) | Kind::Uniform(_) => true,
            // The checks have shown that no store changes it.
            Kind::Load(access) => {
                self.plan.departure.is_none()
                    && self.plan.accesses[access].stream().is_some_and(|it| it.address.step == 0)
            }
            _ => false,
        }
    }

    /// A vector of a series, some trips later.
    fn advanced(&mut self, id: StepId, vector: NodeId, trips: u32) -> NodeId {
        let Kind::Series(evolution) = &self.plan[id].kind else { return vector };
        let distance = evolution.step.wrapping_mul(trips.into()) as u128;
        let distance = self.graph.constant_of_lanes(self.graph.mode(vector), |_| distance);
        if trips == 0 { vector } else { self.graph.combine(Op::ADD, vector, distance) }
    }

    /// A scalar in every lane.
    pub fn splat(&mut self, value: NodeId, lane: Mode) -> NodeId {
        let value = self.graph.bitcast(value, as_integer(self.graph.mode(value)));
        let value = self.graph.resize(Conversion::SignExtend, value, lane);
        self.graph.splat(value, self.vector(lane))
    }

    /// An integer with a bit for each lane of a mask.
    pub fn bits(&mut self, mask: NodeId) -> NodeId {
        let mask = self.graph.apply(Op::FREEZE, mask);
        let bits = self.graph.sign_bits(mask);
        if self.graph.mode(mask).lanes() == self.lanes {
            bits
        } else {
            self.graph.combine_with(Op::AND, bits, (1 << self.lanes) - 1)
        }
    }

    /// The way out to the scalar loop, which starts the round again.
    fn depart(&mut self, id: StepId, start: &Progress, current: &[Vec<NodeId>]) -> (NodeId, Progress) {
        let bits = self.bits(self.value(self.plan[id].inputs[0]));
        let none = self.graph.constant(self.graph.mode(bits), 0);
        let stays = self.graph.compare(Relation::EQUAL, bits, none);
        let leaving = go_on_if(self.graph, self.memory, stays, Expectation::True);
        let (rest, aside) = (self.graph.cursor.block, self.graph.new_block(&[leaving]));
        self.graph.cursor.block = aside;
        let progress =
            Progress { done: self.done, memory: self.memory, carried: folding::last_values(self, start, current) };
        let edge = self.graph.jump(self.memory);
        self.graph.cursor.block = rest;
        (edge, progress)
    }

    fn build(&mut self, id: StepId) -> NodeId {
        let (step, mode) = (&self.plan[id], self.vector(self.plan[id].lane));
        let inputs: SmallVec<[NodeId; 4]> = step.inputs.iter().map(|&input| self.value(input)).collect();
        match step.kind {
            Kind::Constant(bits) => self.graph.constant(mode, mode.splat(bits)),
            Kind::Uniform(value) => self.splat(value, step.lane),
            Kind::Series(ref evolution) => {
                let first = self.vectorized.body.evolutions.build_at(self.graph, evolution, step.lane, self.done);
                let (first, steps) = (
                    self.splat(first, step.lane),
                    self.graph.constant_of_lanes(mode, |it| evolution.step.wrapping_mul(it.into()) as u128),
                );
                self.graph.combine(Op::ADD, first, steps)
            }
            Kind::Op(op, attr) => {
                self.graph.build(NewNode::new(op, mode, &inputs).attr(attr).flags(step.flags & NodeFlags::RECIPROCAL))
            }
            Kind::Distance => {
                let [above, below] = [[inputs[0], inputs[1]], [inputs[1], inputs[0]]]
                    .map(|pair| self.graph.build(NewNode::new(Op::SATURATE, mode, &pair).attr(Overflow::UnsignedSub)));
                self.graph.combine(Op::OR, above, below)
            }
            Kind::Instruction(mnemonic) => self.instruction(mnemonic, Modifiers::NONE, step.lane, &inputs),
            Kind::PartialSums(mnemonic) => {
                let group = if self.graph.mode(inputs[0]).lane() == Mode::I8 { Mode::I64 } else { Mode::I32 };
                let sums = self.instruction(mnemonic, Modifiers::NONE, group, &inputs);
                let is_whole = self.graph.mode(inputs[0]).lanes() == self.lanes;
                let sums = if is_whole { sums } else { self.graph.combine_with(Op::AND, sums, u64::MAX.into()) };
                let mut sums = self.graph.bitcast(sums, self.graph.mode(sums).with_lanes(step.lane));
                while self.graph.mode(sums) != mode {
                    let zero = self.graph.constant(self.graph.mode(sums), 0);
                    sums = self.graph.concat(sums, zero);
                }
                sums
            }
            Kind::Pack(mnemonic) => self.pack(mnemonic, mode, inputs[0]),
            Kind::Round(immediate) => {
                let mnemonic = if step.lane == Mode::F32 { "roundps" } else { "roundpd" };
                self.instruction(mnemonic, Modifiers::immediate(immediate), step.lane, &inputs)
            }
            Kind::SwapBytes => {
                let bytes = self.graph.bitcast(inputs[0], mode.with_lanes(Mode::I8));
                let swapped = pick(
                    self.graph,
                    &[bytes],
                    mode.bytes(),
                    (0..mode.bytes()).map(|byte| byte ^ (step.lane.bytes() - 1)),
                );
                self.graph.bitcast(swapped, mode)
            }
            Kind::Load(access) => self.load(&self.plan.accesses[access]),
            Kind::Store(access) => self.store(&self.plan.accesses[access], &inputs),
            Kind::Carried(_) | Kind::Depart => unreachable!("the loop builds these itself"),
        }
    }

    /// On 256 bits these instructions would mix up the halves, so each gets two vectors of 128.
    fn pack(&mut self, mnemonic: &str, mode: Mode, wider: NodeId) -> NodeId {
        let from = self.graph.mode(wider);
        let halves =
            if from.is_wide() { [0, 1].map(|half| self.graph.subvector(wider, from.half(), half)) } else { [wider; 2] };
        if !mode.is_wide() {
            return self.instruction(mnemonic, Modifiers::NONE, mode.lane(), &halves);
        }
        let [low, high] = halves.map(|half| self.pack(mnemonic, mode.half(), half));
        self.graph.concat(low, high)
    }

    /// An instruction on as many registers as its operands take. Lanes that are not in use must not spoil the others.
    fn instruction(&mut self, mnemonic: &str, modifiers: Modifiers, lane: Mode, operands: &[NodeId]) -> NodeId {
        let graph = &mut *self.graph;
        let from = graph.mode(operands[0]);
        if from.bytes() > Costs(graph.header().features).register_bytes(lane) {
            let halves =
                [0, 1].map(|half| Vec::from_iter(operands.iter().map(|&it| graph.subvector(it, from.half(), half))));
            let [low, high] = halves.map(|operands| self.instruction(mnemonic, modifiers, lane, &operands));
            return self.graph.concat(low, high);
        }
        let operands = Vec::from_iter(operands.iter().map(|&operand| graph.apply(Op::FREEZE, operand)));
        let attr = graph.instruction_attr(mnemonic, modifiers);
        graph.build(NewNode::new(Op::INTRINSIC, from.with_lanes(lane), &operands).attr(attr))
    }
}
