//! Turns each Switch into a binary search over clusters of cases. A cluster is a jump table, a few bit tests or one
//! range. What remains as a Switch is a jump table, whose `i64` operand lies between zero and its highest case.

use std::ops::Range;

use bevy_ecs::system::Res;
use firn_schema::Case;

use super::lowered;
use crate::ir::{
    Attr, Attributes, Cfg, Chance, Conversion, Detail, Expectation, Graph, GraphView, Mode, NewNode, NodeId, Op, Pass,
    Relation, State, system,
};

/// Since edges are split first, no target has a phi.
pub const LOWER_SWITCHES: Pass =
    Pass::new("lower-switches", "Turns switches into jump tables, bit tests and search trees", || system(lower))
        .required()
        .requires(State::CONSISTENT_DOMINANCE.union(State::NO_CRITICAL_EDGES))
        .only_if(|graph| graph.may_contain(Op::SWITCH));

/// A jump table has at least this many cases, and at most this many entries for each.
const TABLE_CASES: usize = 4;
const ENTRIES_PER_CASE: i128 = 10;
/// Up to this many clusters are tried one after another.
const LINEAR_CLUSTERS: usize = 3;
/// A case with this chance, in millionths, is tried before all others.
const DOMINANT_CHANCE: u32 = 660_000;

fn lower(mut graph: Graph, cfg: Res<Cfg>) {
    for &block in cfg.blocks() {
        let switch = graph.terminator(block);
        if graph.op(switch) == Op::SWITCH {
            graph.requires(lowered("switch"));
            lower_switch(&mut graph, switch);
        }
    }
}

/// The values `low..=high`, with sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Span {
    low: i128,
    high: i128,
}

#[derive(Clone, Copy, Debug)]
struct Arm {
    span: Span,
    successor: u32,
    /// As in [`Case`].
    chance: u32,
}

fn weight_of<'a>(arms: impl IntoIterator<Item = &'a Arm>) -> u64 {
    arms.into_iter().map(|arm| u64::from(arm.chance)).sum()
}

fn span_of(arms: &[Arm]) -> Span {
    Span { low: arms[0].span.low, high: arms[arms.len() - 1].span.high }
}

/// The cases in signed order, so that small negative ones lie next to the small positive ones.
fn signed_arms(cases: &[Case], mode: Mode) -> Vec<Arm> {
    let highest = (mode.mask() >> 1) as i128;
    let wrapped = |value: i128| value - highest - highest - 2;
    let (mut negative, mut positive) = (Vec::new(), Vec::new());
    for &Case { low, high, successor, chance } in cases.iter().filter(|case| case.successor != 0) {
        let (low, high) = (i128::from(low), i128::from(high));
        if low <= highest {
            positive.push(Arm { span: Span { low, high: high.min(highest) }, successor, chance });
        }
        if high > highest {
            negative.push(Arm {
                span: Span { low: wrapped(low.max(highest + 1)), high: wrapped(high) },
                successor,
                chance,
            });
        }
    }
    negative.append(&mut positive);
    negative.dedup_by(|next, last| {
        let continues = last.successor == next.successor && last.span.high + 1 == next.span.low;
        if continues {
            (last.span.high, last.chance) = (next.span.high, last.chance.saturating_add(next.chance));
        }
        continues
    });
    negative
}

fn successors_of(arms: &[Arm]) -> Vec<u32> {
    let mut successors: Vec<u32> = arms.iter().map(|arm| arm.successor).collect();
    successors.sort_unstable();
    successors.dedup();
    successors
}

fn suits_bit_tests(arms: &[Arm]) -> bool {
    let span = span_of(arms);
    span.high - span.low < 64 && arms.len() >= 3 && (1..=arms.len().min(4) / 2).contains(&successors_of(arms).len())
}

/// Greedily groups the arms that are dense enough to be tested together.
fn clusters(arms: &[Arm], allows_tables: bool) -> Vec<&[Arm]> {
    let (mut clusters, mut rest) = (Vec::new(), arms);
    while let Some(first) = rest.first() {
        let is_dense = |&(index, arm): &(usize, &Arm)| {
            let entries = if allows_tables { ENTRIES_PER_CASE * (index + 1).max(TABLE_CASES) as i128 } else { 0 };
            arm.span.high - first.span.low < entries.max(64)
        };
        let dense = &rest[..rest.iter().enumerate().take_while(is_dense).count().max(1)];
        let len = if allows_tables && dense.len() >= TABLE_CASES || suits_bit_tests(dense) { dense.len() } else { 1 };
        clusters.push(&rest[..len]);
        rest = &rest[len..];
    }
    clusters
}

/// The values that an operand can have, as far as its own op shows.
fn possible_values(graph: &GraphView, value: NodeId) -> Span {
    let highest = (graph.mode(value).mask() >> 1) as i128;
    let extended = graph.converted(value, Conversion::ZeroExtend).map(|narrow| graph.mode(narrow).mask());
    match extended.or(graph.with_constant(value, Op::AND).map(|(_, mask)| mask)) {
        Some(mask) if mask <= highest as u128 => Span { low: 0, high: mask as i128 },
        _ => Span { low: -highest - 1, high: highest },
    }
}

