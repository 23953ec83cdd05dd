//! What Firn does with each attribute, target feature and module flag of LLVM IR: it honours it, has a reason why
//! ignoring it is safe, or refuses it. A name that is in no table is refused too.

pub mod attributes;
pub mod features;
#[cfg(feature = "_internals")]
pub mod intrinsics {
    pub use crate::import::x86_intrinsic::{Meaning, TABLE, expand};
}
pub mod module;

pub use super::module_flags::KEEP_VARIABLES;

use std::sync::OnceLock;

use hashbrown::HashMap;

/// What becomes of a name. `E` says how one that is honoured takes effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment<E> {
    Honoured(E),
    /// With the reason why no program can tell.
    Ignored(&'static str),
    /// With the reason for the user.
    Refused(&'static str),
}

impl<E> Treatment<E> {
    /// For a name that is in no table.
    pub const UNKNOWN: Self = Treatment::Refused("Firn does not know what it asks for");
}

/// A treatment and the names that get it. A name that ends in `*` stands for all that begin so.
pub type Row<E> = (Treatment<E>, &'static [&'static str]);

/// Treatments by name. A whole name counts before a prefix, and an earlier prefix before a later one.
pub struct Table<E: 'static> {
    pub rows: &'static [Row<E>],
    index: OnceLock<Index<E>>,
}

struct Index<E> {
    names: HashMap<&'static [u8], Treatment<E>>,
    prefixes: Vec<(&'static [u8], Treatment<E>)>,
}

impl<E: Copy> Table<E> {
    pub const fn new(rows: &'static [Row<E>]) -> Table<E> {
        Table { rows, index: OnceLock::new() }
    }

    pub fn find(&self, name: &[u8]) -> Option<Treatment<E>> {
        let Index { names, prefixes } = self.index.get_or_init(|| self.index());
        let by_prefix = || prefixes.iter().find(|(prefix, _)| name.starts_with(prefix)).map(|entry| entry.1);
        names.get(name).copied().or_else(by_prefix)
    }

    /// The treatment of `name=value`, or else of that name with any value.
    pub fn find_with_value(&self, name: &[u8], value: &[u8]) -> Option<Treatment<E>> {
        let names = &self.index.get_or_init(|| self.index()).names;
        names.get(&[name, value].join(&b'=')[..]).copied().or_else(|| self.find(name))
    }

    fn index(&self) -> Index<E> {
        let mut index = Index { names: HashMap::new(), prefixes: Vec::new() };
        for (treatment, name) in self.rows.iter().flat_map(|&(it, names)| names.iter().map(move |name| (it, name))) {
            match name.strip_suffix('*') {
                Some(prefix) => index.prefixes.push((prefix.as_bytes(), treatment)),
                None => {
                    let earlier = index.names.insert(name.as_bytes(), treatment);
                    debug_assert!(earlier.is_none(), "`{name}` is in two rows");
                }
            }
        }
        index
    }
}

// The reasons that several tables give.
pub const TUNES: &str = "It only tunes another compiler's choices";
pub const PROMISE: &str = "It is a promise or a permission that Firn makes no use of";
pub const OTHER_TARGET: &str = "It has no effect on x86-64 Linux";
pub const NO_INSTRUMENTATION: &str = "Firn does not have this kind of instrumentation";
pub const NO_HARDENING: &str = "Firn does not have this kind of hardening";
pub const SYSTEM_V_ONLY: &str = "Firn compiles for x86-64 Linux and its System V ABI only";
pub const NEEDS_SSE: &str = "Firn's code uses the SSE and x87 registers as the ABI says";
