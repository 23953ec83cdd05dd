//! Jump threading, after Mueller and Whalley, "Avoiding Conditional Branches by Code Replication" (1995). An edge that
//! settles the branch at the end of its target gets a copy of that block, without the branch.

mod decide;

use bevy_ecs::system::Res;
use smallvec::SmallVec;

use self::decide::{Arrival, Route};
use super::branches::edge_of;
use crate::ir::{
    Attributes, BlockIndex, Cfg, ChangeSet, Dominators, Graph, GraphView, Lists, Mode, NodeId, NodeMap, NodeSet, Op,
    OpFlags, Pass, PassOption, Reason, RewriteKind, Ssa, State, Use, latest_places, system,
};

const BLOCK_SIZE: PassOption =
    PassOption { name: "block-size", default: 8, summary: "The most instructions that a copied block may have" };

/// Loop headers are left alone, since a jump past one would give its loop a second entry.
pub const THREAD_JUMPS: Pass =
    Pass::new("thread-jumps", "Leads edges past the branches that they decide", || system(thread_jumps))
        .requires(State::CONSISTENT_DOMINANCE)
        .options(&[BLOCK_SIZE])
        .only_if(|graph| graph.may_contain(Op::COND) || graph.may_contain(Op::SWITCH))
        .makes(ChangeSet::VALUES.union(ChangeSet::MEMORY).union(ChangeSet::CONDITIONS))
        .woken_by(ChangeSet::CONDITIONS);

const THREAD: Reason = Reason::new("thread-jump", RewriteKind::IfSimplify);

/// All the copies of one block together may be this many times the largest size.
const COPIES_AT_FULL_SIZE: usize = 3;

fn thread_jumps(mut graph: Graph, cfg: Res<Cfg>, dominators: Res<Dominators>) {
    let joins = cfg.indices().filter(|&index| !cfg.is_header(index));
    let joins: Vec<_> = joins.skip_while(|&index| routes(&graph, cfg.block(index)).is_empty()).collect();
    if joins.is_empty() {
        return;
    }
    let contents = settle_nodes(&mut graph, &cfg, &dominators);
    graph.build_use_lists(&cfg);
    let (limit, most_nodes) = (graph.option(&BLOCK_SIZE).max(0) as usize, 1000 + 2 * graph.id_count());
    let limit = if graph.header().attributes.contains(Attributes::OPTIMIZE_SIZE) { limit / 4 } else { limit };
    let mut threader = Threader { graph: &mut graph, own: NodeSet::default(), copies: NodeMap::default() };
    for index in joins {
        let routes = routes(threader.graph, cfg.block(index));
        if !routes.is_empty() && threader.graph.id_count() < most_nodes {
            threader.thread(cfg.block(index), &contents[index], &routes, limit);
        }
    }
    graph.set_state(graph.state() - State::CONSISTENT_OUT_EDGES);
}

/// The positions of a block's edges that gain from a copy, sorted by what they gain.
fn routes(graph: &GraphView, block: NodeId) -> Vec<(Route, usize)> {
    if graph.input_count(block) < 2 || !matches!(graph.op(graph.terminator(block)), Op::COND | Op::SWITCH) {
        return Vec::new();
    }
    let route = |position| Some((Arrival { graph, block, position }.route()?, position));
    let mut routes: Vec<_> = (0..graph.input_count(block)).filter_map(route).collect();
    routes.sort_unstable();
    routes
}

/// Puts each floating node in the last block that dominates its uses, and lists each block's nodes, operands first.
fn settle_nodes(graph: &mut Graph, cfg: &Cfg, dominators: &Dominators) -> Lists<BlockIndex, NodeId> {
    let mut live = graph.live_nodes_dropping_phis(cfg);
    let places = latest_places(graph, cfg, dominators, &live);
    live.retain(|&node| {
        graph.op(node) != Op::PHI && graph.mode(node) != Mode::Control && !graph.has(node, OpFlags::CFOPCODE)
    });
    for &node in &live {
        if !graph.is_pinned(node) {
            graph.set_block(node, cfg.block(places[node]));
        }
    }
    Lists::group(cfg.blocks().len(), live.iter().map(|&node| (places[node], node)))
}

