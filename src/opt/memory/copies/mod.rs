//! Removes a CopyB by giving a stack variable the address of the copy's other end: another variable, a part of a larger
//! one, or what a `noalias` parameter points to. The two must never hold different values that are both needed.
//!
//! This is Chaitin's coalescing ("Register Allocation via Coloring", 1981), on memory instead of registers.

mod interference;

use bevy_ecs::system::Res;
use hashbrown::HashMap;

use self::interference::{Interference, Region, Regions};
use super::{ALIASES, pieces::is_marker};
use crate::{
    analysis::{
        alias::{Address, Base},
        effects::is_simple_access,
        outs::Outs,
        variables::{Storage, Variables},
    },
    ir::{Attr, Attributes, Cfg, Graph, GraphView, NodeId, Op, Pass, Reason, RewriteKind, system},
};

/// A merged variable may be written as one type and read as another, so this runs after every pass that uses type-based
/// alias analysis.
pub const MERGE_COPIES: Pass =
    Pass::new("merge-copies", "Merges stack variables that are copies of each other", || system(merge_copies))
        .requires(ALIASES)
        .only_if(|graph| {
            graph.may_contain(Op::COPY_B)
                && graph.any_node(|node| graph.op(node) == Op::COPY_B && ends(graph, node).is_some())
                && !graph.may_contain(Op::SET_JUMP)
                && !graph.header().attributes.contains(Attributes::CALLS_RETURNS_TWICE)
        });

const MERGE: Reason = Reason::new("merge-copy", RewriteKind::WriteAfterRead);

/// The target and source of a CopyB, if one is all of a Local and the other is at a fixed place in a Local or behind a
/// parameter.
fn ends(graph: &GraphView, copy: NodeId) -> Option<[Region; 2]> {
    let size = graph.attr(copy).bits;
    let region = |position| {
        let Address { base: Base::Node(root), offset } = Address::of(graph, graph.input(copy, position)) else {
            return None;
        };
        let end = u64::try_from(offset).ok()?.checked_add(size).filter(|&end| end < 1 << 32)?;
        let is_inside = match graph.op(root) {
            Op::LOCAL => end <= graph.attr(root).bits,
            _ => graph.producer(root) == graph.start(),
        };
        is_inside.then_some(Region { root, start: offset, end: end as i64 })
    };
    let ends = [region(1)?, region(2)?];
    let whole = ends.iter().filter(|end| end.is_whole(graph)).count();
    // The stack protector has put the variables that may overflow next to the canary.
    let needed = if graph.header().wants_stack_protection() { 2 } else { 1 };
    (whole >= needed).then_some(ends)
}

fn merge_copies(mut graph: Graph, cfg: Res<Cfg>, outs: Res<Outs>, variables: Res<Variables>) {
    let mut regions = Regions::default();
    let is_known = |end: &Region| {
        let is_own = |storage| graph.op(end.root) == Op::LOCAL || storage == Storage::Exclusive;
        variables.target(end.root).is_some_and(|it| is_own(it.storage) && !it.escapes())
    };
    let copies = outs.live().iter().filter(|&&node| graph.op(node) == Op::COPY_B && is_simple_access(&graph, node));
    let copies = copies.filter_map(|&copy| Some((copy, ends(&graph, copy).filter(|it| it.iter().all(is_known))?)));
    let copies = Vec::from_iter(copies.filter(|&(_, ends)| regions.admit(ends)));
    if copies.is_empty() {
        return;
    }
    let Some(interference) = Interference::new(&graph, &cfg, &outs, &variables, regions) else { return };
    let mut layout = Layout::default();
    for &(copy, ends) in &copies {
        layout.coalesce(&mut graph, &interference, copy, ends);
    }
    // The lifetimes of the parts say nothing about the whole.
    for &node in outs.live() {
        if is_marker(&graph, node) && layout.is_merged(graph.input(node, 1)) {
            graph.replace(node, graph.input(node, 0));
        }
    }
    // Once a merged variable is no longer needed, its bytes are another's.
    layout.guests.iter().for_each(|(&guest, place)| {
        [guest, place.host].into_iter().for_each(|local| graph.forget_bytes(local, 0..u64::MAX));
    });
    layout.apply(&mut graph);
}

