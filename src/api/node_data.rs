//! A plugin's own component on every node.

use std::collections::HashMap;

use bevy_ecs::{component::Mutable, prelude::*, system::SystemParam};

use super::Node;
use crate::{
    ir::{self, Index, Op, PerNode, Subscriptions},
    pipeline::hooks::Hook,
};

/// Every node's component `T`, as a parameter of a system. [`Plugin::component`](super::Plugin::component) must have
/// added it.
///
/// It passes from one pass to the next. Snapshots do not hold it, so each stage starts with the default on every node.
#[derive(SystemParam)]
pub struct NodeData<'w, 's, T: Component<Mutability = Mutable> + Default> {
    pool: PerNode<'w, 's, T>,
    written: ResMut<'w, Written<T>>,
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
