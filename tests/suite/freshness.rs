//! No object outlives an edit of anything that it was made from.

use std::fs;

use serde_json::json;

use crate::{
    corpus::computed,
    support::{Scratch, assert_contains},
};

/// Stands in for clang. It passes on the flags in `clang-flags`, and once as many units as `fuse` says have been
/// translated, it kills `firn`.
const FRONT_END: &str = r#"#!/bin/sh
home=$(dirname "$0")
if [ -e "$home/fuse" ]; then
    left=$(cat "$home/fuse")
    if [ "$left" = 0 ]; then
        rm "$home/fuse"; firn status --store "$home/.firn" >/dev/null; kill -KILL $PPID; exit 1
    fi
    echo $((left - 1)) >"$home/fuse"
fi
exec "$(cat "$home/clang")" $(cat "$home/clang-flags") "$@"
"#;

const BATCH: &str = "FIRN_CLANG=$PWD/front-end firn batch build/compile_commands.json -j1";
const RESUME: &str = "FIRN_CLANG=$PWD/front-end firn resume default -j1";

/// The kinds of input.
#[derive(Clone, Copy, Debug)]
enum Edit {
    Source,
    Header,
    ShadowingHeader,
    Flags,
    Clang,
    Incbin,
    ShadowingIncbin,
    Include,
    IrWithItsOldTime,
}

const EDITS: [Edit; 9] = [
    Edit::Source,
    Edit::Header,
    Edit::ShadowingHeader,
    Edit::Flags,
    Edit::Clang,
    Edit::Incbin,
    Edit::ShadowingIncbin,
    Edit::Include,
    Edit::IrWithItsOldTime,
];

/// Makes one input say `value`, which has three digits.
fn edit(scratch: &Scratch, edit: Edit, value: u32) {
    let function = |name| format!("#include <value.h>\nint {name}(void) {{ return VALUE + 3 * FLAG + 5 * CLANG; }}\n");
    match edit {
        Edit::Source => {
            let module = r#"__asm__(".data\nblob: .incbin \"blob\"\n.text");"#;
            let inline = r#"int b2(void) { int x; __asm__(".include \"set.s\"" : "=a"(x)); return x; }"#;
            scratch.write("src/a.c", format!("{}{module}\nint own = {value};\n", function("a")));
            scratch.write("src/b.c", format!("{}{inline}\n", function("b")));
        }
        Edit::Header => {
            fs::remove_file(scratch.path("first/value.h")).ok();
            scratch.write("second/value.h", format!("#define VALUE {value}\n"));
        }
        Edit::ShadowingHeader => scratch.write("first/value.h", format!("#define VALUE {value}\n")),
        Edit::Flags => {
            let entry = |file| {
                let command = format!("cc -I../first -I../second -DFLAG={value} -c ../src/{file}");
                json!({"directory": scratch.path("build"), "file": format!("../src/{file}"), "command": command})
            };
            scratch.write("build/compile_commands.json", json!(["a.c", "b.c", "c.ll"].map(entry)).to_string());
        }
        Edit::Clang => scratch.write("clang-flags", format!("-DCLANG={value}")),
        Edit::Incbin => {
            fs::remove_file(scratch.path("build/blob")).ok();
            scratch.write("second/blob", value.to_string());
        }
        Edit::ShadowingIncbin => scratch.write("build/blob", value.to_string()),
        Edit::Include => scratch.write("second/set.s", format!("movl ${value}, %eax\n")),
        Edit::IrWithItsOldTime => {
            scratch.write("src/c.ll", format!("define i32 @c() {{\n  ret i32 {value}\n}}\n"));
            scratch.run("touch -d 2020-01-01 src/c.ll");
        }
    }
}

fn project() -> Scratch {
    let scratch = Scratch::with(&[("front-end", FRONT_END)]);
    scratch.write("clang", firn::internals::pipeline::Clang::find().unwrap().program().as_os_str().as_encoded_bytes());
    EDITS.into_iter().for_each(|kind| edit(&scratch, kind, 100));
    scratch.run("chmod +x front-end");
    scratch
}

#[track_caller]
fn assert_fresh(scratch: &Scratch, history: &str) {
    scratch.run(&format!("rm -rf fresh fresh.out; {BATCH} --store fresh --out fresh.out"));
    assert_eq!(scratch.files("out"), scratch.files("fresh.out"), "after {history}");
}

/// `FIRN_FAULT_ROUNDS` asks for more rounds, each of which edits every kind of input.
#[test]
fn after_edits_kills_and_resumes_cached_equals_fresh() {
    let rounds = std::env::var("FIRN_FAULT_ROUNDS").map_or(2, |rounds| rounds.parse().unwrap());
    let scratch = project();
    scratch.run(&format!("{BATCH} --out out"));
    let mut history = String::new();
    for (step, kind) in EDITS.into_iter().cycle().take(rounds * EDITS.len()).enumerate() {
        let &[before, fuse, after, ..] = blake3::hash(&(step as u64).to_le_bytes()).as_bytes();
        let (old, command) = (scratch.files("out"), |choice: u8| [RESUME, BATCH][usize::from(choice % 2)]);
        let stop = ["true".into(), format!("{BATCH} --until optimize")][usize::from(before % 3 == 0)].clone();
        scratch.run(&stop);
        edit(&scratch, kind, 101 + step as u32 % 800);
        // A run keeps its flags, so new ones take a batch.
        let killed = if let Edit::Flags = kind { BATCH } else { command(fuse / 3) };
        let script =
            format!("echo {} >fuse; {killed} --out out || true; rm -f fuse; {} --out out", fuse % 3, command(after));
        scratch.run(&script);
        history += &format!("\n{stop}; {kind:?}; {script}");
        assert_ne!(scratch.files("out"), old, "after {history}");
        assert_fresh(&scratch, &history);
    }
}

