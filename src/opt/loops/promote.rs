//! Scalar promotion: keeps a memory location that an innermost loop writes in a register, and stores it at the loop's
//! exits.

use bevy_ecs::system::Res;
use smallvec::SmallVec;

use super::{LOOPS, may_loop, shape::Shape, summary::Summary};
use crate::{
    analysis::{
        alias::{Aliases, Base, Location, access_mode},
        effects::is_simple_access,
        loops::Loops,
        outs::Outs,
        variables::Variables,
    },
    ir::{Access, Cfg, ChangeSet, Dominators, Graph, Mode, NodeId, Op, Pass, Reason, RewriteKind, Ssa, system},
    opt::memory::stores::forget_location,
    opt::memory::{ALIASES, promotion::Promotion},
};

/// It introduces no data race: either the location does not escape, or the first iteration always writes it.
pub const PROMOTE: Pass = Pass::new("promote", "Keeps memory that a loop updates in registers", || system(promote))
    .costly()
    .requires(LOOPS.union(ALIASES))
    .only_if(|graph| may_loop(graph) && graph.may_contain(Op::STORE))
    .makes(ChangeSet::VALUES.union(ChangeSet::MEMORY));

const PROMOTION: Reason = Reason::new("promote-in-loop", RewriteKind::Loop);

/// More places would not find registers, and more exits would repeat too many stores.
const MAX_PLACES: usize = 6;
const MAX_EXITS: usize = 4;

/// A place, and the loop's accesses to it in an order in which they may run.
struct Candidate {
    location: Location,
    mode: Mode,
    access: Access,
    accesses: Vec<NodeId>,
}

fn promote(
    mut graph: Graph,
    (cfg, dominators, loops): (Res<Cfg>, Res<Dominators>, Res<Loops>),
    (outs, variables): (Res<Outs>, Res<Variables>),
) {
    let aliases = Aliases { graph: &graph, variables: &variables };
    let plans = Shape::leaves(&cfg, &loops).filter_map(|shape| {
        let summary = Summary::of(&graph, &dominators, shape).filter(Summary::always_continues)?;
        Some((shape, candidates(aliases, &dominators, &outs, &summary)?)).filter(|(_, found)| !found.is_empty())
    });
    let plans: Vec<_> = plans.collect();
    if !plans.is_empty() {
        graph.build_use_lists(&cfg);
    }
    for (shape, candidates) in plans {
        if graph.allows(PROMOTION) {
            candidates.iter().for_each(|candidate| forget_location(&mut graph, &candidate.location));
            rewrite(&mut graph, shape, &candidates);
        }
    }
}

fn candidates(aliases: Aliases, dominators: &Dominators, outs: &Outs, summary: &Summary) -> Option<Vec<Candidate>> {
    let (graph, shape) = (aliases.graph, summary.shape);
    let is_fixed_store = |&store: &NodeId| {
        graph.op(store) == Op::STORE
            && is_simple_access(graph, store)
            && shape.is_invariant(graph, graph.input(store, 1))
    };
    let mut stores = summary.effects.iter().copied().filter(is_fixed_store).peekable();
    stores.peek().filter(|_| (1..=MAX_EXITS).contains(&shape.exits().count()))?;
    let nodes = summary.memory_nodes(graph, outs)?;
    let mut found: Vec<Candidate> = Vec::new();
    for store in stores {
        let (location, mode) = (aliases.location(store), access_mode(graph, store));
        // What a parameter points to may be readable without being writable.
        let is_lent = matches!(location.address.base, Base::Node(base) if graph.op(base) != Op::LOCAL);
        let is_harmless = location.object.is_private() && location.is_always_valid(graph) && !is_lent
            || summary.is_sure_to_run(graph, dominators, store);
        if found.len() == MAX_PLACES || !is_harmless || found.iter().any(|it| it.location.address == location.address) {
            continue;
        }
        let is_same = |&node: &NodeId| {
            matches!(graph.op(node), Op::LOAD | Op::STORE)
                && is_simple_access(graph, node)
                && (aliases.location(node).address, access_mode(graph, node), graph.attr(node).detail)
                    == (location.address, mode, location.alias_class)
        };
        let (accesses, others): (Vec<NodeId>, Vec<NodeId>) = nodes.iter().copied().partition(is_same);
        let interferes = |&node: &NodeId| {
            matches!(graph.op(node), Op::LIFE_START | Op::LIFE_END)
                || aliases.may_read(node, &location)
                || graph.has_effect(node) && aliases.may_write(node, &location.of_any_type())
        };
        if !others.iter().any(interferes) {
            found.push(Candidate { location, mode, access: graph.attr(store).access(), accesses });
        }
    }
    Some(found)
}

fn rewrite(graph: &mut Graph, shape: Shape, candidates: &[Candidate]) {
    let mut promotion = Promotion::default();
    let preheader = shape.cfg.block(shape.preheader);
    let mut places = Vec::new();
    for candidate in candidates {
        graph.move_to(graph.terminator(preheader));
        let (place, address) = (promotion.place(candidate.mode), candidate.location.address.build(graph));
        let (_, value) = graph.load(graph.memory_at_end(preheader), address, candidate.mode, candidate.access);
        promotion.write(place, preheader, value);
        places.push((place, address));
    }
    extend_exits(graph, shape, |graph, mut memory| {
        for (candidate, &(place, address)) in candidates.iter().zip(&places) {
            let value = promotion.read(graph, place);
            memory = graph.store(memory, address, value, candidate.access);
        }
        memory
    });
    for (candidate, &(place, _)) in candidates.iter().zip(&places) {
        for &access in &candidate.accesses {
            graph.move_to(access);
            if graph.op(access) == Op::STORE {
                promotion.write(place, graph.block(access), graph.input(access, 2));
                graph.replace(access, graph.input(access, 0));
            } else {
                let value = promotion.read(graph, place);
                graph.replace(access, value);
            }
        }
    }
    promotion.finish(graph);
}

/// Inserts effects at the start of each exit block, and repairs the memory chain after them.
fn extend_exits(graph: &mut Graph, shape: Shape, mut extend: impl FnMut(&mut Graph, NodeId) -> NodeId) {
    let (mut ssa, mut rewrites) = (Ssa::default(), Vec::new());
    let mut states: SmallVec<[(NodeId, crate::ir::Variable); MAX_EXITS]> = SmallVec::new();
    for (source, target) in shape.exits() {
        let state = graph.memory_at_end(shape.cfg.block(source));
        let variable = states.iter().find(|known| known.0 == state).map(|known| known.1).unwrap_or_else(|| {
            let variable = ssa.variable(Mode::Memory);
            let uses = graph.uses(state).filter_map(|used| Some((used, graph.block_of_use(used)?, variable)));
            rewrites.extend(uses.filter(|&(_, block, _)| !shape.holds(graph, block)));
            variable
        });
        states.push((state, variable));
        graph.move_to(graph.terminator(shape.cfg.block(source)));
        graph.cursor.block = shape.cfg.block(target);
        ssa.write(variable, shape.cfg.block(target), extend(graph, state));
    }
    for (used, block, variable) in rewrites {
        let state = ssa.read(graph, variable, block);
        graph.set_input(used.user, used.position, state);
    }
    ssa.finish(graph);
}
