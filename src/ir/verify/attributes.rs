//! Each node's attributes are of the kind that its op's row names.

use bitflags::Flags;

use super::Checked;
use crate::ir::{
    Attr, AttrKind, Attributes, Conversion, Detail, GraphView, LoopHints, Modifiers, NodeFlags, NodeId, Op, Ordering,
    Overflow, Param, Passing, Placement, Relation, Signature, SymbolicKind, Update,
};

pub fn check(graph: &GraphView, node: NodeId) -> Checked {
    ensure!(NodeFlags::all().contains(graph.flags(node)), node, "has unknown flags");
    ensure!(are_sound(graph, node), node, "has attributes that do not suit it: {:?}", graph.attr(node));
    let is_bound = |slot| graph.facts().binding(slot).is_some();
    ensure!(graph.attr(node).symbol.is_none_or(is_bound), node, "names a symbol slot that is not bound");
    Ok(())
}

/// A flag without a name could not be written as text.
pub fn check_header(graph: &GraphView) -> Checked {
    let header = graph.header();
    let are_known = !header.codegen.contains_unknown_bits() && !header.features.contains_unknown_bits();
    ensure!(are_known && has_known_facts(&header.signature), graph.start(), "begins a function with unknown flags");
    ensure!(is_aligned(&header.signature), graph.start(), "has a parameter whose alignment is not a power of two");
    Ok(())
}

fn is_aligned(signature: &Signature) -> bool {
    let is_odd = |param: &Param| matches!(param.passing, Passing::ByValue { align, .. } if !align.is_power_of_two());
    !signature.params.iter().any(is_odd)
}

fn has_known_facts(signature: &Signature) -> bool {
    signature.params.iter().chain(&signature.results).all(|param| !param.facts.contains_unknown_bits())
}

fn are_sound(graph: &GraphView, node: NodeId) -> bool {
    let (attr, detail) = (graph.attr(node), graph.detail_of(node));
    let Attr { bits, extra, symbol, .. } = attr;
    let only_bits = attr == Attr::bits(bits);
    let one_of = |count: usize| only_bits && bits < count as u64;
    let is_named = matches!(detail, None | Some(Detail::Name(_)));
    let is_access = symbol.is_none()
        && (extra >> 6) < Ordering::ALL.len() as u32
        && matches!(detail, None | Some(Detail::AliasClass(_)));
    match graph.info(node).attr {
        AttrKind::None => attr == Attr::NONE,
        AttrKind::Constant => {
            let mask = graph.mode(node).mask();
            match (attr.detail, detail) {
                (Some(id), Some(&Detail::Wide(wide))) => attr == Attr::detail(id) && wide <= mask && wide >> 64 != 0,
                _ => only_bits && u128::from(bits) <= mask,
            }
        }
        AttrKind::Number => only_bits && (bits <= u32::MAX.into() || graph.placement() == Placement::Scheduled),
        AttrKind::Symbolic if extra == SymbolicKind::Address as u32 => symbol.is_some() && detail.is_none(),
        AttrKind::Symbolic => extra < SymbolicKind::ALL.len() as u32 && symbol.is_none() && is_named,
        AttrKind::Symbol => attr == Attr { symbol, ..Attr::NONE },
        AttrKind::Storage => extra.is_power_of_two() && symbol.is_none() && detail.is_none(),
        AttrKind::Field => {
            let fits = attr.bit_field().is_none_or(|field| u32::from(field.offset) + u32::from(field.width) <= 128);
            fits && extra == attr.bit_field().map_or(0, |field| field.pack()) && symbol.is_none() && is_named
        }
        AttrKind::Relation => attr == Attr::from(Relation::from_bits_truncate(bits as u8)),
        AttrKind::Conversion => one_of(Conversion::ALL.len()),
        AttrKind::Overflow => one_of(Overflow::ALL.len()),
        AttrKind::Expectation => {
            let plain = Attr { extra, ..attr.expectation().into() };
            attr == plain.with_chance(attr.chance()) && LoopHints::from_bits(extra).is_some()
        }
        AttrKind::Access => is_access && bits == 0,
        AttrKind::SizedAccess => is_access,
        AttrKind::Update => is_access && bits < Update::ALL.len() as u64,
        AttrKind::Call => {
            let has_signature = matches!(detail, Some(Detail::Signature(signature)) if has_known_facts(signature) && is_aligned(signature));
            has_signature && bits == 0 && symbol.is_none() && Attributes::from_bits(extra).is_some()
        }
        AttrKind::Detail => bits == 0 && extra == 0 && symbol.is_none() && suits(graph.op(node), detail),
        AttrKind::Instruction => {
            let is_named = matches!(detail, Some(Detail::Name(_)));
            is_named && extra == 0 && symbol.is_none() && Modifiers::unpack(bits).pack() == bits
        }
        AttrKind::Custom(_) => true,
    }
}

fn suits(op: Op, detail: Option<&Detail>) -> bool {
    match op {
        Op::SWITCH | Op::IJMP => match detail {
            Some(Detail::Cases(cases)) => {
                cases.iter().all(|case| case.low <= case.high) && cases.is_sorted_by(|a, b| a.high < b.low)
            }
            _ => detail.is_none(),
        },
        Op::TRY => matches!(detail, None | Some(Detail::Handler(_))),
        Op::SHUFFLE => matches!(detail, Some(Detail::Wide(_) | Detail::Words(_))),
        Op::ASM => matches!(detail, Some(Detail::Assembly(_))),
        _ => true,
    }
}
