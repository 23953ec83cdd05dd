//! Carries out a plan: a few units at a time, each isolated from the others, with an eye on the clock.

use std::{
    borrow::Cow,
    cmp::Reverse,
    fs,
    path::Path,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

use firn_schema::{FailureKind, RunUnit};
use firn_store::{Changes, Store};
use hashbrown::HashMap;

use super::{
    BatchError, Plan, Summary,
    discover::object_path,
    plan::{Task, reused},
    sources::{self, Freshness, Unchecked},
};
use crate::pipeline::{
    Assignment, CompileError, Compiler, Completion, Input, Report, STACK_SIZE, table::Stage, write_file,
};

const WATCH_INTERVAL: Duration = Duration::from_millis(20);

/// The means and limits of a batch.
#[derive(Clone, Copy)]
pub struct Execution<'a> {
    pub compiler: &'a Compiler,
    pub store: &'a Store,
    /// The folder for objects.
    pub out: Option<&'a Path>,
    /// How long one unit may take.
    pub timeout: Option<Duration>,
    /// Once this is set, work stops and what is done is kept.
    pub interrupted: &'a AtomicBool,
}

/// Hears of a batch's progress, on the thread that started it.
pub trait Observer {
    /// A unit is done or has failed.
    fn finished(&mut self, unit: &RunUnit, report: Report) -> Result<(), BatchError>;

    /// Some time has passed in which no unit was finished.
    fn tick(&mut self) -> Result<(), BatchError> {
        Ok(())
    }
}

enum Message {
    Started(usize, Arc<AtomicBool>),
    Ended(usize, Box<firn_store::Result<Completion>>),
}

