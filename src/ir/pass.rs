//! What a pass declares about itself. The schedule does the rest.

use bevy_ecs::system::{BoxedSystem, IntoSystem};

use super::{GraphView, State};

/// How hard the compiler tries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    /// Required passes only.
    O0,
    /// The cheap half.
    O1,
    #[default]
    O2,
    /// The same passes, which may let loops grow more.
    O3,
}

/// The compilations that have a pass at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    Always,
    /// Along with the verifier. Such a pass changes nothing.
    Verifying,
    GeneratingProfile,
    UsingProfile,
}

/// A number that `--set PASS.OPTION=VALUE` changes.
#[derive(Clone, Copy, Debug)]
pub struct PassOption {
    /// What follows the pass's name and a dot.
    pub name: &'static str,
    /// Its value unless it is set.
    pub default: i64,
    /// Its line in `firn passes`.
    pub summary: &'static str,
}

bitflags::bitflags! {
    /// Kinds of change to a graph. A pass says which kinds it makes, and a clean-up pass which kinds give it work.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct ChangeSet: u8 {
        /// Nodes have new operands, so rules may apply to them.
        const VALUES = 1 << 0;
        /// Blocks or edges have changed. The schedule sees that by itself.
        const BLOCKS = 1 << 1;
        /// Loads and stores have moved, or have new paths between them.
        const MEMORY = 1 << 2;
        /// Branches test values that are tested before them, or that are phis of constants.
        const CONDITIONS = 1 << 3;
        /// Calls have new constant arguments.
        const ARGUMENTS = 1 << 4;
    }
}

/// A system with the graph state that it needs and leaves.
///
/// A pass that edits nothing keeps every property, and one that edits no block or edge keeps
/// [`State::CONTROL_FLOW`], whatever it declares.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    pub name: &'static str,
    pub summary: &'static str,
    pub system: fn() -> BoxedSystem,
    /// The lowest level that runs it. At [`Level::O0`] it cannot be disabled.
    pub level: Level,
    pub requires: State,
    pub preserves: State,
    /// The constraints that hold from its start and the properties that hold at its end.
    pub establishes: State,
    pub needs_placement: bool,
    /// Whether placing waits until the pass has asked for it.
    pub asks_for_placement: bool,
    pub keeps_placement: bool,
    pub occasion: Occasion,
    /// Whether it is a plugin's, and so is not trusted to leave a sound graph.
    pub is_plugins: bool,
    pub options: &'static [PassOption],
    /// A cheap test that lets the schedule skip the pass, and all that it requires.
    pub applies: fn(&GraphView) -> bool,
    pub makes: ChangeSet,
    /// `None` if it may have work after any change.
    pub woken_by: Option<ChangeSet>,
}

/// Boxes a system for `Pass::new` or a hook.
pub fn system<Marker>(function: impl IntoSystem<(), (), Marker>) -> BoxedSystem {
    Box::new(IntoSystem::into_system(function))
}

impl Pass {
    /// An optional pass that runs from -O1 on.
    pub const fn new(name: &'static str, summary: &'static str, system: fn() -> BoxedSystem) -> Pass {
        Pass {
            name,
            summary,
            system,
            level: Level::O1,
            requires: State::empty(),
            preserves: State::empty(),
            establishes: State::empty(),
            needs_placement: false,
            asks_for_placement: false,
            is_plugins: false,
            keeps_placement: false,
            occasion: Occasion::Always,
            options: &[],
            applies: |_| true,
            makes: ChangeSet::VALUES,
            woken_by: None,
        }
    }

    /// Runs at every level and cannot be disabled.
    pub const fn required(self) -> Pass {
        Pass { level: Level::O0, ..self }
    }

    /// Runs only on this occasion, and then at every level.
    pub const fn only_when(self, occasion: Occasion) -> Pass {
        Pass { occasion, ..self.required() }
    }

    /// Runs only at -O2.
    pub const fn costly(self) -> Pass {
        Pass { level: Level::O2, ..self }
    }

    /// These properties are established before it runs.
    pub const fn requires(self, requires: State) -> Pass {
        Pass { requires, ..self }
    }

    /// These properties survive its edits.
    pub const fn preserves(self, preserves: State) -> Pass {
        Pass { preserves, ..self }
    }

    /// Sets these constraints before it runs, and these properties after.
    pub const fn establishes(self, establishes: State) -> Pass {
        Pass { establishes, ..self }
    }

    /// Floating nodes are in blocks that dominate their uses when it starts, and new ones go to the cursor's block.
    pub const fn needs_placement(self) -> Pass {
        Pass { needs_placement: true, ..self }
    }

    /// Like [`Pass::needs_placement`], for a pass that seldom has work, and calls [`Graph::ask_for_placement`] if it has.
    pub const fn may_need_placement(self) -> Pass {
        Pass { asks_for_placement: true, ..self.needs_placement() }
    }

    /// If floating nodes were placed before it, they still are after it.
    pub const fn keeps_placement(self) -> Pass {
        Pass { keeps_placement: true, ..self }
    }

    /// The numbers that it reads through [`Graph::option`].
    pub const fn options(self, options: &'static [PassOption]) -> Pass {
        Pass { options, ..self }
    }

    /// The kinds of change that its edits are. The default is [`ChangeSet::VALUES`].
    pub const fn makes(self, makes: ChangeSet) -> Pass {
        Pass { makes, ..self }
    }

    /// Runs only if such a change has been made since it last ran in the stage, or has come in with the function.
    pub const fn woken_by(self, changes: ChangeSet) -> Pass {
        Pass { woken_by: Some(changes), ..self }
    }

    /// Runs only on graphs for which this holds.
    pub const fn only_if(self, applies: fn(&GraphView) -> bool) -> Pass {
        Pass { applies, ..self }
    }
}
