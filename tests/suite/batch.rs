//! Output depends on the input and the options alone, however a batch gets there.

use std::fs;

use serde_json::json;

use crate::{
    corpus::{PROGRAMS, STAGES, computed, distinct_functions, examples},
    support::{Scratch, assert_contains, repository},
};

#[test]
fn the_example_programs_run_correctly_at_every_level() {
    let scratch = examples();
    for level in 0..=2 {
        scratch.run(&format!("firn batch corpus -O{level} --verify --out out"));
        for name in PROGRAMS {
            let expected = fs::read_to_string(repository(&format!("examples/sources/{name}.out"))).unwrap();
            assert_eq!(scratch.run(&format!("cc out/{name}.o -o {name} && ./{name}")), expected, "-O{level}");
        }
    }
}

#[test]
fn threads_and_the_store_change_no_byte() {
    let scratch = examples();
    scratch.run("firn batch corpus --store one -j1 --out one.out; firn batch corpus --store two -j2 --out two.out");
    scratch.run("mkdir plain.out; cd plain.out; for unit in ../corpus/*.ll; do firn compile $unit; done");
    assert_eq!(scratch.files("one.out").len(), PROGRAMS.len());
    assert_eq!(scratch.files("two.out"), scratch.files("one.out"));
    assert_eq!(scratch.files("plain.out"), scratch.files("one.out"));
}

#[test]
fn a_run_that_stops_after_any_stage_resumes_without_its_sources() {
    let scratch = examples();
    scratch.run("firn batch corpus --out straight");
    for stage in STAGES {
        scratch.run(&format!("firn batch corpus --store {stage} --until {stage}"));
    }
    scratch.run("rm -r corpus");
    for (index, stage) in STAGES.into_iter().enumerate() {
        let resumed = computed(&scratch.json(&format!("firn resume default --store {stage} --out {stage}.out --json")));
        assert!(resumed[..=index].iter().all(|&count| count == 0), "{stage}: {resumed:?}");
        assert!(resumed[index + 1..].iter().all(|&count| count > 0), "{stage}: {resumed:?}");
        assert_eq!(scratch.files(&format!("{stage}.out")), scratch.files("straight"), "{stage}");
    }
}

#[test]
fn one_stage_at_a_time_gives_the_same_bytes() {
    let scratch = examples();
    scratch.run("firn batch corpus --store other --out straight");
    for (index, stage) in STAGES.into_iter().enumerate() {
        let counts = computed(&scratch.json(&format!("firn batch corpus --until {stage} --out stepped --json")));
        assert_eq!(counts.map(|count| count > 0), std::array::from_fn(|other| other == index), "{stage}");
    }
    assert_eq!(scratch.files("stepped"), scratch.files("straight"));
}

#[test]
fn a_second_run_computes_nothing() {
    let scratch = examples();
    let first = scratch.json("firn batch corpus --out first --json");
    let second = scratch.json("firn batch corpus --run again --out second --json");
    assert_eq!(second["units"], json!({"total": 5, "done": 5, "failed": 0}));
    assert_eq!(computed(&second), [0; 8]);
    assert_eq!(second["stages"]["import"]["reused"], first["stages"]["import"]["computed"]);
    assert_eq!(scratch.files("second"), scratch.files("first"));
    assert_eq!(scratch.json("firn status default --json"), first);
}

#[test]
fn a_run_can_start_from_another_ones_snapshots() {
    let scratch = examples();
    scratch.run("firn batch corpus --run base --out base.out; firn store export base -o base.pack; rm -r corpus");
    scratch.run("firn store import base.pack --store elsewhere");
    let summary =
        scratch.json("firn batch --from base@optimize --run next --verify --store elsewhere --out next.out --json");
    assert_eq!(computed(&summary).map(|count| count > 0), [false, false, false, false, true, true, true, true]);
    assert_eq!(scratch.files("next.out"), scratch.files("base.out"));
}

