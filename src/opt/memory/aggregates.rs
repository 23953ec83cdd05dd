//! Scalar replacement of aggregates: a stack variable that is only used at fixed offsets becomes SSA values.

use bevy_ecs::system::Res;
use indexmap::IndexMap;
use smallvec::SmallVec;

use super::{
    ALIASES, bytes,
    fixed_pieces::Writes,
    pieces::{self, Piece, Touch},
    promotion::{Place, Promotion},
};
use crate::{
    analysis::{effects::sort_by_execution, outs::Outs, variables::Variables},
    ir::{
        Access, Cfg, ChangeSet, Graph, GraphView, NewNode, NodeId, NodeMap, Op, Pass, Reason, RewriteKind, UsageFlags,
        system,
    },
};

/// Copies are taken apart first, since the pieces of the variables at their two ends depend on each other.
pub const SCALAR_REPLACEMENT: Pass =
    Pass::new("scalar-replacement", "Turns the fields of stack variables into values", || system(scalar_replacement))
        .requires(ALIASES)
        .only_if(|graph| graph.may_contain(Op::LOCAL))
        .woken_by(ChangeSet::MEMORY);

const SPLIT_COPY: Reason = Reason::new("split-copy", RewriteKind::Normalize);
const PROMOTE: Reason = Reason::new("promote-variable", RewriteKind::ReadAfterWrite);

struct Candidate {
    local: NodeId,
    touches: Vec<Touch>,
    pieces: Vec<Piece>,
}

fn scalar_replacement(mut graph: Graph, cfg: Res<Cfg>, outs: Res<Outs>, variables: Res<Variables>) {
    let is_regular = |usage: UsageFlags| !usage.intersects(UsageFlags::ADDRESS_TAKEN | UsageFlags::REINTERPRETED);
    let locals: Vec<NodeId> = variables
        .iter()
        .filter(|it| graph.op(it.root) == Op::LOCAL && is_regular(it.usage))
        .map(|it| it.root)
        .collect();
    let found = candidates(&graph, &outs, &locals);
    if split_copies(&mut graph, &found) {
        let outs = Outs::new(&graph, &cfg);
        let found = candidates(&graph, &outs, &locals);
        promote(&mut graph, &cfg, &outs, found);
    } else if !found.is_empty() {
        promote(&mut graph, &cfg, &outs, found);
    }
}

fn candidates(graph: &GraphView, outs: &Outs, locals: &[NodeId]) -> Vec<Candidate> {
    let candidate = |&local: &NodeId| {
        let touches = pieces::touches(graph, outs, local)?;
        Some(Candidate { local, pieces: pieces::cut(graph, &touches)?, touches })
    };
    locals.iter().filter_map(candidate).collect()
}

/// Turns each CopyB from or to a candidate into loads and stores. Says whether there was one.
fn split_copies(graph: &mut Graph, candidates: &[Candidate]) -> bool {
    let mut copies: IndexMap<NodeId, Vec<Piece>, hashbrown::DefaultHashBuilder> = IndexMap::default();
    for Candidate { touches, pieces, .. } in candidates {
        for copy in touches.iter().filter(|touch| graph.op(touch.node) == Op::COPY_B) {
            let covered = pieces::within(pieces, copy.offset, copy.size).iter();
            let relative = covered.map(|piece| Piece { offset: piece.offset - copy.offset, ..*piece });
            copies.entry(copy.node).or_default().extend(relative);
        }
    }
    for (&copy, wanted) in &mut copies {
        wanted.sort_unstable_by_key(|piece| (piece.offset, piece.mode));
        if let Some(pieces) = pieces::cut_ranges(wanted, &[])
            && graph.allows(SPLIT_COPY)
        {
            split_copy(graph, copy, &pieces);
        }
    }
    !copies.is_empty()
}

