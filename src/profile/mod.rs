//! Profiles: counting what a program does, and optimizing by those counts.
//!
//! Both passes see a function as the `simplify` stage leaves it, before anything is inlined. [`INSTRUMENT`] adds counters
//! and a description of what they count, which the program writes to a [`file`] when it exits. [`ANNOTATE`] finds a
//! function's counts by its name and the shape of its control flow, and leaves them in the graph as chances.

mod annotate;
mod counters;
pub mod coverage;
mod file;
mod flow;
mod instrument;

use std::{
    ffi::OsStr,
    hash::{Hash, Hasher},
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use bevy_ecs::resource::Resource;
use firn_schema::{CounterUpdate, Digest, Profiling};
use firn_store::KeyHasher;
use hashbrown::HashMap;

pub use self::{annotate::ANNOTATE, counters::LOWER_COUNTERS, instrument::INSTRUMENT};
use self::{
    file::Record,
    flow::Shape,
    instrument::{TARGET_BUCKETS, target_key},
};

/// Hot code is the most often run code that makes up this share of all counts, in hundredths.
const HOT_SHARE: u128 = 99;

/// What a worker does about profiles.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Profiler {
    #[default]
    Off,
    Generate {
        folder: PathBuf,
        update: CounterUpdate,
    },
    Use(Arc<Profile>),
}

impl Profiler {
    /// Reads the profile, if one is to be used.
    pub fn new(profiling: &Profiling) -> Profiler {
        let path = |bytes: &[u8]| PathBuf::from(OsStr::from_bytes(bytes));
        match *profiling {
            Profiling::Off => Profiler::Off,
            Profiling::Generate { ref folder, update } => Profiler::Generate { folder: path(folder), update },
            Profiling::Use { ref folder } => Profiler::Use(Arc::new(Profile::read(&path(folder)))),
        }
    }
}

/// What `-fprofile-generate[=DIR]`, `-fprofile-use[=DIR]` and `-fprofile-update=HOW` have asked for so far.
#[derive(Clone, Debug, Default)]
pub struct ProfileFlags {
    generate: Option<PathBuf>,
    consume: Option<PathBuf>,
    update: CounterUpdate,
}

impl ProfileFlags {
    /// Takes in a flag without its `-f`. Returns false if it is none of these.
    pub fn read(&mut self, flag: &OsStr) -> bool {
        let mut parts = flag.as_bytes().splitn(2, |&byte| byte == b'=');
        let (name, value) = (parts.next().unwrap_or_default(), parts.next().filter(|value| !value.is_empty()));
        let folder = || Some(PathBuf::from(OsStr::from_bytes(value.unwrap_or(b"."))));
        match (name, value) {
            (b"profile-generate", _) => self.generate = folder(),
            (b"profile-use", _) => self.consume = folder(),
            (b"no-profile-generate", None) => self.generate = None,
            (b"no-profile-use", None) => self.consume = None,
            (b"profile-update", Some(b"single")) => self.update = CounterUpdate::Single,
            (b"profile-update", Some(b"atomic" | b"prefer-atomic")) => self.update = CounterUpdate::Atomic,
            _ => return false,
        }
        true
    }

    /// A program that counts is not also optimized by counts.
    pub fn profiling(&self) -> Profiling {
        let absolute = |path: &PathBuf| std::path::absolute(path).unwrap_or(path.clone()).into_os_string().into_vec();
        match (&self.generate, &self.consume) {
            (Some(folder), _) => Profiling::Generate { folder: absolute(folder), update: self.update },
            (None, Some(folder)) => Profiling::Use { folder: absolute(folder) },
            (None, None) => Profiling::Off,
        }
    }
}

impl<'a> FromIterator<&'a String> for ProfileFlags {
    fn from_iter<I: IntoIterator<Item = &'a String>>(words: I) -> ProfileFlags {
        let mut flags = ProfileFlags::default();
        words.into_iter().for_each(|word| _ = flags.read(word.as_ref()));
        flags
    }
}

/// The counts in a folder, summed over all programs, libraries and runs.
#[derive(Debug, Default)]
pub struct Profile {
    /// By name, and then by shape.
    functions: HashMap<String, Vec<(Shape, Counts)>>,
    /// The names behind the keys of indirect calls' targets.
    names: HashMap<u32, String>,
    /// A power of two, so that a small change to the counts leaves most functions as they were.
    hot_count: u64,
    /// What is missing or damaged.
    pub notes: Vec<String>,
    digest: Option<Digest>,
}

/// What one function did.
#[derive(Debug, Default, Hash)]
struct Counts {
    /// In the order of [`flow::FlowGraph::edges`].
    edges: Vec<u64>,
    /// For each indirect call and each bucket: how many calls, and the sum of their targets' keys.
    targets: Vec<[[u64; 2]; TARGET_BUCKETS]>,
}

impl Profile {
    /// What cannot be read becomes a note, since code that is compiled without it is right all the same.
    pub fn read(folder: &Path) -> Profile {
        let (records, notes) = file::read_folder(folder);
        let (mut profile, mut digest) = (Profile { notes, ..Profile::default() }, KeyHasher::default());
        for Record { description, counts } in records {
            digest = digest.with(&(&description.name, description.shape, &counts));
            profile.names.insert(target_key(&description.name), description.name.clone());
            let versions = profile.functions.entry(description.name).or_default();
            match versions.iter_mut().find(|(shape, _)| *shape == description.shape) {
                Some((_, total)) => total.add(&counts),
                None => versions.push((description.shape, counts)),
            }
        }
        let edges = profile.functions.values().flatten().flat_map(|(_, counts)| &counts.edges);
        Profile { hot_count: hot_count(edges.copied().collect()), digest: Some(digest.key()), ..profile }
    }
}

impl PartialEq for Profile {
    fn eq(&self, other: &Profile) -> bool {
        self.digest == other.digest
    }
}

impl Eq for Profile {}

impl Hash for Profile {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.digest.hash(state);
    }
}

impl Counts {
    fn add(&mut self, other: &Counts) {
        let own = self.edges.iter_mut().chain(self.targets.as_flattened_mut().as_flattened_mut());
        let more = other.edges.iter().chain(other.targets.as_flattened().as_flattened());
        own.zip(more).for_each(|(total, &count)| *total = total.wrapping_add(count));
    }
}

fn hot_count(mut counts: Vec<u64>) -> u64 {
    counts.sort_unstable_by(|a, b| b.cmp(a));
    let mut missing = counts.iter().map(|&count| u128::from(count)).sum::<u128>() * HOT_SHARE / 100;
    let completes = |&count: &u64| {
        missing = missing.saturating_sub(count.into());
        missing == 0
    };
    1 << counts.into_iter().find(completes).unwrap_or(0).max(2).ilog2()
}
