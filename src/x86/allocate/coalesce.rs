//! Groups of stretches of code that never overlap, and so can share a register or a slot.

use std::ops::Range;

use smallvec::SmallVec;

use super::plan::Position;
use crate::x86::demands::rising;

/// Disjoint sets, with path halving.
#[derive(Clone)]
pub struct UnionFind(Vec<u32>);

impl UnionFind {
    pub fn new(len: usize) -> Self {
        UnionFind((0..len as u32).collect())
    }

    #[inline]
    pub fn find(&mut self, mut item: u32) -> u32 {
        loop {
            let parent = self.0[item as usize];
            let grandparent = self.0[parent as usize];
            if parent == grandparent {
                return parent;
            }
            (self.0[item as usize], item) = (grandparent, grandparent);
        }
    }

    /// Puts one item's set into another's.
    pub fn join(&mut self, into: u32, item: u32) {
        let (into, item) = (self.find(into), self.find(item));
        self.0[item as usize] = into;
    }
}

/// Numbers in order of their weights, and the lower first where those are equal.
pub fn heaviest_first(weighted: impl Iterator<Item = (f32, u32)>) -> Vec<u32> {
    let mut keys: Vec<u64> =
        weighted.map(|(weight, number)| u64::from(!rising(weight)) << 32 | u64::from(number)).collect();
    keys.sort_unstable();
    keys.into_iter().map(|key| key as u32).collect()
}

/// Spans, numbered in order of their starts, in groups.
pub struct Groups<'a> {
    spans: &'a [Range<Position>],
    /// For each span, the group that it began in.
    first_groups: Vec<u32>,
    joined: UnionFind,
    /// Sorted. Empty for a group that has joined another.
    members: Vec<SmallVec<[u32; 4]>>,
}

impl<'a> Groups<'a> {
    /// Begins with sets whose spans are known not to overlap.
    pub fn new(spans: &'a [Range<Position>], sets: &mut UnionFind) -> Self {
        let mut first_groups = vec![u32::MAX; spans.len()];
        let mut members: Vec<SmallVec<_>> = Vec::with_capacity(spans.len() / 2);
        for span in 0..spans.len() as u32 {
            let group = &mut first_groups[sets.find(span) as usize];
            if *group == u32::MAX {
                *group = members.len() as u32;
                members.push(SmallVec::new());
            }
            members[*group as usize].push(span);
            first_groups[span as usize] = *group;
        }
        Groups { spans, first_groups, joined: UnionFind::new(members.len()), members }
    }

    /// The members of each group.
    pub fn iter(&self) -> impl Iterator<Item = &[u32]> {
        self.members.iter().map(SmallVec::as_slice).filter(|members| !members.is_empty())
    }

    /// The members of a span's group.
    pub fn around(&mut self, span: u32) -> &[u32] {
        let group = self.group(span);
        &self.members[group]
    }

    fn group(&mut self, span: u32) -> usize {
        self.joined.find(self.first_groups[span as usize]) as usize
    }

    /// Joins the groups of each pair that can share, the heaviest pairs first.
    pub fn coalesce(&mut self, pairs: &[(u32, u32, f32)]) {
        let order = heaviest_first(pairs.iter().zip(0..).map(|(pair, number)| (pair.2, number)));
        order.into_iter().map(|number| pairs[number as usize]).for_each(|(a, b, _)| self.try_join(a, b));
    }

    fn try_join(&mut self, a: u32, b: u32) {
        let (a, b) = (self.group(a), self.group(b));
        let (small, large) = if self.members[a].len() < self.members[b].len() { (a, b) } else { (b, a) };
        if a == b || self.members[small].iter().any(|&span| self.overlaps(span, &self.members[large])) {
            return;
        }
        self.joined.join(large as u32, small as u32);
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
