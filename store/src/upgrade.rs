//! Turns a store of format 1 into one of today's.

use std::{fs, path::Path};

use crate::{
    Store,
    error::{At, Error, Result},
    folder::MARKER,
    lock::Turn,
    v1,
};

/// The new database is built aside. Moving the new marker in decides, and what follows is finished after a kill.
pub(crate) fn upgrade(path: &Path) -> Result<()> {
    let [old, new] = [1, 2].map(|version| format!("{MARKER}{version}"));
    if !path.join(&old).exists() {
        return Ok(());
    }
    let (_turn, aside) = (Turn::wait(path)?, path.join("upgrade"));
    if !path.join(&new).exists() {
        fs::remove_dir_all(&aside).ok();
        let store = Store::open_or_create(&aside)?;
        if let Some(damage) = v1::copy_database(&path.join("db"), &store)?.pop() {
            return Err(Error::Damaged(damage));
        }
        drop(store.session()?);
        store.release()?;
        fs::rename(aside.join(&new), path.join(&new)).at(path)?;
    }
    if aside.join("db").exists() {
        fs::remove_dir_all(path.join("db")).ok();
        fs::rename(aside.join("db"), path.join("db")).at(path)?;
    }
    fs::remove_dir_all(&aside).ok();
    fs::remove_file(path.join(old)).ok();
    Ok(())
}
