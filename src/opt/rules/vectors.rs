//! Vectors that are put together, taken apart and rearranged.

use super::{algebra, rule_set};
use crate::ir::{
    Binary, Conversion, Graph, GraphView, Mode, NewNode, NodeId, Op, Relation, RewriteKind, Rule, RuleSet, Sources,
    State,
    values::evaluate::{self, holds},
};

#[rustfmt::skip]
const LANE_WISE: &[Op] = &[
    Op::ADD, Op::SUB, Op::MUL, Op::NEG, Op::AND, Op::OR, Op::XOR, Op::NOT, Op::SHL, Op::SHR, Op::SAR, Op::FADD, Op::FSUB,
    Op::FMUL, Op::FDIV, Op::FNEG, Op::FABS, Op::CONV, Op::CMP_LANES, Op::FREEZE,
];

const MOVING: &[Op] = &[Op::EXTRACT, Op::INSERT, Op::SHUFFLE, Op::SPLAT, Op::MASK_LANES, Op::SIGN_BITS];

pub const RULES: RuleSet = rule_set(
    "vectors",
    "Folds vectors, and shortens the ways that their lanes take",
    &[
        Rule::new("fold-lanes", RewriteKind::ConstantFold, LANE_WISE, fold_lanes),
        Rule::new("fold-moved-lanes", RewriteKind::ConstantFold, MOVING, fold_moved_lanes),
        algebra("part-of-whole", &[Op::SUBVECTOR], part_of_whole),
        algebra("whole-of-parts", &[Op::CONCAT], whole_of_parts),
        algebra("same-in-every-lane", &[Op::INSERT, Op::SHUFFLE], same_in_every_lane),
        algebra("lane-at-its-source", &[Op::EXTRACT], lane_at_its_source),
        algebra("shuffle-in-place", &[Op::SHUFFLE], shuffle_in_place),
        algebra("shift-lanes-alike", &[Op::SHL, Op::SHR, Op::SAR], shift_lanes_alike),
        algebra("signs-of-mask", &[Op::CMP_LANES], signs_of_mask),
        algebra("signs-of-lanes", &[Op::SIGN_BITS], signs_of_lanes),
        algebra("blend-decided", &[Op::BLEND], blend_decided),
    ],
);

/// Whether a rule may build operations that the function's instruction sets lack.
fn is_before_legalization(graph: &GraphView) -> bool {
    !graph.state().contains(State::ARCH_DEP)
}

/// What `fold` leaves: constants whose blocks of 128 bits differ, and the ops that change the mode of lanes
fn fold_lanes(graph: &mut Graph, node: NodeId) -> Option<NodeId> {
    let (op, attr, mode) = (graph.op(node), graph.attr(node), graph.mode(node));
    if !mode.is_vector() || !graph.inputs(node).all(|input| graph.is_constant_vector(input)) {
        return None;
    }
    let (first, last) = (graph.input(node, 0), graph.input(node, graph.input_count(node) - 1));
    if graph.converted(node, Conversion::Bitcast).is_some() {
        return Some(graph.constant_of_bytes(mode, &graph.constant_bytes(first)?));
    }
    let (from, left, right) = (graph.mode(first).lane(), graph.constant_lanes(first)?, graph.constant_lanes(last)?);
    let lane = |(&left, &right): (&u128, &u128)| match op {
        Op::CMP_LANES => Some(u128::from(holds(attr.relation(), from, left, right)).wrapping_neg()),
        _ => evaluate::scalar(op, attr, from, mode.lane(), left, right),
    };
    let pairs = left.iter().zip(right.iter().cycle()).take(mode.lanes() as usize);
    let lanes: Vec<u128> = pairs.map(lane).collect::<Option<_>>()?;
    Some(graph.constant_of_lanes(mode, |index| lanes.get(index as usize).copied().unwrap_or(0)))
}

