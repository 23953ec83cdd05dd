//! What a pass declares about itself. The schedule does the rest.

use bevy_ecs::system::{BoxedSystem, IntoSystem};

use super::{Graph, State};

/// How hard the compiler tries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    /// Required passes only.
    O0,
    /// The cheap half.
    O1,
    #[default]
    O2,
}

/// A number that `--set PASS.OPTION=VALUE` changes.
#[derive(Clone, Copy, Debug)]
pub struct PassOption {
    pub name: &'static str,
    pub default: i64,
    pub summary: &'static str,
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
    pub keeps_placement: bool,
    /// Whether it runs only along with the verifier.
    pub is_verifying: bool,
    pub options: &'static [PassOption],
    /// A cheap test that lets the schedule skip the pass, and all that it requires.
    pub applies: fn(&Graph) -> bool,
    /// Unless it is empty, the pass is skipped if none of these has changed the graph in this stage.
    pub follows: &'static [&'static str],
}

/// Boxes a system for [`Pass::new`].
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
            keeps_placement: false,
            is_verifying: false,
            options: &[],
            applies: |_| true,
            follows: &[],
        }
    }

    /// Runs at every level and cannot be disabled.
    pub const fn required(self) -> Pass {
        Pass { level: Level::O0, ..self }
    }

    /// Changes nothing, and runs only along with the verifier.
    pub const fn verifying(self) -> Pass {
        Pass { is_verifying: true, ..self.required() }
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

    /// If floating nodes were placed before it, they still are after it.
    pub const fn keeps_placement(self) -> Pass {
        Pass { keeps_placement: true, ..self }
    }

    /// The numbers that it reads through [`Graph::option`].
    pub const fn options(self, options: &'static [PassOption]) -> Pass {
        Pass { options, ..self }
    }

    /// At this place in the table, runs only to clean up after the passes with these names.
    pub const fn after(self, follows: &'static [&'static str]) -> Pass {
        Pass { follows, ..self }
    }

    /// Runs only on graphs for which this holds.
    pub const fn only_if(self, applies: fn(&Graph) -> bool) -> Pass {
        Pass { applies, ..self }
    }
}
