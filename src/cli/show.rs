//! `firn show`.

use clap::{Args, ValueEnum};
use firn_store::Store;
use serde::Serialize;
use serde_json::json;

use super::{Error, Exit, exit_status, options::Common, print};
use crate::{
    batch::Place,
    inspect::{Found, History, Listing, Replay, Selection, draw, find, find_units},
    pipeline::table::Stage,
};

#[derive(Args)]
pub struct Show {
    /// The run, and the stage after which to look [default stage: optimize]
    #[arg(value_name = "RUN[@STAGE]")]
    place: Place,
    /// The function, by mangled or demangled name; * and ? are wildcards
    #[arg(long, short, required_unless_present = "unit")]
    function: Option<String>,
    /// Look only in these units; without --function, print all of each
    #[arg(long, short)]
    unit: Option<String>,
    /// How to show a function
    #[arg(long, default_value = "text", requires_ifs = [("dot", "function"), ("svg", "function")])]
    format: Format,
    /// Replay the stage, and show the function after each pass that changes it
    #[arg(long, requires = "function")]
    passes: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// Scheduled blocks, or after `emit` the instructions
    Text,
    /// The whole graph, for Graphviz
    Dot,
    /// A drawing of the blocks and the control flow between them
    Svg,
}

#[derive(Serialize)]
struct Shown {
    unit: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    function: Option<String>,
    stage: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pass: Option<&'static str>,
    text: String,
    #[serde(skip)]
    title: String,
}

/// What a moment within a stage is called.
pub fn step_title(stage: Stage, pass: &str) -> String {
    if pass == "thaw" { format!("before {}", stage.name()) } else { format!("{}, after {pass}", stage.name()) }
}

/// Says what is missing from the answer about a unit that cannot be replayed.
pub fn note_other_build(history: &History) {
    if !Replay::is_possible(history) {
        print::note(format_args!(
            "note: `{}` was compiled by another build of Firn, so its stages are known but not what each pass did",
            history.record.name
        ));
    }
}

impl Show {
    pub fn run(self, common: &Common) -> Exit {
        let store = common.open_store()?;
        let shown = if self.function.is_some() { self.functions(&store)? } else { self.units(&store)? };
        if common.json {
            print::json(&json!({"run": self.place.run, "found": shown}))?;
            return exit_status(true);
        }
        if self.format == Format::Svg && shown.len() > 1 {
            let count = shown.len();
            let advice = "narrow them down with --unit and --function, or use --format dot or --json";
            return Err(Error::Usage(format!("an SVG file holds one drawing, and there are {count}; {advice}")));
        }
        for Shown { unit, title, text, .. } in &shown {
            if self.format == Format::Text {
                print::line(format_args!("; {unit}, {title}"))?;
            }
            print::line(text.trim_end())?;
        }
        exit_status(true)
    }

    fn selection(&self) -> Selection {
        Selection::new(self.unit.as_deref(), self.function.as_deref())
    }

    fn units(&self, store: &Store) -> Result<Vec<Shown>, Error> {
        let units = find_units(store, &self.place, &self.selection())?.into_iter().map(|(unit, state)| {
            let (stage, text) = (state.stage.name(), state.to_text(&unit)?);
            Ok(Shown { unit, function: None, stage, pass: None, text, title: format!("after {stage}") })
        });
        units.collect()
    }

    fn functions(&self, store: &Store) -> Result<Vec<Shown>, Error> {
        let mut shown = Vec::new();
        for Found { history, function, stage } in find(store, &self.place, &self.selection())? {
            let entry = |pass: Option<&'static str>, listing: &Listing| Shown {
                unit: history.record.name.clone(),
                function: Some(function.clone()),
                stage: stage.name(),
                pass,
                text: self.render(listing),
                title: pass.map_or(format!("after {}", stage.name()), |pass| step_title(stage, pass)),
            };
            if self.passes {
                note_other_build(&history);
                let steps = Replay::steps(store, &history, stage, &function)?;
                shown
                    .extend(steps.iter().filter_map(|step| Some(entry(Some(step.pass), &step.view.as_ref()?.listing))));
            } else {
                shown.push(entry(None, &history.view(store, stage, &function)?.listing));
            }
        }
        Ok(shown)
    }

    fn render(&self, listing: &Listing) -> String {
        match self.format {
            Format::Text => listing.to_string(),
            Format::Dot => draw::dot(listing),
            Format::Svg => draw::svg(listing),
        }
    }
}
