//! Checks a stored run: each function after each stage, against what it was before.

use std::sync::Arc;

use firn_store::Store;
use hashbrown::HashSet;
use rayon::prelude::*;

use super::{Claim, Proofs, Prover, Verdict};
use crate::{
    batch::Place,
    inspect::{InspectError, Selection, find_all},
    opt::calls::arguments::CONSTANT_ARGUMENTS,
    pipeline::{Options, UnitState, table::Stage},
};

impl Prover<'_> {
    /// The stages after `lower` make machine code, which has no encoding. `begin` is told of each unit, and of how many
    /// functions are done and how many there are.
    pub fn prove_run(
        &self,
        store: &Store,
        run: &str,
        selection: &Selection,
        begin: impl Fn(&str, usize, usize),
    ) -> Result<Proofs, InspectError> {
        let functions = find_all(store, &Place { run: run.into(), stage: Some(Stage::Import) }, selection)?;
        let (mut proofs, pool, mut done) = (Proofs::default(), self.pool()?, 0);
        for found in functions.chunk_by(|a, b| Arc::ptr_eq(&a.history, &b.history)) {
            let (record, names) =
                (&found[0].history.record, HashSet::<&str>::from_iter(found.iter().map(|it| &*it.function)));
            begin(&record.name, done, functions.len());
            done += found.len();
            let load = |(stage, finished): (Stage, &firn_schema::FinishedStage)| {
                let state = UnitState::load(&store.session()?, stage, finished.manifest, |_, _| true)?;
                Ok::<_, InspectError>(state.without_plugin_ops(&Options::at_level(0))?.into_owned())
            };
            let stages = Stage::ALL.into_iter().zip(&record.artifacts.stages).take_while(|it| it.0 <= Stage::Lower);
            let states = stages.map(load).collect::<Result<Vec<_>, _>>()?;
            let steps = states.array_windows().flat_map(|[before, after]| {
                let known = HashSet::<_>::from_iter(before.graphs().iter().map(|member| member.symbol));
                let symbols = after.graphs().iter().map(|member| member.symbol).filter(move |it| known.contains(it));
                symbols.filter(|&it| names.contains(&*after.unit.symbol(it).name)).map(move |it| ([before, after], it))
            });
            let check = |(states @ [_, after], function): ([&UnitState; 2], _)| {
                let symbol = after.unit.symbol(function);
                let knows_arguments = after.counters.iter().any(|counter| counter.pass == CONSTANT_ARGUMENTS.name);
                let verdict = match self.refines(states, function)? {
                    Verdict::Refuted { .. } if knows_arguments && symbol.traits.linkage.is_local() => {
                        Verdict::Unknown("it may rely on the arguments that its callers pass".into())
                    }
                    verdict => verdict,
                };
                Ok((
                    Claim::Stage {
                        unit: record.name.clone(),
                        function: symbol.name.clone(),
                        stage: after.stage.name(),
                    },
                    verdict,
                ))
            };
            let steps = Vec::from_iter(steps);
            let verdicts = pool.install(|| {
                steps.into_par_iter().with_max_len(1).map(check).collect::<Result<Vec<_>, InspectError>>()
            })?;
            verdicts.into_iter().for_each(|(claim, verdict)| proofs.add(claim, verdict, None));
        }
        Ok(proofs)
    }
}
