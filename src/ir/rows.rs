//! The components of every node, borrowed as columns that share one bounds check.
//!
//! Spawning needs the whole world, which a running pass does not have. When a pass outgrows the pool, the columns
//! therefore move to an overflow until it is over.

use std::{marker::PhantomData, ops::Range, ptr::NonNull, slice};

use bevy_ecs::{component::ComponentId, prelude::*, world::unsafe_world_cell::UnsafeWorldCell};

use super::{
    Attr, Index, NodeFlags, NodeId, Op, Rank,
    node::{Assigned, InBlock, Inputs, Links, Listed, NodeMode, NodeOrigin, Traits},
};

macro_rules! columns {
    ($($name:ident: $component:ty,)*) => {
        /// The query for every pooled node.
        pub(super) type Nodes<'w, 's> = Query<'w, 's, ($(&'static mut $component,)*)>;

        /// Where the columns are. Going there directly is several times quicker than through the query.
        #[derive(Clone)]
        pub struct Pool {
            first: Entity,
            $($name: ComponentId,)*
        }

        impl Pool {
            pub(super) fn find(world: &mut World) -> Pool {
                let first = world.query_filtered::<Entity, With<Traits>>().iter(world).next();
                Pool { first: first.expect("the pool is never empty"), $($name: world.register_component::<$component>(),)* }
            }
        }

        /// The components of consecutive nodes, for changing.
        pub(super) struct RunMut<'a> {
            $(pub $name: &'a mut [$component],)*
        }

        /// The components of one node.
        #[derive(Clone, Copy, Default)]
        pub(super) struct Row {
            $(pub $name: $component,)*
        }

        /// The components of one node, for changing.
        pub(super) struct RowMut<'a> {
            $(pub $name: &'a mut $component,)*
        }

        /// Empty, or every node's components.
        #[derive(Default)]
        pub(super) struct Overflow {
            $($name: Vec<$component>,)*
        }

        /// Each pointer leads to `len` values, of the pool or of the overflow, that are borrowed exclusively for `'w`.
        pub(super) struct Rows<'w> {
            len: usize,
            $($name: NonNull<$component>,)*
            overflow: &'w mut Overflow,
            pool: PhantomData<&'w mut Row>,
        }

        impl<'w> Rows<'w> {
            /// # Safety
            /// `pool` must come from this world, and the caller must have the access of [`Nodes`] to it for `'w`.
            pub unsafe fn borrow(world: UnsafeWorldCell<'w>, pool: &Pool, overflow: &'w mut Overflow) -> Self {
                if !overflow.op.is_empty() {
                    let ($($name,)*) = ($(NonNull::from(overflow.$name.as_mut_slice()).cast(),)*);
                    return Rows { len: overflow.op.len(), $($name,)* overflow, pool: PhantomData };
                }
                let table = world.get_entity(pool.first).expect("pooled nodes stay").location().table_id;
                // SAFETY: only the columns of `Nodes` are touched.
                let table = &unsafe { world.storages() }.tables[table];
                Rows {
                    len: table.entity_count() as usize,
                    $($name: {
                        // SAFETY: the id is that of this type.
                        let cells = unsafe { table.get_data_slice_for::<$component>(pool.$name) };
                        NonNull::from(cells.expect("a pooled node has every component")).cast()
                    },)*
                    overflow,
                    pool: PhantomData,
                }
            }

            /// Some rows, which need not exist yet.
            pub fn run_mut(&mut self, rows: Range<usize>) -> RunMut<'_> {
                if rows.end > self.len {
                    self.grow(rows.end);
                }
                // SAFETY: each pointer leads to `len` values, and the result borrows `self` exclusively.
                unsafe { RunMut { $($name: &mut NonNull::slice_from_raw_parts(self.$name, self.len).as_mut()[rows.clone()],)* } }
            }

            /// A node's components. Only those that the caller looks at are read.
            #[inline(always)]
            pub fn row(&self, node: NodeId) -> Row {
                let row = self.check(node);
                // SAFETY: the row is below `len`.
                unsafe { Row { $($name: self.$name.add(row).read(),)* } }
            }

            #[inline(always)]
            pub fn row_mut(&mut self, node: NodeId) -> RowMut<'_> {
                let row = self.check(node);
                // SAFETY: the row is below `len`, columns do not overlap, and the result borrows `self` exclusively.
                unsafe { RowMut { $($name: self.$name.add(row).as_mut(),)* } }
            }

            /// Sets all the components of a node that may be one past the last.
            #[inline(always)]
            pub fn put(&mut self, node: NodeId, row: Row) {
                if node.index() >= self.len {
                    self.grow(node.index() + 1);
                }
                let place = self.row_mut(node);
                $(*place.$name = row.$name;)*
            }

            #[cold]
            fn grow(&mut self, least: usize) {
                let len = least.max(self.len + self.len / 3);
                $(
                    let column = &mut self.overflow.$name;
                    if column.is_empty() {
                        column.reserve_exact(len);
                        // SAFETY: the pointer leads to `self.len` values of the pool.
                        column.extend_from_slice(unsafe { NonNull::slice_from_raw_parts(self.$name, self.len).as_ref() });
                    }
                    column.resize(len, Default::default());
                    self.$name = NonNull::from(column.as_mut_slice()).cast();
                )*
                self.len = len;
            }
        }

        impl Overflow {
            /// Blank rows.
            pub fn with_rows(len: usize) -> Overflow {
                Overflow { $($name: vec![Default::default(); len],)* }
            }

            /// Writes the rows to the pool, and spawns those that it lacks up to `wanted` in all.
            pub fn move_to_pool(self, world: &mut World, wanted: usize) {
                let (mut pooled, mut query) = (0, world.query::<($(&mut $component,)*)>());
                for ($(mut $name,)*) in query.contiguous_iter_mut(world).expect("the pool is one table") {
                    pooled = [$($name.len()),*][0];
                    $($name.bypass_change_detection().copy_from_slice(&self.$name[..pooled]);)*
                }
                world.spawn_batch((pooled..wanted.min(self.op.len())).map(move |row| ($(self.$name[row],)*)));
            }
        }
    };
}

columns! {
    op: Op,
    traits: Traits,
    mode: NodeMode,
    flags: NodeFlags,
    block: InBlock,
    inputs: Inputs,
    attr: Attr,
    origin: NodeOrigin,
    rank: Rank,
    register: Assigned,
    links: Links,
    listed: Listed,
}

impl Rows<'_> {
    /// The ops and the inputs of the first `len` nodes.
    #[inline(always)]
    pub fn ops_and_inputs(&self, len: usize) -> (&[Op], &[Inputs]) {
        assert!(len <= self.len);
        // SAFETY: each pointer leads to `self.len` values, and the result borrows `self`.
        unsafe { (slice::from_raw_parts(self.op.as_ptr(), len), slice::from_raw_parts(self.inputs.as_ptr(), len)) }
    }

    /// Takes the overflow, if the columns have moved there.
    pub fn into_overflow(self) -> Option<Overflow> {
        (!self.overflow.op.is_empty()).then(|| std::mem::take(self.overflow))
    }

    #[inline(always)]
    fn check(&self, node: NodeId) -> usize {
        if !node.is_below(self.len) {
            no_such_node();
        }
        node.index()
    }
}

#[cold]
#[inline(never)]
fn no_such_node() -> ! {
    panic!("a node of another graph");
}