/// Lanes that are moved between constants, with zeros for those that are undefined
fn fold_moved_lanes(graph: &mut Graph, node: NodeId) -> Option<NodeId> {
    let is_known = |input| graph.is_constant_vector(input) || graph.op(input) == Op::UNDEF;
    graph.inputs(node).all(is_known).then_some(())?;
    let lanes_of = |input| graph.constant_lanes(input).unwrap_or_else(|| vec![0; graph.mode(input).lanes() as usize]);
    let (mut all, mode, number) =
        (Vec::from_iter(graph.inputs(node).flat_map(lanes_of)), graph.mode(node), graph.attr(node).bits as usize);
    Some(match graph.op(node) {
        Op::EXTRACT => graph.constant(mode, all[number]),
        Op::SPLAT => graph.constant(mode, mode.splat(all[0])),
        Op::MASK_LANES => graph.constant_of_lanes(mode, |index| (all[0] >> index & 1).wrapping_neg()),
        Op::SIGN_BITS => {
            let sign = graph.mode(graph.input(node, 0)).lane().bits() - 1;
            graph.constant(mode, all.iter().rfold(0, |high, lane| high << 1 | lane >> sign))
        }
        Op::INSERT => {
            all.swap_remove(number);
            graph.constant_of_lanes(mode, |index| all[index as usize])
        }
        _ => {
            let sources = graph.sources(node);
            graph.constant_of_lanes(mode, |index| sources[index as usize].map_or(0, |source| all[usize::from(source)]))
        }
    })
}

/// A part of a Concat, of a constant or of a part => what is there
fn part_of_whole(graph: &mut Graph, part: NodeId) -> Option<NodeId> {
    let (whole, mode, number) = (graph.input(part, 0), graph.mode(part), graph.attr(part).bits as u32);
    match graph.op(whole) {
        Op::CONCAT | Op::CONST | Op::UNDEF => Some(graph.subvector(whole, mode, number)),
        Op::SUBVECTOR => Some(graph.subvector(graph.input(whole, 0), mode, 2 * graph.attr(whole).bits as u32 + number)),
        Op::CONV => {
            let joined = graph.converted(whole, Conversion::Bitcast).filter(|&it| graph.op(it) == Op::CONCAT)?;
            let part = graph.subvector(joined, graph.mode(joined).with_bytes(mode.bytes()), number);
            Some(graph.bitcast(part, mode))
        }
        _ => None,
    }
}

/// The two halves of x => x, and the same constant twice => a wider one
fn whole_of_parts(graph: &mut Graph, concat: NodeId) -> Option<NodeId> {
    let (Binary { left, right }, mode) = (graph.pair(concat), graph.mode(concat));
    if let Some(block) = graph.constant_bits(left).filter(|_| left == right || graph.op(right) == Op::UNDEF) {
        return Some(graph.constant(mode, block));
    }
    let half_of = |part, number| graph.unary(part, Op::SUBVECTOR).filter(|_| graph.attr(part).bits == number);
    half_of(left, 0).filter(|&whole| half_of(right, 1) == Some(whole) && graph.mode(whole) == mode)
}

/// One value inserted in every lane, or copied to every lane => Splat
fn same_in_every_lane(graph: &mut Graph, node: NodeId) -> Option<NodeId> {
    let mode = Some(graph.mode(node)).filter(|_| is_before_legalization(graph))?;
    let value = if graph.op(node) == Op::INSERT {
        let value = graph.input(node, 1);
        let inserts_it = |&link: &NodeId| graph.op(link) == Op::INSERT && graph.input(link, 1) == value;
        let run = std::iter::successors(Some(node), |&link| Some(graph.input(link, 0)).filter(inserts_it));
        let filled = run.take(mode.lanes() as usize).fold(0u64, |filled, link| filled | 1 << graph.attr(link).bits);
        (filled.count_ones() == mode.lanes()).then_some(value)?
    } else {
        let (insert, sources) = (graph.input(node, 0), graph.sources(node));
        let value = graph.binary(insert, Op::INSERT)?.right;
        sources.iter().flatten().all(|&source| u64::from(source) == graph.attr(insert).bits).then_some(value)?
    };
    Some(graph.splat(value, mode))
}

