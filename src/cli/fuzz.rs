//! `firn fuzz`.

use std::{path::PathBuf, time::Duration};

use clap::Args;

use super::{
    Exit, exit_status,
    options::{Common, Threads, run_name, seconds},
    print, signals,
};
use crate::testing::fuzz::{Campaign, Corpus, Finding};

#[derive(Args)]
pub struct Fuzz {
    /// A run whose functions are mutated too
    #[arg(value_parser = run_name)]
    run: Option<String>,
    /// How long to search. A reduction that is under way may take 15 seconds more
    #[arg(long, value_name = "N", default_value = "60", value_parser = seconds)]
    seconds: Duration,
    /// Stop sooner, once the seed has had this many rounds of programs
    #[arg(long, value_name = "N")]
    rounds: Option<u64>,
    /// Decides which programs are tried [default: the folder's last, or 0]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// Where findings are saved as file tests. With the same folder and seed, a later search goes on from this one
    #[arg(long, short, value_name = "DIR", default_value = "firn-fuzz")]
    out: PathBuf,
    #[command(flatten)]
    threads: Threads,
}

impl Fuzz {
    pub fn run(self, common: &Common) -> Exit {
        let store = self.run.as_ref().map(|_| common.open_store()).transpose()?;
        let corpus =
            store.as_ref().zip(self.run.as_ref()).map(|(store, run)| Corpus::of_run(store, run)).transpose()?;
        let campaign = Campaign {
            seed: self.seed,
            time: self.seconds,
            rounds: self.rounds,
            threads: self.threads.count(),
            folder: &self.out,
            corpus: corpus.as_ref(),
            interrupted: &signals::catch("interrupted; the same command goes on from here".into()),
            announce: &|finding| print::note(format_args!("found a fault in {}", culprit(finding))),
        };
        let results = campaign.run()?;
        if common.json {
            print::json(&results)?;
            return exit_status(results.findings.is_empty());
        }
        let mutations = self.run.map(|run| format!(" ({} from run `{run}`)", results.mutations)).unwrap_or_default();
        let (programs, findings) =
            (print::count(results.programs, "program"), print::count(results.findings.len(), "finding"));
        print::line(format_args!("{programs}{mutations}, {findings}"))?;
        for finding in &results.findings {
            let Finding { file, message, nodes, count, .. } = finding;
            let (times, message) = (print::count(count, "time"), message.lines().next().unwrap_or_default());
            print::line(format_args!(
                "\n{}, {times}\n  {message}\n  {}, of {nodes} nodes",
                culprit(finding),
                file.display()
            ))?;
        }
        exit_status(results.findings.is_empty())
    }
}

fn culprit(Finding { pass, rule, .. }: &Finding) -> String {
    if rule.is_empty() { pass.clone() } else { format!("{pass}:{rule}") }
}
