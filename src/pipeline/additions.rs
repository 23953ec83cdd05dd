//! What a library user has added to the compiler. It is fixed for the whole process before anything is compiled, so
//! every command, worker and key sees the same compiler.

use std::sync::OnceLock;

use bevy_ecs::world::World;

use super::{hooks::Hook, table::Stage};
use crate::ir::{NodeMap, OpInfo, Pass};

static INSTALLED: OnceLock<Additions> = OnceLock::new();

/// Adds resources or node components to a new world.
pub type Preparation = Box<dyn Fn(&mut World) + Send + Sync>;

/// A node component that snapshots hold as an extension column.
pub struct StoredColumn {
    pub name: &'static str,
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
}

impl Default for Additions {
    fn default() -> Self {
        let stages = Stage::ALL.map(|stage| stage.built_in_passes().to_vec());
        let (ops, lowering, hooks, columns, preparations) = Default::default();
        Additions { stages, ops, lowering, hooks, columns, preparations }
    }
}

impl Additions {
    /// Returns false if it is too late.
    pub fn install(self) -> bool {
        INSTALLED.set(self).is_ok()
    }

    /// Those in force. After the first call no others can be installed.
    pub fn installed() -> &'static Additions {
        INSTALLED.get_or_init(Additions::default)
    }

    /// Tells apart what one executable may install on different runs. It is `None` for the plain compiler.
    pub(super) fn identity(&self) -> Option<impl std::hash::Hash> {
        let has_passes = Stage::ALL.iter().any(|stage| stage.passes().len() != stage.built_in_passes().len());
        let describe = |pass: &Pass| (pass.name, pass.level, pass.requires, pass.preserves);
        let passes = self.stages.each_ref().map(|passes| Vec::from_iter(passes.iter().map(describe)));
        let ops = Vec::from_iter(self.ops.iter().map(|row| (row.op, row.name)));
        let columns = Vec::from_iter(self.columns.iter().map(|column| column.name));
        (has_passes || !columns.is_empty()).then_some((passes, ops, columns))
    }
}

impl Stage {
    /// The stage's passes in order, a library user's among them.
    pub fn passes(self) -> &'static [Pass] {
        &Additions::installed().stages[self as usize]
    }

    /// The passes of an earlier stage that a function catches up on in this one, if it has put them off.
    pub fn late_passes(self) -> &'static [Pass] {
        let earlier = if self == Stage::Lower { Stage::Optimize.passes() } else { &[] };
        &earlier[earlier.iter().take_while(|pass| !pass.is_finishing).count()..]
    }
}
