//! The `firn-cc` command, which stands in for gcc and g++.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    firn::cc_main()
}
