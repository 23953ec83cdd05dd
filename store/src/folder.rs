//! The files of a store, and how a new database takes the place of the old one whenever the process may die.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use firn_schema::FORMAT_VERSION;

use crate::error::{At, Error, Result};

/// An empty file named like this, followed by the format version, marks a store. Creating it is one atomic step, so
/// processes that start together never see half a store.
pub(crate) const MARKER: &str = "firn-store-v";

/// Sled rewrites its page table on opening, and spoils the database if that fails.
const SPACE_TO_OPEN: u64 = 2 << 20;

/// What a write leaves free beyond its own needs: enough for sled's buffers, and to open the store again.
const SPACE_TO_SPARE: u64 = 4 * SPACE_TO_OPEN;

/// A folder that is known to be a store of a format that this build reads.
pub(crate) struct Folder(PathBuf);

impl Folder {
    /// Checks the folder. If `create` is set, one that is missing or empty becomes a store.
    pub fn recognize(path: &Path, create: bool) -> Result<Folder> {
        if create {
            fs::create_dir_all(path).map_err(|error| not_a_folder(path, error))?;
        }
        // A listing that runs while another process creates the store may see its later files and miss the marker.
        let is_empty = list(path)?.is_empty();
        let version = list(path)?.iter().filter_map(|name| name.strip_prefix(MARKER)?.parse::<u32>().ok()).max();
        match version {
            Some(version) if version > FORMAT_VERSION => return Err(Error::NewerFormat { path: path.into(), version }),
            Some(_) => crate::upgrade::upgrade(path)?,
            None if !is_empty => return Err(Error::NotAStore(path.into())),
            None if !create => return Err(Error::NoStore(path.into())),
            None => drop(File::create(path.join(format!("{MARKER}{FORMAT_VERSION}"))).at(path)?),
        }
        Ok(Folder(std::path::absolute(path).at(path)?))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn database(&self) -> PathBuf {
        self.0.join("db")
    }

    /// Where the successor of the database is built.
    pub fn successor(&self) -> PathBuf {
        self.0.join("db.new")
    }

    /// Where what can be read of a damaged database is gathered.
    pub fn salvage(&self) -> PathBuf {
        self.0.join("db.salvage")
    }

    fn predecessor(&self) -> PathBuf {
        self.0.join("db.old")
    }

    pub fn successor_is_smaller(&self) -> Result<bool> {
        Ok(size_of_tree(&self.successor()).at(&self.0)? < size_of_tree(&self.database()).at(&self.0)?)
    }

    /// Puts the finished successor in place. The first rename decides: `tidy` completes what follows it.
    pub fn promote_successor(&self) -> Result<()> {
        fs::rename(self.database(), self.predecessor()).at(&self.0)?;
        self.tidy()
    }

    /// Like [`Folder::promote_successor`], but keeps the old database, and says where.
    pub fn promote_successor_and_set_aside(&self) -> Result<PathBuf> {
        let mut names = (1_u64..).map(|number| self.0.join(format!("damaged-{number}")));
        let aside = names.find(|path| !path.exists()).expect("there is no end of names");
        // This tells `tidy` that the successor is finished.
        fs::create_dir(self.predecessor()).at(&self.0)?;
        fs::rename(self.database(), &aside).at(&self.0)?;
        self.tidy().map(|()| aside)
    }

    /// Finishes or undoes whatever a killed process left half done. The caller holds the lock.
    pub fn tidy(&self) -> Result<()> {
        if self.predecessor().exists() && self.successor().exists() && !self.database().exists() {
            fs::rename(self.successor(), self.database()).at(&self.0)?;
            File::open(&self.0).and_then(|folder| folder.sync_all()).at(&self.0)?;
        }
        for leftover in [self.predecessor(), self.successor(), self.salvage()] {
            if leftover.exists() {
                fs::remove_dir_all(&leftover).at(&leftover)?;
            }
        }
        // Sled takes a page table that it did not finish writing for corruption.
        self.remove_from_database(|name| name.ends_with(".generating"))
    }

    fn remove_from_database(&self, unwanted: impl Fn(&str) -> bool) -> Result<()> {
        let database = self.database();
        if !database.exists() {
            return Ok(());
        }
        let names = list(&database)?.into_iter().filter(|name| unwanted(name));
        names.map(|name| database.join(name)).try_for_each(|file| fs::remove_file(&file).at(&file))
    }

    /// The bytes that the store takes on disk.
    pub fn size(&self) -> Result<u64> {
        size_of_tree(&self.0).at(&self.0)
    }
}

/// Refuses to open a database on a disk that is all but full.
pub(crate) fn check_space_to_open(path: &Path) -> Result<()> {
    check_space(path, SPACE_TO_OPEN)
}

/// Refuses a write that could fill the disk, which hangs sled. It writes a value up to three times as its tree splits.
pub(crate) fn check_space_to_write(path: &Path, bytes: u64) -> Result<()> {
    check_space(path, 3 * bytes + SPACE_TO_SPARE)
}

fn check_space(path: &Path, needed: u64) -> Result<()> {
    let available = fs2::available_space(path).at(path)?;
    if available < needed { Err(Error::DiskFull { path: path.into(), needed, available }) } else { Ok(()) }
}

fn list(path: &Path) -> Result<Vec<String>> {
    let entries = fs::read_dir(path).map_err(|error| not_a_folder(path, error))?;
    entries.map(|entry| Ok(entry.at(path)?.file_name().to_string_lossy().into_owned())).collect()
}

fn not_a_folder(path: &Path, source: io::Error) -> Error {
    match source.kind() {
        ErrorKind::NotFound => Error::NoStore(path.into()),
        ErrorKind::NotADirectory | ErrorKind::AlreadyExists => Error::NotAStore(path.into()),
        _ => Error::Io { path: path.into(), source },
    }
}

fn size_of_tree(path: &Path) -> io::Result<u64> {
    match fs::symlink_metadata(path) {
        Ok(metadata) if metadata.is_dir() => fs::read_dir(path)?.map(|entry| size_of_tree(&entry?.path())).sum(),
        Ok(metadata) => Ok(metadata.len()),
        // Sled deletes files in the background.
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(0),
        Err(error) => Err(error),
    }
}
