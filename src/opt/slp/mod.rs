//! Vectorizes straight-line code, starting from stores to adjacent elements: superword-level parallelism, after Larsen
//! and Amarasinghe (2000), built bottom-up as by Rosen, Nuzman and Zaks, "Loop-Aware SLP in GCC" (2007).

mod chain;
mod tree;

use bevy_ecs::system::Res;

use self::{
    chain::Chain,
    tree::{Tree, pays},
};
use super::memory::ALIASES;
use crate::{
    analysis::{
        alias::{Aliases, access_mode},
        effects::{effects_backwards, is_simple_access},
        loops::Loops,
        outs::Outs,
        variables::Variables,
    },
    ir::{Access, Cfg, Graph, GraphView, NodeId, Op, Pass, Reason, RewriteKind, State, system},
    opt::vector_costs::Costs,
};

/// Scalars that other code also reads stay as they are, and count against the vectors.
pub const PACK_STORES: Pass =
    Pass::new("slp", "Computes and stores adjacent elements as vectors", || system(pack_stores))
        .costly()
        .requires(ALIASES.union(State::CONSISTENT_LOOPINFO))
        .only_if(|graph| graph.may_contain(Op::STORE));

const PACKING: Reason = Reason::new("pack-stores", RewriteKind::WriteAfterWrite);

/// How many stores in a row are looked at together.
const MAX_STORES: usize = 64;
const MAX_LOOP_BLOCKS: usize = 8;

fn pack_stores(mut graph: Graph, cfg: Res<Cfg>, loops: Res<Loops>, outs: Res<Outs>, variables: Res<Variables>) {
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
            let around = loops.innermost(cfg.index(block)).map(|index| loops.blocks(index));
            chain.loop_blocks.extend(
                around.filter(|blocks| blocks.len() <= MAX_LOOP_BLOCKS).into_iter().flatten().map(|&it| cfg.block(it)),
            );
            pack_chain(&mut graph, &outs, &variables, &mut chain);
        }
    }
}

/// Groups may share their operands, so first they are priced together. If that does not pay, each is priced alone.
fn pack_chain(graph: &mut Graph, outs: &Outs, variables: &Variables, chain: &mut Chain) {
    let rows = std::mem::take(&mut chain.rows);
    let (aliases, mut trees) = (Aliases { graph, variables }, Vec::new());
    for mut row in rows.iter().map(|row| &row[..]) {
        while row.len() > 1 {
            let found = groups(graph, chain, row).find_map(|group| Tree::of(aliases, chain, group));
            row = &row[found.as_ref().map_or(1, |tree| tree.group.len())..];
            trees.extend(found);
        }
    }
    if trees.len() > 1 && pays(graph, outs, &trees) {
        for group in trees.into_iter().map(|tree| tree.group) {
            let tree = Tree::of(Aliases { graph, variables }, chain, &group);
            tree.into_iter().for_each(|tree| pack(graph, chain, &tree));
        }
        return;
    }
    for mut row in rows.iter().map(|row| &row[..]).filter(|_| !trees.is_empty()) {
        while row.len() > 1 {
            let mut candidates =
                groups(graph, chain, row).filter_map(|group| Tree::of(Aliases { graph, variables }, chain, group));
            let found = candidates.find(|tree| pays(graph, outs, std::slice::from_ref(tree)));
            drop(candidates);
            row = &row[found.as_ref().map_or(1, |tree| tree.group.len())..];
            found.into_iter().for_each(|tree| pack(graph, chain, &tree));
        }
    }
}

/// The groups that the stores to a row of adjacent elements may begin with, the largest first.
fn groups<'r>(graph: &GraphView, chain: &Chain, row: &'r [usize]) -> impl Iterator<Item = &'r [usize]> + use<'r> {
    let mode = access_mode(graph, chain.store(row[0]));
    let widest = Costs(graph.header().features).register_bytes(mode);
    let sizes = [32, 16, 8].into_iter().filter(move |&bytes| bytes <= widest && bytes > mode.bytes());
    sizes.filter_map(move |bytes| row.get(..(bytes / mode.bytes()) as usize))
}

/// The last store of a group stores for all of them.
fn pack(graph: &mut Graph, chain: &mut Chain, tree: &Tree) {
    if !graph.allows(PACKING) {
        return;
    }
    let group = &tree.group;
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
