//! The `firn-cxx` command, which stands in for g++. Cargo cannot name a binary `firn-c++`.

use std::{env, os::unix::process::CommandExt, process::Command, process::ExitCode};

/// It hands over to the `firn-cc` beside it, so that the compiler is linked and installed only once for both.
fn main() -> ExitCode {
    let driver = env::current_exe().unwrap_or_default().with_file_name("firn-cc");
    let error = Command::new(&driver).arg("--driver-mode=g++").args(env::args_os().skip(1)).exec();
    eprintln!("firn-cxx: error: cannot run {}: {error}", driver.display());
    ExitCode::FAILURE
}
