//! Groups of stretches of code that never overlap, and so can share a register or a slot.

use std::ops::Range;

use super::plan::Position;
use crate::{ir::Lists, x86::frequency::rising};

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
    /// All the members, in order, of each group that others have joined.
    grown: Vec<Vec<u32>>,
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
        Groups { spans, first_groups, joined: UnionFind::new(count), first_members, grown: vec![Vec::new(); count] }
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
    }

    fn try_join(&mut self, a: u32, b: u32) {
        let (a, b) = (self.group(a), self.group(b));
        let (small, large) = if self.members(a).len() < self.members(b).len() { (a, b) } else { (b, a) };
        if a == b || self.members(small).iter().any(|&span| self.overlaps(span, self.members(large))) {
            return;
        }
        self.joined.join(large, small);
        let mut members = std::mem::take(&mut self.grown[large as usize]);
        if members.is_empty() {
            members.reserve(2 * self.members(large).len() + 4);
            members.extend_from_slice(self.members(large));
        }
        merge(&mut members, self.members(small));
        (self.grown[large as usize], self.grown[small as usize]) = (members, Vec::new());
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
