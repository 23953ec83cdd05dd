//! Removes loads whose value is known from earlier stores and loads, by a bounded search up the memory chain. Values
//! that arrive on different edges meet in phis, and a load that is missing on just one edge moves there.

use bevy_ecs::system::Res;
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{ALIASES, bytes};
use crate::{
    analysis::{
        alias::{Address, Aliases, Base, Location, Object},
        effects::{always_continues, is_simple_access, sort_by_execution},
        outs::Outs,
        variables::Variables,
    },
    ir::{
        Access, BlockIndex, Cfg, ChangeSet, Dominators, Graph, NewNode, NodeFlags, NodeId, Obstacle, Op, Pass, Reason,
        RewriteKind, system,
    },
};

/// Read-after-write and read-after-read, across blocks.
pub const LOADS: Pass = Pass::new("loads", "Reuses values that were stored or loaded before", || system(loads))
    .requires(ALIASES)
    .only_if(|graph| graph.may_contain(Op::LOAD))
    .makes(ChangeSet::VALUES.union(ChangeSet::CONDITIONS))
    .woken_by(ChangeSet::MEMORY);

const AFTER_WRITE: Reason = Reason::new("read-after-write", RewriteKind::ReadAfterWrite);
const AFTER_READ: Reason = Reason::new("read-after-read", RewriteKind::ReadAfterRead);
const ON_EVERY_EDGE: Reason = Reason::new("read-on-every-edge", RewriteKind::ReadAfterRead);

/// How many memory states one search may look at, and how many of them may be phis.
const MAX_STEPS: u32 = 160;
const MAX_JOINS: usize = 24;
/// How many loads of one address and state are remembered; they are in blocks that do not dominate each other.
const MAX_RIVALS: usize = 3;

/// Where a load's value comes from.
#[derive(Clone, Copy)]
enum Source {
    Loaded(NodeId),
    /// This many bytes into what a Store, Fill or CopyB wrote.
    Written(NodeId, u64),
    Undefined,
    /// An index into the search's joins.
    Join(usize),
    /// An index into the search's choices.
    Choice(usize),
    /// Nowhere yet: a new load from this address, on the edge itself.
    Missing(Address),
}

/// A block that a search has passed, because memory or the address has a phi there, and what it found on each edge.
struct Join {
    block: NodeId,
    address: Address,
    sources: SmallVec<[Source; 4]>,
}

/// What a search has found on its way: the joins, and for an address that is a Mux, its condition and both sources.
#[derive(Default)]
struct Findings {
    joins: Vec<Join>,
    choices: Vec<(NodeId, [Source; 2])>,
}

/// By memory state and address, the loads so far. Some have been replaced by their values, so their blocks are kept too.
type Readers = HashMap<(NodeId, Address), SmallVec<[(BlockIndex, NodeId); 1]>>;

fn loads(mut graph: Graph, cfg: Res<Cfg>, dominators: Res<Dominators>, outs: Res<Outs>, variables: Res<Variables>) {
    let is_candidate = |&node: &NodeId| graph.op(node) == Op::LOAD && graph.memory(node).is_some();
    let mut loads: Vec<NodeId> = outs.live().iter().copied().filter(is_candidate).collect();
    loads.retain(|&load| is_simple_access(&graph, load));
    sort_by_execution(&graph, &cfg, outs.live(), &mut loads);
    let mut readers = Readers::with_capacity(loads.len());
    let (mut found, mut on_edges, first_tries) = (Findings::default(), Vec::new(), loads.len());
    let mut next = 0;
    while let Some(&load) = loads.get(next) {
        next += 1;
        let aliases = Aliases { graph: &graph, variables: &variables };
        let (location, block, memory) = (aliases.location(load), cfg.index(graph.block(load)), graph.input(load, 0));
        found.joins.clear();
        found.choices.clear();
        let (cfg, dominators, found) = (&*cfg, &*dominators, &mut found);
        let mut search = Search {
            aliases,
            cfg,
            dominators,
            readers: &readers,
            load,
            found,
            steps: 0,
            passed_call: false,
            met_choice: false,
        };
        match search.find_any(memory, block, location) {
            Some(source) => replace(&mut graph, load, source, found, &mut on_edges),
            // As in a search for the greatest element, the last trip may have chosen an address that is read further on.
            None if search.met_choice && next <= first_tries => loads.push(load),
            None if search.aliases.graph.reports_misses() => search.report_miss(memory, block, location),
            None => {}
        }
        let rivals = readers.entry((memory, location.address)).or_default();
        if rivals.len() == MAX_RIVALS {
            rivals.remove(0);
        }
        rivals.push((block, load));
    }
    settle_on_edges(&mut graph, &on_edges);
}

