//! Whether two accesses can touch the same bytes, judged by bases and offsets, objects and escape, and types.

use super::{
    effects::{arguments, call_attributes},
    variables::{Storage, Variable, Variables},
};
use crate::ir::{
    Attributes, Detail, DetailId, Graph, GraphView, Mode, NodeId, Op, Ordering, ParamFacts, Passing, Slot, SymbolKind,
    UsageFlags,
};

/// Longer chains of address arithmetic are not looked through.
const MAX_STEPS: usize = 12;

/// What an address is a fixed distance from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    Symbol(Slot),
    Node(NodeId),
}

impl Base {
    /// How many bytes from here on can be read anywhere without a fault.
    pub fn valid_bytes(self, graph: &GraphView) -> u64 {
        match self {
            Base::Node(base) if graph.op(base) == Op::LOCAL => graph.attr(base).bits,
            Base::Node(base) if graph.unary(base, Op::PROJ) == Some(graph.start()) => {
                let index = graph.proj_number(base).wrapping_sub(1) as usize;
                graph.header().signature.params.get(index).map_or(0, |param| param.dereferenceable.into())
            }
            Base::Node(_) => 0,
            Base::Symbol(symbol) => match graph.symbol(symbol) {
                facts if facts.traits.linkage == firn_schema::Linkage::ExternWeak => 0,
                crate::ir::SymbolFacts { kind: SymbolKind::Variable { size }, .. } => size,
                _ => 0,
            },
        }
    }
}

/// A pointer, taken apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub base: Base,
    pub offset: i64,
}

impl Address {
    /// Takes the constant offsets off a pointer.
    pub fn of(graph: &GraphView, mut pointer: NodeId) -> Address {
        let mut offset = 0i64;
        for _ in 0..MAX_STEPS {
            let Some(step) = fixed_step(graph, pointer) else { break };
            (pointer, offset) = (graph.input(pointer, 0), offset.wrapping_add(step));
        }
        match graph.symbol_address(pointer) {
            Some((symbol, start)) => Address { base: Base::Symbol(symbol), offset: offset.wrapping_add(start) },
            None => Address { base: Base::Node(pointer), offset },
        }
    }

    /// The address this many bytes further on.
    pub fn plus(self, bytes: i64) -> Address {
        Address { offset: self.offset.wrapping_add(bytes), ..self }
    }

    /// How far this lies past another address with the same base.
    pub fn past(self, other: Address) -> Option<i64> {
        (self.base == other.base).then(|| self.offset.wrapping_sub(other.offset))
    }

    /// A node for this address.
    pub fn build(self, graph: &mut Graph) -> NodeId {
        match self.base {
            Base::Symbol(symbol) => graph.address(symbol, self.offset),
            Base::Node(base) => graph.offset(graph.resolve(base), self.offset),
        }
    }
}

/// How far a pointer lies past its first input, if that is fixed.
pub fn fixed_step(graph: &GraphView, pointer: NodeId) -> Option<i64> {
    match graph.op(pointer) {
        Op::OFFSET => graph.constant_bits(graph.input(pointer, 1)).map(|bits| bits as i64),
        Op::SEL if graph.input_count(pointer) == 1 => Some(graph.attr(pointer).bits as i64),
        Op::CONFIRM => Some(0),
        _ => None,
    }
}

/// What a pointer leads into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Object {
    Unknown,
    Variable(Variable),
    Global { symbol: Slot, usage: UsageFlags },
}

impl Object {
    /// The object behind a pointer.
    pub fn of(graph: &GraphView, variables: &Variables, mut pointer: NodeId) -> Object {
        for _ in 0..MAX_STEPS {
            if let Some(variable) = variables.target(pointer) {
                return Object::Variable(variable);
            }
            if !matches!(graph.op(pointer), Op::OFFSET | Op::SEL | Op::CONFIRM) {
                break;
            }
            pointer = graph.input(pointer, 0);
        }
        graph.symbol_address(pointer).map_or(Object::Unknown, |(symbol, _)| Object::global(graph, symbol))
    }

    /// The object that a symbol names.
    pub fn global(graph: &GraphView, symbol: Slot) -> Object {
        let facts = graph.symbol(symbol);
        if !matches!(facts.kind, SymbolKind::Variable { .. }) {
            return Object::Unknown;
        }
        let known = facts.traits.linkage.is_local().then(|| graph.usage(symbol)).flatten();
        let taken = |flags: &UsageFlags| flags.contains(UsageFlags::ADDRESS_TAKEN);
        let mut usage = known.map(|usage| usage.flags).filter(|flags| !taken(flags)).unwrap_or(UsageFlags::all());
        if facts.traits.flags.contains(firn_schema::SymbolFlags::CONSTANT) {
            usage -= UsageFlags::WRITTEN;
        }
        Object::Global { symbol, usage }
    }

