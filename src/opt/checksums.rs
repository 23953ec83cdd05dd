//! Finds cyclic redundancy checks that are computed bit by bit, and takes eight bits at a time from a table, after
//! Sarwate, "Computation of Cyclic Redundancy Checks via Table Look-Up" (1988).
//!
//! A step has many spellings. Each is an affine function over GF(2), so it is known by its matrix.

use bevy_ecs::system::Res;

use super::tables::ConstantTable;
use crate::ir::{
    Attributes, Cfg, Conversion, Graph, GraphView, Mode, NodeId, NodeMap, Op, Pass, Reason, Relation, RewriteKind,
    State, system, values::known_bits::is_word,
};

/// It expects the loop over the bits to be unrolled, and its branch to be a Mux.
pub const CRC_TABLES: Pass = Pass::new("crc-tables", "Looks up eight steps of a CRC at once", || system(crc_tables))
    .costly()
    .requires(State::CONSISTENT_DOMINANCE)
    .only_if(|graph| {
        let is_xor = |node| graph.with_constant(node, Op::XOR).is_some() || has_mask(graph, node);
        !graph.header().attributes.contains(Attributes::OPTIMIZE_SIZE)
            && graph.may_have_cycles()
            && graph.may_contain(Op::XOR)
            && graph.any_node(is_xor)
    });

const LOOKUP: Reason = Reason::new("crc-table", RewriteKind::StrengthReduction);

/// How many nodes of one step are looked at.
const MAX_NODES: u32 = 24;

fn has_mask(graph: &GraphView, node: NodeId) -> bool {
    graph.op(node) == Op::XOR && graph.inputs(node).any(|it| matches!(graph.op(it), Op::AND | Op::MUX | Op::MUL))
}

fn crc_tables(mut graph: Graph, cfg: Res<Cfg>) {
    // For a value, the step that made it, how many such steps led to it, and from what.
    let mut chains: NodeMap<Option<(Step, u32, NodeId)>> = NodeMap::default();
    for node in graph.live_nodes(&cfg) {
        let Some((step, register)) = Step::of(&graph, node) else { continue };
        let (_, count, first) = chains[register].filter(|chain| chain.0 == step).unwrap_or((step, 0, register));
        if count < 7 {
            chains[node] = Some((step, count + 1, first));
        } else if let Some(table) = step.table(&graph).filter(|_| graph.allows(LOOKUP)) {
            graph.move_to(node);
            let result = step.eight_times(&mut graph, table, first);
            graph.replace(node, result);
        }
    }
}

/// Shifts a register by one, and adds the polynomial if the bit that falls out is set.
#[derive(Clone, Copy, PartialEq)]
struct Step {
    mode: Mode,
    shift: Op,
    polynomial: u128,
}

impl Step {
    /// The step that a node is, and the register before it.
    fn of(graph: &GraphView, node: NodeId) -> Option<(Step, NodeId)> {
        let mode = graph.mode(node);
        let ends_step =
            matches!(graph.op(node), Op::XOR | Op::MUX) || graph.converted(node, Conversion::Truncate).is_some();
        (ends_step && mode.is_integer() && is_word(mode)).then_some(())?;
        let (shift, register) = shifted_by_one(graph, node, 4).filter(|&(_, it)| graph.mode(it) == mode)?;
        let bits = Bits::of(graph, node, register, &mut { MAX_NODES })?;
        let falling = if shift == Op::SHR { 1 } else { 1 << (mode.bits() - 1) };
        let step = Step { mode, shift, polynomial: bits.image_of(falling) };
        let agrees = |bit: u32| bits.image_of(1 << bit) == step.apply(1 << bit);
        (bits.image_of(ONE) == 0 && step.polynomial != 0 && (0..mode.bits()).all(agrees)).then_some((step, register))
    }

    fn apply(self, register: u128) -> u128 {
        let (shifted, fallen) = match self.shift {
            Op::SHR => (register >> 1, register & 1),
            _ => (register << 1 & self.mode.mask(), register >> (self.mode.bits() - 1)),
        };
        shifted ^ (fallen * self.polynomial)
    }

    /// Where the eight bits are that fall out next.
    fn byte_position(self) -> u128 {
        if self.shift == Op::SHR { 0 } else { (self.mode.bits() - 8).into() }
    }

    fn table(self, graph: &GraphView) -> Option<ConstantTable> {
        let entry = |byte: u128| (0..8).fold(byte << self.byte_position(), |register, _| self.apply(register));
        ConstantTable::new(graph, "crc.table", &Vec::from_iter((0..256).map(entry)), self.mode)
    }

    fn eight_times(self, graph: &mut Graph, table: ConstantTable, register: NodeId) -> NodeId {
        // The read may run anywhere, so its index must not be poison.
        let register = graph.apply(Op::FREEZE, register);
        let lowered = graph.combine_with(Op::SHR, register, self.byte_position());
        let (byte, memory) = (graph.convert(Conversion::Truncate, lowered, Mode::I8), graph.no_memory());
        let entry = table.read(graph, memory, byte, self.mode);
        if self.mode == Mode::I8 {
            return entry;
        }
        let rest = graph.combine_with(self.shift, register, 8);
        graph.combine(Op::XOR, rest, entry)
    }
}

