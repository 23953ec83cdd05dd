//! Which pass has work next, what it requires first, and what still holds after it.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::Watchers;
use crate::{
    ir::{Attributes, ChangeSet, Event, Graph, GraphView, Level, Occasion, Pass, Placement, State, verify::verify},
    pipeline::table::on_demand_passes,
};

/// A stage's passes in order.
#[derive(Default)]
pub struct PassList {
    passes: Vec<Pass>,
    /// For each position, the first at which the same pass is listed.
    first_listing: Vec<usize>,
    incoming: ChangeSet,
}

impl PassList {
    pub fn new(passes: Vec<Pass>, incoming: ChangeSet) -> PassList {
        let first_listing = |pass: &Pass| passes.iter().take_while(|other| other.name != pass.name).count();
        PassList { first_listing: passes.iter().map(first_listing).collect(), passes, incoming }
    }

    pub fn all(&self) -> &[Pass] {
        &self.passes
    }
}

/// A pass to run.
#[derive(Clone, Copy)]
pub enum Step {
    /// By its position in the stage.
    Listed(usize),
    /// By its position among the [`on_demand_passes`].
    OnDemand(usize),
}

/// How far one function has got in a stage.
#[derive(Default)]
pub struct PassProgress {
    list: Arc<PassList>,
    /// No pass before this one runs any more.
    position: usize,
    /// The pass at that position is known to have work, and its requirements are being established.
    is_chosen: bool,
    has_asked_for_placement: bool,
    running: Option<Running>,
    /// For each pass, at its first listing: the changes since it last ran.
    unseen: Vec<ChangeSet>,
    /// Likewise: the graph's count of edits when it last found nothing to do.
    idle_at: Vec<Option<u64>>,
    pub is_watched: bool,
    is_timed: bool,
}

/// A pass that has begun, and how the graph stood then.
#[derive(Clone, Copy)]
struct Running {
    step: Step,
    edits: u64,
    control_edits: u64,
    placement: Placement,
    since: Option<Instant>,
}

impl PassProgress {
    pub fn restart(&mut self, list: Arc<PassList>, watchers: &Watchers) {
        (self.is_watched, self.is_timed) = (watchers.see_each_pass(), watchers.timings.is_some());
        (self.position, self.is_chosen, self.has_asked_for_placement) = (0, false, false);
        self.unseen.clear();
        self.unseen.resize(list.passes.len(), list.incoming);
        self.idle_at.clear();
        self.idle_at.resize(list.passes.len(), None);
        self.list = list;
    }

    pub fn running_pass(&self) -> &Pass {
        self.pass(self.running.as_ref().expect("a pass is running").step)
    }

    /// How long the running pass has taken, if passes are timed.
    pub fn elapsed(&self) -> Option<Duration> {
        Some(self.running?.since?.elapsed())
    }

    /// Begins the next pass that has work, or else the first on-demand pass that it needs.
    pub fn begin_next(&mut self, graph: &mut Graph) -> Option<Step> {
        if graph.failure().is_some() || graph.gate().is_cancelled() {
            return None;
        }
        if !self.is_chosen {
            self.position = (self.position..self.list.passes.len()).find(|&position| self.has_work(graph, position))?;
            self.is_chosen = true;
        }
        let mut step = Step::Listed(self.position);
        while let Some(index) = self.first_requirement(graph, self.pass(step)) {
            step = Step::OnDemand(index);
        }
        let (pass, placement) = (self.pass(step), graph.placement());
        if placement == Placement::Placed && !pass.needs_placement && !pass.keeps_placement {
            graph.set_placement(Placement::Floating);
        }
        if !(pass.requires | pass.preserves).contains(State::CONSISTENT_OUT_EDGES) {
            graph.set_state(graph.state() - State::CONSISTENT_OUT_EDGES);
        }
        (graph.gate().pass, graph.gate().is_required) = (pass.name, pass.level == Level::O0);
        graph.announce(Event::PassStart { pass: pass.name });
        let (edits, control_edits, since) = (graph.edits(), graph.control_edits(), self.is_timed.then(Instant::now));
        self.running = Some(Running { step, edits, control_edits, placement, since });
        Some(step)
    }

