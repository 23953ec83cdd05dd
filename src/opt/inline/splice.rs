//! Puts a copy of a function in the place of a call that ends its block.

use firn_schema::CodegenFlags;
use smallvec::SmallVec;

use super::{body::Body, unwind};
use crate::{
    analysis::effects::{call_attributes, guard},
    editor::split::end_blocks_after,
    ir::{
        Access, Appended, Attr, Attributes, Cursor, Expectation, Graph, Mode, NewNode, NodeFlags, NodeId, Op, OpFlags,
        Passing,
    },
};

/// Control leaving the copy, with what it brings along.
pub struct Exit {
    pub edge: NodeId,
    pub memory: NodeId,
    /// The results, or the exception and its selector.
    pub values: SmallVec<[NodeId; 2]>,
    pub throws: bool,
}

/// An inlined body whose entry is connected, but whose exits are not yet.
pub struct Copy {
    call: NodeId,
    /// The Jmp or Try that followed the call.
    terminator: NodeId,
    appended: Appended,
    /// The stack variables whose lifetime is the copy's.
    locals: Vec<NodeId>,
    stack_pointer: Option<NodeId>,
    pub calls: Vec<NodeId>,
}

impl Copy {
    /// Adds the body and leads the call's block into it. `is_moved` says that no other copy will be left.
    pub fn begin(graph: &mut Graph, call: NodeId, body: &Body, is_moved: bool) -> Copy {
        let terminator = graph.terminator(graph.block(call));
        graph.move_to(call);
        let first_assignment = graph.assignments().len();
        let appended = graph.append(body.callee.snapshot.record(), &body.callee.slots);
        let mut copy = Copy { call, terminator, appended, locals: Vec::new(), stack_pointer: None, calls: Vec::new() };
        let start = copy.adopt(graph, is_moved);
        inherit(graph, body);
        let inputs = copy.enter(graph, body);
        graph.replace_results(start, &inputs);
        graph.assign_arguments(first_assignment, &inputs[1..]);
        let jump = graph.jump(inputs[0]);
        graph.push_input(appended.entry(), jump);
        copy
    }

    /// Adapts the copied nodes to the caller, and returns their Start.
    fn adopt(&mut self, graph: &mut Graph, is_moved: bool) -> NodeId {
        let (mut start, mut marked) = (None, hashbrown::HashSet::new());
        for node in self.appended.nodes() {
            match graph.op(node) {
                Op::START => start = Some(node),
                Op::END => graph.input_list(node).into_iter().for_each(|kept| graph.push_input(graph.end(), kept)),
                Op::LOCAL => {
                    graph.set_block(node, graph.entry());
                    self.locals.push(node);
                }
                Op::LIFE_START | Op::LIFE_END => _ = marked.insert(graph.input(node, 1)),
                Op::CALL if graph.memory(node).is_some() => {
                    let mut attributes = graph.attr(node).call_attributes() - Attributes::MAY_TAIL_CALL;
                    attributes |= if is_moved { Attributes::empty() } else { Attributes::COPIED };
                    graph.set_attr(node, Attr { extra: attributes.bits(), ..graph.attr(node) });
                    self.calls.push(node);
                }
                _ if graph.has(node, OpFlags::CONSTLIKE) => _ = graph.simplify(node),
                _ => {}
            }
        }
        self.locals.retain(|local| !marked.contains(local));
        start.expect("a function has a Start")
    }

    /// Does what a call and a prologue would. Returns the memory and the parameters.
    fn enter(&mut self, graph: &mut Graph, body: &Body) -> SmallVec<[NodeId; 6]> {
        let mut inputs = graph.input_list(self.call);
        let mut memory = inputs.remove(0);
        for &local in &self.locals {
            memory = graph.create(NewNode::new(Op::LIFE_START, Mode::Memory, &[memory, local]));
        }
        for (argument, param) in inputs[1..].iter_mut().zip(&body.header.signature.params) {
            if let Passing::ByValue { size, align } = param.passing {
                let local = graph.local(size.into(), align.max(8));
                // The argument's type is not known here, so the stack protector must assume that it holds an array.
                if body.header.wants_stack_protection() {
                    graph.set_flags(local, NodeFlags::ARRAY);
                }
                memory = graph.create(NewNode::new(Op::LIFE_START, Mode::Memory, &[memory, local]));
                let attr = Access::aligned(1).with_bits(size.into());
                memory = graph.create(NewNode::new(Op::COPY_B, Mode::Memory, &[memory, local, *argument]).attr(attr));
                self.locals.push(local);
                *argument = local;
            }
        }
        if body.has_alloca {
            let save = graph.create(NewNode::new(Op::STACK_SAVE, Mode::Tuple, &[memory]));
            memory = graph.new_proj(save, 0, Mode::Memory);
            self.stack_pointer = Some(graph.new_proj(save, 1, Mode::Ptr));
        }
        inputs[0] = memory;
        inputs
    }