/// The nearest shift by one among the values that a node is made of, and what that shifts, without its extension.
fn shifted_by_one(graph: &GraphView, node: NodeId, depth: u32) -> Option<(Op, NodeId)> {
    match graph.op(node) {
        op @ (Op::SHL | Op::SHR) => {
            let (value, _) = graph.with_constant(node, op).filter(|&(_, count)| count == 1)?;
            Some((op, graph.converted(value, Conversion::ZeroExtend).unwrap_or(value)))
        }
        Op::XOR | Op::MUX | Op::CONV => {
            let depth = depth.checked_sub(1)?;
            graph.inputs(node).find_map(|input| shifted_by_one(graph, input, depth))
        }
        _ => None,
    }
}

/// The constant term of a sum.
const ONE: u128 = 1 << 64;

/// Each bit of a value, the lowest first, as the set of the register's bits that it is the sum of.
struct Bits(Vec<u128>);

impl Bits {
    fn of(graph: &GraphView, node: NodeId, register: NodeId, budget: &mut u32) -> Option<Bits> {
        *budget = budget.checked_sub(1).filter(|_| is_word(graph.mode(node)))?;
        let width = graph.mode(node).bits() as usize;
        let each = |bit: &dyn Fn(usize) -> u128| Some(Bits((0..width).map(bit).collect()));
        let times = |bit: u128, factor: u128| each(&|at| bit * (factor >> at & 1));
        if node == register {
            return each(&|at| 1 << at);
        } else if let Some(constant) = graph.constant_bits(node) {
            return times(ONE, constant);
        } else if graph.is_pinned(node) || graph.input_count(node) == 0 {
            return None;
        }
        let operands = graph.inputs(node).map(|input| Bits::of(graph, input, register, budget));
        let operands: Vec<Bits> = operands.collect::<Option<_>>()?;
        let (Bits(first), constant) = (&operands[0], || graph.constant_bits(graph.input(node, 1)));
        let count = || constant().filter(|&count| count < width as u128).map(|count| count as usize);
        let sign = first[first.len() - 1];
        match (graph.op(node), &operands[1..]) {
            (Op::XOR, [Bits(second)]) => each(&|at| first[at] ^ second[at]),
            (Op::NOT, _) => each(&|at| first[at] ^ ONE),
            (Op::AND, _) => constant().and_then(|mask| each(&|at| first[at] * (mask >> at & 1))),
            (Op::SHL, _) => count().and_then(|count| each(&|at| at.checked_sub(count).map_or(0, |from| first[from]))),
            (Op::SHR, _) => count().and_then(|count| each(&|at| first.get(at + count).copied().unwrap_or(0))),
            (Op::SAR, _) => count().and_then(|count| each(&|at| first.get(at + count).copied().unwrap_or(sign))),
            (Op::NEG, _) => times(operands[0].as_lowest_bit()?, u128::MAX),
            (Op::MUL, _) => times(operands[0].as_lowest_bit()?, constant()?),
            (Op::CONV, _) => match graph.attr(node).conversion() {
                Conversion::Truncate | Conversion::ZeroExtend => each(&|at| first.get(at).copied().unwrap_or(0)),
                Conversion::SignExtend => each(&|at| first.get(at).copied().unwrap_or(sign)),
                _ => None,
            },
            (Op::CMP, _) => match (graph.attr(node).relation(), graph.signed_constant(graph.input(node, 1))?) {
                (Relation::NOT_EQUAL, 0) => times(operands[0].only_bit()?, 1),
                (Relation::EQUAL, 0) => times(operands[0].only_bit()? ^ ONE, 1),
                (Relation::LESS, 0) => times(sign, 1),
                (Relation::GREATER, -1) | (Relation::GREATER_EQUAL, 0) => times(sign ^ ONE, 1),
                _ => None,
            },
            (Op::MUX, [Bits(if_true), Bits(if_false)]) => {
                let differs_by_constant = if_true.iter().zip(if_false).all(|(a, b)| matches!(a ^ b, 0 | ONE));
                each(&|at| if_false[at] ^ if if_true[at] == if_false[at] { 0 } else { sign })
                    .filter(|_| differs_by_constant)
            }
            _ => None,
        }
    }

    /// The one bit that may be set.
    fn only_bit(&self) -> Option<u128> {
        let mut set = self.0.iter().copied().filter(|&sum| sum != 0);
        set.next().filter(|_| set.next().is_none())
    }

    fn as_lowest_bit(&self) -> Option<u128> {
        self.only_bit().filter(|_| self.0[0] != 0)
    }

    /// The bits that a term goes into.
    fn image_of(&self, term: u128) -> u128 {
        self.0.iter().rfold(0, |image, sum| image << 1 | u128::from(sum & term != 0))
    }
}
