//! Records which text an imported unit was made from, so that it can be held against its source later.
//!
//! These keys cover no build of Firn: a unit that another build imported is as current as its source is.

use firn_schema::{Digest, FinishedStage, Memo};
use firn_store::{Result, Session, digest};

use crate::pipeline::{Input, cache::Pending};

fn text_key(imported: FinishedStage, text: Digest) -> Digest {
    digest(&[b"imported from".as_slice(), &imported.manifest.0, &text.0].concat())
}

fn level_key(imported: FinishedStage, level: u8) -> Digest {
    digest(&[b"imported at".as_slice(), &imported.manifest.0, &[level]].concat())
}

pub fn record(pending: &mut Pending, imported: FinishedStage, text: Digest, level: u8) {
    for key in [text_key(imported, text), level_key(imported, level)] {
        pending.add_memo(key, Memo::Stage(imported));
    }
}

fn is_recorded(session: &Session, key: Digest) -> Result<bool> {
    session.memo(key).map(|memo| memo.is_some())
}

impl Input {
    /// Whether importing this text is known to have given that unit.
    pub fn gave(&self, session: &Session, imported: FinishedStage) -> Result<bool> {
        is_recorded(session, text_key(imported, digest(&self.text)))
    }

    /// The level at which the front end ran for a unit, if that is known. It is `likely` unless later stages had another.
    pub fn level_of(session: &Session, imported: FinishedStage, likely: u8) -> Result<Option<u8>> {
        for level in [likely, 2, 1, 0] {
            if is_recorded(session, level_key(imported, level))? {
                return Ok(Some(level));
            }
        }
        Ok(None)
    }
}
