//! `firn why`.

use clap::Args;
use serde_json::json;

use super::{
    Error, Exit, exit_status,
    options::{Common, Picks, run_name},
    print,
};
use crate::{
    inspect::{Note, demangle, find_survivors, why},
    pipeline::table::Stage,
};

#[derive(Args)]
pub struct Why {
    /// The run. It has source lines if it was compiled with -g
    #[arg(value_parser = run_name, default_value = "default")]
    run: String,
    #[command(flatten)]
    picks: Picks,
    /// List only what this pass left undone, such as inline, vectorize, unroll, invariants, loads or spill
    #[arg(long, short)]
    pass: Option<String>,
    /// How many notes are printed; JSON has all
    #[arg(long, value_name = "N", default_value_t = 50)]
    top: usize,
}

impl Why {
    pub fn run(self, common: &Common) -> Exit {
        let is_known = |name: &String| Stage::ALL.into_iter().flat_map(Stage::passes).any(|pass| pass.name == name);
        if let Some(name) = self.pass.as_ref().filter(|name| !is_known(name)) {
            return Err(Error::Usage(format!("there is no pass `{name}`; `firn passes` lists them")));
        }
        let store = common.open_store()?;
        let notes = why(&store, &find_survivors(&store, &self.run, &self.picks.selection())?, self.pass.as_deref())?;
        if common.json {
            print::json(&json!({"notes": notes}))?;
            return exit_status(true);
        }
        for Note { unit, function, pass, file, line, message, .. } in notes.iter().take(self.top) {
            let place = file.as_ref().zip(*line).map_or(unit.clone(), |(file, line)| format!("{file}:{line}"));
            let function = demangle(function).unwrap_or(function.clone());
            print::line(format_args!("{place}: in {function}: {message} [{pass}]"))?;
        }
        match notes.len().checked_sub(self.top) {
            Some(more @ 1..) => print::line(format_args!("and {more} more, which --top or --json lists"))?,
            _ if notes.is_empty() => print::line("no pass has left anything undone")?,
            _ => {}
        }
        if !notes.is_empty() && notes.iter().all(|note| note.line.is_none()) {
            print::note("note: the run has no line tables; compile it with -g");
        }
        exit_status(true)
    }
}
