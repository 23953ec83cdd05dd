//! Reads LLVM IR text.
//!
//! [`Module::parse`] reads the top level of a file and only steps over function bodies. Each function is then parsed,
//! checked and translated on its own, by any thread. What Firn's IR has no mode or op for is rewritten on the way.
//!
//! Whatever a function's translation reads outside its own text must enter its [`Identity`].

mod alias_classes;
mod body;
mod convention;
mod debug;
mod error;
mod flow;
mod identity;
mod intrinsic;
mod lexer;
mod limits;
mod metadata;
mod module_flags;
mod numbered;
mod outline;
mod promotion;
pub mod support;
mod syntax;
#[cfg(test)]
mod tests;
mod translate;
mod types;
mod x86_intrinsic;

use std::sync::{Mutex, PoisonError};

pub use error::ImportError;
use firn_schema::{Definition, SymbolId, Unit};
pub use identity::{Identities, Identity};
#[cfg(feature = "_internals")]
pub use lexer::{Lexer, TokenKind};

use self::{
    alias_classes::AliasClasses,
    debug::Scopes,
    error::Result,
    flow::Flow,
    module_flags::ModuleFlags,
    outline::{MetadataId, Outline},
    syntax::Declarations,
};
use crate::ir::Graph;

/// A file whose top level has been read.
pub struct Module<'t> {
    outline: Outline<'t>,
    declarations: Declarations,
    unit: Unit,
    functions: Vec<SymbolId>,
    scopes: Scopes,
    alias_classes: Mutex<AliasClasses>,
    flags: ModuleFlags,
}

impl<'t> Module<'t> {
    /// Reads everything but function bodies.
    pub fn parse(text: &'t [u8]) -> Result<Module<'t>, ImportError> {
        Module::read(text).map_err(|fault| ImportError::locate(fault, text))
    }

    fn read(text: &'t [u8]) -> Result<Module<'t>> {
        let outline = Outline::scan(text)?;
        let (mut unit, declarations) = syntax::parse_unit(&outline)?;
        let scopes;
        (unit.debug, scopes) = debug::read_scopes(&outline);
        let flags = ModuleFlags::read(&outline)?;
        unit.flags = flags.unit;
        let has_body =
            |&id: &SymbolId| matches!(unit.symbol(id).definition, Definition::Function { has_body: true, .. });
        let functions = unit.symbol_ids().filter(has_body).collect();
        Ok(Module { outline, declarations, unit, functions, scopes, alias_classes: Mutex::default(), flags })
    }

    /// The file's symbols and data.
    pub fn unit(&self) -> &Unit {
        &self.unit
    }

    /// The functions that have a body, in the order of the file.
    pub fn functions(&self) -> &[SymbolId] {
        &self.functions
    }

    /// The length of a function's text, as a measure of the work that it will take.
    pub fn text_size(&self, function: SymbolId) -> usize {
        self.declarations.spans[function.0 as usize].len()
    }

    /// Builds the graph of one of [`Module::functions`].
    pub fn import_function(&self, function: SymbolId, graph: &mut Graph) -> Result<(), ImportError> {
        self.build(function, graph).map_err(|fault| ImportError::locate(fault, self.outline.text))
    }

    fn alias_class(&self, tag: MetadataId) -> Option<Vec<u64>> {
        self.alias_classes.lock().unwrap_or_else(PoisonError::into_inner).of(&self.outline, tag)
    }

    fn build(&self, function: SymbolId, graph: &mut Graph) -> Result<()> {
        let span = self.declarations.spans[function.0 as usize];
        let labels = self.outline.labels.get(&function).map_or(&[][..], Vec::as_slice);
        let (header, body, types) = syntax::parse_function(&self.outline, &self.declarations, span, labels)?;
        let flow = Flow::check(&body, self.outline.text)?;
        translate::translate(self, function, &header, &body, &types, &flow, graph)
    }
}