#[test]
fn shards_merge_into_the_whole_run() {
    let scratch = examples();
    scratch.run("firn batch corpus --store whole --out whole.out");
    for shard in 1..=2 {
        let summary = scratch.json(&format!("firn batch corpus --shard {shard}/2 --store s{shard} --json"));
        assert!((2..=3).contains(&summary["units"]["total"].as_u64().unwrap()));
        scratch.run(&format!("firn store export default --store s{shard} -o {shard}.pack"));
    }
    let merged = scratch.json("firn store import 1.pack 2.pack >&2; firn resume default --out merged --json");
    assert_eq!(computed(&merged), [0; 8]);
    assert_eq!(scratch.files("merged"), scratch.files("whole.out"));
}

#[test]
fn running_a_name_again_updates_the_run() {
    let scratch = examples();
    scratch.run("firn batch corpus; rm corpus/sieve.ll corpus/words.ll");
    scratch.write("corpus/deep/new.ll", distinct_functions(0, 1));
    scratch.run("firn batch corpus --out out; test -f out/deep/new.o; firn store verify");
    assert_eq!(scratch.json("firn runs --json")["runs"][0]["units"], json!({"total": 4, "done": 4, "failed": 0}));
}

#[test]
fn bad_units_fail_alone_and_are_grouped_by_cause() {
    let scratch = examples();
    scratch.run("firn batch corpus --out out");
    for name in ["sieve", "words"] {
        scratch.write(&format!("corpus/{name}.ll"), format!("define i32 @{name}() {{\n  ret i32 %{name}\n}}\n"));
    }
    assert_contains(&scratch.fail(1, "firn batch corpus --out out"), "sieve.ll:2:11");
    assert_eq!(Vec::from_iter(scratch.files("out").into_keys()), ["calculator.o", "mandelbrot.o", "queens.o"]);

    let status = scratch.json("firn status default --json || test $? = 1");
    assert_eq!(status["units"], json!({"total": 5, "done": 3, "failed": 2}));
    assert_eq!(status["failures"][1]["unit"], "words.ll");
    assert_contains(&scratch.run("firn status default || true"), "2 units failed (input)");
}

#[test]
fn a_unit_that_passes_a_limit_fails_until_the_limit_is_lifted() {
    let scratch = Scratch::with(&[("corpus/large.ll", &distinct_functions(0, 3000))]);
    assert_contains(&scratch.fail(1, "firn batch corpus --max-nodes 5"), "more than 5 nodes");
    assert_contains(&scratch.fail(1, "firn batch corpus --timeout 0.000001"), "took longer than");
    assert_eq!(scratch.json("firn batch corpus --until import --json")["units"]["done"], 1);
}

#[test]
fn a_compilation_database_gives_each_unit_its_flags() {
    let scratch = Scratch::with(&[
        ("src/main.c", "#include \"say.h\"\nint main(void) { say(GREETING); }\n"),
        ("src/lib/say.c", "#include <stdio.h>\nvoid say(const char *text) { puts(text); }\n"),
        ("include/say.h", "void say(const char *);\n"),
    ]);
    let commands = json!([
        {"directory": scratch.path("build"), "file": "../src/main.c",
         "command": "cc -I../include '-DGREETING=\"good day\"' -MD -o main.o -c ../src/main.c"},
        {"directory": scratch.path(""), "file": "src/lib/say.c", "arguments": ["cc", "-c", "src/lib/say.c"]},
    ]);
    scratch.write("build/compile_commands.json", format!("\u{feff}{commands}"));
    scratch.run("firn batch build/compile_commands.json --out out");
    assert_eq!(scratch.run("cc out/main.o out/lib/say.o && ./a.out"), "good day\n");
    assert_eq!(scratch.files("build").len(), 1);
}

#[test]
fn units_that_would_make_one_object_are_refused() {
    let scratch = Scratch::with(&[("a/same.ll", ""), ("b/same.ll", "")]);
    assert_contains(&scratch.fail(1, "firn batch a b"), "would both become same.o");
    assert!(!scratch.path(".firn").exists());
}
