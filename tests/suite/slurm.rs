//! `batch --slurm` against real Slurm: two nodes in namespaces of the test's own, which `tests/slurm` sets up.

use serde_json::json;

use crate::{
    corpus::{computed, distinct_functions, examples, skip},
    support::{assert_contains, repository, text},
};

/// One shard hangs in its front end on its last unit. It is then killed and requeued.
const SCENARIO: &str = r#"
mkfifo gate
printf '#!/bin/sh\nif mkdir "%s/hung" 2>/dev/null; then echo $SLURM_JOB_ID >"%s/gate"; sleep 600; fi\nexec "%s" "$@"\n' \
    "$PWD" "$PWD" "$(cat clang)" >slow-clang
chmod +x slow-clang
FIRN_CLANG=$PWD/slow-clang firn batch corpus -j1 --slurm 2 --out merged --json -- --comment=passed-through >summary &
batch=$!
job=$(timeout 120 cat gate)
scontrol show job "$job" >job
scontrol requeue "$job"
# Slurm would hold a requeued job back for two minutes.
while kill -0 $batch 2>/dev/null; do scontrol update job="$job" StartTime=now 2>/dev/null || true; sleep 1; done
wait $batch
"#;

#[test]
fn a_job_array_with_a_requeued_shard_gives_the_objects_of_a_local_run() {
    let scratch = examples();
    let cluster = repository("tests/slurm");
    let probe = scratch.shell(&format!("'{}' --check", cluster.display()));
    if !probe.status.success() {
        return skip(&text(&probe.stderr));
    }
    (0..4).for_each(|seed| scratch.write(&format!("corpus/{seed}.ll"), distinct_functions(seed, 4)));
    scratch.write("corpus/last.c", "int last(void) { return 1; }\n");
    scratch.write("clang", firn::internals::pipeline::Clang::find().unwrap().program().as_os_str().as_encoded_bytes());
    scratch.write("scenario", SCENARIO);
    scratch.run(&format!("'{}' timeout 240 sh -e scenario", cluster.display()));

    assert_contains(&scratch.read("job"), "Comment=passed-through");
    assert_eq!(scratch.json("cat summary")["units"]["done"], 10);
    // The shards' results serve a local batch, down to single functions.
    scratch.write("edited/0.ll", distinct_functions(0, 5));
    assert_eq!(computed(&scratch.json("firn batch edited --run edited --json")), [1; 8]);
    assert_eq!(computed(&scratch.json("firn batch corpus --run again --json")), [0; 8]);
    scratch.run("firn batch corpus --run local --store local --out local.out; firn store verify");
    assert_eq!(scratch.files("merged"), scratch.files("local.out"));
    assert_eq!(computed(&scratch.json("firn resume default --json")), [0; 8]);

    scratch.run("firn store export local --store local -o local.pack; firn store import local.pack");
    let difference = scratch.json("firn diff default local --json");
    assert!(["changed", "added", "removed"].iter().all(|key| difference[key] == json!([])), "{difference}");
}

#[test]
fn a_machine_without_slurm_is_told_so() {
    let scratch = examples();
    let message = scratch.fail(1, "firn=$(command -v firn); PATH=/nowhere $firn batch corpus --slurm 2");
    assert_contains(&message, "cannot run `sbatch`");
}