impl Execution<'_> {
    /// Works through a registered plan. Trouble with the store ends the batch; any other fails one unit.
    pub fn run(&self, plan: &Plan, observer: &mut dyn Observer) -> Result<Summary, BatchError> {
        let mut order = Vec::from_iter(0..plan.tasks.len());
        order.sort_by_key(|&index| Reverse(plan.tasks[index].unit.source.size));
        let (queue, stopped) = (Mutex::new(order.into_iter()), AtomicBool::new(false));
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        let unchecked = &Unchecked::new(self.store, plan);
        let units = thread::scope(|scope| {
            let (sender, messages) = mpsc::channel();
            for _ in 0..self.compiler.threads().get().min(plan.tasks.len()) {
                let (sender, stopped) = (sender.clone(), &stopped);
                let work = move || {
                    while let Some(index) = next().filter(|_| !stopped.load(Relaxed) && !self.interrupted.load(Relaxed))
                    {
                        let cancelled = Arc::new(AtomicBool::new(false));
                        sender.send(Message::Started(index, cancelled.clone())).ok();
                        let completion = self.work(plan, &plan.tasks[index], unchecked, cancelled, stopped);
                        sender.send(Message::Ended(index, Box::new(completion))).ok();
                    }
                };
                let thread = thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, work);
                thread.map_err(BatchError::at("cannot start a thread"))?;
            }
            drop(sender);
            self.watch(plan, &messages, &stopped, observer)
        });
        Ok(Summary::new(&plan.run, plan.until, &units?))
    }

    /// Collects results until every thread has ended, and calls off work that must stop.
    fn watch(
        &self,
        plan: &Plan,
        messages: &mpsc::Receiver<Message>,
        stopped: &AtomicBool,
        observer: &mut dyn Observer,
    ) -> Result<Vec<RunUnit>, BatchError> {
        let mut units: Vec<RunUnit> = plan.tasks.iter().map(|task| task.unit.clone()).collect();
        units.iter_mut().for_each(|unit| count_as_reused(unit, Stage::ALL.len()));
        let mut in_flight: HashMap<usize, (Instant, Arc<AtomicBool>)> = HashMap::new();
        let mut trouble = None;
        loop {
            match messages.recv_timeout(WATCH_INTERVAL) {
                Ok(Message::Started(index, cancelled)) => _ = in_flight.insert(index, (Instant::now(), cancelled)),
                Ok(Message::Ended(index, completion)) => {
                    in_flight.remove(&index);
                    let noted = (*completion).map_err(BatchError::from).and_then(
                        |Completion { unit, report, cancelled, .. }| {
                            units[index] = unit;
                            if cancelled { Ok(()) } else { observer.finished(&units[index], report) }
                        },
                    );
                    trouble = trouble.or(noted.err());
                }
                Err(RecvTimeoutError::Timeout) => trouble = trouble.or_else(|| observer.tick().err()),
                Err(RecvTimeoutError::Disconnected) => return trouble.map_or(Ok(units), Err),
            }
            stopped.store(trouble.is_some(), Relaxed);
            let stops = trouble.is_some() || self.interrupted.load(Relaxed);
            for (started, cancelled) in in_flight.values() {
                cancelled.store(stops || self.timeout.is_some_and(|limit| started.elapsed() > limit), Relaxed);
            }
        }
    }

    fn work(
        &self,
        plan: &Plan,
        task: &Task,
        unchecked: &Unchecked,
        cancelled: Arc<AtomicBool>,
        stopped: &AtomicBool,
    ) -> firn_store::Result<Completion> {
        let is_called_off = || stopped.load(Relaxed) || self.interrupted.load(Relaxed);
        let mut unit = Cow::Borrowed(&task.unit);
        // Without a time limit, Ctrl-C reaches the front end by itself.
        let input = self.read_source(plan, task, unchecked, &mut unit, self.timeout.map(|_| &*cancelled));
        let (unit, options) = (&*unit, &task.options);
        let mut completion = match input {
            // Ctrl-C reaches the front end too, and that is not the unit's fault.
            Err(_) if is_called_off() => Completion { cancelled: true, ..without_object(unit.clone()) },
            Err(_) if cancelled.load(Relaxed) => {
                self.conclude(plan, Completion { cancelled: true, ..without_object(unit.clone()) })?
            }
            Err(error) => self.fail(plan, without_object(unit.clone()), error)?,
            Ok(input) => {
                let (store, run, until, cancelled) = (self.store, plan.run.as_str(), plan.until, Some(cancelled));
                let (input, previous) = (input.as_ref(), task.previous.as_ref());
                let assignment = Assignment { store, run, unit, input, previous, options, until, cancelled };
                let completion = self.compiler.advance(&assignment)?;
                if completion.cancelled && is_called_off() { completion } else { self.conclude(plan, completion)? }
            }
        };
        count_as_reused(&mut completion.unit, unit.artifacts.stages.len());
        Ok(completion)
    }

    /// The text of a unit that must be imported. A unit whose source has changed starts over.
    fn read_source(
        &self,
        plan: &Plan,
        task: &Task,
        unchecked: &Unchecked,
        unit: &mut Cow<RunUnit>,
        cancelled: Option<&AtomicBool>,
    ) -> Result<Option<Input>, CompileError> {
        let read = || sources::read(&task.unit.name, &task.unit.source, task.options.settings().level, cancelled);
        if unit.artifacts.stages.is_empty() {
            let input = read()?;
            if let Some(imported) = task.previous_import().filter(|_| unchecked.contains(unit)) {
                let is_current = input.gave(&self.store.session()?, imported)?;
                if is_current { unchecked.confirm(unit) } else { unchecked.withdraw(unit)? }
            }
            return Ok(Some(input));
        }
        if plan.checks_sources
            && let Freshness::Changed(input) = sources::check(self.store, unit, cancelled)?
        {
            unchecked.withdraw(unit)?;
            *unit = Cow::Owned(sources::started_over(unit));
            return input.map_or_else(read, Ok).map(Some);
        }
        unchecked.confirm(unit);
        Ok(None)
    }

    /// Writes the object of a unit that was not called off, or fails one that has run out of time.
    fn conclude(&self, plan: &Plan, mut completion: Completion) -> firn_store::Result<Completion> {
        if let Some(limit) = self.timeout.filter(|_| completion.cancelled) {
            let error =
                CompileError::at(FailureKind::Limit, &completion.unit.name, format!("took longer than {limit:?}"));
            return self.fail(plan, completion, error);
        }
        match self.publish(&completion.unit, completion.object.take().as_deref()) {
            Ok(()) => Ok(completion),
            Err(error) => self.fail(plan, completion, error),
        }
    }

    /// Writes a unit's object. A unit that has none leaves none from an earlier run to be linked by mistake.
    pub(super) fn publish(&self, unit: &RunUnit, object: Option<&[u8]>) -> Result<(), CompileError> {
        let Some(path) = self.out.map(|out| out.join(object_path(&unit.name))) else { return Ok(()) };
        match object {
            // Leaving an equal file alone spares whatever is built from it.
            Some(object) if fs::read(&path).is_ok_and(|old| old == object) => {}
            Some(object) => {
                // If this fails, so does the write, with a better message.
                path.parent().map(fs::create_dir_all);
                write_file(&path, object)?;
            }
            None if unit.failure.is_some() || unit.artifacts.object.is_none() => _ = fs::remove_file(path),
            None => {}
        }
        Ok(())
    }

    fn fail(&self, plan: &Plan, mut completion: Completion, error: CompileError) -> firn_store::Result<Completion> {
        match error {
            CompileError::Failed(failure) => (completion.unit.failure, completion.cancelled) = (Some(failure), false),
            CompileError::Cancelled => return Ok(Completion { cancelled: true, ..completion }),
            CompileError::Store(error) => return Err(error),
        }
        self.publish(&completion.unit, None).ok();
        let mut changes = Changes::default();
        changes.add_unit(&plan.run, completion.unit.clone());
        self.store.session()?.commit(changes).map(|()| completion)
    }
}

fn without_object(unit: RunUnit) -> Completion {
    Completion { unit, object: None, report: Report::default(), cancelled: false }
}

/// A command reports its own work, while the stored record keeps what the first `stages` took when they were done.
fn count_as_reused(unit: &mut RunUnit, stages: usize) {
    unit.efforts
        .iter_mut()
        .zip(&unit.artifacts.stages)
        .take(stages)
        .for_each(|(effort, stage)| *effort = reused(stage));
}
