//! `firn completions` and `firn man`, both made from the definition of the command line.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use firn_schema::FailureKind;

use super::{Cli, Exit, exit_status};
use crate::pipeline::CompileError;

#[derive(Args)]
pub struct Completions {
    /// The shell that will read the script
    shell: Shell,
}

#[derive(Args)]
pub struct Man {
    /// Write a page for each command into this folder, instead of printing the main one
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Completions {
    pub fn run(self) -> Exit {
        // The generator panics if it cannot write.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "firn", &mut script);
        io::stdout().write_all(&script)?;
        exit_status(true)
    }
}

impl Man {
    pub fn run(self) -> Exit {
        match self.out {
            None => clap_mangen::Man::new(Cli::command()).render(&mut io::stdout())?,
            Some(folder) => std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
                .map_err(|error| CompileError::at(FailureKind::Environment, folder.display(), error))?,
        }
        exit_status(true)
    }
}
