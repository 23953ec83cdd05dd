//! The unit as passes see it. For `optimize` that includes other functions' bodies and how each symbol is used.

use std::sync::{Arc, OnceLock};

use firn_schema::{SymbolId, Unit};
use hashbrown::HashMap;

use super::{Member, UnitState, table::Stage, unit_facts::UnitFacts};
use crate::ir::{Body, CalleeOutline, Surroundings, Usage};

/// A unit's declarations and data, which is all that most stages may ask about.
pub(super) struct Declarations {
    unit: Arc<Unit>,
    by_name: OnceLock<HashMap<String, SymbolId>>,
}

impl Declarations {
    pub fn new(unit: Arc<Unit>) -> Declarations {
        Declarations { unit, by_name: OnceLock::new() }
    }
}

impl Surroundings for Declarations {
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
}

/// The unit during `optimize`.
pub(super) struct WholeUnit {
    declarations: Declarations,
    facts: UnitFacts,
    /// By symbol id.
    members: Vec<Option<Versions>>,
    /// Functions are being optimized on other threads, so a body that has not been published yet will be.
    pub is_under_way: bool,
}

/// The bodies of one function that others may see.
struct Versions {
    simplified: Body,
    /// `None` if optimizing it has failed.
    optimized: OnceLock<Option<Body>>,
}

impl WholeUnit {
    /// The unit with these simplified functions.
    pub fn new(unit: Arc<Unit>, functions: &[&Member]) -> WholeUnit {
        let facts = UnitFacts::derive(&unit, functions);
        WholeUnit::with_facts(unit, functions, facts)
    }

    /// The same, with the facts that have been derived from them before.
    pub fn with_facts(unit: Arc<Unit>, functions: &[&Member], facts: UnitFacts) -> WholeUnit {
        let mut members: Vec<_> = unit.symbol_ids().map(|_| None).collect();
        for Member { symbol, body, .. } in functions {
            members[symbol.0 as usize] = Some(Versions { simplified: body.clone(), optimized: OnceLock::new() });
        }
        WholeUnit { declarations: Declarations::new(unit), facts, members, is_under_way: false }
    }

    /// A function sees the optimized bodies of those in earlier waves.
    pub fn wave(&self, function: SymbolId) -> u32 {
        self.facts.waves[function.0 as usize]
    }

    /// Shows a function's optimized body to later waves, or tells them that there is none.
    pub fn publish(&self, function: SymbolId, optimized: Option<&Body>) {
        self.member(function).map(|member| member.optimized.get_or_init(|| optimized.cloned()));
    }

    fn member(&self, id: SymbolId) -> Option<&Versions> {
        self.members[id.0 as usize].as_ref()
    }

    fn visible_body(&self, caller: SymbolId, callee: SymbolId) -> Option<&Body> {
        let versions = self.member(caller).and(self.member(callee))?;
        match self.wave(callee) < self.wave(caller) {
            true if self.is_under_way => versions.optimized.wait().as_ref(),
            true => versions.optimized.get()?.as_ref(),
            false => Some(&versions.simplified),
        }
    }
}

impl Surroundings for WholeUnit {
    fn unit(&self) -> &Unit {
        self.declarations.unit()
    }

    fn find(&self, name: &str) -> Option<SymbolId> {
        self.declarations.find(name)
    }

    fn body(&self, caller: SymbolId, callee: SymbolId) -> Option<Body> {
        self.visible_body(caller, callee).cloned()
    }

    fn outline(&self, caller: SymbolId, callee: SymbolId) -> Option<CalleeOutline> {
        Some(CalleeOutline {
            snapshot: self.visible_body(caller, callee)?.snapshot.clone(),
            is_optimized: self.wave(callee) < self.wave(caller),
            nesting: self.facts.nestings[callee.0 as usize],
        })
    }

    fn usage(&self, symbol: SymbolId) -> Option<Usage> {
        self.facts.usages[symbol.0 as usize].clone()
    }
}

impl UnitState {
    /// The unit as the next stage saw it, given what that stage made of the functions.
    pub fn as_seen_by(&self, stage: Stage, results: &[Member]) -> Arc<dyn Surroundings> {
        if stage != Stage::Optimize {
            return Arc::new(Declarations::new(self.unit.clone()));
        }
        let whole = WholeUnit::new(self.unit.clone(), &self.inputs_of(stage));
        results.iter().for_each(|member| whole.publish(member.symbol, Some(&member.body)));
        Arc::new(whole)
    }
}
