//! Inserting loads, stores and calls at a point of the function, and variables that carry values between such points.

use super::{
    Editor, plugin_rule,
    sequence::{Sequence, VariableAccess},
};
use crate::{
    analysis::effects::guard,
    ir::{
        self, Access, Attributes, Cfg, Graph, Mode, NewNode, NodeId as Node, Op, OpFlags, Param, Reason, RewriteKind,
        Signature,
    },
};

/// Where [`Editor::insert`] puts code. A floating node has no place, so it cannot name one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Point {
    /// Before a pinned node, such as a Load, a Call or a terminator.
    Before(Node),
    /// After a pinned node that is no terminator. If it has an exception edge, that is where it has not failed.
    After(Node),
    /// Before all else in a block but its phis.
    StartOf(Node),
    /// On the first edge between two blocks, in a new block. Exception edges and computed gotos are edges too.
    #[allow(missing_docs)]
    OnEdge { from: Node, to: Node },
}

/// A local variable that has no address, and becomes SSA values and phis. It is undefined until it is set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable(pub(crate) ir::Variable);

const INSTRUMENT: Reason = Reason::new("instrument", RewriteKind::Normalize);

/// What a function can no longer claim once a pass has added effects to it.
const PURITY: Attributes = Attributes::NO_READS
    .union(Attributes::NO_WRITES)
    .union(Attributes::ONLY_ARGUMENT_MEMORY)
    .union(Attributes::WILL_RETURN);

