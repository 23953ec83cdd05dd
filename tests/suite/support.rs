//! Scratch folders, and ways to run Firn's binaries and the tools that they are compared with.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Output},
};

use tempfile::TempDir;

pub const FIRN_CC: &str = env!("CARGO_BIN_EXE_firn-cc");

/// The folder that holds `firn` and `firn-cc`. `FIRN_BINARIES` names another build's.
pub fn binaries() -> PathBuf {
    std::env::var_os("FIRN_BINARIES").map_or_else(|| Path::new(FIRN_CC).parent().unwrap().into(), PathBuf::from)
}

/// A path below the repository's root.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The path of an example, quoted for the shell. `cargo test` has built it, unless it was asked for one target alone.
pub fn example(name: &str) -> String {
    let path = Path::new(FIRN_CC).with_file_name("examples").join(name);
    if !path.exists() {
        let profile = if cfg!(debug_assertions) { "dev" } else { "release" };
        let mut cargo = Command::new(env!("CARGO"));
        assert!(cargo.args(["build", "--quiet", "--profile", profile, "--example", name]).status().unwrap().success());
    }
    format!("'{}'", path.display())
}

/// Checks a page that is made from the code, or with `FIRN_BLESS` writes it.
#[track_caller]
pub fn assert_page_is(path: &str, page: &str) {
    if std::env::var_os("FIRN_BLESS").is_some() {
        fs::write(repository(path), page).unwrap();
    }
    assert!(fs::read_to_string(repository(path)).unwrap() == page, "{path} is out of date; FIRN_BLESS=1 writes it");
}

/// A folder to run commands in, which is removed afterwards.
pub struct Scratch(TempDir);

impl Scratch {
    /// A folder with these files, each a name and its text.
    pub fn with(files: &[(&str, &str)]) -> Scratch {
        let scratch = Scratch(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| scratch.write(name, text));
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Runs a shell script here, with `firn` and `firn-cc` on PATH.
    pub fn shell(&self, script: &str) -> Output {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::join_paths([binaries()].into_iter().chain(std::env::split_paths(&inherited))).unwrap();
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(&self.0).env("PATH", path).env("LC_ALL", "C");
        command.env_remove("FIRN_STORE").env_remove("RUST_BACKTRACE").output().unwrap()
    }

    /// The standard output of a script that must succeed.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        let output = self.shell(script);
        assert!(output.status.success(), "{script}\n{}", describe(&output));
        text(&output.stdout)
    }

    /// The standard error of a script that must end with this status.
    #[track_caller]
    pub fn fail(&self, status: i32, script: &str) -> String {
        let output = self.shell(script);
        assert_eq!(output.status.code(), Some(status), "{script}\n{}", describe(&output));
        text(&output.stderr)
    }
}

/// How a command ended and all that it printed.
pub fn describe(output: &Output) -> String {
    format!("{}\n{}{}", output.status, text(&output.stdout), text(&output.stderr))
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "expected `{part}` in:\n{text}");
}
