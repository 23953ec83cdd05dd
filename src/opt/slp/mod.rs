//! Vectorizes straight-line code, starting from stores to adjacent elements: superword-level parallelism, after Larsen
//! and Amarasinghe (2000), built bottom-up as by Rosen, Nuzman and Zaks, "Loop-Aware SLP in GCC" (2007).

mod chain;
mod tree;

use bevy_ecs::system::Res;

use self::{chain::Chain, tree::Tree};
use super::memory::ALIASES;
use crate::{
    analysis::{
        alias::{Aliases, access_mode},
        effects::{effects_backwards, is_simple_access},
        outs::Outs,
        variables::Variables,
    },
    ir::{Access, Cfg, Graph, NodeId, Op, Pass, Reason, RewriteKind, system},
    opt::vector_costs::{Costs, lane_for},
};

/// Scalars that other code also reads stay as they are, and count against the vectors.
pub const PACK_STORES: Pass =
    Pass::new("slp", "Computes and stores adjacent elements as vectors", || system(pack_stores))
        .costly()
        .requires(ALIASES)
        .only_if(|graph| graph.may_contain(Op::STORE));

const PACKING: Reason = Reason::new("pack-stores", RewriteKind::WriteAfterWrite);

/// How many stores in a row are looked at together.
const MAX_STORES: usize = 64;

fn pack_stores(mut graph: Graph, cfg: Res<Cfg>, outs: Res<Outs>, variables: Res<Variables>) {
    let mut effects = Vec::new();
    for &block in cfg.blocks() {
        effects.clear();
        effects.extend(effects_backwards(&graph, block));
        effects.reverse();
        let is_store = |&effect: &NodeId| graph.op(effect) == Op::STORE && is_simple_access(&graph, effect);
        let runs = effects.split(|effect| !is_store(effect)).flat_map(|run| run.chunks(MAX_STORES));
        let aliases = Aliases { graph: &graph, variables: &variables };
        let chains: Vec<Chain> = runs.filter_map(|stores| Chain::of(aliases, &outs, stores)).collect();
        for mut chain in chains {
            for row in std::mem::take(&mut chain.rows) {
                pack_row(&mut graph, &outs, &variables, &mut chain, &row);
            }
        }
    }
}

/// Takes the stores to a row of adjacent elements in groups, each as large as pays.
fn pack_row(graph: &mut Graph, outs: &Outs, variables: &Variables, chain: &mut Chain, mut row: &[usize]) {
    let (costs, mode) = (Costs(graph.header().features), access_mode(graph, chain.store(row[0])));
    let Some(lane) = lane_for(mode) else { return };
    while row.len() > 1 {
        let counts = [32, 16, 8].into_iter().filter(|&bytes| bytes <= costs.register_bytes(lane));
        let mut groups =
            counts.filter_map(|bytes| row.get(..(bytes / lane.bytes()) as usize).filter(|it| it.len() > 1));
        let aliases = Aliases { graph, variables };
        let found = groups.find_map(|group| Some((group, Tree::of(aliases, outs, chain, group, lane)?)));
        match found.filter(|_| graph.allows(PACKING)) {
            Some((group, tree)) => {
                pack(graph, chain, group, &tree);
                row = &row[group.len()..];
            }
            None => row = &row[1..],
        }
    }
}

/// The last store of a group stores for all of them.
fn pack(graph: &mut Graph, chain: &mut Chain, group: &[usize], tree: &Tree) {
    let (lowest, last) = (chain.store(group[0]), chain.store(*group.iter().max().expect("a group has members")));
    let (address, align) = (graph.input(lowest, 1), graph.attr(lowest).access().align);
    graph.move_to(last);
    let vector = tree.build(graph, chain);
    let value = graph.low_bytes_of(vector, graph.mode(vector).lane().bytes() * group.len() as u32);
    graph.set_input(last, 1, address);
    graph.set_input(last, 2, value);
    graph.set_attr(last, Access::aligned(align).into());
    for store in group.iter().map(|&position| chain.store(position)).filter(|&store| store != last) {
        graph.replace(store, graph.input(store, 0));
    }
    chain.merge_stores(group);
}
