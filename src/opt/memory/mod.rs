//! Passes on loads, stores and stack variables.

pub mod aggregates;
mod bytes;
pub mod combine;
pub mod constants;
pub mod copies;
pub mod copy_forwarding;
mod fixed_pieces;
pub mod floats;
pub mod loads;
mod pieces;
pub(super) mod promotion;
pub mod slots;
pub mod stores;

use crate::ir::State;

/// What alias analysis needs.
pub(super) const ALIASES: State =
    State::CONSISTENT_DOMINANCE.union(State::CONSISTENT_OUTS).union(State::CONSISTENT_ENTITY_USAGE);
