//! Ops are data: one row each, in a registry that the back end and library users add to.

use bevy_ecs::{component::Component, resource::Resource};

use super::{Attr, Event, GraphView, NodeId, Register, Rule, node::Traits, ops};

/// An op's stable number.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Op(pub u16);

impl Op {
    /// The first number of the back end's range.
    pub(crate) const FIRST_MACHINE: Op = Op(256);
    /// The first number of library users' ops. Snapshots identify those by name.
    pub(crate) const FIRST_USER: Op = Op(1024);
}

/// What passes ask about instead of listing ops.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OpFlags(u16);

bitflags::bitflags! {
    impl OpFlags: u16 {
        /// Drawings label its input edges.
        const LABELED = 1 << 0;
        /// Its two operands may swap.
        const COMMUTATIVE = 1 << 1;
        /// Transfers control: it is its block's terminator.
        const CFOPCODE = 1 << 2;
        /// Transfers control into another function.
        const IP_CFOPCODE = 1 << 3;
        /// May leave by the exception edge of a Try.
        const FRAGILE = 1 << 4;
        /// Has several control successors.
        const FORKING = 1 << 5;
        /// Does not survive the `lower` stage.
        const HIGHLEVEL = 1 << 6;
        /// A constant with no operands: rematerialized, never spilled.
        const CONSTLIKE = 1 << 7;
        /// May stand in End's keep-alive list.
        const KEEP = 1 << 8;
    }
}

/// Whether a node must stay in its block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pin {
    Floats,
    Pinned,
    /// Pinned where it can trap, which is unless its memory input is NoMem.
    ExcPinned,
    /// Pinned where it can trap or touches changing memory, which is unless its memory input is NoMem.
    MemPinned,
}

/// How many operands a node has, memory not counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arity {
    Zero,
    Unary,
    Binary,
    Trinary,
    /// Fixed when the node is made.
    Variable,
    /// Can grow and shrink.
    Dynamic,
    Any,
}

/// What the fields of a node's [`Attr`] mean.
#[derive(Clone, Copy, Debug)]
pub enum AttrKind {
    None,
    /// `bits` is the value, or above 64 bits the detail is.
    Constant,
    /// `bits` is a small number.
    Number,
    /// `extra` is a [`SymbolicKind`](super::SymbolicKind); an address is `symbol` plus the signed offset `bits`.
    Symbolic,
    /// `symbol` alone, if there is one.
    Symbol,
    /// `bits` is a size and `extra` an alignment.
    Storage,
    /// `bits` is the element size of an indexed Sel or the offset of a field; `extra` is a packed
    /// [`BitField`](super::BitField); the detail may name the field.
    Field,
    Relation,
    Conversion,
    Overflow,
    Expectation,
    /// An [`Access`](super::Access).
    Access,
    /// An access, and a size in `bits`.
    SizedAccess,
    /// An access, and an [`Update`](super::Update) in `bits`.
    Update,
    /// The detail is a signature and `extra` holds [`Attributes`](super::Attributes).
    Call,
    /// The detail alone, if there is one.
    Detail,
    /// The detail is a mnemonic and `bits` holds [`Modifiers`](super::Modifiers).
    Instruction,
    /// The op prints and parses `bits` and `extra` itself.
    Custom(&'static AttrSyntax),
}

/// The text form of an op's own `bits` and `extra`. It has no line break or brace, and may be empty.
#[derive(Debug)]
pub struct AttrSyntax {
    pub print: fn(Attr) -> String,
    pub parse: fn(&str) -> Option<Attr>,
}

/// Checks what is particular to an op, and says what is wrong.
pub type Verify = fn(&GraphView, NodeId) -> Result<(), String>;

/// One row of the op table. How the op folds is in the registry's rules.
#[derive(Clone, Copy, Debug)]
pub struct OpInfo {
    pub op: Op,
    pub name: &'static str,
    pub summary: &'static str,
    pub pin: Pin,
    pub flags: OpFlags,
    pub arity: Arity,
    /// The index of the first numeric operand: 1 if input 0 is memory.
    pub first_operand: u8,
    pub attr: AttrKind,
    /// Whether two nodes' attributes make them the same operation; plain equality if absent.
    pub compare: Option<fn(Attr, Attr) -> bool>,
    pub verify: Option<Verify>,
}

impl OpInfo {
    const UNKNOWN: OpInfo = OpInfo::new(Op(u16::MAX), "", Pin::Pinned, Arity::Any);

