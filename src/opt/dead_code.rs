//! Removes the branches that nothing observable depends on, by the marking of Cytron et al., "Efficiently Computing
//! Static Single Assignment Form and the Control Dependence Graph" (1991). Dead values need no pass: nothing reaches them.

use bevy_ecs::system::Res;

use crate::{
    analysis::postdominance::PostDominators,
    ir::{
        BlockIndex, Cfg, Graph, GraphView, Lists, NodeId, NodeSet, Op, Pass, Reason, RewriteKind, State, Table, system,
    },
};

/// Never removes a loop, and puts a block of each endless loop on End's keep-alive list. It skips functions without
/// loops, where `control-flow` removes the same branches.
pub const DEAD_CODE: Pass =
    Pass::new("dead-code", "Removes branches that only dead values depend on", || system(dead_code))
        .costly()
        .requires(State::CONSISTENT_DOMINANCE.union(State::CONSISTENT_POSTDOMINANCE))
        .only_if(|graph| graph.may_have_cycles());

const DEAD_BRANCH: Reason = Reason::new("dead-branch", RewriteKind::DeadBlock);

/// Deep nests have more control dependences than this for each block, and are left alone.
const DEPENDENCES_PER_BLOCK: usize = 32;

fn dead_code(mut graph: Graph, cfg: Res<Cfg>, tree: Res<PostDominators>) {
    keep_endless_loops(&mut graph, &cfg, &tree);
    let Some(controllers) = control_dependences(&cfg, &tree) else { return };
    let mut marks = Marks {
        graph: &graph,
        cfg: &cfg,
        controllers,
        nodes: NodeSet::with_capacity(graph.id_count()),
        blocks: Table::filled(cfg.blocks().len(), false),
        pending: graph.inputs(graph.end()).filter(|&kept| graph.op(kept) != Op::BLOCK).collect(),
    };
    for index in cfg.indices() {
        let terminator = graph.terminator(cfg.block(index));
        let closes_loop = cfg.successors(index).iter().any(|&target| target <= index);
        let is_optional =
            matches!(graph.op(terminator), Op::JMP | Op::COND | Op::SWITCH) && tree.parent(index).is_some();
        marks.pending.push(if is_optional && !closes_loop { graph.input(terminator, 0) } else { terminator });
    }
    marks.spread();
    let needed = marks.nodes;
    for &block in cfg.blocks() {
        let fork = graph.terminator(block);
        if matches!(graph.op(fork), Op::COND | Op::SWITCH)
            && !needed.contains(fork)
            && let Some(&edge) = graph.out_edges(block).first()
            && graph.allows(DEAD_BRANCH)
        {
            graph.always_take(edge);
        }
    }
}

fn keep_endless_loops(graph: &mut Graph, cfg: &Cfg, tree: &PostDominators) {
    let (end, mut kept) = (graph.end(), NodeSet::default());
    graph.inputs(end).for_each(|node| _ = kept.insert(node));
    for &index in tree.endless().iter().filter(|&&index| !kept.contains(cfg.block(index))) {
        graph.push_input(end, cfg.block(index));
    }
}

/// For each block, the blocks whose branches decide whether it runs.
fn control_dependences(cfg: &Cfg, tree: &PostDominators) -> Option<Lists<BlockIndex, BlockIndex>> {
    let mut pairs = Vec::new();
    for fork in cfg.indices() {
        for &target in cfg.successors(fork) {
            let path = std::iter::successors(Some(target), |&block| tree.parent(block));
            pairs.extend(path.take_while(|&block| Some(block) != tree.parent(fork)).map(|block| (block, fork)));
            if pairs.len() > DEPENDENCES_PER_BLOCK * cfg.blocks().len() {
                return None;
            }
        }
    }
    Some(Lists::group(cfg.blocks().len(), pairs.iter().copied()))
}

struct Marks<'a, 'w> {
    graph: &'a GraphView<'w>,
    cfg: &'a Cfg,
    controllers: Lists<BlockIndex, BlockIndex>,
    nodes: NodeSet,
    blocks: Table<BlockIndex, bool>,
    pending: Vec<NodeId>,
}

impl Marks<'_, '_> {
    fn spread(&mut self) {
        let (graph, cfg) = (self.graph, self.cfg);
        while let Some(node) = self.pending.pop() {
            if !self.nodes.insert(node) {
                continue;
            }
            self.pending.extend(graph.inputs(node).filter(|&input| !self.nodes.contains(input)));
            if !graph.is_pinned(node) {
                continue;
            }
            let block = cfg.index(graph.block(node));
            if graph.op(node) == Op::PHI {
                self.need_branches(cfg.predecessors(block));
            }
            if !std::mem::replace(&mut self.blocks[block], true) {
                let controllers = self.controllers[block].iter();
                self.pending.extend(controllers.map(|&fork| graph.terminator(cfg.block(fork))));
            }
        }
    }

    fn need_branches(&mut self, blocks: &[BlockIndex]) {
        self.pending.extend(blocks.iter().map(|&block| self.graph.terminator(self.cfg.block(block))));
    }
}
