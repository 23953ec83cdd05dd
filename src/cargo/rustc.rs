//! Stands between cargo and rustc or rustdoc. Has them leave bitcode, and compiles that of libraries.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use super::{
    Build, CargoError, Inherited, Result, become_command,
    compile::{Crate, CrateCompiler, UnitName},
    exit_code,
    invocation::Invocation,
    launch::VERSION_VARIABLE,
    naming,
    tools::Tool,
    wait_for,
};
use crate::pipeline::write_file;

/// The first makes rustc write bitcode in place of objects, and the second keeps LLVM's passes from it. With one codegen
/// unit, any function of the crate can be inlined into any other. Firn's line tables are always in the object.
const BITCODE_FLAGS: [&str; 4] =
    ["-Clinker-plugin-lto", "-Cno-prepopulate-passes", "-Ccodegen-units=1", "-Csplit-debuginfo=off"];

/// The arguments are rustc's path, perhaps after that of a workspace wrapper, and rustc's own.
pub fn wrap_rustc(build: &Build, arguments: &[OsString]) -> Result<ExitCode> {
    let invocation = Invocation::new(arguments);
    if !is_for_firn(build, &invocation) {
        return become_command(&mut users_command(build, arguments.to_vec()));
    }
    let (unit, mut own) = (naming::unit_name(build, &invocation), arguments.to_vec());
    // The first is cargo's. Any of the user's come later.
    let metadata = own.iter_mut().find(|argument| argument.as_encoded_bytes().starts_with(b"metadata="));
    if let Some(metadata) = metadata.filter(|_| build.has_stable_symbols) {
        *metadata = format!("metadata={}", naming::symbol_salt(&unit, &invocation)).into();
    }
    let mut command = users_command(build, own);
    let compiled = leave_bitcode(build, &invocation, Some(unit), &mut command)?;
    if let Some(features) = implied_features(&arguments[0], &invocation) {
        command.arg(features);
    }
    let status = wait_for(&mut command)?;
    if status.success() {
        compile_libraries(build, &invocation, &compiled)?;
        depend_on_version(&invocation.output("", ".d"))?;
    }
    Ok(exit_code(status))
}

fn users_command(build: &Build, arguments: Vec<OsString>) -> Command {
    let mut words = build.rustc_wrapper.iter().map(OsString::from).chain(arguments);
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words);
    command
}

/// Doctests take none of cargo's `rustflags`, and rustdoc runs rustc itself. They are built too often to be stored.
pub fn wrap_rustdoc(build: &Build, arguments: &[OsString]) -> Result<ExitCode> {
    let (invocation, mut command) = (Invocation::new(arguments), Command::new(&build.rustdoc));
    command.args(arguments);
    if invocation.has("--test") && invocation.values("--target").next().is_some() {
        leave_bitcode(build, &invocation, None, &mut command)?;
    }
    become_command(&mut command)
}

/// Not so for queries, for code that runs during the build, or for what a build script compiles to probe the compiler.
fn is_for_firn(build: &Build, invocation: &Invocation) -> bool {
    let is_cargos = |folder: PathBuf| {
        let is_a_scripts = env::var_os("OUT_DIR").is_some_and(|own| folder.starts_with(own));
        folder.starts_with(&build.intermediates) && !is_a_scripts
    };
    invocation.links()
        && invocation.values("--target").next().is_some()
        && invocation.output_folder().is_some_and(is_cargos)
}

fn leave_bitcode(
    build: &Build,
    invocation: &Invocation,
    unit: Option<UnitName>,
    command: &mut Command,
) -> Result<Crate> {
    invocation.check()?;
    let linker = PathBuf::from(invocation.codegen("linker").unwrap_or_else(|| default_linker(invocation)));
    let mut flag = OsString::from("-Clinker=");
    flag.push(Tool::Linker.install(&build.folder, &linker)?);
    command.args(BITCODE_FLAGS).arg(flag);
    // Firn links the crates itself, and leaves the standard library as it is.
    if invocation.codegen("lto").is_some() {
        command.arg("-Clto=off");
    }
    let is_whole_program = invocation.codegen("lto").is_some_and(|value| !["off", "no", "n", "false"].contains(&value));
    let compiled =
        Crate { name: invocation.crate_name().into(), level: invocation.level(), unit, linker, is_whole_program };
    compiled.pass_to(command).map(|()| compiled)
}

/// The program that rustc would pick.
fn default_linker(invocation: &Invocation) -> &'static str {
    match invocation.codegen("linker-flavor") {
        Some("ld") => "ld",
        Some("ld.lld") => "lld",
        _ => "cc",
    }
}

/// For a named processor, bitcode has the name and not what follows from it. Firn goes by features.
fn implied_features(rustc: &OsStr, invocation: &Invocation) -> Option<String> {
    let processor = invocation.codegen("target-cpu").filter(|&name| !matches!(name, "native" | "x86-64"))?;
    let mut query = Command::new(env::var_os("RUSTC").as_deref().unwrap_or(rustc));
    query.args([
        "--print=cfg",
        "--target",
        invocation.values("--target").last()?,
        &format!("-Ctarget-cpu={processor}"),
    ]);
    query.args(invocation.values("-C").filter(|it| it.starts_with("target-feature=")).flat_map(|it| ["-C", it]));
    let settings = String::from_utf8(query.output().ok()?.stdout).ok()?;
    let features = settings.lines().filter_map(|line| line.strip_prefix("target_feature=\"")?.strip_suffix('"'));
    Some(format!("-Ctarget-feature={}", Vec::from_iter(features.map(|name| format!("+{name}"))).join(",")))
}

/// Libraries that are archives have no link step.
fn compile_libraries(build: &Build, invocation: &Invocation, compiled: &Crate) -> Result<()> {
    let mut compiler = CrateCompiler::new(build, compiled);
    for kind in invocation.crate_types() {
        let path = match kind {
            // So cargo says that only links with LTO will read it. Those compile its bitcode.
            "lib" | "rlib" if invocation.codegen("linker-plugin-lto").is_some() => continue,
            "lib" | "rlib" => invocation.output("lib", ".rlib"),
            "staticlib" => invocation.output("lib", ".a"),
            _ => continue,
        };
        if let Some(archive) = compiler.archive(&path)? {
            write_file(&path, &archive)?;
        }
    }
    Ok(())
}

fn depend_on_version(dependencies: &Path) -> Result<()> {
    let line = format!("\n# env-dep:{VERSION_VARIABLE}={}\n", env::var(VERSION_VARIABLE).unwrap_or_default());
    let file = fs::OpenOptions::new().append(true).open(dependencies);
    file.and_then(|mut file| file.write_all(line.as_bytes())).map_err(CargoError::at(dependencies))
}
