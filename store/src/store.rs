//! The handle to a store.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use firn_schema::FORMAT_VERSION;
use tempfile::TempDir;

use crate::{
    Changes, Lock, Session,
    error::{At, Result},
    folder::Folder,
    journal::{self, Appender},
    key::Key,
    reader::Reader,
    record::{Encoder, Location, Position, Role},
    upgrade,
    view::View,
};

/// A journal is closed once it is this long.
const SEGMENT_SIZE: u32 = 16 << 20;

/// A store on disk, to be shared by all threads of a process.
pub struct Store {
    pub(crate) folder: Folder,
    /// For an old store that cannot be written: its path, and the upgraded copy that `folder` is.
    original: Option<(PathBuf, TempDir)>,
    pub(crate) has_automatic_runs: bool,
    view: RwLock<View>,
    pub(crate) reader: Arc<Reader>,
    appender: Mutex<Option<Appender>>,
    /// Something was committed since the last maintenance. A process that only reads never writes a byte.
    pub(crate) has_written: AtomicBool,
    /// This process has closed a journal since then.
    pub(crate) has_rotated: AtomicBool,
}

impl Store {
    /// The store at `path`, which must exist. One of an older format is upgraded.
    pub fn open(path: &Path) -> Result<Store> {
        Store::open_upgrading(path, false)
    }

    /// The store at `path`. A folder that is missing or empty becomes one.
    pub fn open_or_create(path: &Path) -> Result<Store> {
        Store::open_upgrading(path, true)
    }

    fn open_upgrading(path: &Path, create: bool) -> Result<Store> {
        let (folder, version) = Folder::recognize(path, create)?;
        match if version < FORMAT_VERSION { upgrade::upgrade_or_copy(&folder)? } else { None } {
            None => Store::in_folder(folder),
            Some(copy) => {
                let mut store = Store::open(copy.path())?;
                store.original = Some((folder.path().into(), copy));
                Ok(store)
            }
        }
    }

    pub(crate) fn in_folder(folder: Folder) -> Result<Store> {
        Ok(Store {
            view: View::open(&folder, false)?.into(),
            reader: Reader::new(folder.clone()).into(),
            folder,
            original: None,
            has_automatic_runs: false,
            appender: Mutex::default(),
            has_written: false.into(),
            has_rotated: false.into(),
        })
    }

    /// Says whether the runs that are written through this handle got their names from a command and not from the
    /// user. A run that is only ever written that way may be dropped to keep the store to its [limit](Store::set_limit).
    #[must_use]
    pub fn with_automatic_runs(mut self, are_automatic: bool) -> Store {
        self.has_automatic_runs = are_automatic;
        self
    }

    /// The store's folder.
    pub fn path(&self) -> &Path {
        self.original.as_ref().map_or(self.folder.path(), |(path, _)| path)
    }

