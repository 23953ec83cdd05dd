//! Finds the functions of a Rust crate that are equal but for their names, so that only one of each is compiled.
//!
//! rustc instantiates a generic function for each type, and many types look alike to a machine. Equality is found
//! bottom-up, so two functions that call twins, or that name vtables of twins, are twins too.

use firn_schema::{Binding, Data, Definition, Symbol, SymbolFlags, SymbolId, SymbolTraits};
use hashbrown::HashMap;

use super::{
    Identity, Module,
    body::{Callee, ParsedFunction, Value},
    identity::has_rust_hash,
};

/// By symbol id, the symbol that takes each one's place. It is empty until twins have been looked for.
#[derive(Default)]
pub(super) struct StandIns(Vec<SymbolId>);

impl StandIns {
    fn of(&self, id: SymbolId) -> SymbolId {
        self.0.get(id.0 as usize).copied().unwrap_or(id)
    }

    pub(super) fn apply(&self, ParsedFunction { header, body, .. }: &mut ParsedFunction) {
        if self.0.is_empty() {
            return;
        }
        let callees = body.calls.iter_mut().filter_map(|call| match &mut call.callee {
            Callee::Address(address) => Some(address),
            Callee::Intrinsic(_) | Callee::Assembly(_) => None,
        });
        for operand in body.operands.iter_mut().chain(callees).chain(&mut header.personality) {
            if let Value::Symbol(id) = &mut operand.value {
                *id = self.of(*id);
            }
        }
    }
}

/// Definitions with equal keys can take each other's places.
#[derive(PartialEq, Eq, Hash)]
struct Key<'a> {
    contents: Contents<'a>,
    /// The stand-ins of the other symbols that it names.
    named: Vec<SymbolId>,
}

#[derive(PartialEq, Eq, Hash)]
enum Contents<'a> {
    /// With the file and line of each source scope, so that backtraces keep their lines.
    Function {
        digest: &'a [u8],
        scopes: Vec<(u32, u32)>,
    },
    Constant {
        traits: SymbolTraits,
        size: u64,
        chunks: &'a [(u64, Vec<u8>)],
        references: Vec<(u64, u8, i64)>,
    },
}

impl Module<'_> {
    /// Whether rustc made functions here whose addresses mean nothing.
    pub fn may_have_twins(&self) -> bool {
        self.functions.iter().map(|&id| self.unit.symbol(id)).any(|it| is_anonymous(it) && has_rust_hash(&it.name))
    }

    /// Leads all uses of equal definitions to one of them, and takes the others out of [`Module::functions`].
    /// `identities` are those of the functions, before and after. The `pinned` symbols stay as they are.
    pub fn merge_twins(&mut self, identities: &mut Vec<Identity>, pinned: &[SymbolId]) {
        self.stand_ins = self.find_twins(identities, pinned);
        let stand_ins = &self.stand_ins;
        for symbol in &mut self.unit.symbols {
            match &mut symbol.definition {
                Definition::Variable { contents: Some(data), .. } => {
                    data.references.iter_mut().for_each(|it| it.target = stand_ins.of(it.target));
                }
                Definition::Alias { target: id, .. } | Definition::Ifunc { resolver: id } => *id = stand_ins.of(*id),
                Definition::Function { .. } | Definition::Variable { .. } | Definition::Label { .. } => {}
            }
        }
        let all = std::mem::take(&mut self.functions).into_iter().zip(std::mem::take(identities));
        (self.functions, *identities) = all.filter(|&(id, _)| stand_ins.of(id) == id).unzip();
        identities.iter_mut().for_each(|identity| rebind(identity, stand_ins));
    }

    fn find_twins(&self, identities: &[Identity], pinned: &[SymbolId]) -> StandIns {
        let mut candidates = Vec::from_iter(self.unit.symbols.iter().map(key_of_constant));
        for (&id, identity) in self.functions.iter().zip(identities) {
            candidates[id.0 as usize] = self.key_of_function(id, identity);
        }
        pinned.iter().for_each(|id| candidates[id.0 as usize] = None);

        // A depth-first search. In a cycle a key names a symbol that may yet get a stand-in, which only loses twins.
        let (mut stand_ins, mut firsts) = (StandIns(self.unit.symbol_ids().collect()), HashMap::new());
        let mut path: Vec<(SymbolId, Key, usize)> = Vec::new();
        for root in self.unit.symbol_ids() {
            path.extend(candidates[root.0 as usize].take().map(|key| (root, key, 0)));
            while let Some((id, mut key, next)) = path.pop() {
                if let Some(&named) = key.named.get(next) {
                    path.push((id, key, next + 1));
                    path.extend(candidates[named.0 as usize].take().map(|key| (named, key, 0)));
                } else {
                    key.named.iter_mut().for_each(|named| *named = stand_ins.of(*named));
                    stand_ins.0[id.0 as usize] = *firsts.entry(key).or_insert(id);
                }
            }
        }
        stand_ins
    }

    fn key_of_function<'a>(&self, id: SymbolId, Identity { digest, mentions }: &'a Identity) -> Option<Key<'a>> {
        Some(self.unit.symbol(id)).filter(|symbol| is_anonymous(symbol) && has_rust_hash(&symbol.name))?;
        // A function mentions itself first.
        let named = mentions.symbols.get(1..)?.iter().map(|binding| match *binding {
            Binding::Symbol(id) => Some(id),
            Binding::Runtime(_) => None,
        });
        let place = |&scope: &u32| self.unit.debug.as_ref()?.scopes.get(scope as usize).map(|it| (it.file, it.line));
        let scopes = mentions.scopes.iter().map(place).collect::<Option<_>>()?;
        Some(Key { contents: Contents::Function { digest, scopes }, named: named.collect::<Option<_>>()? })
    }
}

