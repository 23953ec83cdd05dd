//! Which runs of bytes in variables are written while others hold a value that is still needed.

use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::{
    analysis::{
        alias::{Address, Base, access_size},
        effects::{arguments, is_simple_access, sort_by_execution},
        outs::Outs,
        variables::{Variables, passed_as},
    },
    ir::{BlockIndex, Cfg, GraphView, Index, Lists, NodeId, Op, Passing, UsageFlags},
    opt::memory::pieces::is_marker,
};

/// One bit for each of the first regions that are copied; the other copies stay as they are.
type Set = u128;
/// If a data-flow problem has not settled after this many sweeps, nothing is merged.
const MAX_SWEEPS: usize = 16;

/// A run of bytes in a Local or behind a parameter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Region {
    pub root: NodeId,
    pub start: i64,
    pub end: i64,
}

impl Region {
    pub fn is_whole(self, graph: &GraphView) -> bool {
        graph.op(self.root) == Op::LOCAL && (self.end - self.start) as u64 == graph.attr(self.root).bits
    }
}

/// The regions that are followed, by number.
#[derive(Default)]
pub struct Regions {
    all: Vec<Region>,
    by_root: HashMap<NodeId, Set>,
}

impl Regions {
    /// Numbers the two ends of a copy, if there is room.
    pub fn admit(&mut self, ends: [Region; 2]) -> bool {
        let new = ends.iter().filter(|&&end| self.exactly(end) == 0).count();
        let has_room = self.all.len() + new <= Set::BITS as usize;
        for end in ends {
            if has_room && self.exactly(end) == 0 {
                *self.by_root.entry(end.root).or_default() |= 1 << self.all.len();
                self.all.push(end);
            }
        }
        has_room
    }

    fn of_root(&self, root: NodeId) -> Set {
        self.by_root.get(&root).copied().unwrap_or(0)
    }

    fn select(&self, among: Set, test: impl Fn(Region) -> bool) -> Set {
        members(among).filter(|&number| test(self.all[number])).fold(0, |set, number| set | 1 << number)
    }

    fn exactly(&self, region: Region) -> Set {
        self.select(self.of_root(region.root), |other| other == region)
    }

    fn covering(&self, part: Region) -> Set {
        self.select(self.of_root(part.root), |region| region.start <= part.start && part.end <= region.end)
    }
}

/// The regions that one address of a node reaches.
#[derive(Clone, Copy, Default)]
struct Reach {
    touched: Set,
    covered: Set,
    /// The region that has just these bytes.
    exact: Set,
}

/// What a node does with the regions.
#[derive(Clone, Copy, Default)]
struct Step {
    reads: Set,
    writes: Set,
    /// Those that it overwrites completely.
    kills: Set,
    /// Those whose lifetime it begins or ends.
    resets: Set,
    /// Those that must stay apart from what it writes.
    apart: Set,
    /// The two ends of a CopyB, which hold one value after it.
    equal: Set,
}

/// The interference graph.
pub struct Interference {
    regions: Regions,
    /// For each region, those that are live where it is written.
    conflicts: Vec<Set>,
}

impl Interference {
    pub fn new(graph: &GraphView, cfg: &Cfg, outs: &Outs, variables: &Variables, regions: Regions) -> Option<Self> {
        let uses = Uses { graph, variables, regions: &regions };
        let mut conflicts = vec![0; regions.all.len()];
        let mut users = Vec::from_iter(outs.live().iter().copied().filter(|&node| uses.is_user(node)));
        // A comparison tells two addresses apart, a load that floats may run at any time, and this marker would stay.
        let is_indirect_marker = |node| is_marker(graph, node) && graph.op(graph.input(node, 1)) != Op::LOCAL;
        for node in users.extract_if(.., |&mut node| graph.memory(node).is_none() || is_indirect_marker(node)) {
            let all = uses.targets(node);
            members(all).for_each(|number| conflicts[number] |= if graph.op(node) == Op::CMP { all } else { !0 });
        }
        sort_by_execution(graph, cfg, outs.live(), &mut users);
        let steps = Vec::from_iter(users.iter().map(|&node| (cfg.index(graph.block(node)), uses.step(node))));
        let steps = Lists::group(cfg.blocks().len(), steps.iter().copied());

        let every = regions.by_root.values().fold(0, |set, more| set | more);
        let outside = regions.select(every, |region| graph.op(region.root) != Op::LOCAL);
        let results = regions.select(outside, |region| {
            graph.header().signature.params[graph.proj_number(region.root) as usize - 1].passing
                == Passing::ResultAddress
        });
        let flow = Flow { graph, cfg, steps, outside, results, borrowed: outside & !results };
        flow.add_conflicts(&mut conflicts)?;
        Some(Interference { regions, conflicts })
    }

