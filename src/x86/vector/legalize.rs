//! Rewrites the vector operations that a function's instruction sets have no recipe for: as simpler ones, as two of half
//! the size, or at last lane by lane.

use bevy_ecs::system::Res;
use smallvec::SmallVec;

use super::Recipe;
use crate::ir::{
    Access, Cfg, Conversion, Graph, Mode, NewNode, NodeId, NodeSet, Op, Pass, Reason, Relation, RewriteKind, Sources,
    State, TargetFeatures, system,
};

/// Comes before the passes that lower scalars, which then see to the lanes.
pub const LEGALIZE_VECTORS: Pass =
    Pass::new("scalarize", "Splits vector operations that the function's instruction sets lack", || system(legalize))
        .required()
        .requires(State::CONSISTENT_DOMINANCE)
        .establishes(State::ARCH_DEP)
        .only_if(|graph| Mode::ALL.into_iter().any(|mode| mode.is_vector() && graph.may_contain_mode(mode)));

const EXPANDED: Reason = Reason::new("by-other-ops", RewriteKind::Lowered);
const BY_HALVES: Reason = Reason::new("by-halves", RewriteKind::Lowered);
const BY_LANES: Reason = Reason::new("by-lanes", RewriteKind::Lowered);

struct Legalizer<'a, 'w> {
    graph: &'a mut Graph<'w>,
    /// The size of the widest registers.
    widest: u32,
    visited: NodeSet,
}

/// A phi that is too wide for a register: its old inputs, and the phis of its parts.
type SplitPhi = (SmallVec<[NodeId; 4]>, Vec<NodeId>);

fn legalize(mut graph: Graph, cfg: Res<Cfg>) {
    let (live, widest) = (graph.live_nodes(&cfg), graph.header().features.vector_bytes());
    let visited = NodeSet::with_capacity(graph.id_count());
    let mut legalizer = Legalizer { graph: &mut graph, widest, visited };
    let phis: Vec<SplitPhi> = live.iter().filter_map(|&node| legalizer.split_phi(node)).collect();
    for node in live {
        // Its operands came before it, so one that is legal needs no visit.
        if legalizer.is_legal(node) { _ = legalizer.visited.insert(node) } else { legalizer.visit(node) }
    }
    for (inputs, parts) in phis {
        for (&part, number) in parts.iter().zip(0..) {
            for &input in &inputs {
                let graph = &mut *legalizer.graph;
                let piece = graph.subvector(graph.resolve(input), graph.mode(part), number);
                graph.push_input(part, piece);
                legalizer.visit(piece);
            }
        }
    }
}

impl Legalizer<'_, '_> {
    fn split_phi(&mut self, phi: NodeId) -> Option<SplitPhi> {
        let (graph, widest) = (&mut *self.graph, self.widest);
        let mode = Some(graph.mode(phi)).filter(|mode| mode.bytes() > widest && graph.op(phi) == Op::PHI)?;
        graph.move_to(phi);
        let parts = Vec::from_iter(
            (0..mode.bytes() / widest).map(|_| graph.phi(graph.block(phi), mode.with_bytes(widest), &[])),
        );
        let mut joined = parts.clone();
        while joined.len() > 1 {
            joined = joined.chunks(2).map(|pair| graph.concat(pair[0], pair[1])).collect();
        }
        let inputs = graph.inputs(phi).collect();
        graph.requires(BY_HALVES);
        graph.replace(phi, joined[0]);
        Some((inputs, parts))
    }

    /// Makes a node legal, after the new nodes that it depends on.
    fn visit(&mut self, node: NodeId) {
        if matches!(self.graph.op(node), Op::PHI | Op::BLOCK | Op::ID) || !self.visited.insert(node) {
            return;
        }
        (0..self.graph.input_count(node)).for_each(|position| self.visit(self.graph.input(node, position)));
        // A Proj is replaced along with its tuple.
        if self.graph.op(node) == Op::ID || self.is_legal(node) {
            return;
        }
        self.graph.move_to(node);
        if self.graph.op(node) == Op::ORDERED_LOAD {
            return self.split_ordered_load(node);
        }
        let is_wide = self.graph.operands(node).chain([node]).any(|it| self.graph.mode(it).is_wide());
        let (reason, simpler) = match expanded(self.graph, node) {
            Some(simpler) => (EXPANDED, simpler),
            None if is_wide => (BY_HALVES, by_halves(self.graph, node)),
            None => (BY_LANES, by_lanes(self.graph, node)),
        };
        self.graph.requires(reason);
        self.graph.replace(node, simpler);
        self.visit(simpler);
    }

