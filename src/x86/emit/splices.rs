//! Inline assembly: a `nop` holds its place, and its text waits for the system's assembler.

use firn_schema::SplicePiece;
use iced_x86::Code;

use super::Emitter;
use crate::{
    ir::{Attributes, Detail, Index, NodeId},
    x86::{
        demands::{Convention, form},
        form::Base,
        registers::{NAMES, RBP},
    },
};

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
        self.splices.push((self.assembler.here(), pieces));
        self.op(Code::Nopd, &[]);
    }
}
