//! Everything in a translation unit but its function bodies.

use crate::{Attributes, DebugInfo};

record! {
    /// A unit's symbols, data and source scopes.
    #[derive(Default)]
    pub struct Unit {
        pub symbols: Vec<Symbol>,
        /// Module-level assembly.
        pub assembly: String,
        pub constructors: Vec<Initializer>,
        pub destructors: Vec<Initializer>,
        pub flags: UnitFlags,
        /// `None` unless debug information is wanted.
        pub debug: Option<DebugInfo>,
    }

    /// What holds for a unit as a whole.
    #[derive(Copy, Default)]
    pub struct UnitFlags(u8);

    /// An index into [`Unit::symbols`].
    #[derive(Copy, PartialOrd, Ord)]
    pub struct SymbolId(pub u32);

    /// A function, variable, alias or label: libFirm's "entity".
    pub struct Symbol {
        /// The name in the object file.
        pub name: String,
        pub traits: SymbolTraits,
        pub section: Option<String>,
        /// The name of its section group.
        pub comdat: Option<String>,
        pub definition: Definition,
    }

    /// What code that refers to a symbol may rely on.
    #[derive(Copy, Default)]
    pub struct SymbolTraits {
        pub linkage: Linkage,
        pub visibility: Visibility,
        pub flags: SymbolFlags,
        pub thread_local: Option<TlsModel>,
        /// In bytes; 0 if unknown.
        pub align: u32,
    }

    /// What a symbol stands for.
    pub enum Definition {
        Function { attributes: Attributes, has_body: bool, checks: Option<Box<Checks>> },
        /// `contents` is `None` if another unit defines it.
        Variable { size: u64, contents: Option<Data> },
        Alias { target: SymbolId, offset: i64 },
        Ifunc { resolver: SymbolId },
        /// The place in `function` that its indirect jump's successor `number` leads to.
        Label { function: SymbolId, number: u32 },
    }

    /// What the source wants to be told about a function, once the unit's code is final.
    #[derive(Default)]
    pub struct Checks {
        /// A call that is left is an error with this message.
        pub error_if_called: Option<String>,
        pub warning_if_called: Option<String>,
        /// A frame of more bytes gets a warning.
        pub frame_limit: Option<u32>,
    }

    /// How the linker treats a definition, with LLVM's meanings.
    #[derive(Copy, Default)]
    pub enum Linkage {
        #[default]
        External,
        Internal,
        /// Internal, and left out of the symbol table.
        Private,
        Weak,
        WeakOdr,
        LinkOnce,
        LinkOnceOdr,
        AvailableExternally,
        Common,
        ExternWeak,
    }

    /// ELF symbol visibility.
    #[derive(Copy, Default)]
    pub enum Visibility {
        #[default]
        Default,
        Hidden,
        Protected,
    }

    /// How a thread-local variable is reached.
    #[derive(Copy)]
    pub enum TlsModel {
        GeneralDynamic,
        InitialExec,
        LocalExec,
    }

    /// Yes-or-no traits of a symbol.
    #[derive(Copy, Default)]
    pub struct SymbolFlags(u8);

    /// A variable's first value. Bytes that no chunk or reference covers are zero.
    #[derive(Default)]
    pub struct Data {
        /// Offsets and bytes, sorted and disjoint.
        pub chunks: Vec<(u64, Vec<u8>)>,
        /// Sorted by offset.
        pub references: Vec<Reference>,
    }

    /// The value `target + addend - base`, in `size` bytes of data.
    #[derive(Copy)]
    pub struct Reference {
        pub offset: u64,
        pub size: u8,
        pub target: SymbolId,
        pub addend: i64,
        /// A label of the same function as `target`, or the variable that holds this reference.
        pub base: Option<SymbolId>,
    }

    /// A function that runs before or after `main`.
    #[derive(Copy)]
    pub struct Initializer {
        pub priority: u16,
        pub function: SymbolId,
        /// The entry is dropped along with this symbol's section group.
        pub key: Option<SymbolId>,
    }

    /// What a function's slots stand for in its unit.
    #[derive(Default)]
    pub struct Bindings {
        pub symbols: Vec<Binding>,
        /// Indices into [`DebugInfo::scopes`].
        pub scopes: Vec<u32>,
    }

    /// The symbol behind a slot.
    pub enum Binding {
        Symbol(SymbolId),
        /// A library function that the compiler calls and the unit does not declare.
        Runtime(String),
    }
}

bitflags::bitflags! {
    impl SymbolFlags: u8 {
        /// Resolves within the executable or library that it is linked into.
        const DSO_LOCAL = 1 << 0;
        const UNNAMED_ADDRESS = 1 << 1;
        const CONSTANT = 1 << 2;
        /// Kept even if nothing refers to it.
        const USED = 1 << 3;
        /// Kept by the linker too.
        const RETAINED = 1 << 4;
        /// An array of bytes whose only zero is its last.
        const C_STRING = 1 << 5;
        /// Its named section is for zeros, and takes no room in the file.
        const ZERO_FILLED = 1 << 6;
    }

    impl UnitFlags: u8 {
        /// The code may end up in a shared library, where its symbols can be interposed.
        const SHAREABLE = 1 << 0;
        /// The code is fit for CET's indirect branch tracking.
        const BRANCH_TRACKING = 1 << 1;
        /// The code is fit for CET's shadow stack.
        const SHADOW_STACK = 1 << 2;
    }
}

impl Linkage {
    /// Whether only this unit can name the symbol.
    pub fn is_local(self) -> bool {
        matches!(self, Linkage::Internal | Linkage::Private)
    }

    /// Whether the definition may be left out when nothing in the unit uses it.
    pub fn is_discardable(self) -> bool {
        self.is_local() || matches!(self, Linkage::LinkOnce | Linkage::LinkOnceOdr | Linkage::AvailableExternally)
    }
}

impl Unit {
    /// The symbol with this id.
    pub fn symbol(&self, id: SymbolId) -> &Symbol {
        &self.symbols[id.0 as usize]
    }

    /// Every symbol's id, in order.
    pub fn symbol_ids(&self) -> impl Iterator<Item = SymbolId> + use<> {
        (0..self.symbols.len() as u32).map(SymbolId)
    }
}

impl Definition {
    /// The symbols that an initializer, an alias or a label names.
    pub fn named_mut(&mut self) -> impl Iterator<Item = &mut SymbolId> {
        let (single, references) = match self {
            Definition::Variable { contents: Some(data), .. } => (None, data.references.as_mut_slice()),
            Definition::Alias { target: id, .. }
            | Definition::Ifunc { resolver: id }
            | Definition::Label { function: id, .. } => (Some(id), &mut [][..]),
            Definition::Function { .. } | Definition::Variable { .. } => (None, &mut [][..]),
        };
        references.iter_mut().flat_map(|it| it.base.iter_mut().chain([&mut it.target])).chain(single)
    }
}

impl Bindings {
    /// The unit's symbols among the slots.
    pub fn symbols_mut(&mut self) -> impl Iterator<Item = &mut SymbolId> {
        self.symbols.iter_mut().filter_map(|binding| if let Binding::Symbol(id) = binding { Some(id) } else { None })
    }
}

impl Symbol {
    /// Whether it is more than a declaration.
    pub fn is_defined(&self) -> bool {
        !matches!(
            self.definition,
            Definition::Function { has_body: false, .. } | Definition::Variable { contents: None, .. }
        )
    }

    /// What the source asks to be told about this function.
    pub fn checks(&self) -> Option<&Checks> {
        if let Definition::Function { checks, .. } = &self.definition { checks.as_deref() } else { None }
    }
}
