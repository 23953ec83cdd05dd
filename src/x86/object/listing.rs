//! Writes a layout as GNU assembler text. [`super::disassemble`] supplies the instructions.

use std::fmt::{self, Display, Write};

use firn_schema::ObjectFlags;
use firn_schema::Visibility;
use hashbrown::HashMap;
use object::elf;

use super::{
    ObjectError,
    debug::{self, Files, LineTable},
    disassemble::Disassembler,
    elf::CODE_PADDING,
    exceptions::{INDIRECT, RELATIVE},
    layout::{Blob, Body, Fixup, FixupKind, Function, Layout, PRODUCER, Piece, Place},
    sections::SectionKey,
    symbols::{Home, NameId, NameKind, Names, Scope},
};

const BYTES_PER_LINE: usize = 32;

pub fn write(mut layout: Layout) -> Result<String, ObjectError> {
    debug::add_debug_sections(&mut layout, LineTable::Assemblers)?;
    layout.names.uses_stand_ins = true;
    Ok(fmt::from_fn(|out| Listing::new(&layout).unit(out)).to_string())
}

/// The layout's one function, with its constants and jump tables but without directives for the linker.
pub fn write_function(layout: &Layout) -> String {
    let write = |out: &mut fmt::Formatter| {
        let mut listing = Listing::new(layout);
        for piece in layout.sections.iter().flat_map(|section| &section.pieces) {
            writeln!(out, "{}:", listing.spell(piece.name))?;
            match &piece.body {
                Body::Code(function) => listing.instructions(out, &layout.functions[*function])?,
                Body::Data(blob) => listing.data(out, blob)?,
            }
        }
        Ok(())
    };
    fmt::from_fn(write).to_string()
}

/// An address as the assembler reads it.
pub fn spell_place(names: &Names, place: Place) -> impl Display {
    fmt::from_fn(move |out| match place {
        Place::Name(name) if needs_stand_in(names, name) => write!(out, ".L..name{}", name.0),
        Place::Name(name) => quoted(&names[name].spelling()).fmt(out),
        Place::Code { function, offset } => write!(out, ".L..{}_{offset:x}", function.0),
    })
}

/// A term to add, or nothing for zero.
pub fn spell_addend(addend: i64) -> impl Display {
    fmt::from_fn(move |out| if addend == 0 { Ok(()) } else { write!(out, "{addend:+}") })
}

/// The assembler takes any quoted name in a directive, but misreads many in an instruction or an expression.
fn needs_stand_in(names: &Names, name: NameId) -> bool {
    names.uses_stand_ins && !is_plain(&names[name].spelling())
}

fn is_plain(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit() && first != '$')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.$".contains(&byte))
}

/// A symbol or section name, in quotes unless it is a plain identifier.
fn quoted(name: &str) -> impl Display {
    fmt::from_fn(move |out| match is_plain(name) {
        true => out.write_str(name),
        false => write!(out, "\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\"")),
    })
}

/// A string literal.
fn literal(bytes: &[u8]) -> impl Display {
    fmt::from_fn(move |out| {
        out.write_char('"')?;
        for &byte in bytes {
            match byte {
                b'\n' => out.write_str("\\n")?,
                b'"' | b'\\' => write!(out, "\\{}", byte as char)?,
                b' '..=b'~' => out.write_char(byte as char)?,
                _ => write!(out, "\\{byte:03o}")?,
            }
        }
        out.write_char('"')
    })
}

struct Listing<'a> {
    layout: &'a Layout<'a>,
    disassembler: Disassembler<'a>,
    /// For each function, the offsets that something outside its branches refers to.
    marks: HashMap<NameId, Vec<u32>>,
}

impl<'a> Listing<'a> {
    fn new(layout: &'a Layout<'a>) -> Self {
        let mut marks: HashMap<NameId, Vec<u32>> = HashMap::new();
        let mut mark = |place| {
            if let Place::Code { function, offset } = place {
                marks.entry(function).or_default().push(offset);
            }
        };
        for fixup in layout.fixups() {
            mark(fixup.target);
            if let FixupKind::Distance(from) = fixup.kind {
                mark(from);
            }
        }
        Listing { layout, disassembler: Disassembler::new(layout), marks }
    }

