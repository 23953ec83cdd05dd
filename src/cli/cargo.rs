//! `cargo firn`.

use std::{env, ffi::OsString, path::PathBuf, process::ExitCode};

use clap::Parser;

use super::{options::profile_flag, print};
use crate::{
    cargo::{
        self, CargoError, Choices,
        launch::{self, CargoCommand, StoreChoice},
    },
    pipeline,
};

/// The commands of `firn` that look into a store.
const INSPECTING: [&str; 11] =
    ["runs", "status", "show", "diff", "blame", "why", "find", "report", "fuzz", "prove", "store"];

const COMMANDS: &str = "\
Commands:
  build, run, test, bench, install, clean
          As in cargo, with cargo's arguments. Output goes below target/firn
  runs, status, show, diff, blame, why, find, report, fuzz, prove, store
          As in `firn`, on this project's store

Examples:
  cargo firn build --release
  cargo firn test --release -- --nocapture
  cargo firn diff release-1 release-2";

/// Builds a Rust project with Firn in the place of LLVM's optimizer and code generator
#[derive(Parser)]
#[command(name = "cargo-firn", bin_name = "cargo firn", version, after_help = COMMANDS, arg_required_else_help = true)]
struct Cargo {
    /// The store [default: $FIRN_STORE, or else target/firn/store]
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,
    /// Store nothing, which makes a first build quicker and later ones slower
    #[arg(long, conflicts_with = "store")]
    no_store: bool,
    /// Leave out these passes or rules
    #[arg(long, value_name = "PASS,...", value_delimiter = ',')]
    disable: Vec<String>,
    /// Change an option of a pass
    #[arg(long, value_name = "PASS.OPTION=VALUE")]
    set: Vec<String>,
    /// -fprofile-generate[=DIR] or -fprofile-use[=DIR], as for `firn-cc`; they may also follow the command
    #[arg(short = 'f', value_name = "FLAG", value_parser = profile_flag)]
    profile: Vec<String>,
    /// Run the verifier after every pass; reuses no stored result
    #[arg(long)]
    verify: bool,
    /// A command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// Runs the process's arguments as `cargo-firn` does, which cargo runs for `cargo firn`.
pub fn cargo_main() -> ExitCode {
    pipeline::report_panics_as_failures();
    let mut arguments = env::args_os();
    let (program, arguments) = (arguments.next().unwrap_or_default(), Vec::from_iter(arguments));
    let run = || {
        cargo::run_as_tool(&program, &arguments).unwrap_or_else(|| {
            // Cargo passes the name of its subcommand on.
            let own = arguments.strip_prefix(&[OsString::from("firn")]).unwrap_or(&arguments);
            Cargo::parse_from([&program].into_iter().chain(own)).run()
        })
    };
    pipeline::isolate(|| "cargo firn".into(), run).unwrap_or_else(|error: CargoError| {
        print::note(format_args!("error: {error}"));
        ExitCode::FAILURE
    })
}

impl Cargo {
    fn run(mut self) -> Result<ExitCode, CargoError> {
        let named = self.store.or_else(|| env::var_os("FIRN_STORE").filter(|path| !path.is_empty()).map(PathBuf::from));
        if INSPECTING.iter().any(|&name| self.command[0] == name) {
            let store = named.map_or_else(launch::default_store, Ok)?;
            return Ok(super::run_with(
                ["firn".into(), "--store".into(), store.into()].into_iter().chain(self.command),
            ));
        }
        let store = if self.no_store { StoreChoice::Off } else { named.map_or(StoreChoice::Default, StoreChoice::At) };
        let own = self.command.iter().position(|word| word == "--").unwrap_or(self.command.len());
        let flag = |word: &OsString| profile_flag(word.to_str()?.strip_prefix("-f")?).ok();
        self.profile
            .extend(self.command.extract_if(1..own.max(1), |word| flag(word).is_some()).filter_map(|word| flag(&word)));
        let profile = self.profile.iter().map(|flag| with_absolute_folder(flag)).collect();
        let choices = Choices { disabled: self.disable, assignments: self.set, profile, verify: self.verify };
        CargoCommand { name: self.command.remove(0), arguments: self.command }.run(store, choices)
    }
}

/// Cargo compiles each crate in that crate's own folder.
fn with_absolute_folder(flag: &str) -> String {
    match flag.split_once('=').unwrap_or((flag, "")) {
        (name @ ("profile-generate" | "profile-use"), folder) => {
            format!("{name}={}", env::current_dir().unwrap_or_default().join(folder).display())
        }
        _ => flag.into(),
    }
}
