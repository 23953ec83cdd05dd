//! Keeps values in slots between blocks, where there are too many to follow through the function.

use crate::ir::{Cfg, Graph, Mode, NewNode, NodeId, NodeMap, NodeSet, Op, Reason, RewriteKind};
use crate::x86::demands::results;

use super::liveness::jump_positions;

const DEMOTED: Reason = Reason::new("demote", RewriteKind::Backend);

/// Spills each value where it is defined, and reloads it in each other block that uses it.
pub fn demote(graph: &mut Graph, cfg: &Cfg, values: &[NodeId]) {
    let mut is_demoted = NodeSet::with_capacity(graph.id_count());
    values.iter().for_each(|&value| _ = is_demoted.insert(value));
    graph.requires(DEMOTED);
    let (mut schedule, positions) = (graph.take_schedule(), jump_positions(cfg));
    let mut rewriter =
        Rewriter { graph, is_demoted, slots: NodeMap::default(), reloads: NodeMap::default(), code: Vec::new() };
    for index in cfg.indices() {
        let block = cfg.block(index);
        rewriter.graph.move_to(block);
        rewriter.graph.phi_list(block).into_iter().for_each(|phi| rewriter.spill(phi));
        for &node in &schedule.nodes[block] {
            rewriter.graph.move_to(node);
            (0..rewriter.graph.input_count(node)).for_each(|position| rewriter.reload(node, position));
            if node == rewriter.graph.terminator(block) {
                for &successor in cfg.successors(index) {
                    let phis = rewriter.graph.phi_list(cfg.block(successor));
                    phis.into_iter().for_each(|phi| rewriter.reload(phi, positions[index]));
                }
            }
            rewriter.code.push(node);
            results(rewriter.graph, node).into_iter().for_each(|result| rewriter.spill(result));
        }
        schedule.nodes[block] = std::mem::take(&mut rewriter.code);
    }
    graph.set_schedule(schedule);
}

struct Rewriter<'a, 'w> {
    graph: &'a mut Graph<'w>,
    is_demoted: NodeSet,
    slots: NodeMap<Option<NodeId>>,
    /// Each value's latest Reload.
    reloads: NodeMap<Option<NodeId>>,
    code: Vec<NodeId>,
}

impl Rewriter<'_, '_> {
    fn append(&mut self, op: Op, mode: Mode, input: NodeId) -> NodeId {
        let node = self.graph.create(NewNode::new(op, mode, &[input]));
        self.code.push(node);
        node
    }

    fn spill(&mut self, value: NodeId) {
        if self.is_demoted.contains(value) {
            self.slots[value] = Some(self.append(Op::SPILL, Mode::Memory, value));
        }
    }

    fn reload(&mut self, user: NodeId, position: usize) {
        let (value, block) = (self.graph.input(user, position), self.graph.cursor.block);
        let Some(slot) = self.slots[value].filter(|_| self.graph.block(value) != block) else { return };
        let earlier = self.reloads[value].filter(|&reload| self.graph.block(reload) == block);
        let reload = earlier.unwrap_or_else(|| self.append(Op::RELOAD, self.graph.mode(value), slot));
        self.reloads[value] = Some(reload);
        self.graph.set_input(user, position, reload);
    }
}
