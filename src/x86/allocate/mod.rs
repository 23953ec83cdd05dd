//! Register allocation on SSA form, in libFirm's manner.
//!
//! `spill` decides where each value is in a register, so that there are always enough; `homes` finds the register that
//! each stretch would like; `assign` walks the code, hands registers out and adds the Spill, Reload, Perm and Copy nodes;
//! `cleanup` removes those that turned out useless; and `slots` packs the spill slots. At -O0, `one_pass` stands in for all but
//! the last.

mod assign;
mod carriers;
mod check;
mod cleanup;
mod coalesce;
mod demote;
mod entry_set;
mod homes;
mod lifetimes;
mod liveness;
mod next_use;
mod one_pass;
mod plan;
mod slots;
mod spill;
mod transfers;

pub(super) use self::liveness::jump_positions;
pub use self::{
    assign::ASSIGN,
    check::{CHECK_ALLOCATION, RECORD_USES, Unallocated},
    cleanup::CLEAN_UP,
    one_pass::ALLOCATE_IN_ONE_PASS,
    plan::Plan,
    slots::{PACK_SLOTS, SpillSlot},
    spill::SPILL,
};
use crate::ir::{GraphView, Level};

fn is_optimizing(graph: &GraphView) -> bool {
    graph.level() > Level::O0
}
