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
    support::{Scratch, assert_contains, describe, text},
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
    for round in rounds(6) {
        kill(&scratch, ["store gc", "store import other.pack", "batch corpus"][round as usize % 3], time, round);
        let resumed = scratch.json("rm -rf out; firn store verify >&2; firn resume default --out out --json");
        assert_eq!(computed(&resumed), [0; 7], "round {round}");
        assert_eq!(scratch.files("out"), scratch.files("expected"), "round {round}");
        scratch.run("firn store forget other || true");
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
        // Half of the stores have been opened since they were written, so that sled no longer reads all of its log.
        scratch.run(["true", "firn runs"][round as usize % 2]);
        // Every fourth blow falls on one of the small files beside the log.
        let others = Vec::from_iter(scratch.files(".firn/db").into_keys().filter(|name| name != "db"));
        let name = if round % 4 == 3 { &others[random([round, 4], others.len())] } else { "db" };
        let file = format!(".firn/db/{name}");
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

        let careless = scratch.shell("firn batch corpus --out out");
        match careless.status.code() {
            Some(0) => assert_eq!(scratch.files("out"), scratch.files("expected"), "round {round}"),
            Some(1) => assert_contains(&text(&careless.stderr), "firn store verify --repair"),
            _ => panic!("round {round}: {}", describe(&careless)),
        }
        scratch.run(&format!(
            "firn store verify --repair || test $? = 1; firn store verify; rm -rf out; firn batch corpus --out out # round {round}"
        ));
        assert_eq!(scratch.files("out"), scratch.files("expected"), "round {round}");
    }
}

#[test]
fn verify_names_damage() {
    let scratch = examples();
    scratch.run("firn batch corpus; truncate -s 20000 .firn/db/db");
    assert_contains(&scratch.run("firn store verify || test $? = 1"), "the store is damaged");
}

#[test]
fn no_command_writes_to_a_damaged_log_and_a_repair_sets_it_aside() {
    let scratch = examples();
    scratch.run("firn batch corpus --run first; firn store export first -o pack; firn batch corpus -O0 --run second");
    let mut log = fs::read(scratch.path(".firn/db/db")).unwrap();
    let at = log.windows(7).position(|bytes| bytes == b"rsecond").unwrap();
    log[at..].fill(0);
    scratch.write(".firn/db/db", log);
    let damaged = scratch.files(".firn/db");
    for command in ["runs", "status first", "batch corpus", "store gc", "store import pack", "store forget first"] {
        assert_contains(&scratch.fail(1, &format!("firn {command}")), "the store is damaged");
    }
    assert_contains(&scratch.run("firn store verify || test $? = 1"), "run `second` is lost");
    assert_eq!(scratch.files(".firn/db"), damaged);

    let repair = scratch.shell("firn store verify --repair");
    assert_eq!(repair.status.code(), Some(1));
    assert_contains(&text(&repair.stdout), "run `second` is lost");
    assert_contains(&text(&repair.stdout), ".firn/damaged-1");
    assert_eq!(scratch.files(".firn/damaged-1"), damaged);
    assert_eq!(scratch.json("firn store verify >&2; firn status first --json")["units"]["done"], 5);
}

#[test]
fn a_lost_unit_is_reported_as_damage() {
    let scratch = examples();
    scratch.run("firn batch corpus --until import");
    let database = sled::open(scratch.path(".firn/db")).unwrap();
    assert!(database.remove(b"udefault\xffqueens.ll").unwrap().is_some());
    database.flush().unwrap();
    drop(database);
    for command in ["firn status", "firn runs", "firn status --json", "firn store gc"] {
        assert_contains(&scratch.fail(1, command), "run `default` has lost 1 of its 5 units");
    }
    scratch.fail(1, "firn store verify --repair");
    scratch.run("firn batch corpus --until import");
    assert_eq!(scratch.json("firn status --json")["units"]["total"], 5);
}

#[test]
fn a_full_disk_is_a_clear_error_and_the_store_survives() {
    let (scratch, _) = undisturbed();
    if !scratch.shell("mkdir small; unshare -rm mount -t tmpfs none small").status.success() {
        return skip("this machine does not let a user mount a tmpfs in a namespace");
    }
    scratch.write(
        "fill",
        "mount -t tmpfs -o size=24m none small; export FIRN_STORE=small/store
         firn batch corpus --until simplify
         for free in 8000 1000 0; do
             rm -f small/ballast; fallocate -l $(($(df --output=avail small | tail -n 1) - free))K small/ballast
             if firn batch corpus 2>error; then exit 1; fi
             grep -q 'is full' error
         done
         rm small/ballast; firn store verify; firn resume default --out out",
    );
    scratch.run("unshare -rm sh -e fill");
    assert_eq!(scratch.files("out"), scratch.files("expected"));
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
