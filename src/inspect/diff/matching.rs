//! Pairs the vertices of two shapes.
//!
//! Each vertex gets colours that describe ever more of its surroundings (Weisfeiler and Leman's refinement). Vertices
//! whose colour is unique are paired first, and pairs spread along edges as long as the choice is clear, as in Dullien
//! and Rolles's comparison of executables. The evidence that is asked for weakens step by step, so an edit is closed
//! in on from all sides. Whatever was guessed, a pair counts as unchanged only if all its edges agree.

use smallvec::SmallVec;

use super::{
    NEW, OLD, common,
    shape::{Class, LinkKind, Shape, VertexId, mix},
};

/// How many edges away the widest colour looks.
const RADIUS: usize = 3;
/// Vertices with more links than this are not looked at again for each neighbour that finds its partner.
const FEW_LINKS: usize = 12;

/// Why two vertices might be the same one.
#[derive(Clone, Copy)]
enum Evidence {
    /// Everything within this many edges is alike.
    Colour(usize),
    /// They have the same label, and their inputs are partners.
    Inputs,
    Op,
    Class,
}

/// From the strongest to the weakest.
const EVIDENCE: [Evidence; 7] = [
    Evidence::Colour(RADIUS),
    Evidence::Colour(2),
    Evidence::Colour(1),
    Evidence::Inputs,
    Evidence::Colour(0),
    Evidence::Op,
    Evidence::Class,
];
/// How many of those imply equal labels.
const EXACT: usize = 5;

/// What became of a vertex.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Same,
    /// It has a partner with another label or other edges.
    Changed,
    /// It has a partner in another block, or elsewhere in the schedule.
    Moved,
    Alone,
}

/// Two shapes and the pairs between them.
pub(super) struct Matching<'a> {
    pub shapes: [&'a Shape; 2],
    partners: [Vec<Option<VertexId>>; 2],
    fates: [Vec<Fate>; 2],
}

