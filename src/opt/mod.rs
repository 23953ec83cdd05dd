//! The optimizer: one pass to a file.

pub mod calls;
pub mod checksums;
pub mod confirm;
pub mod constant_propagation;
pub mod control_flow;
pub mod dead_code;
pub mod demanded_bits;
pub mod if_conversion;
pub mod increments;
pub mod inline;
pub mod known_branches;
pub mod local;
pub mod loops;
pub mod memory;
pub mod partial_redundancy;
pub mod place;
pub mod reassociate;
pub mod repair;
pub mod returns;
pub mod rules;
pub mod shared_divisions;
pub mod sink;
pub mod slp;
pub mod switch_tables;
mod tables;
pub mod threading;
pub mod value_ranges;
mod vector_costs;

pub mod assumptions;
pub mod branches;
