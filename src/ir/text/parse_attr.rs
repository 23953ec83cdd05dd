//! Parses the small things: symbols, signatures, mnemonics, attributes and details.

use firn_schema::{AssemblyOperand, Binding, Case, Clause, Handler, InlineAssembly, SymbolId};
use hashbrown::HashMap;

use super::{
    scanner::{Parsed, Scanner, Token},
    vocabulary::*,
};
use crate::ir::{
    Access, Attr, AttrKind, Attributes, BitField, Chance, Conversion, Detail, Expectation, FlagResult, Graph,
    GraphView, Index, Masking, Modifiers, NodeFlags, OpInfo, Ordering, Overflow, Param, Passing, Registry, Relation,
    Rounding, Signature, Slot, SymbolicKind, Update,
};

/// The names that a text may use.
pub struct Names {
    /// By name and by the number that tells equal names apart.
    pub symbols: HashMap<(String, Option<u32>), SymbolId>,
    pub scopes: usize,
    ops: HashMap<&'static str, OpInfo>,
}

/// An op and what its qualifying words say.
pub struct Mnemonic {
    pub info: OpInfo,
    pub attr: Attr,
    pub flags: NodeFlags,
}

pub fn symbol_key(scanner: &mut Scanner) -> Parsed<(String, Option<u32>)> {
    scanner.expect("@")?;
    Ok((scanner.symbol_name()?, scanner.eat("#").then(|| scanner.number()).transpose()?))
}

impl Names {
    pub fn new(registry: &Registry) -> Names {
        Names { symbols: HashMap::new(), scopes: 0, ops: registry.ops().map(|info| (info.name, *info)).collect() }
    }

    pub fn symbol(&self, scanner: &mut Scanner) -> Parsed<SymbolId> {
        let token = scanner.peek();
        let key = symbol_key(scanner)?;
        self.symbols
            .get(&key)
            .copied()
            .ok_or_else(|| token.error(format!("`@{}` is not declared", key.0.escape_debug())))
    }

    /// A symbol, or after `@@` a library function that need not be declared.
    pub fn slot(&self, scanner: &mut Scanner, graph: &GraphView) -> Parsed<Slot> {
        if !scanner.eat("@@") {
            return Ok(graph.bind(Binding::Symbol(self.symbol(scanner)?)));
        }
        let token = scanner.peek();
        let key = (scanner.symbol_name()?, None);
        if key.0.is_empty() || key.0.contains('\0') {
            return Err(token.error("this cannot be the name of a library function"));
        }
        Ok(graph.bind(self.symbols.get(&key).map_or(Binding::Runtime(key.0), |&id| Binding::Symbol(id))))
    }

    /// The op that a mnemonic begins with.
    pub fn op(&self, token: Token) -> Parsed<OpInfo> {
        let text = token.text;
        let ends = text.match_indices('.').map(|(end, _)| end).chain([text.len()]);
        let info = ends.take(4).filter_map(|end| self.ops.get(&text[..end])).last();
        info.copied().ok_or_else(|| token.error(format!("there is no op `{text}`")))
    }

    pub fn mnemonic(&self, token: Token) -> Parsed<Mnemonic> {
        let (text, info) = (token.text, self.op(token)?);
        let mut mnemonic = Mnemonic { info, attr: Attr::NONE, flags: NodeFlags::empty() };
        let mut is_qualified = false;
        for word in text[info.name.len()..].split('.').skip(1) {
            if let Some(flag) = meaning(NODE_FLAGS, word) {
                mnemonic.flags |= flag;
            } else {
                mnemonic.attr = qualify(info.attr, mnemonic.attr, word)
                    .ok_or_else(|| token.error(format!("`{word}` does not apply to {}", info.name)))?;
                is_qualified = true;
            }
        }
        match info.attr {
            AttrKind::Relation | AttrKind::Conversion | AttrKind::Overflow | AttrKind::Update if !is_qualified => {
                return Err(token.error(format!("{0} must say what it does, as in `{0}.word`", info.name)));
            }
            AttrKind::Relation => mnemonic.attr = mnemonic.attr.relation().into(),
            AttrKind::Storage => mnemonic.attr.extra = 1,
            _ => {}
        }
        Ok(mnemonic)
    }

    /// Adds the attributes that stand in braces, if any do.
    pub fn properties(&self, scanner: &mut Scanner, graph: &mut Graph, kind: AttrKind, attr: &mut Attr) -> Parsed {
        if let AttrKind::Custom(syntax) = kind {
            let own = if scanner.is_at("{") { scanner.braced_text()? } else { Token { text: "", ..scanner.peek() } };
            *attr = (syntax.parse)(own.text).ok_or_else(|| own.error("the op does not take these attributes"))?;
            (attr.symbol, attr.detail) = (None, None);
        }
        if scanner.is_at("{") {
            scanner.list("{}", |scanner| self.property(scanner, graph, kind, attr))?;
        }
        Ok(())
    }

