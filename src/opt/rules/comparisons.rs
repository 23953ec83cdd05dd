//! Comparisons. In normal form a constant is on the right, and an order against a constant is strict.

use firn_schema::Linkage;

use super::{algebra, allows_booleans, by_constant, conversions::extension, normalize, rule_set};
use crate::{
    analysis::alias::{Address, Base},
    ir::{
        Attributes, Binary,
        Conversion::*,
        Graph, GraphView, Mode, NewNode, NodeFlags, NodeId, Op, OpFlags, Overflow, ParamFacts, Relation, RewriteKind,
        Rule, RuleSet,
        values::{
            conditions::{Condition, confirms_decide, plain},
            evaluate::{holds, overflows, signed},
            interval::{Interval, Overlap},
            known_bits::is_word,
        },
    },
};

const CMP: &[Op] = &[Op::CMP];

pub const RULES: RuleSet = rule_set(
    "comparisons",
    "Decides, narrows and merges comparisons",
    &[
        normalize("constant-right", CMP, constant_right),
        Rule::new("compare-confirmed", RewriteKind::ConfirmEval, CMP, compare_confirmed),
        Rule::new("confirm-needless", RewriteKind::Confirm, &[Op::CONFIRM], confirm_needless),
        algebra("compare-same", CMP, compare_same),
        algebra("compare-boolean", CMP, compare_boolean),
        algebra("compare-extensions", CMP, compare_extensions),
        algebra("compare-three-way", CMP, compare_three_way),
        algebra("compare-range", CMP, compare_range),
        algebra("compare-sum", CMP, compare_sum),
        algebra("compare-with-zero", CMP, compare_with_zero),
        algebra("compare-choice", CMP, compare_choice),
        algebra("compare-addresses", CMP, compare_addresses),
        algebra("negate-comparison", &[Op::NOT], negate_comparison),
        algebra("merge-comparisons", &[Op::AND, Op::OR], |graph, node| {
            merge(graph, graph.op(node), graph.input(node, 0), graph.input(node, 1))
        }),
    ],
);

fn compare_with(graph: &mut Graph, relation: Relation, value: NodeId, bound: u128) -> NodeId {
    let bound = graph.constant(graph.mode(value), bound);
    graph.compare(relation, value, bound)
}

/// The relation, operand and bound of a comparison between an integer and a constant.
fn against_constant(graph: &GraphView, cmp: NodeId) -> Option<(Relation, NodeId, u128)> {
    let (value, bound) = graph.with_constant(cmp, Op::CMP).filter(|&(value, _)| graph.mode(value).is_integer())?;
    Some((graph.attr(cmp).relation(), value, bound))
}

/// c < x => x > c
fn constant_right(graph: &mut Graph, cmp: NodeId) -> Option<NodeId> {
    let (relation, Binary { left, right }) = graph.comparison(cmp)?;
    let constancy = |node| (graph.op(node) == Op::CONST, graph.has(node, OpFlags::CONSTLIKE));
    (constancy(left) > constancy(right)).then(|| graph.compare(relation.swapped(), right, left))
}

/// Whether two values are known to stand in a relation, or known not to.
fn known_outcome(graph: &GraphView, relation: Relation, operands: Binary) -> Option<bool> {
    let Binary { left, right } = operands;
    let mode = Some(graph.mode(left)).filter(|&mode| is_word(mode))?;
    match graph.constant_bits(right) {
        Some(bound) => Interval::of(graph, left).decides(Interval::satisfying(relation, mode, bound as u64)?),
        None => confirms_decide(graph, relation, operands)
            .or_else(|| confirms_decide(graph, relation.swapped(), Binary { left: right, right: left })),
    }
}

/// A comparison of Confirms => what they say, or else one of the plain values, which equals other such comparisons
fn compare_confirmed(graph: &mut Graph, cmp: NodeId) -> Option<NodeId> {
    let (relation, operands) = graph.comparison(cmp)?;
    if graph.op(operands.left) != Op::CONFIRM && graph.op(operands.right) != Op::CONFIRM {
        return None;
    }
    Some(match known_outcome(graph, relation, operands) {
        Some(outcome) => graph.boolean(outcome),
        None => graph.compare(relation, plain(graph, operands.left), plain(graph, operands.right)),
    })
}

/// A Confirm that tells nothing new, or that would only hide a constant or a stack variable => its value
fn confirm_needless(graph: &mut Graph, confirm: NodeId) -> Option<NodeId> {
    let operands = graph.pair(confirm);
    let is_fixed = match Address::of(graph, operands.left).base {
        Base::Symbol(_) => true,
        Base::Node(base) => graph.has(base, OpFlags::CONSTLIKE) || graph.op(base) == Op::LOCAL,
    };
    (is_fixed || known_outcome(graph, graph.attr(confirm).relation(), operands) == Some(true)).then_some(operands.left)
}

