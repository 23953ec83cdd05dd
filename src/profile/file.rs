//! The files of a profile. Each belongs to one program or shared library, and `runtime.ll` adds to it at every exit.
//!
//! | Part | Holds |
//! |---|---|
//! | Header | The 64-bit words of [`Header`] |
//! | Descriptions | The section `firn_functions`. For each function: the 32-bit distance from here to its counters, the 32-bit length of its [`Description`], and that as rkyv has it, padded to 8 bytes |
//! | Counters | The section `firn_counts`. For each function: its counted edges, and then the buckets of its indirect calls |

use std::{fs, path::Path};

use rkyv::{rancor, util::AlignedVec};

use super::{
    Counts,
    flow::{self, Edge, Shape},
    instrument::TARGET_BUCKETS,
};

/// These three are in `runtime.ll` too.
const EXTENSION: &str = "firnprof";
const MAGIC: u64 = u64::from_le_bytes(*b"FirnPrf1");
const HASH_FACTOR: u64 = 0x100_0000_01b3;

/// What a function's counters mean.
#[derive(rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub struct Description {
    pub name: String,
    pub shape: Shape,
    pub outside: u32,
    pub edges: Vec<Edge>,
    /// For each edge.
    pub counted: Vec<bool>,
    pub indirect_calls: u32,
    /// The source files that it has code from. There are none without debug information.
    pub files: Vec<FileLines>,
}

#[derive(rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub struct FileLines {
    pub path: String,
    /// Each line with a block that has code of it.
    pub lines: Vec<(u32, u32)>,
}

pub struct Record {
    pub description: Description,
    pub counts: Counts,
}

struct Header {
    magic: u64,
    description_bytes: u64,
    counter_bytes: u64,
    /// From the first section to the second, in the program.
    distance: u64,
    description_hash: u64,
    counter_sum: u64,
}

impl Description {
    pub fn to_bytes(&self) -> Vec<u8> {
        rkyv::to_bytes::<rancor::Panic>(self).unwrap_or_else(|never| match never {}).to_vec()
    }

    /// How many counters the function has.
    pub fn counters(&self) -> usize {
        self.counted.iter().filter(|&&counted| counted).count() + 2 * TARGET_BUCKETS * self.indirect_calls as usize
    }

    fn counts(&self, counters: &[u64]) -> Option<Counts> {
        let mut counters = counters.get(..self.counters())?.iter();
        let known = self.counted.iter().map(|&counted| counted.then(|| Some(*counters.next()? as i64)).flatten());
        let is_sound = self.edges.len() == self.counted.len() && self.outside as usize <= self.edges.len();
        let edges = flow::solve(self.outside, &self.edges, is_sound.then(|| known.collect())?)?;
        Some(Counts { edges, targets: counters.as_slice().as_chunks().0.as_chunks().0.to_vec() })
    }
}

/// The functions in all files of a folder, and a note on each file that is of no use.
pub fn read_folder(folder: &Path) -> (Vec<Record>, Vec<String>) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut paths = Vec::from_iter(entries.filter(|path| path.extension().is_some_and(|it| it == EXTENSION)));
    paths.sort();
    let (mut records, mut notes) = (Vec::new(), Vec::new());
    if paths.is_empty() {
        notes.push(format!(
            "{} holds no profile; run a program that was built with -fprofile-generate",
            folder.display()
        ));
    }
    for path in paths {
        match fs::read(&path).map(|bytes| parse(&bytes)) {
            Ok(Some(more)) => records.extend(more),
            Ok(None) => {
                notes.push(format!("the profile {} is damaged; delete it, and run its program again", path.display()))
            }
            Err(error) => notes.push(format!("the profile {} cannot be read: {error}", path.display())),
        }
    }
    (records, notes)
}

fn words(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()
}

fn parse(bytes: &[u8]) -> Option<Vec<Record>> {
    let (header, rest) = bytes.split_at_checked(size_of::<Header>())?;
    let [magic, description_bytes, counter_bytes, distance, description_hash, counter_sum] =
        words(header).try_into().ok()?;
    let header = Header { magic, description_bytes, counter_bytes, distance, description_hash, counter_sum };
    let (descriptions, counters) = rest.split_at_checked(usize::try_from(header.description_bytes).ok()?)?;
    let hash =
        words(descriptions).into_iter().fold(0u64, |hash, word| (hash.rotate_left(5) ^ word).wrapping_mul(HASH_FACTOR));
    let is_whole =
        (header.magic, header.counter_bytes, header.description_hash) == (MAGIC, counters.len() as u64, hash);
    let counters = words(counters);
    if !is_whole || counters.iter().fold(0u64, |sum, &count| sum.wrapping_add(count)) != header.counter_sum {
        return None;
    }
    let (mut records, mut start) = (Vec::new(), 0);
    while let Some(&[a, b, c, d, e, f, g, h]) = descriptions.get(start..).and_then(<[u8]>::first_chunk) {
        let (distance, length) = (i32::from_le_bytes([a, b, c, d]), u32::from_le_bytes([e, f, g, h]) as usize);
        let mut aligned = AlignedVec::<16>::new();
        aligned.extend_from_slice(descriptions[start + 8..].get(..length)?);
        let description = rkyv::from_bytes::<Description, rancor::Failure>(&aligned).ok()?;
        let first = (start as u64).wrapping_add_signed(distance.into()).wrapping_sub(header.distance) / 8;
        let counts = description.counts(counters.get(usize::try_from(first).ok()?..)?)?;
        records.push(Record { description, counts });
        start += 8 + length.next_multiple_of(8);
    }
    Some(records)
}