    /// What is too wide and cannot be split, such as an argument, counts as legal here. Selection reports it.
    fn is_legal(&self, node: NodeId) -> bool {
        let graph = &*self.graph;
        let modes = || graph.operands(node).chain([node]).map(|it| graph.mode(it));
        let fits = || modes().all(|mode| mode.bytes() <= self.widest);
        match graph.op(node) {
            Op::ORDERED_LOAD => graph.find_proj(node, 1).is_none_or(|value| graph.mode(value).bytes() <= self.widest),
            _ if !modes().any(Mode::is_vector) => true,
            Op::SUBVECTOR => !matches!(graph.op(graph.input(node, 0)), Op::CONCAT | Op::CONST | Op::UNDEF | Op::BAD),
            Op::LOAD | Op::STORE | Op::MUX | Op::FREEZE => fits(),
            Op::CONV if graph.attr(node).conversion() == Conversion::Bitcast => fits(),
            Op::CONCAT | Op::CONST | Op::UNDEF | Op::BAD | Op::PROJ | Op::INTRINSIC => true,
            _ => !graph.mode(node).is_data() || Recipe::of(graph, node, &|_| false).is_some(),
        }
    }

    fn split_ordered_load(&mut self, load: NodeId) {
        let graph = &mut *self.graph;
        let Some(mode) = graph.find_proj(load, 1).map(|value| graph.mode(value)) else { return };
        let (memory, value) = load_halves(graph, load, mode);
        graph.requires(BY_HALVES);
        graph.replace_results(load, &[memory, value]);
        self.visit(value);
    }
}

fn halves(graph: &mut Graph, vector: NodeId) -> [NodeId; 2] {
    [0, 1].map(|number| graph.subvector(vector, graph.mode(vector).half(), number))
}

/// The address and access of one half of what a load or store touches.
fn half_of_access(graph: &mut Graph, node: NodeId, half: Mode, number: u32) -> (NodeId, Access) {
    let offset = number * half.bytes();
    (graph.offset(graph.operand(node, 0), offset.into()), graph.attr(node).access().at_offset(offset.into()))
}

fn load_halves(graph: &mut Graph, load: NodeId, mode: Mode) -> (NodeId, NodeId) {
    let mut memory = graph.input(load, 0);
    let [low, high] = [0, 1].map(|number| {
        let ((address, access), value);
        (address, access) = half_of_access(graph, load, mode.half(), number);
        (memory, value) = graph.load(memory, address, mode.half(), access);
        value
    });
    (memory, graph.concat(low, high))
}

/// A node by way of other operations, where that is better than taking it apart.
fn expanded(graph: &mut Graph, node: NodeId) -> Option<NodeId> {
    let (mode, first, number) = (graph.mode(node), graph.operand(node, 0), graph.attr(node).bits as u32);
    let (from, features) = (graph.mode(first), graph.header().features);
    Some(match graph.op(node) {
        Op::SUBVECTOR if graph.op(first) == Op::BAD => graph.undef(mode),
        Op::SUBVECTOR => graph.subvector(first, mode, number),
        Op::CONV if graph.attr(node).conversion() != Conversion::Bitcast => {
            return expanded_conversion(graph, graph.attr(node).conversion(), first, mode);
        }
        Op::MASK_LANES if mode.bytes() <= if features.contains(TargetFeatures::AVX2) { 32 } else { 16 } => {
            mask_by_comparison(graph, first, mode)
        }
        // SSE2 reaches bytes only in pairs.
        Op::EXTRACT if from == Mode::I8x16 => {
            let words = graph.bitcast(first, Mode::I16x8);
            let words = graph.apply(Op::FREEZE, words);
            let word = graph.extract(words, number / 2);
            let lowered = graph.combine_with(Op::SHR, word, (number % 2 * 8).into());
            graph.convert(Conversion::Truncate, lowered, mode)
        }
        Op::INSERT if from == Mode::I8x16 => {
            let (words, byte) = (graph.bitcast(first, Mode::I16x8), graph.input(node, 1));
            let [words, byte] = [words, byte].map(|value| graph.apply(Op::FREEZE, value));
            let (word, byte) =
                (graph.extract(words, number / 2), graph.convert(Conversion::ZeroExtend, byte, Mode::I16));
            let kept = graph.combine_with(Op::AND, word, 0xff00 >> (number % 2 * 8));
            let placed = graph.combine_with(Op::SHL, byte, (number % 2 * 8).into());
            let word = graph.combine(Op::OR, kept, placed);
            let words = graph.insert(words, number / 2, word);
            graph.bitcast(words, mode)
        }
        _ => return None,
    })
}

