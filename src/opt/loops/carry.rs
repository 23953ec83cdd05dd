//! Keeps a value that one trip stores and the next one loads in a register, as in Callahan, Carr and Kennedy, "Improving
//! Register Allocation for Subscripted Variables" (1990).

use bevy_ecs::system::Res;

use super::{LOOPS, dependence::Stream, evolution::Evolutions, may_loop, shape::Shape, summary::Summary};
use crate::{
    analysis::{
        alias::{Aliases, access_mode},
        effects::is_simple_access,
        loops::Loops,
        outs::Outs,
        variables::Variables,
    },
    ir::{Cfg, Dominators, Graph, NodeId, Op, Pass, Reason, RewriteKind, system},
    opt::memory::ALIASES,
};

/// It takes a store and a load off the loop's critical path, and shows the vectorizer the recurrence.
pub const CARRY_LOADS: Pass =
    Pass::new("carry-loads", "Passes stored values on to the loads of the next trip", || system(carry_loads))
        .costly()
        .requires(LOOPS.union(ALIASES))
        .only_if(|graph| may_loop(graph) && graph.may_contain(Op::STORE) && graph.may_contain(Op::LOAD));

const CARRY: Reason = Reason::new("carry-load", RewriteKind::ReadAfterWrite);

/// Each carried value takes a register all through the loop.
const MAX_CARRIED: usize = 4;
const MAX_STORES: usize = 8;

/// A load, and the store or the carried load that had its value on the trip before.
struct Carried {
    load: NodeId,
    stream: Stream,
    source: NodeId,
}

fn carry_loads(
    mut graph: Graph,
    (cfg, dominators, loops): (Res<Cfg>, Res<Dominators>, Res<Loops>),
    (outs, variables): (Res<Outs>, Res<Variables>),
) {
    let aliases = Aliases { graph: &graph, variables: &variables };
    let plans = Shape::leaves(&cfg, &loops).filter_map(|shape| {
        let mut evolutions = Evolutions::new(shape);
        let summary = Summary::of(&graph, &dominators, shape)?;
        Some((shape, find(aliases, &dominators, &outs, &summary, &mut evolutions)?, evolutions))
    });
    // A later loop may begin where a load of an earlier one left off, so it is rewritten while that load still exists.
    for (shape, carried, evolutions) in plans.collect::<Vec<_>>().into_iter().rev() {
        for Carried { load, stream, source } in carried {
            if !graph.allows(CARRY) {
                break;
            }
            let (mode, entry) = (graph.mode(load), graph.input(shape.header, shape.entry));
            graph.move_to(entry);
            let address = evolutions.build(&mut graph, &stream.address.start, crate::ir::Mode::Ptr);
            let (_, first) = graph.load(graph.input(entry, 0), address, mode, graph.attr(load).access());
            let next = if graph.op(source) == Op::STORE { graph.input(source, 2) } else { graph.resolve(source) };
            let phi = graph.phi(shape.header, mode, &[]);
            shape.fill(&mut graph, phi, first, next);
            graph.replace(load, phi);
        }
    }
}

fn find(
    aliases: Aliases,
    dominators: &Dominators,
    outs: &Outs,
    summary: &Summary,
    evolutions: &mut Evolutions,
) -> Option<Vec<Carried>> {
    let (graph, shape, stores) = (aliases.graph, summary.shape, &summary.effects);
    let is_store = |&effect: &NodeId| graph.op(effect) == Op::STORE && is_simple_access(graph, effect);
    ((1..=MAX_STORES).contains(&stores.len()) && stores.iter().all(is_store)).then_some(())?;
    let mut stream_of = |access| {
        let address = evolutions.certain(graph, graph.input(access, 1))?;
        Some(Stream { address, size: access_mode(graph, access).bytes().into() })
    };
    let written: Vec<(NodeId, Option<Stream>)> = stores.iter().map(|&store| (store, stream_of(store))).collect();
    let runs_on_every_trip =
        |store| shape.latches().all(|it| dominators.dominates(shape.cfg.index(graph.block(store)), it));
    let sources = written.iter().filter_map(|(store, stream)| Some((*store, stream.clone()?)));
    let mut sources: Vec<_> =
        sources.filter(|(store, it)| it.address.step != 0 && runs_on_every_trip(*store)).collect();
    sources.first()?;

    let is_load = |&node: &NodeId| graph.op(node) == Op::LOAD && is_simple_access(graph, node);
    let loads = summary.memory_nodes(graph, outs)?.into_iter().filter(is_load);
    let mut loads: Vec<_> = loads.filter_map(|load| Some((load, stream_of(load)?))).collect();
    let mut carried = Vec::new();
    while let Some((source, from)) = sources.pop().filter(|_| carried.len() < MAX_CARRIED) {
        let follows = |(load, stream): &mut (NodeId, Stream)| {
            let leaves_alone = |(store, other): &(NodeId, Option<Stream>)| {
                *store == source
                    || match other.as_ref().and_then(|other| other.distances_to(stream)) {
                        Some(distances) => !distances.contains(&0) && !distances.contains(&1),
                        None => !aliases.may_share_memory(&aliases.location(*store), &aliases.location(*load)),
                    }
            };
            graph.mode(*load) == access_mode(graph, source)
                && stream.address.start.plus(&from.address.start, -1).as_number() == from.address.step.checked_neg()
                && from.distances_to(stream) == Some(1..=1)
                && summary.is_sure_to_run(graph, dominators, *load)
                && written.iter().all(leaves_alone)
        };
        for (load, stream) in loads.extract_if(.., follows) {
            sources.push((load, stream.clone()));
            carried.push(Carried { load, stream, source });
        }
    }
    Some(carried).filter(|carried| !carried.is_empty())
}
