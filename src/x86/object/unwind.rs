//! The `.eh_frame` section, from which exceptions, debuggers and profilers unwind the stack.

use firn_schema::UnwindStep;
use gimli::{
    Encoding, Format, Register, X86_64,
    write::{Address, CallFrameInstruction, CommonInformationEntry, EhFrame, FrameDescriptionEntry, FrameTable},
};
use hashbrown::HashMap;

use super::{
    ObjectError,
    exceptions::{INDIRECT, RELATIVE},
    layout::{Layout, Place},
    relocatable::{Addresses, Relocatable},
    sections::{SectionClass, SectionKey},
};

pub fn add_frames(layout: &mut Layout) -> Result<(), ObjectError> {
    if !layout.functions.iter().any(|function| function.has_unwind_table) {
        return Ok(());
    }
    let mut table = FrameTable::default();
    let mut addresses = Addresses::default();
    let mut by_personality = HashMap::new();
    for function in layout.functions.iter().filter(|function| function.has_unwind_table) {
        let personality = function.handlers.map(|handlers| handlers.personality);
        let common = *by_personality
            .entry(personality)
            .or_insert_with(|| table.add_cie(common_entry(personality.map(|word| addresses.of(Place::Name(word))))));
        let start = addresses.of(Place::Code { function: function.name, offset: 0 });
        let mut entry = FrameDescriptionEntry::new(start, function.code.bytes.len() as u32);
        entry.lsda = function.handlers.map(|handlers| addresses.of(Place::Name(handlers.table)));
        add_instructions(&mut entry, &function.code.unwind);
        table.add_fde(common, entry);
    }

    let mut section = EhFrame(Relocatable::new());
    table.write_eh_frame(&mut section)?;
    let name = layout.names.add_private("frames");
    let blob = section.0.into_blob(&addresses, |_| name);
    layout.define(name, SectionKey::named(".eh_frame", SectionClass::ReadOnly), 8, blob);
    Ok(())
}

/// The state on entry to any function: only the return address is on the stack.
fn common_entry(personality: Option<Address>) -> CommonInformationEntry {
    // Entries are padded to the size of an address, and those in them have 32 bits.
    let encoding = Encoding { format: Format::Dwarf32, version: 1, address_size: 4 };
    let mut entry = CommonInformationEntry::new(encoding, 1, -8, X86_64::RA);
    entry.fde_address_encoding = RELATIVE;
    entry.personality = personality.map(|word| (INDIRECT, word));
    entry.lsda_encoding = personality.map(|_| RELATIVE);
    entry.add_instruction(CallFrameInstruction::Cfa(X86_64::RSP, 8));
    entry.add_instruction(CallFrameInstruction::Offset(X86_64::RA, -8));
    entry
}

/// Gives each step its shortest instruction, and leaves out a state that is remembered for no code.
fn add_instructions(entry: &mut FrameDescriptionEntry, steps: &[(u32, UnwindStep)]) {
    let restored = steps.iter().rposition(|&(_, step)| step == UnwindStep::RestoreState);
    let (mut base, mut remembered) = (X86_64::RSP, Vec::new());
    for (position, &(offset, step)) in steps.iter().enumerate() {
        let instruction = match step {
            UnwindStep::FrameAddress { register, offset } => {
                match std::mem::replace(&mut base, Register(register.into())) {
                    old if old == base => CallFrameInstruction::CfaOffset(offset),
                    _ => CallFrameInstruction::Cfa(base, offset),
                }
            }
            UnwindStep::Saved { register, offset } => CallFrameInstruction::Offset(Register(register.into()), offset),
            UnwindStep::RememberState if restored > Some(position) => {
                remembered.push(base);
                CallFrameInstruction::RememberState
            }
            UnwindStep::RestoreState => {
                base = remembered.pop().unwrap_or(base);
                CallFrameInstruction::RestoreState
            }
            UnwindStep::RememberState => continue,
        };
        entry.add_instruction(offset, instruction);
    }
}
