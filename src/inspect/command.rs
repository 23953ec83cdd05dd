//! The user's test, which `bisect` and `reduce` ask about each candidate.

use std::{
    io,
    path::PathBuf,
    process::{Command, Stdio},
    time::Duration,
};

/// A shell command that receives files as its arguments.
pub struct TestCommand {
    script: String,
    timeout: Duration,
}

impl TestCommand {
    /// The files are added to the end of a command that does not mention its arguments.
    pub fn new(command: &str, timeout: Duration) -> TestCommand {
        let has_arguments = ["$@", "$*", "$1", "${@", "${1"].iter().any(|word| command.contains(word));
        let script = if has_arguments { command.into() } else { format!("{} \"$@\"", command.trim_end()) };
        TestCommand { script, timeout }
    }

    /// Whether it exits with status 0 in time. A wrong rewrite or a careless reduction can make a program loop.
    pub fn succeeds(&self, files: &[PathBuf]) -> io::Result<bool> {
        let mut command = Command::new("timeout");
        command
            .args(["-k", "1", &self.timeout.as_secs_f64().to_string(), "sh", "-c", &self.script, "test"])
            .args(files);
        Ok(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status()?.success())
    }
}
