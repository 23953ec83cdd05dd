//! A parsed function: flat lists of blocks, instructions and operands, with every type checked.

use firn_schema::{Attributes, CallingConvention, ParamFacts, Passing, SymbolId};

use super::{
    attributes::FunctionAttributes,
    intrinsic::Intrinsic,
    lexer::Span,
    outline::MetadataId,
    types::{Type, Types},
};
use crate::ir::{NodeFlags, Ordering};

pub struct ParsedFunction<'m> {
    pub header: FunctionHeader,
    pub body: Body,
    pub types: Types<'m>,
}

/// What stands before a function's body.
pub struct FunctionHeader {
    pub name: Span,
    pub result: Parameter,
    pub parameters: Vec<Parameter>,
    pub variadic: bool,
    pub convention: CallingConvention,
    pub attributes: FunctionAttributes,
    pub personality: Option<Operand>,
    pub subprogram: Option<MetadataId>,
}

/// An argument, the result of an instruction, or a label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LocalId(pub u32);

/// A position in [`Body::blocks`].
pub type BlockNumber = u32;

#[derive(Clone, Copy)]
pub struct Local {
    pub ty: Type,
    /// The block that defines it or, for a label, that it names.
    pub block: Option<BlockNumber>,
    pub first_mention: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub ty: Type,
    pub value: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Local(LocalId),
    /// A scalar of at most 64 bits, zero-extended.
    Bits(u64),
    /// A wider scalar, in [`Body::limbs`].
    Limbs(Span),
    Zero,
    /// `undef` or `poison`; also metadata that Firn has no use for.
    Undefined,
    Symbol(SymbolId),
    /// The members of an aggregate or the lanes of a vector, in [`Body::operands`].
    Elements(Span),
    /// A constant expression, in [`Body::expressions`].
    Expression(u32),
}

impl Operand {
    pub fn integer(value: u64) -> Operand {
        Operand { ty: Type::I64, value: Value::Bits(value) }
    }

    pub fn local(self) -> Option<LocalId> {
        if let Value::Local(local) = self.value { Some(local) } else { None }
    }

    /// The value of a constant of at most 64 bits.
    pub fn unsigned(self) -> Option<u64> {
        match self.value {
            Value::Bits(bits) => Some(bits),
            Value::Zero => Some(0),
            _ => None,
        }
    }

    pub fn signed(self) -> Option<i64> {
        let unused = 64 - self.ty.bits().clamp(1, 64);
        self.unsigned().map(|bits| (bits << unused) as i64 >> unused)
    }
}

#[derive(Clone, Copy)]
pub struct Instruction {
    pub kind: Kind,
    /// Those that do not apply to its kind are ignored.
    pub flags: NodeFlags,
    /// The type of the result.
    pub ty: Type,
    pub result: Option<LocalId>,
    /// In [`Body::operands`].
    pub operands: Span,
    /// The opcode in the text or, in bitcode, the instruction's number.
    pub span: Span,
    pub location: Option<MetadataId>,
    /// The `!tbaa` of a memory access, or the `!prof` of a branch.
    pub annotation: Option<MetadataId>,
    /// The `!range` of a load.
    pub range: Option<MetadataId>,
}

impl Instruction {
    pub fn new(kind: Kind, ty: Type, span: Span) -> Instruction {
        let (flags, operands) = (NodeFlags::empty(), Span::default());
        Instruction { kind, flags, ty, result: None, operands, span, location: None, annotation: None, range: None }
    }
}

/// What an instruction does. Operands are in LLVM's order unless told otherwise.
#[derive(Clone, Copy)]
pub enum Kind {
    Binary(BinaryOp),
    FloatNegate,
    Compare(Predicate),
    Cast(Cast),
    Select,
    Freeze,
    /// Pairs of a value and a label.
    Phi,
    /// A `getelementptr`: the base, then pairs of an index and its constant scale.
    Address,
    /// The operand counts the elements.
    Alloca {
        element: Type,
        align: u32,
    },
    Load(Access),
    Store(Access),
    Update(Update, Access),
    CompareExchange(Access),
    Fence(Ordering),
    ExtractElement,
    InsertElement,
    Shuffle,
    ExtractValue {
        first_part: u32,
    },
    InsertValue {
        first_part: u32,
    },
    VaArg,
    /// A `call`, `invoke` or `callbr`, in [`Body::calls`]. The operands are the arguments.
    Call(u32),
    /// The operands are the clauses: a pointer catches, an array filters.
    LandingPad {
        cleanup: bool,
    },
    Return,
    Jump,
    /// The successors are those for true and for false.
    Branch,
    /// The selector, then a value for each successor but the first.
    Switch,
    IndirectBranch,
    Resume,
    Unreachable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    UDiv,
    SDiv,
    URem,
    SRem,
    Shl,
    LShr,
    AShr,
    And,
    Or,
    Xor,
    FAdd,
    FSub,
    FMul,
    FDiv,
    FRem,
}

