//! Runs of made-up units.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use firn_schema::*;
use firn_store::{Changes, Store, digest};

/// How many snapshots and results a unit has, and about how many bytes.
pub const SNAPSHOTS: u64 = 43;
pub const RESULTS: u64 = 41;
pub const UNIT_SIZE: u64 = 170_000;

/// Bytes that differ by seed and hardly compress.
pub fn noise(seed: u64, length: usize) -> Arc<[u8]> {
    let mut bytes = vec![0; length];
    blake3::Hasher::new().update(&seed.to_le_bytes()).finalize_xof().fill(&mut bytes);
    bytes.into()
}

pub fn head(name: &str) -> Run {
    Run { name: name.into(), started: 1, until: 1, is_automatic: false }
}

/// Adds a unit of two stages with twenty functions each.
pub fn add_unit(changes: &mut Changes, run: &str, seed: u64) {
    let unit = changes.add_snapshot(noise(seed, 40_000));
    let stages = (1..=2).map(|stage| {
        let functions = (0..20).map(|index| {
            let snapshot = changes.add_snapshot(noise(seed << 16 | stage << 8 | index, 3000));
            let outcome = Outcome { output: snapshot, notes: Vec::new() };
            changes.add_memo(digest(&snapshot.0), Memo::Function(vec![outcome]));
            ManifestEntry { symbol: SymbolId(index as u32), snapshot, bindings: Bindings::default(), work: 0 }
        });
        let manifest = Manifest { unit, functions: functions.collect(), counters: Vec::new(), work: Vec::new() };
        FinishedStage { manifest: changes.add_manifest(&Snapshot::new(&manifest)), functions: 20 }
    });
    let artifacts = Artifacts { stages: stages.collect(), object: None };
    changes.add_memo(result_key(seed), Memo::Stage(artifacts.stages[1]));
    changes.add_unit(run, self::unit(format!("{seed}.ll"), artifacts));
}

pub fn unit(name: String, artifacts: Artifacts) -> RunUnit {
    RunUnit {
        name,
        source: Source::default(),
        settings: Settings::default(),
        compiler: digest(b"compiler"),
        artifacts,
        efforts: vec![Effort::default(); 2],
        failure: None,
    }
}

pub fn add_run(store: &Store, run: &str, seeds: impl IntoIterator<Item = u64>) {
    for seed in seeds {
        let mut changes = Changes::default();
        changes.add_run(head(run));
        add_unit(&mut changes, run, seed);
        store.commit(changes).unwrap();
    }
}

/// Every unit of a run with every byte that it needs.
pub fn contents(store: &Store, run: &str) -> Vec<(RunUnit, Vec<Arc<[u8]>>)> {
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

/// The key under which a unit's last stage is remembered.
pub fn result_key(seed: u64) -> Digest {
    digest(&seed.to_le_bytes())
}

pub fn run_names(store: &Store) -> Vec<String> {
    store.session().unwrap().runs().unwrap().into_iter().map(|run| run.name).collect()
}

#[track_caller]
pub fn assert_sound(store: &Path) {
    assert_eq!(Store::verify(store).unwrap(), [""; 0]);
}

/// Every file below a folder, sorted.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(folder.read_dir().unwrap().map(|entry| entry.unwrap().path()));
    paths.sort();
    paths.into_iter().flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

pub fn copy(from: &Path, to: &Path) {
    for file in files(from) {
        let copy = to.join(file.strip_prefix(from).unwrap());
        std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
        std::fs::copy(file, copy).unwrap();
    }
}
