//! The store as the compiler uses it, with made-up snapshots.

use std::{fs, path::Path, process::Command, sync::Arc, thread};

use firn_schema::*;
use firn_store::{Changes, Error, Store, digest, pack};
use proptest::prelude::*;
use tempfile::tempdir;

/// Bytes that differ by seed and hardly compress.
fn noise(seed: u64, length: usize) -> Arc<[u8]> {
    let mut bytes = vec![0; length];
    blake3::Hasher::new().update(&seed.to_le_bytes()).finalize_xof().fill(&mut bytes);
    bytes.into()
}

fn head(name: &str) -> Run {
    Run { name: name.into(), started: 1, until: 1, units: 0 }
}

/// Adds a unit of two stages with twenty functions each.
fn add_unit(changes: &mut Changes, run: &str, seed: u64) {
    let unit = changes.add_snapshot(noise(seed, 40_000));
    let stages = (1..=2).map(|stage| {
        let functions = (0..20).map(|index| {
            let snapshot = changes.add_snapshot(noise(seed << 16 | stage << 8 | index, 3000));
            let outcome = Outcome { output: snapshot, notes: Vec::new() };
            changes.add_memo(digest(&snapshot.0), Memo::Function(vec![outcome]));
            ManifestEntry { symbol: SymbolId(index as u32), snapshot, bindings: Bindings::default() }
        });
        let manifest = Manifest { unit, functions: functions.collect(), counters: Vec::new() };
        FinishedStage { manifest: changes.add_manifest(&Snapshot::new(&manifest)), functions: 20 }
    });
    let artifacts = Artifacts { stages: stages.collect(), object: None };
    let unit = RunUnit {
        name: format!("{seed}.ll"),
        source: Source::default(),
        settings: Settings::default(),
        compiler: digest(b"compiler"),
        artifacts,
        efforts: vec![Effort::default(); 2],
        failure: None,
    };
    changes.add_unit(run, unit);
}

fn add_run(store: &Store, run: &str, seeds: impl IntoIterator<Item = u64>) {
    for seed in seeds {
        let mut changes = Changes::default();
        changes.add_run(head(run));
        add_unit(&mut changes, run, seed);
        store.session().unwrap().commit(changes).unwrap();
    }
}

/// Every unit of a run with every byte that it needs.
fn contents(store: &Store, run: &str) -> Vec<(RunUnit, Vec<Arc<[u8]>>)> {
    let session = store.session().unwrap();
    let read = |unit: RunUnit| {
        let mut addresses = Vec::from_iter(unit.artifacts.object);
        for stage in &unit.artifacts.stages {
            let manifest = session.snapshot::<Manifest>(stage.manifest).unwrap().to_record();
            addresses.extend(manifest.functions.iter().map(|entry| entry.snapshot).chain([manifest.unit]));
        }
        (unit, addresses.into_iter().map(|address| session.bytes(address).unwrap()).collect())
    };
    session.units(run).unwrap().into_iter().map(read).collect()
}

fn small_pack() -> Vec<u8> {
    let folder = tempdir().unwrap();
    let store = Store::open_or_create(&folder.path().join("store")).unwrap();
    add_run(&store, "base", [1]);
    store.export(&["base".into()], &folder.path().join("pack")).unwrap();
    fs::read(folder.path().join("pack")).unwrap()
}

fn decodes(bytes: &[u8]) -> bool {
    pack::check_encoding(bytes).is_ok()
}

#[test]
fn snapshots_of_any_size_come_back_after_reopening() {
    let folder = tempdir().unwrap();
    let snapshots = [0, 1, 16_383, 16_384, 16_385, 0, 3 << 20, 7].map(|length| noise(length as u64, length));
    let mut changes = Changes::default();
    let addresses = snapshots.clone().map(|bytes| changes.add_snapshot(bytes));
    Store::open_or_create(folder.path()).unwrap().session().unwrap().commit(changes).unwrap();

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
fn a_commit_that_names_a_missing_snapshot_writes_nothing() {
    let folder = tempdir().unwrap();
    let store = Store::open_or_create(folder.path()).unwrap();
    let mut changes = Changes::default();
    let manifest = Manifest { unit: digest(b"gone"), functions: Vec::new(), counters: Vec::new() };
    changes.add_manifest(&Snapshot::new(&manifest));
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
        store.session().unwrap().commit(changes).unwrap();
    }
    store.release().unwrap();
    let session = store.session().unwrap();
    for key in 0..300_u32 {
        assert_eq!(session.memo(digest(&key.to_le_bytes())).unwrap(), Some(Memo::Object(digest(&noise(39, 10)))));
    }
    assert_eq!(session.statistics().unwrap().results, 300);
}

