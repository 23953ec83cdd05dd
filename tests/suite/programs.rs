//! Every program in `tests/programs` must behave the same built by Firn as built by gcc.
//!
//! A first line of `// flags: ...` adds arguments for both compilers. `PROGRAMS=a,b` picks files by part of their name.

use std::{env, fs, path::PathBuf, process::Output};

use rayon::prelude::*;

use crate::support::{Scratch, describe, repository};

/// Ends a program that was compiled into an endless loop.
const TIME_LIMIT_SECONDS: u32 = 60;

struct Program {
    path: PathBuf,
    flags: String,
    is_cpp: bool,
}

fn programs(extension: &str) -> Vec<Program> {
    let wanted = env::var("PROGRAMS").unwrap_or_default();
    let files = fs::read_dir(repository("tests/programs")).unwrap().map(|entry| entry.unwrap().path());
    let mut paths: Vec<PathBuf> = files.filter(|path| path.extension().is_some_and(|it| it == extension)).collect();
    assert!(!paths.is_empty(), "there are no .{extension} programs");
    paths.retain(|path| wanted.split(',').any(|part| path.file_name().unwrap().to_string_lossy().contains(part)));
    paths.sort();
    let program = |path: PathBuf| {
        let source = fs::read_to_string(&path).unwrap();
        let flags = source.lines().next().and_then(|line| line.strip_prefix("// flags:")).unwrap_or_default().into();
        Program { path, flags, is_cpp: extension == "cpp" }
    };
    paths.into_iter().map(program).collect()
}

impl Program {
    fn build_and_run(&self, compiler: &str) -> Result<Output, String> {
        let scratch = Scratch::with(&[]);
        let quoted = self.path.to_str().unwrap().replace('\'', r"'\''");
        let build = scratch.shell(&format!("{compiler} -w '{quoted}' {} -lm -pthread -o program", self.flags));
        if !build.status.success() {
            return Err(format!("{}: {compiler}: {}", self.path.display(), describe(&build)));
        }
        Ok(scratch.shell(&format!("exec timeout {TIME_LIMIT_SECONDS} ./program")))
    }

    fn faults(&self) -> Vec<String> {
        let (gcc, firn) = if self.is_cpp { ("g++", "firn-cc --driver-mode=g++") } else { ("gcc", "firn-cc") };
        let name = self.path.display();
        let expected = match self.build_and_run(gcc) {
            Ok(output) if output.status.success() => output,
            Ok(output) => return vec![format!("{name}: fails when built by {gcc}: {}", describe(&output))],
            Err(fault) => return vec![fault],
        };
        let check = |level| match self.build_and_run(&format!("{firn} {level} --verify")) {
            Ok(actual) if actual == expected => None,
            Ok(actual) => Some(format!("{name}: {level}: {}", first_difference(&expected, &actual))),
            Err(fault) => Some(fault),
        };
        ["-O0", "-O2"].into_iter().filter_map(check).collect()
    }
}

fn first_difference(expected: &Output, actual: &Output) -> String {
    let lines = |output: &Output| describe(output).lines().map(String::from).collect::<Vec<_>>();
    let (expected, actual) = (lines(expected), lines(actual));
    // The first line is the exit status.
    let line = (1..expected.len().max(actual.len())).find(|&line| expected.get(line) != actual.get(line)).unwrap_or(0);
    format!("{}; line {line} is {:?}, but gcc's is {:?}", actual[0], actual.get(line), expected.get(line))
}

fn check_all(extension: &str) {
    let faults: Vec<String> = programs(extension).par_iter().flat_map(Program::faults).collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn c_programs_behave_as_with_gcc() {
    check_all("c");
}

#[test]
fn the_interpreter_catches_as_gcc_does() {
    let scratch = Scratch::with(&[]);
    scratch.write("main.cpp", fs::read(repository("tests/programs/inlined_exceptions.cpp")).unwrap());
    let expected = scratch.run("g++ main.cpp -o program; ./program");
    for stage in ["import", "lower"] {
        assert_eq!(scratch.run(&format!("firn interpret main.cpp --at {stage}")), expected, "at {stage}");
    }
}

#[test]
fn cpp_programs_behave_as_with_gcc() {
    check_all("cpp");
}

#[test]
fn a_switch_of_constants_reads_a_table() {
    let file = repository("tests/programs/switch_tables.c");
    let listing = Scratch::with(&[]).run(&format!("firn-cc -O2 -S '{}' -o -", file.display()));
    assert!(listing.contains("switch.table") && !listing.contains("jmpq\t*"), "{listing}");
}
