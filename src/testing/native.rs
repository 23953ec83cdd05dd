//! Runs the object file of a test program in a process of its own. Linking it as a shared library for a ready-made
//! host is ten times as quick as linking a program.

use std::{fs, process::Command};

use tempfile::TempDir;

use super::{ENTRY, OBSERVED, Verdict, oracle::Behaviour};

/// A folder with the host program, which is removed afterwards.
pub struct Runner {
    folder: TempDir,
}

impl Runner {
    /// Builds the host with the system's C compiler.
    pub fn new() -> Verdict<Runner> {
        let runner = Runner { folder: tempfile::tempdir().map_err(|error| error.to_string())? };
        runner.write("runner.c", include_bytes!("runner.c"))?;
        let libraries = ["-Wl,--no-as-needed", "-ldl", "-l:libstdc++.so.6", "-lm", "-lgcc_s"];
        runner.output_of(Command::new("cc").args(["runner.c", "-o", "runner"]).args(libraries))?;
        Ok(runner)
    }

    /// What an object does, whose observed variable has this size.
    pub fn run(&mut self, object: &[u8], size: usize) -> Verdict<Behaviour> {
        self.write("program.o", object)?;
        self.output_of(Command::new("ld").args([
            "-shared",
            "-Bsymbolic",
            "--eh-frame-hdr",
            "program.o",
            "-o",
            "program.so",
        ]))?;
        let mut host = Command::new(self.folder.path().join("runner"));
        let mut output = self.output_of(host.args(["./program.so", ENTRY, OBSERVED, &size.to_string()]))?;
        let start = output.len().checked_sub(size).ok_or("the program ended before its entry returned")?;
        Ok(Behaviour { observed: output.drain(start..).map(Into::into).collect(), output })
    }

    fn write(&self, name: &str, bytes: &[u8]) -> Verdict {
        fs::write(self.folder.path().join(name), bytes).map_err(|error| format!("cannot write {name}: {error}"))
    }

    fn output_of(&self, command: &mut Command) -> Verdict<Vec<u8>> {
        let output = command.current_dir(&self.folder).output();
        let program = command.get_program().display();
        let output = output.map_err(|error| format!("cannot run {program}: {error}"))?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        Err(format!("{program} ended with {}\n{}", output.status, String::from_utf8_lossy(&output.stderr)))
    }
}
