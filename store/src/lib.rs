//! Firn's store: snapshots by hash, stage results by key, runs and packs.
//!
//! **This crate is a part of `firn-compiler`, and has no interface.** Its items are `pub` only so that the other parts
//! can reach them. They change with any release, and those parts depend on its exact version. To use a store from
//! Rust, take `firn::Store`.
//!
//! A `Store` is a handle that any number of threads and processes may have at once. Reading and writing go through
//! a short `Session`; between sessions the database is handed to whichever process waits for it.
//!
//! From the bottom up: `folder` knows the files on disk, `lock` takes turns with other processes, `table` keeps
//! checksummed records in sled's `page`s and a `catalog` of their hashes, `session` and `commit` give the records their
//! types, and `collect`, `verify`, `pack` and `transfer` work on whole runs. `log` holds sled's files against the
//! `seal` before sled opens them, and `salvage` reads those that are damaged.

mod catalog;
mod collect;
mod commit;
mod error;
mod folder;
mod hash;
mod key;
mod location;
mod lock;
mod log;
mod numbered;
#[doc(hidden)]
pub mod pack;
mod page;
mod salvage;
mod seal;
mod session;
mod sled_log;
mod store;
mod table;
mod transfer;
mod upgrade;
mod v1;
mod verify;

#[doc(hidden)]
pub use self::{
    collect::Collection,
    commit::Changes,
    error::{Error, Result},
    hash::{KeyHasher, digest},
    session::{Record, Session, Statistics},
    store::Store,
    verify::Repair,
};
