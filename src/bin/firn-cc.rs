//! The `firn-cc` command, which stands in for gcc and g++.

mod heap;

fn main() -> std::process::ExitCode {
    firn::cc_main()
}
