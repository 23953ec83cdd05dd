//! Turns debug metadata into DWARF's entries: types, namespaces, functions and variables.
//!
//! An entry gets its number when it is first referred to, and is filled in later, since types refer to each other.

// gimli spells its constants as DWARF does.
#![allow(non_upper_case_globals)]

use firn_schema::{DebugEntry, DebugValue, SymbolId};
use gimli::{DwAt, DwTag, constants::*};
use hashbrown::HashMap;

use super::{
    Reader,
    constants::{Flags, SubprogramFlags},
};
use crate::import::{
    metadata::{DebugField, DebugKind, DebugNode, Field},
    outline::MetadataId,
};

/// Lists may be shared and may hold themselves, so the entries made of them are limited.
const MOST_ENTRIES: usize = 1 << 23;
const MOST_NESTING: u32 = 4;
/// How many qualifiers and other names are looked through to find a type's encoding.
const MOST_ALIASES: usize = 32;

/// What clang calls the member that it makes up for a virtual table. gdb would show it in every object.
const VIRTUAL_TABLES: [&str; 2] = ["_vtable$", "__clang_vtable"];

/// The flags that are attributes as they stand.
const FLAG_ATTRIBUTES: [(Flags, DwAt); 10] = [
    (Flags::FwdDecl, DW_AT_declaration),
    (Flags::Artificial, DW_AT_artificial),
    (Flags::Explicit, DW_AT_explicit),
    (Flags::Prototyped, DW_AT_prototyped),
    (Flags::Vector, DW_AT_GNU_vector),
    (Flags::LValueReference, DW_AT_reference),
    (Flags::RValueReference, DW_AT_rvalue_reference),
    (Flags::ExportSymbols, DW_AT_export_symbols),
    (Flags::NoReturn, DW_AT_noreturn),
    (Flags::EnumClass, DW_AT_enum_class),
];

fn flags(node: &DebugNode) -> Flags {
    Flags::from_bits_retain(node.number("flags"))
}

fn tag_of(node: &DebugNode) -> Option<DwTag> {
    let given = u16::try_from(node.number("tag")).ok().filter(|&tag| tag != 0).map(DwTag);
    Some(match node.kind {
        DebugKind::BasicType => given.unwrap_or(DW_TAG_base_type),
        DebugKind::DerivedType | DebugKind::CompositeType | DebugKind::ImportedEntity => given?,
        DebugKind::SubroutineType => DW_TAG_subroutine_type,
        DebugKind::Subrange => DW_TAG_subrange_type,
        DebugKind::Enumerator => DW_TAG_enumerator,
        DebugKind::Subprogram => DW_TAG_subprogram,
        DebugKind::Namespace => DW_TAG_namespace,
        DebugKind::TemplateTypeParameter => DW_TAG_template_type_parameter,
        DebugKind::TemplateValueParameter => given.unwrap_or(DW_TAG_template_value_parameter),
        DebugKind::LocalVariable if node.number("arg") != 0 => DW_TAG_formal_parameter,
        DebugKind::LocalVariable | DebugKind::GlobalVariable => DW_TAG_variable,
        _ => return None,
    })
}

impl<'m> Reader<'m> {
    pub(super) fn new_entry(&mut self, tag: DwTag, parent: Option<u32>) -> u32 {
        self.info.entries.push(DebugEntry { tag: tag.0, parent, ..DebugEntry::default() });
        self.info.entries.len() as u32 - 1
    }

    pub(super) fn adopt(&mut self, parent: u32, child: u32) {
        self.info.entries[child as usize].parent = Some(parent);
        self.info.entries[parent as usize].children.push(child);
    }

    fn new_child(&mut self, parent: u32, tag: DwTag) -> u32 {
        let child = self.new_entry(tag, None);
        self.adopt(parent, child);
        child
    }

    /// The one entry of a node.
    pub(super) fn entry(&mut self, id: MetadataId) -> Option<u32> {
        if let Some(&known) = self.entries.get(&id) {
            return known;
        }
        let entry = self.take_node(id).and_then(|node| {
            let entry = self.new_entry(tag_of(&node)?, None);
            self.pending.push((entry, node));
            Some(entry)
        });
        *self.entries.entry(id).or_insert(entry)
    }

