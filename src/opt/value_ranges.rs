//! Finds an interval for each integer, from Confirms, arithmetic and the direction in which counters run. It decides
//! comparisons and Bound checks, and takes the sign out of divisions and extensions.

use bevy_ecs::{component::Component, system::Res};

use super::{assumptions::FORGET, branches::take_successor};
use crate::analysis::node_data::{Column, NodeData};
use crate::ir::{
    Binary, Cfg, Conversion, Graph, GraphView, Mode, NewNode, NodeFlags, NodeId, Op, Pass, Reason, Relation,
    RewriteKind, State, system,
    values::{
        conditions::{confirms_decide, plain},
        interval::Interval,
        known_bits::is_word,
    },
};

/// Ends by removing every Confirm, which would pin its users.
pub const VALUE_RANGES: Pass =
    Pass::new("value-ranges", "Uses the ranges of integers to drop checks and signs", || system(value_ranges))
        .costly()
        .requires(State::CONSISTENT_DOMINANCE)
        .only_if(|graph| graph.may_contain(Op::CONFIRM) || may_gain(graph));

const DECIDED: Reason = Reason::new("range-decides", RewriteKind::ConfirmEval);
const CONSTANT: Reason = Reason::new("range-is-constant", RewriteKind::ConfirmConst);
const UNSIGNED: Reason = Reason::new("range-has-no-sign", RewriteKind::Confirm);
const IN_BOUNDS: Reason = Reason::new("range-in-bounds", RewriteKind::ExceptionEdgeRemoved);

/// Whether a function has the divisions or checks for which ranges repay their time. A failed check does not come back.
pub fn may_gain(graph: &GraphView) -> bool {
    [Op::BOUND, Op::DIV, Op::REM].into_iter().any(|op| graph.may_contain(op))
        || [Op::PHI, Op::ADD, Op::UNREACHABLE].into_iter().all(|op| graph.may_contain(op))
}

fn value_ranges(mut graph: Graph, cfg: Res<Cfg>, mut ranges: NodeData<Range>) {
    let live = graph.live_nodes(&cfg);
    let mut ranges = Ranges(ranges.cleared(graph.id_count()));
    for &node in live.iter().filter(|&&node| is_word(graph.mode(node))) {
        ranges.0[node] = Range(ranges.derive(&graph, node));
    }
    for &block in cfg.blocks() {
        let fork = graph.terminator(block);
        if graph.unary(fork, Op::TRY).is_some_and(|tested| ranges.passes(&graph, tested)) {
            take_successor(&mut graph, fork, 0, IN_BOUNDS);
        }
    }
    let rewrites: Vec<_> = live.iter().filter_map(|&node| Some((node, ranges.finding(&graph, node)?))).collect();
    for &node in &live {
        if graph.op(node) == Op::CONFIRM && ranges.of(&graph, node).single().is_none() {
            graph.requires(FORGET);
            graph.replace(node, graph.input(node, 0));
        }
    }
    rewrites.into_iter().for_each(|(node, finding)| rewrite(&mut graph, node, finding));
}

#[derive(Clone, Copy)]
enum Finding {
    Constant(u64),
    NotNegative,
}

fn rewrite(graph: &mut Graph, node: NodeId, finding: Finding) {
    let (op, mode) = (graph.op(node), graph.mode(node));
    graph.move_to(node);
    let better = match finding {
        Finding::Constant(value) if graph.allows(if op == Op::CMP { DECIDED } else { CONSTANT }) => {
            graph.constant(mode, value.into())
        }
        Finding::NotNegative if op != Op::ID && graph.allows(UNSIGNED) => match op {
            Op::CONV => graph.convert(Conversion::ZeroExtend, graph.input(node, 0), mode),
            _ => graph.build(NewNode::new(
                if op == Op::DIV { Op::UDIV } else { Op::UREM },
                mode,
                &graph.input_list(node),
            )),
        },
        _ => return,
    };
    graph.replace(node, better);
}

/// The values that an integer can have. Nothing stands for every value.
#[derive(Component, Default)]
pub struct Range(Option<Interval>);

struct Ranges<'a>(Column<'a, Range>);

fn between(mode: Mode, low: i128, high: i128) -> Option<Interval> {
    (low <= high).then(|| Interval::new(mode, low as u64, high as u64))
}

