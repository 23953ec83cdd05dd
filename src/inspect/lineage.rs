//! Works out from a pass's events which rewrite made each node, and in place of which other.

use std::fmt;

use hashbrown::HashMap;

use crate::{
    ir::{Cfg, Event, GraphView, Index, NodeId, NodeMap, Op, OpFlags, OpInfo, Placement, Rank, Reason, RewriteKind},
    pipeline::table::{RULE_SETS, Stage},
};

/// One link in the making of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cause {
    pub stage: Stage,
    pub pass: &'static str,
    pub rule: Option<&'static str>,
}

impl fmt::Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.rule.filter(|&rule| rule != self.pass) {
            Some(rule) => write!(out, "{}:{rule}", self.pass),
            None => out.write_str(self.pass),
        }
    }
}

/// An index into [`Lineage::links`].
type Chain = usize;

const IMPORTED: Chain = 0;

/// Tells apart the nodes that share a rank without standing for one another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Phi,
    Branch,
    Exit,
    Other,
}

impl Kind {
    fn of(info: &OpInfo) -> Kind {
        match info.op {
            Op::PHI => Kind::Phi,
            _ if info.flags.contains(OpFlags::FORKING) => Kind::Branch,
            _ if info.flags.contains(OpFlags::CFOPCODE) => Kind::Exit,
            _ => Kind::Other,
        }
    }
}

/// The chain of causes of each node of one function.
pub(super) struct Lineage {
    /// A cause, and the chain that led up to it.
    links: Vec<(Cause, Option<Chain>)>,
    chains: NodeMap<Option<Chain>>,
    /// A node that is built in place of another takes its rank. That links them even if one never replaces the other.
    by_rank: HashMap<(Rank, Kind), Chain>,
}

impl Lineage {
    /// For a function that has just been imported.
    pub fn new() -> Lineage {
        let import = Cause { stage: Stage::Import, pass: "import", rule: None };
        Lineage { links: vec![(import, None)], chains: NodeMap::filled(0, Some(IMPORTED)), by_rank: HashMap::new() }
    }

    /// What made a node, the earliest first.
    pub fn causes(&self, node: NodeId) -> Vec<Cause> {
        let chain = std::iter::successors(self.chains[node], |&chain| self.links[chain].1);
        let mut causes = Vec::from_iter(chain.map(|chain| self.links[chain].0));
        causes.dedup();
        causes.reverse();
        causes
    }

    /// Takes in the events of one pass, which has left the graph like this.
    pub fn follow(&mut self, graph: &GraphView, stage: Stage, pass: &'static str, events: &[Event]) {
        let mut unclaimed = NodeMap::default();
        let mut rule = None;
        for &event in events.iter().filter(|_| pass != "thaw") {
            match event {
                Event::Rewrite { reason, .. } if !is_local(reason) => rule = Some(reason.rule),
                Event::NewNode { node, op, .. } => {
                    let kinds = [Kind::of(graph.registry.info(op)), Kind::Branch];
                    let earlier =
                        kinds.into_iter().find_map(|kind| self.by_rank.get(&(graph.rank(node), kind)).copied());
                    self.chains[node] = Some(self.extend(earlier, Cause { stage, pass, rule }));
                    unclaimed[node] = true;
                }
                Event::Replace { old, new, reason, .. } if is_local(reason) || Some(reason.rule) == rule => {
                    let chain = self.extend(self.chains[old], Cause { stage, pass, rule: Some(reason.rule) });
                    self.claim(graph, old, new, chain, &mut unclaimed);
                }
                _ => {}
            }
        }
        let live = graph.live_nodes(&Cfg::new(graph)).into_iter();
        let placed = live.filter(|&node| graph.op(node) != Op::PROJ && !graph.has(node, OpFlags::CONSTLIKE));
        self.by_rank = placed
            .filter_map(|node| Some(((graph.rank(node), Kind::of(graph.info(node))), self.chains[node]?)))
            .collect();
    }

    /// Gives a chain to the nodes that were built to replace `old`: those below `new` that came after it and have its rank.
    fn claim(&mut self, graph: &GraphView, old: NodeId, new: NodeId, chain: Chain, unclaimed: &mut NodeMap<bool>) {
        let mut pending = vec![new];
        while let Some(node) = pending.pop() {
            let takes_its_place = node.index() > old.index() && graph.rank(node) == graph.rank(old);
            if takes_its_place && std::mem::take(&mut unclaimed[node]) {
                self.chains[node] = Some(chain);
                pending.extend(graph.inputs(node));
            }
        }
    }

    fn extend(&mut self, earlier: Option<Chain>, cause: Cause) -> Chain {
        // That a pass built a node says nothing more once one of its rules is known to have rebuilt it.
        let is_implied = |&chain: &Chain| self.links[chain].0 == Cause { rule: None, ..cause };
        let earlier = earlier.filter(is_implied).map_or(earlier, |chain| self.links[chain].1);
        self.links.push((cause, earlier));
        self.links.len() - 1
    }

    /// Moves each chain to the number that its node has in the snapshot that was just made of this graph.
    pub fn renumber(&mut self, graph: &GraphView) {
        let cfg = Cfg::new(graph);
        let blocks = if graph.placement() == Placement::Scheduled { &graph.schedule().blocks } else { cfg.blocks() };
        let mut chains = NodeMap::default();
        for (number, node) in blocks.iter().copied().chain(graph.live_nodes(&cfg)).enumerate() {
            chains[NodeId::new(number)] = self.chains[node];
        }
        self.chains = chains;
    }
}

/// Whether a rewrite happens to single nodes in the midst of other work, and is announced only once its nodes are built.
fn is_local(reason: Reason) -> bool {
    reason.kind == RewriteKind::Cse || RULE_SETS.iter().flat_map(|set| set.rules).any(|rule| rule.reason == reason)
}
