//! `firn blame`.

use clap::Args;
use serde_json::{Value, json};

use super::{Exit, exit_status, options::Common, print};
use crate::{
    batch::Place,
    inspect::{Blamed, Cause, Selection, blame, find},
};

/// Longer lines push their notes aside.
const WIDEST_TEXT: usize = 78;

#[derive(Args)]
pub struct Blame {
    /// The run, and the stage after which to look [default stage: optimize]
    #[arg(value_name = "RUN[@STAGE]")]
    place: Place,
    /// The function, by mangled or demangled name; * and ? are wildcards
    #[arg(long, short)]
    function: String,
    /// Look only in these units
    #[arg(long, short)]
    unit: Option<String>,
}

impl Blame {
    pub fn run(self, common: &Common) -> Exit {
        let store = common.open_store()?;
        let mut entries = Vec::new();
        for found in find(&store, &self.place, &Selection::new(self.unit.as_deref(), Some(&self.function)))? {
            let (lines, unit, stage) = (blame(&store, &found)?, &found.history.record.name, found.stage.name());
            super::show::note_other_build(&found.history);
            if common.json {
                let lines = Vec::from_iter(lines.iter().map(to_json));
                entries.push(json!({"unit": unit, "function": found.function, "stage": stage, "lines": lines}));
            } else {
                print::line(format_args!("; {unit}, after {stage}\n{}", to_text(&lines)))?;
            }
        }
        if common.json {
            print::json(&json!({"run": self.place.run, "found": entries}))?;
        }
        exit_status(true)
    }
}

fn sources(line: &Blamed) -> Vec<String> {
    line.source.iter().map(ToString::to_string).collect()
}

fn to_json(line: &Blamed) -> Value {
    let causes = line.causes.iter().map(|it| json!({"stage": it.stage.name(), "pass": it.pass, "rule": it.rule}));
    json!({"text": line.text, "source": sources(line), "causes": Vec::from_iter(causes)})
}

fn to_text(lines: &[Blamed]) -> String {
    let is_noted = |line: &&Blamed| !line.causes.is_empty() || !line.source.is_empty();
    let nodes = || lines.iter().filter(is_noted);
    let width = nodes().map(|line| line.text.chars().count()).max().unwrap_or(0).min(WIDEST_TEXT);
    let text = |line: &Blamed| {
        if !is_noted(&line) {
            return line.text.clone();
        }
        let source = if line.source.is_empty() { String::new() } else { sources(line).join(" in ") + "  " };
        format!(
            "{:width$} ; {source}{}",
            line.text,
            Vec::from_iter(line.causes.iter().map(Cause::to_string)).join(" > ")
        )
    };
    Vec::from_iter(lines.iter().map(text)).join("\n")
}