    fn property(&self, scanner: &mut Scanner, graph: &mut Graph, kind: AttrKind, attr: &mut Attr) -> Parsed {
        let (token, mut promises) = (scanner.peek(), Attributes::empty());
        let modifiers = matches!(kind, AttrKind::Instruction).then(|| Modifiers::unpack(attr.bits));
        if let Some(modifiers) = modifiers.filter(|_| scanner.is_at_number()) {
            attr.bits = Modifiers { immediate: Some(scanner.number()?), ..modifiers }.pack();
        } else if let Some(modifiers) = modifiers.filter(|_| scanner.eat("into")) {
            attr.bits = Modifiers { destination: scanner.mode()?, ..modifiers }.pack();
        } else if scanner.is_at_number() || scanner.eat("size") {
            attr.bits = if scanner.is_at("-") { scanner.number::<i64>()? as u64 } else { scanner.number()? };
        } else if matches!(kind, AttrKind::Expectation) && scanner.eat("chance") {
            *attr = attr.with_chance(Some(Chance::from_millionths(scanner.number()?)));
        } else if scanner.eat("align") {
            let align = Some(scanner.number::<u32>()?).filter(|align| align.is_power_of_two());
            let align = align.ok_or_else(|| token.error("an alignment must be a power of two"))?;
            attr.extra = match kind {
                AttrKind::Storage => align,
                _ => Attr::from(Access { align, ..attr.access() }).extra,
            };
        } else if let Some(signed) = scanner.choice(&[(false, "bits"), (true, "signed_bits")]) {
            attr.extra = BitField { offset: scanner.number()?, width: scanner.number()?, signed }.pack();
        } else if matches!(kind, AttrKind::Call) && scanner.flag(&mut promises) {
            attr.extra |= promises.bits();
        } else if scanner.is_at("@") {
            attr.symbol = Some(self.slot(scanner, graph)?);
        } else {
            let detail = self.detail(scanner, graph)?;
            attr.detail = Some(graph.intern(detail));
        }
        Ok(())
    }

    fn detail(&self, scanner: &mut Scanner, graph: &GraphView) -> Parsed<Detail> {
        Ok(if scanner.is_at("(") {
            Detail::Signature(signature(scanner, &mut Vec::new())?)
        } else if scanner.is_at("\"") {
            Detail::Name(scanner.string()?)
        } else if scanner.eat("wide") {
            Detail::Wide(scanner.number()?)
        } else if scanner.eat("cases") {
            let mut cases = scanner.list("[]", case)?;
            cases.sort_by_key(|case| case.low);
            Detail::Cases(cases)
        } else if scanner.eat("class") {
            Detail::AliasClass(scanner.list("[]", Scanner::number)?)
        } else if scanner.eat("words") {
            Detail::Words(scanner.list("[]", Scanner::number)?)
        } else if scanner.eat("asm") {
            Detail::Assembly(assembly(scanner)?)
        } else if scanner.eat("handler") {
            Detail::Handler(self.handler(scanner, graph)?)
        } else {
            return Err(scanner.expected("an attribute"));
        })
    }

    fn handler(&self, scanner: &mut Scanner, graph: &GraphView) -> Parsed<Handler> {
        let slot = |scanner: &mut Scanner| Ok(self.slot(scanner, graph)?.index() as u32);
        let mut handler = Handler::default();
        scanner.list("[]", |scanner| {
            if scanner.eat("cleanup") {
                handler.cleanup = true;
            } else if scanner.eat("catch_all") {
                handler.clauses.push(Clause::Catch(None));
            } else if scanner.eat("filter") {
                handler.clauses.push(Clause::Filter(scanner.list("[]", slot)?));
            } else {
                scanner.expect("catch")?;
                handler.clauses.push(Clause::Catch(Some(slot(scanner)?)));
            }
            Ok(())
        })?;
        Ok(handler)
    }
}

fn meaning<T: Copy>(words: &[(T, &str)], word: &str) -> Option<T> {
    words.iter().find(|entry| entry.1 == word).map(|entry| entry.0)
}

/// Whether a mnemonic may have this word.
pub fn is_word_of(kind: AttrKind, word: &str) -> bool {
    meaning(NODE_FLAGS, word).is_some() || qualify(kind, Attr::NONE, word).is_some()
}

