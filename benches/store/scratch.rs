//! Runs and times `firn` in a temporary folder.

use std::{
    env, fs,
    io::Read,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Instant,
};

use serde_json::Value;
use tempfile::{TempDir, tempdir};

/// What one run of `firn` took.
pub struct Cost {
    pub cpu: f64,
    pub wall: f64,
    pub peak_megabytes: f64,
    pub report: Value,
}

pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Scratch {
        Scratch(tempdir().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// The least of each time over several rounds, each of which starts with an empty folder.
    pub fn least<const N: usize>(&self, mut round: impl FnMut() -> [f64; N]) -> [f64; N] {
        let rounds = env::var("ROUNDS").map_or(3, |rounds| rounds.parse().expect("a number of rounds"));
        (0..rounds).fold([f64::INFINITY; N], |least, _| {
            fs::remove_dir_all(&self.0).and_then(|()| fs::create_dir(&self.0)).unwrap();
            let times = round();
            std::array::from_fn(|index| least[index].min(times[index]))
        })
    }

    pub fn firn(&self, arguments: &str, path: Option<&Path>) -> Cost {
        self.watched(arguments, path, |_| ())
    }

    /// `watch` is given the id of the running process.
    pub fn watched(&self, arguments: &str, path: Option<&Path>, watch: impl FnOnce(u32)) -> Cost {
        self.run(Command::new(Scratch::program()).args(arguments.split(' ')).args(path), watch)
    }

    pub fn program() -> PathBuf {
        env::var_os("FIRN").unwrap_or(env!("CARGO_BIN_EXE_firn").into()).into()
    }

    /// The cost includes that of the processes that the command starts.
    pub fn run(&self, command: &mut Command, watch: impl FnOnce(u32)) -> Cost {
        command.current_dir(&self.0).env_remove("FIRN_STORE");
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
        let report: Value = serde_json::from_str(&output).unwrap_or_default();
        // A real corpus has a few units that Firn refuses, and it says so on standard error.
        let failures = report["failures"].as_array().filter(|failures| !failures.is_empty());
        let only_refused = failures.is_some_and(|failures| failures.iter().all(|failure| failure["kind"] == "input"));
        assert!(status == 0 || only_refused, "{command:?} failed\n{output}");
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        Cost {
            cpu: seconds(usage.ru_utime) + seconds(usage.ru_stime),
            wall: start.elapsed().as_secs_f64(),
            peak_megabytes: usage.ru_maxrss as f64 * 1024.0 / 1e6,
            report,
        }
    }
}
