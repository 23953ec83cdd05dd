//! What the store costs and saves. Run it on a quiet machine.
//!
//! ```text
//! cargo bench --bench store -- corpus FOLDER          cold, warm and parallel batches over a folder of .ll files
//! cargo bench --bench store -- edit BEFORE.ll AFTER.ll  rebuilding a unit after an edit
//! cargo bench --bench store -- scale [FUNCTIONS]       generated functions through one store in one batch
//! ```
//!
//! `FIRN` names another build to measure. Each time is the least of `ROUNDS` turns, by default three.

use std::{
    env, fs,
    io::Read,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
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

        let largest = units.iter().max_by_key(size).expect("the folder has a unit");

        let (mut stored, mut peak) = (0.0, 0.0);
        let [plain, cold, warm, one, two, one_alone, two_alone] = self.least(|| {
            let plain = units.iter().map(|unit| self.firn("compile -j1 -o unit.o", Some(unit)).cpu).sum();
            let cold = self.firn("batch -j1 --out cold", Some(folder));
            stored = self.firn("store stats --json", None).report["disk_bytes"].as_f64().unwrap();
            peak = cold.peak_megabytes;
            let warm = self.firn("batch -j1 --out warm", Some(folder));
            let two = self.firn("batch -j2 --store parallel --out parallel.out", Some(folder));
            let alone = |jobs| self.firn(&format!("batch -j{jobs} --store alone{jobs}"), Some(largest)).wall;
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

    fn edit(&self, before: &Path, after: &Path) {
        let mut report = Value::Null;
        let [cold, edited] = self.least(|| {
            [before, after].map(|version| {
                fs::copy(version, self.0.path().join("unit.ll")).unwrap();
                let cost = self.firn("batch -j1 unit.ll --out out --json", None);
                report = cost.report;
                cost.cpu
            })
        });
        self.firn("compile -o fresh.o", Some(after));
        let read = |name| fs::read(self.0.path().join(name)).unwrap();
        assert!(read("out/unit.o") == read("fresh.o"), "the rebuilt object differs from a fresh one");
        println!("cold {cold:.2} s CPU, after the edit {edited:.2} s, {:.1}%", 100.0 * edited / cold);
        println!("the object equals a fresh one");
        for (stage, counts) in report["stages"].as_object().unwrap() {
            let [computed, reused] = ["computed", "reused"].map(|key| counts[key].as_u64().unwrap());
            let share = 100.0 * computed as f64 / (computed + reused).max(1) as f64;
            println!("{stage:9} {computed:>6} computed, {reused:>6} reused, {share:.2}%");
        }
    }

    /// All functions have the same number of nodes, so equal times for each tenth are equal times for each node.
    fn scale(&self, functions: usize) {
        let units_per_tenth = (functions / 10).div_ceil(FUNCTIONS_PER_UNIT);
        let [corpus, out] = ["corpus", "out"].map(|name| self.0.path().join(name));
        [&corpus, &out].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
        for unit in 0..10 * units_per_tenth {
            let text: String = (unit * FUNCTIONS_PER_UNIT..).take(FUNCTIONS_PER_UNIT).map(generated_function).collect();
            fs::write(corpus.join(format!("{unit}.ll")), text).unwrap();
        }
        let mut ends = vec![0.0];
        let all = self.watched("batch -j1 corpus --out out --json", None, |process| {
            while let Some(cpu) = cpu_so_far(process).filter(|_| ends.len() <= 10) {
                if fs::read_dir(&out).unwrap().count() >= ends.len() * units_per_tenth {
                    println!("tenth {:2}: {:6.2} s CPU", ends.len(), cpu - ends[ends.len() - 1]);
                    ends.push(cpu);
                }
                thread::sleep(Duration::from_millis(20));
            }
        });
        ends.resize(11, all.cpu);
        println!("the last tenth took {:.2}x the time of the first", (ends[10] - ends[9]) / ends[1]);
        let count = &all.report["stages"]["emit"]["computed"];
        let stored = self.firn("store stats --json", None).report["disk_bytes"].as_f64().unwrap() / 1e6;
        println!(
            "{count} functions: {:.1} s CPU, {:.0} MB of memory, {stored:.0} MB on disk",
            all.cpu, all.peak_megabytes
        );
    }

    /// The least of each time over several rounds, each of which starts with an empty folder.
    fn least<const N: usize>(&self, mut round: impl FnMut() -> [f64; N]) -> [f64; N] {
        let rounds = env::var("ROUNDS").map_or(3, |rounds| rounds.parse().expect("a number of rounds"));
        (0..rounds).fold([f64::INFINITY; N], |least, _| {
            fs::remove_dir_all(&self.0).and_then(|()| fs::create_dir(&self.0)).unwrap();
            let times = round();
            std::array::from_fn(|index| least[index].min(times[index]))
        })
    }

    fn firn(&self, arguments: &str, path: Option<&Path>) -> Cost {
        self.watched(arguments, path, |_| ())
    }

    /// `watch` is given the id of the running process.
    fn watched(&self, arguments: &str, path: Option<&Path>, watch: impl FnOnce(u32)) -> Cost {
        let mut command = Command::new(env::var_os("FIRN").unwrap_or(env!("CARGO_BIN_EXE_firn").into()));
        command.args(arguments.split(' ')).args(path).current_dir(&self.0).env_remove("FIRN_STORE");
        let (start, mut output) = (Instant::now(), String::new());
        #[expect(clippy::zombie_processes, reason = "`wait4` reaps it")]
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        watch(child.id());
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

/// The CPU seconds of a process that has not ended. Linux counts them in hundredths.
fn cpu_so_far(process: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    let fields = Vec::from_iter(status.rsplit_once(')')?.1.split_whitespace());
    let [user, system] = [11, 12].map(|index| fields[index].parse::<f64>().unwrap());
    (fields[0] != "Z").then_some((user + system) / 100.0)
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
