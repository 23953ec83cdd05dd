//! The lines of source that a function came from, read from the files as they are now.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use serde::Serialize;

use crate::inspect::{History, source::Position};

/// Line tables can name any file, and a page is for passing on. So only what is named like source is read.
const EXTENSIONS: [&str; 13] = ["c", "h", "cc", "cpp", "cxx", "c++", "hh", "hpp", "hxx", "inc", "inl", "tcc", "rs"];
const MOST_BYTES: u64 = 1 << 24;
const MOST_ROWS: usize = 600;
/// Lines that have no code are shown within this distance of one that has.
const CONTEXT: u32 = 3;

/// In the order of their positions. A line of a file that cannot be read has no text.
#[derive(Serialize)]
pub struct Excerpt(Vec<(Position, String)>);

/// The files that have been read.
#[derive(Default)]
pub struct Sources(BTreeMap<PathBuf, Vec<String>>);

impl Sources {
    pub fn excerpt(&mut self, history: &History, positions: impl Iterator<Item = Position>) -> Excerpt {
        let debug = history.layers().first().and_then(|layer| layer.symbols.unit.debug.as_ref());
        let folder = Path::new(debug.map_or("", |debug| &debug.directory));
        let mut rows = BTreeMap::new();
        for Position { file, line } in BTreeSet::from_iter(positions) {
            let lines = self.0.entry(folder.join(&file)).or_insert_with_key(|path| read(path).unwrap_or_default());
            for near in line.saturating_sub(CONTEXT).max(1)..=line.saturating_add(CONTEXT) {
                let text = lines.get(near as usize - 1).cloned().or((near == line).then(String::new));
                rows.extend(text.map(|text| (Position { file: file.clone(), line: near }, text)));
            }
        }
        Excerpt(rows.into_iter().take(MOST_ROWS).collect())
    }
}

impl Excerpt {
    pub fn row_of(&self, position: &Position) -> Option<usize> {
        self.0.binary_search_by(|row| row.0.cmp(position)).ok()
    }
}

fn read(path: &Path) -> Option<Vec<String>> {
    let path = path
        .canonicalize()
        .ok()
        .filter(|it| it.extension().is_some_and(|it| EXTENSIONS.iter().any(|&known| it == known)))?;
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= MOST_BYTES)?;
    Some(String::from_utf8_lossy(&fs::read(path).ok()?).lines().map(String::from).collect())
}
