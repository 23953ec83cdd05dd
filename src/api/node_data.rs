//! A plugin's own component on every node.

use std::collections::HashMap;

use bevy_ecs::{component::Mutable, prelude::*, system::SystemParam};

use super::Node;
use crate::{
    ir::{self, Index, NodeId, NodeMap, Op, PerNode, Subscriptions},
    pipeline::{StoredColumn, hooks::Hook},
};

/// Every node's component `T`, as a parameter of a system. [`Plugin::component`](super::Plugin::component) must have
/// added it.
///
/// It passes from one pass to the next. Unless it is a [`StoredComponent`], each stage starts with the default on every
/// node. A new node has the default, and one that takes another's place keeps its own value.
#[derive(SystemParam)]
pub struct NodeData<'w, 's, T: Component<Mutability = Mutable> + Default> {
    pool: PerNode<'w, 's, T>,
    written: ResMut<'w, Written<T>>,
}

/// A component that snapshots hold, once [`Plugin::stored_component`](super::Plugin::stored_component) has added it.
///
/// It comes back in the next stage, and with each copy of a function that is inlined. Firn's passes neither read it nor
/// keep it true, and their other copies of a node have the default. The text form and `diff` leave it out.
pub trait StoredComponent: Component<Mutability = Mutable> + Default {
    /// The name of its column, for [`NodeView::stored_bits`](super::NodeView::stored_bits).
    const NAME: &'static str;

    /// What is stored, which must be 0 for the default. It cannot be a [`Node`], since those end with the stage.
    fn to_bits(&self) -> u64;

    /// The component for stored bits other than 0. They may come from another build's run.
    fn from_bits(bits: u64) -> Self;
}

#[derive(Resource, Default)]
struct Written<T: Send + Sync + 'static> {
    /// The rows from here on have their defaults.
    rows: usize,
    /// The components of nodes that were no entities yet when they were first asked for.
    early: HashMap<usize, T>,
}

impl<T: Component<Mutability = Mutable> + Default> NodeData<'_, '_, T> {
    /// One node's component.
    pub fn of(&mut self, node: Node) -> &mut T {
        let (row, written) = (node.0.index(), &mut *self.written);
        written.rows = written.rows.max(row + 1);
        match self.pool.column().get_mut(row) {
            Some(component) if !written.early.contains_key(&row) => component,
            _ => written.early.entry(row).or_default(),
        }
    }
}

pub(super) fn register<T: Component<Mutability = Mutable> + Default>(world: &mut World) {
    world.register_required_components::<Op, T>();
    world.init_resource::<Written<T>>();
}

/// Entities are reused, so without this one function's components would show in the next.
pub(super) fn clearing_hook<T: Component<Mutability = Mutable> + Default>() -> Hook {
    Hook { subscriptions: Subscriptions::GRAPHS, system: || ir::system(clear::<T>) }
}

fn clear<T: Component<Mutability = Mutable> + Default>(mut events: MessageReader<ir::Event>, mut data: NodeData<T>) {
    if events.read().filter(|event| matches!(event, ir::Event::NewGraph { .. })).count() > 0 {
        let rows = std::mem::take(&mut *data.written).rows;
        data.pool.column().iter_mut().take(rows).for_each(|component| *component = T::default());
    }
}

/// Runs after the clearing hook, and so gives nodes their values once they are thawed or inlined.
pub(super) fn loading_hook<T: StoredComponent>() -> Hook {
    Hook { subscriptions: Subscriptions::GRAPHS, system: || ir::system(load::<T>) }
}

fn load<T: StoredComponent>(mut graph: ir::Graph, mut data: NodeData<T>) {
    graph.take_extension(T::NAME).for_each(|(node, bits)| *data.of(Node(node)) = T::from_bits(bits));
}

pub(super) fn column<T: StoredComponent>() -> StoredColumn {
    let read = |world: &mut World| world.run_system_cached(encode::<T>).expect("the component is registered");
    StoredColumn { name: T::NAME, read }
}

fn encode<T: StoredComponent>(mut data: NodeData<T>) -> NodeMap<u64> {
    let mut values = NodeMap::filled(data.written.rows, 0);
    (0..data.written.rows).map(NodeId::new).for_each(|node| values[node] = data.of(Node(node)).to_bits());
    values
}
