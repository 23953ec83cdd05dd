//! Brings the stages of a format 1 run up to date.
//!
//! Format 1 has seven: `import`, `simplify`, `optimize`, `lower`, `select`, `allocate` and `emit`. Only `Run::until` and
//! the positions in a unit's `artifacts.stages` and `efforts` depend on their numbers. Every run and unit of an old store
//! or pack passes through here, after its snapshots have been upgraded.

use firn_schema::{Run, RunUnit};

pub(super) fn upgrade_run(run: Run) -> Run {
    run
}

pub(super) fn upgrade_unit(unit: RunUnit) -> RunUnit {
    unit
}