/// Where a variable lies.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Place {
    host: NodeId,
    offset: i64,
}

/// The variables that have moved into others. No host has moved itself.
#[derive(Default)]
struct Layout {
    guests: indexmap::IndexMap<NodeId, Place, hashbrown::DefaultHashBuilder>,
    /// By host.
    members: HashMap<NodeId, Vec<NodeId>>,
}

impl Layout {
    fn place(&self, root: NodeId) -> Place {
        self.guests.get(&root).copied().unwrap_or(Place { host: root, offset: 0 })
    }

    fn start_of(&self, region: Region) -> Place {
        let place = self.place(region.root);
        Place { offset: place.offset + region.start, ..place }
    }

    fn is_merged(&self, root: NodeId) -> bool {
        self.guests.contains_key(&root) || self.members.contains_key(&root)
    }

    /// A host and its guests, each with its offset.
    fn group(&self, host: NodeId) -> impl Iterator<Item = (NodeId, i64)> {
        let guests = self.members.get(&host).into_iter().flatten();
        guests.map(|&guest| (guest, self.place(guest).offset)).chain([(host, 0)])
    }

    /// Removes a copy, if its ends are at one place or can be put there.
    fn coalesce(&mut self, graph: &mut Graph, interference: &Interference, copy: NodeId, ends: [Region; 2]) {
        let [to, from] = ends.map(|end| self.start_of(end));
        let possible = |(moved, kept): (Place, Place)| {
            let (guest, place) = (moved.host, Place { offset: kept.offset - moved.offset, ..kept });
            let is_free = || {
                self.group(guest).all(|(own, offset)| {
                    let mut others = self.group(place.host);
                    others.all(|(other, at)| interference.allows(graph, own, other, place.offset + offset - at))
                })
            };
            (guest != place.host && fits(graph, guest, place, copy, moved.offset) && is_free())
                .then_some((guest, place))
        };
        let merge = [(to, from), (from, to)].into_iter().find_map(possible);
        if (to == from || merge.is_some()) && graph.allows(MERGE) {
            graph.replace(copy, graph.input(copy, 0));
            merge.into_iter().for_each(|(guest, place)| self.move_to(graph, guest, place));
        }
    }

    fn move_to(&mut self, graph: &mut Graph, guest: NodeId, Place { host, offset }: Place) {
        if graph.op(host) == Op::LOCAL {
            let extra = graph.attr(host).extra.max(graph.attr(guest).extra);
            graph.set_attr(host, Attr { extra, ..graph.attr(host) });
            graph.set_flags(host, graph.flags(host) | graph.flags(guest));
        }
        let moved = Vec::from_iter(self.group(guest));
        self.members.remove(&guest);
        for (member, inner) in moved {
            self.guests.insert(member, Place { host, offset: offset + inner });
            self.members.entry(host).or_default().push(member);
        }
    }

    fn apply(self, graph: &mut Graph) {
        for (guest, Place { host, offset }) in self.guests {
            graph.move_to(guest);
            let address = graph.offset(host, offset);
            graph.replace(guest, address);
        }
    }
}

/// Whether a place has the room and the alignment for a variable, of which the copy moves the bytes from `start` on.
fn fits(graph: &GraphView, guest: NodeId, place: Place, copy: NodeId, start: i64) -> bool {
    let (size, align) = (graph.attr(guest).bits, graph.attr(guest).extra.max(1));
    if graph.op(guest) != Op::LOCAL {
        false
    } else if graph.op(place.host) == Op::LOCAL {
        let has_room = |offset: u64| offset.saturating_add(size) <= graph.attr(place.host).bits;
        u64::try_from(place.offset).is_ok_and(|offset| has_room(offset) && offset.is_multiple_of(align.into()))
    } else {
        // Only the copy tells anything about the bytes behind a parameter.
        start == 0 && size == graph.attr(copy).bits && graph.attr(copy).access().align >= align
    }
}
