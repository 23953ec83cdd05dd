//! Landing pads that do nothing but let the exception go on. Rust leaves one wherever a destructor turns out empty.

use crate::{
    analysis::{
        alias::{Address, Base},
        effects::{effects_backwards, is_simple_access},
    },
    ir::{Detail, Graph, GraphView, NodeId, Op, Reason, RewriteKind},
};

const EMPTY_CLEANUP: Reason = Reason::new("empty-cleanup", RewriteKind::ExceptionEdgeRemoved);

/// How many blocks may lie between a call and its Resume, and how many effects may be in each.
const MAX_BLOCKS: usize = 8;
const MAX_EFFECTS: usize = 32;

/// Takes the exception edge off the call that ends a block, if unwinding past the function does the same.
pub fn drop_empty_cleanup(graph: &mut Graph, block: NodeId) {
    let fork = graph.terminator(block);
    if graph.op(fork) == Op::TRY
        && graph.op(graph.operand(fork, 0)) == Op::CALL
        && matches!(graph.detail_of(fork), Some(Detail::Handler(handler)) if handler.clauses.is_empty())
        && only_resumes(graph, fork).is_some()
        && let Some(normal) = graph.find_proj(fork, 0)
        && graph.allows(EMPTY_CLEANUP)
    {
        graph.always_take(normal);
    }
}

fn only_resumes(graph: &GraphView, fork: NodeId) -> Option<()> {
    let (mut edge, mut exception) = (graph.find_proj(fork, 1)?, graph.find_proj(fork, 2)?);
    for _ in 0..MAX_BLOCKS {
        let block = graph.target(edge)?;
        let terminator = graph.terminator(block);
        let mut effects = effects_backwards(graph, block).enumerate();
        if !matches!(graph.op(terminator), Op::JMP | Op::RESUME)
            || !effects.all(|(count, effect)| count < MAX_EFFECTS && ends_with_frame(graph, effect))
        {
            return None;
        }
        let is_resumed = |value| graph.op(terminator) == Op::RESUME && graph.operand(terminator, 0) == value;
        if !is_resumed(exception) {
            let mut phis = graph.phis(block).filter(|&phi| graph.mode(phi) == graph.mode(exception)).peekable();
            let position = phis.peek().and_then(|_| graph.edge_position(edge));
            let carries = |&phi: &NodeId| position.is_some_and(|position| graph.input(phi, position) == exception);
            exception = phis.find(carries).unwrap_or(exception);
        }
        if graph.op(terminator) == Op::RESUME {
            return is_resumed(exception).then_some(());
        }
        edge = terminator;
    }
    None
}

/// Whether nothing is left of an effect once the function has been unwound.
fn ends_with_frame(graph: &GraphView, effect: NodeId) -> bool {
    let is_local =
        |address| matches!(Address::of(graph, address).base, Base::Node(base) if graph.op(base) == Op::LOCAL);
    matches!(graph.op(effect), Op::LIFE_START | Op::LIFE_END)
        || is_simple_access(graph, effect) && is_local(graph.input(effect, 1))
}
