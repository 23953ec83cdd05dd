//! Bitcode, and the files that hold it: it must mean what its text means, and damage must be an error.

use std::fs;

use firn::internals::{pipeline::Clang, testing::robustness};
use rayon::prelude::*;

use crate::{
    corpus::{computed, distinct_functions},
    support::{Scratch, assert_contains, repository, text},
};

/// Defines `clang`, and `assemble NAME...`, which makes `NAME.bc` of `NAME.ll`.
fn with_clang(script: &str) -> String {
    format!(
        r#"clang() {{ '{}' -w "$@"; }}
        assemble() {{ for name; do clang -c -emit-llvm -Xclang -disable-llvm-passes "$name.ll" -o "$name.bc"; done; }}
        {script}"#,
        Clang::find().unwrap().program().canonicalize().unwrap().display()
    )
}

fn sample(version: u32) -> Vec<u8> {
    fs::read(repository(&format!("tests/bitcode/{version}.bc"))).unwrap()
}

/// A folder with `a.bc` and `b.bc`, and their objects in `plain`.
fn two_modules() -> Scratch {
    let scratch = Scratch::with(&[("a.ll", &distinct_functions(1, 2)), ("b.ll", &distinct_functions(2, 3))]);
    scratch.run(&with_clang("assemble a b; firn batch a.bc b.bc --out plain"));
    scratch
}

#[test]
fn text_and_bitcode_of_one_module_give_the_same_object() {
    let programs = fs::read_dir(repository("tests/programs")).unwrap().map(|entry| entry.unwrap().path());
    let programs = Vec::from_iter(programs.filter(|path| !path.ends_with("standard_library.cpp")));
    assert!(programs.len() > 20);
    programs.par_iter().for_each(|program| {
        let source = fs::read_to_string(program).unwrap();
        let flags = source.lines().next().and_then(|line| line.strip_prefix("// flags:")).unwrap_or_default();
        let name = program.file_name().unwrap().to_str().unwrap();
        Scratch::with(&[(name, &source)]).run(&with_clang(&format!(
            "clang -O2 -g -fPIE -Xclang -disable-llvm-passes {flags} -c -emit-llvm {name} -o a.bc
            clang -S -emit-llvm -Xclang -disable-llvm-passes a.bc -o a.ll
            firn compile -O1 a.bc -o bitcode.o; firn compile -O1 a.ll -o text.o; cmp bitcode.o text.o"
        )));
    });
}

#[test]
fn rustc_says_the_same_in_both() {
    let scratch = Scratch::with(&[]);
    scratch.write("main.rs", fs::read(repository("tests/rust/unwinding.rs")).unwrap());
    scratch.run(
        "rustc --edition 2021 -O -g -C no-prepopulate-passes -C codegen-units=1 --emit=llvm-ir,llvm-bc main.rs
        firn compile main.bc -o bitcode.o; firn compile main.ll -o text.o; cmp bitcode.o text.o",
    );
}

#[test]
fn every_version_is_read_without_clang() {
    for version in [14, 16, 18, 19, 20, 22, 23] {
        let scratch = Scratch::with(&[]);
        scratch.write("sample.bc", sample(version));
        let printed =
            scratch.run("FIRN_CLANG=missing firn compile --verify sample.bc; cc sample.o -o sample; ./sample");
        assert_eq!(printed, "list other 40 46 47 1 6 1.25\n", "LLVM {version}");
        assert_contains(&scratch.run("objdump --dwarf=decodedline sample.o"), "sample.c");
    }
}

#[test]
fn an_edit_imports_only_the_function_that_it_touches() {
    let scratch = Scratch::with(&[("a.ll", &distinct_functions(0, 5))]);
    scratch.run(&with_clang("assemble a; firn batch a.bc"));
    // The new global renumbers every value, type and constant.
    scratch.write(
        "a.ll",
        format!("@new = global double 1.5\n{}", distinct_functions(0, 5).replace("%sum, 5", "%sum, 77")),
    );
    let counts = computed(&scratch.json(&with_clang("assemble a; firn batch a.bc --out edited --json")));
    assert!(counts.iter().all(|&count| count == 1), "{counts:?}");
    scratch.run("firn compile a.bc; cmp a.o edited/a.o");
}

#[test]
fn wrapped_and_embedded_bitcode_is_found() {
    let scratch = two_modules();
    let bitcode = fs::read(scratch.path("a.bc")).unwrap();
    let header = [0x0B17_C0DE, 0, 20, bitcode.len() as u32, 7].map(u32::to_le_bytes);
    scratch.write("wrapped.bc", [header.as_flattened(), &bitcode, &[0; 12]].concat());
    scratch.run("firn compile wrapped.bc -o 1.o; firn compile - -o 2.o <a.bc");
    scratch.run("objcopy --add-section .llvmbc=a.bc plain/b.o embedded.o; firn compile embedded.o -o 3.o");
    scratch.run("for object in 1.o 2.o 3.o; do cmp $object plain/a.o; done");
    assert_contains(&scratch.fail(1, "firn compile plain/a.o -o 4.o"), "an ELF object with no bitcode in it");
}

#[test]
fn a_file_of_several_modules_is_a_folder_of_units() {
    let scratch = two_modules();
    scratch.run("mkdir corpus; cat a.bc b.bc >corpus/both.bc; firn batch corpus --out out");
    scratch.run("cmp out/both.bc/0.o plain/a.o; cmp out/both.bc/1.o plain/b.o");
    assert_contains(&scratch.fail(1, "firn compile corpus/both.bc"), "holds 2 modules");
}

