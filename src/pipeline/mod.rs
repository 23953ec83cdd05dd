//! Takes functions through the stages.

pub mod frontend;
pub mod hooks;
mod schedule;
pub mod table;
mod verifier;
pub mod worker;
