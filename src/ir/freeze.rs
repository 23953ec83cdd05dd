//! A graph to a snapshot. Nodes, ranks, details, origins and slots are all renumbered by structure, so two graphs that
//! are the same give the same bytes, however each came to be.

use firn_schema::{Assignments, Attribute, Function, NO_INDEX, Origin, Snapshot};

use super::{
    Attr, Body, Cfg, DetailId, Graph, GraphView, Index, NodeId, NodeMap, OriginId, Placement, Rank, ScopeSlot, Slot,
    SlotMap, State, Table,
};

/// About what a node takes in a store.
const BYTES_PER_NODE: usize = 12;
/// Most functions name no more symbols or scopes than this.
const FEW_SLOTS: usize = 32;

/// The snapshot of a frozen graph.
pub fn snapshot_of(function: Function) -> Snapshot<Function> {
    let size = 256 + BYTES_PER_NODE * function.ops.len();
    Snapshot::of_record(function, size)
}

/// Hands out numbers in order of first use.
struct Renumbering<K> {
    numbers: Table<K, u32>,
    order: Vec<K>,
}

impl<K: Index> Renumbering<K> {
    fn with_capacity(keys: usize) -> Self {
        Renumbering { numbers: Table::filled(keys, NO_INDEX), order: Vec::with_capacity(keys) }
    }

    #[inline]
    fn number(&mut self, key: K) -> u32 {
        let number = &mut self.numbers[key];
        if *number == NO_INDEX {
            *number = self.order.len() as u32;
            self.order.push(key);
        }
        *number
    }
}

/// The tables that nodes refer to, as far as they have been written.
struct Tables {
    symbols: Renumbering<Slot>,
    details: Renumbering<DetailId>,
    origins: Renumbering<OriginId>,
}

impl GraphView<'_> {
    /// The blocks, and then the other live nodes.
    #[inline]
    pub(super) fn snapshot_order(&self, cfg: &Cfg) -> Vec<NodeId> {
        let scheduled = self.placement() == Placement::Scheduled;
        let mut nodes = if scheduled { self.schedule().blocks.clone() } else { cfg.blocks().to_vec() };
        nodes.append(&mut self.live_nodes(cfg));
        nodes
    }

    /// Numbers the nodes' ranks from zero, in order. Most have no inner part and a small outer one, and need no sorting.
    fn dense_ranks(&self, nodes: &[NodeId]) -> Vec<u32> {
        let limit = 8 * nodes.len() as u32;
        // The outer part of each plain rank, and at last the result.
        let (mut ranks, mut others, mut end) = (vec![NO_INDEX; nodes.len()], Vec::new(), 0);
        for ((outer, &node), number) in ranks.iter_mut().zip(nodes).zip(0u32..) {
            match self.rank(node) {
                rank if rank == Rank::new(rank.outer()) && rank.outer() < limit => {
                    (*outer, end) = (rank.outer(), end.max(rank.outer() + 1));
                }
                rank => others.push((rank, number)),
            }
        }
        let mut by_outer = vec![0u32; end as usize];
        for &outer in &ranks {
            by_outer.get_mut(outer as usize).into_iter().for_each(|is_used| *is_used = 1);
        }
        others.sort_unstable_by_key(|&(rank, _)| rank);
        let mut others = others.chunk_by(|a, b| a.0 == b.0).peekable();
        let (mut dense, mut numbered) = (0, Vec::new());
        for outer in 0..=end {
            while let Some(equal) = others.next_if(|equal| outer == end || equal[0].0.outer() < outer) {
                equal.iter().for_each(|&(_, number)| numbered.push((number, dense)));
                dense += 1;
            }
            if let Some(is_used) = by_outer.get_mut(outer as usize) {
                dense += std::mem::replace(is_used, dense);
            }
        }
        ranks.iter_mut().for_each(|rank| *rank = by_outer.get(*rank as usize).copied().unwrap_or_default());
        numbered.into_iter().for_each(|(number, dense)| ranks[number as usize] = dense);
        ranks
    }
}

