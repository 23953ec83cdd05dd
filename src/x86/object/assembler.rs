//! Runs the system's assembler on a unit that has inline assembly.

use std::{
    env,
    ffi::OsStr,
    fs, io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Command,
};

use firn_schema::{ObjectFlags, Source};

use super::ObjectError;

/// The assembler's messages name this file, so it has the same name every time.
const SOURCE: &str = "unit.s";
/// How many rejected lines are quoted.
const QUOTED_LINES: usize = 10;

/// Where `.incbin` and `.include` look for files. The default is the current folder alone.
#[derive(Clone, Debug, Default)]
pub struct IncludePath {
    /// Is searched first, and is where relative `folders` start.
    directory: Option<PathBuf>,
    folders: Vec<PathBuf>,
}

impl IncludePath {
    /// The folders that clang searches, in its order: those of `-Wa,-I`, `-I`, `CPATH`, `-iquote` and `-isystem`.
    pub fn of(source: &Source) -> IncludePath {
        let (mut for_assembler, mut for_clang) = (Vec::new(), Vec::new());
        let mut words = source.arguments.iter().map(String::as_str);
        while let Some(word) = words.next() {
            match word.strip_prefix("-Wa,") {
                Some(list) => for_assembler.extend(list.split(',')),
                None if word == "-Xassembler" => for_assembler.extend(words.next()),
                None => for_clang.push(word),
            }
        }
        let mut folders = values_of(&for_assembler, &["-I"]);
        folders.extend(values_of(&for_clang, &["-I", "--include-directory=", "--include-directory"]));
        folders.extend(env::var_os("CPATH").iter().flat_map(env::split_paths));
        folders.extend(["-iquote", "-isystem"].into_iter().flat_map(|flag| values_of(&for_clang, &[flag])));
        folders.retain(|folder| !folder.as_os_str().is_empty());
        let directory = (!source.directory.is_empty()).then(|| OsStr::from_bytes(&source.directory).into());
        IncludePath { directory, folders }
    }
}

/// The value of each of these flags, whether it is joined to the flag or follows it.
fn values_of(words: &[&str], flags: &[&str]) -> Vec<PathBuf> {
    let (mut words, mut values) = (words.iter().copied(), Vec::new());
    while let Some(word) = words.next() {
        match flags.iter().find_map(|flag| word.strip_prefix(flag)) {
            Some("") => values.extend(words.next().map(PathBuf::from)),
            joined => values.extend(joined.map(PathBuf::from)),
        }
    }
    values
}

pub fn assemble(text: &str, includes: &IncludePath, flags: ObjectFlags) -> Result<Vec<u8>, ObjectError> {
    let outcome = run(text, includes, flags).map_err(ObjectError::NoAssembler)?;
    outcome.map_err(|messages| ObjectError::Assembly(explain(&messages, text)))
}

/// The object, or the assembler's messages.
fn run(text: &str, includes: &IncludePath, flags: ObjectFlags) -> io::Result<Result<Vec<u8>, String>> {
    let folder = tempfile::tempdir()?;
    let (source, object) = (folder.path().join(SOURCE), folder.path().join("unit.o"));
    fs::write(&source, text)?;
    let mut command = Command::new("as");
    if let Some(directory) = &includes.directory {
        // A stored unit outlives its folder, and then must not find the current folder's files instead.
        command.current_dir(if directory.is_dir() { directory } else { folder.path() });
    }
    for folder in [Path::new(".")].into_iter().chain(includes.folders.iter().map(PathBuf::as_path)) {
        command.arg("-I").arg(folder);
    }
    command.args(flags.contains(ObjectFlags::COMPRESSED_DEBUG).then_some("--compress-debug-sections=zlib"));
    let output = command.arg("--64").arg("-o").arg(&object).arg(&source).output()?;
    if output.status.success() {
        return fs::read(object).map(Ok);
    }
    Ok(Err(String::from_utf8_lossy(&output.stderr).into_owned()))
}

/// Puts the line that each message is about in place of its number, which means nothing to the user.
fn explain(messages: &str, text: &str) -> String {
    let explain_one = |message: &str| {
        let Some((_, located)) = message.split_once(&format!("{SOURCE}:")) else { return format!("  {message}") };
        let line = located.split_once(':').and_then(|(number, cause)| {
            Some((text.lines().nth(number.parse::<usize>().ok()?.checked_sub(1)?)?, cause))
        });
        match line {
            Some((line, cause)) => format!("  {}\n    {}", cause.trim(), line.trim()),
            None => format!("  {}", located.trim()),
        }
    };
    let messages = messages.lines().filter(|message| !message.ends_with("Assembler messages:"));
    messages.take(QUOTED_LINES).map(explain_one).collect::<Vec<_>>().join("\n")
}