/// The two comparisons of a value that is 1 if the first holds, -1 if the second does, and else 0.
pub fn three_way(graph: &GraphView, value: NodeId) -> Option<(NodeId, NodeId)> {
    let Binary { left, right } = graph.binary(value, Op::SUB)?;
    let comparison = |bit| graph.converted(bit, ZeroExtend).filter(|&boolean| graph.op(boolean) == Op::CMP);
    let (above, below) = (comparison(left)?, comparison(right)?);
    let [first, second] = [above, below].map(|cmp| Condition::of_boolean(graph, cmp, true));
    (first.decides(second) == Some(false)).then_some((above, below))
}

/// (x > y) - (x < y) <= 0 => x <= y, and its kin
fn compare_three_way(graph: &mut Graph, cmp: NodeId) -> Option<NodeId> {
    let (above, below) = three_way(graph, graph.input(cmp, 0))?;
    let (relation, order, bound) = against_constant(graph, cmp)?;
    let mode = graph.mode(order);
    let [if_above, if_equal, if_below] = [1, 0, mode.mask()].map(|value| holds(relation, mode, value, bound));
    if if_above == if_equal {
        by_outcomes(graph, below, if_below, if_equal)
    } else if if_below == if_equal {
        by_outcomes(graph, above, if_above, if_equal)
    } else {
        let differs = merge(graph, Op::OR, above, below)?;
        by_outcomes(graph, differs, if_above, if_equal)
    }
}

/// x < x => false
fn compare_same(graph: &mut Graph, cmp: NodeId) -> Option<NodeId> {
    let (relation, Binary { left, right }) = graph.comparison(cmp)?;
    (left == right && !graph.mode(left).is_float()).then(|| graph.boolean(relation.contains(Relation::EQUAL)))
}

/// The boolean that has these values when `condition` is true and when it is false.
fn by_outcomes(graph: &mut Graph, condition: NodeId, if_true: bool, if_false: bool) -> Option<NodeId> {
    match (if_true, if_false) {
        (true, false) => Some(condition),
        (false, true) => allows_booleans(graph).then(|| graph.apply(Op::NOT, condition)),
        _ => Some(graph.boolean(if_true)),
    }
}

/// extension(b) != 0 => b
fn compare_boolean(graph: &mut Graph, cmp: NodeId) -> Option<NodeId> {
    let (number, bound) = graph.with_constant(cmp, Op::CMP)?;
    let (kind, value) =
        extension(graph, number).filter(|it| graph.mode(it.1) == Mode::Bool && allows_booleans(graph))?;
    let (relation, mode) = (graph.attr(cmp).relation(), graph.mode(number));
    let truth = if kind == ZeroExtend { 1 } else { mode.mask() };
    let [if_true, if_false] = [truth, 0].map(|bits| holds(relation, mode, bits, bound));
    by_outcomes(graph, value, if_true, if_false)
}

/// (b ? c : d) == e => b, !b or a constant
fn compare_choice(graph: &mut Graph, cmp: NodeId) -> Option<NodeId> {
    let (mux, bound) = graph.with_constant(cmp, Op::CMP).filter(|&(mux, _)| graph.op(mux) == Op::MUX)?;
    let outcome = |position| {
        let value = graph.constant_bits(graph.input(mux, position))?;
        Some(holds(graph.attr(cmp).relation(), graph.mode(mux), value, bound))
    };
    let (if_true, if_false) = (outcome(1)?, outcome(2)?);
    by_outcomes(graph, graph.input(mux, 0), if_true, if_false)
}

/// ext(x) < ext(y) => x < y
fn compare_extensions(graph: &mut Graph, cmp: NodeId) -> Option<NodeId> {
    let (relation, Binary { left, right }) = graph.comparison(cmp)?;
    let (kind, narrow) = extension(graph, left)?;
    let (wide, mode) = (graph.mode(left), graph.mode(narrow));
    let fits = match graph.constant_bits(right) {
        Some(bound) if kind == ZeroExtend => bound <= mode.mask(),
        Some(bound) => signed(mode, bound) == signed(wide, bound),
        None => extension(graph, right).is_some_and(|(other, value)| other == kind && graph.mode(value) == mode),
    };
    if !fits || mode == Mode::Bool {
        return None;
    }
    let right = match graph.constant_bits(right) {
        Some(bound) => graph.constant(mode, bound),
        None => graph.input(right, 0),
    };
    Some(graph.compare(if kind == ZeroExtend { relation | Relation::UNSIGNED } else { relation }, narrow, right))
}

