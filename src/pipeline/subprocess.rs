//! Runs a tool that may have to be stopped.

use std::{
    fs::File,
    io::{self, Read, Seek},
    os::unix::process::CommandExt,
    process::{Command, Output},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

const SHORTEST_PAUSE: Duration = Duration::from_micros(500);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// Like [`Command::output`], but kills the tool and all that it has started once `cancelled` is set.
pub fn output_unless_cancelled(command: &mut Command, cancelled: &AtomicBool) -> io::Result<Output> {
    // Files need no reader, so this thread is free to watch the flag.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut child = command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).process_group(0).spawn()?;
    let start = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if cancelled.load(Relaxed) {
            // SAFETY: `kill` takes no pointer. The child has not been waited for, so its group is still its own.
            unsafe { libc::kill(-child.id().cast_signed(), libc::SIGKILL) };
        }
        thread::sleep((start.elapsed() / 32).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
    };
    Ok(Output { status, stdout: contents(stdout)?, stderr: contents(stderr)? })
}

fn contents(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map(|_| bytes)
}