impl BinaryOp {
    pub fn is_float(self) -> bool {
        matches!(self, BinaryOp::FAdd | BinaryOp::FSub | BinaryOp::FMul | BinaryOp::FDiv | BinaryOp::FRem)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cast {
    Trunc,
    ZExt,
    SExt,
    /// `fpext` or `fptrunc`.
    FloatResize,
    FloatToUnsigned,
    FloatToSigned,
    UnsignedToFloat,
    SignedToFloat,
    PtrToInt,
    IntToPtr,
    Bitcast,
}

/// The operation of an `atomicrmw`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Update {
    Exchange,
    Binary(BinaryOp),
    Nand,
    /// Applies an intrinsic to the old value and the operand.
    Intrinsic(Intrinsic),
    IncrementWrapping,
    DecrementWrapping,
}

#[derive(Clone, Copy, Hash)]
pub struct Access {
    pub align: u32,
    pub volatile: bool,
    pub ordering: Ordering,
}

bitflags::bitflags! {
    /// The outcomes of a comparison for which it is true.
    #[derive(Clone, Copy, PartialEq, Eq, Hash)]
    pub struct Predicate: u8 {
        const EQUAL = 1 << 0;
        const LESS = 1 << 1;
        const GREATER = 1 << 2;
        const UNORDERED = 1 << 3;
        /// Integers are compared with their sign.
        const SIGNED = 1 << 4;

        const UNEQUAL = Self::LESS.bits() | Self::GREATER.bits();
        const AT_MOST = Self::LESS.bits() | Self::EQUAL.bits();
        const AT_LEAST = Self::GREATER.bits() | Self::EQUAL.bits();
    }
}

/// A parameter or result with its attributes.
#[derive(Clone, Copy)]
pub struct Parameter {
    pub ty: Type,
    pub passing: Passing,
    pub facts: ParamFacts,
    /// What an indirect operand of inline assembly points at.
    pub element: Option<Type>,
    /// Of what a pointer points at; 0 if unknown.
    pub align: u32,
    pub dereferenceable: u16,
    /// Its `range` attribute, for [`Outline::node_at`](super::outline::Outline::node_at).
    pub range: Option<u32>,
}

impl Parameter {
    pub fn plain(ty: Type) -> Parameter {
        let (passing, facts, element, align, dereferenceable, range) = Default::default();
        Parameter { ty, passing, facts, element, align, dereferenceable, range }
    }
}

#[derive(Clone, Copy)]
pub struct Call {
    pub callee: Callee,
    /// The callee in the text or, in bitcode, the instruction's number.
    pub span: Span,
    /// An intrinsic's name, in [`Outline::text`](super::outline::Outline::text).
    pub name: Span,
    pub result: Parameter,
    /// In [`Body::parameters`], one for each argument.
    pub parameters: Span,
    pub variadic: bool,
    pub convention: CallingConvention,
    pub attributes: Attributes,
    pub must_tail: bool,
    pub exit: CallExit,
}

#[derive(Clone, Copy)]
pub enum Callee {
    Address(Operand),
    Intrinsic(Intrinsic),
    Assembly(Assembly),
}

#[derive(Clone, Copy)]
pub struct Assembly {
    /// The strings in [`Outline::text`](super::outline::Outline::text), without their quotes.
    pub template: Span,
    pub constraints: Span,
    pub has_side_effects: bool,
    pub intel_syntax: bool,
    pub may_unwind: bool,
}

/// Where control goes after a call.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum CallExit {
    Next,
    /// To the block's first successor or, by an exception, to its second.
    Invoke,
    /// To any of the block's successors; the first if the assembly does not jump.
    Goto,
}

#[derive(Clone, Copy, Hash)]
pub struct Block {
    /// In [`Body::instructions`]: phis first, the terminator last.
    pub instructions: Span,
    /// In [`Body::targets`].
    pub successors: Span,
}

