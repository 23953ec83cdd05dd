//! Prints a graph as blocks of lines. Names come from the order of the lines, so equal graphs read the same.

use firn_schema::{Definition, NO_INDEX};

use super::{print_attr::*, print_literal, print_unit::symbol_words, vocabulary::*};
use crate::ir::{
    Attr, Cfg, Detail, Dominators, GraphView, Index, Mode, NodeId, NodeMap, NodeSet, Op, OpFlags, OriginId, Placement,
    ScopeSlot, Slot, State, latest_places, order_blocks,
};

/// Memory edges stand in a column of their own, out of the way.
const MEMORY_COLUMN: usize = 64;

/// One line of a function's text.
#[derive(Clone, Debug)]
pub struct Line {
    /// The block or node that the line defines.
    pub node: Option<NodeId>,
    pub text: String,
}

/// The text of a function line by line, without source positions.
pub fn function_lines(graph: &GraphView) -> Vec<Line> {
    let context = graph.facts().context().clone();
    lines_with(graph, &Symbols { unit: context.unit(), repeated: Default::default() }, false)
}

pub(super) fn lines_with(graph: &GraphView, symbols: &Symbols, with_origins: bool) -> Vec<Line> {
    let scheduled = graph.placement() == Placement::Scheduled;
    let mut printer =
        Printer { graph, symbols, scheduled, with_origins, live: NodeSet::default(), numbers: NodeMap::default() };
    let blocks = printer.arrange();
    printer.number(&blocks);
    let mut lines = vec![Line { node: None, text: printer.heading() }];
    for (block, nodes) in &blocks {
        lines.push(Line {
            node: Some(*block),
            text: format!("{}:{}", printer.name(*block), printer.components(*block)),
        });
        lines.extend(nodes.iter().map(|&node| Line { node: Some(node), text: printer.line(node) }));
    }
    let kept =
        commas(graph.inputs(graph.end()).filter(|&kept| printer.is_shown(kept)).map(|kept| printer.value(kept, None)));
    lines.extend((!kept.is_empty()).then(|| Line { node: Some(graph.end()), text: format!("  End {kept}") }));
    lines.push(Line { node: None, text: "}".to_owned() });
    lines
}

struct Printer<'a, 'w> {
    graph: &'a GraphView<'w>,
    symbols: &'a Symbols<'a>,
    scheduled: bool,
    with_origins: bool,
    live: NodeSet,
    /// Blocks, memory states and values are each numbered from 0.
    numbers: NodeMap<Option<u32>>,
}

impl Printer<'_, '_> {
    /// Each block with the nodes that get a line in it, in order.
    fn arrange(&mut self) -> Vec<(NodeId, Vec<NodeId>)> {
        let graph = self.graph;
        let cfg = Cfg::new(graph);
        let live = graph.live_nodes(&cfg);
        live.iter().for_each(|&node| _ = self.live.insert(node));
        let with_phis = |block: NodeId, nodes: &[NodeId]| {
            let mut lines: Vec<NodeId> = graph.phis(block).filter(|&phi| self.live.contains(phi)).collect();
            if !self.scheduled {
                lines.sort_by_key(|&phi| (graph.mode(phi) != Mode::Memory, graph.rank(phi)));
            }
            let has_line = |&node: &NodeId| self.scheduled || node != graph.start() && !self.is_inline(node);
            lines.extend(nodes.iter().copied().filter(has_line));
            (block, lines)
        };
        if self.scheduled {
            let schedule = graph.schedule();
            return schedule.blocks.iter().map(|&block| with_phis(block, &schedule.nodes[block])).collect();
        }
        let places = latest_places(graph, &cfg, &Dominators::new(&cfg), &live);
        let place = |node| match graph.placement() {
            Placement::Placed => cfg.find(graph.block(node)).unwrap_or(places[node]),
            _ => places[node],
        };
        let order = order_blocks(graph, &cfg, &live, place);
        cfg.indices().map(|index| with_phis(cfg.block(index), &order[index])).collect()
    }

    fn number(&mut self, blocks: &[(NodeId, Vec<NodeId>)]) {
        let graph = self.graph;
        let (mut values, mut states) = (0, 0);
        if !self.scheduled {
            for proj in graph.projs(graph.start()) {
                self.numbers[proj] = Some(graph.proj_number(proj).saturating_sub(1));
            }
            (values, states) = (graph.header().signature.params.len() as u32, 1);
        }
        for (index, (block, nodes)) in blocks.iter().enumerate() {
            self.numbers[*block] = Some(index as u32);
            for &node in nodes {
                for result in self.results(node) {
                    let count = if self.is_state(result) { &mut states } else { &mut values };
                    self.numbers[result] = Some(*count);
                    *count += 1;
                }
            }
        }
    }

    /// The values and memory states that a node's line defines.
    fn results(&self, node: NodeId) -> Vec<NodeId> {
        let graph = self.graph;
        let is_value = |&result: &NodeId| graph.mode(result).is_data() || graph.mode(result) == Mode::Memory;
        if graph.mode(node) != Mode::Tuple || graph.op(node) == Op::PHI {
            return Some(node)
                .filter(|node| is_value(node) || graph.has(*node, OpFlags::KEEP) && !self.scheduled)
                .into_iter()
                .collect();
        }
        let mut projs: Vec<NodeId> =
            graph.projs(node).filter(|&proj| self.live.contains(proj)).filter(is_value).collect();
        projs.sort_by_key(|&proj| graph.proj_number(proj));
        projs
    }

