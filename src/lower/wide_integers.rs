//! Splits each 128-bit integer into two 64-bit words: in arithmetic, in memory and across calls.

use bevy_ecs::system::Res;

use super::{
    halves::{Halves, to_vector},
    lowered,
};
use crate::ir::{
    Attr, Cfg, Conversion, Detail, Graph, Mode, NodeId, NodeMap, Op, Ordering, Overflow, Param, Pass, Passing,
    Signature, State, system,
};

/// Runs once switches, divisions and float conversions of 128 bits are gone.
pub const LOWER_WIDE_INTEGERS: Pass =
    Pass::new("lower-wide-integers", "Splits 128-bit integers into pairs of words", || system(lower))
        .required()
        .requires(State::CONSISTENT_DOMINANCE)
        .only_if(|graph| {
            graph.may_contain_mode(Mode::I128)
                || is_wide(&graph.header().signature)
                || graph.details().any(|detail| matches!(detail, Detail::Signature(signature) if is_wide(signature)))
        });

/// The memory order that libatomic knows as sequentially consistent.
const SEQUENTIAL: i64 = 5;

fn is_wide(signature: &Signature) -> bool {
    signature.params.iter().chain(&signature.results).any(|param| param.mode == Mode::I128)
}

fn split_signature(signature: &Signature) -> Signature {
    let split = |params: &[Param], passing| {
        let word = Param::plain(Mode::I64);
        let halves = [Param { passing, ..word }, word];
        params.iter().flat_map(|&param| if param.mode == Mode::I128 { halves.to_vec() } else { vec![param] }).collect()
    };
    let (params, results) = (split(&signature.params, Passing::LowHalf), split(&signature.results, Passing::Plain));
    Signature { params, results, ..*signature }
}

fn lower(mut graph: Graph, cfg: Res<Cfg>) {
    let live = graph.live_nodes_dropping_phis(&cfg);
    graph.requires(lowered("wide-integer"));
    let mut splitter = Splitter { graph: &mut graph, halves: NodeMap::default(), stale_projs: Vec::new() };
    for &node in &live {
        splitter.graph.move_to(node);
        if splitter.visit(node).is_none() {
            let name = splitter.graph.info(node).name;
            return graph.fail(format!("{name} cannot take or give a 128-bit integer"));
        }
    }
    live.iter().for_each(|&node| splitter.fill_phi(node));
    for proj in splitter.stale_projs {
        let nothing = graph.bad(Mode::I64);
        graph.replace(proj, nothing);
    }
    graph.live_nodes_dropping_phis(&cfg);
    graph.header_mut().signature = split_signature(&graph.header().signature);
}

struct Splitter<'a, 'w> {
    graph: &'a mut Graph<'w>,
    halves: NodeMap<Option<Halves>>,
    /// Wide Projs whose numbers now belong to others.
    stale_projs: Vec<NodeId>,
}

impl Splitter<'_, '_> {
    fn is_wide(&self, node: NodeId) -> bool {
        self.graph.mode(node) == Mode::I128
    }

    fn operand(&self, node: NodeId, index: usize) -> Option<Halves> {
        self.halves[self.graph.operand(node, index)]
    }

    /// Gives nothing for a node that cannot be split.
    fn visit(&mut self, node: NodeId) -> Option<()> {
        match self.graph.op(node) {
            Op::START => self.split_results(node, &self.graph.header().signature.params.clone()),
            Op::CALL | Op::TAIL_CALL => self.split_call(node),
            Op::RETURN | Op::END | Op::KEEP => self.split_inputs(node),
            Op::ORDERED_LOAD => self.split_ordered_load(node),
            _ if self.halves[node].is_some() => {}
            _ if self.is_wide(node) => self.halves[node] = Some(self.split_value(node)?),
            _ if self.graph.inputs(node).any(|input| self.is_wide(input)) => {
                let lowered = self.split_user(node)?;
                self.graph.replace(node, lowered);
            }
            _ => {}
        }
        Some(())
    }

