//! The questions that people and build systems ask a compiler about itself.

use super::{
    DriverError, Invocation,
    arguments::{Item, Query},
    streams::{note, print},
};
use crate::pipeline::frontend::Clang;

const VERSION: &str = concat!("firn-cc (Firn) ", env!("CARGO_PKG_VERSION"), "\nTarget: x86_64-linux-gnu\n");

const HELP: &str = "\
Compiles C and C++ with Firn. It takes gcc's command line.

Usage: firn-cc [OPTION]... FILE...

  -c, -S, -E               Stop at an object file, at assembly, or after preprocessing
  -o FILE                  Write the result to FILE
  -O0, -O1, -O2            How much to optimize (default -O0; -Og is -O1; -O3 and -Os are -O2)
  -g                       Write line tables
  -x LANGUAGE              Take the files that follow as c, c++, ir, assembler or assembler-with-cpp
  -v                       Show each command that is run
  --driver-mode=g++        Compile and link as g++ does

  --verify                 Check each function after every pass
  --disable PASS,...       Leave out passes or rules; `firn passes` lists them
  --set PASS.OPTION=VALUE  Set an option of a pass
  --stats, --time-passes, --trace
                           Report on standard error what the passes did
  --store DIR, --run NAME  Keep and reuse every stage's results (also FIRN_STORE)

Other options go to clang, to the assembler or to the system's cc, which links.
FIRN_CLANG names the clang to use.
";

/// Whether the command line was a question, which has now been answered.
pub fn answer(invocation: &Invocation) -> Result<bool, DriverError> {
    match &invocation.query {
        Some(Query::Version) => print(VERSION.as_bytes())?,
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
            note(VERSION.trim_end());
            if let Ok(clang) = Clang::find() {
                note(format_args!("Front end: {}", clang.program().display()));
            }
            return Ok(invocation.items.is_empty());
        }
        None => return Ok(false),
    }
    Ok(true)
}
