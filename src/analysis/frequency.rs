//! How often blocks run. A branch whose chances are unknown is guessed with the heuristics of Ball and Larus, "Branch
//! Prediction for Free" (1993).

use bevy_ecs::resource::Resource;
use smallvec::SmallVec;

use super::{
    effects::{call_attributes, effects_backwards},
    loops::{LoopIndex, Loops},
};
use crate::ir::{
    Attributes, BlockIndex, Cfg, Chance, Expectation, GraphView, Index, Lists, Mode, NodeId, Op, Relation, Table,
};

/// How often a loop's header is taken to run each time that the loop is entered, if there is no profile.
const TRIPS: f32 = 10.0;
/// Code that runs less often than this is not worth growing.
pub const SELDOM: f32 = 0.004;
/// Frequencies stay within these bounds, however deep the nesting.
const RAREST: f32 = 1e-12;
const HOTTEST: f32 = 1e12;

// The weights of edges, against 1 for an edge about which nothing is known.
const COLD: f32 = 1e-4;
const UNEXPECTED: f32 = 1e-3;
const LEAVES_LOOP: f32 = 1.0 / (TRIPS - 1.0);
const UNUSUAL: f32 = 0.6;

/// Estimates for each block, relative to one call of the function.
#[derive(Resource, Clone, Debug, Default)]
pub struct Frequencies {
    blocks: Vec<f32>,
}

impl Frequencies {
    /// Estimates a graph's frequencies.
    pub fn new(graph: &GraphView, cfg: &Cfg, loops: &Loops) -> Frequencies {
        let cold = cold_blocks(graph, cfg);
        let mut probabilities = Lists::with_capacity(cfg.blocks().len(), 2 * cfg.blocks().len());
        for block in cfg.indices() {
            if cfg.successors(block).len() == 1 {
                probabilities.push([1.0]);
                continue;
            }
            let weights = known_weights(graph, cfg.block(block)).unwrap_or_else(|| {
                let mut weights = source_weights(graph, cfg, block);
                for (weight, &target) in weights.iter_mut().zip(cfg.successors(block)) {
                    if cold[target.index()] {
                        *weight *= COLD;
                    } else if loops.innermost(block).is_some_and(|around| !loops.contains(around, target)) {
                        *weight *= LEAVES_LOOP;
                    }
                }
                weights
            });
            let total: f32 = weights.iter().sum();
            probabilities.push(weights.iter().map(|weight| weight / total));
        }
        let mut trips = Table::filled(loops.indices().count(), TRIPS);
        if graph.header().heat.is_some() {
            propagate(cfg, loops, &probabilities, &mut trips);
        }
        Frequencies { blocks: propagate(cfg, loops, &probabilities, &mut trips) }
    }

    /// How often a block runs; never zero.
    #[inline]
    pub fn block(&self, block: BlockIndex) -> f32 {
        self.blocks[block.index()]
    }
}

/// The blocks that fail or call something cold, and those that lead only to such blocks.
fn cold_blocks(graph: &GraphView, cfg: &Cfg) -> Vec<bool> {
    let mut cold = vec![false; cfg.blocks().len()];
    for index in cfg.indices().rev() {
        let (terminator, successors) = (graph.terminator(cfg.block(index)), cfg.successors(index));
        cold[index.index()] = matches!(graph.op(terminator), Op::UNREACHABLE | Op::RESUME)
            || !successors.is_empty() && successors.iter().all(|target| cold[target.index()])
            || has_cold_call(graph, cfg.block(index));
    }
    cold
}

fn has_cold_call(graph: &GraphView, block: NodeId) -> bool {
    let is_cold = |call| call_attributes(graph, call).intersects(Attributes::COLD | Attributes::NO_RETURN);
    effects_backwards(graph, block).any(|effect| graph.op(effect) == Op::CALL && is_cold(effect))
}

/// The weights of a block's edges, if its terminator has chances.
fn known_weights(graph: &GraphView, block: NodeId) -> Option<SmallVec<[f32; 4]>> {
    let fork = graph.terminator(block);
    if graph.op(fork) == Op::COND {
        let chance = graph.attr(fork).chance()?;
        return Some(SmallVec::from_slice(&[chance.complement().fraction(), chance.fraction()]));
    }
    let cases = matches!(graph.op(fork), Op::SWITCH | Op::IJMP).then(|| graph.cases(fork))?;
    cases.first().filter(|case| case.chance != 0)?;
    let numbers = Vec::from_iter(graph.out_edges(block).into_iter().map(|edge| graph.proj_number(edge)));
    let mut weights = smallvec::smallvec![1.0; numbers.len()];
    let chances = cases.iter().map(|case| (case.successor, case.chance));
    for (successor, chance) in chances.chain([(0, Chance::of_default(cases).millionths())]) {
        numbers.binary_search(&successor).into_iter().for_each(|position| weights[position] += chance as f32);
    }
    Some(weights)
}

