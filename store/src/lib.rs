//! Firn's store: snapshots by hash, stage results by key, runs and packs.
//!
//! **This crate is a part of `firn-compiler`, and has no interface.** Its items are `pub` only so that the other parts
//! can reach them. They change with any release, and those parts depend on its exact version. To use a store from
//! Rust, take `firn::Store`.
//!
//! A `Store` is a handle that any number of threads and processes may have at once. None of them waits for another to
//! read or to commit. `docs/store.md` describes the design.
//!
//! | Layer | Modules |
//! |---|---|
//! | Bytes on disk | A `record` is appended to a `journal`, which is later `sealed` into a sled database. `segment` reads either, with the help of `sled_log`, and a `reader` keeps segments open |
//! | Finding records | The `index` lists them by `key`, and a `view` adds those that are newer than it |
//! | Typed records | `session` reads them, and `commit` writes them |
//! | The whole store | `maintenance` indexes and seals. `collect` and `verify` start from a `survey` of all records |
//! | Other formats | `pack` and `transfer` move runs between stores. `upgrade` reads `v1` |

mod collect;
mod commit;
mod compression;
mod error;
mod folder;
mod hash;
mod index;
mod journal;
mod key;
mod limit;
mod lock;
mod maintenance;
#[doc(hidden)]
pub mod pack;
mod progress;
mod reader;
mod record;
mod retention;
mod sealed;
mod segment;
mod session;
mod sled_log;
mod store;
mod survey;
mod transfer;
mod upgrade;
mod v1;
mod verify;
mod view;

#[doc(hidden)]
pub use self::{
    collect::Collection,
    commit::Changes,
    error::{Error, Result, unless_damaged},
    hash::{KeyHasher, digest},
    limit::RunInUse,
    lock::Lock,
    progress::Progress,
    session::{ReadFailure, Record, Session, Statistics},
    store::Store,
    verify::Repair,
};
