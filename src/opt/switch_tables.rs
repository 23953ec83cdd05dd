//! Replaces a Switch that only picks constants by arithmetic: a line through the values, or a lookup table, which is packed
//! into one word if it fits.

use bevy_ecs::system::Res;

use super::{
    branches::{edge_of, successor_for},
    tables::ConstantTable,
};
use crate::ir::{
    Cfg, Conversion, Expectation, Graph, GraphView, Mode, NodeId, Op, Pass, Reason, Relation, RewriteKind, State,
    system,
};

/// It expects the cases' empty blocks to be gone.
pub const SWITCH_TABLES: Pass =
    Pass::new("switch-tables", "Computes the constant that a switch picks", || system(switch_tables))
        .requires(State::CONSISTENT_DOMINANCE)
        .only_if(|graph| graph.may_contain(Op::SWITCH));

const LOOKUP: Reason = Reason::new("switch-lookup", RewriteKind::IfConvert);

const MIN_CASES: usize = 3;
const MAX_ENTRIES: u64 = 256;
/// A table in memory has no more than this many entries for each case.
const MAX_SPARSENESS: u64 = 4;
/// Finding the cases' edges takes a search through their target's.
const MAX_EDGES: usize = 256;

fn switch_tables(mut graph: Graph, cfg: Res<Cfg>) {
    for &block in cfg.blocks() {
        let switch = graph.terminator(block);
        if graph.op(switch) == Op::SWITCH
            && let Some(lookup) = Lookup::new(&graph, switch)
            && graph.allows(LOOKUP)
        {
            lookup.build(&mut graph, switch);
        }
    }
}

/// How a phi's value follows from the index.
enum Formula {
    Same(NodeId),
    Line {
        start: u128,
        slope: u128,
    },
    Packed {
        word: u128,
        width: u32,
    },
    /// Of the values, or for integers their low bits.
    Table(ConstantTable),
}

impl Formula {
    fn new(graph: &GraphView, values: &[NodeId], is_dense: bool) -> Option<Formula> {
        if values.iter().all(|&value| value == values[0]) {
            return Some(Formula::Same(values[0]));
        }
        let mode = graph.mode(values[0]);
        let entries: Vec<u128> = values.iter().map(|&value| graph.constant_bits(value)).collect::<Option<_>>()?;
        let table =
            |entry| is_dense.then(|| ConstantTable::new(graph, "switch.table", &entries, entry))?.map(Formula::Table);
        if matches!(mode, Mode::F32 | Mode::F64) {
            return table(mode);
        }
        (Mode::Bool..=Mode::I64).contains(&mode).then_some(())?;
        let (start, slope) = (entries[0], entries[1].wrapping_sub(entries[0]) & mode.mask());
        if mode != Mode::Bool
            && entries.iter().zip(0..).all(|(&entry, index)| (start + slope * index) & mode.mask() == entry)
        {
            return Some(Formula::Line { start, slope });
        }
        let width = (entries.iter().max()?.ilog2() + 1).next_power_of_two();
        let word = || entries.iter().rev().fold(0, |word, entry| word << width | entry);
        let packed = (width as usize * entries.len() <= 64).then(|| Formula::Packed { word: word(), width });
        packed.or_else(|| table(Mode::integer(width.max(8))?))
    }

    fn build(&self, graph: &mut Graph, memory: NodeId, index: NodeId, mode: Mode) -> NodeId {
        match *self {
            Formula::Same(value) => value,
            Formula::Line { start, slope } => {
                let index = graph.resize(Conversion::ZeroExtend, index, mode);
                let rise = graph.combine_with(Op::MUL, index, slope);
                graph.combine_with(Op::ADD, rise, start)
            }
            Formula::Packed { word, width } => {
                let (word, index) =
                    (graph.constant(Mode::I64, word), graph.resize(Conversion::ZeroExtend, index, Mode::I64));
                let position = graph.combine_with(Op::MUL, index, width.into());
                let shifted = graph.combine(Op::SHR, word, position);
                let entry = graph.combine_with(Op::AND, shifted, (1 << width) - 1);
                graph.convert(Conversion::Truncate, entry, mode)
            }
            Formula::Table(table) => table.read(graph, memory, index, mode),
        }
    }
}

/// A Switch that leads to one block for every value from its lowest case to its highest.
struct Lookup {
    join: NodeId,
    low: u64,
    high: u64,
    default: NodeId,
    /// For each phi of the join.
    formulas: Vec<Formula>,
}

impl Lookup {
    fn new(graph: &GraphView, switch: NodeId) -> Option<Lookup> {
        let cases = Some(graph.cases(switch)).filter(|cases| cases.len() >= MIN_CASES)?;
        let (low, high) = (cases[0].low, cases[cases.len() - 1].high);
        let join = graph.target(edge_of(graph, switch, cases[0].successor).filter(|_| high - low < MAX_ENTRIES)?)?;
        let position = |value: u64| {
            let edge = edge_of(graph, switch, successor_for(graph, switch, value.into()))?;
            graph.inputs(join).take(MAX_EDGES).position(|input| input == edge)
        };
        let positions: Vec<usize> = (low..=high).map(position).collect::<Option<_>>()?;
        let is_dense = high - low < MAX_SPARSENESS * cases.len() as u64;
        let formula =
            |phi| Formula::new(graph, &Vec::from_iter(positions.iter().map(|&at| graph.input(phi, at))), is_dense);
        let formulas = graph.phis(join).map(formula).collect::<Option<_>>()?;
        Some(Lookup { join, low, high, default: edge_of(graph, switch, 0)?, formulas })
    }

    fn build(&self, graph: &mut Graph, switch: NodeId) {
        graph.move_to(switch);
        let index = graph.combine_with(Op::SUB, graph.operand(switch, 0), self.low.into());
        let span = graph.constant(graph.mode(index), (self.high - self.low).into());
        let is_covered = graph.compare(Relation::BELOW_EQUAL, index, span);
        let memory = graph.input(switch, 0);
        let (inside, outside) = graph.branch(memory, is_covered, Expectation::Unknown);
        graph.replace(self.default, outside);
        // A table must not be read before the test.
        graph.cursor.block = graph.new_block(&[inside]);
        for (phi, formula) in graph.phi_list(self.join).into_iter().zip(&self.formulas) {
            let value = formula.build(graph, memory, index, graph.mode(phi));
            graph.push_input(phi, value);
        }
        let edge = graph.jump(memory);
        graph.push_input(self.join, edge);
    }
}