fn lower_switch(graph: &mut Graph, switch: NodeId) {
    graph.move_to(switch);
    let (memory, mut value) = (graph.input(switch, 0), graph.operand(switch, 0));
    if graph.mode(value) == Mode::Bool {
        value = graph.convert(Conversion::ZeroExtend, value, Mode::I8);
    }
    let possible = possible_values(graph, value);
    let mut arms = signed_arms(graph.cases(switch), graph.mode(value));
    let is_never_reached = |graph: &GraphView, block| {
        graph.op(graph.terminator(block)) == Op::UNREACHABLE && graph.memory_at_end(block) == memory
    };
    let mut impossible = Vec::new();
    graph.for_each_out_edge(graph.block(switch), |edge, target| {
        impossible.extend(is_never_reached(graph, target).then(|| graph.proj_number(edge)));
    });
    arms.retain(|arm| {
        arm.span.high >= possible.low
            && arm.span.low <= possible.high
            && impossible.binary_search(&arm.successor).is_err()
    });
    let allows_tables = !graph.header().attributes.contains(Attributes::NO_JUMP_TABLES);
    let default_weight = (weight_of(&arms) > 0).then(|| Chance::of_default(graph.cases(switch)).millionths().into());

    let mut targets = Vec::new();
    for edge in graph.out_edges(graph.block(switch)) {
        let target = graph.target(edge);
        target.into_iter().for_each(|target| graph.retain_edges(target, |_| false));
        targets.resize(graph.proj_number(edge) as usize, None);
        targets.push(target);
    }
    let is_exhaustive = targets.first().copied().flatten().is_none_or(|default| is_never_reached(graph, default));
    let mut search = Search { graph, memory, value, targets, is_exhaustive, default_weight };
    search.try_dominant_arm(&mut arms, possible);
    search.build(&clusters(&arms, allows_tables), possible);
}

/// Builds the tests for one Switch.
struct Search<'a, 'w> {
    graph: &'a mut Graph<'w>,
    memory: NodeId,
    value: NodeId,
    /// By successor number.
    targets: Vec<Option<NodeId>>,
    /// Whether some case always matches.
    is_exhaustive: bool,
    /// The chance that no case does, if there is a profile.
    default_weight: Option<u64>,
}

impl Search<'_, '_> {
    /// Gives an edge the chance of some arms among all those that are still possible, and the default.
    fn weigh(&mut self, edge: NodeId, part: u64, whole: u64) {
        let chance = self.default_weight.and_then(|default| Chance::of(part, whole + default));
        self.graph.set_chance_of(edge, chance);
    }

    /// Tests first for an arm that most values take. It stays among the others, where it keeps a table dense.
    fn try_dominant_arm(&mut self, arms: &mut [Arm], possible: Span) {
        let (whole, has_others) = (weight_of(&*arms), arms.len() > 1);
        if let Some(arm) = arms.iter_mut().find(|arm| has_others && arm.chance >= DOMINANT_CHANCE) {
            let (inside, outside) = self.branch_on_span(arm.span, possible);
            self.weigh(inside, std::mem::replace(&mut arm.chance, 1).into(), whole);
            self.connect(inside, arm.successor);
            self.enter(outside);
        }
    }

    fn build(&mut self, clusters: &[&[Arm]], possible: Span) {
        let mut pending: Vec<(NodeId, Range<usize>, Span)> =
            vec![(self.graph.cursor.block, 0..clusters.len(), possible)];
        while let Some((block, range, possible)) = pending.pop() {
            self.graph.cursor.block = block;
            if range.len() <= LINEAR_CLUSTERS {
                self.try_in_turn(&clusters[range], possible);
                continue;
            }
            let middle = range.start.midpoint(range.end);
            let pivot = span_of(clusters[middle]).low;
            let (below, from) = self.branch_on(Relation::LESS, self.value, pivot);
            let weight = |range: Range<usize>| weight_of(clusters[range].iter().copied().flatten());
            if self.default_weight.is_some() {
                self.weigh(below, weight(range.start..middle), weight(range.clone()));
            }
            pending.push((self.graph.new_block(&[from]), middle..range.end, Span { low: pivot, ..possible }));
            pending.push((self.graph.new_block(&[below]), range.start..middle, Span { high: pivot - 1, ..possible }));
        }
    }