    /// Clears what the running pass has outdated, and wakes the passes that clean up after it.
    pub fn end(&mut self, graph: &mut Graph) {
        let running = self.running.take().expect("a pass is running");
        let &Pass { name, preserves, establishes, keeps_placement, makes, is_plugins, occasion, .. } =
            self.pass(running.step);
        let (changed, changed_blocks) =
            (graph.edits() != running.edits, graph.control_edits() != running.control_edits);
        let kept = match (changed, changed_blocks) {
            (false, _) => State::all(),
            (true, false) => State::CONSTRAINTS | preserves | State::CONTROL_FLOW,
            (true, true) if is_plugins => State::CONSTRAINTS | (preserves - State::CONTROL_FLOW),
            (true, true) => State::CONSTRAINTS | preserves,
        };
        graph.set_state(graph.state() & kept | establishes);
        if running.placement == Placement::Placed && graph.placement() != Placement::Scheduled && !keeps_placement {
            graph.set_placement(if changed { Placement::Floating } else { Placement::Placed });
        }
        if changed && is_plugins {
            verify_edits(graph, name);
        }
        if occasion != Occasion::Verifying {
            let amount = graph.id_count() as u64 + (graph.edits() - running.edits);
            graph.announce(Event::Work { pass: name, amount: amount.try_into().unwrap_or(u32::MAX) });
        }
        graph.announce(Event::PassEnd { pass: name, changed });
        if changed_blocks {
            self.wake(ChangeSet::BLOCKS);
        }
        let Step::Listed(position) = running.step else { return };
        self.has_asked_for_placement = graph.take_placement_request();
        if self.has_asked_for_placement {
            return;
        }
        let own = self.list.first_listing[position];
        (self.unseen[own], self.idle_at[own]) = (ChangeSet::empty(), (!changed).then(|| graph.edits()));
        if changed {
            self.wake(makes);
        }
        (self.position, self.is_chosen) = (position + 1, false);
    }

    fn wake(&mut self, changes: ChangeSet) {
        self.unseen.iter_mut().for_each(|unseen| *unseen |= changes);
    }

    fn pass(&self, step: Step) -> &Pass {
        match step {
            Step::Listed(position) => &self.list.passes[position],
            Step::OnDemand(index) => on_demand_passes().nth(index).expect("the step is an on-demand pass"),
        }
    }

    /// The constraints of a pass that is awake hold from here on, even if it has no work.
    fn has_work(&self, graph: &mut Graph, position: usize) -> bool {
        let (pass, own) = (&self.list.passes[position], self.list.first_listing[position]);
        let is_barred = pass.level > Level::O0 && graph.header().attributes.contains(Attributes::NO_OPTIMIZE);
        if is_barred || pass.woken_by.is_some_and(|changes| !changes.intersects(self.unseen[own])) {
            return false;
        }
        let constraints = pass.establishes & State::CONSTRAINTS;
        let is_idle = self.idle_at[own] == Some(graph.edits()) && graph.state().contains(constraints);
        graph.set_state(graph.state() | constraints);
        !is_idle && (pass.applies)(graph)
    }

    /// The on-demand pass that has to run before a pass can.
    fn first_requirement(&self, graph: &GraphView, pass: &Pass) -> Option<usize> {
        let wants_placement = pass.needs_placement && (self.has_asked_for_placement || !pass.asks_for_placement);
        if wants_placement && graph.placement() == Placement::Floating {
            return Some(0);
        }
        let missing = pass.requires - graph.state();
        let provider = || on_demand_passes().position(|provider| provider.establishes.intersects(missing));
        (!missing.is_empty()).then(|| provider().expect("each property has a provider"))
    }
}

/// Firn's passes trust the graph, so what a plugin's has edited is verified even without `--verify`.
fn verify_edits(graph: &mut Graph, pass: &str) {
    if graph.failure().is_none()
        && let Err(fault) = verify(graph)
    {
        graph.fail(format!("the graph is malformed after `{pass}`: {}", fault.report(graph)));
    }
}
