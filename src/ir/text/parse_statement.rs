//! Parses the lines of a function's body. Names stay names here, since they may be defined further down.

use firn_schema::{NO_INDEX, Origin};

use super::{
    parse_attr::{Mnemonic, Names},
    scanner::{Parsed, Scanner, Token},
};
use crate::ir::{Attr, Graph, GraphView, Index, Mode, NodeFlags, Op, OpInfo, OriginId, Register, SHOWN, Slot};

/// The names and bits of a node's stored components.
pub type Components = Vec<(String, u64)>;

/// A label and the statements under it.
pub struct Block<'s> {
    pub label: Token<'s>,
    pub components: Components,
    pub statements: Vec<Statement<'s>>,
}

/// `results = Op.words operands {attributes} -> targets [memory -> next] !origin #component=bits`
pub struct Statement<'s> {
    /// The mnemonic.
    pub token: Token<'s>,
    pub results: Vec<Definition<'s>>,
    pub in_parentheses: bool,
    pub info: OpInfo,
    pub attr: Attr,
    pub flags: NodeFlags,
    pub operands: Vec<Operand<'s>>,
    /// For each operand of a phi, the block that it comes from.
    pub sources: Vec<Token<'s>>,
    pub targets: Vec<(Option<u32>, Token<'s>)>,
    pub memory: Option<Operand<'s>>,
    pub next_memory: Option<Token<'s>>,
    pub origin: Option<OriginId>,
    pub components: Components,
}

pub struct Definition<'s> {
    /// The Proj's number, if it does not follow from the one before.
    pub number: Option<u32>,
    pub name: Token<'s>,
    pub mode: Mode,
    pub register: Option<Register>,
}

#[derive(Clone, Copy)]
pub enum Operand<'s> {
    Name(Token<'s>),
    Literal(Option<Mode>, Token<'s>),
    Address(Slot, i64),
    NoMemory,
}

/// Everything between a function's braces.
pub fn body<'s>(scanner: &mut Scanner<'s>, names: &Names, graph: &mut Graph) -> Parsed<Vec<Block<'s>>> {
    let mut blocks = Vec::new();
    loop {
        scanner.end_line()?;
        if !scanner.next_line() {
            return Err(scanner.expected("`}`"));
        }
        if scanner.eat("}") {
            return Ok(blocks);
        }
        if scanner
            .looks_like(|ahead| ahead.name().is_ok() && ahead.eat(":") && (ahead.is_at_line_end() || ahead.is_at("#")))
        {
            let label = scanner.name()?;
            scanner.expect(":")?;
            blocks.push(Block { label, components: components(scanner)?, statements: Vec::new() });
            continue;
        }
        let statement = statement(scanner, names, graph)?;
        match blocks.last_mut() {
            Some(block) => block.statements.push(statement),
            None => return Err(statement.token.error("a function's body begins with a label")),
        }
    }
}

fn statement<'s>(scanner: &mut Scanner<'s>, names: &Names, graph: &mut Graph) -> Parsed<Statement<'s>> {
    let in_parentheses = scanner.is_at("(");
    let defines_memory = scanner.looks_like(|ahead| ahead.name().is_ok() && (ahead.eat("=") || ahead.eat(",")));
    let mut results = Vec::new();
    if in_parentheses || defines_memory || scanner.is_at("%") || scanner.is_at_number() {
        let item = |scanner: &mut Scanner<'s>| definition(scanner, graph);
        results = if in_parentheses { scanner.list("()", item)? } else { scanner.items(item)? };
        scanner.expect("=")?;
    }
    let token = scanner.name().map_err(|_| scanner.expected("an op"))?;
    let Mnemonic { info, mut attr, flags } = names.mnemonic(token)?;

    let (mut operands, mut sources) = (Vec::new(), Vec::new());
    if !scanner.is_at_line_end() && !["{", "->", "[", "!", "#"].iter().any(|next| scanner.is_at(next)) {
        operands = scanner.items(|scanner| {
            if info.op == Op::PHI {
                sources.push(scanner.name()?);
                scanner.expect(":")?;
            }
            operand(scanner, names, graph)
        })?;
    }
    names.properties(scanner, graph, info.attr, &mut attr)?;
    let targets =
        if scanner.eat("->") { scanner.items(|scanner| Ok((number(scanner)?, scanner.name()?)))? } else { Vec::new() };
    let (mut memory, mut next_memory) = (None, None);
    if scanner.eat("[") {
        memory = Some(operand(scanner, names, graph)?);
        next_memory = scanner.eat("->").then(|| scanner.name()).transpose()?;
        scanner.expect("]")?;
    }
    let origin = origin(scanner, names, graph)?;
    Ok(Statement {
        token,
        results,
        in_parentheses,
        info,
        attr,
        flags,
        operands,
        sources,
        targets,
        memory,
        next_memory,
        origin,
        components: components(scanner)?,
    })
}

