//! Chooses how many trips run side by side, by counting the instructions that each choice would take.

use super::{
    hazards::Hazards,
    order::order,
    plan::{Access, Cycle, Guard, Kind, Place, Plan, StepId},
};
use crate::{
    ir::{Conversion, Level, LoopHints, Mode, Op, TargetFeatures},
    opt::vector_costs::{BY_LANES, Costs},
};

/// What a load costs that has to wait for the stores that it straddles.
const STALL: u32 = 12;
/// The counter and the branch of the vector loop.
const OVERHEAD: u32 = 1;
const WIDEST_MODE: u32 = 64;
const REGISTERS: u32 = 16;
/// A larger body gains too little for the code that it takes.
const MAX_COST: u32 = 400;

/// One vector loop. Each of its rounds does `parts` vectors of `lanes` trips, one after the other.
#[derive(Clone, Debug)]
pub struct Stage {
    pub lanes: u32,
    pub parts: u32,
    pub order: Vec<StepId>,
}

impl Stage {
    pub fn trips(&self) -> u32 {
        self.lanes * self.parts
    }
}

pub struct Model<'a> {
    pub plan: &'a Plan,
    pub hazards: &'a Hazards,
    pub costs: Costs,
    /// The number of trips, if that is a constant.
    pub trips: Option<u64>,
    pub hints: LoopHints,
    pub level: Level,
}

