//! C++20 coroutines, in LLVM's switched-resume form.
//!
//! A coroutine becomes three functions. Its own symbol runs up to the first suspension, and the other two go on from any
//! suspension: one to resume, and one to destroy. Each is parsed from the same body and then [rewritten](rewrite), so
//! what follows knows nothing of coroutines. What must outlive a suspension is in the [frame].

mod frame;
mod rewrite;

use firn_schema::{Attributes, Definition, Linkage, SymbolFlags, SymbolId, SymbolTraits, Unit};
use hashbrown::HashMap;

use self::frame::Frame;
use super::{
    body::{Body, Callee, Instruction, Operand, ParsedFunction},
    error::Result,
    intrinsic::Intrinsic,
    symbols::new_symbol,
    types::Type,
};

/// The intrinsics `llvm.coro.*`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CoroutineOp {
    /// Names the promise.
    Id,
    /// Whether the frame must be allocated, which it always must.
    Alloc,
    Size,
    Align,
    Begin,
    /// From here on the coroutine counts as suspended, and another thread may resume it.
    Save,
    /// Calls `await_suspend` through a wrapper.
    Await,
    /// The same, if that gives a coroutine to go on with.
    AwaitHandle,
    /// Yields 0 on being resumed, 1 on being destroyed, and else leads to the `End`.
    Suspend,
    Free,
    /// Returns from a resumed coroutine. Before LLVM 22 it also yields the opposite of `IsInRamp`.
    End,
    IsInRamp,
    Dead,
    // These four work on any coroutine's handle.
    Resume,
    Destroy,
    Done,
    Promise,
}

impl CoroutineOp {
    pub fn named(name: &str) -> Option<CoroutineOp> {
        use CoroutineOp::*;
        Some(match name {
            "id" => Id,
            "alloc" => Alloc,
            "size" => Size,
            "align" => Align,
            "begin" => Begin,
            "save" => Save,
            "await.suspend.void" | "await.suspend.bool" => Await,
            "await.suspend.handle" => AwaitHandle,
            "suspend" => Suspend,
            "free" => Free,
            "end" => End,
            "is_in_ramp" => IsInRamp,
            "dead" => Dead,
            "resume" => Resume,
            "destroy" => Destroy,
            "done" => Done,
            "promise" => Promise,
            _ => return None,
        })
    }

    pub fn accepts(self, result: Type, arguments: &[Operand]) -> bool {
        use CoroutineOp::*;
        const PTR: Type = Type::PTR;
        let (results, parameters): (&[Type], &[Type]) = match self {
            Id => (&[Type::TOKEN], &[Type::I32, PTR, PTR, PTR]),
            Alloc => (&[Type::BOOL], &[Type::TOKEN]),
            Size | Align => (&[Type::I32, Type::I64], &[]),
            Begin | Free => (&[PTR], &[Type::TOKEN, PTR]),
            Save => (&[Type::TOKEN], &[PTR]),
            Await => (&[Type::Void, Type::BOOL], &[PTR; 3]),
            AwaitHandle => (&[Type::Void], &[PTR; 3]),
            Suspend => (&[Type::I8], &[Type::TOKEN, Type::BOOL]),
            End => (&[Type::Void, Type::BOOL], &[PTR, Type::BOOL, Type::TOKEN][..arguments.len().clamp(2, 3)]),
            IsInRamp => (&[Type::BOOL], &[]),
            Dead | Resume | Destroy => (&[Type::Void], &[PTR]),
            Done => (&[Type::BOOL], &[PTR]),
            Promise => (&[PTR], &[PTR, Type::I32, Type::BOOL]),
        };
        results.contains(&result) && arguments.iter().map(|argument| argument.ty).eq(parameters.iter().copied())
    }

    fn of(body: &Body, instruction: &Instruction) -> Option<CoroutineOp> {
        if let Callee::Intrinsic(Intrinsic::Coroutine(op)) = body.call(instruction)?.callee { Some(op) } else { None }
    }
}

/// Which of a coroutine's functions. The last two are also the numbers that a suspension yields to them.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Resume,
    Destroy,
    Ramp,
}

/// A coroutine's symbols, by [`Part`].
#[derive(Clone, Copy)]
struct Parts([SymbolId; 3]);

/// The coroutines of one module, by each of their symbols.
#[derive(Default)]
pub struct Coroutines(HashMap<SymbolId, (Part, Parts)>);

/// What the whole of a coroutine may claim, but not a part of it.
const CLAIMS: Attributes = Attributes::COROUTINE
    .union(Attributes::NO_RETURN)
    .union(Attributes::NO_READS)
    .union(Attributes::NO_WRITES)
    .union(Attributes::ONLY_ARGUMENT_MEMORY);

/// A resumed coroutine throws whatever its `unhandled_exception` does.
fn attributes_of(part: Part, whole: Attributes) -> Attributes {
    let of_ramp =
        Attributes::NO_UNWIND | Attributes::NO_UNWIND_TABLE | Attributes::ALWAYS_INLINE | Attributes::NO_TRACK;
    whole - CLAIMS - if part == Part::Ramp { Attributes::empty() } else { of_ramp }
}

impl Coroutines {
    /// Adds two functions to the unit for each coroutine.
    pub fn declare(unit: &mut Unit) -> Coroutines {
        let mut coroutines = Coroutines::default();
        for ramp in unit.symbol_ids() {
            let Definition::Function { attributes, has_body, .. } = &mut unit.symbols[ramp.0 as usize].definition
            else {
                continue;
            };
            let whole = *attributes;
            if !whole.contains(Attributes::COROUTINE) {
                continue;
            }
            *attributes = attributes_of(Part::Ramp, whole);
            if !*has_body {
                continue;
            }
            let [resume, destroy] = [(Part::Resume, "resume"), (Part::Destroy, "destroy")].map(|(part, suffix)| {
                let traits = SymbolTraits {
                    linkage: Linkage::Internal,
                    flags: SymbolFlags::DSO_LOCAL,
                    ..SymbolTraits::default()
                };
                let mut symbol = new_symbol(format!("{}.{suffix}", unit.symbol(ramp).name), traits);
                symbol.definition =
                    Definition::Function { attributes: attributes_of(part, whole), has_body: true, checks: None };
                unit.symbols.push(symbol);
                SymbolId(unit.symbols.len() as u32 - 1)
            });
            let parts = Parts([resume, destroy, ramp]);
            coroutines
                .0
                .extend([Part::Resume, Part::Destroy, Part::Ramp].map(|part| (parts.0[part as usize], (part, parts))));
        }
        coroutines
    }

    /// The function whose body in the file a function is made of.
    pub fn source_of(&self, function: SymbolId) -> SymbolId {
        self.0.get(&function).map_or(function, |(_, parts)| parts.0[Part::Ramp as usize])
    }

    /// A function without the intrinsics of coroutines.
    pub fn lower<'m>(&self, function: SymbolId, mut parsed: ParsedFunction<'m>) -> Result<ParsedFunction<'m>> {
        let is_intrinsic = |call: &super::body::Call| matches!(call.callee, Callee::Intrinsic(Intrinsic::Coroutine(_)));
        if let Some(&(part, parts)) = self.0.get(&function) {
            let frame = Frame::of(&parsed)?;
            parsed.header.attributes.flags = attributes_of(part, parsed.header.attributes.flags);
            rewrite::split(&mut parsed, &frame, part, parts)?;
        } else if parsed.body.calls.iter().any(is_intrinsic) {
            rewrite::lower_handle_operations(&mut parsed.body)?;
        }
        Ok(parsed)
    }
}