    fn is_state(&self, node: NodeId) -> bool {
        !self.scheduled && self.graph.mode(node) == Mode::Memory
    }

    fn is_inline(&self, node: NodeId) -> bool {
        let is_literal = matches!(self.graph.op(node), Op::CONST | Op::UNDEF | Op::BAD | Op::NO_MEM);
        !self.scheduled && (is_literal || self.graph.symbol_address(node).is_some())
    }

    fn is_shown(&self, node: NodeId) -> bool {
        self.numbers[node].is_some() || self.is_inline(node)
    }

    fn heading(&self) -> String {
        let (graph, header) = (self.graph, self.graph.header());
        let id = graph.facts().function();
        let symbol = self.symbols.unit.symbols.get(id.0 as usize);
        let mut words =
            vec![format!("function {}{}", self.symbols.name(id), signature(&header.signature, !self.scheduled))];
        words.extend(symbol.into_iter().flat_map(symbol_words));
        words.extend(flag_words(header.attributes).chain(flag_words(header.features)));
        words.extend(flag_words(header.codegen));
        words.extend((header.patchable_bytes != 0).then(|| format!("patchable {}", header.patchable_bytes)));
        words.extend(header.heat.map(|heat| format!("calls {} hot_from {}", heat.calls, heat.hot_count)));
        if let Some(&Definition::Function { attributes, .. }) = symbol.map(|symbol| &symbol.definition)
            && attributes != header.attributes
        {
            words.push(format!("declared [{}]", commas(flag_words(attributes))));
        }
        let personality = header.personality.map(|slot| self.symbols.slot(graph, Slot::new(slot as usize)));
        words.extend(personality.map(|symbol| format!("personality {symbol}")));
        words.extend(flag_words(graph.state() & State::CONSTRAINTS));
        words.extend(self.scheduled.then(|| "scheduled".to_owned()));
        words.join(" ") + " {"
    }

    /// A node that has no line, which only a broken graph refers to, goes by its op and id.
    fn name(&self, node: NodeId) -> String {
        let graph = self.graph;
        let Some(number) = self.numbers[node] else { return format!("?{}{}", graph.info(node).name, node.index()) };
        let sigil = match graph.op(node) {
            Op::BLOCK => "b",
            _ if self.is_state(node) => "m",
            _ => "%",
        };
        let Some(register) = graph.register(node) else { return format!("{sigil}{number}") };
        match graph.registry.register_names.get(usize::from(register.0)) {
            Some(name) => format!("{sigil}{number}<{name}>"),
            None => format!("{sigil}{number}<{}>", register.0),
        }
    }

    /// An operand, where a literal of the `implied` mode need not name it.
    fn value(&self, node: NodeId, implied: Option<Mode>) -> String {
        let mode = self.graph.mode(node);
        match self.literal(node).filter(|_| self.is_inline(node)) {
            None => self.name(node),
            Some(text) if implied == Some(mode) || matches!(self.graph.op(node), Op::SYM_CONST | Op::NO_MEM) => text,
            Some(text) => format!("{} {text}", mode.name()),
        }
    }

    fn literal(&self, node: NodeId) -> Option<String> {
        let graph = self.graph;
        match graph.op(node) {
            Op::CONST => graph.constant_bits(node).map(|bits| print_literal(graph.mode(node), bits)),
            Op::UNDEF => Some("undef".to_owned()),
            Op::BAD => Some("bad".to_owned()),
            Op::NO_MEM => Some("none".to_owned()),
            _ => graph.symbol_address(node).map(|(slot, offset)| with_offset(self.symbols.slot(graph, slot), offset)),
        }
    }

    fn line(&self, node: NodeId) -> String {
        let graph = self.graph;
        let mut results = self.results(node);
        let memory = (graph.info(node).takes_memory() && !self.scheduled).then(|| graph.inputs(node).next()).flatten();
        let next_memory =
            (memory.is_some() && results.first().is_some_and(|&first| self.is_state(first))).then(|| results.remove(0));

        let mut text = format!("  {}{}", self.definitions(node, &results), mnemonic(graph, node));
        if let Some(literal) = self.literal(node).filter(|_| matches!(graph.op(node), Op::CONST | Op::SYM_CONST)) {
            text += &format!(" {literal}");
        } else {
            let operands = if graph.op(node) == Op::PHI { self.phi_inputs(node) } else { self.operands(node) };
            text += &(if operands.is_empty() { operands } else { format!(" {operands}") });
            text += &properties(graph, self.symbols, node, self.attr_to_show(node, &results));
        }
        text += &self.targets(node);
        if let Some(memory) = memory {
            let next = next_memory.map_or(String::new(), |next| format!(" -> {}", self.name(next)));
            text = format!("{text:MEMORY_COLUMN$} [{}{next}]", self.value(memory, None));
        }
        text + &self.origin(node) + &self.components(node)
    }