impl Model<'_> {
    /// The main vector loop, and perhaps a narrower one for what that leaves. It is `None` if scalar code is as good.
    pub fn stages(&self) -> Option<Vec<Stage>> {
        let plan = self.plan;
        let widest = (plan.steps.iter().filter(|step| !matches!(step.kind, Kind::Constant(_) | Kind::Uniform(_))))
            .map(|step| step.lane.bytes())
            .max()?;
        let filling = |lane: Mode| self.costs.register_bytes(lane) / lane.bytes();
        let moved =
            plan.accesses.iter().map(|access| access.step).chain(plan.cycles.iter().map(|it| it.members()[0].next));
        let most = moved.map(|id| filling(plan[id].lane)).max()?.min(WIDEST_MODE / widest);
        let most = most.min(self.hints.most_lanes().unwrap_or(most));
        let counts = (1..=most.ilog2())
            .map(|power| 1u32 << power)
            .filter(|&it| self.trips.is_none_or(|trips| trips >= it.into()));
        let priced = counts.filter_map(|lanes| {
            let order = order(plan, self.hazards, lanes)?;
            let cost = self.cost(&order, lanes)?;
            // A gain of less than an eighth does not pay for the checks and the code.
            (8 * cost < 7 * lanes * plan.scalar_cost || self.hints.contains(LoopHints::VECTORIZE))
                .then_some((Stage { lanes, parts: 1, order }, cost))
        });
        let priced: Vec<(Stage, u32)> = priced.collect();
        let (best, cost) = priced.iter().min_by_key(|(stage, cost)| cost * (most / stage.lanes))?;
        let main = Stage { parts: self.parts(best.lanes, *cost), ..best.clone() };
        let left = self.trips.map_or(u64::from(main.trips() - 1), |trips| trips % u64::from(main.trips()));
        let is_worth_it =
            |stage: &&Stage| left >= 8 && u64::from(stage.lanes) <= left && 4 * stage.lanes >= main.trips();
        let rest = priced.iter().map(|(stage, _)| stage).filter(|it| it.lanes <= main.lanes).find(is_worth_it);
        Some([main.clone()].into_iter().chain(rest.filter(|_| plan.departure.is_none()).cloned()).collect())
    }

    /// Small bodies are repeated to spread the loop's overhead, and to give reductions independent chains.
    fn parts(&self, lanes: u32, cost: u32) -> u32 {
        let plan = self.plan;
        let is_slow_chain = |cycle: &Cycle| matches!(cycle, Cycle::Reduction(it, _) if plan[it.next].lane.is_float());
        let has_branches =
            plan.departure.is_some() || plan.accesses.iter().any(|it| matches!(it.guard, Guard::Masked(_)));
        let parts: u32 = match cost {
            _ if has_branches => 1,
            // What one vector stores for the next can then be carried in a register.
            _ if self.hazards.precedences.iter().any(|it| it.is_flow && it.trips == u64::from(lanes)) => 1,
            ..=8 if self.level == Level::O3 || plan.cycles.iter().any(is_slow_chain) => 4,
            ..=12 => 2,
            _ => 1,
        };
        let fitting = self.trips.map_or(parts, |trips| (trips / u64::from(lanes)).min(parts.into()) as u32);
        1 << fitting.ilog2()
    }

    fn cost(&self, order: &[StepId], lanes: u32) -> Option<u32> {
        let lanes_wide = u64::from(lanes);
        let stalls = self
            .hazards
            .precedences
            .iter()
            .filter(|it| it.is_flow && it.trips % lanes_wide != 0 && it.trips < 8 * lanes_wide);
        let steps: Option<u32> = order.iter().map(|&id| self.step_cost(id, lanes)).sum();
        // Where more values are alive than there are registers, a growing share of the operands goes through the stack.
        let spills = steps? * self.pressure(order, lanes).saturating_sub(REGISTERS) / REGISTERS;
        Some(steps? + spills + STALL * stalls.count() as u32 + OVERHEAD).filter(|&cost| cost <= MAX_COST)
    }

    /// The most registers that the steps' results take at once.
    fn pressure(&self, order: &[StepId], lanes: u32) -> u32 {
        let (plan, mut is_alive) = (self.plan, vec![false; self.plan.steps.len()]);
        // Constants can stay in memory.
        let size = |id: StepId| {
            if let Kind::Constant(_) = plan[id].kind { 0 } else { self.costs.registers(plan[id].lane, lanes) }
        };
        let (mut alive, mut most) = (0, 0);
        for &id in order.iter().rev() {
            alive -= if std::mem::take(&mut is_alive[id.0]) { size(id) } else { 0 };
            for operand in plan.operands(id) {
                alive += if std::mem::replace(&mut is_alive[operand.0], true) { 0 } else { size(operand) };
            }
            most = most.max(alive);
        }
        most
    }

    fn step_cost(&self, id: StepId, lanes: u32) -> Option<u32> {
        let (plan, step) = (self.plan, &self.plan[id]);
        let registers = self.costs.registers(step.lane, lanes);
        Some(match step.kind {
            Kind::Constant(_) | Kind::Uniform(_) => 0,
            Kind::Carried(_) => {
                2 * registers
                    * u32::from(plan.cycles.iter().any(|it| matches!(it, Cycle::Recurrence(it) if it.current == id)))
            }
            Kind::Series(_) | Kind::Instruction(_) | Kind::Round(_) => registers,
            Kind::Pack(_) => (lanes * step.lane.bytes()).div_ceil(16) * self.costs.register_bytes(step.lane) / 16,
            Kind::SwapBytes => registers * if self.costs.has(TargetFeatures::SSSE3) { 1 } else { 6 },
            Kind::Distance | Kind::Depart => 3 * registers,
            Kind::PartialSums(_) => {
                let narrow = plan[step.inputs[0]].lane;
                (lanes * narrow.bytes() >= 8).then(|| self.costs.registers(narrow, lanes))?
            }
            Kind::Load(access) | Kind::Store(access) => self.access_cost(&plan.accesses[access], lanes)?,
            Kind::Op(Op::CONV, attr) => {
                self.costs.conversion(attr.conversion(), plan[step.inputs[0]].lane, step.lane, lanes)
            }
            Kind::Op(op, _) => self.op_cost(id, op).map_or(BY_LANES * lanes, |each| each * registers),
        })
    }

    /// The cost for each register, unless the op is done lane by lane.
    fn op_cost(&self, id: StepId, op: Op) -> Option<u32> {
        let (plan, step) = (self.plan, &self.plan[id]);
        let (costs, last) = (self.costs, &plan[step.inputs[step.inputs.len() - 1]]);
        let is_half = |id| {
            matches!(plan[id].kind, Kind::Constant(..0x1_0000_0000))
                || matches!(plan.converted(id), Some((Conversion::ZeroExtend, _)))
        };
        match (op, &last.kind) {
            (Op::SHL | Op::SHR | Op::SAR, Kind::Constant(_)) => costs.uniform_shift(op, step.lane, true),
            (Op::SHL | Op::SHR | Op::SAR, Kind::Uniform(_)) => costs.uniform_shift(op, step.lane, false),
            (Op::SHL | Op::SHR | Op::SAR, _) => costs.shift_by_lanes(step.lane),
            // One instruction multiplies 32 bits into 64.
            (Op::MUL, _) if step.lane == Mode::I64 && step.inputs.iter().all(|&input| is_half(input)) => Some(1),
            (Op::CMP_LANES, _) => costs.comparison(plan.comparison(id)?.0, last.lane),
            (Op::BLEND, _) => {
                let arms = [step.inputs[1], step.inputs[2]];
                let is_extreme =
                    plan.comparison(step.inputs[0]).is_some_and(|(_, it)| it == arms || it == [arms[1], arms[0]]);
                Some(match () {
                    _ if is_extreme && costs.has_extremes(step.lane) => 0,
                    _ if arms.iter().any(|&arm| plan[arm].kind == Kind::Constant(0)) => 1,
                    _ => costs.blend(),
                })
            }
            _ => Some(costs.arithmetic(op, step.lane)),
        }
    }

    fn access_cost(&self, access: &Access, lanes: u32) -> Option<u32> {
        let (step, has_ssse3) = (&self.plan[access.step], self.costs.has(TargetFeatures::SSSE3));
        let (registers, is_load) = (self.costs.registers(step.lane, lanes), step.inputs.is_empty());
        let stream = match &access.place {
            Place::Indexed { .. } => return Some(BY_LANES * lanes),
            Place::Strided(stream) => stream,
        };
        let shuffle = self.costs.shuffle(step.lane);
        if let Some(group) = access.group {
            (lanes * step.lane.bytes() >= 16 && (group.fields != 3 || step.lane.bytes() >= 4 || has_ssse3))
                .then_some(())?;
            let shuffles = if group.fields == 2 { shuffle } else { 2 * shuffle + u32::from(group.fields == 3) };
            let moves = if group.member == 0 { group.fields } else { 0 };
            return Some(registers * (moves + if is_load { shuffles } else { shuffles * group.fields }));
        }
        if !stream.is_consecutive() {
            let each = if step.lane == Mode::I8 && !self.costs.has(TargetFeatures::SSE4_1) { 5 } else { 2 };
            return Some(if stream.address.step == 0 { 0 } else { each * lanes });
        }
        let reversal = if stream.address.step < 0 && !self.plan.runs_backwards() { shuffle } else { 0 };
        let guard = match access.guard {
            Guard::WritesBack(_) => 2,
            Guard::Masked(_) if self.costs.has_masked_moves(step.lane, lanes) => 2,
            // Most vectors are taken to have all lanes alike. The others go lane by lane.
            Guard::Masked(_) => (lanes <= 8).then_some(2 + lanes / registers)?,
            _ => 0,
        };
        Some(registers * (1 + reversal + guard))
    }
}
