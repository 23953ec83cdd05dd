//! Loads and stores floating-point numbers as what they are. Copies of small structs, and the calling convention, move
//! them as integers or in pairs.

use bevy_ecs::system::Res;
use smallvec::SmallVec;

use crate::{
    analysis::effects::is_simple_access,
    ir::{Cfg, Conversion, Graph, GraphView, Mode, NodeId, Op, Pass, Reason, RewriteKind, State, system},
};

/// It comes after scalar replacement, which makes these conversions, and before the vectorizers, which they would stop.
pub const FLOAT_ACCESSES: Pass =
    Pass::new("float-accesses", "Moves floating-point fields without converting them", || system(float_accesses))
        .requires(State::CONSISTENT_DOMINANCE)
        .only_if(|graph| {
            graph.may_contain(Op::CONV) && (graph.may_contain_mode(Mode::F32) || graph.may_contain_mode(Mode::F64))
        });

const FLOAT_LOAD: Reason = Reason::new("load-float", RewriteKind::Normalize);
const FLOAT_STORE: Reason = Reason::new("store-floats", RewriteKind::Normalize);

fn float_accesses(mut graph: Graph, cfg: Res<Cfg>) {
    for node in graph.live_nodes(&cfg) {
        match (graph.op(node), graph.mode(node)) {
            (Op::CONV, Mode::F32 | Mode::F64) => _ = load_float(&mut graph, node),
            (Op::STORE, _) if is_simple_access(&graph, node) => _ = store_floats(&mut graph, node),
            _ => {}
        }
    }
}

/// A scalar without the cast that it may be.
fn uncast(graph: &GraphView, value: NodeId) -> NodeId {
    graph.converted(value, Conversion::Bitcast).filter(|&source| !graph.mode(source).is_vector()).unwrap_or(value)
}

fn load_float(graph: &mut Graph, cast: NodeId) -> Option<()> {
    let (bits, mode) = (graph.converted(cast, Conversion::Bitcast)?, graph.mode(cast));
    let whole = graph.converted(bits, Conversion::Truncate).unwrap_or(bits);
    let (whole, shift) = graph.with_constant(whole, Op::SHR).unwrap_or((whole, 0));
    let load = Some(uncast(graph, whole)).filter(|&it| graph.op(it) == Op::LOAD && is_simple_access(graph, it))?;
    let is_within = shift % 8 == 0 && shift.saturating_add(mode.bits().into()) <= graph.mode(load).bits().into();
    (is_within && graph.allows(FLOAT_LOAD)).then_some(())?;
    graph.move_to(load);
    let (address, access) = (graph.offset(graph.input(load, 1), shift as i64 / 8), graph.attr(load).access());
    let (_, value) = graph.load(graph.input(load, 0), address, mode, access.at_offset(shift as u64 / 8));
    graph.replace(cast, value);
    Some(())
}

/// The two halves that an `i64` is put together from, the low one first.
fn halves(graph: &GraphView, value: NodeId) -> Option<[NodeId; 2]> {
    let half = |wide| {
        Some(uncast(graph, graph.converted(wide, Conversion::ZeroExtend)?)).filter(|&it| graph.mode(it).bits() == 32)
    };
    graph.binary(value, Op::OR).filter(|_| graph.mode(value) == Mode::I64)?.both_orders().into_iter().find_map(|pair| {
        let (high, _) = graph.with_constant(pair.right, Op::SHL).filter(|&(_, count)| count == 32)?;
        Some([half(pair.left)?, half(high)?])
    })
}

fn store_floats(graph: &mut Graph, store: NodeId) -> Option<()> {
    let value = uncast(graph, graph.input(store, 2));
    let fields: SmallVec<[NodeId; 2]> = halves(graph, value).map_or(smallvec::smallvec![value], Into::into);
    let has_float = fields.iter().any(|&field| matches!(graph.mode(field), Mode::F32 | Mode::F64));
    (has_float && fields[0] != graph.input(store, 2) && graph.allows(FLOAT_STORE)).then_some(())?;
    graph.move_to(store);
    let memory = fields.into_iter().zip([0, 4]).fold(graph.input(store, 0), |memory, (field, offset)| {
        let address = graph.offset(graph.input(store, 1), offset);
        graph.store(memory, address, field, graph.attr(store).access().at_offset(offset as u64))
    });
    graph.replace(store, memory);
    Some(())
}
