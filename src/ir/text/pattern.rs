//! Patterns of nodes, as `firn find` takes them: `Sub(Add(x, y), y)`.

use super::{
    parse_attr::{Names, is_word_of},
    parse_literal, print_attr,
    scanner::{Parsed, Scanner},
};
use crate::ir::{GraphView, Mode, NodeId, Op, OpFlags, Registry};

/// Each commutative op doubles the ways to match, so patterns must stay small.
const MOST_PARTS: usize = 32;

/// A tree of tests on a node and its operands.
#[derive(Clone, Debug)]
pub struct Pattern {
    test: Test,
    mode: Option<Mode>,
}

#[derive(Clone, Debug)]
enum Test {
    Any,
    /// The same value wherever this name stands.
    Variable(String),
    Literal(String),
    Symbol(String),
    Node {
        op: Op,
        words: Vec<String>,
        operands: Vec<Pattern>,
        /// Further operands may follow.
        is_open: bool,
    },
}

/// The values of variables, and the nodes that ops have matched.
#[derive(Default)]
struct Findings<'p> {
    variables: Vec<(&'p str, NodeId)>,
    nodes: Vec<NodeId>,
}

impl Pattern {
    pub fn parse(text: &str, registry: &Registry) -> Parsed<Pattern> {
        let mut scanner = Scanner::new(text);
        let first = scanner.peek();
        let pattern = Pattern::read(&mut scanner, &Names::new(registry), &mut 0)?;
        scanner.next_line();
        scanner.end_line()?;
        match pattern.test {
            Test::Node { .. } => Ok(pattern),
            _ => Err(first.error("a pattern begins with an op, as in `Sub(Add(x, y), y)`")),
        }
    }

    fn read(scanner: &mut Scanner, names: &Names, parts: &mut usize) -> Parsed<Pattern> {
        scanner.next_line();
        *parts += 1;
        if *parts > MOST_PARTS {
            return Err(scanner.peek().error(format!("a pattern has at most {MOST_PARTS} parts")));
        }
        let mut mode = scanner.looks_like(|it| it.mode().is_ok() && it.literal().is_ok()).then(|| scanner.mode());
        let test = if scanner.eat("@") {
            scanner.eat("@");
            Test::Symbol(scanner.symbol_name()?)
        } else if scanner.is_at_number() || ["true", "false", "null", "inf"].contains(&scanner.peek().text) {
            let token = scanner.literal()?;
            let fits = Mode::ALL.into_iter().any(|mode| mode.is_data() && parse_literal(mode, token.text).is_some());
            Test::Literal(fits.then(|| token.text.into()).ok_or_else(|| token.error("this is not a number"))?)
        } else {
            let token = scanner.name()?;
            let is_op = token.text.starts_with(char::is_uppercase) || token.text.contains('.') || scanner.is_at("(");
            match token.text {
                "_" => Test::Any,
                name if !is_op => Test::Variable(name.trim_start_matches('%').into()),
                _ => {
                    let info = names.op(token)?;
                    let words = Vec::from_iter(token.text[info.name.len()..].split('.').skip(1).map(String::from));
                    if let Some(word) = words.iter().find(|word| !is_word_of(info.attr, word)) {
                        return Err(token.error(format!("`{word}` does not apply to {}", info.name)));
                    }
                    let (operands, is_open) = Pattern::read_operands(scanner, names, parts)?;
                    Test::Node { op: info.op, words, operands, is_open }
                }
            }
        };
        if scanner.eat(":") {
            mode = Some(scanner.mode());
        }
        Ok(Pattern { test, mode: mode.transpose()? })
    }

    fn read_operands(scanner: &mut Scanner, names: &Names, parts: &mut usize) -> Parsed<(Vec<Pattern>, bool)> {
        let (mut operands, mut is_open) = (Vec::new(), !scanner.is_at("("));
        if !is_open {
            scanner.list("()", |scanner| {
                if is_open {
                    return Err(scanner.peek().error("nothing may follow `...`"));
                }
                is_open = scanner.eat("...");
                operands.extend((!is_open).then(|| Pattern::read(scanner, names, parts)).transpose()?);
                Ok(())
            })?;
        }
        Ok((operands, is_open))
    }