struct Threader<'a, 'w> {
    graph: &'a mut Graph<'w>,
    /// The nodes of the block at hand that have to be copied.
    own: NodeSet,
    /// What each of them is in the copy that is being made.
    copies: NodeMap<Option<NodeId>>,
}

/// A copy of a block, with its version of each phi and node.
struct Version {
    block: NodeId,
    values: Vec<NodeId>,
}

impl Threader<'_, '_> {
    fn thread(&mut self, block: NodeId, contents: &[NodeId], routes: &[(Route, usize)], limit: usize) {
        let values = self.own_values(block, contents);
        values.iter().for_each(|&value| _ = self.own.remove(value));
        let mut groups: Vec<&[(Route, usize)]> = routes.chunk_by(|a, b| a.0 == b.0).collect();
        let edges = (0..self.graph.input_count(block)).filter_map(|position| self.graph.predecessor(block, position));
        // If every edge has a route, the block itself serves the last group.
        let last = if edges.count() == routes.len() { groups.pop().map(|group| group[0].0) } else { None };
        let fits = |size: usize| size <= limit && size * groups.len() <= limit * COPIES_AT_FULL_SIZE;
        if !(groups.is_empty() || self.size(block, &values).is_some_and(fits)) || !self.graph.allows(THREAD) {
            return;
        }
        let versions: Vec<Version> = groups.iter().map(|group| self.copy(block, &values, group)).collect();
        let mut stays = vec![true; self.graph.input_count(block)];
        groups.iter().copied().flatten().for_each(|&(_, position)| stays[position] = false);
        // Only the repair gives the copies' values their users.
        let kept = self.graph.hold(versions.iter().flat_map(|version| &version.values).copied());
        self.graph.retain_edges(block, |position| stays[position]);
        self.repair(block, &values, &versions);
        self.graph.release(kept);
        if let Some(Route::Decided(number)) = last
            && let Some(edge) = edge_of(self.graph, self.graph.terminator(block), number)
        {
            self.graph.always_take(edge);
        }
    }

    /// The block's phis, its pinned nodes, and the floating ones that depend on those.
    fn own_values(&mut self, block: NodeId, contents: &[NodeId]) -> Vec<NodeId> {
        let graph = &*self.graph;
        let mut values = Vec::new();
        for node in graph.phis(block).chain(contents.iter().copied()) {
            let is_own = graph.is_pinned(node) || graph.inputs(node).any(|input| self.own.contains(input));
            if is_own && graph.uses(node).next().is_some() {
                self.own.insert(node);
                values.push(node);
            }
        }
        values
    }

    /// Roughly how many instructions a copy has, if one may be made.
    fn size(&self, block: NodeId, values: &[NodeId]) -> Option<usize> {
        let graph = &*self.graph;
        let selector = graph.operand(graph.terminator(block), 0);
        let size = |&node: &NodeId| match graph.op(node) {
            Op::FREEZE | Op::ASM | Op::SET_JUMP | Op::ALLOCA => None,
            Op::PHI | Op::PROJ | Op::LIFE_START | Op::LIFE_END | Op::OFFSET | Op::CONV | Op::CONFIRM => Some(0),
            Op::CALL => Some(graph.input_count(node)),
            _ => Some(usize::from(node != selector)),
        };
        values.iter().map(size).sum()
    }

    fn copy_of(&self, value: NodeId) -> NodeId {
        self.copies[value].unwrap_or(value)
    }