struct Search<'a, 'w> {
    aliases: Aliases<'a, 'w>,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    readers: &'a Readers,
    load: NodeId,
    found: &'a mut Findings,
    steps: u32,
    /// Whether something that may not come back lies between here and the load.
    passed_call: bool,
    /// Whether an address that comes round a loop was one of several.
    met_choice: bool,
}

impl Search<'_, '_> {
    /// [`Search::find`], or else that for both addresses that a Mux chooses between.
    fn find_any(&mut self, memory: NodeId, block: BlockIndex, location: Location) -> Option<Source> {
        let (graph, known_joins) = (self.aliases.graph, self.found.joins.len());
        self.find(memory, block, location).or_else(|| {
            let Base::Node(mux) = location.address.base else { return None };
            let condition = graph.unary(mux, Op::MUX).filter(|_| self.steps < MAX_STEPS)?;
            self.found.joins.truncate(known_joins);
            // A new load could only be for one of the two.
            self.passed_call = true;
            let mut arm = |position| self.find_any(memory, block, self.based_on(graph.input(mux, position), location));
            let sources = [arm(1)?, arm(2)?];
            self.found.choices.push((condition, sources));
            Some(Source::Choice(self.found.choices.len() - 1))
        })
    }

    /// Names the write in the way, if the value would be known without it.
    fn report_miss(&self, mut memory: NodeId, block: BlockIndex, location: Location) {
        let (aliases, graph, mut in_the_way) = (self.aliases, self.aliases.graph, None);
        for _ in 0..MAX_STEPS {
            let effect = graph.producer(memory);
            let is_stored = graph.op(effect) == Op::STORE && aliases.location(effect).covers(&location).is_some();
            if is_stored || self.earlier_load(memory, block, location.address).is_some() {
                return in_the_way.into_iter().for_each(|it| graph.missed(self.load, "removed", Obstacle::Effect(it)));
            } else if !graph.has_effect(effect) {
                return;
            }
            in_the_way = in_the_way.or(aliases.may_write(effect, &location).then_some(effect));
            memory = graph.input(effect, 0);
        }
    }

    /// A location with another pointer in place of its base.
    fn based_on(&self, pointer: NodeId, location: Location) -> Location {
        let Aliases { graph, variables } = self.aliases;
        let object =
            if location.object == Object::Unknown { Object::of(graph, variables, pointer) } else { location.object };
        Location { address: Address::of(graph, pointer).plus(location.address.offset), object, ..location }
    }

    /// The block of the phi that a location is based on, if memory has been in this state since before that block.
    fn chosen_since(&self, memory: NodeId, location: &Location) -> Option<NodeId> {
        let (graph, Base::Node(base)) = (self.aliases.graph, location.address.base) else { return None };
        let join = self.cfg.find(graph.block(Some(base).filter(|&base| graph.op(base) == Op::PHI)?))?;
        let home = self.cfg.index(graph.block(memory));
        (home != join && self.dominators.dominates(home, join)).then(|| graph.block(base))
    }

    /// What a location holds in a memory state, as a value that `block` can use.
    fn find(&mut self, mut memory: NodeId, block: BlockIndex, location: Location) -> Option<Source> {
        let graph = self.aliases.graph;
        while self.steps < MAX_STEPS {
            self.steps += 1;
            if let Some(load) = self.earlier_load(memory, block, location.address) {
                return Some(Source::Loaded(load));
            }
            if let Some(join) = self.chosen_since(memory, &location) {
                return self.join(join, |_| memory, location);
            }
            let effect = graph.producer(memory);
            match graph.op(effect) {
                Op::PHI => return self.join(graph.block(effect), |position| graph.input(effect, position), location),
                Op::START => {
                    let is_local = matches!(location.address.base, Base::Node(base) if graph.op(base) == Op::LOCAL);
                    return is_local.then_some(Source::Undefined);
                }
                _ if !graph.has_effect(effect) => return None,
                _ if self.aliases.may_write(effect, &location) => return self.written_by(effect, &location),
                _ => self.passed_call = self.passed_call || !always_continues(graph, effect),
            }
            memory = graph.input(effect, 0);
        }
        None
    }

