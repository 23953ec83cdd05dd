//! How far a unit has come, in the one byte that the index keeps for it.

use firn_schema::RunUnit;

/// What a listing of runs needs to know of a unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// How many are finished.
    pub stages: usize,
    pub has_object: bool,
    pub has_failed: bool,
}

const STAGES: u8 = 0x1f;
const HAS_OBJECT: u8 = 1 << 5;
const HAS_FAILED: u8 = 1 << 6;

/// The tag of a record which says that its unit has left the run.
pub(crate) const REMOVED: u8 = 1 << 7;

impl Progress {
    /// The progress of this unit.
    pub fn of(unit: &RunUnit) -> Progress {
        let (stages, has_object) = (unit.artifacts.stages.len(), unit.artifacts.object.is_some());
        Progress { stages, has_object, has_failed: unit.failure.is_some() }
    }

    pub(crate) fn to_tag(self) -> u8 {
        let flag = |is_set, flag| if is_set { flag } else { 0 };
        self.stages.min(STAGES.into()) as u8 | flag(self.has_object, HAS_OBJECT) | flag(self.has_failed, HAS_FAILED)
    }

    pub(crate) fn from_tag(tag: u8) -> Progress {
        Progress { stages: (tag & STAGES).into(), has_object: tag & HAS_OBJECT != 0, has_failed: tag & HAS_FAILED != 0 }
    }
}