/// Gives each lane the part of the integer that holds its bit, and tests that bit.
fn mask_by_comparison(graph: &mut Graph, bits: NodeId, mode: Mode) -> NodeId {
    let lane = mode.lane();
    let spread = if lane == Mode::I8 {
        let words = graph.splat(bits, mode.with_lanes(Mode::I32));
        let bytes = graph.bitcast(words, mode);
        graph.shuffle(bytes, bytes, &Sources::from_iter((0..mode.lanes() as u8).map(|at| Some(at / 16 * 16 + at / 8))))
    } else {
        let bits = graph.resize(Conversion::ZeroExtend, bits, lane);
        graph.splat(bits, mode)
    };
    let own_bits = graph.constant_of_lanes(mode, |at| 1 << (at % lane.bits()));
    let kept = graph.combine(Op::AND, spread, own_bits);
    graph.compare_lanes(Relation::EQUAL, kept, own_bits)
}

/// Integers change their size in steps of two, by shuffles, and meet floating point at 32 bits.
fn expanded_conversion(graph: &mut Graph, conversion: Conversion, value: NodeId, to: Mode) -> Option<NodeId> {
    use Conversion::*;
    let from = graph.mode(value);
    let (lanes, from_bits, to_bits) = (from.lanes().min(to.lanes()), from.lane().bits(), to.lane().bits());
    let by_way_of = |graph: &mut Graph, first, bits, second| {
        let between = graph.convert(first, value, Mode::holding(Mode::integer(bits)?, lanes)?);
        Some(graph.convert(second, between, to))
    };
    match conversion {
        SignedToFloat if from_bits < 32 => by_way_of(graph, SignExtend, 32, SignedToFloat),
        UnsignedToFloat if from_bits < 32 => by_way_of(graph, ZeroExtend, 32, SignedToFloat),
        FloatToSigned | FloatToUnsigned if to_bits < 32 => by_way_of(graph, FloatToSigned, 32, Truncate),
        Truncate if from_bits > 2 * to_bits => by_way_of(graph, Truncate, from_bits / 2, Truncate),
        Truncate => {
            let parts = if from.is_wide() { halves(graph, value) } else { [value; 2] };
            let [low, high] = parts.map(|part| graph.bitcast(part, to));
            Some(graph.shuffle(low, high, &Sources::from_iter((0..lanes as u8).map(|at| Some(2 * at)))))
        }
        ZeroExtend | SignExtend
            if to.is_wide() && (from.is_wide() || graph.header().features.contains(TargetFeatures::SSE4_1)) =>
        {
            None
        }
        ZeroExtend | SignExtend if to_bits > 2 * from_bits => by_way_of(graph, conversion, 2 * from_bits, conversion),
        ZeroExtend | SignExtend => {
            let zero = graph.constant(from, 0);
            let above = if conversion == SignExtend { graph.compare_lanes(Relation::LESS, value, zero) } else { zero };
            let count = from.lanes() as u8;
            let mut half = |first: u8| {
                let pairs = graph.shuffle(
                    value,
                    above,
                    &Sources::from_iter((0..count).map(|at| Some(at % 2 * count + first + at / 2))),
                );
                graph.bitcast(pairs, to.with_bytes(16))
            };
            let (low, high) = (half(0), to.is_wide().then(|| half(count / 2)));
            Some(high.map_or(low, |high| graph.concat(low, high)))
        }
        _ => None,
    }
}

fn by_halves(graph: &mut Graph, node: NodeId) -> NodeId {
    let (op, mode, first, number) =
        (graph.op(node), graph.mode(node), graph.operand(node, 0), graph.attr(node).bits as u32);
    let lanes = graph.mode(first).lanes() / 2;
    let [low, high] = match op {
        Op::LOAD => return load_halves(graph, node, mode).1,
        Op::STORE => {
            let values = halves(graph, graph.operand(node, 1));
            return values.into_iter().zip(0..).fold(graph.input(node, 0), |memory, (value, number)| {
                let (address, access) = half_of_access(graph, node, graph.mode(value), number);
                graph.store(memory, address, value, access)
            });
        }
        Op::EXTRACT => {
            let half = halves(graph, first)[(number / lanes) as usize];
            return graph.extract(half, number % lanes);
        }
        Op::SIGN_BITS => {
            let [low, high] = halves(graph, first).map(|half| {
                let bits = graph.sign_bits(half);
                graph.convert(Conversion::ZeroExtend, bits, mode)
            });
            let high = graph.combine_with(Op::SHL, high, lanes.into());
            return graph.combine(Op::OR, low, high);
        }
        Op::CONV if graph.mode(first).bytes() != mode.bytes() => return conversion_by_halves(graph, node),
        Op::INSERT => {
            let (mut parts, side) = (halves(graph, first), (number / lanes) as usize);
            parts[side] = graph.insert(parts[side], number % lanes, graph.input(node, 1));
            parts
        }
        Op::MASK_LANES => {
            let high = graph.combine_with(Op::SHR, first, (mode.lanes() / 2).into());
            [first, high].map(|bits| graph.mask_lanes(bits, mode.half()))
        }
        Op::SHUFFLE => {
            let (parts, sources) = ([first, graph.input(node, 1)].map(|it| halves(graph, it)), graph.sources(node));
            let (low, high) = sources.split_at(lanes as usize);
            [low, high].map(|sources| shuffle_of_parts(graph, parts.as_flattened(), sources))
        }
        _ => [0, 1].map(|side| {
            let mut inputs = graph.input_list(node);
            for input in inputs.iter_mut() {
                *input = if graph.mode(*input).is_wide() { halves(graph, *input)[side] } else { *input };
            }
            graph.build(NewNode { mode: mode.half(), ..graph.describe(node, &inputs) })
        }),
    };
    graph.concat(low, high)
}

