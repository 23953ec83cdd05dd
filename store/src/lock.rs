//! Taking turns with other processes. Sled lets in one at a time and has no way to wait.
//!
//! A process passes a turnstile to reach the lock, and keeps the turnstile shut while it waits. So the holder can see
//! that someone waits, and cannot take the lock back before that one has had it. The kernel releases both on a kill.

use std::{
    fs::{File, TryLockError},
    path::Path,
};

use crate::error::{At, Result};

/// This process's turn at the database. Dropping it ends the turn.
pub(crate) struct Turn {
    lock: File,
    turnstile: File,
    /// Whether another process had the database first.
    pub was_awaited: bool,
}

impl Turn {
    /// Blocks until every process that came earlier has had its turn.
    pub fn wait(folder: &Path) -> Result<Turn> {
        let open = |name| File::options().create(true).append(true).open(folder.join(name)).at(folder);
        let mut turn = Turn { lock: open("lock")?, turnstile: open("turnstile")?, was_awaited: false };
        turn.turnstile.lock().at(folder)?;
        turn.was_awaited = turn.lock.try_lock().is_err();
        turn.lock.lock().and_then(|()| turn.turnstile.unlock()).at(folder)?;
        Ok(turn)
    }

    /// Whether another process waits.
    pub fn is_wanted(&self) -> bool {
        let probe = self.turnstile.try_lock();
        if probe.is_ok() {
            // If this fails, closing the file at the end of the turn has the same effect.
            self.turnstile.unlock().ok();
        }
        matches!(probe, Err(TryLockError::WouldBlock))
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        // Closing alone is not enough while a child that was just forked shares the descriptor.
        self.lock.unlock().ok();
    }
}
