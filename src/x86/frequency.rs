//! How often blocks run. Selection notes it in each block, for the stages after it.

use crate::ir::{Attr, Graph, GraphView, NodeId};

/// A block's attribute when it runs once per call.
const ONCE: f32 = 1024.0;

pub fn set_frequency(graph: &mut Graph, block: NodeId, frequency: f32) {
    graph.set_attr(block, Attr::bits((frequency * ONCE).clamp(1.0, 1e15) as u64));
}

/// How often a block runs per call.
#[inline]
pub fn frequency(graph: &GraphView, block: NodeId) -> f32 {
    (graph.attr(block).bits as i64).max(1) as f32 / ONCE
}

/// A key that sorts frequencies, or other weights that are not negative, from the least to the greatest.
#[inline]
pub fn rising(weight: f32) -> u32 {
    weight.to_bits()
}
