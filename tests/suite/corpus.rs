//! The example corpus in a scratch folder, and what tests of batches ask about it.

use std::{
    collections::BTreeMap,
    fs,
    io::Write,
    process::{Child, Command, Stdio},
};

use serde_json::Value;

use crate::support::{Scratch, binaries, repository};

pub const PROGRAMS: [&str; 5] = ["calculator", "mandelbrot", "queens", "sieve", "words"];
pub const STAGES: [&str; 8] = ["import", "simplify", "inline", "optimize", "lower", "select", "allocate", "emit"];

/// A folder with the example corpus in `corpus`.
pub fn examples() -> Scratch {
    let scratch = Scratch::with(&[]);
    for name in PROGRAMS {
        scratch
            .write(&format!("corpus/{name}.ll"), fs::read(repository(&format!("examples/corpus/{name}.ll"))).unwrap());
    }
    scratch
}

/// IR with this many functions, no two alike for any seed.
pub fn distinct_functions(seed: usize, count: usize) -> String {
    let function = |index| {
        let constant = 1000 * seed + index + 3;
        format!(
            "define i32 @f{seed}_{index}(i32 %n) {{\nentry:\n  br label %loop\nloop:\n\
             %i = phi i32 [ 0, %entry ], [ %next, %loop ]\n  %sum = phi i32 [ 1, %entry ], [ %mixed, %loop ]\n\
             %scaled = mul i32 %sum, {constant}\n  %mixed = xor i32 %scaled, %i\n  %next = add i32 %i, 1\n\
             %more = icmp ult i32 %next, %n\n  br i1 %more, label %loop, label %done\ndone:\n  ret i32 %mixed\n}}\n"
        )
    };
    (0..count).map(function).collect()
}

impl Scratch {
    /// What a script prints, as JSON.
    #[track_caller]
    pub fn json(&self, script: &str) -> Value {
        serde_json::from_str(&self.run(script)).unwrap()
    }

    /// Every file below a folder, by name, as a hash.
    pub fn files(&self, folder: &str) -> BTreeMap<String, blake3::Hash> {
        let root = self.path(folder);
        let files = walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap).filter(|it| it.file_type().is_file());
        let name = |file: &walkdir::DirEntry| file.path().strip_prefix(&root).unwrap().display().to_string();
        files.map(|file| (name(&file), blake3::hash(&fs::read(file.path()).unwrap()))).collect()
    }

    /// Starts `firn` here without waiting for it.
    pub fn start(&self, arguments: &str) -> Child {
        let mut command = Command::new(binaries().join("firn"));
        command.args(arguments.split(' ')).current_dir(self.path("")).env_remove("FIRN_STORE");
        command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
    }
}

/// Says that a test cannot run here. The harness would swallow `eprintln!`.
pub fn skip(reason: &str) {
    let notice = format!("{} skipped: {}\n", std::thread::current().name().unwrap_or("a test"), reason.trim());
    std::io::stderr().write_all(notice.as_bytes()).unwrap();
}

/// How many functions each stage computed.
pub fn computed(summary: &Value) -> [u64; 8] {
    STAGES.map(|stage| summary["stages"][stage]["computed"].as_u64().unwrap())
}
