//! The programs in `tests/rust` must print the same when rustc's IR text goes through Firn.

use crate::support::{Scratch, repository};

fn check(name: &str) {
    let scratch = Scratch::with(&[]);
    scratch.write("main.rs", std::fs::read(repository(&format!("tests/rust/{name}.rs"))).unwrap());
    let expected = scratch.run("rustc --edition 2021 main.rs -o reference; ./reference");
    scratch.run("rustc --edition 2021 -O -C no-prepopulate-passes -C prefer-dynamic --emit=llvm-ir main.rs");
    for level in ["-O0", "-O2"] {
        let script = format!(
            r#"firn compile {level} --verify main.ll -o main.o
            lib=$(rustc --print target-libdir)
            cc main.o "$lib"/libstd-*.so -Wl,-rpath,"$lib" -lm -o main
            ./main"#
        );
        assert_eq!(scratch.run(&script), expected, "at {level}");
    }
}

#[test]
fn collections_and_formatting() {
    check("collections");
}

#[test]
fn unwinding_and_threads() {
    check("unwinding");
}

#[test]
fn a_path_that_is_promised_never_to_run_leaves_no_code() {
    let source = "#[unsafe(no_mangle)] pub fn first(x: Option<u32>) -> u32 { unsafe { x.unwrap_unchecked() } }";
    let scratch = Scratch::with(&[("lib.rs", source)]);
    scratch.run("rustc -O --crate-type lib -C no-prepopulate-passes --emit=llvm-bc lib.rs");
    let listing = scratch.run("firn compile --verify lib.bc --emit asm");
    assert!(listing.contains("first:") && !listing.contains("call") && !listing.contains("\tj"), "{listing}");
}