    /// The nodes of a list, in which `None` stands for `null`.
    fn list(&self, node: &DebugNode, name: &str) -> Vec<Option<MetadataId>> {
        let list = node.reference(name).filter(|_| self.info.entries.len() < MOST_ENTRIES);
        let fields = list.and_then(|id| self.metadata.node(id, usize::MAX)).unwrap_or_default().fields;
        fields.iter().map(|(field, _)| if let Field::Node(id) = field { Some(*id) } else { None }).collect()
    }

    fn nodes(&self, node: &DebugNode, name: &str) -> impl Iterator<Item = (MetadataId, DebugNode<'m>)> + use<'m> {
        let metadata = self.metadata;
        self.list(node, name).into_iter().flatten().filter_map(move |id| Some((id, metadata.debug_node(id)?)))
    }

    fn referred(&self, node: &DebugNode, name: &str) -> Option<DebugNode<'m>> {
        self.metadata.debug_node(node.reference(name)?)
    }

    fn set(&mut self, entry: u32, name: DwAt, value: DebugValue) {
        self.info.entries[entry as usize].attributes.push((name.0, value));
    }

    fn set_flag(&mut self, entry: u32, name: DwAt, is_set: bool) {
        if is_set {
            self.set(entry, name, DebugValue::Flag);
        }
    }

    fn set_number(&mut self, entry: u32, name: DwAt, number: impl Into<u64>) {
        self.set(entry, name, DebugValue::Unsigned(number.into()));
    }

    fn set_text(&mut self, entry: u32, name: DwAt, text: Option<String>) {
        text.into_iter().for_each(|text| self.set(entry, name, DebugValue::Text(text)));
    }

    fn refer(&mut self, entry: u32, name: DwAt, id: Option<MetadataId>) {
        if let Some(other) = id.and_then(|id| self.entry(id)) {
            self.set(entry, name, DebugValue::Entry(other));
        }
    }

    /// What a compile unit lists: its variables, the types that it keeps, and its `using namespace` directives.
    pub(super) fn add_roots(&mut self, unit: &DebugNode) {
        let symbols: HashMap<MetadataId, SymbolId> =
            self.metadata.debug_globals().iter().map(|&(symbol, id)| (id, symbol)).collect();
        for (id, global) in self.nodes(unit, "globals") {
            // String literals and virtual tables are listed too.
            let is_named = |it: &DebugNode| it.string("name").is_some_and(|name| !VIRTUAL_TABLES.contains(&&name[..]));
            let Some(variable) = self.referred(&global, "var").filter(is_named) else { continue };
            let Some(entry) = global.reference("var").and_then(|id| self.entry(id)) else { continue };
            let operations =
                if let Some(DebugField::Expression(list)) = global.field("expr") { &list[..] } else { &[] };
            match (symbols.get(&id), operations) {
                (Some(&symbol), []) => self.set(entry, DW_AT_location, DebugValue::Symbol(symbol)),
                (_, &[op, value, _]) if op == u64::from(DW_OP_constu.0) || op == u64::from(DW_OP_consts.0) => {
                    self.set(entry, DW_AT_const_value, self.constant(value, variable.reference("type")));
                }
                _ => {}
            }
            self.info.roots.push(entry);
        }
        let is_directive = |node: &DebugNode| node.number("tag") == u64::from(DW_TAG_imported_module.0);
        let directives = self.nodes(unit, "imports").filter(|(_, node)| is_directive(node));
        for (id, _) in self.nodes(unit, "enums").chain(self.nodes(unit, "retainedTypes")).chain(directives) {
            let entry = self.entry(id);
            self.info.roots.extend(entry);
        }
    }

    /// A number as a value of a type.
    fn constant(&self, value: u64, ty: Option<MetadataId>) -> DebugValue {
        let types =
            std::iter::successors(ty.and_then(|id| self.metadata.debug_node(id)), |ty| self.referred(ty, "baseType"));
        let basic = types.take(MOST_ALIASES).find(|ty| ty.kind == DebugKind::BasicType);
        let (encoding, bits) = basic.map_or((0, 64), |ty| (ty.number("encoding"), ty.number("size").clamp(1, 64)));
        let unused = 64 - bits;
        match gimli::DwAte(encoding as u8) {
            DW_ATE_signed | DW_ATE_signed_char => DebugValue::Signed((value << unused) as i64 >> unused),
            DW_ATE_boolean => DebugValue::Unsigned((value != 0).into()),
            _ => DebugValue::Unsigned(value << unused >> unused),
        }
    }

