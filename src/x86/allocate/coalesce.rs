//! Groups of stretches of code that never overlap, and so can share a register or a slot.

use std::ops::Range;

use smallvec::SmallVec;

use super::plan::Position;

/// Disjoint sets, with path halving.
#[derive(Clone)]
pub struct UnionFind(Vec<u32>);

impl UnionFind {
    pub fn new(len: usize) -> Self {
        UnionFind((0..len as u32).collect())
    }

    pub fn find(&mut self, mut item: u32) -> u32 {
        while self.0[item as usize] != item {
            self.0[item as usize] = self.0[self.0[item as usize] as usize];
            item = self.0[item as usize];
        }
        item
    }

    /// Puts one item's set into another's.
    pub fn join(&mut self, into: u32, item: u32) {
        let (into, item) = (self.find(into), self.find(item));
        self.0[item as usize] = into;
    }
}

/// Spans, numbered in order of their starts, in groups.
pub struct Groups<'a> {
    spans: &'a [Range<Position>],
    pub sets: UnionFind,
    /// Sorted. Empty but for the span that names its group.
    pub members: Vec<SmallVec<[u32; 4]>>,
}

impl<'a> Groups<'a> {
    /// Begins with sets whose spans are known not to overlap.
    pub fn new(spans: &'a [Range<Position>], mut sets: UnionFind) -> Self {
        let mut members: Vec<_> = spans.iter().map(|_| SmallVec::new()).collect();
        (0..spans.len() as u32).for_each(|span| members[sets.find(span) as usize].push(span));
        Groups { spans, sets, members }
    }

    /// Joins the groups of each pair that can share, the heaviest pairs first.
    pub fn coalesce(&mut self, mut pairs: Vec<(u32, u32, f32)>) {
        pairs.sort_by(|a, b| b.2.total_cmp(&a.2));
        pairs.into_iter().for_each(|(a, b, _)| self.try_join(a, b));
    }

    fn try_join(&mut self, a: u32, b: u32) {
        let (a, b) = (self.sets.find(a) as usize, self.sets.find(b) as usize);
        let (small, large) = if self.members[a].len() < self.members[b].len() { (a, b) } else { (b, a) };
        if a == b || self.members[small].iter().any(|&span| self.overlaps(span, &self.members[large])) {
            return;
        }
        self.sets.join(large as u32, small as u32);
        let (moved, members) = (std::mem::take(&mut self.members[small]), &mut self.members[large]);
        if moved.len() <= 8 {
            moved.into_iter().for_each(|span| members.insert(members.partition_point(|&other| other < span), span));
        } else {
            members.extend(moved);
            members.sort();
        }
    }

    fn overlaps(&self, span: u32, members: &[u32]) -> bool {
        let next = members.partition_point(|&other| other < span);
        let precedes = |a: u32, b: u32| self.spans[a as usize].end <= self.spans[b as usize].start;
        members[..next].last().is_some_and(|&before| !precedes(before, span))
            || members.get(next).is_some_and(|&after| !precedes(span, after))
    }
}