#[test]
fn collection_keeps_what_runs_need_and_shrinks_the_folder() {
    let folder = tempdir().unwrap();
    let store = Store::open_or_create(folder.path()).unwrap();
    add_run(&store, "kept", 1..3);
    add_run(&store, "forgotten", 2..30);
    let before = contents(&store, "kept");
    store.session().unwrap().forget("forgotten").unwrap();

    let collection = store.collect_garbage().unwrap();
    assert_eq!((collection.snapshots_kept, collection.snapshots_removed), (2 * 43, 27 * 43));
    assert!(collection.bytes_after < collection.bytes_before / 3, "{collection:?}");
    assert_eq!(contents(&store, "kept"), before);
    assert_eq!(store.session().unwrap().statistics().unwrap().results, 2 * 40);
    assert_eq!(store.verify().unwrap(), [""; 0]);
}

#[test]
fn a_collection_that_was_killed_while_swapping_is_finished() {
    let folder = tempdir().unwrap();
    let store = Store::open_or_create(folder.path()).unwrap();
    add_run(&store, "base", [1]);
    let before = contents(&store, "base");
    store.release().unwrap();
    fs::rename(folder.path().join("db"), folder.path().join("db.new")).unwrap();
    fs::create_dir(folder.path().join("db.old")).unwrap();
    fs::write(folder.path().join("db.new/snap.0000000000000001.generating"), "half").unwrap();
    assert_eq!(contents(&store, "base"), before);
    assert!(!folder.path().join("db.old").exists());
}

#[test]
fn handles_take_turns() {
    let folder = tempdir().unwrap();
    let idle = Store::open_or_create(folder.path()).unwrap();
    add_run(&idle, "shared", [100]);
    thread::scope(|scope| {
        for writer in 0..4 {
            let path = folder.path();
            scope.spawn(move || add_run(&Store::open_or_create(path).unwrap(), "shared", 5 * writer..5 * writer + 5));
        }
        scope.spawn(|| Store::open(folder.path()).unwrap().collect_garbage().unwrap());
    });
    assert_eq!(idle.session().unwrap().run("shared").unwrap().units, 21);
    assert_eq!(contents(&idle, "shared").len(), 21);
}

#[test]
fn a_pack_carries_a_run_to_another_store() {
    let folder = tempdir().unwrap();
    let [from, to] = ["from", "to"].map(|name| Store::open_or_create(&folder.path().join(name)).unwrap());
    add_run(&from, "base", 0..40);
    add_run(&from, "private", [50]);
    let pack = folder.path().join("base.pack");
    from.export(&["base".into()], &pack).unwrap();

    assert_eq!(to.import(&pack).unwrap(), ["base"]);
    assert_eq!(contents(&to, "base"), contents(&from, "base"));
    let statistics = to.session().unwrap().statistics().unwrap();
    assert_eq!((statistics.runs, statistics.units, statistics.results), (1, 40, 40 * 40));
}

#[test]
fn nothing_is_imported_from_a_pack_that_is_cut_short() {
    let folder = tempdir().unwrap();
    let pack = small_pack();
    fs::write(folder.path().join("pack"), &pack[..pack.len() - 1]).unwrap();
    let store = Store::open_or_create(&folder.path().join("store")).unwrap();
    assert!(matches!(store.import(&folder.path().join("pack")), Err(Error::BadPack(_))));
    assert_eq!(store.session().unwrap().statistics().unwrap().snapshots, 0);
}

#[test]
fn any_change_to_a_pack_is_noticed() {
    let pack = small_pack();
    assert!(decodes(&pack));
    proptest!(|(at in prop_oneof![0..40_usize, 0..pack.len()], flip in 1..=u8::MAX)| {
        let mut changed = pack.clone();
        changed[at] ^= flip;
        prop_assert!(!decodes(&changed));
        prop_assert!(!decodes(&pack[..at]));
    });
}

/// A store with one snapshot in each part of its catalog.
fn one_snapshot_a_part(folder: &Path, parts: u64) -> (Store, Vec<Digest>) {
    let store = Store::open_or_create(folder).unwrap();
    let add = |seed| {
        let mut changes = Changes::default();
        let address = changes.add_snapshot(noise(seed, 10));
        store.session().unwrap().commit(changes).unwrap();
        address
    };
    let addresses = (0..parts).map(add).collect();
    store.release().unwrap();
    (store, addresses)
}

fn unreadable(store: &Store, addresses: &[Digest]) -> Vec<usize> {
    let session = store.session().unwrap();
    (0..addresses.len()).filter(|&index| session.bytes(addresses[index]).is_err()).collect()
}

#[test]
fn lost_parts_of_the_catalog_are_named_and_cost_only_their_own_records() {
    let folder = tempdir().unwrap();
    let (store, addresses) = one_snapshot_a_part(folder.path(), 6);
    let catalog = sled::open(folder.path().join("db")).unwrap().open_tree("catalog").unwrap();
    catalog.remove(0_u64.to_be_bytes()).unwrap();
    catalog.insert(3_u64.to_be_bytes(), "short").unwrap();
    catalog.flush().unwrap();
    drop(catalog);

    assert_eq!(unreadable(&store, &addresses), [0, 3]);
    assert!(store.collect_garbage().unwrap_err().is_damage());
    assert_eq!(store.repair().unwrap().damage, ["the catalog has lost 2 of its parts"]);
    assert_eq!(store.verify().unwrap(), [""; 0]);
    assert_eq!(unreadable(&store, &addresses), [0, 3]);
}

