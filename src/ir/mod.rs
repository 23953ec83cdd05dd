//! The intermediate representation: SSA as a graph whose nodes are entities.
//!
//! Blocks are nodes, and every node has a block. Memory is a value: one chain of it runs through each block, and the
//! block's terminator takes the last link. A node is live if a terminator of a reachable block depends on it; nothing
//! else needs deleting. Only pure nodes float, which means that their block says nothing until they are placed.

mod assignments;
mod attr;
mod build;
mod cfg;
mod chance;
mod columns;
mod control;
mod def_use;
mod digest_buffer;
mod dominance;
mod edge_lists;
mod edit;
mod events;
mod extensions;
mod facts;
mod freeze;
mod gate;
mod graph;
mod hints;
mod intrinsic;
mod landmarks;
mod matching;
mod misses;
mod node;
mod numbering;
mod op;
mod ops;
mod order;
mod origins;
mod pass;
mod placement;
mod pool;
mod prune;
mod rows;
mod rule;
mod ssa;
mod state;
mod table;
pub mod text;
mod thaw;
mod uses;
pub mod values;
mod vectors;
pub mod verify;
mod walk;

pub use assignments::assigned_node;
pub use attr::*;
pub use build::NewNode;
pub use cfg::{BlockIndex, Cfg};
pub use chance::Chance;
pub use columns::Columns;
pub use def_use::DefUse;
pub use digest_buffer::DigestBuffer;
pub use dominance::Dominators;
pub use events::{Event, IfConversion, Subscriptions};
pub use extensions::SHOWN;
pub use facts::{
    Body, Callee, CalleeOutline, Constant, Facts, LinkRequest, Nesting, Query, SlotMap, SourceLine, SymbolFacts,
    SymbolKind, UnitContext, Usage, UsageFlags,
};
pub use firn_schema::{Attributes, Detail, Header, Mode, Param, ParamFacts, Passing, Signature, TargetFeatures};
pub use freeze::snapshot_of;
pub use gate::{Gate, Reason, RewriteKind};
pub use graph::{Cursor, Graph, GraphView, Placement, Revision, Schedule};
pub use hints::LoopHints;
pub use intrinsic::{FlagResult, Masking, Modifiers, Rounding};
pub use landmarks::Landmark;
pub use matching::Binary;
pub use misses::Obstacle;
pub use node::{Attr, DetailId, NodeFlags, NodeId, OriginId, Rank, Register, ScopeSlot, Slot};
pub use op::{Arity, AttrKind, AttrSyntax, Op, OpFlags, OpInfo, Pin, Registry};
pub use order::order_blocks;
pub use pass::{ChangeSet, Level, Occasion, Pass, PassOption, system};
pub use placement::{earliest_places, find_places, latest_places};
pub(crate) use pool::wrapping_param;
pub use pool::{GraphAccess, GraphState, GraphWorld, PerNode};
pub use rule::{Rule, RuleSet};
pub use ssa::{Ssa, Variable};
pub use state::State;
pub use table::{Index, Lists, NodeMap, NodeSet, Table};
pub use thaw::Appended;
pub use uses::Use;
pub use vectors::{Sources, VectorBytes, bytes_of_lanes, shuffle_sources, words_of};