    pub(super) fn fill_entries(&mut self) {
        while let Some((entry, node)) = self.pending.pop() {
            // A definition stands outside its class, and has all else from its declaration.
            if let Some(declaration) = node.reference("declaration").and_then(|id| self.entry(id)) {
                self.set(entry, DW_AT_specification, DebugValue::Entry(declaration));
                self.fill_definition(entry, &node);
                continue;
            }
            if node.kind != DebugKind::LocalVariable {
                self.info.entries[entry as usize].parent = node.reference("scope").and_then(|id| self.enclosing(id));
            }
            self.fill(entry, &node, 0);
        }
    }

    /// The entry that holds what is declared in a scope. Blocks that have no code are not written, so it is no block.
    fn enclosing(&mut self, scope: MetadataId) -> Option<u32> {
        let Some(&scope) = self.scopes.get(&scope) else { return self.entry(scope) };
        let (entries, entry) = (&self.info.entries, self.info.scope_entries[scope as usize]);
        let outwards = std::iter::successors(Some(entry), |&entry| entries[entry as usize].parent);
        outwards.take(super::MOST_BLOCKS as usize + 1).find(|&it| entries[it as usize].tag != DW_TAG_lexical_block.0)
    }

    fn set_position(&mut self, entry: u32, node: &DebugNode) {
        if let (Some(file), line @ 1..) = (node.reference("file"), node.number("line")) {
            let file = self.file(Some(file));
            self.set(entry, DW_AT_decl_file, DebugValue::File(file));
            self.set_number(entry, DW_AT_decl_line, line);
        }
    }

    fn fill_definition(&mut self, entry: u32, node: &DebugNode) {
        self.set_text(entry, DW_AT_linkage_name, node.string("linkageName"));
        self.set_position(entry, node);
        // A declaration may leave out the result, if that is `auto`, or an array's length.
        let result = || self.list(&self.referred(node, "type")?, "types").first().copied()?;
        let ty = if node.kind == DebugKind::Subprogram { result() } else { node.reference("type") };
        self.refer(entry, DW_AT_type, ty);
    }

    fn fill(&mut self, entry: u32, node: &DebugNode, depth: u32) {
        let (tag, flags) = (DwTag(self.info.entries[entry as usize].tag), flags(node));
        self.set_text(entry, DW_AT_name, node.string("name"));
        self.set_text(entry, DW_AT_linkage_name, node.string("linkageName"));
        self.set_position(entry, node);
        for (flag, name) in FLAG_ATTRIBUTES {
            self.set_flag(entry, name, flags.contains(flag));
        }
        if let Some(access) = [None, Some(DW_ACCESS_private), Some(DW_ACCESS_protected), Some(DW_ACCESS_public)]
            [(flags & Flags::Public).bits() as usize]
        {
            self.set_number(entry, DW_AT_accessibility, access.0);
        }
        if !matches!(node.kind, DebugKind::Subprogram | DebugKind::SubroutineType) {
            self.refer(entry, DW_AT_type, node.reference("type").or(node.reference("baseType")));
        }
        match node.kind {
            DebugKind::BasicType if tag == DW_TAG_base_type => {
                self.set_number(entry, DW_AT_encoding, node.number("encoding"));
                self.set_size(entry, node, true);
            }
            DebugKind::DerivedType => self.fill_derived(entry, node, tag),
            DebugKind::CompositeType => self.fill_composite(entry, node, tag, depth),
            DebugKind::SubroutineType => {
                self.set_flag(entry, DW_AT_prototyped, self.list(node, "types").get(1) != Some(&None));
                self.add_signature(entry, node, true);
            }
            DebugKind::Subprogram => self.fill_subprogram(entry, node),
            DebugKind::Subrange => match node.field("count") {
                Some(&DebugField::Number(count)) if count != u64::MAX => self.set_number(entry, DW_AT_count, count),
                _ => self.refer(entry, DW_AT_count, node.reference("count")),
            },
            DebugKind::Enumerator => match (node.number("value"), node.number("isUnsigned")) {
                (value, 0) => self.set(entry, DW_AT_const_value, DebugValue::Signed(value as i64)),
                (value, _) => self.set_number(entry, DW_AT_const_value, value),
            },
            DebugKind::Namespace => self.set_flag(entry, DW_AT_export_symbols, node.number("exportSymbols") != 0),
            DebugKind::TemplateValueParameter => match node.constant("value") {
                Some(value) => self.set(entry, DW_AT_const_value, self.constant(value, node.reference("type"))),
                None if tag == DW_TAG_GNU_template_parameter_pack => self.add_children(entry, node, "value", depth),
                None => self.set_text(entry, DW_AT_GNU_template_name, node.string("value")),
            },
            DebugKind::GlobalVariable => {
                self.set_flag(entry, DW_AT_external, node.number("isLocal") == 0);
                self.set_flag(entry, DW_AT_declaration, node.constant("isDefinition") == Some(0));
            }
            DebugKind::ImportedEntity => self.refer(entry, DW_AT_import, node.reference("entity")),
            _ => {}
        }
        self.add_children(entry, node, "templateParams", depth);
    }

