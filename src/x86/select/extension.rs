//! Integers narrower than their registers. The bits above one are undefined unless this module knows them to be zero.

use super::{Selector, Source};
use crate::{
    ir::{Cfg, Conversion, GraphView, Mode, NodeId, NodeSet, Op},
    x86::{form::Width, ops},
};

/// Phis are assumed clean until shown otherwise; after this many rounds they are all given up.
const MAX_ROUNDS: usize = 6;

/// The values whose selected instructions clear the rest of the register.
pub fn find_zero_extended(graph: &GraphView, cfg: &Cfg, live: &[NodeId]) -> NodeSet {
    let narrow: Vec<NodeId> =
        live.iter().copied().filter(|&node| matches!(graph.mode(node), Mode::I8 | Mode::I16 | Mode::I32)).collect();
    let mut clean = NodeSet::with_capacity(graph.id_count());
    narrow.iter().for_each(|&node| _ = clean.insert(node));
    let mut extended = NodeSet::with_capacity(graph.id_count());
    live.iter()
        .filter_map(|&node| graph.converted(node, Conversion::ZeroExtend))
        .for_each(|it| _ = extended.insert(it));
    // What enters a loop is extended before it, if that spares an extension on every trip.
    let is_clean_phi = |clean: &NodeSet, phi: NodeId| {
        let block = cfg.index(graph.block(phi));
        let is_forced = |source| extended.contains(phi) && source < block && cfg.is_header(block);
        graph
            .inputs(phi)
            .zip(cfg.predecessors(block))
            .all(|(input, &source)| clean.contains(input) || is_forced(source))
    };
    for round in 0.. {
        let mut phi_changed = false;
        for &node in &narrow {
            let is_phi = graph.op(node) == Op::PHI;
            let stays = || match is_phi {
                true => round < MAX_ROUNDS && is_clean_phi(&clean, node),
                false => clears_upper_bits(graph, &clean, node),
            };
            if clean.contains(node) && !stays() {
                clean.remove(node);
                phi_changed |= is_phi;
            }
        }
        // The first round does not see what comes over back edges.
        if !phi_changed && round > 0 {
            break;
        }
    }
    clean
}

fn clears_upper_bits(graph: &GraphView, clean: &NodeSet, node: NodeId) -> bool {
    let is_long = graph.mode(node) == Mode::I32;
    match graph.op(node) {
        Op::CONST | Op::LOAD | Op::SHR => true,
        Op::CONV => match graph.attr(node).conversion() {
            Conversion::ZeroExtend => true,
            Conversion::Truncate => false,
            _ => is_long,
        },
        Op::PROJ | Op::UNDEF | Op::BAD | Op::FREEZE | Op::EXTRACT | Op::INTRINSIC => false,
        Op::MUX if !is_long => graph.inputs(node).skip(1).all(|input| clean.contains(input)),
        Op::AND if !is_long => graph.signed_constant(graph.input(node, 1)).is_some_and(|mask| mask >= 0),
        _ => is_long,
    }
}

impl Selector<'_, '_> {
    /// A value with zeros in the rest of its register.
    pub(super) fn zero_extend(&mut self, value: NodeId) -> NodeId {
        let mode = self.graph.mode(value);
        if mode.bits() == 64 || self.zero_extended.contains(value) {
            return value;
        }
        self.on_registers(ops::LOAD, Mode::I64, Width::of(mode), &[value])
    }

    /// A value with copies of its sign up to a width, and zeros above that.
    pub(super) fn sign_extend(&mut self, value: NodeId, to: Width) -> NodeId {
        let from = Width::of(self.graph.mode(value));
        if from == to {
            return value;
        }
        if let Some(constant) = self.graph.signed_constant(value) {
            return self.graph.constant(if to == Width::Quad { Mode::I64 } else { Mode::I32 }, constant as u128);
        }
        let source: Source = self.stored_or_register(value);
        self.instruction(
            if to == Width::Quad { ops::SIGN_EXTEND } else { ops::SIGN_EXTEND_LONG },
            Mode::I64,
            from,
            None,
            source,
        )
    }

    pub(super) fn conversion(&mut self, node: NodeId) -> Option<NodeId> {
        let value = self.graph.input(node, 0);
        let (from, to) = (self.graph.mode(value), self.graph.mode(node));
        match self.graph.attr(node).conversion() {
            Conversion::Bitcast => self.bitcast(value, to),
            _ if from.is_vector() => self.vector(node),
            _ if from == Mode::I128 || to == Mode::I128 || to == Mode::Bool => None,
            Conversion::Truncate => Some(value),
            Conversion::ZeroExtend if from == Mode::Bool => Some(self.zero_or_one(value)),
            Conversion::ZeroExtend => Some(self.zero_extend(value)),
            Conversion::SignExtend => {
                (from != Mode::Bool).then(|| self.sign_extend(value, Width::of(to).at_least_long()))
            }
            _ if from == Mode::F80 || to == Mode::F80 => self.x87_conversion(node),
            conversion => self.float_conversion(conversion, value, to),
        }
    }
}
