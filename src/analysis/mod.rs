//! Facts about a graph. Nothing here changes one.

pub mod dominance;
pub mod frequency;
pub mod loops;
