//! Whether real code costs more in a full store than in an empty one.
//!
//! A batch takes its largest units first, so its own first and last tenths are different kinds of code. Shards are
//! alike, and here ten of them go into one store in turn.

use std::{array, collections::HashSet, path::Path};

use firn_schema::{Digest, Function, Manifest};
use firn_store::Store;

use crate::Scratch;

const SHARDS: usize = 10;

/// The imported graphs of one run.
#[derive(Default)]
struct Size {
    nodes: usize,
    /// Leaves out graphs that were met before, whose results may be reused.
    new_nodes: usize,
    new_functions: usize,
}

pub fn measure(scratch: &Scratch, folder: &Path) {
    let whole = scratch.firn("batch -j2 --store whole --json", Some(folder));
    let stored = scratch.firn("store stats --store whole --json", None).report["disk_bytes"].as_f64().unwrap() / 1e6;
    println!(
        "one batch of {} units, {} refused: {:.1} s CPU, {:.0} MB of memory, {stored:.0} MB on disk",
        whole.report["units"]["total"], whole.report["units"]["failed"], whole.cpu, whole.peak_megabytes
    );

    let mut peak = 0.0_f64;
    let mut shard = |index: usize, store: &str| {
        let cost = scratch
            .firn(&format!("batch -j1 --shard {index}/{SHARDS} --run {index} --store {store} --json"), Some(folder));
        peak = peak.max(cost.peak_megabytes);
        cost.cpu
    };
    let [times @ .., last_alone] = scratch.least::<{ SHARDS + 1 }>(|| {
        array::from_fn(|index| if index < SHARDS { shard(index, "shared") } else { shard(SHARDS - 1, "empty") })
    });

    let store = Store::open(&scratch.path().join("shared")).unwrap();
    let mut seen = HashSet::new();
    let sizes: [Size; SHARDS] = array::from_fn(|index| size(&store, &index.to_string(), &mut seen).unwrap());
    let per_node =
        |index: usize| [sizes[index].nodes, sizes[index].new_nodes].map(|nodes| 1e6 * times[index] / nodes as f64);
    println!("tenth    s CPU  new functions     nodes  new nodes   µs a node  µs a new node");
    for (index, Size { nodes, new_nodes, new_functions }) in sizes.iter().enumerate() {
        let [any, new] = per_node(index);
        println!("{:5}{:9.2}{new_functions:15}{nodes:10}{new_nodes:11}{any:12.2}{new:15.2}", index + 1, times[index]);
    }
    let [first, last] = [0, SHARDS - 1].map(per_node);
    println!("{} distinct functions, in at most {peak:.0} MB of memory", seen.len());
    println!(
        "the last tenth took {:.2}x the first's time for a node, {:.2}x for a new node",
        last[0] / first[0],
        last[1] / first[1]
    );
    println!("the last tenth took {:.2}x its time in an empty store", times[SHARDS - 1] / last_alone);
}

fn size(store: &Store, run: &str, seen: &mut HashSet<Digest>) -> firn_store::Result<Size> {
    let (session, mut size) = (store.session()?, Size::default());
    for unit in session.units(run)?.iter().filter(|unit| unit.failure.is_none()) {
        for entry in session.snapshot::<Manifest>(unit.artifacts.stages[0].manifest)?.to_record().functions {
            let nodes = session.snapshot::<Function>(entry.snapshot)?.view().node_count();
            size.nodes += nodes;
            if seen.insert(entry.snapshot) {
                size.new_nodes += nodes;
                size.new_functions += 1;
            }
        }
    }
    Ok(size)
}
