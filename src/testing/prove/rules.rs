//! Proves the local rules on their instances. A rule is code, so its instances are found by running it: on generated
//! expressions, with the gate letting one more rewrite through each time.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::{Claim, Instance, Proofs, Prover, Verdict};
use crate::{
    inspect::{Budget, InspectError},
    ir::{Graph, Mode, Op, Pass},
    opt::{
        local::{LATE_TOUCH_UP, LOCAL},
        memory::constants::CONSTANT_LOADS,
        rules::{addresses, floats, vectors},
    },
    pipeline::{
        Options, UnitState,
        hooks::STATISTICS,
        table::{RULE_SETS, VALUE_NUMBERING},
        worker::{Setup, Worker},
    },
    testing::{Generator, early_passes},
};

const MODES: [Mode; 4] = [Mode::I8, Mode::I16, Mode::I32, Mode::I64];
/// The smallest instances are proved, out of this many times as many.
const SURPLUS: usize = 4;

/// By pass and rule: the units before and after.
type Instances = BTreeMap<(&'static str, &'static str), Vec<[UnitState; 2]>>;

/// Narrow instances are the cheapest to prove, and a plugin's rules the least tried.
fn most_instances(pass: &Pass, mode: Mode) -> usize {
    (if mode == Mode::I8 { 16 } else { 4 }) * if pass.is_plugins { 8 } else { 1 }
}

impl Prover<'_> {
    /// Tries this many expressions at each width. `rule` leaves out all others.
    pub fn prove_rules(&self, expressions: u64, rule: Option<&str>) -> Result<Proofs, InspectError> {
        let passes = Vec::from_iter(early_passes().into_iter().filter(|pass| pass.is_plugins).chain([LOCAL]));
        let pool = self.pool()?;
        let searches = Vec::from_iter(MODES.into_iter().flat_map(|mode| passes.iter().map(move |&pass| (pass, mode))));
        let search = |(pass, mode)| Ok((mode, instances(pass, mode, expressions)?));
        let found = pool.install(|| {
            searches.into_par_iter().with_max_len(1).map(search).collect::<Result<Vec<_>, InspectError>>()
        })?;
        let all = found
            .iter()
            .flat_map(|(mode, rules)| rules.iter().map(|(&(pass, rule), list)| ((pass, rule, mode.bits()), list)));
        let mut all = Vec::from_iter(all.filter(|((_, name, _), _)| rule.is_none_or(|rule| rule == *name)));
        all.sort_by_key(|&(key, _)| key);
        if let Some(rule) = rule.filter(|_| all.is_empty()) {
            return Err(InspectError::NotFound(format!(
                "there is no integer rule `{rule}`; `firn passes --rules` lists the rules"
            )));
        }
        let check =
            |((pass, rule, width), list): (_, &Vec<_>)| Ok((Claim::Rule { pass, rule, width }, self.all_refine(list)?));
        let verdicts =
            pool.install(|| all.into_par_iter().with_max_len(1).map(check).collect::<Result<Vec<_>, InspectError>>())?;
        let mut proofs = Proofs::default();
        verdicts.into_iter().for_each(|(claim, (verdict, instance))| proofs.add(claim, verdict, instance));
        Ok(proofs)
    }

    /// The verdict on a rule, with the instance that decided it unless all are proved.
    fn all_refine(&self, instances: &[[UnitState; 2]]) -> Result<(Verdict, Option<Instance>), InspectError> {
        let mut unknown = instances.is_empty().then(|| (Verdict::Unknown("no instance was found".into()), None));
        for [before, after] in instances {
            let verdict = self.refines([before, after], before.graphs()[0].symbol)?;
            if matches!(verdict, Verdict::Proved | Verdict::Unchanged) {
                continue;
            }
            let instance = Some([before.to_text("before")?, after.to_text("after")?]);
            // After a second unknown answer, larger instances would take no less.
            if matches!(verdict, Verdict::Refuted { .. }) || unknown.is_some() {
                return Ok((verdict, instance));
            }
            unknown = Some((verdict, instance));
        }
        Ok(unknown.unwrap_or((Verdict::Proved, None)))
    }
}

fn instances(pass: Pass, mode: Mode, expressions: u64) -> Result<Instances, InspectError> {
    let others = [floats::RULES, vectors::RULES, addresses::RULES, CONSTANT_LOADS].map(|set| set.name);
    let own = RULE_SETS.iter().filter(|set| !pass.is_plugins && !others.contains(&set.name)).flat_map(|set| set.rules);
    let own =
        own.filter(|rule| !rule.ops.iter().all(|op| [Op::IS_CONSTANT, Op::OBJECT_SIZE, Op::EXTRACT].contains(op)));
    let passes = if pass.is_plugins { vec![pass] } else { vec![pass, LATE_TOUCH_UP] };
    let mut found = Instances::from_iter(own.map(|rule| ((pass.name, rule.reason.rule), Vec::new())));
    let (options, most) = (Options::at_level(2), most_instances(&pass, mode));
    // A plugin's rule may have the name of one of Firn's, so none of those may fire beside it.
    let every_rule = RULE_SETS.iter().flat_map(|set| set.rules).map(|rule| rule.reason.rule.to_owned());
    let disabled = if pass.is_plugins { every_rule.collect() } else { Vec::new() };
    let mut worker = Worker::new(Setup { hooks: vec![STATISTICS], disabled, ..options.setup() });
    let is_wanted = |found: &Instances, rule: &str| match found.iter().find(|((_, name), _)| *name == rule) {
        Some((_, list)) => list.len() < SURPLUS * most,
        None => pass.is_plugins && rule != VALUE_NUMBERING,
    };
    for program in Generator::default().integer_expressions(expressions, mode) {
        let mut budget = Budget::new(u64::MAX);
        let last = worker.run_passes_observed(&passes, &program, &mut budget)?;
        if !last.counters.iter().any(|counter| is_wanted(&found, &counter.rule)) {
            continue;
        }
        let mut before = program.clone();
        for limit in 1..=budget.spent {
            let after = worker.run_passes_observed(&passes, &program, &mut Budget::new(limit))?;
            let after = after.without_plugin_ops(&options)?.into_owned();
            let rewrite = Graph::of(worker.world(), |graph| graph.gate().last_allowed.take());
            if let Some((_, reason)) = rewrite
                .filter(|it| passes.iter().any(|pass| pass.name == it.0))
                .filter(|it| is_wanted(&found, it.1.rule) && before.graphs()[0].body != after.graphs()[0].body)
            {
                let list = found.entry((pass.name, reason.rule)).or_default();
                if list.iter().all(|[known, _]| known.graphs()[0].body != before.graphs()[0].body) {
                    list.push([before, after.clone()]);
                }
            }
            before = after;
        }
    }
    for list in found.values_mut() {
        list.sort_by_key(|[before, _]| before.graphs()[0].body.snapshot.record().ops.len());
        list.truncate(most);
    }
    Ok(found)
}
