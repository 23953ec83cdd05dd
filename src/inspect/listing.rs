//! A function's lines, with the blocks and edges between them. Machine code gets the same form as a graph.

use std::{fmt, ops::Range};

use firn_schema::{Code, ManifestEntry, Unit};
use hashbrown::HashMap;
use indexmap::IndexSet;

use crate::{
    ir::{GraphView, Mode, NodeId, NodeMap, Op, OpFlags, Placement, text},
    x86::object::{CompiledFunction, disassemble},
};

/// How the assembler names what is private to one object file.
const PRIVATE_PREFIX: &str = ".L..";

/// The text of a function.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub(super) lines: Vec<Line>,
    pub(super) blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
pub(super) struct Line {
    pub text: String,
    pub node: Option<NodeId>,
    pub operands: Vec<Operand>,
}

/// An edge from the line that defines a value.
#[derive(Clone, Copy, Debug)]
pub(super) struct Operand {
    pub line: usize,
    pub is_memory: bool,
    /// The input's position, if its op has drawings label it.
    pub label: Option<usize>,
}

#[derive(Clone, Debug)]
pub(super) struct Block {
    /// The first is its label.
    pub lines: Range<usize>,
    pub successors: Vec<usize>,
}

impl Line {
    fn plain(text: String) -> Line {
        Line { text, node: None, operands: Vec::new() }
    }
}

impl Listing {
    pub(super) fn of_graph(graph: &GraphView) -> Listing {
        let printed = text::function_lines(graph);
        // The heading defines the parameters.
        let mut line_of: NodeMap<Option<usize>> = NodeMap::default();
        line_of[graph.start()] = Some(0);
        let (mut block_of, mut starts) = (NodeMap::<Option<usize>>::default(), Vec::new());
        for (index, node) in printed.iter().enumerate().filter_map(|(index, line)| Some((index, line.node?))) {
            line_of[node] = Some(index);
            if graph.op(node) == Op::BLOCK {
                block_of[node] = Some(starts.len());
                starts.push((index, node));
            }
        }
        let end = line_of[graph.end()].unwrap_or(printed.len() - 1);
        let ends = starts.iter().skip(1).map(|&(start, _)| start).chain([end]);
        let blocks = starts.iter().zip(ends).map(|(&(start, block), end)| {
            let successors = graph.out_edges(block).into_iter().filter_map(|edge| block_of[graph.target(edge)?]);
            Block { lines: start..end, successors: successors.collect() }
        });
        let line = |text::Line { node, text }| match node {
            Some(block) if graph.op(block) == Op::BLOCK => {
                Line { text: with_frequency(graph, block, text), node, operands: Vec::new() }
            }
            _ => Line { text, node, operands: node.map_or(Vec::new(), |node| operands(graph, node, &line_of)) },
        };
        Listing { blocks: blocks.collect(), lines: printed.into_iter().map(line).collect() }
    }

    /// The instructions and their tables, with labels that count blocks instead of bytes.
    pub(super) fn of_code(unit: &Unit, entry: &ManifestEntry, code: &Code) -> Listing {
        let text = disassemble(unit, CompiledFunction { symbol: entry.symbol, code, bindings: &entry.bindings });
        let is_noise = |line: &str| ["\t.cfi_", "\t.loc", "\t.nops"].iter().any(|word| line.starts_with(word));
        let source = Vec::from_iter(text.lines().filter(|line| !line.is_empty() && !is_noise(line)));
        let is_table = |line: &&str| line.starts_with(PRIVATE_PREFIX) && code_label(line).is_none();
        let (instructions, tables) = source.split_at(source.iter().position(is_table).unwrap_or(source.len()));
        let (mut lines, mut starts, mut labels) = (Vec::new(), Vec::new(), HashMap::new());
        let mut is_open = true;
        for &line in instructions {
            let label = code_label(line);
            if label.is_some() || !is_open {
                labels.extend(label.map(|label| (label, starts.len())));
                lines.push(format!("b{}:", starts.len()));
                starts.push(lines.len() - 1);
            }
            lines.extend(label.is_none().then(|| line.to_owned()));
            is_open = !starts.is_empty() && !["\tj", "\tret", "\tud2"].iter().any(|word| line.starts_with(word));
        }
        let blocks = code_blocks(&lines, &starts, &labels);
        let mut pool = IndexSet::new();
        let lines = lines.iter().map(String::as_str).chain(tables.iter().copied());
        Listing { lines: lines.map(|line| Line::plain(relabel(line, &labels, &mut pool))).collect(), blocks }
    }

