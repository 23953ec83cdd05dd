//! Spreads a program over several modules, which a whole-program build must put together again.

use std::sync::Arc;

use firn_schema::{Definition, Linkage, SymbolFlags, SymbolId};

use super::{Choices, ENTRY, Verdict};
use crate::{
    pipeline::{
        Input, UnitState,
        program::{Exports, Program},
        table::Stage,
    },
    testing::OBSERVED,
};

/// The program as two to four modules. A variable is defined in one of them. A function may also be in all, as a local
/// one or as a weak one.
pub fn split(program: &UnitState, seed: u64) -> Verdict<Input> {
    let (mut choices, unit) = (Choices::new(seed), &*program.unit);
    let count = 2 + choices.below(3);
    let home_of = |id: SymbolId| {
        let is_own_label = |it: &Definition| matches!(*it, Definition::Label { function, .. } if function == id);
        let (symbol, home, is_repeated) = (unit.symbol(id), choices.below(count), choices.one_in(3));
        let has_home = match symbol.definition {
            Definition::Function { .. } => !is_repeated && !unit.symbols.iter().any(|it| is_own_label(&it.definition)),
            Definition::Variable { .. } => symbol.traits.linkage != Linkage::Private,
            _ => false,
        };
        (has_home && symbol.is_defined()).then_some(home)
    };
    let homes = Vec::from_iter(unit.symbol_ids().map(home_of));
    let module = |number: usize| {
        let mut unit = unit.clone();
        for (symbol, &home) in unit.symbols.iter_mut().zip(&homes).filter(|(symbol, _)| symbol.is_defined()) {
            match (home, &mut symbol.definition) {
                (None, _) if symbol.traits.linkage.is_local() => continue,
                (Some(home), Definition::Function { has_body, .. }) => *has_body = home == number,
                (Some(home), Definition::Variable { contents, .. }) => _ = contents.take_if(|_| home != number),
                _ => {}
            }
            symbol.traits.linkage = if home.is_some() { Linkage::External } else { Linkage::WeakOdr };
            symbol.traits.flags |= SymbolFlags::DSO_LOCAL;
        }
        let own = program.graphs().iter().filter(|member| unit.symbol(member.symbol).is_defined());
        let (name, bodies) = (format!("{number}.firn"), own.map(|it| (it.symbol, it.body.clone())).collect());
        let text = UnitState::new(Stage::Import, Arc::new(unit), bodies).to_text(&name);
        Ok((name, text.map_err(|error| error.to_string())?.into_bytes()))
    };
    let modules = (0..count).map(module).collect::<Verdict<_>>()?;
    let exports = Exports::OfSharedLibrary([ENTRY, OBSERVED].map(String::from).into());
    Ok(Program { modules, exports }.to_input("program".to_owned()))
}
