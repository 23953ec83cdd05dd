//! `firn runs` and `firn status`.

use std::time::{Duration, UNIX_EPOCH};

use clap::Args;
use indicatif::HumanDuration;
use serde_json::json;

use super::{Exit, exit_status, options::Common, print};
use crate::batch::{RunOverview, Summary};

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

pub fn list(common: &Common) -> Exit {
    let runs = match common.open_store() {
        Err(firn_store::Error::NoStore(_)) if common.named_store().is_none() => Vec::new(),
        store => RunOverview::of_every_run(&store?.session()?)?,
    };
    if common.json {
        let entry = |RunOverview { run, until, units }: &RunOverview| {
            let (name, started, automatic) = (&run.name, run.started, run.is_automatic);
            json!({"run": name, "started": started, "until": until.name(), "units": units, "automatic": automatic})
        };
        print::json(&json!({"runs": Vec::from_iter(runs.iter().map(entry))}))?;
    } else if runs.is_empty() {
        print::note("there are no runs yet; `firn batch PATH` makes one");
    } else {
        let rows = runs.into_iter().map(|RunOverview { run, until, units }| {
            let age = UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(Duration::from_secs(run.started));
            let [total, done, failed] = [units.total, units.done, units.failed].map(|count| count.to_string());
            [run.name, total, done, failed, until.name().into(), format!("{} ago", HumanDuration(age))]
        });
        print::line(print::table(["run", ">units", ">done", ">failed", "until", "started"], rows))?;
    }
    exit_status(true)
}
