//! The file that all processes append their commits to.
//!
//! A commit is one `write` to a file that is open for appending. The kernel keeps such writes apart and puts them in an
//! order, so no process waits for another, and one that is stopped or killed holds nobody up.

use std::{
    fs::{self, File},
    io::{ErrorKind, Seek, Write},
    path::{Path, PathBuf},
};

use crate::{
    error::{At, Error, Result, if_found},
    folder::{Folder, numbers_in, remove_file, sync},
    record::Encoder,
};

/// The files of one journal.
pub(crate) struct Paths {
    pub records: PathBuf,
    /// A second copy of each record that belongs to a run.
    pub copies: PathBuf,
    /// Exists if a collection has punched holes into the records.
    pub holes: PathBuf,
}

impl Paths {
    pub fn of(folder: &Folder, segment: u32) -> Paths {
        let records = folder.journals().join(format!("{segment:08}"));
        Paths { copies: records.with_extension("runs"), holes: records.with_extension("holes"), records }
    }
}

pub(crate) fn create(folder: &Folder, segment: u32) -> Result<()> {
    let paths = Paths::of(folder, segment);
    fs::create_dir_all(folder.journals()).at(folder.path())?;
    for path in [paths.copies, paths.records] {
        File::options().append(true).create(true).open(&path).at(&path)?;
    }
    folder.restore_reserve();
    Ok(())
}

/// The copies go first, since copies without their journal are a sign of damage.
pub(crate) fn remove(folder: &Folder, segment: u32) -> Result<()> {
    let paths = Paths::of(folder, segment);
    [paths.copies, paths.records, paths.holes].iter().try_for_each(|path| remove_file(path))
}

/// Whether a later journal is in use. The last one in use is never removed, so this stays true once it is.
pub(crate) fn is_superseded(folder: &Folder, segment: u32) -> Result<bool> {
    let is_in_use = |later| fs::metadata(Paths::of(folder, later).records).is_ok_and(|file| file.len() > 0);
    Ok(numbers_in(&folder.journals())?.into_iter().any(|number| number > segment && is_in_use(number)))
}

/// A journal that is open for appending.
pub(crate) struct Appender {
    pub segment: u32,
    paths: Paths,
    records: File,
    copies: Option<File>,
}

impl Appender {
    /// `None` if the journal has been sealed since it was seen.
    pub fn open(folder: &Folder, segment: u32) -> Result<Option<Appender>> {
        let paths = Paths::of(folder, segment);
        let open = |path: &Path| if_found(File::options().append(true).open(path)).at(path);
        let Some(records) = open(&paths.records)? else { return Ok(None) };
        Ok(Some(Appender { segment, copies: open(&paths.copies)?, paths, records }))
    }

    /// Gives the offset at which the bytes have landed.
    pub fn append(&mut self, folder: &Folder, bytes: &[u8]) -> Result<u64> {
        write_at_once(folder, &self.records, &self.paths.records, bytes)?;
        Ok(self.records.stream_position().at(&self.paths.records)? - bytes.len() as u64)
    }

    /// Writes the second copies of records that have landed at this offset.
    pub fn append_copies(&self, folder: &Folder, records: &Encoder, offset: u32) -> Result<()> {
        let Some(file) = self.copies.as_ref().filter(|_| !records.of_runs.is_empty()) else { return Ok(()) };
        let mut copies = Encoder::default();
        records.of_runs.iter().for_each(|it| copies.copy(offset + it.start as u32, &records.bytes[it.clone()]));
        write_at_once(folder, file, &self.paths.copies, &copies.bytes)
    }
}

/// Makes every commit so far survive a power failure.
pub(crate) fn sync_all(folder: &Folder) -> Result<()> {
    for segment in numbers_in(&folder.journals())? {
        let paths = Paths::of(folder, segment);
        sync(&paths.records).and_then(|()| sync(&paths.copies))?;
    }
    sync(&folder.journals()).and_then(|()| sync(folder.path()))
}

/// The rest of a short write must not follow, since another process may have appended by then.
fn write_at_once(folder: &Folder, mut file: &File, path: &Path, bytes: &[u8]) -> Result<()> {
    match file.write(bytes) {
        Ok(written) if written == bytes.len() => Ok(()),
        Err(error) if error.kind() != ErrorKind::StorageFull => Err(error).at(path),
        _ => {
            let (needed, available) = (bytes.len() as u64, folder.available_space()?);
            Err(Error::DiskFull { path: folder.path().into(), needed, available })
        }
    }
}
