//! Turns a function's statements into nodes, exactly as written. Every node is made before any operand is looked up.
//! A statement that does not name its memory takes the current one.

use hashbrown::HashMap;

use super::{
    parse_statement::{Block, Definition, Operand, Statement},
    scanner::{Parsed, Token},
    vocabulary::*,
};
use crate::ir::{
    Attr, Cursor, Detail, Graph, Mode, NewNode, NodeId, NodeMap, Op, OpFlags, Pin, Rank, Schedule, Ssa, Variable,
    verify::verify,
};

/// Builds and verifies the body of a function whose graph holds only its header.
pub fn assemble<'s>(
    graph: &mut Graph,
    heading: Token<'s>,
    params: &[(usize, Token<'s>)],
    blocks: &[Block<'s>],
    scheduled: bool,
) -> Parsed {
    let mut ssa = Ssa::default();
    let memory = ssa.variable(Mode::Memory);
    let (names, tokens) = Default::default();
    let mut assembler = Assembler { graph, scheduled, names, tokens, ssa, memory, schedule: Schedule::default() };
    assembler.begin(heading, params, blocks)?;
    let (mut made, mut position) = (Vec::new(), 1);
    for (index, block) in blocks.iter().enumerate() {
        assembler.fill(assembler.schedule.blocks[index], block, position, &mut made)?;
        position += block.statements.len() as u32 + 1;
    }
    made.into_iter().try_for_each(|(node, statement)| assembler.connect(node, statement))?;
    assembler.finish(heading)
}

struct Assembler<'a, 's, 'w> {
    graph: &'a mut Graph<'w>,
    scheduled: bool,
    names: HashMap<&'s str, NodeId>,
    /// Where each node is written.
    tokens: NodeMap<Option<Token<'s>>>,
    ssa: Ssa,
    memory: Variable,
    schedule: Schedule,
}

impl<'s> Assembler<'_, 's, '_> {
    fn define(&mut self, name: Token<'s>, node: NodeId) -> Parsed {
        match self.names.insert(name.text, node) {
            Some(_) => Err(name.error(format!("`{}` is defined twice", name.text))),
            None => Ok(()),
        }
    }

    fn look_up(&self, name: Token) -> Parsed<NodeId> {
        self.names.get(name.text).copied().ok_or_else(|| name.error(format!("`{}` is not defined", name.text)))
    }

    fn block_named(&self, name: Token) -> Parsed<NodeId> {
        let block = self.look_up(name)?;
        if self.graph.op(block) == Op::BLOCK { Ok(block) } else { Err(name.error("this is not a block")) }
    }

    /// Makes the blocks, and the nodes that have no line.
    fn begin(&mut self, heading: Token<'s>, params: &[(usize, Token<'s>)], blocks: &[Block<'s>]) -> Parsed {
        for block in blocks {
            let node = self.graph.new_block(&[]);
            self.define(block.label, node)?;
            self.tokens[node] = Some(block.label);
            block.components.iter().for_each(|(name, bits)| self.graph.set_extension(name, node, *bits));
            self.schedule.blocks.push(node);
        }
        if blocks.is_empty() {
            return Err(heading.error("a function's body cannot be empty"));
        }
        self.graph.create(NewNode::new(Op::END, Mode::None, &[]));
        if self.scheduled {
            let has_start = blocks[0].statements.iter().any(|statement| statement.info.op == Op::START);
            return if has_start { Ok(()) } else { Err(heading.error("a scheduled function begins with Start")) };
        }
        let start = self.graph.create(NewNode::new(Op::START, Mode::Tuple, &[]));
        let memory = self.graph.new_proj(start, 0, Mode::Memory);
        if let Some(label) = self.names.insert("m0", memory).and_then(|block| self.tokens[block]) {
            return Err(label.error("`m0` is the memory that a function begins with"));
        }
        self.ssa.write(self.memory, self.graph.entry(), memory);
        self.schedule.blocks[1..].iter().for_each(|&block| self.ssa.open(block));
        params.iter().try_for_each(|&(index, name)| {
            let mode = self.graph.header().signature.params[index].mode;
            self.graph.cursor.rank = Rank::new(0).within(index as u32 + 1);
            let param = self.graph.new_proj(start, index as u32 + 1, mode);
            self.define(name, param)
        })
    }

    fn fill<'b>(
        &mut self,
        node: NodeId,
        block: &'b Block<'s>,
        position: u32,
        made: &mut Vec<(NodeId, &'b Statement<'s>)>,
    ) -> Parsed {
        if node != self.graph.entry() {
            self.graph.set_rank(node, Rank::new(position));
        }
        let numbered = block.statements.iter().enumerate();
        // A block lists its newest phi first.
        let phis = numbered.clone().rev().filter(|(_, statement)| statement.info.op == Op::PHI);
        for (index, statement) in phis.chain(numbered.filter(|(_, statement)| statement.info.op != Op::PHI)) {
            let rank = Rank::new(position + 1 + index as u32);
            self.graph.cursor = Cursor { block: node, rank, origin: statement.origin };
            made.push((self.make(statement)?, statement));
        }
        self.graph.find_terminator(node).map(drop).ok_or_else(|| block.label.error("this block has no terminator"))
    }

    fn make(&mut self, statement: &Statement<'s>) -> Parsed<NodeId> {
        let Statement { token, info, .. } = *statement;
        let block = self.graph.cursor.block;
        match info.op {
            Op::END => return Ok(self.graph.end()),
            Op::BLOCK | Op::PROJ | Op::ID => return Err(token.error("this op is not written as a statement")),
            Op::START if !self.scheduled => return Err(token.error("only a scheduled function lists its Start")),
            _ if self.graph.find_terminator(block).is_none() => {}
            _ if info.pin == Pin::Floats && !self.scheduled => {}
            _ => return Err(token.error("this stands after the end of its block")),
        }
        let mode = self.mode_of(statement)?;
        let is_literal = matches!(info.op, Op::CONST | Op::SYM_CONST) && statement.operands.len() == 1;
        let attr = if is_literal { self.literal_attr(statement, mode)? } else { statement.attr };
        // Until they are connected, inputs point at End.
        let count = if is_literal || info.op == Op::PHI { 0 } else { statement.operands.len() };
        let mut inputs = vec![self.graph.end(); count + usize::from(self.takes_memory(statement))];
        if self.takes_memory(statement) && statement.memory.is_none() {
            inputs[0] = self.ssa.read(self.graph, self.memory, block);
        }
        let new = NewNode { op: info.op, mode, inputs: &inputs, attr, flags: statement.flags };
        let node = if is_literal && !self.scheduled { self.graph.build(new) } else { self.graph.create(new) };
        self.tokens[node] = Some(token);
        statement.components.iter().for_each(|(name, bits)| self.graph.set_extension(name, node, *bits));
        if info.op != Op::PHI {
            self.schedule.nodes[block].push(node);
        }
        self.define_results(node, statement)?;
        self.define_memory(node, statement)?;
        self.add_edges(node, statement)?;
        Ok(node)
    }

    fn takes_memory(&self, statement: &Statement) -> bool {
        statement.info.takes_memory() && !self.scheduled
    }

    fn mode_of(&self, statement: &Statement) -> Parsed<Mode> {
        let (info, token) = (&statement.info, statement.token);
        let ends_block = info.flags.contains(OpFlags::CFOPCODE);
        if !ends_block && !statement.targets.is_empty() {
            return Err(token.error("only a terminator has targets"));
        }
        if !self.takes_memory(statement) && statement.memory.is_some() {
            return Err(token.error("this takes no memory"));
        }
        let is_tuple =
            statement.in_parentheses || always_yields_tuple(info.op) || info.flags.contains(OpFlags::FORKING);
        match statement.results.as_slice() {
            _ if is_tuple && info.op != Op::PHI => Ok(Mode::Tuple),
            [] if ends_block => Ok(Mode::Control),
            [] if self.takes_memory(statement) => Ok(Mode::Memory),
            [] => Ok(Mode::None),
            [only] if !ends_block => Ok(only.mode),
            _ => Err(token.error("this does not have so many results")),
        }
    }

    fn literal_attr(&mut self, statement: &Statement, mode: Mode) -> Parsed<Attr> {
        match (statement.info.op, statement.operands[0]) {
            (Op::SYM_CONST, Operand::Address(slot, offset)) => {
                Ok(Attr { symbol: Some(slot), ..Attr::bits(offset as u64) })
            }
            (Op::CONST, Operand::Literal(None, token)) => {
                let bits = token.bits(mode)?;
                Ok(u64::try_from(bits).map_or_else(|_| Attr::detail(self.graph.intern(Detail::Wide(bits))), Attr::bits))
            }
            _ => Err(statement.token.error("this takes a literal of its own kind")),
        }
    }

    fn define_results(&mut self, node: NodeId, statement: &Statement<'s>) -> Parsed {
        let mut next = first_result(&statement.info, self.scheduled);
        for &Definition { number, name, mode, register } in &statement.results {
            let number = number.unwrap_or(next);
            next = number.wrapping_add(1);
            let result =
                if self.graph.mode(node) == Mode::Tuple { self.graph.new_proj(node, number, mode) } else { node };
            register.into_iter().for_each(|register| self.graph.set_register(result, register));
            self.define(name, result)?;
        }
        Ok(())
    }

    fn define_memory(&mut self, node: NodeId, statement: &Statement<'s>) -> Parsed {
        let is_link = self.graph.has_effect(node) && !matches!(statement.memory, Some(Operand::NoMemory));
        let is_merge = statement.info.op == Op::PHI && self.graph.mode(node) == Mode::Memory;
        if self.scheduled || !(is_link || is_merge) {
            return statement.next_memory.map_or(Ok(()), |name| Err(name.error("this statement yields no memory")));
        }
        let memory = if self.graph.mode(node) == Mode::Tuple { self.graph.proj(node, 0, Mode::Memory) } else { node };
        self.ssa.write(self.memory, self.graph.cursor.block, memory);
        statement.next_memory.map_or(Ok(()), |name| self.define(name, memory))
    }

    fn add_edges(&mut self, node: NodeId, statement: &Statement) -> Parsed {
        let mut edges = Vec::new();
        for (index, &(number, name)) in statement.targets.iter().enumerate() {
            // A Cond names its target for true first.
            let number = number.unwrap_or(index as u32 ^ u32::from(statement.info.op == Op::COND));
            let target = self.block_named(name)?;
            if target == self.graph.entry() {
                return Err(name.error("no edge may enter a function's first block"));
            }
            if index > 0 && self.graph.mode(node) != Mode::Tuple {
                return Err(name.error("this terminator has one target"));
            }
            edges.push((number, target));
        }
        edges.sort_by_key(|edge| edge.0);
        for (number, target) in edges {
            let edge = if self.graph.mode(node) == Mode::Tuple {
                self.graph.new_proj(node, number, Mode::Control)
            } else {
                node
            };
            self.graph.push_input(target, edge);
        }
        Ok(())
    }

    fn connect(&mut self, node: NodeId, statement: &Statement) -> Parsed {
        let (op, mode) = (statement.info.op, self.graph.mode(node));
        if op == Op::PHI {
            return self.connect_phi(node, statement);
        }
        if matches!(op, Op::CONST | Op::SYM_CONST) && self.graph.input_count(node) == 0 {
            return Ok(());
        }
        if let Some(memory) = statement.memory.filter(|_| op != Op::END) {
            let memory = self.value(memory, None, statement)?;
            self.graph.set_input(node, 0, memory);
        }
        if tests_last_effect(op) && statement.operands.is_empty() && !self.scheduled {
            self.graph.push_input(node, self.graph.producer(self.graph.input(node, 0)));
        }
        let mut first = None;
        for (index, &operand) in statement.operands.iter().enumerate() {
            let implied = implied_mode(op, index, mode, first, &self.graph.header().signature);
            let value = self.value(operand, implied, statement)?;
            first = first.or(Some(self.graph.mode(value)));
            match op {
                Op::END => self.graph.push_input(node, value),
                _ => self.graph.set_input(node, usize::from(self.takes_memory(statement)) + index, value),
            }
        }
        if matches!(op, Op::CALL | Op::TAIL_CALL) && statement.attr.detail.is_none() && !self.scheduled {
            let arguments = self.graph.operands(node).skip(1).map(|argument| self.graph.mode(argument));
            let mut signature = implied_signature(arguments, statement.results.iter().map(|result| result.mode));
            if op == Op::TAIL_CALL {
                signature.results.clone_from(&self.graph.header().signature.results);
            }
            let detail = Some(self.graph.intern(Detail::Signature(signature)));
            self.graph.set_attr(node, Attr { detail, ..statement.attr });
        }
        Ok(())
    }

    /// If one block has several edges to the phi's, its values are for them in turn, and the last is for the rest.
    fn connect_phi(&mut self, phi: NodeId, statement: &Statement) -> Parsed {
        let mut offers: HashMap<NodeId, Vec<NodeId>> = HashMap::new();
        for (&source, &operand) in statement.sources.iter().zip(&statement.operands).rev() {
            let value = self.value(operand, Some(self.graph.mode(phi)), statement)?;
            offers.entry(self.block_named(source)?).or_default().push(value);
        }
        let edges = self.graph.input_list(self.graph.block(phi));
        if statement.operands.len() > edges.len() {
            return Err(statement.token.error("this phi has more values than its block has edges"));
        }
        for edge in edges {
            let source = self.graph.block(edge);
            let value = offers
                .get_mut(&source)
                .and_then(|values| if values.len() > 1 { values.pop() } else { values.last().copied() });
            let label = self.tokens[source].map_or("", |label| label.text);
            let value = value.ok_or_else(|| statement.token.error(format!("this phi has no value for `{label}`")))?;
            self.graph.push_input(phi, value);
        }
        Ok(())
    }

    fn value(&mut self, operand: Operand, implied: Option<Mode>, statement: &Statement) -> Parsed<NodeId> {
        match operand {
            Operand::Name(name) => self.look_up(name),
            _ if self.scheduled => Err(statement.token.error("in a scheduled function every operand is a name")),
            Operand::NoMemory => Ok(self.graph.no_memory()),
            Operand::Address(slot, offset) => Ok(self.graph.address(slot, offset)),
            Operand::Literal(mode, token) => {
                let evident = match token.text {
                    "null" => Some(Mode::Ptr),
                    "true" | "false" => Some(Mode::Bool),
                    _ => implied,
                };
                let mode = mode
                    .or(evident)
                    .ok_or_else(|| token.error(format!("this needs a mode, as in `i32 {}`", token.text)))?;
                Ok(match token.text {
                    "undef" => self.graph.undef(mode),
                    "bad" => self.graph.bad(mode),
                    _ => self.graph.constant(mode, token.bits(mode)?),
                })
            }
        }
    }

    fn finish(mut self, heading: Token) -> Parsed {
        self.schedule.blocks.iter().for_each(|&block| self.ssa.seal(self.graph, block));
        self.ssa.finish(self.graph);
        if self.scheduled {
            self.graph.set_schedule(self.schedule);
        }
        let graph = &*self.graph;
        verify(graph)
            .map_err(|fault| self.tokens[graph.producer(fault.node)].unwrap_or(heading).error(fault.summary(graph)))
    }
}
