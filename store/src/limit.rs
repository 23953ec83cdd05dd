//! The size that a store keeps to by itself.

use std::{
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use crate::{
    Collection, Lock, Store,
    collect::Effort,
    error::{At, Result, if_found, note},
    folder::{Folder, remove_file},
    key::RunId,
    maintenance::MOST_UNINDEXED,
};

const LIMIT_FILE: &str = "limit";

/// These hold the size that the last collection left, if runs that had to stay kept it from reaching its goal: the
/// first without the automatic runs that were in use, and the second with them.
const FLOOR_FILES: [&str; 2] = ["floor", "floor-in-use"];

/// Keeps an automatic run from being dropped while it lives.
pub struct RunInUse(Option<(Lock, PathBuf)>);

impl Store {
    /// The bytes that the store may take on disk, if that is limited.
    pub fn limit(&self) -> Result<Option<u64>> {
        read_number(&self.folder.path().join(LIMIT_FILE))
    }

    /// Sets or lifts the limit. Every process that writes to the store keeps to it from now on.
    pub fn set_limit(&self, bytes: Option<u64>) -> Result<()> {
        let path = self.writable_folder()?.path().join(LIMIT_FILE);
        self.folder.forget_floor()?;
        let Some(bytes) = bytes else { return remove_file(&path) };
        let new = path.with_extension(std::process::id().to_string());
        fs::write(&new, format!("{bytes}\n")).and_then(|()| fs::rename(&new, &path)).at(&path)
    }

    /// For a command that works on a run for some time, and needs it to stay whole meanwhile.
    pub fn use_run(&self, name: &str) -> Result<RunInUse> {
        if !self.has_automatic_runs {
            return Ok(RunInUse(None));
        }
        let folder = self.writable_folder()?;
        Ok(RunInUse(Some((Lock::share(&folder.run_lock(RunId::of(name)))?, folder.path().join(FLOOR_FILES[1])))))
    }

    /// Collects down to three quarters of the limit, so that it is a while until the next time.
    /// The caller has the maintenance lock.
    pub(crate) fn keep_to_limit(&self) -> Result<()> {
        // A damaged setting is no reason to fail a compilation.
        let Ok(Some(limit)) = self.limit().inspect_err(|error| note(error)) else { return Ok(()) };
        let floor_files = FLOOR_FILES.map(|name| self.folder.path().join(name));
        let floor = floor_files.iter().filter_map(|path| read_number(path).ok().flatten()).max().unwrap_or(0);
        if self.folder.size()? + 2 * MOST_UNINDEXED <= limit.max(floor + floor / 4) {
            return Ok(());
        }
        let goal = limit - limit / 4;
        let sizes = match self.collect_locked(Some(goal), Effort::Quick) {
            Ok(Collection { bytes_after, bytes_in_use, .. }) => [bytes_after.saturating_sub(bytes_in_use), bytes_after],
            Err(error) if error.is_damage() => {
                note(format_args!("cannot keep {} to its limit, since {error}", self.path().display()));
                [self.folder.size()?; 2]
            }
            Err(error) => return Err(error),
        };
        for (path, size) in floor_files.iter().zip(sizes) {
            if size > goal { fs::write(path, size.to_string()).at(path)? } else { remove_file(path)? }
        }
        Ok(())
    }
}

impl Folder {
    fn run_lock(&self, run: RunId) -> PathBuf {
        self.path().join(format!("run-{:x}.lock", run.0))
    }

    pub(crate) fn is_in_use(&self, run: RunId) -> bool {
        Lock::is_shared(&self.run_lock(run))
    }

    /// For when less has to stay than at the last collection.
    pub(crate) fn forget_floor(&self) -> Result<()> {
        FLOOR_FILES.iter().try_for_each(|name| remove_file(&self.path().join(name)))
    }
}

impl Drop for RunInUse {
    fn drop(&mut self) {
        // The run may be what kept the last collection from its goal.
        self.0.as_ref().map(|(_, floor)| fs::remove_file(floor));
    }
}

fn read_number(path: &Path) -> Result<Option<u64>> {
    let unusable = |_| io::Error::new(ErrorKind::InvalidData, "it holds no size; `firn store limit` sets one");
    let bytes = if_found(fs::read(path)).at(path)?;
    bytes.map(|bytes| String::from_utf8_lossy(&bytes).trim().parse().map_err(unusable)).transpose().at(path)
}
