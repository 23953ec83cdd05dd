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

/// The listing of a library, which must be the same from text and from bitcode.
fn listing(source: &str, flags: &str) -> String {
    let scratch = Scratch::with(&[("lib.rs", source)]);
    scratch.run("rustc -O --crate-type lib -C no-prepopulate-passes -C codegen-units=1 --emit=llvm-bc,llvm-ir lib.rs");
    let [text, bitcode] =
        ["ll", "bc"].map(|it| scratch.run(&format!("firn compile {flags} --verify lib.{it} --emit asm")));
    assert_eq!(text, bitcode);
    assert_eq!(text, scratch.run(&format!("firn compile {flags} --store store lib.bc --emit asm")));
    text
}

#[test]
fn equal_instances_of_a_generic_function_are_compiled_once() {
    let source = "#[inline(never)] fn inner<T: Copy>(from: &[T]) -> T { from[3] }
        #[inline(never)] fn outer<T: Copy>(from: &[T]) -> (T, T) { (inner(from), inner(&from[1..])) }
        #[unsafe(no_mangle)] pub fn all(a: &[u32], b: &[i32], c: &[u8]) -> u32 {
            outer(a).0 + outer(b).1 as u32 + outer(c).0 as u32
        }";
    let count = |listing: &str, name| listing.lines().filter(|line| line.contains(name) && line.ends_with(':')).count();
    let (merged, plain) = (listing(source, "-O2"), listing(source, "--disable merge-twins"));
    assert_eq!([count(&merged, "5inner"), count(&merged, "5outer"), count(&plain, "5outer")], [2, 2, 3], "{merged}");
}

#[test]
fn a_moved_value_is_not_copied() {
    let source = "unsafe extern \"Rust\" { safe fn make() -> [u64; 40]; safe fn take(value: (u64, [u64; 40])); }
        #[unsafe(no_mangle)] pub fn relay() { let value = make(); take((1, value)) }";
    let listing = listing(source, "-O2");
    assert!(listing.contains("take") && !listing.contains("memcpy"), "{listing}");
}

#[test]
fn what_a_shared_reference_points_to_is_read_once() {
    let source = "unsafe extern \"Rust\" { safe fn show(value: &u64); safe fn differs(); }
        #[unsafe(no_mangle)] pub fn twice(value: &u64) { let first = *value; show(value); if *value != first { differs() } }";
    let listing = listing(source, "-O2");
    assert!(listing.contains("show") && !listing.contains("differs"), "{listing}");
}

#[test]
fn an_element_of_a_slice_is_not_tested_for_null() {
    let source = "#[unsafe(no_mangle)] pub fn is_null(from: &[u64], index: usize) -> bool {
            unsafe { from.as_ptr().add(index).is_null() }
        }";
    let listing = listing(source, "-O2");
    assert!(listing.contains("is_null:") && !listing.contains("set"), "{listing}");
}
