//! A compiler for a tiny language with classes, bit-fields and checked arrays, which ends in an executable.
//!
//! ```text
//! cargo run --example tiny_language -- examples/tiny_language/shapes.tiny shapes && ./shapes
//! ```
//!
//! It leaves the Firn text of the program beside the executable.

mod syntax;
mod translate;

use std::{fs, process::Command};

use firn::{Compiler, Stage};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [source, executable] = &arguments[..] else { return Err("usage: tiny_language SOURCE EXECUTABLE".into()) };
    let text = fs::read_to_string(source)?;
    let (classes, statements) = syntax::parse(&text)?;
    let unit = translate::program(source, &classes, &statements)?;

    let (compiler, object) = (Compiler::default(), format!("{executable}.o"));
    fs::write(format!("{executable}.firn"), compiler.graphs(&unit, Stage::Import)?.to_text()?)?;
    fs::write(&object, compiler.compile(&unit)?)?;
    let linked = Command::new("cc").args([&object, "-o", executable]).status()?;
    if linked.success() { Ok(()) } else { Err("the linker failed".into()) }
}
