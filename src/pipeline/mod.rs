//! Takes functions through the stages.

pub mod hooks;
mod schedule;
pub mod table;
pub mod worker;
