//! The meaning of the pure ops: bits, a mask of undefined bits, and whether all is poison.

use super::{
    encoder::{Encoded, Encoder, Role},
    script::{Term, any, bit_vector, number},
};
use crate::ir::{
    Conversion, Mode, NodeFlags, NodeId, Op, OpFlags, Overflow, Relation, SymbolKind, SymbolicKind, text::mnemonic,
};

#[derive(Clone)]
pub struct Value {
    pub width: u32,
    /// Zero where they are undefined.
    pub bits: Term,
    pub undefined: Term,
    pub poison: Term,
}

impl Value {
    pub fn plain(width: u32, bits: Term) -> Value {
        Value { width, bits, undefined: number(width, 0), poison: "false".into() }
    }

    pub fn is_partial(&self) -> Term {
        format!("(distinct {} {})", self.undefined, number(self.width, 0))
    }

    /// The least and the greatest number that it may be, without sign and with.
    fn ends(&self) -> [Value; 4] {
        let sign: u128 = 1 << (self.width - 1);
        [0, sign | (sign - 1), sign, sign - 1].map(|filling| {
            let filled = format!("(bvor {} (bvand {} {}))", self.bits, self.undefined, number(self.width, filling));
            Value::plain(self.width, filled)
        })
    }

    /// Whether it is undefined behaviour to branch on it, or to take it for an address.
    pub fn is_unusable(&self) -> Term {
        format!("(or {} {})", self.poison, self.is_partial())
    }

    /// Whether a program that computes this may compute `other` instead.
    pub fn allows(&self, other: &Value) -> Term {
        if self.width != other.width {
            return "false".into();
        }
        let differs = format!(
            "(bvand (bvor (bvxor {} {}) {}) (bvnot {}))",
            self.bits, other.bits, other.undefined, self.undefined
        );
        format!("(or {} (and (not {}) (= {differs} {})))", self.poison, other.poison, number(self.width, 0))
    }
}

/// The parts of a result, as expressions.
struct Computed {
    bits: Term,
    /// `None` if one undefined bit of an operand makes all undefined.
    undefined: Option<Term>,
    /// The ways to get poison of operands that are none.
    broken: Vec<Term>,
}

impl Encoder<'_, '_> {
    pub(super) fn pure(&mut self, node: NodeId) -> Encoded<Value> {
        let (graph, op, width) = (self.graph, self.graph.op(node), self.graph.mode(node).bits());
        let operands = graph.operands(node).map(|operand| self.value(operand)).collect::<Encoded<Vec<_>>>()?;
        let mut computed = match (op, operands.as_slice()) {
            (Op::CONST, _) => return Ok(Value::plain(width, number(width, graph.constant_bits(node).unwrap_or(0)))),
            (Op::UNDEF, _) => return Ok(Value { undefined: ones(width), ..Value::plain(width, number(width, 0)) }),
            (Op::BAD, _) => return Ok(Value { poison: "true".into(), ..Value::plain(width, number(width, 0)) }),
            (Op::SYM_CONST, _) => return Ok(self.symbolic(node)),
            (Op::FREEZE, [value]) => return Ok(self.frozen(value)),
            (Op::MUX, [condition, if_true, if_false]) => return Ok(self.mux(condition, if_true, if_false)),
            (Op::CONV, [value]) if let Some(computed) = self.conversion(node, value) => computed,
            (Op::OFFSET | Op::SEL, [base, rest @ ..]) => self.offset(node, base, rest.first())?,
            (_, [_, ..]) if graph.mode(graph.operand(node, 0)).is_float() || graph.mode(node).is_float() => {
                self.floating_point(node, &operands)?
            }
            (Op::CMP, [a, b]) => comparison(graph.attr(node).relation(), a, b),
            (Op::OVERFLOWS, [a, b]) => {
                let bits = bit(&overflows(Overflow::from_number(graph.attr(node).bits), a.width, &a.bits, &b.bits));
                Computed { bits, undefined: None, broken: Vec::new() }
            }
            (_, [a @ b] | [a, b]) => {
                let computed = self.arithmetic(node, a, b).ok_or_else(|| self.unsupported(node))?;
                return Ok(self.finish(width, computed, &operands));
            }
            _ => return Err(self.unsupported(node)),
        };
        // The target's undefined bits may be such as break a promise.
        let may_break = self.role == Role::Target && !graph.flags(node).is_empty();
        computed.broken.extend(operands.iter().filter(|_| may_break).map(Value::is_partial));
        Ok(self.finish(width, computed, &operands))
    }

