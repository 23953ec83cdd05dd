//! Kills, full disks, damage and company: after each, resuming gives the objects of an undisturbed run.
//!
//! `FIRN_FAULT_ROUNDS` asks for more kills and more damaged stores, and `FIRN_FAULT_CORPUS` adds a folder of units.

use std::{
    fs,
    io::Write,
    thread,
    time::{Duration, Instant},
};

use crate::{
    corpus::{computed, distinct_functions, examples, skip},
    support::{Scratch, assert_contains, repository, text},
};

fn rounds(default: u64) -> std::ops::Range<u64> {
    0..std::env::var("FIRN_FAULT_ROUNDS").map_or(default, |rounds| rounds.parse().unwrap())
}

/// A number below `limit` that depends only on the seeds.
fn random(seeds: [u64; 2], limit: usize) -> usize {
    let hash = blake3::hash(&seeds.map(u64::to_le_bytes).concat());
    usize::from_le_bytes(hash.as_bytes()[..8].try_into().unwrap()) % limit
}

/// The examples and some more, with their objects in `expected`, and how long that took.
fn undisturbed() -> (Scratch, Duration) {
    let scratch = examples();
    (0..6).for_each(|seed| scratch.write(&format!("corpus/more/{seed}.ll"), distinct_functions(seed, 8)));
    scratch.run(r#"test -z "${FIRN_FAULT_CORPUS:-}" || cp -rL "$FIRN_FAULT_CORPUS" corpus/added"#);
    let start = Instant::now();
    scratch.run("firn batch corpus --store undisturbed --out expected");
    (scratch, start.elapsed())
}

/// Kills a command at a random moment within `time`.
fn kill(scratch: &Scratch, arguments: &str, time: Duration, seed: u64) {
    let mut child = scratch.start(arguments);
    thread::sleep(time * random([seed, 0], 1000) as u32 / 1000);
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn a_killed_batch_resumes() {
    let (scratch, time) = undisturbed();
    let expected = scratch.files("expected");
    for round in rounds(4) {
        scratch.run("rm -rf .firn out; mkdir out");
        kill(&scratch, "batch corpus --out out", time, 2 * round);
        kill(&scratch, "batch corpus --out out", time, 2 * round + 1);
        let mut objects = scratch.files("out").into_iter().filter(|(name, _)| name.ends_with(".o"));
        assert!(objects.all(|(name, hash)| expected[&name] == hash), "round {round}");
        scratch.run("firn batch corpus --out out; firn store verify");
        assert_eq!(scratch.files("out"), expected, "round {round}");
    }
}

#[test]
fn no_kill_loses_a_finished_run() {
    let (scratch, _) = undisturbed();
    scratch.run("firn batch corpus; firn batch corpus -O0 --run other; firn store export other -o other.pack");
    let start = Instant::now();
    scratch.run("firn store gc");
    let time = start.elapsed();
    for round in rounds(8) {
        let command = ["store import other.pack", "store gc", "batch corpus", "store gc --max-size 1G"];
        kill(&scratch, command[round as usize % command.len()], time, round);
        let resumed = scratch.json("rm -rf out; firn store verify >&2; firn resume default --out out --json");
        assert!(computed(&resumed).iter().all(|&count| count == 0), "round {round}");
        assert_eq!(scratch.files("out"), scratch.files("expected"), "round {round}");
        scratch.run("firn store forget other || true");
    }
}

#[test]
fn no_kill_hurts_an_upgrade() {
    let scratch = Scratch::with(&[]);
    let old_store = format!("rm -rf .firn; cp -r '{}' .firn", repository("tests/format/v1.store").display());
    let contents =
        "firn store verify; ls .firn | grep -e ^db -e ^upgrade -e -v1 || firn store export whole partial -o pack";
    scratch.run(&old_store);
    let start = Instant::now();
    scratch.run("firn runs");
    let time = start.elapsed();
    scratch.run(&format!("{contents}; mv pack expected"));
    for round in rounds(6) {
        scratch.run(&old_store);
        kill(&scratch, "runs", time, 2 * round);
        kill(&scratch, "runs", time, 2 * round + 1);
        scratch.run(&format!("firn runs; {contents}; cmp pack expected; rm pack # round {round}"));
    }
}

#[test]
fn an_interrupt_says_how_to_go_on() {
    let scratch = Scratch::with(&[("corpus/quick.ll", &distinct_functions(0, 2))]);
    // The batch waits for this unit's text until it is interrupted.
    scratch.run("mkfifo endless.ll");
    let child = scratch.start("batch corpus endless.ll --run long -j1");
    let pipe = fs::File::create(scratch.path("endless.ll")).unwrap();
    // However slow the machine, the finished unit reaches the store before the batch's time to wind down begins.
    let is_saved = |_| {
        thread::sleep(Duration::from_millis(100));
        let status = scratch.shell("firn status long --json").stdout;
        serde_json::from_slice::<serde_json::Value>(&status).is_ok_and(|status| status["units"]["done"] == 1)
    };
    let saved = (0..600).any(is_saved);
    scratch.run(&format!("kill -INT {}", child.id()));
    assert!(saved, "the first unit was never stored");
    let output = child.wait_with_output().unwrap();
    drop(pipe);
    assert_eq!(output.status.code(), Some(130));
    assert_contains(&text(&output.stderr), "`firn resume long`");
    assert_eq!(
        scratch.json("firn status long --json")["units"],
        serde_json::json!({"total": 2, "done": 1, "failed": 0})
    );
}

#[test]
fn damage_is_never_a_wrong_object() {
    let (scratch, _) = undisturbed();
    for round in rounds(4) {
        scratch.run("rm -rf .firn out; cp -r undisturbed .firn");
        // Half of the stores have their records in a database, and the others in a journal.
        scratch.run(["true", "firn store gc"][round as usize % 2]);
        // Every third blow falls on one of the small files beside the records.
        let size = |name: &String| fs::metadata(scratch.path(".firn").join(name)).unwrap().len();
        let mut names = Vec::from_iter(scratch.files(".firn").into_keys().filter(|name| size(name) > 0));
        names.sort_by_key(|name| std::cmp::Reverse(size(name)));
        let file = format!(".firn/{}", names[if round % 3 == 2 { random([round, 4], names.len()) } else { 0 }]);
        let mut bytes = fs::read(scratch.path(&file)).unwrap();
        let used = bytes.iter().rposition(|&byte| byte != 0).unwrap();
        let at = random([round, 1], used + 1);
        match random([round, 2], 5) {
            0 => bytes.truncate(at),
            1 => bytes.iter_mut().skip(at).take(4096).for_each(|byte| *byte = 0),
            2 => bytes.iter_mut().skip(at).take(64).for_each(|byte| *byte = 0xff),
            _ => bytes[at] ^= 1 << random([round, 3], 8),
        }
        scratch.write(&file, bytes);

        scratch.run(&format!("firn batch corpus --out out # round {round}"));
        assert_eq!(scratch.files("out"), scratch.files("expected"), "round {round}");
        scratch.run(&format!(
            "firn store verify --repair || test $? = 1; firn store verify; rm -rf out; firn batch corpus --out out # round {round}"
        ));
        assert_eq!(scratch.files("out"), scratch.files("expected"), "round {round}");
    }
}

#[test]
fn a_repair_names_what_is_lost_and_sets_the_damaged_file_aside() {
    let scratch = examples();
    scratch.run("firn batch corpus --run first");
    let first = fs::metadata(scratch.path(".firn/journal/00000000")).unwrap().len() as usize;
    scratch.run("firn batch corpus/sieve.ll -O0 --run second");
    let mut journal = fs::read(scratch.path(".firn/journal/00000000")).unwrap();
    journal.truncate(first.midpoint(journal.len()));
    scratch.write(".firn/journal/00000000", &journal);
    let lost = "unit `sieve.ll` of run `second` has lost snapshots";
    assert_contains(&scratch.run("firn runs"), "second");
    assert_contains(&scratch.run("firn store verify || test $? = 1"), lost);

    let repair = scratch.shell("firn store verify --repair");
    assert_eq!(repair.status.code(), Some(1));
    assert_contains(&text(&repair.stdout), lost);
    assert_contains(&text(&repair.stdout), ".firn/damaged-1");
    assert!(fs::read(scratch.path(".firn/damaged-1/00000000")).unwrap() == journal);
    assert_eq!(scratch.json("firn store verify >&2; firn status first --json")["units"]["done"], 5);
    assert_eq!(scratch.json("firn status second --json")["units"]["done"], 0);
    assert_eq!(scratch.json("firn resume second --json")["units"]["done"], 1);
}

/// Runs a script as the root of a namespace in which `small` is a disk of 24 MB, and the store is on it.
fn on_a_small_disk(scratch: &Scratch, script: &str) -> bool {
    if !scratch.shell("mkdir small; unshare -rm mount -t tmpfs none small").status.success() {
        skip("this machine does not let a user mount a tmpfs in a namespace");
        return false;
    }
    let prelude = "mount -t tmpfs -o size=24m none small; export FIRN_STORE=small/store
        available() { df --output=avail small | tail -n 1; }
        leave_free() { rm -f small/ballast; fallocate -l $(($(available) - $1))K small/ballast; }";
    scratch.write("script", format!("{prelude}\n{script}"));
    scratch.run("unshare -rm sh -ex script");
    true
}

#[test]
fn a_full_disk_is_a_clear_error_and_the_store_survives() {
    let (scratch, _) = undisturbed();
    let script = "firn batch corpus --until simplify
        for free in 4150 1000 0; do
            leave_free $free
            if firn batch corpus 2>error; then exit 1; fi
            grep -q 'is full' error
        done
        rm small/ballast; firn store verify; firn resume default --out out";
    if on_a_small_disk(&scratch, script) {
        assert_eq!(scratch.files("out"), scratch.files("expected"));
    }
}

#[test]
fn forget_and_gc_free_a_disk_that_is_full() {
    let (scratch, _) = undisturbed();
    let script = format!(
        "for round in $(seq {}); do
            rm -rf small/* out
            firn batch corpus -O0 --run large; firn batch corpus --run kept
            test $((round % 2)) = 1 || firn store gc
            leave_free $(((round - 1) / 2 % 50 * 4)); free=$(available)
            firn store forget large; firn store gc
            test $(available) -gt $((free + 64))
            firn store verify
            rm small/ballast; firn resume kept --out out; diff -r out expected; firn store gc; firn store verify
        done",
        rounds(2).end
    );
    on_a_small_disk(&scratch, &script);
}

#[test]
fn stores_of_both_formats_can_be_read_on_a_disk_that_cannot_be_written() {
    let scratch = examples();
    let script = format!(
        "firn batch corpus --run whole; firn batch corpus -O0 --run partial; cp -r '{}' small/old
        mount -o remount,ro small
        for FIRN_STORE in small/store small/old; do
            firn runs | grep partial; firn store verify; firn store stats; firn show whole@import --unit calculator.ll
            firn diff whole partial || test $? = 1
            firn report whole -o page; firn store export whole -o pack
            if firn batch corpus 2>error; then exit 1; fi
            grep -qi 'read-only' error
        done",
        repository("tests/format/v1.store").display()
    );
    on_a_small_disk(&scratch, &script);
}

#[test]
fn a_stopped_process_holds_up_no_compiler_and_is_named() {
    let scratch = examples();
    scratch.run("firn batch corpus/sieve.ll --until import");
    let script = r#"
        sh -c 'for lock in lock names.lock; do printf %10d $$ >.firn/$lock; done
               exec 8>>.firn/lock 9>>.firn/names.lock; flock 8; flock 9; kill -STOP $$' >/dev/null 2>&1 &
        holder=$!; trap 'kill -KILL $holder' EXIT
        until grep -q ') T' /proc/$holder/stat; do sleep 0.02; done
        firn batch corpus --until import; firn runs
        firn store gc 2>refusal & collector=$!
        firn compile corpus/sieve.ll --store .firn 2>note
        if wait $collector; then exit 1; fi
        grep "waiting for process $holder (sh)" note; grep "process $holder (sh), which is stopped" refusal"#;
    scratch.run(script);
}

#[test]
fn a_limit_drops_only_runs_that_the_user_has_not_named() {
    let scratch = examples();
    scratch.run(
        "export FIRN_STORE=.firn; firn batch corpus/sieve.ll; firn compile corpus/sieve.ll; firn-cc -c corpus/sieve.ll
         firn resume default; firn batch corpus/sieve.ll --run mine; firn-cc -c corpus/sieve.ll --run cc",
    );
    let mut dropped = scratch.json("firn store gc --max-size 0 --json")["dropped_runs"].as_array().unwrap().clone();
    dropped.sort_by_key(ToString::to_string);
    assert_eq!(dropped, ["compile", "default"]);
    assert_eq!(scratch.json("firn store limit 1.5G >&2; firn store limit --json")["limit"], 3_u64 << 29);
    assert_contains(&scratch.run("firn store limit none"), "no limit");
}

#[test]
fn parallel_compiles_and_collections_share_one_store() {
    let (scratch, _) = undisturbed();
    scratch.run(
        "export FIRN_STORE=shared; firn batch corpus --until import; firn store forget default
         for folder in $(cd corpus; find . -type d); do mkdir -p out/$folder; done
         for unit in $(cd corpus; find . -name '*.ll'); do firn compile corpus/$unit -o out/${unit%.ll}.o & jobs=\"$jobs $!\"; done
         firn batch corpus --out batched & jobs=\"$jobs $!\"
         for round in 1 2 3; do firn store gc; firn runs; done
         for job in $jobs; do wait $job; done
         firn store verify",
    );
    assert_eq!(scratch.files("out"), scratch.files("expected"));
    assert_eq!(scratch.files("batched"), scratch.files("expected"));
    let done = &scratch.json("firn status compile --store shared --json")["units"]["done"];
    assert_eq!(*done, scratch.files("expected").len());
}

#[test]
fn status_answers_while_a_batch_runs() {
    let scratch = Scratch::with(&[("corpus/quick.ll", &distinct_functions(0, 2))]);
    scratch.run("mkfifo slow.ll");
    let mut child = scratch.start("batch corpus slow.ll -j1");
    let mut pipe = fs::File::create(scratch.path("slow.ll")).unwrap();
    assert_contains(&scratch.run("firn status default"), "1 of 2 units done, 1 to do");
    pipe.write_all(distinct_functions(1, 1).as_bytes()).unwrap();
    drop(pipe);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_time_limit_stops_a_front_end_that_hangs() {
    // The front end starts a program that waits for ever for a pipe.
    let scratch = Scratch::with(&[("unit.c", "int fine;\n"), ("hangs", "#!/bin/sh\ncat pipe; exit $?\n")]);
    scratch.run("mkfifo pipe; chmod +x hangs");
    let summary = scratch.json("FIRN_CLANG=$PWD/hangs firn batch unit.c --timeout 1 --json || test $? = 1");
    assert_eq!(summary["failures"][0]["kind"], "limit");
    // Opening the pipe for writing would succeed if that program were still there.
    scratch.fail(124, "timeout 0.5 sh -c ': >pipe'");
    assert_eq!(scratch.json("firn batch unit.c --timeout 600 --json")["units"]["done"], 1);
}
