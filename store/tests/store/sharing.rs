//! Many handles to one store, as separate processes have them.

use std::{
    fs::File,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

use firn_store::{Changes, Error, Store};
use tempfile::tempdir;

use crate::support::*;

#[test]
fn writers_lose_nothing_to_each_other_or_to_collections() {
    let folder = tempdir().unwrap();
    let (path, idle) = (folder.path(), Store::open_or_create(folder.path()).unwrap());
    add_run(&idle, "shared", [100]);
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Relaxed) {
                Store::open(path).unwrap().collect_garbage(None).unwrap();
            }
        });
        let write = |writer: u64| {
            let store = Store::open(path).unwrap();
            for seed in 8 * writer..8 * writer + 8 {
                // The unit's snapshots are garbage when it is added, so a collection may be removing them.
                add_run(&store, &format!("scrap{writer}"), [seed]);
                store.session().unwrap().forget(&format!("scrap{writer}")).unwrap();
                add_run(&store, "shared", [seed]);
                store.maintain().unwrap();
            }
        };
        let writers = Vec::from_iter((0..4).map(|writer| scope.spawn(move || write(writer))));
        let results = Vec::from_iter(writers.into_iter().map(|writer| writer.join()));
        is_done.store(true, Relaxed);
        assert!(results.iter().all(Result::is_ok));
    });
    assert_eq!(run_names(&idle), ["shared"]);
    assert_eq!(contents(&idle, "shared").len(), 33);
    assert_sound(path);
}

#[test]
fn a_unit_cannot_name_what_another_process_has_collected() {
    let folder = tempdir().unwrap();
    let store = Store::open_or_create(folder.path()).unwrap();
    add_run(&store, "scrap", [1]);
    let session = store.session().unwrap();
    let mut changes = Changes::default();
    changes.add_run(head("late"));
    changes.add_unit("late", session.unit("scrap", "1.ll").unwrap().unwrap());
    session.forget("scrap").unwrap();
    Store::open(folder.path()).unwrap().collect_garbage(None).unwrap();
    assert!(matches!(session.commit(changes), Err(Error::Missing(_))));
    assert_sound(folder.path());
}

#[test]
fn reading_and_committing_go_on_while_another_holds_the_lock() {
    let folder = tempdir().unwrap();
    let store = Store::open_or_create(folder.path()).unwrap();
    let lock = File::create(folder.path().join("lock")).unwrap();
    lock.lock().unwrap();
    add_run(&store, "base", 0..3);
    store.sync().unwrap();
    assert_eq!(contents(&Store::open(folder.path()).unwrap(), "base").len(), 3);
}
