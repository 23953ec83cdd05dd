//! LLVM's bitstream container: nested blocks of records, which abbreviations pack into few bits.
//!
//! Every block states its length, so one is stepped over at no cost and can be read later, by any thread.

use super::damaged;
use crate::import::error::Checked;

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const PLAIN_RECORD: u64 = 3;
const FIRST_ABBREVIATION: u64 = 4;

/// In the block of shared abbreviations, the record that says whom the next ones are for.
const SET_BLOCK_ID: u64 = 1;

/// Literal fields take no bits, so without this limit a short file could hold any number of them.
const MOST_ABBREVIATED_FIELDS: u64 = 256;

const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

/// Reads bits, the lowest first. Past the end it reads zeros, so that only whole records need to be checked.
#[derive(Clone, Copy)]
pub struct Bits<'b> {
    bytes: &'b [u8],
    position: usize,
}

impl<'b> Bits<'b> {
    pub fn new(bytes: &'b [u8]) -> Bits<'b> {
        Bits { bytes, position: 0 }
    }

    /// A field of at most 32 bits.
    #[inline(always)]
    pub fn fixed(&mut self, width: u32) -> u64 {
        let start = self.position / 8;
        let word = match self.bytes.get(start..start + 8) {
            Some(bytes) => u64::from_le_bytes(bytes.try_into().expect("there are eight")),
            None => self.last_word(),
        };
        let field = word >> (self.position % 8) & ((1 << width) - 1);
        self.position += width as usize;
        field
    }

    #[cold]
    fn last_word(&self) -> u64 {
        self.bytes.iter().skip(self.position / 8).rfold(0, |word, &byte| word << 8 | u64::from(byte))
    }

    /// A number in chunks of this width, whose top bits say that more follow.
    #[inline(always)]
    pub fn variable(&mut self, width: u32) -> u64 {
        let more = 1 << (width - 1);
        let mut chunk = self.fixed(width);
        let (mut number, mut shift) = (chunk & (more - 1), 0u32);
        while chunk & more != 0 {
            chunk = self.fixed(width);
            shift = shift.saturating_add(width - 1);
            number |= (chunk & (more - 1)).unbounded_shl(shift);
        }
        number
    }

    /// A count of things that take at least a bit each.
    #[inline]
    fn count(&mut self) -> Checked<usize> {
        let count = self.variable(6) as usize;
        if count <= (self.bytes.len() * 8).saturating_sub(self.position) { Ok(count) } else { Err(overrun()) }
    }

    /// Whole bytes, between two boundaries of 32 bits.
    fn aligned_bytes(&mut self, length: usize) -> Checked<&'b [u8]> {
        let start = self.position.next_multiple_of(32) / 8;
        let bytes = self.bytes.get(start..).and_then(|rest| rest.get(..length)).ok_or_else(overrun)?;
        self.position = (start + length).next_multiple_of(4) * 8;
        Ok(bytes)
    }

    pub fn is_past_end(&self) -> bool {
        self.position > self.bytes.len() * 8
    }

    fn block(&mut self) -> Checked<Block<'b>> {
        let (id, width) = (self.variable(8), self.variable(4));
        let words = Bits::new(self.aligned_bytes(4)?).fixed(32);
        match width {
            2..=32 => Ok(Block { id, width: width as u32, bytes: self.aligned_bytes(4 * words as usize)? }),
            _ => Err(damaged("a block has a malformed header")),
        }
    }
}

#[cold]
fn overrun() -> String {
    "the bitcode ends too early; it may be truncated or damaged".into()
}

/// A block that has been stepped over.
#[derive(Clone, Copy)]
pub struct Block<'b> {
    pub id: u64,
    /// Of its abbreviation ids.
    width: u32,
    pub bytes: &'b [u8],
}

impl<'b> Block<'b> {
    /// The outermost block at the start of these bytes, if one starts there, and how many bytes it takes.
    pub fn outermost(bytes: &'b [u8]) -> Checked<Option<(Block<'b>, usize)>> {
        let mut bits = Bits::new(bytes);
        if bits.fixed(2) != ENTER_BLOCK {
            return Ok(None);
        }
        bits.block().map(|block| Some((block, bits.position / 8)))
    }

