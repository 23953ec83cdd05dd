//! The parts of the manual that are made from the code, and the command's manners.

use std::{
    collections::BTreeSet,
    fmt::Write,
    process::{Command, Output},
};

use firn::internals::{
    import::support::intrinsics::{self, Meaning},
    ir::{Level, Registry},
    pipeline::{PLACEMENT, PROVIDERS, RULE_SETS, Stage},
    x86::least_features,
};
use firn_schema::TargetFeatures;

use crate::support::{Scratch, assert_contains, assert_page_is, binaries, text};

fn level(level: Level) -> &'static str {
    ["required", "`-O1`", "`-O2`"][level as usize]
}

fn tables() -> Result<String, std::fmt::Error> {
    let mut page = String::from("# Tables of ops and passes\n\n");
    page += "This page is made from the code by `FIRN_BLESS=1 cargo test --test suite manual::`.\n\n## Ops\n\n";
    page += "[The IR](ir.md) explains what all ops share.\n\n";
    page += "| Number | Op | Pin | Flags | Inputs and meaning |\n|---|---|---|---|---|\n";
    for row in Registry::default().ops() {
        let flags = Vec::from_iter(row.flags.iter_names().map(|(name, _)| name.to_lowercase())).join(", ");
        writeln!(page, "| {} | `{}` | {:?} | {flags} | {} |", row.op.0, row.name, row.pin, row.summary)?;
    }
    page += "\n## Passes\n\nThey are in the order in which they run. [Passes](passes.md) says more about each.\n\n";
    page += "| Stage | Pass | From | Work | Options and their defaults |\n|---|---|---|---|---|\n";
    let staged = Stage::ALL.into_iter().flat_map(|stage| stage.passes().iter().map(move |pass| (stage.name(), pass)));
    for (stage, pass) in staged.chain(PROVIDERS.iter().chain([&PLACEMENT]).map(|pass| ("on demand", pass))) {
        let options = Vec::from_iter(pass.options.iter().map(|it| format!("`{}={}`", it.name, it.default))).join(", ");
        writeln!(page, "| {stage} | `{}` | {} | {} | {options} |", pass.name, level(pass.level), pass.summary)?;
    }
    page += "\n## Rule sets\n\n`firn passes --rules` lists their rules.\n\n| Set | From | Work |\n|---|---|---|\n";
    RULE_SETS
        .iter()
        .try_for_each(|set| writeln!(page, "| `{}` | {} | {} |", set.name, level(set.level), set.summary))?;
    list_intrinsics(&mut page)?;
    Ok(page)
}

/// Also checks that each row names instructions that exist.
fn list_intrinsics(page: &mut String) -> std::fmt::Result {
    *page += "\n## x86 intrinsics\n\nA name is without `llvm.x86.`, its family and its size, and braces list alternatives. The features are ";
    *page += "those of\nits simplest form; wider vectors need AVX, AVX2 or AVX-512 too.\n\n";
    *page += "| Names | Instructions | Features | Kind |\n|---|---|---|---|\n";
    for &(names, mnemonic, meaning) in intrinsics::TABLE {
        let expanded = intrinsics::expand(names, mnemonic).into_iter().map(|entry| entry.1);
        let mnemonics = BTreeSet::from_iter(expanded.filter(|mnemonic| !mnemonic.is_empty()));
        let least = |name: &String| least_features(name).unwrap_or_else(|| panic!("there is no instruction `{name}`"));
        let features: TargetFeatures = mnemonics.iter().map(least).collect();
        let features = Vec::from_iter(features.iter_names().map(|(name, _)| name.to_lowercase())).join(", ");
        let kind = match meaning {
            Meaning::Pure(_) | Meaning::Flag(..) => "pure",
            Meaning::Effect(_) | Meaning::Counter(_) | Meaning::Random => "effect",
            _ => "ordinary ops",
        };
        let without_parts = |piece: &str| {
            piece.split_once('=').map_or(piece.to_owned(), |(name, rest)| name.to_owned() + &rest[rest.len() - 1..])
        };
        let names = String::from_iter(names.split_inclusive([',', '}']).map(without_parts));
        writeln!(page, "| `{names}` | {} | {features} | {kind} |", Vec::from_iter(mnemonics).join(", "))?;
    }
    Ok(())
}

#[test]
fn the_tables_of_ops_and_passes_are_current() {
    assert_page_is("docs/tables.md", &tables().unwrap());
}

#[test]
fn completions_and_manual_pages_know_the_commands() {
    let scratch = Scratch::with(&[]);
    scratch.run("firn completions bash >firn.bash; firn man --out pages");
    let complete = ". ./firn.bash; COMP_WORDS=(firn bat); COMP_CWORD=1; _firn firn bat firn; echo $COMPREPLY";
    assert_eq!(scratch.run(&format!("bash -c '{complete}'")), "batch\n");
    assert_contains(&scratch.run("firn man"), "firn\\-batch(1)");
    assert_contains(&scratch.read("pages/firn-store-verify.1"), "repair");
}

fn without_reader(scratch: &Scratch, arguments: &str) -> Output {
    let (_, writer) = std::io::pipe().unwrap();
    let mut firn = Command::new(binaries().join("firn"));
    firn.args(arguments.split(' ')).current_dir(scratch.path("")).env_remove("FIRN_STORE");
    firn.stdout(writer).output().unwrap()
}

#[test]
fn a_closed_pipe_is_no_error() {
    let scratch = Scratch::with(&[("a.ll", "define i32 @f(i32 %x) { ret i32 %x }")]);
    let commands = [
        "batch a.ll",
        "resume default --json",
        "status default",
        "runs",
        "passes",
        "show default --function f",
        "blame default --function f",
        "diff default default",
        "compile a.ll -o -",
        "interpret a.ll --function f 1",
        "cc -S a.ll -o -",
        "cc --help",
        "store stats",
        "store verify",
        "completions zsh",
        "man",
        "--help",
    ];
    for arguments in commands {
        let output = without_reader(&scratch, arguments);
        assert_eq!((output.status.code(), text(&output.stderr)), (Some(0), String::new()), "{arguments}");
    }
}

#[test]
fn a_closed_pipe_hides_no_failure() {
    let scratch =
        Scratch::with(&[("broken.ll", "define"), ("a.c", "int putchar(int); int main() { return 1 / !putchar(10); }")]);
    for arguments in ["batch broken.ll", "status default", "interpret a.c"] {
        assert_eq!(without_reader(&scratch, arguments).status.code(), Some(1), "{arguments}");
    }
}

#[test]
fn colour_and_progress_need_a_terminal() {
    let scratch = Scratch::with(&[("a.ll", "define i32 @f(i32 %x) { %y = sdiv i32 %x, 7  ret i32 %y }")]);
    assert_eq!(scratch.run("firn batch a.ll 2>&1 >/dev/null"), "");
    for command in ["firn diff default@import default@lower --function f", "firn --help"] {
        let is_coloured = |script: String| scratch.run(&format!("unset NO_COLOR; {script} || true")).contains('\x1b');
        let on_terminal = format!("TERM=xterm script -qc '{command}' /dev/null </dev/null");
        let scripts = [command.into(), format!("NO_COLOR=1 {on_terminal}"), on_terminal];
        assert_eq!(scripts.map(is_coloured), [false, false, true], "{command}");
    }
}
