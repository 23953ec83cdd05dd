//! Makes each build a run of the store: `release-1`, `release-2` and so on, for each profile.
//!
//! Cargo compiles only the crates that have changed. So the first of them starts the run as a copy of the last one, and
//! each then replaces its own unit. A build that compiles nothing leaves no run.

use std::{
    fs::File,
    io::{self, Read, Seek, Write},
};

use firn_store::{Changes, Store};

use super::{Build, CargoError, Result};
use crate::pipeline::{new_run, table::Stage};

/// In bytes. The store in the target folder starts with this limit, and drops its oldest runs to keep to it.
const STORE_LIMIT: u64 = 2 << 30;

/// The run of this build, which is started if this is its first crate.
pub fn join(build: &Build, store: &Store, profile: &str) -> Result<String> {
    // It holds the id of the last build, and the name of that build's run.
    let path = build.folder.join(format!("{profile}.run"));
    let open = || -> io::Result<_> {
        let mut file = File::options().read(true).write(true).create(true).truncate(false).open(&path)?;
        let mut text = String::new();
        file.lock().and_then(|()| file.read_to_string(&mut text)).map(|_| (file, text))
    };
    let (mut file, text) = open().map_err(CargoError::at(&path))?;
    let (last_build, last_run) = text.split_once(' ').unwrap_or_default();
    if last_build == build.id {
        return Ok(last_run.into());
    }
    if store.path().starts_with(&build.folder) && store.session()?.runs()?.is_empty() && store.limit()?.is_none() {
        store.set_limit(Some(STORE_LIMIT))?;
    }
    let run = start(store, profile, last_run)?;
    let written = file.set_len(0).and_then(|()| file.rewind()).and_then(|()| write!(file, "{} {run}", build.id));
    written.map(|()| run).map_err(CargoError::at(&path))
}

fn start(store: &Store, profile: &str, last_run: &str) -> firn_store::Result<String> {
    let session = store.session()?;
    let number = |name: &str| name.strip_prefix(profile)?.strip_prefix('-')?.parse::<u64>().ok();
    let highest = session.runs()?.iter().filter_map(|run| number(&run.name)).max();
    let (run, mut changes) = (format!("{profile}-{}", highest.unwrap_or(0).saturating_add(1)), Changes::default());
    changes.add_run(new_run(&run, Stage::Emit));
    for mut unit in session.units(last_run)? {
        for effort in &mut unit.efforts {
            *effort = firn_schema::Effort { reused: effort.computed + effort.reused, ..Default::default() };
        }
        changes.add_unit(&run, unit);
    }
    session.commit(changes).map(|()| run)
}
