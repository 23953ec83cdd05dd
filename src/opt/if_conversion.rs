//! Turns a branch that only chooses between cheap values into Mux nodes.

use bevy_ecs::system::Res;
use smallvec::SmallVec;

use super::place::is_free;
use crate::analysis::effects::is_simple_access;
use crate::ir::{
    Access, Cfg, Event, Expectation, Graph, GraphView, IfConversion, Mode, NodeId, NodeMap, Op, OpFlags, Pass,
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
        // If both arms only load a value, the choice is between the addresses.
        let loaded = choices
            .iter()
            .position(|&(_, a, b)| (first.pinned, second.pinned) == (1, 1) && self.are_twin_loads(cond, [a, b]));
        let load = loaded.map(|position| {
            let (phi, a, b) = choices[position];
            choices[position] = (phi, self.graph.input(a, 1), self.graph.input(b, 1));
            (phi, [a, b].map(|load| self.graph.attr(load).access()))
        });
        let outcome = if first.pinned + second.pinned > 0 && load.is_none() {
            IfConversion::HasEffects
        } else if self.cost(cond, &choices).is_none_or(|cost| cost > self.limit_for(cond)) {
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
            let mut mux = graph.mux(graph.operand(cond, 0), if_true, if_false);
            if let Some((_, [a, b])) = load.filter(|load| load.0 == phi) {
                graph.move_to(cond);
                let access = if a == b { a } else { Access::aligned(a.align.min(b.align)) };
                mux = graph.load(graph.input(cond, 0), mux, graph.mode(phi), access).1;
                self.busy[graph.block(cond)] += 1;
            }
            self.uses[mux] += 1;
            graph.set_input(phi, first.position, mux);
        }
        graph.always_take(first.start);
        true
    }

    /// Whether two values are loads that only a phi uses, each on a straight path from a Cond.
    fn are_twin_loads(&self, cond: NodeId, values: [NodeId; 2]) -> bool {
        let graph = &*self.graph;
        values.into_iter().all(|load| {
            let block = graph.block(load);
            graph.op(load) == Op::LOAD
                && graph.memory(load) == Some(graph.input(cond, 0))
                && is_simple_access(graph, load)
                && self.uses[load] == 1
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
    fn cost(&self, cond: NodeId, choices: &[(NodeId, NodeId, NodeId)]) -> Option<u32> {
        let graph = &*self.graph;
        let compared = graph.binary(graph.operand(cond, 0), Op::CMP);
        let has_instruction = |&(_, if_true, if_false): &(NodeId, NodeId, NodeId)| match graph.mode(if_true) {
            Mode::F32 | Mode::F64 => compared.is_some_and(|pair| pair.other_than(if_true) == Some(if_false)),
            mode => is_word(mode),
        };
        if !choices.iter().all(has_instruction) || graph.expectation(cond) != Expectation::Unknown {
            return choices.is_empty().then_some(0);
        }
        let mut cost = 2 * choices.len() as u32;
        let mut needed: SmallVec<[NodeId; 16]> = choices.iter().flat_map(|&(_, a, b)| [a, b]).collect();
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

fn instruction_cost(graph: &GraphView, node: NodeId) -> Option<u32> {
    match graph.op(node) {
        _ if graph.has(node, OpFlags::FRAGILE) || !is_word(graph.mode(node)) => None,
        _ if is_free(graph, node) && graph.op(node) == Op::CONV => Some(0),
        Op::MUL | Op::MUL_HIGH | Op::UMUL_HIGH | Op::POPCOUNT | Op::CLZ | Op::CTZ => Some(3),
        _ => Some(1),
    }
}
