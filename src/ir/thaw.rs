//! A snapshot, read in place, to nodes: as the whole graph, or added to one for inlining.

use firn_schema::{ArchivedFunction, NO_INDEX, Origin, unarchive};

use super::{
    Attr, Cursor, Detail, DetailId, Graph, Index, Mode, NewNode, NodeFlags, NodeId, Op, OpFlags, OriginId, Rank,
    Register, Schedule, ScopeSlot, Slot, SlotMap, State,
};

/// The nodes that a snapshot became, in the snapshot's order.
#[derive(Clone, Copy, Debug)]
pub struct Appended {
    first: usize,
    len: usize,
}

impl Appended {
    /// The copy of the snapshot's entry block.
    pub fn entry(self) -> NodeId {
        NodeId::new(self.first)
    }

    /// Every copy: the blocks, and then the other nodes.
    pub fn nodes(self) -> impl DoubleEndedIterator<Item = NodeId> + Clone {
        (self.first..self.first + self.len).map(NodeId::new)
    }
}

impl Graph<'_> {
    /// Makes a snapshot the graph. Its slots become the graph's first slots, as in a new [`Facts`](super::Facts).
    pub fn thaw(&mut self, function: &ArchivedFunction) {
        self.clear();
        self.data.header = unarchive(&function.header);
        self.set_state(
            State::from_bits_retain(function.constraints.into()) | State::NO_BADS | State::NO_UNREACHABLE_CODE,
        );
        let slots = SlotMap {
            symbols: (0..function.symbol_slots.to_native() as usize).map(Slot::new).collect(),
            scopes: (0..function.scope_slots.to_native() as usize).map(ScopeSlot::new).collect(),
        };
        let appended = self.copy_nodes(function, &slots, None, Rank::new);
        for (node, &register) in
            appended.nodes().zip(function.registers.iter()).filter(|&(_, &register)| register != u8::MAX)
        {
            self.set_register(node, Register(register));
        }
        if function.scheduled {
            let mut schedule = Schedule::default();
            for node in appended.nodes() {
                match self.op(node) {
                    Op::BLOCK => schedule.blocks.push(node),
                    Op::PHI | Op::PROJ | Op::END => {}
                    _ => schedule.nodes[self.block(node)].push(node),
                }
            }
            self.set_schedule(schedule);
        } else {
            // Rules tell equal constants by their ids.
            for node in appended.nodes() {
                if self.has(node, OpFlags::CONSTLIKE) {
                    self.equal_node(node);
                }
            }
        }
    }

    /// Adds a copy of another function, as if inlined at the cursor's rank and source position. Nothing leads to the
    /// copy yet, and it has a Start and an End of its own.
    pub fn append(&mut self, function: &ArchivedFunction, slots: &SlotMap) -> Appended {
        let Cursor { rank, origin, .. } = self.cursor;
        self.copy_nodes(function, slots, origin, |position| rank.within(position))
    }

    fn copy_nodes(
        &mut self,
        function: &ArchivedFunction,
        slots: &SlotMap,
        inlined_at: Option<OriginId>,
        rank: impl Fn(u32) -> Rank,
    ) -> Appended {
        let appended = Appended { first: self.id_count(), len: function.ops.len() };
        let copy_of = |number: u32| NodeId::new(appended.first + number as usize);
        let details = self.copy_details(function, slots);
        let origins = self.copy_origins(function, slots, inlined_at);
        self.data.seen_cycle |= super::Columns(function).has_cycle();
        let cursor = self.cursor;
        let (mut inputs, mut first_input) = (Vec::new(), 0);
        for number in 0..appended.len {
            let last_input = function.input_ends[number].to_native() as usize;
            inputs.clear();
            function.inputs[first_input..last_input].iter().for_each(|input| inputs.push(copy_of(input.to_native())));
            first_input = last_input;
            let attr =
                function.attribute_table.get(function.attributes[number].to_native() as usize).map(|stored| Attr {
                    bits: stored.bits.into(),
                    extra: stored.extra.into(),
                    symbol: slots.symbols.get(stored.symbol.to_native() as usize).copied(),
                    detail: details.get(stored.detail.to_native() as usize).copied(),
                });
            self.cursor = Cursor {
                block: copy_of(function.blocks[number].into()),
                rank: rank(function.ranks[number].into()),
                origin: function
                    .origins
                    .get(number)
                    .and_then(|index| origins.get(index.to_native() as usize))
                    .copied()
                    .or(inlined_at),
            };
            self.allocate(NewNode {
                op: self.stored_op(function, function.ops[number].into()),
                mode: Mode::ALL[usize::from(function.modes[number])],
                inputs: &inputs,
                attr: attr.unwrap_or_default(),
                flags: NodeFlags::from_bits_retain(function.flags[number].into()),
            });
        }
        // Backwards, so that chains of phis and Projs come out in the snapshot's order.
        appended.nodes().rev().for_each(|node| self.enlist(node));
        self.cursor = cursor;
        appended
    }

    /// The op that a stored number means here: a user's op goes by its name.
    #[inline]
    fn stored_op(&self, function: &ArchivedFunction, number: u16) -> Op {
        let name = function.op_names.iter().find(|entry| entry.0 == number);
        name.map_or(Op(number), |entry| self.registry.named(&entry.1).map_or(Op(u16::MAX), |row| row.op))
    }

    fn copy_details(&mut self, function: &ArchivedFunction, slots: &SlotMap) -> Vec<DetailId> {
        let copy = |stored| {
            let mut detail: Detail = unarchive(stored);
            detail.slots_mut(|slot| *slot = slots.symbols[*slot as usize].index() as u32);
            self.intern(detail)
        };
        function.details.iter().map(copy).collect()
    }

    fn copy_origins(&mut self, function: &ArchivedFunction, slots: &SlotMap, outer: Option<OriginId>) -> Vec<OriginId> {
        let mut origins: Vec<OriginId> = Vec::with_capacity(function.origin_table.len());
        for stored in function.origin_table.iter() {
            let origin: Origin = unarchive(stored);
            let inlined_at = origins.get(origin.inlined_at as usize).copied().or(outer);
            origins.push(self.intern_position(Origin {
                scope: slots.scopes[origin.scope as usize].index() as u32,
                inlined_at: inlined_at.map_or(NO_INDEX, |id| id.index() as u32),
                ..origin
            }));
        }
        origins
    }
}