    /// Leads the copy's exits to what followed the call. Each of `cuts` gets to end a block.
    pub fn finish(self, graph: &mut Graph, body: &Body, mut cuts: Vec<NodeId>) {
        let is_guarded = graph.op(self.terminator) == Op::TRY;
        let may_throw = |&call: &NodeId| {
            is_guarded && guard(graph, call).is_none() && !call_attributes(graph, call).contains(Attributes::NO_UNWIND)
        };
        let throwing: Vec<NodeId> = self.calls.iter().copied().filter(may_throw).collect();
        cuts.extend(&throwing);
        let (blocks, nodes): (Vec<_>, Vec<_>) = self.appended.nodes().partition(|&node| graph.op(node) == Op::BLOCK);
        end_blocks_after(graph, &blocks, &nodes, &cuts);
        let mut exits = if is_guarded { unwind::exits(graph, self.terminator, &nodes, &throwing) } else { Vec::new() };
        for &node in &nodes {
            if graph.op(node) == Op::RETURN {
                graph.move_to(node);
                let (memory, values) = (graph.input(node, 0), graph.operands(node).collect());
                exits.push(Exit { edge: graph.jump(memory), memory, values, throws: false });
            }
        }
        self.leave(graph, body, &exits);
    }

    /// All exits meet in one block, since the code after a Try has one memory state for both outcomes. Jump threading
    /// takes the two kinds apart again.
    fn leave(&self, graph: &mut Graph, body: &Body, exits: &[Exit]) {
        graph.move_to(self.terminator);
        let edges: Vec<NodeId> = exits.iter().map(|exit| exit.edge).collect();
        let block = graph.new_block(&edges);
        graph.cursor = Cursor { block, ..graph.cursor };
        let mut memory = merge(graph, exits, Mode::Memory, |_, exit| Some(exit.memory));
        if let Some(saved) = self.stack_pointer {
            memory = graph.create(NewNode::new(Op::STACK_RESTORE, Mode::Memory, &[memory, saved]));
        }
        for &local in &self.locals {
            memory = graph.create(NewNode::new(Op::LIFE_END, Mode::Memory, &[memory, local]));
        }
        let value = |graph: &mut Graph, index: usize, mode, throws| {
            merge(graph, exits, mode, |_, exit| (exit.throws == throws).then(|| exit.values[index]))
        };
        let mut results = vec![memory];
        for (index, result) in body.header.signature.results.iter().enumerate() {
            results.push(value(graph, index, result.mode, false));
        }
        graph.replace_results(self.call, &results);
        if graph.op(self.terminator) != Op::TRY {
            let jump = graph.jump(memory);
            return graph.replace(self.terminator, jump);
        }
        let threw = merge(graph, exits, Mode::Bool, |graph, exit| Some(graph.boolean(exit.throws)));
        let (failure, success) = graph.branch(memory, threw, Expectation::False);
        let outcomes = [success, failure, value(graph, 0, Mode::Ptr, true), value(graph, 1, Mode::I32, true)];
        graph.replace_results(self.terminator, &outcomes);
    }
}

/// A value in the cursor's block, given what it is on each exit.
fn merge(graph: &mut Graph, exits: &[Exit], mode: Mode, on: impl Fn(&mut Graph, &Exit) -> Option<NodeId>) -> NodeId {
    let values: SmallVec<[NodeId; 4]> =
        exits.iter().map(|exit| on(graph, exit).unwrap_or_else(|| graph.undef(mode))).collect();
    match *values {
        [] => graph.bad(mode),
        [first, ref rest @ ..] if rest.iter().all(|&value| value == first) => first,
        _ => graph.phi(graph.cursor.block, mode, &values),
    }
}

/// Merges attributes: the caller gains what the callee's code requires, and loses the guarantees that the callee lacks.
fn inherit(graph: &mut Graph, body: &Body) {
    let needs = Attributes::PROBE_STACK | Attributes::NULL_IS_VALID | Attributes::NO_JUMP_TABLES;
    let (header, attributes) = (graph.header_mut(), body.header.attributes);
    header.attributes |= attributes & needs;
    // A function without protection may be the one that sets the canary up or changes it.
    if header.wants_stack_protection() {
        header.attributes |= attributes & Attributes::STACK_PROTECTOR;
        header.codegen |= body.header.codegen & (CodegenFlags::PROTECTION | CodegenFlags::STALE_PROFILE);
    }
    if !attributes.intersects(Attributes::MUST_PROGRESS | Attributes::WILL_RETURN) {
        header.attributes -= Attributes::MUST_PROGRESS;
    }
    header.personality = header.personality.or(body.personality());
}
