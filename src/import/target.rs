//! What a module assumes of its target and its tools.

use super::error::printable;

pub fn is_native_triple(triple: &str) -> bool {
    let (architecture, system) = triple.split_once('-').unwrap_or((triple, ""));
    let is_linux =
        system.contains("linux") || system.split('-').all(|part| matches!(part, "" | "unknown" | "none" | "elf"));
    triple.is_empty() || matches!(architecture, "x86_64" | "amd64") && is_linux && !system.ends_with("x32")
}

pub fn is_native_layout(layout: &str) -> bool {
    layout.split('-').all(|rule| match rule.split_once(':') {
        Some(("m", mangling)) => mangling == "e",
        Some(("p" | "p0", size)) => size.starts_with("64"),
        _ => rule != "E",
    })
}

/// Before LLVM 18, `i128` was aligned like `i64`.
pub fn packs_wide_integers(layout: &str) -> bool {
    layout.contains("i64:64") && !layout.contains("i128:128")
}

/// The message for a triple or a data layout that is not native.
pub fn foreign(description: &str) -> String {
    format!(
        "this IR is for another target, `\"{}\"`; Firn compiles for x86-64 Linux",
        printable(description.as_bytes())
    )
}

/// A module's assembly as GNU `as` must be given it. To LLVM's assembler, Intel syntax has no `%` before registers
/// unless it is told otherwise, and rustc relies on that. To GNU's it has.
pub fn for_gnu_assembler(assembly: &str) -> String {
    let lines = assembly.split_inclusive('\n');
    lines.map(|line| if line.trim() == ".intel_syntax" { ".intel_syntax noprefix\n" } else { line }).collect()
}
