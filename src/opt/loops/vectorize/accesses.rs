//! Plans the loads and stores: where they go, what guards them, and which of them walk through records together.

use smallvec::SmallVec;

use super::{
    body::Scalar,
    plan::{Access, Group, Guard, Kind, Place, StepId},
    widen::Widener,
};
use crate::{
    analysis::{
        alias::{Base, access_mode},
        effects::is_simple_access,
    },
    ir::{Conversion, GraphView, Mode, NodeId, Op},
    opt::loops::{
        dependence::{MAX_STRIDE, Stream},
        evolution::{Atom, Evolution, Linear},
    },
    opt::vector_costs::lane_for,
};

const MAX_ACCESSES: usize = 48;
/// Records with more fields take more shuffles than their lanes take loads.
const MAX_FIELDS: i64 = 4;

/// The size of the variable that an address leads into, and the address as an offset into it.
pub fn within_variable(graph: &GraphView, address: &Linear) -> Option<(u64, Linear)> {
    address.terms.iter().enumerate().find_map(|(position, &(atom, _))| {
        let size = match atom {
            Atom::Symbol(symbol) => Base::Symbol(symbol).valid_bytes(graph),
            Atom::Node(node) => Base::Node(node).valid_bytes(graph),
            _ => 0,
        };
        let mut offset = address.clone();
        offset.terms.remove(position);
        (size > 0).then_some((size, offset))
    })
}