#[test]
fn the_catalog_is_read_past_a_damaged_leaf() {
    let folder = tempdir().unwrap();
    let (store, addresses) = one_snapshot_a_part(folder.path(), 200);
    // Once sled has been opened again, it reads only the end of its log at the start, and other leaves when needed.
    add_run(&store, "later", 0..20);
    store.release().unwrap();
    assert_eq!(unreadable(&store, &addresses), []);
    store.release().unwrap();
    let log = folder.path().join("db/db");
    let mut bytes = fs::read(&log).unwrap();
    for at in 0..bytes.len() {
        if bytes[at..].starts_with(&addresses[100].0) {
            bytes[at] ^= 1;
        }
    }
    fs::write(log, bytes).unwrap();

    let lost = unreadable(&store, &addresses);
    assert!(lost.contains(&100) && lost.len() <= 17, "{lost:?}");
    assert_eq!(store.repair().unwrap().damage, [format!("the catalog has lost {} of its parts", lost.len())]);
    assert_eq!(unreadable(&store, &addresses), lost);
}

#[test]
fn a_flipped_bit_in_the_log_is_never_written_over_and_costs_only_what_is_near_it() {
    let folder = tempdir().unwrap();
    let store = Store::open_or_create(&folder.path().join("sound")).unwrap();
    (0..8).for_each(|seed| add_run(&store, &format!("run{seed}"), [seed]));
    let before = Vec::from_iter((0..8).map(|seed| contents(&store, &format!("run{seed}"))));
    store.release().unwrap();
    let log = fs::read(store.path().join("db/db")).unwrap();
    // The last is in a segment's header.
    for at in (1..10).map(|tenth| log.len() * tenth / 11).chain([(512 << 10) + 5]) {
        let path = folder.path().join(at.to_string());
        assert!(Command::new("cp").arg("-r").arg(store.path()).arg(&path).status().unwrap().success());
        let mut damaged = log.clone();
        damaged[at] ^= 4;
        fs::write(path.join("db/db"), &damaged).unwrap();
        let store = Store::open(&path).unwrap();
        // The bit may be in the padding at the end of a segment.
        if store.session().is_err_and(|error| error.is_damage()) {
            let set_aside = store.repair().unwrap().set_aside.unwrap();
            assert!(fs::read(set_aside.join("db")).unwrap() == damaged, "at {at}");
            let whole = (0..8).filter(|&seed| contents(&store, &format!("run{seed}")) == before[seed]).count();
            assert!(whole >= 6, "at {at}: {whole} runs are whole");
        } else {
            assert!((0..8).all(|seed| contents(&store, &format!("run{seed}")) == before[seed]), "at {at}");
        }
        assert_eq!(store.verify().unwrap(), [""; 0], "at {at}");
    }
}

/// `FIRN_DAMAGE_ROUNDS` asks for more rounds.
#[test]
fn damage_is_found_and_repair_keeps_only_what_is_sound() {
    let rounds = std::env::var("FIRN_DAMAGE_ROUNDS").map_or(12, |rounds| rounds.parse().unwrap());
    for round in 0..rounds {
        let folder = tempdir().unwrap();
        let store = Store::open_or_create(folder.path()).unwrap();
        add_run(&store, "base", 0..6);
        store.release().unwrap();
        add_run(&store, "base", 6..8);
        let before = contents(&store, "base");
        store.release().unwrap();
        spoil(&folder.path().join("db"), round);

        if store.verify().unwrap().is_empty() {
            assert_eq!(contents(&store, "base"), before, "round {round}");
        }
        store.repair().unwrap();
        assert_eq!(store.verify().unwrap(), [""; 0], "round {round}");
        contents(&store, "base");
        add_run(&store, "base", 0..8);
        assert_eq!(contents(&store, "base"), before, "round {round}");
    }
}

/// Flips a byte of, zeroes a block of, truncates or deletes one file.
fn spoil(database: &Path, seed: u64) {
    let random = |salt, limit: usize| usize::from_le_bytes(noise(seed << 8 | salt, 8)[..].try_into().unwrap()) % limit;
    let listed = fs::read_dir(database).unwrap().chain(fs::read_dir(database.join("blobs")).unwrap().take(1));
    let mut files: Vec<_> = listed.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()).collect();
    files.sort();
    let file = if seed.is_multiple_of(2) { database.join("db") } else { files[random(0, files.len())].clone() };
    let mut bytes = fs::read(&file).unwrap();
    let at = random(1, bytes.len());
    match random(2, 7) {
        0..=2 => bytes[at] ^= 0x40,
        3..=4 => bytes.iter_mut().skip(at).take(4096).for_each(|byte| *byte = 0),
        5 => bytes.truncate(at),
        _ => return fs::remove_file(file).unwrap(),
    }
    fs::write(file, bytes).unwrap();
}
