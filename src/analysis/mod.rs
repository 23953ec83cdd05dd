//! Facts about a graph. Nothing here changes one.

pub mod alias;
pub mod conditions;
pub mod dominance;
pub mod effects;
pub mod evaluate;
pub mod extended_blocks;
pub mod frequency;
pub mod interval;
pub mod known_bits;
pub mod loops;
pub mod outs;
pub mod postdominance;
pub mod variables;
