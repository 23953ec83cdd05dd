//! A corpus as one whole program. Its source names the paths to find the modules in, so it can be checked and read again.

use std::{os::unix::ffi::OsStringExt, path::PathBuf, sync::atomic::AtomicBool};

use firn_schema::{FailureKind, Source};

use super::{BatchError, Corpus, discover, sources};
use crate::pipeline::{
    CompileError, Input,
    program::{Exports, Program},
};

const UNIT_NAME: &str = "program";
/// The first of such a source's arguments. Absolute paths follow, and then flags for the front end.
const FLAG: &str = "--whole-program";

/// A corpus whose one unit is all that is in these paths.
pub fn as_one_program(paths: &[PathBuf], flags: &[String]) -> Result<Corpus, BatchError> {
    let absolute = |path: &PathBuf| std::path::absolute(path).map_err(BatchError::at(path));
    let paths = paths.iter().map(absolute).collect::<Result<Vec<_>, _>>()?;
    let text = |path: &PathBuf| {
        let refusal = || BatchError::NotFound(format!("{}: {FLAG} needs paths that are UTF-8", path.display()));
        path.to_str().map(String::from).ok_or_else(refusal)
    };
    let arguments = [Ok(FLAG.into())]
        .into_iter()
        .chain(paths.iter().map(text))
        .chain(flags.iter().cloned().map(Ok))
        .collect::<Result<_, _>>()?;
    let path = paths.into_iter().next().unwrap_or_default().into_os_string().into_vec();
    Ok(Corpus {
        units: [(UNIT_NAME.into(), Source { path, arguments, ..Source::default() })].into(),
        skipped: Vec::new(),
    })
}

/// The paths of a source that is a whole program.
pub(super) fn paths_of(source: &Source) -> Option<Vec<PathBuf>> {
    let (flag, paths) = source.arguments.split_first()?;
    (flag == FLAG).then(|| paths.iter().map(PathBuf::from).filter(|path| path.is_absolute()).collect())
}

pub(super) fn read(
    name: &str,
    source: &Source,
    level: u8,
    cancelled: Option<&AtomicBool>,
) -> Result<Input, CompileError> {
    let paths = paths_of(source).unwrap_or_default();
    let corpus = discover(&paths).map_err(|error| CompileError::at(FailureKind::Input, name, error))?;
    let corpus = corpus.with_flags(&source.arguments[1 + paths.len()..]);
    let module =
        |(name, source): (&String, &Source)| Ok((name.clone(), sources::read(name, source, level, cancelled)?.text));
    let modules = corpus.units.iter().map(module).collect::<Result<_, CompileError>>()?;
    Ok(Program { modules, exports: Exports::MainOrAll }.to_input(name.into()))
}
