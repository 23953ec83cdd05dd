//! How records are framed in a segment, and found again among damaged or half-written bytes.
//!
//! A record is a header, its keys and its contents. It says what it is and has checksums of its own, so damage to one
//! record costs no other, and the index can be made again from the records alone.

use std::{ops::Range, sync::Arc};

use crate::{
    compression::{compress, decompress},
    key::{KEY_SIZE, Key},
};

const MAGIC: [u8; 4] = *b"\xf1rn2";
pub(crate) const HEADER_SIZE: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Role {
    /// What its keys say: a snapshot, a group of memos, or a part of a run.
    Data = 0,
    /// Only in a file of copies: an offset, and the record that is there.
    Copy = 1,
    /// Says nothing, but makes a journal the current one.
    Start = 2,
    /// Closes a journal. Whatever follows it is void.
    End = 3,
}

/// A place in the store's history. Records keep theirs for as long as they exist.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Position {
    pub segment: u32,
    pub offset: u32,
}

/// What the index knows of a record. Of two locations under one key, the greater is the newer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Location {
    pub position: Position,
    /// Of the whole record.
    pub length: u32,
    /// Of its contents before compression.
    pub plain_length: u32,
    /// For a unit, its encoded [`Progress`](crate::Progress).
    pub tag: u8,
}

/// A record whose checksums are right.
#[derive(Clone, Copy)]
pub(crate) struct Framed<'a> {
    pub bytes: &'a [u8],
    header: Header,
}

#[derive(Clone, Copy)]
struct Header {
    role: Role,
    tag: u8,
    keys: u16,
    stored_length: u32,
    plain_length: u32,
    checksum: u32,
}

impl Position {
    pub fn start_of(segment: u32) -> Position {
        Position { segment, offset: 0 }
    }
}

impl Header {
    fn parse(bytes: &[u8]) -> Option<Header> {
        let bytes: &[u8; HEADER_SIZE] = bytes.first_chunk()?;
        let &[magic, own_checksum, [role, tag, keys @ ..], stored, plain, checksum] = bytes.as_chunks::<4>().0 else {
            return None;
        };
        (magic == MAGIC && u32::from_le_bytes(own_checksum) == crc32fast::hash(&bytes[8..])).then_some(Header {
            role: *[Role::Data, Role::Copy, Role::Start, Role::End].get(usize::from(role))?,
            tag,
            keys: u16::from_le_bytes(keys),
            stored_length: u32::from_le_bytes(stored),
            plain_length: u32::from_le_bytes(plain),
            checksum: u32::from_le_bytes(checksum),
        })
    }

    fn encode(self) -> [u8; HEADER_SIZE] {
        let [low, high] = self.keys.to_le_bytes();
        let [stored, plain, checksum] = [self.stored_length, self.plain_length, self.checksum].map(u32::to_le_bytes);
        let mut words = [MAGIC, [0; 4], [self.role as u8, self.tag, low, high], stored, plain, checksum];
        words[1] = crc32fast::hash(words[2..].as_flattened()).to_le_bytes();
        std::array::from_fn(|index| words.as_flattened()[index])
    }

    fn contents_start(self) -> usize {
        HEADER_SIZE + usize::from(self.keys) * KEY_SIZE
    }

    fn record_length(self) -> usize {
        self.contents_start() + self.stored_length as usize
    }
}

impl<'a> Framed<'a> {
    /// The record that these bytes start with.
    pub fn parse(bytes: &'a [u8]) -> Option<Framed<'a>> {
        let header = Header::parse(bytes)?;
        let bytes = bytes.get(..header.record_length())?;
        (crc32fast::hash(&bytes[HEADER_SIZE..]) == header.checksum).then_some(Framed { bytes, header })
    }

    /// For bytes that [`Framed::parse`] has accepted before.
    pub fn of_checked(bytes: &'a [u8]) -> Framed<'a> {
        Framed { bytes, header: Header::parse(bytes).expect("the record was checked") }
    }

    pub fn role(self) -> Role {
        self.header.role
    }

    /// Whether it has no contents, as when it only forgets a run or removes a unit.
    pub fn is_empty(self) -> bool {
        self.header.plain_length == 0
    }

    pub fn keys(self) -> impl Iterator<Item = Key> + use<'a> {
        self.bytes[HEADER_SIZE..self.header.contents_start()].as_chunks().0.iter().map(|&key| Key::from_bytes(key))
    }

    /// Whether it is a part of a run, and so is kept twice.
    pub fn is_of_a_run(self) -> bool {
        self.keys().next().and_then(Key::run).is_some()
    }

    pub fn location(self, position: Position) -> Location {
        Location {
            position,
            length: self.bytes.len() as u32,
            plain_length: self.header.plain_length,
            tag: self.header.tag,
        }
    }

    /// Decompresses straight into the memory in which the contents will be read.
    pub fn contents(self) -> Option<Arc<[u8]>> {
        let (stored, length) = (&self.bytes[self.header.contents_start()..], self.header.plain_length as usize);
        if stored.len() == length {
            return Some(stored.into());
        }
        let mut contents = Arc::from_iter(std::iter::repeat_n(0, length));
        decompress(stored, Arc::get_mut(&mut contents)?).then_some(contents)
    }
}

/// Lays records end to end.
#[derive(Default)]
pub(crate) struct Encoder {
    pub bytes: Vec<u8>,
    /// Where the records are that belong to a run.
    pub of_runs: Vec<Range<usize>>,
    compressed: Vec<u8>,
}

impl Encoder {
    pub fn data(&mut self, keys: &[Key], tag: u8, contents: &[u8]) {
        let (start, mut compressed) = (self.bytes.len(), std::mem::take(&mut self.compressed));
        self.add(Role::Data, keys, tag, compress(contents, &mut compressed), contents.len());
        self.of_runs.extend(keys[0].run().map(|_| start..self.bytes.len()));
        self.compressed = compressed;
    }

