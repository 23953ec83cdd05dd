//! Keys, and the reuse of results for single functions.
//!
//! A key covers the compiler, the stage, its options and its input. What else the stage read is known only afterwards,
//! so a key has several outcomes, each with the [`Grounds`] on which it holds.

use std::{
    fs::File,
    hash::Hash,
    sync::{
        Mutex, MutexGuard, OnceLock, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use firn_schema::{Bindings, Counter, Definition, Digest, Memo, Snapshot, Unit};
use firn_store::{Changes, KeyHasher, Record, Result, Session, Store, digest};
use object::Object;

use super::{
    Member, Options,
    driver::Finished,
    grounds::Grounds,
    reach::bound_symbols,
    table::Stage,
    worker::{Job, Outcome},
};
use crate::{import::Module, ir::Body};

/// Results are committed once they are this old, which bounds what a kill loses, or this large.
const COMMIT_INTERVAL: Duration = Duration::from_secs(1);
const COMMIT_SIZE: usize = 8 << 20;

/// One unit's use of a store.
pub(super) struct Cache<'a> {
    pub store: &'a Store,
    options: Options,
    /// Whether stored results are looked for at all.
    reads: bool,
    /// Whether a look-up waits for other processes. After a stage in which nothing was found, computing is quicker.
    patient: AtomicBool,
    pending: Mutex<Pending>,
}

/// What has not been committed yet.
pub(super) struct Pending {
    pub changes: Changes,
    since: Instant,
}

/// What the store has under one function's key.
pub(super) struct Known<T> {
    stage: Stage,
    key: Digest,
    candidates: Vec<Candidate<T>>,
}

struct Candidate<T> {
    grounds: Grounds,
    address: Digest,
    snapshot: Snapshot<T>,
    counters: Vec<Counter>,
}

/// Identifies the running executable: its build id, or else its contents.
pub fn fingerprint() -> Digest {
    static FINGERPRINT: OnceLock<Digest> = OnceLock::new();
    const EXECUTABLE: &str = "/proc/self/exe";
    let build_id = || {
        let file = object::ReadCache::new(File::open(EXECUTABLE).ok()?);
        object::File::parse(&file).ok()?.build_id().ok()?.map(digest)
    };
    let contents = || Some(digest(&std::fs::read(std::env::current_exe().ok()?).ok()?));
    // A compiler that cannot be identified shares results with no other process.
    let unique = || KeyHasher::default().with(&(std::process::id(), std::time::SystemTime::now())).key();
    *FINGERPRINT.get_or_init(|| build_id().or_else(contents).unwrap_or_else(unique))
}

impl<'a> Cache<'a> {
    pub fn new(store: &'a Store, options: &Options, reads: bool) -> Cache<'a> {
        let pending = Mutex::new(Pending { changes: Changes::default(), since: Instant::now() });
        Cache { store, options: options.clone(), reads, patient: AtomicBool::new(true), pending }
    }

    fn stage_hasher(&self, stage: Stage) -> KeyHasher {
        KeyHasher::default().with(&(fingerprint(), stage, self.options.of_stage(stage)))
    }

    /// The key of a stage's result for a whole unit.
    pub fn unit_key(&self, stage: Stage, input: &impl Hash) -> Digest {
        self.stage_hasher(stage).with("unit").with(input).key()
    }

    /// The key of each function. The names of the functions that it mentions decide nothing, but without them all
    /// wrappers of one shape would crowd each other out of one key.
    pub fn function_keys(&self, stage: Stage, unit: &Unit, inputs: &[&Member]) -> Vec<Digest> {
        let common = self.stage_hasher(stage).with("function");
        let key = |input: &&Member| {
            let address = input.address.unwrap_or_else(|| digest(input.body.snapshot.bytes()));
            let symbols =
                bound_symbols(&input.body.bindings).filter(|&id| id != input.symbol).map(|id| unit.symbol(id));
            let functions = symbols.filter(|symbol| matches!(symbol.definition, Definition::Function { .. }));
            functions.fold(common.clone().with(&address), |hasher, symbol| hasher.with(&symbol.name)).key()
        };
        inputs.iter().map(key).collect()
    }

    /// The key of each function for `import`. Its text is numbered per unit, so the key covers all that the numbers
    /// can refer to. An edit that changes any of that has every function imported again, mostly to its old snapshot.
    pub fn import_keys(&self, module: &Module) -> Vec<Digest> {
        let common = self.stage_hasher(Stage::Import).with(&module.shared_text()).with(module.unit()).key();
        module
            .functions()
            .iter()
            .map(|&id| KeyHasher::default().with(&(common, id, module.text_of(id))).key())
            .collect()
    }

    fn session(&self, patient: bool) -> Result<Option<Session<'a>>> {
        match (self.reads, patient) {
            (false, _) => Ok(None),
            (true, true) => self.store.session().map(Some),
            (true, false) => Ok(self.store.session_if_open()),
        }
    }

    /// What is remembered under a key of the whole unit.
    pub fn memo(&self, key: Digest, patient: bool) -> Result<Option<Memo>> {
        let Some(session) = self.session(patient)? else { return Ok(None) };
        Ok(unless_damaged(session.memo(key))?.flatten())
    }

    /// Fetches the candidates for all functions in one turn at the store.
    pub fn look_up<T: Record>(&self, stage: Stage, keys: Vec<Digest>) -> Result<Vec<Known<T>>> {
        let session = self.session(self.patient.load(Relaxed))?;
        let fetch = |key| {
            let candidates = session.as_ref().map(|session| candidates(session, key)).transpose()?;
            Ok(Known { stage, key, candidates: candidates.unwrap_or_default() })
        };
        let known: Vec<Known<T>> = keys.into_iter().map(fetch).collect::<Result<_>>()?;
        self.patient.store(stage == Stage::Import || known.iter().any(|known| !known.candidates.is_empty()), Relaxed);
        Ok(known)
    }

    /// Stores a new result, and gives its address.
    pub fn remember<T: Record>(&self, known: &Known<T>, outcome: &Outcome<T>, counters: &[Counter]) -> Result<Digest> {
        let bytes = outcome.body.snapshot.bytes();
        let output = digest(bytes);
        let queries = Grounds::of(known.stage, outcome).encode();
        let memo = Memo::Function(vec![firn_schema::Outcome { output, queries, counters: counters.to_vec() }]);
        let mut pending = self.pending();
        pending.changes.add_hashed_snapshot(output, bytes.clone());
        pending.changes.add_memo(known.key, memo);
        drop(pending);
        self.commit_if_due().map(|()| output)
    }

    pub fn pending(&self) -> MutexGuard<'_, Pending> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn commit_if_due(&self) -> Result<()> {
        let pending = self.pending();
        let is_due = pending.since.elapsed() >= COMMIT_INTERVAL || pending.changes.size() >= COMMIT_SIZE;
        if is_due { self.commit_taken(pending) } else { Ok(()) }
    }

    pub fn commit(&self) -> Result<()> {
        self.commit_taken(self.pending())
    }

    /// Other threads go on adding results meanwhile. A stage ends only when all its commits have.
    fn commit_taken(&self, mut pending: MutexGuard<Pending>) -> Result<()> {
        let changes = std::mem::take(&mut pending.changes);
        pending.since = Instant::now();
        drop(pending);
        self.store.session()?.commit(changes)
    }
}

