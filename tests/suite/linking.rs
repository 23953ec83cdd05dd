//! Firn's objects mean to the linker, the loader and the debugger what gcc's do.

use crate::support::{Scratch, assert_contains, repository};

/// A folder with a copy of `tests/linking`.
fn sources() -> Scratch {
    let scratch = Scratch::with(&[]);
    for entry in std::fs::read_dir(repository("tests/linking")).unwrap().map(Result::unwrap) {
        std::fs::copy(entry.path(), scratch.path(entry.file_name().to_str().unwrap())).unwrap();
    }
    scratch
}

/// Commands that build `program` from `symbols.c` and `library.c`, with `$CC`.
const WAYS_TO_LINK: [&str; 5] = [
    "$CC -fPIE -pie symbols.c library.c",
    "$CC -fno-pic -no-pie symbols.c library.c",
    "$CC -static symbols.c library.c",
    "$CC -ffunction-sections -fdata-sections -Wl,--gc-sections symbols.c library.c",
    "$CC -fPIC -shared -Wl,-z,text library.c -o libshared.so && $CC symbols.c -L. -lshared -Wl,-rpath,.",
];

fn check_every_way_to_link(flags: &str) {
    let scratch = sources();
    for way in WAYS_TO_LINK {
        let output = |compiler: &str| {
            let common = "-fcommon -pthread -Wl,--fatal-warnings";
            scratch.run(&format!("CC='{compiler} {common}'; {way} -o program && ./program"))
        };
        assert_eq!(output(&format!("firn-cc {flags}")), output("gcc"), "{way}");
    }
}

#[test]
fn every_kind_of_symbol_links_with_gnu_ld() {
    check_every_way_to_link("-O0 -fuse-ld=bfd");
}

#[test]
fn every_kind_of_symbol_links_with_lld() {
    check_every_way_to_link("-O2 -g -fuse-ld=lld");
}

#[test]
fn symbols_have_the_binding_type_and_visibility_that_gcc_gives_them() {
    let scratch = sources();
    let table = |compiler| {
        let columns = "awk '$5 ~ /GLOBAL|WEAK/ && $7 != \"UND\" { print $8, $4, $5, $6 }' | sort";
        scratch.run(&format!("{compiler} -fcommon -fPIC -c library.c && readelf -sW library.o | {columns}"))
    };
    assert_eq!(table("firn-cc"), table("gcc"));
}

#[test]
fn the_stack_is_not_executable_and_relocated_constants_become_read_only() {
    let scratch = sources();
    scratch.run("firn-cc -fPIC -shared library.c -o library.so");
    assert_contains(&scratch.run("readelf -lW library.so | grep GNU_STACK"), " RW ");
    assert_contains(&scratch.run("objdump -t library.so | grep -w names"), ".data.rel.ro");
}

#[test]
fn the_linker_merges_strings_and_drops_unused_sections() {
    let source = |name| format!("const char *{name}(void) {{ return \"one copy\"; }} int unused_{name}[9] = {{1}};");
    let main = "const char *a(void), *b(void); int main(void) { return a() != b(); }";
    let scratch = Scratch::with(&[("a.c", &source("a")), ("b.c", &source("b")), ("main.c", main)]);
    scratch.run("firn-cc -O2 -fdata-sections -Wl,--gc-sections a.c b.c main.c && ./a.out");
    assert!(!scratch.run("nm a.out").contains("unused_"));
}

#[test]
fn gigabytes_of_zeros_take_no_room() {
    let scratch = Scratch::with(&[("zeros.c", "char zeros[4ull << 30];")]);
    scratch.run("firn-cc -c zeros.c && firn-cc -S zeros.c");
    assert!(["zeros.o", "zeros.s"].iter().all(|name| scratch.path(name).metadata().unwrap().len() < 4096));
}

