//! The hook that follows one function through a stage. Only replays install it, so ordinary runs pay nothing.

use std::sync::Arc;

use bevy_ecs::prelude::*;

use super::{View, lineage::Lineage, symbols::Symbols};
use crate::{
    ir::{Event, Graph, Reason, Subscriptions, system},
    pipeline::{hooks::Hook, table::Stage, worker::Worker},
};

/// Fills the [`Journal`] while the world has one.
pub(super) const JOURNAL: Hook = Hook { subscriptions: Subscriptions::all(), system: || system(record) };

/// One run of a pass. A stage's first step is `thaw` or `import`, and its last may be `freeze`.
#[derive(Clone)]
pub struct Step {
    pub stage: Stage,
    pub pass: &'static str,
    pub rewrites: Vec<Reason>,
    /// The function afterwards, if the pass changed it.
    pub view: Option<View>,
}

/// What is noted about the function that a worker has in hand.
#[derive(Resource)]
pub(super) struct Journal {
    pub stage: Stage,
    pub steps: Vec<Step>,
    /// Views are taken only if there are symbols to read them with.
    pub symbols: Option<Arc<Symbols>>,
    pub lineage: Option<Lineage>,
}

impl Journal {
    pub fn of_views(stage: Stage, symbols: Arc<Symbols>) -> Journal {
        Journal { stage, steps: Vec::new(), symbols: Some(symbols), lineage: None }
    }

    pub fn of_lineage(stage: Stage, lineage: Lineage) -> Journal {
        Journal { stage, steps: Vec::new(), symbols: None, lineage: Some(lineage) }
    }

    pub fn install(self, worker: &mut Worker) {
        worker.world().insert_resource(self);
    }

    pub fn take(worker: &mut Worker) -> Option<Journal> {
        worker.world().remove_resource()
    }

    fn note(&mut self, graph: &mut Graph, events: &[Event]) {
        let rewrite = |event: &Event| if let Event::Rewrite { reason, .. } = *event { Some(reason) } else { None };
        let rewrites = Vec::from_iter(events.iter().filter_map(rewrite));
        let pass = graph.gate().pass;
        let has_edited = events.iter().any(|event| matches!(event, Event::PassEnd { changed: true, .. }));
        let changed = has_edited || !rewrites.is_empty() || self.steps.is_empty();
        if let Some(lineage) = self.lineage.as_mut().filter(|_| changed) {
            lineage.follow(graph, self.stage, pass, events);
        }
        let view = self.symbols.as_ref().filter(|_| changed).map(|symbols| View::with_symbols(graph, symbols));
        self.steps.push(Step { stage: self.stage, pass, rewrites, view });
    }
}

fn record(world: &mut World) {
    world.try_resource_scope(|world, mut journal: Mut<Journal>| {
        let events = Vec::from_iter(world.resource::<Messages<Event>>().iter_current_update_messages().copied());
        Graph::of(world, |graph| {
            if graph.failure().is_none() {
                journal.note(graph, &events);
            }
        });
    });
}
