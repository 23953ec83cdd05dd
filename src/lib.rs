//! Firn, an optimizing compiler that remembers.

pub mod analysis;
pub mod batch;
pub mod cc;
pub mod cli;
pub mod import;
pub mod inspect;
pub mod interp;
pub mod ir;
pub mod lower;
pub mod opt;
pub mod pipeline;
pub mod testing;
pub mod x86;
