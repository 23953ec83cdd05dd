//! What follows for a whole unit from the summaries of its functions, before `inline` and again before `optimize`.

use std::sync::Arc;

use firn_schema::{Binding, Definition, Symbol, Unit};

use super::{
    Member, call_graph, reach,
    summary::{Mention, summarize},
};
use crate::ir::{Attributes, Mode, Nesting, Usage, UsageFlags};

/// Counting further would make a function's result depend on callers that no pass cares about.
const MOST_CALLS_COUNTED: u32 = 4;

/// The lists go by symbol id.
#[derive(rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub(super) struct UnitFacts {
    /// A function's callees are in earlier waves, unless they share a cycle with it.
    pub waves: Vec<u32>,
    /// Only for symbols that no other unit can name.
    pub usages: Vec<Option<Usage>>,
    pub nestings: Vec<Nesting>,
}

impl UnitFacts {
    pub fn derive(unit: &Unit, functions: &[&Member]) -> UnitFacts {
        let mut summaries = vec![None; unit.symbols.len()];
        for Member { symbol, body, summary, .. } in functions {
            summaries[symbol.0 as usize] = summary.clone().or_else(|| Some(Arc::new(summarize(&body.snapshot))));
        }
        let mut tallies = Tally::of_data(unit);
        let mut callees = vec![Vec::new(); unit.symbols.len()];
        let mut demanded = callees.clone();
        for Member { symbol: caller, body, .. } in functions {
            for (slot, mention) in summaries[caller.0 as usize].iter().flat_map(|summary| &summary.mentions) {
                let Some(Binding::Symbol(id)) = body.bindings.symbols.get(*slot as usize) else { continue };
                let id = id.0 as usize;
                if let (&Mention::Call { attributes, .. }, Some(_)) = (mention, &summaries[id]) {
                    callees[caller.0 as usize].push(id);
                    demanded[caller.0 as usize].extend(demands_inlining(attributes, &unit.symbols[id]).then_some(id));
                }
                tallies[id].count(mention);
            }
        }
        let usages = unit.symbols.iter().zip(tallies).zip(&summaries).map(|((symbol, tally), summary)| {
            let params = summary.as_ref().map_or(&[][..], |summary| &summary.params);
            symbol.traits.linkage.is_local().then(|| tally.into_usage(params))
        });
        let usages: Vec<_> = usages.collect();
        let waves = call_graph::waves(&callees).into_iter().map(|wave| wave as u32).collect();
        let nestings =
            call_graph::nestings(callees, &demanded, |id| usages[id].as_ref().is_some_and(Usage::is_one_call));
        UnitFacts { waves, usages, nestings }
    }
}

fn demands_inlining(call: Attributes, callee: &Symbol) -> bool {
    let Definition::Function { attributes, .. } = callee.definition else { return false };
    (call | attributes).contains(Attributes::ALWAYS_INLINE) && !call.contains(Attributes::NO_INLINE)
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
            tallies[id.0 as usize].count(&Mention::Other);
        }
        tallies
    }

    fn count(&mut self, mention: &Mention) {
        match *mention {
            Mention::Call { ref arguments, .. } => self.count_call(arguments),
            Mention::Access(flags, mode) => {
                self.flags |= flags;
                if *self.mode.get_or_insert(mode) != mode {
                    self.flags |= UsageFlags::REINTERPRETED;
                }
            }
            Mention::Other => self.flags |= UsageFlags::ADDRESS_TAKEN,
        }
    }

    fn count_call(&mut self, arguments: &[(Mode, Option<u128>)]) {
        if self.calls == 0 {
            self.arguments = arguments.to_vec();
        } else if self.arguments.iter().map(|it| it.0).eq(arguments.iter().map(|it| it.0)) {
            self.arguments
                .iter_mut()
                .zip(arguments)
                .filter(|(known, new)| known != new)
                .for_each(|(known, _)| known.1 = None);
        } else {
            self.arguments.clear();
        }
        self.calls = (self.calls + 1).min(MOST_CALLS_COUNTED);
    }

    fn into_usage(self, params: &[Mode]) -> Usage {
        // Old-style C may call a function with other arguments than it takes.
        let sees_every_argument = !self.flags.contains(UsageFlags::ADDRESS_TAKEN)
            && params.iter().eq(self.arguments.iter().map(|(mode, _)| mode));
        let constant = |index: usize| if sees_every_argument { self.arguments[index].1 } else { None };
        Usage { flags: self.flags, calls: self.calls, constant_arguments: (0..params.len()).map(constant).collect() }
    }
}
