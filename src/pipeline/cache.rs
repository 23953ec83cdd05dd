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

use firn_schema::{Bindings, Definition, Digest, Function, Memo, Snapshot, Unit};
use firn_store::{Changes, KeyHasher, ReadFailure, Record, Result, Session, Store, digest};
use hashbrown::HashSet;
use object::{
    Endianness, elf,
    read::elf::{FileHeader, ProgramHeader},
};

use super::{
    Additions, Member, Options, UnitState, dependencies::Metadata, driver::Finished, reach::bound_symbols,
    table::Stage, unit_facts::UnitFacts, worker::Job,
};
use crate::{
    import::{Identity, has_rust_hash},
    ir::Body,
};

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
    read_failure: ReadFailure,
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

/// Looks up the functions of a unit for `import`, one by one, since the key of each is known only once it is parsed.
pub(super) struct ImportLookup<'a> {
    cache: &'a Cache<'a>,
    common: Digest,
    /// With the keys that were not there. They stay misses, so that the time of a commit cannot change what is reused.
    session: Mutex<(Session<'a>, HashSet<Digest>)>,
}

/// Identifies the running compiler: the executable's build id, or else its contents, and a library user's passes.
pub fn fingerprint() -> Digest {
    static FINGERPRINT: OnceLock<Digest> = OnceLock::new();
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

/// Reads only the executable's notes. Parsing all of it would read its symbol table, in every process.
fn build_id() -> Option<Digest> {
    let file = &object::ReadCache::new(File::open("/proc/self/exe").ok()?);
    let header = elf::FileHeader64::<Endianness>::parse(file).ok()?;
    let endian = header.endian().ok()?;
    let segments = header.program_headers(endian, file).ok()?.iter();
    let mut notes = segments.filter_map(|segment| segment.notes(endian, file).ok()?).flatten().flatten();
    let note = notes.find(|note| note.name() == elf::ELF_NOTE_GNU && note.n_type(endian) == elf::NT_GNU_BUILD_ID)?;
    Some(digest(note.desc()))
}

impl<'a> Cache<'a> {
    pub fn new(store: &'a Store, options: &Options, reads: bool) -> Cache<'a> {
        let pending = Mutex::new(Pending { changes: Changes::default(), keys: Vec::new(), since: Instant::now() });
        Cache { store, options: options.clone(), reads, read_failure: ReadFailure::default(), pending }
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
    ///
    /// Rust gives equal instances of a generic function different names. So a stage that sees no other function leaves
    /// out the names of those that the unit defines, which it cannot ask for.
    pub fn function_keys(&self, stage: Stage, unit: &Unit, inputs: &[&Member]) -> Vec<Digest> {
        let common = self.stage_hasher(stage).with("function").key();
        let key = |input: &&Member| {
            let address = input.body.snapshot.address();
            let symbols =
                bound_symbols(&input.body.bindings).filter(|&id| id != input.symbol).map(|id| unit.symbol(id));
            let functions = symbols.filter(|symbol| match symbol.definition {
                Definition::Function { has_body, .. } => {
                    stage.sees_other_functions() || !has_body || !has_rust_hash(&symbol.name)
                }
                _ => false,
            });
            let hasher = KeyHasher::default().with(&(common, address));
            functions.fold(hasher, |hasher, symbol| hasher.with(&symbol.name)).key()
        };
        inputs.iter().map(key).collect()
    }

    pub fn import_lookup(&self) -> Result<ImportLookup<'_>> {
        let common = self.stage_hasher(Stage::Import).with("function").key();
        Ok(ImportLookup { cache: self, common, session: Mutex::new((self.store.session()?, HashSet::new())) })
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

    /// Finds the candidates for all functions of a stage.
    pub fn look_up<T: Record>(&self, keys: Vec<Digest>) -> Result<Vec<Known<T>>> {
        let session = self.store.session()?;
        let memos = if self.reads { session.memos(&keys)? } else { vec![None; keys.len()] };
        keys.into_iter().zip(memos).map(|(key, memo)| self.known(&session, key, memo)).collect()
    }

    /// Leaves out the candidates whose snapshots are gone. The others are not read yet, and most never are: if the
    /// next stage's result is stored too, their address is all that it needs.
    fn known<T: Record>(&self, session: &Session, key: Digest, memo: Option<Memo>) -> Result<Known<T>> {
        let mut candidates = Vec::new();
        for (address, metadata) in outcomes(memo) {
            candidates.extend(session.deferred_snapshot(address, &self.read_failure)?.map(|it| (it, metadata)));
        }
        Ok(Known { key, candidates })
    }

    /// Fails if a reused snapshot turned out to be unreadable. What was computed since then may be wrong.
    pub fn check_reads(&self) -> Result<()> {
        self.read_failure.check()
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
pub(super) fn outcomes(memo: Option<Memo>) -> impl Iterator<Item = (Digest, Metadata)> {
    let outcomes = if let Some(Memo::Function(outcomes)) = memo { outcomes } else { Vec::new() };
    outcomes.into_iter().filter_map(|outcome| Some((outcome.output, Metadata::decode(&outcome.notes)?)))
}

impl ImportLookup<'_> {
    pub fn look_up(&self, identity: &Identity) -> Result<Known<Function>> {
        let key = KeyHasher::default().with(&(self.common, identity.digest)).key();
        let (session, missed) = &mut *self.session.lock().unwrap_or_else(PoisonError::into_inner);
        let memo = if self.cache.reads && !missed.contains(&key) { session.memo(key)? } else { None };
        missed.extend(memo.is_none().then_some(key));
        self.cache.known(session, key, memo)
    }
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
        self.candidates.iter().find_map(|(snapshot, Metadata { dependencies, nodes, rule_counts, summary, .. })| {
            let body = Body { snapshot: snapshot.clone(), bindings: dependencies.replay(job, input)? };
            let member =
                Member { symbol: job.function, body, summary: summary.clone(), work: rule_counts.total_work() };
            Some(Finished {
                member,
                nodes: *nodes,
                rule_counts: rule_counts.clone(),
                trace: String::new(),
                reused: true,
            })
        })
    }
}
