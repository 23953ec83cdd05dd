//! What the store costs and saves. Run it on a quiet machine.
//!
//! ```text
//! cargo bench --bench store -- corpus FOLDER          cold, warm and parallel batches over a folder of .ll files
//! cargo bench --bench store -- edit BEFORE.ll AFTER.ll  rebuilding a unit after an edit
//! cargo bench --bench store -- scale [FUNCTIONS]       generated functions through one store, a tenth at a time
//! ```
//!
//! `FIRN` names another build to measure.

use std::{
    env, fs,
    io::Read,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Instant,
};

use serde_json::Value;
use tempfile::{TempDir, tempdir};

const FUNCTIONS_PER_UNIT: usize = 500;

/// What one run of `firn` took.
struct Cost {
    cpu: f64,
    wall: f64,
    peak_megabytes: f64,
    report: Value,
}

fn main() {
    let arguments: Vec<String> = env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let absolute = |path: &str| fs::canonicalize(path).unwrap_or_else(|error| panic!("{path}: {error}"));
    let scratch = Scratch(tempdir().unwrap());
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        [] => scratch.corpus(&absolute("examples/corpus")),
        ["corpus", folder] => scratch.corpus(&absolute(folder)),
        ["edit", before, after] => scratch.edit(&absolute(before), &absolute(after)),
        ["scale"] => scratch.scale(200_000),
        ["scale", functions] => scratch.scale(functions.parse().expect("a number of functions")),
        _ => panic!("expected `corpus FOLDER`, `edit BEFORE AFTER` or `scale [FUNCTIONS]`"),
    }
}

struct Scratch(TempDir);

impl Scratch {
    fn corpus(&self, folder: &Path) {
        let files = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path());
        let units: Vec<PathBuf> = files.filter(|path| path.extension().is_some_and(|it| it == "ll")).collect();
        let size = |path: &&PathBuf| fs::metadata(path).unwrap().len();
        let text_bytes: u64 = units.iter().map(|unit| size(&unit)).sum();

        let plain: f64 = units.iter().map(|unit| self.firn("compile -j1 -o unit.o", Some(unit)).cpu).sum();
        let cold = self.firn("batch -j1 --out cold", Some(folder));
        let stored = self.firn("store stats --json", None).report["disk_bytes"].as_f64().unwrap();
        let warm = self.firn("batch -j1 --out warm", Some(folder));
        let parallel = self.firn("batch -j2 --store parallel --out parallel.out", Some(folder));
        println!("{} units, {:.1} MB of IR", units.len(), text_bytes as f64 / 1e6);
        println!("no store      {plain:7.2} s CPU");
        println!(
            "cold batch    {:7.2} s CPU, {:.2}x no store, {:.0} MB",
            cold.cpu,
            cold.cpu / plain,
            cold.peak_megabytes
        );
        println!("warm batch    {:7.2} s CPU, {:.1}% of cold", warm.cpu, 100.0 * warm.cpu / cold.cpu);
        println!("store         {:7.1} MB, {:.2}x the IR", stored / 1e6, stored / text_bytes as f64);
        println!("-j2           {:7.2}x as fast as -j1", cold.wall / parallel.wall);