impl Editor<'_> {
    /// Inserts what `build` makes with [`load`](Editor::load), [`store`](Editor::store), [`call`](Editor::call),
    /// [`if_then`](Editor::if_then) and their kin. A naked function takes no insertions.
    ///
    /// Blocks and edges change at once. The new effects join the memory chain when the pass ends, and until then
    /// [`nodes`](Editor::nodes) and [`previous_effect`](Editor::previous_effect) leave them out. Branching within a
    /// block moves the rest of it, so many branches in one block are quickest to insert from the last to the first.
    pub fn insert(&mut self, rule: &'static str, point: Point, build: impl FnOnce(&mut Self)) -> bool {
        let is_inserted = self.insert_for(plugin_rule(rule), point, build);
        if is_inserted {
            self.graph.header_mut().attributes -= PURITY;
        }
        is_inserted
    }

    /// Puts what `build` makes in the place of a Call, whose results become the values that it gives. It returns false
    /// for a call that has an exception edge.
    pub fn replace_call(&mut self, rule: &'static str, call: Node, build: impl FnOnce(&mut Self) -> Vec<Node>) -> bool {
        self.replace_call_for(plugin_rule(rule), call, build)
    }

    /// Reads memory at the insertion point. The address need not be aligned.
    pub fn load(&mut self, address: Node, mode: Mode) -> Node {
        self.append(|graph, memory| {
            graph.create(NewNode::new(Op::LOAD, mode, &[memory, address]).attr(Access::aligned(1)))
        })
    }

    /// Writes memory at the insertion point. The address need not be aligned.
    pub fn store(&mut self, address: Node, value: Node) {
        self.append(|graph, memory| {
            graph.create(NewNode::new(Op::STORE, Mode::Memory, &[memory, address, value]).attr(Access::aligned(1)))
        });
    }

    /// Calls the function at an address, and gives its results. It must not throw. It may be variadic, as `printf` is.
    pub fn call(&mut self, callee: Node, arguments: &[Node], results: &[Mode]) -> Vec<Node> {
        let params = arguments.iter().map(|&argument| Param::plain(self.mode(argument))).collect();
        // In the System V ABI a variadic call suits any callee.
        let signature = Signature {
            params,
            results: results.iter().copied().map(Param::plain).collect(),
            variadic: true,
            ..Signature::default()
        };
        let call = self.append(|graph, memory| graph.call(memory, callee, arguments, signature, Attributes::NO_UNWIND));
        (1..).zip(results).map(|(number, &mode)| self.graph.new_proj(call, number, mode)).collect()
    }

    /// The address of a function that the unit exports or declares, or else that the linker has to find.
    pub fn function(&mut self, name: &str) -> Node {
        self.graph.address(self.graph.runtime(name), 0)
    }

    /// A new variable, which lasts until the pass ends or [clones](Editor::clone_region) a region.
    pub fn variable(&mut self, mode: Mode) -> Variable {
        let sequence = self.sequence();
        let variable = sequence.ssa.variable(mode);
        sequence.variable_modes.insert(variable, mode);
        Variable(variable)
    }

    /// Gives a variable a value of its mode at the insertion point.
    pub fn set(&mut self, variable: Variable, value: Node) {
        self.access(variable, VariableAccess::Write(variable.0, value));
    }

    /// The value that was last [set](Editor::set) on the way to the insertion point, whichever insertion comes first.
    pub fn get(&mut self, variable: Variable) -> Node {
        self.access(variable, VariableAccess::Read(variable.0))
    }

    /// [`Editor::insert`] for code that adds no effect to the function as a whole.
    pub(crate) fn insert_for(&mut self, reason: Reason, point: Point, build: impl FnOnce(&mut Self)) -> bool {
        let is_allowed = self.can_insert(reason, point) && self.allows(reason);
        if is_allowed {
            self.build_at(point, build);
        }
        is_allowed
    }

    /// [`Editor::insert`] for instrumentation that the user has asked for, which neither `optnone` nor bisection stops.
    pub(crate) fn instrument(&mut self, point: Point, build: impl FnOnce(&mut Self)) {
        if self.can_insert(INSTRUMENT, point) {
            self.graph.requires(INSTRUMENT);
            self.build_at(point, build);
            self.graph.header_mut().attributes -= PURITY;
        }
    }

    fn can_insert(&mut self, reason: Reason, point: Point) -> bool {
        if self.graph.header().attributes.contains(Attributes::NAKED) || self.graph.failure().is_some() {
            return false;
        }
        self.sequence().point.is_none() && self.exists(point)
            || self.refuse(reason.rule, "an insertion needs a live block, edge or pinned node, and cannot nest")
    }

    fn build_at(&mut self, point: Point, build: impl FnOnce(&mut Self)) {
        let next = self.node_following(point);
        self.go_before(next);
        build(self);
        self.sequence().point = None;
    }

    pub(crate) fn replace_call_for(
        &mut self,
        reason: Reason,
        call: Node,
        build: impl FnOnce(&mut Self) -> Vec<Node>,
    ) -> bool {
        if !self.is_own(call, Op::CALL) {
            return self.refuse(reason.rule, "only a Call can be replaced so");
        }
        let mut results = Vec::new();
        if guard(&self.graph, call).is_some()
            || !self.insert_for(reason, Point::Before(call), |it| results.extend(build(it)))
        {
            return false;
        }
        let wanted = self.graph.signature_of(call).results.iter().map(|result| result.mode);
        if !wanted.eq(results.iter().map(|&result| self.graph.mode(self.graph.resolve(result)))) {
            return self.refuse(reason.rule, "the new values must have the modes of the call's results");
        }
        self.remove_effect(call, &results);
        true
    }

    /// Takes a tuple off the memory chain, and gives its users these values for its results.
    pub(crate) fn remove_effect(&mut self, tuple: Node, results: &[Node]) {
        self.sequence().remove(tuple);
        self.graph.replace_results(tuple, &[&[self.graph.input(tuple, 0)], results].concat());
    }

    /// Visits each node of a placed graph that is not an effect, with the insertion point before it.
    pub(crate) fn for_each_value(&mut self, mut visit: impl FnMut(&mut Self, Node)) {
        self.sequence();
        for &block in Cfg::new(&self.graph).blocks() {
            for node in Vec::from_iter(self.sequence().nodes(block)) {
                if !self.graph.has_effect(node) {
                    self.go_before(node);
                    visit(self, node);
                }
            }
        }
        self.sequence().point = None;
    }

    /// Lists the node that `make` creates at the insertion point. The memory that it is given is only a stand-in, so
    /// the node must not be simplified.
    pub(crate) fn append(&mut self, make: impl FnOnce(&mut Graph, Node) -> Node) -> Node {
        let memory = self.graph.proj(self.graph.start(), 0, Mode::Memory);
        let (point, node) = (self.point(), make(&mut self.graph, memory));
        point.into_iter().for_each(|point| self.sequence().insert_before(point, node));
        self.graph.note_edit();
        node
    }

    pub(super) fn sequence(&mut self) -> &mut Sequence {
        self.sequence.get_or_insert_with(|| Box::new(Sequence::new(&mut self.graph)))
    }

    /// The insertion point, with the cursor in its block.
    pub(super) fn point(&mut self) -> Option<Node> {
        let point = self.sequence.as_ref().and_then(|sequence| sequence.point);
        match point {
            Some(point) => self.graph.cursor.block = self.graph.block(point),
            None => self.fail("loads, stores, calls, branches and variables can only be used within `insert`"),
        }
        point
    }

    /// New nodes take the rank and the source position of the node that they come before.
    pub(super) fn go_before(&mut self, next: Node) {
        let is_end = self.graph.op(next) == Op::BLOCK;
        self.graph.move_to(if is_end { self.graph.terminator(next) } else { next });
        self.sequence().point = Some(next);
    }

    /// A node that no rule looks into stands for the access until the lists are threaded.
    fn access(&mut self, variable: Variable, access: VariableAccess) -> Node {
        let mode = self.sequence().variable_modes.get(&variable.0).copied();
        let is_fit = match access {
            VariableAccess::Write(_, value) => mode == Some(self.graph.mode(self.graph.resolve(value))),
            VariableAccess::Read(_) => mode.is_some_and(Mode::is_data),
        };
        if !is_fit {
            self.fail("a variable is from another pass, or is set to a value of another mode");
        }
        let node = self.append(|graph, _| {
            let unknown = graph.undef(mode.unwrap_or(Mode::I8));
            graph.create(NewNode::new(Op::FREEZE, graph.mode(unknown), &[unknown]))
        });
        self.sequence().accesses.insert(node, access);
        node
    }

    fn exists(&self, point: Point) -> bool {
        let is_listed = |node| self.sequence.as_ref().is_some_and(|sequence| sequence.contains(node));
        let is_block = |node| self.is_own(node, Op::BLOCK) && is_listed(node);
        match point {
            Point::Before(node) if !is_listed(node) => {
                ir::Index::index(node) < self.graph.id_count()
                    && is_listed(self.graph.block(node))
                    && self.graph.terminator(self.graph.block(node)) == node
            }
            Point::Before(node) | Point::After(node) => is_listed(node) && !is_block(node),
            Point::StartOf(block) => is_block(block),
            Point::OnEdge { from, to } => is_block(from) && self.edge_between(from, to).is_some(),
        }
    }

    fn edge_between(&self, from: Node, to: Node) -> Option<Node> {
        self.graph.out_edges(from).into_iter().find(|&edge| self.graph.target(edge) == Some(to))
    }

    /// The listed node that a point comes before, or a block for its end.
    fn node_following(&mut self, point: Point) -> Node {
        match point {
            Point::Before(node) if self.graph.has(node, OpFlags::CFOPCODE) => {
                // No effect may stand between a fork and the node whose outcome it tests.
                let tested = matches!(self.op(node), Op::TRY | Op::ASM_GOTO).then(|| self.graph.operand(node, 0));
                tested.filter(|&tested| self.sequence().contains(tested)).unwrap_or(self.graph.block(node))
            }
            Point::Before(node) => node,
            Point::After(node) => match guard(&self.graph, node).and_then(|fork| self.graph.find_proj(fork, 0)) {
                Some(edge) if self.graph.target(edge).is_some() => self.block_on(edge),
                _ => self.sequence().after(node),
            },
            Point::StartOf(block) => self.sequence().after(block),
            Point::OnEdge { from, to } => self.block_on(self.edge_between(from, to).expect("the point exists")),
        }
    }

    fn block_on(&mut self, edge: Node) -> Node {
        let (target, position) =
            self.graph.target(edge).zip(self.graph.edge_position(edge)).expect("the edge leads on");
        let block = self.graph.split_edge(target, position);
        self.sequence().add_block(block);
        block
    }
}