    /// Undefined bits break a promise if they do so at one of the ends of their ranges, with or without sign.
    fn arithmetic(&self, node: NodeId, a: &Value, b: &Value) -> Option<Computed> {
        let compute = |a: &Value, b: &Value| integer(self.graph.op(node), self.graph.flags(node), a, b);
        let mut computed = compute(a, b)?;
        if self.graph.may_contain(Op::UNDEF) && !computed.broken.is_empty() {
            for a in a.ends() {
                computed.broken.extend(b.ends().iter().filter_map(|b| compute(&a, b)).flat_map(|it| it.broken));
            }
        }
        Some(computed)
    }

    fn finish(&mut self, width: u32, Computed { bits, undefined, broken }: Computed, operands: &[Value]) -> Value {
        let is_partial = self.script.truth(any(operands.iter().map(Value::is_partial)));
        let poison = any(operands.iter().map(|it| it.poison.clone()).chain(broken));
        let undefined = undefined.unwrap_or(format!("(ite {is_partial} {} {})", ones(width), number(width, 0)));
        self.named(Value { width, bits, undefined, poison })
    }

    pub(super) fn named(&mut self, Value { width, bits, undefined, poison }: Value) -> Value {
        let undefined = self.script.define(&bit_vector(width), undefined);
        let bits = self.script.define(&bit_vector(width), format!("(bvand {bits} (bvnot {undefined}))"));
        Value { width, bits, undefined, poison: self.script.truth(poison) }
    }

    pub(super) fn choice(&mut self, condition: &str, if_true: &Value, if_false: &Value) -> Value {
        let part = |part: fn(&Value) -> &Term| format!("(ite {condition} {} {})", part(if_true), part(if_false));
        let (bits, undefined, poison) = (part(|it| &it.bits), part(|it| &it.undefined), part(|it| &it.poison));
        self.named(Value { width: if_true.width, bits, undefined, poison })
    }

    fn mux(&mut self, condition: &Value, if_true: &Value, if_false: &Value) -> Value {
        let mut value = self.choice(&format!("(= {} #b1)", condition.bits), if_true, if_false);
        let is_open = condition.is_partial();
        let differing =
            format!("(bvor {} {} (bvxor {} {}))", if_true.undefined, if_false.undefined, if_true.bits, if_false.bits);
        value.undefined = format!("(ite {is_open} {differing} {})", value.undefined);
        value.poison = format!(
            "(or {} {} (and {is_open} (or {} {})))",
            value.poison, condition.poison, if_true.poison, if_false.poison
        );
        self.named(value)
    }

    /// The target may pick any value. The source needs only one that works, and tries what the target picked for the
    /// same bits. So the query needs no quantifier.
    pub(super) fn frozen(&mut self, value: &Value) -> Value {
        let (sort, width) = (bit_vector(value.width), value.width);
        let picked = match self.role {
            Role::Target => {
                let picked = self.script.fresh(&sort);
                self.picks.push((value.clone(), picked.clone()));
                picked
            }
            Role::Source => {
                self.picks.iter().filter(|it| it.0.width == width).fold(value.bits.clone(), |rest, (other, picked)| {
                    format!("(ite (and {} (= {} {})) {picked} {rest})", other.is_unusable(), other.bits, value.bits)
                })
            }
        };
        let picked = self.script.define(&sort, picked);
        let bits =
            format!("(ite {} {picked} (bvor {} (bvand {picked} {})))", value.poison, value.bits, value.undefined);
        Value::plain(width, self.script.define(&sort, bits))
    }

