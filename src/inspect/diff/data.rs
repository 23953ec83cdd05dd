//! Differences in what a unit holds besides its functions' bodies.

use firn_schema::{Definition, SymbolId};

use super::{NEW, OLD, Row, rows::text_rows};
use crate::inspect::{Listing, symbols::Symbols};

/// A variable, alias or declaration that is not the same in both units.
pub struct DataChange {
    pub unit: String,
    /// Nothing stands for the unit's assembly and its lists of constructors.
    pub symbol: Option<String>,
    pub rows: Vec<Row>,
    pub(super) ids: [Option<SymbolId>; 2],
}

impl DataChange {
    /// The same snapshots gave two different objects.
    pub(super) fn of_object(unit: &str) -> DataChange {
        let why = "; the objects differ: in a file that assembly includes, in the assembler, or in their sections";
        DataChange { unit: unit.into(), symbol: None, rows: vec![Row::Added(why.into())], ids: [None, None] }
    }

    /// `added`, `removed` or `changed`.
    pub fn verb(&self) -> &'static str {
        match self.ids {
            [None, Some(_)] => "added",
            [Some(_), None] => "removed",
            _ => "changed",
        }
    }
}

pub(super) fn data_changes(unit: &str, sides: [&Symbols; 2]) -> Vec<DataChange> {
    let [old, new] = sides.map(Symbols::data);
    let pairs = old.iter().map(|(identity, &id)| [Some(id), new.get(identity).copied()]);
    let added = new.iter().filter(|(identity, _)| !old.contains_key(*identity)).map(|(_, &id)| [None, Some(id)]);
    // That a function is declared shows in its callers.
    let is_data = |side: usize, id| !matches!(sides[side].unit.symbol(id).definition, Definition::Function { .. });
    let differs = |ids: &[Option<SymbolId>; 2]| match *ids {
        [Some(old), Some(new)] => sides[OLD].definition(old) != sides[NEW].definition(new),
        [old, new] => old.is_some_and(|id| is_data(OLD, id)) || new.is_some_and(|id| is_data(NEW, id)),
    };
    let mut changed: Vec<_> = pairs.chain(added).filter(differs).collect();
    changed.extend((sides[OLD].preamble() != sides[NEW].preamble()).then_some([None, None]));
    if changed.is_empty() {
        return Vec::new();
    }
    changed.sort_by_key(|&[old, new]| (new, old));
    let texts = sides.map(Symbols::declarations);
    let change = |ids: [Option<SymbolId>; 2]| {
        let symbol = [NEW, OLD].into_iter().find_map(|side| Some(sides[side].unit.symbol(ids[side]?).name.clone()));
        let listings = [OLD, NEW].map(|side| {
            let (preamble, symbols) = &texts[side];
            Listing::of_text(if symbol.is_none() {
                preamble
            } else {
                ids[side].map_or("", |id| &symbols[id.0 as usize])
            })
        });
        let mut rows = text_rows(listings.each_ref());
        if rows.iter().all(Row::is_same) {
            rows.push(Row::Added("; a constant that it points to differs".into()));
        }
        DataChange { unit: unit.into(), symbol, rows, ids }
    };
    changed.into_iter().map(change).collect()
}