    fn split_call(&mut self, call: NodeId) {
        if !is_wide(self.graph.signature_of(call)) {
            return;
        }
        let signature = self.graph.signature_of(call).clone();
        self.split_inputs(call);
        self.split_results(call, &signature.results);
        let detail = Some(self.graph.intern(Detail::Signature(split_signature(&signature))));
        self.graph.set_attr(call, Attr { detail, ..self.graph.attr(call) });
    }

    fn split_inputs(&mut self, node: NodeId) {
        let inputs = self.graph.input_list(node);
        if !inputs.iter().any(|&input| self.is_wide(input)) {
            return;
        }
        self.graph.retain_inputs(node, |_| false);
        for input in inputs {
            match self.halves[input] {
                Some(halves) => halves.words().into_iter().for_each(|word| self.graph.push_input(node, word)),
                None => self.graph.push_input(node, input),
            }
        }
    }

    /// Renumbers the Projs of a tuple whose results, after memory, are these.
    fn split_results(&mut self, tuple: NodeId, results: &[Param]) {
        let mut numbers = vec![0, 1];
        for (index, result) in results.iter().enumerate() {
            numbers.push(numbers[index + 1] + if result.mode == Mode::I128 { 2 } else { 1 });
        }
        for proj in self.graph.projs(tuple).collect::<Vec<_>>() {
            let number = numbers[self.graph.proj_number(proj) as usize];
            if self.is_wide(proj) {
                self.graph.move_to(proj);
                self.halves[proj] = Some(Halves::from_fn(|half| self.graph.new_proj(tuple, number + half, Mode::I64)));
                self.stale_projs.push(proj);
            } else {
                self.graph.set_attr(proj, Attr::bits(number.into()));
            }
        }
    }

    fn split_ordered_load(&mut self, load: NodeId) {
        let Some(value) = self.graph.find_proj(load, 1).filter(|&value| self.is_wide(value)) else { return };
        let (memory, halves) = self.load(load);
        self.halves[value] = Some(halves);
        if let Some(old) = self.graph.find_proj(load, 0) {
            self.graph.replace(old, memory);
        }
    }

    fn load(&mut self, load: NodeId) -> (NodeId, Halves) {
        let graph = &mut *self.graph;
        let (mut memory, address, access) = (graph.input(load, 0), graph.operand(load, 0), graph.attr(load).access());
        if access.ordering != Ordering::NotAtomic {
            let order = graph.integer(Mode::I32, SEQUENTIAL);
            let call = graph.call_runtime(memory, "__atomic_load_16", &[address, order], &[Mode::I64; 2]);
            let memory = graph.new_proj(call, 0, Mode::Memory);
            return (memory, Halves::from_fn(|half| graph.new_proj(call, 1 + half, Mode::I64)));
        }
        let halves = Halves::from_fn(|half| {
            let address = graph.offset(address, (8 * half).into());
            let word;
            (memory, word) = graph.load(memory, address, Mode::I64, access.at_offset((8 * half).into()));
            word
        });
        (memory, halves)
    }

    fn store(&mut self, store: NodeId, value: Halves) -> NodeId {
        let graph = &mut *self.graph;
        let (memory, address, access) = (graph.input(store, 0), graph.operand(store, 0), graph.attr(store).access());
        if access.ordering != Ordering::NotAtomic {
            let order = graph.integer(Mode::I32, SEQUENTIAL);
            let call = graph.call_runtime(memory, "__atomic_store_16", &[address, value.low, value.high, order], &[]);
            return graph.new_proj(call, 0, Mode::Memory);
        }
        let memory = graph.store(memory, address, value.low, access);
        let address = graph.offset(address, 8);
        graph.store(memory, address, value.high, access.at_offset(8))
    }

