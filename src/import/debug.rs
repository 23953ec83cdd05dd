//! The part of debug metadata that line tables need: files, functions and source positions.

use firn_schema::{DebugInfo, Scope};
use hashbrown::{HashMap, HashSet};

use super::{
    metadata::{DebugNode, Metadata},
    outline::MetadataId,
};

/// For each subprogram and lexical block, an index into [`DebugInfo::scopes`].
pub type Scopes = HashMap<MetadataId, u32>;

struct Reader<'m> {
    metadata: &'m dyn Metadata,
    info: DebugInfo,
    files: HashMap<Option<MetadataId>, u32>,
    scopes: Scopes,
    visited: HashSet<MetadataId>,
    /// The scope for the part of a scope that is in another file.
    excursions: HashMap<(u32, u32), u32>,
}

pub fn read_scopes(metadata: &dyn Metadata) -> (Option<DebugInfo>, Scopes) {
    let lists = metadata.named_lists();
    let mut units = lists.iter().filter(|(name, _)| name == b"llvm.dbg.cu").flat_map(|(_, list)| list.references());
    let unit = units.find_map(|id| match metadata.debug_node(id)? {
        DebugNode::Unit { file, language, wants_lines: true } => Some((file, language)),
        _ => None,
    });
    let Some((main_file, language)) = unit else { return Default::default() };
    let directory = name_and_directory(metadata, main_file).1.unwrap_or_default();
    let info = DebugInfo { directory, language: language_code(language.as_bytes()), ..DebugInfo::default() };
    let mut reader = Reader {
        metadata,
        info,
        files: HashMap::new(),
        scopes: Scopes::new(),
        visited: HashSet::new(),
        excursions: HashMap::new(),
    };
    reader.file(main_file);
    metadata.debug_scopes().iter().for_each(|&id| reader.add_scope(id));
    sort_files(&mut reader.info);
    (Some(reader.info), reader.scopes)
}

fn name_and_directory(metadata: &dyn Metadata, file: Option<MetadataId>) -> (Option<String>, Option<String>) {
    let unless_empty = |text: Option<String>| text.filter(|text| !text.is_empty());
    match file.and_then(|id| metadata.debug_node(id)) {
        Some(DebugNode::File { name, directory }) => (unless_empty(name), unless_empty(directory)),
        _ => (None, None),
    }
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
}

impl Reader<'_> {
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

    /// Adds a scope after those that enclose it.
    fn add_scope(&mut self, innermost: MetadataId) {
        let (mut id, mut blocks) = (innermost, Vec::new());
        let mut scope = loop {
            if let Some(&scope) = self.scopes.get(&id) {
                break scope;
            }
            // A node is followed once, so that cycles and long chains that lead nowhere cost no more than others.
            match self.visited.insert(id).then(|| self.metadata.debug_node(id)).flatten() {
                Some(DebugNode::LexicalBlock { outer, file }) => blocks.push((std::mem::replace(&mut id, outer), file)),
                Some(DebugNode::Subprogram { name, linkage_name, file, line }) => {
                    let (name, file) = (name.or_else(|| linkage_name.clone()).unwrap_or_default(), self.file(file));
                    self.scopes.insert(id, self.info.scopes.len() as u32);
                    self.info.scopes.push(Scope { name, linkage_name, file, line });
                }
                _ => return,
            }
        };
        for (id, file) in blocks.into_iter().rev() {
            let file = self.file(file);
            scope = self.in_file(scope, file);
            self.scopes.insert(id, scope);
        }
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