    pub fn marker(role: Role) -> Encoder {
        let mut encoder = Encoder::default();
        encoder.add(role, &[], 0, &[], 0);
        encoder
    }

    /// Adds a copy of the record that is at `offset` in its segment.
    pub fn copy(&mut self, offset: u32, record: &[u8]) {
        let contents = [&offset.to_le_bytes(), record].concat();
        self.add(Role::Copy, &[], 0, &contents, contents.len());
    }

    fn add(&mut self, role: Role, keys: &[Key], tag: u8, stored: &[u8], plain_length: usize) {
        let start = self.bytes.len();
        self.bytes.extend([0; HEADER_SIZE]);
        keys.iter().for_each(|key| self.bytes.extend(key.to_bytes()));
        self.bytes.extend_from_slice(stored);
        let (header, body) = self.bytes[start..].split_at_mut(HEADER_SIZE);
        let (stored_length, plain_length) = (stored.len() as u32, plain_length as u32);
        let (keys, checksum) = (keys.len() as u16, crc32fast::hash(body));
        header.copy_from_slice(&Header { role, tag, keys, stored_length, plain_length, checksum }.encode());
    }
}

/// What a stretch of bytes turns out to be.
pub(crate) enum Piece<'a> {
    Record(Framed<'a>),
    /// The beginning of a record whose writer was killed, ran out of space, or is still at work.
    Unfinished,
    Damage,
}

/// Splits bytes into records and what lies between them.
pub(crate) fn pieces(bytes: &[u8]) -> impl Iterator<Item = (Range<usize>, Piece<'_>)> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let (start, rest) = (end, bytes.get(end..).filter(|rest| !rest.is_empty())?);
        if let Some(record) = Framed::parse(rest) {
            end += record.bytes.len();
            return Some((start..end, Piece::Record(record)));
        }
        let mut candidates = memchr::memmem::find_iter(&rest[1..], &MAGIC).map(|at| at + 1);
        let length = candidates.find(|&at| Header::parse(&rest[at..]).is_some()).unwrap_or(rest.len());
        end += length;
        // Damage leaves a record as long as it was, while an unfinished one is shorter than it says.
        let is_short = length < Header::parse(rest).map_or(HEADER_SIZE, Header::record_length);
        Some((start..end, if is_short { Piece::Unfinished } else { Piece::Damage }))
    })
}

/// The sound records in a file of copies, each with the offset of its original.
pub(crate) fn copies(bytes: &[u8]) -> impl Iterator<Item = (u32, Framed<'_>)> {
    pieces(bytes).filter_map(|(_, piece)| match piece {
        Piece::Record(copy) if copy.role() == Role::Copy => {
            let (&offset, record) = copy.bytes[HEADER_SIZE..].split_first_chunk()?;
            Some((u32::from_le_bytes(offset), Framed::parse(record)?))
        }
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Three records, and where the second is.
    fn three() -> (Vec<u8>, Range<usize>) {
        let (mut encoder, mut ends) = (Encoder::default(), Vec::new());
        for number in 1..=3 {
            encoder.data(&[Key(number)], 0, &[number as u8; 100]);
            ends.push(encoder.bytes.len());
        }
        (encoder.bytes, ends[0]..ends[1])
    }

    fn outline(bytes: &[u8]) -> String {
        let letter = |(_, piece)| match piece {
            Piece::Record(record) => char::from(b'0' + record.contents().unwrap()[99]),
            Piece::Unfinished => 'u',
            Piece::Damage => 'd',
        };
        pieces(bytes).map(letter).collect()
    }

    #[test]
    fn a_flipped_bit_costs_one_record() {
        let (bytes, second) = three();
        for bit in second.start * 8..second.end * 8 {
            let mut damaged = bytes.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(outline(&damaged), "1d3", "bit {bit}");
        }
    }

    #[test]
    fn a_write_that_stopped_anywhere_is_no_damage() {
        let (bytes, second) = three();
        for end in second.start + 1..second.end {
            assert_eq!(outline(&bytes[..end]), "1u");
            assert_eq!(outline(&[&bytes[..end], &bytes[second.end..]].concat()), "1u3", "at {end}");
        }
    }
}
