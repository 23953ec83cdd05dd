//! Finding the live nodes, in an order that depends on structure alone.

use super::{Cfg, Event, Graph, GraphView, Index, Mode, NodeId, NodeSet, Op, Placement};

/// The latest walk. Most passes change nothing, and leave it to the next.
#[derive(Default)]
pub(super) struct LastWalk {
    of: Option<Version>,
    order: Vec<NodeId>,
    is_live: Vec<bool>,
    /// How many ids were in use when dead phis were last dropped, if that was after the walk.
    pruned_at: Option<usize>,
    roots: Vec<NodeId>,
    /// The nodes that wait for their inputs, each with the next edge to follow.
    stack: Vec<(NodeId, u32)>,
}

/// All that the order of a walk depends on.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Version {
    edits: u64,
    control_edits: u64,
    swaps: u64,
    cfg: u64,
}

impl GraphView<'_> {
    /// The live nodes other than blocks, each after its inputs. The exceptions are a phi, which precedes the values
    /// that come to it over back edges, and a scheduled graph, whose nodes come in the schedule's order.
    ///
    /// A phi's inputs for edges that cannot be taken are not live.
    pub fn live_nodes(&self, cfg: &Cfg) -> Vec<NodeId> {
        self.announce(Event::Walk);
        if self.placement() == Placement::Scheduled {
            return self.scheduled_nodes();
        }
        let mut walk = self.shared.last_walk.borrow_mut();
        let version = Some(self.version(cfg.as_of()));
        if walk.of != version {
            self.walk(cfg, &mut walk);
            (walk.of, walk.pruned_at) = (version, None);
        }
        walk.order.clone()
    }

    fn version(&self, cfg: u64) -> Version {
        let edits = self.edits() - self.data.attribute_edits;
        Version { edits, control_edits: self.control_edits(), swaps: self.data.swaps, cfg }
    }

    /// No loop runs more often than this one. It works on slices of one length, so that it needs few checks and no calls.
    #[inline(never)]
    fn walk(&self, cfg: &Cfg, walk: &mut LastWalk) {
        let (LastWalk { order, is_live, roots, stack, .. }, count) = (walk, self.id_count());
        roots.clear();
        roots.push(self.start());
        cfg.list_exits(self, roots);
        roots.extend(
            self.inputs(self.end()).filter(|&kept| self.op(kept) != Op::BLOCK && cfg.find(self.block(kept)).is_some()),
        );
        is_live.clear();
        is_live.resize(count, false);
        order.resize(count, self.end());
        stack.resize(count.max(stack.len()), (self.end(), 0));
        let ((ops, inputs), edges) = (self.nodes.ops_and_inputs(count), self.data.edges.as_slice());
        let (is_live, finished, stack) = (&mut is_live[..count], &mut order[..count], &mut stack[..count]);
        let (mut next_root, mut length, mut depth) = (0, 0, 0);
        while let Some(&root) = roots.get(next_root) {
            next_root += 1;
            if std::mem::replace(&mut is_live[root.index()], true) {
                continue;
            }
            let (mut node, mut rest) = (root, inputs[root.index()].edges());
            loop {
                // An Id is never marked, so most edges are dealt with before their nodes are looked at.
                let Some(edge) = rest.find(|&edge| !is_live[edges[edge].index()]) else {
                    (finished[length], length) = (node, length + 1);
                    let Some(below) = usize::checked_sub(depth, 1) else { break };
                    (node, depth) = (stack[below].0, below);
                    rest = stack[below].1 as usize..inputs[node.index()].edges().end;
                    continue;
                };
                let mut input = edges[edge];
                if ops[input.index()] == Op::ID || ops[node.index()] == Op::PHI {
                    input = self.resolve(input);
                    if is_live[input.index()]
                        || ops[node.index()] == Op::PHI && !self.comes_first(cfg, node, edge, roots)
                    {
                        continue;
                    }
                }
                is_live[input.index()] = true;
                (stack[depth], depth) = ((node, rest.start as u32), depth + 1);
                (node, rest) = (input, inputs[input.index()].edges());
            }
        }
        order.truncate(length);
        order.push(self.end());
    }

    /// Whether the input on one of a phi's edges comes before the phi. One from a back edge becomes a root instead.
    #[inline(never)]
    fn comes_first(&self, cfg: &Cfg, phi: NodeId, edge: usize, roots: &mut Vec<NodeId>) -> bool {
        let (block, position) = (self.block(phi), edge - self.nodes.row(phi).inputs.edges().start);
        let Some(source) = cfg.source(self, block, position) else { return false };
        let is_forward = source < cfg.index(block);
        roots.extend((!is_forward).then(|| self.input(phi, position)));
        is_forward
    }

    fn scheduled_nodes(&self) -> Vec<NodeId> {
        let mut order = Vec::with_capacity(self.id_count());
        for &block in &self.schedule().blocks {
            order.extend(self.phis(block));
            for &node in &self.schedule().nodes[block] {
                order.push(node);
                if self.mode(node) != Mode::Tuple {
                    continue;
                }
                let first_proj = order.len();
                order.extend(self.projs(node));
                order[first_proj..].sort_unstable_by_key(|&proj| self.proj_number(proj));
            }
        }
        order.push(self.end());
        order
    }
}

