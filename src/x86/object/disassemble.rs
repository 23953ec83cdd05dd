//! Turns a function's bytes back into assembly, with labels, symbols, unwind directives and source lines.

use std::{fmt, iter::Peekable};

use firn_schema::{RelocationKind, Splice, SplicePiece, UnwindStep};
use iced_x86::{
    CpuidFeature, Decoder, DecoderOptions, Formatter, FormatterOutput, FormatterTextKind, GasFormatter, Instruction,
    Mnemonic, NumberKind, OpKind,
};

use super::{
    debug::{Files, Row, Source},
    layout::{Fixup, FixupKind, Function, Layout, Place},
    listing::{spell_addend, spell_place},
};

/// The general-dynamic sequence is a `lea` and a call, padded with prefixes so that the linker can rewrite it.
const GENERAL_DYNAMIC_SIZE: u32 = 16;

pub struct Disassembler<'a> {
    layout: &'a Layout<'a>,
    files: Option<Files<'a>>,
    formatter: GasFormatter,
    /// How many inline assembly statements have been written.
    statements: usize,
}

impl<'a> Disassembler<'a> {
    pub fn new(layout: &'a Layout<'a>) -> Self {
        let mut formatter = GasFormatter::new();
        let options = formatter.options_mut();
        options.set_gas_show_mnemonic_size_suffix(true);
        options.set_rip_relative_addresses(true);
        options.set_show_branch_size(false);
        options.set_signed_immediate_operands(true);
        options.set_uppercase_hex(false);
        options.set_space_after_operand_separator(true);
        options.set_first_operand_char_index(8);
        Disassembler { layout, files: layout.unit.debug.as_ref().map(Files::new), formatter, statements: 0 }
    }

    /// `labels` are the offsets that need a label besides the targets of branches.
    pub fn write(&mut self, out: &mut fmt::Formatter, function: &'a Function, mut labels: Vec<u32>) -> fmt::Result {
        let code = function.code;
        let decoded = decode(function);
        labels.extend(decoded.iter().filter_map(Decoded::branch_target));
        labels.extend(self.spliced_labels(function));
        labels.sort_unstable();
        labels.dedup();
        let debug = self.layout.unit.debug.as_ref();
        let rows = debug.map_or(Vec::new(), |debug| Source::new(debug, function).rows());

        let mut labels = labels.into_iter().peekable();
        let mut steps = code.unwind.iter().filter(|_| function.has_unwind_table).peekable();
        let mut rows = rows.iter().peekable();
        let mut splices = code.splices.iter().peekable();
        let mut written = 0;
        for decoded in decoded.iter().map(Some).chain([None]) {
            let offset = decoded.map_or(code.bytes.len() as u32, |decoded| decoded.instruction.ip32());
            if offset < written {
                continue;
            }
            for offset in due(&mut labels, |&label| label <= offset) {
                writeln!(out, "{}:", self.label(function, offset))?;
            }
            due(&mut steps, |(from, _)| *from <= offset).try_for_each(|(_, step)| write_unwind_step(out, *step))?;
            due(&mut rows, |row| row.offset <= offset).try_for_each(|row| self.row(out, row))?;
            while let Some(splice) = splices.next_if(|splice| splice.offset == offset) {
                self.splice(out, function, splice)?;
                written = offset.saturating_add(splice.encoded_length().unwrap_or(1));
            }
            let Some(decoded) = decoded.filter(|_| written <= offset) else { continue };
            if let Some(variable) = decoded.general_dynamic_variable() {
                self.general_dynamic(out, function, offset, variable)?;
                written = offset + GENERAL_DYNAMIC_SIZE;
            } else {
                self.instruction(out, function, decoded)?;
            }
        }
        Ok(())
    }

