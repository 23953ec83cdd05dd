//! `firn bisect` and `firn reduce`, which search with the help of a test command.

use std::{io, path::PathBuf, time::Duration};

use clap::Args;
use serde_json::json;

use super::{
    Exit,
    difference::Layout,
    exit_status,
    options::{Common, Tuning, check_distinct, seconds},
    print,
};
use crate::{
    inspect::{Bisection, Culprit, InspectError, TestCommand, reduce},
    pipeline::{Input, Options, write_file},
};

#[derive(Args)]
struct Test {
    /// A shell command. It gets the files as "$@", which is added to its end unless it mentions its arguments
    #[arg(long = "test", value_name = "COMMAND")]
    command: String,
    /// A test that takes longer has failed
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    timeout: Duration,
}

impl Test {
    fn command(&self) -> Result<TestCommand, InspectError> {
        Ok(TestCommand::new(&self.command, self.timeout)?)
    }
}

/// A test that fails from the start is most likely wrong itself, and its output says how.
fn show_output(test: &TestCommand, error: &InspectError) {
    if let (InspectError::FailsAtOnce(_), Ok(output)) = (error, test.last_output()) {
        let output = output.trim_end();
        print::note(if output.is_empty() {
            "the test printed nothing".into()
        } else {
            format!("the test printed:\n{output}")
        });
    }
}

#[derive(Args)]
pub struct Bisect {
    /// The program's units. The test gets their object files, and succeeds if the program is right
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    test: Test,
    #[command(flatten)]
    tuning: Tuning,
    #[command(flatten)]
    layout: Layout,
}

impl Bisect {
    pub fn run(self, common: &Common) -> Exit {
        let options = &self.tuning.overrides().options()?;
        let inputs = &self.files.iter().map(|path| Input::read(path, options)).collect::<Result<Vec<_>, _>>()?;
        let (test, mut count) = (self.test.command()?, 0);
        let culprit = Bisection { inputs, options, rules: &[] }.run(|objects| {
            count += 1;
            let outcome = |&passes: &bool| if passes { "passes" } else { "fails" };
            test.succeeds(objects).inspect(|passes| print::note(format_args!("test {count} {}", outcome(passes))))
        });
        let culprit = culprit.inspect_err(|error| show_output(&test, error))?;
        let Culprit { unit, function, stage, pass, reason, number, total, rows } = culprit;
        let (stage, rule) = (stage.name(), reason.rule);
        if common.json {
            let lines = Vec::from_iter(rows.iter().filter(|row| !row.is_same()));
            print::json(&json!({
                "unit": unit, "function": function, "stage": stage, "pass": pass, "rule": rule,
                "rewrite": number, "rewrites": total, "lines": lines,
            }))?;
        } else {
            self.layout.heading(&format!("the test fails from rewrite {number} of {total} on"))?;
            print::line(format_args!(
                "unit      {unit}\nfunction  {function}\npass      {pass}, in {stage}\nrule      {rule}"
            ))?;
            self.layout.rows(&rows)?;
        }
        exit_status(true)
    }
}

#[derive(Args)]
pub struct Reduce {
    /// The unit. The test gets smaller ones as a .firn file, and succeeds if they still show what is to be kept
    file: PathBuf,
    #[command(flatten)]
    test: Test,
    /// Always holds the smallest so far
    #[arg(short, long, value_name = "SMALL.firn")]
    output: PathBuf,
}

impl Reduce {
    pub fn run(self, common: &Common) -> Exit {
        check_distinct(&self.file, &self.output)?;
        let input = Input::read(&self.file, &Options::at_level(2))?;
        let test = self.test.command()?;
        let folder = tempfile::tempdir().map_err(InspectError::from)?;
        let candidate = [folder.path().join("candidate.firn")];
        let reduced = reduce(&input, |text| {
            std::fs::write(&candidate[0], text)?;
            let holds = test.succeeds(&candidate)?;
            if holds {
                write_file(&self.output, text.as_bytes()).map_err(io::Error::other)?;
                print::note(format_args!("{} kept", print::count(text.lines().count(), "line")));
            }
            Ok(holds)
        });
        let reduced = reduced.inspect_err(|error| show_output(&test, error))?;
        let ([before, after], tests) = (reduced.nodes, reduced.tests);
        if common.json {
            print::json(&json!({"nodes": reduced.nodes, "tests": tests}))?;
        } else {
            print::line(format_args!("reduced {before} nodes to {after} in {}", print::count(tests, "test")))?;
        }
        exit_status(true)
    }
}
