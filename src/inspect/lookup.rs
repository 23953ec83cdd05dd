//! Finds the units and functions of a stored run that a selection names.

use std::sync::Arc;

use firn_schema::{Digest, Manifest, RunUnit, Unit, unarchive};
use firn_store::{Session, Store};
use rayon::prelude::*;

use super::{History, InspectError, Result, Selection, selection::suggestions};
use crate::{
    batch::Place,
    pipeline::{UnitState, table::Stage},
};

/// A function that a selection names.
pub struct Found {
    pub history: Arc<History>,
    pub function: String,
    pub stage: Stage,
}

/// The selected functions that the last stage of each unit still has.
pub fn find_survivors(store: &Store, run: &str, selection: &Selection) -> Result<Vec<Found>> {
    let place = &Place { run: run.into(), stage: None };
    find_with(store, place, selection, |record, _| Stage::ALL[record.artifacts.stages.len() - 1], false)
}

/// The selected functions at a place. It is an error if there are none.
pub fn find(store: &Store, place: &Place, selection: &Selection) -> Result<Vec<Found>> {
    find_with(store, place, selection, |_, stage| stage, true)
}

/// The same, but there may be none unless a function is named.
pub fn find_all(store: &Store, place: &Place, selection: &Selection) -> Result<Vec<Found>> {
    find_with(store, place, selection, |_, stage| stage, false)
}

fn find_with(
    store: &Store,
    place: &Place,
    selection: &Selection,
    stage_of: fn(&RunUnit, Stage) -> Stage,
    needs_one: bool,
) -> Result<Vec<Found>> {
    let units = selected_units(store, place, selection)?;
    let reached = units.last().map_or(Stage::Import, |(record, stage)| stage_of(record, *stage));
    let imported = Vec::from_iter(units.iter().map(|(record, _)| record.artifacts.stages[0].manifest));
    let in_unit = |(record, stage): (RunUnit, Stage)| {
        // Most units of a large run do not have the function, and that shows without reading their other stages.
        // Functions without a name are told apart by numbers that only a history has.
        let (stage, is_wanted) =
            (stage_of(&record, stage), |name: &str| name.is_empty() || selection.has_function(name));
        if !any_function(&store.session()?, record.artifacts.stages[stage as usize].manifest, is_wanted)? {
            return Ok(Vec::new());
        }
        let history = Arc::new(History::load(store, record)?);
        let names = history.layers()[stage as usize].functions.keys().filter(|name| selection.has_function(name));
        Ok(names.map(|name| Found { history: history.clone(), function: name.clone(), stage }).collect())
    };
    // Starting threads would take longer than one unit does.
    let found: Result<Vec<_>> = if units.len() > 1 {
        units.into_par_iter().map(in_unit).collect()
    } else {
        units.into_iter().map(in_unit).collect()
    };
    let (found, session) = (Vec::from_iter(found?.into_iter().flatten()), store.session()?);
    if !found.is_empty() || !needs_one && selection.function().is_none() {
        return Ok(found);
    }
    let mut known = Vec::new();
    for manifest in imported {
        any_function(&session, manifest, |name| {
            known.push(name.to_owned());
            false
        })?;
    }
    let names = || known.iter().map(String::as_str);
    let name = selection.function().unwrap_or("*");
    let missing = if names().any(|known| selection.has_function(known)) {
        format!("no function `{name}` after {}: it was inlined or unused; try `{}@import`", reached.name(), place.run)
    } else {
        format!("no function `{name}`{}", suggestions(name, names()))
    };
    Err(InspectError::NotFound(format!("run `{}` has {missing}", place.run)))
}

/// Whether the name of one of a manifest's functions passes a test. The records are read in place.
fn any_function(session: &Session, manifest: Digest, test: impl FnMut(&str) -> bool) -> Result<bool> {
    let manifest = session.snapshot::<Manifest>(manifest)?;
    let unit = session.snapshot::<Unit>(unarchive(&manifest.view().unit))?;
    let symbols = &unit.view().symbols;
    let functions = manifest.view().functions.iter().filter_map(|it| symbols.get(it.symbol.0.to_native() as usize));
    Ok(functions.map(|symbol| symbol.name.as_str()).any(test))
}

/// The selected units at a place, each with its name. It is an error if there are none.
pub fn find_units(store: &Store, place: &Place, selection: &Selection) -> Result<Vec<(String, UnitState)>> {
    let load = |(record, stage): (RunUnit, Stage)| {
        let manifest = record.artifacts.stages[stage as usize].manifest;
        Ok((record.name, UnitState::load(&store.session()?, stage, manifest, |_, _| true)?))
    };
    selected_units(store, place, selection)?.into_iter().map(load).collect()
}

/// At least one unit, each with the stage that the place means for it.
fn selected_units(store: &Store, place: &Place, selection: &Selection) -> Result<Vec<(RunUnit, Stage)>> {
    let session = store.session()?;
    // A unit that is named in full is found without reading the others.
    let named = selection.unit().filter(|name| !name.contains(['*', '?'])).map(|name| session.unit(&place.run, name));
    let records = named.transpose()?.flatten().map_or_else(|| place.units(&session), |unit| Ok(vec![unit]))?;
    check_unit(selection, &format!("run `{}` has", place.run), &records)?;
    let selected = records.into_iter().filter(|record| selection.has_unit(&record.name));
    let units = Vec::from_iter(selected.filter_map(|record| place.stage_in(&record).map(|stage| (record, stage))));
    if units.is_empty() {
        let stage = place.stage.unwrap_or(Stage::Import).name();
        return Err(InspectError::NotFound(format!("run `{}` has no unit that got through {stage}", place.run)));
    }
    Ok(units)
}

/// Refuses a selection that names none of these units.
pub(super) fn check_unit<'a>(
    selection: &Selection,
    subject: &str,
    records: impl IntoIterator<Item = &'a RunUnit> + Clone,
) -> Result<()> {
    let names = || records.clone().into_iter().map(|record| record.name.as_str());
    match selection.unit().filter(|_| !names().any(|name| selection.has_unit(name))) {
        Some(name) => Err(InspectError::NotFound(format!("{subject} no unit `{name}`{}", suggestions(name, names())))),
        None => Ok(()),
    }
}
