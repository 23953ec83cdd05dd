//! Ctrl-C, and the signal with which a scheduler asks a job to stop.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use signal_hook::{
    consts::{SIGINT, SIGTERM},
    iterator::Signals,
};

use super::print;

/// The exit status after an interrupt, as shells give it.
pub const INTERRUPTED: u8 = 130;

/// How long the work may take to wind down. Ending it then is as safe for the store as any kill.
const GRACE: Duration = Duration::from_millis(800);

/// A flag that is set on the first signal. If the process is still there a moment later, it prints `advice` and exits.
pub fn catch(advice: String) -> Arc<AtomicBool> {
    let interrupted = Arc::new(AtomicBool::new(false));
    let flag = interrupted.clone();
    // Without a handler a signal kills the process, which loses at most a few seconds of work.
    let Ok(mut signals) = Signals::new([SIGINT, SIGTERM]) else { return interrupted };
    thread::spawn(move || {
        signals.forever().next();
        flag.store(true, Ordering::Relaxed);
        thread::sleep(GRACE);
        print::note(advice);
        std::process::exit(INTERRUPTED.into());
    });
    interrupted
}
