//! Locks between processes. Reading and committing need none. The kernel releases them when their holder is killed.

use std::{
    fs::{self, File, TryLockError},
    os::unix::fs::FileExt,
    path::Path,
    thread,
    time::{Duration, Instant},
};

use crate::{
    error::{At, Error, Result, note},
    folder::remove_file,
};

/// How long a process waits before it says for whom.
const SILENT_WAIT: Duration = Duration::from_secs(1);
/// How long it waits for one that is stopped.
const LONGEST_WAIT_FOR_STOPPED: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// A lock, which is released when it is dropped.
pub struct Lock(File);

impl Lock {
    /// `None` if another has it.
    pub(crate) fn try_take(path: &Path) -> Result<Option<Lock>> {
        let file = open(path)?;
        match file.try_lock() {
            Ok(()) => {
                // This is only for messages, so a full disk must not stop it.
                file.write_all_at(format!("{:10}", std::process::id()).as_bytes(), 0).ok();
                Ok(Some(Lock(file)))
            }
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).at(path),
        }
    }

    /// Waits for the lock. It is an error if its holder is stopped.
    pub(crate) fn take(path: &Path) -> Result<Lock> {
        let (start, mut has_told) = (Instant::now(), false);
        loop {
            if let Some(lock) = Lock::try_take(path)? {
                return Ok(lock);
            }
            let waited = start.elapsed();
            if waited >= SILENT_WAIT {
                let (holder, is_stopped) = holder(path);
                if is_stopped && waited >= LONGEST_WAIT_FOR_STOPPED {
                    return Err(Error::HeldByStoppedProcess { path: path.into(), holder });
                }
                if !std::mem::replace(&mut has_told, true) {
                    note(format_args!("waiting for {holder}, which holds {}", path.display()));
                }
            }
            thread::sleep((waited / 4).clamp(Duration::from_micros(100), LONGEST_PAUSE));
        }
    }

    /// Waits for a lock that no data depends on, and takes it away from a holder that is stopped.
    pub(crate) fn take_even_from_stopped(path: &Path) -> Result<Lock> {
        loop {
            match Lock::take(path) {
                Err(Error::HeldByStoppedProcess { .. }) => remove_file(path)?,
                taken => return taken,
            }
        }
    }

    /// Joins those who have the lock together. Others only ever probe it, for a moment.
    pub(crate) fn share(path: &Path) -> Result<Lock> {
        let file = open(path)?;
        file.lock_shared().at(path).map(|()| Lock(file))
    }

    pub(crate) fn is_shared(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| matches!(Lock(file).0.try_lock(), Err(TryLockError::WouldBlock)))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing alone is not enough while a child that was just forked shares the descriptor.
        self.0.unlock().ok();
    }
}

fn open(path: &Path) -> Result<File> {
    File::options().write(true).create(true).truncate(false).open(path).at(path)
}

/// What a message calls the holder of a lock, and whether it is stopped.
fn holder(path: &Path) -> (String, bool) {
    let Some(id) = fs::read_to_string(path).ok().and_then(|text| text.trim().parse::<u32>().ok()) else {
        return ("another process".into(), false);
    };
    let status = fs::read_to_string(format!("/proc/{id}/stat")).unwrap_or_default();
    match status.split_once('(').and_then(|(_, rest)| rest.rsplit_once(") ")) {
        Some((name, state)) => (format!("process {id} ({name})"), state.starts_with(['T', 't'])),
        None => (format!("process {id}"), false),
    }
}