    /// A type that has a size of its own, even if that is unknown or zero.
    fn set_size(&mut self, entry: u32, node: &DebugNode, is_written: bool) {
        let bytes = node.number("size").div_ceil(8);
        self.info.entries[entry as usize].size = u32::try_from(bytes).ok().filter(|&it| it != 0).unwrap_or(u32::MAX);
        if is_written {
            self.set_number(entry, DW_AT_byte_size, bytes);
        }
        if is_written && node.number("align") != 0 {
            self.set_number(entry, DW_AT_alignment, node.number("align") / 8);
        }
    }

    fn fill_derived(&mut self, entry: u32, node: &DebugNode, tag: DwTag) {
        let (flags, offset) = (flags(node), node.number("offset"));
        match tag {
            DW_TAG_pointer_type | DW_TAG_reference_type | DW_TAG_rvalue_reference_type => {
                self.info.entries[entry as usize].size = 8;
            }
            DW_TAG_ptr_to_member_type => {
                self.set_size(entry, node, false);
                self.refer(entry, DW_AT_containing_type, node.reference("extraData"));
            }
            DW_TAG_member | DW_TAG_variable if flags.contains(Flags::StaticMember) => {
                self.set_flag(entry, DW_AT_external, true);
                self.set_flag(entry, DW_AT_declaration, true);
                if let Some(value) = node.constant("extraData") {
                    self.set(entry, DW_AT_const_value, self.constant(value, node.reference("baseType")));
                }
            }
            DW_TAG_member if flags.contains(Flags::BitField) => {
                self.set_number(entry, DW_AT_bit_size, node.number("size"));
                self.set_number(entry, DW_AT_data_bit_offset, offset);
            }
            DW_TAG_inheritance if flags.contains(Flags::Virtual) => {
                // The object's table holds the distance to the base, this many bytes before its address point.
                let mut bytes = vec![DW_OP_dup.0, DW_OP_deref.0, DW_OP_const4u.0];
                bytes.extend((offset as u32).to_le_bytes());
                bytes.extend([DW_OP_minus.0, DW_OP_deref.0, DW_OP_plus.0]);
                self.set(entry, DW_AT_data_member_location, DebugValue::Expression(bytes));
                self.set_number(entry, DW_AT_virtuality, DW_VIRTUALITY_virtual.0);
            }
            DW_TAG_member | DW_TAG_inheritance => self.set_number(entry, DW_AT_data_member_location, offset / 8),
            _ => {}
        }
    }

    fn fill_composite(&mut self, entry: u32, node: &DebugNode, tag: DwTag, depth: u32) {
        let flags = flags(node);
        if tag == DW_TAG_variant_part {
            return self.add_variants(entry, node, depth);
        }
        let is_sized = !flags.contains(Flags::FwdDecl) && (tag != DW_TAG_array_type || flags.contains(Flags::Vector));
        self.set_size(entry, node, is_sized);
        self.refer(entry, DW_AT_containing_type, node.reference("vtableHolder"));
        for (flag, convention) in
            [(Flags::TypePassByValue, DW_CC_pass_by_value), (Flags::TypePassByReference, DW_CC_pass_by_reference)]
        {
            if flags.contains(flag) {
                self.set_number(entry, DW_AT_calling_convention, convention.0);
            }
        }
        self.add_children(entry, node, "elements", depth);
    }

