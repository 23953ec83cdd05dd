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