    /// Starts reading and writing. The session sees every commit that any process has made so far.
    pub fn session(&self) -> Result<Session<'_>> {
        self.catch_up().map(|()| Session::new(self))
    }

    /// [Commits](Session::commit), and does the maintenance that a long process cannot put off until its end.
    pub fn commit(&self, changes: Changes) -> Result<()> {
        self.session()?.commit(changes)?;
        if self.has_rotated.load(Relaxed) { self.maintain() } else { Ok(()) }
    }

    /// Keeps other processes from choosing names for units meanwhile. It is meant to be held for a moment.
    pub fn lock_names(&self) -> Result<Lock> {
        Lock::take_even_from_stopped(&self.writable_folder()?.path().join("names.lock"))
    }

    pub(crate) fn writable_folder(&self) -> Result<&Folder> {
        match &self.original {
            Some((path, _)) => Err(io::Error::from(io::ErrorKind::ReadOnlyFilesystem)).at(path),
            None => Ok(&self.folder),
        }
    }

    pub(crate) fn view(&self) -> RwLockReadGuard<'_, View> {
        self.view.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn view_mut(&self) -> RwLockWriteGuard<'_, View> {
        self.view.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn catch_up(&self) -> Result<()> {
        let is_behind = self.view().is_behind()?;
        if is_behind { self.view_mut().catch_up(&self.folder) } else { Ok(()) }
    }

    /// Takes up the index as it is now.
    pub(crate) fn reopen_view(&self, ignores_index: bool) -> Result<()> {
        self.reader.close_segments();
        let mut view = self.view_mut();
        View::open(&self.folder, ignores_index).map(|new| *view = new)
    }

    /// The same after this process has extended the index, which leaves the older tables and their caches valid.
    pub(crate) fn reopen_extended_view(&self) -> Result<()> {
        self.reader.close_segments();
        let mut view = self.view_mut();
        View::open_reusing(&self.folder, false, &view.index).map(|new| *view = new)
    }

    /// Asks the view. If the index turns out to be damaged, the records themselves are read instead.
    pub(crate) fn ask<T>(&self, question: impl Fn(&View) -> Result<T>) -> Result<T> {
        let answer = question(&self.view());
        match answer {
            Err(error) if error.is_damage() => self.reopen_view(true).and_then(|()| question(&self.view())),
            answer => answer,
        }
    }

    /// The location of a record that a commit may name without writing it again.
    pub(crate) fn locate_reliable(&self, key: Key) -> Result<Option<Location>> {
        let location = self.ask(|view| Ok(view.get(key)?.filter(|&location| !view.may_collect(location))))?;
        Ok(location.filter(|&location| !self.reader.has_met_damage_near(location)))
    }

    /// Appends the records that `prepare` makes from what the store holds.
    ///
    /// A collection may have removed what they rely on only if the journal has changed since. They are then made again.
    pub(crate) fn append(&self, prepare: impl Fn() -> Result<Encoder>) -> Result<()> {
        loop {
            let segment = self.current_journal()?;
            if self.append_to(segment, &prepare()?)? {
                let is_full = self.view().position.offset >= SEGMENT_SIZE;
                return if is_full { self.close_journal(segment) } else { Ok(()) };
            }
        }
    }

    /// Begins a new journal, and gives its number. No earlier segment changes after that.
    pub(crate) fn rotate(&self) -> Result<u32> {
        self.close_journal(self.current_journal()?)?;
        Ok(self.view().position.segment)
    }

    fn close_journal(&self, segment: u32) -> Result<()> {
        self.has_rotated.store(true, Relaxed);
        self.append_to(segment, &Encoder::marker(Role::End))?;
        while !self.append_to(self.current_journal()?, &Encoder::marker(Role::Start))? {}
        Ok(())
    }

    fn current_journal(&self) -> Result<u32> {
        let folder = self.writable_folder()?;
        loop {
            self.catch_up()?;
            let view = self.view();
            if view.has_journal() {
                return Ok(view.position.segment);
            }
            journal::create(folder, view.position.segment)?;
        }
    }

    /// Gives false if the journal has been closed, so that the records may not count.
    fn append_to(&self, segment: u32, records: &Encoder) -> Result<bool> {
        if records.bytes.is_empty() {
            return Ok(true);
        }
        let is_current = || self.view().position.segment == segment;
        let mut appender = lock(&self.appender);
        if !is_current() {
            return Ok(false);
        }
        if appender.as_ref().is_none_or(|appender| appender.segment != segment) {
            *appender = Appender::open(&self.folder, segment)?;
        }
        let Some(appender) = &mut *appender else { return self.reopen_view(false).map(|()| false) };
        self.has_written.store(true, Relaxed);
        let offset = appender.append(&self.folder, &records.bytes)?;
        self.view_mut().catch_up(&self.folder)?;
        if !is_current() {
            return Ok(false);
        }
        if self.view().position < (Position { segment, offset: (offset + records.bytes.len() as u64) as u32 }) {
            return Err(io::Error::other("what was written to the journal cannot be read back")).at(self.path());
        }
        appender.append_copies(&self.folder, records, offset as u32).map(|()| true)
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        // Whoever cares about the outcome has called this already.
        self.maintain().ok();
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