    /// The id and the whole length of the outermost block that begins so, if one does.
    pub fn outermost_header(header: &[u8; 8]) -> Option<(u64, u64)> {
        let mut bits = Bits::new(header);
        (bits.fixed(2) == ENTER_BLOCK).then(|| (bits.variable(8), 8 + 4 * Bits::new(&header[4..]).fixed(32)))
    }

    pub fn reader<'s>(self, shared: &'s SharedAbbreviations) -> Reader<'b, 's> {
        Reader { bits: Bits::new(self.bytes), width: self.width, shared: shared.of(self.id), own: Vec::new() }
    }

    /// Visits the records, and steps over inner blocks.
    pub fn for_each_record(
        self,
        shared: &SharedAbbreviations,
        mut visit: impl FnMut(&Record<'b>) -> Checked<()>,
    ) -> Checked<()> {
        let (mut reader, mut record) = (self.reader(shared), Record::default());
        loop {
            match reader.next(&mut record)? {
                Entry::Record => visit(&record)?,
                Entry::Block(_) => {}
                Entry::End => return Ok(()),
            }
        }
    }
}

#[derive(Clone, Default)]
pub struct Record<'b> {
    pub code: u64,
    pub fields: Vec<u64>,
    pub blob: &'b [u8],
}

/// Fields that hold a character each.
pub fn characters(fields: &[u64]) -> Vec<u8> {
    fields.iter().map(|&field| field as u8).collect()
}

/// A field that has its sign in the lowest bit.
#[inline]
pub fn signed(field: u64) -> i64 {
    match (field >> 1, field & 1) {
        (magnitude, 0) => magnitude as i64,
        (0, _) => i64::MIN,
        (magnitude, _) => -(magnitude as i64),
    }
}

/// The fields of a record that are yet to be read.
#[derive(Clone, Copy)]
pub struct Fields<'r>(pub &'r [u64]);

impl<'r> Fields<'r> {
    #[inline(always)]
    pub fn next(&mut self) -> Checked<u64> {
        self.0.split_off_first().copied().ok_or_else(too_short)
    }

    #[inline(always)]
    pub fn array<const N: usize>(&mut self) -> Checked<[u64; N]> {
        self.take(N as u64).map(|fields| fields.try_into().expect("so many were taken"))
    }

    #[inline(always)]
    pub fn take(&mut self, count: u64) -> Checked<&'r [u64]> {
        self.0.split_off(..count as usize).ok_or_else(too_short)
    }

    /// A field that is left out when it is zero, or that older versions lack.
    #[inline]
    pub fn optional(&mut self) -> u64 {
        self.0.split_off_first().map_or(0, |&field| field)
    }

    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    /// A range of integers after their width, unless they have over 64 bits.
    pub fn range(&mut self, bits: u64) -> Checked<Option<(u64, u64)>> {
        if bits <= 64 {
            return self.array().map(|[first, end]| Some((signed(first) as u64, signed(end) as u64)));
        }
        let words = self.next()?;
        self.take((words >> 32) + (words & 0xFFFF_FFFF)).map(|_| None)
    }
}

#[cold]
fn too_short() -> String {
    damaged("a record has too few fields")
}

#[derive(Clone, Copy)]
enum Encoding {
    Literal(u64),
    Fixed(u32),
    Variable(u32),
    Char6,
}

impl Encoding {
    #[inline(always)]
    fn read(self, bits: &mut Bits) -> u64 {
        match self {
            Encoding::Literal(value) => value,
            Encoding::Fixed(width) => bits.fixed(width),
            Encoding::Variable(width) => bits.variable(width),
            Encoding::Char6 => CHAR6[bits.fixed(6) as usize].into(),
        }
    }
}

/// What follows the single fields of an abbreviated record.
#[derive(Clone, Copy)]
enum Tail {
    Nothing,
    Array(Encoding),
    Blob,
}

struct Abbreviation {
    code: Encoding,
    fields: Vec<Encoding>,
    tail: Tail,
}

