//! The store as the compiler uses it, with made-up snapshots.

mod collection;
mod damage;
mod packs;
mod records;
mod sharing;
mod support;
