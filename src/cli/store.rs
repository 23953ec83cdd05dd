//! `firn store`.

use std::path::PathBuf;

use clap::Subcommand;
use firn_schema::FORMAT_VERSION;
use firn_store::{Collection, Repair, Statistics, Store};
use indicatif::HumanBytes;
use serde_json::{Value, json};

use super::{
    Exit, exit_status,
    options::{Common, run_name},
    print::{self, count},
};

/// How many pieces of damage are listed in text.
const DAMAGE_LISTED: usize = 20;

#[derive(Subcommand)]
pub enum StoreCommand {
    /// Count what the store holds
    Stats,
    /// Check every record against its hash
    Verify {
        /// Rebuild the store from what is sound, and set the damaged files aside
        #[arg(long)]
        repair: bool,
    },
    /// Remove what no run needs, and shrink the folder
    Gc,
    /// Remove a run; `gc` then frees its space
    Forget {
        /// Its name
        run: String,
    },
    /// Write runs to one file
    Export {
        /// Their names
        #[arg(required = true, value_name = "RUN")]
        runs: Vec<String>,
        /// The file to write
        #[arg(short, long, value_name = "PACK")]
        output: PathBuf,
    },
    /// Add the runs in packs; units join a run of the same name, and never replace different ones
    Import {
        /// Files that `export` wrote
        #[arg(required = true, value_name = "PACK")]
        packs: Vec<PathBuf>,
        /// Add each pack's one run under this name
        #[arg(long, value_name = "NAME", value_parser = run_name)]
        run: Option<String>,
    },
}

impl StoreCommand {
    pub fn run(self, common: &Common) -> Exit {
        let creates = matches!(self, StoreCommand::Import { .. });
        let store = if creates { Store::open_or_create(&common.store_path())? } else { common.open_store()? };
        let mut is_sound = true;
        let (text, value) = match self {
            StoreCommand::Stats => statistics(store.session()?.statistics()?),
            StoreCommand::Verify { repair } => {
                let found = if repair { store.repair()? } else { Repair { damage: store.verify()?, set_aside: None } };
                is_sound = found.damage.is_empty();
                verdict(found)
            }
            StoreCommand::Gc => collection(store.collect_garbage()?),
            StoreCommand::Forget { run } => {
                store.session()?.forget(&run)?;
                (format!("forgot run `{run}`; `firn store gc` frees its space"), json!({"forgotten": run}))
            }
            StoreCommand::Export { runs, output } => {
                store.export(&runs, &output)?;
                (format!("wrote {} to {}", count(runs.len(), "run"), output.display()), json!({"runs": runs}))
            }
            StoreCommand::Import { packs, run } => {
                let runs =
                    packs.iter().map(|pack| store.import_as(pack, run.as_deref())).collect::<Result<Vec<_>, _>>()?;
                let runs = Vec::from_iter(std::collections::BTreeSet::from_iter(runs.concat()));
                (format!("imported {}: {}", count(runs.len(), "run"), runs.join(", ")), json!({"runs": runs}))
            }
        };
        store.release()?;
        if common.json {
            print::json(&value)?
        } else {
            print::line(text)?
        }
        exit_status(is_sound)
    }
}

fn statistics(
    Statistics { runs, units, snapshots, snapshot_bytes, results, disk_bytes }: Statistics,
) -> (String, Value) {
    let text = format!(
        "format version {FORMAT_VERSION}, {} on disk\n{} with {}\n{} of {} before compression\n{}",
        HumanBytes(disk_bytes),
        count(runs, "run"),
        count(units, "unit"),
        count(snapshots, "snapshot"),
        HumanBytes(snapshot_bytes),
        count(results, "stage result"),
    );
    let value = json!({
        "format": FORMAT_VERSION, "disk_bytes": disk_bytes, "runs": runs, "units": units,
        "snapshots": snapshots, "snapshot_bytes": snapshot_bytes, "results": results,
    });
    (text, value)
}

fn verdict(Repair { damage, set_aside }: Repair) -> (String, Value) {
    // A repair is the last time that the losses can be named, so it leaves out no run and no unit.
    let is_of_a_run = |damage: &String| damage.starts_with("run ") || damage.starts_with("unit ");
    let needed = damage.iter().rposition(is_of_a_run).filter(|_| set_aside.is_some()).map_or(0, |last| last + 1);
    let mut lines = Vec::from_iter(damage.iter().take(DAMAGE_LISTED.max(needed)).cloned());
    if damage.len() > lines.len() {
        lines.push(format!("and {} more, which --json lists", damage.len() - lines.len()));
    }
    let set_aside = set_aside.map(|path| path.display().to_string());
    lines.push(match &set_aside {
        Some(path) => format!(
            "the store was damaged, and is rebuilt without what is named above; the old files are in {path}\n\
             `firn resume` or `firn batch` computes again what a run has lost"
        ),
        None if damage.is_empty() => "the store is sound".into(),
        None => "the store is damaged; `firn store verify --repair` keeps what is sound".into(),
    });
    (lines.join("\n"), json!({"repaired": set_aside.is_some(), "set_aside": set_aside, "damage": damage}))
}

fn collection(
    Collection { bytes_before, bytes_after, snapshots_kept, snapshots_removed }: Collection,
) -> (String, Value) {
    let (removed, before, after) =
        (count(snapshots_removed, "snapshot"), HumanBytes(bytes_before), HumanBytes(bytes_after));
    let value = json!({
        "bytes_before": bytes_before, "bytes_after": bytes_after,
        "snapshots_kept": snapshots_kept, "snapshots_removed": snapshots_removed,
    });
    (format!("removed {removed} and kept {snapshots_kept}; the store went from {before} to {after}"), value)
}
