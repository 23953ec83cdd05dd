//! Starts cargo, with the user's own arguments and settings.

use std::{
    env,
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::{self, Path, PathBuf},
    process::{self, Command, ExitCode},
    time::UNIX_EPOCH,
};

use cargo_config2::Config;
use firn_store::KeyHasher;
use serde::Deserialize;
use tempfile::TempDir;

use super::{Build, CargoError, Choices, Inherited, Result, become_command, compile, exit_code, tools::Tool, wait_for};
use crate::pipeline::fingerprint;

/// Holds a digest of the compiler and its options. Cargo knows nothing of either, so each crate's dependency file names
/// this variable, and a change rebuilds the crate.
pub const VERSION_VARIABLE: &str = "FIRN_CARGO_VERSION";

/// Where the store is.
pub enum StoreChoice {
    /// In the target folder.
    Default,
    At(PathBuf),
    Off,
}

/// One of cargo's commands, and its arguments.
pub struct CargoCommand {
    pub name: OsString,
    pub arguments: Vec<OsString>,
}

struct Project {
    /// `target/firn`.
    target: PathBuf,
    /// The same below `build.build-dir`.
    intermediates: PathBuf,
    /// Whether it may make a library whose Rust symbols meet those of another build in one program.
    exports_symbols: bool,
}

impl Project {
    /// For a package that cargo has yet to fetch, of which it only installs programs.
    fn fetched(target: PathBuf) -> Project {
        Project { intermediates: target.clone(), target, exports_symbols: false }
    }
}

/// What `cargo metadata` says of where output goes, and of what kind it is.
#[derive(Deserialize)]
struct Metadata {
    target_directory: PathBuf,
    build_directory: Option<PathBuf>,
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Target {
    crate_types: Vec<String>,
}

fn cargo() -> Command {
    Command::new(env::var_os("CARGO").unwrap_or("cargo".into()))
}

/// The default store of the project that cargo finds from here.
pub fn default_store() -> Result<PathBuf> {
    let mut command = CargoCommand { name: "build".into(), arguments: Vec::new() };
    Ok(store_in(&command.find_project()?.expect("only `install` may lack a project").target))
}

fn store_in(target: &Path) -> PathBuf {
    target.join("store")
}

impl CargoCommand {
    pub fn run(mut self, store: StoreChoice, choices: Choices) -> Result<ExitCode> {
        if self.values("--help").chain(self.values("-h")).next().is_some() {
            return become_command(cargo().arg(&self.name).args(&self.arguments));
        }
        let Some(project) = self.find_project()? else {
            // Like cargo, this keeps nothing of a crate that it has fetched and installed.
            let scratch = TempDir::with_prefix("firn-install-").map_err(CargoError::at(&env::temp_dir()))?;
            let project = Project::fetched(scratch.path().into());
            let store = if let StoreChoice::Default = store { StoreChoice::Off } else { store };
            return wait_for(&mut self.command(project, store, choices)?).map(exit_code);
        };
        become_command(&mut self.command(project, store, choices)?)
    }

    fn command(&self, project: Project, store: StoreChoice, choices: Choices) -> Result<Command> {
        let options = compile::options(&choices, 0)?;
        let config = self.config()?;
        let (Project { target, intermediates, exports_symbols }, mut command) = (project, cargo());
        let rustdoc = config.build.rustdoc.clone().unwrap_or("rustdoc".into());
        command.arg(&self.name).arg("--target-dir").arg(&target);
        // With a target named, build scripts and procedural macros are built apart from the rest, and are left to rustc.
        if self.values("--target").next().is_none() && config.build.target.is_none() {
            command.args(["--target", config.host_triple()?]);
        }
        // Arguments, unlike variables, do not reach the programs that cargo runs, or the cargo that those may run.
        let mut set = |key: &str, path: &Path| _ = command.args(["--config", &format!("{key}={}", toml_string(path))]);
        set("build.rustc-wrapper", &Tool::Rustc.install(&target, Path::new("firn-rustc"))?);
        set("build.rustdoc", &Tool::Rustdoc.install(&target, &rustdoc)?);
        if intermediates != target {
            set("build.build-dir", &intermediates);
        }
        command.args(&self.arguments).env_remove("RUSTC_WRAPPER").env_remove("RUSTDOC");

        let version =
            KeyHasher::default().with(&(fingerprint(), options.settings(), options.profiler(), choices.verify));
        command.env(VERSION_VARIABLE, version.with(&exports_symbols).key().to_string());
        let store = match store {
            StoreChoice::Default => Some(store_in(&target)),
            StoreChoice::At(path) => Some(path::absolute(&path).map_err(CargoError::at(&path))?),
            StoreChoice::Off => None,
        };
        let id = format!("{}-{}", process::id(), UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos());
        let rustc_wrapper = config.build.rustc_wrapper.filter(|wrapper| !wrapper.as_os_str().is_empty());
        // A build script or test may itself run `cargo firn`.
        let rustc_wrapper = rustc_wrapper.filter(|wrapper| Tool::at(wrapper).is_none());
        Build {
            id,
            folder: target,
            intermediates,
            store,
            choices,
            has_stable_symbols: !exports_symbols,
            rustc_wrapper,
            rustdoc,
        }
        .pass_to(&mut command)?;
        Ok(command)
    }