    /// The halves of a node whose result is wide.
    fn split_value(&mut self, node: NodeId) -> Option<Halves> {
        let op = self.graph.op(node);
        Some(match op {
            Op::CONST => Halves::constant(self.graph, self.graph.constant_bits(node)?),
            Op::UNDEF | Op::BAD => Halves::from_fn(|_| self.graph.undef(Mode::I64)),
            Op::PHI => Halves::from_fn(|_| self.graph.phi(self.graph.block(node), Mode::I64, &[])),
            Op::LOAD => self.load(node).1,
            Op::CONV => match (self.graph.attr(node).conversion(), self.graph.operand(node, 0)) {
                (Conversion::Bitcast, value) => {
                    let vector = self.graph.convert(Conversion::Bitcast, value, Mode::I64x2);
                    Halves::from_vector(self.graph, vector)
                }
                (extension, value) => Halves::extend(self.graph, extension, value),
            },
            Op::MUX => {
                let (if_true, if_false) = (self.operand(node, 1)?, self.operand(node, 2)?);
                Halves::mux(self.graph, self.graph.operand(node, 0), if_true, if_false)
            }
            _ if self.graph.input_count(node) == 1 => self.split_unary(op, self.operand(node, 0)?)?,
            _ if self.graph.operands(node).len() == 2 => {
                self.split_binary(op, self.operand(node, 0)?, self.operand(node, 1)?)?
            }
            _ => return None,
        })
    }

    fn split_unary(&mut self, op: Op, value: Halves) -> Option<Halves> {
        let graph = &mut *self.graph;
        Some(match op {
            Op::NEG => value.negate(graph),
            Op::NOT | Op::FREEZE => Halves { low: graph.apply(op, value.low), high: graph.apply(op, value.high) },
            Op::BSWAP => Halves { low: graph.apply(op, value.high), high: graph.apply(op, value.low) },
            Op::CLZ | Op::CTZ | Op::POPCOUNT => value.count(graph, op),
            _ => return None,
        })
    }

    fn split_binary(&mut self, op: Op, left: Halves, right: Halves) -> Option<Halves> {
        let graph = &mut *self.graph;
        Some(match op {
            Op::ADD | Op::SUB => left.with_carry(graph, op, right),
            Op::MUL => left.multiply(graph, right),
            Op::AND | Op::OR | Op::XOR => left.bitwise(graph, op, right),
            Op::SHL | Op::SHR | Op::SAR => left.shift(graph, op, right.low),
            Op::ROTL => left.rotate_left(graph, right.low),
            Op::CONFIRM => left,
            _ => return None,
        })
    }

    /// The replacement for a node that takes a wide value and yields something else.
    fn split_user(&mut self, node: NodeId) -> Option<NodeId> {
        let (attr, mode) = (self.graph.attr(node), self.graph.mode(node));
        Some(match self.graph.op(node) {
            Op::STORE => self.store(node, self.operand(node, 1)?),
            Op::CMP => {
                let (left, right) = (self.operand(node, 0)?, self.operand(node, 1)?);
                left.compare(self.graph, attr.relation(), right)
            }
            Op::OVERFLOWS => {
                let (left, right) = (self.operand(node, 0)?, self.operand(node, 1)?);
                left.overflows(self.graph, Overflow::from_number(attr.bits), right)
            }
            Op::CONV => {
                let Halves { low, high } = self.operand(node, 0)?;
                let bits =
                    if attr.conversion() == Conversion::Bitcast { to_vector(self.graph, low, high) } else { low };
                self.graph.convert(attr.conversion(), bits, mode)
            }
            _ => return None,
        })
    }

    fn fill_phi(&mut self, node: NodeId) {
        let Some(phi) = self.halves[node].filter(|_| self.graph.op(node) == Op::PHI) else { return };
        for input in self.graph.input_list(node) {
            let value = self.halves[input].expect("a live phi has live inputs");
            self.graph.push_input(phi.low, value.low);
            self.graph.push_input(phi.high, value.high);
        }
    }
}