    /// Whether it is a global that keeps its first value.
    pub fn is_constant(self) -> bool {
        matches!(self, Object::Global { usage, .. } if !usage.contains(UsageFlags::WRITTEN))
    }

    /// Whether it ends when the function returns.
    pub fn is_in_frame(self) -> bool {
        matches!(self, Object::Variable(Variable { storage: Storage::Frame, .. }))
    }

    /// Whether its address does not escape, so that a call can reach it only through its own arguments.
    pub fn is_private(self) -> bool {
        matches!(self, Object::Variable(variable) if variable.storage != Storage::Argument && !variable.escapes())
    }

    fn may_be(self, other: Object) -> bool {
        use Object::{Global, Unknown, Variable};
        let is_argument = |variable: self::Variable| variable.storage == Storage::Argument;
        match (self, other) {
            (Unknown, Unknown) => true,
            (Variable(a), Variable(b)) => a.root == b.root || is_argument(a) && is_argument(b),
            (Global { symbol: a, .. }, Global { symbol: b, .. }) => a == b,
            (Variable(_), Unknown) => !self.is_private(),
            (Global { usage, .. }, Unknown) => usage.contains(UsageFlags::ADDRESS_TAKEN),
            (Global { .. }, Variable(variable)) => is_argument(variable) && self.may_be(Unknown),
            (Unknown, _) | (Variable(_), Global { .. }) => other.may_be(self),
        }
    }
}

/// A run of bytes in memory.
#[derive(Clone, Copy, Debug)]
pub struct Location {
    pub address: Address,
    pub size: u64,
    pub object: Object,
    pub alias_class: Option<DetailId>,
}

impl Location {
    /// Where another location begins within this one, if all of it lies within.
    pub fn covers(&self, part: &Location) -> Option<u64> {
        let start = u64::try_from(part.address.past(self.address)?).ok()?;
        (start.checked_add(part.size)? <= self.size).then_some(start)
    }

    /// The same bytes without their alias class, for questions about a later write. In C a write may change the type of
    /// memory, so type-based alias analysis can only separate a read from earlier writes.
    pub fn of_any_type(self) -> Location {
        Location { alias_class: None, ..self }
    }

    /// Whether it can be read anywhere without a fault.
    pub fn is_always_valid(&self, graph: &GraphView) -> bool {
        let size = self.address.base.valid_bytes(graph);
        u64::try_from(self.address.offset).is_ok_and(|start| start.saturating_add(self.size) <= size)
    }
}

/// Alias queries on one graph. Two accesses with the same base node are assumed to have the same base address, so both
/// must belong to the same iteration of any loop that computes it.
#[derive(Clone, Copy)]
pub struct Aliases<'a, 'w> {
    pub graph: &'a GraphView<'w>,
    pub variables: &'a Variables,
}

impl Aliases<'_, '_> {
    /// What a Load reads, or what a Store, CopyB or Fill writes.
    pub fn location(self, access: NodeId) -> Location {
        self.through(access, 1)
    }

    /// What a CopyB reads.
    pub fn source(self, copy: NodeId) -> Location {
        self.through(copy, 2)
    }

    fn through(self, access: NodeId, position: usize) -> Location {
        let (graph, pointer) = (self.graph, self.graph.input(access, position));
        let (object, alias_class) = (Object::of(graph, self.variables, pointer), graph.attr(access).detail);
        Location { address: Address::of(graph, pointer), size: access_size(graph, access), object, alias_class }
    }

    /// Whether two locations may share a byte.
    pub fn overlap(self, a: &Location, b: &Location) -> bool {
        match b.address.past(a.address) {
            Some(distance) => distance.unsigned_abs() < if distance < 0 { b.size } else { a.size },
            None => self.may_share_memory(a, b),
        }
    }

    /// Whether two locations may overlap, whatever their addresses are. It holds across the trips of a loop too.
    pub fn may_share_memory(self, a: &Location, b: &Location) -> bool {
        // Programs read a local array as another type more often than C allows, and other compilers let them.
        let are_locals = a.object.is_in_frame() && b.object.is_in_frame();
        a.object.may_be(b.object) && (are_locals || self.types_overlap(a.alias_class, b.alias_class))
    }

