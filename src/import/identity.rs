//! All that decides a function's graph, free of the numbers that a file gives to its parts.
//!
//! The function's text is read token by token, and each token that refers to the rest of the file gives way to what it
//! means: a type to its structure, an attribute group to its attributes, metadata to what it says, and a symbol or
//! source scope to the order of its first mention. So the digest survives an edit elsewhere, and is the same for an
//! equal function in another file.

use std::{
    hash::{Hash, Hasher},
    sync::{Mutex, OnceLock, PoisonError},
};

use firn_schema::{Binding, Bindings, Definition, SymbolId, UnitFlags};
use hashbrown::{DefaultHashBuilder, HashMap};
use indexmap::IndexSet;

use super::{
    Module,
    lexer::{Lexer, Token, TokenKind, decimal},
    limits,
    outline::{Global, MetadataId},
    types::{Shape, Type, Types},
};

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
    types: HashMap<&'t [u8], Digest>,
    has_numbered_types: bool,
    /// `None` for a node on a cycle.
    nodes: Mutex<HashMap<MetadataId, Option<Digest>>>,
    whole_text: OnceLock<Digest>,
}

/// Values laid end to end, since BLAKE3 is quick only on long inputs.
#[derive(Default)]
struct Buffer(Vec<u8>);

impl Hasher for Buffer {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        unreachable!("the whole digest is read instead")
    }
}

impl Buffer {
    #[inline]
    fn add(&mut self, value: impl Hash) {
        value.hash(self);
    }

    fn digest(&self) -> Digest {
        blake3::hash(&self.0).into()
    }
}

impl<'m, 't> Identities<'m, 't> {
    pub fn of(module: &'m Module<'t>) -> Self {
        let (all, mut known) = (Types::new(&module.declarations.types), HashMap::new());
        let named = module.outline.types.iter().filter_map(|(&name, position)| {
            Some((name, type_digest(&all, (*module.declarations.named_types.get(position)?)?, &mut known)))
        });
        let types: HashMap<_, _> = named.collect();
        let has_numbered_types = types.keys().any(|name| name.first().is_some_and(u8::is_ascii_digit));
        Identities { module, types, has_numbered_types, nodes: Mutex::default(), whole_text: OnceLock::new() }
    }

    /// The identity of one of [`Module::functions`].
    pub fn function(&self, function: SymbolId) -> Identity {
        let Module { outline, declarations, flags, .. } = self.module;
        let span = declarations.spans[function.0 as usize];
        let mut reader = Reader {
            shared: self,
            function,
            lexer: Lexer::new(&outline.text[..span.end as usize], span.start),
            copied: span.start as usize,
            out: Buffer(Vec::with_capacity(span.len() + span.len() / 4)),
            symbols: Mentions::default(),
            scopes: Mentions::default(),
            types: Mentions::default(),
            nodes: Mentions::default(),
        };
        let labels = outline.labels.get(&function).into_iter().flatten();
        reader.out.add(Vec::from_iter(labels.map(|&label| Lexer::new(outline.text, 0).spelling(label))));
        reader.out.add((outline.exposed_labels.contains(&function), flags.attributes, flags.codegen));
        reader.out.add(flags.unit.contains(UnitFlags::SHADOW_STACK));
        reader.out.add(declarations.types.packs_wide_integers);
        reader.read();
        let symbols = reader.symbols.into_iter().map(Binding::Symbol).collect();
        Identity { digest: reader.out.digest(), mentions: Bindings { symbols, scopes: Vec::from_iter(reader.scopes) } }
    }

    /// Stands in for what has no meaning apart from the file.
    fn whole_text(&self) -> Digest {
        *self.whole_text.get_or_init(|| blake3::hash(self.module.outline.text).into())
    }

