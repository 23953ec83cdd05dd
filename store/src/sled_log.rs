//! Reads a sled 0.34 database from its files, without opening it.
//!
//! Sled admits one process at a time, writes as it opens, and erases whatever follows a message that it cannot read.
//! This reader changes nothing, and damage costs it only the messages that are hit.
//!
//! Sled's log is a file of chunks in any order, each a header and then checksummed messages. Each leaf of its trees is
//! rebuilt from its latest whole copy and the changes after that.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::FileExt,
    path::Path,
};

use hashbrown::HashMap;

/// The size of a chunk, which sled calls a segment.
pub(crate) const CHUNK_SIZE: usize = 512 << 10;
const CHUNK_HEADER_SIZE: usize = 20;

/// The name of the log in a database's folder.
pub(crate) const LOG_FILE: &str = "db";

/// What a database holds.
#[derive(Default)]
pub(crate) struct Contents {
    /// The keys of all its trees. If a key comes twice, the later value is the newer.
    pub entries: Vec<(Vec<u8>, Value)>,
    /// Whether messages in the middle of a chunk could not be read, so that entries may be missing or out of date.
    pub has_gaps: bool,
}

#[derive(Clone)]
pub(crate) enum Value {
    InLog {
        offset: u64,
        length: u32,
    },
    /// From a message that was too large for the log, and that sled kept in a file of its own.
    FromBlob(Vec<u8>),
}

impl Value {
    pub fn len(&self) -> usize {
        match self {
            Value::InLog { length, .. } => *length as usize,
            Value::FromBlob(bytes) => bytes.len(),
        }
    }

    pub fn read(&self, log: &File) -> io::Result<Vec<u8>> {
        match self {
            Value::InLog { offset, length } => {
                let mut bytes = vec![0; *length as usize];
                log.read_exact_at(&mut bytes, *offset).map(|()| bytes)
            }
            Value::FromBlob(bytes) => Ok(bytes.clone()),
        }
    }
}

/// Reads every key of the database in this folder.
pub(crate) fn read(database: &Path) -> io::Result<Contents> {
    let mut log = File::open(database.join(LOG_FILE))?;
    let (mut changes, mut has_gaps, mut chunk) = (Vec::new(), false, Vec::with_capacity(CHUNK_SIZE));
    for base in (0..log.metadata()?.len()).step_by(CHUNK_SIZE) {
        chunk.clear();
        log.by_ref().take(CHUNK_SIZE as u64).read_to_end(&mut chunk)?;
        let mut previous = None;
        for message in messages(&chunk) {
            has_gaps |= previous.is_some_and(|(number, end)| number == message.chunk && end != message.start);
            previous = Some((message.chunk, message.end));
            let order = (message.chunk, base + message.start as u64);
            changes.extend(message.change(database, base).map(|change| (order, message.page, change)));
        }
    }
    changes.sort_unstable_by_key(|&(order, ..)| order);

    let mut leaves = HashMap::new();
    for (order, page, change) in changes {
        match change {
            Change::Replace(leaf) => _ = leaves.insert(page, (order, leaf)),
            Change::Free => _ = leaves.remove(&page),
            Change::Set(suffix, value) => {
                let Some((_, leaf)) = leaves.get_mut(&page) else { continue };
                let key = [&leaf.prefix[..], &suffix].concat();
                match value {
                    Some(value) => leaf.entries.insert(key, value),
                    None => leaf.entries.remove(&key),
                };
            }
        }
    }
    let mut leaves = Vec::from_iter(leaves.into_values());
    leaves.sort_unstable_by_key(|&(order, _)| order);
    Ok(Contents { entries: leaves.into_iter().flat_map(|(_, leaf)| leaf.entries).collect(), has_gaps })
}

/// What a message does to its page of sled's tree.
enum Change {
    Replace(Leaf),
    /// Sets or deletes the key that ends like this.
    Set(Vec<u8>, Option<Value>),
    /// The page is no leaf any more.
    Free,
}

struct Leaf {
    /// What all its keys start with. Messages leave it out.
    prefix: Vec<u8>,
    entries: BTreeMap<Vec<u8>, Value>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Node,
    Link,
    Free,
    Other,
}

/// A message with a right checksum.
struct Message<'a> {
    kind: Kind,
    page: u64,
    /// The number of the chunk that it was written to. A chunk that is used again can hold older ones' messages.
    chunk: u64,
    start: usize,
    end: usize,
    body: &'a [u8],
    /// The body only names a file that holds it.
    is_blob: bool,
}

