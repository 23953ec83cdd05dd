//! The pass table together with what a plugin has added to it. Options carry it, so that each compiler can have its own.

use std::{
    fmt,
    hash::Hash,
    ops::Deref,
    sync::{Arc, OnceLock},
};

use bevy_ecs::world::World;

use super::{
    hooks::Hook,
    table::{Stage, on_demand_passes},
};
use crate::ir::{NodeMap, OpInfo, Pass};

static INSTALLED: OnceLock<SharedAdditions> = OnceLock::new();

/// Adds resources or node components to a new world.
pub type Preparation = Box<dyn Fn(&mut World) + Send + Sync>;

/// A node component that snapshots hold as an extension column.
pub struct StoredColumn {
    pub name: String,
    /// Every node's value.
    pub read: fn(&mut World) -> NodeMap<u64>,
}

pub struct Additions {
    /// Every stage's passes, the built-in ones included.
    pub stages: [Vec<Pass>; Stage::ALL.len()],
    pub ops: Vec<OpInfo>,
    /// The pass that removes those ops, which begins the `lower` stage.
    pub lowering: Option<Pass>,
    /// They run in this order.
    pub hooks: Vec<Hook>,
    pub columns: Vec<StoredColumn>,
    pub preparations: Vec<Preparation>,
    /// The addresses of the plugin's passes and lowerings.
    pub functions: Vec<usize>,
}

impl Default for Additions {
    fn default() -> Self {
        let stages = Stage::ALL.map(|stage| stage.built_in_passes().to_vec());
        let (ops, lowering, hooks, columns, preparations, functions) = Default::default();
        Additions { stages, ops, lowering, hooks, columns, preparations, functions }
    }
}

impl Additions {
    /// Makes them the default for the whole process. Returns false if it is too late.
    pub fn install(self) -> bool {
        INSTALLED.set(self.share()).is_ok()
    }

    /// The default. After the first call no others can be installed.
    pub fn installed() -> &'static SharedAdditions {
        INSTALLED.get_or_init(|| Additions::default().share())
    }

    pub fn share(self) -> SharedAdditions {
        SharedAdditions(Arc::new(self))
    }

    /// A stage's passes in order, the plugin's among them.
    pub fn passes(&self, stage: Stage) -> &[Pass] {
        &self.stages[stage as usize]
    }

    /// The names of the passes that may run in a stage.
    pub(super) fn names_in(&self, stage: Stage) -> impl Iterator<Item = &'static str> {
        on_demand_passes().chain(self.passes(stage)).map(|pass| pass.name)
    }

    /// Tells apart the plugins of one executable. It is `None` for the plain compiler.
    pub(super) fn identity(&self) -> Option<impl Hash + Eq> {
        (!self.functions.is_empty() || !self.columns.is_empty()).then(|| {
            let describe = |pass: &Pass| {
                let defaults = Vec::from_iter(pass.options.iter().map(|option| option.default));
                (pass.name, pass.level, pass.requires, pass.preserves, defaults)
            };
            let passes = self.stages.each_ref().map(|passes| Vec::from_iter(passes.iter().map(describe)));
            let ops = Vec::from_iter(self.ops.iter().map(|row| (row.op, row.name, row.flags.bits())));
            let columns = Vec::from_iter(self.columns.iter().map(|column| column.name.clone()));
            // Unlike addresses, distances within the executable are the same in every process.
            let origin = Additions::install as fn(Additions) -> bool as usize;
            (passes, ops, columns, Vec::from_iter(self.functions.iter().map(|address| address.wrapping_sub(origin))))
        })
    }
}

/// Two are equal if they are the very same. The default is the [installed](Additions::installed) one.
#[derive(Clone)]
pub struct SharedAdditions(Arc<Additions>);

impl Deref for SharedAdditions {
    type Target = Additions;

    fn deref(&self) -> &Additions {
        &self.0
    }
}

impl Default for SharedAdditions {
    fn default() -> Self {
        Additions::installed().clone()
    }
}

impl PartialEq for SharedAdditions {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for SharedAdditions {}

impl fmt::Debug for SharedAdditions {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let added = self.stages.iter().flatten().filter(|pass| pass.is_plugins);
        formatter.debug_list().entries(added.map(|pass| pass.name)).finish()
    }
}

impl Stage {
    /// The stage's passes in order, with those of the installed plugin.
    #[doc(hidden)]
    pub fn passes(self) -> &'static [Pass] {
        Additions::installed().passes(self)
    }
}