    fn symbolic(&mut self, node: NodeId) -> Value {
        let (graph, attr, width) = (self.graph, self.graph.attr(node), self.graph.mode(node).bits());
        let Some(slot) = attr.symbol.filter(|_| attr.extra == SymbolicKind::Address as u32) else {
            return Value::plain(width, number(width, u128::from(attr.bits) & graph.mode(node).mask()));
        };
        let (address, facts) =
            (self.script.unknown(&format!("@{}", graph.symbol_name(slot)), &[], &bit_vector(64)), graph.symbol(slot));
        if facts.traits.linkage != firn_schema::Linkage::ExternWeak {
            self.script.assume(&format!("(distinct {address} {})", number(64, 0)));
        }
        if let SymbolKind::Variable { .. } = facts.kind {
            self.script.assume(&is_aligned(&address, facts.traits.align));
        }
        Value::plain(
            64,
            self.script.define(&bit_vector(64), format!("(bvadd {address} {})", number(64, attr.bits.into()))),
        )
    }

    /// Which object an address is in is unknown, but the same on both sides.
    fn offset(&mut self, node: NodeId, base: &Value, index: Option<&Value>) -> Encoded<Computed> {
        let (graph, constant) = (self.graph, number(64, self.graph.attr(node).bits.into()));
        let distance = match (graph.op(node), index) {
            (Op::SEL, _) if graph.attr(node).bit_field().is_some() => return Err("it has a bit-field".into()),
            (Op::SEL, Some(index)) => format!("(bvmul {} {constant})", index.bits),
            (_, index) => index.map_or(constant, |index| index.bits.clone()),
        };
        let (sum, mut broken) =
            (self.script.define(&bit_vector(64), format!("(bvadd {} {distance})", base.bits)), Vec::new());
        if graph.flags(node).contains(NodeFlags::IN_BOUNDS) {
            let object = self.script.unknown("object", &[&bit_vector(64)], &bit_vector(16));
            broken.push(format!("(distinct ({object} {}) ({object} {sum}))", base.bits));
        }
        if graph.flags(node).contains(NodeFlags::NO_UNSIGNED_WRAP) {
            broken.push(format!("(bvult {sum} {})", base.bits));
        }
        Ok(Computed { bits: sum, undefined: None, broken })
    }

    /// `None` for one that rounds.
    fn conversion(&self, node: NodeId, value: &Value) -> Option<Computed> {
        let (graph, width) = (self.graph, self.graph.mode(node).bits());
        let operator = match graph.attr(node).conversion() {
            Conversion::Truncate | Conversion::Bitcast => format!("(_ extract {} 0)", width - 1),
            Conversion::ZeroExtend => format!("(_ zero_extend {})", width - value.width),
            Conversion::SignExtend => format!("(_ sign_extend {})", width - value.width),
            _ => return None,
        };
        let bits = format!("({operator} {})", value.bits);
        let promises = [(NodeFlags::NO_UNSIGNED_WRAP, "zero_extend"), (NodeFlags::NO_SIGNED_WRAP, "sign_extend")];
        let promises = promises.into_iter().filter(|it| width < value.width && graph.flags(node).contains(it.0));
        let broken = promises
            .map(|(_, extend)| format!("(distinct ((_ {extend} {}) {bits}) {})", value.width - width, value.bits));
        Some(Computed { broken: broken.collect(), undefined: Some(format!("({operator} {})", value.undefined)), bits })
    }

