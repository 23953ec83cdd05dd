//! What a linker did, from the cross-reference table in its map and the dynamic symbols of its output.

use std::{ffi::OsString, os::unix::ffi::OsStringExt};

use indexmap::IndexSet;
use object::{Object, ObjectSymbol};

pub struct Survey {
    /// The files that it took. An archive's member is `ARCHIVE(MEMBER)`.
    pub files: IndexSet<OsString>,
    /// Each global symbol with the files that define or use it, a definition first.
    pub symbols: Vec<(String, Vec<usize>)>,
    /// The definitions that the dynamic linker can see.
    pub exports: Vec<String>,
}

impl Survey {
    /// GNU ld, gold and lld give a line to each symbol and its first file, and an indented line to each further file.
    pub fn read(map: &[u8], output: &[u8]) -> Option<Survey> {
        let mut lines = map.split(|&byte| byte == b'\n').skip_while(|line| *line != b"Cross Reference Table");
        lines.find(|line| line.starts_with(b"Symbol"))?;
        let (mut files, mut symbols) = (IndexSet::new(), Vec::<(String, Vec<usize>)>::new());
        for line in lines.take_while(|line| !line.is_empty()) {
            let (name, file) = line.split_at(line.iter().position(|&byte| byte == b' ').unwrap_or(line.len()));
            if !name.is_empty() {
                let unversioned = name.split(|&byte| byte == b'@').next()?;
                symbols.push((String::from_utf8_lossy(unversioned).into(), Vec::new()));
            }
            if !file.trim_ascii().is_empty() {
                symbols.last_mut()?.1.push(files.insert_full(OsString::from_vec(file.trim_ascii().into())).0);
            }
        }
        symbols.retain(|(_, files)| !files.is_empty());
        let output = object::File::parse(output).ok()?;
        let exports = output.dynamic_symbols().filter(|symbol| !symbol.is_undefined());
        Some(Survey {
            files,
            symbols,
            exports: exports.filter_map(|symbol| Some(symbol.name().ok()?.into())).collect(),
        })
    }
}
