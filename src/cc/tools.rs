//! Finds and runs the programs that the driver hands work to.

use std::{env, fs, process::Command};

use super::{DriverError, Invocation, streams};
use crate::pipeline::frontend::with_short_line;

impl Invocation {
    /// The system's compiler driver, which knows the start files and libraries to link with.
    pub(super) fn linker(&self) -> Result<Command, DriverError> {
        let names = if self.is_cpp { ["c++", "g++"] } else { ["cc", "gcc"] };
        // Firn may have been installed under the same name.
        let own = env::current_exe().and_then(fs::canonicalize).ok();
        let mut found = names.into_iter().filter_map(|name| which::which_all(name).ok()).flatten();
        let program = found.find(|path| fs::canonicalize(path).ok() != own);
        program.map(Command::new).ok_or(DriverError::NoLinker(names[0]))
    }

    /// Runs a program that prints its own results and errors.
    pub(super) fn execute(&self, command: &mut Command) -> Result<(), DriverError> {
        self.announce(command);
        let program = command.get_program().to_owned();
        match with_short_line(command, Command::status) {
            Ok(status) if status.success() => Ok(()),
            Ok(status) if status.code().is_some() => Err(DriverError::Reported),
            Ok(status) => Err(DriverError::Killed { program, status }),
            Err(error) => Err(DriverError::Start { program, error }),
        }
    }

    /// For `-v`, prints a command as a shell would read it.
    pub(super) fn announce(&self, command: &Command) {
        if self.verbose {
            let words = [command.get_program()].into_iter().chain(command.get_args());
            let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
            streams::note(format_args!(" {}", shlex::try_join(words.iter().map(|word| &**word)).unwrap_or_default()));
        }
    }
}
