//! Runs the system's assembler on a unit that has inline assembly.

use std::{fs, io, process::Command};

use super::ObjectError;

/// The assembler's messages name this file, so it has the same name every time.
const SOURCE: &str = "unit.s";
/// How many rejected lines are quoted.
const QUOTED_LINES: usize = 10;

pub fn assemble(text: &str) -> Result<Vec<u8>, ObjectError> {
    run(text).map_err(ObjectError::NoAssembler)?.map_err(|messages| ObjectError::Assembly(explain(&messages, text)))
}

/// The object, or the assembler's messages. It runs in the current folder, where `.incbin` looks for files.
fn run(text: &str) -> io::Result<Result<Vec<u8>, String>> {
    let folder = tempfile::tempdir()?;
    let (source, object) = (folder.path().join(SOURCE), folder.path().join("unit.o"));
    fs::write(&source, text)?;
    let output = Command::new("as").arg("--64").arg("-o").arg(&object).arg(&source).output()?;
    if output.status.success() {
        return fs::read(object).map(Ok);
    }
    Ok(Err(String::from_utf8_lossy(&output.stderr).into_owned()))
}

/// Puts the line that each message is about in place of its number, which means nothing to the user.
fn explain(messages: &str, text: &str) -> String {
    let explain_one = |message: &str| {
        let Some((_, located)) = message.split_once(&format!("{SOURCE}:")) else { return format!("  {message}") };
        let line = located.split_once(':').and_then(|(number, cause)| {
            Some((text.lines().nth(number.parse::<usize>().ok()?.checked_sub(1)?)?, cause))
        });
        match line {
            Some((line, cause)) => format!("  {}\n    {}", cause.trim(), line.trim()),
            None => format!("  {}", located.trim()),
        }
    };
    let messages = messages.lines().filter(|message| !message.ends_with("Assembler messages:"));
    messages.take(QUOTED_LINES).map(explain_one).collect::<Vec<_>>().join("\n")
}