    fn earlier_load(&self, memory: NodeId, block: BlockIndex, address: Address) -> Option<NodeId> {
        let (graph, wanted) = (self.aliases.graph, self.aliases.graph.mode(self.load));
        let serves = |&&(home, load): &&(BlockIndex, NodeId)| {
            let mode = graph.mode(load);
            graph.resolve(load) != self.load
                && self.dominators.dominates(home, block)
                && mode.bits() >= wanted.bits()
                && bytes::can_extract(mode, wanted)
        };
        self.readers.get(&(memory, address))?.iter().find(serves).map(|&(_, load)| load)
    }

    fn written_by(&self, effect: NodeId, location: &Location) -> Option<Source> {
        let graph = self.aliases.graph;
        if graph.op(effect) == Op::LIFE_START {
            return Some(Source::Undefined);
        }
        let written = is_simple_access(graph, effect).then(|| self.aliases.location(effect))?;
        let is_known = match graph.op(effect) {
            Op::STORE => bytes::can_extract(graph.mode(graph.input(effect, 2)), graph.mode(self.load)),
            Op::FILL => graph.op(graph.input(effect, 2)) == Op::CONST,
            // Reading the original instead pays if the copy is a temporary, which may then go.
            _ => written.object.is_in_frame() && written.object.is_private() && self.found.joins.is_empty(),
        };
        written.covers(location).filter(|_| is_known).map(|offset| Source::Written(effect, offset))
    }

    fn join(&mut self, node: NodeId, memory_on: impl Fn(usize) -> NodeId, location: Location) -> Option<Source> {
        let graph = self.aliases.graph;
        if let Some(index) = self.found.joins.iter().position(|join| join.block == node) {
            return (self.found.joins[index].address == location.address).then_some(Source::Join(index));
        }
        let (block, index) = (self.cfg.index(node), self.found.joins.len());
        if index == MAX_JOINS {
            return None;
        }
        let is_sure_to_run = graph.block(self.load) == node && !self.passed_call;
        let mut may_miss = index == 0 && graph.input_count(node) > 1 && is_sure_to_run;
        self.found.joins.push(Join { block: node, address: location.address, sources: SmallVec::new() });
        for (position, &from) in self.cfg.predecessors(block).iter().enumerate() {
            let brought = self.across(block, position, location)?;
            let is_choice =
                matches!(brought.address.base, Base::Node(base) if matches!(graph.op(base), Op::PHI | Op::MUX));
            self.met_choice |= from >= block && is_choice && brought.address.base != location.address.base;
            let known_joins = self.found.joins.len();
            let source = self.find_any(memory_on(position), from, brought).or_else(|| {
                self.found.joins.truncate(known_joins);
                let is_plain_edge = matches!(graph.op(graph.terminator(self.cfg.block(from))), Op::JMP | Op::COND);
                (std::mem::take(&mut may_miss) && from < block && is_plain_edge)
                    .then_some(Source::Missing(brought.address))
            })?;
            self.found.joins[index].sources.push(source);
        }
        Some(Source::Join(index))
    }

    /// A location as it is known on one edge into a block.
    fn across(&self, block: BlockIndex, position: usize, location: Location) -> Option<Location> {
        let (graph, Base::Node(base)) = (self.aliases.graph, location.address.base) else { return Some(location) };
        if graph.op(base) == Op::PHI && graph.block(base) == self.cfg.block(block) {
            return Some(self.based_on(graph.input(base, position), location));
        }
        self.precedes(base, block, &mut 12).then_some(location)
    }

