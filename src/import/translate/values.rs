//! The nodes that hold an LLVM value, and where those of each local are kept.

use firn_schema::Binding;
use smallvec::{SmallVec, smallvec};

use super::{Translator, large_values::TreeId, vectors::short_carrier};
use crate::{
    import::{
        body::{Instruction, LocalId, Operand, Value},
        lexer::Span,
        limits,
        types::{Scalar, Type, VectorForm},
    },
    ir::{Mode, NodeId, Op},
};

pub type Parts = SmallVec<[NodeId; 4]>;

/// A value of an LLVM type. The bits of an integer's parts that lie beyond its width are zero.
#[derive(Clone)]
pub struct Datum {
    pub ty: Type,
    pub parts: Parts,
}

impl Datum {
    #[inline]
    pub fn new(ty: Type, node: NodeId) -> Datum {
        Datum { ty, parts: Parts::from_buf_and_len([node; 4], 1) }
    }

    /// The node of a value that has only one.
    #[inline]
    pub fn node(&self) -> NodeId {
        self.parts[0]
    }

    /// The lane type of a scalar or vector.
    pub fn lane(&self) -> Scalar {
        self.ty.lane().expect("the parser has checked that this is a scalar or vector")
    }

    /// An aggregate of two members.
    pub fn pair(ty: Type, first: Datum, second: Datum) -> Datum {
        Datum { ty, parts: first.parts.into_iter().chain(second.parts).collect() }
    }
}

#[derive(Clone, Copy)]
pub enum Storage {
    Nothing,
    Node(NodeId),
    /// In `stored_parts`.
    Parts(Span),
    /// The value has many parts.
    Tree(TreeId),
    /// The value is in these of `variables`.
    Variables(Span),
    /// A promoted stack slot, whose contents are in these of `variables`.
    Slot(Span),
}

impl Translator<'_, '_> {
    pub(super) fn operand(&mut self, Operand { ty, value }: Operand) -> Datum {
        let mode = ty.lane().map_or(Mode::None, Scalar::mode);
        match value {
            Value::Local(local) => match self.storage[local.0 as usize] {
                Storage::Node(node) if self.assumptions.is_empty() => Datum::new(ty, self.graph.resolve(node)),
                Storage::Node(node) => Datum::new(ty, self.as_assumed(self.graph.resolve(node))),
                Storage::Parts(parts) => Datum {
                    ty,
                    parts: self.stored_parts[parts.range()].iter().map(|&part| self.graph.resolve(part)).collect(),
                },
                Storage::Tree(tree) => self.flatten(ty, tree),
                Storage::Variables(variables) => self.read(ty, variables),
                Storage::Nothing | Storage::Slot(_) => unreachable!("a value is defined before it is used"),
            },
            Value::Bits(bits) => Datum::new(ty, self.graph.constant(mode, bits.into())),
            Value::Limbs(limbs) if ty.bits() > 128 => {
                let limbs = self.body.limbs[limbs.range()].iter();
                Datum { ty, parts: limbs.map(|&limb| self.graph.constant(mode, limb.into())).collect() }
            }
            Value::Limbs(_) => {
                Datum::new(ty, self.graph.constant(mode, self.body.constant_bits(Operand { ty, value }).unwrap_or(0)))
            }
            Value::Zero => self.zero(ty),
            Value::Undefined => self.undefined(ty),
            Value::Symbol(symbol) => match self.idle_label(symbol) {
                Some(address) => Datum::new(ty, address),
                None => Datum::new(ty, self.graph.address(self.graph.bind(Binding::Symbol(symbol)), 0)),
            },
            Value::Elements(elements) => {
                let elements: Vec<_> =
                    self.body.operands(elements).iter().map(|&element| self.operand(element)).collect();
                match ty {
                    Type::Vector(..) => self.join_lanes(ty, &elements),
                    _ => Datum { ty, parts: elements.into_iter().flat_map(|element| element.parts).collect() },
                }
            }
            Value::Expression(index) => self.operation(&self.body.expressions[index as usize]),
        }
    }

    /// The node of an operand that has only one.
    #[inline]
    pub(super) fn node(&mut self, operand: Operand) -> NodeId {
        self.operand(operand).node()
    }

    pub(super) fn define(&mut self, local: Option<LocalId>, value: Datum) {
        let Some(local) = local else { return };
        self.storage[local.0 as usize] = match value.parts[..] {
            _ if self.blocks.merges_indirect_branches() => {
                let variables = self.new_variables(value.ty);
                self.write(variables, &value);
                Storage::Variables(variables)
            }
            [node] => Storage::Node(node),
            ref parts if parts.len() > limits::FEW_PARTS as usize => Storage::Tree(self.trees.flat(parts)),
            _ => {
                self.stored_parts.extend_from_slice(&value.parts);
                Storage::Parts(Span::new(self.stored_parts.len() - value.parts.len(), self.stored_parts.len()))
            }
        };
    }

