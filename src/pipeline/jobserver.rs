//! Borrows idle cores from the make, ninja or cargo that runs Firn.

use std::{num::NonZeroUsize, thread};

use jobserver::{Acquired, Client};

use super::Input;
use crate::import::is_bitcode;

/// A further thread is worth starting for this many bytes of bitcode, or of text.
const BITCODE_PER_THREAD: usize = 256 << 10;
const TEXT_PER_THREAD: usize = 2 << 20;

/// The build's jobserver, if it has one.
pub struct Jobserver(Option<Client>);

/// The jobs that were borrowed. They go back when it is dropped.
pub struct Jobs(Vec<Acquired>);

impl Jobserver {
    /// To be called before this process opens a pipe of its own.
    pub fn inherited() -> Jobserver {
        // SAFETY: nothing here closes an inherited descriptor, and this checks that those which are named are pipes.
        Jobserver(unsafe { Client::from_env_ext(true) }.client.ok())
    }

    /// As many jobs as are idle and as the input has work for. It never waits.
    pub fn spare_jobs(&self, input: &Input) -> Jobs {
        let wanted = input.text.len() / if is_bitcode(&input.text) { BITCODE_PER_THREAD } else { TEXT_PER_THREAD };
        let Some(client) = self.0.as_ref().filter(|_| wanted > 0) else { return Jobs(Vec::new()) };
        let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        Jobs(std::iter::from_fn(|| client.try_acquire().ok()?).take(wanted.min(cores - 1)).collect())
    }
}

impl Jobs {
    /// A process has one job without asking.
    pub fn threads(&self) -> NonZeroUsize {
        NonZeroUsize::MIN.saturating_add(self.0.len())
    }
}