    /// Whether a value can be computed before a block begins.
    fn precedes(&self, value: NodeId, block: BlockIndex, budget: &mut u32) -> bool {
        let graph = self.aliases.graph;
        if graph.is_pinned(graph.producer(value)) {
            let home = self.cfg.index(graph.block(value));
            return home != block && self.dominators.dominates(home, block);
        }
        *budget = budget.saturating_sub(1);
        *budget > 0 && graph.inputs(value).all(|input| self.precedes(input, block, budget))
    }
}

/// A new load that belongs on one edge into a block.
struct OnEdge {
    load: NodeId,
    edge: NodeId,
}

fn replace(graph: &mut Graph, load: NodeId, source: Source, found: &Findings, on_edges: &mut Vec<OnEdge>) {
    let reason = match source {
        Source::Loaded(_) => AFTER_READ,
        Source::Join(_) | Source::Choice(_) => ON_EVERY_EDGE,
        _ => AFTER_WRITE,
    };
    if !graph.allows(reason) {
        return;
    }
    graph.move_to(load);
    let phis: SmallVec<[NodeId; 4]> =
        found.joins.iter().map(|join| graph.phi(join.block, graph.mode(load), &[])).collect();
    for (join, &phi) in found.joins.iter().zip(&phis) {
        for (position, &source) in join.sources.iter().enumerate() {
            let edge = graph.input(graph.block(phi), position);
            graph.move_to(graph.producer(edge));
            let value = materialize(graph, load, source, found, &phis, graph.input(graph.producer(edge), 0));
            on_edges.extend(matches!(source, Source::Missing(_)).then_some(OnEdge { load: value, edge }));
            graph.push_input(phi, value);
        }
    }
    graph.move_to(load);
    let value = materialize(graph, load, source, found, &phis, graph.input(load, 0));
    graph.replace(load, value);
    // Later searches compare addresses by node, so a phi that only passes a pointer on must go now.
    for &phi in phis.iter().rev().chain(&phis) {
        let mut others = graph.inputs(phi).filter(|&input| input != phi);
        let only = others.next().filter(|&first| others.all(|input| input == first));
        drop(others);
        only.into_iter().for_each(|only| graph.replace(phi, only));
    }
}

fn materialize(
    graph: &mut Graph,
    load: NodeId,
    source: Source,
    found: &Findings,
    phis: &[NodeId],
    memory: NodeId,
) -> NodeId {
    let (mode, attr) = (graph.mode(load), graph.attr(load));
    match source {
        Source::Loaded(earlier) => {
            let value = graph.resolve(earlier);
            if graph.op(value) == Op::LOAD {
                graph.set_flags(value, graph.flags(value) & graph.flags(load) & NodeFlags::NON_NULL);
            }
            bytes::extract(graph, value, 0, mode)
        }
        Source::Written(effect, offset) => match graph.op(effect) {
            Op::STORE => bytes::extract(graph, graph.input(effect, 2), offset, mode),
            Op::FILL => bytes::repeat(graph, graph.input(effect, 2), mode),
            _ => {
                graph.move_to(effect);
                let from = graph.offset(graph.input(effect, 2), offset as i64);
                let access = Access::aligned(graph.attr(effect).access().align).at_offset(offset);
                graph.load(graph.input(effect, 0), from, mode, access).1
            }
        },
        Source::Undefined => graph.undef(mode),
        Source::Join(index) => phis[index],
        Source::Choice(index) => {
            let (condition, sources) = found.choices[index];
            let [if_true, if_false] = sources.map(|source| materialize(graph, load, source, found, phis, memory));
            graph.mux(condition, if_true, if_false)
        }
        Source::Missing(address) => {
            let address = address.build(graph);
            graph.create(NewNode::new(Op::LOAD, mode, &[memory, address]).attr(attr))
        }
    }
}

/// Gives the new loads on edges out of forks blocks of their own. That waits until the last search is over.
fn settle_on_edges(graph: &mut Graph, on_edges: &[OnEdge]) {
    for &OnEdge { load, edge } in on_edges {
        if graph.op(edge) == Op::JMP {
            continue;
        }
        let mut block = graph.target(edge).expect("the edge enters a join");
        if graph.input_count(block) > 1 {
            block = graph.split_edge(block, graph.edge_position(edge).expect("the edge enters a join"));
        }
        graph.set_block(load, block);
    }
}