    /// Each op is an unknown function, so only what keeps the operations is proved.
    fn floating_point(&mut self, node: NodeId, operands: &[Value]) -> Encoded<Computed> {
        let graph = self.graph;
        if graph.flags(node).intersects(NodeFlags::REASSOCIATE | NodeFlags::RECIPROCAL | NodeFlags::NO_SIGNED_ZEROS) {
            return Err("it uses fast math".into());
        }
        let mut arguments = Vec::from_iter(operands.iter().map(|it| it.bits.clone())).join(" ");
        if let ([a, b], true) = (operands, graph.has(node, OpFlags::COMMUTATIVE)) {
            arguments = format!("(ite (bvult {0} {1}) {0} {1}) (ite (bvult {0} {1}) {1} {0})", a.bits, b.bits);
        }
        let sorts = Vec::from_iter(operands.iter().map(|it| bit_vector(it.width)));
        let sorts = Vec::from_iter(sorts.iter().map(String::as_str));
        let modes = [graph.operand(node, 0), node].map(|it| Mode::name(graph.mode(it)));
        let key = format!("{:?} {} {modes:?}", graph.op(node), graph.attr(node).bits);
        let function = self.script.unknown(&key, &sorts, &bit_vector(graph.mode(node).bits()));
        let is_partial = graph.op(node) == Op::CONV && !graph.mode(node).is_float() || !graph.flags(node).is_empty();
        let broken =
            is_partial.then(|| self.script.unknown(&format!("{key} {}", mnemonic(graph, node)), &sorts, "Bool"));
        let broken = Vec::from_iter(broken.map(|test| format!("({test} {arguments})")));
        Ok(Computed { bits: format!("({function} {arguments})"), undefined: None, broken })
    }

    /// The result of a division, and whether it fails.
    pub(super) fn division(&mut self, node: NodeId, a: &Value, b: &Value) -> (Value, Term) {
        let (op, width, zero) = (self.graph.op(node), a.width, number(a.width, 0));
        let has_sign = matches!(op, Op::DIV | Op::REM);
        let [quotient, rest] = if has_sign { ["bvsdiv", "bvsrem"] } else { ["bvudiv", "bvurem"] }
            .map(|it| format!("({it} {} {})", a.bits, b.bits));
        let may_be_lowest = a.allows(&Value::plain(width, number(width, 1 << (width - 1))));
        let overflows = has_sign.then(|| format!("(and (= {} {}) {may_be_lowest})", b.bits, ones(width)));
        let fails = any([b.is_unusable(), format!("(= {} {zero})", b.bits)].into_iter().chain(overflows));
        let broken = Vec::from_iter(
            self.graph.flags(node).contains(NodeFlags::EXACT).then(|| format!("(distinct {rest} {zero})")),
        );
        let bits = if matches!(op, Op::DIV | Op::UDIV) { quotient } else { rest };
        (self.finish(width, Computed { bits, undefined: None, broken }, &[a.clone(), b.clone()]), fails)
    }
}

