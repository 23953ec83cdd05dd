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
    let mut words = build.rustc_wrapper.iter().map(|path| path.as_os_str()).chain(arguments.iter().map(|it| &**it));
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words);
    let invocation = Invocation::new(arguments);
    if !is_for_firn(build, &invocation) {
        return become_command(&mut command);
    }
    let unit = Some(unit_name(build, &invocation));
    let compiled = leave_bitcode(build, &invocation, unit, &mut command)?;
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
    // LTO would have every program compile its dependencies and all of the standard library again.
    if invocation.codegen("lto").is_some() {
        command.arg("-Clto=off");
    }
    let compiled = Crate { name: invocation.crate_name().into(), level: invocation.level(), unit, linker };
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

/// A name such as `regex-1/lib` or `ripgrep-14/bin/rg`. It has only the part of the version that tells packages of one
/// build apart, so that an update keeps it.
fn unit_name(build: &Build, invocation: &Invocation) -> UnitName {
    let variable = |name| env::var(name).unwrap_or_default();
    let version = variable("CARGO_PKG_VERSION");
    let parts = Vec::from_iter(version.split(['.', '-', '+']).take(3));
    let compatible = parts[..parts.iter().position(|&part| part != "0").map_or(parts.len(), |last| last + 1)].join(".");
    let folder = invocation.output_folder().unwrap_or_default();
    let (name, is_program) = (invocation.crate_name(), env::var_os("CARGO_BIN_NAME").is_some());
    let target = match invocation.crate_types().next() {
        None if is_program => format!("test/bin/{name}"),
        None => format!("test/{name}"),
        Some(_) if folder.ends_with("examples") => format!("example/{name}"),
        Some("bin") => format!("bin/{name}"),
        Some(_) => "lib".into(),
    };
    // The folder is `TRIPLE/PROFILE/...`.
    let profile = folder.strip_prefix(&build.intermediates).ok().and_then(|below| below.iter().nth(1));
    UnitName {
        profile: profile.unwrap_or_default().to_string_lossy().into_owned(),
        name: format!("{}-{compatible}/{target}", variable("CARGO_PKG_NAME")),
    }
}

/// Libraries that are archives have no link step.
fn compile_libraries(build: &Build, invocation: &Invocation, compiled: &Crate) -> Result<()> {
    let mut compiler = CrateCompiler::new(build, compiled);
    for kind in invocation.crate_types() {
        let path = match kind {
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
