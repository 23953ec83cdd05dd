//! Reads a module's debug metadata: here its files and scopes, and in [`entries`] what DWARF says of each.

pub mod constants;
mod entries;

use firn_schema::{DebugInfo, DebugValue, Scope};
use hashbrown::{HashMap, HashSet};

use super::{
    metadata::{DebugKind, DebugNode, Metadata},
    outline::MetadataId,
};

/// For each subprogram, lexical block and local variable, an index into [`DebugInfo::scopes`].
pub type Scopes = HashMap<MetadataId, u32>;

/// A block that is nested more deeply counts as a part of the one around it.
const MOST_BLOCKS: u32 = 200;

struct Reader<'m> {
    metadata: &'m dyn Metadata,
    info: DebugInfo,
    files: HashMap<Option<MetadataId>, u32>,
    scopes: Scopes,
    visited: HashSet<MetadataId>,
    /// The scopes and variables that have been parsed, until they are needed again.
    parsed: HashMap<MetadataId, DebugNode<'m>>,
    /// The scope for each entry and file.
    parts: HashMap<(u32, u32), u32>,
    /// For each scope, how many blocks it is nested in.
    depths: Vec<u32>,
    /// The blocks that declare variables. No other needs an entry.
    with_variables: HashSet<MetadataId>,
    entries: HashMap<MetadataId, Option<u32>>,
    /// The entries that are yet to be filled in.
    pending: Vec<(u32, DebugNode<'m>)>,
}

/// The module's first compile unit that wants debug information.
pub fn compile_unit(metadata: &dyn Metadata) -> Option<DebugNode<'_>> {
    compile_units(metadata).next()
}

fn compile_units(metadata: &dyn Metadata) -> impl Iterator<Item = DebugNode<'_>> {
    let lists = metadata.named_lists().into_iter().filter(|(name, _)| name == b"llvm.dbg.cu");
    let units = lists.flat_map(|(_, list)| Vec::from_iter(list.references())).filter_map(|id| metadata.debug_node(id));
    units.filter(|unit| unit.kind == DebugKind::CompileUnit && unit.constant("emissionKind") != Some(0))
}

pub fn read_scopes(metadata: &dyn Metadata) -> (Option<DebugInfo>, Scopes) {
    let Some(unit) = compile_unit(metadata) else { return Default::default() };
    let info = DebugInfo {
        directory: name_and_directory(metadata, unit.reference("file")).1.unwrap_or_default(),
        language: language_code(unit.number("language")),
        is_version_4: wanted_version(metadata).is_some_and(|version| version <= 4),
        split_file: unit.string("splitDebugFilename"),
        ..DebugInfo::default()
    };
    let (files, scopes, visited, parsed, parts, depths, with_variables, entries, pending) = Default::default();
    let mut reader =
        Reader { metadata, info, files, scopes, visited, parsed, parts, depths, with_variables, entries, pending };
    reader.file(unit.reference("file"));
    reader.add_scopes();
    compile_units(metadata).for_each(|unit| reader.add_roots(&unit));
    reader.fill_entries();
    sort_files(&mut reader.info);
    (Some(reader.info), reader.scopes)
}

fn wanted_version(metadata: &dyn Metadata) -> Option<u64> {
    let lists = metadata.named_lists();
    let flags = lists.iter().filter(|(name, _)| name == b"llvm.module.flags").flat_map(|(_, list)| list.references());
    flags.filter_map(|id| metadata.node(id, 3)).find(|flag| flag.string(1) == Some(b"Dwarf Version"))?.number(2)
}

fn name_and_directory(metadata: &dyn Metadata, file: Option<MetadataId>) -> (Option<String>, Option<String>) {
    let file = file.and_then(|id| metadata.debug_node(id));
    file.map_or((None, None), |file| (file.string("filename"), file.string("directory")))
}

/// Text and bitcode list their nodes in different orders, which must not show in the object. The main file stays first.
fn sort_files(info: &mut DebugInfo) {
    let mut files = Vec::from_iter(std::mem::take(&mut info.files).into_iter().zip(0usize..));
    files[1..].sort();
    let mut places = vec![0; files.len()];
    for (name, old) in files {
        places[old] = info.files.len() as u32;
        info.files.push(name);
    }
    info.scopes.iter_mut().for_each(|scope| scope.file = places[scope.file as usize]);
    for (_, value) in info.entries.iter_mut().flat_map(|entry| &mut entry.attributes) {
        if let DebugValue::File(file) = value {
            *file = places[*file as usize];
        }
    }
}

