//! The tables that say what Firn does with each flag and attribute, held against the installed clang.

use std::{
    fmt::{Debug, Write},
    process::Command,
};

use firn::internals::{
    cc::codegen::{self, Effect},
    import::support::{Table, Treatment, attributes, features, module},
    pipeline::{Clang, Compiler, Input, Options, Stage},
};
use rayon::prelude::*;

use crate::support::{Scratch, assert_page_is, text};

/// The flags that the installed clang lists, each with its `=` if it takes a value.
fn clangs_flags() -> Vec<String> {
    let listing = Command::new(Clang::find().unwrap().program()).arg("--autocomplete=-").output().unwrap();
    let flags =
        Vec::from_iter(text(&listing.stdout).lines().filter_map(|line| line.split('\t').next()).map(String::from));
    assert!(flags.len() > 1000, "clang lists only {flags:?}");
    flags
}

#[test]
fn each_of_clangs_code_generation_flags_is_listed() {
    // These have meanings of their own in the driver.
    let drivers = ["-fsyntax-only", "-fuse-ld=", "-mllvm", "-mllvm="];
    let is_unknown = |flag: &String| codegen::treatment(flag.as_bytes()) == Some(Treatment::UNKNOWN);
    let mut unknown = clangs_flags();
    unknown.retain(|flag| is_unknown(flag) && !drivers.contains(&flag.as_str()));
    assert_eq!(unknown, [""; 0], "add these to src/cc/codegen.rs");
}

/// LLVM has no list of its string attributes and module flags, so each flag is tried on a source that uses many things.
#[test]
fn what_the_front_end_makes_of_any_flag_is_listed() {
    let source = "extern __thread int depth; void use(char *); double scale;
                  double f(int n, double (*g)(double)) { char text[20]; use(text); return g(n + depth) * scale; }";
    let scratch = Scratch::with(&[("a.c", source)]);
    let unknown_in = |flag: &String| {
        let mut clang = Clang::find().unwrap().command();
        clang.args(["-O2", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm", "-o", "-", "a.c", flag]);
        let text = clang.current_dir(scratch.path("")).output().unwrap().stdout;
        let input = Input { name: flag.clone(), text };
        let error = Compiler::default().run_until(&input, &Options::at_level(0), Stage::Import).err()?.to_string();
        error.contains("does not know").then_some(error)
    };
    let mut flags = clangs_flags();
    flags.retain(|flag| !flag.ends_with('=') && !flag.starts_with("-mno-"));
    flags.retain(|flag| codegen::treatment(flag.as_bytes()) == Some(Treatment::Honoured(Effect::FrontEnd)));
    assert!(flags.len() > 200, "only {flags:?} reach the front end");
    assert_eq!(Vec::from_par_iter(flags.par_iter().filter_map(unknown_in)), [""; 0]);
}

#[test]
fn each_of_llvms_attributes_is_listed() {
    let lister = r#"#include <stdio.h>
        struct text { const char *bytes; size_t length; };
        struct text name_of(int) __asm__("_ZN4llvm9Attribute19getNameFromAttrKindENS0_8AttrKindE");
        int LLVMGetLastEnumAttributeKind(void);
        int main(void) {
            for (int kind = 1; kind < LLVMGetLastEnumAttributeKind(); kind++)
                printf("%.*s\n", (int)name_of(kind).length, name_of(kind).bytes);
        }"#;
    let scratch = Scratch::with(&[("list.c", lister)]);
    let libraries = text(&Command::new("ldd").arg(Clang::find().unwrap().program()).output().unwrap().stdout);
    let Some(library) = libraries.split_whitespace().find(|word| word.starts_with('/') && word.contains("libLLVM"))
    else {
        return println!("not run: this clang has no libLLVM to ask");
    };
    let names = scratch.run(&format!("gcc list.c {library} -Wl,-rpath,$(dirname {library}) && ./a.out"));
    assert!(names.lines().count() > 70, "LLVM lists only {names}");
    let is_listed =
        |name: &[u8]| attributes::KEYWORDS.find(name).is_some() || attributes::PARAMETERS.find(name).is_some();
    let unknown = Vec::from_iter(names.lines().filter(|name| !is_listed(name.as_bytes())));
    assert_eq!(unknown, [""; 0], "add these to src/import/support/attributes.rs");
}

#[test]
fn what_is_in_no_table_is_refused_by_name() {
    let function = "define void @f() #0 { ret void }\nattributes #0 =";
    for (name, source) in [
        ("novel", format!("{function} {{ novel }}")),
        ("novel-guard", format!("{function} {{ \"novel-guard\"=\"on\" }}")),
        ("+novel", format!("{function} {{ \"target-features\"=\"+sse2,+novel\" }}")),
        ("safestack", format!("{function} {{ safestack }}")),
        ("novel", "!llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"novel\", i32 1}".into()),
    ] {
        let message = Scratch::with(&[("a.ll", &source)]).fail(1, "firn compile a.ll");
        assert!(message.lines().next().unwrap().contains(name), "{message}");
    }
}

fn section<E: Copy + Debug>(page: &mut String, title: &str, table: &Table<E>, is_shown: impl Fn(E) -> bool) {
    let list = |names: &[&str]| Vec::from_iter(names.iter().map(|name| format!("`{name}`"))).join(" ");
    let honoured = table.rows.iter().filter(|row| matches!(row.0, Treatment::Honoured(effect) if is_shown(effect)));
    let honoured = Vec::from_iter(honoured.flat_map(|row| row.1).copied());
    write!(page, "\n## {title}\n\n| Treatment | Names |\n|---|---|\n").unwrap();
    if !honoured.is_empty() {
        writeln!(page, "| Honoured | {} |", list(&honoured)).unwrap();
    }
    for (treatment, names) in table.rows {
        match treatment {
            Treatment::Honoured(_) => {}
            Treatment::Ignored(reason) => writeln!(page, "| Ignored. {reason} | {} |", list(names)).unwrap(),
            Treatment::Refused(reason) => writeln!(page, "| **Refused**: {reason} | {} |", list(names)).unwrap(),
        }
    }
}

#[test]
fn the_manual_lists_them() {
    let page = &mut String::from(
        "# Flags and attributes\n\n\
         Firn honours each of these names, ignores it for the reason given, or refuses it by name. It also refuses a name that\n\
         is in no table. A `*` stands for any ending. The flags that clang's front end handles alone are left out here; they\n\
         are in `src/cc/codegen.rs`.\n\n\
         This page is made from the code by `FIRN_BLESS=1 cargo test --test suite manual`.\n",
    );
    section(page, "Code-generation flags", &codegen::FLAGS, |it| !matches!(it, Effect::FrontEnd | Effect::Foreign));
    section(page, "Function attributes", &attributes::KEYWORDS, |_| true);
    section(page, "String attributes", &attributes::STRINGS, |_| true);
    section(page, "Parameter attributes", &attributes::PARAMETERS, |_| true);
    section(page, "Target features", &features::FEATURES, |_| true);
    section(page, "Target features that harden", &features::MITIGATIONS, |_| true);
    section(page, "Module flags", &module::FLAGS, |_| true);
    section(page, "Reserved variables", &module::VARIABLES, |_| true);
    section(page, "Metadata that shows in an object", &module::METADATA, |_| true);
    assert_page_is("docs/support.md", page);
}
