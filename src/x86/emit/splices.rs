//! Inline assembly: a `nop` holds its place, and its text waits for the system's assembler. That costs more than all
//! of code generation, so the commonest statements, which have no operands to spell, are encoded here.

use firn_schema::{Splice, SplicePiece};
use iced_x86::Code;

use super::{
    Emitter,
    assembler::{Mark, Offsets},
};
use crate::{
    ir::{Attributes, Detail, Index, NodeId},
    x86::{
        demands::{Convention, form},
        form::Base,
        registers::{NAMES, RBP},
    },
};

/// A statement in code whose offsets are not known yet.
pub(super) struct PendingSplice {
    start: Mark,
    /// Set if the statement is encoded.
    end: Option<Mark>,
    pieces: Vec<SplicePiece>,
}

impl PendingSplice {
    pub fn finish(mut self, offsets: &Offsets) -> Splice {
        let offset = offsets.of(self.start);
        self.pieces.extend(self.end.map(|end| SplicePiece::Encoded(offsets.of(end) - offset)));
        Splice { offset, pieces: self.pieces }
    }
}

/// A line that takes no assembler.
enum Plain {
    Instruction(Code),
    Alignment(u32),
}

fn plain_line(line: &str) -> Option<Plain> {
    if let Some(power) = line.strip_prefix(".p2align ") {
        return power.trim().parse().ok().filter(|&power: &u32| power <= 6).map(|power| Plain::Alignment(1 << power));
    }
    Some(Plain::Instruction(match line {
        "nop" => Code::Nopd,
        "pause" => Code::Pause,
        "lfence" => Code::Lfence,
        "mfence" => Code::Mfence,
        "sfence" => Code::Sfence,
        "cpuid" => Code::Cpuid,
        "xgetbv" => Code::Xgetbv,
        "rdtsc" => Code::Rdtsc,
        "rdtscp" => Code::Rdtscp,
        "syscall" => Code::Syscall,
        "int3" => Code::Int3,
        "ud2" => Code::Ud2,
        _ => return None,
    }))
}

fn plain_lines(pieces: &[SplicePiece]) -> Option<Vec<Plain>> {
    let [SplicePiece::Text(text)] = pieces else { return None };
    text.split(['\n', ';']).map(str::trim).filter(|line| !line.is_empty()).map(plain_line).collect()
}

impl Emitter<'_, '_> {
    /// Adds a piece to the text of the next statement.
    pub(super) fn assembly_text(&mut self, node: NodeId) {
        let (graph, form) = (self.graph, form(self.graph, node));
        if let Some(Detail::Name(text)) = graph.detail_of(node) {
            self.assembly.push(SplicePiece::Text(text.clone()));
        }
        self.assembly.extend(graph.attr(node).symbol.map(|slot| SplicePiece::Symbol(slot.index() as u32)));
        self.assembly.extend((form.immediate != 0).then_some(SplicePiece::Unique));
        if form.base == Base::Frame {
            let (base, offset) = self.frame.at_depth(self.frame.depth_of(graph, graph.input(node, 0)));
            let operand = format!("{}(%{})", offset + form.displacement, NAMES[usize::from(base.0)]);
            self.assembly.push(SplicePiece::Text(operand));
        }
    }

    /// A statement without text only holds the optimizer back, and needs no assembler.
    pub(super) fn assembly_statement(&mut self, node: NodeId) {
        let takes_rbp = Convention::of(self.graph, node).is_some_and(|convention| convention.blocked().contains(RBP));
        if takes_rbp && self.graph.header().attributes.contains(Attributes::FRAME_POINTER) {
            self.error
                .get_or_insert_with(|| "inline assembly uses `rbp`, which is this function's frame pointer".into());
        }
        if !self.assembly.is_empty() {
            let pieces = std::mem::take(&mut self.assembly);
            self.splice(pieces);
        }
    }

    pub(super) fn splice(&mut self, pieces: Vec<SplicePiece>) {
        let (start, lines) = (self.assembler.here(), plain_lines(&pieces));
        for line in lines.as_deref().unwrap_or(&[Plain::Instruction(Code::Nopd)]) {
            match *line {
                Plain::Instruction(code) => self.op(code, &[]),
                Plain::Alignment(bytes) => self.assembler.align(bytes),
            }
        }
        self.splices.push(PendingSplice { start, end: lines.map(|_| self.assembler.here()), pieces });
    }
}
