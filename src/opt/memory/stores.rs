//! Removes writes that nothing reads, and writes of what memory already holds.

use bevy_ecs::system::Res;
use smallvec::{SmallVec, smallvec};

use super::{ALIASES, pieces::is_marker};
use crate::{
    analysis::{
        alias::{Aliases, Base, Location, Object},
        effects::is_simple_access,
        outs::Outs,
        variables::Variables,
    },
    ir::{Cfg, ChangeSet, Graph, Mode, NodeId, Op, Pass, Reason, RewriteKind, UsageFlags, system},
};

/// Write-after-write and write-after-read, across blocks.
pub const STORES: Pass = Pass::new("stores", "Removes writes that make no difference", || system(stores))
    .requires(ALIASES)
    .only_if(|graph| [Op::STORE, Op::COPY_B, Op::FILL, Op::LIFE_START].into_iter().any(|op| graph.may_contain(op)))
    .makes(ChangeSet::empty())
    .woken_by(ChangeSet::MEMORY);

const NEVER_READ: Reason = Reason::new("write-never-read", RewriteKind::WriteAfterWrite);
const OVERWRITTEN: Reason = Reason::new("write-after-write", RewriteKind::WriteAfterWrite);
const UNCHANGED: Reason = Reason::new("write-after-read", RewriteKind::WriteAfterRead);

/// How many nodes one search may look at, forwards and backwards.
const MAX_STEPS_AHEAD: u32 = 96;
const MAX_STEPS_BACK: usize = 12;

fn stores(mut graph: Graph, cfg: Res<Cfg>, outs: Res<Outs>, variables: Res<Variables>) {
    for &node in outs.live().iter().rev() {
        let aliases = Aliases { graph: &graph, variables: &variables };
        if graph.mode(node) == Mode::Memory
            && let Some(reason) = reason_to_remove(aliases, &cfg, &outs, node)
            && graph.allows(reason)
        {
            if !graph.assignments().is_empty() && reason != UNCHANGED && !is_marker(&graph, node) {
                let location = Aliases { graph: &graph, variables: &variables }.location(node);
                forget_location(&mut graph, &location);
            }
            graph.replace(node, graph.input(node, 0));
        }
    }
}

/// Keeps a debugger from showing what a stack variable holds in place of what a write would have put there.
pub fn forget_location(graph: &mut Graph, location: &Location) {
    let Location { object: Object::Variable(variable), address, size, .. } = *location else { return };
    let start = u64::try_from(address.offset).ok().filter(|_| address.base == Base::Node(variable.root));
    let bytes = start.map(|start| start..start.saturating_add(size));
    graph.forget_bytes(variable.root, bytes.unwrap_or(0..u64::MAX));
}

fn reason_to_remove(aliases: Aliases, cfg: &Cfg, outs: &Outs, node: NodeId) -> Option<Reason> {
    let graph = aliases.graph;
    if is_marker(graph, node) {
        // Markers go only when nothing else is left, since a lifetime without its start would be too short.
        let is_unused = aliases.variables.target(graph.input(node, 1))?.usage.is_empty();
        return is_unused.then_some(NEVER_READ);
    }
    let location = is_simple_access(graph, node).then(|| aliases.location(node))?;
    if is_never_read(location.object) {
        Some(NEVER_READ)
    } else if changes_nothing(aliases, node, &location) {
        Some(UNCHANGED)
    } else {
        is_overwritten(aliases, cfg, outs, node, &location).then_some(OVERWRITTEN)
    }
}

fn is_never_read(object: Object) -> bool {
    match object {
        Object::Variable(variable) => object.is_in_frame() && !variable.usage.contains(UsageFlags::READ),
        Object::Global { usage, .. } => !usage.contains(UsageFlags::READ),
        Object::Unknown => false,
    }
}

/// Whether a store writes back a value that was loaded from, or stored to, the same place.
fn changes_nothing(aliases: Aliases, store: NodeId, location: &Location) -> bool {
    let (graph, value) = (aliases.graph, aliases.graph.input(store, 2));
    if graph.op(store) != Op::STORE {
        return graph.op(store) == Op::COPY_B && aliases.source(store).address == location.address;
    }
    let is_here = |access| is_simple_access(graph, access) && aliases.location(access).address == location.address;
    let loaded_in = (graph.op(value) == Op::LOAD && is_here(value)).then(|| graph.input(value, 0));
    let mut memory = graph.input(store, 0);
    for _ in 0..MAX_STEPS_BACK {
        let effect = graph.producer(memory);
        if Some(memory) == loaded_in {
            return true;
        } else if !graph.has_effect(effect) {
            break;
        } else if aliases.may_write(effect, &location.of_any_type()) {
            return graph.op(effect) == Op::STORE && graph.input(effect, 2) == value && is_here(effect);
        }
        memory = graph.input(effect, 0);
    }
    false
}

/// Whether on every path from a write, its bytes are overwritten or go out of use before anything may read them.
fn is_overwritten(aliases: Aliases, cfg: &Cfg, outs: &Outs, write: NodeId, location: &Location) -> bool {
    let graph = aliases.graph;
    let is_same_on_every_trip = !matches!(location.address.base, Base::Node(base) if graph.op(base) != Op::LOCAL);
    let (mut states, mut phis): (SmallVec<[NodeId; 8]>, SmallVec<[NodeId; 8]>) = (smallvec![write], smallvec![]);
    let mut steps = 0;
    while let Some(state) = states.pop() {
        for user in outs.users(state) {
            steps += 1;
            if steps > MAX_STEPS_AHEAD {
                return false;
            }
            match graph.op(user) {
                // It has just been removed.
                Op::ID => states.push(user),
                Op::PHI if phis.contains(&user) => {}
                Op::PHI => {
                    let block = cfg.index(graph.block(user));
                    if !is_same_on_every_trip && cfg.is_header(block) {
                        return false;
                    }
                    phis.push(user);
                    states.push(user);
                }
                _ if aliases.may_read(user, location) => return false,
                _ if !graph.has_effect(user) || ends_use(aliases, user, location) => {}
                _ if graph.mode(user) == Mode::Tuple => states.extend(graph.find_proj(user, 0)),
                _ => states.push(user),
            }
        }
    }
    true
}

fn ends_use(aliases: Aliases, effect: NodeId, location: &Location) -> bool {
    if is_marker(aliases.graph, effect) {
        return aliases.graph.op(effect) == Op::LIFE_END && aliases.is_marked_by(effect, location);
    }
    is_simple_access(aliases.graph, effect) && aliases.location(effect).covers(location).is_some()
}
