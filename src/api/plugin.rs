//! Adding to the compiler.

use std::{any::TypeId, sync::Arc};

use bevy_ecs::{component::Mutable, prelude::*, system::BoxedSystem};

use super::{Error, Graph, Node, Pass, Result, Stage, StoredComponent, components};
use crate::{
    analysis::node_data,
    ir::{self, Arity, Op, OpFlags, OpInfo, Pin, Reason, RewriteKind, Subscriptions},
    pipeline::{Additions, Options, Preparation, StoredColumn, hooks::Hook},
};

const LOWERING: ir::Pass = ir::Pass {
    is_plugins: true,
    ..ir::Pass::new("lower-plugin-ops", "Replaces a plugin's ops by their lowerings", || ir::system(lower)).required()
};

/// The stages that a plugin's passes may join. Later ones rely on what lowering leaves.
const OPEN_STAGES: [Stage; 3] = [Stage::Simplify, Stage::Inline, Stage::Optimize];

/// Passes, ops, components and hooks to add to the compiler.
///
/// Give it to one [`Compiler`](super::Compiler::with_plugin), or [install](Plugin::install) it for the whole process. To
/// combine several crates' additions, let each offer a function from a `Plugin` to a `Plugin`.
#[derive(Default)]
#[must_use = "a plugin does nothing until a compiler has it"]
pub struct Plugin {
    passes: Vec<(Position, Pass)>,
    ops: Vec<OpDefinition>,
    removed_ops: Vec<OpInfo>,
    hooks: Vec<Hook>,
    components: Vec<TypeId>,
    /// They clear and load the components, before any of `hooks` can look at one.
    component_hooks: Vec<Hook>,
    columns: Vec<(TypeId, StoredColumn)>,
    preparations: Vec<Preparation>,
    /// The first mistake, which installing reports.
    mistake: Option<String>,
}

