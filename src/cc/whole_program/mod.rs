//! `-flto`: compiles the modules of a program again when it is linked, as one unit.
//!
//! Each object is an ordinary one with its module [appended](embedded), so `ar`, `nm` and any linker work on it. Firn
//! links those objects once to learn from the linker which archive members it takes, and which symbols other objects
//! and the dynamic linker can see. It then links again, with one object in the place of all that had a module.

mod embedded;
mod survey;

use std::{
    collections::BTreeSet,
    env,
    ffi::{OsStr, OsString},
    fs,
    os::unix::ffi::OsStrExt,
    path::Path,
    process::{Command, Output},
};

use firn_schema::{Profiling, Settings};
use tempfile::TempDir;

pub use self::embedded::embed;
use self::{
    embedded::{Embedded, Finder},
    survey::Survey,
};
use super::{DriverError, Invocation, streams};
use crate::pipeline::{
    Input,
    frontend::with_short_line,
    possible_names,
    program::{Exports, Program},
    write_file,
};

/// With these the linker changes what a name means, or leaves the program unfinished.
const OBSTACLES: [&str; 7] =
    ["--wrap", "-wrap", "--defsym", "-defsym", "--script", "-T", "--allow-multiple-definition"];

/// A link that has modules to compile.
pub struct Link<'a> {
    invocation: &'a Invocation,
    operands: &'a [OsString],
    scratch: TempDir,
    survey: Survey,
    /// Each with the linker's name for its object.
    modules: Vec<(OsString, Embedded)>,
}

impl<'a> Link<'a> {
    /// `None` if the objects are to be linked as they are, which also shows the linker's errors.
    pub fn survey(invocation: &'a Invocation, operands: &'a [OsString]) -> Result<Option<Link<'a>>, DriverError> {
        let words = || operands.iter().flat_map(|operand| operand.as_bytes().split(|&byte| byte == b','));
        let is_obstacle = |word: &&[u8]| {
            matches!(*word, b"-r" | b"muldefs") || OBSTACLES.iter().any(|it| word.starts_with(it.as_bytes()))
        };
        if let Some(flag) = words().find(is_obstacle) {
            return Ok(give_up(&format!("the linker has the flag `{}`", String::from_utf8_lossy(flag))));
        }
        let scratch = TempDir::with_prefix("firn-").map_err(DriverError::of_file(env::temp_dir()))?;
        let trial = scratch.path().join("trial");
        let Some((survey, _)) = run_linker(invocation, operands, &trial, scratch.path())? else { return Ok(None) };
        // The linker would take such an archive's members again, beside the one object.
        let takes_whole_archives = words().any(|word| word.ends_with(b"-whole-archive"));
        let files = survey.files.iter().filter(|file| !takes_whole_archives || operands.contains(file));
        let mut finder = Finder::default();
        let mut modules = Vec::from_iter(files.filter_map(|file| Some((file.clone(), finder.find(file)?))));
        modules
            .sort_by_cached_key(|(file, _)| operands.iter().position(|operand| operand == file).unwrap_or(usize::MAX));
        Ok((!modules.is_empty()).then_some(Link { invocation, operands, scratch, survey, modules }))
    }

    /// The highest of the modules' levels, with what any of them or the link command asks for.
    pub fn settings(&self, own: &Settings) -> Settings {
        self.modules.iter().fold(own.clone(), |mut all, (_, Embedded { settings, .. })| {
            all.level = all.level.max(settings.level);
            all.object |= settings.object;
            all.disabled.extend_from_slice(&settings.disabled);
            if all.assignments.is_empty() {
                all.assignments.clone_from(&settings.assignments);
            }
            if all.profiling == Profiling::Off {
                all.profiling = settings.profiling.clone();
            }
            all
        })
    }

    fn has_module(&self) -> Vec<bool> {
        let files = BTreeSet::from_iter(self.modules.iter().map(|(file, _)| file));
        self.survey.files.iter().map(|file| files.contains(file)).collect()
    }

    /// The modules, with all names that another object, the command line or the dynamic linker has.
    pub fn input(&self, output: &Path) -> Input {
        let has_module = self.has_module();
        let shared = self.survey.symbols.iter().filter(|(_, files)| files.iter().any(|&file| !has_module[file]));
        let mut names = BTreeSet::from_iter(shared.map(|(name, _)| name).chain(&self.survey.exports).cloned());
        for operand in self.operands.iter().filter(|&operand| !Path::new(operand).is_file()) {
            names.extend(possible_names(&operand.to_string_lossy()).map(String::from));
        }
        let is_shared = self.operands.iter().any(|operand| operand.as_bytes().ends_with(b"-shared"));
        let exports = if is_shared { Exports::OfSharedLibrary } else { Exports::OfExecutable }(Vec::from_iter(names));
        let modules = self.modules.iter().map(|(_, module)| (module.name.clone(), module.text.clone())).collect();
        Program { modules, exports }.to_input(output.display().to_string())
    }

    /// Links with this object. Returns false if the linker then takes other files, so that the program might differ.
    pub fn finish(&self, object: &[u8]) -> Result<bool, DriverError> {
        let (whole, has_module) = (self.scratch.path().join("whole-program.o"), self.has_module());
        write_file(&whole, object)?;
        let mut operands = vec![whole.clone().into_os_string()];
        // A member that a module needed stays, along with its constructors, even if no call of it is left.
        for (name, files) in &self.survey.symbols {
            let is_member = |file: usize| self.survey.files[file].as_bytes().ends_with(b")");
            if !has_module[files[0]] && is_member(files[0]) && files.iter().any(|&file| has_module[file]) {
                operands.extend(["-u".into(), name.into()]);
            }
        }
        let files = |wanted| {
            BTreeSet::from_iter(self.survey.files.iter().zip(&has_module).filter(|it| *it.1 == wanted).map(|it| it.0))
        };
        let (replaced, kept) = (files(true), files(false));
        operands.extend(self.operands.iter().filter(|operand| !replaced.contains(operand)).cloned());

        let output = self.invocation.output.as_deref().unwrap_or(Path::new("a.out"));
        let linked = run_linker(self.invocation, &operands, output, self.scratch.path())?;
        let is_expected = |file: &OsString| {
            *file == whole || file == output || kept.contains(file) || !replaced.contains(file) && is_runtime(file)
        };
        let Some((_, messages)) = linked.filter(|(survey, _)| survey.files.iter().all(is_expected)) else {
            return Ok(give_up::<()>("the linker then takes other files").is_some());
        };
        if self.operands.iter().any(|operand| asks_for_map(operand)) {
            self.invocation.execute(&mut self.invocation.link_command(&operands, Some(output))?)?;
        } else {
            streams::pass_on(&messages)?;
        }
        Ok(true)
    }
}

