//! Orders a plan's steps by their dependences, which may be another order than the source's.

use super::{
    hazards::Hazards,
    plan::{Cycle, Kind, Plan, StepId},
};

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    New,
    Open,
    Done,
}

struct Sorter<'a> {
    plan: &'a Plan,
    hazards: &'a Hazards,
    lanes: u32,
    marks: Vec<Mark>,
    order: Vec<StepId>,
}

/// The steps that are needed, each after all that it depends on with this many lanes. It fails if they form a cycle.
pub fn order(plan: &Plan, hazards: &Hazards, lanes: u32) -> Option<Vec<StepId>> {
    let mut sorter = Sorter { plan, hazards, lanes, marks: vec![Mark::New; plan.steps.len()], order: Vec::new() };
    if let Some(departure) = plan.departure {
        // The scalar loop does the round again, so nothing may have been stored.
        sorter.visit(departure)?;
        sorter.order.iter().all(|&id| !matches!(plan[id].kind, Kind::Store(_))).then_some(())?;
    }
    let carried = plan.cycles.iter().flat_map(Cycle::members).flat_map(|carried| [carried.next, carried.current]);
    plan.effects().chain(carried).try_for_each(|id| sorter.visit(id))?;
    Some(sorter.order)
}

impl Sorter<'_> {
    fn visit(&mut self, id: StepId) -> Option<()> {
        match std::mem::replace(&mut self.marks[id.0], Mark::Open) {
            Mark::Open => return None,
            Mark::Done => {}
            Mark::New => {
                let mut needed = self.plan.operands(id);
                needed.extend(self.plan.cycles.iter().find_map(|cycle| match cycle {
                    Cycle::Recurrence(carried) if carried.current == id => Some(carried.next),
                    _ => None,
                }));
                if matches!(self.plan[id].kind, Kind::Load(_) | Kind::Store(_)) {
                    let earlier =
                        self.hazards.precedences.iter().filter(|it| it.after == id && it.trips < self.lanes.into());
                    needed.extend(earlier.map(|precedence| precedence.before));
                }
                needed.into_iter().try_for_each(|id| self.visit(id))?;
                self.order.push(id);
            }
        }
        self.marks[id.0] = Mark::Done;
        Some(())
    }
}
