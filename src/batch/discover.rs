//! Finds the units of a corpus in folders, archives, files and compilation databases.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    ffi::OsStr,
    fs::{self, File},
    os::unix::{ffi::OsStrExt, fs::FileExt},
    path::{Component, Path, PathBuf},
};

use firn_schema::Source;
use walkdir::WalkDir;

use super::{
    BatchError,
    sources::{has_front_end, restamped},
};
use crate::{
    cc::{DriverError, UnitCommand, unit_arguments},
    import,
    pipeline::{
        archive::{Archive, is_archive, module_path},
        frontend::{Language, has_extension},
    },
};

const NOT_COMPILED: &str = "it is neither C, C++ nor IR";

/// The units that some paths hold.
#[derive(Debug, Default)]
pub struct Corpus {
    /// By name.
    pub units: BTreeMap<String, Source>,
    /// Files that were left out, each with the reason.
    pub skipped: Vec<(PathBuf, String)>,
}

impl Corpus {
    /// Gives the units of C and C++ more flags for the front end.
    pub fn with_flags(mut self, flags: &[String]) -> Corpus {
        let sources = self.units.values_mut().filter(|source| !flags.is_empty() && has_front_end(source));
        sources.for_each(|source| source.arguments.extend_from_slice(flags));
        self
    }
}

/// An entry of `compile_commands.json`.
#[derive(serde::Deserialize)]
struct Command {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

/// Finds every unit. Its name is its path below the folder that was given.
pub fn discover(paths: &[PathBuf]) -> Result<Corpus, BatchError> {
    let mut corpus = Corpus::default();
    let mut objects: BTreeMap<PathBuf, PathBuf> = BTreeMap::new();
    for path in paths {
        let found = if fs::metadata(path).map_err(BatchError::at(path))?.is_dir() {
            in_folder(path, &mut corpus.skipped)?
        } else if has_extension(path, "json") {
            in_database(path, &mut corpus.skipped)?
        } else if is_archive(path) {
            in_archive(path, &mut corpus.skipped)?
        } else {
            named_below(path.parent().unwrap_or(path), modules_of(path.clone()))?
        };
        if found.is_empty() {
            return Err(BatchError::NoUnits(path.clone()));
        }
        for (name, source) in found {
            let (object, second) = (object_path(&name), PathBuf::from(OsStr::from_bytes(&source.path)));
            if let Some(first) = objects.insert(object.clone(), second.clone()).filter(|first| *first != second) {
                return Err(BatchError::Clash { first, second, object });
            }
            corpus.units.insert(name, source);
        }
    }
    Ok(corpus)
}

/// Where below the output folder a unit's object goes. No name leads out of that folder.
pub(super) fn object_path(name: &str) -> PathBuf {
    let parts = Path::new(name).components().filter(|part| matches!(part, Component::Normal(_)));
    parts.collect::<PathBuf>().with_extension("o")
}

/// `None` if Firn does not compile such a file. Where several would make the same object, the lowest wins: it was most
/// likely made from the others.
fn rank(path: &Path) -> Option<u8> {
    match Language::of_path(path) {
        None if has_extension(path, "ll") => Some(0),
        None if has_extension(path, "bc") => Some(1),
        None => has_extension(path, "firn").then_some(2),
        Some(Language::C) => Some(3),
        Some(Language::Cpp) => Some(4),
        // `-save-temps` leaves these beside their sources, which may have changed since.
        Some(Language::PreprocessedC | Language::PreprocessedCpp) => Some(5),
    }
}

fn name_of(relative: &Path) -> String {
    relative.to_string_lossy().into_owned()
}

/// A file that cannot be read is still a unit, which will fail with the reason.
fn source_at(path: &Path) -> Result<Source, BatchError> {
    let path = std::path::absolute(path).map_err(BatchError::at(path))?;
    Ok(restamped(&Source { path: path.as_os_str().as_bytes().into(), ..Source::default() }))
}

fn in_folder(folder: &Path, skipped: &mut Vec<(PathBuf, String)>) -> Result<Vec<(String, Source)>, BatchError> {
    let is_visible = |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_bytes().starts_with(b".");
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).into_iter().filter_entry(is_visible) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
            Ok(_) => {}
            Err(error) if error.loop_ancestor().is_some() => {}
            Err(error) => match error.path().unwrap_or(folder).to_owned() {
                dangling if dangling.is_symlink() && !dangling.exists() => files.push(dangling),
                path => return Err(BatchError::Io { path, source: error.into() }),
            },
        }
    }
    files.sort();
    let assembly = files.iter().filter(|path| has_extension(path, "s") || has_extension(path, "asm"));
    skipped.extend(assembly.map(|path| (path.clone(), NOT_COMPILED.into())));
    files.retain(|path| rank(path).is_some());
    named_below(folder, one_for_each_object(files, skipped).flat_map(modules_of))
}

fn one_for_each_object(
    mut files: Vec<PathBuf>,
    skipped: &mut Vec<(PathBuf, String)>,
) -> impl Iterator<Item = PathBuf> + use<> {
    files.sort_by_key(|path| rank(path).unwrap_or(u8::MAX));
    let mut by_stem: BTreeMap<PathBuf, PathBuf> = BTreeMap::new();
    for path in files {
        match by_stem.entry(path.with_extension("")) {
            Entry::Vacant(slot) => _ = slot.insert(path),
            Entry::Occupied(winner) => {
                skipped.push((path, format!("{} makes the same object", winner.get().display())))
            }
        }
    }
    by_stem.into_values()
}

