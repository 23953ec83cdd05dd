//! A function without loops as formulas: when it has undefined behaviour, which calls it makes and what it returns.
//!
//! Memory is an array of bytes, each with a bit for poison. A call may do anything. What it gives back, and whether it
//! comes back, is an unknown function of how many calls came before, and so the same for two functions that make the
//! same calls.

use super::{
    script::{Script, Term, all, any, bit_vector, number},
    values::{Value, bit, is_aligned, may_not_hold},
};
use crate::{
    analysis::alias::Address,
    ir::{Cfg, GraphView, Mode, NodeFlags, NodeId, NodeMap, Op, ParamFacts, State},
};

const MOST_NODES: usize = 1000;
const MOST_CALLS: usize = 100;
const MOST_COPIED_BYTES: u64 = 64;

const BYTES: &str = "(Array (_ BitVec 64) (_ BitVec 9))";
const COUNT: &str = "(_ BitVec 8)";

/// The error is why a function cannot be encoded.
pub type Encoded<T> = Result<T, String>;

/// Where the encoding has a choice, the source may do less than the IR allows, and the target more.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Source,
    Target,
}

/// A state of memory.
#[derive(Clone)]
pub struct Memory {
    pub bytes: Term,
    /// How many calls have been made.
    pub calls: Term,
    /// Whether all of them have come back.
    is_running: Term,
}

/// A call or a return, by which the rest of the program sees the function.
pub struct Exit {
    pub is_taken: Term,
    pub memory: Memory,
    /// The callee and its arguments, or the results.
    pub values: Vec<Value>,
}

#[derive(Default)]
pub struct Behaviour {
    pub params: Vec<Value>,
    /// Each is a way to undefined behaviour.
    pub faults: Vec<Term>,
    pub calls: Vec<Exit>,
    pub returns: Vec<Exit>,
}

pub struct Encoder<'a, 'w> {
    pub graph: &'a GraphView<'w>,
    pub script: &'a mut Script,
    pub role: Role,
    /// What the target has frozen, each with the value that it picked.
    pub picks: &'a mut Vec<(Value, Term)>,
    values: NodeMap<Option<Value>>,
    memories: NodeMap<Option<Memory>>,
    /// For blocks and edges.
    reached: NodeMap<Option<Term>>,
    behaviour: Behaviour,
}

/// The target must be encoded first, with the same `picks`.
pub fn encode(
    graph: &GraphView,
    script: &mut Script,
    role: Role,
    picks: &mut Vec<(Value, Term)>,
) -> Encoded<Behaviour> {
    let cfg = Cfg::new(graph);
    let live = graph.live_nodes(&cfg);
    let is_odd = |mode: Mode| mode.is_vector() || mode == Mode::F80;
    if cfg.indices().any(|block| cfg.is_header(block)) {
        return Err("it has a loop".into());
    } else if live.len() > MOST_NODES || live.iter().filter(|&&node| graph.op(node) == Op::CALL).count() > MOST_CALLS {
        return Err("it is too large".into());
    } else if live
        .iter()
        .map(|&it| graph.mode(it))
        .chain(graph.header().signature.params.iter().map(|it| it.mode))
        .any(is_odd)
    {
        return Err("it has vectors or x87 numbers".into());
    } else if graph.may_contain(Op::LOCAL) && live.iter().any(|&node| graph.op(node) == Op::LOCAL) {
        return Err("it has stack variables".into());
    }
    let (values, memories, reached, behaviour) = Default::default();
    let mut encoder = Encoder { graph, script, role, picks, values, memories, reached, behaviour };
    encoder.declare_params();
    for &block in cfg.blocks() {
        encoder.end_block(block)?;
    }
    live.into_iter().filter(|&node| graph.mode(node).is_data()).try_for_each(|node| encoder.value(node).map(drop))?;
    Ok(encoder.behaviour)
}

impl Encoder<'_, '_> {
    pub(super) fn unsupported(&self, node: NodeId) -> String {
        format!("it has the op {}", self.graph.info(node).name)
    }

    fn declare_params(&mut self) {
        for (index, param) in self.graph.header().signature.params.iter().enumerate() {
            let width = param.mode.bits();
            let bits = self.script.unknown(&format!("parameter {index}"), &[], &bit_vector(width));
            let is_poison = self.script.unknown(&format!("poison in parameter {index}"), &[], "Bool");
            let is_null =
                param.facts.contains(ParamFacts::NON_NULL).then(|| format!("(= {bits} {})", number(width, 0)));
            let poison = self.script.truth(any([is_poison].into_iter().chain(is_null)));
            self.behaviour.params.push(Value { poison, ..Value::plain(width, bits) });
        }
    }

