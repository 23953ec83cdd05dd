//! Finds records by key.
//!
//! The index is a log-structured merge tree: a few tables that never change, each of the records between two positions,
//! and each at least twice as large as all later ones together. It holds nothing that the records do not, so a table
//! that is lost or damaged costs only the time to read them.

mod table;

use std::{
    fs::{self, File},
    ops::RangeInclusive,
    sync::Arc,
};

pub(crate) use self::table::SIZE_PER_KEY;
use self::table::Table;
use crate::{
    error::{At, Result, if_found, unless_damaged},
    folder::{Folder, names_in, remove_file, sync},
    key::Key,
    record::{Location, Position},
};

pub(crate) type Entry = (Key, Location);
pub(crate) type Entries<'a> = Box<dyn Iterator<Item = Result<Entry>> + 'a>;

/// While a file of this name is among the tables, they may list records that a collection has removed.
const COLLECTING: &str = "collecting";

/// The tables that cover the store's history from its start without a gap.
#[derive(Clone, Default)]
pub(crate) struct Index {
    /// The oldest first.
    tables: Vec<(Name, Arc<Table>)>,
    /// The names that were in the folder.
    listing: Vec<String>,
}

/// What the name of a table's file says.
#[derive(Clone, Copy, PartialEq)]
struct Name {
    from: Position,
    to: Position,
    entries: u64,
}

impl Index {
    pub fn open(folder: &Folder) -> Result<Index> {
        Index::default().reopen(folder)
    }

    /// The index as it is now. A table with the name of one of this index's is taken to be the same.
    pub fn reopen(&self, folder: &Folder) -> Result<Index> {
        'listing: loop {
            let mut index = Index::without_tables(folder)?;
            let names = Vec::from_iter(index.listing.iter().filter_map(|name| Name::parse(name)));
            while let Some(&name) =
                names.iter().filter(|it| it.from == index.end() && it.to > it.from).max_by_key(|it| it.to)
            {
                if let Some(open) = self.tables.iter().find(|(own, _)| *own == name) {
                    index.tables.push(open.clone());
                    continue;
                }
                let path = folder.index().join(name.to_string());
                let Some(file) = if_found(File::open(&path)).at(&path)? else {
                    // Another process has merged it into a new one.
                    if index.is_current(folder)? { break } else { continue 'listing }
                };
                let Some(table) = unless_damaged(Table::new(path, file, name.entries))? else { break };
                index.tables.push((name, Arc::new(table)));
            }
            return Ok(index);
        }
    }

    pub fn without_tables(folder: &Folder) -> Result<Index> {
        Ok(Index { tables: Vec::new(), listing: names_in(&folder.index())? })
    }

    /// Whether nobody has changed the index since it was opened.
    pub fn is_current(&self, folder: &Folder) -> Result<bool> {
        Ok(names_in(&folder.index())? == self.listing)
    }

    pub fn is_collecting(&self) -> bool {
        self.listing.iter().any(|name| name == COLLECTING)
    }

    /// The position up to which it lists the records.
    pub fn end(&self) -> Position {
        self.tables.last().map_or(Position::default(), |(name, _)| name.to)
    }

    pub fn get(&self, key: Key) -> Result<Option<Location>> {
        self.tables.iter().rev().find_map(|(_, table)| table.get(key).transpose()).transpose()
    }

    /// The newest entry under each of these keys, in order. `newer` are sorted entries that no table has yet.
    pub fn range<'a>(&'a self, keys: RangeInclusive<Key>, newer: Entries<'a>) -> Entries<'a> {
        merge(&self.tables, keys, newer)
    }

    pub fn check_upper_levels(&self) -> Result<()> {
        self.tables.iter().try_for_each(|(_, table)| table.check_upper_levels())
    }

    /// Adds the sorted entries from the index's end up to a position. The caller has the maintenance lock.
    pub fn extend(&self, folder: &Folder, to: Position, entries: impl ExactSizeIterator<Item = Entry>) -> Result<()> {
        let (mut kept, mut at_most, mut from) = (self.tables.len(), entries.len() as u64, self.end());
        while let Some((name, _)) = self.tables[..kept].last().filter(|(name, _)| name.entries < 2 * at_most.max(1)) {
            (kept, at_most, from) = (kept - 1, at_most + name.entries, name.from);
        }
        let (kept, merged) = self.tables.split_at(kept);
        let name = write(folder, from, to, at_most, merge(merged, Key::ALL, Box::new(entries.map(Ok))))?;
        install(folder, name)?;
        let needed = Vec::from_iter(kept.iter().map(|(name, _)| *name).chain([name]).map(|name| name.to_string()));
        remove_tables(folder, |name| !needed.iter().any(|it| it == name))
    }
}

