//! Checks an allocation by abstract interpretation, in the manner of Fallin's checker for regalloc2.
//!
//! For each register and slot it tracks which of the values from before allocation are there on every path. It trusts
//! nothing of the allocator's but the places that it wrote on the nodes.

use bevy_ecs::prelude::*;
use hashbrown::HashMap;
use smallvec::{SmallVec, smallvec};

use super::{SpillSlot, liveness::jump_positions};
use crate::{
    ir::{
        Attr, BlockIndex, Cfg, Graph, GraphView, Index, NodeId, NodeMap, Occasion, Op, Pass, Register, State, system,
    },
    x86::{
        demands::{Convention, commutes, form, is_rematerializable, is_tied, results},
        form::Shape,
        ops,
        registers::{Class, RegisterSet},
    },
};

pub const RECORD_USES: Pass =
    Pass::new("record-uses", "Notes which value each input means", || system(record)).only_when(Occasion::Verifying);

pub const CHECK_ALLOCATION: Pass =
    Pass::new("check-allocation", "Checks that every use finds its value", || system(check))
        .only_when(Occasion::Verifying)
        .requires(State::CONSISTENT_DOMINANCE);

/// The program as it was before allocation.
#[derive(Resource, Default)]
pub struct Unallocated {
    inputs: NodeMap<Option<SmallVec<[NodeId; 4]>>>,
    phis: NodeMap<Vec<NodeId>>,
    /// Equal constants are one value, however often they are built.
    constants: HashMap<(Op, Attr, Option<NodeId>), NodeId>,
    names: NodeMap<Option<NodeId>>,
}

fn constant_key(graph: &GraphView, node: NodeId) -> Option<(Op, Attr, Option<NodeId>)> {
    is_rematerializable(graph, node).then(|| (graph.op(node), graph.attr(node), graph.inputs(node).next()))
}

