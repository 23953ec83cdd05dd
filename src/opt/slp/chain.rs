//! A run of stores in one block, with the loads between them, and how far each may move.

use smallvec::SmallVec;

use crate::{
    analysis::{
        alias::{Address, Aliases, Location, access_mode},
        outs::Outs,
    },
    ir::{NodeId, Op},
};

/// Runs with more loads are left alone, which keeps the search linear.
const MAX_LOADS: usize = 256;

/// A load, which comes after this many of the run's stores.
#[derive(Clone, Copy)]
pub struct Read {
    pub load: NodeId,
    pub after: usize,
    pub location: Location,
}

pub struct Chain {
    /// Each with what it writes, unless another has taken that over.
    stores: Vec<(NodeId, Option<Location>)>,
    pub reads: Vec<Read>,
    /// The positions of stores of one mode to adjacent elements, by address.
    pub rows: Vec<SmallVec<[usize; 4]>>,
    /// The blocks of the loop around it, if that is small.
    pub loop_blocks: SmallVec<[NodeId; 4]>,
}

impl Chain {
    /// The chain of some stores that follow one another, if any of them are adjacent in memory.
    pub fn of(aliases: Aliases, outs: &Outs, stores: &[NodeId]) -> Option<Chain> {
        let (graph, _) = (aliases.graph, stores.get(1)?);
        let mut kinds = Vec::new();
        let key = |(position, &store): (usize, &NodeId)| {
            let (address, mode) = (Address::of(graph, graph.input(store, 1)), access_mode(graph, store));
            let kind = (address.base, crate::opt::vector_costs::lane_for(mode)?);
            let number = kinds.iter().position(|&known| known == kind).unwrap_or_else(|| {
                kinds.push(kind);
                kinds.len() - 1
            });
            Some((number, address.offset, position, i64::from(mode.bytes())))
        };
        let mut keys: Vec<(usize, i64, usize, i64)> = stores.iter().enumerate().filter_map(key).collect();
        keys.sort_unstable();
        let rows = keys.chunk_by(|low, high| low.0 == high.0 && low.1.checked_add(low.3) == Some(high.1));
        let rows: Vec<_> = rows.filter(|row| row.len() > 1).map(|row| row.iter().map(|key| key.2).collect()).collect();
        rows.first()?;

        let states = [graph.input(stores[0], 0)].into_iter().chain(stores.iter().copied());
        let mut reads = Vec::new();
        for (after, state) in states.enumerate().take(stores.len()) {
            // No store moves past the loads before the first one, so those need not all be listed.
            (after == 0 || outs.users(state).nth(MAX_LOADS).is_none()).then_some(())?;
            let is_load = |&user: &NodeId| graph.op(user) == Op::LOAD && graph.block(user) == graph.block(stores[0]);
            let loads = outs.users(state).take(MAX_LOADS).filter(is_load);
            reads.extend(loads.map(|load| Read { load, after, location: aliases.location(load) }));
        }
        let stores = stores.iter().map(|&store| (store, Some(aliases.location(store)))).collect();
        (reads.len() <= MAX_LOADS).then_some(Chain { stores, reads, rows, loop_blocks: SmallVec::new() })
    }

    pub fn store(&self, position: usize) -> NodeId {
        self.stores[position].0
    }

    fn writes(&self, positions: std::ops::Range<usize>) -> impl Iterator<Item = &Location> {
        self.stores[positions].iter().filter_map(|store| store.1.as_ref())
    }

    /// Whether each of some stores may wait for the last of them.
    pub fn can_sink(&self, aliases: Aliases, group: &[usize]) -> bool {
        let last = group.iter().copied().max().unwrap_or(0);
        group.iter().all(|&position| {
            let Some(own) = self.stores[position].1 else { return false };
            let mut passed = self.reads.iter().filter(|read| (position + 1..=last).contains(&read.after));
            self.writes(position + 1..last + 1).all(|later| !aliases.overlap(&own.of_any_type(), later))
                && passed.all(|read| !aliases.overlap(&own, &read.location))
        })
    }

    /// The first of some loads, if the others may be made along with it.
    pub fn can_hoist(&self, aliases: Aliases, loads: &[NodeId]) -> Option<Read> {
        let reads = loads.iter().map(|&load| self.reads.iter().find(|read| read.load == load));
        let reads: SmallVec<[&Read; 8]> = reads.collect::<Option<_>>()?;
        let first = **reads.iter().min_by_key(|read| read.after)?;
        let is_free =
            |read: &&Read| self.writes(first.after..read.after).all(|it| !aliases.overlap(it, &read.location));
        reads.iter().all(is_free).then_some(first)
    }

    /// Notes that the last store of a group, which is listed by address, now writes for all of them.
    pub fn merge_stores(&mut self, group: &[usize]) {
        let whole =
            self.stores[group[0]].1.map(|it| Location { size: it.size * group.len() as u64, ..it.of_any_type() });
        group.iter().for_each(|&position| self.stores[position].1 = None);
        self.stores[group.iter().copied().max().unwrap_or(0)].1 = whole;
    }
}