/// Tells writers to rely on no record that is older than the current journal, until the index is replaced.
///
/// Gives false if an earlier collection was killed, and has left them told.
pub(crate) fn begin_collection(folder: &Folder) -> Result<bool> {
    let marker = folder.index().join(COLLECTING);
    let is_new = !marker.exists();
    fs::create_dir_all(folder.index()).and_then(|()| File::create(&marker)).at(&marker)?;
    sync(&folder.index()).map(|()| is_new)
}

/// For when the index lists nothing that has been removed.
pub(crate) fn end_collection(folder: &Folder) -> Result<()> {
    remove_file(&folder.index().join(COLLECTING))
}

/// Makes these sorted entries the whole index up to a position. The caller has the maintenance lock.
pub(crate) fn replace(folder: &Folder, to: Position, count: u64, entries: impl Iterator<Item = Entry>) -> Result<()> {
    if folder.check_space(count * SIZE_PER_KEY).is_err() {
        remove_tables(folder, |_| true)?;
    }
    let written = write(folder, Position::default(), to, count, entries.map(Ok));
    remove_tables(folder, |_| true)?;
    match written {
        // The store works without an index, and gets one again when there is room.
        Err(error) if error.is_out_of_space() => {}
        name => install(folder, name?)?,
    }
    sync(&folder.index()).and_then(|()| end_collection(folder))
}

const NEW_TABLE: &str = "table";

fn write(
    folder: &Folder,
    from: Position,
    to: Position,
    at_most: u64,
    entries: impl Iterator<Item = Result<Entry>>,
) -> Result<Name> {
    let path = folder.scratch().join(NEW_TABLE);
    [folder.scratch(), folder.index()].iter().try_for_each(|path| fs::create_dir_all(path).at(path))?;
    let entries = table::write(&path, at_most, entries).inspect_err(|_| _ = fs::remove_file(&path))?;
    Ok(Name { from, to, entries })
}

fn install(folder: &Folder, name: Name) -> Result<()> {
    let path = folder.index().join(name.to_string());
    fs::rename(folder.scratch().join(NEW_TABLE), &path).at(&path)
}

fn remove_tables(folder: &Folder, is_unwanted: impl Fn(&str) -> bool) -> Result<()> {
    let mut names = names_in(&folder.index())?.into_iter().filter(|it| Name::parse(it).is_some() && is_unwanted(it));
    names.try_for_each(|name| remove_file(&folder.index().join(name)))
}

fn merge<'a>(tables: &'a [(Name, Arc<Table>)], keys: RangeInclusive<Key>, newest: Entries<'a>) -> Entries<'a> {
    // The larger a table is, the fewer steps its entries go through.
    tables.iter().rev().fold(newest, |newer, (_, table)| {
        let (mut older, mut newer) = (table.range(keys.clone()).fuse().peekable(), newer.fuse().peekable());
        Box::new(std::iter::from_fn(move || match (older.peek(), newer.peek()) {
            (Some(Err(_)), _) | (_, None) => older.next(),
            (Some(Ok((old, _))), Some(Ok((new, _)))) if old < new => older.next(),
            (Some(Ok((old, _))), Some(Ok((new, _)))) if old == new => older.next().and(newer.next()),
            _ => newer.next(),
        }))
    })
}

impl Name {
    fn parse(text: &str) -> Option<Name> {
        let numbers: Vec<u32> = text.split(['.', '-']).map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let [from_segment, from_offset, segment, offset, entries] = numbers.try_into().ok()?;
        let from = Position { segment: from_segment, offset: from_offset };
        Some(Name { from, to: Position { segment, offset }, entries: entries.into() })
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Name { from, to, entries } = self;
        write!(f, "{}.{}-{}.{}-{entries}", from.segment, from.offset, to.segment, to.offset)
    }
}
