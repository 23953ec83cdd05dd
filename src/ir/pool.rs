//! Node entities are spawned once and reused, all in one archetype, so that a [`NodeId`] is a table row and a system
//! borrows each component as a slice.

use std::{cell::RefCell, sync::Arc};

use bevy_ecs::{
    change_detection::{ContiguousMut, Tick},
    component::Mutable,
    prelude::*,
    system::{SystemAccess, SystemMeta, SystemParam, SystemParamValidationError, SystemState},
    world::unsafe_world_cell::UnsafeWorldCell,
};
use firn_schema::Function;

use super::{
    Arity, Event, Facts, Graph, GraphView, Op, OpInfo, Pin, Registry, Subscriptions,
    graph::{GraphData, Shared},
    rows::{Nodes, Overflow, Pool, Rows},
    walk::LastWalk,
};

/// Enough for most functions, and quick to spawn.
const FIRST_POOL_SIZE: usize = 512;

/// All of a graph but its nodes.
#[derive(Resource, Default)]
struct GraphStorage {
    data: GraphData,
    overflow: Overflow,
    last_walk: LastWalk,
}

/// The resources that a [`Graph`] borrows.
#[derive(SystemParam)]
pub struct GraphParts<'w> {
    storage: ResMut<'w, GraphStorage>,
    facts: ResMut<'w, Facts>,
    events: ResMut<'w, Messages<Event>>,
    registry: Res<'w, Registry>,
}

/// What a system keeps for borrowing the graph.
pub struct GraphState {
    parts: <GraphParts<'static> as SystemParam>::State,
    nodes: NodeAccess,
}

/// The node table's location, and the query that declares access to it. All systems share one, since building it for
/// each would slow start-up.
#[derive(Resource, Clone)]
struct NodeAccess {
    pool: Pool,
    query: Arc<<Nodes<'static, 'static> as SystemParam>::State>,
}

impl FromWorld for NodeAccess {
    fn from_world(world: &mut World) -> NodeAccess {
        NodeAccess { pool: Pool::find(world), query: Arc::new(Nodes::init_state(world)) }
    }
}

// SAFETY: the access is that of `GraphParts` and `Nodes`, from which alone the graph is made.
unsafe impl SystemParam for GraphView<'_> {
    type State = GraphState;
    type Item<'world, 'state> = GraphView<'world>;

    fn init_state(world: &mut World) -> GraphState {
        GraphState { parts: GraphParts::init_state(world), nodes: world.get_resource_or_init::<NodeAccess>().clone() }
    }

    fn init_access(state: &GraphState, meta: &mut SystemMeta, access: &mut SystemAccess, world: &mut World) {
        GraphParts::init_access(&state.parts, meta, access, world);
        Nodes::init_access(&state.nodes.query, meta, access, world);
    }

    unsafe fn get_param<'world>(
        state: &mut Self::State,
        meta: &SystemMeta,
        world: UnsafeWorldCell<'world>,
        tick: Tick,
    ) -> Result<GraphView<'world>, SystemParamValidationError> {
        // SAFETY: our caller guarantees the access that `init_access` registered.
        let parts = unsafe { GraphParts::get_param(&mut state.parts, meta, world, tick) }?;
        let GraphStorage { data, overflow, last_walk } = parts.storage.into_inner();
        Ok(GraphView {
            // SAFETY: likewise, and the state was made for this world.
            nodes: unsafe { Rows::borrow(world, &state.nodes.pool, overflow) },
            data,
            registry: parts.registry.into_inner(),
            shared: Box::new(Shared {
                facts: RefCell::new(parts.facts.into_inner()),
                events: RefCell::new(parts.events.into_inner()),
                last_walk: RefCell::new(last_walk),
            }),
        })
    }
}

/// Makes a system parameter of a type that is made from another parameter alone.
macro_rules! wrapping_param {
    ($outer:ident, $inner:ident, $wrap:expr) => {
        // SAFETY: the access is that of the inner parameter.
        unsafe impl bevy_ecs::system::SystemParam for $outer<'_> {
            type State = $crate::ir::GraphState;
            type Item<'world, 'state> = $outer<'world>;

            fn init_state(world: &mut bevy_ecs::world::World) -> Self::State {
                $inner::init_state(world)
            }

            fn init_access(
                state: &Self::State,
                meta: &mut bevy_ecs::system::SystemMeta,
                access: &mut bevy_ecs::system::SystemAccess,
                world: &mut bevy_ecs::world::World,
            ) {
                $inner::init_access(state, meta, access, world);
            }

            unsafe fn get_param<'world>(
                state: &mut Self::State,
                meta: &bevy_ecs::system::SystemMeta,
                world: bevy_ecs::world::unsafe_world_cell::UnsafeWorldCell<'world>,
                tick: bevy_ecs::change_detection::Tick,
            ) -> Result<$outer<'world>, bevy_ecs::system::SystemParamValidationError> {
                // SAFETY: our caller's guarantees are passed on.
                unsafe { $inner::get_param(state, meta, world, tick) }.map($wrap)
            }
        }
    };
}
pub(crate) use wrapping_param;

