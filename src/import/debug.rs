//! The part of debug metadata that line tables need: files, functions and source positions.

use firn_schema::{DebugInfo, Scope};
use hashbrown::HashMap;

use super::{
    metadata::Node,
    outline::{MetadataId, Outline},
};

/// For each subprogram and lexical block, an index into [`DebugInfo::scopes`].
pub type Scopes = HashMap<MetadataId, u32>;

/// A `!DILocation`.
pub struct Location {
    pub scope: MetadataId,
    pub line: u32,
    pub column: u32,
    pub inlined_at: Option<MetadataId>,
}

impl Outline<'_> {
    pub fn location(&self, id: MetadataId) -> Option<Location> {
        let node = self.node(id)?;
        let number = |field| node.number(node.field(field)).unwrap_or(0) as u32;
        Some(Location {
            scope: node.reference(node.field("scope"))?,
            line: number("line"),
            column: number("column"),
            inlined_at: node.reference(node.field("inlinedAt")),
        })
    }
}

struct Reader<'o, 't> {
    outline: &'o Outline<'t>,
    info: DebugInfo,
    files: HashMap<Option<MetadataId>, u32>,
    scopes: Scopes,
    /// The scope for the part of a scope that is in another file.
    excursions: HashMap<(u32, u32), u32>,
}

pub fn read_scopes(outline: &Outline) -> (Option<DebugInfo>, Scopes) {
    let wants_lines = |unit: &Node| unit.name(unit.field("emissionKind")) != Some(b"NoDebug");
    let Some(unit) = outline.named_nodes("llvm.dbg.cu").into_iter().find(wants_lines) else {
        return Default::default();
    };
    let main_file = unit.reference(unit.field("file")).and_then(|file| outline.node(file));
    let info = DebugInfo {
        directory: main_file.and_then(|file| file.string(file.field("directory"))).unwrap_or_default(),
        language: language_code(unit.name(unit.field("language")).unwrap_or_default()),
        ..DebugInfo::default()
    };
    let mut reader = Reader { outline, info, files: HashMap::new(), scopes: Scopes::new(), excursions: HashMap::new() };
    reader.file_of(&unit);
    outline.debug_scopes.iter().for_each(|&id| reader.add_scope(id));
    (Some(reader.info), reader.scopes)
}

impl Reader<'_, '_> {
    fn file_of(&mut self, node: &Node) -> u32 {
        let id = node.reference(node.field("file"));
        *self.files.entry(id).or_insert_with(|| {
            let file = id.and_then(|id| self.outline.node(id));
            let field =
                |name| file.as_ref().and_then(|file| file.string(file.field(name))).filter(|text| !text.is_empty());
            let name = field("filename").unwrap_or_else(|| "<unknown>".to_owned());
            self.info.files.push(match field("directory") {
                Some(directory) if directory != self.info.directory && !name.starts_with('/') => {
                    format!("{directory}/{name}")
                }
                _ => name,
            });
            self.info.files.len() as u32 - 1
        })
    }

    /// Adds a scope after those that enclose it.
    fn add_scope(&mut self, innermost: MetadataId) {
        let (mut id, mut blocks) = (innermost, Vec::new());
        let mut scope = loop {
            if let Some(&scope) = self.scopes.get(&id) {
                break scope;
            }
            let Some(node) = self.outline.node(id).filter(|_| blocks.len() <= self.outline.debug_scopes.len()) else {
                return;
            };
            match node.reference(node.field("scope")) {
                Some(outer) if self.outline.is_lexical_block(id) => {
                    blocks.push((std::mem::replace(&mut id, outer), node))
                }
                _ => break self.add_subprogram(id, &node),
            }
        };
        for (id, node) in blocks.into_iter().rev() {
            let file = self.file_of(&node);
            scope = self.in_file(scope, file);
            self.scopes.insert(id, scope);
        }
    }

    fn add_subprogram(&mut self, id: MetadataId, node: &Node) -> u32 {
        let file = self.file_of(node);
        let linkage_name = node.string(node.field("linkageName"));
        let name = node.string(node.field("name")).or_else(|| linkage_name.clone()).unwrap_or_default();
        let line = node.number(node.field("line")).unwrap_or(0) as u32;
        let scope = self.info.scopes.len() as u32;
        self.info.scopes.push(Scope { name, linkage_name, file, line });
        self.scopes.insert(id, scope);
        scope
    }

    fn in_file(&mut self, scope: u32, file: u32) -> u32 {
        let scopes = &mut self.info.scopes;
        if scopes[scope as usize].file == file {
            return scope;
        }
        *self.excursions.entry((scope, file)).or_insert_with(|| {
            scopes.push(Scope { file, line: 0, ..scopes[scope as usize].clone() });
            scopes.len() as u32 - 1
        })
    }
}

impl Outline<'_> {
    fn is_lexical_block(&self, id: MetadataId) -> bool {
        self.position(id).is_some_and(|position| self.text[position as usize..].starts_with(b"!DILexicalBlock"))
    }
}

fn language_code(name: &[u8]) -> u16 {
    let language = match name.strip_prefix(b"DW_LANG_").unwrap_or(name) {
        b"Rust" => gimli::DW_LANG_Rust,
        b"C_plus_plus_14" => gimli::DW_LANG_C_plus_plus_14,
        name if name.starts_with(b"C_plus_plus") => gimli::DW_LANG_C_plus_plus,
        b"C89" => gimli::DW_LANG_C89,
        b"C99" => gimli::DW_LANG_C99,
        _ => gimli::DW_LANG_C11,
    };
    language.0
}
