//! Reads what a command line of rustc or rustdoc asks for.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use super::{CargoError, Result};
use crate::import::support::NO_INSTRUMENTATION;

const NO_PASSES: &str = "none of LLVM's passes run";

/// The options that ask LLVM's passes for something, and that would leave no trace in bitcode that no pass has seen.
const REFUSED: [(&str, &str, &str); 6] = [
    ("-C", "instrument-coverage", NO_INSTRUMENTATION),
    ("-C", "profile-generate", NO_INSTRUMENTATION),
    ("-C", "passes", NO_PASSES),
    ("-Z", "sanitizer", NO_INSTRUMENTATION),
    ("-Z", "llvm-plugins", NO_PASSES),
    ("-Z", "codegen-backend", "Firn takes its input from LLVM's"),
];

pub struct Invocation {
    /// With those of `@` files in their place.
    arguments: Vec<String>,
}

impl Invocation {
    pub fn new(arguments: &[OsString]) -> Invocation {
        let expand = |argument: &OsString| {
            let argument = argument.to_string_lossy();
            match argument.strip_prefix('@').and_then(|path| fs::read_to_string(path).ok()) {
                Some(lines) => lines.lines().map(str::to_owned).collect(),
                None => vec![argument.into_owned()],
            }
        };
        Invocation { arguments: arguments.iter().flat_map(expand).collect() }
    }

    pub fn has(&self, flag: &str) -> bool {
        self.arguments.iter().any(|argument| argument == flag)
    }

    /// The values of `--flag VALUE`, `--flag=VALUE`, `-F VALUE` and `-FVALUE`.
    pub fn values(&self, flag: &str) -> impl Iterator<Item = &str> {
        self.arguments.iter().enumerate().filter_map(move |(index, argument)| {
            let argument = if flag == "-C" && argument.starts_with("--codegen") {
                &argument[9..]
            } else {
                argument.strip_prefix(flag)?
            };
            match argument {
                "" => self.arguments.get(index + 1).map(String::as_str),
                joined => joined.strip_prefix('=').or((flag.len() == 2).then_some(joined)),
            }
        })
    }

    /// The last value of an option of `-C` or `-Z`. It is empty if there is only the name.
    fn option(&self, flag: &str, name: &str) -> Option<&str> {
        let options = self.values(flag).map(|option| option.split_once('=').unwrap_or((option, "")));
        options.filter(|(found, _)| found.replace('_', "-") == name).map(|(_, value)| value).last()
    }

    pub fn codegen(&self, name: &str) -> Option<&str> {
        self.option("-C", name)
    }

    /// The kinds of output, without their paths.
    fn emitted(&self) -> impl Iterator<Item = &str> {
        self.values("--emit").flat_map(|list| list.split(',')).filter_map(|kind| kind.split('=').next())
    }

    pub fn links(&self) -> bool {
        self.emitted().any(|kind| kind == "link")
    }

    pub fn crate_types(&self) -> impl Iterator<Item = &str> {
        self.values("--crate-type").flat_map(|list| list.split(',')).filter(|_| !self.has("--test"))
    }

    pub fn crate_name(&self) -> &str {
        self.values("--crate-name").last().unwrap_or_default()
    }

    /// The crate's root file, which cargo names after the crate and its edition.
    pub fn source(&self) -> &Path {
        Path::new(
            self.arguments
                .iter()
                .skip_while(|it| *it != "--crate-name")
                .skip(2)
                .find(|it| !it.starts_with('-'))
                .map_or("", |it| it),
        )
    }

    pub fn output_folder(&self) -> Option<PathBuf> {
        self.values("--out-dir").last().map(PathBuf::from)
    }

    /// The path of an output, whose name has the crate's in the middle.
    pub fn output(&self, prefix: &str, suffix: &str) -> PathBuf {
        let name = [prefix, self.crate_name(), self.codegen("extra-filename").unwrap_or_default(), suffix].concat();
        self.output_folder().unwrap_or_default().join(name)
    }

    /// Firn's level for rustc's.
    pub fn level(&self) -> u8 {
        match self.codegen("opt-level") {
            _ if self.has("-O") => 2,
            None | Some("0") => 0,
            Some("1") => 1,
            Some(_) => 2,
        }
    }

    pub fn check(&self) -> Result<()> {
        for (flag, name, reason) in REFUSED {
            if self.option(flag, name).is_some_and(|value| !is_off(value)) {
                return Err(CargoError::Unsupported { flag: format!("{flag} {name}"), reason });
            }
        }
        match self.emitted().find(|&kind| matches!(kind, "asm" | "obj")) {
            Some(kind) => {
                let reason = "LLVM would write it; `cargo firn show` prints Firn's code";
                Err(CargoError::Unsupported { flag: format!("--emit {kind}"), reason })
            }
            None => Ok(()),
        }
    }
}

fn is_off(value: &str) -> bool {
    matches!(value, "n" | "no" | "off" | "false")
}
