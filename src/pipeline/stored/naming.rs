//! Names the units that single commands add to a run.
//!
//! A build compiles files of one name in many folders, and one file to many outputs. A unit is called what its command
//! line calls it until another needs that name. Then both get longer ones, which depend on the set of units alone: two
//! parallel builds name their units alike, whichever job finishes first.

use std::{
    collections::{HashMap, HashSet},
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Component, Path, PathBuf},
};

use firn_schema::{Run, RunUnit};
use firn_store::{Changes, Result, Session, Store};

/// The last of a stored unit's arguments, by which it is known again.
pub fn operands(input: &str, output: &Path) -> [String; 3] {
    ["-o".into(), output.to_string_lossy().into_owned(), input.into()]
}

/// A unit that a single command made.
#[derive(Clone)]
pub struct Entry {
    unit: RunUnit,
    /// The source as the command line spells it.
    spelling: String,
    source: PathBuf,
    /// `None` if the output went to a stream, and so was only looked at.
    output: Option<PathBuf>,
}

/// How much of its paths a unit's name shows.
#[derive(Clone, Copy, PartialEq)]
enum Detail {
    Spelling,
    Folder,
    FolderAndOutput,
}

impl Entry {
    /// `None` for a unit of a batch or of the library, whose name is fixed.
    pub fn of(unit: &RunUnit) -> Option<Entry> {
        let [.., flag, output, spelling] = unit.source.arguments.as_slice() else { return None };
        let directory = Path::new(OsStr::from_bytes(&unit.source.directory));
        let is_stream = ["-", "/dev/null", "/dev/stdout"].contains(&output.as_str());
        (unit.source.path.is_empty() && flag == "-o").then(|| Entry {
            unit: unit.clone(),
            spelling: spelling.clone(),
            source: normalize(&directory.join(spelling)),
            output: (!is_stream).then(|| normalize(&directory.join(output))),
        })
    }

    /// Adds the unit to a run, which need not exist, and renames those that it must be told from.
    pub fn join(self, store: &Store, head: Run) -> Result<()> {
        let _lock = store.lock_names()?;
        let (session, run) = (store.session()?, &head.name.clone());
        let (mut entries, fixed) = self.namesakes(&session, run)?;
        if entries.iter().any(|old| self.adds_nothing_to(old)) {
            return Ok(());
        }
        let mut obsolete: HashSet<String> = entries.iter().map(|entry| entry.unit.name.clone()).collect();
        entries.retain(|old| !self.replaces(old));
        // A kill in the middle of a renaming leaves a unit under both names.
        let mut seen = HashSet::new();
        entries.retain(|entry| seen.insert((entry.source.clone(), entry.output.clone())));
        entries.push(self);

        let (names, new) = (distinct_names(&entries, &fixed), entries.len() - 1);
        let mut changes = Changes::default();
        for (index, (Entry { unit, .. }, name)) in entries.into_iter().zip(names).enumerate() {
            obsolete.remove(&name);
            if index == new || name != unit.name {
                changes.add_unit(run, RunUnit { name, ..unit });
            }
        }
        obsolete.iter().for_each(|name| changes.remove_unit(run, name));
        changes.add_run(head);
        session.commit(changes)
    }

    fn replaces(&self, old: &Entry) -> bool {
        old.source == self.source && (old.output == self.output || old.output.is_none())
    }

    fn adds_nothing_to(&self, old: &Entry) -> bool {
        let is_look = self.output.is_none() && old.output.is_some() && self.unit.failure.is_none();
        is_look && old.source == self.source && old.unit.artifacts.stages.starts_with(&self.unit.artifacts.stages)
    }

    /// The run's units with the same file name: those of commands, and the names that a batch gave to other files.
    fn namesakes(&self, session: &Session, run: &str) -> Result<(Vec<Entry>, Vec<String>)> {
        let (mut entries, mut fixed) = (Vec::new(), Vec::new());
        for unit in session.namesakes(run, &self.spelling)? {
            let path = Path::new(OsStr::from_bytes(&unit.source.path));
            match Entry::of(&unit) {
                Some(entry) => entries.push(entry),
                None if path.as_os_str().is_empty() || normalize(path) == self.source => {}
                None => fixed.push(unit.name),
            }
        }
        Ok((entries, fixed))
    }
}

/// What a run last held of a unit's source, if possible for the same output.
pub fn predecessor(session: &Session, run: &str, unit: &RunUnit) -> Result<Option<RunUnit>> {
    if let Some(new) = Entry::of(unit) {
        let same_source = new.namesakes(session, run)?.0.into_iter().filter(|old| old.source == new.source);
        if let Some(old) = same_source.max_by_key(|old| old.output == new.output) {
            return Ok(Some(old.unit));
        }
    }
    session.unit(run, &unit.name)
}

/// Adds detail to the names that are taken twice, until none is. Every name ends in its source's file name.
fn distinct_names(entries: &[Entry], fixed: &[String]) -> Vec<String> {
    let root = common_folder(entries.iter().map(|entry| &*entry.source));
    let name = |entry: &Entry, detail| {
        let below_root = entry.source.strip_prefix(root).unwrap_or(&entry.source);
        let path = match detail {
            Detail::Spelling => return entry.spelling.clone(),
            Detail::Folder => below_root.to_owned(),
            Detail::FolderAndOutput => {
                let siblings = entries.iter().filter(|other| other.source == entry.source);
                let outputs = common_folder(siblings.filter_map(|other| other.output.as_deref()));
                let output = entry.output.as_ref().and_then(|output| output.strip_prefix(outputs).ok());
                let file = below_root.file_name().unwrap_or_default();
                below_root.with_file_name(output.unwrap_or(Path::new("-"))).join(file)
            }
        };
        path.to_string_lossy().into_owned()
    };
    let mut details = vec![Detail::Spelling; entries.len()];
    loop {
        let names = Vec::from_iter(entries.iter().zip(&details).map(|(entry, &detail)| name(entry, detail)));
        let mut uses: HashMap<&str, usize> = HashMap::new();
        names.iter().chain(fixed).for_each(|name| *uses.entry(name).or_default() += 1);
        let before = details.clone();
        for (detail, _) in details.iter_mut().zip(&names).filter(|(_, name)| uses[name.as_str()] > 1) {
            *detail = if *detail == Detail::Spelling { Detail::Folder } else { Detail::FolderAndOutput };
        }
        if details == before {
            return names;
        }
    }
}

/// The deepest folder that holds all these files.
fn common_folder<'a>(files: impl Iterator<Item = &'a Path> + Clone) -> &'a Path {
    let mut folders = files.clone().take(1).flat_map(|first| first.ancestors().skip(1));
    folders.find(|folder| files.clone().all(|file| file.starts_with(folder))).unwrap_or(Path::new(""))
}

/// Takes `.` and `..` out of a path.
fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        if part != Component::ParentDir || !normal.pop() {
            normal.push(part);
        }
    }
    normal
}
