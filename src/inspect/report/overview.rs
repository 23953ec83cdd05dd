//! A whole run in numbers, and the charts that are made of them.

use std::sync::Arc;

use firn_schema::RunUnit;
use firn_store::Store;
use indexmap::IndexMap;
use rayon::prelude::*;
use serde::Serialize;

use crate::{
    batch::{Place, Recipe},
    inspect::{
        History, Result, Selection,
        diff::{Measure, ObjectSizes, Sizes},
        find_all,
        history::Layer,
    },
    pipeline::table::Stage,
};

const MOST_BARS: usize = 8;

/// Labelled bars, one for each run.
#[derive(Serialize)]
pub struct Chart {
    title: &'static str,
    bars: Vec<(String, Vec<f64>)>,
}

/// What the page says of a run as a whole.
#[derive(Serialize)]
pub struct Totals {
    pub name: String,
    recipe: String,
    units: usize,
    /// How many of those have no object.
    unfinished: usize,
    functions: usize,
    /// The text of the objects, as `size` counts it.
    size: u64,
    spills: usize,
    work: u64,
}

pub struct Overview {
    run: String,
    /// The selected units, and again those that have a selected function.
    records: Vec<RunUnit>,
    units: Vec<UnitSizes>,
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
        let found = find_all(store, &Place { stage: Some(Stage::Import), ..place.clone() }, selection)?;
        let units = Vec::from_iter(found.chunk_by(|a, b| Arc::ptr_eq(&a.history, &b.history)));
        let units = units.into_par_iter().map(|found| {
            let (history, names) = (found[0].history.clone(), found.par_iter().map(|it| it.function.as_str()));
            let last = history.layers().last().map_or(Stage::Import, |layer| layer.stage);
            let sizes = |name: &str| Ok((name.into(), history.sizes(store, name, last.min(Stage::Optimize), last)?));
            let nodes = Stage::ALL[..=last.min(Stage::Allocate) as usize].iter().map(|&stage| {
                let versions = names.clone().filter_map(|name| history.version(stage, name));
                versions.map(|version| version.size(store)).sum::<Result<usize>>()
            });
            let (nodes, functions) = (nodes.collect::<Result<_>>()?, names.clone().map(sizes).collect::<Result<_>>()?);
            Ok(UnitSizes { history, functions, nodes })
        });
        let mut records = place.units(&store.session()?)?;
        records.retain(|unit| selection.has_unit(&unit.name));
        Ok(Overview { run: place.run.clone(), records, units: units.collect::<Result<_>>()? })
    }

    pub fn functions(&self) -> impl Iterator<Item = (&History, &str, Sizes)> {
        self.units
            .iter()
            .flat_map(|unit| unit.functions.iter().map(|(name, sizes)| (&*unit.history, name.as_str(), *sizes)))
    }

    pub fn totals(&self, store: &Store) -> Result<Totals> {
        Ok(Totals {
            name: self.run.clone(),
            recipe: Recipe::of(&self.records).to_string(),
            units: self.records.len(),
            unfinished: self.records.iter().filter(|it| it.failure.is_some() || it.artifacts.object.is_none()).count(),
            functions: self.functions().count(),
            size: ObjectSizes::of(store, &self.records)?.text,
            spills: self.functions().map(|(_, _, sizes)| sizes[Measure::Spills as usize]).sum(),
            work: self.layers().flat_map(|layer| &layer.work).map(|(_, work)| work).sum(),
        })
    }

    fn layers(&self) -> impl Iterator<Item = &Layer> {
        self.units.iter().flat_map(|unit| unit.history.layers())
    }

    fn nodes_by_stage(&self) -> Figures {
        self.units.iter().flat_map(|unit| by_stage(unit.nodes.iter().map(|&nodes| nodes as f64))).collect()
    }

    fn time_by_stage(&self) -> Figures {
        let efforts = self.records.iter().map(|record| record.efforts.iter());
        efforts.flat_map(|efforts| by_stage(efforts.map(|effort| effort.microseconds as f64 / 1e3))).collect()
    }

    fn rewrites_by_pass(&self) -> Figures {
        self.layers()
            .flat_map(|layer| &layer.counters)
            .map(|counter| (counter.pass.clone(), counter.count as f64))
            .collect()
    }

    fn work_by_pass(&self) -> Figures {
        self.layers().flat_map(|layer| &layer.work).map(|(pass, work)| (pass.clone(), *work as f64)).collect()
    }
}

fn by_stage(values: impl Iterator<Item = f64>) -> impl Iterator<Item = (String, f64)> {
    Stage::ALL.into_iter().map(|stage| stage.name().to_owned()).zip(values)
}

pub fn charts(runs: &[&Overview]) -> Vec<Chart> {
    let chart = |title, figures: fn(&Overview) -> Figures| Chart::new(title, runs.iter().map(|run| figures(run)));
    vec![
        chart("Nodes after each stage", Overview::nodes_by_stage),
        chart("Time per stage, ms (none if reused)", Overview::time_by_stage),
        chart("Rewrites per pass", Overview::rewrites_by_pass).largest(),
        chart("Work per pass", Overview::work_by_pass).largest(),
    ]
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