/// What a debug record's operand is to its variable.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum DebugRole {
    /// Where it is, all its life.
    Address,
    /// What it is from here on.
    Value,
}

/// A `#dbg_declare` or `#dbg_value`, or the call of an intrinsic that older versions of LLVM have in its place.
pub struct DebugRecord {
    /// In [`Body::instructions`].
    pub before: u32,
    pub role: DebugRole,
    /// `None` if Firn cannot tell.
    pub value: Option<Operand>,
    pub variable: MetadataId,
    pub expression: Vec<u64>,
    /// `None` for a call, whose own location counts.
    pub location: Option<MetadataId>,
}

#[derive(Default)]
pub struct Body {
    /// The parameters come first.
    pub locals: Vec<Local>,
    pub parameter_count: usize,
    pub blocks: Vec<Block>,
    pub instructions: Vec<Instruction>,
    pub expressions: Vec<Instruction>,
    pub operands: Vec<Operand>,
    pub limbs: Vec<u64>,
    pub calls: Vec<Call>,
    pub parameters: Vec<Parameter>,
    pub targets: Vec<BlockNumber>,
    /// The blocks whose addresses are taken, by label number.
    pub labels: Vec<BlockNumber>,
    /// Whether some value has more than [`FEW_PARTS`](super::limits::FEW_PARTS).
    pub has_large_values: bool,
    /// In the order of the instructions.
    pub debug_records: Vec<DebugRecord>,
}

impl Body {
    pub fn operands(&self, span: Span) -> &[Operand] {
        &self.operands[span.range()]
    }

    pub fn instructions(&self, block: BlockNumber) -> &[Instruction] {
        &self.instructions[self.blocks[block as usize].instructions.range()]
    }

    pub fn successors(&self, block: BlockNumber) -> &[BlockNumber] {
        &self.targets[self.blocks[block as usize].successors.range()]
    }

    pub fn local(&self, id: LocalId) -> &Local {
        &self.locals[id.0 as usize]
    }

    pub fn call(&self, instruction: &Instruction) -> Option<&Call> {
        if let Kind::Call(call) = instruction.kind { Some(&self.calls[call as usize]) } else { None }
    }

    pub fn is_terminator(&self, kind: Kind) -> bool {
        match kind {
            Kind::Call(call) => self.calls[call as usize].exit != CallExit::Next,
            Kind::Return | Kind::Jump | Kind::Branch | Kind::Switch | Kind::IndirectBranch => true,
            Kind::Resume | Kind::Unreachable => true,
            _ => false,
        }
    }

    /// The members of a constant that lists them.
    pub fn elements(&self, constant: Operand) -> &[Operand] {
        if let Value::Elements(members) = constant.value { self.operands(members) } else { &[] }
    }

    pub fn add_elements(&mut self, elements: impl Iterator<Item = Operand>) -> Value {
        let start = self.operands.len();
        self.operands.extend(elements);
        Value::Elements(Span::new(start, self.operands.len()))
    }

    pub fn add_limbs(&mut self, limbs: &[u64]) -> Value {
        self.limbs.extend_from_slice(limbs);
        Value::Limbs(Span::new(self.limbs.len() - limbs.len(), self.limbs.len()))
    }

    /// A constant of at most 128 bits.
    pub fn add_scalar(&mut self, value: u128, bits: u32) -> Value {
        let value = value & u128::MAX >> (128 - bits);
        if bits <= 64 { Value::Bits(value as u64) } else { self.add_limbs(&[value as u64, (value >> 64) as u64]) }
    }

    /// Forgets the constants of an initializer that has been written.
    pub fn clear_constants(&mut self) {
        self.operands.clear();
        self.expressions.clear();
        self.limbs.clear();
    }

    /// The address that an instruction calls.
    pub fn callee(&self, instruction: &Instruction) -> Option<Operand> {
        if let Callee::Address(address) = self.call(instruction)?.callee { Some(address) } else { None }
    }

    /// The low 128 bits of a constant scalar.
    pub fn constant_bits(&self, operand: Operand) -> Option<u128> {
        match operand.value {
            Value::Limbs(limbs) => {
                Some(self.limbs[limbs.range()].iter().take(2).rfold(0, |high, &limb| high << 64 | u128::from(limb)))
            }
            _ => operand.unsigned().map(u128::from),
        }
    }
}
