//! The records that Firn stores, and their format version.
//!
//! **This crate is a part of `firn-compiler`, and has no interface.** Its items are `pub` only so that the other parts
//! can reach them. They change with any release, and those parts depend on its exact version. What is kept is the
//! stored format, which `docs/store.md` describes.
//!
//! A function is a `Function` from `import` to `allocate` and a `Code` after `emit`. Neither holds a path, a
//! symbol name or anything else that is numbered per unit: they name symbols and source scopes through slots, which
//! their `Unit` binds.

/// Declares a record with the traits that every stored type needs.
macro_rules! record {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, Eq, Hash, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
        $item
    )*};
}

mod code;
mod debug;
mod detail;
mod features;
mod function;
mod mode;
mod pack;
mod packed;
mod result;
mod run;
mod signature;
mod snapshot;
mod table;
mod unit;

#[doc(hidden)]
pub use self::{
    code::*, debug::*, detail::*, features::*, function::*, mode::*, pack::*, packed::ArchivedFunction, result::*,
    run::*, signature::*, snapshot::*, unit::*,
};

/// The version of the layout of every record in this crate.
#[doc(hidden)]
pub const FORMAT_VERSION: u32 = 2;
