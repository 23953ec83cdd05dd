//! Stands between rustc and the linker. No bitcode may get through: a linker with LLVM in it would silently compile it.

use std::{
    collections::HashMap,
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
    Build, CargoError, Inherited, Result, archive,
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
    let mut replacements =
        if compiled.is_whole_program { as_one_program(&mut compiler, &arguments)? } else { HashMap::new() };
    for (index, input) in inputs(&arguments) {
        let replacement = if let Some(bytes) = replacements.remove(&index) {
            Some(bytes)
        } else if begins_with_bitcode(&input) {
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

/// What takes the place of each input that has bitcode: one object for the first, and archives without it for the others.
fn as_one_program(compiler: &mut CrateCompiler, arguments: &[OsString]) -> Result<HashMap<usize, Vec<u8>>> {
    let (mut modules, mut replacements, mut first_object) = (Vec::new(), HashMap::new(), None);
    for (index, input) in inputs(arguments) {
        let mut others = Vec::new();
        if begins_with_bitcode(&input) {
            first_object.get_or_insert(index);
            modules.push((input.clone(), fs::read(&input).map_err(CargoError::at(&input))?));
        } else if has_extension(&input, "rlib")
            && let Some(members) = archive::read_if_it_has_bitcode(&input).map_err(CargoError::at(&input))?
        {
            others = members;
            modules.extend(others.extract_if(.., |it| is_bitcode(&it.bytes)).map(|it| (input.clone(), it.bytes)));
        } else {
            continue;
        }
        replacements.insert(index, archive::write(&others).map_err(CargoError::at(&input))?);
    }
    let Some(first_object) = first_object else { return Ok(HashMap::new()) };
    // What follows a crate's name changes from build to build.
    let name =
        |path: PathBuf| path.file_name().unwrap_or_default().to_string_lossy().split(['-', '.']).take(1).collect();
    replacements
        .insert(first_object, compiler.program(modules.into_iter().map(|(path, it)| (name(path), it)).collect())?);
    Ok(replacements)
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
