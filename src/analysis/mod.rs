//! Facts about a graph. Nothing here changes one.

pub mod alias;
pub mod dominance;
pub mod effects;
pub mod extended_blocks;
pub mod frequency;
pub mod loops;
pub mod node_data;
pub mod outs;
pub mod postdominance;
pub mod variables;