#[test]
fn a_run_never_holds_finished_units_from_before_and_after_an_edit() {
    for command in [BATCH, RESUME] {
        let scratch = project();
        scratch.run(BATCH);
        let done = || scratch.json("firn status --json")["units"]["done"].as_u64().unwrap();
        scratch.fail(137, &format!("echo 1 >fuse; {command}"));
        assert_eq!(done(), 3);
        edit(&scratch, Edit::ShadowingHeader, 200);
        scratch.fail(137, &format!("echo 1 >fuse; {command}"));
        assert_eq!(done(), 2);
        assert_contains(&scratch.fail(1, "rm -r src; firn resume default"), "cannot read the file");
    }
}

#[test]
fn a_run_resumes_from_the_store_when_its_sources_or_clang_are_gone() {
    let scratch = project();
    scratch.run(&format!("{BATCH} --out expected"));
    for loss in ["export FIRN_CLANG=no-such-clang", "export FIRN_CLANG=false", "rm -r src build first second"] {
        assert_eq!(
            computed(&scratch.json(&format!("{loss}; rm -rf out; firn resume default --out out --json"))),
            [0; 8]
        );
        assert_eq!(scratch.files("out"), scratch.files("expected"), "{loss}");
    }
}

#[test]
fn a_source_that_no_longer_compiles_loses_its_object_and_keeps_its_snapshots() {
    let scratch = project();
    scratch.run(&format!("{BATCH} --out out; echo '#error no' >first/value.h"));
    assert_contains(&scratch.fail(1, &format!("{RESUME} --out out")), "#error no");
    assert_eq!(Vec::from_iter(scratch.files("out").into_keys()), ["c.o"]);
    assert_contains(&scratch.run("firn show default --function a"), "Return");
}

#[test]
fn no_object_is_left_of_a_deleted_or_unfinished_unit() {
    let scratch = Scratch::with(&[("src/a.c", "int a;"), ("src/b.c", "int b;"), ("other.c", "int c;")]);
    scratch.run(
        "firn batch src --out out; mv src/b.c src/renamed.c; firn batch src --out out; firn batch other.c --out out",
    );
    assert_eq!(Vec::from_iter(scratch.files("out").into_keys()), ["a.o", "other.o", "renamed.o"]);
    scratch.run("echo 'int d;' >other.c; firn batch other.c --until simplify --out out; test ! -e out/other.o");
}

const EMBEDS: &str = r#"
int puts(const char *);
__asm__(".section .rodata\ntext: .incbin \"text\"\n.include \"end.s\"\n.text");
extern const char text[] __attribute__((visibility("hidden")));
int main(void) { puts(text); }
"#;

#[test]
fn assembly_finds_files_where_clang_does() {
    let scratch = Scratch::with(&[("main.c", EMBEDS)]);
    let fill = |folder: &str| {
        scratch.write(&format!("{folder}/text"), folder);
        scratch.write(&format!("{folder}/end.s"), format!(".asciz \"{folder}\"\n"));
    };
    ["a", "b"].into_iter().for_each(fill);
    let printed = |flags| scratch.run(&format!("firn-cc --store kept {flags} main.c && ./a.out"));
    for (flags, expected) in [
        ("-Ia -Ib", "aa\n"),
        ("-I b -Ia", "bb\n"),
        ("-Wa,-Ia", "aa\n"),
        ("-Wa,-I,b", "bb\n"),
        ("-Xassembler -Ia", "aa\n"),
        ("-iquote b", "bb\n"),
        ("-isystem a", "aa\n"),
        ("-iquote a -Ib", "bb\n"),
    ] {
        assert_eq!(printed(flags), expected, "{flags}");
    }
    fill(".");
    assert_eq!(printed("-Ia"), "..\n");
}

#[test]
fn a_resumed_batch_looks_for_files_in_the_folder_that_it_began_in() {
    let scratch =
        Scratch::with(&[("main.c", EMBEDS), ("text", "right"), ("end.s", ".byte 0\n"), ("far/text", "wrong")]);
    scratch.run("firn batch main.c --until lower; cd far; firn resume default --store ../.firn --out .");
    assert_eq!(scratch.run("cc far/main.o && ./a.out"), "right\n");
    scratch.run("firn batch main.c --run old; echo new >text; firn batch main.c --run new");
    assert_eq!(scratch.json("firn diff old new --json || test $? = 1")["data"][0]["unit"], "main.c");
}
