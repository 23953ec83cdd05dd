//! The `.firn` text form: graphs as scheduled blocks, at every stage. `docs/ir.md` describes it.

mod assemble;
mod literal;
mod parse_attr;
mod parse_statement;
mod parse_unit;
mod pattern;
mod print_attr;
mod print_function;
mod print_unit;
mod scanner;
mod vocabulary;

pub use literal::{parse_literal, print_literal};
pub use parse_unit::{Module, parse};
pub use pattern::Pattern;
pub use print_attr::{mnemonic, signature as print_signature};
pub use print_function::{Line, function_lines};
pub use print_unit::print_unit;
pub use scanner::ParseError;
