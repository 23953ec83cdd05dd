//! Runs a stored stage again from its input snapshot, to see what happened within it.

use std::{fs::File, sync::Arc};

use firn_schema::{Code, Digest, Function};
use firn_store::{Store, digest};
use object::{Object, ReadCache};

use super::{
    History, InspectError, Result, Step, View,
    diff::{Change, Comparison, NEW, OLD, Row, common, rows},
    journal::{JOURNAL, Journal},
};
use crate::{
    ir::UnitContext,
    pipeline::{
        Options, UnitState, fingerprint,
        hooks::Hook,
        table::Stage,
        worker::{Job, Outcome, Setup, Worker},
    },
};

/// A worker that is set up as the one that compiled a stored unit was.
pub struct Replay<'a> {
    store: &'a Store,
    history: &'a History,
    pub(super) worker: Worker,
    context: [Option<Arc<dyn UnitContext>>; Stage::ALL.len()],
}

impl<'a> Replay<'a> {
    /// Only the build that compiled a unit has its passes.
    pub fn is_possible(history: &History) -> bool {
        history.record.compiler == fingerprint() || driver_fingerprints().any(|it| it == history.record.compiler)
    }

    /// Refuses a unit that another build compiled.
    pub(super) fn new(store: &'a Store, history: &'a History) -> Result<Replay<'a>> {
        Replay::with_hook(store, history, JOURNAL)
    }

    pub(super) fn with_hook(store: &'a Store, history: &'a History, hook: Hook) -> Result<Replay<'a>> {
        if !Replay::is_possible(history) {
            return Err(InspectError::OtherBuild(history.record.name.clone()));
        }
        let worker = Worker::new(Setup { hooks: vec![hook], ..Options::new(history.record.settings.clone())?.setup() });
        Ok(Replay { store, history, worker, context: Default::default() })
    }

    /// Each pass that ran on a function in a stage, starting with the stage's input. Of another build's passes, only
    /// their joint result is known.
    pub fn steps(store: &Store, history: &History, stage: Stage, function: &str) -> Result<Vec<Step>> {
        let step = |pass, view| Step { stage, pass, rewrites: Vec::new(), view: Some(view) };
        let Some(before) = Stage::ALL[..stage as usize].last().copied() else {
            return Ok(vec![step("import", history.view(store, stage, function)?)]);
        };
        let input = step("thaw", history.view(store, before, function)?);
        let Some(output) = history.version(stage, function) else { return Ok(vec![input]) };
        if !Replay::is_possible(history) {
            return Ok(vec![input, step("all its passes", output.view(store)?)]);
        }
        let mut replay = Replay::new(store, history)?;
        Journal::of_views(stage, output.layer.symbols.clone()).install(&mut replay.worker);
        Ok(match replay.run(stage, function)? {
            true if stage == Stage::Emit => vec![input, step("emit", output.view(store)?)],
            true => Journal::take(&mut replay.worker).map_or(Vec::new(), |journal| journal.steps),
            false => vec![input],
        })
    }

    /// Runs a stage after `import`, and checks that it gives what is stored. Says whether there was anything to run.
    pub(super) fn run(&mut self, stage: Stage, function: &str) -> Result<bool> {
        let (history, before) = (self.history, Stage::ALL[stage as usize - 1]);
        let Some((input, output)) = history.version(before, function).zip(history.version(stage, function)) else {
            return Ok(false);
        };
        // Firn's own text may have come in at a later stage.
        let stages = &history.record.artifacts.stages;
        if stages[stage as usize].manifest == stages[before as usize].manifest {
            return Ok(false);
        }
        let (job, body) = (Job::new(self.context(stage)?, input.entry.symbol), input.body(self.store)?);
        let address = match stage {
            Stage::Emit => self.worker.emit(&job, &body).map(|it: Outcome<Code>| digest(it.body.snapshot.bytes())),
            _ => self.worker.run(stage, &job, &body).map(|it: Outcome<Function>| digest(it.body.snapshot.bytes())),
        };
        if address != Ok(output.entry.snapshot) {
            return Err(InspectError::NotReproduced { stage: stage.name(), function: function.into() });
        }
        Ok(true)
    }

    fn context(&mut self, stage: Stage) -> Result<Arc<dyn UnitContext>> {
        if let Some(known) = &self.context[stage as usize] {
            return Ok(known.clone());
        }
        let load = |at: Stage| {
            let manifest = self.history.record.artifacts.stages[at as usize].manifest;
            UnitState::load(&self.store.session()?, at, manifest, |_, _| stage.sees_other_functions())
        };
        let context = load(Stage::ALL[stage as usize - 1])?.as_seen_by(&load(stage)?);
        Ok(self.context[stage as usize].insert(context).clone())
    }
}

