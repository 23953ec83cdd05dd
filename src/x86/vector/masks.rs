//! Recipes that make and use masks. Up to 256 bits a mask is a vector; AVX-512 has a bit for each lane.

use iced_x86::Mnemonic::{self, *};

use super::{Planner, Value, by_lane, by_precision};
use crate::ir::{Binary, Masking, Mode, Modifiers, NodeId, Op, Relation, TargetFeatures};

/// The immediates of `cmpps`, by the bits of a relation. Those from 8 on need AVX.
const FLOAT_PREDICATES: [u8; 16] = [0x0b, 1, 0, 2, 0x0e, 0x0c, 0x0d, 7, 3, 9, 8, 0x0a, 6, 4, 5, 0x0f];
/// Those of `vpcmpd`.
const INTEGER_PREDICATES: [u8; 8] = [3, 1, 0, 2, 6, 4, 5, 7];

/// The instruction for a minimum or maximum of integers.
fn extreme(mode: Mode, is_least: bool, is_unsigned: bool) -> Mnemonic {
    let choices = match (is_least, is_unsigned) {
        (true, true) => [Pminub, Pminuw, Pminud, Vpminuq],
        (true, false) => [Pminsb, Pminsw, Pminsd, Vpminsq],
        (false, true) => [Pmaxub, Pmaxuw, Pmaxud, Vpmaxuq],
        (false, false) => [Pmaxsb, Pmaxsw, Pmaxsd, Vpmaxsq],
    };
    by_lane(mode, choices)
}

impl Planner<'_, '_> {
    pub(super) fn mask_node(&mut self, node: NodeId) -> Option<Value> {
        let (mode, first) = (self.graph.mode(node), self.graph.input(node, 0));
        match self.graph.op(node) {
            Op::CMP_LANES if mode.bytes() == 64 => {
                let bits = self.bits_of(node)?;
                self.lanes_of(bits, mode)
            }
            Op::CMP_LANES => {
                let ([a, b], relation) = (self.operands(node), self.graph.attr(node).relation());
                if a.mode.lane().is_float() {
                    self.compare_floats(relation, a, b)
                } else {
                    self.compare_integers(relation, a, b)
                }
            }
            Op::MASK_LANES => self.lanes_of(self.value(first), mode),
            Op::SIGN_BITS => self.signs_of(first),
            _ => self.picked_extreme(node).or_else(|| self.blend(node)),
        }
    }

    fn lanes_of(&mut self, bits: Value, mode: Mode) -> Option<Value> {
        self.yielding(by_lane(mode, [Vpmovm2b, Vpmovm2w, Vpmovm2d, Vpmovm2q]), mode, &[bits])
    }

    /// The signs of a vector's lanes by way of a mask register.
    fn bits_of(&mut self, vector: NodeId) -> Option<Value> {
        let mode = self.graph.mode(vector);
        if self.graph.op(vector) != Op::CMP_LANES {
            let mnemonic = by_lane(mode, [Vpmovb2m, Vpmovw2m, Vpmovd2m, Vpmovq2m]);
            return self.yielding(mnemonic, mode.bit_per_lane(), &[self.value(vector)]);
        }
        let (operands, relation) = (self.operands::<2>(vector), self.graph.attr(vector).relation());
        let outcomes = usize::from(relation.outcomes().bits());
        let (mnemonic, predicate) = match operands[0].mode.lane().is_float() {
            true => (by_precision(mode, [Cmpps, Cmppd]), FLOAT_PREDICATES[outcomes]),
            false if relation.is_unsigned() => {
                (by_lane(mode, [Vpcmpub, Vpcmpuw, Vpcmpud, Vpcmpuq]), INTEGER_PREDICATES[outcomes])
            }
            false => (by_lane(mode, [Vpcmpb, Vpcmpw, Vpcmpd, Vpcmpq]), INTEGER_PREDICATES[outcomes]),
        };
        self.step(mnemonic, mode.bit_per_lane(), &operands, Modifiers::immediate(predicate))
    }

    fn signs_of(&mut self, vector: NodeId) -> Option<Value> {
        let value = self.value(vector);
        let direct = self.yielding(by_lane(value.mode, [Pmovmskb, INVALID, Movmskps, Movmskpd]), Mode::I32, &[value]);
        direct.or_else(|| match value.mode {
            Mode::I16x8 => {
                let zero = self.uniform(value.mode, 0);
                let bytes = self.op(Packsswb, &[value, zero])?;
                self.yielding(Pmovmskb, Mode::I32, &[bytes])
            }
            _ => self.bits_of(vector),
        })
    }

    fn compare_floats(&mut self, relation: Relation, a: Value, b: Value) -> Option<Value> {
        let mnemonic = by_precision(a.mode, [Cmpps, Cmppd]);
        let [direct, swapped] =
            [relation, relation.swapped()].map(|it| FLOAT_PREDICATES[usize::from(it.outcomes().bits())]);
        match relation {
            _ if direct < 8 || self.features.contains(TargetFeatures::AVX) => self.with(mnemonic, &[a, b], direct),
            _ if swapped < 8 => self.with(mnemonic, &[b, a], swapped),
            _ if relation.is_empty() => Some(self.uniform(a.mode, 0)),
            _ => {
                // What is left is a union of two relations that there are predicates for.
                let one = relation.iter().next()?;
                let halves = [self.compare_floats(one, a, b)?, self.compare_floats(relation - one, a, b)?];
                self.or(halves[0], halves[1])
            }
        }
    }

