//! What is committed comes back.

use std::{fs, path::Path};

use firn_schema::*;
use firn_store::{Changes, Error, Store, digest};
use tempfile::tempdir;

use crate::support::*;

#[test]
fn snapshots_of_any_size_come_back_after_reopening() {
    let folder = tempdir().unwrap();
    let snapshots = [0, 1, 16_383, 16_384, 16_385, 0, 3 << 20, 7].map(|length| noise(length as u64, length));
    let mut changes = Changes::default();
    let addresses = snapshots.clone().map(|bytes| changes.add_snapshot(bytes));
    Store::open_or_create(folder.path()).unwrap().commit(changes).unwrap();

    let store = Store::open(folder.path()).unwrap();
    assert_eq!(addresses.map(|address| store.session().unwrap().bytes(address).unwrap()), snapshots);
    assert!(matches!(store.session().unwrap().bytes(digest(b"other")), Err(Error::Missing(_))));
}

#[test]
fn other_folders_and_newer_stores_are_refused_untouched() {
    let names = |path: &Path| fs::read_dir(path).unwrap().map(|entry| entry.unwrap().file_name()).collect::<Vec<_>>();
    for name in ["thesis.tex", "firn-store-v3"] {
        let folder = tempdir().unwrap();
        fs::write(folder.path().join(name), "").unwrap();
        let error = Store::open_or_create(folder.path()).err().unwrap();
        assert_eq!(matches!(error, Error::NewerFormat { version: 3, .. }), name == "firn-store-v3");
        assert_eq!(matches!(error, Error::NotAStore(_)), name == "thesis.tex");
        assert_eq!(names(folder.path()), [name]);
    }
}

#[test]
fn a_commit_whose_unit_names_a_missing_snapshot_writes_nothing() {
    let folder = tempdir().unwrap();
    let store = Store::open_or_create(folder.path()).unwrap();
    let mut changes = Changes::default();
    let manifest = Manifest { unit: digest(b"gone"), functions: Vec::new(), counters: Vec::new(), work: Vec::new() };
    let stages = vec![FinishedStage { manifest: changes.add_manifest(&Snapshot::new(&manifest)), functions: 0 }];
    changes.add_run(head("base"));
    changes.add_unit("base", unit("a.ll".into(), Artifacts { stages, object: None }));
    let session = store.session().unwrap();
    assert!(matches!(session.commit(changes), Err(Error::Missing(address)) if address == digest(b"gone")));
    assert_eq!(session.statistics().unwrap().snapshots, 0);
}

#[test]
fn a_key_keeps_its_newest_outcomes() {
    let folder = tempdir().unwrap();
    let store = Store::open_or_create(folder.path()).unwrap();
    let session = store.session().unwrap();
    for answer in (0..10).chain([5]) {
        let mut changes = Changes::default();
        let output = changes.add_snapshot(noise(0, 10));
        let outcome = Outcome { output, notes: vec![answer] };
        changes.add_memo(digest(b"key"), Memo::Function(vec![outcome]));
        session.commit(changes).unwrap();
    }
    let Some(Memo::Function(outcomes)) = session.memo(digest(b"key")).unwrap() else { panic!("no outcomes") };
    assert_eq!(outcomes.iter().map(|outcome| outcome.notes[0]).collect::<Vec<_>>(), [5, 9, 8, 7, 6, 4, 3, 2]);
}

#[test]
fn a_result_that_was_replaced_stays_so_after_reopening() {
    let folder = tempdir().unwrap();
    let store = Store::open_or_create(folder.path()).unwrap();
    for seed in 0..40 {
        let mut changes = Changes::default();
        let object = Memo::Object(changes.add_snapshot(noise(seed, 10)));
        (0..300_u32).for_each(|key| changes.add_memo(digest(&key.to_le_bytes()), object.clone()));
        store.commit(changes).and_then(|()| store.maintain()).unwrap();
    }
    store.sync().unwrap();
    let store = Store::open(folder.path()).unwrap();
    let session = store.session().unwrap();
    for key in 0..300_u32 {
        assert_eq!(session.memo(digest(&key.to_le_bytes())).unwrap(), Some(Memo::Object(digest(&noise(39, 10)))));
    }
    assert_eq!(session.statistics().unwrap().results, 300);
}

#[test]
fn a_forgotten_run_starts_empty_and_a_removed_unit_is_gone() {
    let folder = tempdir().unwrap();
    let store = Store::open_or_create(folder.path()).unwrap();
    add_run(&store, "base", 0..2);
    store.sync().unwrap();
    store.session().unwrap().forget("base").unwrap();
    assert!(matches!(store.session().unwrap().forget("base"), Err(Error::NoSuchRun(_))));
    add_run(&store, "base", 2..4);
    let mut changes = Changes::default();
    changes.remove_unit("base", "3.ll");
    store.commit(changes).unwrap();
    let names =
        || Vec::from_iter(contents(&Store::open(folder.path()).unwrap(), "base").into_iter().map(|it| it.0.name));
    assert_eq!(names(), ["2.ll"]);
    store.collect_garbage(None).unwrap();
    assert_eq!(names(), ["2.ll"]);
    fs::remove_dir_all(folder.path().join("index")).unwrap();
    assert_eq!(names(), ["2.ll"]);
}

#[test]
fn a_full_journal_becomes_a_database_that_sled_reads() {
    let folder = tempdir().unwrap();
    let store = Store::open_or_create(folder.path()).unwrap();
    let journal = fs::File::open({
        add_run(&store, "base", [0]);
        folder.path().join("journal/00000000")
    });
    add_run(&store, "base", 1..110);
    assert!(!folder.path().join("journal/00000000").exists());
    assert_eq!(contents(&Store::open(folder.path()).unwrap(), "base").len(), 110);

    let mut expected = Vec::new();
    std::io::Read::read_to_end(&mut journal.unwrap(), &mut expected).unwrap();
    let database = folder.path().join("sealed/00000000/1");
    assert!(fs::metadata(database.join("db")).unwrap().len() < expected.len() as u64 * 9 / 8);
    let mut length = 0;
    for page in sled::open(database).unwrap().iter() {
        let (offset, page) = page.unwrap();
        assert_eq!(offset, (length as u32).to_be_bytes());
        assert!(page == expected[length..][..page.len()]);
        length += page.len();
    }
    assert!(length > 16 << 20);
}

#[test]
fn the_index_stays_a_few_files_and_leaves_little_to_read() {
    let folder = tempdir().unwrap();
    (0..60).for_each(|seed| add_run(&Store::open_or_create(folder.path()).unwrap(), "base", [seed]));
    let tables = files(&folder.path().join("index"));
    assert!(tables.len() <= 4, "{tables:?}");
    let end = format!("-0.{}-", fs::metadata(folder.path().join("journal/00000000")).unwrap().len());
    assert!(tables.iter().any(|table| table.to_str().unwrap().contains(&end)), "{tables:?}");
}
