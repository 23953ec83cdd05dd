//! Keys, and the reuse of results for single functions.
//!
//! A key covers the compiler, the stage, its options and its input. What else the stage read is known only afterwards,
//! so each outcome under a key lists its queries, and holds wherever asking them again gives the same answers.

use std::{
    fs::File,
    hash::Hash,
    sync::{
        Mutex, MutexGuard, OnceLock, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use firn_schema::{Counter, Definition, Digest, Memo, Snapshot, Unit};
use firn_store::{Changes, KeyHasher, Record, Result, Session, Store, digest};
use object::Object;

use super::{
    Member, Options,
    driver::Finished,
    reach::bound_symbols,
    table::Stage,
    worker::{Job, Outcome},
};
use crate::ir::{Body, Facts, Index, Query, ScopeSlot, Slot, SlotMap};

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
    key: Digest,
    candidates: Vec<Candidate<T>>,
}

struct Candidate<T> {
    transcript: Transcript,
    address: Digest,
    snapshot: Snapshot<T>,
    counters: Vec<Counter>,
}

/// What a stage asked, and how its output's slots follow from the answers.
#[derive(rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub(super) struct Transcript {
    pub queries: Vec<Query>,
    answers: [u8; blake3::OUT_LEN],
    symbols: Vec<u32>,
    scopes: Vec<u32>,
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
    pub fn look_up<T: Record>(&self, stage: Stage, unit: &Unit, inputs: &[&Member]) -> Result<Vec<Known<T>>> {
        let keys = self.function_keys(stage, unit, inputs);
        let session = self.session(self.patient.load(Relaxed))?;
        let fetch = |key| {
            let candidates = session.as_ref().map(|session| candidates(session, key)).transpose()?;
            Ok(Known { key, candidates: candidates.unwrap_or_default() })
        };
        let known: Vec<Known<T>> = keys.into_iter().map(fetch).collect::<Result<_>>()?;
        self.patient.store(known.iter().any(|known| !known.candidates.is_empty()), Relaxed);
        Ok(known)
    }

    /// Stores a new result, and gives its address.
    pub fn remember<T: Record>(
        &self,
        outcome: &Outcome<T>,
        counters: &[Counter],
        known: Option<&Known<T>>,
    ) -> Result<Digest> {
        let bytes = outcome.body.snapshot.bytes();
        let output = digest(bytes);
        let memo = known.zip(Transcript::of(outcome)).map(|(known, transcript)| {
            let queries = Snapshot::new(&transcript).bytes().to_vec();
            (known.key, Memo::Function(vec![firn_schema::Outcome { output, queries, counters: counters.to_vec() }]))
        });
        let mut pending = self.pending();
        pending.changes.add_hashed_snapshot(output, bytes.clone());
        memo.into_iter().for_each(|(key, memo)| pending.changes.add_memo(key, memo));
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
pub(super) fn outcomes(session: &Session, key: Digest) -> Result<Vec<(Transcript, firn_schema::Outcome)>> {
    let Some(Some(Memo::Function(outcomes))) = unless_damaged(session.memo(key))? else { return Ok(Vec::new()) };
    let decode = |outcome: firn_schema::Outcome| {
        Some((Snapshot::<Transcript>::from_bytes(outcome.queries.as_slice().into()).ok()?.to_record(), outcome))
    };
    Ok(outcomes.into_iter().filter_map(decode).collect())
}

fn candidates<T: Record>(session: &Session, key: Digest) -> Result<Vec<Candidate<T>>> {
    let mut candidates = Vec::new();
    for (transcript, firn_schema::Outcome { output, counters, .. }) in outcomes(session, key)? {
        let snapshot = unless_damaged(session.snapshot(output))?;
        candidates.extend(snapshot.map(|snapshot| Candidate { transcript, address: output, snapshot, counters }));
    }
    Ok(candidates)
}

impl<T> Known<T> {
    /// The first stored result that holds for this function in this unit.
    pub fn replay(&self, job: &Job, input: &Member) -> Option<Finished<T>> {
        self.candidates.iter().find_map(|Candidate { transcript, address, snapshot, counters }| {
            let body = Body { snapshot: snapshot.clone(), bindings: transcript.replay(job, input)? };
            let member = Member { symbol: input.symbol, body, address: Some(*address) };
            Some(Finished { member, counters: counters.clone(), trace: String::new(), reused: true })
        })
    }
}

impl Transcript {
    fn of<T>(outcome: &Outcome<T>) -> Option<Transcript> {
        Some(Transcript {
            queries: outcome.queries.clone(),
            answers: outcome.digest?.into(),
            symbols: outcome.slots.symbols.iter().map(|slot| slot.index() as u32).collect(),
            scopes: outcome.slots.scopes.iter().map(|slot| slot.index() as u32).collect(),
        })
    }

    /// The output's bindings, if every query gets the same answer here.
    pub fn replay(&self, job: &Job, input: &Member) -> Option<firn_schema::Bindings> {
        let mut facts = Facts::new(job.surroundings.clone(), job.function, &input.body.bindings).recording();
        let holds = self.queries.iter().all(|query| facts.replay(query)) && facts.digest()? == self.answers;
        let slots = || SlotMap {
            symbols: self.symbols.iter().map(|&slot| Slot::new(slot as usize)).collect(),
            scopes: self.scopes.iter().map(|&slot| ScopeSlot::new(slot as usize)).collect(),
        };
        holds.then(|| facts.bindings(&slots())).flatten()
    }
}