/// The drivers are the same compiler in other executables, which are installed beside this one.
fn driver_fingerprints() -> impl Iterator<Item = Digest> {
    ["firn", "firn-cc", "firn-cxx", "cargo-firn"].into_iter().filter_map(|name| {
        let file = ReadCache::new(File::open(std::env::current_exe().ok()?.with_file_name(name)).ok()?);
        object::File::parse(&file).ok()?.build_id().ok()?.map(digest)
    })
}

/// How a function differs after one pass.
pub struct PassDifference {
    pub stage: Stage,
    pub pass: &'static str,
    pub rows: Vec<Row>,
}

/// Between two stages, what each pass did. Between two runs, how they differ after each pass that changes that.
pub fn pass_differences(store: &Store, comparison: &Comparison, change: &Change) -> Result<Vec<PassDifference>> {
    let [Some(old), Some(new)] = &comparison.units[change.unit].sides else { return Ok(Vec::new()) };
    let ([from, to], function) = (change.shown, change.function.as_str());
    let steps = |history, stage| Replay::steps(store, history, stage, function);
    if from == to {
        return Ok(side_by_side([steps(old, to)?, steps(new, to)?]));
    }
    let (mut differences, mut last) = (Vec::new(), old.view(store, from, function)?);
    let stages = Stage::ALL.into_iter().filter(|&stage| from < stage && stage <= to);
    for stage in stages.filter(|&stage| new.version(stage, function).is_some()) {
        for Step { pass, view, .. } in steps(new, stage)? {
            let Some(view) = view else { continue };
            differences.push(PassDifference { stage, pass, rows: rows(Some(&last), Some(&view)) });
            last = view;
        }
    }
    differences.retain(|difference| !difference.rows.iter().all(Row::is_same));
    Ok(differences)
}

fn side_by_side(steps: [Vec<Step>; 2]) -> Vec<PassDifference> {
    let [old, new] = steps.each_ref().map(|steps| steps.iter().map(|step| step.pass));
    let (mut turns, mut next) = (Vec::new(), [0, 0]);
    for (old, new) in common(old, new).into_iter().chain([(steps[OLD].len(), steps[NEW].len())]) {
        turns.extend(steps[OLD][next[OLD]..old].iter().map(|step| [Some(step), None]));
        turns.extend(steps[NEW][next[NEW]..new].iter().map(|step| [None, Some(step)]));
        turns.push([steps[OLD].get(old), steps[NEW].get(new)]);
        next = [old + 1, new + 1];
    }
    let mut differences: Vec<PassDifference> = Vec::new();
    let mut views: [Option<&View>; 2] = [None, None];
    let changes = |rows: &[Row]| Vec::from_iter(rows.iter().filter(|row| !row.is_same()).cloned());
    for turn in turns {
        let Some(&Step { stage, pass, .. }) = turn.into_iter().flatten().find(|step| step.view.is_some()) else {
            continue;
        };
        views = [OLD, NEW].map(|side| turn[side].and_then(|step| step.view.as_ref()).or(views[side]));
        let rows = rows(views[OLD], views[NEW]);
        if changes(&rows) != differences.last().map_or(Vec::new(), |last| changes(&last.rows)) {
            differences.push(PassDifference { stage, pass, rows });
        }
    }
    differences
}
