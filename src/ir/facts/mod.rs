//! The one accessor through which a pass reads anything from outside its function.
//!
//! Questions and answers speak of slots, never of the unit's own numbers. So asking the same questions in another unit,
//! and getting the same digest, proves that a stored result holds there too.

mod questions;

use std::{
    hash::Hash,
    path::{Path, PathBuf},
    sync::Arc,
};

use bevy_ecs::resource::Resource;
use firn_schema::{
    Binding, Bindings, Data, Definition, Function, Linkage, Snapshot, SymbolFlags, SymbolId, SymbolTraits, Unit,
    UnitFlags,
};
use indexmap::IndexSet;

use super::{Attributes, DigestBuffer, Index, ScopeSlot, Slot, Table};

type Interned<T> = IndexSet<T, hashbrown::DefaultHashBuilder>;

/// A function at one stage, with what its slots stand for.
#[derive(Debug, PartialEq, Eq)]
pub struct Body<T = Function> {
    pub snapshot: Snapshot<T>,
    pub bindings: Bindings,
}

impl<T> Clone for Body<T> {
    fn clone(&self) -> Self {
        Body { snapshot: self.snapshot.clone(), bindings: self.bindings.clone() }
    }
}

/// The unit around a function. Every answer must be the same whatever the threads have got done.
pub trait UnitContext: Send + Sync {
    /// The unit's symbols and data.
    fn unit(&self) -> &Unit;

    /// The symbol with this name.
    fn find(&self, name: &str) -> Option<SymbolId> {
        self.unit().symbol_ids().find(|&id| self.unit().symbol(id).name == name)
    }

    /// The best body of `callee` that `caller` may see: optimized, or only simplified if they share a call-graph cycle.
    fn body(&self, _caller: SymbolId, _callee: SymbolId) -> Option<Body> {
        None
    }

    /// That body without its bindings.
    fn outline(&self, _caller: SymbolId, _callee: SymbolId) -> Option<CalleeOutline> {
        None
    }

    /// How the unit uses a symbol that only it can name.
    fn usage(&self, _symbol: SymbolId) -> Option<Usage> {
        None
    }

    /// Asks for another unit to be added for `caller`. Returns what its symbol will be called, unless the stage can add
    /// nothing.
    fn request_link(&self, _caller: SymbolId, _request: &LinkRequest) -> Option<String> {
        None
    }
}

impl UnitContext for Unit {
    fn unit(&self) -> &Unit {
        self
    }
}

/// What a whole unit does with a symbol.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub struct Usage {
    pub flags: UsageFlags,
    /// The number of direct calls, counted no further than passes care.
    pub calls: u32,
    /// For each parameter, the constant that every direct call passes.
    pub constant_arguments: Vec<Option<u128>>,
}

impl Usage {
    /// Whether one direct call is all.
    pub fn is_one_call(&self) -> bool {
        self.calls == 1 && self.flags.is_empty()
    }
}

/// The ways in which a variable or function is used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub struct UsageFlags(u8);

bitflags::bitflags! {
    impl UsageFlags: u8 {
        const READ = 1 << 0;
        const WRITTEN = 1 << 1;
        /// Used other than as the address of a load, a store or a call, so anything may happen to it.
        const ADDRESS_TAKEN = 1 << 2;
        /// Accessed in more than one mode.
        const REINTERPRETED = 1 << 3;
    }
}

/// What is declared about a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SymbolFacts {
    pub traits: SymbolTraits,
    pub kind: SymbolKind,
    /// Whether this unit has a definition.
    pub defined: bool,
    /// Whether the program may end up with a definition that behaves differently from this unit's.
    pub interposable: bool,
}

/// What sort of thing a symbol is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SymbolKind {
    Function(Attributes),
    Variable { size: u64 },
    Label { number: u32 },
    Alias,
    Ifunc,
}

/// A part of a variable's first value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    Bytes(Vec<u8>),
    Address(Slot, i64),
}

/// Another function's graph, with the asking function's slots for its own.
#[derive(Clone, Debug)]
pub struct Callee {
    pub snapshot: Snapshot<Function>,
    pub slots: SlotMap,
}

/// Another function's graph without its slots, and its place in the call graph. Unlike a [`Callee`], it costs the same
/// however large the function is.
#[derive(Clone, Debug)]
pub struct CalleeOutline {
    pub snapshot: Snapshot<Function>,
    /// If not, it shares a cycle of calls with the asking function, and nothing has been inlined into it.
    pub is_optimized: bool,
    pub nesting: Nesting,
}

