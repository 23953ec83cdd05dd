//! Split DWARF 5. The linker sees a skeleton unit, with the line table and a table of addresses. The rest goes to `.dwo`
//! sections, which have no relocations and name strings and addresses by number.
//!
//! gimli writes ordinary units only. So both units are written as such, and then each relocated field is overwritten with
//! a number of the same size, which leaves every offset as it is.

use gimli::{
    DebugMacinfoOffset, DwUt, SectionId,
    constants::*,
    leb128::write::Leb128,
    write::{AttributeValue, DwarfUnit, Expression, LineProgram},
};
use indexmap::IndexSet;

use super::{DebugWriter, Written, write_unit};
use crate::x86::object::{
    ObjectError,
    layout::{Blob, Fixup, FixupKind, Place},
    symbols::{NameId, NameKind, Names},
};

/// Where a unit's header has its type, and where an ordinary one's first entry begins.
const UNIT_TYPE: usize = 6;
const FIRST_ENTRY: usize = 12;
/// The size of the headers of `.debug_addr` and `.debug_str_offsets`.
const TABLE_HEADER: usize = 8;

/// What a split unit names by number.
#[derive(Default)]
pub struct AddressTable(IndexSet<(Place, i64), hashbrown::DefaultHashBuilder>);

impl AddressTable {
    fn index(&mut self, place: Place, addend: i64) -> u64 {
        self.0.insert_full((place, addend)).0 as u64
    }

    /// Pushes a symbol's address, or a thread-local variable's offset.
    pub fn expression(&mut self, name: NameId, kind: NameKind) -> Expression {
        let op = if kind == NameKind::ThreadLocal { DW_OP_GNU_const_index } else { DW_OP_addrx };
        Expression::raw([&[op.0], Leb128::unsigned(self.index(Place::Name(name), 0)).bytes()].concat())
    }

    fn into_blob(self, names: &Names) -> Blob<'static> {
        let fixup = |(index, &(target, addend)): (usize, &(Place, i64))| {
            let is_thread_local = matches!(target, Place::Name(name) if names[name].kind == NameKind::ThreadLocal);
            let kind = if is_thread_local { FixupKind::ThreadLocalOffset } else { FixupKind::Absolute };
            Fixup { offset: (TABLE_HEADER + 8 * index) as u64, size: 8, kind, target, addend }
        };
        Blob::from_bytes(table(8, &vec![0; 8 * self.0.len()]), self.0.iter().enumerate().map(fixup).collect())
    }

    /// Overwrites an address with its index, in as many bytes.
    fn replace(&mut self, bytes: &mut [u8], fixup: &Fixup) {
        let index = self.index(fixup.target, fixup.addend);
        let digits: [u8; 8] = std::array::from_fn(|at| (index >> (7 * at)) as u8 & 0x7f | u8::from(at < 7) << 7);
        bytes[fixup.offset as usize..][..8].copy_from_slice(&digits);
    }
}

/// A version 5 table. `entry_size` is in the header of a table of addresses only.
fn table(entry_size: u8, entries: &[u8]) -> Vec<u8> {
    [&(entries.len() as u32 + 4).to_le_bytes(), &[5, 0, entry_size, 0], entries].concat()
}

/// Keeps room for the id that ties the two units together. It must be the root's first attribute.
pub fn reserve_id(dwarf: &mut DwarfUnit) {
    let root = dwarf.unit.root();
    dwarf.unit.get_mut(root).set(DW_AT_use_UTF8, AttributeValue::Data8(0));
}

/// Moves the room of [`reserve_id`] into the header.
fn set_header(info: &mut [u8], unit_type: DwUt, id: &[u8]) {
    info[UNIT_TYPE] = unit_type.0;
    info[FIRST_ENTRY + id.len()] = info[FIRST_ENTRY];
    info[FIRST_ENTRY..][..id.len()].copy_from_slice(id);
}

/// Changes the forms in a table of abbreviations. Its fields are all in LEB128, and the forms take one byte.
fn change_forms(abbreviations: &mut [u8], changes: &[(DwForm, DwForm)]) {
    let mut fields = abbreviations.split_inclusive_mut(|byte| byte & 0x80 == 0);
    // A number, a tag and a flag, and then names and forms up to a pair of zeros.
    while fields.nth(2).is_some() {
        while let Some([form]) = fields.nth(1).filter(|form| **form != [0]) {
            *form = changes.iter().find(|(old, _)| old.0 == u16::from(*form)).map_or(*form, |(_, new)| new.0 as u8);
        }
    }
}

