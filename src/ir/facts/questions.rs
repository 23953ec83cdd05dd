//! The questions that a pass may ask about its unit.

use firn_schema::{Binding, Origin};

use super::{Callee, CalleeOutline, Constant, Facts, LinkRequest, SourceLine, SymbolFacts, Usage};
use crate::ir::{GraphView, ScopeSlot, Slot};

impl GraphView<'_> {
    /// The slot for a symbol of the unit. Only for front ends: a pass has no ids.
    pub fn bind(&self, binding: Binding) -> Slot {
        self.shared.facts.borrow_mut().bind(binding)
    }

    /// The slot for a source scope of the unit. Only for front ends.
    pub fn bind_scope(&self, scope: u32) -> ScopeSlot {
        self.shared.facts.borrow_mut().bind_scope(scope)
    }

    /// The accessor itself, for code that starts or ends a stage, or prints.
    pub fn facts(&self) -> std::cell::RefMut<'_, Facts> {
        std::cell::RefMut::map(self.shared.facts.borrow_mut(), |facts| &mut **facts)
    }

    /// The slot of the function itself.
    pub fn own_symbol(&self) -> Slot {
        self.shared.facts.borrow_mut().own()
    }

    /// The slot of a library function that the compiler calls.
    pub fn runtime(&self, name: &str) -> Slot {
        self.shared.facts.borrow_mut().runtime(name)
    }

    /// The slot of the unit's symbol with this name, even a local one. It takes a search through all symbols.
    pub fn symbol_named(&self, name: &str) -> Option<Slot> {
        self.shared.facts.borrow_mut().named(name)
    }

    /// What is declared about a symbol.
    pub fn symbol(&self, slot: Slot) -> SymbolFacts {
        self.shared.facts.borrow_mut().symbol(slot)
    }

    /// The name of any symbol. Asking keeps the result from being reused for a twin of another name.
    pub fn symbol_name(&self, slot: Slot) -> String {
        self.shared.facts.borrow_mut().name(slot)
    }

    /// The slot of a symbol of another unit, which is to be added to this one.
    pub fn linked_symbol(&self, request: &LinkRequest) -> Option<Slot> {
        self.shared.facts.borrow_mut().link(request)
    }

    /// Where a position is. Asking keeps the result from being reused once the function has moved in its file.
    pub fn source_line(&self, position: Origin) -> Option<SourceLine> {
        let start = self.shared.facts.borrow_mut().start_of_scope(position.scope)?;
        Some(SourceLine { line: start.line.wrapping_add_signed(position.line), ..start })
    }

    /// The name of a function that another unit defines.
    pub fn library_name(&self, slot: Slot) -> Option<String> {
        self.shared.facts.borrow_mut().library_name(slot)
    }

    /// The body of a function that cannot be interposed. If the linker may keep another copy of it (`linkonce_odr`,
    /// `weak_odr`, `available_externally`), it may be inlined, but nothing may be inferred from it.
    pub fn callee(&self, slot: Slot) -> Option<Callee> {
        self.shared.facts.borrow_mut().callee(slot).filter(|callee| callee.snapshot.load())
    }

    /// The same for a pass that copies no node, or has yet to decide whether to.
    pub fn callee_outline(&self, slot: Slot) -> Option<CalleeOutline> {
        self.shared.facts.borrow_mut().outline(slot).filter(|outline| outline.snapshot.load())
    }

    /// What the unit does with a symbol that only it can name.
    pub fn usage(&self, slot: Slot) -> Option<Usage> {
        self.shared.facts.borrow_mut().usage(slot)
    }

    /// A part of this unit's first value for a variable, whether or not the variable can change or be interposed.
    pub fn contents(&self, slot: Slot, offset: u64, size: u32) -> Option<Constant> {
        self.shared.facts.borrow_mut().contents(slot, offset, size)
    }
}
