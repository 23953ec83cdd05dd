//! `firn show`.

use clap::{Args, ValueEnum};
use serde_json::json;

use super::{Error, Exit, exit_status, options::Common, print};
use crate::batch::{Place, find_functions};

#[derive(Args)]
pub struct Show {
    /// The run, and the stage after which to look [default stage: optimize]
    #[arg(value_name = "RUN[@STAGE]")]
    place: Place,
    /// The function's name in the object file
    #[arg(long, short, required_unless_present = "unit")]
    function: Option<String>,
    /// Look only in this unit; without --function, print all of it
    #[arg(long, short)]
    unit: Option<String>,
    #[arg(long, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// Scheduled blocks, or after `emit` the instructions
    Text,
}

impl Show {
    pub fn run(self, common: &Common) -> Exit {
        let states =
            find_functions(&common.open_store()?, &self.place, self.unit.as_deref(), self.function.as_deref())?;
        let texts = states.iter().map(|(unit, state)| {
            let text = match self.format {
                Format::Text if self.function.is_some() => state.functions_to_text(),
                Format::Text => state.to_text(unit)?,
            };
            Ok::<_, Error>((unit, state.stage.name(), text))
        });
        let texts = texts.collect::<Result<Vec<_>, _>>()?;
        if common.json {
            let found = texts.iter().map(|(unit, stage, text)| json!({"unit": unit, "stage": stage, "text": text}));
            print::json(&json!({"run": self.place.run, "found": Vec::from_iter(found)}))?;
        } else {
            texts.iter().try_for_each(|(unit, stage, text)| {
                print::line(format_args!("; {unit}, after {stage}\n{}", text.trim_end()))
            })?;
        }
        exit_status(true)
    }
}
