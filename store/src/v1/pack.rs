//! Reads a pack of format 1, whose frames are laid out as today's but hold the old records.

use std::{fs::File, io::Write, os::unix::fs::FileExt, path::Path};

use firn_schema::Digest;
use hashbrown::HashMap;

use super::{Old, decode, records::Frame};
use crate::{
    error::{At, Result},
    pack::{bad, each_encoded_frame},
};

/// A pack's snapshots in a temporary file. What a snapshot is can only be told from the units, which come later.
pub(super) struct Spool {
    file: File,
    places: HashMap<Digest, (u64, usize)>,
}

pub(super) fn open(path: &Path) -> Result<Old<Spool>> {
    let temporary = std::env::temp_dir();
    let snapshots = Spool { file: tempfile::tempfile().at(&temporary)?, places: HashMap::new() };
    let (mut old, mut end) = (Old { runs: Vec::new(), units: Vec::new(), snapshots }, 0);
    each_encoded_frame(path, |bytes| {
        let frame = decode::<Frame>(&bytes).ok_or_else(|| bad("a frame is damaged"))?;
        for snapshot in frame.snapshots {
            old.snapshots.file.write_all(&snapshot).at(&temporary)?;
            old.snapshots.places.insert(Digest::of(&snapshot), (end, snapshot.len()));
            end += snapshot.len() as u64;
        }
        old.runs.extend(frame.runs);
        old.units.extend(frame.units);
        Ok(())
    })?;
    // A head in a pack counts the units that its run had in the store.
    old.runs.iter_mut().for_each(|run| run.units = 0);
    Ok(old)
}

impl super::Snapshots for Spool {
    fn get(&mut self, address: Digest) -> Result<Option<Vec<u8>>> {
        let Some(&(offset, length)) = self.places.get(&address) else { return Ok(None) };
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, offset).at(&std::env::temp_dir())?;
        Ok(Some(bytes))
    }
}