impl Abbreviation {
    fn read(bits: &mut Bits) -> Option<Abbreviation> {
        let count = Some(bits.variable(5)).filter(|&count| count <= MOST_ABBREVIATED_FIELDS)?;
        let (mut fields, mut is_array, mut tail) = (Vec::new(), false, Tail::Nothing);
        for following in (0..count).rev() {
            let encoding = match (bits.fixed(1) == 0).then(|| bits.fixed(3)) {
                None => Encoding::Literal(bits.variable(8)),
                Some(kind @ (1 | 2)) => match (kind, bits.variable(5)) {
                    (_, 0) => Encoding::Literal(0),
                    (1, width @ ..=32) => Encoding::Fixed(width as u32),
                    (2, width @ 2..=32) => Encoding::Variable(width as u32),
                    _ => return None,
                },
                Some(3) if following == 1 => {
                    is_array = true;
                    continue;
                }
                Some(4) => Encoding::Char6,
                Some(5) if following == 0 && !is_array => {
                    tail = Tail::Blob;
                    continue;
                }
                Some(_) => return None,
            };
            match encoding {
                Encoding::Literal(_) if is_array => return None,
                _ if is_array => tail = Tail::Array(encoding),
                _ => fields.push(encoding),
            }
        }
        Some(Abbreviation { code: *fields.first()?, fields: fields.split_off(1), tail })
    }
}

/// The abbreviations that all blocks of a kind begin with.
#[derive(Default)]
pub struct SharedAbbreviations(Vec<Vec<Abbreviation>>);

impl SharedAbbreviations {
    /// Beyond the id of any block that Firn reads.
    const KINDS: usize = 64;

    pub fn read(block: Block) -> Checked<SharedAbbreviations> {
        let (none, mut record, mut owner) = (SharedAbbreviations::default(), Record::default(), None);
        let mut shared = Vec::from_iter((0..Self::KINDS).map(|_| Vec::new()));
        let mut reader = block.reader(&none);
        loop {
            let entry = reader.next(&mut record)?;
            let defined = std::mem::take(&mut reader.own);
            owner.and_then(|id: u64| shared.get_mut(id as usize)).map(|list| list.extend(defined)).unwrap_or_default();
            match entry {
                Entry::Record if record.code == SET_BLOCK_ID => owner = record.fields.first().copied(),
                Entry::End => return Ok(SharedAbbreviations(shared)),
                _ => {}
            }
        }
    }

    fn of(&self, id: u64) -> &[Abbreviation] {
        self.0.get(id as usize).map_or(&[], Vec::as_slice)
    }
}

pub enum Entry<'b> {
    Record,
    Block(Block<'b>),
    End,
}

/// Goes through one block.
pub struct Reader<'b, 's> {
    bits: Bits<'b>,
    width: u32,
    shared: &'s [Abbreviation],
    own: Vec<Abbreviation>,
}

impl<'b> Reader<'b, '_> {
    /// Reads the next entry, into `record` if it is one.
    #[inline]
    pub fn next(&mut self, record: &mut Record<'b>) -> Checked<Entry<'b>> {
        // A copy can stay in registers.
        let mut bits = self.bits;
        let entry = loop {
            match bits.fixed(self.width) {
                END_BLOCK => break Entry::End,
                ENTER_BLOCK => break Entry::Block(bits.block()?),
                DEFINE_ABBREVIATION => {
                    self.own.push(Abbreviation::read(&mut bits).ok_or_else(|| damaged("an abbreviation is malformed"))?)
                }
                PLAIN_RECORD => {
                    record.fields.clear();
                    record.code = bits.variable(6);
                    (0..bits.count()?).for_each(|_| record.fields.push(bits.variable(6)));
                    break Entry::Record;
                }
                id => {
                    self.abbreviated(&mut bits, (id - FIRST_ABBREVIATION) as usize, record)?;
                    break Entry::Record;
                }
            }
        };
        self.bits = bits;
        if bits.is_past_end() { Err(overrun()) } else { Ok(entry) }
    }

    #[inline(always)]
    fn abbreviated(&self, bits: &mut Bits<'b>, index: usize, record: &mut Record<'b>) -> Checked<()> {
        let abbreviation = self.shared.get(index).or_else(|| self.own.get(index - self.shared.len()));
        let abbreviation = abbreviation.ok_or_else(|| damaged("a record uses an abbreviation that is not defined"))?;
        record.code = abbreviation.code.read(bits);
        record.fields.clear();
        record.fields.extend(abbreviation.fields.iter().map(|field| field.read(bits)));
        match abbreviation.tail {
            Tail::Nothing => {}
            Tail::Array(element) => {
                let count = bits.count()?;
                record.fields.extend((0..count).map(|_| element.read(bits)));
            }
            Tail::Blob => {
                let length = bits.count()?;
                record.blob = bits.aligned_bytes(length)?;
            }
        }
        Ok(())
    }
}
