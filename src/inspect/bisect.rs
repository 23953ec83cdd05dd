//! Finds the rewrite at which a test starts to fail.
//!
//! The optional rewrites of all units form one sequence: by unit, then stage, then function. The gate lets only a prefix
//! of it happen, and a binary search finds the shortest prefix that fails (Whalley's isolation of optimizer errors).

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    InspectError, Result, Step,
    diff::{Row, rows},
    journal::{JOURNAL, Journal},
    locate::faulty_stage,
    symbols::Symbols,
};
use crate::{
    ir::{Reason, Registry, Rule},
    pipeline::{
        Input, JobObserver, Options,
        table::Stage,
        worker::{Job, Setup, Worker},
        write_file,
    },
};

/// The units of a program and how they are compiled.
pub struct Bisection<'a> {
    pub inputs: &'a [Input],
    pub options: &'a Options,
    /// Further rules, which apply after the built-in ones. Tests plant a fault with them.
    pub rules: &'a [&'static Rule],
}

/// The first rewrite with which the test fails.
pub struct Culprit {
    pub unit: String,
    pub function: String,
    pub stage: Stage,
    pub pass: &'static str,
    pub reason: Reason,
    /// Its place among all rewrites, from 1, and how many there are.
    pub number: u64,
    pub total: u64,
    /// The function after the pass, without it and with it.
    pub rows: Vec<Row>,
}

impl Bisection<'_> {
    /// `passes` is given one object file for each input, and says whether they are good.
    pub fn run(&self, mut passes: impl FnMut(&[PathBuf]) -> io::Result<bool>) -> Result<Culprit> {
        let folder = tempfile::tempdir()?;
        let objects = Objects::new(self, folder.path())?;
        let total = objects.units.iter().map(|unit| unit.rewrites).sum();
        if passes(&objects.with_prefix(total)?)? {
            return Err(InspectError::Unsuitable(
                "the test passes with every rewrite, so there is nothing to find".into(),
            ));
        }
        if !passes(&objects.with_prefix(0)?)? {
            let cause = faulty_stage(self.inputs, self.options);
            return Err(InspectError::FailsAtOnce(format!(
                "the test fails even without any optional rewrite: {cause}"
            )));
        }
        let (mut good, mut bad) = (0, total);
        while bad - good > 1 {
            let middle = good.midpoint(bad);
            *if passes(&objects.with_prefix(middle)?)? { &mut good } else { &mut bad } = middle;
        }
        let index =
            objects.units.iter().position(|unit| good < unit.first + unit.rewrites).expect("a unit has the rewrite");
        Ok(Culprit { number: bad, total, ..self.describe(&self.inputs[index], good - objects.units[index].first)? })
    }

    /// The object file of a unit in which only this many rewrites happen, and how many did.
    pub fn compile(&self, input: &Input, limit: u64) -> Result<(Vec<u8>, u64)> {
        let mut budget = Budget::new(limit);
        let state = self.worker(self.options.setup()).compile_unit(input, self.options, &mut budget)?;
        Ok((state.to_object(&input.name, self.options)?, budget.spent))
    }

    fn worker(&self, setup: Setup) -> Worker {
        let mut worker = Worker::new(setup);
        self.rules.iter().for_each(|rule| worker.world().resource_mut::<Registry>().add_rule(rule));
        worker
    }

    /// The rewrite that follows the `good` ones: where the journals with and without it part.
    fn describe(&self, input: &Input, good: u64) -> Result<Culprit> {
        let mut finder = Budget::new(good + 1);
        self.worker(self.options.setup()).compile_unit(input, self.options, &mut finder)?;
        let journal = |limit| {
            let mut budget = Budget { watched: finder.last_busy, ..Budget::new(limit) };
            let mut worker = self.worker(Setup { hooks: vec![JOURNAL], ..self.options.setup() });
            worker.compile_unit(input, self.options, &mut budget).map(|_| (budget.function, budget.steps))
        };
        let ((_, without), (function, with)) = (journal(good)?, journal(good + 1)?);
        let parting = with.iter().zip(&without).enumerate().find_map(|(index, (with, without))| {
            let common = with.rewrites.iter().zip(&without.rewrites).take_while(|(a, b)| a == b).count();
            Some((index, *with.rewrites.get(common)?))
        });
        let lost = || InspectError::Unsuitable(format!("the rewrites of `{function}` differ from one run to the next"));
        let (index, reason) = parting.ok_or_else(lost)?;
        let [old, new] =
            [&without, &with].map(|steps| steps[..=index].iter().rev().find_map(|step| step.view.as_ref()));
        let Step { stage, pass, .. } = with[index];
        let (unit, rows) = (input.name.clone(), rows(old, new));
        Ok(Culprit { unit, function, stage, pass, reason, number: good + 1, total: good + 1, rows })
    }
}

