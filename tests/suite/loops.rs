//! Generated loops must behave the same built by Firn, at each width of vectors, as built by gcc without optimization.
//!
//! `LOOP_PROGRAMS=FIRST..END` picks other programs, and keeps those that fail in the temporary folder.

use std::{env, fs};

use rayon::prelude::*;

use crate::{
    loop_generator::program,
    support::{Scratch, describe},
};

const KERNELS: u64 = 40;

/// The flags for each set of vector instructions that this processor has.
fn targets() -> Vec<&'static str> {
    let targets = [
        ("", true),
        ("-march=x86-64-v2", is_x86_feature_detected!("sse4.2")),
        ("-mavx", is_x86_feature_detected!("avx")),
        ("-march=x86-64-v3", is_x86_feature_detected!("avx2")),
        ("-march=x86-64-v4", is_x86_feature_detected!("avx512vl")),
    ];
    targets.into_iter().filter_map(|(flags, runs)| runs.then_some(flags)).collect()
}

fn fault(number: u64) -> Option<String> {
    let (kernels, main) = program(number * KERNELS..(number + 1) * KERNELS);
    let scratch = Scratch::with(&[("kernels.c", &kernels), ("main.c", &main)]);
    let expected = scratch.run("gcc -w -c main.c; gcc -w main.o kernels.c -lm -o expected; ./expected");
    let targets = targets();
    let flags = targets[number as usize % targets.len()];
    let flags = format!("{flags} -O{}", 2 + number % 2);
    let output = scratch
        .shell(&format!("firn-cc -w -ffp-contract=off --verify {flags} main.o kernels.c -lm; timeout 60 ./a.out"));
    let actual = String::from_utf8_lossy(&output.stdout);
    let wrong = Vec::from_iter(expected.lines().filter(|line| !actual.contains(line)).take(3));
    wrong.first()?;
    let kept = env::temp_dir().join(format!("loops-{number}"));
    fs::create_dir_all(&kept).unwrap();
    [("kernels.c", kernels), ("main.c", main)]
        .iter()
        .for_each(|(name, text)| fs::write(kept.join(name), text).unwrap());
    let details = if output.status.success() { String::new() } else { describe(&output) };
    Some(format!("{} with `{flags}` does not print {wrong:?}\n{details}", kept.display()))
}

#[test]
fn generated_loops_behave_as_with_gcc() {
    let range = env::var("LOOP_PROGRAMS").unwrap_or("0..5".into());
    let (first, end) = range.split_once("..").expect("LOOP_PROGRAMS is FIRST..END");
    let faults: Vec<String> =
        (first.parse::<u64>().unwrap()..end.parse().unwrap()).into_par_iter().filter_map(fault).collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}
