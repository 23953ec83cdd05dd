//! `diff`, `show`, `blame` and `report` on stored runs, and the walk-through in the manual.

use serde_json::{Value, json};

use crate::support::{Scratch, assert_contains, repository, text};

/// Two runs, `old` and `new`, of one C file each.
fn runs(old: &str, new: &str) -> Scratch {
    let scratch = Scratch::with(&[("old/a.c", old), ("new/a.c", new)]);
    scratch.run("firn batch old --run old && firn batch new --run new");
    scratch
}

/// The output of a `diff` that finds a difference.
#[track_caller]
fn difference(scratch: &Scratch, arguments: &str) -> String {
    let output = scratch.shell(&format!("firn diff {arguments}"));
    assert_eq!(output.status.code(), Some(1), "{}", text(&output.stderr));
    text(&output.stdout)
}

fn names(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|entry| entry[key].clone()).collect()
}

#[test]
fn the_walk_through_prints_what_the_manual_says() {
    let manual = std::fs::read_to_string(repository("docs/inspecting.md")).unwrap();
    let scratch = Scratch::with(&[]);
    std::os::unix::fs::symlink(repository("examples"), scratch.path("examples")).unwrap();
    let sessions = manual.split("```console").skip(1).map(|rest| rest.split("```").next().unwrap());
    let steps = Vec::from_iter(sessions.flat_map(|session| session.split("\n$ ").skip(1)));
    assert!(steps.len() >= 8);
    for step in steps {
        let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
        let output =
            command.strip_prefix("firn diff ").map_or_else(|| scratch.run(command), |rest| difference(&scratch, rest));
        // The numbers change with every improvement to a pass.
        let words = |text: &str| text.replace(|c: char| c.is_ascii_digit() || c == ' ', "");
        shown.lines().filter(|&line| line != "...").for_each(|line| assert_contains(&words(&output), &words(line)));
    }
}

#[test]
fn a_diff_lists_functions_and_the_stage_where_they_part() {
    let same = "int same(int x, int y) { return x * y; }\n";
    let scratch = runs(
        &format!("int edited(int x, int y) {{ return x - y; }} int gone(void) {{ return 1; }} {same}"),
        &format!("{same} int come(void) {{ return 2; }} int edited(int x, int y) {{ return y - x; }}"),
    );
    let found: Value = serde_json::from_str(&difference(&scratch, "old new --json")).unwrap();
    assert_eq!(names(&found["changed"], "function"), json!(["edited"]));
    assert_eq!((&found["changed"][0]["unit"], &found["changed"][0]["first_stage"]), (&json!("a.c"), &json!("import")));
    assert_eq!(
        (names(&found["added"], "function"), names(&found["removed"], "function")),
        (json!(["come"]), json!(["gone"]))
    );
    assert_contains(
        &difference(&scratch, "old new -f 'edit*'"),
        "-  %2: i32 = Sub.nsw %0, %1\n+  %2: i32 = Sub.nsw %1, %0\n",
    );
    assert_contains(&difference(&scratch, "old@emit new -f edited --color always"), "\x1b[32m+  subl");
    assert_contains(&scratch.run("firn diff old new -f same && firn diff old old"), "no difference in 3 functions");
    assert_contains(&scratch.fail(2, "firn diff old new -f editde"), "did you mean `edited`?");
    assert_contains(&scratch.fail(2, "firn diff old absent"), "no run named `absent`");
    assert_contains(&scratch.fail(2, "firn diff old new --unit b.c"), "no unit `b.c`");
}

#[test]
fn data_counts_but_the_numbering_of_strings_does_not() {
    let source = |first: &str, last: &str, limit: u32| {
        format!(
            "int puts(const char *), limit = {limit}; void f(void) {{ {first} }} void g(void) {{ puts(\"g\"); }} void h(void) {{ puts(\"{last}\"); }}"
        )
    };
    let scratch = runs(&source("", "old", 1), &source("puts(\"f\");", "new", 2));
    let found: Value = serde_json::from_str(&difference(&scratch, "old new --json")).unwrap();
    assert_eq!(names(&found["changed"], "function"), json!(["f", "h"]));
    assert!(
        found["data"].as_array().unwrap().contains(&json!({"unit": "a.c", "symbol": "limit", "change": "changed"}))
    );
    assert_contains(&difference(&scratch, "old new -f h"), "\"new\\x00\"");
}

#[test]
fn blame_gives_source_lines_and_the_passes_behind_a_node() {
    let source = "static int third(int x) {\n  return x / 3;\n}\nint f(int x) {\n  return third(x) - x;\n}\n";
    let scratch = Scratch::with(&[("a.c", source)]);
    scratch.run("firn-cc --store .firn --run base -g -O2 -c a.c");
    let blamed = scratch.run("firn blame base@emit -f f");
    let multiplication = blamed.lines().find(|line| line.contains("Mul")).expect(&blamed);
    assert_contains(multiplication, "a.c:2 in a.c:5  inline");
    assert_contains(multiplication, "> constant-arithmetic");
    assert_contains(blamed.lines().rfind(|line| line.contains("Sub")).expect(&blamed), "a.c:5  import > select");
}

#[test]
fn another_builds_run_is_answered_as_far_as_it_is_stored() {
    let scratch = runs("int f(int x) { return x + 1; }", "int f(int x) { return x + 2; }");
    let store = firn_store::Store::open(&scratch.path(".firn")).unwrap();
    let (session, mut changes) = (store.session().unwrap(), firn_store::Changes::default());
    let unit = session.unit("old", "a.c").unwrap().unwrap();
    changes.add_unit("old", firn_schema::RunUnit { compiler: firn_store::digest(b"another"), ..unit });
    session.commit(changes).unwrap();
    drop(session);
    drop(store);
    assert_contains(&difference(&scratch, "old new -f f"), "+  %1: i32 = Add.nsw %0, 2");
    for command in ["blame old -f f", "show old -f f --passes"] {
        let answer = scratch.run(&format!("firn {command} 2>&1"));
        assert_contains(&answer, "another build");
        assert_contains(&answer, "Add.nsw %0, 1");
    }
    assert_contains(&scratch.fail(1, "firn why old"), "another build");
    assert_contains(
        &scratch.run("firn report new old -o page.html && cat page.html"),
        "another build compiled have no notes",
    );
}

#[test]
fn names_stay_text_in_pages_and_drawings() {
    let scratch = Scratch::with(&[("a.ll", "define i32 @\"</script><b>&amp;\\22\"(i32 %x) {\n ret i32 %x\n}\n")]);
    scratch.run("firn batch a.ll --run '<b>'");
    for stage in ["import", "emit"] {
        let svg = scratch.run(&format!("firn show '<b>@{stage}' -f '*' --format svg"));
        assert!(svg.contains("&#60;/script&#62;") && !svg.contains("<b>"), "{svg}");
        assert_contains(&scratch.run(&format!("firn show '<b>@{stage}' -f '*' --format dot")), r#"<b>&amp;amp;\\\"\""#);
    }
    let page = scratch.run("firn report '<b>' -o page.html && cat page.html");
    // The runs, the one function and the code.
    assert!(!page.contains("<b>") && page.matches("</script>").count() == 3);
    assert_contains(&page, "\\u003c/script>");
}
