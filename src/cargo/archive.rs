//! Reads and writes the `ar` archives that rlibs and static libraries are, in the GNU format.

use std::{
    fs::File,
    io::{self, Write},
    path::Path,
};

use object::{
    Object, ObjectSymbol, ReadRef,
    read::{ReadCache, archive::ArchiveFile},
};

use crate::import::is_bitcode;

const MAGIC: &[u8] = b"!<arch>\n";
const HEADER_BYTES: usize = 60;

pub struct Member {
    name: Vec<u8>,
    pub bytes: Vec<u8>,
}

/// Most archives in a link have no bitcode, and of those only the members' first bytes are read.
pub fn read_if_it_has_bitcode(path: &Path) -> io::Result<Option<Vec<Member>>> {
    let file = &ReadCache::new(File::open(path)?);
    // A `.a` may also be a linker script.
    if file.read_bytes_at(0, MAGIC.len() as u64) != Ok(MAGIC) {
        return Ok(None);
    }
    let read = || {
        let members = ArchiveFile::parse(file)?.members().collect::<Result<Vec<_>, _>>()?;
        if !members.iter().any(|member| file.read_bytes_at(member.file_range().0, 4).is_ok_and(is_bitcode)) {
            return Ok(None);
        }
        let copies = members.iter().map(|it| Ok(Member { name: it.name().into(), bytes: it.data(file)?.into() }));
        copies.collect::<object::Result<_>>().map(Some)
    };
    read().map_err(io::Error::other)
}

/// With the index of symbols that linkers need, and without dates or owners.
pub fn write(members: &[Member]) -> io::Result<Vec<u8>> {
    let (mut names, mut name_offsets) = (Vec::new(), Vec::new());
    for member in members {
        name_offsets.push(names.len());
        names.extend([&member.name[..], b"/\n"].concat());
    }
    let symbols = Vec::from_iter(members.iter().map(|member| defined_symbols(&member.bytes)));
    let (count, strings) = (symbols.iter().map(Vec::len).sum::<usize>(), symbols.iter().flatten());
    let strings = Vec::from_iter(strings.flat_map(|name| name.iter().copied().chain([0])));

    let size = |bytes: usize| HEADER_BYTES + bytes.next_multiple_of(2);
    let word = |number: usize| u32::try_from(number).map(u32::to_be_bytes).map_err(|_| io::ErrorKind::FileTooLarge);
    let mut offset = MAGIC.len() + size(4 + 4 * count + strings.len()) + size(names.len());
    let mut index = word(count)?.to_vec();
    for (member, symbols) in members.iter().zip(&symbols) {
        index.extend(word(offset)?.repeat(symbols.len()));
        offset += size(member.bytes.len());
    }
    index.extend(strings);

    let mut archive = Vec::with_capacity(offset);
    archive.extend(MAGIC);
    append(&mut archive, "/", &index)?;
    append(&mut archive, "//", &names)?;
    for (member, name) in members.iter().zip(name_offsets) {
        append(&mut archive, &format!("/{name}"), &member.bytes)?;
    }
    Ok(archive)
}

fn append(archive: &mut Vec<u8>, name: &str, bytes: &[u8]) -> io::Result<()> {
    writeln!(archive, "{name:16}{:<12}{:<6}{:<6}{:<8}{:<10}`", 0, 0, 0, 644, bytes.len())?;
    archive.extend(bytes);
    archive.resize(archive.len().next_multiple_of(2), b'\n');
    Ok(())
}

fn defined_symbols(member: &[u8]) -> Vec<&[u8]> {
    let Ok(object) = object::File::parse(member) else { return Vec::new() };
    let defined = object.symbols().filter(|symbol| symbol.is_global() && !symbol.is_undefined());
    defined.filter_map(|symbol| symbol.name_bytes().ok()).collect()
}
