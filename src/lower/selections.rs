//! Turns Sel into address arithmetic, and a type's size, alignment or field offset into a number.

use bevy_ecs::system::Res;

use super::{lower_nodes, lowered};
use crate::ir::{BitField, Cfg, Graph, GraphView, Mode, NodeId, Op, Pass, State, SymbolicKind, system};

/// Under [`State::IMPLICIT_BITFIELD_MASKING`] it also masks the loads and stores of bit-fields.
pub const LOWER_SELECTIONS: Pass =
    Pass::new("lower-selections", "Turns Sel into address arithmetic and masks bit-fields", || system(lower))
        .required()
        .requires(State::CONSISTENT_DOMINANCE)
        .only_if(|graph| graph.may_contain(Op::SEL) || graph.any_node(|node| is_type_number(graph, node)));

fn lower(mut graph: Graph, cfg: Res<Cfg>) {
    if graph.state().contains(State::IMPLICIT_BITFIELD_MASKING) {
        lower_nodes(&mut graph, &cfg, lowered("bit-field"), mask_access);
    }
    lower_nodes(&mut graph, &cfg, lowered("selection"), |graph, node| match graph.op(node) {
        Op::SEL => Some(address_of(graph, node)),
        _ if is_type_number(graph, node) => Some(graph.constant(graph.mode(node), graph.attr(node).bits.into())),
        _ => None,
    });
}

fn is_type_number(graph: &GraphView, node: NodeId) -> bool {
    graph.op(node) == Op::SYM_CONST && graph.attr(node).extra != SymbolicKind::Address as u32
}

fn address_of(graph: &mut Graph, sel: NodeId) -> NodeId {
    let (base, size) = (graph.input(sel, 0), graph.attr(sel).bits);
    if graph.input_count(sel) == 1 {
        return graph.offset(base, size as i64);
    }
    let index = graph.input(sel, 1);
    let distance = if size == 1 { index } else { graph.combine_with(Op::MUL, index, size.into()) };
    graph.combine(Op::OFFSET, base, distance)
}

fn mask_access(graph: &mut Graph, node: NodeId) -> Option<NodeId> {
    let accessor = if graph.mode(node).is_integer() { graph.producer(node) } else { node };
    if !matches!(graph.op(accessor), Op::LOAD | Op::STORE | Op::ORDERED_LOAD) || graph.mode(node) == Mode::Tuple {
        return None;
    }
    let sel = graph.operand(accessor, 0);
    let field = graph.attr(sel).bit_field().filter(|_| graph.op(sel) == Op::SEL)?;
    let (memory, access, address) = (graph.input(accessor, 0), graph.attr(accessor).access(), address_of(graph, sel));
    if graph.op(accessor) == Op::STORE {
        let value = graph.operand(node, 1);
        let (memory, old) = graph.load(memory, address, graph.mode(value), access);
        let new = insert(graph, field, old, value);
        return Some(graph.store(memory, address, new, access));
    }
    let (memory, unit) = graph.load(memory, address, graph.mode(node), access);
    if let Some(old_memory) = (accessor != node).then(|| graph.find_proj(accessor, 0)).flatten() {
        graph.replace(old_memory, memory);
    }
    Some(extract(graph, field, unit))
}

fn extract(graph: &mut Graph, field: BitField, unit: NodeId) -> NodeId {
    let unused = u128::from(graph.mode(unit).bits()).saturating_sub(field.width.into());
    let at_top = graph.combine_with(Op::SHL, unit, unused.saturating_sub(field.offset.into()));
    graph.combine_with(if field.signed { Op::SAR } else { Op::SHR }, at_top, unused)
}

fn insert(graph: &mut Graph, field: BitField, unit: NodeId, value: NodeId) -> NodeId {
    let mask = (!u128::MAX.unbounded_shl(field.width.into())).unbounded_shl(field.offset.into());
    let shifted = graph.combine_with(Op::SHL, value, field.offset.into());
    let inside = graph.combine_with(Op::AND, shifted, mask);
    let outside = graph.combine_with(Op::AND, unit, !mask);
    graph.combine(Op::OR, outside, inside)
}
