//! The optimizer: one pass to a file.

pub mod calls;
pub mod control_flow;
pub mod if_conversion;
pub mod inline;
pub mod known_branches;
pub mod local;
pub mod loops;
pub mod memory;
pub mod place;
pub mod repair;
pub mod rules;
pub mod sink;
pub mod threading;

mod branches;