    /// A name where it is defined or declared.
    fn spell(&self, name: NameId) -> impl Display + use<'a> {
        let names = &self.layout.names;
        fmt::from_fn(move |out| quoted(&names[name].spelling()).fmt(out))
    }

    /// A name in an expression.
    fn refer_to(&self, name: NameId) -> impl Display + use<'a> {
        spell_place(&self.layout.names, Place::Name(name))
    }

    /// A weak reference is just another spelling of its target, but makes an undefined one weak unless it is declared.
    fn define_stand_ins(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let names = &self.layout.names;
        for (id, name) in names.iter().filter(|&(id, name)| name.is_present() && needs_stand_in(names, id)) {
            writeln!(out, "\t.weakref\t{},{}", self.refer_to(id), self.spell(id))?;
            if name.home == Home::Undefined && name.scope == Scope::Global {
                writeln!(out, "\t.globl\t{}", self.spell(id))?;
            }
        }
        Ok(())
    }

    fn unit(&mut self, out: &mut fmt::Formatter) -> fmt::Result {
        let layout = self.layout;
        if !layout.flags.contains(ObjectFlags::NO_IDENT) {
            writeln!(out, "\t.ident\t{}", literal(PRODUCER.as_bytes()))?;
        }
        if !layout.unit.assembly.is_empty() {
            writeln!(out, "\t.text\n{}\n\t.att_syntax", layout.unit.assembly.trim_end())?;
        }
        self.define_stand_ins(out)?;
        if let Some(debug) = &layout.unit.debug {
            for (number, name) in (1..).zip(Files::new(debug).names) {
                writeln!(out, "\t.file\t{number} {}", literal(name.as_bytes()))?;
            }
        }
        for section in layout.sections.iter() {
            write_section_directive(out, &section.key)?;
            for piece in &section.pieces {
                self.piece(out, piece, section.key.is_zero_filled())?;
            }
        }
        layout.names.iter().filter(|(_, name)| name.is_present()).try_for_each(|(id, _)| self.declare(out, id))
    }

    /// Writes what is left to say of a name after all the pieces.
    fn declare(&self, out: &mut fmt::Formatter, id: NameId) -> fmt::Result {
        let (name, size) = (self.spell(id), self.layout.names.size(id));
        match self.layout.names[id].home {
            Home::Piece => Ok(()),
            Home::Undefined => self.attributes(out, id),
            Home::Common { align } => {
                self.attributes(out, id)?;
                writeln!(out, "\t.comm\t{name},{size},{align}")
            }
            Home::Alias { target, offset } => {
                self.attributes(out, id)?;
                writeln!(out, "\t.set\t{name},{}{}", self.refer_to(target), spell_addend(offset))?;
                if offset != 0 { writeln!(out, "\t.size\t{name},{size}") } else { Ok(()) }
            }
        }
    }

    fn attributes(&self, out: &mut fmt::Formatter, id: NameId) -> fmt::Result {
        let (name, spelling) = (&self.layout.names[id], self.spell(id));
        let is_defined = name.home != Home::Undefined;
        match name.scope {
            // Module-level assembly may define a name that is undefined here, and keep it local.
            Scope::Global if is_defined => writeln!(out, "\t.globl\t{spelling}")?,
            Scope::Weak => writeln!(out, "\t.weak\t{spelling}")?,
            _ => {}
        }
        match name.visibility {
            Visibility::Default => {}
            Visibility::Hidden => writeln!(out, "\t.hidden\t{spelling}")?,
            Visibility::Protected => writeln!(out, "\t.protected\t{spelling}")?,
        }
        let kind = match name.kind {
            NameKind::Ifunc => "gnu_indirect_function",
            _ if !is_defined || name.scope == Scope::Private => return Ok(()),
            NameKind::Function => "function",
            NameKind::Object | NameKind::ThreadLocal => "object",
        };
        writeln!(out, "\t.type\t{spelling},@{kind}")
    }

    fn piece(&mut self, out: &mut fmt::Formatter, piece: &Piece, is_zero_filled: bool) -> fmt::Result {
        let name = self.spell(piece.name);
        self.attributes(out, piece.name)?;
        match piece.body {
            _ if piece.align == 1 => {}
            Body::Code(_) => writeln!(out, "\t.balign\t{},{CODE_PADDING:#x}", piece.align)?,
            Body::Data(_) => writeln!(out, "\t.balign\t{}", piece.align)?,
        }
        writeln!(out, "{name}:")?;
        match &piece.body {
            Body::Code(function) => {
                self.function(out, &self.layout.functions[*function])?;
                return writeln!(out, "\t.size\t{name},.-{}\n", self.refer_to(piece.name));
            }
            Body::Data(blob) if is_zero_filled => write_zeros(out, blob.size)?,
            Body::Data(blob) => self.data(out, blob)?,
        }
        if self.layout.names[piece.name].scope == Scope::Private {
            return Ok(());
        }
        writeln!(out, "\t.size\t{name},{}", self.layout.names.size(piece.name))
    }

    fn function(&mut self, out: &mut fmt::Formatter, function: &'a Function) -> fmt::Result {
        if !function.has_unwind_table {
            return self.instructions(out, function);
        }
        writeln!(out, "\t.cfi_startproc")?;
        if let Some(handlers) = function.handlers {
            writeln!(out, "\t.cfi_personality {:#x},{}", INDIRECT.0, self.refer_to(handlers.personality))?;
            writeln!(out, "\t.cfi_lsda {:#x},{}", RELATIVE.0, self.refer_to(handlers.table))?;
        }
        self.instructions(out, function)?;
        writeln!(out, "\t.cfi_endproc")
    }

    fn instructions(&mut self, out: &mut fmt::Formatter, function: &'a Function) -> fmt::Result {
        let marks = self.marks.remove(&function.name).unwrap_or_default();
        self.disassembler.write(out, function, marks)
    }

    fn data(&self, out: &mut fmt::Formatter, blob: &Blob) -> fmt::Result {
        let mut chunks = blob.chunks.as_slice();
        let mut position = 0;
        for fixup in &blob.fixups {
            write_bytes(out, &mut chunks, position, fixup.offset)?;
            self.field(out, fixup)?;
            position = fixup.offset + u64::from(fixup.size);
        }
        write_bytes(out, &mut chunks, position, blob.size)
    }

    fn field(&self, out: &mut fmt::Formatter, fixup: &Fixup) -> fmt::Result {
        let directive = [".byte", ".short", ".long", ".quad"][fixup.size.ilog2() as usize];
        write!(out, "\t{directive}\t{}", spell_place(&self.layout.names, fixup.target))?;
        match fixup.kind {
            FixupKind::Relative => out.write_str("-.")?,
            FixupKind::Distance(from) => write!(out, "-{}", spell_place(&self.layout.names, from))?,
            FixupKind::ThreadLocalOffset => out.write_str("@dtpoff")?,
            FixupKind::Absolute | FixupKind::Instruction(_) => {}
        }
        writeln!(out, "{}", spell_addend(fixup.addend))
    }
}

