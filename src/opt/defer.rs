//! Spares a function that is about to be inlined everywhere the passes that its callers will run on the copies anyway.
//! One that is still there in the `lower` stage catches up then.

use bevy_ecs::system::Res;
use firn_schema::Linkage;

use super::inline::is_only_call;
use crate::ir::{Attributes, Cfg, Graph, Pass, PassOption, Reason, RewriteKind, State, system};

/// The passes that it puts off are marked as [`Pass::finishing`].
pub const DEFER: Pass =
    Pass::new("defer", "Puts off finishing a function that is likely to be inlined and dropped", || system(defer))
        .requires(State::CONSISTENT_DOMINANCE)
        .options(&[SMALL]);

const SMALL: PassOption =
    PassOption { name: "small", default: 80, summary: "How many nodes a function with several callers may have" };

const PUT_OFF: Reason = Reason::new("put-off", RewriteKind::Inline);

fn defer(mut graph: Graph, cfg: Res<Cfg>) {
    let (attributes, linkage) = (graph.header().attributes, graph.symbol(graph.own_symbol()).traits.linkage);
    if !linkage.is_discardable() || linkage == Linkage::LinkOnce || attributes.contains(Attributes::NO_INLINE) {
        return;
    }
    let usage = graph.usage(graph.own_symbol());
    if graph.header().signature.variadic || usage.is_some_and(|usage| !usage.flags.is_empty()) {
        return;
    }
    let will_go = attributes.contains(Attributes::ALWAYS_INLINE)
        || is_only_call(&graph, graph.own_symbol(), Attributes::empty())
        || graph.live_nodes(&cfg).len() as i64 <= graph.option(&SMALL);
    if will_go && graph.allows(PUT_OFF) {
        graph.header_mut().attributes |= Attributes::UNFINISHED;
    }
}

/// Whether a function's finishing passes were put off. From now on they are not.
pub fn resume(graph: &mut Graph) -> bool {
    let attributes = &mut graph.header_mut().attributes;
    let was_put_off = attributes.contains(Attributes::UNFINISHED);
    attributes.remove(Attributes::UNFINISHED);
    was_put_off
}
