//! What a vector loop does, before its number of lanes is chosen.

use std::ops::{Index, IndexMut};

use smallvec::SmallVec;

use crate::{
    ir::{Attr, Conversion, Mode, NodeFlags, NodeId, Op, Relation},
    opt::loops::{
        dependence::Stream,
        evolution::{Assumption, Evolution},
    },
};

/// A position among a plan's steps. Until the cycles are classified, a step's inputs come before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StepId(pub usize);

/// One vector operation, with a lane for each trip.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub kind: Kind,
    /// The mode of the result's lanes, or of those that are stored.
    pub lane: Mode,
    pub inputs: SmallVec<[StepId; 3]>,
    /// The liberties that the source allows with floating point.
    pub flags: NodeFlags,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Constant(u128),
    /// The low bits of a value from before the loop. A boolean becomes a mask.
    Uniform(NodeId),
    Series(Evolution),
    /// What the last trip has left. Its [`Cycle`] says how.
    Carried(Option<NodeId>),
    /// An op that works lane by lane.
    Op(Op, Attr),
    /// The absolute difference of unsigned lanes.
    Distance,
    /// An instruction that works lane by lane.
    Instruction(&'static str),
    /// An instruction that saturates lanes to half their width.
    Pack(&'static str),
    /// Rounds to an integer, as this immediate of `roundps` says.
    Round(u8),
    SwapBytes,
    /// An instruction that adds up groups of lanes. Only the sum of all lanes of its result is meaningful.
    PartialSums(&'static str),
    /// A position among the plan's accesses.
    Load(usize),
    /// Its inputs are the values, one for each member of an interleaved group.
    Store(usize),
    /// Leaves the round to the scalar loop if a lane of its mask is set.
    Depart,
}

/// A load or store of the scalar loop.
#[derive(Clone, Debug)]
pub struct Access {
    pub node: NodeId,
    pub step: StepId,
    /// Its block's position, and its rank among the accesses there.
    pub order: (usize, usize),
    pub place: Place,
    pub guard: Guard,
    /// Set if it is done by whole vectors that also hold the neighbouring fields.
    pub group: Option<Group>,
}

impl Access {
    pub fn stream(&self) -> Option<&Stream> {
        if let Place::Strided(stream) = &self.place { Some(stream) } else { None }
    }
}

/// Where an access goes on each trip.
#[derive(Clone, Debug)]
pub enum Place {
    Strided(Stream),
    /// `base + extension(index) * scale`.
    Indexed {
        base: Evolution,
        index: StepId,
        extension: Conversion,
        scale: i64,
    },
}

/// What is done about the trips that do not make an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    /// There are none.
    Unneeded,
    /// They load all the same, from memory that they touch on another path.
    TouchedAnyway,
    /// They load all the same, once a check has shown that all trips stay within a variable.
    Speculated,
    /// They store what is there already, to memory that they write anyway.
    WritesBack(StepId),
    /// Their lanes do not touch memory.
    Masked(StepId),
}

/// One field of the records that a loop walks through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Group {
    pub fields: u32,
    pub member: u32,
}

/// A value that goes from trip to trip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Carried {
    /// The scalar loop's phi, if it has one.
    pub phi: Option<NodeId>,
    pub current: StepId,
    pub next: StepId,
}

/// How a reduction puts its lanes together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combiner {
    Op(Op),
    /// A new value takes over if it stands in this relation to the old one.
    Extreme(Relation),
}

/// How the lanes of carried values relate to the scalar loop's one value.
#[derive(Clone, Debug)]
pub enum Cycle {
    /// The next value does not depend on the current one, so each lane gets that of the lane before it.
    Recurrence(Carried),
    /// A floating-point number that grows by a fixed step. Each lane is as many steps ahead as its trip is.
    Progression(Carried, StepId),
    /// Each lane accumulates its own trips.
    Reduction(Carried, Combiner),
    /// Values that some trips replace together. Each lane remembers which of its trips last did so, in the first member.
    /// If the second is the best value so far, a trip replaces them if its own stands in the relation to that.
    Selection(Vec<Carried>, Option<Relation>),
}