    fn label(&self, function: &Function, offset: u32) -> impl fmt::Display + use<'a> {
        spell_place(&self.layout.names, Place::Code { function: function.name, offset })
    }

    /// The address that a symbol slot stands for.
    fn slot(&self, function: &Function, slot: u32) -> Place {
        self.layout.names.locate(self.layout.names.bound(function.bindings, slot))
    }

    fn spliced_labels(&self, function: &Function) -> impl Iterator<Item = u32> {
        function.code.splices.iter().flat_map(|splice| &splice.pieces).filter_map(|piece| match *piece {
            SplicePiece::Symbol(slot) => match self.slot(function, slot) {
                Place::Code { offset, .. } => Some(offset),
                Place::Name(_) => None,
            },
            _ => None,
        })
    }

    fn row(&self, out: &mut fmt::Formatter, row: &Row) -> fmt::Result {
        let Some(files) = &self.files else { return Ok(()) };
        let (file, flag) = (files.number(row.position.file), if row.ends_prologue { " prologue_end" } else { "" });
        writeln!(out, "\t.loc\t{file} {} {}{flag}", row.position.line, row.position.column)
    }

    fn splice(&mut self, out: &mut fmt::Formatter, function: &Function, splice: &Splice) -> fmt::Result {
        self.statements += 1;
        write!(out, "# inline assembly\n\t")?;
        for piece in &splice.pieces {
            match piece {
                SplicePiece::Text(text) => out.write_str(text)?,
                SplicePiece::Symbol(slot) => {
                    write!(out, "{}", spell_place(&self.layout.names, self.slot(function, *slot)))?
                }
                SplicePiece::Unique => write!(out, "{}", self.statements)?,
                SplicePiece::Encoded(_) => {}
            }
        }
        writeln!(out, "\n# end of inline assembly")
    }

    fn general_dynamic(
        &self,
        out: &mut fmt::Formatter,
        function: &Function,
        start: u32,
        variable: Place,
    ) -> fmt::Result {
        writeln!(out, "\tdata16 leaq {}@tlsgd(%rip), %rdi", spell_place(&self.layout.names, variable))?;
        let call = &function.fixups[function.fixups.partition_point(|it| it.offset <= u64::from(start)) + 1];
        match call.kind {
            FixupKind::Instruction(RelocationKind::GotBranch) => {
                writeln!(out, "\t.byte\t0x66\n\trex64 call *__tls_get_addr@GOTPCREL(%rip)")
            }
            _ => writeln!(out, "\t.short\t0x6666\n\trex64 call __tls_get_addr@PLT"),
        }
    }

    fn instruction(&mut self, out: &mut fmt::Formatter, function: &Function, decoded: &Decoded) -> fmt::Result {
        let instruction = &decoded.instruction;
        if instruction.mnemonic() == Mnemonic::Nop && instruction.len() > 1 {
            // Written as an instruction, it would be assembled to its shortest form.
            return writeln!(out, "\t.nops\t{}", instruction.len());
        }
        let mut line = Line { text: String::new(), symbolic: None };
        if let Some(target) = decoded.branch_target() {
            line.symbolic = Some((Field::Branch, self.label(function, target).to_string()));
        } else if let Some((field, fixup)) = decoded.fixup {
            line.symbolic = Some((field, self.relocated_operand(fixup, instruction.next_ip())));
        }
        // These are younger than their EVEX twins, which the assembler picks unless it is told otherwise.
        if matches!(instruction.cpuid_features(), [CpuidFeature::AVX_VNNI | CpuidFeature::AVX_IFMA]) {
            line.text += "{vex} ";
        }
        self.formatter.format(instruction, &mut line);
        writeln!(out, "\t{}", line.text)
    }

    fn relocated_operand(&self, fixup: &Fixup, instruction_end: u64) -> String {
        let to_end = (instruction_end - fixup.offset) as i64;
        let (suffix, addend) = match fixup.kind {
            FixupKind::Instruction(RelocationKind::Plt32) if !self.is_local(fixup.target) => ("@PLT", to_end),
            FixupKind::Instruction(RelocationKind::GotLoad | RelocationKind::GotBranch) => ("@GOTPCREL", to_end),
            FixupKind::Instruction(RelocationKind::GotThreadOffset) => ("@gottpoff", to_end),
            FixupKind::Instruction(RelocationKind::ThreadOffset) => ("@tpoff", 0),
            _ => ("", to_end),
        };
        let target = match fixup.target {
            Place::Name(name) => self.layout.names.locate(name),
            point => point,
        };
        format!("{}{suffix}{}", spell_place(&self.layout.names, target), spell_addend(fixup.addend + addend))
    }

    fn is_local(&self, place: Place) -> bool {
        !matches!(place, Place::Name(name) if !self.layout.names[name].scope.is_local())
    }
}