/// What a block's terminator says about its edges.
fn source_weights(graph: &GraphView, cfg: &Cfg, block: BlockIndex) -> SmallVec<[f32; 4]> {
    let terminator = graph.terminator(cfg.block(block));
    let rare = match graph.op(terminator) {
        Op::TRY => Some((true, COLD)),
        Op::COND => match graph.expectation(terminator) {
            Expectation::True => Some((false, UNEXPECTED)),
            Expectation::False => Some((true, UNEXPECTED)),
            Expectation::Unknown => unusual_outcome(graph, graph.operand(terminator, 0)).map(|side| (side, UNUSUAL)),
        },
        _ => None,
    };
    let mut weights = smallvec::smallvec![1.0; cfg.successors(block).len()];
    if let (Some((side, weight)), 2) = (rare, weights.len()) {
        weights[usize::from(side)] = weight;
    }
    weights
}

/// Pointers are seldom equal, and integers seldom negative or equal to a constant.
fn unusual_outcome(graph: &GraphView, condition: NodeId) -> Option<bool> {
    let (relation, operands) = graph.comparison(condition)?;
    let constant = graph.signed_constant(operands.right);
    let is_coincidence = constant.is_some() || graph.mode(operands.left) == Mode::Ptr;
    match (relation - Relation::UNORDERED, constant) {
        (Relation::EQUAL, _) if is_coincidence => Some(true),
        (Relation::NOT_EQUAL, _) if is_coincidence => Some(false),
        (Relation::LESS | Relation::LESS_EQUAL, Some(0)) => Some(true),
        (Relation::GREATER | Relation::GREATER_EQUAL, Some(0 | -1)) => Some(false),
        _ => None,
    }
}

/// Propagates frequencies along forward edges. A loop's header gets the incoming frequency times the trip count, and
/// its exits together get the incoming frequency. Each trip count then becomes the one that the probabilities imply.
fn propagate(
    cfg: &Cfg,
    loops: &Loops,
    probabilities: &Lists<BlockIndex, f32>,
    trips: &mut Table<LoopIndex, f32>,
) -> Vec<f32> {
    let mut frequencies = vec![0.0f32; cfg.blocks().len()];
    frequencies[0] = 1.0;
    // For each loop that the sweep is inside: the frequency that entered it, and the position of its first pending
    // edge.
    let mut open: Vec<(LoopIndex, f32, usize)> = Vec::new();
    let mut edges: Vec<(BlockIndex, f32)> = Vec::new();
    for &block in loops.nested_order() {
        let mut frequency = frequencies[block.index()].max(RAREST);
        if let Some(headed) = loops.headed_by(block) {
            open.push((headed, frequency, edges.len()));
            frequency = (frequency * trips[headed]).min(HOTTEST);
        }
        frequencies[block.index()] = frequency;
        let mut first = edges.len();
        let shares = probabilities[block].iter().map(|probability| frequency * probability);
        edges.extend(cfg.successors(block).iter().copied().zip(shares));
        loop {
            let around = open.last().map(|&(index, ..)| index);
            let stays = |&mut (target, _): &mut (_, _)| around.is_none_or(|around| loops.contains(around, target));
            for (target, amount) in edges.extract_if(first.., stays) {
                if around.is_none_or(|around| loops.header(around) != target) {
                    frequencies[entrance(loops, around, target).index()] += amount;
                }
            }
            let ends_here = |&mut (index, ..): &mut (_, _, _)| loops.blocks(index).last() == Some(&block);
            let Some((ended, entered, first_exit)) = open.pop_if(ends_here) else { break };
            first = first_exit;
            let total: f32 = edges[first..].iter().map(|&(_, amount)| amount).sum();
            trips[ended] = (frequencies[loops.header(ended).index()] / total).clamp(1.0, Chance::MILLION as f32);
            edges[first..]
                .iter_mut()
                .for_each(|(_, amount)| *amount = *amount / total.max(f32::MIN_POSITIVE) * entered);
        }
    }
    frequencies
}

/// The block that gets the frequency of an edge within `around`: an irreducible loop counts as entered at its header.
fn entrance(loops: &Loops, around: Option<LoopIndex>, target: BlockIndex) -> BlockIndex {
    let entered = std::iter::successors(loops.innermost(target), |&index| loops.parent(index));
    entered.take_while(|&index| Some(index) != around).last().map_or(target, |index| loops.header(index))
}
