//! The names in an object file: the unit's symbols, library routines, and labels for Firn's own tables.

use std::{
    borrow::Cow,
    ops::{Index, IndexMut},
};

use firn_schema::{Binding, Bindings, Definition, Linkage, Symbol, SymbolId, Unit, Visibility};
use hashbrown::HashMap;

use super::{CompiledFunction, ObjectError, layout::Place};

/// An index into [`Names`]. A unit's symbols keep their numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NameId(pub u32);

impl From<SymbolId> for NameId {
    fn from(symbol: SymbolId) -> Self {
        NameId(symbol.0)
    }
}

pub struct Name<'a> {
    pub text: Cow<'a, str>,
    pub scope: Scope,
    pub visibility: Visibility,
    pub kind: NameKind,
    pub home: Home,
    pub size: u64,
    pub referenced: bool,
}

/// Who can see a name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// In the symbol table only if a relocation cannot do without it.
    Private,
    Local,
    Global,
    Weak,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NameKind {
    Function,
    Ifunc,
    Object,
    ThreadLocal,
}

/// Where a name is defined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    Undefined,
    /// At the start of the piece that bears it.
    Piece,
    Common {
        align: u64,
    },
    /// Within the piece that bears `target`.
    Alias {
        target: NameId,
        offset: i64,
    },
}

pub struct Names<'a> {
    unit: &'a Unit,
    names: Vec<Name<'a>>,
    by_text: HashMap<Cow<'a, str>, NameId>,
    /// The code offsets of address-taken labels, by function and number.
    labels: HashMap<(SymbolId, u32), u32>,
    /// Whether text refers to a name that needs quotes by a plain one.
    pub uses_stand_ins: bool,
}

impl Scope {
    pub fn is_local(self) -> bool {
        matches!(self, Scope::Private | Scope::Local)
    }
}

impl<'a> Name<'a> {
    fn undefined(text: impl Into<Cow<'a, str>>, scope: Scope, kind: NameKind) -> Self {
        let (visibility, home) = (Visibility::Default, Home::Undefined);
        Name { text: text.into(), scope, visibility, kind, home, size: 0, referenced: false }
    }

    fn of(symbol: &'a Symbol) -> Self {
        let scope = match symbol.traits.linkage {
            Linkage::Private => Scope::Private,
            Linkage::Internal => Scope::Local,
            Linkage::External | Linkage::AvailableExternally | Linkage::Common => Scope::Global,
            Linkage::Weak | Linkage::WeakOdr | Linkage::LinkOnce | Linkage::LinkOnceOdr | Linkage::ExternWeak => {
                Scope::Weak
            }
        };
        let kind = match symbol.definition {
            _ if symbol.traits.thread_local.is_some() => NameKind::ThreadLocal,
            Definition::Function { .. } | Definition::Label { .. } => NameKind::Function,
            Definition::Ifunc { .. } => NameKind::Ifunc,
            Definition::Variable { .. } | Definition::Alias { .. } => NameKind::Object,
        };
        Name { visibility: symbol.traits.visibility, ..Name::undefined(&symbol.name, scope, kind) }
    }

    /// Whether the object defines or needs this name.
    pub fn is_present(&self) -> bool {
        self.referenced || self.home != Home::Undefined
    }

    /// The name in a symbol table or in assembly, where `.L` keeps it from the linker.
    pub fn spelling(&self) -> Cow<'_, str> {
        if self.scope == Scope::Private { format!(".L{}", self.text).into() } else { Cow::from(&*self.text) }
    }
}

