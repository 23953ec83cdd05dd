//! The vectors that compute the values of a group of stores.

use hashbrown::HashSet;
use smallvec::SmallVec;

use super::chain::{Chain, Read};
use crate::{
    analysis::{
        alias::{Address, Aliases, Location},
        effects::is_simple_access,
        outs::Outs,
    },
    ir::{Access, Conversion, Graph, GraphView, Mode, NewNode, NodeId, Op, Sources, bytes_of_lanes},
    opt::vector_costs::{Costs, DIVISION, lane_for},
};

const MAX_PACKS: usize = 48;
/// How deeply operands are compared to decide whether two should change places.
const LOOKAHEAD: u32 = 2;

/// One scalar for each lane.
type Lanes = SmallVec<[NodeId; 8]>;

enum Kind {
    Constant,
    Splat,
    /// The scalars stay, and are put together.
    Gather,
    /// A load along with `first`, from the address of `lowest`, and where in it each lane is.
    Load {
        first: NodeId,
        lowest: NodeId,
        read: Option<Read>,
        sources: Sources,
    },
    /// The lanes of an earlier pack, in another order.
    Shuffle(usize, Sources),
    /// Positions of earlier packs. The lanes have one op, or else sums and differences.
    Op(SmallVec<[usize; 3]>),
}

struct Pack {
    lanes: Lanes,
    kind: Kind,
    cost: u32,
}

/// Each pack follows its operands, so the last is the root.
pub struct Tree {
    /// The positions of the stores in their chain, by address.
    pub group: SmallVec<[usize; 8]>,
    stores: Lanes,
    packs: Vec<Pack>,
}

struct Packer<'a, 'w> {
    aliases: Aliases<'a, 'w>,
    chain: &'a Chain,
    packs: Vec<Pack>,
    /// How many more packs may be taken apart.
    budget: usize,
}

/// Whether some trees cost less than the scalars that they make dead. Value numbering merges their equal packs.
pub fn pays(graph: &GraphView, outs: &Outs, trees: &[Tree]) -> bool {
    let mut seen = HashSet::new();
    let packs = Vec::from_iter(trees.iter().flat_map(|tree| &tree.packs).filter(|pack| seen.insert(&pack.lanes)));
    let stays = |pack: &&&Pack| matches!(pack.kind, Kind::Constant | Kind::Splat | Kind::Gather);
    let kept: HashSet<NodeId> = packs.iter().filter(stays).flat_map(|pack| pack.lanes.clone()).collect();
    let mut dead: HashSet<NodeId> = trees.iter().flat_map(|tree| tree.stores.clone()).collect();
    for &scalar in packs.iter().rev().flat_map(|pack| &pack.lanes) {
        if !kept.contains(&scalar) && outs.users(scalar).all(|user| dead.contains(&user)) {
            dead.insert(scalar);
        }
    }
    let saved = dead.iter().map(|&scalar| if matches!(graph.op(scalar), Op::FDIV | Op::FSQRT) { DIVISION } else { 1 });
    // Integer arithmetic on half a register gains little, and its load stalls after the scalar stores of other code.
    let is_half = |tree: &&Tree| {
        let mode = graph.mode(graph.input(tree.stores[0], 2));
        !mode.is_float() && tree.stores.len() == 2 && mode.bytes() < 8
    };
    let stores = trees.len() + trees.iter().filter(is_half).count();
    stores as u32 + packs.iter().map(|pack| pack.cost).sum::<u32>() < saved.sum()
}

impl Tree {
    /// The tree for the stores at some positions of a chain, if they may be made together.
    pub fn of(aliases: Aliases, chain: &Chain, group: &[usize]) -> Option<Tree> {
        let graph = aliases.graph;
        let stores: Lanes = group.iter().map(|&position| chain.store(position)).collect();
        let values: Lanes = stores.iter().map(|&store| graph.input(store, 2)).collect();
        // Constants of up to 64 bits are merged without vectors.
        let is_word = graph.mode(values[0]).bytes() * group.len() as u32 <= 8
            && values.iter().all(|&it| graph.op(it) == Op::CONST);
        (!is_word && chain.can_sink(aliases, group)).then_some(())?;
        let mut packer = Packer { aliases, chain, packs: Vec::new(), budget: MAX_PACKS };
        packer.pack(values);
        Some(Tree { group: group.into(), stores, packs: packer.packs })
    }