/// A function's place in the chains of calls that are inlined whatever their size: a local function's only call, and
/// `always_inline` calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub enum Nesting {
    #[default]
    Shallow,
    /// A long chain is cut here, and this function is not inlined. Otherwise each link would copy all those below it.
    Deep,
    /// It is in a cycle of `always_inline` calls, which cannot all be inlined.
    Endless,
}

/// For each slot of a snapshot, the graph's slot for the same thing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SlotMap {
    pub symbols: Vec<Slot>,
    pub scopes: Vec<ScopeSlot>,
}

/// A question, as it is recorded. Numbers are slots.
#[derive(Clone, Debug, PartialEq, Eq, Hash, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub enum Query {
    Own,
    Symbol(u32),
    LibraryName(u32),
    Runtime(String),
    Named(String),
    Callee(u32),
    Outline(u32),
    Usage(u32),
    Contents { symbol: u32, offset: u64, size: u32 },
    Name(u32),
    Link(LinkRequest),
    Scope(u32),
}

/// A unit that a pass wants added to its own, for the sake of one symbol.
#[derive(Clone, Debug, PartialEq, Eq, Hash, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub struct LinkRequest {
    pub unit_name: String,
    /// LLVM IR, or `.firn` text if the name says so.
    pub text: Vec<u8>,
    pub symbol: String,
    /// The symbol is `linkonce_odr`, so all functions share it. Otherwise each gets a copy of its own.
    pub is_shared: bool,
}

/// A line of the source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceLine {
    /// With the folder that it was compiled in.
    pub file: PathBuf,
    pub line: u32,
}

/// One function's view of its unit during one stage.
#[derive(Resource)]
pub struct Facts {
    context: Arc<dyn UnitContext>,
    function: SymbolId,
    symbols: Interned<Binding>,
    scopes: Interned<u32>,
    declared: Table<Slot, Option<SymbolFacts>>,
    log: Option<Box<Log>>,
}

#[derive(Default)]
struct Log {
    queries: Interned<Query>,
    answers: DigestBuffer,
}

impl Default for Facts {
    fn default() -> Self {
        Facts::new(Arc::new(Unit::default()), SymbolId(0), &Bindings::default())
    }
}

impl Facts {
    /// The view of a function whose first slots are bound like this.
    pub fn new(context: Arc<dyn UnitContext>, function: SymbolId, bindings: &Bindings) -> Facts {
        let (symbols, scopes) = (bindings.symbols.iter().cloned().collect(), bindings.scopes.iter().copied().collect());
        Facts { context, function, symbols, scopes, declared: Table::default(), log: None }
    }

    /// The same view, which keeps its questions and a digest of their answers.
    pub fn recording(self) -> Facts {
        Facts { log: Some(Box::default()), ..self }
    }

    /// The function that is being compiled.
    pub fn function(&self) -> SymbolId {
        self.function
    }

    /// The unit, for code that shows or runs a graph. A pass must not look at it.
    pub fn context(&self) -> &Arc<dyn UnitContext> {
        &self.context
    }

    /// What a symbol slot stands for. A pass must not ask.
    pub fn binding(&self, slot: Slot) -> Option<&Binding> {
        self.symbols.get_index(slot.index())
    }

    /// The unit's number for the scope in a slot. A pass must not ask.
    pub fn scope(&self, slot: ScopeSlot) -> Option<u32> {
        self.scopes.get_index(slot.index()).copied()
    }

    /// The questions so far, in order.
    pub fn queries(&self) -> impl Iterator<Item = &Query> {
        self.log.iter().flat_map(|log| &log.queries)
    }

    /// A digest of the answers so far, if they are being recorded.
    pub fn digest(&self) -> Option<blake3::Hash> {
        self.log.as_ref().map(|log| log.answers.digest().into())
    }

    /// Asks a recorded question again. Returns false if it names a slot that does not exist here.
    pub fn replay(&mut self, query: &Query) -> bool {
        let known = self.symbols.len();
        let slot = |&number: &u32| Some(Slot::new(number as usize)).filter(|_| (number as usize) < known);
        match query {
            Query::Own => Some(_ = self.own()),
            Query::Runtime(name) => Some(_ = self.runtime(name)),
            Query::Named(name) => Some(_ = self.named(name)),
            Query::Symbol(number) => slot(number).map(|slot| _ = self.symbol(slot)),
            Query::LibraryName(number) => slot(number).map(|slot| _ = self.library_name(slot)),
            Query::Name(number) => slot(number).map(|slot| _ = self.name(slot)),
            Query::Link(request) => Some(_ = self.link(request)),
            Query::Scope(number) => ((*number as usize) < self.scopes.len()).then(|| _ = self.start_of_scope(*number)),
            Query::Callee(number) => slot(number).map(|slot| _ = self.callee(slot)),
            Query::Outline(number) => slot(number).map(|slot| _ = self.outline(slot)),
            Query::Usage(number) => slot(number).map(|slot| _ = self.usage(slot)),
            Query::Contents { symbol, offset, size } => {
                slot(symbol).map(|slot| _ = self.contents(slot, *offset, *size))
            }
        }
        .is_some()
    }

