//! `cargo firn`, on the project in `tests/cargo`.

use crate::support::{Scratch, assert_contains, repository, text};

const RELEASE: &str = "target/firn/x86_64-unknown-linux-gnu/release";
const PRINTED: &str = "Some(12) 14 1 0\n8 5 41 false\n";

/// Fails if it is given bitcode, or a library with any.
const STRICT_LINKER: &str = r#"#!/bin/sh
for input; do
    case $input in
        *plugin-opt*) exit 3 ;;
        *.o) head -c 4 "$input" | grep -q ELF || exit 4 ;;
        */rustlib/*) ;;
        *.rlib) for member in $(ar t "$input"); do ar p "$input" "$member" | head -c 4 | grep -q ELF || exit 5; done ;;
    esac
done
echo "$@" >>"$(dirname "$0")/linked"
exec cc "$@"
"#;

fn project() -> Scratch {
    let scratch = Scratch::with(&[]);
    scratch.run(&format!("cp -r '{}'/. .", repository("tests/cargo").display()));
    scratch
}

/// The tests themselves may be run by a cargo with settings of its own.
fn clean(script: &str) -> String {
    format!("unset RUSTFLAGS RUSTC_WRAPPER CARGO_TARGET_DIR CARGO_BUILD_TARGET CARGO_INCREMENTAL\n{script}")
}

#[test]
fn programs_libraries_and_backtraces_work_and_each_build_is_a_run() {
    let scratch = project();
    assert_eq!(scratch.run(&clean("cargo firn build --release; cargo firn run -q --release -p app -- 3 4")), PRINTED);
    assert_contains(&scratch.run(&format!("readelf -p .comment {RELEASE}/libshapes.rlib")).to_lowercase(), "firn");
    assert!(!scratch.path("target/release").exists());
    assert_eq!(firn_store::Store::open(&scratch.path("target/firn/store")).unwrap().limit().unwrap(), Some(2 << 30));

    let panicked = scratch.shell(&format!("RUST_BACKTRACE=1 {RELEASE}/app 3"));
    assert!(text(&panicked.stdout).starts_with("None 6 1 0\n"));
    for frame in ["shapes::area", "shapes/src/lib.rs:21:", "app/src/main.rs:5:"] {
        assert_contains(text(&panicked.stderr).split_once("stack backtrace").unwrap().1, frame);
    }

    scratch.write("main.c", "long square(long); int main(void) { return square(6) != 36; }");
    scratch
        .run(&format!("cc main.c {RELEASE}/libplugin.a; ./a.out; cc main.c \"$PWD\"/{RELEASE}/libplugin.so; ./a.out"));

    scratch.run(&clean("sed -i 's/2 \\* sides/5 * sides/' shapes/src/lib.rs; cargo firn build --release -p shapes"));
    let runs = scratch.json(&clean("cargo firn runs --json")).to_string();
    assert!(runs.contains("release-2") && !runs.contains("release-3"), "{runs}");
    let difference = text(&scratch.shell(&clean("cargo firn diff release-1 release-2")).stdout);
    assert_contains(&difference, "perimeter");
    assert_contains(&difference, "shapes-0.3/lib");
    assert!(!difference.contains("area") && !difference.contains("app-1"), "{difference}");

    // Cargo itself would not notice another compiler.
    let rebuilt = scratch.shell(&clean("cargo firn --disable inline build --release -p shapes"));
    assert_contains(&text(&rebuilt.stderr), "Compiling shapes");
}

#[test]
fn a_new_version_of_a_dependency_changes_only_what_it_changes() {
    let scratch = project();
    scratch.run("rm -r plugin; sed -i 's/\"plugin\", //' Cargo.toml");
    scratch.run(&clean("cargo firn build --release; sed -i 's/0.3.1/0.3.2/' shapes/Cargo.toml"));
    assert_contains(&text(&scratch.shell(&clean("cargo firn build --release")).stderr), "Compiling app");
    scratch.run(&clean("cargo firn diff release-1 release-2"));
    let units = firn_store::Store::open(&scratch.path("target/firn/store")).unwrap();
    let units = units.session().unwrap().units("release-2").unwrap();
    assert_eq!(Vec::from_iter(units.iter().map(|unit| &*unit.name)), ["app-1/bin/app", "shapes-0.3/lib"]);
    assert!(units.iter().flat_map(|unit| &unit.efforts).all(|effort| effort.computed == 0));
}

#[test]
fn the_users_settings_hold_and_no_bitcode_reaches_the_linker() {
    let scratch = project();
    scratch.write("strict-gcc", STRICT_LINKER);
    scratch.write("wrapper", "#!/bin/sh\necho \"$@\" >>\"$(dirname \"$0\")/wrapped\"\nexec \"$@\"\n");
    scratch.write(
        ".cargo/config.toml",
        r#"build = { rustc-wrapper = "./wrapper", rustflags = ["--cfg=marked", "-Ctarget-cpu=native"], target-dir = "out" }
        target.x86_64-unknown-linux-gnu.linker = "./strict-gcc""#,
    );
    scratch.run("chmod +x strict-gcc wrapper");
    let printed = scratch.run(&clean("cargo firn run -q -p app -- 3 4"));
    assert_eq!(printed, PRINTED.replace("false", "true"));
    assert!(scratch.path("out/firn/store").is_dir());
    assert_contains(&scratch.read("wrapped"), "--crate-name shapes");

    let tested = scratch.run(&clean("cargo firn test -p shapes"));
    assert_contains(&tested, "a_line - should panic ... ok");
    assert_contains(&tested, "area (line 14) ... ok");
    let doctests =
        Vec::from_iter(scratch.read("linked").lines().filter(|it| it.contains("rust_out")).map(String::from));
    assert!(!doctests.is_empty() && doctests.iter().all(|line| line.contains("firn-link-")), "{doctests:?}");
}

#[test]
fn profiles_may_abort_on_panic_or_ask_for_lto() {
    let scratch = project();
    scratch.run(&clean("cargo firn --no-store install -q --path app --root installed --profile abort"));
    assert_eq!(scratch.run("installed/bin/app 3 4"), PRINTED);
    assert_contains(&scratch.fail(134, "installed/bin/app 3 || exit"), "index out of bounds");
    assert_eq!(scratch.run(&clean("cargo firn --no-store run -q --profile lto -p app -- 3 4")), PRINTED);
    // Its one call is in another crate.
    assert!(!scratch.run("nm target/firn/*/lto/app").contains("successor"));
    assert!(!scratch.path("target/firn/store").exists());
}

#[test]
fn what_firn_cannot_do_is_an_error_that_names_the_crate() {
    let scratch = Scratch::with(&[
        ("Cargo.toml", "[package]\nname = \"last-register\"\nedition = \"2024\"\n"),
        ("src/lib.rs", "#[unsafe(no_mangle)] pub fn entry() { unsafe { std::arch::asm!(\"\", in(\"xmm15\") 1.0) } }"),
    ]);
    let message = scratch.fail(101, &clean("cargo firn build"));
    assert_contains(&message, "Firn cannot compile the crate `last_register`");
    assert_contains(&message, "xmm15");
    let message = scratch.fail(101, &clean("RUSTFLAGS=-Cinstrument-coverage cargo firn build"));
    assert_contains(&message, "`-C instrument-coverage` is not supported");
    assert_contains(&scratch.fail(1, &clean("rm Cargo.toml; cargo firn build")), "could not find `Cargo.toml`");
}
