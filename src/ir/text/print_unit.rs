//! Prints a whole unit: its symbols in order, each with its data or its graph.

use std::sync::Arc;

use firn_schema::{Data, DebugInfo, Definition, Initializer, Symbol, SymbolId};
use hashbrown::HashSet;

use super::{print_attr::*, print_function::lines_with, vocabulary::*};
use crate::ir::{Body, Facts, GraphWorld, Registry, UnitContext};

const BYTES_PER_LINE: usize = 64;

/// The text of a unit whose functions have been through the named stage. A function for which `body_of` has nothing is
/// printed as a declaration.
pub fn print_unit(
    context: &Arc<dyn UnitContext>,
    stage: Option<&str>,
    registry: Registry,
    mut body_of: impl FnMut(SymbolId) -> Option<Body>,
) -> String {
    let unit = context.unit();
    let mut names = HashSet::new();
    let repeated = unit.symbol_ids().filter(|&id| !names.insert(&unit.symbol(id).name)).collect();
    let symbols = Symbols { unit, repeated };

    let mut lines: Vec<String> = stage.map(|stage| format!("stage {stage}")).into_iter().collect();
    lines.extend(flag_words(unit.flags));
    lines.extend(unit.assembly.split_inclusive('\n').map(|line| format!("assembly {}", quoted(line))));
    lines.extend(unit.constructors.iter().map(|entry| initializer(&symbols, "constructor", entry)));
    lines.extend(unit.destructors.iter().map(|entry| initializer(&symbols, "destructor", entry)));
    lines.extend(unit.debug.iter().flat_map(debug_lines));

    let mut graphs = GraphWorld::new(registry);
    let has_body = |id| matches!(unit.symbol(id).definition, Definition::Function { has_body: true, .. });
    let bodies: Vec<Option<Body>> = unit.symbol_ids().map(|id| has_body(id).then(|| body_of(id)).flatten()).collect();
    bodies.iter().flatten().for_each(|body| graphs.learn_ops_of(body.snapshot.record()));
    let is_dropped = |id: SymbolId| has_body(id) && bodies[id.0 as usize].is_none();
    for (id, body) in unit.symbol_ids().zip(&bodies) {
        if lines.last().is_some_and(|last| body.is_some() || last == "}") {
            lines.push(String::new());
        }
        match body {
            Some(body) => graphs.with(|graph| {
                *graph.facts() = Facts::new(context.clone(), id, &body.bindings);
                graph.thaw(body.snapshot.record());
                lines.extend(lines_with(graph, &symbols, true).into_iter().map(|line| line.text));
            }),
            None => lines.push(declaration(&symbols, id, owners(unit, id).any(is_dropped))),
        }
    }
    lines.into_iter().map(|line| line + "\n").collect()
}

fn initializer(symbols: &Symbols, keyword: &str, entry: &Initializer) -> String {
    let key = entry.key.map_or(String::new(), |key| format!(" key {}", symbols.name(key)));
    format!("{keyword} {} priority {}{key}", symbols.name(entry.function), entry.priority)
}

fn debug_lines(debug: &DebugInfo) -> Vec<String> {
    let mut lines = vec![format!("debug {} language {}", quoted(&debug.directory), debug.language)];
    lines.extend(debug.files.iter().map(|file| format!("file {}", quoted(file))));
    lines.extend(debug.scopes.iter().map(|scope| {
        let linkage_name = scope.linkage_name.as_ref().map_or(String::new(), |name| format!(" {}", quoted(name)));
        format!("scope {}{linkage_name} file {} line {}", quoted(&scope.name), scope.file, scope.line)
    }));
    lines
}