fn named_below(folder: &Path, paths: impl IntoIterator<Item = PathBuf>) -> Result<Vec<(String, Source)>, BatchError> {
    paths.into_iter().map(|path| Ok((name_of(path.strip_prefix(folder).unwrap_or(&path)), source_at(&path)?))).collect()
}

/// A file that holds several modules stands for a folder of them. Nearly all hold one, and are not read here.
fn modules_of(path: PathBuf) -> Vec<PathBuf> {
    let is_single = |file: File| {
        import::is_single_module(|position| {
            let mut bytes = [0; 8];
            file.read_exact_at(&mut bytes, position).ok().map(|()| bytes)
        })
    };
    let is_binary = path.is_file() && (has_extension(&path, "bc") || rank(&path).is_none());
    let bytes = if is_binary && !File::open(&path).is_ok_and(is_single) { fs::read(&path).ok() } else { None };
    module_paths(path, bytes.and_then(|bytes| module_count(&bytes)))
}

/// `None` for damaged bitcode, which makes a unit that fails with the reason.
fn module_count(bytes: &[u8]) -> Option<usize> {
    import::separate_modules(bytes).ok().map(|modules| modules.len())
}

fn module_paths(path: PathBuf, count: Option<usize>) -> Vec<PathBuf> {
    match count {
        Some(count @ 2..) => (0..count).map(|number| module_path(&path, number)).collect(),
        _ => vec![path],
    }
}

/// The members that are IR by their names, or that hold bitcode whatever they are called.
fn in_archive(path: &Path, skipped: &mut Vec<(PathBuf, String)>) -> Result<Vec<(String, Source)>, BatchError> {
    let (archive, mut counts) = (Archive::open(path).map_err(BatchError::at(path))?, BTreeMap::new());
    for name in archive.names().filter(|name| !name.iter().any(|part| part.as_bytes().starts_with(b"."))) {
        let member = path.join(name);
        let count = if has_extension(name, "ll") || has_extension(name, "firn") {
            None
        } else {
            module_count(&archive.read(name).expect("it is listed").map_err(BatchError::at(&member))?)
        };
        match count {
            Some(0) if Language::of_path(name).is_some() => {
                skipped.push((member, "clang cannot read it there; unpack the archive".into()))
            }
            Some(0) if has_extension(name, "o") => skipped.push((member, "it is an object without bitcode".into())),
            Some(0) if !has_extension(name, "bc") => {}
            _ => _ = counts.insert(member, count),
        }
    }
    let members = one_for_each_object(counts.keys().cloned().collect(), skipped);
    named_below(path, members.flat_map(|member| module_paths(member.clone(), counts[&member])))
}

/// Units are named below the deepest folder that holds them all.
fn in_database(path: &Path, skipped: &mut Vec<(PathBuf, String)>) -> Result<Vec<(String, Source)>, BatchError> {
    let invalid = |problem: String| BatchError::Database { path: path.into(), problem };
    let text = fs::read(path).map_err(BatchError::at(path))?;
    let commands: Vec<Command> = serde_json::from_slice(text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&text))
        .map_err(|error| invalid(format!("not a compilation database: {error}")))?;
    let home = std::path::absolute(path).map_err(BatchError::at(path))?.with_file_name("");

    let mut sources: BTreeMap<PathBuf, Source> = BTreeMap::new();
    for Command { directory, file, arguments, command } in commands {
        let directory = home.join(directory);
        let file = directory.join(file);
        let file = file.canonicalize().unwrap_or(file);
        let words = arguments.or_else(|| shlex::split(&command?));
        let words = words.ok_or_else(|| invalid(format!("the entry for {} has no usable command", file.display())))?;
        let arguments = unit_arguments(words, &directory).map_err(|error| invalid(error.to_string()))?;
        // A command that is refused makes a unit, which fails with the reason.
        let is_compiled = match UnitCommand::parse(&arguments, &file) {
            Err(DriverError::Language(_)) => false,
            command => rank(&file).is_some() || command.is_ok_and(|command| command.language.is_some()),
        };
        if !is_compiled {
            skipped.push((file, NOT_COMPILED.into()));
        } else if let Entry::Vacant(slot) = sources.entry(file.clone()) {
            slot.insert(Source { directory: directory.as_os_str().as_bytes().into(), arguments, ..source_at(&file)? });
        } else {
            skipped.push((file, "an earlier entry compiles it too".into()));
        }
    }
    let mut folders = sources.keys().next().into_iter().flat_map(|first| first.ancestors().skip(1));
    let root = folders
        .find(|folder| sources.keys().all(|file| file.starts_with(folder)))
        .map(Path::to_owned)
        .unwrap_or_default();
    Ok(sources.into_iter().map(|(file, source)| (name_of(file.strip_prefix(&root).unwrap_or(&file)), source)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leads_out_of_the_output_folder() {
        assert_eq!(object_path("a/b.ll"), Path::new("a/b.o"));
        assert_eq!(object_path("/../../etc/b.c"), Path::new("etc/b.o"));
    }
}
