//! One HTML page about a run or a pair of runs. It needs no other file: its script draws it from the JSON within.

mod overview;
mod panes;

use firn_store::Store;
use serde::Serialize;

use self::{
    overview::{Chart, Overview},
    panes::Pane,
};
use super::{
    History, Result, Selection, demangle,
    diff::{Change, Comparison, Measure, NEW, OLD, Sizes},
    draw::escape,
};
use crate::batch::Place;

/// Unless functions are asked for by name, one with more nodes than this gets no listings.
const MOST_NODES: usize = 800;
/// No more functions get listings once the page has this many lines.
const MOST_LINES: usize = 120_000;
const MOST_PATTERNS: usize = 12;

#[derive(Serialize)]
struct Page {
    runs: Vec<String>,
    facts: Vec<String>,
    charts: Vec<Chart>,
    patterns: Vec<PatternRow>,
    functions: Vec<FunctionRow>,
    /// What the page leaves out.
    omissions: Vec<String>,
}

#[derive(Serialize)]
struct PatternRow {
    pattern: String,
    functions: usize,
    /// An index into the page's functions.
    example: usize,
}

#[derive(Serialize)]
struct FunctionRow {
    unit: String,
    name: String,
    demangled: Option<String>,
    /// For a pair: `added`, `removed`, or the first stage that differs.
    change: Option<&'static str>,
    /// For each run.
    sizes: Vec<Sizes>,
    panes: Vec<Pane>,
}

/// The page about one run, or about how a second differs from it.
pub fn report(store: &Store, run: &str, other: Option<&str>, selection: &Selection) -> Result<String> {
    let places = [Some(run), other].into_iter().flatten().map(|run| Place { run: run.into(), stage: None });
    let places = Vec::from_iter(places);
    let overviews = places.iter().map(|place| Overview::new(store, place, selection)).collect::<Result<Vec<_>>>()?;
    let (charts, patterns, functions, omissions) = Default::default();
    let runs = Vec::from_iter(places.iter().map(|place| place.run.clone()));
    let mut page =
        Page { runs, facts: overviews.iter().map(Overview::fact).collect(), charts, patterns, functions, omissions };
    page.charts = overview::charts(store, &overviews, &mut page.omissions)?;
    match places.as_slice() {
        [old, new] => page.describe_pair(store, &Comparison::new(store, [old, new], selection)?, selection)?,
        _ => page.describe_run(store, &overviews[0], selection)?,
    }
    Ok(page.to_html())
}

impl Page {
    fn describe_run(&mut self, store: &Store, overview: &Overview, selection: &Selection) -> Result<()> {
        let mut functions = Vec::from_iter(overview.functions());
        functions.sort_by_key(|(_, _, sizes)| std::cmp::Reverse(sizes[Measure::Nodes as usize]));
        let row = |&(history, name, sizes): &(&History, &str, Sizes)| {
            FunctionRow::new(&history.record.name, name, vec![sizes])
        };
        self.functions = functions.iter().map(row).collect();
        self.add_panes(0..functions.len(), selection, |index| {
            panes::of_run(store, functions[index].0, functions[index].1)
        })
    }

    fn describe_pair(&mut self, store: &Store, comparison: &Comparison, selection: &Selection) -> Result<()> {
        let Comparison { changed, added, removed, data, uneven, units, .. } = comparison;
        let summary = comparison.summary();
        let (changed_count, added_count, removed_count) = (changed.len(), added.len(), removed.len());
        self.facts.push(format!(
            "Functions: {changed_count} changed, {added_count} added, {removed_count} removed. Changes in data: {}.",
            data.len()
        ));
        self.facts.extend(uneven.iter().map(|unit| format!("{unit} got further in one run than in the other.")));
        let changed = changed.iter().map(|change| (change, change.first_stage.name()));
        let others =
            added.iter().map(|change| (change, "added")).chain(removed.iter().map(|change| (change, "removed")));
        let mut changes: Vec<(&Change, &'static str)> = changed.chain(others).collect();
        changes[..changed_count].sort_by_key(|(change, _)| std::cmp::Reverse(change.delta(summary.measure).abs()));
        let row = |&(change, what): &(&Change, &'static str)| FunctionRow {
            change: Some(what),
            ..FunctionRow::new(&units[change.unit].name, &change.function, vec![change.sizes[OLD], change.sizes[NEW]])
        };
        self.functions = changes.iter().map(row).collect();
        for cluster in summary.clusters.iter().take(MOST_PATTERNS) {
            let example = changes.iter().position(|&(change, _)| std::ptr::eq(change, cluster.example)).unwrap_or(0);
            self.patterns.push(PatternRow {
                pattern: cluster.pattern.to_string(),
                functions: cluster.functions,
                example,
            });
        }
        self.omissions.push("Functions that are the same in both runs are not listed.".into());
        let order = Vec::from_iter(self.patterns.iter().map(|pattern| pattern.example).chain(0..changes.len()));
        self.add_panes(order, selection, |index| {
            panes::of_change(store, &units[changes[index].0.unit], changes[index].0)
        })
    }

    /// Gives listings to functions in this order, as far as the limits allow.
    fn add_panes(
        &mut self,
        order: impl IntoIterator<Item = usize>,
        selection: &Selection,
        panes: impl Fn(usize) -> Result<Vec<Pane>>,
    ) -> Result<()> {
        let mut lines = 0;
        for index in order {
            let function = &mut self.functions[index];
            let is_small = function.sizes.iter().all(|sizes| sizes[Measure::Nodes as usize] <= MOST_NODES);
            if lines < MOST_LINES && function.panes.is_empty() && (is_small || selection.function().is_some()) {
                function.panes = panes(index)?;
                lines += function.panes.iter().map(Pane::lines).sum::<usize>();
            }
        }
        let left_out = self.functions.iter().filter(|function| function.panes.is_empty()).count();
        if left_out > 0 {
            self.omissions.push(format!(
                "{left_out} of {} functions have no listings: those of over {MOST_NODES} nodes, and all after the first \
                 {MOST_LINES} lines. Ask for them with --function.",
                self.functions.len()
            ));
        }
        Ok(())
    }

    fn to_html(&self) -> String {
        // With no `<` in it, nothing from the input can end the script element.
        let data = serde_json::to_string(self).expect("a page is plain data").replace('<', "\\u003c");
        let title = escape(&self.runs.join(" → "));
        let (style, script) = (include_str!("page.css"), include_str!("page.js"));
        format!(include_str!("page.html"), title = title, style = style, data = data, script = script)
    }
}

impl FunctionRow {
    fn new(unit: &str, name: &str, sizes: Vec<Sizes>) -> FunctionRow {
        FunctionRow {
            unit: unit.into(),
            name: name.into(),
            demangled: demangle(name),
            change: None,
            sizes,
            panes: Vec::new(),
        }
    }
}