    /// What a snapshot's slots stand for, unless the map names a slot that does not exist here.
    pub fn bindings(&self, slots: &SlotMap) -> Option<Bindings> {
        Some(Bindings {
            symbols: slots
                .symbols
                .iter()
                .map(|slot| self.symbols.get_index(slot.index()).cloned())
                .collect::<Option<_>>()?,
            scopes: slots
                .scopes
                .iter()
                .map(|slot| self.scopes.get_index(slot.index()).copied())
                .collect::<Option<_>>()?,
        })
    }

    fn record<T: Hash>(&mut self, query: impl FnOnce() -> Query, answer: T) -> T {
        if let Some(log) = &mut self.log
            && log.queries.insert(query())
        {
            log.answers.add(&answer);
        }
        answer
    }

    fn bind(&mut self, binding: Binding) -> Slot {
        Slot::new(self.symbols.insert_full(binding).0)
    }

    fn bind_scope(&mut self, scope: u32) -> ScopeSlot {
        ScopeSlot::new(self.scopes.insert_full(scope).0)
    }

    fn id(&self, slot: Slot) -> Option<SymbolId> {
        match self.symbols[slot.index()] {
            Binding::Symbol(id) => Some(id),
            Binding::Runtime(_) => None,
        }
    }

    fn own(&mut self) -> Slot {
        let slot = self.bind(Binding::Symbol(self.function));
        self.record(|| Query::Own, slot)
    }

    fn runtime(&mut self, name: &str) -> Slot {
        let slot = self.bind(self.context.find(name).map_or_else(|| Binding::Runtime(name.into()), Binding::Symbol));
        self.record(|| Query::Runtime(name.into()), slot)
    }

    fn named(&mut self, name: &str) -> Option<Slot> {
        let unit = self.context.unit();
        let slot = unit.symbol_ids().find(|&id| unit.symbol(id).name == name).map(|id| self.bind(Binding::Symbol(id)));
        self.record(|| Query::Named(name.into()), slot)
    }

    fn symbol(&mut self, slot: Slot) -> SymbolFacts {
        if let Some(facts) = self.declared[slot] {
            return facts;
        }
        let facts = declared_facts(self.context.unit(), self.id(slot));
        self.declared[slot] = Some(facts);
        self.record(|| Query::Symbol(slot.index() as u32), facts)
    }

    fn library_name(&mut self, slot: Slot) -> Option<String> {
        let name = match &self.symbols[slot.index()] {
            Binding::Runtime(name) => Some(name.clone()),
            &Binding::Symbol(id) => {
                let symbol = self.context.unit().symbol(id);
                let is_declared = matches!(symbol.definition, Definition::Function { has_body: false, .. })
                    || symbol.traits.linkage == Linkage::AvailableExternally;
                is_declared.then(|| symbol.name.clone())
            }
        };
        self.record(|| Query::LibraryName(slot.index() as u32), name)
    }

    fn name(&mut self, slot: Slot) -> String {
        let name = match &self.symbols[slot.index()] {
            Binding::Runtime(name) => name.clone(),
            &Binding::Symbol(id) => self.context.unit().symbol(id).name.clone(),
        };
        self.record(|| Query::Name(slot.index() as u32), name)
    }

    fn start_of_scope(&mut self, slot: u32) -> Option<SourceLine> {
        let start = self.context.unit().debug.as_ref().and_then(|debug| {
            let scope = debug.scopes.get(*self.scopes.get_index(slot as usize)? as usize)?;
            Some(SourceLine {
                file: Path::new(&debug.directory).join(debug.files.get(scope.file as usize)?),
                line: scope.line,
            })
        });
        self.record(|| Query::Scope(slot), start)
    }

    fn link(&mut self, request: &LinkRequest) -> Option<Slot> {
        let given = self.context.request_link(self.function, request);
        let slot = given.map(|given| self.bind(Binding::Runtime(given)));
        self.record(|| Query::Link(request.clone()), slot)
    }

    fn id_unless_interposable(&self, slot: Slot) -> Option<SymbolId> {
        self.id(slot).filter(|&id| !declared_facts(self.context.unit(), Some(id)).interposable)
    }