impl<'a> Names<'a> {
    pub fn new(unit: &'a Unit) -> Self {
        let names: Vec<Name> = unit.symbols.iter().map(Name::of).collect();
        let public = (0..).map(NameId).zip(&names).filter(|(_, name)| name.scope != Scope::Private);
        let by_text = public.map(|(id, name)| (name.text.clone(), id)).collect();
        Names { unit, names, by_text, labels: HashMap::new(), uses_stand_ins: false }
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (NameId, &Name<'a>)> {
        (0..).map(NameId).zip(&self.names)
    }

    pub fn find(&self, text: &str) -> Option<NameId> {
        self.by_text.get(text).copied()
    }

    fn add(&mut self, name: Name<'a>) -> NameId {
        let id = NameId(self.names.len() as u32);
        if name.scope != Scope::Private {
            self.by_text.insert(name.text.clone(), id);
        }
        self.names.push(name);
        id
    }

    /// A fresh label. No front end starts a name with two dots.
    pub fn add_private(&mut self, stem: &str) -> NameId {
        self.add(Name::undefined(format!("..{stem}{}", self.names.len()), Scope::Private, NameKind::Object))
    }

    /// Data of which each executable or library keeps one copy.
    pub fn add_shared(&mut self, text: String) -> NameId {
        self.add(Name { visibility: Visibility::Hidden, ..Name::undefined(text, Scope::Weak, NameKind::Object) })
    }

    /// A library routine, which the unit may well declare or define itself.
    pub fn runtime(&mut self, text: &'a str) -> NameId {
        self.find(text).unwrap_or_else(|| self.add(Name::undefined(text, Scope::Global, NameKind::Function)))
    }

    /// Learns a function's labels and the routines that it calls.
    pub fn enter_function(&mut self, function: CompiledFunction<'a>) {
        self.labels.extend(function.code.labels.iter().map(|&(number, offset)| ((function.symbol, number), offset)));
        for binding in &function.bindings.symbols {
            if let Binding::Runtime(text) = binding {
                self.runtime(text);
            }
        }
    }

    /// The name behind a slot of a function that has been entered.
    pub fn bound(&self, bindings: &Bindings, slot: u32) -> NameId {
        match &bindings.symbols[slot as usize] {
            Binding::Symbol(id) => NameId::from(*id),
            Binding::Runtime(text) => self.by_text[text.as_str()],
        }
    }

    pub fn get(&self, name: NameId) -> Option<&Name<'a>> {
        self.names.get(name.0 as usize)
    }

    /// The address of a name: for a label, its point in the code.
    pub fn locate(&self, name: NameId) -> Place {
        match self.unit.symbols.get(name.0 as usize).map(|symbol| &symbol.definition) {
            Some(&Definition::Label { function, number }) => {
                let offset = self.labels.get(&(function, number)).copied().unwrap_or(0);
                Place::Code { function: function.into(), offset }
            }
            _ => Place::Name(name),
        }
    }

    /// Notes a use of a name, and gives its address.
    pub fn refer_to(&mut self, name: NameId) -> Result<Place, ObjectError> {
        let place = self.locate(name);
        match place {
            Place::Name(_) => self[name].referenced = true,
            Place::Code { function, .. } => self.require(function)?,
        }
        Ok(place)
    }

    /// Defines an alias or ifunc by following it to a function or variable.
    pub fn define_alias(&mut self, alias: SymbolId) -> Result<(), ObjectError> {
        let (mut current, mut total) = (alias, 0i64);
        let mut is_ifunc = false;
        for _ in 0..self.unit.symbols.len() {
            match self.unit.symbol(current).definition {
                Definition::Alias { target, offset } => (current, total) = (target, total.wrapping_add(offset)),
                Definition::Ifunc { resolver } => (current, is_ifunc) = (resolver, true),
                _ => {
                    let kind = if is_ifunc { NameKind::Ifunc } else { self[current.into()].kind };
                    self[alias.into()].kind = kind;
                    self[alias.into()].home = Home::Alias { target: current.into(), offset: total };
                    return Ok(());
                }
            }
        }
        Err(ObjectError::AliasCycle(self.unit.symbol(alias).name.clone()))
    }

    /// The size in the symbol table. An alias covers the rest of its target.
    pub fn size(&self, name: NameId) -> u64 {
        match self[name].home {
            Home::Alias { target, offset } => self[target].size.saturating_sub(offset as u64),
            _ => self[name].size,
        }
    }

    /// Checks that everything which cannot come from another object is here.
    pub fn check(&self) -> Result<(), ObjectError> {
        for (id, name) in self.iter().filter(|(_, name)| name.is_present()) {
            if name.text.contains(['\0', '\n']) {
                return Err(ObjectError::Name(name.text.to_string()));
            }
            match name.home {
                Home::Alias { target, .. } => self.require(target)?,
                Home::Undefined if name.scope.is_local() || self.has_definition(id) => self.require(id)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn has_definition(&self, name: NameId) -> bool {
        self.unit.symbols.get(name.0 as usize).is_some_and(|symbol| match &symbol.definition {
            _ if symbol.traits.linkage == Linkage::AvailableExternally => false,
            Definition::Function { has_body, .. } => *has_body,
            Definition::Variable { contents, .. } => contents.is_some(),
            _ => true,
        })
    }

    fn require(&self, name: NameId) -> Result<(), ObjectError> {
        match self[name].home {
            Home::Piece => Ok(()),
            _ => Err(ObjectError::MissingDefinition(self[name].text.to_string())),
        }
    }
}

impl<'a> Index<NameId> for Names<'a> {
    type Output = Name<'a>;

    fn index(&self, id: NameId) -> &Name<'a> {
        &self.names[id.0 as usize]
    }
}

impl<'a> IndexMut<NameId> for Names<'a> {
    fn index_mut(&mut self, id: NameId) -> &mut Name<'a> {
        &mut self.names[id.0 as usize]
    }
}
