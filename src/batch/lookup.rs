//! Finding units and functions in a stored run.

use std::str::FromStr;

use firn_schema::{RunUnit, SymbolId, Unit};
use firn_store::{Session, Store};

use super::BatchError;
use crate::pipeline::{UnitState, table::Stage};

/// `RUN` or `RUN@STAGE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub run: String,
    pub stage: Option<Stage>,
}

impl FromStr for Place {
    type Err = String;

    fn from_str(text: &str) -> Result<Place, String> {
        let Some((run, stage)) = text.split_once('@') else { return Ok(Place { run: text.into(), stage: None }) };
        Ok(Place { run: run.into(), stage: Some(stage.parse()?) })
    }
}

impl Place {
    /// The run's units, by name.
    pub fn units(&self, session: &Session) -> firn_store::Result<Vec<RunUnit>> {
        let counted = session.run(&self.run)?.units as usize;
        let units = session.units(&self.run)?;
        if units.len() < counted {
            return Err(firn_store::Error::Damaged(format!(
                "run `{}` has lost {} units",
                self.run,
                counted - units.len()
            )));
        }
        Ok(units)
    }

    /// The stage that is meant in this unit, if it got there. With none named, that is `optimize` or its last before that.
    pub fn stage_in(&self, unit: &RunUnit) -> Option<Stage> {
        let last = *Stage::ALL.get(unit.artifacts.stages.len().checked_sub(1)?)?;
        self.stage.map_or(Some(last.min(Stage::Optimize)), |stage| (stage <= last).then_some(stage))
    }
}

/// Each unit that has something to show, by name, with only the function of this name if one is given.
pub fn find_functions(
    store: &Store,
    place: &Place,
    unit: Option<&str>,
    function: Option<&str>,
) -> Result<Vec<(String, UnitState)>, BatchError> {
    let missing = |what: String| Err(BatchError::NotFound(format!("run `{}` has {what}", place.run)));
    let mut units = place.units(&store.session()?)?;
    units.retain(|it| unit.is_none_or(|name| it.name == name));
    if let Some(name) = unit.filter(|_| units.is_empty()) {
        return missing(format!("no unit `{name}`"));
    }
    let wanted = |unit: &Unit, id: SymbolId| function.is_none_or(|name| unit.symbol(id).name == name);
    let (mut reached, mut found) = (None, Vec::new());
    for (unit, stage) in units.iter().filter_map(|unit| Some((unit, place.stage_in(unit)?))) {
        let state = UnitState::load(&store.session()?, stage, unit.artifacts.stages[stage as usize].manifest, wanted)?;
        reached = Some(stage);
        if function.is_none() || !state.graphs().is_empty() || !state.code().is_empty() {
            found.push((unit.name.clone(), state));
        }
    }
    match (reached, function) {
        _ if !found.is_empty() => Ok(found),
        (Some(stage), Some(name)) if stage >= Stage::Optimize => missing(format!(
            "no function `{name}` after {}; one that was inlined or unused is still at `import`",
            stage.name()
        )),
        (Some(stage), Some(name)) => missing(format!("no function `{name}` after {}", stage.name())),
        _ => missing(format!("no unit that got through {}", place.stage.unwrap_or(Stage::Import).name())),
    }
}