fn split_copy(graph: &mut Graph, copy: NodeId, pieces: &[Piece]) {
    graph.move_to(copy);
    let (before, ends) = (graph.input(copy, 0), graph.pair(copy));
    let access = Access { alias_class: None, ..graph.attr(copy).access() };
    let mut memory = before;
    for piece in pieces {
        let [to, from] = [ends.left, ends.right].map(|end| graph.offset(end, piece.offset as i64));
        let access = access.at_offset(piece.offset);
        let value = graph.build(NewNode::new(Op::LOAD, piece.mode, &[before, from]).attr(access));
        memory = graph.store(memory, to, value, access);
    }
    graph.replace(copy, memory);
}

fn promote(graph: &mut Graph, cfg: &Cfg, outs: &Outs, mut candidates: Vec<Candidate>) {
    candidates.retain(|candidate| {
        let is_copy = |touch: &Touch| graph.op(touch.node) == Op::COPY_B;
        !candidate.touches.is_empty() && !candidate.touches.iter().any(is_copy) && graph.allows(PROMOTE)
    });
    let mut promotion = Promotion::default();
    let places: Vec<Vec<Place>> =
        candidates.iter().map(|it| it.pieces.iter().map(|piece| promotion.place(piece.mode)).collect()).collect();
    let (mut accesses, mut owners) = (Vec::new(), NodeMap::default());
    for (owner, candidate) in candidates.iter().enumerate() {
        for (position, touch) in candidate.touches.iter().enumerate() {
            accesses.push(touch.node);
            owners[touch.node] = (owner as u32, position as u32);
        }
    }
    sort_by_execution(graph, cfg, outs.live(), &mut accesses);
    let mut writes = (!graph.assignments().is_empty()).then(Writes::default);
    for node in accesses {
        let (owner, position) = owners[node];
        let Candidate { local, touches, pieces } = &candidates[owner as usize];
        let touch = touches[position as usize];
        let around = pieces.partition_point(|piece| piece.end() <= touch.offset);
        if let Some(lane) = pieces.get(around).and_then(|piece| piece.lane_read_by(graph, touch)) {
            graph.move_to(node);
            let vector = promotion.read(graph, places[owner as usize][around]);
            let value = bytes::lane(graph, vector, lane, graph.mode(node));
            graph.replace(node, value);
            continue;
        }
        let covered = pieces::positions(pieces, touch.offset, touch.size).map(|index| {
            (Piece { offset: pieces[index].offset - touch.offset, ..pieces[index] }, places[owner as usize][index])
        });
        let (op, block) = (graph.op(node), graph.block(node));
        rewrite(graph, &mut promotion, node, covered);
        if let Some(writes) = writes.as_mut().filter(|_| op != Op::LOAD) {
            for index in pieces::positions(pieces, touch.offset, touch.size) {
                let value = promotion.latest(places[owner as usize][index]);
                writes.note(graph, *local, pieces[index], op, block, value);
            }
        }
    }
    promotion.finish_many(graph, cfg);
    writes.into_iter().for_each(|writes| writes.tell_debugger(graph));
}

/// Replaces one access, given the pieces that it covers with their offsets from its address.
fn rewrite(graph: &mut Graph, promotion: &mut Promotion, node: NodeId, covered: impl Iterator<Item = (Piece, Place)>) {
    graph.move_to(node);
    if graph.op(node) == Op::LOAD {
        let parts: SmallVec<[_; 4]> = covered.map(|(piece, at)| (piece.offset, promotion.read(graph, at))).collect();
        let value = bytes::join(graph, &parts, graph.mode(node));
        return graph.replace(node, value);
    }
    for (piece, place) in covered {
        let value = match graph.op(node) {
            Op::STORE => bytes::extract(graph, graph.input(node, 2), piece.offset, piece.mode),
            Op::FILL => bytes::repeat(graph, graph.input(node, 2), piece.mode),
            _ => graph.undef(piece.mode),
        };
        promotion.write(place, graph.block(node), value);
    }
    graph.replace(node, graph.input(node, 0));
}
