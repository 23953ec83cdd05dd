//! Reads LLVM IR, as text or as bitcode.
//!
//! [`Module::parse`] reads the top level of a file and only steps over function bodies. Each function is then parsed,
//! checked and translated on its own, by any thread. [`syntax`] parses text and [`bitcode`] decodes bitcode, both into
//! the [`body::Body`] that [`translate`] turns into a graph. What Firn's IR has no mode or op for is rewritten on the way.
//!
//! Whatever a function's translation reads outside its parsed form must enter its [`Identity`].

mod alias_classes;
mod aliases;
mod attributes;
mod bitcode;
mod body;
mod constrained;
mod convention;
mod coroutines;
mod data;
mod debug;
mod error;
mod flow;
mod identity;
mod intrinsic;
mod lexer;
mod limits;
mod metadata;
mod module_flags;
mod operations;
mod outline;
mod promotion;
pub mod support;
mod symbols;
mod syntax;
mod target;
#[cfg(test)]
mod tests;
mod translate;
mod twins;
mod types;
mod x86_intrinsic;

use std::sync::{Mutex, PoisonError};

pub use bitcode::{is_bitcode, is_readable_bitcode, is_single_module, separate_modules};
pub use error::ImportError;
use firn_schema::{Definition, SymbolId, Unit};
pub use identity::{Identities, Identity, has_rust_hash};
#[cfg(feature = "_internals")]
pub use lexer::{Lexer, TokenKind};

use self::{
    alias_classes::AliasClasses,
    body::ParsedFunction,
    coroutines::Coroutines,
    debug::Scopes,
    error::{Fault, Result},
    flow::Flow,
    lexer::Span,
    module_flags::ModuleFlags,
    outline::{MetadataId, Outline, Source},
    twins::StandIns,
};
use crate::ir::Graph;

/// A file whose top level has been read.
pub struct Module<'t> {
    outline: Outline<'t>,
    unit: Unit,
    functions: Vec<SymbolId>,
    scopes: Scopes,
    alias_classes: Mutex<AliasClasses>,
    flags: ModuleFlags,
    stand_ins: StandIns,
    coroutines: Coroutines,
}

impl<'t> Module<'t> {
    /// Reads everything but function bodies. Bitcode may be wrapped, or be embedded in an ELF object.
    pub fn parse(bytes: &'t [u8]) -> Result<Module<'t>, ImportError> {
        let without_line = |fault| ImportError::in_bitcode(fault, None);
        if bytes.len() >= limits::FILE_BYTES {
            Err(without_line(Fault::new(Span::default(), "the file is larger than the limit of 2 GiB")))
        } else if bitcode::holds_bitcode(bytes) {
            Outline::of_bitcode(bytes).and_then(Module::new).map_err(without_line)
        } else {
            Outline::of_text(bytes).and_then(Module::new).map_err(|fault| ImportError::locate(fault, bytes))
        }
    }

    fn new((outline, mut unit): (Outline<'t>, Unit)) -> Result<Module<'t>> {
        let scopes;
        (unit.debug, scopes) = debug::read_scopes(outline.metadata());
        let flags = ModuleFlags::read(outline.metadata())?;
        unit.flags = flags.unit;
        unit.assembly = target::for_gnu_assembler(&unit.assembly);
        let coroutines = Coroutines::declare(&mut unit);
        let has_body =
            |&id: &SymbolId| matches!(unit.symbol(id).definition, Definition::Function { has_body: true, .. });
        let functions = unit.symbol_ids().filter(has_body).collect();
        let (alias_classes, stand_ins) = Default::default();
        Ok(Module { outline, unit, functions, scopes, alias_classes, flags, stand_ins, coroutines })
    }

    /// The file's symbols and data.
    pub fn unit(&self) -> &Unit {
        &self.unit
    }

    /// The functions that have a body, in the order of the file.
    pub fn functions(&self) -> &[SymbolId] {
        &self.functions
    }

    /// About how long a function is as text, as a measure of the work that it will take.
    pub fn text_size(&self, function: SymbolId) -> usize {
        let function = self.coroutines.source_of(function);
        match &self.outline.source {
            Source::Text(text) => text.size(function),
            Source::Bitcode(bitcode) => bitcode.size(function),
        }
    }

    /// Parses the body of one of [`Module::functions`].
    pub fn parse_function(&self, function: SymbolId) -> Result<ParsedFunction<'_>, ImportError> {
        let parsed = self.outline.function(&self.unit, self.coroutines.source_of(function));
        parsed.and_then(|parsed| self.coroutines.lower(function, parsed)).map_err(|fault| self.locate(function, fault))
    }

    /// Builds the graph of a function that has been parsed.
    pub fn translate_function(
        &self,
        function: SymbolId,
        parsed: ParsedFunction,
        graph: &mut Graph,
    ) -> Result<(), ImportError> {
        self.build(function, parsed, graph).map_err(|fault| self.locate(function, fault))
    }

    fn locate(&self, function: SymbolId, fault: Fault) -> ImportError {
        match self.outline.source {
            Source::Text(_) => ImportError::locate(fault, &self.outline.text),
            Source::Bitcode(_) => ImportError::in_bitcode(fault, Some(&self.unit.symbol(function).name)),
        }
    }

    fn alias_class(&self, tag: MetadataId) -> Option<Vec<u64>> {
        self.alias_classes.lock().unwrap_or_else(PoisonError::into_inner).of(self.outline.metadata(), tag)
    }

    fn build(&self, function: SymbolId, mut parsed: ParsedFunction, graph: &mut Graph) -> Result<()> {
        self.stand_ins.apply(&mut parsed);
        let ParsedFunction { header, mut body, types } = parsed;
        body.end_at_false_assumptions();
        let flow = Flow::check(&body, matches!(self.outline.source, Source::Text(_)).then_some(&self.outline.text))?;
        translate::translate(self, function, &header, &body, &types, &flow, graph)
    }
}