    fn types_overlap(self, a: Option<DetailId>, b: Option<DetailId>) -> bool {
        match a.zip(b).map(|(a, b)| (self.graph.detail(a), self.graph.detail(b))) {
            Some((Detail::AliasClass(a), Detail::AliasClass(b))) => {
                a.first() != b.first() || a.iter().zip(b).all(|(a, b)| a == b)
            }
            _ => true,
        }
    }

    /// Whether a link of the memory chain may change a location.
    pub fn may_write(self, effect: NodeId, location: &Location) -> bool {
        let graph = self.graph;
        if location.object.is_constant() {
            return false;
        }
        match graph.op(effect) {
            Op::STORE | Op::COPY_B | Op::FILL if !self.is_atomic(effect) => {
                self.overlap(&self.location(effect), location)
            }
            Op::STORE => !location.object.is_private() || self.overlap(&self.location(effect), location),
            Op::LIFE_START | Op::LIFE_END => self.is_marked_by(effect, location),
            Op::ORDERED_LOAD if !self.is_atomic(effect) => false,
            Op::PREFETCH | Op::BOUND | Op::STACK_SAVE => false,
            Op::CALL => {
                let attributes = call_attributes(graph, effect);
                !attributes.contains(Attributes::NO_WRITES) && self.reaches(effect, attributes, location, true)
            }
            _ => !location.object.is_private(),
        }
    }

    /// Whether a node that takes memory may observe a location, or lets code that may do so run.
    pub fn may_read(self, node: NodeId, location: &Location) -> bool {
        let graph = self.graph;
        let is_hidden = location.object.is_private() && location.object.is_in_frame();
        match graph.op(node) {
            Op::LOAD => self.overlap(&self.location(node), location),
            Op::COPY_B => self.overlap(&self.source(node), location),
            // A store to a bit-field keeps the bits around it.
            Op::STORE if !super::effects::is_simple_access(graph, node) => {
                !is_hidden || self.overlap(&self.location(node), location)
            }
            Op::STORE | Op::FILL | Op::LIFE_START | Op::LIFE_END | Op::PREFETCH | Op::UNREACHABLE => false,
            Op::PHI | Op::JMP | Op::COND | Op::SWITCH | Op::IJMP | Op::TRY | Op::ASM_GOTO => false,
            Op::DIV | Op::UDIV | Op::REM | Op::UREM | Op::BOUND => false,
            Op::RETURN | Op::RESUME => !location.object.is_in_frame(),
            Op::CALL => {
                let attributes = call_attributes(graph, node);
                !(is_hidden || attributes.contains(super::effects::COMES_BACK))
                    || self.reaches(node, attributes, location, false)
            }
            _ => !is_hidden,
        }
    }

    /// Whether a LifeStart or LifeEnd is that of a location's variable.
    pub fn is_marked_by(self, marker: NodeId, location: &Location) -> bool {
        matches!(location.object, Object::Variable(variable) if variable.root == self.graph.input(marker, 1))
    }

    /// Whether a callee can access a location, through its arguments or otherwise.
    fn reaches(self, call: NodeId, attributes: Attributes, location: &Location, to_write: bool) -> bool {
        if !location.object.is_private() && !attributes.contains(Attributes::ONLY_ARGUMENT_MEMORY) {
            return true;
        }
        arguments(self.graph, call).any(|(argument, param)| {
            let is_only_read =
                param.facts.contains(ParamFacts::READ_ONLY) || matches!(param.passing, Passing::ByValue { .. });
            param.mode == Mode::Ptr
                && !(to_write && is_only_read)
                && Object::of(self.graph, self.variables, argument).may_be(location.object)
        })
    }

    fn is_atomic(self, access: NodeId) -> bool {
        self.graph.attr(access).access().ordering != Ordering::NotAtomic
    }
}

/// How many bytes a Load, Store, CopyB or Fill touches at each of its addresses.
pub fn access_size(graph: &GraphView, access: NodeId) -> u64 {
    match graph.op(access) {
        Op::LOAD | Op::STORE => access_mode(graph, access).bytes().into(),
        _ => graph.attr(access).bits,
    }
}

/// The mode of the value that a Load or Store moves.
pub fn access_mode(graph: &GraphView, access: NodeId) -> Mode {
    graph.mode(if graph.op(access) == Op::LOAD { access } else { graph.input(access, 2) })
}
