//! Stands between rustc and the linker. No bitcode may get through: a linker with LLVM in it would silently compile it.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs::{self, File},
    io::Read,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use tempfile::TempDir;

use super::{
    Build, CargoError, Inherited, Result,
    compile::{Crate, CrateCompiler},
    exit_code,
};
use crate::{
    cc,
    import::is_bitcode,
    pipeline::frontend::{has_extension, with_short_line},
};

pub fn link(build: &Build, arguments: &[OsString]) -> Result<ExitCode> {
    let compiled = Crate::inherit()?;
    let arguments = cc::expand_response_files(arguments.to_vec(), Path::new("."));
    let mut arguments = arguments.map_err(|error| CargoError::Cargo(error.to_string()))?;
    arguments.retain(|argument| !is_for_llvm(argument));

    let scratch = TempDir::with_prefix("firn-link-").map_err(CargoError::at(&env::temp_dir()))?;
    let mut compiler = CrateCompiler::new(build, &compiled);
    for (index, input) in inputs(&arguments) {
        let replacement = if begins_with_bitcode(&input) {
            Some(compiler.object(fs::read(&input).map_err(CargoError::at(&input))?)?)
        } else if has_extension(&input, "rlib") || has_extension(&input, "a") {
            compiler.archive(&input)?
        } else {
            None
        };
        if let Some(bytes) = replacement {
            // It keeps its name, which the linker's messages show.
            let folder = scratch.path().join(index.to_string());
            let path = folder.join(input.file_name().unwrap_or_default());
            fs::create_dir(folder).and_then(|()| fs::write(&path, bytes)).map_err(CargoError::at(&path))?;
            arguments[index] = path.into();
        }
    }
    drop(compiler);
    let mut linker = Command::new(&compiled.linker);
    linker.args(arguments);
    with_short_line(&mut linker, Command::status).map(exit_code).map_err(|error| CargoError::starting(&linker, error))
}

/// The level and the processor for LLVM's plugin, which only some linkers take.
fn is_for_llvm(argument: &OsStr) -> bool {
    let argument = argument.as_bytes();
    argument.strip_prefix(b"-Wl,").unwrap_or(argument).starts_with(b"-plugin-opt=")
}

/// The files that are to be linked, each with the place of the argument that names it. Of the libraries that `-l` names,
/// these are the static ones in the folders of `-L`, where build scripts put theirs.
fn inputs(arguments: &[OsString]) -> Vec<(usize, PathBuf)> {
    let previous = |index: usize| index.checked_sub(1).map_or(&[][..], |before| arguments[before].as_bytes());
    let folders = arguments.iter().enumerate().filter_map(|(index, argument)| match previous(index) {
        b"-L" => Some(Path::new(argument)),
        _ => argument.as_bytes().strip_prefix(b"-L").map(|folder| Path::new(OsStr::from_bytes(folder))),
    });
    let (folders, mut is_static) = (Vec::from_iter(folders), false);
    let input = |(index, argument): (usize, &OsString)| match argument.as_bytes() {
        [b'-', b'l', name @ ..] => {
            let names = match name.strip_prefix(b":") {
                Some(verbatim) => vec![verbatim.to_vec()],
                None => [".so", ".a"][is_static.into()..]
                    .iter()
                    .map(|end| [b"lib", name, end.as_bytes()].concat())
                    .collect(),
            };
            let candidates =
                folders.iter().flat_map(|folder| names.iter().map(|it| folder.join(OsStr::from_bytes(it))));
            candidates.into_iter().find(|path| path.is_file()).map(|path| (index, path))
        }
        flag @ [b'-', ..] => {
            is_static = flag.ends_with(b"-Bstatic") || is_static && !flag.ends_with(b"-Bdynamic");
            None
        }
        _ => (previous(index) != b"-o" && Path::new(argument).is_file()).then(|| (index, argument.into())),
    };
    arguments.iter().enumerate().filter_map(input).collect()
}

fn begins_with_bitcode(path: &Path) -> bool {
    let mut magic = [0; 4];
    File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && is_bitcode(&magic)
}
