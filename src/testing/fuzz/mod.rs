//! `firn fuzz`: programs go through random options and orders of passes, and must keep their behaviour.
//!
//! Work comes in rounds, and a seed and a round's number decide all that it does. So the state to resume from is the
//! number of the next round, and those of the rounds that found something.

mod mutate;
mod subject;
mod treatment;
mod trial;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

pub use self::mutate::Corpus;
use self::{
    subject::Subject,
    treatment::Treatment,
    trial::{Culprit, Trial},
};
use super::{Generator, Runner, generate::choices::Choices};
use crate::{
    inspect::{InspectError, reduce},
    ir::Mode,
    pipeline::{Input, STACK_SIZE, table::Stage, write_file},
};

const PROGRESS: &str = "progress.json";
/// A finding of this many nodes is small enough. Up to so many of a group are reduced, in search of one.
const SMALL: usize = 29;
const MOST_REDUCTIONS: usize = 6;
/// The time for one reduction, which may go past the end of the campaign.
const REDUCTION_TIME: Duration = Duration::from_secs(15);

/// What to do, and for how long.
pub struct Campaign<'a> {
    /// `None` goes on with the seed of the folder.
    pub seed: Option<u64>,
    pub time: Duration,
    /// It also ends before the round with this number.
    pub rounds: Option<u64>,
    pub threads: NonZeroUsize,
    pub folder: &'a Path,
    pub corpus: Option<&'a Corpus<'a>>,
    pub interrupted: &'a AtomicBool,
    /// Hears of the first finding of each group.
    pub announce: &'a (dyn Fn(&Finding) + Sync),
}

/// The failures that have one culprit.
#[derive(Clone, Serialize)]
pub struct Finding {
    pub pass: String,
    /// Empty if the fault is in a required pass or in the back end.
    pub rule: String,
    /// The file test of the smallest.
    pub file: PathBuf,
    pub message: String,
    pub nodes: usize,
    pub count: usize,
    #[serde(skip)]
    reductions: usize,
}

#[derive(Default, Serialize)]
pub struct Results {
    pub seed: u64,
    /// Those of this invocation that ran to their end in the interpreter, and so were checked.
    pub programs: u64,
    /// How many of them were mutations of a run's functions.
    pub mutations: u64,
    pub findings: Vec<Finding>,
}

impl Results {
    fn count(&mut self, kind: Kind) {
        self.programs += 1;
        self.mutations += u64::from(kind == Kind::Mutations);
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Progress {
    seed: u64,
    next_round: u64,
    /// Each seed and round that gave a finding. Resuming begins with them, and so forgets what has been fixed.
    failing: BTreeSet<(u64, u64)>,
}

#[derive(Default)]
struct Shared {
    progress: Progress,
    repeats: Vec<(u64, u64)>,
    results: Results,
    findings: BTreeMap<(&'static str, &'static str), Finding>,
}

impl Campaign<'_> {
    pub fn run(&self) -> Result<Results, InspectError> {
        let path = self.folder.join(PROGRESS);
        let unusable = |error: &dyn std::error::Error| InspectError::Unsuitable(format!("{}: {error}", path.display()));
        fs::create_dir_all(self.folder).map_err(|error| unusable(&error))?;
        let mut progress: Progress = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Progress::default(),
            bytes => serde_json::from_slice(&bytes.map_err(|it| unusable(&it))?).map_err(|it| unusable(&it))?,
        };
        if let Some(seed) = self.seed.filter(|&seed| seed != progress.seed) {
            (progress.seed, progress.next_round) = (seed, 0);
        }
        let repeats = progress.failing.iter().copied().collect();
        let (shared, end) = (Mutex::new(Shared { progress, repeats, ..Shared::default() }), Instant::now() + self.time);
        std::thread::scope(|scope| {
            let work = || Fuzzer::new(self, &shared, end)?.work();
            let start = |_| std::thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, work);
            let threads = (0..self.threads.get()).map(start).collect::<io::Result<Vec<_>>>()?;
            threads.into_iter().try_for_each(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })?;
        let Shared { progress, results, findings, .. } = shared.into_inner().unwrap_or_else(PoisonError::into_inner);
        self.save(&progress)?;
        Ok(Results { seed: progress.seed, findings: findings.into_values().collect(), ..results })
    }

