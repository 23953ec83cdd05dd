//! A snapshot to nodes: as the whole graph, or added to one for inlining.

use firn_schema::{Assignments, Function, NO_INDEX, Origin};

use super::{
    Attr, Columns, Cursor, Detail, DetailId, Graph, GraphView, Index, Mode, NodeFlags, NodeId, NodeMap, Op, OpFlags,
    OriginId, Rank, Register, Schedule, ScopeSlot, Slot, SlotMap, State, Subscriptions,
    node::{InBlock, Inputs, NodeMode, NodeOrigin},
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

impl SlotMap {
    /// A snapshot's slots as they are.
    pub fn identity(function: &Function) -> SlotMap {
        SlotMap {
            symbols: (0..function.symbol_slots as usize).map(Slot::new).collect(),
            scopes: (0..function.scope_slots as usize).map(ScopeSlot::new).collect(),
        }
    }
}

impl GraphView<'_> {
    /// Whether a node or one of its inputs is newer than the snapshot, or an input has turned into an Id.
    #[inline]
    pub fn is_touched(&self, node: NodeId) -> bool {
        let is_new = |node: NodeId| node.index() >= self.data.thawed;
        is_new(node) || self.raw_inputs(node).iter().any(|&input| is_new(input) || self.op(input) == Op::ID)
    }
}

