//! A whole run in numbers, and the charts that are made of them.

use std::sync::Arc;

use firn_store::Store;
use indexmap::IndexMap;
use rayon::prelude::*;
use serde::Serialize;

use crate::{
    batch::Place,
    inspect::{
        History, InspectError, Replay, Result, Selection,
        diff::{Measure, Sizes},
        find,
    },
    pipeline::table::Stage,
};

/// Times of single passes are not stored, so they come from replaying about this many nodes' worth of functions.
const TIMED_NODES: usize = 60_000;
const MOST_BARS: usize = 10;

/// Labelled bars, one for each run.
#[derive(Serialize)]
pub struct Chart {
    title: &'static str,
    bars: Vec<(String, Vec<f64>)>,
}

pub struct Overview {
    run: String,
    units: Vec<UnitSizes>,
    /// How many of the selected units have no object.
    unfinished: usize,
}

struct UnitSizes {
    history: Arc<History>,
    functions: Vec<(String, Sizes)>,
    /// The nodes after each stage that has graphs.
    nodes: Vec<usize>,
}

type Figures = Vec<(String, f64)>;

impl Overview {
    pub fn new(store: &Store, place: &Place, selection: &Selection) -> Result<Overview> {
        let found = find(store, &Place { stage: Some(Stage::Import), ..place.clone() }, selection)?;
        let units = Vec::from_iter(found.chunk_by(|a, b| Arc::ptr_eq(&a.history, &b.history)));
        let units = units.into_par_iter().map(|found| {
            let (history, names) = (found[0].history.clone(), found.iter().map(|it| it.function.as_str()));
            let last = history.layers().last().map_or(Stage::Import, |layer| layer.stage);
            let sizes = |name: &str| Ok((name.into(), history.sizes(store, name, last.min(Stage::Optimize), last)?));
            let nodes = Stage::ALL[..=last.min(Stage::Allocate) as usize].iter().map(|&stage| {
                names
                    .clone()
                    .filter_map(|name| history.version(stage, name))
                    .map(|it| it.size(store))
                    .sum::<Result<usize>>()
            });
            let (nodes, functions) = (nodes.collect::<Result<_>>()?, names.clone().map(sizes).collect::<Result<_>>()?);
            Ok(UnitSizes { history, functions, nodes })
        });
        let mut records = place.units(&store.session()?)?;
        records.retain(|unit| {
            selection.has_unit(&unit.name) && (unit.failure.is_some() || unit.artifacts.object.is_none())
        });
        Ok(Overview { run: place.run.clone(), units: units.collect::<Result<_>>()?, unfinished: records.len() })
    }

    pub fn functions(&self) -> impl Iterator<Item = (&History, &str, Sizes)> {
        self.units
            .iter()
            .flat_map(|unit| unit.functions.iter().map(|(name, sizes)| (&*unit.history, name.as_str(), *sizes)))
    }

    pub fn fact(&self) -> String {
        let total = |measure: Measure| self.functions().map(|(_, _, sizes)| sizes[measure as usize]).sum::<usize>();
        let (units, functions) = (self.units.len(), self.functions().count());
        let (bytes, spills) = (total(Measure::Bytes), total(Measure::Spills));
        let unfinished = match self.unfinished {
            0 => String::new(),
            count => format!(" Units that failed or stopped before they had an object: {count}."),
        };
        format!(
            "{}: units {units}, functions {functions}, bytes of code {bytes}, spills {spills}.{unfinished}",
            self.run
        )
    }

    fn nodes_by_stage(&self) -> Figures {
        self.units.iter().flat_map(|unit| by_stage(unit.nodes.iter().map(|&nodes| nodes as f64))).collect()
    }

    fn time_by_stage(&self) -> Figures {
        let efforts = self.units.iter().map(|unit| unit.history.record.efforts.iter());
        efforts.flat_map(|efforts| by_stage(efforts.map(|effort| effort.microseconds as f64 / 1e3))).collect()
    }

    fn rewrites_by_pass(&self) -> Figures {
        let counters = self.units.iter().flat_map(|unit| unit.history.layers()).flat_map(|layer| &layer.counters);
        counters.map(|counter| (counter.pass.clone(), counter.count as f64)).collect()
    }

    /// Replays every `stride`th function.
    fn time_by_pass(&self, store: &Store, stride: usize) -> Result<Figures> {
        let (mut figures, mut turn) = (Figures::new(), 0..);
        for unit in &self.units {
            let mut replay = Replay::timed(store, &unit.history)?;
            for ((name, _), _) in unit.functions.iter().zip(&mut turn).filter(|(_, turn)| turn % stride == 0) {
                figures
                    .extend(replay.time(name)?.into_iter().map(|(pass, time)| (pass.into(), time.as_secs_f64() * 1e3)));
            }
        }
        Ok(figures)
    }
}

fn by_stage(values: impl Iterator<Item = f64>) -> impl Iterator<Item = (String, f64)> {
    Stage::ALL.into_iter().map(|stage| stage.name().to_owned()).zip(values)
}

pub fn charts(store: &Store, runs: &[Overview], omissions: &mut Vec<String>) -> Result<Vec<Chart>> {
    let mut charts = vec![
        Chart::new("Nodes after each stage", runs.iter().map(Overview::nodes_by_stage)),
        Chart::new("Time per stage, ms (none if reused)", runs.iter().map(Overview::time_by_stage)),
        Chart::new("Rewrites per pass", runs.iter().map(Overview::rewrites_by_pass)).largest(),
    ];
    let stride = runs[0].units.iter().map(|unit| unit.nodes[0]).sum::<usize>().div_ceil(TIMED_NODES).max(1);
    match runs.iter().map(|run| run.time_by_pass(store, stride)).collect::<Result<Vec<_>>>() {
        Ok(figures) => {
            charts.push(Chart::new("Time per pass, ms (replayed)", figures.into_iter()).largest());
            omissions.extend((stride > 1).then(|| format!("Passes were timed on one function in {stride}.")));
        }
        Err(error @ (InspectError::OtherBuild(_) | InspectError::NotReproduced { .. })) => {
            omissions.push(format!("Passes were not timed: {error}."));
        }
        Err(error) => return Err(error),
    }
    Ok(charts)
}

impl Chart {
    /// Sums each run's figures by label.
    fn new(title: &'static str, runs: impl ExactSizeIterator<Item = Figures>) -> Chart {
        let (mut bars, count) = (IndexMap::new(), runs.len());
        for (run, figures) in runs.enumerate() {
            figures.into_iter().for_each(|(label, value)| bars.entry(label).or_insert(vec![0.0; count])[run] += value);
        }
        Chart { title, bars: bars.into_iter().collect() }
    }

    fn largest(mut self) -> Chart {
        self.bars.sort_by(|a, b| b.1.iter().sum::<f64>().total_cmp(&a.1.iter().sum()));
        self.bars.truncate(MOST_BARS);
        self
    }
}
