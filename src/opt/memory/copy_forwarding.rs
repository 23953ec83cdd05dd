//! Copy forwarding: after `temporary = a; b = temporary`, the second CopyB reads `a`, and the temporary can be removed.

use bevy_ecs::system::Res;

use super::ALIASES;
use crate::{
    analysis::{
        alias::{Aliases, Location, Object},
        effects::is_simple_access,
        outs::Outs,
        variables::Variables,
    },
    ir::{Access, Graph, GraphView, NodeId, Op, Pass, Reason, RewriteKind, system},
};

/// Rust moves a large value by copying it, often several times in a row.
pub const FORWARD_COPIES: Pass =
    Pass::new("forward-copies", "Makes a copy of a copy read the original", || system(forward_copies))
        .requires(ALIASES)
        .only_if(|graph| {
            graph.may_contain(Op::COPY_B)
                && graph.any_node(|node| graph.op(node) == Op::COPY_B && reads_local(graph, node))
        });

const FORWARD: Reason = Reason::new("copy-of-copy", RewriteKind::ReadAfterWrite);

/// How many effects may lie between the two copies.
const MAX_STEPS: usize = 32;

fn reads_local(graph: &GraphView, copy: NodeId) -> bool {
    let source = graph.input(copy, 2);
    graph.op(graph.unary(source, Op::OFFSET).unwrap_or(source)) == Op::LOCAL
}

fn forward_copies(mut graph: Graph, outs: Res<Outs>, variables: Res<Variables>) {
    for &copy in outs.live() {
        if graph.op(copy) == Op::COPY_B
            && let Some((earlier, offset)) = earlier_copy(Aliases { graph: &graph, variables: &variables }, copy)
            && graph.allows(FORWARD)
        {
            graph.move_to(copy);
            let original = graph.offset(graph.input(earlier, 2), offset as i64);
            let align = graph.attr(earlier).access().at_offset(offset).align.min(graph.attr(copy).access().align);
            graph.set_input(copy, 2, original);
            graph.set_attr(copy, Access::aligned(align).with_bits(graph.attr(copy).bits));
        }
    }
}

/// The earlier CopyB that wrote every byte which this one reads, and the offset within it, if its source has not been
/// overwritten since.
fn earlier_copy(aliases: Aliases, copy: NodeId) -> Option<(NodeId, u64)> {
    let graph = aliases.graph;
    let temporary = aliases.source(copy);
    if !temporary.object.is_in_frame() || !temporary.object.is_private() || !is_simple_access(graph, copy) {
        return None;
    }
    let before = |&effect: &NodeId| Some(graph.producer(graph.input(effect, 0))).filter(|&it| graph.has_effect(it));
    let effects = || std::iter::successors(before(&copy), before).take(MAX_STEPS);
    let earlier = effects().find(|&effect| aliases.may_write(effect, &temporary))?;
    if graph.op(earlier) != Op::COPY_B || !is_simple_access(graph, earlier) {
        return None;
    }
    let (offset, whole) = (aliases.location(earlier).covers(&temporary)?, aliases.source(earlier));
    let original = Location { address: whole.address.plus(offset as i64), size: temporary.size, ..whole.of_any_type() };
    let is_changed =
        effects().take_while(|&effect| effect != earlier).any(|effect| may_change(aliases, effect, &original));
    let target = aliases.location(copy);
    (!is_changed && (target.address == original.address || !aliases.overlap(&target, &original)))
        .then_some((earlier, offset))
}

/// A pointer of unknown origin may lead into any variable whose life ends.
fn may_change(aliases: Aliases, effect: NodeId, location: &Location) -> bool {
    aliases.may_write(effect, location)
        || aliases.graph.op(effect) == Op::LIFE_END && location.object == Object::Unknown
}