    /// A row with no flags, memory or attributes.
    pub const fn new(op: Op, name: &'static str, pin: Pin, arity: Arity) -> OpInfo {
        let (flags, attr) = (OpFlags::empty(), AttrKind::None);
        OpInfo { op, name, summary: "", pin, flags, arity, first_operand: 0, attr, compare: None, verify: None }
    }

    /// Whether input 0 is memory.
    #[inline]
    pub const fn takes_memory(&self) -> bool {
        self.first_operand == 1
    }
}

/// The ops that graphs may hold, and the rules that simplify them as they are built.
#[derive(Resource, Clone)]
pub struct Registry {
    rows: Vec<OpInfo>,
    /// Parallel to `rows`.
    traits: Vec<Traits>,
    rules: Vec<Vec<&'static Rule>>,
    /// Whether equal nodes are merged. Constants always are.
    pub numbers_values: bool,
    /// The names of the back end's registers, by number.
    pub register_names: &'static [&'static str],
    /// Changes that the hooks have not seen yet.
    pub(super) news: Vec<Event>,
}

impl Default for Registry {
    /// The target-independent ops, without rules.
    fn default() -> Self {
        let (rows, traits, rules, news) = Default::default();
        let mut registry = Registry { rows, traits, rules, numbers_values: false, register_names: &[], news };
        ops::TABLE.iter().for_each(|&row| registry.register(row));
        registry
    }
}

impl Registry {
    /// Adds an op, in place of any with the same number.
    pub fn register(&mut self, row: OpInfo) {
        let number = usize::from(row.op.0);
        if self.rows.len() <= number {
            self.rows.resize(number + 1, OpInfo::UNKNOWN);
            self.traits.resize(number + 1, Traits::of(&OpInfo::UNKNOWN));
        }
        (self.rows[number], self.traits[number]) = (row, Traits::of(&row));
        self.news.push(Event::OpAdded { op: row.op, name: row.name });
    }

    /// Removes an op and its rules.
    pub fn unregister(&mut self, op: Op) {
        let Some(&OpInfo { name, .. }) = self.find(op) else { return };
        self.rows[usize::from(op.0)] = OpInfo::UNKNOWN;
        self.traits[usize::from(op.0)] = Traits::of(&OpInfo::UNKNOWN);
        self.rules.get_mut(usize::from(op.0)).into_iter().for_each(Vec::clear);
        self.news.push(Event::OpRemoved { op, name });
    }

    /// Lets a rule try every node of its ops, after the rules that were added before it.
    pub fn add_rule(&mut self, rule: &'static Rule) {
        for op in rule.ops {
            let number = usize::from(op.0);
            if self.rules.len() <= number {
                self.rules.resize(number + 1, Vec::new());
            }
            self.rules[number].push(rule);
        }
    }

    /// An op's row. An unknown op reads as a pinned one with no name.
    #[inline]
    pub fn info(&self, op: Op) -> &OpInfo {
        self.rows.get(usize::from(op.0)).unwrap_or(&OpInfo::UNKNOWN)
    }

    /// An op's row, if it is registered.
    pub fn find(&self, op: Op) -> Option<&OpInfo> {
        Some(self.info(op)).filter(|row| !row.name.is_empty())
    }

    /// Every registered op, by number.
    pub fn ops(&self) -> impl Iterator<Item = &OpInfo> {
        self.rows.iter().filter(|row| !row.name.is_empty())
    }

    /// The ops of library users, by number.
    pub fn user_ops(&self) -> impl Iterator<Item = &OpInfo> {
        self.rows.iter().skip(Op::FIRST_USER.0.into()).filter(|row| !row.name.is_empty())
    }

    /// The op with this name.
    pub fn named(&self, name: &str) -> Option<&OpInfo> {
        self.ops().find(|row| row.name == name)
    }

    /// The register with this name.
    pub fn register_named(&self, name: &str) -> Option<Register> {
        self.register_names.iter().position(|&known| known == name).map(|number| Register(number as u8))
    }

    #[inline]
    pub(super) fn traits(&self, op: Op) -> Traits {
        self.traits.get(usize::from(op.0)).copied().unwrap_or(const { Traits::of(&OpInfo::UNKNOWN) })
    }

    #[inline]
    pub(super) fn rules(&self, op: Op) -> &[&'static Rule] {
        self.rules.get(usize::from(op.0)).map_or(&[], Vec::as_slice)
    }
}
