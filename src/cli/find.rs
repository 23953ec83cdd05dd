//! `firn find`.

use std::cmp::Reverse;

use clap::Args;
use serde_json::json;

use super::{
    Error, Exit, exit_status,
    options::{Common, Picks},
    print,
};
use crate::{
    batch::Place,
    inspect::{Match, demangle, find_all, search},
    ir::text::Pattern,
    pipeline::Options,
};

const EXAMPLES: usize = 3;

#[derive(Args)]
pub struct Find {
    /// The run, and the stage after which to look [default stage: optimize]
    #[arg(value_name = "RUN[@STAGE]")]
    place: Place,
    /// Ops as .firn text spells them, with their operands. A name is the same value wherever it stands, and _ is any
    pattern: String,
    #[command(flatten)]
    picks: Picks,
    /// How many functions are listed; JSON has all
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
}

impl Find {
    pub fn run(self, common: &Common) -> Exit {
        let pattern = Pattern::parse(&self.pattern, &Options::at_level(0).setup().registry()).map_err(|error| {
            let column = self.pattern[..error.span.start].chars().count() + 1;
            Error::Usage(format!("in the pattern, at column {column}: {error}"))
        })?;
        let store = common.open_store()?;
        let functions = find_all(&store, &self.place, &self.picks.selection())?;
        let matches = search(&store, &functions, &pattern)?;
        let total: usize = matches.iter().map(|it| it.count).sum();
        if common.json {
            print::json(&json!({"matches": matches, "total": total, "functions": functions.len()}))?;
            return exit_status(true);
        }
        let (places, searched) = (print::count(total, "place"), print::count(functions.len(), "function"));
        print::line(format_args!("{places} in {} of {searched}", matches.len()))?;
        let name = |it: &Match| demangle(it.function).unwrap_or(it.function.into());
        let mut by_count = Vec::from_iter(&matches);
        by_count.sort_by_key(|it| Reverse(it.count));
        let rows = by_count.iter().take(self.top).map(|it| [it.count.to_string(), name(it), it.unit.into()]);
        if !matches.is_empty() {
            print::line(format_args!("\n{}", print::table([">count", "function", "unit"], rows)))?;
        }
        if matches.len() > self.top {
            print::line(format_args!("and {} more, which --top or --json lists", matches.len() - self.top))?;
        }
        for smallest in matches.iter().take(EXAMPLES) {
            let place = smallest.places.first().map_or(smallest.unit.into(), ToString::to_string);
            print::line(format_args!("\n{} in {place}, of {} nodes", name(smallest), smallest.nodes))?;
            smallest.example(&store, &pattern)?.iter().try_for_each(print::line)?;
        }
        exit_status(true)
    }
}
