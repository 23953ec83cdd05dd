//! `firn coverage`.

use std::path::PathBuf;

use clap::Args;

use super::{Exit, exit_status, options::Common, print};
use crate::{pipeline::write_file, profile::coverage};

#[derive(Args)]
pub struct Coverage {
    /// The folder that -fprofile-generate named
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Where the output goes [default: standard output]
    #[arg(short, long, value_name = "FILE", conflicts_with = "json")]
    output: Option<PathBuf>,
}

impl Coverage {
    pub fn run(self, common: &Common) -> Exit {
        let coverage = coverage::Coverage::read(&self.folder);
        // Counts with a gap would pass for lines that never ran.
        if !coverage.notes.is_empty() {
            coverage.notes.iter().for_each(|note| print::note(format_args!("error: {note}")));
            return exit_status(false);
        }
        match self.output {
            Some(path) => write_file(&path, coverage.to_string().as_bytes())?,
            None if common.json => print::json(&coverage)?,
            None => print::bytes(coverage.to_string().as_bytes())?,
        }
        exit_status(true)
    }
}
