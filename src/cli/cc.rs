//! `firn-cc` and `firn cc`, whose arguments are gcc's and so not for clap.

use std::{
    ffi::{OsStr, OsString},
    process::ExitCode,
};

use clap::Args;

use super::{options::Common, print};
use crate::{
    cc::{DriverError, Invocation},
    pipeline,
};

#[derive(Args)]
pub struct Cc {
    /// As for gcc; `firn cc --help` has more
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

impl Cc {
    pub fn run(self, common: &Common) -> ExitCode {
        let store = common.named_store().into_iter().flat_map(|path| ["--store".into(), path.into()]);
        run_driver("cc".as_ref(), store.chain(self.arguments))
    }
}

/// Runs the process's arguments as `firn-cc` does, which stands in for gcc and g++.
pub fn cc_main() -> ExitCode {
    let mut arguments = std::env::args_os();
    run_driver(&arguments.next().unwrap_or_default(), arguments)
}

/// Runs the C driver as the program `name`.
fn run_driver(name: &OsStr, arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    pipeline::report_panics_as_failures();
    let run = || -> Result<(), DriverError> {
        let invocation = Invocation::parse(name, arguments)?;
        print::report(&invocation.run()?, invocation.instruments, false);
        Ok(())
    };
    match pipeline::isolate(|| "firn-cc".into(), run).inspect_err(DriverError::print) {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}
