//! Names for a crate that survive an update of it or of its dependencies: one in the store, and one for its symbols.

use std::{env, path::Path};

use firn_store::KeyHasher;

use super::{Build, compile::UnitName, invocation::Invocation};

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// A name such as `regex-1/lib` or `ripgrep-14/bin/rg`. It has only the part of the version that tells packages of one
/// build apart, so that an update keeps it.
pub fn unit_name(build: &Build, invocation: &Invocation) -> UnitName {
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

/// A value for `-C metadata`, which rustc hashes into every symbol. Cargo's own covers the exact versions of the crate
/// and of all that it depends on, so after an update no function would be known again. This one only tells apart the
/// crates that can meet in one program: by their unit's name, and by where their package is from.
pub fn symbol_salt(unit: &UnitName, invocation: &Invocation) -> String {
    let (folder, version) = (variable("CARGO_MANIFEST_DIR"), variable("CARGO_PKG_VERSION"));
    // A registry unpacks each version into a folder of its own. Cargo names a workspace's sources by relative paths.
    let origin = match folder.strip_suffix(&format!("{}-{version}", variable("CARGO_PKG_NAME"))) {
        Some(registry) if invocation.source().is_absolute() => Path::new(registry).file_name().unwrap_or_default(),
        _ => invocation.source().as_os_str(),
    };
    KeyHasher::default().with(&(&unit.name, origin)).key().to_string()
}