    /// Builds the root at the cursor, and tells the chain of the new loads.
    pub fn build(&self, graph: &mut Graph, chain: &mut Chain) -> NodeId {
        let mut vectors: Vec<NodeId> = Vec::new();
        for Pack { lanes, kind, .. } in &self.packs {
            let (lane, count) = (lane_for(graph.mode(lanes[0])).expect("packs have lanes"), lanes.len() as u32);
            let mode = Mode::holding(lane, count).expect("packs fit in vectors");
            let vector = match kind {
                Kind::Constant => {
                    let bits: Vec<u128> = lanes.iter().filter_map(|&lane| graph.constant_bits(lane)).collect();
                    graph.constant_of_lanes(mode, |number| bits[number as usize % bits.len()])
                }
                Kind::Splat => {
                    let scalar = graph.bitcast(lanes[0], lane);
                    graph.splat(scalar, mode)
                }
                Kind::Gather => {
                    let scalars: Lanes = lanes.iter().map(|&scalar| graph.bitcast(scalar, lane)).collect();
                    graph.vector_of(mode, &scalars)
                }
                &Kind::Load { first, lowest, read, ref sources } => {
                    let (cursor, size) = (graph.cursor, lane.bytes() * count);
                    graph.move_to(first);
                    let access = Access::aligned(graph.attr(lowest).access().align);
                    let vector =
                        graph.load_low_bytes(graph.input(first, 0), graph.input(lowest, 1), mode, size, access);
                    graph.cursor = cursor;
                    chain.reads.extend(read.map(|read| Read { load: vector, ..read }));
                    graph.shuffle(vector, vector, sources)
                }
                Kind::Shuffle(pack, sources) => graph.shuffle(vectors[*pack], vectors[*pack], sources),
                Kind::Op(operands)
                    if lane.is_float() && lanes.iter().any(|&other| graph.op(other) != graph.op(lanes[0])) =>
                {
                    let addend = self.with_signs(graph, &vectors, operands[1], lanes);
                    graph.combine(Op::FADD, vectors[operands[0]], addend)
                }
                Kind::Op(operands) => {
                    let inputs: SmallVec<[NodeId; 3]> = operands.iter().map(|&operand| vectors[operand]).collect();
                    let like = |graph: &mut Graph, scalar| {
                        graph.build(NewNode::new(graph.op(scalar), mode, &inputs).attr(graph.attr(scalar)))
                    };
                    let (vector, op) = (like(graph, lanes[0]), graph.op(lanes[0]));
                    match lanes.iter().find(|&&other| graph.op(other) != op) {
                        None => vector,
                        Some(&other) => {
                            let source = |(&it, own): (&NodeId, u8)| {
                                Some(if graph.op(it) == op { own } else { own + mode.lanes() as u8 })
                            };
                            let (sources, other) =
                                (Sources::from_iter(lanes.iter().zip(0..).map(source)), like(graph, other));
                            graph.shuffle(vector, other, &sources)
                        }
                    }
                }
            };
            vectors.push(vector);
        }
        vectors[vectors.len() - 1]
    }

    /// A pack's vector, negated in the lanes where `sums` subtract it. A product has the factor negated that is put
    /// together from scalars, since a loop does that only once.
    fn with_signs(&self, graph: &mut Graph, vectors: &[NodeId], pack: usize, sums: &[NodeId]) -> NodeId {
        let (mode, Pack { lanes, kind, .. }) = (graph.mode(vectors[pack]), &self.packs[pack]);
        let is_given = |factor: usize| matches!(self.packs[factor].kind, Kind::Constant | Kind::Splat | Kind::Gather);
        if let Kind::Op(factors) = kind
            && graph.op(lanes[0]) == Op::FMUL
            && let Some(side) = factors.iter().position(|&factor| is_given(factor))
        {
            let negated = self.with_signs(graph, vectors, factors[side], sums);
            return graph.combine(Op::FMUL, vectors[factors[1 - side]], negated);
        }
        let subtracts = |number: u32| sums.get(number as usize).is_some_and(|&sum| graph.op(sum) == Op::FSUB);
        let signs = bytes_of_lanes(mode, |number| u128::from(subtracts(number)) << (mode.lane().bits() - 1));
        let signs = graph.constant_of_bytes(mode.with_integer_lanes(), &signs);
        let bits = graph.bitcast(vectors[pack], mode.with_integer_lanes());
        let flipped = graph.combine(Op::XOR, bits, signs);
        graph.bitcast(flipped, mode)
    }
}