    pub(super) fn new_variables(&mut self, ty: Type) -> Span {
        let start = self.variables.len();
        self.variables.extend(self.types.modes(ty).into_iter().map(|mode| self.ssa.variable(mode)));
        Span::new(start, self.variables.len())
    }

    pub(super) fn read(&mut self, ty: Type, variables: Span) -> Datum {
        let block = self.graph.cursor.block;
        if let [variable] = self.variables[variables.range()] {
            return Datum::new(ty, self.ssa.read(self.graph, variable, block));
        }
        let mut parts = Parts::new();
        for &variable in &self.variables[variables.range()] {
            parts.push(self.ssa.read(self.graph, variable, block));
        }
        Datum { ty, parts }
    }

    pub(super) fn write(&mut self, variables: Span, value: &Datum) {
        for (&variable, &part) in self.variables[variables.range()].iter().zip(&value.parts) {
            self.ssa.write(variable, self.graph.cursor.block, part);
        }
    }

    /// A phi is a variable that its block's predecessors write, however their edges are split or merged.
    pub(super) fn phi_variables(&mut self, phi: LocalId) -> Span {
        if let Some(&variables) = self.blocks.phis.get(&phi.0) {
            return variables;
        }
        let variables = self.new_variables(self.body.local(phi).ty);
        self.blocks.phis.insert(phi.0, variables);
        variables
    }

    pub(super) fn read_phi(&mut self, phi: &Instruction) -> Datum {
        let variables = phi.result.map(|result| self.phi_variables(result)).unwrap_or_default();
        self.read(phi.ty, variables)
    }

    pub(super) fn zero(&mut self, ty: Type) -> Datum {
        Datum { ty, parts: self.types.modes(ty).into_iter().map(|mode| self.graph.constant(mode, 0)).collect() }
    }

    /// Any value. Where parts have bits that must be zero or equal, it is zero.
    pub(super) fn undefined(&mut self, ty: Type) -> Datum {
        if let Some(mode) = ty.exact_mode() {
            return Datum::new(ty, self.graph.undef(mode));
        }
        let mut parts = Parts::new();
        for (leaf, _) in self.types.leaves(ty) {
            let modes = self.types.modes(leaf);
            let is_dense =
                modes.iter().map(|mode| mode.bits()).sum::<u32>() == leaf.bits() || short_carrier(leaf).is_some();
            parts.extend(
                modes
                    .into_iter()
                    .map(|mode| if is_dense { self.graph.undef(mode) } else { self.graph.constant(mode, 0) }),
            );
        }
        Datum { ty, parts }
    }

    pub(super) fn freeze(&mut self, value: &Datum) -> Datum {
        let mut parts = Parts::new();
        for (leaf, _) in self.members(value) {
            let frozen = match leaf.ty {
                ty if leaf.is_mask() => {
                    let bits = self.mask_bits(&leaf);
                    let bits = self.freeze(&bits);
                    self.bitcast(&bits, ty)
                }
                Type::Vector(lane, count) if !matches!(VectorForm::of(lane, count), VectorForm::Native(..)) => {
                    self.map_lanes(leaf.ty, &[&leaf], |this, lanes| this.freeze(&lanes[0]))
                }
                ty => {
                    let parts = leaf.parts.iter().map(|&part| self.graph.apply(Op::FREEZE, part)).collect();
                    self.clear_excess(Datum { ty, parts })
                }
            };
            parts.extend(frozen.parts);
        }
        Datum { ty: value.ty, parts }
    }

    /// The scalars and vectors that make up a value, with their offsets.
    pub(super) fn members(&self, value: &Datum) -> SmallVec<[(Datum, u64); 1]> {
        if value.ty.lane().is_some() {
            return smallvec![(value.clone(), 0)];
        }
        let mut parts = value.parts.iter().copied();
        let member =
            |(ty, offset)| (Datum { ty, parts: parts.by_ref().take(self.types.parts(ty) as usize).collect() }, offset);
        self.types.leaves(value.ty).into_iter().map(member).collect()
    }

    /// An integer constant, sign-extended or truncated to a scalar or to every lane of a vector.
    pub(super) fn integer(&mut self, ty: Type, value: i128) -> Datum {
        let scalar = ty.lane().unwrap_or(Scalar::BOOL);
        let lane = match scalar.bits() {
            bits @ ..=128 => Datum::new(
                Type::Scalar(scalar),
                self.graph.constant(scalar.mode(), value as u128 & u128::MAX >> (128 - bits)),
            ),
            _ => {
                let limbs = (0..scalar.parts())
                    .map(|limb| self.graph.constant(Mode::I64, (value >> (64 * limb).min(127)) as u128));
                let parts = limbs.collect();
                self.clear_excess(Datum { ty: Type::Scalar(scalar), parts })
            }
        };
        self.splat(ty, lane)
    }

    /// The value of a scalar that is known to be a constant.
    pub(super) fn known_bits(&self, value: &Datum) -> Option<u128> {
        let is_zero = |&part: &NodeId| self.graph.constant_bits(part) == Some(0);
        self.graph.constant_bits(value.node()).filter(|_| value.parts[1..].iter().all(is_zero))
    }
}
