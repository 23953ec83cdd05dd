//! All that decides a function's graph, free of the numbers and names that a file gives to its parts.
//!
//! The parsed function is hashed, and whatever in it refers to the rest of the file gives way to what it means: a type
//! to its structure, metadata to what it says, and a symbol or source scope to the order of its first mention. So the
//! digest survives an edit elsewhere, and is the same for an equal function in another file.

use std::{
    hash::{Hash, Hasher},
    mem::discriminant,
};

use firn_schema::{Binding, Bindings, Definition, SymbolId, UnitFlags};
use hashbrown::DefaultHashBuilder;
use indexmap::IndexSet;

use super::{
    Module,
    body::{
        Assembly, Body, Call, Callee, DebugRecord, FunctionHeader, Instruction, Kind, Local, Operand, Parameter,
        ParsedFunction, Value,
    },
    lexer::Span,
    operations::UPDATES,
    outline::MetadataId,
    types::{AggregateId, Shape, Type, TypeTable},
};
use crate::ir::DigestBuffer;

type Digest = [u8; blake3::OUT_LEN];
type Mentions<T> = IndexSet<T, DefaultHashBuilder>;

/// Functions with the same digest have the same graph, if their mentions take the first slots and what the graph asks
/// about those gets the same answers.
pub struct Identity {
    pub digest: Digest,
    pub mentions: Bindings,
}

/// What the identities of one file's functions share.
pub struct Identities<'m, 't> {
    module: &'m Module<'t>,
    /// By aggregate id.
    types: Vec<Digest>,
}

impl<'m, 't> Identities<'m, 't> {
    pub fn of(module: &'m Module<'t>) -> Self {
        Identities { module, types: type_digests(&[], module.outline.types()) }
    }

    /// The identity of one of [`Module::functions`].
    pub fn function(&self, function: SymbolId, ParsedFunction { header, body, types }: &ParsedFunction) -> Identity {
        let Module { outline, flags, .. } = self.module;
        let mut writer = Writer {
            module: self.module,
            function,
            type_digests: [&self.types, &type_digests(&self.types, &types.own)],
            out: DigestBuffer::with_capacity(256 + 48 * body.instructions.len()),
            symbols: Mentions::default(),
            scopes: Mentions::default(),
            types: Mentions::default(),
            nodes: Mentions::default(),
        };
        writer.out.add((outline.exposed_labels.contains(&function), flags.attributes, flags.codegen, flags.kept));
        writer.out.add((flags.unit.contains(UnitFlags::SHADOW_STACK), outline.types().packs_wide_integers));
        writer.symbol(function);
        writer.header(header);
        writer.body(body);
        let symbols = writer.symbols.into_iter().map(Binding::Symbol).collect();
        Identity { digest: writer.out.digest(), mentions: Bindings { symbols, scopes: Vec::from_iter(writer.scopes) } }
    }
}

/// The digests of a table's aggregates, whose ids follow those of `earlier`.
fn type_digests(earlier: &[Digest], table: &TypeTable) -> Vec<Digest> {
    let mut digests: Vec<Digest> = Vec::new();
    for shape in table.shapes() {
        let mut out = DigestBuffer::default();
        let members = match shape {
            Shape::Array { element, length } => {
                out.add((0u8, length));
                std::slice::from_ref(element)
            }
            Shape::Struct { fields, packed } => {
                out.add((1u8, packed));
                fields
            }
        };
        for &member in members {
            match member {
                Type::Aggregate(id) => out.add((discriminant(&member), digest_of(id, [earlier, &digests]))),
                _ => out.add(member),
            }
        }
        digests.push(out.digest());
    }
    digests
}

fn digest_of(AggregateId(id): AggregateId, [shared, own]: [&[Digest]; 2]) -> Digest {
    *shared.get(id as usize).unwrap_or_else(|| &own[id as usize - shared.len()])
}

/// What an instruction takes a metadata node for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    Location,
    Annotation,
    Range,
}

/// Writes out one function. Records are taken apart in full, so that a new field cannot be forgotten. Spans of the
/// input only place errors, and are left out.
struct Writer<'a> {
    module: &'a Module<'a>,
    function: SymbolId,
    /// Those of the module's types, and of the function's own.
    type_digests: [&'a [Digest]; 2],
    out: DigestBuffer,
    symbols: Mentions<SymbolId>,
    scopes: Mentions<u32>,
    types: Mentions<AggregateId>,
    nodes: Mentions<(Role, MetadataId)>,
}

