//! The user's test, which `bisect` and `reduce` ask about each candidate.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::PathBuf,
    process::{Command, Stdio},
    time::Duration,
};

use tempfile::NamedTempFile;

const SHOWN_BYTES: u64 = 4096;

/// A shell command that receives files as its arguments.
pub struct TestCommand {
    script: String,
    timeout: Duration,
    /// What it printed when it last ran.
    output: NamedTempFile,
}

impl TestCommand {
    /// The files are added to the end of a command that does not mention its arguments.
    pub fn new(command: &str, timeout: Duration) -> io::Result<TestCommand> {
        let has_arguments = ["$@", "$*", "$1", "${@", "${1"].iter().any(|word| command.contains(word));
        let script = if has_arguments { command.into() } else { format!("{} \"$@\"", command.trim_end()) };
        Ok(TestCommand { script, timeout, output: NamedTempFile::new()? })
    }

    /// Whether it exits with status 0 in time. A wrong rewrite or a careless reduction can make a program loop.
    pub fn succeeds(&self, files: &[PathBuf]) -> io::Result<bool> {
        let mut command = Command::new("timeout");
        command
            .args(["-k", "1", &self.timeout.as_secs_f64().to_string(), "sh", "-c", &self.script, "test"])
            .args(files);
        let output = File::create(&self.output)?;
        Ok(command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output).status()?.success())
    }

    /// The end of what it printed when it last ran.
    pub fn last_output(&self) -> io::Result<String> {
        let (mut file, mut bytes) = (self.output.reopen()?, Vec::new());
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(SHOWN_BYTES)))?;
        file.read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}