impl DebugWriter<'_> {
    /// Writes the sections of both units.
    pub(super) fn finish_split(mut self, file: &str, starts: &super::Starts) -> Result<Written, ObjectError> {
        let mut skeleton = DwarfUnit::new(self.dwarf.unit.encoding());
        reserve_id(&mut skeleton);
        skeleton.unit.line_program = std::mem::replace(&mut self.dwarf.unit.line_program, LineProgram::none());
        let mut full = std::mem::replace(&mut self.dwarf, skeleton);
        let root = self.dwarf.unit.root();
        self.describe_code();
        self.set_text(root, DW_AT_dwo_name, file);
        // gimli cannot refer to `.debug_addr`, so the unused `.debug_macinfo` stands for it.
        self.set(root, DW_AT_addr_base, AttributeValue::DebugMacinfoRef(DebugMacinfoOffset(TABLE_HEADER)));
        let start = |id| starts.of(if id == SectionId::DebugMacinfo { SectionId::DebugAddr } else { id });

        let mut addresses = self.address_table.take().unwrap_or_default();
        let (mut strings, mut hasher) =
            (IndexSet::<u32, hashbrown::DefaultHashBuilder>::default(), blake3::Hasher::new());
        let mut split = write_unit(&mut full, &self.addresses, start)?;
        for (id, blob) in &mut split {
            let (fixups, bytes) = (std::mem::take(&mut blob.fixups), blob.chunks[0].1.to_mut());
            match *id {
                SectionId::DebugInfo => number_fields(bytes, &fixups, &mut addresses, &mut strings, start),
                SectionId::DebugRngLists => number_entries(bytes, &fixups, &mut addresses, DW_RLE_base_addressx.0),
                SectionId::DebugLocLists => number_entries(bytes, &fixups, &mut addresses, DW_LLE_startx_length.0),
                SectionId::DebugAbbrev => {
                    change_forms(bytes, &[RESERVED, (DW_FORM_addr, DW_FORM_addrx), (DW_FORM_strp, DW_FORM_strx4)]);
                }
                _ => {}
            }
            hasher.update(bytes);
        }
        let offsets = Vec::from_iter(strings.iter().flat_map(|offset| offset.to_le_bytes()));
        split.push((SectionId::DebugStrOffsets, Blob::from_bytes(table(0, &offsets), Vec::new())));
        let hash = hasher.update(file.as_bytes()).finalize();

        let mut linked = write_unit(&mut self.dwarf, &self.addresses, start)?;
        linked.push((SectionId::DebugAddr, addresses.into_blob(self.names)));
        for (sections, unit_type) in [(&mut linked, DW_UT_skeleton), (&mut split, DW_UT_split_compile)] {
            for (id, blob) in sections {
                let bytes = blob.chunks[0].1.to_mut();
                if *id == SectionId::DebugInfo {
                    set_header(bytes, unit_type, &hash.as_bytes()[..8]);
                } else if (*id, unit_type) == (SectionId::DebugAbbrev, DW_UT_skeleton) {
                    bytes[1] = DW_TAG_skeleton_unit.0 as u8;
                    change_forms(bytes, &[RESERVED]);
                }
            }
        }
        Ok(Written { linked, split })
    }
}

/// What becomes of the attribute of [`reserve_id`].
const RESERVED: (DwForm, DwForm) = (DW_FORM_data8, DW_FORM_flag_present);

fn number_fields(
    info: &mut [u8],
    fixups: &[Fixup],
    addresses: &mut AddressTable,
    strings: &mut IndexSet<u32, hashbrown::DefaultHashBuilder>,
    start: impl Fn(SectionId) -> NameId,
) {
    for fixup in fixups {
        if fixup.size == 8 {
            addresses.replace(info, fixup);
            continue;
        }
        let (offset, is_string) = (fixup.addend as u32, fixup.target == Place::Name(start(SectionId::DebugStr)));
        let number = if is_string { strings.insert_full(offset).0 as u32 } else { offset };
        info[fixup.offset as usize..][..4].copy_from_slice(&number.to_le_bytes());
    }
}

/// Each address in the lists begins an entry, which gets this kind.
fn number_entries(lists: &mut [u8], fixups: &[Fixup], addresses: &mut AddressTable, kind: u8) {
    for fixup in fixups {
        lists[fixup.offset as usize - 1] = kind;
        addresses.replace(lists, fixup);
    }
}