/// Whether nothing outside the unit can tell the symbol from an equal one.
fn is_anonymous(symbol: &Symbol) -> bool {
    symbol.traits.linkage.is_local()
        && symbol.traits.flags.contains(SymbolFlags::UNNAMED_ADDRESS)
        && symbol.section.is_none()
        && symbol.comdat.is_none()
}

/// rustc has merged the constants that name no symbol.
fn key_of_constant(symbol: &Symbol) -> Option<Key<'_>> {
    let (Definition::Variable { size, contents: Some(Data { chunks, references }) }, traits) =
        (&symbol.definition, symbol.traits)
    else {
        return None;
    };
    let is_constant = traits.flags.contains(SymbolFlags::CONSTANT) && traits.thread_local.is_none();
    let is_absolute = references.iter().all(|reference| reference.base.is_none());
    (is_anonymous(symbol) && is_constant && is_absolute && !references.is_empty()).then(|| {
        let named = references.iter().map(|reference| reference.target).collect();
        let references = references.iter().map(|it| (it.offset, it.size, it.addend)).collect();
        Key { contents: Contents::Constant { traits, size: *size, chunks, references }, named }
    })
}

/// If two of the mentions become one, the function has another graph, and so needs another digest.
fn rebind(Identity { digest, mentions }: &mut Identity, stand_ins: &StandIns) {
    let stand_in = |binding: &Binding| match *binding {
        Binding::Symbol(id) => Binding::Symbol(stand_ins.of(id)),
        Binding::Runtime(_) => binding.clone(),
    };
    if mentions.symbols.iter().all(|binding| stand_in(binding) == *binding) {
        return;
    }
    let mut distinct = indexmap::IndexSet::<_, hashbrown::DefaultHashBuilder>::default();
    let slots = Vec::from_iter(mentions.symbols.iter().map(|binding| distinct.insert_full(stand_in(binding)).0 as u32));
    if distinct.len() < slots.len() {
        let slots = slots.into_iter().flat_map(u32::to_le_bytes);
        *digest = blake3::hash(&Vec::from_iter(digest.iter().copied().chain(slots))).into();
    }
    mentions.symbols = Vec::from_iter(distinct);
}