    /// The configuration as cargo will find it, for the settings that Firn takes over.
    fn config(&self) -> Result<Config> {
        let is_taken_over = |setting: &&OsStr| {
            let key = setting.to_string_lossy();
            matches!(
                key.split('=').next().map(str::trim),
                Some("build.rustc-wrapper" | "build.rustdoc" | "build.target")
            )
        };
        if let Some(setting) = self.values("--config").find(is_taken_over) {
            let reason = "set it in the environment or in `.cargo/config.toml`, where `cargo firn` can find it";
            return Err(CargoError::Unsupported { flag: format!("--config {}", setting.display()), reason });
        }
        let here = Config::load()?;
        // `install` reads the configuration of what it installs, not that of the current folder.
        let start = match self.values("--path").last() {
            _ if self.name != "install" => return Ok(here),
            Some(project) => here.current_dir().join(project),
            None => here.cargo_home().unwrap_or(Path::new("/")).into(),
        };
        Ok(Config::load_with_cwd(start)?)
    }

    /// Takes `--target-dir` out of the arguments. `None` for an `install` that has no project and names no folder.
    fn find_project(&mut self) -> Result<Option<Project>> {
        let named = self.values("--target-dir").last().map(PathBuf::from);
        self.remove("--target-dir");
        let manifest = match self.values("--path").last() {
            Some(project) => Some(Path::new(project).join("Cargo.toml")),
            None if self.name == "install" => {
                let Some(target) = named.or(self.config()?.build.target_dir) else { return Ok(None) };
                let target = path::absolute(&target).map_err(CargoError::at(&target))?.join("firn");
                return Ok(Some(Project::fetched(target)));
            }
            None => self.values("--manifest-path").last().map(PathBuf::from),
        };
        let mut query = cargo();
        query.args(["metadata", "--format-version=1", "--no-deps", "--offline"]);
        query.args(manifest.iter().flat_map(|manifest| ["--manifest-path".as_ref(), manifest.as_os_str()]));
        query.args(self.values("--config").flat_map(|setting| ["--config".as_ref(), setting]));
        query.envs(named.map(|folder| ("CARGO_TARGET_DIR", folder)));
        let output = query.output().map_err(|error| CargoError::starting(&query, error))?;
        let failed = |_| CargoError::Cargo(String::from_utf8_lossy(&output.stderr).into_owned());
        let Metadata { target_directory, build_directory, packages } =
            serde_json::from_slice(&output.stdout).map_err(failed)?;
        let mut kinds = packages.iter().flat_map(|package| &package.targets).flat_map(|target| &target.crate_types);
        let exports_symbols = kinds.any(|kind| kind == "staticlib" || kind == "dylib") || self.name == "rustc";
        let intermediates = build_directory.as_ref().unwrap_or(&target_directory).join("firn");
        Ok(Some(Project { target: target_directory.join("firn"), intermediates, exports_symbols }))
    }

    /// Each use of a flag before `--`: its place, how many arguments it takes up, and its value.
    fn uses(&self, flag: &str) -> impl Iterator<Item = (usize, usize, &OsStr)> {
        let own = self.arguments.iter().take_while(|&argument| argument != "--").enumerate();
        own.filter_map(move |(index, argument)| match argument.as_bytes().strip_prefix(flag.as_bytes())? {
            [] => Some((index, 2, self.arguments.get(index + 1).map_or("".as_ref(), OsString::as_os_str))),
            [b'=', value @ ..] => Some((index, 1, OsStr::from_bytes(value))),
            _ => None,
        })
    }

    fn values(&self, flag: &str) -> impl Iterator<Item = &OsStr> {
        self.uses(flag).map(|(_, _, value)| value)
    }

    fn remove(&mut self, flag: &str) {
        let taken = Vec::from_iter(self.uses(flag).flat_map(|(index, count, _)| index..index + count));
        let mut places = 0..;
        self.arguments.retain(|_| !places.next().is_some_and(|place| taken.contains(&place)));
    }
}

/// TOML's strings have the escapes of JSON's.
fn toml_string(path: &Path) -> String {
    serde_json::Value::from(path.to_string_lossy()).to_string()
}
