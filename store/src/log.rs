//! Reads the log of sled 0.34 without sled.
//!
//! Sled takes the first message that it cannot read for the end of a write that was killed, and erases what follows it
//! as it opens. So the log is checked here first, and sled never sees one that is damaged.
//!
//! The log is a file of segments in any order, each a header and then messages. A position in the log, which sled calls
//! a sequence number, counts bytes as if the segments were in order.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    fs::{self, File},
    io::{self, ErrorKind},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use crate::error::{At, Error, Result};

pub(crate) const SEGMENT_SIZE: usize = 512 << 10;
const SEGMENT_HEADER_SIZE: usize = 20;
/// No message starts later in a segment than this.
const LAST_START: usize = SEGMENT_SIZE - 32;

/// What a free segment holds.
static ZEROS: [u8; SEGMENT_SIZE] = [0; SEGMENT_SIZE];

/// The log of a database that is not open.
pub(crate) struct Log {
    folder: PathBuf,
    file: Option<File>,
    length: u64,
}

struct SegmentHeader {
    number: u64,
    /// The log had been flushed up to here when the segment was begun.
    flushed: u64,
}

/// What a message says of its page of sled's tree.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// A whole node.
    Node,
    /// A change to the node.
    Link,
    /// The page is no longer in use.
    Free,
    /// The segment ends here.
    Cap,
    Other,
}

/// A message with a right checksum.
pub(crate) struct Message<'a> {
    pub kind: Kind,
    pub page: u64,
    /// The number of the segment that it was written to. A segment that is used again can hold older ones' messages.
    pub segment: u64,
    pub start: usize,
    pub end: usize,
    body: &'a [u8],
    /// The body only names a file that holds it.
    is_blob: bool,
}

impl Log {
    pub fn open(folder: &Path) -> Result<Log> {
        let file = match File::open(folder.join("db")) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            file => Some(file.at(folder)?),
        };
        let length = file.as_ref().map_or(Ok(0), |file| file.metadata().map(|it| it.len())).at(folder)?;
        Ok(Log { folder: folder.into(), file, length })
    }

    /// Where each segment starts in the file.
    pub fn offsets(&self) -> impl Iterator<Item = u64> + use<> {
        (0..self.length).step_by(SEGMENT_SIZE)
    }

    /// As many of these bytes as the file has.
    pub fn read(&self, offset: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.length.saturating_sub(offset).min(length as u64) as usize];
        self.file.as_ref().map_or(Ok(()), |file| file.read_exact_at(&mut bytes, offset)).at(&self.folder)?;
        Ok(bytes)
    }

    /// A message's contents. They are `None` if its blob is gone, as it is once the message is out of date.
    pub fn contents<'a>(&self, message: &Message<'a>) -> io::Result<Option<Cow<'a, [u8]>>> {
        if !message.is_blob {
            return Ok(Some(message.body.into()));
        }
        let number = i64::from_le_bytes(*message.body.first_chunk().ok_or(ErrorKind::InvalidData)?);
        let blob = match fs::read(self.folder.join("blobs").join(number.to_string())) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            blob => blob?,
        };
        match blob.split_first_chunk() {
            Some((&checksum, rest @ [_kind, contents @ ..]))
                if u32::from_le_bytes(checksum) == crc32fast::hash(rest) =>
            {
                Ok(Some(contents.to_vec().into()))
            }
            _ => Err(ErrorKind::InvalidData.into()),
        }
    }

    /// Checks the part of the log that sled reads as it opens. `flushed` is the position up to which the log is known
    /// to have been whole. A kill may have torn what comes after it.
    pub fn check(&self, flushed: Option<u64>) -> Result<()> {
        let damage = |offset| Err(Error::Damaged(format!("its log cannot be read at byte {offset}")));
        let size = SEGMENT_SIZE as u64;
        let summarized = self.summarized()?;
        let first = summarized / size;
        let was_flushed = |position| flushed.is_none_or(|flushed| position < flushed);
        let (mut ends, mut stable) = (BTreeMap::new(), first * size);
        for offset in self.offsets() {
            let header = SegmentHeader::parse(&self.read(offset, SEGMENT_HEADER_SIZE)?);
            if header.as_ref().is_some_and(|header| header.number < first) {
                continue;
            }
            let bytes = self.read(offset, SEGMENT_SIZE)?;
            let Some(header) = header else {
                let is_needed = |it: Message| it.segment >= first && was_flushed(it.segment.saturating_mul(size));
                if messages(&bytes, 0).next().is_some_and(is_needed) {
                    return damage(offset);
                }
                continue;
            };
            let (base, end) = (header.number * size, self.readable_end(&bytes, header.number));
            if end < SEGMENT_SIZE && was_flushed(base + end as u64) {
                // Sled may fill a free segment before it replaces the header, and then newer messages follow.
                let next = messages(&bytes, end).next().filter(|next| next.segment >= header.number);
                if next.map_or(flushed.is_some(), |next| next.segment == header.number) {
                    return damage(offset + end as u64);
                }
            }
            ends.insert(header.number, base + end as u64);
            stable = stable.max(header.flushed);
        }

        // Sled recovers as far as the segments follow each other from the last position that a header vouches for.
        let mut tip = if summarized.is_multiple_of(size) { summarized } else { 0 };
        for number in stable / size.. {
            tip = ends.get(&number).copied().unwrap_or(tip);
            if tip != (number + 1) * size {
                break;
            }
        }
        let needed = flushed.unwrap_or(0).max(summarized).max(stable);
        if tip < needed { Err(Error::Damaged("the end of its log is lost".into())) } else { Ok(()) }
    }

    /// The position up to which sled's own page table, a file named after that position, covers the log.
    fn summarized(&self) -> Result<u64> {
        let mut latest = 0;
        for entry in fs::read_dir(&self.folder).at(&self.folder)? {
            let name = entry.at(&self.folder)?.file_name();
            let position = name.to_str().and_then(|name| u64::from_str_radix(name.strip_prefix("snap.")?, 16).ok());
            latest = latest.max(position.unwrap_or(0));
        }
        Ok(latest)
    }

    /// Where sled stops reading a segment, or its size if it reads all.
    fn readable_end(&self, bytes: &[u8], number: u64) -> usize {
        let mut end = SEGMENT_HEADER_SIZE;
        while end <= LAST_START {
            match Message::parse(bytes, end).filter(|it| it.segment == number && self.contents(it).is_ok()) {
                Some(message) if message.kind == Kind::Cap => break,
                Some(message) => end = message.end,
                None => return end,
            }
        }
        SEGMENT_SIZE
    }
}

