//! Splitting a corpus into shares of about equal size, the same way on every machine.

use std::{cmp::Reverse, collections::BinaryHeap, num::NonZeroU32, str::FromStr};

/// One of `count` shares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: u32,
    count: NonZeroU32,
}

impl Shard {
    /// Share `count` is share 0, so shares may be counted from 0 or from 1.
    pub fn new(index: u32, count: NonZeroU32) -> Option<Shard> {
        (index <= count.get()).then_some(Shard { index: index % count, count })
    }

    /// Every one of so many shares.
    pub fn all(count: NonZeroU32) -> impl Iterator<Item = Shard> {
        (0..count.get()).map(move |index| Shard { index, count })
    }

    /// Counted from 0.
    pub fn index(self) -> u32 {
        self.index
    }

    /// For each size, whether it falls to this share. The largest goes first, each to the lightest share so far
    /// (Graham's longest-processing-time rule).
    pub fn takes(self, sizes: &[u64]) -> Vec<bool> {
        let mut order = Vec::from_iter(0..sizes.len());
        order.sort_by_key(|&index| Reverse(sizes[index]));
        let mut loads: BinaryHeap<_> =
            (0..self.count.get()).take(sizes.len()).map(|share| Reverse((0, share))).collect();
        let mut taken = vec![false; sizes.len()];
        for index in order {
            let mut lightest = loads.peek_mut().expect("there is a share");
            let Reverse((load, share)) = &mut *lightest;
            *load += sizes[index].max(1);
            taken[index] = *share == self.index;
        }
        taken
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Shard, Self::Err> {
        let shard =
            text.split_once('/').and_then(|(index, count)| Shard::new(index.parse().ok()?, count.parse().ok()?));
        shard.ok_or("expected I/N, where I is at most N")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn shares_are_disjoint_complete_and_balanced(sizes in prop::collection::vec(1..1000_u64, 0..40), count in 1..6_u32) {
            let shares: Vec<_> = (1..=count).map(|index| format!("{index}/{count}").parse::<Shard>().unwrap().takes(&sizes)).collect();
            for unit in 0..sizes.len() {
                prop_assert_eq!(shares.iter().filter(|share| share[unit]).count(), 1);
            }
            let load = |share: &Vec<bool>| sizes.iter().zip(share).filter(|it| *it.1).map(|it| it.0).sum::<u64>();
            let spread = shares.iter().map(load).max().unwrap() - shares.iter().map(load).min().unwrap();
            prop_assert!(spread <= sizes.iter().copied().max().unwrap_or(0));
        }
    }
}