    /// Whether a Local may lie at this offset from the start of another variable.
    pub fn allows(&self, graph: &GraphView, local: NodeId, other: NodeId, offset: i64) -> bool {
        let size =
            |root| if graph.op(root) == Op::LOCAL { graph.attr(root).bits.min(1 << 62) as i64 } else { i64::MAX };
        let (start, end) = (offset.max(0), offset.saturating_add(size(local)).min(size(other)));
        if start >= end {
            return true;
        }
        let own = self.regions.covering(Region { root: local, start: start - offset, end: end - offset });
        let theirs = self.regions.covering(Region { root: other, start, end });
        members(own).any(|a| {
            members(theirs).any(|b| {
                let (first, second) = (self.regions.all[a], self.regions.all[b]);
                // A copy between regions of one size makes no conflict, so those must coincide.
                let is_skewed =
                    first.end - first.start == second.end - second.start && first.start + offset != second.start;
                !is_skewed && (self.conflicts[a] >> b | self.conflicts[b] >> a) & 1 == 0
            })
        })
    }
}

struct Uses<'a, 'w> {
    graph: &'a GraphView<'w>,
    variables: &'a Variables,
    regions: &'a Regions,
}

impl Uses<'_, '_> {
    fn target(&self, pointer: NodeId) -> Set {
        self.variables.target(pointer).map_or(0, |variable| self.regions.of_root(variable.root))
    }

    fn targets(&self, node: NodeId) -> Set {
        self.graph.inputs(node).fold(0, |set, input| set | self.target(input))
    }

    fn is_user(&self, node: NodeId) -> bool {
        self.target(node) == 0 && self.targets(node) != 0
    }

    fn reach(&self, access: NodeId, position: usize) -> Reach {
        let pointer = self.graph.input(access, position);
        let (all, size) = (self.target(pointer), access_size(self.graph, access).min(1 << 62) as i64);
        match Address::of(self.graph, pointer) {
            Address { base: Base::Node(root), offset: start } if all != 0 && self.regions.of_root(root) == all => {
                let end = start.saturating_add(size);
                Reach {
                    touched: self.regions.select(all, |region| region.start < end && start < region.end),
                    covered: self.regions.select(all, |region| start <= region.start && region.end <= end),
                    exact: self.regions.exactly(Region { root, start, end }),
                }
            }
            _ => Reach { touched: all, ..Reach::default() },
        }
    }

    fn step(&self, node: NodeId) -> Step {
        let (graph, all) = (self.graph, self.targets(node));
        if is_marker(graph, node) {
            return Step { resets: all, ..Step::default() };
        } else if graph.op(node) == Op::CALL {
            let written = arguments(graph, node).filter(|&(_, param)| passed_as(param).contains(UsageFlags::WRITTEN));
            let writes = written.fold(0, |set, (argument, _)| set | self.target(argument));
            // The callee may compare any two addresses, so `apart` counts even if it writes nothing.
            return Step { reads: all, writes, apart: all, ..Step::default() };
        } else if !is_simple_access(graph, node) {
            return Step { reads: all, writes: all, apart: all, ..Step::default() };
        }
        let to = self.reach(node, 1);
        match graph.op(node) {
            Op::LOAD => Step { reads: to.touched, ..Step::default() },
            Op::COPY_B => {
                let from = self.reach(node, 2);
                let (reads, equal) = (from.touched, to.exact | from.exact);
                Step { reads, writes: to.touched, kills: to.covered, resets: 0, apart: reads | to.touched, equal }
            }
            _ => Step { writes: to.touched, kills: to.covered, ..Step::default() },
        }
    }
}