fn record(graph: Graph, mut before: ResMut<Unallocated>) {
    *before = Unallocated::default();
    for &block in &graph.schedule().blocks {
        before.phis[block] = graph.phis(block).collect();
        for node in graph.phis(block).chain(graph.schedule().nodes[block].iter().copied()) {
            before.inputs[node] = Some(graph.inputs(node).collect());
            before.names[node] = constant_key(&graph, node).map(|key| *before.constants.entry(key).or_insert(node));
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Place {
    Register(Register),
    Slot(SpillSlot),
}

type Values = SmallVec<[NodeId; 2]>;
type Contents = HashMap<Place, Values>;

struct Checker<'a, 'w> {
    graph: &'a GraphView<'w>,
    before: &'a Unallocated,
}

fn check(mut graph: Graph, cfg: Res<Cfg>, before: Res<Unallocated>) {
    if let Err(fault) = (Checker { graph: &graph, before: &before }).function(&cfg) {
        graph.fail(format!("the register allocation is wrong: {fault}"));
    }
}

impl Checker<'_, '_> {
    /// Contents only shrink on the way to the fixpoint, so a use that fails early fails there too.
    fn function(&self, cfg: &Cfg) -> Result<(), String> {
        let positions = jump_positions(cfg);
        let mut at_heads: Vec<Option<Contents>> = vec![None; cfg.blocks().len()];
        at_heads[0] = Some(Contents::new());
        let mut pending = std::collections::BTreeSet::from([BlockIndex::ENTRY]);
        while let Some(index) = pending.pop_first() {
            let mut contents = at_heads[index.index()].clone().unwrap_or_default();
            for &node in &self.graph.schedule().nodes[cfg.block(index)] {
                let describe =
                    |fault| format!("n{} {} in block {} {fault}", node.index(), self.graph.info(node).name, index.0);
                self.node(node, &mut contents).map_err(describe)?;
            }
            for &successor in cfg.successors(index) {
                let arriving = self.cross_edge(cfg.block(successor), positions[index], &contents);
                if meet(&mut at_heads[successor.index()], arriving) {
                    pending.insert(successor);
                }
            }
        }
        Ok(())
    }

    fn name(&self, value: NodeId) -> NodeId {
        self.before.names[value].unwrap_or(value)
    }

    fn place(&self, value: NodeId) -> Option<Place> {
        let slot = SpillSlot::is_value(self.graph, value).then(|| Place::Slot(SpillSlot::of(self.graph, value)));
        slot.or(self.graph.register(value).map(Place::Register))
    }

    fn read(&self, value: NodeId, contents: &Contents) -> Values {
        self.place(value).and_then(|place| contents.get(&place)).cloned().unwrap_or_default()
    }

    fn write(&self, value: NodeId, values: Values, contents: &mut Contents) -> Result<(), &'static str> {
        let usable = RegisterSet::allocatable(self.graph) & Class::of(self.graph.mode(value)).registers();
        match self.place(value).ok_or("has no register")? {
            Place::Register(register) if !usable.contains(register) => Err("has a register that it may not use"),
            place => Ok(_ = contents.insert(place, values)),
        }
    }

    fn node(&self, node: NodeId, contents: &mut Contents) -> Result<(), &'static str> {
        let graph = self.graph;
        if let Some(key) = constant_key(graph, node) {
            return self.write(node, self.before.constants.get(&key).copied().into_iter().collect(), contents);
        }
        let Some(meant) = &self.before.inputs[node] else {
            // One of the allocator's own nodes, which carry values unchanged.
            let carried: SmallVec<[Values; 4]> = graph.inputs(node).map(|input| self.read(input, contents)).collect();
            let targets = if graph.op(node) == Op::SPILL { smallvec![node] } else { results(graph, node) };
            return targets
                .into_iter()
                .zip(carried)
                .try_for_each(|(target, values)| self.write(target, values, contents));
        };
        let finds = |(input, &meant): (NodeId, &NodeId)| {
            graph.op(meant) == ops::FRAME || self.read(input, contents).contains(&self.name(meant))
        };
        // A Cmp whose first operand was folded names its register first.
        let is_reversed = graph.op(node) == ops::CMP && form(graph, node).shape == Shape::ToMemory;
        let as_before = !is_reversed && graph.inputs(node).zip(meant).all(finds);
        let may_swap = meant.len() == 2 && (is_reversed || commutes(graph, node));
        if !(as_before || may_swap && graph.inputs(node).rev().zip(meant).all(finds)) {
            return Err("does not find its inputs");
        }
        if is_tied(graph, node) && graph.register(node) != graph.register(graph.input(node, 0)) {
            return Err("is not in the register of its first input");
        }
        if let Some(convention) = Convention::of(graph, node) {
            self.follows(node, &convention)?;
            convention.blocked().iter().for_each(|register| _ = contents.remove(&Place::Register(register)));
        }
        results(graph, node).into_iter().try_for_each(|result| self.write(result, smallvec![result], contents))
    }

    fn follows(&self, node: NodeId, convention: &Convention) -> Result<(), &'static str> {
        let inputs = self.graph.inputs(node).enumerate().map(|(position, input)| (input, convention.input(position)));
        let outputs =
            results(self.graph, node).into_iter().map(|result| (result, convention.output(self.graph, result)));
        let obeys = |(value, fixed): (NodeId, Option<Register>)| match (self.graph.register(value), fixed) {
            (register, Some(_)) => register == fixed,
            (register, None) => register.is_none_or(|register| !convention.blocked().contains(register)),
        };
        inputs.chain(outputs).all(obeys).then_some(()).ok_or("breaks its register constraints")
    }

    /// Makes the slot copies of an edge, and then lets each phi be wherever its input is.
    fn cross_edge(&self, block: NodeId, position: usize, contents: &Contents) -> Contents {
        let mut arriving = contents.clone();
        for phi in self.graph.phis(block).filter(|&phi| SpillSlot::is_value(self.graph, phi)) {
            arriving.insert(
                Place::Slot(SpillSlot::of(self.graph, phi)),
                self.read(self.graph.input(phi, position), contents),
            );
        }
        let phis = &self.before.phis[block];
        let input = |phi: NodeId| self.before.inputs[phi].as_ref().map(|inputs| self.name(inputs[position]));
        for values in arriving.values_mut().filter(|_| !phis.is_empty()) {
            let gained: Values =
                phis.iter().copied().filter(|&phi| input(phi).is_some_and(|input| values.contains(&input))).collect();
            values.retain(|value| !phis.contains(value));
            values.extend(gained);
        }
        arriving
    }
}

/// Keeps what holds on one more path too, and says whether that changed anything.
fn meet(known: &mut Option<Contents>, arriving: Contents) -> bool {
    let Some(known) = known else { return known.replace(arriving).is_none() };
    let mut changed = false;
    known.retain(|place, values| {
        let before = values.len();
        values.retain(|value| arriving.get(place).is_some_and(|others| others.contains(value)));
        changed |= values.len() != before;
        !values.is_empty()
    });
    changed
}
