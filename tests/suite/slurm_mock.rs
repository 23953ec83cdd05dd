//! `batch --slurm` against scripts that stand in for Slurm's commands, which can stage what a real cluster rarely does.

use crate::support::{Scratch, assert_contains};

/// The n-th submission runs the n-th line of `jobs`, in which `task I` is one shard.
const SBATCH: &str = r#"#!/bin/sh
for script; do :; done
task() { SLURM_ARRAY_TASK_ID=$1 sh "$script"; }
job=$(head -n 1 jobs); sed -i 1d jobs
eval "$job" >>log 2>&1
cat answer
"#;

const BATCH: &str = "PATH=$PWD/bin:$PATH firn batch src --out out --slurm 2 -j1";

fn cluster() -> Scratch {
    let unit = |name| {
        let blob = format!(r#"__asm__(".data\n{name}_blob: .incbin \"blob\"\n.text");"#);
        format!("#include \"value.h\"\n{blob}\nint {name}(void) {{ return VALUE; }}\n")
    };
    let scratch = Scratch::with(&[
        ("bin/sbatch", SBATCH),
        ("bin/squeue", "#!/bin/sh\n"),
        ("bin/scancel", "#!/bin/sh\necho \"$@\" >cancelled\n"),
        ("answer", "7\n"),
        ("blob", "old"),
        ("src/value.h", "#define VALUE 1\n"),
        ("src/a.c", &unit("a")),
        ("src/b.c", &unit("b")),
    ]);
    scratch.run("chmod +x bin/*");
    scratch
}

const EDITS: [&str; 2] = ["echo '#define VALUE 2' >src/value.h", "echo new >blob"];

#[track_caller]
fn assert_fresh(scratch: &Scratch) {
    scratch.run("firn batch src --store fresh --out fresh.out; firn store verify");
    assert_eq!(scratch.files("out"), scratch.files("fresh.out"));
    assert_eq!(scratch.read("jobs"), "");
}

#[test]
fn a_repeated_job_keeps_finished_units_only_if_nothing_changed() {
    for (edit, second_job) in [("true", "task 2"), (EDITS[0], "task 1; task 2"), (EDITS[1], "task 1; task 2")] {
        let scratch = cluster();
        scratch.write("jobs", format!("task 1\n{second_job}\n"));
        assert_contains(&scratch.fail(1, BATCH), "1 units to do");
        scratch.run(&format!("{edit}; {BATCH}"));
        assert_fresh(&scratch);
    }
}

#[test]
fn units_from_before_an_edit_and_a_requeue_are_done_again() {
    for edit in EDITS {
        let scratch = cluster();
        scratch.write("jobs", format!("task 1; {edit}; task 1; task 2\ntask 1; task 2\n"));
        scratch.run(BATCH);
        assert_fresh(&scratch);
    }
}

#[test]
fn a_job_on_another_cluster_is_followed_and_cancelled_there() {
    let scratch = cluster();
    scratch.write("answer", "7;other\n");
    scratch.write("jobs", "true\n");
    scratch.write("bin/squeue", "#!/bin/sh\necho \"$@\" >asked; kill -INT $PPID; echo 'CLUSTER: other'; echo 7\n");
    scratch.fail(130, BATCH);
    assert_contains(&scratch.read("asked"), "--clusters=other ");
    assert_eq!(scratch.read("cancelled"), "--clusters=other 7\n");
}

#[test]
fn a_second_job_computes_only_what_has_changed() {
    let scratch = cluster();
    scratch.write("jobs", "task 1; task 2\n".repeat(3));
    let emitted = |options| scratch.json(&format!("{BATCH} {options} --json"))["stages"]["emit"]["computed"].clone();
    assert_eq!(emitted(""), 2);
    scratch.run("echo 'int added(int x) { return x * x; }' >>src/a.c");
    assert_eq!(emitted(""), 1);
    assert_eq!(emitted("--run other"), 0);
    assert_fresh(&scratch);
    assert!(!scratch.path(".firn-slurm").exists());
}