    /// A listing of any text.
    pub(super) fn of_text(text: &str) -> Listing {
        Listing { lines: text.lines().map(|line| Line::plain(line.into())).collect(), blocks: Vec::new() }
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.lines.iter().try_for_each(|line| writeln!(out, "{}", line.text))
    }
}

/// The back end decides by how often a block runs, so a diff must be able to show it.
fn with_frequency(graph: &GraphView, block: NodeId, label: String) -> String {
    let is_known = graph.placement() == Placement::Scheduled && graph.attr(block).bits != 0;
    if is_known { format!("{label} ; runs {}/1024", graph.attr(block).bits) } else { label }
}

fn operands(graph: &GraphView, node: NodeId, line_of: &NodeMap<Option<usize>>) -> Vec<Operand> {
    let operand = |(position, input)| {
        let label = graph.has(node, OpFlags::LABELED).then_some(position);
        Some(Operand { line: line_of[graph.producer(input)]?, is_memory: graph.mode(input) == Mode::Memory, label })
    };
    graph.inputs(node).enumerate().filter_map(operand).collect()
}

/// The label that a line defines, if it marks a place in the code.
fn code_label(line: &str) -> Option<&str> {
    let is_numbered = line.strip_prefix(PRIVATE_PREFIX)?.starts_with(|c: char| c.is_ascii_digit());
    line.strip_suffix(':').filter(|_| is_numbered)
}

fn code_blocks(lines: &[String], starts: &[usize], labels: &HashMap<&str, usize>) -> Vec<Block> {
    let ends = starts.iter().skip(1).copied().chain([lines.len()]);
    let block = |(index, (&start, end)): (usize, (&usize, usize))| {
        let last = &lines[end - 1];
        let target = last.split_whitespace().last().and_then(|word| labels.get(word)).copied();
        let stops = ["\tjmp", "\tret", "\tud2"].iter().any(|word| last.starts_with(word));
        let next = Some(index + 1).filter(|&next| !stops && next < starts.len());
        Block { lines: start..end, successors: target.into_iter().chain(next).collect() }
    };
    starts.iter().zip(ends).enumerate().map(block).collect()
}

/// Names labels after their blocks, and the function's constants and tables in the order of their use.
fn relabel<'a>(mut line: &'a str, labels: &HashMap<&str, usize>, pool: &mut IndexSet<&'a str>) -> String {
    let mut text = String::new();
    while let Some((before, rest)) = line.find(PRIVATE_PREFIX).map(|start| line.split_at(start)) {
        let (name, after) = rest.split_at(rest.find(|c: char| !is_name_part(c)).unwrap_or(rest.len()));
        text += &match labels.get(name) {
            Some(block) => format!("{before}b{block}"),
            None => format!("{before}pool{}", pool.insert_full(name).0),
        };
        line = after;
    }
    (text + line).replace('\t', "  ")
}

fn is_name_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_.$@%".contains(c)
}

/// Where a line has the numbered names of values, memory states and blocks: `%3`, `m1`, `b2`.
pub(super) fn names(line: &str) -> Vec<Range<usize>> {
    let (mut found, mut quoted, mut escaped, mut word) = (Vec::new(), false, false, None);
    for (index, c) in line.char_indices().chain([(line.len(), ' ')]) {
        if !quoted && is_name_part(c) {
            word.get_or_insert(index);
            continue;
        }
        if let Some(start) = word.take() {
            let digits = line[start..index].strip_prefix(['%', 'm', 'b']).unwrap_or_default();
            found.extend((!digits.is_empty() && digits.bytes().all(|it| it.is_ascii_digit())).then_some(start..index));
        }
        quoted ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
    }
    found
}

/// The names that a line gives: a block's, those before its `=`, and the memory state that it leaves.
pub(super) fn definitions(line: &str) -> Vec<&str> {
    let results_end = match line.starts_with("  ") {
        true => line.find(" = ").filter(|&end| !line[..end].contains('"')),
        false => line.find(':').filter(|_| line.starts_with('b')),
    };
    let is_defined = |name: &Range<usize>| {
        results_end.is_some_and(|end| name.end <= end)
            || line[..name.start].ends_with("-> ") && &line[name.end..] == "]"
    };
    names(line).into_iter().filter(is_defined).map(|name| &line[name]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_and_strings_hold_no_names() {
        let line = r#"  %3: i32 = Call @b1, @"x \" m4 ", %12<r8>, @a.m2 [m0 -> m1]"#;
        assert_eq!(Vec::from_iter(names(line).into_iter().map(|name| &line[name])), ["%3", "%12", "m0", "m1"]);
        assert_eq!(definitions(line), ["%3", "m1"]);
        assert_eq!(definitions("b7:"), ["b7"]);
        assert!(definitions("  Jmp -> b3   [m2]").is_empty());
    }
}
