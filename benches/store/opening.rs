//! What a store costs processes that each do little: a parallel build of small files, `runs` and `show`.

use std::{fs, path::Path, process::Command};

use crate::{Scratch, generated::generated_function};

const FILES: usize = 32;
const MAKEFILE: &str = "all: $(patsubst %.ll,%.o,$(wildcard *.ll))\n%.o: %.ll\n\t@$(FIRN) compile $< -o $@ $(FLAGS)\n";

/// Compares with no store an empty one and, if there is one, the `large` one, to which this adds two runs.
pub fn measure(scratch: &Scratch, large: Option<&Path>) {
    let stores = ["empty".into()].into_iter().chain(large.map(|path| path.display().to_string()));
    // No store has seen these functions.
    let mut seeds = std::time::UNIX_EPOCH.elapsed().unwrap().as_micros() as usize..;
    for store in stores {
        let [plain_cpu, plain_wall, cpu, wall] = scratch.least(|| {
            fs::write(scratch.path().join("Makefile"), MAKEFILE).unwrap();
            for (file, seed) in (0..FILES).zip(&mut seeds) {
                fs::write(scratch.path().join(format!("{file}.ll")), generated_function(seed)).unwrap();
            }
            let [plain, stored] = [String::new(), format!("--store {store}")].map(|flags| {
                let variables = [format!("FIRN={}", Scratch::program().display()), format!("FLAGS={flags}")];
                scratch.run(Command::new("make").args(["-B", "-j16"]).args(variables), |_| ())
            });
            [plain.cpu, plain.wall, stored.cpu, stored.wall]
        });
        println!(
            "make -j16 with the store {store}: {cpu:.3} s CPU, {:.2}x no store; {wall:.3} s wall, {:.2}x",
            cpu / plain_cpu,
            wall / plain_wall
        );
    }

    let Some(large) = large else { return };
    let [small_runs, small_show, runs, show] = scratch.least(|| {
        fs::write(scratch.path().join("one.ll"), generated_function(0)).unwrap();
        let times = ["small".into(), large.display().to_string()].map(|store: String| {
            scratch.firn(&format!("batch one.ll --run one --store {store}"), None);
            let least = |command| {
                (0..10)
                    .map(|_| scratch.firn(&format!("{command} --store {store}"), None).wall)
                    .fold(f64::INFINITY, f64::min)
            };
            ["runs", "show one --function f0"].map(least)
        });
        [times[0][0], times[0][1], times[1][0], times[1][1]]
    });
    for (command, small, large) in [("runs", small_runs, runs), ("show", small_show, show)] {
        println!("firn {command}: {:.1} ms, {:.2}x its time in a store of one unit", 1e3 * large, large / small);
    }
}