impl Cycle {
    pub fn members(&self) -> &[Carried] {
        match self {
            Cycle::Recurrence(carried) | Cycle::Progression(carried, _) | Cycle::Reduction(carried, _) => {
                std::slice::from_ref(carried)
            }
            Cycle::Selection(members, _) => members,
        }
    }
}

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    pub accesses: Vec<Access>,
    pub cycles: Vec<Cycle>,
    /// The phis of the scalar loop that have an evolution.
    pub counters: Vec<(NodeId, Evolution)>,
    pub departure: Option<StepId>,
    pub assumptions: Vec<Assumption>,
    /// Whether it reads bytes that only the trip after its last shows to exist.
    pub reads_ahead: bool,
    /// About how many instructions a trip of the scalar loop takes.
    pub scalar_cost: u32,
}

impl Index<StepId> for Plan {
    type Output = Step;

    fn index(&self, id: StepId) -> &Step {
        &self.steps[id.0]
    }
}

impl IndexMut<StepId> for Plan {
    fn index_mut(&mut self, id: StepId) -> &mut Step {
        &mut self.steps[id.0]
    }
}

impl Plan {
    /// A step, which is new unless the plan has an equal one.
    pub fn add(&mut self, kind: Kind, lane: Mode, inputs: &[StepId]) -> StepId {
        self.add_step(Step { kind, lane, inputs: inputs.into(), flags: NodeFlags::empty() })
    }

    pub fn add_step(&mut self, step: Step) -> StepId {
        StepId(self.steps.iter().position(|known| *known == step).unwrap_or_else(|| {
            self.steps.push(step);
            self.steps.len() - 1
        }))
    }

    pub fn constant(&mut self, lane: Mode, bits: u128) -> StepId {
        self.add(Kind::Constant(bits & lane.mask()), lane, &[])
    }

    /// An op whose result is like its last input.
    pub fn op(&mut self, op: Op, inputs: &[StepId]) -> StepId {
        self.add(Kind::Op(op, Attr::NONE), self[inputs[inputs.len() - 1]].lane, inputs)
    }

    pub fn op_with(&mut self, op: Op, value: StepId, bits: u128) -> StepId {
        let constant = self.constant(self[value].lane, bits);
        self.op(op, &[value, constant])
    }

    /// The inputs of a step, if it has this op.
    pub fn inputs_of(&self, id: StepId, op: Op) -> Option<&[StepId]> {
        matches!(self[id].kind, Kind::Op(own, _) if own == op).then(|| &self[id].inputs[..])
    }

    /// What a step converts, and how.
    pub fn converted(&self, id: StepId) -> Option<(Conversion, StepId)> {
        if let Kind::Op(Op::CONV, attr) = self[id].kind { Some((attr.conversion(), self[id].inputs[0])) } else { None }
    }

    /// The relation and operands of a comparison.
    pub fn comparison(&self, id: StepId) -> Option<(Relation, [StepId; 2])> {
        let Kind::Op(Op::CMP_LANES, attr) = self[id].kind else { return None };
        Some((attr.relation(), [self[id].inputs[0], self[id].inputs[1]]))
    }

    /// Integer lanes in another width.
    pub fn resize(&mut self, extension: Conversion, value: StepId, lane: Mode) -> StepId {
        let narrows = lane.bits() < self[value].lane.bits();
        match self.converted(value) {
            _ if lane == self[value].lane => value,
            Some((inner @ (Conversion::ZeroExtend | Conversion::SignExtend), source))
                if narrows || inner == extension || inner == Conversion::ZeroExtend =>
            {
                self.resize(inner, source, lane)
            }
            _ => self.add(
                Kind::Op(Op::CONV, if narrows { Conversion::Truncate } else { extension }.into()),
                lane,
                &[value],
            ),
        }
    }

