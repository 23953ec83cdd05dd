//! Decodes LLVM bitcode into the same parsed form that the text parser gives.
//!
//! Bitcode numbers its types, attributes, values and metadata. [`Bitcode::read`] fills a table for each, which includes
//! the constants and metadata at the head of every function. A function's instructions are decoded when it is asked for.
//! Nothing is trusted: every number and every type is checked, as in text.

mod attributes;
mod calls;
mod codes;
mod constants;
mod debug;
mod file;
mod function;
mod globals;
mod initializers;
mod instructions;
mod metadata;
mod operands;
mod operations;
mod stream;
mod types;

pub use file::{holds_bitcode, is_bitcode, is_readable_bitcode, is_single_module, separate_modules};
use firn_schema::{SymbolId, Unit};
use hashbrown::{HashMap, HashSet};

use self::{
    attributes::AttributeLists,
    codes::{block, instruction},
    constants::Constants,
    function::FunctionBlock,
    globals::ModuleRecords,
    metadata::MetadataTable,
    stream::{Block, Entry, Record, SharedAbbreviations},
    types::TypeList,
};
use super::{
    body::ParsedFunction,
    error::{Checked, Fault, Result},
    lexer::Span,
    metadata::Metadata,
    types::TypeTable,
};

/// About how many bytes of text say as much as one byte of bitcode.
const TEXT_PER_BYTE: usize = 8;

/// A module of bitcode whose tables have been read.
pub struct Bitcode<'b> {
    abbreviations: SharedAbbreviations,
    types: TypeList,
    attributes: AttributeLists,
    constants: Constants,
    metadata: MetadataTable<'b>,
    functions: HashMap<SymbolId, FunctionBlock<'b>>,
}

impl<'b> Bitcode<'b> {
    pub fn read(bytes: &'b [u8]) -> Result<(Bitcode<'b>, Unit)> {
        Bitcode::read_module(bytes).map_err(Fault::at(Span::default()))
    }

    fn read_module(bytes: &'b [u8]) -> Checked<(Bitcode<'b>, Unit)> {
        let (module, strings) = file::only_module(bytes)?;
        let (records, blocks) = split_module(module, strings)?;
        let of_kind = |id| blocks.iter().copied().filter(move |block| block.id == id);
        let first = |id| of_kind(id).next();

        let abbreviations = first(block::SHARED_ABBREVIATIONS).map(SharedAbbreviations::read).transpose()?;
        let abbreviations = abbreviations.unwrap_or_default();
        let types = TypeList::read(first(block::TYPES), &abbreviations, records.packs_wide_integers)?;
        let mut metadata = MetadataTable::default();
        let (groups, lists) = (first(block::ATTRIBUTE_GROUPS), first(block::ATTRIBUTE_LISTS));
        let attributes = AttributeLists::read(groups, lists, &abbreviations, &types, &mut metadata)?;
        let symbols = records.symbol_ids();
        let mut constants = records.global_values(&symbols);
        for block in of_kind(block::CONSTANTS) {
            constants.read(block, &abbreviations, &types, None)?;
        }
        constants.end_module();
        for block in of_kind(block::METADATA_KINDS).chain(of_kind(block::METADATA)) {
            metadata.read(block, &abbreviations, &constants, metadata::Numbering::MODULE)?;
        }
        metadata.end_module();

        let mut bitcode = Bitcode { abbreviations, types, attributes, constants, metadata, functions: HashMap::new() };
        let mut bodies = of_kind(block::FUNCTION);
        for (header, symbol) in records.definitions(&symbols) {
            let block = bodies.next().ok_or_else(|| damaged("a function's body is missing"))?;
            let function = bitcode.read_function_head(block, header, symbol)?;
            bitcode.functions.extend(symbol.zip(Some(function)));
        }
        let unit = records.unit(&bitcode)?;
        Ok((bitcode, unit))
    }

    /// Reads a function's constants and metadata, which name labels and scopes that the unit must know.
    fn read_function_head(
        &mut self,
        block: Block<'b>,
        header: function::Header,
        symbol: Option<SymbolId>,
    ) -> Checked<FunctionBlock<'b>> {
        let Bitcode { abbreviations, types, constants, metadata, .. } = self;
        let (first_constant, numbering) = (constants.len(), metadata.next_function());
        let (mut reader, mut record, mut locations) = (block.reader(abbreviations), Record::default(), Vec::new());
        loop {
            match reader.next(&mut record)? {
                Entry::Block(inner) if inner.id == block::CONSTANTS => {
                    constants.read(inner, abbreviations, types, symbol)?
                }
                Entry::Block(inner) if inner.id == block::METADATA => {
                    metadata.read(inner, abbreviations, constants, numbering)?
                }
                Entry::Record if record.code == instruction::LOCATION => {
                    locations.push(numbering.instruction_location(&record.fields)?);
                }
                // Among the instructions, only source locations are of interest yet.
                Entry::Record if record.code != instruction::BLOCK_COUNT && !metadata.has_debug_info() => break,
                Entry::End => break,
                Entry::Record | Entry::Block(_) => {}
            }
        }
        let locations = metadata.add_locations(locations);
        Ok(FunctionBlock { block, header, constants: first_constant..constants.len(), numbering, locations })
    }

    pub fn metadata(&self) -> &dyn Metadata {
        &self.metadata
    }

    pub fn types(&self) -> &TypeTable {
        &self.types.table
    }

    /// The names of intrinsics and the strings of inline assembly.
    pub fn text(&self) -> &[u8] {
        &self.constants.text
    }

    pub fn exposed_labels(&self) -> &HashSet<SymbolId> {
        &self.constants.labels.exposed
    }

    /// About how long a function would be as text.
    pub fn size(&self, function: SymbolId) -> usize {
        self.functions[&function].block.bytes.len() * TEXT_PER_BYTE
    }

    pub fn function(&self, unit: &Unit, function: SymbolId) -> Result<ParsedFunction<'_>> {
        function::decode(self, function, &unit.symbol(function).name).map_err(Fault::at(Span::default()))
    }
}

/// The module's own records, and the blocks in it. Each kind may refer to any other, whatever their order.
fn split_module<'b>(module: Block<'b>, strings: &'b [u8]) -> Checked<(ModuleRecords<'b>, Vec<Block<'b>>)> {
    let (none, mut record) = (SharedAbbreviations::default(), Record::default());
    let (mut reader, mut records, mut blocks) = (module.reader(&none), ModuleRecords::new(strings), Vec::new());
    loop {
        match reader.next(&mut record)? {
            Entry::Record => records.add(&record)?,
            Entry::Block(block) => blocks.push(block),
            Entry::End => return records.check_layout().map(|()| (records, blocks)),
        }
    }
}

#[cold]
fn damaged(what: &str) -> String {
    format!("the bitcode is damaged: {what}")
}

/// For a number that LLVM does not write, or did not when this was made.
#[cold]
fn unknown(what: &str, number: u64) -> String {
    format!("the bitcode has {what} that Firn does not know (number {number}); it is damaged or too new")
}

/// Holds of all valid IR.
#[inline(always)]
fn require(holds: bool, otherwise: &str) -> Checked<()> {
    if holds { Ok(()) } else { Err(damaged(otherwise)) }
}
