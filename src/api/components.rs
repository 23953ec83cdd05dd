//! Keeping a plugin's components from one function out of the next, and in snapshots.

use bevy_ecs::{component::Mutable, prelude::*};

use super::NodeData;
use crate::{
    ir::{self, NodeId, NodeMap, Subscriptions},
    pipeline::{StoredColumn, hooks::Hook},
};

/// A component that snapshots hold, once [`Plugin::stored_component`](super::Plugin::stored_component) has added it.
///
/// It comes back in the next stage, and with each copy of a function that is inlined. Firn's passes neither read it nor
/// keep it true, and their other copies of a node have the default.
pub trait StoredComponent: Component<Mutability = Mutable> + Default {
    /// The name of its column, for [`NodeView::stored_bits`](super::NodeView::stored_bits).
    const NAME: &'static str;

    /// Whether the text form and `diff` show it, as `#name=bits` at the end of a line. Its name must then be a word.
    const IS_SHOWN: bool = false;

    /// What is stored, which must be 0 for the default. It cannot be a [`Node`](super::Node), since those end with the stage.
    fn to_bits(&self) -> u64;

    /// The component for stored bits other than 0. They may come from another build's run.
    fn from_bits(bits: u64) -> Self;
}

pub(super) fn clearing_hook<T: Component<Mutability = Mutable> + Default>() -> Hook {
    Hook { subscriptions: Subscriptions::GRAPHS, system: || ir::system(clear::<T>) }
}

fn clear<T: Component<Mutability = Mutable> + Default>(mut events: MessageReader<ir::Event>, mut data: NodeData<T>) {
    if events.read().filter(|event| matches!(event, ir::Event::NewGraph { .. })).count() > 0 {
        data.clear();
    }
}

/// Runs after the clearing hook, and so gives nodes their values once they are thawed or inlined.
pub(super) fn loading_hook<T: StoredComponent>() -> Hook {
    Hook { subscriptions: Subscriptions::GRAPHS, system: || ir::system(load::<T>) }
}

fn load<T: StoredComponent>(mut graph: ir::Graph, mut data: NodeData<T>) {
    graph.take_extension(&column_name::<T>()).into_iter().for_each(|(node, bits)| *data.of(node) = T::from_bits(bits));
}

pub(super) fn column<T: StoredComponent>() -> StoredColumn {
    let read = |world: &mut World| world.run_system_cached(encode::<T>).expect("the component is registered");
    StoredColumn { name: column_name::<T>(), read }
}

fn column_name<T: StoredComponent>() -> String {
    if T::IS_SHOWN { format!("{}{}", ir::SHOWN, T::NAME) } else { T::NAME.into() }
}

fn encode<T: StoredComponent>(mut data: NodeData<T>) -> NodeMap<u64> {
    let mut values = NodeMap::filled(data.written_rows(), 0);
    (0..data.written_rows()).map(NodeId::new).for_each(|node| values[node] = data.of(node).to_bits());
    values
}