impl Graph<'_> {
    /// Makes a snapshot the graph. Its slots become the graph's first slots, as in a new [`Facts`](super::Facts).
    pub fn thaw(&mut self, function: &Function) {
        self.clear();
        self.view.data.header = function.header.clone();
        self.set_state(State::from_bits_retain(function.constraints) | State::NO_BADS | State::NO_UNREACHABLE_CODE);
        let appended = self.copy_nodes(function, &SlotMap::identity(function), None, Rank::new);
        self.view.data.thawed = appended.len;
        for (node, &register) in appended.nodes().zip(&function.registers).filter(|&(_, &register)| register != u8::MAX)
        {
            self.set_register(node, Register(register));
        }
        if function.scheduled {
            let mut schedule = Schedule::default();
            let mut listed = Vec::with_capacity(appended.len);
            for node in appended.nodes() {
                match self.op(node) {
                    Op::BLOCK => schedule.blocks.push(node),
                    Op::PHI | Op::PROJ | Op::END => {}
                    _ => listed.push(node),
                }
            }
            schedule.nodes = NodeMap::filled(schedule.blocks.len(), Vec::new());
            for run in listed.chunk_by(|&a, &b| self.block(a) == self.block(b)) {
                schedule.nodes[self.block(run[0])].extend_from_slice(run);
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
    pub fn append(&mut self, function: &Function, slots: &SlotMap) -> Appended {
        let Cursor { rank, origin, .. } = self.cursor;
        self.copy_nodes(function, slots, origin, |position| rank.within(position))
    }

    fn copy_nodes(
        &mut self,
        function: &Function,
        slots: &SlotMap,
        inlined_at: Option<OriginId>,
        rank: impl Fn(u32) -> Rank,
    ) -> Appended {
        let appended = Appended { first: self.id_count(), len: function.ops.len() };
        let copy_of = |number: u32| NodeId::new(appended.first + number as usize);
        let details = self.copy_details(function, slots);
        let origins = self.copy_origins(function, slots, inlined_at);
        self.view.data.seen_cycle |= Columns(function).has_cycle();
        let (first_edge, ids) = (self.view.data.edges.len() as u32, appended.first..appended.first + appended.len);
        self.view.data.edges.extend(function.inputs.iter().copied().map(copy_of));
        let translated = (!function.op_names.is_empty()).then(|| self.translate_ops(function));
        let ops = translated.as_ref().unwrap_or(&function.ops);
        if !function.extensions.is_empty() {
            self.receive_extensions(function, appended);
        }
        let (registry, run) = (self.view.registry, self.view.nodes.run_mut(ids.clone()));
        fill(run.op, ops, Op);
        fill(run.traits, ops, |op| registry.traits(Op(op)));
        fill(run.mode, &function.modes, |mode| NodeMode(Mode::ALL[usize::from(mode)]));
        fill(run.flags, &function.flags, NodeFlags::from_bits_retain);
        fill(run.block, &function.blocks, |block| InBlock(copy_of(block)));
        fill(run.rank, &function.ranks, rank);
        let mut previous_end = 0;
        fill(run.inputs, &function.input_ends, |end| {
            let start = std::mem::replace(&mut previous_end, end);
            Inputs { start: first_edge + start, len: end - start, capacity: end - start }
        });
        fill(run.attr, &function.attributes, |index| {
            function.attribute_table.get(index as usize).map_or(Attr::NONE, |stored| Attr {
                bits: stored.bits,
                extra: stored.extra,
                symbol: slots.symbols.get(stored.symbol as usize).copied(),
                detail: details.get(stored.detail as usize).copied(),
            })
        });
        run.origin.fill(NodeOrigin(inlined_at));
        fill(run.origin, &function.origins, |index| NodeOrigin(origins.get(index as usize).copied().or(inlined_at)));
        run.register.fill(Default::default());
        run.links.fill(Default::default());
        run.listed.fill(Default::default());
        self.view.data.len = ids.end;
        self.view.data.note_kinds(ops.iter().copied().map(Op).zip(function.modes.iter().copied()));
        if self.view.data.subscriptions.contains(Subscriptions::NODES) {
            appended.nodes().for_each(|node| self.announce_new(node));
        }
        // Backwards, so that chains of phis and Projs come out in the snapshot's order.
        appended.nodes().rev().for_each(|node| self.enlist(node));
        appended
    }

    /// A user's op goes by its name, since its number may be another here.
    #[cold]
    fn translate_ops(&mut self, function: &Function) -> Vec<u16> {
        let translate = |&stored: &u16| {
            let Some((_, name)) = function.op_names.iter().find(|entry| entry.0 == stored) else { return stored };
            self.registry.named(name).map(|row| row.op.0).unwrap_or_else(|| {
                self.fail(format!("op `{}` belongs to a plugin that is not installed", name.escape_debug()));
                u16::MAX
            })
        };
        function.ops.iter().map(translate).collect()
    }

    fn copy_details(&mut self, function: &Function, slots: &SlotMap) -> Vec<DetailId> {
        let copy = |stored: &Detail| {
            let mut detail = stored.clone();
            detail.slots_mut(|slot| *slot = slots.symbols[*slot as usize].index() as u32);
            self.intern(detail)
        };
        function.details.iter().map(copy).collect()
    }

    fn copy_origins(&mut self, function: &Function, slots: &SlotMap, outer: Option<OriginId>) -> Vec<OriginId> {
        let none = Assignments::default();
        let Assignments { table, of_origins } = function.assignments.as_deref().unwrap_or(&none);
        let (first_assignment, known) = (self.assignments().len() as u32, &mut self.view.data.origins);
        let lasts = of_origins.iter().map(|&last| Some(first_assignment + last?)).chain(std::iter::repeat(None));
        let scope = |origin: &Origin| slots.scopes[origin.scope as usize].index() as u32;
        let entries = function.origin_table.iter().map(|origin| Origin { scope: scope(origin), ..*origin }).zip(lasts);
        let (first_new, mut origins) = (known.entries().len(), Vec::with_capacity(function.origin_table.len()));
        if first_new == 0 {
            known.extend(entries);
            origins.extend((0..function.origin_table.len()).map(OriginId::new));
        } else {
            for (origin, last) in entries {
                let call = origins.get(origin.inlined_at as usize).copied().or(outer);
                let entry = (Origin { inlined_at: call.map_or(NO_INDEX, |id| id.index() as u32), ..origin }, last);
                let is_new = last.is_some() || call.is_some_and(|call| call.index() >= first_new);
                origins.push(if is_new { known.add(entry) } else { known.intern(entry) });
            }
        }
        if !table.is_empty() {
            self.append_assignments(table, self.id_count() as u32, &slots.scopes, &origins, outer);
        }
        origins
    }
}

/// Sets a column from a stored one.
fn fill<T, S: Copy>(column: &mut [T], stored: &[S], mut convert: impl FnMut(S) -> T) {
    column.iter_mut().zip(stored).for_each(|(value, &stored)| *value = convert(stored));
}