/// Optimized code may call other functions of the C and compiler libraries than the objects did.
fn is_runtime(file: &OsStr) -> bool {
    let file = file.to_string_lossy();
    ["/libc.", "/libc_", "/libgcc", "/libm.", "/libm-", "/libclang_rt"].iter().any(|name| file.contains(name))
}

fn asks_for_map(operand: &OsStr) -> bool {
    let is_flag = |word: &str| word.contains("-Map") || ["--cref", "-M", "--print-map"].contains(&word);
    operand.to_string_lossy().split(',').any(is_flag)
}

fn give_up<T>(cause: &str) -> Option<T> {
    streams::note(format_args!("firn-cc: note: -flto leaves the objects as they are, since {cause}"));
    None
}

/// Links, and tells what the linker did and printed. `None` if it fails, or does not tell.
fn run_linker(
    invocation: &Invocation,
    operands: &[OsString],
    output: &Path,
    scratch: &Path,
) -> Result<Option<(Survey, Output)>, DriverError> {
    let (map, mut command) = (scratch.join("map"), invocation.link_command(operands, Some(output))?);
    command.args(["-Wl,--cref,--no-demangle", "-Xlinker", "-Map", "-Xlinker"]).arg(&map);
    invocation.announce(&command);
    let program = command.get_program().to_owned();
    let messages =
        with_short_line(&mut command, Command::output).map_err(|error| DriverError::Start { program, error })?;
    let survey = || Survey::read(&fs::read(&map).ok()?, &fs::read(output).ok()?);
    Ok(messages.status.success().then(survey).flatten().map(|survey| (survey, messages)))
}
