//! The few functions that change a graph. They keep links and use lists current and announce what they do.

use firn_schema::Origin;

use super::{
    Attr, Cursor, Detail, DetailId, Event, Graph, GraphView, Header, Index, Mode, NewNode, NodeFlags, NodeId, Op,
    OpFlags, OriginId, Placement, Rank, Register, RewriteKind, Schedule, State, Subscriptions,
    node::{Assigned, InBlock, Inputs, NodeMode, NodeOrigin},
    rows::Row,
};

impl GraphView<'_> {
    #[inline(always)]
    pub(super) fn announce_new(&self, node: NodeId) {
        self.announce(Event::NewNode { node, op: self.op(node), mode: self.mode(node), pass: self.data.gate.pass });
    }

    fn announce_replacement(&self, old: NodeId, new: NodeId) {
        let (pass, reason, old_op) = (self.data.gate.pass, self.data.gate.reason, self.op(old));
        self.announce(Event::Replace { old, old_op, new, new_op: self.op(new), pass, reason });
        if reason.kind == RewriteKind::Lowered {
            self.announce(Event::Lower { node: old, op: old_op });
        }
    }
}

impl Graph<'_> {
    /// Forgets the function, and the count of its rewrites.
    pub fn clear(&mut self) {
        if self.view.data.len > 0 {
            self.announce(Event::FreeGraph);
        }
        let data = &mut *self.view.data;
        (data.len, data.thawed, data.start, data.end, data.failure) = Default::default();
        (data.state, data.placement, data.schedule) = Default::default();
        (data.seen_ops, data.seen_modes, data.rule_depth, data.gate.count) = Default::default();
        data.seen_cycle = false;
        data.edits += 1;
        data.edges.clear();
        data.details.clear();
        data.origins.clear();
        data.assignments.clear();
        data.values.clear();
        data.arrivals.clear();
        self.cursor = Cursor::default();
        self.announce(Event::NewGraph { function: self.view.shared.facts.borrow().function() });
    }

    /// Begins a function: an entry block that holds Start and End. Returns the memory at entry.
    pub fn begin(&mut self, header: Header) -> NodeId {
        self.clear();
        self.view.data.header = header;
        self.new_block(&[]);
        self.create(NewNode::new(Op::END, Mode::None, &[]));
        let start = self.create(NewNode::new(Op::START, Mode::Tuple, &[]));
        self.new_proj(start, 0, Mode::Memory)
    }

    /// Makes a node at the cursor, exactly as described. A terminator takes over from its block's last one.
    pub fn create(&mut self, new: NewNode) -> NodeId {
        let node = self.allocate(new);
        self.enlist(node);
        node
    }

    /// Fills the next row, whose inputs need not exist yet.
    #[inline(always)]
    pub(super) fn allocate(&mut self, new: NewNode) -> NodeId {
        let (start, len) = (self.view.data.edges.len() as u32, new.inputs.len() as u32);
        // Nodes have too few inputs for a call of `memcpy` to pay.
        new.inputs.iter().for_each(|&input| self.view.data.edges.push(input));
        let (inputs, at) = (Inputs { start, len, capacity: len }, self.cursor);
        let node = NodeId::new(self.view.data.len);
        self.view.data.len += 1;
        let row = Row {
            op: new.op,
            traits: self.registry.traits(new.op),
            mode: NodeMode(new.mode),
            flags: new.flags,
            block: InBlock(at.block),
            inputs,
            attr: new.attr,
            origin: NodeOrigin(at.origin),
            rank: at.rank,
            ..Row::default()
        };
        self.view.nodes.put(node, row);
        self.view.data.note_kinds([(new.op, new.mode as u8)]);
        self.announce_new(node);
        node
    }

    /// Sets up the links that lead to a new node.
    #[inline(always)]
    pub(super) fn enlist(&mut self, node: NodeId) {
        match self.op(node) {
            Op::PHI => self.join_chain(self.block(node), node),
            Op::PROJ => self.join_chain(self.input(node, 0), node),
            Op::BLOCK => {
                self.view.nodes.row_mut(node).block.0 = node;
                (0..self.input_count(node)).for_each(|position| self.aim(self.input(node, position), node));
            }
            Op::START => self.view.data.start = self.view.data.start.or(Some(node)),
            Op::END => self.view.data.end = self.view.data.end.or(Some(node)),
            Op::LOCAL => self.announce(Event::NewEntity { local: node }),
            _ if self.has(node, OpFlags::CFOPCODE) => self.set_terminator(self.block(node), node),
            _ => {}
        }
    }

    fn join_chain(&mut self, head: NodeId, node: NodeId) {
        let mut first = self.view.nodes.row(head).links.chain;
        while let Some(replaced) = first.filter(|&first| self.op(first) == Op::ID) {
            first = self.view.nodes.row(replaced).links.chain;
        }
        self.view.nodes.row_mut(node).links.chain = first;
        self.view.nodes.row_mut(head).links.chain = Some(node);
    }

    /// Records that a control edge enters a block.
    fn aim(&mut self, edge: NodeId, block: NodeId) {
        self.view.data.control_edits += 1;
        if self.op(edge) != Op::BAD {
            self.view.nodes.row_mut(edge).links.forward = Some(block);
        }
    }

    fn set_terminator(&mut self, block: NodeId, terminator: NodeId) {
        let displaced = self.view.nodes.row_mut(block).links.forward.replace(terminator);
        self.view.data.edits += 1;
        self.view.data.control_edits += 1;
        self.revive(terminator);
        if let Some(displaced) = displaced.filter(|&old| old != terminator && self.view.nodes.row(old).block.0 == block)
        {
            self.retire(displaced);
        }
    }

    /// Changes one input.
    pub fn set_input(&mut self, node: NodeId, position: usize, new: NodeId) {
        let (old, new) = (self.input(node, position), self.resolve(new));
        if old == new {
            return;
        }
        debug_assert!(self.op(node) != Op::PROJ, "a Proj stays with its tuple");
        if self.op(node) == Op::BLOCK {
            if self.target(old) == Some(node) {
                self.view.nodes.row_mut(old).links.forward = None;
            }
            self.aim(new, node);
        }
        self.write_edge(node, self.view.nodes.row(node).inputs.start as usize + position, new);
        self.view.data.edits += 1;
        self.announce(Event::SetInput { node, position: position as u32, old, new });
    }

    /// Changes one numeric operand.
    pub fn set_operand(&mut self, node: NodeId, index: usize, new: NodeId) {
        self.set_input(node, usize::from(self.info(node).first_operand) + index, new);
    }

    /// Gives a block, a phi or End one more input.
    pub fn push_input(&mut self, node: NodeId, input: NodeId) {
        let input = self.resolve(input);
        if self.op(node) == Op::BLOCK {
            self.aim(input, node);
        }
        self.with_edges_unlinked(
            node,
            self.view.nodes.row(node).inputs.len == self.view.nodes.row(node).inputs.capacity,
            |graph| {
                let inputs = graph.view.nodes.row_mut(node).inputs;
                if inputs.len == inputs.capacity {
                    let edges = &mut graph.view.data.edges;
                    let start = edges.len();
                    edges.extend_from_within(inputs.edges());
                    inputs.capacity = (2 * inputs.len).max(2);
                    inputs.start = start as u32;
                    edges.resize(start + inputs.capacity as usize, input);
                }
            },
        );
        let inputs = self.view.nodes.row_mut(node).inputs;
        let edge = inputs.edges().end;
        inputs.len += 1;
        self.add_edge(node, edge, input);
        self.view.data.edits += 1;
    }

    /// Drops the inputs whose positions fail a test.
    pub fn retain_inputs(&mut self, node: NodeId, mut keep: impl FnMut(usize) -> bool) {
        self.with_edges_unlinked(node, true, |graph| {
            let inputs = graph.view.nodes.row_mut(node).inputs;
            let edges = &mut graph.view.data.edges[inputs.edges()];
            inputs.len = 0;
            for position in (0..edges.len()).filter(|&position| keep(position)) {
                edges[inputs.len as usize] = edges[position];
                inputs.len += 1;
            }
        });
        self.view.data.edits += 1;
        self.view.data.control_edits += u64::from(self.op(node) == Op::BLOCK);
    }

    pub(super) fn swap_operands(&mut self, node: NodeId) {
        let first = self.view.nodes.row(node).inputs.start as usize + usize::from(self.info(node).first_operand);
        self.with_edges_unlinked(node, true, |graph| graph.view.data.edges.swap(first, first + 1));
        self.view.data.swaps += 1;
    }

    /// Makes every user of `old` use `new`, which must not depend on `old`. The reason is the gate's last.
    ///
    /// A control edge hands its target to the new edge, or is cut if that is Bad. A block, which must have no phis
    /// left, hands over its nodes and its terminator: so a block merges into its predecessor. A tuple is replaced
    /// through [`Graph::replace_results`].
    pub fn replace(&mut self, old: NodeId, new: NodeId) {
        let (old, new) = (self.resolve(old), self.resolve(new));
        if old == new {
            return;
        }
        let old_op = self.op(old);
        debug_assert!(old != self.entry(), "the entry block stays");
        self.announce_replacement(old, new);
        match (self.view.nodes.row(old).links.forward, old_op == Op::BLOCK) {
            (Some(terminator), true) if self.op(new) == Op::BLOCK => {
                *self.view.nodes.row_mut(terminator).block = InBlock(new);
                self.set_terminator(new, terminator);
            }
            (Some(target), false) => self.aim(new, self.resolve(target)),
            _ => self.view.data.control_edits += u64::from(old_op == Op::BLOCK),
        }
        if self.state().contains(State::CONSISTENT_OUT_EDGES) {
            self.move_uses(old, new);
        } else {
            self.announce(Event::TurnIntoId { node: old, old_op });
        }
        self.turn_into_id(old, new);
        self.view.data.edits += 1;
    }

    /// Replaces each Proj of a tuple by the value at its number.
    pub fn replace_results(&mut self, tuple: NodeId, results: &[NodeId]) {
        for proj in self.projs(tuple).collect::<smallvec::SmallVec<[_; 4]>>() {
            self.replace(proj, results[self.proj_number(proj) as usize]);
        }
    }

    /// Drops a node that was just built in favour of a better one.
    pub(super) fn discard(&mut self, node: NodeId, better: NodeId) {
        if !self.has(node, OpFlags::CONSTLIKE) {
            self.announce_replacement(node, better);
        }
        self.turn_into_id(node, better);
        if node.index() + 1 == self.view.data.len && Subscriptions::REWRITES.contains(self.view.data.subscriptions) {
            self.view.data.len -= 1;
            self.view.data.edges.truncate(self.view.nodes.row(node).inputs.start as usize);
        }
    }

    fn turn_into_id(&mut self, node: NodeId, new: NodeId) {
        self.hollow_out(node, Op::ID);
        self.view.nodes.row_mut(node).links.forward = Some(new);
    }

    /// Turns a node into one of an op that has no inputs.
    pub(super) fn hollow_out(&mut self, node: NodeId, op: Op) {
        let row = self.view.nodes.row_mut(node);
        (*row.op, *row.traits, row.inputs.len) = (op, self.view.registry.traits(op), 0);
    }

    /// Moves a node that is neither a phi nor a Proj. A terminator takes over from the block's last one.
    pub fn set_block(&mut self, node: NodeId, block: NodeId) {
        debug_assert!(![Op::PHI, Op::PROJ, Op::BLOCK].contains(&self.op(node)));
        let old = self.block(node);
        *self.view.nodes.row_mut(node).block = InBlock(block);
        if self.has(node, OpFlags::CFOPCODE) {
            self.view.nodes.row_mut(old).links.forward.take_if(|terminator| *terminator == node);
            self.set_terminator(block, node);
        }
        self.view.data.edits += u64::from(old != block && self.is_pinned(node));
    }

    /// Changes a node's attributes.
    pub fn set_attr(&mut self, node: NodeId, attr: Attr) {
        *self.view.nodes.row_mut(node).attr = attr;
        self.view.data.edits += 1;
        self.view.data.attribute_edits += 1;
        self.view.data.control_edits += u64::from(self.mode(node) == Mode::Control);
    }

    /// Changes the facts about a node's result.
    pub fn set_flags(&mut self, node: NodeId, flags: NodeFlags) {
        *self.view.nodes.row_mut(node).flags = flags;
        self.view.data.retouches += 1;
    }

    /// Changes a node's place in source order.
    pub fn set_rank(&mut self, node: NodeId, rank: Rank) {
        *self.view.nodes.row_mut(node).rank = rank;
        self.view.data.retouches += 1;
    }

    /// Gives a node's result a register.
    pub fn set_register(&mut self, node: NodeId, register: Register) {
        *self.view.nodes.row_mut(node).register = Assigned(Some(register));
        self.view.data.retouches += 1;
    }

    /// The function's signature and attributes, for changing.
    pub fn header_mut(&mut self) -> &mut Header {
        self.view.data.retouches += 1;
        &mut self.view.data.header
    }

    /// Counts an edit that no edge shows yet.
    pub fn note_edit(&mut self) {
        self.view.data.edits += 1;
    }

    /// Says that a pass has made a loop where there may have been none.
    pub fn note_cycle(&mut self) {
        self.view.data.seen_cycle = true;
    }

    /// Says which flags hold. Use lists are turned on by [`Graph::build_use_lists`] alone.
    pub fn set_state(&mut self, state: State) {
        self.view.data.state = state - (State::CONSISTENT_OUT_EDGES - self.view.data.state);
    }

    /// Says how much nodes' blocks mean from now on.
    pub fn set_placement(&mut self, placement: Placement) {
        if std::mem::replace(&mut self.view.data.placement, placement) != placement && placement == Placement::Scheduled
        {
            self.forget_values();
        }
    }

    /// Whether the graph is placed. If it is not, the pass must return, and runs again once it is.
    pub fn ask_for_placement(&mut self) -> bool {
        self.view.data.wants_placement = self.placement() == Placement::Floating;
        !self.view.data.wants_placement
    }

    /// Whether the pass that has just run has asked for placement in vain.
    pub fn take_placement_request(&mut self) -> bool {
        std::mem::take(&mut self.view.data.wants_placement)
    }

    /// Fixes which nodes run, and in what order.
    pub fn set_schedule(&mut self, schedule: Schedule) {
        self.set_placement(Placement::Scheduled);
        self.view.data.schedule = schedule;
        self.view.data.edits += 1;
    }

    /// Takes the schedule out, to change it and set it again.
    pub fn take_schedule(&mut self) -> Schedule {
        std::mem::take(&mut self.view.data.schedule)
    }

    /// The id of a detail.
    pub fn intern(&mut self, detail: Detail) -> DetailId {
        let is_type = matches!(detail, Detail::Signature(_) | Detail::AliasClass(_));
        let (index, is_new) = self.view.data.details.insert_full(detail);
        if is_new && is_type {
            self.announce(Event::NewType { detail: DetailId::new(index) });
        }
        DetailId::new(index)
    }

    /// The id of a source position, whose `scope` is the index of a scope slot and `inlined_at` that of an id.
    pub fn intern_position(&mut self, origin: Origin) -> OriginId {
        self.intern_position_after(origin, None)
    }

    /// Gives up on the function. The stage ends after the running pass, with the first such message as its error.
    pub fn fail(&mut self, message: impl Into<String>) {
        self.view.data.failure.get_or_insert_with(|| message.into());
    }
}