/// Cleanups and handlers run in frames of both compilers, whichever copy of an inline function the linker keeps.
#[test]
fn exceptions_cross_frames_of_both_compilers() {
    let scratch = sources();
    let expected = scratch.run("g++ -c catcher.cpp thrower.cpp && g++ catcher.o thrower.o && ./a.out");
    for link in [
        "$CXX -O2 catcher.cpp thrower.o",
        "$CXX -O0 -g -fuse-ld=lld catcher.o thrower.cpp",
        "$CXX -O2 -g -S catcher.cpp thrower.cpp && $CXX thrower.s catcher.s",
        "$CXX -fPIC -shared thrower.cpp -o libthrower.so && $CXX catcher.cpp -L. -lthrower -Wl,-rpath,.",
    ] {
        let script = format!("CXX='firn-cc --driver-mode=g++ -Wl,--fatal-warnings'; rm a.out; {link} && ./a.out");
        assert_eq!(scratch.run(&script), expected, "{link}");
    }
}

/// The assembler may pick other encodings, so the instructions are compared without their addresses.
#[test]
fn a_listing_assembles_to_an_equivalent_object() {
    let scratch = sources();
    let programs = std::fs::read_dir(repository("tests/programs")).unwrap().map(|entry| entry.unwrap().path());
    let summary = |object| {
        let symbols = format!("nm {object} | cut -c18- | grep -v '_GLOBAL_OFFSET_TABLE_\\| \\.L' | sort");
        let mnemonics = "awk -F'\\t' 'NF > 1 { split($2, words, \" \"); print words[1] }'";
        let padding = "grep -v '^nop\\|^int3\\|^xchg\\|^cs\\|^data16'";
        scratch.run(&format!("{symbols}; objdump -d --no-show-raw-insn {object} | {mnemonics} | {padding}"))
    };
    for path in programs.filter(|path| path.extension().is_some_and(|extension| extension == "c")) {
        std::fs::copy(&path, scratch.path("unit.c")).unwrap();
        scratch.run("CC='firn-cc -w -O2 -g -fPIC'; $CC -c unit.c; $CC -S unit.c; as --fatal-warnings unit.s -o text.o");
        assert!(summary("text.o") == summary("unit.o"), "{}", path.display());
    }
    let run = |inputs| scratch.run(&format!("firn-cc -fcommon -pthread {inputs} && ./a.out"));
    scratch.run("firn-cc -O2 -fcommon -fPIC -S symbols.c library.c");
    assert_eq!(run("symbols.s library.s"), run("symbols.c library.c"));
}

fn backtrace(scratch: &Scratch, build: &str) -> Vec<String> {
    let gdb = "gdb -nx -q -batch -iex 'set debuginfod enabled off' -ex 'break frames.c:4' -ex run -ex bt ./a.out";
    let output = scratch.run(&format!("{build} && {gdb}"));
    let frame = |line: &str| {
        let (call, place) = line.strip_prefix('#')?.split_once(") at ")?;
        Some(format!("{} {place}", call.split_once(" (")?.0.split_whitespace().last()?))
    };
    output.lines().filter_map(frame).collect()
}

#[test]
fn gdb_breaks_on_a_line_and_walks_through_inlined_calls() {
    let scratch = sources();
    let expected = ["leaf frames.c:4", "inlined frames.c:8", "middle frames.c:13", "main frames.c:18"];
    for build in ["firn-cc -g frames.c", "firn-cc -g -O2 frames.c", "firn-cc -g -O2 -S frames.c && cc frames.s"] {
        assert_eq!(backtrace(&scratch, build), expected, "{build}");
    }
}

#[test]
fn line_tables_change_no_instruction() {
    let scratch = sources();
    let code = |flag| scratch.run(&format!("firn-cc -O2 {flag} -c symbols.c && objdump -dr symbols.o"));
    assert_eq!(code("-g"), code("-g0"));
}

#[test]
fn an_ifunc_has_one_address() {
    let source = r#"static void work(void) {} static void *resolve(void) { return work; }
        void picked(void) __attribute__((ifunc("resolve"))), (*volatile stored)(void) = picked;
        int main(void) { return stored != picked; }"#;
    Scratch::with(&[("a.c", source)]).run("for link in -pie -no-pie; do firn-cc -O2 $link a.c; ./a.out; done");
}
