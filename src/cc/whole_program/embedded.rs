//! The module at the end of an object: compressed, and followed by its length and a mark.
//!
//! It lies outside every section. A tool that rewrites the object, such as `objcopy` or `ld -r`, drops it, so a module
//! never stands for code that has been changed since.

use std::{
    ffi::OsStr,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use firn_schema::{Linkage, Settings, Symbol};
use hashbrown::HashMap;
use object::read::archive::ArchiveFile;
use rkyv::{rancor, util::AlignedVec};

use crate::{import::Module, pipeline::Input};

const MARK: &[u8; 8] = b"FirnLTO1";

#[derive(rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub struct Embedded {
    pub name: String,
    pub text: Vec<u8>,
    pub settings: Settings,
}

/// Appends an object's module, if it is worth compiling again and would mean the same within a whole program. Assembly
/// at the top level may name anything, and which weak definition prevails depends on the order of the objects.
pub fn embed(object: &mut Vec<u8>, input: &Input, settings: &Settings) {
    let is_weak = |symbol: &Symbol| matches!(symbol.traits.linkage, Linkage::Weak | Linkage::LinkOnce);
    let is_movable =
        |module: Module| module.unit().assembly.trim().is_empty() && !module.unit().symbols.iter().any(is_weak);
    if settings.level == 0 || !Module::parse(&input.text).is_ok_and(is_movable) {
        return;
    }
    let embedded = Embedded { name: input.name.clone(), text: input.text.clone(), settings: settings.clone() };
    let bytes = rkyv::to_bytes::<rancor::Panic>(&embedded).unwrap_or_else(|never| match never {});
    if let Ok(packed) = compress(&bytes) {
        object.extend([&packed[..], &(packed.len() as u64).to_le_bytes(), MARK].concat());
    }
}

fn compress(bytes: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut compressor = zstd::bulk::Compressor::new(1)?;
    compressor.include_checksum(true)?;
    compressor.compress(bytes)
}

fn extract(object: &[u8]) -> Option<Embedded> {
    let (rest, length) = object.strip_suffix(MARK)?.split_last_chunk()?;
    let packed = rest.get(rest.len().checked_sub(u64::from_le_bytes(*length).try_into().ok()?)?..)?;
    let mut bytes = AlignedVec::<16>::new();
    zstd::stream::copy_decode(packed, &mut bytes).ok()?;
    rkyv::from_bytes::<_, rancor::Failure>(&bytes).ok()
}

/// Finds the modules of the files that a linker names, and reads each archive once.
#[derive(Default)]
pub struct Finder {
    archives: HashMap<PathBuf, Vec<u8>>,
}

impl Finder {
    /// `None` for an object that has none, which is then linked as it is.
    pub fn find(&mut self, file: &OsStr) -> Option<Embedded> {
        if Path::new(file).is_file() {
            return Path::new(file).extension().is_some_and(|it| it == "o").then(|| extract(&fs::read(file).ok()?))?;
        }
        let whole = file.as_bytes().strip_suffix(b")")?;
        let (path, name) = whole.split_at(whole.iter().rposition(|&byte| byte == b'(')?);
        let (path, name) = (Path::new(OsStr::from_bytes(path)), &name[1..]);
        let bytes = &**self.archives.entry(path.into()).or_insert_with(|| fs::read(path).unwrap_or_default());
        let archive = ArchiveFile::parse(bytes).ok()?;
        if archive.is_thin() {
            return extract(&fs::read(path.parent()?.join(OsStr::from_bytes(name))).ok()?);
        }
        // Of two members with one name, the map does not say which is meant.
        let mut members = archive.members().flatten().filter(|member| member.name() == name);
        extract(members.next().filter(|_| members.next().is_none())?.data(bytes).ok()?)
    }
}