/// What every kind of symbol may say about itself.
pub(super) fn symbol_words(symbol: &Symbol) -> Vec<String> {
    let traits = symbol.traits;
    let named = [
        word_for(LINKAGES, traits.linkage),
        word_for(VISIBILITIES, traits.visibility),
        word_for(TLS_MODELS, traits.thread_local),
    ];
    let mut words: Vec<String> =
        named.into_iter().flatten().map(str::to_owned).chain(flag_words(traits.flags)).collect();
    words.extend((traits.align != 0).then(|| format!("align {}", traits.align)));
    words.extend(symbol.section.iter().map(|section| format!("section {}", quoted(section))));
    words.extend(symbol.comdat.iter().map(|comdat| format!("comdat {}", quoted(comdat))));
    if let Definition::Function { checks: Some(checks), .. } = &symbol.definition {
        words.extend(checks.error_if_called.iter().map(|text| format!("error_if_called {}", quoted(text))));
        words.extend(checks.warning_if_called.iter().map(|text| format!("warning_if_called {}", quoted(text))));
        words.extend(checks.frame_limit.map(|limit| format!("frame_limit {limit}")));
    }
    words
}

/// A symbol, and those that it cannot be defined without: a label's function, an alias's target, an ifunc's resolver,
/// or a label that a variable measures from.
fn owners(unit: &firn_schema::Unit, id: SymbolId) -> impl Iterator<Item = SymbolId> {
    let owner = |&id: &SymbolId| match unit.symbol(id).definition {
        Definition::Alias { target: id, .. }
        | Definition::Ifunc { resolver: id }
        | Definition::Label { function: id, .. } => Some(id),
        Definition::Variable { contents: Some(ref data), .. } => {
            data.references.iter().find_map(|reference| reference.base.filter(|&base| base != id))
        }
        Definition::Function { .. } | Definition::Variable { .. } => None,
    };
    std::iter::successors(Some(id), owner).take(unit.symbols.len())
}

/// A symbol that has gone with an unused function is only declared, as that function is.
fn declaration(symbols: &Symbols, id: SymbolId, is_dropped: bool) -> String {
    let (symbol, name) = (symbols.unit.symbol(id), symbols.name(id));
    let mut words = vec![match symbol.definition {
        Definition::Variable { size, .. } => format!("variable {name} size {size}"),
        Definition::Function { .. } => format!("function {name}"),
        _ if is_dropped => format!("function {name}"),
        Definition::Alias { target, offset } => format!("alias {name} = {}", with_offset(symbols.name(target), offset)),
        Definition::Ifunc { resolver } => format!("ifunc {name} = {}", symbols.name(resolver)),
        Definition::Label { function, number } => format!("label {name} = {} {number}", symbols.name(function)),
    }];
    words.extend(symbol_words(symbol));
    match &symbol.definition {
        &Definition::Function { attributes, .. } => words.extend(flag_words(attributes)),
        Definition::Variable { contents: Some(contents), .. } if !is_dropped => words.push(data(symbols, contents)),
        _ => {}
    }
    words.join(" ")
}

fn data(symbols: &Symbols, data: &Data) -> String {
    let mut items = Vec::new();
    for (start, bytes) in &data.chunks {
        let pieces = (*start..).step_by(BYTES_PER_LINE).zip(bytes.chunks(BYTES_PER_LINE));
        items.extend(pieces.map(|(offset, piece)| (offset, quoted(piece))));
    }
    items.extend(data.references.iter().map(|reference| {
        let base = reference.base.map_or(String::new(), |base| format!(" from {}", symbols.name(base)));
        let size = if reference.size == 8 { String::new() } else { format!(" size {}", reference.size) };
        (reference.offset, format!("{}{base}{size}", with_offset(symbols.name(reference.target), reference.addend)))
    }));
    items.sort_by_key(|item| item.0);
    match items.as_slice() {
        [] => "{}".to_owned(),
        [(offset, only)] => format!("{{ {offset}: {only} }}"),
        _ => items.iter().fold("{".to_owned(), |text, (offset, item)| text + &format!("\n  {offset}: {item}")) + "\n}",
    }
}
