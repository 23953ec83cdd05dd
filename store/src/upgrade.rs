//! Turns a store of format 1 into one of today's.
//!
//! The new records are built in a folder of their own while the old database is only read. Then they are moved in, and
//! creating the new format's marker decides. A kill before that starts the work over, and after it leaves only the old
//! files to delete.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use firn_schema::FORMAT_VERSION;
use tempfile::TempDir;

use crate::{
    Lock, Repair, Store,
    error::{At, Error, Result, if_found, note},
    folder::{Folder, link_tree, remove_file, remove_tree, sync},
    v1,
};

const OLD_VERSION: u32 = 1;

/// Upgrades the store, or if it cannot be written, gives an upgraded copy. A damaged one is refused untouched.
pub(crate) fn upgrade_or_copy(folder: &Folder) -> Result<Option<TempDir>> {
    match upgrade(folder, refuse) {
        Err(error) if error.is_read_only() && folder.marker(FORMAT_VERSION).exists() => Ok(None),
        Err(error) if error.is_read_only() => {
            let (copy, damage) = temporary_copy(folder)?;
            refuse(damage).map(|()| Some(copy))
        }
        upgraded => upgraded.map(|()| None),
    }
}

pub(crate) fn verify(folder: &Folder) -> Result<Vec<String>> {
    temporary_copy(folder).map(|(_, damage)| damage)
}

/// Upgrades what is sound.
pub(crate) fn repair(folder: &Folder) -> Result<Repair> {
    let mut repair = Repair::default();
    upgrade(folder, |damage| {
        if !damage.is_empty() {
            link_tree(&old_database(folder), repair.set_aside.insert(folder.create_set_aside()?))?;
        }
        repair.damage = damage;
        Ok(())
    })?;
    Ok(repair)
}

fn refuse(damage: Vec<String>) -> Result<()> {
    damage.into_iter().next().map_or(Ok(()), |problem| Err(Error::Damaged(problem)))
}

fn upgrade(folder: &Folder, accept: impl FnOnce(Vec<String>) -> Result<()>) -> Result<()> {
    // Format 1 locks the same file, so an older Firn that has the store open finishes first.
    let _lock = Lock::take(&folder.maintenance_lock())?;
    let (marker, aside) = (folder.marker(FORMAT_VERSION), folder.path().join("upgrade"));
    if !marker.exists() {
        remove_tree(&aside)?;
        copy(folder, &aside).and_then(accept).inspect_err(|_| _ = remove_tree(&aside))?;
        for path in [folder.journals(), folder.databases(), folder.index()] {
            remove_tree(&path)?;
            if_found(fs::rename(aside.join(path.file_name().unwrap_or_default()), &path)).at(&path)?;
        }
        sync(folder.path())?;
        File::create(&marker).at(&marker)?;
        sync(folder.path())?;
        note(format_args!("upgraded the store at {} to format {FORMAT_VERSION}", folder.path().display()));
    }
    for name in ["upgrade", "db", "db.new", "db.old"] {
        remove_tree(&folder.path().join(name))?;
    }
    folder.restore_reserve();
    remove_file(&folder.path().join("turnstile")).and_then(|()| remove_file(&folder.marker(OLD_VERSION)))
}

fn temporary_copy(folder: &Folder) -> Result<(TempDir, Vec<String>)> {
    let temporary = tempfile::tempdir().at(&std::env::temp_dir())?;
    copy(folder, temporary.path()).map(|damage| (temporary, damage))
}

/// Makes a new store at `path` of the old one's runs, and names what could not be read.
fn copy(folder: &Folder, path: &Path) -> Result<Vec<String>> {
    let store = Store::open_or_create(path)?;
    let damage = v1::copy_database(&old_database(folder), &store)?;
    store.sync().map(|()| damage)
}

/// A collection that was killed while it swapped databases has left the finished one under another name.
fn old_database(folder: &Folder) -> PathBuf {
    let [current, successor] = ["db", "db.new"].map(|name| folder.path().join(name));
    if !current.exists() && successor.exists() { successor } else { current }
}
