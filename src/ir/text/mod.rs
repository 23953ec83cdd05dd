//! The `.firn` text form: graphs as scheduled blocks, at every stage. `docs/ir.md` describes it.

mod print_attr;
mod print_function;
mod print_unit;
mod vocabulary;

pub use print_function::{Line, function_lines, print_function};
pub use print_unit::print_unit;
