//! Small files beside sled's that say what had been flushed. Without them, a log that has lost its end looks whole.

use std::{
    fs::{self, File},
    io::Write,
    path::Path,
};

use crate::error::{At, Result};

const PAGES: &str = "pages";
const TIP: &str = "tip";
const RUNS: &str = "runs";

/// What a database held at its last flush.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Seal {
    pub pages: u64,
    /// The position in sled's log, unless that was not recorded.
    pub tip: Option<u64>,
    /// Kept so that a repair can name the runs of which nothing is left.
    pub runs: Vec<String>,
}

impl Seal {
    /// A file that is missing or unreadable claims nothing.
    pub fn read(database: &Path) -> Seal {
        let text = |name| fs::read_to_string(database.join(name)).unwrap_or_default();
        Seal {
            pages: text(PAGES).parse().unwrap_or(0),
            tip: text(TIP).parse().ok(),
            runs: text(RUNS).lines().filter(|name| !name.is_empty()).map(String::from).collect(),
        }
    }

    /// Writes the parts that are not as in the `old` seal.
    pub fn write(&self, database: &Path, old: &Seal) -> Result<()> {
        if self.pages != old.pages {
            fs::write(database.join(PAGES), self.pages.to_string()).at(database)?;
        }
        if let Some(tip) = self.tip.filter(|_| self.tip != old.tip) {
            // It is overwritten in one piece, so that a kill leaves the old position or the new.
            let file = File::options().write(true).create(true).truncate(false).open(database.join(TIP));
            file.and_then(|mut file| file.write_all(format!("{tip:020}").as_bytes())).at(database)?;
        }
        if self.runs != old.runs {
            fs::write(database.join(RUNS), self.runs.join("\n") + "\n").at(database)?;
        }
        Ok(())
    }
}
