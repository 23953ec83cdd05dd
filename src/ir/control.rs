//! Reading and editing control flow. All of it is current after every edit, with no analysis needed.

use smallvec::SmallVec;

use super::{Expectation, Graph, GraphView, Mode, NewNode, NodeId, Op};

impl GraphView<'_> {
    /// The node that ends a block, if it has one yet.
    #[inline]
    pub fn find_terminator(&self, block: NodeId) -> Option<NodeId> {
        self.nodes.row(block).links.forward
    }

    /// The node that ends a block. To change it, create another in the block.
    #[inline]
    pub fn terminator(&self, block: NodeId) -> NodeId {
        self.find_terminator(block).expect("a finished block has a terminator")
    }

    /// The memory at the end of a block.
    #[inline]
    pub fn memory_at_end(&self, block: NodeId) -> NodeId {
        self.input(self.terminator(block), 0)
    }

    /// The block that a control edge enters.
    #[inline(always)]
    pub fn target(&self, edge: NodeId) -> Option<NodeId> {
        self.nodes.row(edge).links.forward.map(|block| self.resolve(block)).filter(|&block| self.op(block) == Op::BLOCK)
    }

    /// The edges that leave a block and enter another, by Proj number.
    #[inline]
    pub fn out_edges(&self, block: NodeId) -> SmallVec<[NodeId; 2]> {
        let mut edges = SmallVec::new();
        self.for_each_out_edge(block, |edge, _| edges.push(edge));
        edges
    }

    /// Visits the [`Graph::out_edges`] of a block with their targets.
    #[inline(always)]
    pub fn for_each_out_edge(&self, block: NodeId, mut visit: impl FnMut(NodeId, NodeId)) {
        let Some(terminator) = self.find_terminator(block) else { return };
        let (pair, many);
        let edges = if self.mode(terminator) == Mode::Tuple {
            let mut projs = self.projs(terminator);
            match (projs.next(), projs.next(), projs.next()) {
                (Some(a), Some(b), None) => {
                    pair = if self.proj_number(a) < self.proj_number(b) { [a, b] } else { [b, a] };
                    &pair[..]
                }
                _ => {
                    many = self.sorted_projs(terminator);
                    &many[..]
                }
            }
        } else {
            std::slice::from_ref(&terminator)
        };
        for &edge in edges {
            if let (Mode::Control, Some(target)) = (self.mode(edge), self.target(edge)) {
                visit(edge, target);
            }
        }
    }

    fn sorted_projs(&self, tuple: NodeId) -> Vec<NodeId> {
        let mut projs: Vec<NodeId> = self.projs(tuple).collect();
        projs.sort_unstable_by_key(|&proj| self.proj_number(proj));
        projs
    }

    /// The block that a block's `position`th edge comes from, unless the edge has been cut or abandoned.
    #[inline]
    pub fn predecessor(&self, block: NodeId, position: usize) -> Option<NodeId> {
        let edge = self.input(block, position);
        let source = self.block(edge);
        (self.target(edge) == Some(block) && self.find_terminator(source) == Some(self.producer(edge)))
            .then_some(source)
    }

    /// Where an edge stands among the inputs of its target, and so of the target's phis.
    pub fn edge_position(&self, edge: NodeId) -> Option<usize> {
        self.inputs(self.target(edge)?).position(|input| input == edge)
    }

    /// The phis of a block, dead ones included.
    #[inline]
    pub fn phis(&self, block: NodeId) -> impl Iterator<Item = NodeId> + Clone {
        self.chain(block, Op::PHI)
    }

    /// A copy of a block's phis, for use while the graph changes.
    pub fn phi_list(&self, block: NodeId) -> SmallVec<[NodeId; 8]> {
        let mut phis = SmallVec::new();
        self.phis(block).for_each(|phi| phis.push(phi));
        phis
    }
}

impl Graph<'_> {
    /// A block that these edges enter. The cursor stays where it is.
    pub fn new_block(&mut self, edges: &[NodeId]) -> NodeId {
        self.create(NewNode::new(Op::BLOCK, Mode::None, edges))
    }

    /// Ends the cursor's block with a Jmp, which is also the edge.
    pub fn jump(&mut self, memory: NodeId) -> NodeId {
        self.create(NewNode::new(Op::JMP, Mode::Control, &[memory]))
    }

    /// Ends the cursor's block with a Cond, and returns its edges for true and for false.
    pub fn branch(&mut self, memory: NodeId, condition: NodeId, expectation: Expectation) -> (NodeId, NodeId) {
        let cond = self.create(NewNode::new(Op::COND, Mode::Tuple, &[memory, condition]).attr(expectation));
        (self.new_proj(cond, 1, Mode::Control), self.new_proj(cond, 0, Mode::Control))
    }

    /// Lets one more edge enter a block; `value` gives what each phi takes on it.
    pub fn add_edge_to(&mut self, block: NodeId, edge: NodeId, mut value: impl FnMut(&mut Self, NodeId) -> NodeId) {
        for phi in self.phi_list(block) {
            let value = value(self, phi);
            self.push_input(phi, value);
        }
        self.push_input(block, edge);
    }

    /// Drops the edges into a block whose positions fail a test, and its phis' inputs for them.
    pub fn retain_edges(&mut self, block: NodeId, keep: impl Fn(usize) -> bool) {
        for position in (0..self.input_count(block)).filter(|&position| !keep(position)) {
            let edge = self.input(block, position);
            if self.target(edge) == Some(block) {
                self.view.nodes.row_mut(edge).links.forward = None;
            }
        }
        self.phi_list(block).into_iter().for_each(|phi| self.retain_inputs(phi, &keep));
        self.retain_inputs(block, keep);
    }

    /// Makes a block always take one of its edges. Its other edges are abandoned.
    pub fn always_take(&mut self, edge: NodeId) {
        let fork = self.producer(edge);
        self.move_to(fork);
        let jump = self.jump(self.input(fork, 0));
        self.replace(edge, jump);
    }

    /// Puts an empty block on a block's `position`th edge, and returns it.
    pub fn split_edge(&mut self, block: NodeId, position: usize) -> NodeId {
        let edge = self.input(block, position);
        let memory = self.input(self.producer(edge), 0);
        self.move_to(self.producer(edge));
        let between = self.new_block(&[edge]);
        self.cursor.block = between;
        let jump = self.jump(memory);
        self.set_input(block, position, jump);
        between
    }
}
