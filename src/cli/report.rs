//! `firn report`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::{
    Exit, exit_status,
    options::{Common, run_name},
    print,
};
use crate::{
    inspect::{Selection, report},
    pipeline::write_file,
};

#[derive(Args)]
pub struct Report {
    /// The runs, the oldest first. The functions of the last are compared with those of the first
    #[arg(value_name = "RUN", value_parser = run_name, required = true)]
    runs: Vec<String>,
    /// The page to write
    #[arg(short, long, value_name = "FILE.html")]
    output: PathBuf,
    /// Cover only these units; * and ? are wildcards
    #[arg(long, short)]
    unit: Option<String>,
    /// Cover only these functions, however large; * and ? are wildcards
    #[arg(long, short)]
    function: Option<String>,
}

impl Report {
    pub fn run(self, common: &Common) -> Exit {
        let selection = Selection::new(self.unit.as_deref(), self.function.as_deref());
        let page = report(&common.open_store()?, &self.runs, &selection)?;
        write_file(&self.output, page.as_bytes())?;
        if common.json {
            print::json(&json!({"output": self.output.display().to_string(), "bytes": page.len()}))?;
        }
        exit_status(true)
    }
}