        let largest = units.iter().max_by_key(size).expect("the folder has a unit");
        let [one, two] =
            [1, 2].map(|jobs| self.firn(&format!("batch -j{jobs} --store alone{jobs}"), Some(largest)).wall);
        println!("-j2           {:7.2}x as fast on {} alone", one / two, largest.file_name().unwrap().display());
    }

    fn edit(&self, before: &Path, after: &Path) {
        let [cold, edited] = [before, after].map(|version| {
            fs::write(self.0.path().join("unit.ll"), fs::read(version).unwrap()).unwrap();
            self.firn("batch -j1 unit.ll --out out --json", None)
        });
        self.firn("compile -o fresh.o", Some(after));
        let read = |name| fs::read(self.0.path().join(name)).unwrap();
        assert!(read("out/unit.o") == read("fresh.o"), "the rebuilt object differs from a fresh one");
        println!(
            "cold {:.2} s CPU, after the edit {:.2} s, {:.1}%",
            cold.cpu,
            edited.cpu,
            100.0 * edited.cpu / cold.cpu
        );
        for (stage, counts) in edited.report["stages"].as_object().unwrap() {
            println!(
                "{stage:9} {:>6} computed, {:>6} reused",
                counts["computed"].to_string(),
                counts["reused"].to_string()
            );
        }
    }

    fn scale(&self, functions: usize) {
        let units_per_tenth = (functions / 10).div_ceil(FUNCTIONS_PER_UNIT);
        let tenths = (0..10).map(|tenth| {
            let folder = self.0.path().join(format!("tenth{tenth}"));
            fs::create_dir(&folder).unwrap();
            for unit in tenth * units_per_tenth..(tenth + 1) * units_per_tenth {
                let text: String =
                    (unit * FUNCTIONS_PER_UNIT..).take(FUNCTIONS_PER_UNIT).map(generated_function).collect();
                fs::write(folder.join(format!("{unit}.ll")), text).unwrap();
            }
            let cost = self.firn(&format!("batch --run tenth{tenth}"), Some(&folder));
            println!("tenth {}: {:6.2} s CPU, {:4.0} MB", tenth + 1, cost.cpu, cost.peak_megabytes);
            cost.cpu
        });
        let tenths: Vec<f64> = tenths.collect();
        println!("the last tenth took {:.2}x the time of the first", tenths[9] / tenths[0]);
        let all = self.firn("batch . --store .whole", None);
        let count = 10 * units_per_tenth * FUNCTIONS_PER_UNIT;
        println!("{count} functions in one batch: {:.1} s CPU, {:.0} MB", all.cpu, all.peak_megabytes);
    }

    fn firn(&self, arguments: &str, path: Option<&Path>) -> Cost {
        let mut command = Command::new(env::var_os("FIRN").unwrap_or(env!("CARGO_BIN_EXE_firn").into()));
        command.args(arguments.split(' ')).args(path).current_dir(&self.0).env_remove("FIRN_STORE");
        let (start, mut output) = (Instant::now(), String::new());
        #[expect(clippy::zombie_processes, reason = "`wait4` reaps it")]
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_to_string(&mut output).unwrap();
        // SAFETY: zeros are a valid `rusage`, and both pointers are to live locals.
        let (status, usage) = unsafe {
            let (mut status, mut usage) = (-1, std::mem::zeroed::<libc::rusage>());
            libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage);
            (status, usage)
        };
        assert_eq!(status, 0, "firn {arguments} failed\n{output}");
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        Cost {
            cpu: seconds(usage.ru_utime) + seconds(usage.ru_stime),
            wall: start.elapsed().as_secs_f64(),
            peak_megabytes: usage.ru_maxrss as f64 * 1024.0 / 1e6,
            report: serde_json::from_str(&output).unwrap_or_default(),
        }
    }
}

/// A loop of forty operations on memory and constants. All have the same size, and no two the same snapshot.
fn generated_function(seed: usize) -> String {
    let mut random = blake3::Hasher::new().update(&seed.to_le_bytes()).finalize_xof();
    let steps = (0..10).map(|step| {
        let mut bytes = [0; 4];
        random.fill(&mut bytes);
        let (constant, next) = (u32::from_le_bytes(bytes) >> 1, step + 1);
        let op = ["add", "xor", "mul", "sub"][usize::from(bytes[0] % 4)];
        format!(
            "%a{step} = getelementptr i32, ptr %p, i32 %v{step}\n%l{step} = load i32, ptr %a{step}\n\
             %m{step} = {op} i32 %l{step}, {constant}\n%v{next} = xor i32 %m{step}, %v{step}\n"
        )
    });
    format!(
        "define i32 @f{seed}(ptr %p, i32 %n) {{\nentry:\nbr label %loop\nloop:\n%v0 = phi i32 [0, %entry], [%v10, %loop]\n{}\
         %more = icmp ult i32 %v10, %n\nbr i1 %more, label %loop, label %done\ndone:\nret i32 %v10\n}}\n",
        steps.collect::<String>()
    )
}