/// Hands a number of rewrites out to the jobs as they come.
#[derive(Default)]
pub struct Budget {
    limit: u64,
    pub spent: u64,
    /// Jobs are known by their turn.
    turn: usize,
    last_busy: Option<usize>,
    /// The job whose function and steps are noted.
    watched: Option<usize>,
    function: String,
    steps: Vec<Step>,
}

impl Budget {
    pub fn new(limit: u64) -> Budget {
        Budget { limit, ..Budget::default() }
    }
}

impl JobObserver for Budget {
    fn begin(&mut self, worker: &mut Worker, stage: Stage, job: &mut Job) {
        job.rewrite_limit = Some(self.limit - self.spent);
        if self.watched == Some(self.turn) {
            let unit = job.context.unit();
            self.function.clone_from(&unit.symbol(job.function).name);
            Journal::of_views(stage, Arc::new(Symbols::new(Arc::new(unit.clone())))).install(worker);
        }
    }

    fn end(&mut self, worker: &mut Worker, rewrites: u64) {
        self.steps.extend(Journal::take(worker).into_iter().flat_map(|journal| journal.steps));
        self.last_busy = (rewrites > 0).then_some(self.turn).or(self.last_busy);
        self.spent += rewrites;
        self.turn += 1;
    }
}

/// The object files that the test is given.
struct Objects<'a> {
    bisection: &'a Bisection<'a>,
    units: Vec<Share>,
}

/// One unit's share of the sequence, and its objects with none and with all of that.
struct Share {
    path: PathBuf,
    first: u64,
    rewrites: u64,
    plain: Vec<u8>,
    optimized: Vec<u8>,
}

impl<'a> Objects<'a> {
    fn new(bisection: &'a Bisection, folder: &Path) -> Result<Objects<'a>> {
        let (mut units, mut first) = (Vec::new(), 0);
        for (index, input) in bisection.inputs.iter().enumerate() {
            let stem = Path::new(&input.name).file_stem().unwrap_or_default().display();
            let ((plain, _), (optimized, rewrites)) =
                (bisection.compile(input, 0)?, bisection.compile(input, u64::MAX)?);
            units.push(Share { path: folder.join(format!("{index}-{stem}.o")), first, rewrites, plain, optimized });
            first += rewrites;
        }
        Ok(Objects { bisection, units })
    }

    /// Writes every file afresh, since the test may have moved or changed them.
    fn with_prefix(&self, length: u64) -> Result<Vec<PathBuf>> {
        for (unit, input) in self.units.iter().zip(self.bisection.inputs) {
            match length.saturating_sub(unit.first) {
                0 => write_file(&unit.path, &unit.plain)?,
                limit if limit >= unit.rewrites => write_file(&unit.path, &unit.optimized)?,
                limit => write_file(&unit.path, &self.bisection.compile(input, limit)?.0)?,
            }
        }
        Ok(self.units.iter().map(|unit| unit.path.clone()).collect())
    }
}
