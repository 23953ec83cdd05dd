//! Turns a branch that only chooses between cheap values into Mux nodes.

use bevy_ecs::system::Res;
use smallvec::SmallVec;

use super::place::is_free;
use crate::analysis::{alias::access_mode, effects::is_simple_access};
use crate::ir::{
    Access, Cfg, Event, Expectation, Graph, GraphView, IfConversion, Mode, NewNode, NodeId, NodeMap, Op, OpFlags, Pass,
    PassOption, Reason, RewriteKind, State, system, values::known_bits::is_word,
};

const COST: PassOption =
    PassOption { name: "cost", default: 6, summary: "The most instructions that may replace one branch" };

/// Inner branches go first, so nested ones are converted in one sweep.
pub const IF_CONVERT: Pass =
    Pass::new("if-convert", "Turns branches between cheap values into Mux nodes", || system(if_convert))
        .requires(State::CONSISTENT_DOMINANCE.union(State::ONE_RETURN))
        .options(&[COST])
        .only_if(|graph| graph.may_contain(Op::COND));

const CONVERT: Reason = Reason::new("if-convert", RewriteKind::IfConvert);

/// How many blocks an arm may have, and how many times one join is looked at.
const MAX_STEPS: usize = 8;

fn if_convert(mut graph: Graph, cfg: Res<Cfg>) {
    let live = graph.live_nodes_dropping_phis(&cfg);
    let (mut busy, uses) = (NodeMap::filled(graph.id_count(), 0u32), graph.use_counts(&live));
    for &node in &live {
        if graph.is_pinned(node) && !matches!(graph.op(node), Op::PHI | Op::PROJ) && !graph.has(node, OpFlags::CFOPCODE)
        {
            busy[graph.block(node)] += 1;
        }
    }
    let limit = graph.option(&COST).clamp(0, 1000) as u32;
    let mut converter = Converter { graph: &mut graph, busy, uses, waiting: NodeMap::default(), limit };
    for index in cfg.indices() {
        if cfg.predecessors(index).len() > 1 && !cfg.is_header(index) {
            (0..MAX_STEPS).all(|_| converter.convert_at(cfg.block(index)));
        }
    }
}

struct Converter<'a, 'w> {
    graph: &'a mut Graph<'w>,
    /// How many effects and loads each block has.
    busy: NodeMap<u32>,
    uses: NodeMap<u32>,
    /// For a Cond, the arm that has been seen at the join at hand.
    waiting: NodeMap<Option<Arm>>,
    limit: u32,
}

/// The straight path from a Cond to a join.
#[derive(Clone, Copy)]
struct Arm {
    start: NodeId,
    position: usize,
    /// How many effects, loads and phis are on it.
    pinned: usize,
}

impl Converter<'_, '_> {
    fn arm(&self, join: NodeId, position: usize) -> Option<Arm> {
        let graph = &*self.graph;
        let mut arm = Arm { start: graph.input(join, position), position, pinned: 0 };
        for _ in 0..MAX_STEPS {
            if graph.op(arm.start) != Op::JMP {
                return (graph.op(graph.producer(arm.start)) == Op::COND).then_some(arm);
            }
            let block = Some(graph.block(arm.start)).filter(|&block| graph.input_count(block) == 1)?;
            arm.pinned += self.busy[block] as usize + graph.phis(block).count();
            arm.start = graph.input(block, 0);
        }
        None
    }

    /// Returns whether another look may find more.
    fn convert_at(&mut self, join: NodeId) -> bool {
        let arms: SmallVec<[Arm; 4]> =
            (0..self.graph.input_count(join)).filter_map(|position| self.arm(join, position)).collect();
        let mut dropped: SmallVec<[usize; 4]> = SmallVec::new();
        for &arm in &arms {
            let cond = self.graph.producer(arm.start);
            if let Some(first) = self.waiting[cond].replace(arm)
                && self.convert(join, cond, first, arm)
            {
                dropped.push(arm.position);
            }
        }
        arms.iter().for_each(|arm| self.waiting[self.graph.producer(self.graph.resolve(arm.start))] = None);
        if dropped.is_empty() {
            return false;
        }
        let graph = &mut *self.graph;
        graph.retain_edges(join, |position| dropped.binary_search(&position).is_err());
        if graph.input_count(join) > 1 {
            return true;
        }
        for phi in graph.phi_list(join) {
            self.uses[graph.input(phi, 0)] += self.uses[phi].saturating_sub(1);
            graph.replace(phi, graph.input(phi, 0));
        }
        false
    }