    pub(super) fn value(&mut self, node: NodeId) -> Encoded<Value> {
        if let Some(known) = &self.values[node] {
            return Ok(known.clone());
        }
        let graph = self.graph;
        let mut value = match graph.op(node) {
            Op::PROJ => self.result(graph.producer(node), graph.proj_number(node) as usize - 1, graph.mode(node))?,
            Op::PHI => self.merge(node, Encoder::value, Encoder::choice)?,
            Op::LOAD => self.load(node)?,
            Op::CONFIRM if !graph.mode(node).is_float() => {
                let (value, bound) = (self.value(graph.operand(node, 0))?, self.value(graph.operand(node, 1))?);
                let memory = self.memory(graph.memory_at_end(graph.block(node)))?;
                self.fails_if(node, &memory, may_not_hold(graph.attr(node).relation(), &value, &bound))?;
                value
            }
            Op::DIV | Op::UDIV | Op::REM | Op::UREM => {
                let (a, b) = (self.value(graph.operand(node, 0))?, self.value(graph.operand(node, 1))?);
                let (value, fails) = self.division(node, &a, &b);
                match graph.memory(node).map(|memory| self.memory(memory)).transpose()? {
                    Some(memory) => self.fails_if(node, &memory, fails)?,
                    None => self.behaviour.faults.extend((self.role == Role::Target).then_some(fails)),
                }
                value
            }
            _ => self.pure(node)?,
        };
        if graph.state().contains(State::MODEB_LOWERED) && graph.op(node) != Op::CONST {
            value = self.frozen(&value);
        }
        Ok(self.values[node].insert(value).clone())
    }

    /// A parameter, or what a call gives.
    fn result(&mut self, tuple: NodeId, index: usize, mode: Mode) -> Encoded<Value> {
        match self.graph.op(tuple) {
            Op::START => Ok(self.behaviour.params[index].clone()),
            Op::CALL | Op::TAIL_CALL => {
                let calls = self.memory(self.graph.input(tuple, 0))?.calls;
                let bits = self.script.unknown(&format!("result {index}"), &[COUNT], &bit_vector(mode.bits()));
                let poison = self.script.unknown(&format!("poison in result {index}"), &[COUNT], "Bool");
                let value = Value::plain(mode.bits(), format!("({bits} {calls})"));
                Ok(self.named(Value { poison: format!("({poison} {calls})"), ..value }))
            }
            _ => Err(self.unsupported(tuple)),
        }
    }

    /// What a phi picks.
    fn merge<T>(
        &mut self,
        phi: NodeId,
        of: fn(&mut Self, NodeId) -> Encoded<T>,
        choose: fn(&mut Self, &str, &T, &T) -> T,
    ) -> Encoded<T> {
        let (graph, mut merged) = (self.graph, None);
        for (edge, input) in
            graph.inputs(graph.block(phi)).zip(graph.inputs(phi)).filter(|it| graph.op(it.0) != Op::BAD)
        {
            let (is_taken, value) = (self.reached(edge)?, of(self, input)?);
            merged = Some(match merged {
                Some(rest) => choose(self, &is_taken, &value, &rest),
                None => value,
            });
        }
        merged.ok_or_else(|| self.unsupported(phi))
    }

    fn reached(&mut self, node: NodeId) -> Encoded<Term> {
        if let Some(known) = &self.reached[node] {
            return Ok(known.clone());
        }
        let (graph, fork) = (self.graph, self.graph.producer(node));
        let condition = match graph.op(fork) {
            Op::BLOCK if node == graph.entry() => "true".into(),
            Op::BLOCK => any(graph.inputs(node).map(|edge| self.reached(edge)).collect::<Encoded<Vec<_>>>()?),
            Op::BAD => "false".into(),
            Op::JMP => self.reached(graph.block(node))?,
            Op::COND | Op::SWITCH => {
                let (Value { width, bits, .. }, edge) = (self.value(graph.operand(fork, 0))?, graph.proj_number(node));
                let is_in = |case: &firn_schema::Case| {
                    let [low, high] = [case.low, case.high].map(|bound| number(width, bound.into()));
                    format!("(and (bvule {low} {bits}) (bvule {bits} {high}))")
                };
                let is_chosen = match (graph.op(fork), edge) {
                    (Op::COND, _) => format!("(= {bits} #b{edge})"),
                    (_, 0) => {
                        format!("(not {})", any(graph.cases(fork).iter().filter(|it| it.successor != 0).map(is_in)))
                    }
                    _ => any(graph.cases(fork).iter().filter(|case| case.successor == edge).map(is_in)),
                };
                all([self.reached(graph.block(fork))?, is_chosen])
            }
            _ => return Err(self.unsupported(fork)),
        };
        Ok(self.reached[node].insert(self.script.truth(condition)).clone())
    }