impl Graph<'_> {
    /// Spares the first walk of a graph that has just been thawed, if it is known to have been frozen by
    /// [`Graph::freeze`]. Its nodes are then all live, and in the order of a walk.
    pub fn assume_walk_order(&mut self) {
        let (nodes, version) = ((0..self.id_count()).map(NodeId::new), self.version(self.control_edits()));
        let blocks = nodes.clone().take_while(|&node| self.op(node) == Op::BLOCK).count();
        let walk = self.view.shared.last_walk.get_mut();
        (walk.of, walk.pruned_at) = (Some(version), Some(nodes.len()));
        walk.is_live.clear();
        walk.is_live.resize(nodes.len(), true);
        walk.order.clear();
        walk.order.extend((blocks..nodes.len()).map(NodeId::new));
    }

    /// The [`Graph::live_nodes`], after taking all other phis off their blocks.
    pub fn live_nodes_dropping_phis(&mut self, cfg: &Cfg) -> Vec<NodeId> {
        let live = self.live_nodes(cfg);
        if self.placement() == Placement::Scheduled {
            return live;
        }
        let (ids, walk) = (Some(self.id_count()), self.view.shared.last_walk.get_mut());
        if std::mem::replace(&mut walk.pruned_at, ids) != ids {
            let is_live = std::mem::take(&mut walk.is_live);
            self.retain_phis(cfg, |phi| is_live.get(phi.index()) == Some(&true));
            self.view.shared.last_walk.get_mut().is_live = is_live;
        }
        live
    }

    /// Takes the phis that are not among these live nodes off their blocks.
    pub fn drop_dead_phis(&mut self, cfg: &Cfg, live: &[NodeId]) {
        let mut is_live = NodeSet::with_capacity(self.id_count());
        live.iter().filter(|&&node| self.op(node) == Op::PHI).for_each(|&phi| _ = is_live.insert(phi));
        self.retain_phis(cfg, |phi| is_live.contains(phi));
    }

    fn retain_phis(&mut self, cfg: &Cfg, is_live: impl Fn(NodeId) -> bool) {
        for &block in cfg.blocks() {
            let (mut last, mut next) = (block, self.view.nodes.row(block).links.chain);
            while let Some(phi) = next {
                next = self.view.nodes.row(phi).links.chain;
                if self.op(phi) != Op::PHI {
                    continue;
                }
                if is_live(phi) {
                    self.view.nodes.row_mut(last).links.chain = Some(phi);
                    last = phi;
                } else {
                    // Nothing live changes, so this is not an edit; but value numbering must not find the phi again.
                    self.retire(phi);
                    self.hollow_out(phi, Op::BAD);
                }
            }
            self.view.nodes.row_mut(last).links.chain = None;
        }
    }
}
