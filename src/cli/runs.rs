//! `firn runs` and `firn status`.

use std::time::{Duration, UNIX_EPOCH};

use clap::Args;
use firn_store::Store;
use indicatif::HumanDuration;
use serde_json::{Value, json};

use super::{Exit, exit_status, options::Common, print};
use crate::{
    batch::{Place, RunOverview, Summary},
    inspect::{InspectError, Selection, demangle, find_all, twins},
    pipeline::table::Stage,
};

#[derive(Args)]
pub struct Status {
    /// The run to report on
    #[arg(default_value = "default")]
    run: String,
}

impl Status {
    pub fn run(self, common: &Common) -> Exit {
        let summary = Summary::of_run(&common.open_store()?.session()?, &self.run)?;
        if common.json {
            print::json(&summary)?
        } else {
            print::summary(&summary, None)?
        }
        exit_status(summary.failures.is_empty())
    }
}

#[derive(Args)]
pub struct Runs {
    /// Tell how much of each run is the same function over again
    #[arg(long)]
    duplicates: bool,
    /// List only this run
    run: Option<String>,
}

impl Runs {
    pub fn run(self, common: &Common) -> Exit {
        let store = match common.open_store() {
            Err(firn_store::Error::NoStore(_)) if common.named_store().is_none() && self.run.is_none() => None,
            store => Some(store?),
        };
        let mut runs = store.as_ref().map_or(Ok(Vec::new()), |store| RunOverview::of_every_run(&store.session()?))?;
        if let Some((name, store)) = self.run.as_ref().zip(store.as_ref()) {
            store.session()?.run(name)?;
            runs.retain(|it| it.run.name == *name);
        }
        let count =
            |run: &RunOverview| store.as_ref().filter(|_| self.duplicates).map(|it| Duplicates::of(it, &run.run.name));
        let duplicates = runs.iter().map(|run| count(run).transpose()).collect::<Result<Vec<_>, _>>()?;
        if common.json {
            let entries = Vec::from_iter(runs.iter().zip(&duplicates).map(|(run, it)| to_json(run, it.as_ref())));
            print::json(&json!({"runs": entries}))?;
        } else if runs.is_empty() {
            print::note("there are no runs yet; `firn batch PATH` makes one");
        } else if self.duplicates {
            runs.iter().zip(duplicates.iter().flatten()).try_for_each(|(run, it)| it.print(&run.run.name))?;
        } else {
            let rows = runs.into_iter().map(|RunOverview { run, until, units, recipe }| {
                let age = UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(Duration::from_secs(run.started));
                let [total, done, failed] = [units.total, units.done, units.failed].map(|count| count.to_string());
                let started = format!("{} ago", HumanDuration(age));
                [
                    run.name,
                    total,
                    done,
                    failed,
                    until.name().into(),
                    started,
                    recipe.builds_text(),
                    recipe.options_text(),
                ]
            });
            print::line(print::table(
                ["run", ">units", ">done", ">failed", "until", "started", "build", "options"],
                rows,
            ))?;
        }
        exit_status(true)
    }
}

fn to_json(RunOverview { run, until, units, recipe }: &RunOverview, duplicates: Option<&Duplicates>) -> Value {
    let mut entry = json!({
        "run": run.name, "started": run.started, "until": until.name(), "units": units, "automatic": run.is_automatic,
        "options": recipe.options, "builds": recipe.builds,
    });
    duplicates.into_iter().for_each(|it| entry["duplicates"] = json!(it));
    entry
}

/// How much of a run repeats, as it was imported.
#[derive(Default, serde::Serialize)]
struct Duplicates {
    functions: usize,
    distinct: usize,
    nodes: usize,
    distinct_nodes: usize,
    /// The groups whose repeats have the most nodes.
    largest: Vec<Group>,
}

#[derive(serde::Serialize)]
struct Group {
    unit: String,
    function: String,
    copies: usize,
    nodes: usize,
}

impl Duplicates {
    const LISTED: usize = 5;

    fn of(store: &Store, run: &str) -> Result<Duplicates, InspectError> {
        let functions =
            match find_all(store, &Place { run: run.into(), stage: Some(Stage::Import) }, &Selection::default()) {
                Err(InspectError::NotFound(_)) => Vec::new(),
                found => found?,
            };
        let groups = twins(store, &functions)?;
        let largest = groups.iter().filter(|it| it.functions.len() > 1).take(Duplicates::LISTED).map(|it| {
            let (unit, function) = it.functions[0];
            Group { unit: unit.into(), function: function.into(), copies: it.functions.len(), nodes: it.nodes }
        });
        Ok(Duplicates {
            functions: functions.len(),
            distinct: groups.len(),
            nodes: groups.iter().map(|it| it.nodes * it.functions.len()).sum(),
            distinct_nodes: groups.iter().map(|it| it.nodes).sum(),
            largest: largest.collect(),
        })
    }

    fn print(&self, run: &str) -> std::io::Result<()> {
        let repeated = |all: usize, distinct: usize| 100.0 * (all - distinct) as f64 / all.max(1) as f64;
        print::line(format_args!(
            "{run}: {}, {} distinct; duplicates are {:.1}% of the functions and {:.1}% of the nodes",
            print::count(self.functions, "function"),
            self.distinct,
            repeated(self.functions, self.distinct),
            repeated(self.nodes, self.distinct_nodes)
        ))?;
        self.largest.iter().try_for_each(|Group { unit, function, copies, nodes }| {
            let name = demangle(function).unwrap_or(function.clone());
            print::line(format_args!("  {copies} copies of {name}, of {nodes} nodes, as in {unit}"))
        })
    }
}
