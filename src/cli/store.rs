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

/// With less, the store would collect its garbage at every command.
const SMALLEST_LIMIT: u64 = 1 << 20;

#[derive(Subcommand)]
pub enum StoreCommand {
    /// Count what the store holds
    Stats,
    /// Check every record against its hash
    Verify {
        /// Keep what is sound, and set the damaged files aside
        #[arg(long)]
        repair: bool,
    },
    /// Remove what no run needs, and shrink the folder
    Gc {
        /// Remove only enough to get below this size, such as 500M: the least recently used results, then automatic runs
        #[arg(long, value_name = "SIZE", value_parser = size)]
        max_size: Option<u64>,
    },
    /// Show or set the size that the store keeps to by itself
    Limit {
        /// A size such as 10G, or `none`
        #[arg(value_parser = limit)]
        size: Option<Limit>,
    },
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

#[derive(Clone, Copy)]
pub struct Limit(Option<u64>);

impl StoreCommand {
    pub fn run(self, common: &Common) -> Exit {
        let (path, mut is_success) = (&common.store_path(), true);
        let (text, value) = match self {
            StoreCommand::Stats => statistics(Store::open(path)?.session()?.statistics()?),
            StoreCommand::Verify { repair } => {
                let found = if repair {
                    Store::repair(path)?
                } else {
                    Repair { damage: Store::verify(path)?, set_aside: None }
                };
                is_success = found.damage.is_empty();
                verdict(found)
            }
            StoreCommand::Gc { max_size } => collection(Store::open(path)?.collect_garbage(max_size)?, max_size),
            StoreCommand::Limit { size: None } => describe_limit(Store::open(path)?.limit()?),
            StoreCommand::Limit { size: Some(Limit(size)) } => {
                let store = Store::open_or_create(path)?;
                store.set_limit(size).and_then(|()| store.sync())?;
                describe_limit(size)
            }
            StoreCommand::Forget { run } => {
                let store = Store::open(path)?;
                store.session()?.forget(&run).and_then(|()| store.flush())?;
                (format!("forgot run `{run}`; `firn store gc` frees its space"), json!({"forgotten": run}))
            }
            StoreCommand::Export { runs, output } => {
                Store::open(path)?.export(&runs, &output)?;
                (format!("wrote {} to {}", count(runs.len(), "run"), output.display()), json!({"runs": runs}))
            }
            StoreCommand::Import { packs, run } => {
                let store = Store::open_or_create(path)?;
                let runs =
                    packs.iter().map(|pack| store.import_as(pack, run.as_deref())).collect::<Result<Vec<_>, _>>()?;
                store.sync()?;
                let runs = Vec::from_iter(std::collections::BTreeSet::from_iter(runs.concat()));
                (format!("imported {}: {}", count(runs.len(), "run"), runs.join(", ")), json!({"runs": runs}))
            }
        };
        if common.json {
            print::json(&value)?
        } else {
            print::line(text)?
        }
        exit_status(is_success)
    }
}

/// Reads a size as `du` and `truncate` spell them: K, M, G and T, alone or with `iB`, are powers of 1024, and with `B` of
/// 1000.
fn size(text: &str) -> Result<u64, &'static str> {
    const EXPECTED: &str = "expected a size such as 800M, 1.5G or 10GB";
    let (number, unit) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len()));
    let unit = unit.to_ascii_lowercase();
    let factor = match unit.split_at_checked(1) {
        None | Some(("b", "")) => 1.0,
        Some((prefix, suffix @ ("" | "ib" | "b"))) => {
            let base: f64 = if suffix == "b" { 1000.0 } else { 1024.0 };
            base.powi("kmgt".find(prefix).ok_or(EXPECTED)? as i32 + 1)
        }
        Some(_) => return Err(EXPECTED),
    };
    number.trim().parse::<f64>().ok().filter(|&number| number >= 0.0).map(|it| (it * factor) as u64).ok_or(EXPECTED)
}

fn limit(text: &str) -> Result<Limit, &'static str> {
    match (text != "none").then(|| size(text)).transpose()? {
        Some(..SMALLEST_LIMIT) => Err("a limit is at least 1M; `none` lifts it"),
        size => Ok(Limit(size)),
    }
}

fn describe_limit(limit: Option<u64>) -> (String, Value) {
    let text = limit.map_or("the store has no limit".into(), |it| format!("the store keeps to {}", HumanBytes(it)));
    (text, json!({"limit": limit}))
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
            "the store was damaged, and no longer has what is named above; the damaged files are in {path}\n\
             `firn resume` or `firn batch` computes again what a run has lost"
        ),
        None if damage.is_empty() => "the store is sound".into(),
        None => "the store is damaged; `firn store verify --repair` keeps what is sound".into(),
    });
    (lines.join("\n"), json!({"repaired": set_aside.is_some(), "set_aside": set_aside, "damage": damage}))
}

fn collection(collection: Collection, max_size: Option<u64>) -> (String, Value) {
    let Collection {
        bytes_before, bytes_after, snapshots_kept, snapshots_removed, dropped_runs, damaged_segments, ..
    } = collection;
    if damaged_segments > 0 {
        let files = count(damaged_segments, "damaged file");
        print::note(format_args!("note: {files} stayed untouched; run `firn store verify --repair`"));
    } else if max_size.is_some_and(|size| bytes_after > size) {
        print::note("note: the store is still larger, since a run that is named or in use stays until it is forgotten");
    }
    let (removed, before, after) =
        (count(snapshots_removed, "snapshot"), HumanBytes(bytes_before), HumanBytes(bytes_after));
    let mut lines = Vec::from_iter(dropped_runs.iter().map(|run| format!("dropped the automatic run `{run}`")));
    lines.push(format!("removed {removed} and kept {snapshots_kept}; the store went from {before} to {after}"));
    let value = json!({
        "bytes_before": bytes_before, "bytes_after": bytes_after,
        "snapshots_kept": snapshots_kept, "snapshots_removed": snapshots_removed, "dropped_runs": dropped_runs,
    });
    (lines.join("\n"), value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_du_spells_them() {
        let sizes = ["0", "12", "12B", "2k", "1.5G", "3 MiB", "10GB"].map(|text| size(text).unwrap());
        assert_eq!(sizes, [0, 12, 12, 2048, 3 << 29, 3 << 20, 10_000_000_000]);
        assert!(["", "G", "-1M", "1X", "1Gx", "nan", "1e3", "1é"].iter().all(|text| size(text).is_err()));
    }
}
