//! Prints the small things: symbols, signatures, attributes and details.

use firn_schema::{Binding, Case, Clause, InlineAssembly, SymbolId, Unit};
use hashbrown::HashSet;

use super::vocabulary::*;
use crate::ir::{
    Attr, AttrKind, Detail, Expectation, FlagResult, GraphView, Masking, Mode, Modifiers, NodeId, Op, Ordering,
    Overflow, Param, Passing, Relation, Rounding, Signature, Slot, SymbolicKind, Update,
};

/// The names of a unit's symbols.
pub struct Symbols<'a> {
    pub unit: &'a Unit,
    /// The symbols whose name an earlier one has too. They are told apart by their numbers.
    pub repeated: HashSet<SymbolId>,
}

impl Symbols<'_> {
    pub fn name(&self, id: SymbolId) -> String {
        let name = self.unit.symbols.get(id.0 as usize).map_or("", |symbol| &symbol.name);
        let number = if self.repeated.contains(&id) { format!("#{}", id.0) } else { String::new() };
        format!("@{}{number}", bare_or_quoted(name))
    }

    pub fn slot(&self, graph: &GraphView, slot: Slot) -> String {
        match graph.facts().binding(slot) {
            Some(&Binding::Symbol(id)) => self.name(id),
            Some(Binding::Runtime(name)) => format!("@@{}", bare_or_quoted(name)),
            None => "@?".to_owned(),
        }
    }
}

fn bare_or_quoted(name: &str) -> String {
    if !name.is_empty() && name.bytes().all(is_name_byte) { name.to_owned() } else { quoted(name) }
}

pub fn quoted(bytes: impl AsRef<[u8]>) -> String {
    format!("\"{}\"", bytes.as_ref().escape_ascii())
}

