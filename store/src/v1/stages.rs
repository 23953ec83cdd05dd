//! Brings the stages of a format 1 run up to date.
//!
//! Format 1 has no `inline`: its `optimize` did the work of both, so that stage's result now stands for both. Only
//! `Run::until` and the positions in a unit's `artifacts.stages` and `efforts` depend on the numbers of stages. Every run
//! and unit of an old store or pack passes through here, after its snapshots have been upgraded.

use firn_schema::{Effort, Run, RunUnit};

/// The number of format 1's `optimize`, which is now that of `inline`.
const INLINE: usize = 2;

pub(super) fn upgrade_run(run: Run) -> Run {
    Run { until: run.until.saturating_add((usize::from(run.until) >= INLINE).into()), ..run }
}

pub(super) fn upgrade_unit(mut unit: RunUnit) -> RunUnit {
    if let Some(&optimized) = unit.artifacts.stages.get(INLINE) {
        unit.artifacts.stages.insert(INLINE, optimized);
    }
    if unit.efforts.len() > INLINE {
        unit.efforts.insert(INLINE, Effort::default());
    }
    // That pass is gone, and settings that name it would be refused.
    unit.settings.disabled.retain(|name| name != "defer");
    unit.settings.assignments.retain(|text| !text.starts_with("defer."));
    unit
}