    /// The ops that a function must have to match.
    pub fn ops(&self) -> Vec<Op> {
        let Test::Node { op, operands, .. } = &self.test else { return Vec::new() };
        operands.iter().flat_map(Pattern::ops).chain([*op]).collect()
    }

    /// If the pattern matches at a node, the nodes that its ops stand for.
    pub fn matches(&self, graph: &GraphView, node: NodeId) -> Option<Vec<NodeId>> {
        let is_candidate = matches!(self.test, Test::Node { op, .. } if op == graph.op(node));
        let mut findings = Findings::default();
        (is_candidate && all_match(graph, vec![(self, node)], &mut findings)).then_some(findings.nodes)
    }
}

/// Matches each pattern to its node, and backtracks over the orders of commutative operands.
fn all_match<'p>(graph: &GraphView, mut pending: Vec<(&'p Pattern, NodeId)>, findings: &mut Findings<'p>) -> bool {
    while let Some((pattern, value)) = pending.pop() {
        let has_mode = |mode| match graph.mode(value) {
            Mode::Tuple => graph.projs(value).any(|result| graph.mode(result) == mode),
            own => own == mode,
        };
        let holds = match &pattern.test {
            _ if pattern.mode.is_some_and(|mode| !has_mode(mode)) => false,
            Test::Any => true,
            Test::Variable(name) => match findings.variables.iter().find(|known| known.0 == name) {
                Some(&(_, known)) => is_same_value(graph, known, value),
                None => {
                    findings.variables.push((name, value));
                    true
                }
            },
            Test::Literal(text) => graph.constant_bits(value).is_some_and(|bits| {
                let mode = graph.mode(value);
                parse_literal(mode.lane(), text).map(|it| if mode.is_vector() { mode.splat(it) } else { it })
                    == Some(bits)
            }),
            Test::Symbol(name) => graph.symbol_address(value).is_some_and(|(slot, _)| graph.symbol_name(slot) == *name),
            Test::Node { op, words, operands, is_open } => {
                // The result of a call counts as the call.
                let node = if *op == Op::PROJ { value } else { graph.producer(value) };
                let values = Vec::from_iter(graph.operands(node));
                if graph.op(node) != *op || values.len() < operands.len() || values.len() > operands.len() && !is_open {
                    return false;
                }
                findings.nodes.push(node);
                let known = (findings.variables.len(), findings.nodes.len());
                let has_two_orders = values.len() == 2 && graph.has(node, OpFlags::COMMUTATIVE)
                    || matches!(*op, Op::CMP | Op::CMP_LANES);
                return [false, true].into_iter().take(1 + usize::from(has_two_orders)).any(|is_swapped| {
                    findings.variables.truncate(known.0);
                    findings.nodes.truncate(known.1);
                    let order = (0..values.len()).map(|index| values[if is_swapped { 1 - index } else { index }]);
                    let pending = pending.iter().copied().chain(operands.iter().zip(order));
                    has_words(graph, node, words, is_swapped) && all_match(graph, pending.collect(), findings)
                });
            }
        };
        if !holds {
            return false;
        }
    }
    true
}

/// Without value numbering, equal constants are several nodes.
fn is_same_value(graph: &GraphView, a: NodeId, b: NodeId) -> bool {
    let constant = |node| Some((graph.mode(node), graph.constant_bits(node)?));
    a == b || constant(a).is_some_and(|it| Some(it) == constant(b))
}

fn has_words(graph: &GraphView, node: NodeId, words: &[String], is_swapped: bool) -> bool {
    words.iter().all(|word| {
        let mirrors = [("lt", "gt"), ("gt", "lt"), ("le", "ge"), ("ge", "le")];
        let word = mirrors.iter().find(|it| is_swapped && it.0 == word).map_or(word.as_str(), |it| it.1);
        print_attr::mnemonic(graph, node).split('.').any(|own| own == word)
    })
}
