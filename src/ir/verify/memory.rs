//! Memory is one chain: through each block, and from each block into its successors.

use super::{Checked, Fault};
use crate::ir::{BlockIndex, Cfg, GraphView, Index, NodeId, NodeMap, Op, OpFlags};

/// Where each link stands in its block's chain.
pub struct Chains {
    /// For each block, the memory that it begins with.
    incoming: Vec<NodeId>,
    /// For each link, how many of its block have run once it has; 0 for other nodes.
    steps: NodeMap<u32>,
}

impl Chains {
    /// How many links of a block have run when a memory state is the current one, if it ever is.
    pub fn step_of(&self, graph: &GraphView, cfg: &Cfg, block: BlockIndex, memory: NodeId) -> Option<u32> {
        let link = graph.producer(memory);
        let is_own = self.steps[link] != 0 && graph.block(link) == cfg.block(block);
        if is_own { Some(self.steps[link]) } else { (self.incoming[block.index()] == memory).then_some(0) }
    }
}

pub fn check(graph: &GraphView, cfg: &Cfg, live: &[NodeId]) -> Checked<Chains> {
    let mut chains = Chains { incoming: Vec::new(), steps: NodeMap::filled(graph.id_count(), 0) };
    let mut links = Vec::new();
    for &block in cfg.blocks() {
        let mut memory = graph.memory_at_end(block);
        while let link = graph.producer(memory)
            && graph.has_effect(link)
            && graph.block(link) == block
        {
            links.push(link);
            memory = graph.input(link, 0);
        }
        check_incoming(graph, cfg, block, memory, links.last().copied().unwrap_or(graph.terminator(block)))?;
        check_tested(graph, block, links.first().copied())?;
        links.drain(..).rev().zip(1..).for_each(|(link, step)| chains.steps[link] = step);
        chains.incoming.push(memory);
    }
    for &node in live {
        let Some(memory) = graph.memory(node) else {
            let may_float = !graph.has_effect(node) || graph.op(node) == Op::CALL;
            ensure!(may_float, node, "has an effect, so it cannot do without memory");
            continue;
        };
        ensure!(!graph.has_effect(node) || chains.steps[node] != 0, node, "is not on its block's memory chain");
        let is_current = chains.step_of(graph, cfg, cfg.index(graph.block(node)), memory).is_some();
        ensure!(is_current, node, "reads a memory state that is never current in its block");
    }
    Ok(chains)
}

/// A block begins with the memory that its predecessors end with.
fn check_incoming(graph: &GraphView, cfg: &Cfg, block: NodeId, memory: NodeId, first: NodeId) -> Checked {
    if block == graph.entry() {
        ensure!(graph.producer(memory) == graph.start(), first, "does not begin with the memory of Start");
    }
    let is_own_phi = graph.op(memory) == Op::PHI && graph.block(memory) == block;
    for position in 0..graph.input_count(block) {
        let Some(source) = cfg.source(graph, block, position) else { continue };
        let (user, taken) = if is_own_phi { (memory, graph.input(memory, position)) } else { (first, memory) };
        if taken != graph.memory_at_end(cfg.block(source)) {
            return Err(Fault::new(user, format!("does not take the memory that b{} ends with", source.0)));
        }
    }
    Ok(())
}

/// Nothing has an effect between a Try or AsmGoto and the node whose outcome it tests.
fn check_tested(graph: &GraphView, block: NodeId, last_link: Option<NodeId>) -> Checked {
    let fork = graph.terminator(block);
    if !matches!(graph.op(fork), Op::TRY | Op::ASM_GOTO) {
        return Ok(());
    }
    let tested = graph.operand(fork, 0);
    if graph.op(fork) == Op::ASM_GOTO || graph.op(tested) == Op::CALL {
        ensure!(last_link == Some(tested), fork, "does not test its block's last effect");
        ensure!((graph.op(fork) == Op::ASM_GOTO) == (graph.op(tested) == Op::ASM), fork, "does not test an Asm");
    } else if graph.has(tested, OpFlags::FRAGILE) && graph.is_pinned(tested) && graph.block(tested) == block {
        let is_last =
            last_link == Some(tested) || graph.reads_only(tested) && graph.input(tested, 0) == graph.input(fork, 0);
        ensure!(is_last, fork, "tests a node that an effect follows");
    }
    Ok(())
}