    /// The text of a metadata node and of those that it leads to, except for debug information.
    fn node_digest(
        &self,
        id: MetadataId,
        depth: u32,
        known: &mut HashMap<MetadataId, Option<Digest>>,
    ) -> Option<Digest> {
        let outline = &self.module.outline;
        let position = outline.position(id).filter(|&at| !outline.text[at as usize..].starts_with(b"!DI"));
        let Some(position) = position else { return Some(Digest::default()) };
        if let Some(&digest) = known.get(&id) {
            return digest;
        }
        known.insert(id, None);
        let (mut lexer, mut out, mut brackets) = (Lexer::new(outline.text, position), Buffer::default(), 0u32);
        loop {
            let token = lexer.next_token();
            match reference(&lexer, token) {
                // A loop's node names itself.
                Some(other) if other == id => out.add(0u8),
                Some(other) => out.add((1u8, self.node_digest(other, depth.checked_sub(1)?, known)?)),
                None => out.add((2u8, lexer.spelling(token))),
            }
            match token.kind {
                TokenKind::Punctuation(b'(' | b'{') => brackets += 1,
                TokenKind::Punctuation(b')' | b'}') if brackets > 1 => brackets -= 1,
                TokenKind::Punctuation(b')' | b'}' | b'=') | TokenKind::End => break,
                _ => {}
            }
        }
        known.insert(id, Some(out.digest()));
        known[&id]
    }
}

fn type_digest(types: &Types, ty: Type, known: &mut HashMap<Type, Digest>) -> Digest {
    if let Some(&digest) = known.get(&ty) {
        return digest;
    }
    let mut out = Buffer::default();
    match types.shape(ty) {
        None => out.add((0u8, ty)),
        Some(Shape::Array { element, length }) => out.add((1u8, length, type_digest(types, *element, known))),
        Some(Shape::Struct { fields, packed }) => {
            out.add((2u8, packed));
            fields.iter().for_each(|&field| out.add(type_digest(types, field, known)));
        }
    }
    *known.entry(ty).or_insert(out.digest())
}

fn reference(lexer: &Lexer, token: Token) -> Option<MetadataId> {
    (token.kind == TokenKind::Metadata).then(|| lexer.number(token))?.and_then(MetadataId::new)
}

/// Writes out one function. Stretches of text alternate with meanings, each of which says its kind and ends itself.
struct Reader<'i, 'm, 't> {
    shared: &'i Identities<'m, 't>,
    function: SymbolId,
    lexer: Lexer<'t>,
    /// The text before this position has been written.
    copied: usize,
    out: Buffer,
    symbols: Mentions<SymbolId>,
    scopes: Mentions<u32>,
    types: Mentions<&'t [u8]>,
    /// Each with the attachment that it was read as.
    nodes: Mentions<(&'t [u8], MetadataId)>,
}

impl<'t> Reader<'_, '_, 't> {
    fn read(&mut self) {
        let mut previous = self.lexer.next_token();
        loop {
            let token = self.lexer.next_token();
            match token.kind {
                TokenKind::Local | TokenKind::Label => self.local(token),
                TokenKind::Global => self.global(token),
                TokenKind::Hash => self.attribute_group(token),
                TokenKind::Metadata => self.metadata(previous, token),
                TokenKind::End => return self.replace(token),
                _ => {}
            }
            previous = token;
        }
    }

    /// Writes the text up to a token, whose meaning must follow.
    fn replace(&mut self, token: Token) {
        let text = &self.lexer.text[self.copied..token.span.start as usize];
        self.out.add(text.len() as u32);
        self.out.write(text);
        self.out.add(self.lexer.spelling(token).first().copied().unwrap_or_default());
        self.copied = token.span.end as usize;
    }

    /// A value or a block may have the name of a type, so names stay apart even where their types are equal.
    #[inline]
    fn local(&mut self, token: Token) {
        let name = self.lexer.name(token);
        if !self.shared.has_numbered_types && name.first().is_some_and(u8::is_ascii_digit) {
            return;
        }
        let Some(digest) = self.shared.types.get(name) else { return };
        self.replace(token);
        let (ordinal, is_new) = self.types.insert_full(name);
        self.out.add(ordinal as u32);
        if is_new {
            self.out.add((digest, decimal(name)));
        }
        // Labels whose addresses are taken are listed by name.
        if token.kind == TokenKind::Label {
            self.out.add(name);
        }
        self.out.add(self.lexer.number(token).is_some());
    }