impl Widener<'_, '_, '_> {
    pub(super) fn load(&mut self, load: NodeId) -> Option<StepId> {
        let graph = self.graph;
        if let Some(known) = self.plan.accesses.iter().find(|access| access.node == load) {
            return Some(known.step);
        }
        let place = is_simple_access(graph, load).then(|| self.place(load))??;
        let Some(memory) = graph.memory(load) else {
            // It reads a constant, and cannot fault.
            return self.add_access(load, (0, 0), place, Guard::Unneeded, &[]);
        };
        let (block, runs) = (graph.block(load), self.body.runs_any(&[graph.block(load)]));
        let guard = match &place {
            _ if runs == Scalar::Truth(true) => Guard::Unneeded,
            Place::Strided(_) if self.is_touched_anyway(load, &[Op::LOAD, Op::STORE]) => Guard::TouchedAnyway,
            Place::Strided(stream) if within_variable(graph, &stream.address.start).is_some() => Guard::Speculated,
            Place::Strided(stream) if stream.is_consecutive() => Guard::Masked(self.mask_of_access(runs, load)?),
            _ => return None,
        };
        let after = self.body.stores.iter().position(|&store| store == memory && graph.block(store) == block);
        self.add_access(load, (self.body.position(block)?, after.map_or(0, |store| 2 * store + 2)), place, guard, &[])
    }

    pub(super) fn store(&mut self, store: NodeId) -> Option<()> {
        let (graph, block) = (self.graph, self.graph.block(store));
        let runs = self.body.runs_any(&[block]);
        if runs == Scalar::Truth(false) || self.plan.accesses.iter().any(|access| access.node == store) {
            return Some(());
        }
        if let Some(alternatives) = self.alternatives(store).filter(|_| runs != Scalar::Truth(true)) {
            return self.store_either(&alternatives);
        }
        let (value, place) = (self.whole(graph.input(store, 2))?, self.place(store)?);
        let guard = match &place {
            Place::Strided(stream) if stream.address.step == 0 => return None,
            _ if runs == Scalar::Truth(true) => Guard::Unneeded,
            Place::Strided(stream) if stream.is_consecutive() => {
                // Another thread may own the elements that no path writes.
                let mask = self.mask_of_access(runs, store)?;
                if self.is_touched_anyway(store, &[Op::STORE]) { Guard::WritesBack(mask) } else { Guard::Masked(mask) }
            }
            _ => return None,
        };
        self.add_access(store, self.order_of(store)?, place, guard, &[value]).map(drop)
    }

    fn order_of(&self, store: NodeId) -> Option<(usize, usize)> {
        Some((
            self.body.position(self.graph.block(store))?,
            2 * self.body.stores.iter().position(|&it| it == store)? + 1,
        ))
    }

    /// All stores like this one to its address, each with its block's position, if every trip makes exactly one of them.
    fn alternatives(&mut self, store: NodeId) -> Option<Vec<(usize, NodeId)>> {
        let graph = self.graph;
        let kind = |store| (graph.input(store, 1), access_mode(graph, store), graph.attr(store));
        let alike = self.body.stores.iter().filter(|&&other| kind(other) == kind(store));
        let alike: Vec<(usize, NodeId)> =
            alike.map(|&it| Some((self.body.position(graph.block(it))?, it))).collect::<Option<_>>()?;
        let exclude =
            (0..alike.len()).all(|later| alike[..later].iter().all(|it| !self.body.leads_to(it.0, alike[later].0)));
        let blocks: Vec<NodeId> = alike.iter().map(|it| graph.block(it.1)).collect();
        (exclude && self.body.runs_any(&blocks) == Scalar::Truth(true)).then_some(alike)
    }

    /// Makes one store of the value that a trip chooses. Each original keeps its own dependences.
    fn store_either(&mut self, stores: &[(usize, NodeId)]) -> Option<()> {
        let (graph, first) = (self.graph, stores[0].1);
        let (mode, values) =
            (access_mode(graph, first), Vec::from_iter(stores.iter().map(|it| (it.0, graph.input(it.1, 2)))));
        let chosen = self.body.first_of(mode, &values)?;
        let (value, place) = (self.lanes(chosen, lane_for(mode)?)?, self.place(first)?);
        matches!(&place, Place::Strided(stream) if stream.address.step != 0).then_some(())?;
        let step = self.add_access(first, self.order_of(first)?, place.clone(), Guard::Unneeded, &[value])?;
        for &(_, node) in &stores[1..] {
            let order = self.order_of(node)?;
            self.plan.accesses.push(Access {
                node,
                step,
                order,
                place: place.clone(),
                guard: Guard::Unneeded,
                group: None,
            });
        }
        Some(())
    }

    fn add_access(
        &mut self,
        node: NodeId,
        order: (usize, usize),
        place: Place,
        guard: Guard,
        inputs: &[StepId],
    ) -> Option<StepId> {
        let position = Some(self.plan.accesses.len()).filter(|&count| count < MAX_ACCESSES)?;
        let kind = if inputs.is_empty() { Kind::Load(position) } else { Kind::Store(position) };
        let step = self.plan.add(kind, lane_for(access_mode(self.graph, node))?, inputs);
        self.plan.accesses.push(Access { node, step, order, place, guard, group: None });
        Some(step)
    }

    fn mask_of_access(&mut self, runs: Scalar, access: NodeId) -> Option<StepId> {
        let (mask, lane) = (self.mask(runs)?, lane_for(access_mode(self.graph, access))?);
        Some(self.plan.mask_for(mask, lane))
    }

    /// Whether every whole trip makes an access with one of these ops to all the bytes of this one.
    fn is_touched_anyway(&mut self, access: NodeId, ops: &[Op]) -> bool {
        let graph = self.graph;
        let (address, size) = (graph.input(access, 1), access_mode(graph, access).bytes());
        let covers = |&other: &NodeId| {
            ops.contains(&graph.op(other))
                && graph.is_pinned(other)
                && graph.input(other, 1) == address
                && access_mode(graph, other).bytes() >= size
        };
        let blocks: SmallVec<[NodeId; 4]> =
            self.outs.users(address).take(MAX_ACCESSES).filter(covers).map(|it| graph.block(it)).collect();
        self.body.runs_any(&blocks) == Scalar::Truth(true)
    }

    fn place(&mut self, access: NodeId) -> Option<Place> {
        let (graph, address) = (self.graph, self.graph.input(access, 1));
        if let Some(address) = self.body.evolutions.of(graph, address) {
            (address.step.unsigned_abs() <= MAX_STRIDE).then_some(())?;
            self.rely_on(&address);
            return Some(Place::Strided(Stream { address, size: access_mode(graph, access).bytes().into() }));
        }
        let (address, constant) = graph.with_constant(address, Op::OFFSET).unwrap_or((address, 0));
        let sum = graph.binary(address, Op::OFFSET)?;
        let base = self.body.evolutions.certain(graph, sum.left)?;
        let base = Evolution { start: base.start.plus(&Linear::number(constant as i64), 1), ..base };
        let shifted = graph
            .with_constant(sum.right, Op::SHL)
            .filter(|&(_, count)| count < 32)
            .map(|(it, count)| (it, 1 << count));
        let (index, scale) = shifted.or(graph.with_constant(sum.right, Op::MUL)).unwrap_or((sum.right, 1));
        let mut extensions = [Conversion::SignExtend, Conversion::ZeroExtend].into_iter();
        let narrow = extensions
            .find_map(|it| Some((graph.converted(index, it).filter(|&it| graph.mode(it) != Mode::Bool)?, it)));
        let (index, extension) = narrow.unwrap_or((index, Conversion::ZeroExtend));
        Some(Place::Indexed { base, index: self.whole(index)?, extension, scale: scale as i64 })
    }

    /// Finds the accesses to fields of one record. Loads may leave fields out, but stores must write all of them.
    pub(super) fn form_groups(&mut self) {
        let may_read_ahead = self.body.only_exit(self.graph).is_some();
        let plan = &mut self.plan;
        for position in 0..if plan.departure.is_none() { plan.accesses.len() } else { 0 } {
            let access = &plan.accesses[position];
            let Some(stream) = access.stream().filter(|_| access.guard == Guard::Unneeded && access.group.is_none())
            else {
                continue;
            };
            let fields = stream.address.step / stream.size;
            if stream.address.step % stream.size != 0 || !(2..=MAX_FIELDS).contains(&fields) {
                continue;
            }
            // The access of the same kind that goes to the element this far from its own.
            let neighbour = |elements: i64| {
                plan.accesses.iter().position(|other| {
                    let is_alike = self.graph.op(other.node) == self.graph.op(access.node)
                        && plan[other.step].lane == plan[access.step].lane;
                    let is_free = other.guard == Guard::Unneeded
                        && (other.group.is_none() || self.graph.op(other.node) == Op::LOAD);
                    let other =
                        other.stream().filter(|other| is_alike && is_free && other.address.step == stream.address.step);
                    other.is_some_and(|other| {
                        other.address.start.past(&stream.address.start) == Some(elements * stream.size)
                    })
                })
            };
            let group = |member: i64| Some(Group { fields: fields as u32, member: member as u32 });
            if let Kind::Load(_) = plan[access.step].kind {
                let member = (1..fields).rev().find(|&member| neighbour(-member).is_some()).unwrap_or(0);
                let has_gap = neighbour(fields - 1 - member).is_none();
                if !has_gap || may_read_ahead {
                    plan.reads_ahead |= has_gap;
                    plan.accesses[position].group = group(member);
                }
            } else if let Some(members) = (0..fields).map(neighbour).collect::<Option<SmallVec<[usize; 4]>>>() {
                let values: SmallVec<[StepId; 4]> =
                    members.iter().map(|&member| plan[plan.accesses[member].step].inputs[0]).collect();
                let step = plan.add(Kind::Store(members[0]), plan[values[0]].lane, &values);
                for (member, number) in members.into_iter().zip(0..) {
                    let alone = plan.accesses[member].step;
                    for access in plan.accesses.iter_mut().filter(|access| access.step == alone) {
                        (access.step, access.group) = (step, group(number));
                    }
                }
            }
        }
    }
}