/// Attributes with what one more word of a mnemonic says.
fn qualify(kind: AttrKind, attr: Attr, word: &str) -> Option<Attr> {
    fn number<T: Copy>(all: &[T], name: fn(T) -> &'static str, word: &str) -> Option<u64> {
        all.iter().position(|&value| name(value) == word).map(|number| number as u64)
    }
    let with_bits = |bits| Attr { bits, ..attr };
    let with_access = || match word {
        "volatile" => Some(Access { volatile: true, ..attr.access() }.with_bits(attr.bits)),
        _ => number(Ordering::ALL, Ordering::name, word)
            .map(|ordering| Access { ordering: Ordering::from_number(ordering), ..attr.access() }.with_bits(attr.bits)),
    };
    match kind {
        AttrKind::Relation => {
            let outcomes = number(&OUTCOMES, |name| name, word);
            outcomes
                .or(meaning(RELATION_FLAGS, word).map(|flag: Relation| flag.bits().into()))
                .map(|bits| with_bits(attr.bits | bits))
        }
        AttrKind::Conversion => number(Conversion::ALL, Conversion::name, word).map(with_bits),
        AttrKind::Overflow => number(Overflow::ALL, Overflow::name, word).map(with_bits),
        AttrKind::Expectation => {
            let hinted = meaning(LOOP_HINTS, word).map(|hint| Attr { extra: attr.extra | hint.bits(), ..attr });
            hinted.or(number(Expectation::ALL, Expectation::name, word).map(with_bits))
        }
        AttrKind::Instruction => {
            let (old, named) = (Modifiers::unpack(attr.bits), |name: &str| name == word);
            let masked = Masking::ALL.iter().find(|it| named(it.name())).map(|&masking| Modifiers { masking, ..old });
            let rounded =
                Rounding::ALL.iter().find(|it| named(it.name())).map(|&rounding| Modifiers { rounding, ..old });
            let tested = FlagResult::ALL.iter().find(|it| named(it.name())).map(|&flag| Modifiers { flag, ..old });
            masked.or(rounded).or(tested).map(|modifiers| with_bits(modifiers.pack()))
        }
        AttrKind::Symbolic => {
            number(SymbolicKind::ALL, SymbolicKind::name, word).map(|kind| Attr { extra: kind as u32, ..attr })
        }
        AttrKind::Update => number(Update::ALL, Update::name, word).map(with_bits).or_else(with_access),
        AttrKind::Access | AttrKind::SizedAccess => with_access(),
        _ => None,
    }
}

/// A signature. The parameters that have names are added to `names` with their indices.
pub fn signature<'s>(scanner: &mut Scanner<'s>, names: &mut Vec<(usize, Token<'s>)>) -> Parsed<Signature> {
    let mut signature = Signature::default();
    scanner.list("()", |scanner| {
        if signature.variadic {
            return Err(scanner.peek().error("nothing may follow `...`"));
        }
        signature.variadic = scanner.eat("...");
        if !signature.variadic {
            if scanner.is_at("%") {
                names.push((signature.params.len(), scanner.name()?));
                scanner.expect(":")?;
            }
            signature.params.push(param(scanner)?);
        }
        Ok(())
    })?;
    signature.convention = scanner.choice(CONVENTIONS).unwrap_or_default();
    if scanner.eat("->") {
        signature.results =
            if scanner.is_at("(") { scanner.list("()", param)? } else { vec![Param::plain(scanner.mode()?)] };
    }
    Ok(signature)
}

fn param(scanner: &mut Scanner) -> Parsed<Param> {
    let mut param = Param::plain(scanner.mode()?);
    loop {
        if let Some(passing) = scanner.choice(PASSINGS) {
            param.passing = passing;
        } else if scanner.eat("by_value") {
            param.passing = Passing::ByValue { size: scanner.number()?, align: scanner.number()? };
        } else if scanner.eat("dereferenceable") {
            param.dereferenceable = scanner.number()?;
        } else if !scanner.flag(&mut param.facts) {
            return Ok(param);
        }
    }
}

fn case(scanner: &mut Scanner) -> Parsed<Case> {
    let low = scanner.number()?;
    let high = if scanner.eat("to") { scanner.number()? } else { low };
    scanner.expect("->")?;
    let successor = scanner.number()?;
    Ok(Case { low, high, successor, chance: if scanner.eat("chance") { scanner.number()? } else { 0 } })
}

fn assembly(scanner: &mut Scanner) -> Parsed<InlineAssembly> {
    let mut statement = InlineAssembly { template: scanner.string()?, ..InlineAssembly::default() };
    scanner.list("[]", |scanner| {
        if let Some(role) = scanner.choice(OPERAND_ROLES) {
            statement.operands.push(AssemblyOperand { role, constraint: scanner.string()?, mode: scanner.mode()? });
        } else if scanner.eat("clobber") {
            statement.clobbers.push(scanner.string()?);
        } else if scanner.eat("side_effects") {
            statement.has_side_effects = true;
        } else if scanner.eat("intel_syntax") {
            statement.intel_syntax = true;
        } else {
            return Err(scanner.expected("an operand or clobber"));
        }
        Ok(())
    })?;
    Ok(statement)
}
