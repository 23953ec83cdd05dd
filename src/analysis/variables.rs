//! Escape analysis within one function: which object each pointer points into, and whether that object's address
//! escapes.

use bevy_ecs::{
    resource::Resource,
    system::{Res, ResMut},
};

use super::{
    effects::{arguments, is_simple_access},
    outs::Outs,
};
use crate::ir::{
    Attributes, GraphView, Mode, NodeId, NodeMap, NodeSet, Op, Param, ParamFacts, Pass, Passing, State, UsageFlags,
    system, verify::Claim,
};

/// Keeps [`Variables`] current.
pub const ENTITY_USAGE: Pass = Pass::new("entity-usage", "Finds how each variable is used", || system(entity_usage))
    .requires(State::CONSISTENT_OUTS.union(State::CONSISTENT_DOMINANCE))
    .establishes(State::CONSISTENT_ENTITY_USAGE)
    .preserves(State::all())
    .keeps_placement();

/// Each object is used as a fresh run would find.
pub const CLAIM: Claim = Claim { flag: State::CONSISTENT_ENTITY_USAGE, holds: || Claim::system(is_current) };

fn is_current(graph: GraphView, variables: Res<Variables>) -> bool {
    let fresh = Variables::new(&graph, &Outs::new(&graph, &crate::ir::Cfg::new(&graph)));
    fresh.iter().all(|variable| variables.target(variable.root) == Some(variable))
}

fn entity_usage(graph: GraphView, outs: Res<Outs>, mut variables: ResMut<Variables>) {
    *variables = Variables::new(&graph, &outs);
}

/// Where an object comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// A Local, or an argument that is passed by value: it ends with the function.
    Frame,
    /// A `noalias` parameter or result, such as a new allocation.
    Exclusive,
    /// Whatever a plain pointer parameter points into.
    Argument,
}

/// An object that the function knows by one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable {
    pub root: NodeId,
    pub storage: Storage,
    /// Here REINTERPRETED means any use but a simple access at a fixed offset.
    pub usage: UsageFlags,
    /// Its address is taken, but it is behind a `noalias readonly` parameter, so nothing changes it in this call.
    pub is_invariant: bool,
}

impl Variable {
    /// Whether its address escapes, so that an unknown pointer may change it or see it change.
    pub fn escapes(self) -> bool {
        self.usage.contains(UsageFlags::ADDRESS_TAKEN) && !self.is_invariant
    }
}

/// The objects of a function.
#[derive(Resource, Clone, Debug, Default)]
pub struct Variables {
    all: Vec<Variable>,
    /// Indices into `all`.
    targets: NodeMap<Option<u32>>,
}

impl Variables {
    /// Follows each object's address through the graph.
    pub fn new(graph: &GraphView, outs: &Outs) -> Variables {
        let mut variables = Variables { all: Vec::new(), targets: NodeMap::filled(graph.id_count(), None) };
        let mut trace = Trace { graph, outs, merged: NodeSet::default(), reached: Vec::new(), merges: Vec::new() };
        // Control can come back to a `setjmp` from any later call, by an edge that the graph does not have. So such a
        // call may change any object, and any later one may lead to code that reads it.
        let has_hidden_edges =
            graph.header().attributes.contains(Attributes::CALLS_RETURNS_TWICE) || graph.may_contain(Op::SET_JUMP);
        let hidden_usage = if has_hidden_edges { UsageFlags::all() } else { UsageFlags::empty() };
        for &root in outs.live() {
            if let Some(storage) = storage(graph, root) {
                let usage = trace.follow(root, variables.all.len() as u32, &mut variables.targets) | hidden_usage;
                let is_shared = storage == Storage::Exclusive && usage.contains(UsageFlags::ADDRESS_TAKEN);
                let is_invariant = is_shared && is_read_only(graph, root) && !has_hidden_edges;
                variables.all.push(Variable { root, storage, usage, is_invariant });
            }
        }
        variables
    }

    /// Every object, in an order that depends on structure alone.
    pub fn iter(&self) -> impl Iterator<Item = Variable> {
        self.all.iter().copied()
    }

    /// The object that a pointer is known to lead into.
    #[inline]
    pub fn target(&self, pointer: NodeId) -> Option<Variable> {
        self.targets[pointer].map(|index| self.all[index as usize])
    }
}

fn storage(graph: &GraphView, node: NodeId) -> Option<Storage> {
    match graph.op(node) {
        Op::LOCAL => Some(Storage::Frame),
        Op::PROJ if graph.mode(node) == Mode::Ptr => {
            let (tuple, index) = (graph.producer(node), (graph.proj_number(node) as usize).checked_sub(1)?);
            let is_exclusive = |param: &Param| param.facts.contains(ParamFacts::NO_ALIAS);
            match graph.op(tuple) {
                Op::START => graph.header().signature.params.get(index).map(|param| match param.passing {
                    Passing::ByValue { .. } => Storage::Frame,
                    _ if is_exclusive(param) => Storage::Exclusive,
                    _ => Storage::Argument,
                }),
                Op::CALL => is_exclusive(graph.signature_of(tuple).results.get(index)?).then_some(Storage::Exclusive),
                _ => None,
            }
        }
        _ => None,
    }
}

