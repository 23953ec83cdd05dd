//! The `firn` command.

fn main() -> std::process::ExitCode {
    firn::cli::main()
}
