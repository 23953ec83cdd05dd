//! The store, the pack and the text of each format version open whole in every later version.
//! `tests/format/regenerate` made them.

use std::fs;

use serde_json::json;

use crate::{
    corpus::{STAGES, computed},
    support::{Scratch, assert_contains, repository},
};

fn assert_whole(scratch: &Scratch) {
    scratch.run("firn store verify");
    let partial = scratch.json("firn status partial --json || test $? = 1");
    assert_eq!(partial["units"], json!({"total": 3, "done": 2, "failed": 1}));
    assert_eq!(partial["failures"][0]["unit"], "broken.ll");
    assert_eq!(computed(&scratch.json("firn resume whole --out stored --json")), [0; 8]);
    for stage in STAGES {
        assert_contains(&scratch.run(&format!("firn show whole@{stage} --unit calculator.ll")), "has no value");
    }
    scratch.run("firn batch --from whole@import --run again --verify --out again");
    for (folder, name) in
        [("stored", "calculator"), ("stored", "mandelbrot"), ("again", "calculator"), ("again", "mandelbrot")]
    {
        let expected = fs::read_to_string(repository(&format!("examples/sources/{name}.out"))).unwrap();
        assert_eq!(scratch.run(&format!("cc {folder}/{name}.o && ./a.out")), expected);
    }
}

const VERSIONS: [&str; 2] = ["v1", "v2"];

#[test]
fn each_versions_store_opens_whole() {
    for version in VERSIONS {
        let scratch = Scratch::with(&[]);
        scratch.run(&format!("cp -r '{}/{version}.store' .firn", repository("tests/format").display()));
        assert_whole(&scratch);
    }
}

#[test]
fn a_damaged_version_1_store_is_left_untouched_until_it_is_repaired() {
    let scratch = Scratch::with(&[]);
    scratch.run(&format!("cp -r '{}' .firn", repository("tests/format/v1.store").display()));
    let mut log = fs::read(scratch.path(".firn/db/db")).unwrap();
    log[40_000] ^= 1;
    scratch.write(".firn/db/db", log);
    let damaged = scratch.files(".firn/db");
    assert_contains(&scratch.fail(1, "firn runs"), "the store is damaged");
    assert_contains(&scratch.run("firn store verify || test $? = 1"), "of run `whole` has lost snapshots");
    assert_eq!(scratch.files(".firn/db"), damaged);
    scratch.fail(1, "firn store verify --repair");
    assert_eq!(scratch.files(".firn/damaged-1"), damaged);
    assert_eq!(scratch.json("firn store verify >&2; firn resume whole --json")["units"]["done"], 2);
}

#[test]
fn each_versions_pack_opens_whole_and_holds_what_its_store_does() {
    for version in VERSIONS {
        let (scratch, files) = (Scratch::with(&[]), repository("tests/format").join(version));
        scratch.run(&format!("firn store import '{0}.pack'; cp -r '{0}.store' other", files.display()));
        scratch.run("firn store export whole -o pack --store other; firn store import pack --run same");
        assert_contains(&scratch.run("firn diff whole same"), "no difference");
        assert_whole(&scratch);
    }
}

#[test]
fn each_versions_text_compiles() {
    let expected = fs::read_to_string(repository("examples/sources/calculator.out")).unwrap();
    for version in VERSIONS {
        let files = repository("tests/format").join(version);
        let script = format!("firn compile '{}.firn' --verify; cc {version}.o && ./a.out", files.display());
        assert_eq!(Scratch::with(&[]).run(&script), expected);
    }
}