/// An op with one operand gets it as both `a` and `b`.
fn integer(op: Op, flags: NodeFlags, a: &Value, b: &Value) -> Option<Computed> {
    let (width, x, y) = (a.width, &a.bits, &b.bits);
    let (zero, either) = (number(width, 0), format!("(bvor {} {})", a.undefined, b.undefined));
    let bit_at = |index: u32| format!("((_ extract {index} {index}) {x})");
    // The count for each bit in turn, of which the last that is set wins.
    let count = |bits: &mut dyn Iterator<Item = (u32, u32)>| {
        let pick = |rest, (index, count): (u32, u32)| {
            format!("(ite (= {} #b1) {} {rest})", bit_at(index), number(width, count.into()))
        };
        bits.fold(number(width, width.into()), pick)
    };
    let high_half = |extend| {
        format!("((_ extract {} {width}) (bvmul ((_ {extend} {width}) {x}) ((_ {extend} {width}) {y})))", 2 * width - 1)
    };
    let on = |x: &str| -> Option<Term> {
        let turn = format!("(bvurem {y} {})", number(width, width.into()));
        Some(match op {
            Op::SHL => format!("(bvshl {x} {y})"),
            Op::SHR => format!("(bvlshr {x} {y})"),
            Op::SAR => format!("(bvashr {x} {y})"),
            Op::ROTL => {
                format!("(bvor (bvshl {x} {turn}) (bvlshr {x} (bvsub {} {turn})))", number(width, width.into()))
            }
            Op::BSWAP => (0..width / 8)
                .map(|it| format!("((_ extract {} {}) {x})", 8 * it + 7, 8 * it))
                .reduce(|high, low| format!("(concat {high} {low})"))?,
            _ => return None,
        })
    };
    let [most_x, most_y] = [a, b].map(|it| format!("(bvor {} {})", it.bits, it.undefined));
    let carries = |least: Term, most: Term| Some(format!("(bvor {either} (bvxor {least} {most}))"));
    let (bits, undefined) = match op {
        Op::ADD => {
            (format!("(bvadd {x} {y})"), carries(format!("(bvadd {x} {y})"), format!("(bvadd {most_x} {most_y})")))
        }
        Op::SUB => {
            (format!("(bvsub {x} {y})"), carries(format!("(bvsub {x} {most_y})"), format!("(bvsub {most_x} {y})")))
        }
        Op::NEG => (format!("(bvneg {x})"), carries(format!("(bvneg {most_x})"), format!("(bvneg {x})"))),
        Op::MUL => (format!("(bvmul {x} {y})"), Some(format!("(bvor {either} (bvneg {either}))"))),
        Op::AND => (format!("(bvand {x} {y})"), Some(format!("(bvand {either} {most_x} {most_y})"))),
        Op::OR => (format!("(bvor {x} {y})"), Some(format!("(bvand {either} (bvnot {x}) (bvnot {y}))"))),
        Op::XOR => (format!("(bvxor {x} {y})"), Some(either)),
        Op::NOT => (format!("(bvnot {x})"), Some(either)),
        Op::MUL_HIGH => (high_half("sign_extend"), None),
        Op::UMUL_HIGH => (high_half("zero_extend"), None),
        Op::CLZ => (count(&mut (0..width).map(|index| (index, width - 1 - index))), None),
        Op::CTZ => (count(&mut (0..width).rev().map(|index| (index, index))), None),
        Op::POPCOUNT => {
            let terms = (0..width).map(|index| format!("((_ zero_extend {}) {})", width - 1, bit_at(index)));
            (format!("(bvadd {zero} {})", Vec::from_iter(terms).join(" ")), None)
        }
        Op::BSWAP => (on(x)?, on(&a.undefined)),
        _ => (on(x)?, Some(format!("(ite {} {} {})", b.is_partial(), ones(width), on(&a.undefined)?))),
    };
    let mut broken = Vec::new();
    let mut promise = |flag, is_broken: Term| broken.extend(flags.contains(flag).then_some(is_broken));
    let mut never_wraps = |with_sign, without_sign, x: &str| {
        promise(NodeFlags::NO_SIGNED_WRAP, overflows(with_sign, width, x, y));
        promise(NodeFlags::NO_UNSIGNED_WRAP, overflows(without_sign, width, x, y));
    };
    match op {
        Op::ADD => never_wraps(Overflow::SignedAdd, Overflow::UnsignedAdd, x),
        Op::SUB => never_wraps(Overflow::SignedSub, Overflow::UnsignedSub, x),
        Op::NEG => never_wraps(Overflow::SignedSub, Overflow::UnsignedSub, &zero),
        Op::MUL => never_wraps(Overflow::SignedMul, Overflow::UnsignedMul, x),
        Op::OR => promise(NodeFlags::DISJOINT, format!("(distinct (bvand {x} {y}) {zero})")),
        Op::CLZ | Op::CTZ => promise(NodeFlags::NON_ZERO, format!("(= {x} {zero})")),
        Op::SHR | Op::SAR => promise(NodeFlags::EXACT, format!("(distinct (bvshl {bits} {y}) {x})")),
        Op::SHL => {
            promise(NodeFlags::NO_SIGNED_WRAP, format!("(distinct (bvashr {bits} {y}) {x})"));
            promise(NodeFlags::NO_UNSIGNED_WRAP, format!("(distinct (bvlshr {bits} {y}) {x})"));
        }
        _ => {}
    }
    if matches!(op, Op::SHL | Op::SHR | Op::SAR) {
        broken.push(format!("(bvuge {y} {})", number(width, width.into())));
    }
    Some(Computed { bits, undefined, broken })
}

