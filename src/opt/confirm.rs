//! Gives an integer a new name, a Confirm, in the blocks where a branch has told something about it.

use bevy_ecs::system::Res;

use crate::ir::{
    Binary, BlockIndex, Cfg, Conversion, Dominators, Graph, GraphView, Lists, NewNode, NodeId, NodeMap, Op, Pass,
    Reason, Relation, RewriteKind, State, latest_places, system,
};

/// Prepares for the value-ranges pass, which also removes the Confirms again.
pub const CONFIRM: Pass = Pass::new("confirm", "Records what branches say about integers", || system(confirm))
    .costly()
    .requires(State::CONSISTENT_DOMINANCE)
    .only_if(|graph| graph.may_contain(Op::COND) && super::value_ranges::may_gain(graph));

const BY_BRANCH: Reason = Reason::new("confirm-branch", RewriteKind::Confirm);

fn confirm(mut graph: Graph, cfg: Res<Cfg>, dominators: Res<Dominators>) {
    let live = graph.live_nodes(&cfg);
    let places = latest_places(&graph, &cfg, &dominators, &live);
    let readers = live.iter().filter(|&&node| reads_range(&graph, node)).map(|&node| (places[node], node));
    let readers = Lists::group(cfg.blocks().len(), readers);
    let mut names = Names { cfg: &cfg, dominators: &dominators, current: NodeMap::filled(graph.id_count(), None) };
    for &index in dominators.preorder() {
        if let Some((relation, Binary { left, right })) = entry_condition(&graph, cfg.block(index)) {
            names.add(&mut graph, index, left, relation, right);
            names.add(&mut graph, index, right, relation.swapped(), left);
        }
        for &node in &readers[index] {
            for position in 0..graph.input_count(node) {
                let name = names.name(&graph, index, graph.input(node, position));
                graph.set_input(node, position, name);
            }
        }
    }
}

/// Whether the range of an operand can matter to a node.
fn reads_range(graph: &GraphView, node: NodeId) -> bool {
    match graph.op(node) {
        Op::CONV => matches!(graph.attr(node).conversion(), Conversion::SignExtend | Conversion::ZeroExtend),
        op => matches!(op, Op::CMP | Op::ADD | Op::SUB | Op::DIV | Op::REM | Op::BOUND),
    }
}

/// The comparison of integers that holds throughout a block, because of its only edge.
fn entry_condition(graph: &GraphView, block: NodeId) -> Option<(Relation, Binary)> {
    let edge = (graph.input_count(block) == 1).then(|| graph.input(block, 0))?;
    let (relation, operands) = graph.comparison(graph.unary(graph.producer(edge), Op::COND)?)?;
    let mode = Some(graph.mode(operands.left)).filter(|mode| mode.is_integer() && mode.bits() <= 64)?;
    Some((if graph.proj_number(edge) == 1 { relation } else { relation.negated(mode) }, operands))
}

/// The innermost Confirm of each value. Its operand is the enclosing Confirm, so they form the renaming stack of SSA
/// construction.
struct Names<'a> {
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    /// For a value, the top of its stack; for a Confirm, the value that it stands for.
    current: NodeMap<Option<NodeId>>,
}

impl Names<'_> {
    fn name(&mut self, graph: &GraphView, block: BlockIndex, value: NodeId) -> NodeId {
        let Some(mut name) = self.current[value].filter(|_| graph.op(value) != Op::CONFIRM) else { return value };
        while name != value && !self.dominators.dominates(self.cfg.index(graph.block(name)), block) {
            name = graph.input(name, 0);
        }
        self.current[value] = Some(name);
        name
    }

    fn add(&mut self, graph: &mut Graph, block: BlockIndex, named: NodeId, relation: Relation, bound: NodeId) {
        let value = if graph.op(named) == Op::CONFIRM { self.current[named] } else { Some(named) };
        let Some(value) = value.filter(|&value| graph.op(value) != Op::CONST && graph.allows(BY_BRANCH)) else {
            return;
        };
        let inputs = [self.name(graph, block, value), bound];
        graph.move_to(self.cfg.block(block));
        let confirm = graph.create(NewNode::new(Op::CONFIRM, graph.mode(value), &inputs).attr(relation));
        (self.current[value], self.current[confirm]) = (Some(confirm), Some(value));
    }
}
