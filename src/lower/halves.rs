//! 128-bit integer arithmetic on pairs of 64-bit words, without branches.

use crate::ir::{Attr, Conversion, Graph, Mode, NewNode, NodeId, Op, Overflow, Relation};

/// A 128-bit integer.
#[derive(Clone, Copy, Debug)]
pub struct Halves {
    pub low: NodeId,
    pub high: NodeId,
}

/// The `i64x2` with these lanes.
pub fn to_vector(graph: &mut Graph, low: NodeId, high: NodeId) -> NodeId {
    [low, high].into_iter().zip(0..).fold(graph.constant(Mode::I64x2, 0), |vector, (word, lane)| {
        graph.build(NewNode::new(Op::INSERT, Mode::I64x2, &[vector, word]).attr(Attr::bits(lane)))
    })
}

fn test(graph: &mut Graph, relation: Relation, word: NodeId, bits: u128) -> NodeId {
    let constant = graph.constant(Mode::I64, bits);
    graph.compare(relation, word, constant)
}

fn word_overflows(graph: &mut Graph, overflow: Overflow, left: NodeId, right: NodeId) -> NodeId {
    graph.build(NewNode::new(Op::OVERFLOWS, Mode::Bool, &[left, right]).attr(overflow))
}

impl Halves {
    /// The halves that `half` builds for 0, the low one, and for 1.
    pub fn from_fn(mut half: impl FnMut(u32) -> NodeId) -> Halves {
        Halves { low: half(0), high: half(1) }
    }

    /// The low half, then the high one.
    pub fn words(self) -> [NodeId; 2] {
        [self.low, self.high]
    }

    pub fn constant(graph: &mut Graph, bits: u128) -> Halves {
        Halves::from_fn(|half| graph.constant(Mode::I64, bits >> (64 * half)))
    }

    /// Extends a narrower integer.
    pub fn extend(graph: &mut Graph, extension: Conversion, value: NodeId) -> Halves {
        let low = graph.convert(extension, value, Mode::I64);
        let is_signed = extension == Conversion::SignExtend;
        Halves { low, high: if is_signed { graph.combine_with(Op::SAR, low, 63) } else { graph.integer(Mode::I64, 0) } }
    }

    pub fn from_vector(graph: &mut Graph, vector: NodeId) -> Halves {
        Halves::from_fn(|lane| {
            graph.build(NewNode::new(Op::EXTRACT, Mode::I64, &[vector]).attr(Attr::bits(lane.into())))
        })
    }

    /// An op that treats each half by itself.
    pub fn bitwise(self, graph: &mut Graph, op: Op, other: Halves) -> Halves {
        Halves { low: graph.combine(op, self.low, other.low), high: graph.combine(op, self.high, other.high) }
    }

    pub fn mux(graph: &mut Graph, condition: NodeId, if_true: Halves, if_false: Halves) -> Halves {
        let low = graph.mux(condition, if_true.low, if_false.low);
        Halves { low, high: graph.mux(condition, if_true.high, if_false.high) }
    }

    /// Add or Sub.
    pub fn with_carry(self, graph: &mut Graph, op: Op, other: Halves) -> Halves {
        let Halves { low, high } = self.bitwise(graph, op, other);
        let carries = graph.compare(Relation::BELOW, if op == Op::ADD { low } else { self.low }, other.low);
        let carry = graph.convert(Conversion::ZeroExtend, carries, Mode::I64);
        Halves { low, high: graph.combine(op, high, carry) }
    }

    pub fn negate(self, graph: &mut Graph) -> Halves {
        Halves::constant(graph, 0).with_carry(graph, Op::SUB, self)
    }

    pub fn multiply(self, graph: &mut Graph, other: Halves) -> Halves {
        let low = graph.combine(Op::MUL, self.low, other.low);
        let extends_sign = |value: Halves| graph.with_constant(value.high, Op::SAR) == Some((value.low, 63));
        if extends_sign(self) && extends_sign(other) {
            return Halves { low, high: graph.combine(Op::MUL_HIGH, self.low, other.low) };
        }
        let (carried, crossed) = (graph.combine(Op::UMUL_HIGH, self.low, other.low), self.cross_products(graph, other));
        Halves { low, high: graph.combine(Op::ADD, carried, crossed) }
    }

    fn cross_products(self, graph: &mut Graph, other: Halves) -> NodeId {
        let products = self.bitwise(graph, Op::MUL, Halves { low: other.high, high: other.low });
        graph.combine(Op::ADD, products.low, products.high)
    }

