//! Carries symbolic addresses through gimli's writers and back.

use gimli::{
    LittleEndian, SectionId,
    write::{Address, EndianVec, RelocateWriter, Relocation, RelocationTarget},
};

use super::{
    layout::{Blob, Fixup, FixupKind, Place},
    symbols::NameId,
};

/// The places that gimli knows by number.
#[derive(Default)]
pub struct Addresses(Vec<Place>);

impl Addresses {
    pub fn of(&mut self, place: Place) -> Address {
        self.0.push(place);
        Address::Symbol { symbol: self.0.len() - 1, addend: 0 }
    }
}

/// One section as gimli writes it.
#[derive(Clone)]
pub struct Relocatable {
    bytes: EndianVec<LittleEndian>,
    relocations: Vec<Relocation>,
}

impl Relocatable {
    pub fn new() -> Self {
        Relocatable { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.slice().is_empty()
    }

    /// `section_start` names the other sections that this one refers to.
    pub fn into_blob(self, addresses: &Addresses, section_start: impl Fn(SectionId) -> NameId) -> Blob<'static> {
        let fixup = |relocation: &Relocation| Fixup {
            offset: relocation.offset as u64,
            size: relocation.size,
            // Every pointer in `.eh_frame` is written as a distance.
            kind: if relocation.eh_pe.is_some() { FixupKind::Relative } else { FixupKind::Absolute },
            target: match relocation.target {
                RelocationTarget::Symbol(number) => addresses.0[number],
                RelocationTarget::Section(section) => Place::Name(section_start(section)),
            },
            addend: relocation.addend,
        };
        let mut fixups: Vec<Fixup> = self.relocations.iter().map(fixup).collect();
        fixups.sort_by_key(|fixup| fixup.offset);
        Blob::from_bytes(self.bytes.into_vec(), fixups)
    }
}

impl RelocateWriter for Relocatable {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}