/// A lane of a Splat, Concat or Shuffle => the value or lane that it came from
fn lane_at_its_source(graph: &mut Graph, extract: NodeId) -> Option<NodeId> {
    let (vector, lane) = (graph.input(extract, 0), graph.attr(extract).bits as u32);
    let source = match graph.op(vector) {
        Op::SPLAT => return Some(graph.input(vector, 0)),
        _ if !is_before_legalization(graph) => return None,
        Op::CONCAT => lane,
        Op::SHUFFLE => graph.sources(vector)[lane as usize]?.into(),
        _ => return None,
    };
    let lanes = graph.mode(graph.input(vector, 0)).lanes();
    Some(graph.extract(graph.input(vector, (source / lanes) as usize), source % lanes))
}

/// A Shuffle that moves no lane => its operand; of one that has a single operand => one Shuffle
fn shuffle_in_place(graph: &mut Graph, shuffle: NodeId) -> Option<NodeId> {
    let (sources, Binary { left, right }) = (graph.sources(shuffle), graph.pair(shuffle));
    let lanes = sources.len() as u8;
    for (operand, first) in [(left, 0), (right, lanes)] {
        if sources.iter().zip(first..).all(|(source, own)| source.is_none_or(|source| source == own)) {
            return Some(operand);
        }
    }
    let is_permutation = |sources: &Sources| sources.iter().flatten().all(|&source| source < lanes);
    let inner =
        graph.binary(left, Op::SHUFFLE).filter(|_| is_before_legalization(graph) && is_permutation(&sources))?;
    // Lanes of 32 bits or more take one instruction in any order, so merging cannot cost more.
    let earlier = Some(graph.sources(left)).filter(|earlier| is_permutation(earlier) && lanes <= 4)?;
    let merged: Sources = sources.iter().map(|&source| earlier[usize::from(source?)]).collect();
    Some(graph.shuffle(inner.left, inner.left, &merged))
}

/// A shift with the same count in every lane => one by a scalar
fn shift_lanes_alike(graph: &mut Graph, shift: NodeId) -> Option<NodeId> {
    let Binary { left, right } = graph.pair(shift);
    (graph.mode(right).is_vector() && is_before_legalization(graph)).then_some(())?;
    let count = match graph.uniform_constant(right) {
        Some(count) => graph.constant(Mode::I32, count),
        None => graph.resize(Conversion::ZeroExtend, graph.unary(right, Op::SPLAT)?, Mode::I32),
    };
    Some(graph.combine(graph.op(shift), left, count))
}

/// m < 0 and m != 0 => m, if m is a mask
fn signs_of_mask(graph: &mut Graph, compare: NodeId) -> Option<NodeId> {
    let (mask, bound) = graph.with_constant(compare, Op::CMP_LANES)?;
    let (mode, relation) = (graph.mode(compare), graph.attr(compare).relation());
    let is_mask = graph.mode(mask) == mode && graph.is_mask(mask, mode.lane().bytes());
    (bound == 0 && matches!(relation, Relation::LESS | Relation::NOT_EQUAL) && is_mask).then_some(mask)
}

/// The signs of x < 0 => those of x, and the signs of the mask of some bits => those bits
fn signs_of_lanes(graph: &mut Graph, signs: NodeId) -> Option<NodeId> {
    let vector = graph.input(signs, 0);
    if let Some(bits) = graph.unary(vector, Op::MASK_LANES) {
        return Some(graph.combine_with(Op::AND, bits, (1 << graph.mode(vector).lanes()) - 1));
    }
    let (value, bound) = graph.with_constant(vector, Op::CMP_LANES)?;
    let tests_sign = bound == 0 && graph.attr(vector).relation() == Relation::LESS;
    (tests_sign && graph.mode(value) == graph.mode(vector))
        .then(|| graph.build(NewNode::new(Op::SIGN_BITS, graph.mode(signs), &[value])))
}

/// A Blend by a constant => one of its operands, or a Shuffle
fn blend_decided(graph: &mut Graph, blend: NodeId) -> Option<NodeId> {
    let [mask, if_set, if_clear] = [0, 1, 2].map(|position| graph.input(blend, position));
    let lanes = graph.constant_lanes(mask).filter(|_| is_before_legalization(graph))?;
    let source = |(&lane, own): (&u128, u8)| Some(if lane != 0 { own } else { own + lanes.len() as u8 });
    Some(graph.shuffle(if_set, if_clear, &Sources::from_iter(lanes.iter().zip(0..).map(source))))
}
