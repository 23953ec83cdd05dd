//! The threads that work on functions, each with a worker of its own.

use std::{cell::Cell, cmp::Reverse, num::NonZeroUsize, sync::OnceLock};

use rayon::{ThreadPool, ThreadPoolBuilder, prelude::*};

use super::{
    Instruments, Options, hooks,
    worker::{Setup, Worker},
};

/// What all units of one command share.
pub struct Compiler {
    pub instruments: Instruments,
    /// A unit fails if a function has more nodes than this after any stage.
    pub max_nodes: Option<usize>,
    /// The run that `--explain` compares with, in place of what the unit's own run held before.
    pub explained_by: Option<String>,
    threads: NonZeroUsize,
    /// Started when there first is work for two. If that fails, the calling thread does it all.
    pool: OnceLock<Option<ThreadPool>>,
}

/// All that a worker's [`Setup`] is made from.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct SetupKey {
    pub options: Options,
    pub instruments: Instruments,
    /// Results will be stored, with their counters and queries.
    pub stores: bool,
}

thread_local! {
    static WORKER: Cell<Option<Box<(SetupKey, Worker)>>> = const { Cell::new(None) };
}

impl Compiler {
    /// A compiler that works on up to this many functions at once.
    pub fn new(threads: NonZeroUsize) -> Compiler {
        Compiler {
            instruments: Instruments::default(),
            max_nodes: None,
            explained_by: None,
            threads,
            pool: OnceLock::new(),
        }
    }

    /// How many functions it works on at once.
    pub fn threads(&self) -> NonZeroUsize {
        self.threads
    }

    /// Applies `work` to each index below `count`, and gives the results by index. Work starts wave by wave, so it
    /// may wait for that of an earlier wave. Within a wave the heaviest starts first, so that no thread is left with a
    /// large piece at the end.
    pub(super) fn for_each<R: Send>(
        &self,
        count: usize,
        wave: impl Fn(usize) -> u32,
        weight: impl Fn(usize) -> usize,
        work: impl Fn(usize) -> R + Sync,
    ) -> Vec<R> {
        let pool = if count > 1 { self.start_pool() } else { self.pool() };
        let mut order = Vec::from_iter(0..count);
        order.sort_by_cached_key(|&index| (wave(index), pool.map(|_| Reverse(weight(index)))));
        let work = |index| (index, work(index));
        let share = |order: Vec<usize>| order.into_iter().par_bridge().map(&work).collect::<Vec<_>>();
        let mut results: Vec<_> = match pool {
            // A worker keeps the memory of its largest function, so a huge one stays on one thread through all stages.
            Some(_) if let Some(huge) = outweighs_the_rest(count, &weight) => {
                order.retain(|&index| index != huge);
                let (mut results, last) = self.beside(|| share(order), || work(huge));
                results.push(last);
                results
            }
            Some(pool) => pool.install(|| share(order)),
            None => order.into_iter().map(work).collect(),
        };
        results.sort_unstable_by_key(|&(index, _)| index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// Runs `main` on this thread, and `side` meanwhile on another if there is one.
    pub(super) fn beside<S: Send, R>(&self, side: impl FnOnce() -> S + Send, main: impl FnOnce() -> R) -> (S, R) {
        let Some(pool) = self.pool() else { return (side(), main()) };
        let mut aside = None;
        let result = pool.in_place_scope(|scope| {
            scope.spawn(|_| aside = Some(side()));
            main()
        });
        (aside.expect("a scope waits for its work"), result)
    }

    /// Drops something large on one of the threads that made it, which can then use its memory again.
    pub(super) fn discard(&self, value: impl Send + 'static) {
        if let Some(pool) = self.pool() {
            pool.spawn(move || drop(value));
        }
    }

    fn pool(&self) -> Option<&ThreadPool> {
        self.pool.get()?.as_ref()
    }

    fn start_pool(&self) -> Option<&ThreadPool> {
        let start = || ThreadPoolBuilder::new().num_threads(self.threads.get()).stack_size(STACK_SIZE).build().ok();
        self.pool.get_or_init(|| (self.threads.get() > 1).then(start).flatten()).as_ref()
    }
}

/// The function that has over a quarter of a megabyte, and more than all others together.
fn outweighs_the_rest(count: usize, weight: impl Fn(usize) -> usize) -> Option<usize> {
    let total: usize = (0..count).map(&weight).sum();
    (0..count).find(|&index| weight(index) > (total / 2).max(1 << 18))
}

/// The stack of each thread that compiles: as much as a main thread has, so that `-j` cannot decide whether it suffices.
pub const STACK_SIZE: usize = 8 << 20;

impl Default for Compiler {
    /// A compiler that works on the calling thread.
    fn default() -> Compiler {
        Compiler::new(NonZeroUsize::MIN)
    }
}

impl SetupKey {
    /// Runs `work` with this thread's worker. If it panics the worker is dropped, and the next call makes a new one.
    pub fn with_worker<R>(&self, work: impl FnOnce(&mut Worker) -> R) -> R {
        let kept = WORKER.take().filter(|kept| kept.0 == *self);
        let mut kept = kept.unwrap_or_else(|| Box::new((self.clone(), Worker::new(self.setup()))));
        let result = work(&mut kept.1);
        WORKER.set(Some(kept));
        result
    }

    fn setup(&self) -> Setup {
        let Instruments { verify, stats, time_passes, trace, .. } = self.instruments;
        let hooks = [(stats || self.stores, hooks::STATISTICS), (trace, hooks::TRACE)];
        let hooks = hooks.into_iter().filter_map(|(wanted, hook)| wanted.then_some(hook)).collect();
        Setup { hooks, verify, time_passes, record_facts: self.stores, ..self.options.setup() }
    }
}
