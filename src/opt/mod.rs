//! The optimizer: one pass to a file.

pub mod place;
pub mod repair;
