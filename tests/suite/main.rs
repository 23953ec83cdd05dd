//! The integration tests, in one binary because each binary costs a link. Run a topic with
//! `cargo test --test suite TOPIC::`.

mod abi;
mod driver;
mod files;
mod import;
mod linking;
mod programs;
mod support;