    fn compare_integers(&mut self, relation: Relation, a: Value, b: Value) -> Option<Value> {
        let mode = a.mode;
        if matches!(relation, Relation::BELOW_EQUAL | Relation::ABOVE_EQUAL)
            && let Some(bound) = self.op(extreme(mode, relation == Relation::BELOW_EQUAL, true), &[a, b])
        {
            return self.compare_integers(Relation::EQUAL, a, bound);
        }
        match relation {
            Relation::EQUAL => self.op(by_lane(mode, [Pcmpeqb, Pcmpeqw, Pcmpeqd, Pcmpeqq]), &[a, b]).or_else(|| {
                let halves = self.op(Pcmpeqd, &[a, b])?;
                let others = self.with(Pshufd, &[halves], 0b10_11_00_01)?;
                self.and(halves, others)
            }),
            Relation::GREATER => self.op(by_lane(mode, [Pcmpgtb, Pcmpgtw, Pcmpgtd, Pcmpgtq]), &[a, b]),
            Relation::LESS | Relation::BELOW => self.compare_integers(relation.swapped(), b, a),
            Relation::ABOVE => {
                let signs = self.signs(mode);
                let (a, b) = (self.xor(a, signs)?, self.xor(b, signs)?);
                self.compare_integers(Relation::GREATER, a, b)
            }
            _ if relation.outcomes().is_empty() => Some(self.uniform(mode, 0)),
            _ => {
                let opposite = self.compare_integers(relation.negated(mode), a, b)?;
                self.not(opposite)
            }
        }
    }

    /// A Blend that is a minimum, a maximum or a magnitude.
    fn picked_extreme(&mut self, blend: NodeId) -> Option<Value> {
        let (graph, mode) = (self.graph, self.graph.mode(blend));
        let (mask, picked) =
            (graph.input(blend, 0), Binary { left: graph.input(blend, 1), right: graph.input(blend, 2) });
        let (compared, relation) = (graph.binary(mask, Op::CMP_LANES)?, graph.attr(mask).relation());
        let negated =
            graph.unary(picked.left, Op::NEG).filter(|&value| value == picked.right && value == compared.left);
        if let Some(value) =
            negated.filter(|_| relation == Relation::LESS && graph.constant_bits(compared.right) == Some(0))
        {
            return self.op(by_lane(mode, [Pabsb, Pabsw, Pabsd, Vpabsq]), &[self.value(value)]);
        }
        let relation =
            [relation, relation.swapped()][compared.both_orders().iter().position(|&pair| pair == picked)?];
        let mnemonic = match relation {
            Relation::LESS if mode.lane().is_float() => by_precision(mode, [Minps, Minpd]),
            Relation::GREATER if mode.lane().is_float() => by_precision(mode, [Maxps, Maxpd]),
            _ if mode.lane().is_float() || relation.is_symmetric() => return None,
            _ => extreme(mode, relation.contains(Relation::LESS), relation.is_unsigned()),
        };
        self.op(mnemonic, &[self.value(picked.left), self.value(picked.right)])
    }

    fn blend(&mut self, blend: NodeId) -> Option<Value> {
        let ([mask, if_set, if_clear], mask_node) = (self.operands(blend), self.graph.input(blend, 0));
        let bits = match self.graph.unary(mask_node, Op::MASK_LANES) {
            Some(bits) => Some(self.value(bits)),
            None => (mask.mode.bytes() == 64).then(|| self.bits_of(mask_node)).flatten(),
        };
        bits.and_then(|bits| self.blend_by_bits(bits, if_set, if_clear)).or_else(|| match () {
            _ if self.is_zero(if_clear) => self.and(if_set, mask),
            _ if self.is_zero(if_set) => self.and_not(mask, if_clear),
            _ => self.blend_by_lanes(mask, if_set, if_clear),
        })
    }

    pub(super) fn blend_by_bits(&mut self, bits: Value, if_set: Value, if_clear: Value) -> Option<Value> {
        let mnemonic = by_lane(if_set.mode, [Vpblendmb, Vpblendmw, Vpblendmd, Vpblendmq]);
        self.step(
            mnemonic,
            if_set.mode,
            &[if_clear, if_set, bits],
            Modifiers { masking: Masking::Merge, ..Modifiers::NONE },
        )
    }

    pub(super) fn blend_by_lanes(&mut self, mask: Value, if_set: Value, if_clear: Value) -> Option<Value> {
        let mnemonic = by_lane(mask.mode, [Pblendvb, Pblendvb, Blendvps, Blendvpd]);
        self.op(mnemonic, &[if_clear, if_set, mask]).or_else(|| {
            let (taken, kept) = (self.and(if_set, mask)?, self.and_not(mask, if_clear)?);
            self.or(taken, kept)
        })
    }
}
