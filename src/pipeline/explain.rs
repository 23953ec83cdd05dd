//! `--explain`: which part of a key made a look-up miss, told by comparing with what a run held before.

use std::sync::Arc;

use firn_schema::{Binding, Digest, RunUnit};
use firn_store::{Result, Session};
use hashbrown::{HashMap, HashSet};

use super::{
    Assignment, Member, Miss, Options, UnitState,
    cache::{Cache, fingerprint, outcomes},
    driver::StageOutput,
    table::Stage,
    worker::Job,
};
use crate::ir::{Facts, Query, Slot, SlotMap, UnitContext};

const NOT_STORED: &str = "its result was not in the store, or was not looked for";

/// A reason for each function that a stage computed, or one for all of them.
pub(super) fn misses(
    assignment: &Assignment,
    other_run: Option<&str>,
    cache: &Cache,
    before: Option<&UnitState>,
    output: &StageOutput,
) -> Result<Vec<Miss>> {
    let stage = output.state.stage;
    let miss = |function, reason| Miss { unit: assignment.unit.name.clone(), stage, function, reason };
    let session = cache.store.session()?;
    let other = other_run.map(|run| session.unit(run, &assignment.unit.name)).transpose()?;
    let previous = other.as_ref().map_or(assignment.previous, Option::as_ref);
    let (previous, before) = match comparable(assignment, previous, stage, before) {
        Ok(pair) => pair,
        Err(_) if output.effort.computed == 0 => return Ok(Vec::new()),
        Err(reason) => return Ok(vec![miss(None, reason.into())]),
    };
    let new = Side::new(cache, before, &output.state);
    let load = |stage: Stage| {
        UnitState::load(&session, stage, previous.artifacts.stages[stage as usize].manifest, |_, _| true)
    };
    let (old_before, old_after) = match load(before.stage).and_then(|before| Ok((before, load(stage)?))) {
        Err(error) if error.is_damage() => return Ok(vec![miss(None, NOT_STORED.into())]),
        states => states?,
    };
    let old = Side::new(cache, &old_before, &old_after);
    let computed: HashSet<_> = output.computed.iter().collect();
    let names =
        before.graphs().iter().filter(|it| computed.contains(&it.symbol)).map(|it| &before.unit.symbol(it.symbol).name);
    names.map(|name| Ok(miss(Some(name.clone()), reason(&session, name, &old, &new)?))).collect()
}

/// The earlier record and the stage's input, unless one reason covers the whole unit.
fn comparable<'a>(
    assignment: &Assignment,
    previous: Option<&'a RunUnit>,
    stage: Stage,
    before: Option<&'a UnitState>,
) -> std::result::Result<(&'a RunUnit, &'a UnitState), &'static str> {
    let previous = previous.filter(|previous| previous.artifacts.stages.len() > stage as usize);
    let previous = previous.ok_or("the run had not taken the unit so far before")?;
    if previous.compiler != fingerprint() {
        return Err("the compiler is another build");
    }
    if !Options::new(previous.settings.clone())
        .is_ok_and(|old| old.of_stage(stage) == assignment.options.of_stage(stage))
    {
        return Err("the stage's options changed");
    }
    Ok((previous, before.ok_or("the source changed")?))
}

/// A stage's inputs and context, then or now.
struct Side<'a> {
    context: Arc<dyn UnitContext>,
    /// With their keys, by name.
    inputs: HashMap<&'a str, (&'a Member, Digest)>,
}

impl<'a> Side<'a> {
    fn new(cache: &Cache, before: &'a UnitState, after: &UnitState) -> Side<'a> {
        let inputs = before.inputs_of(after.stage);
        let context = before.as_seen_by(after);
        let keys = cache.function_keys(after.stage, &before.unit, &inputs);
        let by_name = |(input, key): (&'a Member, _)| (before.unit.symbol(input.symbol).name.as_str(), (input, key));
        Side { context, inputs: inputs.into_iter().zip(keys).map(by_name).collect() }
    }

    fn facts(&self, input: &Member) -> Facts {
        Facts::new(self.context.clone(), input.symbol, &input.body.bindings).recording()
    }
}

fn reason(session: &Session, name: &str, old: &Side, new: &Side) -> Result<String> {
    let Some((&(was, old_key), &(is, key))) = old.inputs.get(name).zip(new.inputs.get(name)) else {
        return Ok("the function is new".into());
    };
    if was.body.snapshot.address() != is.body.snapshot.address() {
        return Ok("its input changed".into());
    }
    if old_key != key {
        return Ok("it names other functions".into());
    }
    let job = Job::new(old.context.clone(), was.symbol);
    let held = outcomes(session.memo(key)?)
        .find(|(_, metadata)| metadata.dependencies.replay(&job, &was.body.bindings).is_some());
    let (mut then, mut now) = (old.facts(was), new.facts(is));
    let mut queries = held.iter().flat_map(|(_, metadata)| &metadata.dependencies.queries);
    let changed = queries.find(|query| then.replay(query) != now.replay(query) || then.digest() != now.digest());
    Ok(changed.map_or(NOT_STORED.into(), |query| describe(query, &now, &*new.context)))
}

fn describe(query: &Query, facts: &Facts, context: &dyn UnitContext) -> String {
    let name = |slot: u32| {
        let slots = SlotMap { symbols: vec![Slot::new(slot as usize)], scopes: Vec::new() };
        match facts.bindings(&slots).and_then(|mut bindings| bindings.symbols.pop()) {
            Some(Binding::Symbol(id)) => context.unit().symbol(id).name.clone(),
            Some(Binding::Runtime(name)) => name,
            None => format!("slot {slot}"),
        }
    };
    match *query {
        Query::Callee(slot) | Query::Outline(slot) => format!("the body of `{}` changed", name(slot)),
        Query::Usage(slot) => format!("the unit's use of `{}` changed", name(slot)),
        Query::Contents { symbol, .. } => format!("the contents of `{}` changed", name(symbol)),
        Query::Symbol(slot) | Query::LibraryName(slot) | Query::Name(slot) => {
            format!("the declaration of `{}` changed", name(slot))
        }
        Query::Runtime(ref name) => format!("the declaration of `{name}` changed"),
        _ => "what its slots stand for changed".into(),
    }
}
