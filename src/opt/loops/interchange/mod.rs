//! Exchanges a loop with the loops within it, where those walk down columns or add up floating-point numbers in order,
//! after Allen and Kennedy, "Automatic Loop Interchange" (1984).
//!
//! The outer loop's body is a [`nest`] of parts: inner loops, and the straight code around them. The outer loop is
//! distributed over the parts, and becomes the innermost loop of each. The [`values`] that a part hands to a later one
//! or to its own next trip are expanded into arrays on the stack, which hold one strip of the outer trips. The new nest
//! is [`emit`]ted in front of the old one, which stays for when one of the [`checks`] fails.

mod checks;
mod emit;
mod nest;
mod values;

use bevy_ecs::system::Res;

use self::{checks::Checks, nest::Nest, values::Values};
use super::{LOOPS, evolution::Linear, may_loop, shape::Shape};
use crate::{
    analysis::{alias::Aliases, frequency::SELDOM, variables::Variables},
    editor::region::contents,
    ir::{Attributes, Graph, GraphView, Mode, NodeFlags, Obstacle, Op, Pass, Reason, RewriteKind, system},
    opt::{memory::ALIASES, place::LoopAnalyses},
};

/// Every operation keeps its operands, so floating-point results do not change.
pub const INTERCHANGE: Pass =
    Pass::new("interchange", "Exchanges nested loops, so that the inner one walks along rows", || system(interchange))
        .costly()
        .requires(LOOPS.union(ALIASES))
        .may_need_placement()
        .only_if(|graph| {
            may_loop(graph)
                && graph.may_contain(Op::STORE)
                && !graph.header().attributes.intersects(Attributes::OPTIMIZE_SIZE | Attributes::COLD)
        });

const EXCHANGE: Reason = Reason::new("interchange", RewriteKind::Loop);

const CACHE_LINE: u64 = 64;

/// A nest that is better the other way round.
struct Exchange<'a> {
    nest: Nest<'a>,
    values: Values,
    checks: Checks,
}

fn interchange(mut graph: Graph, analyses: LoopAnalyses, variables: Res<Variables>) {
    let (aliases, loops) = (Aliases { graph: &graph, variables: &variables }, &*analyses.loops);
    let outers = loops.indices().filter(|&it| !loops.is_leaf(it)).filter_map(|it| Shape::of(&analyses.cfg, loops, it));
    let outers = outers.filter(|outer| analyses.frequencies.block(outer.preheader) >= SELDOM);
    let exchanges = Vec::from_iter(outers.filter_map(|outer| {
        let mut nest = Nest::of(&graph, &analyses.dominators, outer)?;
        let values = Values::of(&graph, &mut nest).filter(|values| pays(&graph, &nest, values))?;
        let missed = |store| outer.missed(&graph, "exchanged with its inner loop", Obstacle::Effect(store));
        let checks = Checks::of(aliases, &nest, &values).map_err(missed).ok()?;
        Some(Exchange { nest, values, checks })
    }));
    if exchanges.is_empty() || !graph.ask_for_placement() {
        return;
    }
    let contents = contents(&mut graph, &analyses.cfg);
    graph.build_use_lists(&analyses.cfg);
    for exchange in exchanges {
        let outer = exchange.nest.outer;
        let live_outs = outer.live_outs(&graph, &contents);
        graph.move_to(graph.input(outer.header, outer.entry));
        if let Some(live_outs) = live_outs.filter(|all| all.iter().all(|it| graph.mode(it.node) == Mode::Memory))
            && let Some(conditions) = exchange.build_conditions(&mut graph)
            && graph.allows(EXCHANGE)
        {
            exchange.emit(&mut graph, &conditions, live_outs);
        }
    }
}

/// Whether some inner loop gains, and none loses. One gains if it leaves fewer accesses that touch a new cache line on
/// each trip, or if it trades a chain of floating-point operations for trips that can run side by side.
fn pays(graph: &GraphView, nest: &Nest, values: &Values) -> bool {
    let is_far = |step: &Linear| step.as_number().is_none_or(|step| step.unsigned_abs() >= CACHE_LINE);
    let mut gains = false;
    for part in (0..nest.parts.len()).filter(|&part| nest.parts[part].inner.is_some()) {
        let (mut far_before, mut far_after, mut fills_vectors) = (0, 0, true);
        for access in values.accesses.iter().filter(|access| access.part == part) {
            let Some(cell) = &access.cell else { return false };
            // All trips of the new inner loop would wait for each other.
            if cell.across.as_number() == Some(0) && graph.op(access.node) == Op::STORE {
                return false;
            }
            far_before += u32::from(is_far(&cell.down));
            far_after += u32::from(is_far(&cell.across));
            fills_vectors &= cell.across.as_number().is_some_and(|it| it == 0 || it.unsigned_abs() == access.size);
        }
        let has_chain = values.expanded.iter().any(|it| {
            let is_ordered = graph.mode(it.value).is_float() && !graph.flags(it.value).contains(NodeFlags::REASSOCIATE);
            it.part == part && it.phi.is_some() && is_ordered
        });
        if far_before > 2 * far_after || has_chain && fills_vectors {
            gains = true;
        } else if !fills_vectors {
            return false;
        }
    }
    gains
}
