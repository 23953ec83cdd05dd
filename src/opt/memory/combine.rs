//! Turns narrow accesses to adjacent bytes into one wide access.

use bevy_ecs::system::Res;
use smallvec::{SmallVec, smallvec};

use crate::{
    analysis::{alias::Address, effects::is_simple_access},
    ir::{
        Access, Cfg, Conversion, Graph, GraphView, Mode, NodeId, NodeMap, NodeSet, Op, Pass, Reason, RewriteKind,
        State, system,
    },
};

/// A combined access has no type-based alias class, so this runs after the passes that use alias analysis.
pub const COMBINE_ACCESSES: Pass =
    Pass::new("combine-accesses", "Merges loads and stores of adjacent bytes", || system(combine_accesses))
        .costly()
        .requires(State::CONSISTENT_DOMINANCE)
        .only_if(|graph| graph.may_contain(Op::STORE) || graph.may_contain(Op::OR));

const WIDE_LOAD: Reason = Reason::new("wide-load", RewriteKind::ReadAfterRead);
const WIDE_STORE: Reason = Reason::new("wide-store", RewriteKind::WriteAfterWrite);

/// How many stores in a row are looked at together.
const MAX_RUN: usize = 32;

type UseCounts = NodeMap<u32>;

fn combine_accesses(mut graph: Graph, cfg: Res<Cfg>) {
    let live = graph.live_nodes(&cfg);
    let uses = graph.use_counts(&live);
    let mut run: SmallVec<[NodeId; 8]> = SmallVec::new();
    let mut in_run = NodeSet::default();
    for &node in live.iter().rev() {
        match graph.op(node) {
            Op::OR | Op::ADD if graph.mode(node).is_integer() => _ = combine_loads(&mut graph, &uses, node),
            Op::STORE if !in_run.contains(node) => {
                run.clear();
                run.extend(stores_in_a_row(&graph, &uses, node).take(MAX_RUN));
                run.iter().for_each(|&store| _ = in_run.insert(store));
                if run.len() > 1 {
                    combine_stores(&mut graph, &run);
                }
            }
            _ => {}
        }
    }
}

/// A number that is put together from its bytes, in either order.
fn combine_loads(graph: &mut Graph, uses: &UseCounts, root: NodeId) -> Option<()> {
    let mut parts = loaded_parts(graph, uses, root)?;
    parts.sort_by_key(|&(shift, _)| shift);
    let ((lowest_shift, first), &(_, last)) = (parts[0], parts.last()?);
    let (width, address) = (graph.mode(first).bits(), |load| Address::of(graph, graph.input(load, 1)));
    let mode =
        Mode::integer(width * parts.len() as u32).filter(|mode| mode.bits() <= graph.mode(root).bits().min(64))?;
    let is_reversed = width == 8 && address(last).past(address(first))? < 0;
    let step = if is_reversed { -1 } else { i64::from(width / 8) };
    let is_in_place = |(&(shift, load), index): (&(u128, NodeId), u32)| {
        (graph.input(load, 0), graph.block(load), graph.mode(load))
            == (graph.input(first, 0), graph.block(first), graph.mode(first))
            && shift == lowest_shift + u128::from(index * width)
            && address(load) == address(first).plus(step * i64::from(index))
    };
    (parts.iter().zip(0..).all(is_in_place) && graph.allows(WIDE_LOAD)).then_some(())?;
    let lowest = if is_reversed { last } else { first };
    graph.move_to(lowest);
    let access = Access::aligned(graph.attr(lowest).access().align);
    let (_, mut value) = graph.load(graph.input(lowest, 0), graph.input(lowest, 1), mode, access);
    if is_reversed {
        value = graph.apply(Op::BSWAP, value);
    }
    value = graph.convert(Conversion::ZeroExtend, value, graph.mode(root));
    if lowest_shift > 0 {
        value = graph.combine_with(Op::SHL, value, lowest_shift);
    }
    graph.replace(root, value);
    Some(())
}

/// The shifts and loads of a sum of shifted loads that have no other use.
fn loaded_parts(graph: &GraphView, uses: &UseCounts, root: NodeId) -> Option<SmallVec<[(u128, NodeId); 8]>> {
    let (mut parts, mut terms): (SmallVec<_>, SmallVec<[NodeId; 8]>) = (smallvec![], graph.inputs(root).collect());
    while let Some(term) = terms.pop() {
        if parts.len() + terms.len() >= 8 || uses[term] != 1 {
            return None;
        }
        if matches!(graph.op(term), Op::OR | Op::ADD) {
            terms.extend(graph.inputs(term));
            continue;
        }
        let (extended, shift) = graph.with_constant(term, Op::SHL).unwrap_or((term, 0));
        let load = graph.converted(extended, Conversion::ZeroExtend)?;
        let is_own = graph.op(load) == Op::LOAD && uses[load] == 1 && is_simple_access(graph, load);
        parts.push((is_own && shift < graph.mode(root).bits().into()).then_some((shift, load))?);
    }
    Some(parts)
}