/// The op that a vector of sums and differences counts as.
fn family(op: Op) -> Op {
    match op {
        Op::SUB => Op::ADD,
        Op::FSUB => Op::FADD,
        _ => op,
    }
}

/// How well two scalars suit neighbouring lanes.
fn affinity(graph: &GraphView, a: NodeId, b: NodeId, depth: u32) -> u32 {
    match (graph.op(a), graph.op(b)) {
        _ if a == b => 3,
        (Op::CONST, Op::CONST) => 3,
        (Op::LOAD, Op::LOAD) => match Address::of(graph, graph.input(b, 1)).past(Address::of(graph, graph.input(a, 1)))
        {
            Some(distance) => {
                if distance.unsigned_abs() == u64::from(graph.mode(a).bytes()) {
                    4
                } else {
                    2
                }
            }
            None => 0,
        },
        (own, other) if family(own) != family(other) || graph.is_pinned(a) => 0,
        _ if depth == 0 => 1,
        _ => {
            1 + graph
                .inputs(a)
                .filter_map(|a| graph.inputs(b).map(|b| affinity(graph, a, b, depth - 1)).max())
                .sum::<u32>()
        }
    }
}

impl Packer<'_, '_> {
    fn pack(&mut self, lanes: Lanes) -> usize {
        if let Some(known) = self.packs.iter().position(|pack| pack.lanes == lanes) {
            return known;
        }
        let (graph, count) = (self.aliases.graph, lanes.len() as u32);
        let is_float = graph.mode(lanes[0]).is_float();
        // In a loop, such a vector is put together once.
        let is_hoisted = is_float
            && !self.chain.loop_blocks.is_empty()
            && lanes.iter().all(|&lane| self.precedes_loop(lane, LOOKAHEAD));
        let (kind, cost) = if lanes.iter().all(|&lane| graph.op(lane) == Op::CONST) {
            (Kind::Constant, 0)
        } else if lanes.iter().all(|&lane| lane == lanes[0]) {
            (Kind::Splat, if is_hoisted { 0 } else { 1 + u32::from(!is_float) })
        } else {
            let gathered = if is_hoisted {
                0
            } else if is_float {
                count - 1
            } else {
                2 * count
            };
            let computed = (!is_hoisted)
                .then(|| self.reordered(&lanes).or_else(|| self.load(&lanes)).or_else(|| self.operation(&lanes)));
            computed.flatten().unwrap_or((Kind::Gather, gathered))
        };
        self.packs.push(Pack { lanes, kind, cost });
        self.packs.len() - 1
    }

    /// Whether a value is there before the loop that the stores are in, as far as a few levels of operands show.
    fn precedes_loop(&self, value: NodeId, depth: u32) -> bool {
        let graph = self.aliases.graph;
        match graph.is_pinned(graph.producer(value)) {
            true => !self.chain.loop_blocks.contains(&graph.block(value)),
            false => graph.inputs(value).all(|input| depth > 0 && self.precedes_loop(input, depth - 1)),
        }
    }

    fn reordered(&self, lanes: &Lanes) -> Option<(Kind, u32)> {
        (self.aliases.graph.mode(lanes[0]).bytes() >= 4).then_some(())?;
        self.packs.iter().enumerate().find_map(|(position, pack)| {
            let source = |lane| Some(Some(pack.lanes.iter().position(|own| own == lane)? as u8));
            Some((Kind::Shuffle(position, lanes.iter().map(source).collect::<Option<_>>()?), 1))
        })
    }