    fn try_in_turn(&mut self, clusters: &[&[Arm]], mut possible: Span) {
        for (index, &arms) in clusters.iter().enumerate() {
            let mut span = span_of(arms);
            let is_last = index + 1 == clusters.len();
            // Starting at zero saves a subtraction; values in between belong to no other cluster only in the first.
            let has_room = span.high < 64 || !suits_bit_tests(arms);
            if index == 0
                && arms.len() > 1
                && span.low > 0
                && span.low <= (span.high - span.low).min(64) + 8
                && has_room
            {
                span.low = 0;
            }
            let must_match = is_last && self.is_exhaustive || span.low <= possible.low && possible.high <= span.high;
            if must_match {
                return self.dispatch(arms, span);
            }
            let (inside, outside) = self.branch_on_span(span, possible);
            self.weigh(inside, weight_of(arms), weight_of(clusters[index..].iter().copied().flatten()));
            if let [arm] = arms {
                self.connect(inside, arm.successor);
            } else {
                self.enter(inside);
                self.dispatch(arms, span);
            }
            if is_last {
                return self.connect(outside, 0);
            }
            self.enter(outside);
            if span.low <= possible.low {
                possible.low = span.high + 1;
            }
        }
        self.jump_to(0);
    }

    fn branch_on_span(&mut self, span: Span, possible: Span) -> (NodeId, NodeId) {
        if span.low == span.high {
            self.branch_on(Relation::EQUAL, self.value, span.low)
        } else if span.low <= possible.low {
            self.branch_on(Relation::LESS_EQUAL, self.value, span.high)
        } else {
            let index = self.index(span);
            self.branch_on(Relation::BELOW_EQUAL, index, span.high - span.low)
        }
    }

    /// Ends the cursor's block for a value that is known to lie in the span.
    fn dispatch(&mut self, arms: &[Arm], span: Span) {
        if let [arm] = arms {
            return self.jump_to(arm.successor);
        }
        let index = self.index(span);
        let index = self.graph.resize(Conversion::ZeroExtend, index, Mode::I64);
        if suits_bit_tests(arms) {
            self.test_bits(arms, span, index)
        } else {
            self.jump_through_table(arms, span, index)
        }
    }

    fn test_bits(&mut self, arms: &[Arm], span: Span, index: NodeId) {
        for successor in successors_of(arms) {
            let bits = |arm: &Arm| (2 << (arm.span.high - span.low)) - (1 << (arm.span.low - span.low));
            let mask = arms.iter().filter(|arm| arm.successor == successor).map(bits).sum();
            let mask = self.graph.constant(Mode::I64, mask);
            let shifted = self.graph.combine(Op::SHR, mask, index);
            let bit = self.graph.combine_with(Op::AND, shifted, 1);
            let (set, clear) = self.branch_on(Relation::NOT_EQUAL, bit, 0);
            let weight =
                |keeps: fn(&u32, &u32) -> bool| weight_of(arms.iter().filter(|arm| keeps(&arm.successor, &successor)));
            self.weigh(set, weight(u32::eq), weight(u32::ge));
            self.connect(set, successor);
            self.enter(clear);
        }
        self.jump_to(0);
    }

    fn jump_through_table(&mut self, arms: &[Arm], span: Span, index: NodeId) {
        let successors = successors_of(arms);
        let whole = weight_of(arms);
        let cases = arms.iter().map(|arm| Case {
            chance: Chance::of(arm.chance.into(), whole).map_or(0, Chance::millionths),
            low: (arm.span.low - span.low) as u64,
            high: (arm.span.high - span.low) as u64,
            successor: successors.partition_point(|&other| other <= arm.successor) as u32,
        });
        let attr = Attr::detail(self.graph.intern(Detail::Cases(cases.collect())));
        let table = self.graph.create(NewNode::new(Op::SWITCH, Mode::Tuple, &[self.memory, index]).attr(attr));
        for (successor, number) in std::iter::once(0).chain(successors).zip(0..) {
            let edge = self.graph.new_proj(table, number, Mode::Control);
            self.connect(edge, successor);
        }
    }

    /// The value's distance from the start of a span.
    fn index(&mut self, span: Span) -> NodeId {
        if span.low == 0 { self.value } else { self.graph.combine_with(Op::ADD, self.value, -span.low as u128) }
    }

    fn branch_on(&mut self, relation: Relation, value: NodeId, bound: i128) -> (NodeId, NodeId) {
        let bound = self.graph.constant(self.graph.mode(value), bound as u128);
        let condition = self.graph.compare(relation, value, bound);
        self.graph.branch(self.memory, condition, Expectation::Unknown)
    }

    fn enter(&mut self, edge: NodeId) {
        self.graph.cursor.block = self.graph.new_block(&[edge]);
    }

    fn jump_to(&mut self, successor: u32) {
        let jump = self.graph.jump(self.memory);
        self.connect(jump, successor);
    }

    fn connect(&mut self, edge: NodeId, successor: u32) {
        if let Some(&Some(target)) = self.targets.get(successor as usize) {
            return self.graph.push_input(target, edge);
        }
        let cursor = self.graph.cursor;
        self.enter(edge);
        self.graph.create(NewNode::new(Op::UNREACHABLE, Mode::Control, &[self.memory]));
        self.graph.cursor = cursor;
    }
}
