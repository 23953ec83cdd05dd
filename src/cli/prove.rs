//! `firn prove`.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use clap::Args;

use super::{
    Error, Exit, exit_status,
    options::{Common, Picks, Threads, run_name, seconds},
    print,
};
use crate::{
    inspect::{InspectError, Selection, demangle},
    testing::prove::{Claim, Open, Proofs, Prover},
};

#[derive(Args)]
pub struct Prove {
    /// The run whose stages are checked. With none, the local integer rules are proved, a plugin's too
    #[arg(value_parser = run_name)]
    run: Option<String>,
    #[command(flatten)]
    picks: Picks,
    /// Prove only this rule
    #[arg(long, conflicts_with = "run")]
    rule: Option<String>,
    /// How many generated expressions of each width are searched for instances of the rules
    #[arg(long, value_name = "N", default_value_t = 50_000, conflicts_with = "run")]
    expressions: u64,
    /// The solver's time for each query, after which its answer is unknown
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = seconds)]
    timeout: Duration,
    /// Keep each query in this folder, as SMT-LIB
    #[arg(long, value_name = "DIR")]
    smt: Option<PathBuf>,
    #[command(flatten)]
    threads: Threads,
}

impl Prove {
    pub fn run(self, common: &Common) -> Exit {
        self.smt.iter().try_for_each(std::fs::create_dir_all).map_err(InspectError::from)?;
        let prover = Prover { time: self.timeout, folder: self.smt.as_deref(), threads: self.threads.count() };
        let proofs = match &self.run {
            Some(run) => {
                let bar = print::progress_bar(0, "functions");
                prover.prove_run(&common.open_store()?, run, &self.picks.selection(), |unit, done, all| {
                    bar.set_length(all as u64);
                    bar.set_position(done as u64);
                    bar.set_message(print::harmless(unit));
                })?
            }
            None if self.picks.selection() != Selection::default() => {
                return Err(Error::Usage("--unit and --function need a run".into()));
            }
            None => prover.prove_rules(self.expressions, self.rule.as_deref())?,
        };
        if common.json {
            print::json(&proofs)?
        } else {
            self.print(&proofs)?
        }
        exit_status(proofs.refuted.is_empty())
    }

    fn print(&self, Proofs { proved, unchanged, refuted, unknown }: &Proofs) -> std::io::Result<()> {
        let total = proved + refuted.len() + unknown.len();
        let (claims, share) = if self.run.is_some() {
            ("stages of functions", format!(" ({unchanged} unchanged)"))
        } else {
            ("widths of rules", String::new())
        };
        print::line(format_args!(
            "{total} {claims}: {proved} proved{share}, {} refuted, {} unknown",
            refuted.len(),
            unknown.len()
        ))?;
        for Open { claim, reason, inputs, instance } in refuted {
            let inputs = inputs.as_deref().unwrap_or_default().join(", ");
            print::line(format_args!("\nrefuted: {}\n  for ({inputs}), {reason}", name(claim)))?;
            instance.iter().try_for_each(|[before, after]| print::line(format_args!("{before}becomes\n{after}")))?;
        }
        let mut by_reason: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        unknown.iter().for_each(|open| by_reason.entry(&open.reason).or_default().push(name(&open.claim)));
        for (reason, names) in by_reason {
            let listed = if self.run.is_some() { names.len().min(3) } else { names.len() };
            print::line(format_args!("\n{} unknown: {reason}", names.len()))?;
            let more = (listed < names.len()).then(|| format!("and {} more, which --json lists", names.len() - listed));
            names[..listed].iter().chain(&more).try_for_each(|name| print::line(format_args!("  {name}")))?;
        }
        Ok(())
    }
}

fn name(claim: &Claim) -> String {
    match claim {
        Claim::Rule { pass, rule, width } => format!("{pass}:{rule} at {width} bits"),
        Claim::Stage { unit, function, stage } => {
            format!("{stage} of {} in {unit}", demangle(function).as_ref().unwrap_or(function))
        }
    }
}