impl<'m> Reader<'m> {
    fn take_node(&mut self, id: MetadataId) -> Option<DebugNode<'m>> {
        self.parsed.remove(&id).or_else(|| self.metadata.debug_node(id))
    }

    fn file(&mut self, id: Option<MetadataId>) -> u32 {
        *self.files.entry(id).or_insert_with(|| {
            let (name, directory) = name_and_directory(self.metadata, id);
            let name = name.unwrap_or_else(|| "<unknown>".to_owned());
            self.info.files.push(match directory {
                Some(directory) if directory != self.info.directory && !name.starts_with('/') => {
                    format!("{directory}/{name}")
                }
                _ => name,
            });
            self.info.files.len() as u32 - 1
        })
    }

    fn add_scopes(&mut self) {
        let metadata = self.metadata;
        let (mut variables, mut others) = (Vec::new(), Vec::new());
        self.parsed.reserve(metadata.debug_scopes().len());
        for (id, node) in metadata.debug_scopes().iter().filter_map(|&id| Some((id, metadata.debug_node(id)?))) {
            if node.kind == DebugKind::LocalVariable {
                // Parameters come first, in their order.
                let order = (node.number("arg").wrapping_sub(1), node.number("line"), node.string("name"));
                variables.extend(node.reference("scope").map(|scope| (order, id, scope, node.reference("file"))));
            } else {
                others
                    .push((id, (node.kind == DebugKind::LexicalBlockFile).then(|| node.reference("scope")).flatten()));
            }
            self.parsed.insert(id, node);
        }
        let outer_files: HashMap<_, _> = others.iter().filter_map(|&(id, outer)| Some((id, outer?))).collect();
        for &(_, _, scope, _) in &variables {
            let chain = std::iter::successors(Some(scope), |scope| outer_files.get(scope).copied());
            self.with_variables.extend(chain.take(MOST_BLOCKS as usize).last());
        }
        others.iter().for_each(|&(id, _)| self.add_scope(id));
        variables.sort_by(|a, b| a.0.cmp(&b.0));
        for ((_, line, name), id, scope, file) in variables {
            let Some((&scope, entry)) = self.scopes.get(&scope).copied().as_ref().zip(self.entry(id)) else { continue };
            self.adopt(self.info.scope_entries[scope as usize], entry);
            let scope =
                Scope { name: name.unwrap_or_default(), linkage_name: None, file: self.file(file), line: line as u32 };
            let scope = self.new_scope(scope, entry, 0);
            self.scopes.insert(id, scope);
        }
    }

    fn new_scope(&mut self, scope: Scope, entry: u32, depth: u32) -> u32 {
        let number = self.info.scopes.len() as u32;
        self.parts.insert((entry, scope.file), number);
        self.info.scopes.push(scope);
        self.info.scope_entries.push(entry);
        self.depths.push(depth);
        number
    }

    /// Adds a scope after those that enclose it.
    fn add_scope(&mut self, innermost: MetadataId) {
        let (mut id, mut blocks) = (innermost, Vec::new());
        let mut scope = loop {
            if let Some(&scope) = self.scopes.get(&id) {
                break scope;
            }
            // A node is followed once, so that cycles and long chains that lead nowhere cost no more than others.
            let Some(node) = self.visited.insert(id).then(|| self.take_node(id)).flatten() else { return };
            let file = node.reference("file");
            match (node.kind, node.reference("scope")) {
                (DebugKind::LexicalBlock | DebugKind::LexicalBlockFile, Some(outer)) => {
                    blocks.push((std::mem::replace(&mut id, outer), file));
                }
                (DebugKind::Subprogram, _) => {
                    let (linkage_name, line) = (node.string("linkageName"), node.number("line") as u32);
                    let name = node.string("name").or_else(|| linkage_name.clone()).unwrap_or_default();
                    self.parsed.insert(id, node);
                    let (Some(entry), file) = (self.entry(id), self.file(file)) else { return };
                    let scope = self.new_scope(Scope { name, linkage_name, file, line }, entry, 0);
                    self.scopes.insert(id, scope);
                }
                _ => return,
            }
        };
        for (id, file) in blocks.into_iter().rev() {
            let (file, outer) = (self.file(file), scope as usize);
            let (mut entry, mut depth) = (self.info.scope_entries[outer], self.depths[outer]);
            if self.with_variables.contains(&id) && depth < MOST_BLOCKS {
                (entry, depth) = (self.new_entry(gimli::DW_TAG_lexical_block, Some(entry)), depth + 1);
            }
            scope = self.parts.get(&(entry, file)).copied().unwrap_or_else(|| {
                let outer = &self.info.scopes[outer];
                let line = if outer.file == file { outer.line } else { 0 };
                self.new_scope(Scope { file, line, ..outer.clone() }, entry, depth)
            });
            self.scopes.insert(id, scope);
        }
    }
}

/// Debuggers know the later standards of C and C++ by the codes of earlier ones.
fn language_code(code: u64) -> u16 {
    let name = u16::try_from(code).ok().and_then(|code| gimli::DwLang(code).static_string()).unwrap_or_default();
    let language = match name.strip_prefix("DW_LANG_").unwrap_or(name) {
        "Rust" => gimli::DW_LANG_Rust,
        "C_plus_plus_14" => gimli::DW_LANG_C_plus_plus_14,
        name if name.starts_with("C_plus_plus") => gimli::DW_LANG_C_plus_plus,
        "C89" => gimli::DW_LANG_C89,
        "C99" => gimli::DW_LANG_C99,
        _ => gimli::DW_LANG_C11,
    };
    language.0
}
