//! The whole graph for Graphviz: a cluster for each block, with data, memory and control edges.

use std::fmt;

use super::squeezed;
use crate::inspect::Listing;

/// A function in the dot language. Memory edges are dashed, and control edges bold.
pub fn dot(listing: &Listing) -> String {
    fmt::from_fn(|out| write(out, listing)).to_string()
}

fn write(out: &mut fmt::Formatter, Listing { lines, blocks }: &Listing) -> fmt::Result {
    let label = |line: usize| quoted(squeezed(&lines[line].text).trim_end_matches(" {"));
    writeln!(out, "digraph function {{\n  node [shape=box, fontname=monospace, fontsize=10]")?;
    writeln!(out, "  edge [fontsize=8]\n  n0 [label={}, shape=plaintext]", label(0))?;
    for (index, block) in blocks.iter().enumerate() {
        writeln!(out, "  subgraph cluster_{index} {{\n    color=gray")?;
        writeln!(out, "    n{} [label={}, shape=plaintext]", block.lines.start, label(block.lines.start))?;
        for line in block.lines.clone().skip(1) {
            writeln!(out, "    n{line} [label={}]", label(line))?;
        }
        for line in block.lines.clone().skip(1) {
            writeln!(out, "    n{} -> n{line} [style=invis]", line - 1)?;
        }
        writeln!(out, "  }}")?;
    }
    for block in blocks {
        for line in block.lines.clone() {
            for operand in &lines[line].operands {
                let style = if operand.is_memory { "style=dashed, color=blue" } else { "color=black" };
                let label = operand.label.map_or(String::new(), |position| format!(", label={position}"));
                writeln!(out, "  n{} -> n{line} [{style}{label}]", operand.line)?;
            }
        }
        for &successor in &block.successors {
            writeln!(out, "  n{} -> n{} [style=bold, color=red]", block.lines.end - 1, blocks[successor].lines.start)?;
        }
    }
    writeln!(out, "}}")
}

/// Graphviz reads both backslash escapes and HTML entities in a label.
fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"))
}