fn is_read_only(graph: &GraphView, root: NodeId) -> bool {
    let param = || graph.header().signature.params[graph.proj_number(root) as usize - 1];
    graph.producer(root) == graph.start() && param().facts.contains(ParamFacts::READ_ONLY)
}

struct Trace<'a, 'w> {
    graph: &'a GraphView<'w>,
    outs: &'a Outs,
    /// The phis and Muxes that some object has reached. None is followed twice.
    merged: NodeSet,
    reached: Vec<NodeId>,
    merges: Vec<NodeId>,
}

impl Trace<'_, '_> {
    /// Marks the pointers that derive from `root`. If one of them may also come from another object, `root` escapes.
    fn follow(&mut self, root: NodeId, index: u32, targets: &mut NodeMap<Option<u32>>) -> UsageFlags {
        self.reached.clear();
        self.merges.clear();
        let mut usage = self.derive(root, index, targets);
        let certain = self.reached.len();
        let mut next = 0;
        while let Some(&merge) = self.merges.get(next) {
            next += 1;
            if self.merged.insert(merge) {
                usage |= self.derive(merge, index, targets);
            }
        }
        let graph = self.graph;
        let is_own = |node: NodeId| targets[node] == Some(index) || matches!(graph.op(node), Op::UNDEF);
        let is_pure = |merge: NodeId| graph.inputs(merge).filter(|&input| graph.mode(input) == Mode::Ptr).all(is_own);
        let followed = &self.reached[certain..];
        if !self.merges.iter().all(|&merge| is_own(merge))
            || !followed.iter().all(|&node| !matches!(graph.op(node), Op::PHI | Op::MUX) || is_pure(node))
        {
            followed.iter().for_each(|&node| targets[node] = None);
            return UsageFlags::all();
        }
        usage
    }

    /// Marks what is computed from one pointer alone.
    fn derive(&mut self, first: NodeId, index: u32, targets: &mut NodeMap<Option<u32>>) -> UsageFlags {
        let (graph, mut usage, mut next) = (self.graph, UsageFlags::empty(), self.reached.len());
        self.reached.push(first);
        while let Some(&pointer) = self.reached.get(next) {
            next += 1;
            targets[pointer] = Some(index);
            for user in self.outs.users(pointer) {
                match graph.op(user) {
                    Op::PHI | Op::MUX => self.merges.push(user),
                    Op::OFFSET | Op::SEL | Op::CONFIRM | Op::FREEZE if graph.input(user, 0) == pointer => {
                        self.reached.push(user);
                    }
                    _ => {}
                }
                usage |= use_of(graph, user, pointer);
            }
        }
        usage
    }
}

fn use_of(graph: &GraphView, user: NodeId, pointer: NodeId) -> UsageFlags {
    let only_if = |condition: bool, flags: UsageFlags| if condition { flags } else { UsageFlags::empty() };
    let irregular = || only_if(!is_simple_access(graph, user), UsageFlags::REINTERPRETED | UsageFlags::READ);
    match graph.op(user) {
        Op::OFFSET => only_if(graph.op(graph.input(user, 1)) != Op::CONST, UsageFlags::REINTERPRETED),
        Op::SEL => only_if(graph.input_count(user) > 1, UsageFlags::REINTERPRETED),
        Op::PHI | Op::MUX | Op::CMP | Op::CONFIRM | Op::FREEZE | Op::PREFETCH | Op::OBJECT_SIZE => {
            UsageFlags::REINTERPRETED
        }
        Op::LIFE_START | Op::LIFE_END => UsageFlags::empty(),
        Op::LOAD => UsageFlags::READ | irregular(),
        Op::STORE | Op::FILL if graph.input(user, 2) != pointer => UsageFlags::WRITTEN | irregular(),
        Op::COPY_B => {
            only_if(graph.input(user, 1) == pointer, UsageFlags::WRITTEN)
                | only_if(graph.input(user, 2) == pointer, UsageFlags::READ)
                | irregular()
        }
        Op::CALL if graph.input(user, 1) != pointer => {
            arguments(graph, user).filter(|&(argument, _)| argument == pointer).map(|(_, it)| passed_as(it)).collect()
        }
        _ => UsageFlags::all(),
    }
}

/// What a callee may do with the object behind an argument.
pub fn passed_as(param: Param) -> UsageFlags {
    let lent = ParamFacts::NO_CAPTURE | ParamFacts::READ_ONLY;
    if matches!(param.passing, Passing::ByValue { .. }) || param.facts.contains(lent) {
        UsageFlags::READ | UsageFlags::REINTERPRETED
    } else if param.facts.contains(ParamFacts::NO_CAPTURE) {
        UsageFlags::all() - UsageFlags::ADDRESS_TAKEN
    } else {
        UsageFlags::all()
    }
}
