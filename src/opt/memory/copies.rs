//! Makes one stack variable of two that a CopyB connects, if they never hold different values that are both needed.
//! This is Chaitin's coalescing ("Register Allocation via Coloring", 1981), on memory instead of registers.

use bevy_ecs::system::Res;
use smallvec::SmallVec;

use super::{ALIASES, pieces::is_marker};
use crate::{
    analysis::{
        alias::{Address, Base, access_size},
        effects::{is_simple_access, sort_by_execution},
        outs::Outs,
        variables::Variables,
    },
    ir::{
        Attr, Attributes, BlockIndex, Cfg, Graph, GraphView, Index, Lists, NodeId, Op, Pass, Reason, RewriteKind,
        system,
    },
};

/// A merged variable may be written as one type and read as another, so this runs after every pass that uses type-based
/// alias analysis.
pub const MERGE_COPIES: Pass =
    Pass::new("merge-copies", "Merges stack variables that are copies of each other", || system(merge_copies))
        .requires(ALIASES)
        .only_if(|graph| {
            graph.may_contain(Op::COPY_B)
                && graph.any_node(|node| copied_locals(graph, node).is_some())
                && !graph.may_contain(Op::SET_JUMP)
                && !graph.header().attributes.contains(Attributes::CALLS_RETURNS_TWICE)
        });

const MERGE: Reason = Reason::new("merge-copy", RewriteKind::WriteAfterRead);

/// One bit for each of the first variables that are copied; the rest stay as they are.
type Set = u128;
/// If liveness has not settled after this many sweeps, nothing is merged.
const MAX_SWEEPS: usize = 16;

/// What a node does with the variables.
#[derive(Clone, Copy, Default)]
struct Step {
    reads: Set,
    writes: Set,
    /// The variables that it kills: overwrites completely, or ends the lifetime of.
    ends: Set,
    /// Those that must stay apart from each other.
    apart: Set,
    /// Whether what it writes equals what it reads.
    is_copy: bool,
}

/// The target and source of a CopyB of all of one Local to all of another.
fn copied_locals(graph: &GraphView, node: NodeId) -> Option<[NodeId; 2]> {
    let ends = graph.binary(node, Op::COPY_B)?;
    let is_whole = |end| graph.op(end) == Op::LOCAL && graph.attr(end).bits == graph.attr(node).bits;
    (is_whole(ends.left) && is_whole(ends.right)).then_some([ends.left, ends.right])
}

fn merge_copies(mut graph: Graph, cfg: Res<Cfg>, outs: Res<Outs>, variables: Res<Variables>) {
    let mut candidates = Candidates { graph: &graph, variables: &variables, locals: Default::default() };
    let copies: Vec<_> = outs.live().iter().filter_map(|&node| Some((node, candidates.admit(node)?))).collect();
    if copies.is_empty() {
        return;
    }
    let mut users: Vec<NodeId> = outs.live().iter().copied().filter(|&node| candidates.is_user(node)).collect();
    let Some(conflicts) = candidates.conflicts(&cfg, &outs, &mut users) else { return };
    let locals: Vec<NodeId> = candidates.locals.into_iter().collect();
    let merged = coalesce(&mut graph, &locals, conflicts, &copies);
    // The lifetimes of the parts say nothing about the whole.
    for node in users {
        if is_marker(&graph, node) && merged.contains(&graph.input(node, 1)) {
            graph.replace(node, graph.input(node, 0));
        }
    }
}

struct Candidates<'a, 'w> {
    graph: &'a GraphView<'w>,
    variables: &'a Variables,
    locals: indexmap::IndexSet<NodeId, hashbrown::DefaultHashBuilder>,
}

impl Candidates<'_, '_> {
    /// Numbers the two ends of a copy, if all their uses are known.
    fn admit(&mut self, node: NodeId) -> Option<[usize; 2]> {
        let ends = copied_locals(self.graph, node).filter(|_| is_simple_access(self.graph, node))?;
        let is_private = |&end: &NodeId| self.variables.target(end).is_some_and(|variable| !variable.escapes());
        let new = ends.iter().filter(|&end| !self.locals.contains(end)).count();
        (ends.iter().all(is_private) && self.locals.len() + new <= Set::BITS as usize)
            .then(|| ends.map(|end| self.locals.insert_full(end).0))
    }

    fn target(&self, pointer: NodeId) -> Set {
        let number = self.variables.target(pointer).and_then(|variable| self.locals.get_index_of(&variable.root));
        number.map_or(0, |number| 1 << number)
    }

