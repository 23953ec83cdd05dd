//! Damage costs the records that it touches and no others, wherever it falls.

use std::{collections::BTreeMap, fs, ops::Range, path::Path};

use firn_store::Store;
use tempfile::tempdir;

use crate::support::*;

const UNITS: u64 = 6;

/// A store of two units in a database, two in the journal and the index, and two in the journal alone.
fn sound_store(path: &Path) -> Store {
    let store = Store::open_or_create(path).unwrap();
    add_run(&store, "base", 0..2);
    store.collect_garbage(None).unwrap();
    add_run(&store, "base", 2..4);
    store.sync().unwrap();
    add_run(&store, "base", 4..UNITS);
    store
}

/// Flips a bit, zeroes a block, cuts the file short or deletes it, and gives the bytes that were hit.
fn spoil(file: &Path, random: impl Fn(u64, usize) -> usize) -> Range<usize> {
    let mut bytes = fs::read(file).unwrap();
    let at = random(1, bytes.len());
    let hit = match random(2, 8) {
        0..=2 => {
            bytes[at] ^= 1 << random(3, 8);
            at..at + 1
        }
        3..=5 => {
            let block = at / 4096 * 4096..bytes.len().min(at / 4096 * 4096 + 4096);
            bytes[block.clone()].fill(0);
            block
        }
        6 => {
            bytes.truncate(at);
            at..usize::MAX
        }
        _ => return fs::remove_file(file).map(|()| 0..usize::MAX).unwrap(),
    };
    fs::write(file, bytes).map(|()| hit).unwrap()
}

/// The units that may have records among these bytes of a file. Each unit was one commit, which begins with noise.
fn units_at(bytes: &[u8], hit: &Range<usize>) -> Vec<u64> {
    const MARGIN: usize = 128;
    let start_of = |seed| memchr::memmem::find(bytes, &noise(seed, 16)).map(|start| (start, seed));
    let starts = Vec::from_iter((0..UNITS).filter_map(start_of));
    let end_of = |index: usize| starts.get(index + 1).map_or(bytes.len(), |&(start, _)| start);
    let is_hit = |&index: &usize| starts[index].0.saturating_sub(MARGIN) < hit.end && hit.start < end_of(index);
    (0..starts.len()).filter(is_hit).map(|index| starts[index].1).collect()
}