/// The messages of a chunk, passing over whatever is none.
fn messages(chunk: &[u8]) -> impl Iterator<Item = Message<'_>> {
    let (mut start, used) = (CHUNK_HEADER_SIZE, chunk.iter().rposition(|&byte| byte != 0).unwrap_or(0));
    std::iter::from_fn(move || {
        let message = (start..used).find_map(|start| Message::parse(chunk, start))?;
        start = message.end;
        Some(message)
    })
}

impl Message<'_> {
    fn parse(chunk: &[u8], start: usize) -> Option<Message<'_>> {
        let (&checksum, checked) = chunk.get(start..)?.split_first_chunk()?;
        let mut cursor = Cursor(checked);
        let (kind, is_blob) = match cursor.byte()? {
            4 => (Kind::Free, false),
            1..=3 | 5..=7 => (Kind::Other, false),
            code @ (8 | 9) => (Kind::Node, code == 9),
            code @ (10 | 11) => (Kind::Link, code == 11),
            _ => return None,
        };
        let (length, number, page) = (cursor.number()?, cursor.number()?, cursor.number()?);
        let header = &checked[..checked.len() - cursor.0.len()];
        let body = cursor.take(length)?;
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(body);
        hasher.update(header);
        let message = Message { kind, page, chunk: number, start, end: chunk.len() - cursor.0.len(), body, is_blob };
        (!u32::from_le_bytes(checksum) == hasher.finalize()).then_some(message)
    }

    /// `base` is where the message's chunk starts in the log.
    fn change(&self, database: &Path, base: u64) -> Option<Change> {
        const SET: u8 = 0;
        const DELETE: u8 = 1;
        let blob = if self.is_blob { Some(self.blob(database)?) } else { None };
        let mut body = Cursor(blob.as_deref().unwrap_or(self.body));
        let value = |body: &mut Cursor| {
            let bytes = body.bytes()?;
            let offset = || base + (self.end - body.0.len() - bytes.len()) as u64;
            Some(match self.is_blob {
                true => Value::FromBlob(bytes.into()),
                false => Value::InLog { offset: offset(), length: bytes.len() as u32 },
            })
        };
        match self.kind {
            Kind::Node => Some(Leaf::parse(body, value).map_or(Change::Free, Change::Replace)),
            Kind::Link => match (body.byte()?, body.bytes()?) {
                (SET, suffix) => Some(Change::Set(suffix.into(), Some(value(&mut body)?))),
                (DELETE, suffix) => Some(Change::Set(suffix.into(), None)),
                _ => None,
            },
            Kind::Free => Some(Change::Free),
            Kind::Other => None,
        }
    }

    /// `None` if the file is damaged, or gone as it is once the message is out of date.
    fn blob(&self, database: &Path) -> Option<Vec<u8>> {
        let number = i64::from_le_bytes(*self.body.first_chunk()?);
        let blob = fs::read(database.join("blobs").join(number.to_string())).ok()?;
        let (&checksum, checked @ [_kind, contents @ ..]) = blob.split_first_chunk()? else { return None };
        (u32::from_le_bytes(checksum) == crc32fast::hash(checked)).then(|| contents.into())
    }
}

impl Leaf {
    /// Gives `None` for an inner node.
    fn parse(mut node: Cursor, value: impl Fn(&mut Cursor) -> Option<Value>) -> Option<Leaf> {
        let (_next, _merging_child, _is_merging) = (node.number()?, node.number()?, node.byte()?);
        let (prefix_length, lowest, _highest) = (node.byte()?, node.bytes()?, node.bytes()?);
        let prefix = lowest.get(..prefix_length.into())?;
        let (0, count) = (node.byte()?, node.number()?) else { return None };
        let keys: Vec<_> = (0..count).map(|_| Some([prefix, node.bytes()?].concat())).collect::<Option<_>>()?;
        let entries = keys.into_iter().map(|key| Some((key, value(&mut node)?))).collect::<Option<_>>()?;
        Some(Leaf { prefix: prefix.into(), entries })
    }
}

/// Reads the values that sled's messages are made of.
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    /// A number of variable length, much as in SQLite 4.
    fn number(&mut self) -> Option<u64> {
        Some(match u64::from(self.byte()?) {
            small @ 0..=240 => small,
            first @ 241..=248 => 240 + 256 * (first - 241) + u64::from(self.byte()?),
            249 => 2288 + 256 * u64::from(self.byte()?) + u64::from(self.byte()?),
            first => self.take(first - 247)?.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)),
        })
    }

    /// Bytes after their count.
    fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.number()?;
        self.take(length)
    }

    fn take(&mut self, length: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(length).ok()?)
    }
}
