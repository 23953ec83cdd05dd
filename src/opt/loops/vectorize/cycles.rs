//! Classifies the values that go from trip to trip as recurrences, progressions, reductions and selections.

use super::{
    idioms::partial_sums,
    plan::{Carried, Combiner, Cycle, Kind, Plan, Step, StepId},
};
use crate::{
    ir::{Conversion, Mode, NodeFlags, Op, Relation},
    opt::loops::evolution::Evolution,
};

/// A set of carried values, by their positions.
type CarriedSet = u32;

struct Classifier<'a> {
    plan: &'a Plan,
    carried: &'a [Carried],
    /// For each step, the carried values that it depends on within one trip.
    sources: Vec<CarriedSet>,
    /// For each step, the carried values in whose cycle it is.
    cycles: Vec<CarriedSet>,
    /// The sums that all lanes add to on every trip.
    sums: Vec<StepId>,
}

/// The condition under which a carried value is replaced: a mask, and whether it must be set.
type Trigger = (StepId, bool);

/// Gives a plan its cycles. It fails if a lane would need the value that all trips before it have left.
pub fn classify(plan: &mut Plan, carried: &[Carried]) -> Option<()> {
    let mut sources: Vec<CarriedSet> = Vec::new();
    for id in (0..plan.steps.len()).map(StepId) {
        let own = carried.iter().position(|it| it.current == id).map_or(0, |position| 1 << position);
        sources.push(plan.operands(id).iter().fold(own, |all, input| all | sources[input.0]));
    }
    let mut classifier = Classifier { plan, carried, cycles: vec![0; sources.len()], sources, sums: Vec::new() };
    let (mut cycles, mut selections, mut partial) = (Vec::new(), Vec::<(Trigger, Vec<usize>)>::new(), 0);
    for (position, &value) in carried.iter().enumerate() {
        if classifier.sources[value.next.0] >> position & 1 == 0 {
            cycles.push(Cycle::Recurrence(value));
            continue;
        } else if let Some(step) = fixed_step(plan, value) {
            cycles.push(Cycle::Progression(value, step));
            continue;
        }
        partial |= 1 << position;
        match classifier.trigger(position) {
            Some(trigger) => match selections.iter_mut().find(|known| known.0 == trigger) {
                Some((_, members)) => members.push(position),
                None => selections.push((trigger, vec![position])),
            },
            None => cycles.push(classifier.reduction(position)?),
        }
    }
    let mut selected = Vec::new();
    for (trigger, members) in selections {
        match (members.len() == 1).then(|| classifier.reduction(members[0])).flatten() {
            Some(reduction) => cycles.push(reduction),
            None => selected.push((trigger, classifier.selection(trigger, members)?)),
        }
    }
    classifier.keeps_to_cycles(partial).then_some(())?;

    let (sums, links) = (classifier.sums, classifier.cycles);
    (0..links.len())
        .filter(|&position| links[position] != 0)
        .for_each(|position| _ = mask_addend(plan, StepId(position)));
    for sum in sums {
        for side in 0..2 {
            let addend = plan[sum].inputs[side];
            plan[sum].inputs[side] = partial_sums(plan, addend).unwrap_or(addend);
        }
    }
    for ((mask, is_set), (mut members, relation)) in selected {
        let current = StepId(plan.steps.len());
        let unique =
            Step { kind: Kind::Carried(None), lane: Mode::I32, inputs: Default::default(), flags: NodeFlags::empty() };
        plan.steps.push(unique);
        let trip = plan.add(Kind::Series(Evolution { step: 1, ..Evolution::default() }), Mode::I32, &[]);
        let next = if is_set { plan.blend(mask, trip, current) } else { plan.blend(mask, current, trip) };
        members.insert(0, Carried { phi: None, current, next });
        cycles.push(Cycle::Selection(members, relation));
    }
    plan.cycles = cycles;
    Some(())
}