    /// A mask for lanes of a mode.
    pub fn mask_for(&mut self, mask: StepId, lane: Mode) -> StepId {
        let lane = Mode::integer(lane.bits()).expect("lanes are as wide as integers");
        match self[mask].kind.clone() {
            Kind::Constant(bits) => self.constant(lane, if bits == 0 { 0 } else { u128::MAX }),
            kind @ Kind::Uniform(_) => self.add(kind, lane, &[]),
            Kind::Op(Op::NOT, _) => {
                let opposite = self.mask_for(self[mask].inputs[0], lane);
                self.not(opposite)
            }
            _ => self.resize(Conversion::SignExtend, mask, lane),
        }
    }

    pub fn not(&mut self, mask: StepId) -> StepId {
        match self[mask].kind {
            Kind::Op(Op::NOT, _) => self[mask].inputs[0],
            Kind::Constant(bits) => self.constant(self[mask].lane, !bits),
            _ => self.op(Op::NOT, &[mask]),
        }
    }

    pub fn compare(&mut self, relation: Relation, inputs: [StepId; 2], flags: NodeFlags) -> StepId {
        let lane = Mode::integer(self[inputs[0]].lane.bits()).expect("lanes are as wide as integers");
        self.add_step(Step { kind: Kind::Op(Op::CMP_LANES, relation.into()), lane, inputs: inputs[..].into(), flags })
    }

    pub fn blend(&mut self, mask: StepId, if_set: StepId, if_clear: StepId) -> StepId {
        if let Some(&[opposite]) = self.inputs_of(mask, Op::NOT) {
            return self.blend(opposite, if_clear, if_set);
        }
        if let Some(step) = self.blend_operands(mask, if_set, if_clear) {
            return step;
        }
        let mask = self.mask_for(mask, self[if_set].lane);
        self.op(Op::BLEND, &[mask, if_set, if_clear])
    }

    /// `mask ? a + x : a + y` => `a + (mask ? x : y)`, for floating point, where no idiom is lost by that.
    fn blend_operands(&mut self, mask: StepId, if_set: StepId, if_clear: StepId) -> Option<StepId> {
        let (set, clear) = (self[if_set].clone(), self[if_clear].clone());
        let Kind::Op(op @ (Op::FADD | Op::FSUB | Op::FMUL | Op::FDIV), _) = set.kind else { return None };
        let sides: &[_] =
            if matches!(op, Op::FADD | Op::FMUL) { &[(0, 0), (1, 1), (0, 1), (1, 0)] } else { &[(0, 0), (1, 1)] };
        let &(own, other) = sides.iter().find(|&&(a, b)| set.kind == clear.kind && set.inputs[a] == clear.inputs[b])?;
        let mut step = Step { flags: set.flags & clear.flags, ..set };
        step.inputs[1 - own] = self.blend(mask, step.inputs[1 - own], clear.inputs[1 - other]);
        Some(self.add_step(step))
    }

    /// The steps that a step reads.
    pub fn operands(&self, id: StepId) -> SmallVec<[StepId; 4]> {
        let mut operands: SmallVec<_> = self[id].inputs[..].into();
        if let Kind::Load(access) | Kind::Store(access) = self[id].kind {
            if let Place::Indexed { index, .. } = self.accesses[access].place {
                operands.push(index);
            }
            if let Guard::WritesBack(mask) | Guard::Masked(mask) = self.accesses[access].guard {
                operands.push(mask);
            }
        }
        operands
    }

    /// Whether all arrays are walked downwards and no step cares which lane is which trip, so none has to be reversed.
    pub fn runs_backwards(&self) -> bool {
        let descends = |it: &Stream| it.address.step == -it.size || it.address.step == 0;
        self.accesses.iter().all(|access| access.stream().is_some_and(descends))
            && self.cycles.iter().all(|cycle| matches!(cycle, Cycle::Reduction(..)))
            && !self.steps.iter().any(|step| matches!(step.kind, Kind::Series(_)))
    }

    /// The steps that have an effect, in the order in which the scalar loop has them.
    pub fn effects(&self) -> impl Iterator<Item = StepId> {
        let stores =
            self.accesses.iter().map(|access| access.step).filter(|&id| matches!(self[id].kind, Kind::Store(_)));
        self.departure.into_iter().chain(stores)
    }
}