/// A comparison with a constant => true or false if the operand's range decides it, and otherwise its normal form
fn compare_range(graph: &mut Graph, cmp: NodeId) -> Option<NodeId> {
    let (relation, value, bound) = against_constant(graph, cmp)?;
    let mode = Some(graph.mode(value)).filter(|&mode| is_word(mode))?;
    let Some(passing) = Interval::satisfying(relation, mode, bound as u64) else { return Some(graph.boolean(false)) };
    if let Some(outcome) = Interval::of(graph, value).decides(passing) {
        return Some(graph.boolean(outcome));
    }
    let normal = passing.as_relation(mode).filter(|&normal| normal != (relation, bound as u64))?;
    Some(compare_with(graph, normal.0, value, normal.1.into()))
}

/// x + c == d => x == d - c, and likewise an order if the sum cannot wrap
///
/// A loop's counter is left alone, or its old value would have to live beside the new one.
fn compare_sum(graph: &mut Graph, cmp: NodeId) -> Option<NodeId> {
    let (relation, sum, bound) = against_constant(graph, cmp)?;
    if let Some((value, flipped)) = graph.with_constant(sum, Op::XOR).filter(|_| relation.is_symmetric()) {
        return Some(compare_with(graph, relation, value, bound ^ flipped));
    }
    let (value, addend) = graph.with_constant(sum, Op::ADD)?;
    let keeps_order = !relation.is_unsigned()
        && graph.flags(sum).contains(NodeFlags::NO_SIGNED_WRAP)
        && !overflows(Overflow::SignedSub, graph.mode(sum), bound, addend);
    ((relation.is_symmetric() || keeps_order) && !matches!(graph.op(value), Op::PHI | Op::LOAD))
        .then(|| compare_with(graph, relation, value, bound.wrapping_sub(addend)))
}

/// x - y == 0 => x == y, and tests of bits look straight at the value that has them
fn compare_with_zero(graph: &mut Graph, cmp: NodeId) -> Option<NodeId> {
    let (relation, value, bound) = against_constant(graph, cmp).filter(|(relation, ..)| relation.is_symmetric())?;
    let mode = graph.mode(value);
    if bound != 0 {
        by_constant(graph, value, Op::AND).filter(|&(_, mask)| mask == bound && mask.is_power_of_two())?;
        return Some(compare_with(graph, relation.negated(mode), value, 0));
    }
    let tested = match graph.op(value) {
        Op::SUB | Op::XOR => return Some(graph.compare(relation, graph.input(value, 0), graph.input(value, 1))),
        Op::NEG | Op::BSWAP | Op::ROTL | Op::POPCOUNT => graph.input(value, 0),
        Op::SHR | Op::SAR if graph.flags(value).contains(NodeFlags::EXACT) => graph.input(value, 0),
        Op::REM => {
            let (dividend, divisor) = graph.with_constant(value, Op::REM).filter(|pair| pair.1.is_power_of_two())?;
            graph.combine_with(Op::AND, dividend, divisor - 1)
        }
        Op::AND => bits_at_source(graph, value)?,
        _ => return None,
    };
    Some(compare_with(graph, relation, tested, 0))
}

/// A value that is zero exactly when a mask of a shifted or extended one is.
fn bits_at_source(graph: &mut Graph, and: NodeId) -> Option<NodeId> {
    let (value, mask) = graph.with_constant(and, Op::AND)?;
    if let Some(narrow) = graph.converted(value, ZeroExtend).filter(|&narrow| graph.mode(narrow).is_integer()) {
        return Some(graph.combine_with(Op::AND, narrow, mask));
    }
    let (source, count) = graph.with_constant(value, Op::SHR)?;
    (count < 31 && mask >> (31 - count) == 0).then(|| graph.combine_with(Op::AND, source, mask << count))
}

/// Whether an address is that of a variable or function, or is promised not to be null.
pub fn is_never_null(graph: &GraphView, pointer: NodeId) -> bool {
    match (graph.op(pointer), graph.symbol_address(pointer)) {
        (_, Some((symbol, offset))) => offset >= 0 && graph.symbol(symbol).traits.linkage != Linkage::ExternWeak,
        (Op::CONFIRM, _) => Interval::of(graph, pointer).bounds(false).0 > 0,
        (Op::PROJ, _) => {
            let tuple = graph.producer(pointer);
            let params = match graph.op(tuple) {
                Op::START => &graph.header().signature.params,
                Op::CALL => &graph.signature_of(tuple).results,
                _ => return false,
            };
            params[graph.proj_number(pointer) as usize - 1].facts.contains(ParamFacts::NON_NULL)
        }
        (op, _) => op == Op::LOCAL || graph.flags(pointer).contains(NodeFlags::NON_NULL),
    }
}