impl Writer<'_> {
    fn header(&mut self, header: &FunctionHeader) {
        let FunctionHeader { name: _, result, parameters, variadic, convention, attributes, personality, subprogram } =
            header;
        self.parameter(result);
        self.list(parameters, Self::parameter);
        self.out.add((variadic, convention, attributes));
        self.list(personality.as_slice(), Self::operand);
        self.list(subprogram.as_slice(), |writer, &id| writer.scope(id, None));
    }

    fn body(&mut self, body: &Body) {
        let Body {
            locals,
            parameter_count,
            blocks,
            instructions,
            expressions,
            operands,
            limbs,
            calls,
            parameters,
            targets,
            labels,
            has_large_values,
            debug_records,
        } = body;
        self.out.add((parameter_count, blocks, limbs, targets, labels, has_large_values));
        self.list(locals, |writer, &Local { ty, block, first_mention: _ }| {
            writer.ty(ty);
            writer.out.add(block);
        });
        self.list(instructions, Self::instruction);
        self.list(expressions, Self::instruction);
        self.list(operands, Self::operand);
        self.list(calls, Self::call);
        self.list(parameters, Self::parameter);
        self.list(debug_records, |writer, DebugRecord { before, role, value, variable, expression, location }| {
            writer.out.add((before, role, expression));
            writer.list(value.as_slice(), Self::operand);
            writer.scope(*variable, None);
            writer.list(location.as_slice(), |writer, &id| writer.position(id));
        });
    }

    #[inline]
    fn list<T>(&mut self, items: &[T], mut write: impl FnMut(&mut Self, &T)) {
        self.out.add(items.len());
        items.iter().for_each(|item| write(self, item));
    }

    #[inline]
    fn ty(&mut self, ty: Type) {
        let Type::Aggregate(id) = ty else { return self.out.add(ty) };
        let (ordinal, is_new) = self.types.insert_full(id);
        self.out.add((discriminant(&ty), ordinal));
        if is_new {
            self.out.write(&digest_of(id, self.type_digests));
        }
    }

    fn instruction(&mut self, instruction: &Instruction) {
        let Instruction { kind, flags, ty, result, operands, span: _, location, annotation, range } = *instruction;
        self.kind(kind);
        self.ty(ty);
        self.out.add((flags, result.map(|local| local.0), operands));
        self.list(location.as_slice(), |writer, &id| writer.position(id));
        let Module { outline, .. } = self.module;
        self.list(annotation.as_slice(), |writer, &id| {
            if writer.is_first_mention(Role::Annotation, id) {
                writer.out.add((
                    writer.module.alias_class(id),
                    outline.branch_weights(id),
                    outline.loop_hints(id).bits(),
                ));
            }
        });
        self.list(range.as_slice(), |writer, &id| {
            if writer.is_first_mention(Role::Range, id) {
                writer.out.add(outline.range(id));
            }
        });
    }

    fn kind(&mut self, kind: Kind) {
        self.out.add(discriminant(&kind));
        match kind {
            Kind::Binary(op) => self.out.add(op),
            Kind::Compare(predicate) => self.out.add(predicate),
            Kind::Cast(cast) => self.out.add(cast),
            Kind::Alloca { element, align } => {
                self.ty(element);
                self.out.add(align);
            }
            Kind::Load(access) | Kind::Store(access) | Kind::CompareExchange(access) => self.out.add(access),
            Kind::Update(update, access) => self.out.add((UPDATES.iter().position(|it| it.1 == Some(update)), access)),
            Kind::Fence(ordering) => self.out.add(ordering),
            Kind::ExtractValue { first_part: number }
            | Kind::InsertValue { first_part: number }
            | Kind::Call(number) => self.out.add(number),
            Kind::LandingPad { cleanup } => self.out.add(cleanup),
            Kind::FloatNegate | Kind::Select | Kind::Freeze | Kind::Phi | Kind::Address | Kind::VaArg => {}
            Kind::ExtractElement | Kind::InsertElement | Kind::Shuffle => {}
            Kind::Return | Kind::Jump | Kind::Branch | Kind::Switch | Kind::IndirectBranch => {}
            Kind::Resume | Kind::Unreachable => {}
        }
    }

    #[inline]
    fn operand(&mut self, &Operand { ty, value }: &Operand) {
        self.ty(ty);
        self.out.add(discriminant(&value));
        match value {
            Value::Local(local) => self.out.add(local.0),
            Value::Bits(bits) => self.out.add(bits),
            Value::Limbs(span) | Value::Elements(span) => self.out.add(span),
            Value::Symbol(symbol) => self.symbol(symbol),
            Value::Expression(index) => self.out.add(index),
            Value::Zero | Value::Undefined => {}
        }
    }

    fn call(&mut self, call: &Call) {
        let Call { callee, span: _, name, result, parameters, variadic, convention, attributes, must_tail, exit } =
            *call;
        self.parameter(&result);
        self.out.add((parameters, variadic, convention, attributes, must_tail, exit, discriminant(&callee)));
        let text = |span: Span| &self.module.outline.text[span.range()];
        match callee {
            Callee::Address(address) => self.operand(&address),
            Callee::Intrinsic(_) => self.out.add(text(name)),
            Callee::Assembly(Assembly { template, constraints, has_side_effects, intel_syntax, may_unwind }) => {
                self.out.add((text(template), text(constraints), has_side_effects, intel_syntax, may_unwind));
            }
        }
    }

    fn parameter(&mut self, &Parameter { ty, passing, facts, element, align, dereferenceable, range }: &Parameter) {
        self.ty(ty);
        self.list(element.as_slice(), |writer, &element| writer.ty(element));
        let range = range.map(|position| self.module.outline.node_at(position).range());
        self.out.add((passing, facts, align, dereferenceable, range));
    }

    /// The name of a function matters if it is one of the C library's. No mangled name of Rust's is, and those differ
    /// between equal instances of a generic function and between versions of a crate.
    fn symbol(&mut self, id: SymbolId) {
        let (ordinal, is_new) = self.symbols.insert_full(id);
        self.out.add(ordinal);
        if is_new {
            let symbol = self.module.unit.symbol(id);
            self.out.add((symbol.traits, discriminant(&symbol.definition)));
            match symbol.definition {
                Definition::Function { attributes, .. } => {
                    let is_named = id != self.function && !has_rust_hash(&symbol.name);
                    self.out.add((attributes, is_named.then_some(&symbol.name)));
                }
                Definition::Variable { size, .. } => self.out.add(size),
                Definition::Label { function, number } => self.out.add((function == self.function, number)),
                Definition::Alias { .. } | Definition::Ifunc { .. } => {}
            }
        }
    }

    fn is_first_mention(&mut self, role: Role, id: MetadataId) -> bool {
        let (ordinal, is_new) = self.nodes.insert_full((role, id));
        self.out.add(ordinal);
        is_new
    }

    /// An instruction's place, and the calls that it was inlined at.
    fn position(&mut self, mut id: MetadataId) {
        let outline = &self.module.outline;
        while self.is_first_mention(Role::Location, id) {
            let location = outline.location(id);
            self.out.add(location.map(|at| (at.column, at.inlined_at.is_some())));
            let Some(location) = location else { return };
            self.scope(location.scope, Some(location.line).filter(|&line| line != 0));
            let Some(call) = location.inlined_at else { return };
            // Line 0 is no place, unless code was inlined there.
            let nowhere = outline.location(call).filter(|at| at.line == 0);
            self.list(nowhere.as_slice(), |writer, at| writer.scope(at.scope, Some(0)));
            id = call;
        }
    }

    fn scope(&mut self, id: MetadataId, line: Option<u32>) {
        let scope = self.module.scopes.get(&id).zip(self.module.unit.debug.as_ref()).map(|(&scope, debug)| {
            let first_line = debug.scopes[scope as usize].line;
            (self.scopes.insert_full(scope).0, line.map(|line| line.wrapping_sub(first_line)))
        });
        self.out.add(scope);
    }
}

/// Whether rustc made this name, in either of its manglings. Both hold hashes of the crate's version and options.
pub fn has_rust_hash(name: &str) -> bool {
    match name.as_bytes() {
        [b'_', b'R', b'N' | b'I', ..] => true,
        [b'_', b'Z', b'N', path @ .., b'E'] => path.last_chunk::<19>().is_some_and(|hash| hash.starts_with(b"17h")),
        _ => false,
    }
}