/// Lanes from up to four vectors of the result's size.
fn shuffle_of_parts(graph: &mut Graph, parts: &[NodeId], sources: &[Option<u8>]) -> NodeId {
    let count = sources.len() as u8;
    let used =
        Vec::from_iter((0..parts.len() as u8).filter(|&part| sources.iter().flatten().any(|it| it / count == part)));
    let mut from_pair = |pair: &[u8]| {
        let side = |source: u8| pair.iter().position(|&part| part == source / count);
        let own: Sources = sources.iter().map(|&source| Some(side(source?)? as u8 * count + source? % count)).collect();
        graph.shuffle(parts[usize::from(pair[0])], parts[usize::from(pair[pair.len() - 1])], &own)
    };
    match Vec::from_iter(used.chunks(2).map(&mut from_pair))[..] {
        [only] => only,
        [first, second] => {
            let place =
                |(&source, at): (&Option<u8>, u8)| Some(if source? / count <= used[1] { at } else { count + at });
            graph.shuffle(first, second, &Sources::from_iter(sources.iter().zip(0..).map(place)))
        }
        _ => graph.undef(graph.mode(parts[0])),
    }
}

/// A conversion whose one side is smaller than the other. If that has only 128 bits, its halves are runs of lanes.
fn conversion_by_halves(graph: &mut Graph, node: NodeId) -> NodeId {
    let (value, to, conversion) = (graph.input(node, 0), graph.mode(node), graph.attr(node).conversion());
    let from = graph.mode(value);
    let lanes = from.lanes().min(to.lanes()) as u8 / 2;
    let parts = if from.is_wide() {
        halves(graph, value)
    } else {
        [value, graph.shuffle(value, value, &Sources::from_iter((lanes..2 * lanes).map(Some)))]
    };
    let [low, high] = parts.map(|part| graph.convert(conversion, part, if to.is_wide() { to.half() } else { to }));
    if to.is_wide() {
        return graph.concat(low, high);
    }
    let second = to.lanes() as u8;
    graph.shuffle(low, high, &Sources::from_iter((0..lanes).chain(second..second + lanes).map(Some)))
}

fn by_lanes(graph: &mut Graph, node: NodeId) -> NodeId {
    let (mode, from) = (graph.mode(node), graph.mode(graph.input(node, 0)));
    let lanes = if from.is_vector() { from.lanes().min(mode.lanes()) } else { mode.lanes() };
    (0..lanes).fold(graph.undef(mode), |vector, number| match lane_of(graph, node, number) {
        Some(value) => graph.insert(vector, number, value),
        None => vector,
    })
}

/// One lane of a node's result, computed from scalars, unless it is undefined.
fn lane_of(graph: &mut Graph, node: NodeId, number: u32) -> Option<NodeId> {
    let mode = graph.mode(node);
    if graph.op(node) == Op::SHUFFLE {
        let source = u32::from(graph.sources(node)[number as usize]?);
        return Some(graph.extract(graph.input(node, (source / mode.lanes()) as usize), source % mode.lanes()));
    }
    let mut inputs = graph.input_list(node);
    for input in &mut inputs {
        let is_shift_count = !graph.mode(*input).is_vector();
        *input = match is_shift_count {
            true => graph.resize(Conversion::ZeroExtend, *input, mode.lane()),
            false => graph.extract(*input, number),
        };
    }
    if graph.op(node) == Op::CMP_LANES {
        let holds = graph.compare(graph.attr(node).relation(), inputs[0], inputs[1]);
        return Some(graph.convert(Conversion::SignExtend, holds, mode.lane()));
    }
    Some(graph.build(NewNode { mode: mode.lane(), ..graph.describe(node, &inputs) }))
}
