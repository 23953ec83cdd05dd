//! Snapshots and text come back as they were.

use std::sync::Arc;

use super::{Verdict, with_text};
use crate::{
    ir::{Registry, UnitContext, text, verify::check_snapshot},
    pipeline::{
        Options, UnitState,
        worker::{Job, Worker},
    },
};

/// Checks that a unit's snapshots come back from a graph byte for byte, and its text from the parser.
pub fn check_round_trip(state: &UnitState) -> Verdict {
    let setup = Options::at_level(0).setup();
    let (registry, mut worker) = (setup.registry(), Worker::new(setup));
    let fault = |what: &str| format!("after `{}`, {what}", state.stage.name());
    for member in state.graphs() {
        check_snapshot(&member.body, &state.unit).map_err(|error| fault(&error))?;
        let again = worker.run_passes(&[], &Job::new(state.unit.clone(), member.symbol), &member.body);
        if !again.is_ok_and(|again| again.body == member.body) {
            return Err(with_text(&fault("a snapshot changes when it is thawed and frozen"), state));
        }
    }
    let bodies = state.graphs().iter().map(|member| (member.symbol, member.body.clone())).collect();
    let printed = print(&text::Module { stage: None, unit: (*state.unit).clone(), bodies }, &registry);
    let parsed = text::parse(&printed, &registry).map_err(|error| fault(&locate(&printed, &error)))?;
    let reprinted = print(&parsed, &registry);
    match printed.lines().zip(reprinted.lines()).find(|(before, after)| before != after) {
        None if printed == reprinted => Ok(()),
        differing => Err(fault(&format!("the text changes when it is parsed and printed: {differing:#?}\n{printed}"))),
    }
}

fn print(module: &text::Module, registry: &Registry) -> String {
    let unit: Arc<dyn UnitContext> = Arc::new(module.unit.clone());
    let body_of = |function| module.bodies.iter().find(|entry| entry.0 == function).map(|entry| entry.1.clone());
    text::print_unit(&unit, module.stage.as_deref(), registry.clone(), body_of)
}

/// A parse error with its line.
pub(super) fn locate(source: &str, error: &text::ParseError) -> String {
    let index = source[..error.span.start].matches('\n').count();
    format!("line {}: {error}\n{}", index + 1, source.lines().nth(index).unwrap_or_default())
}
