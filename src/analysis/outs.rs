//! The live nodes and their users, as compact read-only arrays.

use bevy_ecs::{
    resource::Resource,
    system::{Res, ResMut},
};

use crate::ir::{Cfg, Graph, Lists, NodeId, Pass, State, system, verify::Claim};

/// Keeps [`Outs`] current.
pub const OUTS: Pass = Pass::new("outs", "Lists the live nodes and their users", || system(outs))
    .requires(State::CONSISTENT_DOMINANCE)
    .establishes(State::CONSISTENT_OUTS)
    .preserves(State::all())
    .keeps_placement();

/// Every live node is listed as a user of each of its inputs, and of nothing else.
pub const CLAIM: Claim = Claim { flag: State::CONSISTENT_OUTS, holds: || Claim::system(is_current) };

fn is_current(graph: Graph, outs: Res<Outs>) -> bool {
    let fresh = Outs::new(&graph, &Cfg::new(&graph));
    let same_users = |&node: &NodeId| {
        let users = |outs: &Outs| outs.users(node).iter().copied().collect::<hashbrown::HashSet<_>>();
        users(&fresh) == users(&outs)
    };
    fresh.live.len() == outs.live.len() && fresh.live.iter().all(same_users)
}

fn outs(graph: Graph, cfg: Res<Cfg>, mut outs: ResMut<Outs>) {
    *outs = Outs::new(&graph, &cfg);
}

/// The def-use edges as they were when this was computed.
#[derive(Resource, Clone, Debug, Default)]
pub struct Outs {
    live: Vec<NodeId>,
    users: Lists<NodeId, NodeId>,
}

impl Outs {
    /// The def-use edges of a graph.
    pub fn new(graph: &Graph, cfg: &Cfg) -> Outs {
        let live = graph.live_nodes(cfg);
        let (_end, others) = live.split_last().expect("End is live");
        let (inputs, users) = graph.edges_from(others);
        Outs { users: Lists::group(graph.id_count(), inputs.iter().copied().zip(users.iter().copied())), live }
    }

    /// The nodes, as [`Graph::live_nodes`] orders them.
    pub fn live(&self) -> &[NodeId] {
        &self.live
    }

    /// The nodes that have this one as an input, once for each such input. End is not among them.
    #[inline]
    pub fn users(&self, node: NodeId) -> &[NodeId] {
        &self.users[node]
    }
}
