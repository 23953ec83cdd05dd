//! The integration tests, in one binary because each binary costs a link. Run a topic with
//! `cargo test --test suite TOPIC::`.

mod abi;
mod batch;
mod commands;
mod corpus;
mod driver;
mod faults;
mod files;
mod format;
mod freshness;
mod hardening;
mod import;
mod import_text;
mod inline_assembly;
mod inspect;
mod inspect_diff;
mod inspect_search;
mod library;
mod linking;
mod llvm_versions;
mod manual;
mod plugin;
mod programs;
mod promises;
mod properties;
mod records;
mod reuse;
mod rules;
mod rust;
mod scale;
mod slurm;
mod slurm_mock;
mod support;
mod text;
mod treatments;
mod vocabulary;