impl<'a> Matching<'a> {
    pub fn new(shapes: [&'a Shape; 2]) -> Matching<'a> {
        let partners = shapes.map(|shape| vec![None; shape.vertices.len()]);
        let mut search = Search { shapes, colours: shapes.map(colours), partners, pending: Vec::new() };
        search.run();
        let fates = shapes.map(|shape| vec![Fate::Alone; shape.vertices.len()]);
        let mut matching = Matching { shapes, partners: search.partners, fates };
        matching.judge_pairs();
        if shapes.iter().all(|shape| shape.is_scheduled) {
            matching.judge_order();
        }
        matching
    }

    pub fn partner(&self, side: usize, id: VertexId) -> Option<VertexId> {
        self.partners[side][id as usize]
    }

    pub fn fate(&self, side: usize, id: VertexId) -> Fate {
        self.fates[side][id as usize]
    }

    pub fn has_same_heading(&self) -> bool {
        self.shapes[OLD].heading == self.shapes[NEW].heading
    }

    fn pairs(&self) -> Vec<(VertexId, VertexId)> {
        self.shapes[OLD].ids().filter_map(|old| Some((old, self.partner(OLD, old)?))).collect()
    }

    fn set_fate(&mut self, (old, new): (VertexId, VertexId), fate: Fate) {
        (self.fates[OLD][old as usize], self.fates[NEW][new as usize]) = (fate, fate);
    }

    fn judge_pairs(&mut self) {
        // Backwards, so that a phi comes after its inputs.
        for pair in self.pairs().into_iter().rev() {
            self.set_fate(pair, self.judge(pair));
        }
    }

    fn judge(&self, (old, new): (VertexId, VertexId)) -> Fate {
        let [before, after] = self.shapes;
        let (a, b) = (before.vertex(old), after.vertex(new));
        if a.class != Class::Block
            && before.block(old).map(|block| self.partner(OLD, block)) != after.block(new).map(Some)
        {
            return Fate::Moved;
        }
        let mut edges: [SmallVec<[_; 6]>; 2] = [
            before.own_links(old).map(|link| (link.role, self.partner(OLD, link.to))).collect(),
            after.own_links(new).map(|link| (link.role, Some(link.to))).collect(),
        ];
        edges.iter_mut().for_each(|edges| edges.sort_unstable());
        let has_same_inputs = a.class != Class::Phi
            || before.own_links(old).all(|link| link.kind != LinkKind::Input || self.fate(OLD, link.to) == Fate::Same);
        let is_same = (a.label, a.allotment) == (b.label, b.allotment) && edges[OLD] == edges[NEW] && has_same_inputs;
        if is_same { Fate::Same } else { Fate::Changed }
    }

    /// Marks the fewest nodes whose moving explains each block's new schedule.
    fn judge_order(&mut self) {
        let shape = self.shapes[OLD];
        let mut pairs = self.pairs();
        pairs.retain(|&(old, _)| {
            self.fate(OLD, old) != Fate::Moved
                && !matches!(shape.vertex(old).class, Class::Block | Class::Phi | Class::PhiInput)
        });
        pairs.sort_by_cached_key(|&(old, _)| shape.block(old));
        for block in pairs.chunk_by(|a, b| shape.block(a.0) == shape.block(b.0)) {
            let mut order = Vec::from_iter(block.iter().map(|&(_, new)| new));
            if order.is_sorted() {
                continue;
            }
            order.sort_unstable();
            let mut kept = common(block.iter().map(|&(_, new)| new), order.into_iter()).into_iter().peekable();
            for (position, &pair) in block.iter().enumerate() {
                if kept.next_if(|&(kept, _)| kept == position).is_none() {
                    self.set_fate(pair, Fate::Moved);
                }
            }
        }
    }
}

/// By radius, each vertex's colour. A block's does not depend on all that is in it, or one edit would change them all.
fn colours(shape: &Shape) -> Vec<Vec<u64>> {
    let labels = Vec::from_iter(shape.vertices.iter().map(|vertex| vertex.label));
    let refine = |narrower: &Vec<u64>| {
        let colour = |id: VertexId| {
            let links = shape.links[id].iter().filter(|link| link.kind != LinkKind::Member);
            let around = links.map(|link| mix(link.role.into(), narrower[link.to as usize])).fold(0, u64::wrapping_add);
            mix(narrower[id as usize], around)
        };
        shape.ids().map(colour).collect()
    };
    (0..RADIUS).fold(vec![labels], |mut colours, radius| {
        colours.push(refine(&colours[radius]));
        colours
    })
}

/// A vertex that is still alone, and the role in which it was come upon.
#[derive(Clone, Copy)]
struct Candidate {
    side: usize,
    id: VertexId,
    role: u32,
    key: u64,
}

struct Search<'a> {
    shapes: [&'a Shape; 2],
    colours: [Vec<Vec<u64>>; 2],
    partners: [Vec<Option<VertexId>>; 2],
    /// Old vertices with a partner, whose neighbours are to be looked at.
    pending: Vec<VertexId>,
}

impl Search<'_> {
    fn run(&mut self) {
        self.pair(0, 0);
        let mut everywhere = Vec::new();
        for side in [OLD, NEW] {
            everywhere.extend(self.shapes[side].ids().map(|id| Candidate { side, id, role: 0, key: 0 }));
        }
        for count in 1..=EVIDENCE.len() {
            let evidence = &EVIDENCE[..count];
            self.spread(evidence);
            self.drop_paired(&mut everywhere);
            if everywhere.is_empty() {
                return;
            }
            if count <= EXACT {
                self.pair_groups(&mut everywhere, evidence[count - 1], false);
                self.spread(evidence);
            }
            if count == EXACT {
                self.break_ties(evidence);
            }
            self.drop_paired(&mut everywhere);
            self.revisit_frontier(&everywhere);
        }
    }

    fn pair(&mut self, old: VertexId, new: VertexId) {
        (self.partners[OLD][old as usize], self.partners[NEW][new as usize]) = (Some(new), Some(old));
        // With this one out of the way, the choice among its siblings may have become clear.
        let shape = self.shapes[OLD];
        let is_due = |&id: &VertexId| self.partners[OLD][id as usize].is_some() && shape.links[id].len() <= FEW_LINKS;
        self.pending.extend(shape.links[old].iter().map(|link| link.to).filter(is_due));
        self.pending.push(old);
    }

    fn drop_paired(&self, candidates: &mut Vec<Candidate>) {
        candidates.retain(|it| self.partners[it.side][it.id as usize].is_none());
    }

    /// Queues each pair that has one of these vertices as its neighbour.
    fn revisit_frontier(&mut self, alone: &[Candidate]) {
        let shape = self.shapes[OLD];
        let around = alone.iter().filter(|it| it.side == OLD).flat_map(|it| &shape.links[it.id]).map(|link| link.to);
        self.pending.extend(around.filter(|&id| self.partners[OLD][id as usize].is_some()));
        self.pending.sort_unstable_by(|a, b| b.cmp(a));
        self.pending.dedup();
    }

    /// Pairs the neighbours of pairs, wherever some of this evidence points to one only.
    fn spread(&mut self, evidence: &[Evidence]) {
        let mut candidates = Vec::new();
        while let Some(old) = self.pending.pop() {
            self.gather(old, |_| true, &mut candidates);
            for &evidence in evidence {
                if candidates.iter().all(|it| it.side == candidates[0].side) {
                    break;
                }
                self.pair_groups(&mut candidates, evidence, false);
                self.drop_paired(&mut candidates);
            }
        }
    }

    /// Inputs that nothing tells apart are paired in their order.
    fn break_ties(&mut self, evidence: &[Evidence]) {
        let mut candidates = Vec::new();
        // Users tend to come after their inputs, so going backwards few sweeps are needed.
        for _ in 0..RADIUS {
            for old in self.shapes[OLD].ids().rev() {
                for evidence_of_tie in [Evidence::Colour(RADIUS), Evidence::Colour(0)] {
                    self.gather(old, LinkKind::is_own, &mut candidates);
                    self.pair_groups(&mut candidates, evidence_of_tie, true);
                    self.spread(evidence);
                }
            }
        }
    }

    /// The neighbours of a pair that are still alone.
    fn gather(&self, old: VertexId, follows: impl Fn(LinkKind) -> bool, candidates: &mut Vec<Candidate>) {
        candidates.clear();
        let Some(new) = self.partners[OLD][old as usize] else { return };
        for (side, id) in [(OLD, old), (NEW, new)] {
            let links = self.shapes[side].links[id].iter().filter(|link| follows(link.kind));
            let alone = links.filter(|link| self.partners[side][link.to as usize].is_none());
            candidates.extend(alone.map(|link| Candidate { side, id: link.to, role: link.role, key: 0 }));
        }
    }

    /// Groups candidates by role and evidence, and pairs within each group that has one from each side, or `any` number.
    fn pair_groups(&mut self, candidates: &mut Vec<Candidate>, evidence: Evidence, any: bool) {
        candidates.iter_mut().for_each(|it| it.key = mix(self.key(it.side, it.id, evidence), it.role.into()));
        candidates.sort_unstable_by_key(|it| (it.key, it.side, it.id));
        candidates.dedup_by_key(|it| (it.key, it.side, it.id));
        for group in candidates.chunk_by(|a, b| a.key == b.key).filter(|group| any || group.len() == 2) {
            let (old, new) = group.split_at(group.partition_point(|it| it.side == OLD));
            for (old, new) in old.iter().zip(new) {
                if self.partners[OLD][old.id as usize].is_none() && self.partners[NEW][new.id as usize].is_none() {
                    self.pair(old.id, new.id);
                }
            }
        }
    }

    fn key(&self, side: usize, id: VertexId, evidence: Evidence) -> u64 {
        let (shape, vertex) = (self.shapes[side], self.shapes[side].vertex(id));
        match evidence {
            Evidence::Colour(radius) => self.colours[side][radius][id as usize],
            Evidence::Inputs if shape.links[id].len() > FEW_LINKS => vertex.label,
            Evidence::Inputs => {
                let as_old =
                    |id: VertexId| self.partners[side][id as usize].map(|it| if side == OLD { id } else { it });
                let inputs =
                    shape.own_links(id).filter_map(|link| Some(mix(link.role.into(), as_old(link.to)?.into())));
                inputs.fold(vertex.label, u64::wrapping_add)
            }
            Evidence::Op => vertex.name.bytes().map(u64::from).fold(vertex.class as u64, mix),
            Evidence::Class => vertex.class as u64,
        }
    }
}
