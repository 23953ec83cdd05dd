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

/// What must have happened since a pass last ran in this stage, or else since the stage began, for it to run.
#[derive(Clone, Copy, Debug)]
pub enum Occasion {
    Any,
    /// One of the passes with these names has changed the graph.
    After(&'static [&'static str]),
    /// The same, unless it has not run at all.
    AgainAfter(&'static [&'static str]),
    /// A block or an edge has changed.
    ControlEdit,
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
    /// Whether it runs only along with the verifier.
    pub is_verifying: bool,
    /// Whether it is skipped for a function that is [`Attributes::UNFINISHED`](super::Attributes::UNFINISHED).
    pub is_finishing: bool,
    pub options: &'static [PassOption],
    /// A cheap test that lets the schedule skip the pass, and all that it requires.
    pub applies: fn(&Graph) -> bool,
    pub occasion: Occasion,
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
            is_finishing: false,
            keeps_placement: false,
            is_verifying: false,
            options: &[],
            applies: |_| true,
            occasion: Occasion::Any,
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

    /// Like [`Pass::needs_placement`], for a pass that seldom has work, and calls [`Graph::ask_for_placement`] if it has.
    pub const fn may_need_placement(self) -> Pass {
        Pass { asks_for_placement: true, ..self.needs_placement() }
    }

    /// At this place in the table, it may be put off for a function that is likely to be inlined and dropped.
    pub const fn finishing(self) -> Pass {
        Pass { is_finishing: true, ..self }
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
    pub const fn after(self, names: &'static [&'static str]) -> Pass {
        Pass { occasion: Occasion::After(names), ..self }
    }

    /// Like [`Pass::after`] if it has run before in this stage; otherwise it runs anyway.
    pub const fn again_after(self, names: &'static [&'static str]) -> Pass {
        Pass { occasion: Occasion::AgainAfter(names), ..self }
    }

    /// At this place in the table, runs only to clean up after changes to blocks and edges.
    pub const fn after_control_edits(self) -> Pass {
        Pass { occasion: Occasion::ControlEdit, ..self }
    }

    /// Runs only on graphs for which this holds.
    pub const fn only_if(self, applies: fn(&Graph) -> bool) -> Pass {
        Pass { applies, ..self }
    }
}
