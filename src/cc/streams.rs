//! Standard output and standard error. A reader that has seen enough is no error.

use std::{
    fmt::Display,
    io::{self, ErrorKind, Write},
};

use super::DriverError;

pub fn print(bytes: &[u8]) -> Result<(), DriverError> {
    match io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.map_err(DriverError::of_file("standard output")),
    }
}

/// A line on standard error. There is nowhere to report a failure to write it.
pub fn note(text: impl Display) {
    writeln!(io::stderr(), "{text}").ok();
}

/// Shows what a program printed.
pub fn pass_on(output: &std::process::Output) -> Result<(), DriverError> {
    io::stderr().write_all(&output.stderr).ok();
    print(&output.stdout)
}