    fn copy(&mut self, block: NodeId, values: &[NodeId], group: &[(Route, usize)]) -> Version {
        let on_edges = |graph: &GraphView, node| -> SmallVec<[NodeId; 6]> {
            group.iter().map(|&(_, position)| graph.input(node, position)).collect()
        };
        self.graph.move_to(block);
        let copy = self.graph.new_block(&on_edges(self.graph, block));
        for &value in values {
            self.copies[value] = Some(if self.graph.op(value) == Op::PHI {
                match &on_edges(self.graph, value)[..] {
                    [first, rest @ ..] if rest.iter().all(|other| other == first) => *first,
                    inputs => self.graph.phi(copy, self.graph.mode(value), inputs),
                }
            } else {
                self.copy_node(value, copy)
            });
        }
        self.end_copy(block, copy, group[0].0);
        Version { block: copy, values: values.iter().filter_map(|&value| self.copies[value].take()).collect() }
    }

    /// It runs no rules, which might answer with a node of another block.
    fn copy_node(&mut self, node: NodeId, block: NodeId) -> NodeId {
        let inputs: SmallVec<[NodeId; 6]> = self.graph.inputs(node).map(|input| self.copy_of(input)).collect();
        self.graph.move_to(node);
        self.graph.cursor.block = block;
        self.graph.create(self.graph.describe(node, &inputs))
    }

    fn end_copy(&mut self, block: NodeId, copy: NodeId, route: Route) {
        let fork = self.graph.terminator(block);
        let mut edges: SmallVec<[(u32, NodeId); 2]> = SmallVec::new();
        if let Route::Decided(number) = route {
            self.graph.move_to(fork);
            self.graph.cursor.block = copy;
            edges.push((number, self.graph.jump(self.copy_of(self.graph.input(fork, 0)))));
        } else {
            let cond = self.copy_node(fork, copy);
            edges.extend([0, 1].map(|number| (number, self.graph.new_proj(cond, number, Mode::Control))));
        }
        for (number, new_edge) in edges {
            let Some(old_edge) = edge_of(self.graph, fork, number) else { continue };
            let Some((target, position)) = self.graph.target(old_edge).zip(self.graph.edge_position(old_edge)) else {
                continue;
            };
            let copies = &self.copies;
            self.graph.add_edge_to(target, new_edge, |graph, phi| {
                let value = graph.input(phi, position);
                copies[value].unwrap_or(value)
            });
        }
    }

    /// Makes each use outside the block read whichever version reaches it.
    fn repair(&mut self, block: NodeId, values: &[NodeId], versions: &[Version]) {
        let graph = &mut *self.graph;
        if versions.is_empty() {
            return;
        }
        let (mut ssa, mut variables) = (Ssa::default(), SmallVec::<[_; 8]>::new());
        let assignments = graph.copied_assignments(values);
        for (index, &value) in values.iter().enumerate() {
            let outside: Vec<(Use, NodeId)> = (graph.uses(value))
                .filter_map(|used| Some((used, graph.block_of_use(used).filter(|&place| place != block)?)))
                .collect();
            if outside.is_empty() {
                continue;
            }
            let variable = ssa.variable(graph.mode(value));
            variables.push((value, variable));
            ssa.write(variable, block, value);
            versions.iter().for_each(|version| ssa.write(variable, version.block, version.values[index]));
            for (Use { user, position }, place) in outside {
                let reaching = ssa.read(graph, variable, place);
                graph.set_input(user, position, reaching);
            }
        }
        graph.repair_assignments(
            assignments,
            |place| place,
            |graph, place, value| {
                let Some(index) = values.iter().position(|&own| own == value) else { return Some(value) };
                let in_copy =
                    versions.iter().find(|version| version.block == place).map(|version| version.values[index]);
                let variable = variables.iter().find(|&&(own, _)| own == value).map(|&(_, variable)| variable);
                (place == block).then_some(value).or(in_copy).or_else(|| ssa.known_value(graph, variable?, place))
            },
        );
        ssa.finish(graph);
    }
}