/// Comparisons of addresses with null, with others in the same object, and as integers
fn compare_addresses(graph: &mut Graph, cmp: NodeId) -> Option<NodeId> {
    let (relation, Binary { left, right }) = graph.comparison(cmp)?;
    if graph.mode(left) != Mode::Ptr {
        let pointer = |node| graph.converted(node, Bitcast).filter(|&value| graph.mode(value) == Mode::Ptr);
        let left = pointer(left).filter(|_| graph.mode(left) == Mode::I64)?;
        let right =
            pointer(right).or_else(|| (graph.constant_bits(right)? == 0).then(|| graph.constant(Mode::Ptr, 0)))?;
        return Some(graph.compare(relation, left, right));
    }
    if !relation.is_symmetric() {
        return None;
    }
    // An address inside an object is null only if the one that it is computed from is.
    if let Some(inside) = graph.binary(left, Op::OFFSET)
        && graph.flags(left).contains(NodeFlags::IN_BOUNDS)
        && graph.constant_bits(right) == Some(0)
        && !graph.header().attributes.contains(Attributes::NULL_IS_VALID)
    {
        return Some(graph.compare(relation, inside.left, right));
    }
    let split = |address| graph.with_constant(address, Op::OFFSET).unwrap_or((address, 0));
    let ((base, offset), (other_base, other_offset)) = (split(left), split(right));
    let is_inside = base == left || graph.flags(left).contains(NodeFlags::IN_BOUNDS);
    let is_equal = match (graph.symbol_address(left), graph.symbol_address(right)) {
        (Some(left), Some(right)) if left.0 == right.0 => left.1 == right.1,
        _ if base == other_base => offset == other_offset,
        _ if graph.constant_bits(right) == Some(0) && is_inside && is_never_null(graph, base) => false,
        _ => return None,
    };
    Some(graph.boolean(relation.contains(if is_equal { Relation::EQUAL } else { Relation::LESS })))
}

/// !(x < y) => x >= y
fn negate_comparison(graph: &mut Graph, not: NodeId) -> Option<NodeId> {
    let cmp = graph.input(not, 0);
    let (relation, Binary { left, right }) = graph.comparison(cmp)?;
    let negated = relation.negated(graph.mode(left));
    Some(graph.build(NewNode::new(Op::CMP, Mode::Bool, &[left, right]).attr(negated).flags(graph.flags(cmp))))
}

/// One comparison for the And or Or of two that are about the same values. It is poison only if the first is.
pub fn merge(graph: &mut Graph, op: Op, first: NodeId, second: NodeId) -> Option<NodeId> {
    let ((relation, operands), (other_relation, other)) = (graph.comparison(first)?, graph.comparison(second)?);
    if graph.op(operands.right) == Op::CONST && !graph.mode(operands.left).is_float() {
        return merge_intervals(graph, op, first, second);
    }
    let other_relation = match operands.both_orders().iter().position(|&order| order == other)? {
        0 => other_relation,
        _ => other_relation.swapped(),
    };
    let agree = relation.is_symmetric()
        || other_relation.is_symmetric()
        || relation.is_unsigned() == other_relation.is_unsigned();
    let outcomes = if op == Op::AND { relation & other_relation } else { relation | other_relation };
    let merged = outcomes | (relation | other_relation) & Relation::UNSIGNED;
    let everything = Relation::empty().negated(graph.mode(operands.left));
    agree.then(|| match merged.outcomes() {
        outcomes if outcomes.is_empty() || outcomes == everything => graph.boolean(outcomes == everything),
        _ => graph.compare(merged, operands.left, operands.right),
    })
}

/// c <= x && x <= d => x - c <= d - c, without sign
fn merge_intervals(graph: &mut Graph, op: Op, first: NodeId, second: NodeId) -> Option<NodeId> {
    let ((value, first), (other, second)) = (Interval::tested_by(graph, first)?, Interval::tested_by(graph, second)?);
    let mode = Some(graph.mode(value)).filter(|mode| value == other && mode.is_integer())?;
    let as_and = |interval: Interval| if op == Op::AND { Some(interval) } else { interval.complement() };
    let passing = match as_and(first)?.overlap(as_and(second)?) {
        Overlap::Nothing => return Some(graph.boolean(op == Op::OR)),
        Overlap::Exactly(common) => as_and(common)?,
        Overlap::BothEnds => return None,
    };
    if let Some((relation, bound)) = passing.as_relation(mode) {
        return Some(compare_with(graph, relation, value, bound.into()));
    }
    let failing = passing.complement()?;
    let (relation, run) =
        if passing.span <= failing.span { (Relation::BELOW_EQUAL, passing) } else { (Relation::ABOVE, failing) };
    let distance = graph.combine_with(Op::ADD, value, run.first.wrapping_neg().into());
    Some(compare_with(graph, relation, distance, run.span.into()))
}
