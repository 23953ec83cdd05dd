//! Reads keys and values out of a database that sled cannot open whole, and changes none of its files.
//!
//! Each leaf of sled's trees is rebuilt from its latest message that is sound and the changes after that. So damage
//! costs what was written at that place, and not the rest of the log. What comes out may be incomplete or out of date,
//! which the checksums of the records and a survey then find.

use std::{collections::BTreeMap, path::Path};

use hashbrown::HashMap;

use crate::{
    error::Result,
    log::{Cursor, Kind, Log, Message, SEGMENT_SIZE, messages},
};

/// Where a message is. Sorts in the order of writing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    segment: u64,
    offset: u64,
    length: usize,
}

/// A leaf of one of sled's trees.
struct Leaf {
    /// What all its keys start with. Messages leave it out.
    prefix: Vec<u8>,
    entries: BTreeMap<Vec<u8>, Vec<u8>>,
}

/// Hands every key and value to `visit`, of whichever tree. If a key comes twice, the later value is the newer.
pub(crate) fn each_entry(database: &Path, mut visit: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> {
    let log = Log::open(database)?;
    for history in histories(&log)? {
        let mut leaf = None;
        for Place { offset, length, .. } in history {
            let bytes = log.read(offset, length)?;
            let Some(message) = Message::parse(&bytes, 0) else { continue };
            let Ok(Some(contents)) = log.contents(&message) else { continue };
            match (message.kind, &mut leaf) {
                (Kind::Node, _) => leaf = Leaf::parse(Cursor(&contents)),
                (Kind::Link, Some(leaf)) => _ = leaf.apply(Cursor(&contents)),
                _ => {}
            }
        }
        leaf.iter().flat_map(|leaf| &leaf.entries).try_for_each(|(key, value)| visit(key, value))?;
    }
    Ok(())
}

/// For each page in use, its last whole node and the changes since. The oldest node comes first.
fn histories(log: &Log) -> Result<Vec<Vec<Place>>> {
    let mut found = Vec::new();
    for base in log.offsets() {
        let bytes = log.read(base, SEGMENT_SIZE)?;
        for message in messages(&bytes, 0).filter(|message| matches!(log.contents(message), Ok(Some(_)))) {
            let Message { segment, start, end, page, kind, .. } = message;
            found.push((Place { segment, offset: base + start as u64, length: end - start }, page, kind));
        }
    }
    found.sort_unstable_by_key(|&(place, ..)| place);
    let mut pages: HashMap<u64, Vec<Place>> = HashMap::new();
    for (place, page, kind) in found {
        match kind {
            Kind::Node => _ = pages.insert(page, vec![place]),
            Kind::Link => _ = pages.entry(page).and_modify(|history| history.push(place)),
            Kind::Free => _ = pages.remove(&page),
            Kind::Cap | Kind::Other => {}
        }
    }
    let mut histories = Vec::from_iter(pages.into_values());
    histories.sort_unstable();
    Ok(histories)
}

impl Leaf {
    /// Gives `None` for an inner node.
    fn parse(mut node: Cursor) -> Option<Leaf> {
        let (_next, _merging_child, _is_merging) = (node.number()?, node.number()?, node.byte()?);
        let (prefix_length, lowest, _highest) = (node.byte()?, node.bytes()?, node.bytes()?);
        let prefix = lowest.get(..prefix_length.into())?;
        let (0, count) = (node.byte()?, node.number()?) else { return None };
        let keys: Vec<_> = (0..count).map(|_| Some([prefix, node.bytes()?].concat())).collect::<Option<_>>()?;
        let entries = keys.into_iter().map(|key| Some((key, node.bytes()?.to_vec()))).collect::<Option<_>>()?;
        Some(Leaf { prefix: prefix.into(), entries })
    }

    fn apply(&mut self, mut link: Cursor) -> Option<()> {
        const SET: u8 = 0;
        const DELETE: u8 = 1;
        let (change, key) = (link.byte()?, [&self.prefix, link.bytes()?].concat());
        match change {
            SET => self.entries.insert(key, link.bytes()?.to_vec()),
            DELETE => self.entries.remove(&key),
            _ => None,
        };
        Some(())
    }
}