    fn outline(&mut self, slot: Slot) -> Option<CalleeOutline> {
        let outline = self.id_unless_interposable(slot).and_then(|id| self.context.outline(self.function, id));
        let recorded = outline.as_ref().filter(|_| self.log.is_some());
        let answer = recorded.map(|it| (it.snapshot.address(), it.is_optimized, it.nesting));
        self.record(|| Query::Outline(slot.index() as u32), answer);
        outline
    }

    fn callee(&mut self, slot: Slot) -> Option<Callee> {
        let id = self.id_unless_interposable(slot);
        let callee = id.and_then(|id| self.context.body(self.function, id)).map(|Body { snapshot, bindings }| {
            let symbols = bindings.symbols.into_iter().map(|binding| self.bind(binding)).collect();
            let scopes = bindings.scopes.into_iter().map(|scope| self.bind_scope(scope)).collect();
            Callee { snapshot, slots: SlotMap { symbols, scopes } }
        });
        let recorded = callee.as_ref().filter(|_| self.log.is_some());
        self.record(|| Query::Callee(slot.index() as u32), recorded.map(|it| (it.snapshot.address(), &it.slots)));
        callee
    }

    fn usage(&mut self, slot: Slot) -> Option<Usage> {
        let usage = self.id(slot).and_then(|id| self.context.usage(id));
        self.record(|| Query::Usage(slot.index() as u32), usage)
    }

    fn contents(&mut self, slot: Slot, offset: u64, size: u32) -> Option<Constant> {
        let context = self.context.clone();
        let contents = self.id(slot).and_then(|id| match &context.unit().symbol(id).definition {
            Definition::Variable { size: total, contents: Some(data) }
                if offset.checked_add(size.into())? <= *total =>
            {
                self.read(data, offset, offset + u64::from(size))
            }
            _ => None,
        });
        self.record(|| Query::Contents { symbol: slot.index() as u32, offset, size }, contents)
    }

    fn read(&mut self, data: &Data, start: u64, end: u64) -> Option<Constant> {
        let first = data.references.partition_point(|reference| reference.offset + u64::from(reference.size) <= start);
        if let Some(reference) = data.references.get(first).filter(|reference| reference.offset < end) {
            let is_whole =
                reference.offset == start && reference.size == 8 && end - start == 8 && reference.base.is_none();
            return is_whole.then(|| Constant::Address(self.bind(Binding::Symbol(reference.target)), reference.addend));
        }
        let mut bytes = vec![0; (end - start) as usize];
        let first = data.chunks.partition_point(|(at, chunk)| at + chunk.len() as u64 <= start);
        for (at, chunk) in data.chunks[first..].iter().take_while(|(at, _)| *at < end) {
            let (from, to) = (start.max(*at), end.min(at + chunk.len() as u64));
            bytes[(from - start) as usize..(to - start) as usize]
                .copy_from_slice(&chunk[(from - at) as usize..(to - at) as usize]);
        }
        Some(Constant::Bytes(bytes))
    }
}

/// What a unit declares about one of its symbols, or about a library function that it does not name.
fn declared_facts(unit: &Unit, id: Option<SymbolId>) -> SymbolFacts {
    let Some(symbol) = id.map(|id| unit.symbol(id)) else {
        let kind = SymbolKind::Function(Attributes::empty());
        return SymbolFacts { traits: SymbolTraits::default(), kind, defined: false, interposable: true };
    };
    let (kind, defined) = match symbol.definition {
        Definition::Function { attributes, has_body, .. } => (SymbolKind::Function(attributes), has_body),
        Definition::Variable { size, ref contents } => (SymbolKind::Variable { size }, contents.is_some()),
        Definition::Label { number, .. } => (SymbolKind::Label { number }, true),
        Definition::Alias { .. } => (SymbolKind::Alias, true),
        Definition::Ifunc { .. } => (SymbolKind::Ifunc, true),
    };
    let mut traits = symbol.traits;
    let is_hidden = traits.visibility != firn_schema::Visibility::Default && traits.linkage != Linkage::ExternWeak;
    if traits.linkage.is_local() || is_hidden || matches!(kind, SymbolKind::Label { .. }) {
        traits.flags |= SymbolFlags::DSO_LOCAL;
    }
    let interposable = match traits.linkage {
        Linkage::Weak | Linkage::LinkOnce | Linkage::Common | Linkage::ExternWeak => true,
        Linkage::External => {
            !defined || unit.flags.contains(UnitFlags::SHAREABLE) && !traits.flags.contains(SymbolFlags::DSO_LOCAL)
        }
        _ => false,
    };
    SymbolFacts { traits, kind, defined, interposable }
}
