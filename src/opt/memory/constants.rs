//! Loads from constants, and from globals that nothing writes.

use crate::{
    analysis::{
        alias::{Address, Base, Object},
        effects::is_simple_access,
    },
    ir::{Constant, Graph, GraphView, Level, Mode, NodeId, Op, RewriteKind, Rule, RuleSet, SymbolKind},
};

/// These are rules and not a pass, so that they alternate with constant folding in one walk.
pub const CONSTANT_LOADS: RuleSet = RuleSet {
    name: "constant-loads",
    summary: "Reads constants and never-written globals at compile time",
    level: Level::O1,
    rules: &[
        Rule::new("known-function", RewriteKind::Devirtualize, &[Op::LOAD], known_function),
        Rule::new("constant-load", RewriteKind::ConstantLoad, &[Op::LOAD], constant_load),
    ],
};

/// An entry of a constant table of functions => that function, which makes its calls direct
fn known_function(graph: &mut Graph, load: NodeId) -> Option<NodeId> {
    let address = (graph.mode(load) == Mode::Ptr).then(|| constant_load(graph, load))??;
    let (symbol, _) = graph.symbol_address(address)?;
    matches!(graph.symbol(symbol).kind, SymbolKind::Function(_)).then_some(address)
}

fn constant_load(graph: &mut Graph, load: NodeId) -> Option<NodeId> {
    let mode = graph.mode(load);
    let constant = constant_at(graph, Address::of(graph, graph.input(load, 1)), mode.bytes())?;
    match constant {
        _ if !is_simple_access(graph, load) => None,
        Constant::Address(symbol, offset) => (mode == Mode::Ptr).then(|| graph.address(symbol, offset)),
        Constant::Bytes(bytes) => Some(graph.constant_of_bytes(mode, &bytes)),
    }
}

/// What is at an address, if that never changes.
pub fn constant_at(graph: &GraphView, address: Address, size: u32) -> Option<Constant> {
    let Base::Symbol(symbol) = address.base else { return None };
    let is_fixed = !graph.symbol(symbol).interposable && Object::global(graph, symbol).is_constant();
    is_fixed.then(|| graph.contents(symbol, u64::try_from(address.offset).ok()?, size))?
}
