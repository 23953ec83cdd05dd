//! Keys, and the reuse of results for single functions.
//!
//! A key covers the compiler, the stage, its options and its input. What else the stage read is known only afterwards,
//! so a key has several outcomes, each with its [`Dependencies`](super::dependencies::Dependencies).

use std::{
    fs::File,
    hash::Hash,
    sync::{Mutex, MutexGuard, OnceLock, PoisonError},
    time::{Duration, Instant},
};

use firn_schema::{Bindings, Definition, Digest, Memo, Snapshot, Unit};
use firn_store::{Changes, KeyHasher, Record, Result, Store, digest, unless_damaged};
use object::Object;

use super::{
    Additions, Member, Options, UnitState, dependencies::Metadata, driver::Finished, reach::bound_symbols,
    table::Stage, unit_facts::UnitFacts, worker::Job,
};
use crate::{import::Identity, ir::Body};

/// Results are committed once they are this old, which bounds what a kill loses.
const COMMIT_INTERVAL: Duration = Duration::from_secs(1);
/// Or once they are this large. Between stages a thread is idle, so less is worth a commit.
const COMMIT_SIZE: usize = 4 << 20;
const IDLE_COMMIT_SIZE: usize = 256 << 10;

/// One unit's use of a store.
pub(super) struct Cache<'a> {
    pub store: &'a Store,
    options: Options,
    /// Whether stored results are looked for at all.
    reads: bool,
    pending: Mutex<Pending>,
}

/// What has not been committed yet.
pub(super) struct Pending {
    pub changes: Changes,
    /// Of every result so far, committed or not.
    pub keys: Vec<Digest>,
    since: Instant,
}

/// What the store has under one function's key.
pub(super) struct Known<T> {
    key: Digest,
    candidates: Vec<(Snapshot<T>, Metadata)>,
}

/// Identifies the running compiler: the executable's build id, or else its contents, and a library user's passes.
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
    *FINGERPRINT.get_or_init(|| {
        let executable = build_id().or_else(contents).unwrap_or_else(unique);
        Additions::installed()
            .identity()
            .map_or(executable, |added| KeyHasher::default().with(&(executable, added)).key())
    })
}

impl<'a> Cache<'a> {
    pub fn new(store: &'a Store, options: &Options, reads: bool) -> Cache<'a> {
        let pending = Mutex::new(Pending { changes: Changes::default(), keys: Vec::new(), since: Instant::now() });
        Cache { store, options: options.clone(), reads, pending }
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
        let common = self.stage_hasher(stage).with("function").key();
        let key = |input: &&Member| {
            let address = input.body.snapshot.address();
            let symbols =
                bound_symbols(&input.body.bindings).filter(|&id| id != input.symbol).map(|id| unit.symbol(id));
            let functions = symbols.filter(|symbol| matches!(symbol.definition, Definition::Function { .. }));
            let hasher = KeyHasher::default().with(&(common, address));
            functions.fold(hasher, |hasher, symbol| hasher.with(&symbol.name)).key()
        };
        inputs.iter().map(key).collect()
    }

    /// The key of each function for `import`.
    pub fn import_keys(&self, identities: &[Identity]) -> Vec<Digest> {
        let common = self.stage_hasher(Stage::Import).with("function").key();
        identities.iter().map(|identity| KeyHasher::default().with(&(common, identity.digest)).key()).collect()
    }

    /// The stored facts about a unit, or else those that `derive` gives, which are then stored.
    pub fn unit_facts(&self, state: &UnitState, derive: impl FnOnce() -> UnitFacts) -> Result<UnitFacts> {
        let Some(manifest) = state.manifest else { return Ok(derive()) };
        let key = KeyHasher::default().with(&(fingerprint(), "facts", manifest, state.stage)).key();
        if let Some(Memo::Facts { facts, .. }) = self.memo(key)?
            && let Ok(facts) = rkyv::from_bytes::<UnitFacts, rkyv::rancor::Failure>(&facts)
        {
            return Ok(facts);
        }
        let facts = derive();
        self.pending().add_memo(key, Memo::Facts { manifest, facts: Snapshot::new(&facts).bytes().to_vec() });
        Ok(facts)
    }

    /// What is remembered under a key of the whole unit.
    pub fn memo(&self, key: Digest) -> Result<Option<Memo>> {
        if self.reads { self.store.session()?.memo(key) } else { Ok(None) }
    }

    /// Reads the candidates for all functions of a stage. One whose snapshot is damaged or gone is left out.
    pub fn look_up<T: Record>(&self, keys: Vec<Digest>) -> Result<Vec<Known<T>>> {
        let mut known = Vec::from_iter(keys.iter().map(|&key| Known { key, candidates: Vec::new() }));
        if self.reads {
            let session = self.store.session()?;
            for (known, memo) in known.iter_mut().zip(session.memos(&keys)?) {
                for (address, metadata) in outcomes(Ok(memo))? {
                    known.candidates.extend(unless_damaged(session.snapshot(address))?.map(|it| (it, metadata)));
                }
            }
        }
        Ok(known)
    }

    /// Stores a new result.
    pub fn remember<T>(&self, known: &Known<T>, snapshot: &Snapshot<T>, metadata: &Metadata) -> Result<()> {
        let (output, metadata) = (snapshot.address(), metadata.encode());
        let mut pending = self.pending();
        pending.changes.add_hashed_snapshot(output, snapshot.bytes().clone());
        pending.add_memo(known.key, Memo::Function(vec![firn_schema::Outcome { output, notes: metadata }]));
        drop(pending);
        self.commit_if_due(COMMIT_SIZE)
    }

    pub fn pending(&self) -> MutexGuard<'_, Pending> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For the time in which one thread prepares a stage or an object.
    pub fn commit_while_idle(&self) -> Result<()> {
        self.commit_if_due(IDLE_COMMIT_SIZE)
    }

    fn commit_if_due(&self, enough: usize) -> Result<()> {
        let pending = self.pending();
        let is_due = pending.since.elapsed() >= COMMIT_INTERVAL || pending.changes.size() >= enough;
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
        self.store.commit(changes)
    }
}

/// The address and the metadata of each outcome in what was found under a function's key.
pub(super) fn outcomes(memo: Result<Option<Memo>>) -> Result<impl Iterator<Item = (Digest, Metadata)>> {
    let outcomes = if let Some(Memo::Function(outcomes)) = memo? { outcomes } else { Vec::new() };
    Ok(outcomes.into_iter().filter_map(|outcome| Some((outcome.output, Metadata::decode(&outcome.notes)?))))
}

impl Pending {
    pub fn add_memo(&mut self, key: Digest, memo: Memo) {
        self.keys.push(key);
        self.changes.add_memo(key, memo);
    }
}

impl<T> Known<T> {
    /// The first stored result that holds for this function, whose input's slots are bound like this.
    pub fn reuse(&self, job: &Job, input: &Bindings) -> Option<Finished<T>> {
        self.candidates.iter().find_map(|(snapshot, Metadata { dependencies, nodes, firings, summary, .. })| {
            let body = Body { snapshot: snapshot.clone(), bindings: dependencies.replay(job, input)? };
            let member = Member { symbol: job.function, body, summary: summary.clone() };
            Some(Finished { member, nodes: *nodes, firings: firings.clone(), trace: String::new(), reused: true })
        })
    }
}
