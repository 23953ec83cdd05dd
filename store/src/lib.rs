//! Firn's store: snapshots by hash, stage results by key, runs and packs.
//!
//! A [`Store`] is a handle that any number of threads and processes may have at once. Reading and writing go through
//! a short [`Session`]; between sessions the database is handed to whichever process waits for it.
//!
//! From the bottom up: `folder` knows the files on disk, `lock` takes turns with other processes, `table` keeps
//! checksummed records in sled's `page`s, `session` and `commit` give the records their types, and `collect`, `verify` and
//! `pack` work on whole runs.

mod collect;
mod commit;
mod error;
mod folder;
mod hash;
mod key;
mod lock;
pub mod pack;
mod page;
mod session;
mod store;
mod table;
mod verify;

pub use collect::Collection;
pub use commit::Changes;
pub use error::{Error, Result};
pub use hash::{KeyHasher, digest};
pub use session::{Record, Session, Statistics};
pub use store::Store;
pub use verify::Damage;
