//! Constant arrays that a pass adds to the unit.

use crate::ir::{Access, Conversion, Graph, GraphView, LinkRequest, Mode, NodeId, Op, Slot};

#[derive(Clone, Copy)]
pub struct ConstantTable {
    symbol: Slot,
    entry: Mode,
}

impl ConstantTable {
    /// A table of the low bits of these numbers, if the running stage may add symbols.
    pub fn new(graph: &GraphView, name: &str, entries: &[u128], entry: Mode) -> Option<ConstantTable> {
        let size = entry.bytes() as usize;
        let bytes = Vec::from_iter(entries.iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(size)));
        let text =
            format!("variable @{name} constant unnamed_address align {size} {{ \"{}\" }}\n", bytes.escape_ascii());
        let request =
            LinkRequest { unit_name: "table.firn".into(), text: text.into(), symbol: name.into(), is_shared: false };
        Some(ConstantTable { symbol: graph.linked_symbol(&request)?, entry })
    }

    /// The entry at an unsigned index, extended to a mode.
    pub fn read(self, graph: &mut Graph, memory: NodeId, index: NodeId, mode: Mode) -> NodeId {
        let (table, index) = (graph.address(self.symbol, 0), graph.resize(Conversion::ZeroExtend, index, Mode::I64));
        let offset = graph.combine_with(Op::MUL, index, self.entry.bytes().into());
        let address = graph.combine(Op::OFFSET, table, offset);
        let value = graph.load(memory, address, self.entry, Access::aligned(self.entry.bytes())).1;
        graph.resize(Conversion::ZeroExtend, value, mode)
    }
}
