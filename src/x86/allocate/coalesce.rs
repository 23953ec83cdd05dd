//! Groups of stretches of code that never overlap, and so can share a register or a slot.

use std::{collections::BTreeMap, ops::Range};

use super::plan::Position;
use crate::{ir::Lists, x86::frequency::rising};

/// From this many members on, a group takes in new ones in batches.
const LARGE_GROUP: usize = 1024;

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

    fn is_root(&self, item: u32) -> bool {
        self.0[item as usize] == item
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
    /// The members that each group began with, in order.
    first_members: Lists<u32, u32>,
    /// All the members, in order, of each group that others have joined, but for its newcomers.
    grown: Vec<Vec<u32>>,
    /// While coalescing, the latest members of each large group, in order. Letting each in at once would move the
    /// whole group each time.
    newcomers: BTreeMap<u32, Vec<u32>>,
}

impl<'a> Groups<'a> {
    /// Begins with sets whose spans are known not to overlap.
    pub fn new(spans: &'a [Range<Position>], sets: &mut UnionFind) -> Self {
        let (mut first_groups, mut count) = (vec![u32::MAX; spans.len()], 0);
        for span in 0..spans.len() {
            let group = &mut first_groups[sets.find(span as u32) as usize];
            *group = count.min(*group);
            count += u32::from(*group == count);
            first_groups[span] = *group;
        }
        let count = count as usize;
        let first_members = Lists::group(count, first_groups.iter().copied().zip(0..));
        let (joined, grown) = (UnionFind::new(count), vec![Vec::new(); count]);
        Groups { spans, first_groups, joined, first_members, grown, newcomers: BTreeMap::new() }
    }

    /// The members of each group.
    pub fn iter(&self) -> impl Iterator<Item = &[u32]> {
        (0..self.grown.len() as u32).filter(|&group| self.joined.is_root(group)).map(|group| self.members(group))
    }

    /// The members of a span's group.
    pub fn around(&mut self, span: u32) -> &[u32] {
        let group = self.group(span);
        self.members(group)
    }

    #[inline]
    fn members(&self, group: u32) -> &[u32] {
        let grown = &self.grown[group as usize];
        if grown.is_empty() { &self.first_members[group] } else { grown }
    }

    fn group(&mut self, span: u32) -> u32 {
        self.joined.find(self.first_groups[span as usize])
    }

    /// Joins the groups of each pair that can share, the heaviest pairs first.
    pub fn coalesce(&mut self, pairs: &[(u32, u32, f32)]) {
        let order = heaviest_first(pairs.iter().zip(0..).map(|(pair, number)| (pair.2, number)));
        order.into_iter().map(|number| pairs[number as usize]).for_each(|(a, b, _)| self.try_join(a, b));
        while let Some(&group) = self.newcomers.keys().next() {
            self.admit_newcomers(group);
        }
    }

    fn try_join(&mut self, a: u32, b: u32) {
        let (a, b) = (self.group(a), self.group(b));
        if a == b {
            return;
        }
        let size = |group| self.members(group).len() + self.newcomers_of(group).len();
        let (small, large) = if size(a) < size(b) { (a, b) } else { (b, a) };
        self.admit_newcomers(small);
        let (members, newcomers) = (self.members(large), self.newcomers_of(large));
        if self.members(small).iter().any(|&span| self.overlaps(span, members) || self.overlaps(span, newcomers)) {
            return;
        }
        self.joined.join(large, small);
        let mut members = std::mem::take(&mut self.grown[large as usize]);
        if members.is_empty() {
            members.reserve(2 * self.members(large).len() + 4);
            members.extend_from_slice(self.members(large));
        }
        if members.len() < LARGE_GROUP {
            merge(&mut members, self.members(small));
        } else {
            let mut newcomers = self.newcomers.remove(&large).unwrap_or_default();
            merge(&mut newcomers, self.members(small));
            if newcomers.len() > members.len().isqrt() {
                merge(&mut members, &newcomers);
            } else {
                self.newcomers.insert(large, newcomers);
            }
        }
        (self.grown[large as usize], self.grown[small as usize]) = (members, Vec::new());
    }

    fn newcomers_of(&self, group: u32) -> &[u32] {
        self.newcomers.get(&group).map_or(&[], Vec::as_slice)
    }

    fn admit_newcomers(&mut self, group: u32) {
        if let Some(newcomers) = self.newcomers.remove(&group) {
            merge(&mut self.grown[group as usize], &newcomers);
        }
    }

    fn overlaps(&self, span: u32, members: &[u32]) -> bool {
        let next = members.partition_point(|&other| other < span);
        let precedes = |a: u32, b: u32| self.spans[a as usize].end <= self.spans[b as usize].start;
        members[..next].last().is_some_and(|&before| !precedes(before, span))
            || members.get(next).is_some_and(|&after| !precedes(span, after))
    }
}

/// Adds sorted numbers to sorted numbers.
fn merge(numbers: &mut Vec<u32>, added: &[u32]) {
    let mut unmoved = numbers.len();
    numbers.resize(unmoved + added.len(), 0);
    for (lower, &number) in added.iter().enumerate().rev() {
        let place = numbers[..unmoved].partition_point(|&other| other < number);
        if place < unmoved {
            numbers.copy_within(place..unmoved, place + lower + 1);
        }
        (numbers[place + lower], unmoved) = (number, place);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_groups_stay_in_order_and_refuse_a_span_that_overlaps_a_newcomer() {
        // The first two spans overlap. The others form two chains, which grow from the end and then meet.
        let last = 3 * LARGE_GROUP as u32 + 1;
        let spans = Vec::from_iter((0..=last).map(|span| span.max(1)..span.max(1) + 1));
        let chains = (1..last - 1).map(|span| (span, span + 2, span as f32));
        let pairs = Vec::from_iter(chains.chain([(0, last, 0.5), (1, 2, 0.25), (0, 2, 0.125)]));

        let mut groups = Groups::new(&spans, &mut UnionFind::new(spans.len()));
        groups.coalesce(&pairs);
        assert_eq!(Vec::from_iter(groups.iter()), [&[0][..], &Vec::from_iter(1..=last)]);
    }
}