pub fn commas(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

pub fn with_offset(symbol: String, offset: i64) -> String {
    if offset == 0 { symbol } else { format!("{symbol}{offset:+}") }
}

fn param(param: &Param) -> String {
    let mut words = vec![param.mode.name().to_owned()];
    words.extend(word_for(PASSINGS, param.passing).map(str::to_owned));
    if let Passing::ByValue { size, align } = param.passing {
        words.push(format!("by_value {size} {align}"));
    }
    words.extend(flag_words(param.facts));
    words.extend((param.dereferenceable > 0).then(|| format!("dereferenceable {}", param.dereferenceable)));
    words.join(" ")
}

/// A signature, whose parameters are called `%0` and so on if they are `named`.
pub fn signature(signature: &Signature, named: bool) -> String {
    let params = signature.params.iter().enumerate();
    let params = params.map(|(index, each)| if named { format!("%{index}: {}", param(each)) } else { param(each) });
    let params = commas(params.chain(signature.variadic.then(|| "...".to_owned())));
    let convention = CONVENTIONS.iter().find(|entry| entry.0 == signature.convention);
    let head = convention.map_or(format!("({params})"), |(_, name)| format!("({params}) {name}"));
    match signature.results.as_slice() {
        [] => head,
        [only] if *only == Param::plain(only.mode) => format!("{head} -> {}", param(only)),
        results => format!("{head} -> ({})", commas(results.iter().map(param))),
    }
}

/// A node's op with the words that qualify it, as in `Cmp.lt.unsigned`.
pub fn mnemonic(graph: &GraphView, node: NodeId) -> String {
    let (info, attr) = (graph.info(node), graph.attr(node));
    let mut words = Vec::new();
    match info.attr {
        AttrKind::Relation => {
            words.push(OUTCOMES[usize::from((attr.relation() & Relation::ORDERED).bits())]);
            words.extend(RELATION_FLAGS.iter().filter(|flag| attr.relation().contains(flag.0)).map(|flag| flag.1));
        }
        AttrKind::Conversion => words.push(attr.conversion().name()),
        AttrKind::Instruction => {
            let Modifiers { masking, rounding, flag, .. } = Modifiers::unpack(attr.bits);
            words.extend((masking != Masking::None).then(|| masking.name()));
            words.extend((rounding != Rounding::Current).then(|| rounding.name()));
            words.extend((flag != FlagResult::None).then(|| flag.name()));
        }
        AttrKind::Overflow => words.push(Overflow::from_number(attr.bits).name()),
        AttrKind::Expectation => {
            words.extend(Some(attr.expectation()).filter(|&it| it != Expectation::Unknown).map(Expectation::name));
            words.extend(LOOP_HINTS.iter().filter(|hint| graph.loop_hints(node).contains(hint.0)).map(|hint| hint.1));
        }
        AttrKind::Symbolic if attr.extra != 0 => words.push(SymbolicKind::from_number(attr.extra.into()).name()),
        AttrKind::Update => words.push(Update::from_number(attr.bits).name()),
        _ => {}
    }
    if matches!(info.attr, AttrKind::Access | AttrKind::SizedAccess | AttrKind::Update) {
        let access = attr.access();
        words.extend(access.volatile.then_some("volatile"));
        words.extend((access.ordering != Ordering::NotAtomic).then(|| access.ordering.name()));
    }
    words.extend(NODE_FLAGS.iter().filter(|flag| graph.flags(node).contains(flag.0)).map(|flag| flag.1));
    let name = if info.name.is_empty() { format!("op{}", graph.op(node).0) } else { info.name.to_owned() };
    words.into_iter().fold(name, |text, word| text + "." + word)
}

/// The attributes that the mnemonic does not show, in braces; nothing if there are none.
pub fn properties(graph: &GraphView, symbols: &Symbols, node: NodeId, attr: Attr) -> String {
    let info = graph.info(node);
    let mut items = Vec::new();
    let align = |align: u32| (align != 1).then(|| format!("align {align}"));
    match info.attr {
        _ if info.name.is_empty() => {
            items.extend((attr.bits != 0).then(|| attr.bits.to_string()));
            items.extend((attr.extra != 0).then(|| format!("extra {}", attr.extra)));
        }
        AttrKind::Number if info.op == Op::PHI && attr.bits == 0 => {}
        AttrKind::Number | AttrKind::Symbolic => items.push(attr.bits.to_string()),
        AttrKind::Storage => {
            items.extend((attr.bits != 0).then(|| format!("size {}", attr.bits)).into_iter().chain(align(attr.extra)));
        }
        AttrKind::Field => {
            items.push((attr.bits as i64).to_string());
            items.extend(attr.bit_field().map(|field| {
                format!("{} {} {}", if field.signed { "signed_bits" } else { "bits" }, field.offset, field.width)
            }));
        }
        AttrKind::Access | AttrKind::Update => items.extend(align(attr.access().align)),
        AttrKind::SizedAccess => {
            let size = (attr.bits != 0).then(|| format!("size {}", attr.bits));
            items.extend(size.into_iter().chain(align(attr.access().align)));
        }
        AttrKind::Instruction => {
            let Modifiers { immediate, destination, .. } = Modifiers::unpack(attr.bits);
            items.extend(immediate.map(|immediate| immediate.to_string()));
            items.extend((destination != Mode::None).then(|| format!("into {}", destination.name())));
        }
        AttrKind::Expectation => items.extend(attr.chance().map(|chance| format!("chance {}", chance.millionths()))),
        AttrKind::Call => items.extend(flag_words(attr.call_attributes())),
        _ => {}
    }
    items.extend(attr.symbol.map(|slot| symbols.slot(graph, slot)));
    items.extend(attr.detail.map(|id| detail(graph, symbols, graph.detail(id))));
    let common = if items.is_empty() { String::new() } else { format!(" {{{}}}", commas(items)) };
    let AttrKind::Custom(syntax) = info.attr else { return common };
    let own = (syntax.print)(attr);
    if own.is_empty() && common.is_empty() { own } else { format!(" {{{own}}}{common}") }
}

fn detail(graph: &GraphView, symbols: &Symbols, detail: &Detail) -> String {
    let symbol = |&slot: &u32| symbols.slot(graph, Slot::new(slot as usize));
    match detail {
        Detail::Wide(bits) => format!("wide {bits:#x}"),
        Detail::Signature(called) => signature(called, false),
        Detail::Cases(cases) => format!("cases [{}]", commas(cases.iter().map(case))),
        Detail::AliasClass(path) => format!("class [{}]", commas(path.iter().map(|step| format!("{step:#x}")))),
        Detail::Assembly(statement) => assembly(statement),
        Detail::Handler(handler) => {
            let clauses = handler.clauses.iter().map(|clause| match clause {
                Clause::Catch(None) => "catch_all".to_owned(),
                Clause::Catch(Some(slot)) => format!("catch {}", symbol(slot)),
                Clause::Filter(slots) => format!("filter [{}]", commas(slots.iter().map(symbol))),
            });
            format!("handler [{}]", commas(clauses.chain(handler.cleanup.then(|| "cleanup".to_owned()))))
        }
        Detail::Name(name) => quoted(name),
        Detail::Words(words) => format!("words [{}]", commas(words.iter().map(u32::to_string))),
    }
}

fn case(&Case { low, high, successor, chance }: &Case) -> String {
    let values = if low == high { low.to_string() } else { format!("{low} to {high}") };
    if chance == 0 { format!("{values} -> {successor}") } else { format!("{values} -> {successor} chance {chance}") }
}

fn assembly(statement: &InlineAssembly) -> String {
    let operands = statement.operands.iter().map(|operand| {
        let role = word_for(OPERAND_ROLES, operand.role).unwrap_or_default();
        format!("{role} {} {}", quoted(&operand.constraint), operand.mode.name())
    });
    let items = operands
        .chain(statement.clobbers.iter().map(|clobber| format!("clobber {}", quoted(clobber))))
        .chain(statement.has_side_effects.then(|| "side_effects".to_owned()))
        .chain(statement.intel_syntax.then(|| "intel_syntax".to_owned()));
    format!("asm {} [{}]", quoted(&statement.template), commas(items))
}
