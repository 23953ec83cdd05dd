//! The questions that people and build systems ask a compiler about itself.

use super::{
    DriverError, Invocation,
    arguments::{Item, Query},
    streams::{note, print},
};
use crate::pipeline::frontend::Clang;

const HELP: &str = "\
Compiles C and C++ with Firn. It takes gcc's command line.

Usage: firn-cc [OPTION]... FILE...

  -c, -S, -E               Stop at an object file, at assembly, or after preprocessing
  -o FILE                  Write the result to FILE
  -O0 to -O3, -Os, -Oz     How much to optimize, or for size (default -O0; -Og is -O1)
  -g                       Write line tables
  -x LANGUAGE              Take the files that follow as c, c++, ir, assembler or assembler-with-cpp
  -v                       Show each command that is run
  --driver-mode=g++        Compile and link as g++ does

  --verify                 Check each function after every pass
  --disable PASS,...       Leave out passes or rules; `firn passes` lists them
  --set PASS.OPTION=VALUE  Set an option of a pass
  --stats, --time-passes, --trace
                           Report on standard error what the passes did
  --explain                Say why a function was not found in the store
  --store DIR, --run NAME  Keep and reuse every stage's results (also FIRN_STORE)

Other options go to clang, to the assembler or to the system's cc, which links.
One that Firn cannot honour is an error.
FIRN_CLANG names the clang to use.
";

/// Build systems pick their flags by the first version number here, so that one is the front end's.
fn version() -> String {
    let clang = Clang::find().ok().and_then(|clang| clang.command().arg("-dumpversion").output().ok());
    let clang = clang.map(|output| format!("with clang version {}", String::from_utf8_lossy(&output.stdout).trim()));
    let (front_end, own) = (clang.unwrap_or_else(|| "with no front end".into()), env!("CARGO_PKG_VERSION"));
    format!("firn-cc (Firn) {front_end}\nFirn version {own}\nTarget: x86_64-linux-gnu\n")
}

/// Whether the command line was a question, which has now been answered.
pub fn answer(invocation: &Invocation) -> Result<bool, DriverError> {
    match &invocation.query {
        Some(Query::Version) => print(version().as_bytes())?,
        Some(Query::Help) => print(HELP.as_bytes())?,
        Some(Query::Clang(question)) => invocation.execute(Clang::find()?.command().arg(question))?,
        Some(Query::Linker(question)) => {
            let flags = invocation.items.iter().filter_map(|item| match item {
                Item::LinkerFlag(flag) => Some(flag),
                _ => None,
            });
            invocation.execute(invocation.linker()?.args(flags).arg(question))?
        }
        None if invocation.verbose => {
            note(version().trim_end());
            if let Ok(clang) = Clang::find() {
                note(format_args!("Front end: {}", clang.program().display()));
            }
            return Ok(invocation.items.is_empty());
        }
        None => return Ok(false),
    }
    Ok(true)
}