fn components(scanner: &mut Scanner) -> Parsed<Components> {
    let mut components = Vec::new();
    while scanner.eat("#") {
        let name = format!("{SHOWN}{}", scanner.name()?.text);
        scanner.expect("=")?;
        components.push((name, scanner.number()?));
    }
    Ok(components)
}

/// The `3:` before a result or target.
fn number(scanner: &mut Scanner) -> Parsed<Option<u32>> {
    if !scanner.is_at_number() {
        return Ok(None);
    }
    let number = scanner.number()?;
    scanner.expect(":")?;
    Ok(Some(number))
}

fn definition<'s>(scanner: &mut Scanner<'s>, graph: &GraphView) -> Parsed<Definition<'s>> {
    let (number, name) = (number(scanner)?, scanner.name()?);
    let register = register(scanner, graph)?;
    if !name.text.starts_with('%') {
        return Ok(Definition { number, name, mode: Mode::Memory, register });
    }
    scanner.expect(":")?;
    match scanner.mode()? {
        Mode::Control | Mode::Tuple => Err(name.error("a value cannot have this mode")),
        mode => Ok(Definition { number, name, mode, register }),
    }
}

fn register(scanner: &mut Scanner, graph: &GraphView) -> Parsed<Option<Register>> {
    if !scanner.eat("<") {
        return Ok(None);
    }
    let name = scanner.name()?;
    scanner.expect(">")?;
    graph.registry.register_named(name.text).map(Some).ok_or_else(|| name.error("there is no such register"))
}

fn operand<'s>(scanner: &mut Scanner<'s>, names: &Names, graph: &GraphView) -> Parsed<Operand<'s>> {
    if scanner.is_at("@") {
        return Ok(Operand::Address(names.slot(scanner, graph)?, scanner.offset()?));
    }
    if scanner.eat("none") {
        return Ok(Operand::NoMemory);
    }
    let mode = Mode::ALL.into_iter().find(|mode| mode.is_data() && scanner.eat(mode.name()));
    let is_keyword = matches!(scanner.peek().text, "true" | "false" | "null" | "undef" | "bad" | "inf" | "nan" | "-");
    if mode.is_some() || is_keyword || scanner.is_at_number() {
        return Ok(Operand::Literal(mode, scanner.literal()?));
    }
    let name = scanner.name().map_err(|_| scanner.expected("an operand"))?;
    // A use repeats its value's register for the reader's sake only.
    register(scanner, graph)?;
    Ok(Operand::Name(name))
}

fn origin(scanner: &mut Scanner, names: &Names, graph: &mut Graph) -> Parsed<Option<OriginId>> {
    let mut chain = Vec::new();
    while scanner.eat("!") {
        let (token, scope) = (scanner.peek(), scanner.number::<u32>()?);
        if scope as usize >= names.scopes {
            return Err(token.error("there is no such scope"));
        }
        scanner.expect(":")?;
        let line = scanner.number()?;
        scanner.expect(":")?;
        let scope = graph.bind_scope(scope).index() as u32;
        chain.push(Origin { scope, line, column: scanner.number()?, inlined_at: NO_INDEX });
    }
    Ok(chain.into_iter().rev().fold(None, |outer: Option<OriginId>, origin| {
        let inlined_at = outer.map_or(NO_INDEX, |id| id.index() as u32);
        Some(graph.intern_position(Origin { inlined_at, ..origin }))
    }))
}
