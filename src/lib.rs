//! Firn, an optimizing compiler that remembers: LLVM IR to x86-64, with a stored snapshot after every stage.
//!
//! | To | Start at |
//! |---|---|
//! | Compile LLVM IR, C or C++, with or without a [`Store`] | [`Compiler`] |
//! | Compile a language of your own | [`UnitBuilder`] |
//! | Read, run or compare snapshots | [`Graphs`], [`Store::diff`] |
//! | Add passes, ops, components and hooks | [`Plugin`] |
//! | Test a pass on generated programs | [`Pass::check`] |
//!
//! ```
//! let unit = firn::Unit::from_llvm("answer", "define i32 @answer() { ret i32 42 }");
//! let object = firn::Compiler::default().compile(&unit)?;
//! assert!(object.starts_with(b"\x7fELF"));
//! # Ok::<(), firn::Error>(())
//! ```
//!
//! This program is the whole `firn` command with one more pass, which `--disable`, `blame` and `bisect` know like any
//! other:
//!
//! ```no_run
//! use firn::{Graph, Op, Pass, Plugin, Stage};
//!
//! const TO_XOR: Pass = Pass::new("to-xor", "Rewrites (x | y) - (x & y) as x ^ y", || firn::system(to_xor));
//!
//! fn to_xor(mut graph: Graph) {
//!     for node in graph.nodes() {
//!         let Some([or, and]) = graph.operands_of(node, Op::SUB) else { continue };
//!         let Some([x, y]) = graph.operands_of(or, Op::OR) else { continue };
//!         if graph.operands_of(and, Op::AND).is_some_and(|both| both == [x, y] || both == [y, x]) {
//!             graph.rewrite("or-minus-and", node, |graph| graph.binary(Op::XOR, x, y));
//!         }
//!     }
//! }
//!
//! fn main() -> firn::Result<std::process::ExitCode> {
//!     Plugin::new().pass(Stage::Simplify, TO_XOR).install()?;
//!     Ok(firn::main())
//! }
//! ```

#![cfg_attr(not(feature = "_internals"), deny(missing_docs))]

mod analysis;
mod api;
mod batch;
mod cargo;
mod cc;
mod cli;
mod editor;
mod import;
mod inspect;
mod interp;
mod ir;
mod lower;
mod opt;
mod pipeline;
mod profile;
mod testing;
mod x86;

#[cfg(feature = "_internals")]
#[doc(hidden)]
pub mod internals;

pub use api::*;
/// The version of `bevy_ecs` that a plugin's systems and components must use.
pub use bevy_ecs;
pub use cli::{cargo_main, cc_main, main};
pub use ir::{Op, system};
