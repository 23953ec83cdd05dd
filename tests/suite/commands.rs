//! The command line: what it prints, and its exit statuses.

use crate::{
    corpus::{STAGES, computed, examples},
    support::{Scratch, assert_contains},
};

#[test]
fn compile_reads_standard_input_and_uses_no_store_unless_named() {
    let scratch = examples();
    scratch.run("firn compile corpus/queens.ll; firn compile - -o - <corpus/queens.ll >piped.o; cmp queens.o piped.o");
    assert!(!scratch.path(".firn").exists());
    scratch.run("FIRN_STORE=named firn compile corpus/queens.ll -o stored.o; cmp queens.o stored.o");
    assert_eq!(scratch.json("firn status compile --store named --json")["units"]["done"], 1);
}

#[test]
fn compile_prints_assembly_and_ir() {
    let scratch = examples();
    let output = scratch.run("firn compile corpus/queens.ll --emit asm >queens.s; cc queens.s && ./a.out");
    assert_contains(&output, "8 queens: 92");
    assert_contains(&scratch.run("firn compile corpus/queens.ll --until simplify"), "stage simplify");
}

#[test]
fn printed_ir_compiles_from_every_stage() {
    let scratch = examples();
    for stage in &STAGES[..7] {
        scratch.run(&format!("firn compile corpus/queens.ll --until {stage} -o {stage}.firn"));
        scratch
            .run(&format!("firn compile {stage}.firn; firn batch {stage}.firn --out out; cmp {stage}.o out/{stage}.o"));
        assert_contains(&scratch.run(&format!("cc {stage}.o && ./a.out")), "8 queens: 92");
    }
}

#[test]
fn instruments_report_on_standard_error_and_change_nothing() {
    let scratch = examples();
    let notes = scratch.run("firn compile corpus/sieve.ll --trace --stats --time-passes --verify -o noted.o 2>&1");
    ["simplify main in corpus/sieve.ll", "rule", "share"].into_iter().for_each(|part| assert_contains(&notes, part));
    scratch.run("firn compile corpus/sieve.ll; cmp sieve.o noted.o");
}

#[test]
fn wrong_usage_is_status_2_and_bad_input_is_status_1() {
    let scratch = examples();
    let compile = |status, arguments: &str| scratch.fail(status, &format!("firn compile corpus/sieve.ll {arguments}"));
    assert_contains(&compile(2, "--disable nothing"), "no pass or rule named `nothing`");
    assert_contains(&compile(2, "--set inline"), "PASS.OPTION=NUMBER");
    assert_contains(&compile(2, "--until parse"), "the stages are import, simplify");
    assert_contains(&compile(2, "--until lower --emit obj"), "no machine code");
    assert_contains(&compile(2, "-o corpus/sieve.ll"), "would overwrite the input");
    assert_contains(&compile(1, "-o missing/sieve.o"), "cannot write");
    assert_contains(&scratch.fail(1, "firn compile absent.ll"), "absent.ll: cannot read");
    assert_contains(&scratch.fail(1, "firn status default"), "there is no store at .firn");
    assert_contains(&scratch.fail(1, "firn batch corpus --store corpus"), "not a Firn store");
}

#[test]
fn show_prints_a_function_at_every_stage() {
    let scratch = examples();
    scratch.run("firn batch corpus --run base; rm -r corpus");
    for stage in STAGES {
        let shown = scratch.run(&format!("firn show base@{stage} --function queens"));
        assert_contains(&shown, &format!("; queens.ll, after {stage}"));
        assert_contains(&shown, "place");
    }
    assert_eq!(scratch.json("firn show base --function main --json")["found"].as_array().unwrap().len(), 5);
    assert_contains(&scratch.run("firn show base@import --unit sieve.ll"), "composite");
    assert_contains(&scratch.run("firn show base@import --unit 'sie*'"), "composite");
    assert_contains(&scratch.fail(1, "firn show base --unit seive.ll"), "did you mean `sieve.ll`");
    assert_contains(&scratch.fail(1, "firn show base --function absent"), "no function `absent`");
    assert_contains(&scratch.fail(1, "firn show other --function main"), "no run named `other`");
}

#[test]
fn every_optional_pass_that_is_listed_can_be_disabled() {
    let scratch = examples();
    let table = scratch.json("firn passes --json");
    let passes = table["passes"].as_array().unwrap().iter().filter(|pass| pass["stage"] != "on demand");
    let (required, optional): (Vec<_>, Vec<_>) = passes.partition(|pass| pass["from"] == "required");
    let optional = Vec::from_iter(optional.iter().map(|pass| pass["name"].as_str().unwrap())).join(",");
    assert_contains(
        &scratch.run(&format!("firn compile corpus/queens.ll --disable {optional}; cc queens.o && ./a.out")),
        "92",
    );
    let last = required.last().unwrap()["name"].as_str().unwrap();
    assert_contains(&scratch.fail(2, &format!("firn compile corpus/queens.ll --disable {last}")), "is required");
}

#[test]
fn collection_frees_a_forgotten_run_and_keeps_the_other_warm() {
    let scratch = examples();
    scratch.run(
        "firn batch corpus --run kept --out before; firn batch corpus -O0 --run dropped; firn store forget dropped",
    );
    let collection = scratch.json("firn store gc --json");
    assert!(collection["snapshots_removed"].as_u64() > Some(0));
    assert_eq!(scratch.json("firn store stats --json")["snapshots"], collection["snapshots_kept"]);
    assert_eq!(computed(&scratch.json("firn batch corpus --run kept --out after --json")), [0; 8]);
    assert_eq!(scratch.files("after"), scratch.files("before"));
}

#[test]
fn a_run_is_resumed_under_another_name() {
    let scratch = examples();
    scratch.run("firn batch corpus --run base --until simplify; firn batch corpus --store other --out straight");
    let summary = scratch.json("rm -r corpus; firn resume base --run copy --out resumed --json");
    assert_eq!((summary["run"].as_str(), summary["units"]["done"].as_u64()), (Some("copy"), Some(5)));
    assert_eq!(scratch.files("resumed"), scratch.files("straight"));
    assert_eq!(scratch.json("firn status base --json")["until"], "simplify");
}

#[test]
fn unused_local_definitions_are_left_out() {
    let source = "static int table[] = {1, 2, 3};\nstatic int helper(int x) { return table[x]; }\n\
                  __attribute__((used)) static int kept(void) { return 4; }\n\
                  int entry(int x) { int never = 0; return never ? helper(x) : x; }\n";
    let symbols = Scratch::with(&[("unit.c", source)]).run("firn compile unit.c; nm -j unit.o");
    assert_eq!(symbols, "entry\nkept\n");
}
