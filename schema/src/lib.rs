//! The records that Firn stores, and their format version.
//!
//! A function is a [`Function`] from `import` to `allocate` and a [`Code`] after `emit`. Neither holds a path, a
//! symbol name or anything else that is numbered per unit: they name symbols and source scopes through slots, which
//! their [`Unit`] binds.

/// Declares a record with the traits that every stored type needs.
macro_rules! record {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, Eq, Hash, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
        $item
    )*};
}

mod code;
mod detail;
mod function;
mod mode;
mod pack;
mod result;
mod run;
mod signature;
mod snapshot;
mod unit;

pub use code::*;
pub use detail::*;
pub use function::*;
pub use mode::*;
pub use pack::*;
pub use result::*;
pub use run::*;
pub use signature::*;
pub use snapshot::*;
pub use unit::*;

/// The version of the layout of every record in this crate.
pub const FORMAT_VERSION: u32 = 1;