fn all_bytes(folder: &Path) -> BTreeMap<std::path::PathBuf, Vec<u8>> {
    let files = files(folder).into_iter().filter(|path| !path.ends_with("lock"));
    files.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

/// `FIRN_DAMAGE_ROUNDS` asks for more rounds.
#[test]
fn damage_costs_only_the_units_whose_records_it_touches() {
    let original = tempdir().unwrap();
    let sound = sound_store(original.path());
    let before = contents(&sound, "base");
    let mut targets = files(original.path());
    targets.retain(|path| fs::metadata(path).unwrap().len() > 0);
    // Half of the blows fall on the two files that hold the records.
    let large = Vec::from_iter(targets.iter().filter(|path| fs::metadata(path).unwrap().len() > UNIT_SIZE).cloned());
    assert_eq!(large.len(), 2);
    for round in 0..std::env::var("FIRN_DAMAGE_ROUNDS").map_or(60, |rounds| rounds.parse().unwrap()) {
        let random =
            |salt, limit| usize::from_le_bytes(noise(1 << 40 | round << 8 | salt, 8)[..].try_into().unwrap()) % limit;
        let (folder, choices) = (tempdir().unwrap(), if round % 2 == 0 { &large } else { &targets });
        let target = &choices[random(0, choices.len())];
        let (path, file) = (folder.path(), &folder.path().join(target.strip_prefix(original.path()).unwrap()));
        copy(original.path(), path);
        let hit = spoil(file, random);
        let touched = units_at(&fs::read(target).unwrap(), &hit);
        let case = format!("round {round}: {hit:?} of {}", file.display());

        // Before any repair, the run has all its units, and reading changes nothing.
        let (damaged, store) = (all_bytes(path), Store::open(path).unwrap());
        let units = store.session().unwrap().units("base").expect(&case);
        assert!(units.iter().eq(before.iter().map(|(unit, _)| unit)), "{case}");
        drop(store);
        let damage = Store::verify(path).unwrap();
        assert!(all_bytes(path) == damaged, "{case}");

        let repair = Store::repair(path).unwrap();
        assert_eq!(repair.damage, damage, "{case}");
        assert_eq!(Store::verify(path).unwrap(), [""; 0], "{case}");
        let store = Store::open(path).unwrap();
        let after = contents(&store, "base");
        for seed in (0..UNITS).filter(|&seed| after[seed as usize] != before[seed as usize]) {
            assert!(touched.contains(&seed), "{case}: unit {seed} is lost");
            assert!(damage.iter().any(|line| line.contains(&format!("`{seed}.ll`"))), "{case}: {damage:?}");
            let set_aside = all_bytes(repair.set_aside.as_ref().unwrap());
            assert!(damaged.get(file).is_none_or(|bytes| set_aside.values().any(|it| it.starts_with(bytes))), "{case}");
        }
        add_run(&store, "base", 0..UNITS);
        assert!(contents(&store, "base") == before, "{case}");
    }
}

#[test]
fn a_collection_leaves_a_damaged_file_alone() {
    let folder = tempdir().unwrap();
    let store = sound_store(folder.path());
    let (file, mut bytes) =
        all_bytes(&folder.path().join("sealed")).into_iter().find(|(it, _)| it.ends_with("db")).unwrap();
    let at = memchr::memmem::find(&bytes, &noise(1, 16)).unwrap();
    bytes[at] ^= 1;
    fs::write(&file, &bytes).unwrap();
    store.session().unwrap().forget("base").unwrap();
    assert_eq!(store.collect_garbage(None).unwrap().damaged_segments, 1);
    assert!(fs::read(file).unwrap() == bytes);
    // The run stays forgotten, though its records are still in that file.
    Store::repair(folder.path()).unwrap();
    assert_eq!(run_names(&Store::open(folder.path()).unwrap()), [""; 0]);
}

#[test]
fn damage_to_what_sled_wrote_around_the_records_is_reported_and_costs_nothing() {
    let folder = tempdir().unwrap();
    let before = contents(&sound_store(folder.path()), "base");
    let database = folder.path().join("sealed/00000000/1");
    let (map, mut log) = (fs::read(database.join("pages")).unwrap(), fs::read(database.join("db")).unwrap());
    let first_page = u32::from_le_bytes(map[8..12].try_into().unwrap());
    log[first_page as usize - 1] ^= 1;
    fs::write(database.join("db"), log).unwrap();
    assert!(Store::verify(folder.path()).unwrap()[0].contains("between its records"));
    Store::repair(folder.path()).unwrap();
    assert_sound(folder.path());
    assert!(contents(&Store::open(folder.path()).unwrap(), "base") == before);
}

#[test]
fn a_wrong_offset_in_a_sealed_copy_is_reported() {
    let folder = tempdir().unwrap();
    sound_store(folder.path());
    let file = folder.path().join("sealed/00000000/1/runs");
    let mut copies = fs::read(&file).unwrap();
    copies[24] ^= 1;
    fs::write(file, copies).unwrap();
    assert!(Store::verify(folder.path()).unwrap()[0].contains("lost some of its copies"));
}

#[test]
fn a_writer_that_meets_a_damaged_index_makes_it_again() {
    let folder = tempdir().unwrap();
    let before = contents(&sound_store(folder.path()), "base");
    for table in files(&folder.path().join("index")) {
        fs::write(&table, vec![0; fs::metadata(&table).unwrap().len() as usize]).unwrap();
    }
    assert!(Store::verify(folder.path()).unwrap()[0].contains("index file"));
    add_run(&Store::open(folder.path()).unwrap(), "other", [0]);
    assert_sound(folder.path());
    assert!(contents(&Store::open(folder.path()).unwrap(), "base") == before);
}
