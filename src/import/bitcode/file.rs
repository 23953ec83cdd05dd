//! Finds the modules in a file: plain bitcode, bitcode in a wrapper, or an ELF object with a `.llvmbc` section.

use std::ops::RangeInclusive;

use object::{Object, ObjectSection};

use super::{
    codes::{block, identification},
    damaged,
    stream::{Block, SharedAbbreviations, characters},
};
use crate::import::{
    error::{Checked, printable},
    lexer::decimal,
};

const MAGIC: &[u8] = b"BC\xC0\xDE";
const WRAPPER_MAGIC: &[u8] = b"\xDE\xC0\x17\x0B";
const ELF_MAGIC: &[u8] = b"\x7FELF";

/// The major versions of LLVM whose bitcode Firn reads.
const VERSIONS: RangeInclusive<u64> = 14..=23;

/// Whether a file that begins so is bitcode, which a linker would hand to LLVM.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(WRAPPER_MAGIC)
}

/// Whether it is bitcode, or an object with some in it.
pub fn holds_bitcode(bytes: &[u8]) -> bool {
    is_bitcode(bytes) || matches!(bitcode_in(bytes), Ok(Some(_)))
}

/// Whether it is one module of bitcode, from a version of LLVM that Firn knows.
pub fn is_readable_bitcode(bytes: &[u8]) -> bool {
    only_module(bytes).is_ok()
}

/// An outermost block, and all its bytes.
type Whole<'b> = (Block<'b>, &'b [u8]);

/// The blocks that make up one module.
pub struct ModuleBlocks<'b> {
    identification: Option<Whole<'b>>,
    module: Whole<'b>,
    /// Several modules may share the one that follows them.
    strings: Option<Whole<'b>>,
}

/// The modules of a file. There are none in text, or in an object without bitcode.
pub fn separate_modules(bytes: &[u8]) -> Checked<impl ExactSizeIterator<Item = ModuleBlocks<'_>>> {
    Ok(bitcode_in(bytes)?.map(modules).transpose()?.unwrap_or_default().into_iter())
}

/// Whether a file is plain bitcode with one module. It reads only the eight bytes that begin each outermost block.
pub fn is_single_module(read_at: impl Fn(u64) -> Option<[u8; 8]>) -> bool {
    let (mut position, mut modules) = (MAGIC.len() as u64, 0);
    while let Some(header) = read_at(position) {
        let Some((id, length)) = Block::outermost_header(&header) else { return false };
        (position, modules) = (position + length, modules + u32::from(id == block::MODULE));
    }
    modules == 1 && read_at(0).is_some_and(|first| first.starts_with(MAGIC))
}

/// The module block and the string table of a file's only module.
pub fn only_module(bytes: &[u8]) -> Checked<(Block<'_>, &[u8])> {
    let bitcode = bitcode_in(bytes)?.unwrap_or_default();
    match &modules(bitcode)?[..] {
        [only] => only.checked(),
        all => Err(format!("this file holds {} modules; `firn batch` compiles each to an object", all.len())),
    }
}

fn bitcode_in(bytes: &[u8]) -> Checked<Option<&[u8]>> {
    if !bytes.starts_with(ELF_MAGIC) {
        return is_bitcode(bytes).then(|| unwrapped(bytes)).transpose();
    }
    let unreadable = |error: object::Error| format!("this is an ELF object that cannot be read: {error}");
    let object = object::File::parse(bytes).map_err(unreadable)?;
    // The second is what `-ffat-lto-objects` writes. With `-fembed-bitcode=marker` the first is there, but empty.
    let section = object.section_by_name(".llvmbc").or_else(|| object.section_by_name(".llvm.lto"));
    let contents = section.map(|section| section.data()).transpose().map_err(unreadable)?;
    contents.filter(|contents| is_bitcode(contents)).map(unwrapped).transpose()
}

fn unwrapped(bytes: &[u8]) -> Checked<&[u8]> {
    let Some(header) = bytes.strip_prefix(WRAPPER_MAGIC) else { return Ok(bytes) };
    let word = |index| header.as_chunks().0.get(index).map(|&word: &[u8; 4]| u32::from_le_bytes(word) as usize);
    let inner = word(1).zip(word(2)).and_then(|(offset, size)| bytes.get(offset..offset + size));
    inner.filter(|inner| inner.starts_with(MAGIC)).ok_or_else(|| damaged("its wrapper does not hold bitcode"))
}

/// A linker joins the sections of its inputs, so further files may follow the first.
fn modules(mut rest: &[u8]) -> Checked<Vec<ModuleBlocks<'_>>> {
    let (mut modules, mut identification) = (Vec::<ModuleBlocks>::new(), None);
    loop {
        rest = &rest[rest.iter().take_while(|&&byte| byte == 0).count()..];
        rest = rest.strip_prefix(MAGIC).unwrap_or(rest);
        // Archivers pad their members.
        if rest.len() < 8 {
            break;
        }
        let (block, length) = Block::outermost(rest)?.ok_or_else(|| damaged("something that is no block follows"))?;
        let whole = (block, rest.split_off(..length).expect("the block is within the bytes"));
        match block.id {
            block::IDENTIFICATION => identification = Some(whole),
            block::MODULE => {
                modules.push(ModuleBlocks { identification: identification.take(), module: whole, strings: None });
            }
            block::STRING_TABLE => {
                modules.iter_mut().rev().take_while(|it| it.strings.is_none()).for_each(|it| it.strings = Some(whole));
            }
            _ => {}
        }
    }
    if modules.is_empty() { Err("the bitcode holds no module; it may be truncated".into()) } else { Ok(modules) }
}

impl<'b> ModuleBlocks<'b> {
    /// The module as a bitcode file of its own.
    pub fn to_file(&self) -> Vec<u8> {
        let blocks = [self.identification, Some(self.module), self.strings].into_iter().flatten();
        Vec::from_iter([MAGIC].into_iter().chain(blocks.map(|(_, bytes)| bytes))).concat()
    }

    fn checked(&self) -> Checked<(Block<'b>, &'b [u8])> {
        let none = SharedAbbreviations::default();
        let (identification, _) = self.identification.ok_or_else(|| wrong_version("an LLVM before 3.8"))?;
        identification.for_each_record(&none, |record| match (record.code, &record.fields[..]) {
            (identification::PRODUCER, name) => check_producer(&characters(name)),
            (identification::EPOCH, &[epoch, ..]) if epoch != 0 => Err(wrong_version("a later LLVM")),
            _ => Ok(()),
        })?;
        let (table, _) = self.strings.ok_or("the bitcode has no string table; it may be truncated")?;
        let mut strings: &[u8] = &[];
        table.for_each_record(&none, |record| {
            strings = record.blob;
            Ok(())
        })?;
        Ok((self.module.0, strings))
    }
}

/// Another version may give old records a new meaning. A producer that states no version of LLVM is taken on trust.
fn check_producer(name: &[u8]) -> Checked<()> {
    let version = name.strip_prefix(b"LLVM").unwrap_or_default();
    match version.split(|&byte| byte == b'.').next().and_then(decimal) {
        Some(major) if !VERSIONS.contains(&major) => {
            Err(wrong_version(&format!("LLVM {}", printable(&version[..version.len().min(80)]))))
        }
        _ => Ok(()),
    }
}

fn wrong_version(producer: &str) -> String {
    format!("this bitcode is from {producer}; Firn reads that of LLVM {} to {}", VERSIONS.start(), VERSIONS.end())
}
