//! Answers ObjectSize: follows a pointer back to the objects that it may lead into.

use firn_schema::{Linkage, SymbolFlags};
use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::ir::{Constant, Conversion, Graph, GraphView, Mode, NodeId, Op, ParamFacts, Passing, Relation, SymbolKind};

bitflags::bitflags! {
    /// What an ObjectSize asks. The bits are its number.
    #[derive(Clone, Copy, Debug)]
    pub struct SizeQuery: u8 {
        const LOWER_BOUND = 1 << 0;
        const NULL_IS_UNKNOWN = 1 << 1;
        const DYNAMIC = 1 << 2;
    }
}

impl SizeQuery {
    /// The query of an ObjectSize with this number.
    pub fn from_number(number: u64) -> SizeQuery {
        SizeQuery::from_bits_truncate(number as u8)
    }

    /// The answer that holds for any pointer.
    pub fn unknown(self) -> u64 {
        if self.contains(SizeQuery::LOWER_BOUND) { 0 } else { u64::MAX }
    }
}

/// How many pointers one search may look at.
const MAX_STEPS: u32 = 256;

/// The allocators whose calls the front end may not mark, with the arguments whose product is the size.
const ALLOCATORS: [(&str, &[usize]); 7] = [
    ("malloc", &[0]),
    ("calloc", &[0, 1]),
    ("realloc", &[1]),
    ("reallocarray", &[1, 2]),
    ("aligned_alloc", &[1]),
    ("memalign", &[1]),
    ("valloc", &[0]),
];

/// How much of a constant is searched for the end of a string.
const MAX_STRING: u64 = 4096;

/// The answer, if the pointer is a fixed distance into one object of fixed size. No later rewrite can improve on that.
pub fn settled(graph: &mut Graph, node: NodeId) -> Option<NodeId> {
    let bytes = Search::new(graph, node, false).bound(graph, graph.input(node, 0), 0)?;
    Some(graph.constant(Mode::I64, bytes.into()))
}

/// The best answer that the graph allows as it is now.
pub fn best(graph: &mut Graph, node: NodeId) -> NodeId {
    let (pointer, mut search) = (graph.input(node, 0), Search::new(graph, node, true));
    let is_dynamic = search.query.contains(SizeQuery::DYNAMIC);
    if is_dynamic && let Some(exact) = settled(graph, node) {
        return exact;
    }
    if is_dynamic && search.is_traceable(graph, pointer, &mut Vec::new()) {
        let [size, offset] = search.extent(graph, pointer, &mut HashMap::new());
        let (is_past, rest) = (graph.compare(Relation::BELOW, size, offset), graph.combine(Op::SUB, size, offset));
        let nothing = graph.constant(Mode::I64, 0);
        return graph.mux(is_past, nothing, rest);
    }
    let bytes = Search::new(graph, node, true).bound(graph, pointer, 0).unwrap_or(search.query.unknown());
    graph.constant(Mode::I64, bytes.into())
}

/// A number of bytes: a constant times some integers.
struct Product {
    constant: u64,
    factors: SmallVec<[NodeId; 2]>,
}

impl Product {
    fn of(constant: u64, factors: impl IntoIterator<Item = NodeId>) -> Product {
        Product { constant, factors: factors.into_iter().collect() }
    }

    /// A distance may wrap round to a negative one. A size that does is no size.
    fn value(&self, graph: &GraphView, multiply: fn(u64, u64) -> Option<u64>) -> Option<u64> {
        self.factors.iter().try_fold(self.constant, |all, &it| multiply(all, graph.constant_bits(it)? as u64))
    }

    fn build(&self, graph: &mut Graph) -> NodeId {
        self.factors.iter().fold(graph.constant(Mode::I64, self.constant.into()), |all, &factor| {
            let factor = graph.resize(Conversion::ZeroExtend, factor, Mode::I64);
            graph.combine(Op::MUL, factor, all)
        })
    }
}

/// Where a pointer comes from.
enum Source {
    /// It is this far into an object of this size.
    Object(Product, i64),
    /// It is this far past another pointer.
    Step(NodeId, Product),
    /// It is a phi or a Mux.
    Choice,
}

