//! Counting what programs do, and compiling by the counts.

use crate::support::{Scratch, assert_contains, describe, text};

const WORK: &str = r#"#include <stdio.h>
#include <stdlib.h>
static int square(int x) { return x * x; }
static int negate(int x) { return -x; }
int (*volatile steps[])(int) = {square, negate};
__attribute__((noinline)) void never(void) {
    puts("never");
}
__attribute__((noinline)) int classify(int x) {
    switch (x % 100) {
    case 0: return rand() & 0;
    case 1: return puts("") & 0;
    case 2: case 3: return steps[1](x);
    default: return steps[x < 0](x & 7);
    }
}
static void finish(long sum) {
    printf("%ld\n", sum);
    exit(0);
}
int main(int argc, char **argv) {
    long sum = 0;
    for (int i = 0; i < 1000; i++)
        sum += classify(i);
    if (argc > 5)
        never();
    finish(sum);
    puts("too late");
}
"#;

/// The count of each line that `firn coverage` lists for a folder.
fn lines(scratch: &Scratch, folder: &str) -> impl Fn(u32) -> Option<u64> + use<> {
    let report = scratch.run(&format!("firn coverage {folder}"));
    move |line| report.lines().find_map(|it| it.strip_prefix(&format!("DA:{line},"))?.parse().ok())
}

#[test]
fn coverage_gives_each_line_its_count_over_all_runs() {
    let scratch = Scratch::with(&[("work.c", WORK)]);
    scratch.run("firn-cc -g --verify -fprofile-generate=deep/counts work.c; ./a.out; cd /; \"$OLDPWD/a.out\"");
    let count = lines(&scratch, "deep/counts");
    let expected =
        [(3, 1920), (4, 40), (7, 0), (10, 2000), (11, 20), (13, 40), (14, 1920), (18, 2), (24, 2000), (26, 0), (27, 2)];
    assert_eq!(expected.map(|(line, _)| (line, count(line))), expected.map(|(line, count)| (line, Some(count))));
    assert_contains(&scratch.run("firn coverage deep/counts"), "FNDA:2000,classify\n");
}

#[test]
fn counts_survive_threads_forks_libraries_and_runs_at_once() {
    let library = "int tick(int x) {\n    return x + 1;\n}\n";
    let program = r#"
        #include <pthread.h>
        #include <stdlib.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int tick(int);
        static void *work(void *none) { for (int i = 0; i < 200000; i++) tick(i); return none; }
        int main(void) {
            pthread_t threads[3];
            work(0);
            if (fork() == 0) exit(work(0) != 0);
            for (int i = 0; i < 3; i++) pthread_create(&threads[i], 0, work, 0);
            for (int i = 0; i < 3; i++) pthread_join(threads[i], 0);
            wait(0);
        }"#;
    let scratch = Scratch::with(&[("tick.c", library), ("main.c", program)]);
    scratch.run(
        "firn-cc -O2 -g -fPIC -shared -fprofile-generate=p tick.c -o libtick.so
         firn-cc -O2 -fprofile-generate=p main.c ./libtick.so -Wl,--gc-sections
         for run in 1 2 3 4; do ./a.out & done; wait",
    );
    assert_eq!(lines(&scratch, "p")(2), Some(4 * 5 * 200_000));
}

#[test]
fn counts_become_chances_sections_and_direct_calls() {
    let scratch = Scratch::with(&[("work.c", WORK)]);
    let expected = scratch.run("firn-cc -O2 -fprofile-generate=p work.c; ./a.out");
    assert_eq!(scratch.run("firn-cc -O2 --verify -fprofile-use=p work.c 2>&1; ./a.out"), expected);
    let graph = scratch.run("firn compile work.c -fprofile-use=p --until simplify | tee work.firn");
    for part in ["calls 1000 hot_from", "0 -> 1 chance 10000", "{chance 999001}", "Call @square"] {
        assert_contains(&graph, part);
    }
    assert_eq!(scratch.run("firn compile work.firn --until simplify"), graph);
    let symbols = scratch.run("firn-cc -O2 -fprofile-use=p -c work.c; objdump -t work.o");
    let section = |name: &str| symbols.lines().find(|line| line.ends_with(name)).unwrap().split_whitespace().nth(3);
    assert_eq!([" classify", " never"].map(section), [Some(".text.hot"), Some(".text.unlikely")]);
}

#[test]
fn an_edit_costs_only_that_functions_counts() {
    let scratch = Scratch::with(&[("work.c", WORK)]);
    let expected = scratch.run("firn-cc -O2 -fprofile-generate=p work.c; ./a.out");
    scratch.write("work.c", format!("\n\n{}", WORK.replace("puts(\"never\");", "if (rand()) puts(\"never\");")));
    let build = scratch.shell("firn-cc -O2 -Werror -fprofile-use=p work.c; ./a.out");
    assert_eq!(text(&build.stdout), expected, "{}", describe(&build));
    assert_eq!(text(&build.stderr).lines().count(), 1);
    assert_contains(&text(&build.stderr), "the profile is stale for `never`");
    assert_contains(&scratch.run("firn compile work.c -fprofile-use=p --until simplify"), "calls 1000 hot_from");
}

#[test]
fn a_missing_or_damaged_profile_gives_a_note_and_the_plain_object() {
    let scratch = Scratch::with(&[("work.c", WORK)]);
    let note = || scratch.run("firn-cc -O2 -Werror -fprofile-use=p -c work.c 2>&1; objdump -d work.o | cmp - plain");
    scratch.run("firn-cc -O2 -c work.c; objdump -d work.o > plain");
    assert_contains(&note(), "holds no profile");
    scratch.run("firn-cc -O2 -fprofile-generate=p work.c; ./a.out");
    let path = scratch.path(scratch.run("ls p/*").trim());
    let whole = std::fs::read(&path).unwrap();
    for position in [3, 9, 50, whole.len() / 3, whole.len() - 5] {
        let mut flipped = whole.clone();
        flipped[position] ^= 4;
        for damaged in [&flipped, &whole[..position]] {
            std::fs::write(&path, damaged).unwrap();
            assert_contains(&note(), "is damaged");
        }
    }
    assert_contains(&scratch.fail(1, "firn coverage p"), "is damaged");
}

#[test]
fn a_stored_run_follows_its_profile() {
    let scratch = Scratch::with(&[("src/work.c", WORK)]);
    scratch.run(
        "firn batch src -fprofile-generate=p --run counting --out counting; cc counting/work.o; ./a.out
         firn batch src -fprofile-use=p --out first; ./a.out 1 2 3 4 5; firn batch src -fprofile-use=p --out second
         firn compile src/work.c -fprofile-use=p -o fresh.o; cmp fresh.o second/work.o; ! cmp -s fresh.o first/work.o",
    );
}
