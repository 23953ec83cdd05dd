//! What storing every stage costs, and what reusing them saves.

use std::{
    fs,
    path::{Path, PathBuf},
    thread,
};

use serde_json::Value;

use crate::Scratch;

pub fn corpus(scratch: &Scratch, folder: &Path) {
    let files = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path());
    let units: Vec<PathBuf> = files.filter(|path| path.extension().is_some_and(|it| it == "ll")).collect();
    let size = |path: &&PathBuf| fs::metadata(path).unwrap().len();
    let text_bytes: u64 = units.iter().map(|unit| size(&unit)).sum();

    let largest = units.iter().max_by_key(size).expect("the folder has a unit");

    let (mut stored, mut peak, mut speedups) = (0.0, 0.0, Vec::new());
    let [plain, cold, warm] = scratch.least(|| {
        let plain = units.iter().map(|unit| scratch.firn("compile -j1 -o unit.o", Some(unit)).cpu).sum();
        let cold = scratch.firn("batch -j1 --out cold", Some(folder));
        let two = scratch.firn("batch -j2 --store parallel --out parallel.out", Some(folder));
        stored = scratch.firn("store stats --json", None).report["disk_bytes"].as_f64().unwrap();
        peak = cold.peak_megabytes;
        let warm = scratch.firn("batch -j1 --out warm", Some(folder));
        let alone = |jobs, store| scratch.firn(&format!("batch -j{jobs} --store {store}"), Some(largest)).wall;
        let (one_alone, two_alone) = (alone(1, "one"), alone(2, "two"));
        let side_by_side = thread::scope(|scope| {
            let other = scope.spawn(|| alone(1, "left"));
            alone(1, "right").max(other.join().unwrap())
        });
        speedups.push([cold.wall / two.wall, one_alone / two_alone, 2.0 * one_alone / side_by_side]);
        [plain, cold.cpu, warm.cpu]
    });
    println!("{} units, {:.1} MB of IR", units.len(), text_bytes as f64 / 1e6);
    println!("no store      {plain:7.2} s CPU");
    println!("cold batch    {cold:7.2} s CPU, {:.2}x no store, {peak:.0} MB", cold / plain);
    println!("warm batch    {warm:7.2} s CPU, {:.1}% of cold", 100.0 * warm / cold);
    println!("store         {:7.1} MB, {:.2}x the IR", stored / 1e6, stored / text_bytes as f64);
    // A shared machine lends its cores unevenly, so only times of the same round are compared.
    let alone = format!("on {} alone", largest.file_name().unwrap().display());
    let rows = [("-j2", "on the folder"), ("-j2", &alone), ("two processes", "on a copy each, for comparison")];
    for (column, (how, what)) in rows.into_iter().enumerate() {
        let mut ratios = Vec::from_iter(speedups.iter().map(|round| round[column]));
        ratios.sort_by(f64::total_cmp);
        let [least, median, most] = [0, ratios.len() / 2, ratios.len() - 1].map(|index| ratios[index]);
        println!("{how:14}{median:7.2}x as fast as -j1 {what} (the median, from {least:.2} to {most:.2})");
    }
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
