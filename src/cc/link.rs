//! The command that links a program or a shared library.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
};

use super::{
    DriverError, Invocation,
    arguments::{Item, Kind},
};
use crate::pipeline::frontend::{Clang, as_operand};

impl Invocation {
    /// The linker's files and flags in their order. `objects` stand for the inputs.
    pub(super) fn link_operands(&self, objects: Vec<PathBuf>) -> Vec<OsString> {
        let mut operands = Vec::new();
        if objects.is_empty() {
            // Clang has not seen these. Warnings and code generation mean nothing now, but a mistake must not pass.
            let is_for_compiling =
                |flag: &&OsString| matches!(flag.as_encoded_bytes(), [b'-', b'W' | b'f' | b'm' | b'Q', ..]);
            operands.extend(self.unlisted.iter().filter(|flag| !is_for_compiling(flag)).cloned());
        }
        let mut objects = objects.into_iter();
        operands.extend(self.items.iter().filter_map(|item| match item {
            Item::Input(_, kind) => objects.next().filter(|_| !matches!(kind, Kind::Header(_))).map(Into::into),
            Item::LinkerFile(path) => Some(as_operand(path).into()),
            Item::LinkerFlag(flag) => Some(flag.clone()),
        }));
        operands
    }

    pub(super) fn link_command(&self, operands: &[OsString], output: Option<&Path>) -> Result<Command, DriverError> {
        let mut command = if self.needs_runtime { self.clang_as_linker()? } else { self.linker()? };
        command.args(self.verbose.then_some("-v"));
        // Some distributions' gcc drops a shared library that is named before its users. Clang and plain gcc keep it.
        command.arg("-Wl,--no-as-needed");
        // With this gcc links the start file that flushes denormals.
        command.args(self.flushes_denormals().then_some("-ffast-math")).args(operands);
        if let Some(output) = output {
            command.arg("-o").arg(output);
        }
        Ok(command)
    }

    /// Clang, with the flags from which it knows the run-time libraries that the program needs.
    fn clang_as_linker(&self) -> Result<Command, DriverError> {
        const PREFIXES: [&str; 6] = ["-fopenmp", "-fno-openmp", "-fsanitize", "-fno-sanitize", "-stdlib", "--stdlib"];
        let is_for_runtime =
            |flag: &&OsString| PREFIXES.iter().any(|it| flag.as_encoded_bytes().starts_with(it.as_bytes()));
        let mut command = Clang::find()?.command();
        command.args(self.is_cpp.then_some("--driver-mode=g++"));
        command.args(self.for_clang.iter().filter(is_for_runtime));
        Ok(command)
    }
}