    fn load(&mut self, lanes: &Lanes) -> Option<(Kind, u32)> {
        let graph = self.aliases.graph;
        lanes.iter().all(|&it| graph.op(it) == Op::LOAD && is_simple_access(graph, it)).then_some(())?;
        let (address, size) =
            (|load| Address::of(graph, graph.input(load, 1)), i64::from(graph.mode(lanes[0]).bytes()));
        let lowest = *lanes.iter().min_by_key(|&&load| address(load).offset)?;
        let source = |&load: &NodeId| {
            let distance = address(load).past(address(lowest)).filter(|distance| distance % size == 0)?;
            Some(u8::try_from(distance / size).ok().filter(|&source| usize::from(source) < lanes.len()))
        };
        let sources: Sources = lanes.iter().map(source).collect::<Option<_>>()?;
        (0..lanes.len() as u8).all(|source| sources.contains(&Some(source))).then_some(())?;
        let is_in_order = sources.is_sorted();
        (is_in_order || size >= 4).then_some(())?;

        let moment = |load| (graph.input(load, 0), graph.block(load));
        let first = self.chain.can_hoist(self.aliases, lanes);
        // Loads that the chain does not list come before all its stores.
        let is_unlisted = || !self.chain.reads.iter().any(|read| lanes.contains(&read.load));
        (first.is_some() || is_unlisted() && lanes.iter().all(|&load| moment(load) == moment(lowest))).then_some(())?;
        let location =
            Location { size: (size * lanes.len() as i64) as u64, ..self.aliases.location(lowest).of_any_type() };
        let read = first.map(|first| Read { location, ..first });
        Some((
            Kind::Load { first: first.map_or(lowest, |it| it.load), lowest, read, sources },
            1 + u32::from(!is_in_order),
        ))
    }

    fn operation(&mut self, lanes: &Lanes) -> Option<(Kind, u32)> {
        let (graph, first, count) = (self.aliases.graph, lanes[0], lanes.len() as u32);
        let (op, lane, costs) = (graph.op(first), graph.mode(first), Costs(graph.header().features));
        let signature = |node| {
            (
                family(graph.op(node)),
                graph.attr(node),
                graph.mode(node),
                graph.inputs(node).next().map(|it| graph.mode(it)),
            )
        };
        (lane != Mode::Ptr && lanes.iter().all(|&other| signature(other) == signature(first))).then_some(())?;
        self.budget = self.budget.checked_sub(1)?;
        let cost = match op {
            Op::ADD | Op::SUB | Op::FADD | Op::FSUB if lanes.iter().any(|&other| graph.op(other) != op) => {
                2 + u32::from(lane.is_integer())
            }
            Op::ADD | Op::SUB | Op::MUL | Op::NEG | Op::AND | Op::OR | Op::XOR | Op::NOT => costs.arithmetic(op, lane),
            Op::FADD | Op::FSUB | Op::FMUL | Op::FDIV | Op::FNEG | Op::FABS | Op::FSQRT | Op::FMUL_ADD => {
                costs.arithmetic(op, lane)
            }
            Op::SHL | Op::SHR | Op::SAR
                if lanes.iter().all(|&other| graph.input(other, 1) == graph.input(first, 1)) =>
            {
                costs.uniform_shift(op, lane, graph.op(graph.input(first, 1)) == Op::CONST)?
            }
            Op::SHL | Op::SHR | Op::SAR => costs.shift_by_lanes(lane)?,
            Op::CONV if graph.attr(first).conversion() != Conversion::Bitcast => {
                let from = graph.mode(graph.input(first, 0));
                Mode::holding(from, count).filter(|mode| mode.bytes() <= costs.register_bytes(from))?;
                costs.conversion(graph.attr(first).conversion(), from, lane, count)
            }
            _ => return None,
        };
        let mut operands: SmallVec<[Lanes; 3]> = graph.inputs(first).map(|input| smallvec::smallvec![input]).collect();
        for &scalar in &lanes[1..] {
            let mut inputs = graph.input_list(scalar);
            if matches!(
                graph.op(scalar),
                Op::ADD | Op::MUL | Op::AND | Op::OR | Op::XOR | Op::FADD | Op::FMUL | Op::FMUL_ADD
            ) {
                let fit =
                    |side: usize, input| affinity(graph, operands[side][operands[side].len() - 1], input, LOOKAHEAD);
                if fit(0, inputs[1]) + fit(1, inputs[0]) > fit(0, inputs[0]) + fit(1, inputs[1]) {
                    inputs.swap(0, 1);
                }
            }
            operands.iter_mut().zip(inputs).for_each(|(operand, input)| operand.push(input));
        }
        Some((Kind::Op(operands.into_iter().map(|operand| self.pack(operand)).collect()), cost))
    }
}