struct Search {
    query: SizeQuery,
    /// While a graph is being built or changed, a phi may still lack inputs.
    passes_choices: bool,
    steps: u32,
}

impl Search {
    fn new(graph: &GraphView, node: NodeId, passes_choices: bool) -> Search {
        Search { query: SizeQuery::from_number(graph.attr(node).bits), passes_choices, steps: 0 }
    }

    fn source(&self, graph: &GraphView, pointer: NodeId) -> Option<Source> {
        let (bits, second) = (graph.attr(pointer).bits, graph.inputs(pointer).nth(1));
        let step = |distance| Some(Source::Step(graph.input(pointer, 0), distance));
        match graph.op(pointer) {
            Op::OFFSET => step(Product::of(1, second)),
            Op::SEL => step(Product::of(bits, second)),
            Op::CONFIRM | Op::FREEZE => step(Product::of(0, None)),
            Op::PHI | Op::MUX => self.passes_choices.then_some(Source::Choice),
            Op::LOCAL => Some(Source::Object(Product::of(bits, None), 0)),
            Op::CONST if bits == 0 && !self.query.contains(SizeQuery::NULL_IS_UNKNOWN) => {
                Some(Source::Object(Product::of(0, None), 0))
            }
            Op::PROJ => result_size(graph, pointer).map(|size| Source::Object(size, 0)),
            _ => {
                let (symbol, offset) = graph.symbol_address(pointer)?;
                let facts = graph.symbol(symbol);
                let SymbolKind::Variable { size } = facts.kind else { return None };
                // The linker may pick a larger one. A library's variable that is interposed has the same type.
                let may_grow = matches!(facts.traits.linkage, Linkage::Weak | Linkage::LinkOnce | Linkage::Common);
                (facts.defined && !may_grow).then(|| Source::Object(Product::of(size, None), offset))
            }
        }
    }

    fn take_step(&mut self) -> bool {
        self.steps += 1;
        self.steps <= MAX_STEPS
    }

    /// The most or fewest bytes that may be left `distance` past a pointer. A cycle of phis uses up the steps.
    fn bound(&mut self, graph: &GraphView, pointer: NodeId, distance: u64) -> Option<u64> {
        match self.source(graph, pointer).filter(|_| self.take_step())? {
            Source::Object(size, offset) => {
                Some(size.value(graph, u64::checked_mul)?.saturating_sub(distance.wrapping_add_signed(offset)))
            }
            Source::Step(base, step) => {
                let step = step.value(graph, |a, b| Some(a.wrapping_mul(b)))?;
                self.bound(graph, base, distance.wrapping_add(step))
            }
            Source::Choice => {
                let extreme = if self.query.contains(SizeQuery::LOWER_BOUND) { u64::min } else { u64::max };
                let bounds = alternatives(graph, pointer).into_iter().map(|it| self.bound(graph, it, distance));
                bounds.collect::<Option<Vec<_>>>()?.into_iter().reduce(extreme)
            }
        }
    }

    /// Whether every path back from a pointer ends at an object.
    fn is_traceable(&mut self, graph: &GraphView, pointer: NodeId, seen: &mut Vec<NodeId>) -> bool {
        if seen.contains(&pointer) {
            return true;
        }
        seen.push(pointer);
        match self.source(graph, pointer).filter(|_| self.take_step()) {
            Some(Source::Object(..)) => true,
            Some(Source::Step(base, _)) => self.is_traceable(graph, base, seen),
            Some(Source::Choice) => {
                alternatives(graph, pointer).into_iter().all(|it| self.is_traceable(graph, it, seen))
            }
            None => false,
        }
    }

