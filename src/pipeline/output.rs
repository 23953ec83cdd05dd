//! A unit as an object file or as text, and writing that to disk.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use firn_schema::{Code, CodeFlags, FailureKind};
use hashbrown::HashMap;

use super::{CompileError, Member, Options, UnitState, reach, table::Stage};
use crate::{
    ir::{UnitContext, text},
    x86::object::{CompiledFunction, Contents, IncludePath, ObjectError},
};

impl UnitState {
    /// The ELF object of a unit that has been through `emit`. Messages call it `name`.
    pub fn to_object(&self, name: &str, options: &Options) -> Result<Vec<u8>, CompileError> {
        self.check(name, options, &[])?;
        self.to_object_including(name, options, &IncludePath::default())
    }

    /// [`UnitState::to_object`] with other folders for the files that inline assembly names.
    pub(super) fn to_object_including(
        &self,
        name: &str,
        options: &Options,
        includes: &IncludePath,
    ) -> Result<Vec<u8>, CompileError> {
        self.with_contents(name, options, |contents| contents.to_object(includes))
    }

    /// Whether its object may come from the system's assembler, and so depend on that and on the files that it reads.
    pub(super) fn has_assembly(&self) -> bool {
        let needs_assembler = |member: &Member<Code>| member.body.snapshot.record().needs_assembler();
        !self.unit.assembly.trim().is_empty() || self.code().iter().any(needs_assembler)
    }

    /// The assembler text of a unit that has been through `emit`.
    pub fn to_assembly(&self, name: &str, options: &Options) -> Result<String, CompileError> {
        self.with_contents(name, options, |contents| contents.to_assembly())
    }

    /// What `-fstack-usage` writes: a line for each function, with the size of its frame.
    pub fn to_stack_usage(&self, name: &str, options: &Options) -> Result<String, CompileError> {
        let line = |function: &CompiledFunction| {
            let kind = if function.code.flags.contains(CodeFlags::DYNAMIC_FRAME) { "dynamic" } else { "static" };
            format!("{name}:{}\t{}\t{kind}\n", self.unit.symbol(function.symbol).name, function.code.frame_size)
        };
        self.with_contents(name, options, |contents| Ok(contents.functions.iter().map(line).collect()))
    }

    /// The unit as `.firn` text, or after `emit` as assembler text.
    pub fn to_text(&self, name: &str) -> Result<String, CompileError> {
        let defaults = Options::at_level(0);
        if self.stage == Stage::Emit {
            return self.to_assembly(name, &defaults);
        }
        let bodies: HashMap<_, _> = self.graphs().iter().map(|member| (member.symbol, &member.body)).collect();
        let context: Arc<dyn UnitContext> = self.unit.clone();
        let body_of = |symbol| bodies.get(&symbol).copied().cloned();
        Ok(text::print_unit(&context, Some(self.stage.name()), defaults.setup().registry(), body_of))
    }

    pub(super) fn with_contents<R>(
        &self,
        name: &str,
        options: &Options,
        write: impl FnOnce(Contents) -> Result<R, ObjectError>,
    ) -> Result<R, CompileError> {
        let live =
            reach::live_symbols(&self.unit, self.code().iter().map(Member::bindings), reach::ExternalBodies::Dropped);
        let members = self.code().iter().filter(|member| live[member.symbol.0 as usize]);
        let functions = Vec::from_iter(members.map(|Member { symbol, body, .. }| CompiledFunction {
            symbol: *symbol,
            code: body.snapshot.record(),
            bindings: &body.bindings,
        }));
        write(Contents { unit: &self.unit, functions: &functions, live: &live, flags: options.settings().object })
            .map_err(|error| CompileError::of_object(name, error))
    }
}

/// Writes a file that appears whole or not at all. A device, a pipe or a link is written in place.
pub fn write_file(path: &Path, bytes: &[u8]) -> Result<(), CompileError> {
    let is_special = fs::symlink_metadata(path).is_ok_and(|metadata| !metadata.is_file());
    let written = if is_special { fs::write(path, bytes) } else { replace(path, bytes) };
    written
        .map_err(|error| CompileError::at(FailureKind::Environment, path.display(), format!("cannot write: {error}")))
}

/// The temporary name is fixed, so that what a killed run leaves is taken away by the next.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let temporary: PathBuf = path.with_added_extension("part");
    let written = fs::write(&temporary, bytes).and_then(|()| fs::rename(&temporary, path));
    written.inspect_err(|_| _ = fs::remove_file(&temporary))
}