fn overflows(operation: Overflow, width: u32, a: &str, b: &str) -> Term {
    use Overflow::*;
    let (operator, more) = match operation {
        SignedAdd | UnsignedAdd => ("bvadd", 1),
        SignedSub | UnsignedSub => ("bvsub", 1),
        SignedMul | UnsignedMul => ("bvmul", width),
    };
    let extend = if matches!(operation, SignedAdd | SignedSub | SignedMul) { "sign_extend" } else { "zero_extend" };
    let extend = format!("(_ {extend} {more})");
    format!("(distinct ({operator} ({extend} {a}) ({extend} {b})) ({extend} ({operator} {a} {b})))")
}

/// The result is undefined if the undefined bits allow outcomes both in the relation and outside it.
fn comparison(relation: Relation, a: &Value, b: &Value) -> Computed {
    // With the sign bit flipped, signed numbers are in the order of unsigned ones.
    let flip = number(a.width, u128::from(!relation.is_unsigned()) << (a.width - 1));
    let least = |value: &Value| format!("(bvand (bvxor {} {flip}) (bvnot {}))", value.bits, value.undefined);
    let most = |value: &Value| format!("(bvor (bvxor {} {flip}) {})", value.bits, value.undefined);
    let known = format!("(bvnot (bvor {} {}))", a.undefined, b.undefined);
    let possible = [
        (Relation::LESS, format!("(bvult {} {})", least(a), most(b))),
        (Relation::GREATER, format!("(bvugt {} {})", most(a), least(b))),
        (Relation::EQUAL, format!("(= (bvand {} {known}) (bvand {} {known}))", a.bits, b.bits)),
    ];
    let may = |hold| any(possible.iter().filter(|it| relation.contains(it.0) == hold).map(|it| it.1.clone()));
    let is_open = format!("(and (or {} {}) {} {})", a.is_partial(), b.is_partial(), may(true), may(false));
    Computed { bits: bit(&holds(relation, a, b)), undefined: Some(bit(&is_open)), broken: Vec::new() }
}

/// Whether poison or undefined bits allow two values not to stand in a relation.
pub fn may_not_hold(relation: Relation, a: &Value, b: &Value) -> Term {
    let is_open = comparison(relation, a, b).undefined.map(|bit| format!("(= {bit} #b1)"));
    any([a.poison.clone(), b.poison.clone(), format!("(not {})", holds(relation, a, b))].into_iter().chain(is_open))
}

fn holds(relation: Relation, a: &Value, b: &Value) -> Term {
    let [less, greater] = if relation.is_unsigned() { ["bvult", "bvugt"] } else { ["bvslt", "bvsgt"] };
    let outcomes = [(Relation::LESS, less), (Relation::EQUAL, "="), (Relation::GREATER, greater)];
    match relation.outcomes() {
        Relation::NOT_EQUAL => format!("(distinct {} {})", a.bits, b.bits),
        _ => any(outcomes
            .iter()
            .filter(|it| relation.contains(it.0))
            .map(|it| format!("({} {} {})", it.1, a.bits, b.bits))),
    }
}

pub fn is_aligned(address: &str, align: u32) -> Term {
    format!("(= (bvand {address} {}) {})", number(64, u128::from(align.max(1)) - 1), number(64, 0))
}

pub fn bit(truth: &str) -> Term {
    format!("(ite {truth} #b1 #b0)")
}

fn ones(width: u32) -> Term {
    number(width, u128::MAX >> (128 - width))
}
