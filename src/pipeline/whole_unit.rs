//! The unit as passes see it. For `optimize` that includes other functions' bodies and how each symbol is used.

use std::sync::{Arc, OnceLock};

use firn_schema::{SymbolId, Unit, unarchive};
use hashbrown::HashMap;

use super::{
    Member, call_graph, reach,
    summary::{Mention, summarize},
};
use crate::ir::{Body, Mode, Signature, Surroundings, Usage, UsageFlags};

/// Counting further would make a function's result depend on callers that no pass cares about.
const MOST_CALLS_COUNTED: u32 = 4;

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
    /// By symbol id.
    members: Vec<Option<Versions>>,
    usages: Vec<Option<Usage>>,
}

/// The bodies of one function that others may see.
struct Versions {
    wave: usize,
    simplified: Body,
    optimized: OnceLock<Body>,
}

impl WholeUnit {
    /// Derives the whole-unit facts from the simplified functions, and sorts their indices into waves.
    pub fn new(unit: Arc<Unit>, functions: &[&Member]) -> (WholeUnit, Vec<Vec<usize>>) {
        let indices: HashMap<SymbolId, usize> =
            functions.iter().enumerate().map(|(index, it)| (it.symbol, index)).collect();
        let mut tallies = Tally::of_data(&unit);
        let mut callees = vec![Vec::new(); functions.len()];
        for (caller, function) in functions.iter().enumerate() {
            for (id, mention) in summarize(&function.body) {
                callees[caller].extend(matches!(mention, Mention::Call(_)).then(|| indices.get(&id)).flatten());
                tallies[id.0 as usize].count(mention);
            }
        }

        let mut members: Vec<_> = unit.symbol_ids().map(|_| None).collect();
        let mut waves: Vec<Vec<usize>> = Vec::new();
        for (index, wave) in call_graph::waves(&callees).into_iter().enumerate() {
            let Member { symbol: id, body, .. } = functions[index];
            members[id.0 as usize] = Some(Versions { wave, simplified: body.clone(), optimized: OnceLock::new() });
            waves.resize_with(waves.len().max(wave + 1), Vec::new);
            waves[wave].push(index);
        }
        let usages = (unit.symbols.iter().zip(tallies).zip(&members)).map(|((symbol, tally), member)| {
            let is_own = symbol.traits.linkage.is_local();
            is_own.then(|| tally.into_usage(member.as_ref().map(|member| &member.simplified)))
        });
        (WholeUnit { usages: usages.collect(), declarations: Declarations::new(unit), members }, waves)
    }

    /// Shows a function's optimized body to later waves.
    pub fn publish(&self, optimized: &Member) {
        self.member(optimized.symbol).map(|member| member.optimized.get_or_init(|| optimized.body.clone()));
    }

    fn member(&self, id: SymbolId) -> Option<&Versions> {
        self.members[id.0 as usize].as_ref()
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
        let (caller, callee) = (self.member(caller)?, self.member(callee)?);
        if callee.wave < caller.wave { callee.optimized.get().cloned() } else { Some(callee.simplified.clone()) }
    }

    fn usage(&self, symbol: SymbolId) -> Option<Usage> {
        self.usages[symbol.0 as usize].clone()
    }
}

/// The uses of one symbol so far.
#[derive(Default)]
struct Tally {
    flags: UsageFlags,
    mode: Option<Mode>,
    calls: u32,
    /// What all calls agree on. It is empty if they pass different modes.
    arguments: Vec<(Mode, Option<u128>)>,
}

impl Tally {
    /// By symbol id, the uses outside function bodies.
    fn of_data(unit: &Unit) -> Vec<Tally> {
        let mut tallies: Vec<_> = unit.symbol_ids().map(|_| Tally::default()).collect();
        // What is in a named section can be reached from the section's start, and a group may be another unit's copy.
        let placed =
            unit.symbol_ids().filter(|&id| unit.symbol(id).section.is_some() || unit.symbol(id).comdat.is_some());
        let named = unit.symbols.iter().flat_map(reach::named_by_definition);
        for id in placed.chain(named).chain(reach::used_from_outside(unit)) {
            tallies[id.0 as usize].count(Mention::Other);
        }
        tallies
    }

    fn count(&mut self, mention: Mention) {
        match mention {
            Mention::Call(arguments) => self.count_call(arguments),
            Mention::Access(flags, mode) => {
                self.flags |= flags;
                if *self.mode.get_or_insert(mode) != mode {
                    self.flags |= UsageFlags::REINTERPRETED;
                }
            }
            Mention::Other => self.flags |= UsageFlags::ADDRESS_TAKEN,
        }
    }

    fn count_call(&mut self, arguments: Vec<(Mode, Option<u128>)>) {
        if self.calls == 0 {
            self.arguments = arguments;
        } else if self.arguments.iter().map(|it| it.0).eq(arguments.iter().map(|it| it.0)) {
            self.arguments
                .iter_mut()
                .zip(arguments)
                .filter(|(known, new)| *known != new)
                .for_each(|(known, _)| known.1 = None);
        } else {
            self.arguments.clear();
        }
        self.calls = (self.calls + 1).min(MOST_CALLS_COUNTED);
    }

    fn into_usage(self, body: Option<&Body>) -> Usage {
        let signature: Signature =
            body.map(|body| unarchive(&body.snapshot.view().header.signature)).unwrap_or_default();
        // Old-style C may call a function with other arguments than it takes.
        let sees_every_argument = !self.flags.contains(UsageFlags::ADDRESS_TAKEN)
            && signature.params.iter().map(|param| param.mode).eq(self.arguments.iter().map(|it| it.0));
        let constant = |index: usize| if sees_every_argument { self.arguments[index].1 } else { None };
        Usage {
            flags: self.flags,
            calls: self.calls,
            constant_arguments: (0..signature.params.len()).map(constant).collect(),
        }
    }
}
