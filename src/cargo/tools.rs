//! The links to this executable that cargo and rustc run. A link's folder says which part it plays.

use std::{
    env, fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process,
};

use super::{CargoError, Result};

#[derive(Clone, Copy)]
pub enum Tool {
    Rustc,
    Rustdoc,
    Linker,
}

impl Tool {
    fn folder(self) -> &'static Path {
        Path::new(match self {
            Tool::Rustc => "firn-tools/rustc",
            Tool::Rustdoc => "firn-tools/rustdoc",
            Tool::Linker => "firn-tools/linker",
        })
    }

    pub fn at(program: &Path) -> Option<Tool> {
        let folder = program.parent()?;
        [Tool::Rustc, Tool::Rustdoc, Tool::Linker].into_iter().find(|tool| folder.ends_with(tool.folder()))
    }

    /// Makes a link below the target folder, with the name of the program that it stands for. From the name of a linker,
    /// rustc tells which arguments to give it.
    pub fn install(self, target: &Path, stands_for: &Path) -> Result<PathBuf> {
        let folder = target.join(self.folder());
        let link = folder.join(stands_for.file_name().unwrap_or_default());
        let make = || {
            let executable = env::current_exe()?;
            if fs::read_link(&link).is_ok_and(|old| old == executable) {
                return Ok(());
            }
            // Other crates are being built meanwhile, so the link must never be missing.
            let new = link.with_added_extension(process::id().to_string());
            fs::create_dir_all(&folder).and_then(|()| symlink(executable, &new)).and_then(|()| fs::rename(&new, &link))
        };
        make().map_err(CargoError::at(&link))?;
        Ok(link)
    }
}