/// What every trip adds to a floating-point number, if several such steps may be taken as one.
fn fixed_step(plan: &Plan, Carried { current, next, .. }: Carried) -> Option<StepId> {
    let &[left, right] = plan.inputs_of(next, Op::FADD)? else { return None };
    let step = if left == current { right } else { (right == current).then_some(left)? };
    let is_fixed = matches!(plan[step].kind, Kind::Constant(_) | Kind::Uniform(_));
    (is_fixed && plan[next].flags.contains(NodeFlags::REASSOCIATE)).then_some(step)
}

/// `mask ? sum + x : sum` => `sum + (mask ? x : 0)`, which takes the blend off the chain from trip to trip.
fn mask_addend(plan: &mut Plan, blend: StepId) -> Option<()> {
    let &[mask, if_set, if_clear] = plan.inputs_of(blend, Op::BLEND)? else { return None };
    let (grown, sum, addend) = [(if_set, if_clear), (if_clear, if_set)].into_iter().find_map(|(grown, sum)| {
        let step = &plan[grown];
        let commutes = match step.kind {
            Kind::Op(Op::ADD | Op::OR | Op::XOR, _) => true,
            Kind::Op(Op::FADD, _) if step.flags.contains(NodeFlags::NO_SIGNED_ZEROS) => true,
            Kind::Op(Op::SUB, _) => false,
            _ => return None,
        };
        let side = step.inputs.iter().position(|&input| input == sum).filter(|&side| commutes || side == 0)?;
        Some((grown, sum, step.inputs[1 - side]))
    })?;
    let zero = plan.constant(plan[blend].lane, 0);
    let masked = if grown == if_set { plan.blend(mask, addend, zero) } else { plan.blend(mask, zero, addend) };
    plan[blend] = Step { inputs: [sum, masked][..].into(), ..plan[grown].clone() };
    Some(())
}