/// Takes the items that are due from the front of a sorted list.
fn due<I: Iterator>(items: &mut Peekable<I>, is_due: impl Fn(&I::Item) -> bool) -> impl Iterator<Item = I::Item> {
    std::iter::from_fn(move || items.next_if(&is_due))
}

fn write_unwind_step(out: &mut fmt::Formatter, step: UnwindStep) -> fmt::Result {
    let name = |register: u8| gimli::X86_64::register_name(gimli::Register(register.into())).unwrap_or("?");
    match step {
        UnwindStep::FrameAddress { register, offset } => writeln!(out, "\t.cfi_def_cfa %{}, {offset}", name(register)),
        UnwindStep::Saved { register, offset } => writeln!(out, "\t.cfi_offset %{}, {offset}", name(register)),
        UnwindStep::RememberState => writeln!(out, "\t.cfi_remember_state"),
        UnwindStep::RestoreState => writeln!(out, "\t.cfi_restore_state"),
    }
}

/// Which number in an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Field {
    Displacement,
    Immediate,
    Branch,
}

struct Decoded<'a> {
    instruction: Instruction,
    fixup: Option<(Field, &'a Fixup)>,
}

impl Decoded<'_> {
    /// Where a branch within the function goes.
    fn branch_target(&self) -> Option<u32> {
        let is_branch = self.instruction.op_count() > 0 && self.instruction.op0_kind() == OpKind::NearBranch64;
        (is_branch && self.fixup.is_none()).then(|| self.instruction.near_branch64() as u32)
    }

    fn general_dynamic_variable(&self) -> Option<Place> {
        let (_, fixup) = self.fixup?;
        (fixup.kind == FixupKind::Instruction(RelocationKind::GeneralDynamic)).then_some(fixup.target)
    }
}

fn decode<'a>(function: &'a Function) -> Vec<Decoded<'a>> {
    // The formatter leaves out a displacement of zero, and there would be no number to replace.
    let mut bytes = function.code.bytes.clone();
    for fixup in &function.fixups {
        bytes[fixup.offset as usize..][..4].copy_from_slice(&1u32.to_le_bytes());
    }
    let mut fixups = function.fixups.iter().peekable();
    let mut decoder = Decoder::new(64, &bytes, DecoderOptions::NONE);
    let mut decoded = Vec::new();
    while decoder.can_decode() {
        let instruction = decoder.decode();
        let fixup = fixups.next_if(|fixup| fixup.offset < instruction.next_ip()).map(|fixup| {
            let offsets = decoder.get_constant_offsets(&instruction);
            let displacement = instruction.ip() + offsets.displacement_offset() as u64;
            match instruction.op0_kind() {
                OpKind::NearBranch64 => (Field::Branch, fixup),
                _ if offsets.has_displacement() && displacement == fixup.offset => (Field::Displacement, fixup),
                _ => (Field::Immediate, fixup),
            }
        });
        decoded.push(Decoded { instruction, fixup });
    }
    decoded
}

/// Receives an instruction from the formatter, and puts an expression in place of one of its numbers.
struct Line {
    text: String,
    symbolic: Option<(Field, String)>,
}

impl FormatterOutput for Line {
    fn write(&mut self, text: &str, _: FormatterTextKind) {
        self.text.push_str(text);
    }

    fn write_number(
        &mut self,
        instruction: &Instruction,
        _: u32,
        operand: Option<u32>,
        text: &str,
        _: u64,
        _: NumberKind,
        _: FormatterTextKind,
    ) {
        let field = operand.map(|operand| match instruction.op_kind(operand) {
            OpKind::Memory => Field::Displacement,
            OpKind::NearBranch64 => Field::Branch,
            _ => Field::Immediate,
        });
        let symbolic = self.symbolic.take_if(|(wanted, _)| Some(*wanted) == field);
        self.text.push_str(symbolic.as_ref().map_or(text, |(_, expression)| expression));
    }
}
