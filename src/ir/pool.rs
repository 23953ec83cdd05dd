//! Node entities are spawned once and reused, all in one archetype, so that a [`NodeId`] is a table row and a system
//! borrows each component as a slice.
//!
//! Spawning needs the whole world, which a running pass does not have. Nodes past the end of the pool therefore wait
//! in an overflow until the pass is over; finding them is what a failed bounds check does.

use std::cell::RefCell;

use bevy_ecs::{
    change_detection::{ContiguousMut, Tick},
    component::Mutable,
    prelude::*,
    system::{SystemAccess, SystemMeta, SystemParam, SystemParamValidationError, SystemState},
    world::unsafe_world_cell::UnsafeWorldCell,
};

use super::{
    Attr, Event, Facts, Graph, Index, NodeFlags, NodeId, Op, Rank, Registry, Subscriptions,
    graph::GraphData,
    node::{Assigned, InBlock, Inputs, Links, NodeMode, NodeOrigin, UseList},
};

/// Enough for most functions, and quick to spawn.
const FIRST_POOL_SIZE: usize = 1024;

/// One component of every node.
pub(super) struct Column<'w, T> {
    pooled: &'w mut [T],
    overflow: &'w mut Vec<T>,
}

impl<T> Column<'_, T> {
    /// Sets the component of a node that may be one past the last.
    #[inline]
    pub fn put(&mut self, node: NodeId, value: T) {
        match self.pooled.get_mut(node.index()) {
            Some(place) => *place = value,
            None => self.put_in_overflow(node, value),
        }
    }

    #[cold]
    fn put_in_overflow(&mut self, node: NodeId, value: T) {
        match self.overflow.get_mut(node.index() - self.pooled.len()) {
            Some(place) => *place = value,
            None => self.overflow.push(value),
        }
    }
}

impl<T> std::ops::Index<NodeId> for Column<'_, T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, node: NodeId) -> &T {
        if node.index() < self.pooled.len() {
            return &self.pooled[node.index()];
        }
        std::hint::cold_path();
        &self.overflow[node.index() - self.pooled.len()]
    }
}

impl<T> std::ops::IndexMut<NodeId> for Column<'_, T> {
    #[inline(always)]
    fn index_mut(&mut self, node: NodeId) -> &mut T {
        if node.index() < self.pooled.len() {
            return &mut self.pooled[node.index()];
        }
        std::hint::cold_path();
        &mut self.overflow[node.index() - self.pooled.len()]
    }
}

macro_rules! columns {
    ($($name:ident: $component:ty,)*) => {
        /// The components of every node.
        pub(super) struct Columns<'w> {
            $(pub $name: Column<'w, $component>,)*
        }

        #[derive(Resource, Default)]
        struct Overflow {
            $($name: Vec<$component>,)*
        }

        type Nodes<'w, 's> = Query<'w, 's, ($(&'static mut $component,)*)>;

        impl<'w> Columns<'w> {
            fn borrow(nodes: Nodes<'w, '_>, overflow: &'w mut Overflow) -> Self {
                let mut tables = nodes.contiguous_iter_inner().expect("node components are stored in tables");
                let ($($name,)*) = tables.next().expect("the pool is never empty");
                Columns {$($name: Column {
                    pooled: ContiguousMut::bypass_change_detection_split($name).0,
                    overflow: &mut overflow.$name,
                },)*}
            }
        }

        /// Spawns the nodes in the overflow, and `spare` more.
        fn spawn_nodes(world: &mut World, spare: usize) {
            let overflow = std::mem::take(&mut *world.resource_mut::<Overflow>());
            let rows = 0..overflow.op.len() + spare;
            world.spawn_batch(rows.map(move |row| ($(overflow.$name.get(row).copied().unwrap_or_default(),)*)));
        }
    };
}

columns! {
    op: Op,
    mode: NodeMode,
    flags: NodeFlags,
    block: InBlock,
    inputs: Inputs,
    attr: Attr,
    origin: NodeOrigin,
    rank: Rank,
    register: Assigned,
    links: Links,
    uses: UseList,
}

/// What a [`Graph`] borrows from the world.
#[derive(SystemParam)]
pub struct GraphParts<'w, 's> {
    nodes: Nodes<'w, 's>,
    overflow: ResMut<'w, Overflow>,
    data: ResMut<'w, GraphData>,
    facts: ResMut<'w, Facts>,
    events: ResMut<'w, Messages<Event>>,
    registry: Res<'w, Registry>,
}

// SAFETY: state and access are those of `GraphParts`, from which alone the graph is made.
unsafe impl SystemParam for Graph<'_> {
    type State = <GraphParts<'static, 'static> as SystemParam>::State;
    type Item<'world, 'state> = Graph<'world>;

    fn init_state(world: &mut World) -> Self::State {
        GraphParts::init_state(world)
    }

    fn init_access(state: &Self::State, meta: &mut SystemMeta, access: &mut SystemAccess, world: &mut World) {
        GraphParts::init_access(state, meta, access, world);
    }

    unsafe fn get_param<'world>(
        state: &mut Self::State,
        meta: &SystemMeta,
        world: UnsafeWorldCell<'world>,
        tick: Tick,
    ) -> Result<Graph<'world>, SystemParamValidationError> {
        // SAFETY: our caller guarantees the access that `init_access` registered.
        let parts = unsafe { GraphParts::get_param(state, meta, world, tick) }?;
        let data = parts.data.into_inner();
        Ok(Graph {
            nodes: Columns::borrow(parts.nodes, parts.overflow.into_inner()),
            cursor: Default::default(),
            data,
            registry: parts.registry.into_inner(),
            facts: RefCell::new(parts.facts.into_inner()),
            events: RefCell::new(parts.events.into_inner()),
        })
    }
}