    /// The variants of a Rust enum. Each is a member that carries its value of the discriminant.
    fn add_variants(&mut self, entry: u32, node: &DebugNode, depth: u32) {
        let discriminant = self.referred(node, "discriminator");
        if let Some(member) = discriminant.as_ref().and_then(|member| self.add_child(entry, member, depth)) {
            self.set(entry, DW_AT_discr, DebugValue::Entry(member));
        }
        let ty = discriminant.and_then(|member| member.reference("baseType"));
        for (_, member) in self.nodes(node, "elements") {
            let variant = self.new_child(entry, DW_TAG_variant);
            if let Some(value) = member.constant("extraData") {
                self.set(variant, DW_AT_discr_value, self.constant(value, ty));
            }
            self.add_child(variant, &member, depth);
        }
    }

    fn add_children(&mut self, entry: u32, node: &DebugNode, list: &str, depth: u32) {
        for (id, child) in self.nodes(node, list) {
            // Definitions refer to these. Any other node may be in several lists, and needs an entry in each.
            if flags(&child).contains(Flags::StaticMember | Flags::Artificial) {
            } else if child.kind == DebugKind::Subprogram || flags(&child).contains(Flags::StaticMember) {
                let declaration = self.entry(id);
                self.info.entries[entry as usize].children.extend(declaration);
            } else {
                self.add_child(entry, &child, depth);
            }
        }
    }

    fn add_child(&mut self, parent: u32, node: &DebugNode, depth: u32) -> Option<u32> {
        let child = self.new_child(parent, tag_of(node).filter(|_| depth < MOST_NESTING)?);
        self.fill(child, node, depth + 1);
        Some(child)
    }

    fn fill_subprogram(&mut self, entry: u32, node: &DebugNode) {
        let flags = SubprogramFlags::from_bits_retain(node.number("spFlags"));
        let is_definition = flags.contains(SubprogramFlags::Definition) || node.reference("unit").is_some();
        self.set_flag(entry, DW_AT_declaration, !is_definition);
        self.set_flag(entry, DW_AT_external, !flags.contains(SubprogramFlags::LocalToUnit));
        self.set_flag(entry, DW_AT_main_subprogram, flags.contains(SubprogramFlags::MainSubprogram));
        if let virtuality @ 1.. = (flags & (SubprogramFlags::Virtual | SubprogramFlags::PureVirtual)).bits() {
            let mut index = vec![DW_OP_constu.0];
            index.extend(gimli::leb128::write::Leb128::unsigned(node.number("virtualIndex")).bytes());
            self.set_number(entry, DW_AT_virtuality, virtuality);
            self.set(entry, DW_AT_vtable_elem_location, DebugValue::Expression(index));
            self.refer(entry, DW_AT_containing_type, node.reference("containingType"));
        }
        if let Some(ty) = self.referred(node, "type") {
            self.add_signature(entry, &ty, !is_definition);
        }
    }

    /// The result and the `...` of a function type, and its parameters unless variables stand for them.
    fn add_signature(&mut self, entry: u32, ty: &DebugNode, with_parameters: bool) {
        let mut types = self.list(ty, "types").into_iter();
        self.refer(entry, DW_AT_type, types.next().flatten());
        for (place, parameter) in types.enumerate() {
            if parameter.is_none() {
                self.new_child(entry, DW_TAG_unspecified_parameters);
            } else if with_parameters {
                let child = self.new_child(entry, DW_TAG_formal_parameter);
                self.refer(child, DW_AT_type, parameter);
                let this = parameter.filter(|_| place == 0).and_then(|id| self.metadata.debug_node(id));
                self.set_flag(
                    child,
                    DW_AT_artificial,
                    this.is_some_and(|this| flags(&this).contains(Flags::Artificial)),
                );
            }
        }
    }
}
