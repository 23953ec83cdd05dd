//! The layouts of debug metadata, and the records that tie a function's values to its variables.

use super::{
    codes::{instruction, metadata},
    function::FunctionDecoder,
};
use crate::import::{
    body::{DebugRecord, DebugRole, Operand},
    debug::constants::UNKNOWN_OPERATION,
    metadata::{DebugField, DebugKind, DebugNode},
    outline::MetadataId,
};

/// How a field is written.
#[derive(Clone, Copy)]
pub enum Form {
    Unread,
    Number(&'static str),
    Node(&'static str),
    /// A node if this bit of the record's first field is set, and a number if not.
    Size(&'static str, u64),
}

/// The fields of a record after its first, which holds flags. Later versions of LLVM only add more at the end.
#[rustfmt::skip]
pub fn layout(code: u64) -> Option<(DebugKind, &'static [Form])> {
    use Form::*;
    const NAME: Form = Node("name");
    const SCOPE: Form = Node("scope");
    const FILE: Form = Node("file");
    const LINE: Form = Number("line");
    const TYPE: Form = Node("type");
    const TAG: Form = Number("tag");
    const FLAGS: Form = Number("flags");
    const ALIGN: Form = Number("align");
    Some(match code {
        metadata::SUBRANGE => (DebugKind::Subrange, &[Node("count")]),
        metadata::ENUMERATOR => (DebugKind::Enumerator, &[Unread, NAME]),
        metadata::BASIC_TYPE => (DebugKind::BasicType, &[TAG, NAME, Size("size", 2), ALIGN, Number("encoding")]),
        metadata::FILE => (DebugKind::File, &[Node("filename"), Node("directory")]),
        metadata::DERIVED_TYPE => (DebugKind::DerivedType, &[
            TAG, NAME, FILE, LINE, SCOPE, Node("baseType"), Size("size", 2), ALIGN, Size("offset", 2), FLAGS,
            Node("extraData"),
        ]),
        metadata::COMPOSITE_TYPE => (DebugKind::CompositeType, &[
            TAG, NAME, FILE, LINE, SCOPE, Node("baseType"), Size("size", 4), ALIGN, Size("offset", 4), FLAGS,
            Node("elements"), Unread, Node("vtableHolder"), Node("templateParams"), Unread, Node("discriminator"),
        ]),
        metadata::SUBROUTINE_TYPE => (DebugKind::SubroutineType, &[FLAGS, Node("types")]),
        metadata::COMPILE_UNIT => (DebugKind::CompileUnit, &[
            Number("language"), FILE, Unread, Number("isOptimized"), Unread, Unread, Node("splitDebugFilename"),
            Number("emissionKind"), Node("enums"), Node("retainedTypes"), Unread, Node("globals"), Node("imports"),
        ]),
        metadata::SUBPROGRAM => (DebugKind::Subprogram, &[
            SCOPE, NAME, Node("linkageName"), FILE, LINE, TYPE, Unread, Node("containingType"), Number("spFlags"),
            Number("virtualIndex"), FLAGS, Node("unit"), Node("templateParams"), Node("declaration"),
        ]),
        metadata::LEXICAL_BLOCK => (DebugKind::LexicalBlock, &[SCOPE, FILE]),
        metadata::LEXICAL_BLOCK_FILE => (DebugKind::LexicalBlockFile, &[SCOPE, FILE]),
        metadata::NAMESPACE => (DebugKind::Namespace, &[SCOPE, NAME]),
        metadata::TEMPLATE_TYPE => (DebugKind::TemplateTypeParameter, &[NAME, TYPE]),
        metadata::TEMPLATE_VALUE => (DebugKind::TemplateValueParameter, &[TAG, NAME, TYPE, Unread, Node("value")]),
        metadata::GLOBAL_VARIABLE => (DebugKind::GlobalVariable, &[
            SCOPE, NAME, Node("linkageName"), FILE, LINE, TYPE, Number("isLocal"), Number("isDefinition"),
            Node("declaration"), Node("templateParams"),
        ]),
        metadata::LOCAL_VARIABLE => (DebugKind::LocalVariable, &[SCOPE, NAME, FILE, LINE, TYPE, Number("arg"), FLAGS]),
        metadata::IMPORTED_ENTITY => (DebugKind::ImportedEntity, &[TAG, SCOPE, Node("entity"), LINE, NAME, FILE]),
        metadata::GLOBAL_EXPRESSION => (DebugKind::GlobalVariableExpression, &[Node("var"), Node("expr")]),
        _ => return None,
    })
}

/// `resolve` gives what a field that names a node stands for.
pub fn decode<'b>(code: u64, fields: &[u64], resolve: impl Fn(u64) -> Option<DebugField<'b>>) -> Option<DebugNode<'b>> {
    let ((kind, forms), (&flags, fields)) = (layout(code)?, fields.split_first()?);
    let field = |(&form, &field): (&Form, &u64)| match form {
        Form::Unread => None,
        Form::Size(name, bit) if flags & bit == 0 => Some((name.as_bytes(), DebugField::Number(field))),
        Form::Number(name) => Some((name.as_bytes(), DebugField::Number(field))),
        Form::Node(name) | Form::Size(name, _) => Some((name.as_bytes(), resolve(field)?)),
    };
    let mut node = DebugNode { kind, fields: forms.iter().zip(fields).filter_map(field).collect() };
    let mut add = |name: &'static str, number| node.fields.push((name.as_bytes(), DebugField::Number(number)));
    match (kind, fields) {
        (DebugKind::Namespace, _) => add("exportSymbols", flags & 2),
        (DebugKind::Enumerator, &[bits, _, low, ..]) => {
            // The sign is in the lowest bit, and minus zero stands for the least number.
            let value = if low == 1 {
                1 << 63
            } else if low & 1 == 0 {
                low >> 1
            } else {
                (low >> 1).wrapping_neg()
            };
            let unused = if flags & 2 == 0 { 64 - bits.clamp(1, 64) } else { 0 };
            add("isUnsigned", flags & 2);
            add("value", ((value << unused) as i64 >> unused) as u64);
        }
        _ => {}
    }
    Some(node)
}

impl FunctionDecoder<'_> {
    /// A record follows the instruction that it stands before. It only gives a hint, so it is never an error.
    pub fn debug_record(&mut self, code: u64, fields: &[u64]) {
        let (&[location, variable, expression, value, ..], Some(before)) =
            (fields, self.values.body.instructions.len().checked_sub(1))
        else {
            return;
        };
        let id = |number| self.numbering.id(number);
        let value = match code {
            instruction::DEBUG_LABEL => return,
            instruction::DEBUG_SIMPLE_VALUE => Some(self.values.absolute(value)),
            instruction::LAST_DEBUG_RECORD => None,
            _ => self.values.bitcode.metadata.value(id(value)),
        };
        let role = if code == instruction::DEBUG_DECLARE { DebugRole::Address } else { DebugRole::Value };
        self.add_debug_record(before, role, value, [id(variable), id(expression)], Some(id(location)));
    }

    /// A call of `llvm.dbg.KIND`, before it is added to the function.
    pub fn debug_call(&mut self, kind: &[u8], arguments: &[u64]) {
        let role = match kind {
            b"declare" | b"addr" => DebugRole::Address,
            b"value" | b"assign" => DebugRole::Value,
            _ => return,
        };
        if let Some(arguments) = arguments.first_chunk() {
            let [value, variable, expression] = arguments.map(|it| self.numbering.id(self.values.absolute(it).into()));
            let (before, value) = (self.values.body.instructions.len(), self.values.bitcode.metadata.value(value));
            self.add_debug_record(before, role, value, [variable, expression], None);
        }
    }

    fn add_debug_record(
        &mut self,
        before: usize,
        role: DebugRole,
        value: Option<u32>,
        [variable, expression]: [MetadataId; 2],
        location: Option<MetadataId>,
    ) {
        let value: Option<Operand> = value.and_then(|number| self.values.known_value(number));
        let expression = self.values.bitcode.metadata.expression(expression).unwrap_or(vec![UNKNOWN_OPERATION]);
        let before = before as u32;
        self.values.body.debug_records.push(DebugRecord { before, role, value, variable, expression, location });
    }
}
