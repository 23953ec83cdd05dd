//! Mux and Phi nodes that have no real choice to make.

use super::{algebra, allows_booleans, by_constant, comparisons::merge, rule_set};
use crate::ir::{Conversion, Graph, GraphView, Mode, NodeId, Op, OpFlags, Relation, RewriteKind, Rule, RuleSet, State};

const MUX: &[Op] = &[Op::MUX];

pub const RULES: RuleSet = rule_set(
    "choices",
    "Simplifies Mux and Phi nodes",
    &[
        Rule::new("phi-of-one-value", RewriteKind::Phi, &[Op::PHI], phi_of_one_value),
        algebra("mux-decided", MUX, mux_decided),
        algebra("mux-nested", MUX, mux_nested),
        algebra("mux-of-booleans", MUX, mux_of_booleans),
        algebra("mux-of-neighbours", MUX, mux_of_neighbours),
    ],
);

/// A phi of x and itself => x; a constant may also stand in for undefined inputs
fn phi_of_one_value(graph: &mut Graph, phi: NodeId) -> Option<NodeId> {
    let (block, skips_bad_edges) = (graph.block(phi), graph.state().contains(State::OPTIMIZE_UNREACHABLE_CODE));
    let (mut only, mut undefined) = (None, None);
    for (input, edge) in graph.inputs(phi).zip(graph.inputs(block)) {
        if input == phi || skips_bad_edges && graph.op(edge) == Op::BAD {
            continue;
        }
        if graph.op(input) == Op::UNDEF {
            undefined = Some(input);
        } else if *only.get_or_insert(input) != input {
            return None;
        }
    }
    let Some(only) = only else { return undefined };
    let is_everywhere = graph.has(only, OpFlags::CONSTLIKE) || graph.op(only) == Op::LOCAL;
    (undefined.is_none() || is_everywhere).then_some(only)
}

fn parts(graph: &GraphView, mux: NodeId) -> [NodeId; 3] {
    [0, 1, 2].map(|position| graph.input(mux, position))
}

/// true ? x : y => x, b ? x : x => x, and x == y ? x : y => y
fn mux_decided(graph: &mut Graph, mux: NodeId) -> Option<NodeId> {
    let [condition, if_true, if_false] = parts(graph, mux);
    if let Some(bit) = graph.constant_bits(condition) {
        return Some(if bit != 0 { if_true } else { if_false });
    }
    if if_true == if_false {
        return Some(if_true);
    }
    let (relation, operands) = graph.comparison(condition).filter(|_| graph.mode(mux).is_integer())?;
    match relation {
        _ if operands.other_than(if_true) != Some(if_false) => None,
        Relation::EQUAL => Some(if_false),
        Relation::NOT_EQUAL => Some(if_true),
        _ => None,
    }
}

/// !b ? x : y => b ? y : x, and b ? (b ? x : y) : z => b ? x : z
fn mux_nested(graph: &mut Graph, mux: NodeId) -> Option<NodeId> {
    let [condition, if_true, if_false] = parts(graph, mux);
    if let Some(opposite) = graph.unary(condition, Op::NOT) {
        return Some(graph.mux(opposite, if_false, if_true));
    }
    let decided = |arm, position| match graph.unary(arm, Op::MUX) {
        Some(inner) if inner == condition => graph.input(arm, position),
        _ => arm,
    };
    let arms = (decided(if_true, 1), decided(if_false, 2));
    (arms != (if_true, if_false)).then(|| graph.mux(condition, arms.0, arms.1))
}

/// a ? b : false => a & b, and its kin. Since b may be poison where it is not chosen, it is frozen.
fn mux_of_booleans(graph: &mut Graph, mux: NodeId) -> Option<NodeId> {
    let [condition, if_true, if_false] = parts(graph, mux);
    if graph.mode(mux) != Mode::Bool || !allows_booleans(graph) {
        return None;
    }
    let (constant, other, is_when_true) = match graph.constant_bits(if_true) {
        Some(constant) => (constant != 0, if_false, true),
        None => (graph.constant_bits(if_false)? != 0, if_true, false),
    };
    let op = if constant { Op::OR } else { Op::AND };
    let first = if constant == is_when_true { condition } else { graph.apply(Op::NOT, condition) };
    merge(graph, op, first, other).or_else(|| {
        let frozen = graph.apply(Op::FREEZE, other);
        Some(graph.combine(op, first, frozen))
    })
}

/// b ? x + 1 : x => x + zext(b), constants included
fn mux_of_neighbours(graph: &mut Graph, mux: NodeId) -> Option<NodeId> {
    let ([condition, if_true, if_false], mode) = (parts(graph, mux), graph.mode(mux));
    if !mode.is_integer() || !allows_booleans(graph) {
        return None;
    }
    let is_next = |low, high| match (graph.constant_bits(low), graph.constant_bits(high)) {
        (Some(low), Some(high)) => low.wrapping_add(1) & mode.mask() == high,
        _ => by_constant(graph, high, Op::ADD) == Some((low, 1)),
    };
    let (low, step) = if is_next(if_false, if_true) {
        (if_false, condition)
    } else {
        is_next(if_true, if_false).then(|| (if_true, graph.apply(Op::NOT, condition)))?
    };
    let step = graph.convert(Conversion::ZeroExtend, step, mode);
    Some(graph.combine(Op::ADD, low, step))
}
