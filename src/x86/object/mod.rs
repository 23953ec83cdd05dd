//! Puts a unit's compiled functions and data together, as an ELF object or as GNU assembler text.
//!
//! [`layout`] decides once what goes in which section and what refers to what, without fixing any address. The two
//! writers, [`elf`] and [`listing`], only spell that out.

mod assembler;
mod checks;
mod debug;
mod disassemble;
mod elf;
mod elf_file;
mod exceptions;
mod layout;
mod listing;
mod relocatable;
mod retpolines;
mod sections;
mod symbols;
#[cfg(test)]
mod tests;
mod unwind;

use firn_schema::{Bindings, Code, ObjectFlags, SymbolId, Unit};

pub use assembler::IncludePath;
pub use checks::Finding;
pub use debug::debug_entries;
use layout::Layout;

/// Everything that goes into one object file.
#[derive(Clone, Copy)]
pub struct Contents<'a> {
    pub unit: &'a Unit,
    /// In the order in which they are written.
    pub functions: &'a [CompiledFunction<'a>],
    /// By symbol id. A definition that is not live is left out.
    pub live: &'a [bool],
    pub flags: ObjectFlags,
}

/// A function after the `emit` stage.
#[derive(Clone, Copy)]
pub struct CompiledFunction<'a> {
    pub symbol: SymbolId,
    pub code: &'a Code,
    pub bindings: &'a Bindings,
}

/// Why a unit cannot become an object file.
#[derive(Debug, thiserror::Error)]
pub enum ObjectError {
    #[error("`{0}` is needed, but this unit does not define it")]
    MissingDefinition(String),
    #[error("the alias `{0}` leads back to itself")]
    AliasCycle(String),
    #[error("`{0}` holds a difference of addresses that no relocation can express")]
    Difference(String),
    #[error("`{name}` holds an address in {size} bytes")]
    AddressSize { name: String, size: u8 },
    #[error("`{name}` has a first value but is in `{section}`, which holds only zeros")]
    ValueInZeroSection { name: String, section: String },
    #[error("`{0}` does not fit: the limit is 2 GiB of code and initialized data, and 64 TiB of zeros")]
    TooLarge(String),
    #[error("the name {0:?} has a character that an object file cannot hold")]
    Name(String),
    #[error("cannot run the assembler `as`, which inline assembly needs (it is part of binutils): {0}")]
    NoAssembler(std::io::Error),
    #[error("the assembler rejected this unit's inline assembly:\n{0}")]
    Assembly(String),
    #[error("`-gsplit-dwarf` is not supported with DWARF 4")]
    SplitVersion,
    #[error("cannot write unwind or debug tables: {0}")]
    Dwarf(#[from] gimli::write::Error),
    #[error("cannot write the object file: {0}")]
    Elf(#[from] object::write::Error),
}

impl Contents<'_> {
    /// A relocatable ELF object. Most inline assembly sends the whole unit through the system's assembler.
    pub fn to_object(self, includes: &IncludePath) -> Result<Vec<u8>, ObjectError> {
        let layout = Layout::new(self)?;
        let needs_assembler = layout.functions.iter().any(|function| function.code.needs_assembler());
        if needs_assembler || !self.unit.assembly.trim().is_empty() {
            assembler::assemble(&listing::write(layout)?, includes, self.flags)
        } else {
            elf::write(layout)
        }
    }

    /// GNU assembler text that assembles to an equivalent object.
    pub fn to_assembly(self) -> Result<String, ObjectError> {
        listing::write(Layout::new(self)?)
    }
}

/// One function's instructions, for reading.
pub fn disassemble(unit: &Unit, function: CompiledFunction) -> String {
    listing::write_function(&Layout::of_function(unit, function))
}