    fn runs(&mut self, node: NodeId, memory: &Memory) -> Encoded<Term> {
        Ok(all([self.reached(self.graph.block(node))?, memory.is_running.clone()]))
    }

    fn fails_if(&mut self, node: NodeId, memory: &Memory, condition: Term) -> Encoded<()> {
        let fault = all([self.runs(node, memory)?, condition]);
        self.behaviour.faults.push(fault);
        Ok(())
    }

    fn end_block(&mut self, block: NodeId) -> Encoded<()> {
        let (graph, end) = (self.graph, self.graph.terminator(block));
        let memory = self.memory(graph.input(end, 0))?;
        match graph.op(end) {
            Op::JMP => Ok(()),
            Op::UNREACHABLE => self.fails_if(end, &memory, "true".into()),
            Op::COND | Op::SWITCH => {
                let selector = self.value(graph.operand(end, 0))?;
                self.fails_if(end, &memory, selector.is_unusable())
            }
            Op::RETURN => {
                let exit = self.exit(end, memory)?;
                self.behaviour.returns.push(exit);
                Ok(())
            }
            Op::TAIL_CALL => {
                let (memory, results) = (self.call(end, memory)?, graph.header().signature.results.iter().enumerate());
                let values = results.map(|(index, it)| self.result(end, index, it.mode)).collect::<Encoded<_>>()?;
                let is_taken = self.runs(end, &memory)?;
                self.behaviour.returns.push(Exit { is_taken, memory, values });
                Ok(())
            }
            _ => Err(self.unsupported(end)),
        }
    }

    fn exit(&mut self, node: NodeId, memory: Memory) -> Encoded<Exit> {
        let values = self.graph.operands(node).map(|operand| self.value(operand)).collect::<Encoded<_>>()?;
        Ok(Exit { is_taken: self.runs(node, &memory)?, memory, values })
    }

    fn call(&mut self, call: NodeId, memory: Memory) -> Encoded<Memory> {
        let exit = self.exit(call, memory.clone())?;
        self.behaviour.calls.push(exit);
        let (Memory { calls, is_running, .. }, script) = (memory, &mut *self.script);
        let (after, returns) =
            (script.unknown("memory after a call", &[COUNT], BYTES), script.unknown("returns", &[COUNT], "Bool"));
        Ok(Memory {
            bytes: script.define(BYTES, format!("({after} {calls})")),
            is_running: script.truth(format!("(and {is_running} ({returns} {calls}))")),
            calls: script.define(COUNT, format!("(bvadd {calls} #x01)")),
        })
    }

    fn memory(&mut self, state: NodeId) -> Encoded<Memory> {
        let (graph, effect) = (self.graph, self.graph.producer(state));
        if let Some(known) = &self.memories[effect] {
            return Ok(known.clone());
        }
        let memory = match graph.op(effect) {
            Op::START | Op::NO_MEM => Memory {
                bytes: self.script.unknown("memory", &[], BYTES),
                calls: "#x00".into(),
                is_running: "true".into(),
            },
            Op::PHI => self.merge(effect, Encoder::memory, |encoder, is_taken, one, other| {
                let mut part = |sort, part: fn(&Memory) -> &Term| {
                    encoder.script.define(sort, format!("(ite {is_taken} {} {})", part(one), part(other)))
                };
                Memory {
                    bytes: part(BYTES, |it| &it.bytes),
                    calls: part(COUNT, |it| &it.calls),
                    is_running: part("Bool", |it| &it.is_running),
                }
            })?,
            Op::CALL => {
                let before = self.memory(graph.input(effect, 0))?;
                self.call(effect, before)?
            }
            Op::STORE | Op::COPY_B | Op::FILL if graph.attr(effect).access().is_plain() => self.write(effect)?,
            _ => return Err(self.unsupported(effect)),
        };
        Ok(self.memories[effect].insert(memory).clone())
    }

