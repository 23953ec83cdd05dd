//! The `cargo-firn` command, which cargo runs for `cargo firn`.

mod heap;

fn main() -> std::process::ExitCode {
    firn::cargo_main()
}