enum Position {
    EndOf(Stage),
    Before(&'static str),
    After(&'static str),
}

/// A pure op of a plugin's own. Its nodes float, equal ones are merged, and unused ones go away.
#[derive(Clone, Copy, Debug)]
pub struct OpDefinition {
    row: OpInfo,
    lower: fn(&mut Graph, Node) -> Node,
}

#[derive(Resource)]
struct Lowerings(Arc<[OpDefinition]>);

impl Op {
    /// A number for a plugin's op. Snapshots go by its name, so it may differ from one build to the next.
    pub const fn custom(index: u8) -> Op {
        Op(Op::FIRST_USER.0 + index as u16)
    }
}

impl OpDefinition {
    /// An op from [`Op::custom`] with one to three operands, and its name in text. When the `lower` stage begins,
    /// `lower` builds each node's value from other ops. That also defines the op for the interpreter.
    ///
    /// # Panics
    /// If it has no operands or more than three.
    pub const fn new(op: Op, name: &'static str, operands: usize, lower: fn(&mut Graph, Node) -> Node) -> OpDefinition {
        assert!(matches!(operands, 1..=3), "an op has one to three operands");
        let arity = [Arity::Unary, Arity::Binary, Arity::Trinary][operands - 1];
        OpDefinition { row: OpInfo { flags: OpFlags::HIGHLEVEL, ..OpInfo::new(op, name, Pin::Floats, arity) }, lower }
    }

    /// Its two operands may swap.
    ///
    /// # Panics
    /// Unless it has two.
    #[must_use]
    pub const fn commutative(self) -> OpDefinition {
        assert!(matches!(self.row.arity, Arity::Binary), "a commutative op has two operands");
        OpDefinition { row: OpInfo { flags: self.row.flags.union(OpFlags::COMMUTATIVE), ..self.row }, ..self }
    }
}

impl Plugin {
    /// A plugin that adds nothing yet.
    pub fn new() -> Plugin {
        Plugin::default()
    }

    /// Adds a pass at the end of [`Stage::Simplify`], [`Stage::Inline`] or [`Stage::Optimize`].
    pub fn pass(mut self, stage: Stage, pass: Pass) -> Plugin {
        self.passes.push((Position::EndOf(stage), pass));
        self
    }

    /// Adds a pass before the first of this name in those stages. `firn passes` lists them.
    pub fn pass_before(mut self, name: &'static str, pass: Pass) -> Plugin {
        self.passes.push((Position::Before(name), pass));
        self
    }

    /// Adds a pass after the last of this name in those stages.
    pub fn pass_after(mut self, name: &'static str, pass: Pass) -> Plugin {
        self.passes.push((Position::After(name), pass));
        self
    }

    /// Adds an op.
    pub fn op(mut self, definition: OpDefinition) -> Plugin {
        self.ops.push(definition);
        self
    }

    /// Unregisters an op that was added before, perhaps by another crate. A function in which a pass then builds it
    /// fails, as does text or a snapshot that holds it. It may be added again with another lowering, but no op of
    /// another name can have its number. Firn's own ops cannot be removed.
    pub fn without_op(mut self, name: &str) -> Plugin {
        match self.ops.iter().position(|definition| definition.row.name == name) {
            Some(index) => self.removed_ops.push(self.ops.remove(index).row),
            None => _ = self.mistake.get_or_insert(format!("the plugin has no op `{name}` to remove")),
        }
        self
    }

    /// Gives every node a component, which systems reach through [`NodeData`](super::NodeData).
    pub fn component<T: Component<Mutability = Mutable> + Default>(mut self) -> Plugin {
        if !self.components.contains(&TypeId::of::<T>()) {
            self.components.push(TypeId::of::<T>());
            self.preparations.push(Box::new(node_data::register::<T>));
            self.component_hooks.push(components::clearing_hook::<T>());
        }
        self
    }

    /// [`Plugin::component`] for one that snapshots hold.
    pub fn stored_component<T: StoredComponent>(mut self) -> Plugin {
        self = self.component::<T>();
        let namesake = self.columns.iter().find(|(_, column)| column.name.trim_start_matches(ir::SHOWN) == T::NAME);
        let problem = match namesake {
            Some((id, _)) if *id == TypeId::of::<T>() => return self,
            Some(_) => "has the name of another",
            None if T::default().to_bits() != 0 => "must store its default as 0",
            None if T::IS_SHOWN && !is_word(T::NAME) => "is shown, and so needs a name of letters, digits and `_`",
            None => {
                self.component_hooks.push(components::loading_hook::<T>());
                self.columns.push((TypeId::of::<T>(), components::column::<T>()));
                return self;
            }
        };
        self.mistake.get_or_insert(format!("component `{}` {problem}", T::NAME));
        self
    }

    /// Adds a system that reads [`Events`](super::Events) after each pass, written as `|| firn::system(function)`.
    /// Each thread has its own, and hooks run in the order in which they were added. They hear nothing of functions
    /// whose results are reused from a store.
    pub fn hook(mut self, system: fn() -> BoxedSystem) -> Plugin {
        let subscriptions = Subscriptions::all() - Subscriptions::REGISTRY - Subscriptions::MISSES;
        self.hooks.push(Hook { subscriptions, system });
        self
    }

    /// Makes the additions part of [`main`](crate::main), and of every [`Compiler`](super::Compiler) that has no plugin of
    /// its own. A process installs one plugin, before it uses Firn in any other way.
    ///
    /// Stored results are keyed by the executable and by the names and places of its passes. A pass whose behaviour
    /// depends on anything else, such as a file or a variable of the environment, would be given stale results.
    pub fn install(self) -> Result<()> {
        let late = || Error::usage("a process installs one plugin, before it uses Firn in any other way");
        self.into_additions()?.install().then_some(()).ok_or_else(late)
    }

    pub(super) fn into_additions(self) -> Result<Additions> {
        self.check_removals()?;
        if let Some(mistake) = self.mistake {
            return Err(Error::usage(mistake));
        }
        let mut additions = Additions {
            hooks: [self.component_hooks, self.hooks].concat(),
            columns: self.columns.into_iter().map(|(_, column)| column).collect(),
            preparations: self.preparations,
            ..Additions::default()
        };
        self.passes.into_iter().try_for_each(|(position, pass)| insert(&mut additions, position, pass))?;
        self.ops.iter().try_for_each(|definition| register(&mut additions, definition.row))?;
        if !self.ops.is_empty() {
            additions.functions.extend(self.ops.iter().map(|definition| definition.lower as usize));
            let ops: Arc<[_]> = self.ops.into();
            additions.preparations.push(Box::new(move |world| world.insert_resource(Lowerings(ops.clone()))));
            additions.stages[Stage::Lower as usize].insert(0, *additions.lowering.insert(LOWERING));
        }
        Ok(additions)
    }

    /// A pass that still builds a removed op must not get another in its place.
    fn check_removals(&self) -> Result<()> {
        let heirs = self.ops.iter().map(|definition| definition.row);
        let mut pairs = heirs.flat_map(|new| self.removed_ops.iter().map(move |old| (old, new)));
        pairs.find(|(old, new)| old.op == new.op && old.name != new.name).map_or(Ok(()), |(old, new)| {
            Err(Error::usage(format!("op `{}` has the number of the removed `{}`", new.name, old.name)))
        })
    }
}

fn is_word(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn insert(additions: &mut Additions, position: Position, pass: Pass) -> Result<()> {
    pass.check_name()?;
    let name = pass.0.name;
    if name == LOWERING.name || Options::is_built_in(name) {
        return Err(Error::usage(format!("Firn has a pass or rule named `{name}` already")));
    }
    let mut places = OPEN_STAGES.into_iter().filter_map(|stage| {
        let passes = &additions.stages[stage as usize];
        let index = match position {
            Position::EndOf(wanted) => (wanted == stage).then_some(passes.len()),
            Position::Before(other) => passes.iter().position(|pass| pass.name == other),
            Position::After(other) => passes.iter().rposition(|pass| pass.name == other).map(|index| index + 1),
        };
        Some((stage as usize, index?))
    });
    let place = if matches!(position, Position::After(_)) { places.next_back() } else { places.next() };
    let (stage, index) = place
        .ok_or_else(|| Error::usage(format!("the place for `{name}` is not in `simplify`, `inline` or `optimize`")))?;
    additions.stages[stage].insert(index, pass.0);
    additions.functions.push(pass.0.system as usize);
    Ok(())
}

fn register(additions: &mut Additions, row: OpInfo) -> Result<()> {
    let mut registry = ir::Registry::default();
    crate::x86::register_ops(&mut registry);
    let is_word =
        row.name.starts_with(|c: char| c.is_ascii_uppercase()) && row.name.bytes().all(|it| it.is_ascii_alphanumeric());
    let is_taken = registry.ops().chain(&additions.ops).any(|it| it.op == row.op || it.name == row.name);
    let problems = [
        (!is_word, "is not letters and digits that start with a capital"),
        (row.op.0 < Op::FIRST_USER.0, "needs a number from `Op::custom`"),
        (is_taken, "has the name or the number of another"),
    ];
    if let Some((_, problem)) = problems.into_iter().find(|&(applies, _)| applies) {
        return Err(Error::usage(format!("op `{}` {problem}", row.name)));
    }
    additions.ops.push(row);
    Ok(())
}

/// A lowering may use the plugin's other ops, but not lead back to its own.
fn lower(mut graph: Graph, lowerings: Res<Lowerings>) {
    for _ in 0..=lowerings.0.len() {
        let with_definition = |node| Some((node, lowerings.0.iter().find(|it| it.row.op == graph.op(node))?));
        let found = Vec::from_iter(graph.nodes().into_iter().filter_map(with_definition));
        if found.is_empty() {
            return;
        }
        for (node, definition) in found {
            graph.graph.requires(Reason::new(definition.row.name, RewriteKind::Lowered));
            graph.replace(node, |graph| (definition.lower)(graph, node));
        }
    }
    graph.fail("the lowerings of a plugin's ops lead in a circle");
}
