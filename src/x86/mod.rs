//! The x86-64 back end.

mod abi;
pub mod allocate;
mod demands;
mod emit;
mod encodings;
mod form;
mod frequency;
mod inline_asm;
pub mod object;
mod op_codes;
mod ops;
mod registers;
mod select;
mod shrink_wrap;
mod vector;

#[cfg(feature = "_internals")]
pub use self::encodings::least_features;
pub use self::{
    emit::{EMIT, Emitted},
    inline_asm::labels::LOWER_ASM_GOTO,
    select::SELECT,
    shrink_wrap::SPLIT_RETURN,
    vector::LEGALIZE_VECTORS,
};
use crate::ir::Registry;

/// Adds the back end's ops to a registry.
pub fn register_ops(registry: &mut Registry) {
    registry.register_names = &registers::NAMES;
    ops::table().for_each(|row| registry.register(row));
}