/// A damaged result is a miss.
fn unless_damaged<T>(result: Result<T>) -> Result<Option<T>> {
    result.map(Some).or_else(|error| if error.is_damage() { Ok(None) } else { Err(error) })
}

/// The outcomes under a function's key.
pub(super) fn outcomes(session: &Session, key: Digest) -> Result<Vec<(Grounds, firn_schema::Outcome)>> {
    let Some(Some(Memo::Function(outcomes))) = unless_damaged(session.memo(key))? else { return Ok(Vec::new()) };
    Ok(outcomes.into_iter().filter_map(|outcome| Some((Grounds::decode(&outcome.queries)?, outcome))).collect())
}

fn candidates<T: Record>(session: &Session, key: Digest) -> Result<Vec<Candidate<T>>> {
    let mut candidates = Vec::new();
    for (grounds, firn_schema::Outcome { output, counters, .. }) in outcomes(session, key)? {
        let snapshot = unless_damaged(session.snapshot(output))?;
        candidates.extend(snapshot.map(|snapshot| Candidate { grounds, address: output, snapshot, counters }));
    }
    Ok(candidates)
}

impl<T> Known<T> {
    /// The first stored result that holds for this function, whose input's slots are bound like this.
    pub fn reuse(&self, job: &Job, input: &Bindings) -> Option<Finished<T>> {
        self.candidates.iter().find_map(|Candidate { grounds, address, snapshot, counters }| {
            let body = Body { snapshot: snapshot.clone(), bindings: grounds.replay(job, input)? };
            let member = Member { symbol: job.function, body, address: Some(*address) };
            Some(Finished { member, counters: counters.clone(), trace: String::new(), reused: true })
        })
    }
}