impl Ranges<'_> {
    fn of(&self, graph: &GraphView, node: NodeId) -> Interval {
        self.0.get(node).and_then(|range| range.0).unwrap_or(Interval::full(graph.mode(node)))
    }

    fn derive(&self, graph: &GraphView, node: NodeId) -> Option<Interval> {
        let (mode, input) = (graph.mode(node), |position| self.of(graph, graph.input(node, position)));
        match graph.op(node) {
            Op::CONST => between(mode, graph.attr(node).bits.into(), graph.attr(node).bits.into()),
            Op::PHI => self.of_phi(graph, node),
            Op::CONFIRM => Some(input(0).narrowed(related_to(graph.attr(node).relation(), mode, input(1))?)),
            Op::MUX => Some(input(1).hull(input(2))),
            Op::ADD if graph.flags(node).contains(NodeFlags::NO_SIGNED_WRAP) => {
                let ((low, high), (more, most)) = (input(0).bounds(true), input(1).bounds(true));
                let (lowest, highest) = Interval::full(mode).bounds(true);
                between(mode, (low + more).max(lowest), (high + most).min(highest))
            }
            Op::ADD => Some(input(0).sum(input(1))),
            Op::SUB => Some(input(0).sum(input(1).negated())),
            Op::AND if mode.is_integer() => between(mode, 0, input(0).bounds(false).1.min(input(1).bounds(false).1)),
            Op::SHR | Op::SAR => {
                let count = input(1).single().filter(|&count| count < mode.bits().into())?;
                let (low, high) = input(0).bounds(graph.op(node) == Op::SAR);
                between(mode, low >> count, high >> count)
            }
            Op::UREM => between(mode, 0, input(2).bounds(false).1 - 1),
            Op::CLZ | Op::CTZ | Op::POPCOUNT => between(mode, 0, mode.bits().into()),
            Op::CONV if is_word(graph.mode(graph.input(node, 0))) => {
                let (low, high) = input(0).bounds(graph.attr(node).conversion() == Conversion::SignExtend);
                between(mode, low, high).filter(|_| (high - low) as u128 <= mode.mask())
            }
            Op::CMP => self.compare(graph, node).and_then(|outcome| between(mode, outcome.into(), outcome.into())),
            _ => None,
        }
    }

    /// An input that has not been visited comes over a back edge. If it only ever steps the phi one way without
    /// wrapping, the values from outside bound the phi on the other side.
    fn of_phi(&self, graph: &GraphView, phi: NodeId) -> Option<Interval> {
        let (mode, mut start, mut rises, mut falls) = (graph.mode(phi), None::<Interval>, false, false);
        for input in graph.inputs(phi) {
            let steps = |sum: &Binary| plain(graph, sum.left) == phi;
            if let Some(sum) = graph.binary(input, Op::ADD).filter(steps) {
                let step =
                    graph.signed_constant(sum.right).filter(|_| graph.flags(input).contains(NodeFlags::NO_SIGNED_WRAP));
                *(if step? < 0 { &mut falls } else { &mut rises }) = true;
            } else {
                let range = self.0[input].0?;
                start = Some(start.map_or(range, |start| start.hull(range)));
            }
        }
        let ((low, high), (lowest, highest)) = (start?.bounds(true), Interval::full(mode).bounds(true));
        if rises || falls {
            between(mode, if falls { lowest } else { low }, if rises { highest } else { high })
        } else {
            start
        }
    }

    fn compare(&self, graph: &GraphView, cmp: NodeId) -> Option<bool> {
        let (relation, operands) = graph.comparison(cmp).filter(|(_, operands)| is_word(graph.mode(operands.left)))?;
        self.relates(graph, relation, operands)
    }

    fn relates(&self, graph: &GraphView, relation: Relation, Binary { left, right }: Binary) -> Option<bool> {
        let (mode, left_range, right_range) = (graph.mode(left), self.of(graph, left), self.of(graph, right));
        let is_impossible = |relation| {
            related_to(relation, mode, right_range).is_none_or(|possible| left_range.decides(possible) == Some(false))
        };
        if is_impossible(relation) != is_impossible(relation.negated(mode)) {
            return Some(!is_impossible(relation));
        }
        confirms_decide(graph, relation, Binary { left, right })
    }

    fn passes(&self, graph: &GraphView, check: NodeId) -> bool {
        if graph.op(check) != Op::BOUND || !is_word(graph.mode(check)) {
            return false;
        }
        let holds = |relation, limit| {
            let operands = Binary { left: graph.operand(check, 0), right: graph.operand(check, limit) };
            self.relates(graph, relation, operands) == Some(true)
        };
        holds(Relation::GREATER_EQUAL, 1) && holds(Relation::LESS, 2)
    }

    fn finding(&self, graph: &GraphView, node: NodeId) -> Option<Finding> {
        let is_not_negative = |value| self.0[value].0.is_some_and(|range| range.bounds(true).0 >= 0);
        match graph.op(node) {
            Op::CMP | Op::CONFIRM => self.0[node].0?.single().map(Finding::Constant),
            Op::DIV | Op::REM if graph.may_contain(Op::TRY) && graph.is_pinned(node) => None,
            Op::DIV | Op::REM => graph.operands(node).all(is_not_negative).then_some(Finding::NotNegative),
            Op::CONV => (graph.converted(node, Conversion::SignExtend))
                .filter(|&value| is_not_negative(value) && graph.mode(value) == Mode::I32)
                .map(|_| Finding::NotNegative),
            _ => None,
        }
    }
}

/// An interval with every value that stands in a relation to some value of `bound`, if there is any such value.
fn related_to(relation: Relation, mode: Mode, bound: Interval) -> Option<Interval> {
    let (low, high) = bound.bounds(!relation.is_unsigned());
    match (relation.outcomes(), bound.single()) {
        (_, Some(only)) => Interval::satisfying(relation, mode, only),
        (Relation::EQUAL, _) => Some(bound),
        (Relation::LESS | Relation::LESS_EQUAL, _) => Interval::satisfying(relation, mode, high as u64),
        (Relation::GREATER | Relation::GREATER_EQUAL, _) => Interval::satisfying(relation, mode, low as u64),
        _ => Some(Interval::full(mode)),
    }
}