/// The messages of a segment from `start` on, passing over whatever is none.
pub(crate) fn messages(bytes: &[u8], mut start: usize) -> impl Iterator<Item = Message<'_>> {
    std::iter::from_fn(move || {
        let rest = bytes.get(start..).filter(|rest| **rest != ZEROS[..rest.len()])?;
        let message = (start..start + rest.len()).find_map(|start| Message::parse(bytes, start))?;
        start = message.end;
        Some(message)
    })
}

impl SegmentHeader {
    fn parse(bytes: &[u8]) -> Option<SegmentHeader> {
        let (&checksum, fields) = bytes.split_first_chunk()?;
        let ([position, flushed], []) = fields.as_chunks() else { return None };
        let decode = |field: &[u8; 8]| (i64::from_le_bytes(*field) ^ i64::MAX).max(0) as u64;
        (!u32::from_le_bytes(checksum) == crc32fast::hash(fields))
            .then(|| SegmentHeader { number: decode(position) / SEGMENT_SIZE as u64, flushed: decode(flushed) })
    }
}

impl Message<'_> {
    pub fn parse(bytes: &[u8], start: usize) -> Option<Message<'_>> {
        let (&checksum, checked) = bytes.get(start..)?.split_first_chunk()?;
        let mut cursor = Cursor(checked);
        let (kind, is_blob) = match cursor.byte()? {
            2 => (Kind::Cap, false),
            4 => (Kind::Free, false),
            code @ (1 | 3 | 5..=7) => (Kind::Other, code == 7),
            code @ (8 | 9) => (Kind::Node, code == 9),
            code @ (10 | 11) => (Kind::Link, code == 11),
            _ => return None,
        };
        let (length, segment, page) = (cursor.number()?, cursor.number()?, cursor.number()?);
        let header = &checked[..checked.len() - cursor.0.len()];
        let body = cursor.take(length)?;
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(body);
        hasher.update(header);
        let end = bytes.len() - cursor.0.len();
        (!u32::from_le_bytes(checksum) == hasher.finalize()).then_some(Message {
            kind,
            page,
            segment,
            start,
            end,
            body,
            is_blob,
        })
    }
}

/// Reads the values that sled's messages are made of.
pub(crate) struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    /// A number of variable length, much as in SQLite 4.
    pub fn number(&mut self) -> Option<u64> {
        Some(match u64::from(self.byte()?) {
            small @ 0..=240 => small,
            first @ 241..=248 => 240 + 256 * (first - 241) + u64::from(self.byte()?),
            249 => 2288 + 256 * u64::from(self.byte()?) + u64::from(self.byte()?),
            first => self.take(first - 247)?.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)),
        })
    }

    /// Bytes after their count.
    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.number()?;
        self.take(length)
    }

    fn take(&mut self, length: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(length).ok()?)
    }
}
