//! What storing every stage costs, and what reusing them saves.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::Scratch;

pub fn corpus(scratch: &Scratch, folder: &Path) {
    let files = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path());
    let units: Vec<PathBuf> = files.filter(|path| path.extension().is_some_and(|it| it == "ll")).collect();
    let size = |path: &&PathBuf| fs::metadata(path).unwrap().len();
    let text_bytes: u64 = units.iter().map(|unit| size(&unit)).sum();

    let largest = units.iter().max_by_key(size).expect("the folder has a unit");

    let (mut stored, mut peak) = (0.0, 0.0);
    let [plain, cold, warm, one, two, one_alone, two_alone] = scratch.least(|| {
        let plain = units.iter().map(|unit| scratch.firn("compile -j1 -o unit.o", Some(unit)).cpu).sum();
        let cold = scratch.firn("batch -j1 --out cold", Some(folder));
        stored = scratch.firn("store stats --json", None).report["disk_bytes"].as_f64().unwrap();
        peak = cold.peak_megabytes;
        let warm = scratch.firn("batch -j1 --out warm", Some(folder));
        let two = scratch.firn("batch -j2 --store parallel --out parallel.out", Some(folder));
        let alone = |jobs| scratch.firn(&format!("batch -j{jobs} --store alone{jobs}"), Some(largest)).wall;
        [plain, cold.cpu, warm.cpu, cold.wall, two.wall, alone(1), alone(2)]
    });
    println!("{} units, {:.1} MB of IR", units.len(), text_bytes as f64 / 1e6);
    println!("no store      {plain:7.2} s CPU");
    println!("cold batch    {cold:7.2} s CPU, {:.2}x no store, {peak:.0} MB", cold / plain);
    println!("warm batch    {warm:7.2} s CPU, {:.1}% of cold", 100.0 * warm / cold);
    println!("store         {:7.1} MB, {:.2}x the IR", stored / 1e6, stored / text_bytes as f64);
    println!("-j2           {:7.2}x as fast as -j1 ({two:.2} s against {one:.2} s)", one / two);
    let name = largest.file_name().unwrap().display();
    println!(
        "-j2           {:7.2}x as fast on {name} alone ({two_alone:.2} s against {one_alone:.2} s)",
        one_alone / two_alone
    );
}

pub fn edit(scratch: &Scratch, before: &Path, after: &Path) {
    let mut report = Value::Null;
    let [cold, edited] = scratch.least(|| {
        [before, after].map(|version| {
            fs::copy(version, scratch.path().join("unit.ll")).unwrap();
            let cost = scratch.firn("batch -j1 unit.ll --out out --json", None);
            report = cost.report;
            cost.cpu
        })
    });
    scratch.firn("compile -o fresh.o", Some(after));
    let read = |name| fs::read(scratch.path().join(name)).unwrap();
    assert!(read("out/unit.o") == read("fresh.o"), "the rebuilt object differs from a fresh one");
    println!("cold {cold:.2} s CPU, after the edit {edited:.2} s, {:.1}%", 100.0 * edited / cold);
    println!("the object equals a fresh one");
    for (stage, counts) in report["stages"].as_object().unwrap() {
        let [computed, reused] = ["computed", "reused"].map(|key| counts[key].as_u64().unwrap());
        let share = 100.0 * computed as f64 / (computed + reused).max(1) as f64;
        println!("{stage:9} {computed:>6} computed, {reused:>6} reused, {share:.2}%");
    }
}