/// A region holds a needed value where it is both live and may have been written.
struct Flow<'a, 'w> {
    graph: &'a GraphView<'w>,
    cfg: &'a Cfg,
    steps: Lists<BlockIndex, Step>,
    /// The regions behind parameters.
    outside: Set,
    /// Those in the function's result, which the caller reads only if the function returns.
    results: Set,
    /// The others, which the caller may read after any call has thrown.
    borrowed: Set,
}

impl Flow<'_, '_> {
    fn add_conflicts(&self, conflicts: &mut [Set]) -> Option<()> {
        let (live_on_entry, written_on_exit) = (self.liveness()?, self.written()?);
        // A variable that is read before it is set must not move to memory that may not exist.
        let mut unset = live_on_entry[BlockIndex::ENTRY.index()];
        for block in self.cfg.indices() {
            let after = |written: &mut Set, step: &Step| {
                *written = step.written_after(*written);
                Some(*written | self.outside)
            };
            let written: SmallVec<[Set; 8]> =
                self.steps[block].iter().scan(self.written_on_entry(block, &written_on_exit), after).collect();
            let mut live = self.live_on_exit(block, &live_on_entry);
            for (step, written) in self.steps[block].iter().zip(written).rev() {
                let needed = live & written | self.borrowed;
                for number in members(step.writes | step.apart) {
                    let others = step.apart | if step.writes >> number & 1 == 0 { 0 } else { needed };
                    conflicts[number] |= others & !if step.equal >> number & 1 == 0 { 0 } else { step.equal };
                }
                unset |= live & step.resets;
                live = step.live_before(live);
            }
        }
        members(unset).for_each(|number| conflicts[number] |= self.borrowed);
        Some(())
    }

    fn live_on_exit(&self, block: BlockIndex, on_entry: &[Set]) -> Set {
        let returns = matches!(self.graph.op(self.graph.terminator(self.cfg.block(block))), Op::RETURN | Op::TAIL_CALL);
        let successors = self.cfg.successors(block).iter();
        successors.fold(if returns { self.results } else { 0 }, |set, next| set | on_entry[next.index()])
    }

    fn written_on_entry(&self, block: BlockIndex, on_exit: &[Set]) -> Set {
        self.cfg.predecessors(block).iter().fold(0, |set, previous| set | on_exit[previous.index()])
    }

    fn liveness(&self) -> Option<Vec<Set>> {
        self.solve(
            || self.cfg.indices().rev(),
            |block, sets| {
                self.steps[block].iter().rfold(self.live_on_exit(block, sets), |it, step| step.live_before(it))
            },
        )
    }

    fn written(&self) -> Option<Vec<Set>> {
        self.solve(
            || self.cfg.indices(),
            |block, sets| {
                self.steps[block].iter().fold(self.written_on_entry(block, sets), |it, step| step.written_after(it))
            },
        )
    }

    fn solve<Blocks: Iterator<Item = BlockIndex>>(
        &self,
        order: impl Fn() -> Blocks,
        transfer: impl Fn(BlockIndex, &[Set]) -> Set,
    ) -> Option<Vec<Set>> {
        let mut sets = vec![0; self.cfg.blocks().len()];
        for _ in 0..MAX_SWEEPS {
            let mut changed = false;
            for block in order() {
                let set = transfer(block, &sets);
                changed |= std::mem::replace(&mut sets[block.index()], set) != set;
            }
            if !changed {
                return Some(sets);
            }
        }
        None
    }
}

impl Step {
    fn live_before(&self, live: Set) -> Set {
        live & !(self.kills | self.resets) | self.reads
    }

    fn written_after(&self, written: Set) -> Set {
        written & !self.resets | self.writes
    }
}

fn members(mut set: Set) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let number = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        number
    })
}
