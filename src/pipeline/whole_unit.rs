//! The unit as a stage's passes see it. In `inline` and `optimize` that includes other functions' bodies, and how each
//! symbol is used.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use firn_schema::{SymbolId, Unit};
use hashbrown::HashMap;

use super::{Input, Member, UnitState, linking::Link, table::Stage, unit_facts::UnitFacts};
use crate::ir::{Body, CalleeOutline, LinkRequest, UnitContext, Usage};

pub(super) struct UnitView {
    stage: Stage,
    unit: Arc<Unit>,
    by_name: OnceLock<HashMap<String, SymbolId>>,
    /// `None` in a stage that sees no other function.
    facts: Option<UnitFacts>,
    /// By symbol id, in a stage that does.
    functions: Vec<Option<Versions>>,
    /// Functions are being worked on by other threads, so a body that has not been published yet will be.
    is_under_way: bool,
    /// What passes want added to the unit, by the name that they were given for it.
    links: Mutex<HashMap<String, Link>>,
}

/// The bodies of one function that others may see.
struct Versions {
    before: Body,
    /// `None` if the stage has failed on it.
    after: OnceLock<Option<Body>>,
}

impl Stage {
    pub(crate) fn sees_other_functions(self) -> bool {
        matches!(self, Stage::Inline | Stage::Optimize)
    }
}

impl UnitView {
    /// The unit before a stage, with the stage's inputs and the facts that follow from them.
    pub fn new(stage: Stage, unit: Arc<Unit>, inputs: &[&Member], facts: Option<UnitFacts>) -> UnitView {
        let mut functions = Vec::new();
        if facts.is_some() {
            functions.resize_with(unit.symbols.len(), || None);
            for Member { symbol, body, .. } in inputs {
                functions[symbol.0 as usize] = Some(Versions { before: body.clone(), after: OnceLock::new() });
            }
        }
        let (by_name, links) = Default::default();
        UnitView { stage, unit, by_name, facts, functions, is_under_way: false, links }
    }

    /// For a stage whose results are yet to be published.
    pub fn under_way(self) -> UnitView {
        UnitView { is_under_way: true, ..self }
    }

    /// A function sees the results of those in earlier waves. Only `inline` has more than one.
    pub fn wave(&self, function: SymbolId) -> u32 {
        self.facts.as_ref().filter(|_| self.stage == Stage::Inline).map_or(0, |facts| facts.waves[function.0 as usize])
    }

    /// Shows a function's result to later waves, or tells them that there is none.
    pub fn publish(&self, function: SymbolId, result: Option<&Body>) {
        let versions = self.versions(function).filter(|_| self.stage == Stage::Inline);
        versions.map(|versions| versions.after.get_or_init(|| result.cloned()));
    }

    pub fn take_links(&self) -> HashMap<String, Link> {
        std::mem::take(&mut self.links.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn versions(&self, id: SymbolId) -> Option<&Versions> {
        self.functions.get(id.0 as usize)?.as_ref()
    }

    fn visible_body(&self, caller: SymbolId, callee: SymbolId) -> Option<&Body> {
        let versions = self.versions(caller).and(self.versions(callee))?;
        match self.wave(callee) < self.wave(caller) {
            true if self.is_under_way => versions.after.wait().as_ref(),
            true => versions.after.get()?.as_ref(),
            false => Some(&versions.before),
        }
    }
}

impl UnitContext for UnitView {
    fn unit(&self) -> &Unit {
        &self.unit
    }

    /// A local symbol is not the library's function of the same name, and may have been dropped by now.
    fn find(&self, name: &str) -> Option<SymbolId> {
        let visible = || self.unit.symbol_ids().filter(|&id| !self.unit.symbol(id).traits.linkage.is_local());
        let by_name =
            self.by_name.get_or_init(|| visible().map(|id| (self.unit.symbol(id).name.clone(), id)).collect());
        by_name.get(name).copied()
    }

    fn body(&self, caller: SymbolId, callee: SymbolId) -> Option<Body> {
        self.visible_body(caller, callee).cloned()
    }

    fn outline(&self, caller: SymbolId, callee: SymbolId) -> Option<CalleeOutline> {
        Some(CalleeOutline {
            snapshot: self.visible_body(caller, callee)?.snapshot.clone(),
            is_optimized: self.wave(callee) < self.wave(caller),
            nesting: self.facts.as_ref()?.nestings[callee.0 as usize],
        })
    }

    fn usage(&self, symbol: SymbolId) -> Option<Usage> {
        self.facts.as_ref()?.usages.get(symbol.0 as usize)?.clone()
    }

    /// What is added skips this stage, and no function can skip `lower`.
    fn request_link(&self, caller: SymbolId, request: &LinkRequest) -> Option<String> {
        let owner = (!request.is_shared).then(|| (self.stage, &self.unit.symbol(caller).name));
        let digest = firn_store::KeyHasher::default().with(&(owner, &request.unit_name, &request.text)).key();
        let definitions = Input { name: request.unit_name.clone(), text: request.text.clone() };
        let link = Link { definitions, suffix: format!(".{}", &digest.to_string()[..16]) };
        let given = request.symbol.clone() + if request.is_shared { "" } else { &link.suffix };
        self.links.lock().unwrap_or_else(PoisonError::into_inner).insert(given.clone(), link);
        (Stage::Simplify..=Stage::Optimize).contains(&self.stage).then_some(given)
    }
}

impl UnitState {
    /// The unit as the next stage saw it, given the unit after that stage.
    pub fn as_seen_by(&self, after: &UnitState) -> Arc<dyn UnitContext> {
        let inputs = self.inputs_of(after.stage);
        let facts = after.stage.sees_other_functions().then(|| UnitFacts::derive(&self.unit, &inputs));
        // A result may name what a plugin has added to the unit.
        let unit = if after.stage == Stage::Inline { &after.unit } else { &self.unit };
        let view = UnitView::new(after.stage, unit.clone(), &inputs, facts);
        after.graphs().iter().for_each(|member| view.publish(member.symbol, Some(&member.body)));
        Arc::new(view)
    }
}
