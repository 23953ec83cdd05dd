//! The `firn` command.

mod heap;

fn main() -> std::process::ExitCode {
    firn::main()
}