    fn components(&self, node: NodeId) -> String {
        self.graph.shown_extensions(node).map(|(name, bits)| format!(" {name}={bits}")).collect()
    }

    fn definitions(&self, node: NodeId, results: &[NodeId]) -> String {
        let graph = self.graph;
        let define = |result: NodeId| match self.is_state(result) {
            true => self.name(result),
            false => format!("{}: {}", self.name(result), graph.mode(result).name()),
        };
        if graph.mode(node) != Mode::Tuple || graph.op(node) == Op::PHI {
            return results.first().map_or(String::new(), |&result| define(result) + " = ");
        }
        let mut next = first_result(graph.info(node), self.scheduled);
        let list = commas(results.iter().map(|&proj| {
            let number = graph.proj_number(proj);
            let in_turn = std::mem::replace(&mut next, number.wrapping_add(1)) == number;
            if in_turn { define(proj) } else { format!("{number}: {}", define(proj)) }
        }));
        match always_yields_tuple(graph.op(node)) || graph.has(node, OpFlags::FORKING) {
            true if list.is_empty() => list,
            true => format!("{list} = "),
            false => format!("({list}) = "),
        }
    }

    fn operands(&self, node: NodeId) -> String {
        let graph = self.graph;
        if self.scheduled {
            return commas(graph.inputs(node).map(|input| self.name(input)));
        }
        if graph.inputs(node).next().is_some_and(|memory| {
            tests_last_effect(graph.op(node)) && graph.operands(node).eq([graph.producer(memory)])
        }) {
            return String::new();
        }
        let first = graph.operands(node).next().map(|operand| graph.mode(operand));
        commas(graph.operands(node).enumerate().map(|(index, operand)| {
            self.value(operand, implied_mode(graph.op(node), index, graph.mode(node), first, &graph.header().signature))
        }))
    }

    /// A phi's inputs, in the order in which their edges appear in the text.
    fn phi_inputs(&self, phi: NodeId) -> String {
        let (graph, block) = (self.graph, self.graph.block(phi));
        let is_taken = |position| self.scheduled || graph.predecessor(block, position).is_some();
        let mut inputs: Vec<(NodeId, NodeId)> = (graph.inputs(block).zip(graph.inputs(phi)).enumerate())
            .filter(|&(position, (edge, _))| is_taken(position) && self.numbers[graph.block(edge)].is_some())
            .map(|(_, input)| input)
            .collect();
        inputs.sort_by_key(|&(edge, _)| (self.numbers[graph.block(edge)], graph.proj_number(edge)));
        let implied = Some(graph.mode(phi));
        commas(
            inputs
                .iter()
                .map(|&(edge, value)| format!("{}: {}", self.name(graph.block(edge)), self.value(value, implied))),
        )
    }

    /// A node's attributes, less a signature that its line implies.
    fn attr_to_show(&self, node: NodeId, results: &[NodeId]) -> Attr {
        let graph = self.graph;
        let is_implied = graph.op(node) == Op::CALL && !self.scheduled && {
            let arguments = graph.operands(node).skip(1).map(|argument| graph.mode(argument));
            let implied = implied_signature(arguments, results.iter().map(|&result| graph.mode(result)));
            graph.detail_of(node) == Some(&Detail::Signature(implied))
        };
        Attr { detail: graph.attr(node).detail.filter(|_| !is_implied), ..graph.attr(node) }
    }

    fn targets(&self, node: NodeId) -> String {
        let graph = self.graph;
        let target = |edge| (graph.mode(edge) == Mode::Control).then(|| graph.target(edge)).flatten();
        if graph.mode(node) != Mode::Tuple || graph.op(node) == Op::PHI {
            return target(node).map_or(String::new(), |block| format!(" -> {}", self.name(block)));
        }
        let mut edges: Vec<(u32, NodeId)> =
            graph.projs(node).filter_map(|proj| Some((graph.proj_number(proj), target(proj)?))).collect();
        edges.sort_by_key(|edge| edge.0);
        match edges[..] {
            [] => String::new(),
            [(0, if_false), (1, if_true)] if graph.op(node) == Op::COND => {
                format!(" -> {}, {}", self.name(if_true), self.name(if_false))
            }
            _ => format!(
                " -> {}",
                commas(edges.iter().map(|&(number, block)| format!("{number}: {}", self.name(block))))
            ),
        }
    }

    /// A source position and those that it was inlined at, each as scope, relative line and column.
    fn origin(&self, node: NodeId) -> String {
        let graph = self.graph;
        let first = graph.origin(node).filter(|_| self.with_origins).map(|id| graph.position(id));
        let chain = std::iter::successors(first, |origin| {
            (origin.inlined_at != NO_INDEX).then(|| graph.position(OriginId::new(origin.inlined_at as usize)))
        });
        chain.fold(String::new(), |text, origin| {
            let scope = graph.facts().scope(ScopeSlot::new(origin.scope as usize)).unwrap_or_default();
            format!("{text} !{scope}:{}:{}", origin.line, origin.column)
        })
    }
}
