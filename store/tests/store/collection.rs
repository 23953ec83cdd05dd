//! Garbage collection, and the size limit.

use std::fs;

use firn_schema::Memo;
use firn_store::{Changes, Store};
use tempfile::tempdir;

use crate::support::*;

fn has_result(store: &Store, seed: u64) -> bool {
    let session = store.session().unwrap();
    let Some(Memo::Stage(stage)) = session.memo(result_key(seed)).unwrap() else { return false };
    session.bytes(stage.manifest).is_ok()
}

#[test]
fn collection_keeps_what_runs_need_and_shrinks_the_folder() {
    let folder = tempdir().unwrap();
    let store = Store::open_or_create(folder.path()).unwrap();
    add_run(&store, "kept", 1..3);
    add_run(&store, "forgotten", 2..30);
    let before = contents(&store, "kept");
    store.session().unwrap().forget("forgotten").unwrap();

    let collection = store.collect_garbage(None).unwrap();
    assert_eq!((collection.snapshots_kept, collection.snapshots_removed), (2 * SNAPSHOTS, 27 * SNAPSHOTS));
    assert!(collection.bytes_after < 4 * UNIT_SIZE, "{collection:?}");
    assert_eq!(contents(&store, "kept"), before);
    assert_eq!(store.session().unwrap().statistics().unwrap().results, 2 * RESULTS);
    assert_sound(folder.path());
}

#[test]
fn the_least_recently_used_results_go_first_then_automatic_runs_and_never_a_named_one() {
    let folder = tempdir().unwrap();
    let named = Store::open_or_create(folder.path()).unwrap();
    let store = Store::open(folder.path()).unwrap().with_automatic_runs(true);
    add_run(&named, "named", 0..2);
    // Writing to a named run without naming it does not make it automatic.
    add_run(&store, "named", [0]);
    add_run(&store, "older", 10..14);
    add_run(&store, "newer", 20..24);
    add_run(&store, "forgotten", 30..40);
    store.session().unwrap().forget("forgotten").unwrap();
    let mut changes = Changes::default();
    changes.add_memo(result_key(30), store.session().unwrap().memo(result_key(30)).unwrap().unwrap());
    store.commit(changes).unwrap();

    let collect = |units: u64| {
        let collection = store.collect_garbage(Some(units * UNIT_SIZE)).unwrap();
        assert!(collection.bytes_after <= units.max(4) * UNIT_SIZE, "{collection:?}");
        assert_sound(folder.path());
        collection.dropped_runs
    };
    assert_eq!(collect(30), [""; 0]);
    assert!((30..40).all(|seed| has_result(&store, seed)));
    assert_eq!(collect(16), [""; 0]);
    assert_eq!([30, 31, 32, 39].map(|seed| has_result(&store, seed)), [true, false, false, true]);
    assert_eq!(collect(9), ["older"]);
    let in_use = store.use_run("newer").unwrap();
    assert_eq!(store.collect_garbage(Some(0)).unwrap().dropped_runs, [""; 0]);
    drop(in_use);
    assert_eq!(collect(0), ["newer"]);
    assert_eq!((run_names(&store), contents(&store, "named").len()), (vec!["named".into()], 2));
}

#[test]
fn a_store_keeps_to_its_limit_by_itself() {
    let folder = tempdir().unwrap();
    let (store, limit) = (Store::open_or_create(folder.path()).unwrap(), 16 * UNIT_SIZE);
    store.set_limit(Some(limit)).unwrap();
    add_run(&store, "named", 0..3);
    for seed in 10..50 {
        add_run(&Store::open(folder.path()).unwrap().with_automatic_runs(true), &format!("build{seed}"), [seed]);
        assert!(store.session().unwrap().statistics().unwrap().disk_bytes <= limit, "after {seed}");
    }
    let runs = run_names(&store);
    assert!(runs.len() > 5 && runs.ends_with(&["build48", "build49", "named"].map(String::from)), "{runs:?}");
    // What says that a run is forgotten outlasts the run's own records.
    fs::remove_dir_all(folder.path().join("index")).unwrap();
    assert_eq!(run_names(&Store::open(folder.path()).unwrap()), runs);
    assert_sound(folder.path());
}

#[test]
fn named_runs_past_the_limit_do_not_make_every_command_collect() {
    let folder = tempdir().unwrap();
    let store = Store::open_or_create(folder.path()).unwrap();
    add_run(&store, "named", 0..40);
    store.set_limit(Some(UNIT_SIZE)).and_then(|()| store.sync()).unwrap();
    let journals = files(&folder.path().join("journal"));
    (40..43).for_each(|seed| add_run(&Store::open(folder.path()).unwrap(), "named", [seed]));
    assert_eq!(files(&folder.path().join("journal")), journals);
    assert_eq!(contents(&store, "named").len(), 43);
}