    /// Gives the first arm's phi inputs a Mux of both arms' values, and removes the second arm.
    fn convert(&mut self, join: NodeId, cond: NodeId, first: Arm, second: Arm) -> bool {
        let (when_true, when_false) = match self.graph.proj_number(first.start) {
            1 => (first.position, second.position),
            _ => (second.position, first.position),
        };
        let choice = |phi| (phi, self.graph.input(phi, when_true), self.graph.input(phi, when_false));
        let mut choices: SmallVec<[_; 4]> = self.graph.phis(join).map(choice).filter(|(_, a, b)| a != b).collect();
        // If both arms make one access and nothing else, the choice is between its operands.
        let is_lone = (first.pinned, second.pinned) == (1, 1);
        let twins = choices.iter().position(|&(_, a, b)| is_lone && self.are_twins(cond, [a, b]));
        let twins = twins.map(|position| choices.remove(position));
        let operands = twins.iter().flat_map(|&(_, a, b)| self.graph.operands(a).zip(self.graph.operands(b)));
        let pairs = choices.iter().map(|&(_, a, b)| (a, b)).chain(operands.filter(|(a, b)| a != b));
        let pairs: SmallVec<[_; 4]> = pairs.collect();
        let outcome = if first.pinned + second.pinned > 0 && twins.is_none() {
            IfConversion::HasEffects
        } else if self.cost(cond, &pairs).is_none_or(|cost| cost > self.limit_for(cond)) {
            IfConversion::TooCostly
        } else if self.graph.allows(CONVERT) {
            IfConversion::Converted
        } else {
            return false;
        };
        let graph = &mut *self.graph;
        graph.announce(Event::IfConversion { branch: cond, outcome });
        if outcome != IfConversion::Converted {
            return false;
        }
        for (phi, if_true, if_false) in choices {
            graph.move_to(phi);
            let mux = graph.mux(graph.operand(cond, 0), if_true, if_false);
            self.uses[mux] += 1;
            graph.set_input(phi, first.position, mux);
        }
        if let Some((phi, if_true, if_false)) = twins {
            let merged = merge_twins(graph, cond, [if_true, if_false]);
            graph.replace(graph.input(phi, first.position), merged);
            self.busy[graph.block(cond)] += 1;
            self.uses[merged] += 1;
        }
        graph.always_take(first.start);
        true
    }

    /// Whether two nodes, each in a block that only a Cond leads to, are loads that only a phi uses, prefetches, or stores
    /// to one address.
    fn are_twins(&self, cond: NodeId, twins @ [a, b]: [NodeId; 2]) -> bool {
        let graph = &*self.graph;
        let are_alike = match (graph.op(a), graph.op(b)) {
            (Op::LOAD, Op::LOAD) => twins.iter().all(|&it| is_simple_access(graph, it) && self.uses[it] == 1),
            (Op::STORE, Op::STORE) => {
                twins.iter().all(|&it| is_simple_access(graph, it))
                    && (graph.input(a, 1), access_mode(graph, a)) == (graph.input(b, 1), access_mode(graph, b))
            }
            (Op::PREFETCH, Op::PREFETCH) => graph.attr(a) == graph.attr(b),
            _ => false,
        };
        are_alike
            && twins.into_iter().all(|twin| {
                let block = graph.block(twin);
                graph.memory(twin) == Some(graph.input(cond, 0))
                    && graph.input_count(block) == 1
                    && graph.producer(graph.input(block, 0)) == cond
            })
    }

    /// Which of two variables is the greater, as in a search or a merge, is hard to predict, so that is worth more.
    fn limit_for(&self, cond: NodeId) -> u32 {
        let graph = &*self.graph;
        let is_hard = graph.comparison(graph.operand(cond, 0)).is_some_and(|(relation, pair)| {
            !relation.is_symmetric()
                && graph.op(pair.right) != Op::CONST
                && [pair.left, pair.right].iter().any(|&it| graph.op(it) == Op::LOAD)
        });
        if is_hard { 2 * self.limit } else { self.limit }
    }

    /// The Mux nodes, and the nodes that only they would need.
    fn cost(&self, cond: NodeId, choices: &[(NodeId, NodeId)]) -> Option<u32> {
        let graph = &*self.graph;
        let compared = graph.binary(graph.operand(cond, 0), Op::CMP);
        let has_instruction = |&(if_true, if_false): &(NodeId, NodeId)| match graph.mode(if_true) {
            Mode::F32 | Mode::F64 => compared.is_some_and(|pair| pair.other_than(if_true) == Some(if_false)),
            mode => is_word(mode),
        };
        if !choices.iter().all(has_instruction) || graph.expectation(cond) != Expectation::Unknown {
            return choices.is_empty().then_some(0);
        }
        let mut cost = 2 * choices.len() as u32;
        let mut needed: SmallVec<[NodeId; 16]> = choices.iter().flat_map(|&(a, b)| [a, b]).collect();
        let mut next = 0;
        while let Some(&node) = needed.get(next).filter(|_| cost <= 2 * self.limit && next < 64) {
            next += 1;
            let seen = needed[..next].iter().filter(|&&other| other == node).count() as u32;
            if seen == self.uses[node].max(1) && !graph.is_pinned(node) && !graph.has(node, OpFlags::CONSTLIKE) {
                cost += instruction_cost(graph, node)?;
                needed.extend(graph.inputs(node));
            }
        }
        Some(cost)
    }
}

/// One access before a Cond that does what the twin on the chosen side would.
fn merge_twins(graph: &mut Graph, cond: NodeId, [if_true, if_false]: [NodeId; 2]) -> NodeId {
    graph.move_to(cond);
    let mut inputs = graph.input_list(if_true);
    for (input, other) in inputs.iter_mut().zip(graph.input_list(if_false)).filter(|(input, other)| **input != *other) {
        *input = graph.mux(graph.operand(cond, 0), *input, other);
    }
    let [a, b] = [if_true, if_false].map(|twin| graph.attr(twin));
    let attr = if a == b { a } else { Access::aligned(a.access().align.min(b.access().align)).into() };
    let merged = graph.create(NewNode::new(graph.op(if_true), graph.mode(if_true), &inputs).attr(attr));
    if graph.has_effect(merged) {
        graph.set_input(cond, 0, merged);
    }
    merged
}

fn instruction_cost(graph: &GraphView, node: NodeId) -> Option<u32> {
    match graph.op(node) {
        _ if graph.has(node, OpFlags::FRAGILE) || !is_word(graph.mode(node)) => None,
        _ if is_free(graph, node) && graph.op(node) == Op::CONV => Some(0),
        Op::MUL | Op::MUL_HIGH | Op::UMUL_HIGH | Op::POPCOUNT | Op::CLZ | Op::CTZ => Some(3),
        _ => Some(1),
    }
}
