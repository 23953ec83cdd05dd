//! Works out backwards which bits of each integer anything reads, and drops the work that goes into the others.

use bevy_ecs::system::Res;

use crate::ir::{
    Cfg, Conversion, Graph, GraphView, NodeFlags, NodeId, NodeMap, NodeSet, Op, Pass, Reason, RewriteKind, State,
    system,
    values::known_bits::{is_word, low_bits},
};

/// A phi reads every bit of its inputs, so one sweep in each direction is enough.
pub const DEMANDED_BITS: Pass =
    Pass::new("demanded-bits", "Drops masks and extensions whose bits nothing reads", || system(demanded_bits))
        .costly()
        .requires(State::CONSISTENT_DOMINANCE)
        .only_if(|graph| [Op::AND, Op::SAR, Op::SHR].into_iter().any(|op| graph.may_contain(op)));

const UNREAD_BITS: Reason = Reason::new("unread-bits", RewriteKind::Algebra);

fn demanded_bits(mut graph: Graph, cfg: Res<Cfg>) {
    let live = graph.live_nodes(&cfg);
    let mut demanded = NodeMap::filled(graph.id_count(), 0);
    for &phi in live.iter().filter(|&&node| graph.op(node) == Op::PHI) {
        graph.inputs(phi).for_each(|input| demanded[input] = u64::MAX);
    }
    for &node in live.iter().rev() {
        for (position, input) in graph.inputs(node).enumerate() {
            demanded[input] |= demand_on(&graph, node, position, demanded[node]);
        }
    }
    // Once a value's unread bits change, the no-wrap flags of its users may no longer hold, and are dropped.
    let mut altered = NodeSet::default();
    let edits = graph.edits();
    for node in live {
        let mode = graph.mode(node);
        if graph.op(node) == Op::ID || !is_word(mode) || graph.is_pinned(node) {
            continue;
        }
        let unread = !demanded[node] & low_bits(mode.bits());
        if graph.inputs(node).any(|input| altered.contains(input)) {
            graph.set_flags(node, NodeFlags::empty());
            if unread != 0 {
                altered.insert(node);
            }
        }
        graph.move_to(node);
        if let Some(cheaper) = (unread != 0).then(|| cheaper(&mut graph, node, unread.into())).flatten()
            && graph.allows(UNREAD_BITS)
        {
            graph.replace(node, cheaper);
            demanded[cheaper] = u64::MAX;
            altered.insert(cheaper);
        }
    }
    if graph.edits() != edits {
        graph.forget_values_of(|node| altered.contains(node));
    }
}

/// The bits of an input that the `read` bits of a node depend on.
fn demand_on(graph: &GraphView, node: NodeId, position: usize, read: u64) -> u64 {
    let (op, mode) = (graph.op(node), graph.mode(node));
    if !is_word(mode) {
        return u64::MAX;
    }
    let (read, sign) = (read & low_bits(mode.bits()), |bits: u32| 1u64 << (bits - 1));
    let constant = || graph.constant_bits(graph.input(node, 1)).map(|constant| constant as u64);
    let count = || constant().filter(|&count| count < mode.bits().into());
    let up_to_highest = low_bits(64 - read.leading_zeros());
    match (op, position) {
        (Op::AND, 0) => read & constant().unwrap_or(u64::MAX),
        (Op::AND | Op::OR | Op::XOR | Op::NOT, _) | (Op::MUX, 1 | 2) => read,
        (Op::ADD | Op::SUB | Op::MUL | Op::NEG, _) => up_to_highest,
        (Op::SHL, 0) => count().map_or(up_to_highest, |count| read >> count),
        (Op::SHR, 0) => count().map_or(u64::MAX, |count| read << count),
        (Op::SAR, 0) => count().map_or(u64::MAX, |count| read << count | sign(mode.bits())),
        (Op::CONV, _) => match graph.attr(node).conversion() {
            Conversion::Truncate | Conversion::ZeroExtend => read,
            Conversion::SignExtend => read | sign(graph.mode(graph.input(node, 0)).bits()),
            _ => u64::MAX,
        },
        _ => u64::MAX,
    }
}

/// A simpler node that differs only in bits that are not read.
fn cheaper(graph: &mut Graph, node: NodeId, unread: u128) -> Option<NodeId> {
    let (op, mode) = (graph.op(node), graph.mode(node));
    if let Some(narrow) = graph.converted(node, Conversion::SignExtend) {
        let ignores_sign = unread | graph.mode(narrow).mask() == mode.mask();
        return ignores_sign.then(|| graph.convert(Conversion::ZeroExtend, narrow, mode));
    }
    let (value, constant) =
        matches!(op, Op::AND | Op::OR | Op::XOR | Op::SAR).then(|| graph.with_constant(node, op))??;
    match op {
        Op::AND => (constant | unread == mode.mask()).then_some(value),
        Op::SAR => (constant < mode.bits().into() && unread | mode.mask() >> constant == mode.mask())
            .then(|| graph.combine_with(Op::SHR, value, constant)),
        _ => (constant & !unread == 0).then_some(value),
    }
}