impl Classifier<'_> {
    fn depends(&self, id: StepId, position: usize) -> bool {
        self.sources[id.0] >> position & 1 == 1
    }

    /// Whether nothing but their own cycles reads the values of which each lane holds only a part.
    fn keeps_to_cycles(&self, partial: CarriedSet) -> bool {
        let mut pending: Vec<StepId> = self.plan.effects().chain(self.carried.iter().map(|it| it.next)).collect();
        let mut seen = vec![false; self.sources.len()];
        while let Some(id) = pending.pop() {
            if self.sources[id.0] & partial & !self.cycles[id.0] != 0 {
                return false;
            }
            if !std::mem::replace(&mut seen[id.0], true) {
                pending.extend(self.plan.operands(id));
            }
        }
        let is_whole = |&(position, _): &(usize, &Carried)| partial >> position & 1 == 0;
        self.carried.iter().enumerate().filter(is_whole).all(|(_, it)| self.sources[it.next.0] & partial == 0)
    }

    fn reduction(&mut self, position: usize) -> Option<Cycle> {
        let (value, mut links, mut combiner) = (self.carried[position], Vec::new(), None);
        let mut pending = vec![value.next];
        while let Some(id) = pending.pop() {
            if id != value.current && !links.contains(&id) {
                let own = self.link(id, position, &mut pending, &mut links)?;
                own.is_none_or(|own| *combiner.get_or_insert(own) == own).then_some(())?;
            }
        }
        let is_plain_sum = links.iter().all(|&id| self.plan.inputs_of(id, Op::ADD).is_some());
        self.sums.extend(links.iter().filter(|_| is_plain_sum));
        let combiner = combiner?;
        links.iter().chain([&value.current]).for_each(|id| self.cycles[id.0] |= 1 << position);
        Some(Cycle::Reduction(value, combiner))
    }

    /// Checks one step of a reduction, and gives how it takes in a new value, if it does.
    fn link(
        &self,
        id: StepId,
        position: usize,
        pending: &mut Vec<StepId>,
        links: &mut Vec<StepId>,
    ) -> Option<Option<Combiner>> {
        let step = &self.plan[id];
        let Kind::Op(op, _) = step.kind else { return None };
        let partial: Vec<bool> = step.inputs.iter().map(|&input| self.depends(input, position)).collect();
        let may_regroup = step.lane.is_integer() || step.flags.contains(NodeFlags::REASSOCIATE);
        links.push(id);
        let combiner = match (op, &partial[..]) {
            (Op::BLEND, [false, true, true]) => None,
            (Op::BLEND, [true, old, new]) if old != new => {
                links.push(step.inputs[0]);
                let (new, old) = if *new { (step.inputs[1], step.inputs[2]) } else { (step.inputs[2], step.inputs[1]) };
                let relation = self.takes_over((step.inputs[0], new == step.inputs[1]), new, old)?;
                // Which of two equal values wins shows only in the sign of a zero.
                (step.lane.is_integer() || self.plan[step.inputs[0]].flags.contains(NodeFlags::NO_SIGNED_ZEROS))
                    .then_some(())?;
                pending.push(old);
                return Some(Some(Combiner::Extreme(relation - Relation::EQUAL)));
            }
            _ if !may_regroup => return None,
            (Op::ADD | Op::MUL | Op::AND | Op::OR | Op::XOR | Op::FADD | Op::FMUL, [left, right]) if left != right => {
                Some(op)
            }
            (Op::SUB, [true, false]) => Some(Op::ADD),
            (Op::FSUB, [true, false]) | (Op::FMUL_ADD, [false, false, true]) => Some(Op::FADD),
            _ => return None,
        };
        pending.extend(step.inputs.iter().filter(|&&input| self.depends(input, position)));
        Some(combiner.map(Combiner::Op))
    }

    /// The relation of a new value to the old one that a trigger tests, if that orders them.
    fn takes_over(&self, (mask, is_set): Trigger, new: StepId, old: StepId) -> Option<Relation> {
        let (relation, operands) = self.plan.comparison(mask)?;
        let relation = if is_set { relation } else { relation.negated(self.plan[new].lane) };
        let mut relation =
            [relation, relation.swapped()][[[new, old], [old, new]].iter().position(|&it| it == operands)?];
        if self.plan[mask].flags.contains(NodeFlags::NO_NANS) {
            relation -= Relation::UNORDERED;
        }
        (!relation.is_symmetric() && !relation.contains(Relation::UNORDERED)).then_some(relation)
    }

    /// A mask in the lanes in which it was computed.
    fn original(&self, mask: StepId) -> StepId {
        match self.plan.converted(mask) {
            Some((Conversion::SignExtend | Conversion::Truncate, source)) => self.original(source),
            _ => mask,
        }
    }

    /// When a carried value is replaced, if it otherwise stays as it is.
    fn trigger(&self, position: usize) -> Option<Trigger> {
        let Carried { current, next, .. } = self.carried[position];
        let &[mask, if_set, if_clear] = self.plan.inputs_of(next, Op::BLEND)? else { return None };
        let new = if if_clear == current { if_set } else { (if_set == current).then_some(if_clear)? };
        (!self.depends(new, position)).then(|| (self.original(mask), if_clear == current))
    }

    /// The members of a selection, with the best value so far in front if the trigger compares with one.
    fn selection(&mut self, trigger: Trigger, mut members: Vec<usize>) -> Option<(Vec<Carried>, Option<Relation>)> {
        let new_value = |position: usize| self.plan[self.carried[position].next].inputs[if trigger.1 { 1 } else { 2 }];
        let all = members.iter().fold(0, |all, position| all | 1 << position);
        members.iter().all(|&position| self.sources[new_value(position).0] & all == 0).then_some(())?;
        let mut relation = None;
        if let Some(key) = members.iter().position(|&position| self.depends(trigger.0, position)) {
            members.swap(0, key);
            relation = Some(self.takes_over(trigger, new_value(members[0]), self.carried[members[0]].current)?);
        }
        for &position in &members {
            let Carried { current, next, .. } = self.carried[position];
            let masks = std::iter::successors(Some(self.plan[next].inputs[0]), |&mask| {
                (mask != trigger.0).then(|| self.plan[mask].inputs[0])
            });
            masks.chain([current, next]).for_each(|id| self.cycles[id.0] |= all);
        }
        Some((members.into_iter().map(|position| self.carried[position]).collect(), relation))
    }
}
