//! The optimizer: one pass to a file.

pub mod calls;
pub mod inline;
pub mod loops;
pub mod memory;
pub mod place;
pub mod repair;