    fn targets(&self, node: NodeId) -> Set {
        self.graph.inputs(node).fold(0, |set, input| set | self.target(input))
    }

    fn is_user(&self, node: NodeId) -> bool {
        self.target(node) == 0 && self.targets(node) != 0
    }

    fn step(&self, node: NodeId) -> Step {
        let (graph, all) = (self.graph, self.targets(node));
        if is_marker(graph, node) {
            return Step { ends: all, ..Step::default() };
        } else if !is_simple_access(graph, node) {
            return Step { reads: all, writes: all, apart: all, ..Step::default() };
        } else if graph.op(node) == Op::LOAD {
            return Step { reads: all, ..Step::default() };
        }
        let (writes, reads) = (self.target(graph.input(node, 1)), self.target(graph.input(node, 2)));
        let is_whole = matches!(Address::of(graph, graph.input(node, 1)), Address { base: Base::Node(base), offset: 0 }
            if graph.op(base) == Op::LOCAL && graph.attr(base).bits == access_size(graph, node));
        let is_copy = copied_locals(graph, node).is_some();
        Step { reads, writes, ends: if is_whole { writes } else { 0 }, apart: if is_copy { 0 } else { all }, is_copy }
    }

    /// The interference graph: for each variable, those that are live where it is written.
    fn conflicts(&self, cfg: &Cfg, outs: &Outs, users: &mut Vec<NodeId>) -> Option<Vec<Set>> {
        let (graph, mut conflicts) = (self.graph, vec![0; self.locals.len()]);
        // A comparison tells two addresses apart, a load that floats may run at any time, and this marker would stay.
        let is_indirect_marker = |node| is_marker(graph, node) && graph.op(graph.input(node, 1)) != Op::LOCAL;
        for node in users.extract_if(.., |&mut node| graph.memory(node).is_none() || is_indirect_marker(node)) {
            let all = self.targets(node);
            members(all).for_each(|number| conflicts[number] |= if graph.op(node) == Op::CMP { all } else { !0 });
        }
        sort_by_execution(graph, cfg, outs.live(), users);
        let steps: Vec<_> = users.iter().map(|&node| (cfg.index(graph.block(node)), self.step(node))).collect();
        let steps: Lists<BlockIndex, Step> = Lists::group(cfg.blocks().len(), steps.iter().copied());
        let mut on_entry: Vec<Set> = vec![0; cfg.blocks().len()];
        for _ in 0..MAX_SWEEPS {
            let mut changed = false;
            for block in cfg.indices().rev() {
                let mut live = cfg.successors(block).iter().fold(0, |set, next| set | on_entry[next.index()]);
                for step in steps[block].iter().rev() {
                    let others = step.apart | live & !if step.is_copy { step.reads } else { 0 };
                    members(step.writes).for_each(|number| conflicts[number] |= others);
                    live = live & !step.ends | step.reads;
                }
                changed |= std::mem::replace(&mut on_entry[block.index()], live) != live;
            }
            if !changed {
                return Some(conflicts);
            }
        }
        None
    }
}

fn members(mut set: Set) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let number = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        number
    })
}

/// Merges the ends of each copy that allows it, and returns the variables that now stand for several.
fn coalesce(
    graph: &mut Graph,
    locals: &[NodeId],
    conflicts: Vec<Set>,
    copies: &[(NodeId, [usize; 2])],
) -> SmallVec<[NodeId; 8]> {
    let mut groups: Vec<Set> = (0..locals.len()).map(|number| 1 << number).collect();
    let disturbs = |group: Set, other: Set| members(group).any(|number| conflicts[number] & other != 0);
    for &(copy, [to, from]) in copies {
        let (target, source) = (groups[to], groups[from]);
        if target != source && (disturbs(target, source) || disturbs(source, target)) || !graph.allows(MERGE) {
            continue;
        }
        graph.replace(copy, graph.input(copy, 0));
        if target != source {
            let (gone, kept) = (graph.resolve(locals[to]), graph.resolve(locals[from]));
            graph
                .set_attr(kept, Attr { extra: graph.attr(kept).extra.max(graph.attr(gone).extra), ..graph.attr(kept) });
            graph.set_flags(kept, graph.flags(kept) | graph.flags(gone));
            graph.replace(gone, kept);
            members(target | source).for_each(|number| groups[number] = target | source);
        }
    }
    let merged =
        locals.iter().zip(groups).filter(|&(&local, group)| !group.is_power_of_two() && graph.resolve(local) == local);
    merged.map(|(&local, _)| local).collect()
}
