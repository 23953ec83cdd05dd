//! Lets stack variables that are never in use at the same time share their bytes.

use std::cmp::Reverse;

use bevy_ecs::system::Res;
use hashbrown::HashMap;

use super::pieces::is_marker;
use crate::{
    analysis::effects::effects_backwards,
    ir::{
        Attr, Attributes, BlockIndex, Cfg, Graph, GraphView, Index, Lists, NodeId, Op, Pass, Reason, RewriteKind,
        State, system,
    },
};

/// It hides which variable an address belongs to, so it follows every pass that asks.
pub const SHARE_SLOTS: Pass =
    Pass::new("share-slots", "Overlays stack variables whose lifetimes are apart", || system(share_slots))
        .requires(State::CONSISTENT_DOMINANCE)
        .only_if(|graph| {
            graph.may_contain(Op::LIFE_START)
                && !graph.may_contain(Op::SET_JUMP)
                && !graph.header().attributes.contains(Attributes::CALLS_RETURNS_TWICE)
        });

const SHARE: Reason = Reason::new("share-slot", RewriteKind::Backend);

/// One bit for each of the largest variables; the rest keep slots of their own.
type Set = u128;
/// If lifetimes have not settled after this many sweeps, nothing is shared.
const MAX_SWEEPS: usize = 16;

fn share_slots(mut graph: Graph, cfg: Res<Cfg>) {
    let mut markers = Lists::default();
    for &block in cfg.blocks() {
        markers.push(effects_backwards(&graph, block).filter(|&effect| is_marker(&graph, effect)));
    }
    let local_of = |&marker: &NodeId| graph.input(marker, 1);
    if markers.items().iter().map(local_of).any(|local| graph.op(local) != Op::LOCAL) {
        return;
    }
    let starts = markers.items().iter().filter(|&&marker| graph.op(marker) == Op::LIFE_START);
    let mut locals: indexmap::IndexSet<NodeId, hashbrown::DefaultHashBuilder> = starts.map(local_of).collect();
    locals.sort_by_cached_key(|&local| Reverse(graph.attr(local).bits));
    let locals: Vec<NodeId> = locals.into_iter().take(Set::BITS as usize).collect();
    if locals.len() > 1
        && let Some(conflicts) = conflicts(&graph, &cfg, &markers, &locals)
    {
        overlay(&mut graph, &locals, &conflicts);
    }
}

/// For each variable, those that may be in use when its lifetime starts.
fn conflicts(graph: &GraphView, cfg: &Cfg, markers: &Lists<BlockIndex, NodeId>, locals: &[NodeId]) -> Option<Vec<Set>> {
    let numbers: HashMap<NodeId, usize> = locals.iter().copied().zip(0..).collect();
    let (mut conflicts, mut at_end) = (vec![0; locals.len()], vec![0; cfg.blocks().len()]);
    for _ in 0..MAX_SWEEPS {
        let mut changed = false;
        for block in cfg.indices() {
            let mut in_use: Set = cfg.predecessors(block).iter().fold(0, |set, from| set | at_end[from.index()]);
            for &marker in markers[block].iter().rev() {
                let Some(&number) = numbers.get(&graph.input(marker, 1)) else { continue };
                if graph.op(marker) == Op::LIFE_START {
                    conflicts[number] |= in_use;
                    in_use |= 1 << number;
                } else {
                    in_use &= !(1 << number);
                }
            }
            changed |= std::mem::replace(&mut at_end[block.index()], in_use) != in_use;
        }
        if !changed {
            return Some(conflicts);
        }
    }
    None
}

/// Puts each variable, the largest first, into the first slot that is free all its life.
fn overlay(graph: &mut Graph, locals: &[NodeId], conflicts: &[Set]) {
    struct Slot {
        local: NodeId,
        members: Set,
        conflicts: Set,
    }
    let mut slots: Vec<Slot> = Vec::new();
    for (number, (&local, &conflicts)) in locals.iter().zip(conflicts).enumerate() {
        let members = 1 << number;
        // The flags say how near to the canary a variable lies.
        let is_free = |slot: &Slot| {
            slot.members & conflicts == 0
                && slot.conflicts & members == 0
                && graph.flags(slot.local) == graph.flags(local)
        };
        match slots.iter_mut().find(|slot| is_free(slot)) {
            Some(slot) if graph.allows(SHARE) => {
                (slot.members, slot.conflicts) = (slot.members | members, slot.conflicts | conflicts);
                let attr = graph.attr(slot.local);
                graph.set_attr(slot.local, Attr { extra: attr.extra.max(graph.attr(local).extra), ..attr });
                graph.replace(local, slot.local);
            }
            _ => slots.push(Slot { local, members, conflicts }),
        }
    }
}
