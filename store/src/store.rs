//! The handle: opens the database when it is needed, flushes it every second, and gives it up when another process
//! asks.

use std::{
    collections::HashSet,
    path::Path,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard, TryLockError,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc::{self, RecvTimeoutError},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use firn_schema::{Digest, Snapshot};

use crate::{
    Record, Session,
    error::{At, Error, Result},
    folder::Folder,
    key::Key,
    lock::Turn,
    table::Table,
};

/// How often the keeper looks for a waiting process: before it has met one, and after.
const POLL_INTERVALS: [Duration; 2] = [Duration::from_millis(25), Duration::from_millis(5)];
const FLUSH_INTERVAL: Duration = Duration::from_secs(1);

/// A store on disk, to be shared by all threads of a process.
pub struct Store {
    pub(crate) shared: Arc<Shared>,
    /// Dropping the sender stops the thread.
    keeper: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

pub(crate) struct Shared {
    pub folder: Folder,
    /// Sessions read-lock it.
    tenure: RwLock<Option<Tenure>>,
    /// Held throughout a write, so that what it checked stays true and a flush never sees half of it.
    writing: Mutex<()>,
    /// Records that could not be read. The next commit that has them writes them again.
    unreadable: Mutex<HashSet<Key>>,
    /// Another process has been seen to use the store.
    is_contended: AtomicBool,
}

/// The time for which this process has the database open.
pub(crate) struct Tenure {
    pub table: Table,
    turn: Turn,
    /// Opening is slow, so the database is kept for at least as long again before it is handed on.
    keep_until: Instant,
}

impl Store {
    /// The store at `path`, which must exist.
    pub fn open(path: &Path) -> Result<Store> {
        Store::start(Folder::recognize(path, false)?)
    }

    /// The store at `path`. A folder that is missing or empty becomes one.
    pub fn open_or_create(path: &Path) -> Result<Store> {
        Store::start(Folder::recognize(path, true)?)
    }

    fn start(folder: Folder) -> Result<Store> {
        let shared = Arc::new(Shared {
            folder,
            tenure: RwLock::default(),
            writing: Mutex::default(),
            unreadable: Mutex::default(),
            is_contended: AtomicBool::new(false),
        });
        let (stop, stopped) = mpsc::channel();
        let kept = shared.clone();
        let thread = thread::Builder::new().name("store".into()).spawn(move || kept.keep(&stopped));
        Ok(Store { keeper: Some((stop, thread.at(shared.folder.path())?)), shared })
    }

    /// The store's folder.
    pub fn path(&self) -> &Path {
        self.shared.folder.path()
    }

    /// Waits for this process's turn. Other processes wait as long as the session lives, and a thread must not have
    /// two at once.
    pub fn session(&self) -> Result<Session<'_>> {
        self.shared.session()
    }

    /// A stored snapshot that is read only if its contents are needed, by a thread that has no session. If that
    /// fails, the thread unwinds with the [`Error`](crate::Error) as its payload.
    pub fn deferred_snapshot<T: Record + 'static>(&self, address: Digest, size: usize) -> Snapshot<T> {
        let shared = self.shared.clone();
        Snapshot::deferred(address, size, move || {
            let snapshot = shared.session().and_then(|session| session.snapshot(address));
            snapshot.unwrap_or_else(|error| std::panic::resume_unwind(Box::new(error)))
        })
    }

    /// Whether this process has had to take turns with another, so that each session may mean a wait.
    pub fn is_contended(&self) -> bool {
        self.shared.is_contended.load(Relaxed)
    }

    /// Whether a commit would now have to wait for another, or for a flush.
    pub fn is_busy(&self) -> bool {
        matches!(self.shared.writing.try_lock(), Err(TryLockError::WouldBlock))
    }

    /// A session, if that takes no waiting for another process.
    pub fn session_if_open(&self) -> Option<Session<'_>> {
        let tenure = self.shared.tenure.try_read().ok().filter(|tenure| tenure.is_some())?;
        Some(Session::new(&self.shared, tenure))
    }

    /// Makes every commit durable and closes the database. The next session opens it again.
    pub fn release(&self) -> Result<()> {
        let mut tenure = self.shared.write();
        tenure.take().map_or(Ok(()), Tenure::end)
    }

    /// Runs `work` with the database closed and every other thread and process kept out.
    pub(crate) fn exclusively<T>(&self, work: impl FnOnce(&Folder) -> Result<T>) -> Result<T> {
        let mut tenure = self.shared.write();
        tenure.take().map_or(Ok(()), Tenure::end)?;
        let _turn = Turn::wait(self.path())?;
        self.shared.folder.tidy()?;
        work(&self.shared.folder)
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.keeper.take() {
            drop(stop);
            thread.join().ok();
        }
        // Whoever cares about the outcome has called `release`.
        self.release().ok();
    }
}

impl Shared {
    fn session(&self) -> Result<Session<'_>> {
        let tenure = self.read();
        if tenure.is_some() {
            return Ok(Session::new(self, tenure));
        }
        drop(tenure);
        let mut tenure = self.write();
        if tenure.is_none() {
            let begun = tenure.insert(Tenure::begin(&self.folder)?);
            self.is_contended.fetch_or(begun.turn.was_awaited, Relaxed);
        }
        Ok(Session::new(self, RwLockWriteGuard::downgrade(tenure)))
    }

    fn read(&self) -> RwLockReadGuard<'_, Option<Tenure>> {
        self.tenure.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Option<Tenure>> {
        self.tenure.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn begin_writing(&self) -> MutexGuard<'_, ()> {
        self.writing.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn unreadable(&self) -> MutexGuard<'_, HashSet<Key>> {
        self.unreadable.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The keeper thread. Sled repeats a failure to flush at its next write, where there is a caller to tell.
    fn keep(&self, stopped: &mpsc::Receiver<()>) {
        let mut flushed = Instant::now();
        let interval = || POLL_INTERVALS[usize::from(self.is_contended.load(Relaxed))];
        while stopped.recv_timeout(interval()) == Err(RecvTimeoutError::Timeout) {
            let guard = self.read();
            let Some(tenure) = &*guard else { continue };
            if Instant::now() >= tenure.keep_until && tenure.turn.is_wanted() {
                drop(guard);
                self.is_contended.store(true, Relaxed);
                let mut tenure = self.write();
                tenure.take().map(Tenure::end);
            } else if flushed.elapsed() >= FLUSH_INTERVAL {
                let _writing = self.begin_writing();
                tenure.table.flush().ok();
                flushed = Instant::now();
            }
        }
    }
}

impl Tenure {
    fn begin(folder: &Folder) -> Result<Tenure> {
        let turn = Turn::wait(folder.path())?;
        let start = Instant::now();
        folder.tidy()?;
        let table = Table::open(folder.database())?;
        if table.lost_pages() > 0 {
            return table.close().and(Err(Error::Damaged("its latest commits are lost".into())));
        }
        Ok(Tenure { table, turn, keep_until: Instant::now() + start.elapsed() })
    }

    fn end(self) -> Result<()> {
        self.table.close()
    }
}