    /// The address of each byte of an access, which fails unless all are valid. Only a call changes which are.
    fn access(&mut self, node: NodeId, operand: usize, memory: &Memory, size: u64) -> Encoded<Vec<Term>> {
        let (graph, pointer) = (self.graph, self.value(self.graph.operand(node, operand))?);
        let byte = |offset: u64| format!("(bvadd {} {})", pointer.bits, number(64, offset.into()));
        let bytes = Vec::from_iter((0..size).map(|offset| self.script.define(&bit_vector(64), byte(offset))));
        let Address { base, offset } = Address::of(graph, graph.operand(node, operand));
        let is_in_variable =
            u64::try_from(offset).is_ok_and(|start| start.saturating_add(size) <= base.valid_bytes(graph));
        let is_valid = self.script.unknown("valid", &[COUNT, &bit_vector(64)], "Bool");
        let validity =
            bytes.iter().filter(|_| !is_in_variable).map(|byte| format!("({is_valid} {} {byte})", memory.calls));
        let is_sound = all(validity.chain([is_aligned(&pointer.bits, graph.attr(node).access().align)]));
        let fails = format!("(or {} (= {} {}) (not {is_sound}))", pointer.is_unusable(), pointer.bits, number(64, 0));
        if graph.is_pinned(node) {
            self.fails_if(node, memory, fails)?;
        }
        Ok(bytes)
    }

    fn load(&mut self, load: NodeId) -> Encoded<Value> {
        let (graph, memory, mode) = (self.graph, self.memory(self.graph.input(load, 0))?, self.graph.mode(load));
        let cells = self.access(load, 0, &memory, mode.bytes().into())?.into_iter();
        let cells = Vec::from_iter(
            cells.map(|address| self.script.define(&bit_vector(9), format!("(select {} {address})", memory.bytes))),
        );
        let bits = cells
            .iter()
            .map(|cell| format!("((_ extract 7 0) {cell})"))
            .reduce(|low, high| format!("(concat {high} {low})"));
        let bits = self.script.define(&bit_vector(mode.bits()), bits.unwrap_or_default());
        let is_null =
            graph.flags(load).contains(NodeFlags::NON_NULL).then(|| format!("(= {bits} {})", number(mode.bits(), 0)));
        let poison = any(cells.iter().map(|cell| is_poison(cell)).chain(is_null));
        Ok(self.named(Value { poison, ..Value::plain(mode.bits(), bits) }))
    }

    fn write(&mut self, effect: NodeId) -> Encoded<Memory> {
        let (graph, memory) = (self.graph, self.memory(self.graph.input(effect, 0))?);
        let value = self.value(graph.operand(effect, 1))?;
        let size = if graph.op(effect) == Op::STORE { u64::from(value.width / 8) } else { graph.attr(effect).bits };
        if size > MOST_COPIED_BYTES {
            return Err("it copies or fills too many bytes".into());
        }
        let poison = bit(&if self.role == Role::Target { value.is_unusable() } else { value.poison.clone() });
        let byte =
            |index: u64| format!("(concat {poison} ((_ extract {} {}) {}))", 8 * index + 7, 8 * index, value.bits);
        let cells = match graph.op(effect) {
            Op::STORE => Vec::from_iter((0..size).map(byte)),
            Op::FILL => vec![byte(0); size as usize],
            _ => self
                .access(effect, 1, &memory, size)?
                .iter()
                .map(|from| format!("(select {} {from})", memory.bytes))
                .collect(),
        };
        let writes = self.access(effect, 0, &memory, size)?.into_iter().zip(cells);
        let bytes = writes.fold(memory.bytes, |bytes, (address, cell)| format!("(store {bytes} {address} {cell})"));
        Ok(Memory { bytes: self.script.define(BYTES, bytes), ..memory })
    }
}

fn is_poison(cell: &str) -> Term {
    format!("(= ((_ extract 8 8) {cell}) #b1)")
}

impl Exit {
    /// Whether `other` may stand in for it, as far as the byte at one address shows.
    pub fn allows(&self, other: &Exit, address: &str) -> Term {
        let [own, others] = [self, other].map(|exit| format!("(select {} {address})", exit.memory.bytes));
        let memory = format!("(or {} (= {own} {others}))", is_poison(&own));
        let values = self.values.iter().zip(&other.values).map(|(own, other)| own.allows(other));
        all(values.chain([(self.values.len() == other.values.len()).to_string(), self.coincides_with(other), memory]))
    }

    /// Whether `other` is taken, after as many calls.
    pub fn coincides_with(&self, other: &Exit) -> Term {
        format!("(and {} (= {} {}))", other.is_taken, self.memory.calls, other.memory.calls)
    }
}