    fn global(&mut self, token: Token) {
        let outline = &self.shared.module.outline;
        let Some(&Global::Symbol(symbol)) = outline.globals.get(self.lexer.name(token)) else { return };
        self.replace(token);
        self.symbol(symbol);
        let label = outline.labels.contains_key(&symbol).then(|| {
            let mut ahead = self.lexer;
            let [_comma, block] = std::array::from_fn(|_| ahead.next_token());
            outline.labels_by_name.get(&(symbol, ahead.name(block)))
        });
        self.out.add(label.flatten().is_some());
        label.flatten().into_iter().for_each(|&label| self.symbol(label));
    }

    /// The names of other functions decide nothing, but keep all wrappers of one shape from sharing one key.
    fn symbol(&mut self, id: SymbolId) {
        let (ordinal, is_new) = self.symbols.insert_full(id);
        self.out.add(ordinal as u32);
        if is_new {
            let symbol = self.shared.module.unit.symbol(id);
            self.out.add((id == self.function, symbol.traits, std::mem::discriminant(&symbol.definition)));
            match symbol.definition {
                Definition::Function { attributes, .. } => {
                    self.out.add((attributes, (id != self.function).then_some(&symbol.name)));
                }
                Definition::Variable { size, .. } => self.out.add(size),
                Definition::Label { function, number } => self.out.add((function == self.function, number)),
                Definition::Alias { .. } | Definition::Ifunc { .. } => {}
            }
        }
    }

    fn attribute_group(&mut self, token: Token) {
        let groups = &self.shared.module.declarations.attribute_groups;
        if let Some(attributes) = self.lexer.number(token).and_then(|number| groups.get(&number)) {
            self.replace(token);
            self.out.add(attributes);
        }
    }

    fn metadata(&mut self, previous: Token, token: Token) {
        let (shared, module) = (self.shared, self.shared.module);
        let Some(id) = reference(&self.lexer, token).filter(|&id| module.outline.position(id).is_some()) else {
            return;
        };
        self.replace(token);
        let attachment = if previous.kind == TokenKind::Metadata { self.lexer.name(previous) } else { b"" };
        match attachment {
            // It holds an offset in the source file, for another compiler's messages.
            b"srcloc" => {}
            b"dbg" => self.position(id),
            _ if !self.is_first_mention(attachment, id) => {}
            // The importer keeps these two in one place, and reads that as the instruction needs.
            b"tbaa" | b"prof" => self.out.add((module.alias_class(id), module.outline.branch_weights(id))),
            _ => {
                let mut known = shared.nodes.lock().unwrap_or_else(PoisonError::into_inner);
                let digest = shared.node_digest(id, limits::NESTING, &mut known);
                self.out.add(digest.ok_or_else(|| (shared.whole_text(), id)));
            }
        }
    }

    fn is_first_mention(&mut self, attachment: &'t [u8], id: MetadataId) -> bool {
        let (ordinal, is_new) = self.nodes.insert_full((attachment, id));
        self.out.add(ordinal as u32);
        is_new
    }

    /// A function's own scope, or an instruction's place and the calls that it was inlined at.
    fn position(&mut self, mut id: MetadataId) {
        let outline = &self.shared.module.outline;
        while self.is_first_mention(b"dbg", id) {
            self.scope(id, None);
            let location = outline.location(id);
            self.out.add(location.as_ref().map(|at| (at.column, at.inlined_at.is_some())));
            let Some(location) = location else { return };
            self.scope(location.scope, Some(location.line).filter(|&line| line != 0));
            let Some(call) = location.inlined_at else { return };
            // Line 0 is no place, unless code was inlined there.
            let nowhere = outline.location(call).filter(|at| at.line == 0);
            self.out.add(nowhere.is_some());
            nowhere.into_iter().for_each(|at| self.scope(at.scope, Some(0)));
            id = call;
        }
    }

    fn scope(&mut self, id: MetadataId, line: Option<u32>) {
        let module = self.shared.module;
        let scope = module.scopes.get(&id).zip(module.unit.debug.as_ref()).map(|(&scope, debug)| {
            let first_line = debug.scopes[scope as usize].line;
            (self.scopes.insert_full(scope).0 as u32, line.map(|line| line.wrapping_sub(first_line)))
        });
        self.out.add(scope);
    }
}