impl Graph<'_> {
    /// The live part of the graph, with what its slots are bound to.
    pub fn freeze(&mut self) -> Body {
        let (function, slots) = self.freeze_with(&mut Cfg::default());
        let bindings = self.facts().bindings(&slots).expect("every slot was bound as it was used");
        Body { snapshot: snapshot_of(function), bindings }
    }

    /// The live part of the graph and the graph's slots for the snapshot's, given the blocks as they were last found.
    pub fn freeze_with(&mut self, cfg: &mut Cfg) -> (Function, SlotMap) {
        cfg.prune(self);
        let scheduled = self.placement() == Placement::Scheduled;
        let nodes = self.snapshot_order(cfg);
        let mut numbers = NodeMap::filled(self.id_count(), NO_INDEX);
        nodes.iter().enumerate().for_each(|(number, &node)| numbers[node] = number as u32);

        let mut tables = Tables {
            symbols: Renumbering::with_capacity(FEW_SLOTS),
            details: Renumbering::with_capacity(self.view.data.details.len()),
            origins: Renumbering::with_capacity(self.view.data.origins.entries().len()),
        };
        let mut function = Function {
            ops: nodes.iter().map(|&node| self.op(node).0).collect(),
            modes: nodes.iter().map(|&node| self.mode(node) as u8).collect(),
            flags: nodes.iter().map(|&node| self.flags(node).bits()).collect(),
            blocks: nodes
                .iter()
                .map(|&node| if scheduled || self.is_pinned(node) { numbers[self.block(node)] } else { 0 })
                .collect(),
            ranks: if scheduled { (0..nodes.len() as u32).collect() } else { self.dense_ranks(&nodes) },
            header: self.header().clone(),
            constraints: (self.state() & State::CONSTRAINTS).bits(),
            scheduled,
            ..Function::default()
        };
        let number_of = |input| match numbers[input] {
            NO_INDEX => numbers[self.resolve(input)],
            number => number,
        };
        function.inputs = self.raw_inputs_of(&nodes).into_iter().map(number_of).collect();
        let mut end = 0;
        function.input_ends = (nodes.iter().map(|&node| {
            end += self.input_count(node) as u32;
            end
        }))
        .collect();
        let mut attributes = Vec::with_capacity(nodes.len());
        function.attributes = nodes.iter().map(|&node| tables.attribute(self.attr(node), &mut attributes)).collect();
        attributes.shrink_to_fit();
        function.attribute_table = attributes;
        debug_assert!(
            !function.inputs.contains(&NO_INDEX) && !function.blocks.contains(&NO_INDEX),
            "a live node needs a dead one"
        );
        if !self.view.data.origins.entries().is_empty() {
            function.origins =
                nodes.iter().map(|&node| self.origin(node).map_or(NO_INDEX, |id| tables.origin(self, id))).collect();
        }
        if scheduled && nodes.iter().any(|&node| self.register(node).is_some()) {
            function.registers =
                nodes.iter().map(|&node| self.register(node).map_or(u8::MAX, |register| register.0)).collect();
        }
        let user_ops = self.registry.user_ops().filter(|row| function.ops.contains(&row.op.0));
        function.op_names = user_ops.map(|row| (row.op.0, row.name.to_owned())).collect();
        if !self.assignments().is_empty() {
            function.assignments = tables.assignments(self, &numbers);
        }
        let slots = tables.finish(self, &mut function);
        (function, slots)
    }
}

impl Tables {
    #[inline]
    fn attribute(&mut self, attr: Attr, table: &mut Vec<Attribute>) -> u32 {
        if attr == Attr::NONE {
            return NO_INDEX;
        }
        let symbol = attr.symbol.map_or(NO_INDEX, |slot| self.symbols.number(slot));
        let detail = attr.detail.map_or(NO_INDEX, |id| self.details.number(id));
        table.push(Attribute { bits: attr.bits, extra: attr.extra, symbol, detail });
        table.len() as u32 - 1
    }

    /// Numbers an origin after those that it was inlined at.
    #[inline(always)]
    fn origin(&mut self, graph: &GraphView, id: OriginId) -> u32 {
        match self.origins.numbers[id] {
            NO_INDEX if graph.inlined_at(id).is_some_and(|call| self.origins.numbers[call] == NO_INDEX) => {
                self.origin_with_calls(graph, id)
            }
            NO_INDEX => self.origins.number(id),
            number => number,
        }
    }

    #[cold]
    fn origin_with_calls(&mut self, graph: &GraphView, id: OriginId) -> u32 {
        let chain = std::iter::successors(Some(id), |&id| inlined_at(graph.position(id)));
        let new: smallvec::SmallVec<[_; 4]> = chain.take_while(|&id| self.origins.numbers[id] == NO_INDEX).collect();
        new.into_iter().rev().for_each(|id| _ = self.origins.number(id));
        self.origins.numbers[id]
    }

    fn assignments(&mut self, graph: &GraphView, numbers: &NodeMap<u32>) -> Option<Box<Assignments>> {
        let mut frozen = graph.freeze_assignments(&self.origins.order, numbers);
        for call in frozen.table.iter_mut().filter_map(|assignment| assignment.inlined_at.as_mut()) {
            *call = self.origin(graph, OriginId::new(*call as usize));
        }
        frozen.of_origins.resize(self.origins.order.len(), None);
        (!frozen.table.is_empty()).then(|| frozen.into())
    }

    fn finish(mut self, graph: &GraphView, function: &mut Function) -> SlotMap {
        let mut renumber = |slot: &mut u32| *slot = self.symbols.number(Slot::new(*slot as usize));
        function.details = self.details.order.iter().map(|&id| graph.detail(id).clone()).collect();
        function.details.iter_mut().for_each(|detail| detail.slots_mut(&mut renumber));
        function.header.personality.iter_mut().for_each(renumber);
        let mut scopes = Renumbering::with_capacity(self.origins.order.len().min(FEW_SLOTS));
        function.origin_table = (self.origins.order.iter().map(|&id| graph.position(id)))
            .map(|origin| Origin {
                scope: scopes.number(ScopeSlot::new(origin.scope as usize)),
                inlined_at: inlined_at(origin).map_or(NO_INDEX, |id| self.origins.numbers[id]),
                ..origin
            })
            .collect();
        for assignment in function.assignments.iter_mut().flat_map(|assignments| &mut assignments.table) {
            assignment.variable = scopes.number(ScopeSlot::new(assignment.variable as usize));
        }
        if function.origin_table.is_empty() {
            function.origins.clear();
        }
        (function.symbol_slots, function.scope_slots) = (self.symbols.order.len() as u32, scopes.order.len() as u32);
        SlotMap { symbols: self.symbols.order, scopes: scopes.order }
    }
}

fn inlined_at(origin: Origin) -> Option<OriginId> {
    (origin.inlined_at != NO_INDEX).then(|| OriginId::new(origin.inlined_at as usize))
}
