//! Checks where aliases and ifuncs lead, and keeps their chains short for all who follow them later.

use firn_schema::{Definition, SymbolId, Unit};

use super::symbols::{BadSymbol, is_defined};

/// An alias that is further than this from its definition names that directly.
const MOST_LINKS: u32 = 16;

/// The first symbol on a chain that is no alias.
#[derive(Clone, Copy)]
struct End {
    symbol: SymbolId,
    offset: i64,
    links: u32,
}

pub fn resolve_aliases(unit: &mut Unit) -> Result<(), BadSymbol> {
    let (mut ends, mut chain) = (vec![None; unit.symbols.len()], Vec::new());
    for id in (0..unit.symbols.len() as u32).map(SymbolId) {
        let (mut current, is_ifunc) = match unit.symbol(id).definition {
            Definition::Alias { .. } => (id, false),
            Definition::Ifunc { resolver } => (resolver, true),
            _ => continue,
        };
        // A chain that is longer than the list of symbols is a cycle.
        while let Definition::Alias { target, offset } = unit.symbol(current).definition
            && ends[current.0 as usize].is_none()
            && chain.len() <= unit.symbols.len()
        {
            chain.push((std::mem::replace(&mut current, target), offset));
        }
        let mut end = ends[current.0 as usize].unwrap_or(End { symbol: current, offset: 0, links: 0 });
        let found = unit.symbol(end.symbol);
        if !is_defined(found) || matches!(found.definition, Definition::Alias { .. }) {
            return Err((id, "an alias or ifunc must lead to a definition in this file"));
        } else if is_ifunc && matches!(found.definition, Definition::Ifunc { .. }) {
            return Err((id, "an ifunc's resolver must be a function, not another ifunc"));
        }
        for (alias, offset) in chain.drain(..).rev() {
            end = End { offset: end.offset.wrapping_add(offset), links: end.links + 1, ..end };
            ends[alias.0 as usize] = Some(end);
            if end.links > MOST_LINKS {
                unit.symbols[alias.0 as usize].definition =
                    Definition::Alias { target: end.symbol, offset: end.offset };
            }
        }
    }
    Ok(())
}