    fn save(&self, progress: &Progress) -> Result<(), InspectError> {
        Ok(write_file(&self.folder.join(PROGRESS), &serde_json::to_vec(progress).map_err(io::Error::from)?)?)
    }
}

/// One thread.
struct Fuzzer<'a> {
    campaign: &'a Campaign<'a>,
    shared: &'a Mutex<Shared>,
    end: Instant,
    generator: Generator,
    runner: Runner,
}

/// Where a round's programs come from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Lone expressions, called with many arguments in the interpreter alone. They are the cheapest by far.
    Expressions,
    NativeExpressions,
    Programs,
    Mutations,
}

impl<'a> Fuzzer<'a> {
    fn new(campaign: &'a Campaign, shared: &'a Mutex<Shared>, end: Instant) -> Result<Fuzzer<'a>, InspectError> {
        let runner = Runner::new().map_err(io::Error::other)?;
        Ok(Fuzzer { campaign, shared, end, generator: Generator::default(), runner })
    }

    fn shared(&self) -> MutexGuard<'a, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_over(&self) -> bool {
        Instant::now() >= self.end || self.campaign.interrupted.load(Ordering::Relaxed)
    }

    fn work(mut self) -> Result<(), InspectError> {
        while !self.is_over() {
            let round = {
                let Shared { progress, repeats, .. } = &mut *self.shared();
                let is_left = self.campaign.rounds.is_none_or(|rounds| progress.next_round < rounds);
                match repeats.pop() {
                    Some(round) => round,
                    None if is_left => {
                        progress.next_round += 1;
                        (progress.seed, progress.next_round - 1)
                    }
                    None => break,
                }
            };
            let is_clean = self.round(round)?;
            let progress = &mut self.shared().progress;
            if is_clean && !self.is_over() {
                progress.failing.remove(&round);
            }
            self.campaign.save(progress)?;
        }
        Ok(())
    }

    /// Whether it found nothing.
    fn round(&mut self, round @ (seed, number): (u64, u64)) -> Result<bool, InspectError> {
        let mut choices = Choices::new(Choices::new(seed).word() ^ number);
        let mutations = if self.campaign.corpus.is_some() { 6 } else { 0 };
        let kinds =
            [(3, Kind::Expressions), (1, Kind::NativeExpressions), (4, Kind::Programs), (mutations, Kind::Mutations)];
        let (kind, mut is_clean) = (choices.weighted(&kinds), true);
        let mut trial = Trial::new(Treatment::pick(&mut Choices::new(choices.word())));
        for _ in 0..if kind == Kind::Expressions { 256 } else { 8 } {
            let mut choices = Choices::new(choices.word());
            let Some(subject) = (!self.is_over()).then(|| self.subject(kind, &mut choices)).transpose()?.flatten()
            else {
                continue;
            };
            self.shared().results.count(kind);
            is_clean &= self.examine(&mut trial, &subject, round)?;
        }
        Ok(is_clean)
    }

    fn subject(&mut self, kind: Kind, choices: &mut Choices) -> Result<Option<Subject>, InspectError> {
        let mut expression = |choices: &mut Choices| {
            let mode = choices.pick(&[Mode::I8, Mode::I8, Mode::I16, Mode::I32, Mode::I32, Mode::I64]);
            let unit = match choices.below(8) {
                0 | 1 => self.generator.expression(choices.word()),
                2 => self.generator.nested_expression(choices.word(), mode),
                _ => self.generator.integer_expression(choices.word(), mode),
            };
            Subject::of_function(unit, choices)
        };
        Ok(match (kind, self.campaign.corpus) {
            (Kind::Expressions, _) => expression(choices),
            (Kind::NativeExpressions, _) => expression(choices).and_then(|subject| subject.as_program()),
            (Kind::Mutations, Some(corpus)) => corpus.mutation(choices)?,
            _ => {
                let most = choices.pick(&[8, 24, 80]);
                let genes = Vec::from_iter((0..=choices.below(most)).map(|_| choices.word()));
                Subject::of_program(self.generator.program(&genes), true)
            }
        })
    }

    /// One fault may hide another, so a program that fails is tried again without its culprit.
    fn examine(&mut self, trial: &mut Trial, subject: &Subject, round: (u64, u64)) -> Result<bool, InspectError> {
        let Some(culprit) = trial.blame(subject, &mut self.runner) else { return Ok(true) };
        let without = trial.treatment.without(&culprit);
        self.record(trial, subject, culprit, round)?;
        without.filter(|_| !self.is_over()).map(|it| self.examine(&mut Trial::new(it), subject, round)).transpose()?;
        Ok(false)
    }

    fn record(
        &mut self,
        trial: &mut Trial,
        subject: &Subject,
        culprit: Culprit,
        round: (u64, u64),
    ) -> Result<(), InspectError> {
        let key = (culprit.pass, culprit.rule);
        let needs_example = {
            let Shared { progress, findings, .. } = &mut *self.shared();
            let finding = findings.entry(key).or_insert_with(|| {
                progress.failing.insert(round);
                let name =
                    [culprit.pass, culprit.rule].join(" ").trim().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
                let (pass, rule, file) =
                    (culprit.pass.into(), culprit.rule.into(), self.campaign.folder.join(name + ".firn"));
                Finding { pass, rule, file, message: String::new(), nodes: usize::MAX, count: 0, reductions: 0 }
            });
            let needs_example = finding.nodes > SMALL && finding.reductions < MOST_REDUCTIONS;
            (finding.count, finding.reductions) = (finding.count + 1, finding.reductions + usize::from(needs_example));
            needs_example
        };
        if !needs_example {
            return Ok(());
        }
        let (smallest, culprit) = self.reduce(trial, subject, culprit)?;
        let findings = &mut self.shared().findings;
        let finding = findings.get_mut(&key).expect("it was entered above");
        if smallest.nodes() < finding.nodes {
            write_file(&finding.file, smallest.to_file_test(&trial.treatment, &culprit)?.as_bytes())?;
            let is_first = finding.nodes == usize::MAX;
            (finding.nodes, finding.message) = (smallest.nodes(), culprit.message);
            is_first.then(|| (self.campaign.announce)(finding));
        }
        Ok(())
    }

    /// The smallest form of a subject that has the same culprit.
    fn reduce(
        &mut self,
        trial: &mut Trial,
        subject: &Subject,
        culprit: Culprit,
    ) -> Result<(Subject, Culprit), InspectError> {
        let (end, mut smallest) = (Instant::now() + REDUCTION_TIME, None);
        let input = Input { name: "finding.firn".into(), text: subject.unit.to_text("finding")?.into() };
        trial.until = culprit.stage;
        let reduced = reduce(&input, |text| {
            if Instant::now() > end || self.campaign.interrupted.load(Ordering::Relaxed) {
                return Err(io::ErrorKind::TimedOut.into());
            }
            let Some(candidate) = subject.with_text(text) else { return Ok(false) };
            let blamed = trial.blame(&candidate, &mut self.runner);
            let blamed = blamed.filter(|it| (it.pass, it.rule) == (culprit.pass, culprit.rule));
            Ok(blamed.map(|blamed| smallest = Some((candidate, blamed))).is_some())
        });
        // A reduction that stops early leaves what it had reached.
        drop(reduced);
        trial.until = Stage::Emit;
        Ok(smallest.unwrap_or((subject.clone(), culprit)))
    }
}