    /// Shl, Shr or Sar by a word, modulo 128.
    pub fn shift(self, graph: &mut Graph, op: Op, count: NodeId) -> Halves {
        // Bits leave the `giving` half and enter the `taking` one.
        let (giving, taking, along, against) = if op == Op::SHL {
            (self.low, self.high, Op::SHL, Op::SHR)
        } else {
            (self.high, self.low, Op::SHR, Op::SHL)
        };
        let arrange = |gave, took| {
            if op == Op::SHL { Halves { low: gave, high: took } } else { Halves { low: took, high: gave } }
        };
        let within = graph.combine_with(Op::AND, count, 63);
        let (gave, kept) = (graph.combine(op, giving, within), graph.combine(along, taking, within));
        // Two steps, since a word cannot be shifted by 64.
        let (first_step, rest) = (graph.combine_with(against, giving, 1), graph.combine_with(Op::XOR, within, 63));
        let crossing = graph.combine(against, first_step, rest);
        let took = graph.combine(Op::OR, kept, crossing);
        let filler = if op == Op::SAR { graph.combine_with(Op::SAR, giving, 63) } else { graph.integer(Mode::I64, 0) };
        let whole_word = graph.combine_with(Op::AND, count, 64);
        let is_far = test(graph, Relation::NOT_EQUAL, whole_word, 0);
        Halves::mux(graph, is_far, arrange(filler, gave), arrange(gave, took))
    }

    pub fn rotate_left(self, graph: &mut Graph, count: NodeId) -> Halves {
        let back = graph.apply(Op::NEG, count);
        let (up, down) = (self.shift(graph, Op::SHL, count), self.shift(graph, Op::SHR, back));
        up.bitwise(graph, Op::OR, down)
    }

    /// Clz, Ctz or Popcount.
    pub fn count(self, graph: &mut Graph, op: Op) -> Halves {
        let (first, second) = if op == Op::CLZ { (self.high, self.low) } else { (self.low, self.high) };
        let (in_first, in_second) = (graph.apply(op, first), graph.apply(op, second));
        let mut count = graph.combine(Op::ADD, in_first, in_second);
        if op != Op::POPCOUNT {
            let goes_on = test(graph, Relation::EQUAL, first, 0);
            count = graph.mux(goes_on, count, in_first);
        }
        Halves::extend(graph, Conversion::ZeroExtend, count)
    }

    pub fn compare(self, graph: &mut Graph, relation: Relation, other: Halves) -> NodeId {
        if relation.is_symmetric() {
            let difference = self.bitwise(graph, Op::XOR, other);
            let any = graph.combine(Op::OR, difference.low, difference.high);
            return test(graph, relation, any, 0);
        }
        let is_tie = graph.compare(Relation::EQUAL, self.high, other.high);
        let by_low = graph.compare(relation | Relation::UNSIGNED, self.low, other.low);
        let by_high = graph.compare(relation, self.high, other.high);
        graph.mux(is_tie, by_low, by_high)
    }

    pub fn overflows(self, graph: &mut Graph, overflow: Overflow, other: Halves) -> NodeId {
        match overflow {
            Overflow::UnsignedAdd => self.with_carry(graph, Op::ADD, other).compare(graph, Relation::BELOW, other),
            Overflow::UnsignedSub => self.compare(graph, Relation::BELOW, other),
            Overflow::SignedAdd | Overflow::SignedSub => {
                let adds = overflow == Overflow::SignedAdd;
                let result = self.with_carry(graph, if adds { Op::ADD } else { Op::SUB }, other);
                let changed = graph.combine(Op::XOR, self.high, result.high);
                let should_not = graph.combine(Op::XOR, other.high, if adds { result.high } else { self.high });
                let both = graph.combine(Op::AND, changed, should_not);
                test(graph, Relation::LESS, both, 0)
            }
            Overflow::UnsignedMul => self.product_overflows(graph, other),
            Overflow::SignedMul => self.signed_product_overflows(graph, other),
        }
    }

    fn product_overflows(self, graph: &mut Graph, other: Halves) -> NodeId {
        let [is_large, other_is_large] = [self, other].map(|value| test(graph, Relation::NOT_EQUAL, value.high, 0));
        let (carried, crossed) = (graph.combine(Op::UMUL_HIGH, self.low, other.low), self.cross_products(graph, other));
        let causes = [
            word_overflows(graph, Overflow::UnsignedMul, self.high, other.low),
            word_overflows(graph, Overflow::UnsignedMul, self.low, other.high),
            word_overflows(graph, Overflow::UnsignedAdd, carried, crossed),
        ];
        let both_large = graph.combine(Op::AND, is_large, other_is_large);
        causes.into_iter().fold(both_large, |any, cause| graph.combine(Op::OR, any, cause))
    }

    fn signed_product_overflows(self, graph: &mut Graph, other: Halves) -> NodeId {
        let [left, right] = [self, other].map(|value| {
            let (is_negative, negated) = (test(graph, Relation::LESS, value.high, 0), value.negate(graph));
            Halves::mux(graph, is_negative, negated, value)
        });
        let signs = graph.combine(Op::XOR, self.high, other.high);
        let is_negative = test(graph, Relation::LESS, signs, 0);
        let (lowest, highest) = (Halves::constant(graph, 1 << 127), Halves::constant(graph, u128::MAX >> 1));
        let limit = Halves::mux(graph, is_negative, lowest, highest);
        let exceeds = left.multiply(graph, right).compare(graph, Relation::ABOVE, limit);
        let wraps = left.product_overflows(graph, right);
        graph.combine(Op::OR, wraps, exceeds)
    }
}
