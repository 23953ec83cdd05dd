//! Exporting and importing.

use std::fs;

use firn_store::{Error, Store, pack};
use proptest::prelude::*;
use tempfile::tempdir;

use crate::support::*;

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
    assert_eq!((statistics.runs, statistics.units, statistics.results), (1, 40, 40 * RESULTS));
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
