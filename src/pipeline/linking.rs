//! Adds to a unit the variables and functions that passes have asked for, once their stage is over.
//!
//! Until then a function names such a symbol as it would one of a library, so its result depends on no other function's.

use std::{collections::BTreeMap, sync::Arc};

use firn_schema::{Binding, FailureKind, Linkage, Symbol, SymbolId, Unit, Visibility};
use hashbrown::HashMap;

use super::{CompileError, Functions, Input, Member, UnitState, driver::Driver};

/// A unit to add to another.
#[derive(Clone)]
pub(super) struct Link {
    pub definitions: Input,
    /// Makes the names of its definitions unique.
    pub suffix: String,
}

impl Driver<'_> {
    /// `requested` is by the names that functions use.
    pub(super) fn link(&self, state: &mut UnitState, requested: HashMap<String, Link>) -> Result<(), CompileError> {
        let Functions::Graphs(members) = &mut state.functions else { return Ok(()) };
        if requested.is_empty() {
            return Ok(());
        }
        let runtime_names = members.iter().flat_map(|member| &member.body.bindings.symbols).filter_map(runtime_name);
        let used = runtime_names.filter_map(|name| requested.get(name));
        let used = BTreeMap::from_iter(used.map(|link| (&link.suffix, &link.definitions)));

        let unit = Arc::make_mut(&mut state.unit);
        let visible = unit.symbol_ids().filter(|&id| !unit.symbol(id).traits.linkage.is_local());
        let mut ids = HashMap::from_iter(visible.map(|id| (unit.symbol(id).name.clone(), id)));
        for (suffix, input @ Input { name, .. }) in used {
            let importer = Driver::new(self.compiler, &self.setup_key.options, name, None);
            let added = importer.import(input)?.state;
            if added.unit.debug.is_some() || !added.unit.assembly.is_empty() || added.stage > state.stage {
                let cause = "definitions to link can have no debug information, assembly or lowered functions";
                return Err(CompileError::at(FailureKind::Input, name, cause));
            }
            for member in merge(unit, &mut ids, &added, suffix) {
                members.push(member);
            }
        }
        for binding in members.iter_mut().flat_map(|member| &mut member.body.bindings.symbols) {
            match runtime_name(binding).map(|name| (name, ids.get(name))) {
                Some((_, Some(&id))) => *binding = Binding::Symbol(id),
                Some((name, None)) if let Some(link) = requested.get(name) => {
                    let cause = format!("it does not define `{}`", name.trim_end_matches(&link.suffix));
                    return Err(CompileError::at(FailureKind::Input, &link.definitions.name, cause));
                }
                _ => {}
            }
        }
        state.unit_address = None;
        Ok(())
    }
}

fn runtime_name(binding: &Binding) -> Option<&str> {
    if let Binding::Runtime(name) = binding { Some(name) } else { None }
}

/// Appends another unit's symbols, and gives its functions. Its declarations and its `linkonce_odr`
/// definitions join the symbols in `ids`.
fn merge(unit: &mut Unit, ids: &mut HashMap<String, SymbolId>, added: &UnitState, suffix: &str) -> Vec<Member> {
    let first_new = unit.symbols.len();
    let mut place = |symbol: &Symbol| {
        let mut symbol = symbol.clone();
        if symbol.is_defined() && symbol.traits.linkage != Linkage::LinkOnceOdr {
            symbol.name += suffix;
            (symbol.traits.linkage, symbol.traits.visibility, symbol.comdat) =
                (Linkage::Internal, Visibility::Default, None);
        }
        *ids.entry(symbol.name.clone()).or_insert_with(|| {
            unit.symbols.push(symbol);
            SymbolId(unit.symbols.len() as u32 - 1)
        })
    };
    let new_ids = Vec::from_iter(added.unit.symbols.iter().map(&mut place));
    let renumber = |id: &mut SymbolId| *id = new_ids[id.0 as usize];
    unit.symbols[first_new..].iter_mut().flat_map(|symbol| symbol.definition.named_mut()).for_each(renumber);
    for (own, more) in
        [(&mut unit.constructors, &added.unit.constructors), (&mut unit.destructors, &added.unit.destructors)]
    {
        own.extend(more.iter().cloned().map(|mut entry| {
            entry.key = None;
            renumber(&mut entry.function);
            entry
        }));
    }
    let mut members = added.graphs().to_vec();
    for member in &mut members {
        renumber(&mut member.symbol);
        member.body.bindings.symbols_mut().for_each(renumber);
    }
    members.retain(|member| member.symbol.0 as usize >= first_new);
    members
}