/// A run of consecutive stores to one base that ends with this one, with no read of memory between them.
fn stores_in_a_row<'a>(graph: &'a GraphView, uses: &'a UseCounts, last: NodeId) -> impl Iterator<Item = NodeId> + 'a {
    let base = |store| Address::of(graph, graph.input(store, 1)).base;
    std::iter::successors(Some(last), |&store| Some(graph.input(store, 0)).filter(|&it| graph.op(it) == Op::STORE))
        .take_while(move |&store| {
            is_simple_access(graph, store)
                && (store == last
                    || uses[store] == 1 && graph.block(store) == graph.block(last) && base(store) == base(last))
        })
}

/// What a store writes.
#[derive(Clone, Copy)]
struct Written {
    store: NodeId,
    offset: i64,
    size: i64,
    bits: Bits,
}

#[derive(Clone, Copy, PartialEq)]
enum Bits {
    Constant(u128),
    /// The bytes of an integer from this one on.
    Part(NodeId, i64),
}

fn written(graph: &GraphView, store: NodeId) -> Written {
    let value = graph.input(store, 2);
    let whole = graph.converted(value, Conversion::Truncate).unwrap_or(value);
    let shifted = graph.with_constant(whole, Op::SHR).or_else(|| graph.with_constant(whole, Op::SAR));
    let bits = match (graph.constant_bits(value), shifted) {
        (Some(bits), _) => Bits::Constant(bits),
        (_, Some((whole, shift))) if shift % 8 == 0 && shift < 128 => Bits::Part(whole, shift as i64 / 8),
        _ => Bits::Part(whole, 0),
    };
    let offset = Address::of(graph, graph.input(store, 1)).offset;
    Written { store, offset, size: graph.mode(value).bytes().into(), bits }
}

/// Stores to different bytes may run in any order, so any adjacent ones of a run can merge.
fn combine_stores(graph: &mut Graph, run: &[NodeId]) {
    let mut writes: SmallVec<[Written; 8]> = run.iter().map(|&store| written(graph, store)).collect();
    writes.sort_by_key(|write| write.offset);
    if writes.array_windows().any(|[low, high]| low.offset.saturating_add(low.size) > high.offset) {
        return;
    }
    let mut rest = writes.as_slice();
    while rest.len() > 1 {
        let merged = (2..=rest.len().min(8)).rev().find(|&count| merge(graph, &rest[..count]).is_some());
        rest = &rest[merged.unwrap_or(1)..];
    }
}

fn merge(graph: &mut Graph, writes: &[Written]) -> Option<()> {
    let (first, size) = (writes[0], writes.iter().map(|write| write.size).sum::<i64>());
    let is_dense = writes.array_windows().all(|[low, high]| low.offset + low.size == high.offset);
    let mode = Mode::integer(8 * size as u32).filter(|_| is_dense && size <= 8)?;
    graph.move_to(first.store);
    let value = match first.bits {
        Bits::Constant(_) => {
            let bits = writes.iter().rev().try_fold(0, |bits, write| match write.bits {
                Bits::Constant(part) => Some(bits << (8 * write.size) | part),
                Bits::Part(..) => None,
            })?;
            graph.allows(WIDE_STORE).then(|| graph.constant(mode, bits))?
        }
        Bits::Part(whole, start) => {
            let all_from = |byte: &dyn Fn(i64) -> i64| {
                writes.iter().all(|write| write.bits == Bits::Part(whole, byte(write.offset - first.offset)))
            };
            let is_reversed = size == writes.len() as i64 && all_from(&|distance| start - distance);
            let lowest = if is_reversed { start + 1 - size } else { start };
            let is_within = graph.mode(whole).is_integer() && lowest + size <= graph.mode(whole).bytes().into();
            (is_within && (is_reversed || all_from(&|distance| start + distance))).then_some(())?;
            let part = graph.allows(WIDE_STORE).then(|| super::bytes::extract(graph, whole, lowest as u64, mode))?;
            if is_reversed { graph.apply(Op::BSWAP, part) } else { part }
        }
    };
    graph.set_input(first.store, 2, value);
    graph.set_attr(first.store, Access::aligned(graph.attr(first.store).access().align).into());
    writes[1..].iter().for_each(|write| graph.replace(write.store, graph.input(write.store, 0)));
    Some(())
}
