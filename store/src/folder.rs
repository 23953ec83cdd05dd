//! The files of a store.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use firn_schema::FORMAT_VERSION;

use crate::error::{At, Error, Result, if_found};

/// An empty file named like this, followed by the format version, marks a store. Creating it is one atomic step, so
/// processes that start together never see half a store.
const MARKER: &str = "firn-store-v";

/// What compilations leave free on the disk.
const SPACE_TO_SPARE: u64 = 4 << 20;

/// The size of a file that is deleted when others have filled the disk, so that `forget` and `gc` can still write.
const RESERVE_SIZE: usize = 64 << 10;

#[derive(Clone)]
pub(crate) struct Folder(PathBuf);

impl Folder {
    /// Checks the folder, and gives the oldest format that it is marked with. If `create` is set, one that is missing
    /// or empty becomes a store.
    pub fn recognize(path: &Path, create: bool) -> Result<(Folder, u32)> {
        if create {
            fs::create_dir_all(path).map_err(|error| not_a_folder(path, error))?;
        }
        let folder = Folder(std::path::absolute(path).at(path)?);
        let list = || list(path).map_err(|error| not_a_folder(path, error));
        // A listing that runs while another process creates the store may see its later files and miss the marker.
        let is_empty = list()?.is_empty();
        let versions = Vec::from_iter(list()?.iter().filter_map(|name| name.strip_prefix(MARKER)?.parse::<u32>().ok()));
        match versions.iter().copied().min().zip(versions.iter().copied().max()) {
            Some((_, version)) if version > FORMAT_VERSION => Err(Error::NewerFormat { path: path.into(), version }),
            Some((oldest, _)) => Ok((folder, oldest)),
            None if !is_empty => Err(Error::NotAStore(path.into())),
            None if !create => Err(Error::NoStore(path.into())),
            None => File::create(folder.marker(FORMAT_VERSION)).map(|_| (folder, FORMAT_VERSION)).at(path),
        }
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn marker(&self, version: u32) -> PathBuf {
        self.0.join(format!("{MARKER}{version}"))
    }

    pub fn journals(&self) -> PathBuf {
        self.0.join("journal")
    }

    pub fn databases(&self) -> PathBuf {
        self.0.join("sealed")
    }

    pub fn index(&self) -> PathBuf {
        self.0.join("index")
    }

    /// Holds what is being built or deleted. It belongs to whoever has the maintenance lock, who empties it first.
    pub fn scratch(&self) -> PathBuf {
        self.0.join("scratch")
    }

    /// Makes a new folder for damaged files.
    pub fn create_set_aside(&self) -> Result<PathBuf> {
        let mut names = (1_u64..).map(|number| self.0.join(format!("damaged-{number}")));
        let path = names.find(|path| !path.exists()).expect("there is no end of names");
        fs::create_dir(&path).at(&path).map(|()| path)
    }

    /// The bytes that the store takes on disk.
    pub fn size(&self) -> Result<u64> {
        size_of_tree(&self.0).at(&self.0)
    }

    /// Refuses to write this many bytes if that would all but fill the disk.
    pub fn check_space(&self, bytes: u64) -> Result<()> {
        let (needed, available) = (bytes + SPACE_TO_SPARE, self.available_space()?);
        if available < needed { Err(Error::DiskFull { path: self.0.clone(), needed, available }) } else { Ok(()) }
    }

    pub fn available_space(&self) -> Result<u64> {
        let disk = rustix::fs::statvfs(&self.0).map_err(io::Error::from).at(&self.0)?;
        Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    pub fn restore_reserve(&self) {
        let path = self.0.join("reserve");
        if !path.exists() && self.check_space(RESERVE_SIZE as u64).is_ok() {
            // The store works without it.
            fs::write(path, vec![0xff; RESERVE_SIZE]).ok();
        }
    }

    pub fn use_reserve_if_full(&self) -> Result<()> {
        if self.available_space()? < RESERVE_SIZE as u64 { remove_file(&self.0.join("reserve")) } else { Ok(()) }
    }
}

fn list(path: &Path) -> io::Result<Vec<String>> {
    fs::read_dir(path)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}

/// The sorted names in a folder that need not exist.
pub(crate) fn names_in(path: &Path) -> Result<Vec<String>> {
    let mut names = if_found(list(path)).at(path)?.unwrap_or_default();
    names.sort_unstable();
    Ok(names)
}

/// The numbers that the names in a folder start with, in order.
pub(crate) fn numbers_in(path: &Path) -> Result<Vec<u32>> {
    let mut numbers = Vec::from_iter(names_in(path)?.iter().filter_map(|name| name.split('.').next()?.parse().ok()));
    numbers.sort_unstable();
    numbers.dedup();
    Ok(numbers)
}

pub(crate) fn remove_file(path: &Path) -> Result<()> {
    if_found(fs::remove_file(path)).map(drop).at(path)
}

pub(crate) fn remove_tree(path: &Path) -> Result<()> {
    if_found(fs::remove_dir_all(path)).map(drop).at(path)
}

/// Makes a file, or the names in a folder, survive a power failure.
pub(crate) fn sync(path: &Path) -> Result<()> {
    if_found(File::open(path).and_then(|file| file.sync_all())).map(drop).at(path)
}

/// Gives a file or a folder a second name, so that it outlives the first.
pub(crate) fn link_tree(from: &Path, to: &Path) -> Result<()> {
    if !from.is_dir() {
        return if_found(fs::hard_link(from, to).or_else(|_| fs::copy(from, to).map(drop))).map(drop).at(to);
    }
    fs::create_dir_all(to).at(to)?;
    names_in(from)?.iter().try_for_each(|name| link_tree(&from.join(name), &to.join(name)))
}

fn not_a_folder(path: &Path, source: io::Error) -> Error {
    match source.kind() {
        ErrorKind::NotFound => Error::NoStore(path.into()),
        ErrorKind::NotADirectory | ErrorKind::AlreadyExists => Error::NotAStore(path.into()),
        _ => Error::Io { path: path.into(), source },
    }
}

/// Counts blocks, as `du` does. Other processes may delete files meanwhile.
fn size_of_tree(path: &Path) -> io::Result<u64> {
    let Some(metadata) = if_found(fs::symlink_metadata(path))? else { return Ok(0) };
    let names = if metadata.is_dir() { if_found(list(path))?.unwrap_or_default() } else { Vec::new() };
    names.iter().try_fold(metadata.blocks() * 512, |sum, name| Ok(sum + size_of_tree(&path.join(name))?))
}
