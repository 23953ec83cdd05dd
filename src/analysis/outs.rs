//! The live nodes and their users, for a pass that reads them as they were when it began.

use bevy_ecs::{
    resource::Resource,
    system::{Res, ResMut},
};

use crate::ir::{Cfg, DefUse, GraphView, NodeId, Pass, State, system, verify::Claim};

/// Keeps [`Outs`] current.
pub const OUTS: Pass = Pass::new("outs", "Lists the live nodes and their users", || system(outs))
    .requires(State::CONSISTENT_DOMINANCE)
    .establishes(State::CONSISTENT_OUTS)
    .preserves(State::all())
    .keeps_placement();

/// Every live node is listed as a user of each of its inputs, and of nothing else.
pub const CLAIM: Claim = Claim { flag: State::CONSISTENT_OUTS, holds: || Claim::system(is_current) };

fn is_current(graph: GraphView, outs: Res<Outs>) -> bool {
    let fresh = Outs::new(&graph, &Cfg::new(&graph));
    let same_users = |&node: &NodeId| {
        let users = |outs: &Outs| outs.users(node).collect::<hashbrown::HashSet<_>>();
        users(&fresh) == users(&outs)
    };
    fresh.live.len() == outs.live.len() && fresh.live.iter().all(same_users)
}

fn outs(graph: GraphView, cfg: Res<Cfg>, mut outs: ResMut<Outs>) {
    outs.update(&graph, &cfg);
}

/// The live nodes and the def-use edges, as they were when this was computed.
#[derive(Resource, Clone, Debug, Default)]
pub struct Outs {
    live: Vec<NodeId>,
    def_use: DefUse,
}

impl Outs {
    /// The def-use edges of a graph.
    pub fn new(graph: &GraphView, cfg: &Cfg) -> Outs {
        let mut outs = Outs::default();
        outs.update(graph, cfg);
        outs
    }

    fn update(&mut self, graph: &GraphView, cfg: &Cfg) {
        self.live = graph.live_nodes(cfg);
        let (_end, others) = self.live.split_last().expect("End is live");
        self.def_use.rebuild(graph, others);
    }

    /// The nodes, as [`GraphView::live_nodes`] orders them.
    pub fn live(&self) -> &[NodeId] {
        &self.live
    }

    /// The nodes that have this one as an input, once for each such input. End is not among them.
    #[inline]
    pub fn users(&self, node: NodeId) -> impl Iterator<Item = NodeId> + Clone + use<'_> {
        self.def_use.users(node)
    }

    /// The user of a node that has just one use.
    pub fn only_user(&self, node: NodeId) -> Option<NodeId> {
        let mut users = self.users(node);
        users.next().filter(|_| users.next().is_none())
    }
}