#[test]
fn archives_are_folders_of_units() {
    let scratch = two_modules();
    scratch.run("cp plain/a.o native.o; echo words >notes.txt; ar rcS libab.a a.bc native.o b.bc");
    scratch.run("tar cf ab.tar ./a.bc b.ll notes.txt; gzip -k ab.tar");
    // A frame of zstd that holds its bytes as they are, after one that is to be skipped.
    let tar = fs::read(scratch.path("ab.tar")).unwrap();
    let block = (tar.len() as u32) << 3 | 1;
    let frames = [&b"\x50\x2A\x4D\x18\x01\0\0\0x\x28\xB5\x2F\xFD\0\x58"[..], &block.to_le_bytes()[..3], &tar];
    scratch.write("ab.tar.zst", frames.concat());
    for archive in ["libab.a", "ab.tar", "ab.tar.gz", "ab.tar.zst"] {
        let output = scratch.shell(&format!("firn batch {archive} --store {archive}.store --out {archive}.out"));
        assert!(output.status.success(), "{}", text(&output.stderr));
        assert_eq!(scratch.files(&format!("{archive}.out")), scratch.files("plain"), "{archive}");
        assert_eq!(text(&output.stderr).contains("native.o"), archive == "libab.a");
    }
    // Another batch into the same folder leaves the members' objects alone.
    scratch.run("cp a.ll c.ll; firn batch c.ll --store libab.a.store --out libab.a.out; test -f libab.a.out/b.o");
    scratch.run("head -c 700 ab.tar >cut.tar; head -c 100 ab.tar.gz >cut.tar.gz; head -c 200 libab.a >cut.a");
    for archive in ["cut.tar", "cut.tar.gz", "cut.a"] {
        assert_contains(&scratch.fail(1, &format!("firn batch {archive}")), "cannot read the archive");
    }
}

#[test]
fn a_member_that_changes_is_compiled_again() {
    let scratch = two_modules();
    scratch.run("cp a.bc x.bc; ar rcS lib.a x.bc; firn batch lib.a --run r --until simplify");
    scratch.run("cp b.bc x.bc; ar rcS lib.a x.bc; firn resume r --out out; cmp out/x.o plain/b.o");
}

#[test]
fn an_rlib_gives_up_its_embedded_bitcode() {
    let scratch = Scratch::with(&[("lib.rs", "#[unsafe(no_mangle)] pub extern \"C\" fn seven() -> i32 { 7 }")]);
    scratch.write("main.c", "int seven(void); int main(void) { return seven() != 7; }");
    scratch.run("rustc -O --crate-type rlib lib.rs; firn batch liblib.rlib --out out; cc main.c out/*.o; ./a.out");
}

#[test]
fn what_text_is_refused_for_so_is_bitcode() {
    for (module, message) in [
        ("define void @f() sanitize_address { ret void }", "attribute `sanitize_address` is not supported"),
        ("define void @f() \"split-stack\" { ret void }", "attribute `\"split-stack\"` is not supported"),
        ("define void @f() \"target-features\"=\"+seses\" { ret void }", "target feature `+seses`"),
        ("declare x86_regcallcc void @f()", "calling convention `x86_regcallcc`"),
        ("@x = global i9000 0", "which is the limit"),
        ("!llvm.module.flags = !{!0}\n!0 = !{i32 4, !\"kcfi\", i32 1}", "module flag `kcfi`"),
        ("declare void @llvm.nothing()\ndefine void @f() { call void @llvm.nothing()\nret void }", "`@llvm.nothing`"),
    ] {
        let scratch = Scratch::with(&[("a.ll", module)]);
        scratch.run(&with_clang("assemble a"));
        for file in ["a.ll", "a.bc"] {
            assert_contains(&scratch.fail(1, &format!("firn compile {file}")), message);
        }
    }
    let scratch = Scratch::with(&[("a.c", "int x;")]);
    let script = with_clang("clang --target=aarch64-linux-gnu -c -emit-llvm a.c; firn compile a.bc");
    assert_contains(&scratch.fail(1, &script), "for another target");
}

#[test]
fn a_later_version_is_refused_by_its_number() {
    // The producer's name is in six-bit characters, so its version is changed by trying each bit of the first block.
    let (bitcode, scratch) = (sample(23), Scratch::with(&[]));
    let later = (64..256).map(|bit| flipped(&bitcode, bit)).find(|bytes| {
        firn::internals::import::Module::parse(bytes).is_err_and(|error| error.message.contains("from LLVM 33."))
    });
    scratch.write("a.bc", later.unwrap());
    assert_contains(&scratch.fail(1, "firn compile a.bc"), "Firn reads that of LLVM 14 to 23");
}

fn flipped(bytes: &[u8], bit: usize) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    bytes[bit / 8] ^= 1 << (bit % 8);
    bytes
}

#[test]
fn damage_is_an_error_or_else_gives_sound_graphs() {
    for bitcode in [14, 23].map(sample) {
        let cuts = (4..bitcode.len()).into_par_iter().step_by(199).map(|length| bitcode[..length].to_vec());
        let flips = (32..8 * bitcode.len()).into_par_iter().step_by(211).map(|bit| flipped(&bitcode, bit));
        let faults: Vec<_> = cuts.chain(flips).filter_map(|bytes| robustness::llvm_ir(&bytes).err()).collect();
        assert_eq!(faults, [""; 0]);
    }
    let scratch = Scratch::with(&[]);
    scratch.write("a.bc", &sample(22)[..2000]);
    assert_contains(&scratch.fail(1, "firn compile a.bc"), "may be truncated");
}
