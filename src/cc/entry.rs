//! Reads the command of an entry in a compilation database as the driver would.

use std::{ffi::OsString, path::Path};

use firn_schema::{ObjectFlags, Profiling};

use super::{
    DriverError, Invocation,
    arguments::{Kind, is_cpp_compiler},
    response,
};
use crate::pipeline::frontend::Language;

/// Programs that only run the compiler that is named after them.
const LAUNCHERS: [&str; 4] = ["ccache", "sccache", "distcc", "icecc"];

/// The arguments of a command, in a form that needs neither its compiler's name nor its response files.
pub fn unit_arguments(command: Vec<String>, directory: &Path) -> Result<Vec<String>, DriverError> {
    let is_launcher = |word: &String| LAUNCHERS.iter().any(|name| Path::new(word).ends_with(name));
    let mut words = command.into_iter().skip_while(is_launcher);
    let mode = words.next().filter(|compiler| is_cpp_compiler(Path::new(compiler))).map(|_| "--driver-mode=g++".into());
    let words = response::expand(mode.into_iter().chain(words).map(OsString::from).collect(), directory)?;
    Ok(words.iter().map(|word| word.to_string_lossy().into_owned()).collect())
}

/// What a unit's arguments ask for. Its level, its output and its dependency file are the batch's to choose.
#[derive(Debug)]
pub struct UnitCommand {
    /// `None` for IR.
    pub language: Option<Language>,
    pub for_clang: Vec<OsString>,
    pub object: ObjectFlags,
}

impl UnitCommand {
    /// Reads the arguments for the file at `path`.
    pub fn parse(arguments: &[String], path: &Path) -> Result<UnitCommand, DriverError> {
        let invocation = Invocation::parse("cc".as_ref(), arguments.iter().map(OsString::from))?;
        let named = invocation.inputs().find(|(input, _)| input.file_name() == path.file_name());
        let language = match named.map(|(_, kind)| kind).or_else(|| invocation.kind_of(path, invocation.forced_kind)) {
            Some(Kind::Source(language)) => Some(language),
            Some(Kind::Ir) | None => None,
            Some(other) => return Err(DriverError::Language(other.name().into())),
        };
        invocation.check_assembler_flags()?;
        if matches!(invocation.settings.profiling, Profiling::Generate { .. }) {
            let reason = "a batch takes it on its own command line, for all units";
            return Err(DriverError::Unsupported { flag: "-fprofile-generate".into(), reason });
        }
        Ok(UnitCommand { language, for_clang: invocation.for_clang, object: invocation.settings.object })
    }
}
