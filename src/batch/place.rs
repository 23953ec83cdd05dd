//! A stored run, perhaps at one stage.

use std::str::FromStr;

use firn_schema::RunUnit;
use firn_store::Session;

use crate::pipeline::table::Stage;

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
        session.run(&self.run)?;
        session.units(&self.run)
    }

    /// The stage that is meant in this unit, if it got there. With none named, that is `optimize` or its last before that.
    pub fn stage_in(&self, unit: &RunUnit) -> Option<Stage> {
        let last = *Stage::ALL.get(unit.artifacts.stages.len().checked_sub(1)?)?;
        self.stage.map_or(Some(last.min(Stage::Optimize)), |stage| (stage <= last).then_some(stage))
    }
}
