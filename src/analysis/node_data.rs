//! Results that are kept as a component of every node. Firn's analyses and a plugin's keep theirs in the same way.

use std::{collections::HashMap, ops};

use bevy_ecs::{component::Mutable, prelude::*, system::SystemParam};

use crate::ir::{Index, NodeId as Node, Op, PerNode};

/// Every node's component `T`, as a parameter of a system. Unless it is one of Firn's own,
/// [`Plugin::component`](crate::Plugin::component) must have added it.
///
/// It passes from one pass to the next. Unless it is a [`StoredComponent`](crate::StoredComponent), each stage starts
/// with the default on every node. A new node has the default, and one that takes another's place keeps its own value.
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

/// The components of the nodes that were there when a pass began, by node. It is quicker than [`NodeData::of`].
pub struct Column<'a, T>(&'a mut [T]);

impl<T: Component<Mutability = Mutable> + Default> NodeData<'_, '_, T> {
    /// One node's component.
    pub fn of(&mut self, node: Node) -> &mut T {
        let (row, written) = (node.index(), &mut *self.written);
        written.rows = written.rows.max(row + 1);
        match self.pool.column().get_mut(row) {
            Some(component) if !written.early.contains_key(&row) => component,
            _ => written.early.entry(row).or_default(),
        }
    }

    /// Gives the first `nodes` nodes the default, for an analysis that starts afresh.
    pub(crate) fn cleared(&mut self, nodes: usize) -> Column<'_, T> {
        self.clear();
        self.written.rows = nodes;
        Column(&mut self.pool.column()[..nodes])
    }

    /// The components that an analysis has left.
    pub(crate) fn column(&mut self) -> Column<'_, T> {
        Column(&mut self.pool.column()[..self.written.rows])
    }

    /// Entities are reused, so without this one function's components would show in the next.
    pub(crate) fn clear(&mut self) {
        let rows = std::mem::take(&mut *self.written).rows;
        self.pool.column().iter_mut().take(rows).for_each(|component| *component = T::default());
    }

    /// How many nodes may have another value than the default.
    pub(crate) fn written_rows(&self) -> usize {
        self.written.rows
    }
}

impl<T> Column<'_, T> {
    /// `None` for a node that has been built since.
    pub fn get(&self, node: Node) -> Option<&T> {
        self.0.get(node.index())
    }
}

impl<T> ops::Index<Node> for Column<'_, T> {
    type Output = T;

    fn index(&self, node: Node) -> &T {
        &self.0[node.index()]
    }
}

impl<T> ops::IndexMut<Node> for Column<'_, T> {
    fn index_mut(&mut self, node: Node) -> &mut T {
        &mut self.0[node.index()]
    }
}

/// Gives every node of a new world this component.
pub fn register<T: Component<Mutability = Mutable> + Default>(world: &mut World) {
    world.register_required_components::<Op, T>();
    world.init_resource::<Written<T>>();
}