/// Writes the data from `start` to `end`, and drops the chunks that are used up.
fn write_bytes(
    out: &mut fmt::Formatter,
    chunks: &mut &[(u64, impl AsRef<[u8]>)],
    mut start: u64,
    end: u64,
) -> fmt::Result {
    while let Some(((offset, bytes), rest)) = chunks.split_first().filter(|((offset, _), _)| *offset < end) {
        let chunk_end = offset + bytes.as_ref().len() as u64;
        let (from, to) = (start.max(*offset), end.min(chunk_end));
        if from < to {
            write_zeros(out, from - start)?;
            write_run(out, &bytes.as_ref()[(from - offset) as usize..(to - offset) as usize])?;
            start = to;
        }
        if chunk_end > end {
            break;
        }
        *chunks = rest;
    }
    write_zeros(out, end - start)
}

fn write_run(out: &mut fmt::Formatter, bytes: &[u8]) -> fmt::Result {
    let text = bytes.strip_suffix(b"\0").unwrap_or(bytes);
    if !text.is_empty() && text.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace()) {
        let directive = if text.len() < bytes.len() { ".string" } else { ".ascii" };
        return writeln!(out, "\t{directive}\t{}", literal(text));
    }
    for line in bytes.chunks(BYTES_PER_LINE) {
        write!(out, "\t.byte\t{}", line[0])?;
        line[1..].iter().try_for_each(|byte| write!(out, ",{byte}"))?;
        writeln!(out)?;
    }
    Ok(())
}

fn write_zeros(out: &mut fmt::Formatter, count: u64) -> fmt::Result {
    if count == 0 { Ok(()) } else { writeln!(out, "\t.zero\t{count}") }
}

fn write_section_directive(out: &mut fmt::Formatter, key: &SectionKey) -> fmt::Result {
    const LETTERS: [(elf::SectionFlags, char); 8] = [
        (elf::SHF_ALLOC, 'a'),
        (elf::SHF_WRITE, 'w'),
        (elf::SHF_EXECINSTR, 'x'),
        (elf::SHF_MERGE, 'M'),
        (elf::SHF_STRINGS, 'S'),
        (elf::SHF_TLS, 'T'),
        (elf::SHF_GROUP, 'G'),
        (elf::SHF_GNU_RETAIN, 'R'),
    ];
    let flags = key.flags();
    let letters: String = LETTERS.iter().filter(|(flag, _)| flags & *flag == *flag).map(|(_, letter)| letter).collect();
    let kind = match key.section_type() {
        elf::SHT_NOBITS => "nobits",
        elf::SHT_INIT_ARRAY => "init_array",
        elf::SHT_FINI_ARRAY => "fini_array",
        elf::SHT_PREINIT_ARRAY => "preinit_array",
        elf::SHT_NOTE => "note",
        _ => "progbits",
    };
    write!(out, "\t.section {},\"{letters}\",@{kind}", quoted(&key.name))?;
    if let Some(size) = key.merged_size() {
        write!(out, ",{size}")?;
    }
    if let Some(group) = &key.group {
        write!(out, ",{},comdat", quoted(group))?;
    }
    writeln!(out)
}
