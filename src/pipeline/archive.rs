//! Files that hold several units: `ar` and `tar` archives, and bitcode with several modules.
//!
//! Each is treated as a folder. A member's path is that of its archive and then its name, as in `libm.a/sin.o`, and a
//! module's is that of its file and then its number, as in `both.bc/1.bc`.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, BufReader, Seek},
    ops::Range,
    os::unix::fs::FileExt,
    path::{Component, Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::SystemTime,
};

use object::read::{ReadCache, archive::ArchiveFile};

use super::input::MOST_BYTES;
use crate::import;

const AR_ENDINGS: [&str; 2] = [".a", ".rlib"];
const TAR_ENDINGS: [&str; 6] = [".tar", ".tar.gz", ".tgz", ".tar.zst", ".tar.zstd", ".tzst"];

/// An archive whose members have been found.
pub struct Archive {
    path: PathBuf,
    /// A compressed archive is unpacked once, into a file without a name, so that members can be read in any order.
    unpacked: Option<File>,
    members: BTreeMap<PathBuf, Range<u64>>,
}

fn ends_in(path: &Path, endings: &[&str]) -> bool {
    let name = path.as_os_str().as_encoded_bytes().to_ascii_lowercase();
    endings.iter().any(|ending| name.ends_with(ending.as_bytes()))
}

/// Whether a file has the name of an archive.
pub fn is_archive(path: &Path) -> bool {
    ends_in(path, &AR_ENDINGS) || ends_in(path, &TAR_ENDINGS)
}

/// The file that holds a member or a module. Any other path stands for itself.
pub fn file_of(path: &Path) -> &Path {
    path.ancestors().find(|ancestor| ancestor.exists()).filter(|ancestor| ancestor.is_file()).unwrap_or(path)
}

/// The path of a module within a file that has several. They are counted from 0.
pub fn module_path(file: &Path, number: usize) -> PathBuf {
    file.join(format!("{number}.bc"))
}

/// Reads a member or a module.
pub fn read_within(path: &Path) -> io::Result<Vec<u8>> {
    let (file, missing) = (file_of(path), || io::Error::new(io::ErrorKind::NotFound, "there is no such member"));
    let holder = path.parent().ok_or_else(missing)?;
    let bitcode = if is_archive(file) {
        let archive = Archive::open(file)?;
        let member = |path: &Path| archive.read(path.strip_prefix(file).ok()?);
        match member(path) {
            Some(bytes) => return bytes,
            None => member(holder).ok_or_else(missing)??,
        }
    } else {
        fs::read(holder)?
    };
    let mut modules = import::separate_modules(&bitcode).map_err(io::Error::other)?.enumerate();
    modules
        .find(|&(number, _)| module_path(holder, number) == path)
        .map(|(_, module)| module.to_file())
        .ok_or_else(missing)
}

impl Archive {
    /// Each version of a file is opened once in a process.
    pub fn open(path: &Path) -> io::Result<Arc<Archive>> {
        type Version = (u64, SystemTime);
        static OPENED: Mutex<BTreeMap<PathBuf, (Version, Arc<Archive>)>> = Mutex::new(BTreeMap::new());
        let metadata = fs::metadata(path)?;
        let (version, mut opened) =
            ((metadata.len(), metadata.modified()?), OPENED.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some((_, archive)) = opened.get(path).filter(|(known, _)| *known == version) {
            return Ok(archive.clone());
        }
        let mut archive = Archive { path: path.into(), unpacked: None, members: BTreeMap::new() };
        let listed = if ends_in(path, &AR_ENDINGS) { archive.list_ar() } else { archive.list_tar() };
        listed.map_err(|error| io::Error::new(error.kind(), format!("cannot read the archive: {error}")))?;
        let archive = Arc::new(archive);
        opened.insert(path.into(), (version, archive.clone()));
        Ok(archive)
    }

    pub fn names(&self) -> impl Iterator<Item = &Path> {
        self.members.keys().map(PathBuf::as_path)
    }

    /// `None` if there is no such member.
    pub fn read(&self, name: &Path) -> Option<io::Result<Vec<u8>>> {
        let &Range { start, end } = self.members.get(name)?;
        let mut bytes = vec![0; (end - start).min(MOST_BYTES) as usize];
        let read = match &self.unpacked {
            Some(file) => file.read_exact_at(&mut bytes, start),
            None => File::open(&self.path).and_then(|file| file.read_exact_at(&mut bytes, start)),
        };
        Some(read.map(|()| bytes))
    }

    /// An `ar` archive may have several members of one name. The later ones go into the folders `2`, `3` and so on.
    fn list_ar(&mut self) -> io::Result<()> {
        let (file, length) = (ReadCache::new(File::open(&self.path)?), fs::metadata(&self.path)?.len());
        let archive = ArchiveFile::parse(&file).map_err(io::Error::other)?;
        if archive.is_thin() {
            return Err(io::Error::other("it is thin, and only lists other files; name those instead"));
        }
        let mut copies = BTreeMap::new();
        for member in archive.members() {
            let member = member.map_err(io::Error::other)?;
            let name = within_folder(Path::new(&*String::from_utf8_lossy(member.name())));
            let copy = *copies.entry(name.clone()).and_modify(|copies| *copies += 1).or_insert(1);
            let name = if copy == 1 { name } else { Path::new(&copy.to_string()).join(name) };
            self.add(name, member.file_range(), length)?;
        }
        Ok(())
    }

    /// As when it is unpacked, a later member replaces an earlier one of the same name.
    fn list_tar(&mut self) -> io::Result<()> {
        let file = File::open(&self.path)?;
        self.unpacked = (!ends_in(&self.path, &[".tar"])).then(|| unpack(&file, &self.path)).transpose()?;
        let file = self.unpacked.as_ref().map_or(Ok(file), File::try_clone)?;
        let length = file.metadata()?.len();
        for entry in tar::Archive::new(file).entries_with_seek()? {
            let entry = entry?;
            let (name, kind) = (within_folder(&entry.path()?), entry.header().entry_type());
            if kind.is_file() {
                self.add(name, (entry.raw_file_position(), entry.size()), length)?;
            } else if let Some(original) = entry.link_name()?.filter(|_| kind.is_hard_link()) {
                let range = self.members.get(&within_folder(&original)).cloned();
                self.members.extend(range.map(|range| (name, range)));
            }
        }
        Ok(())
    }

    fn add(&mut self, name: PathBuf, (start, size): (u64, u64), length: u64) -> io::Result<()> {
        let end = start.checked_add(size).filter(|&end| end <= length);
        self.members.insert(name, start..end.ok_or_else(|| io::Error::other("it is truncated"))?);
        Ok(())
    }
}

/// A member's name, such that it cannot lead out of the archive.
fn within_folder(name: &Path) -> PathBuf {
    name.components().filter(|part| matches!(part, Component::Normal(_))).collect()
}

fn unpack(file: &File, path: &Path) -> io::Result<File> {
    let (packed, mut unpacked) = (BufReader::new(file), tempfile::tempfile()?);
    if ends_in(path, &["gz"]) {
        io::copy(&mut flate2::bufread::MultiGzDecoder::new(packed), &mut unpacked)?;
    } else {
        io::copy(&mut zstd::Decoder::with_buffer(packed)?, &mut unpacked)?;
    }
    unpacked.rewind().map(|()| unpacked)
}