wrapping_param!(Graph, GraphView, |view| Graph { view, cursor: Default::default() });

/// A further component of every node, such as an analysis result. It must be registered with
/// [`GraphWorld::with_components`], covers the nodes that existed when the system began, and holds leftovers from
/// earlier functions until it is written.
#[derive(SystemParam)]
pub struct PerNode<'w, 's, T: Component<Mutability = Mutable>>(Query<'w, 's, &'static mut T, With<Op>>);

impl<T: Component<Mutability = Mutable>> PerNode<'_, '_, T> {
    /// The components, indexed by [`Index::index`](super::Index::index) of a node.
    pub fn column(&mut self) -> &mut [T] {
        let table = self.0.contiguous_iter_mut().ok().and_then(|mut tables| tables.next());
        table.map_or(&mut [], |column| ContiguousMut::bypass_change_detection_split(column).0)
    }
}

/// A world that holds one function's graph at a time.
pub struct GraphWorld {
    pub world: World,
}

/// The borrow of the graph for code that is not a system.
pub struct GraphAccess(SystemState<Graph<'static>>);

/// The one that [`Graph::of`] uses.
#[derive(Resource)]
struct SharedAccess(Option<Box<GraphAccess>>);

impl GraphWorld {
    /// A world with an empty graph.
    pub fn new(registry: Registry) -> GraphWorld {
        GraphWorld::with_components(registry, |_| {})
    }

    /// A world whose nodes have more components: `register` makes them required components of [`Op`].
    pub fn with_components(registry: Registry, register: impl FnOnce(&mut World)) -> GraphWorld {
        let mut world = World::new();
        register(&mut world);
        world.insert_resource(registry);
        world.init_resource::<GraphStorage>();
        world.init_resource::<Facts>();
        world.init_resource::<Messages<Event>>();
        Overflow::with_rows(FIRST_POOL_SIZE).move_to_pool(&mut world, FIRST_POOL_SIZE);
        let access = SharedAccess(Some(Box::new(GraphAccess::new(&mut world))));
        world.insert_resource(access);
        GraphWorld { world }
    }

    /// Works on the graph.
    pub fn with<R>(&mut self, work: impl FnOnce(&mut Graph) -> R) -> R {
        Graph::of(&mut self.world, work)
    }

    /// Makes the graph announce these events too.
    pub fn subscribe(&mut self, subscriptions: Subscriptions) {
        self.world.resource_mut::<GraphStorage>().data.subscriptions |= subscriptions;
        self.edit_registry(|_| {});
    }

    /// Makes up rows for the ops of an absent plugin that a snapshot holds. They are good for showing and comparing it.
    pub fn learn_ops_of(&mut self, function: &Function) {
        for name in function.op_names.iter().map(|entry| entry.1.as_str()) {
            let mut registry = self.world.resource_mut::<Registry>();
            let next = registry.user_ops().last().map_or(Some(Op::FIRST_USER.0), |last| last.op.0.checked_add(1));
            let is_new = !name.is_empty() && registry.named(name).is_none();
            if let Some(number) = next.filter(|_| is_new) {
                let name = String::leak(name.into());
                registry.register(OpInfo::new(Op(number), name, Pin::Floats, Arity::Any));
            }
        }
    }

    /// Adds or removes ops or rules, and tells the hooks.
    pub fn edit_registry(&mut self, edit: impl FnOnce(&mut Registry)) {
        edit(&mut self.world.resource_mut::<Registry>());
        if self.world.resource::<GraphStorage>().data.subscriptions.contains(Subscriptions::REGISTRY) {
            let news = std::mem::take(&mut self.world.resource_mut::<Registry>().news);
            self.world.resource_mut::<Messages<Event>>().write_batch(news);
        }
    }
}

impl GraphAccess {
    /// For one world alone.
    pub fn new(world: &mut World) -> GraphAccess {
        GraphAccess(SystemState::new(world))
    }

    /// Works on the world's graph. Afterwards every node is an entity.
    pub fn with<R>(&mut self, world: &mut World, work: impl FnOnce(&mut Graph) -> R) -> R {
        let mut graph = self.0.get_mut(world).expect("a graph world has the graph's resources");
        let result = work(&mut graph);
        let (used, overflow) = (graph.id_count(), { graph }.view.nodes.into_overflow());
        if let Some(overflow) = overflow {
            // Spawning a row costs far more than moving it to the overflow again, so few are spawned ahead.
            overflow.move_to_pool(world, used + used / 12);
        }
        result
    }
}

impl Graph<'_> {
    /// [`GraphAccess::with`], for code that keeps no access of its own.
    pub fn of<R>(world: &mut World, work: impl FnOnce(&mut Graph) -> R) -> R {
        let mut access = world.resource_mut::<SharedAccess>().0.take().expect("the graph is not in use");
        let result = access.with(world, work);
        world.resource_mut::<SharedAccess>().0 = Some(access);
        result
    }
}