/// A further component of every node, such as an analysis result. It must be registered with
/// [`GraphWorld::with_components`], covers the nodes that existed when the system began, and holds leftovers from
/// earlier functions until it is written.
#[derive(SystemParam)]
pub struct PerNode<'w, 's, T: Component<Mutability = Mutable>>(Query<'w, 's, &'static mut T, With<PooledNode>>);

impl<T: Component<Mutability = Mutable>> PerNode<'_, '_, T> {
    /// The components, indexed by [`Index::index`] of a node.
    pub fn column(&mut self) -> &mut [T] {
        let table = self.0.contiguous_iter_mut().ok().and_then(|mut tables| tables.next());
        table.map_or(&mut [], |column| ContiguousMut::bypass_change_detection_split(column).0)
    }
}

/// Marks the entities of the pool.
#[derive(Component, Default)]
pub struct PooledNode;

/// A world that holds one function's graph at a time.
pub struct GraphWorld {
    pub world: World,
}

/// The borrow of the graph for code that is not a system.
#[derive(Resource)]
struct DirectAccess(Option<Box<SystemState<Graph<'static>>>>);

impl GraphWorld {
    /// A world with an empty graph.
    pub fn new(registry: Registry) -> GraphWorld {
        GraphWorld::with_components(registry, |_| {})
    }

    /// A world whose nodes have more components: `register` makes them required components of [`Op`].
    pub fn with_components(registry: Registry, register: impl FnOnce(&mut World)) -> GraphWorld {
        let mut world = World::new();
        world.register_required_components::<Op, PooledNode>();
        register(&mut world);
        world.insert_resource(registry);
        world.init_resource::<Overflow>();
        world.init_resource::<GraphData>();
        world.init_resource::<Facts>();
        world.init_resource::<Messages<Event>>();
        spawn_nodes(&mut world, FIRST_POOL_SIZE);
        let access = DirectAccess(Some(Box::new(SystemState::new(&mut world))));
        world.insert_resource(access);
        GraphWorld { world }
    }

    /// Works on the graph.
    pub fn with<R>(&mut self, work: impl FnOnce(&mut Graph) -> R) -> R {
        Graph::of(&mut self.world, work)
    }

    /// Makes the graph announce these events too.
    pub fn subscribe(&mut self, subscriptions: Subscriptions) {
        self.world.resource_mut::<GraphData>().subscriptions |= subscriptions;
        if subscriptions.contains(Subscriptions::REGISTRY) {
            let news = std::mem::take(&mut self.world.resource_mut::<Registry>().news);
            self.world.resource_mut::<Messages<Event>>().write_batch(news);
        }
    }
}

impl Graph<'_> {
    /// Works on a world's graph from outside a system. Afterwards every node is an entity.
    pub fn of<R>(world: &mut World, work: impl FnOnce(&mut Graph) -> R) -> R {
        let mut access = world.resource_mut::<DirectAccess>().0.take().expect("the graph is not in use");
        let mut graph = access.get_mut(world).expect("a graph world has the graph's resources");
        let result = work(&mut graph);
        let overflowed = (!graph.nodes.op.overflow.is_empty()).then_some(graph.nodes.op.pooled.len());
        world.resource_mut::<DirectAccess>().0 = Some(access);
        if let Some(size) = overflowed {
            spawn_nodes(world, size / 2);
        }
        result
    }
}
