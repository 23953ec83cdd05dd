//! The `firn-cc` command, which stands in for gcc and g++.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    let mut arguments = std::env::args_os();
    firn::cli::run_driver(&arguments.next().unwrap_or_default(), arguments)
}
