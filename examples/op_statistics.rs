//! Counts the ops of a stored run before and after optimization, reading its snapshots in place.
//!
//! ```text
//! firn batch examples/corpus
//! cargo run --example op_statistics -- .firn default
//! ```

use std::{cmp::Reverse, collections::BTreeMap, error::Error};

use firn::{Stage, Store};

const STAGES: [Stage; 3] = [Stage::Import, Stage::Optimize, Stage::Lower];

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [store, run] = &arguments[..] else { return Err("usage: op_statistics STORE RUN".into()) };
    let store = Store::open(store)?;

    let mut counts: BTreeMap<String, [u64; STAGES.len()]> = BTreeMap::new();
    for unit in store.units(run)? {
        for (column, stage) in STAGES.into_iter().enumerate() {
            let Some(graphs) = store.graphs(run, &unit, stage)? else { break };
            for node in graphs.functions().flat_map(|function| function.nodes()) {
                counts.entry(node.op_name().into()).or_default()[column] += 1;
            }
        }
    }

    let mut rows = Vec::from_iter(counts);
    rows.sort_by_key(|&(_, counts)| Reverse(counts));
    println!("{:14}{}", "op", STAGES.map(|stage| format!("{:>10}", stage.name())).concat());
    for (op, counts) in rows {
        println!("{op:14}{}", counts.map(|count| format!("{count:10}")).concat());
    }
    Ok(())
}