    /// Builds the size of a traceable pointer's object, and its offset in that.
    fn extent(&self, graph: &mut Graph, pointer: NodeId, built: &mut HashMap<NodeId, [NodeId; 2]>) -> [NodeId; 2] {
        if let Some(&extent) = built.get(&pointer) {
            return extent;
        }
        let extent = match self.source(graph, pointer).expect("the pointer is traceable") {
            Source::Object(size, offset) => [size.build(graph), graph.integer(Mode::I64, offset)],
            Source::Step(base, step) => {
                let ([size, offset], step) = (self.extent(graph, base, built), step.build(graph));
                [size, graph.combine(Op::ADD, offset, step)]
            }
            Source::Choice if graph.op(pointer) == Op::MUX => {
                let [if_true, if_false] = [1, 2].map(|it| self.extent(graph, graph.input(pointer, it), built));
                [0, 1].map(|part| graph.mux(graph.input(pointer, 0), if_true[part], if_false[part]))
            }
            Source::Choice => {
                // Rules look through phis, so these begin with inputs that tell nothing.
                let unknown = graph.convert(Conversion::Bitcast, pointer, Mode::I64);
                let inputs = vec![unknown; graph.input_count(pointer)];
                let phis = [(); 2].map(|()| graph.phi(graph.block(pointer), Mode::I64, &inputs));
                built.insert(pointer, phis);
                for position in 0..inputs.len() {
                    let extent = self.extent(graph, graph.input(pointer, position), built);
                    phis.into_iter().zip(extent).for_each(|(phi, value)| graph.set_input(phi, position, value));
                }
                phis
            }
        };
        built.insert(pointer, extent);
        extent
    }
}

fn alternatives(graph: &GraphView, choice: NodeId) -> SmallVec<[NodeId; 4]> {
    graph.inputs(choice).filter(|&input| graph.mode(input) == Mode::Ptr).collect()
}

/// The size of what a parameter, an Alloca or an allocator's result points at.
fn result_size(graph: &GraphView, result: NodeId) -> Option<Product> {
    let (tuple, index) = (graph.producer(result), (graph.proj_number(result) as usize).checked_sub(1)?);
    match graph.op(tuple) {
        Op::START => match graph.header().signature.params.get(index)?.passing {
            Passing::ByValue { size, .. } => Some(Product::of(size.into(), None)),
            _ => None,
        },
        Op::ALLOCA => Some(Product::of(1, [graph.operand(tuple, 0)])),
        Op::CALL if index == 0 => allocation_size(graph, tuple),
        _ => None,
    }
}

fn allocation_size(graph: &GraphView, call: NodeId) -> Option<Product> {
    let params = &graph.signature_of(call).params;
    let mut factors: SmallVec<[usize; 2]> =
        (0..params.len()).filter(|&index| params[index].facts.contains(ParamFacts::ALLOCATION_SIZE)).collect();
    if factors.is_empty() && !graph.attr(call).call_attributes().contains(crate::ir::Attributes::NO_BUILTIN) {
        let name = graph.library_name(graph.direct_callee(call)?)?;
        if matches!(name.as_str(), "strdup" | "strndup") {
            return duplicate_size(graph, call).map(|size| Product::of(size, None));
        }
        factors.extend_from_slice(ALLOCATORS.iter().find(|(known, _)| *known == name)?.1);
    }
    let is_size = |&index: &usize| params.get(index).is_some_and(|it| it.mode.is_integer() && it.mode.bits() <= 64);
    (!factors.is_empty() && factors.iter().all(is_size))
        .then(|| Product::of(1, factors.iter().map(|&index| graph.operand(call, index + 1))))
}

/// The bytes that `strdup` or `strndup` allocates for a constant string.
fn duplicate_size(graph: &GraphView, call: NodeId) -> Option<u64> {
    let mut arguments = graph.operands(call).skip(1);
    let (symbol, offset) = graph.symbol_address(arguments.next()?)?;
    let limit = arguments.next().map_or(Some(u128::MAX), |limit| graph.constant_bits(limit))?;
    let (facts, offset) = (graph.symbol(symbol), u64::try_from(offset).ok()?);
    let SymbolKind::Variable { size } = facts.kind else { return None };
    let is_fixed = facts.traits.flags.contains(SymbolFlags::CONSTANT) && !facts.interposable;
    let rest = size.checked_sub(offset).filter(|_| is_fixed)?.min(MAX_STRING);
    let Constant::Bytes(bytes) = graph.contents(symbol, offset, rest as u32)? else { return None };
    Some(limit.min(memchr::memchr(0, &bytes)? as u128) as u64 + 1)
}
