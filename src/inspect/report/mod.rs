//! One HTML page about some runs. It needs no other file: its script draws it from the JSON within.

mod detail;
mod excerpt;
mod overview;

use std::cmp::Reverse;

use firn_store::Store;
use indexmap::IndexMap;
use rayon::prelude::*;
use serde::Serialize;

use self::{
    detail::{Describer, Subject},
    overview::{Chart, Overview, Totals},
};
use super::{
    Replay, Result, Selection, demangle,
    diff::{Change, Comparison, Measure, Sizes},
    draw::escape,
};
use crate::{batch::Place, pipeline::table::Stage};

/// Unless functions are asked for by name, one with more nodes than this gets no listings. Both limits keep
/// the page quick to open.
const MOST_NODES: usize = 400;
/// No more functions get listings once the page has about this many lines.
const MOST_LINES: usize = 60_000;
const MOST_PATTERNS: usize = 12;

#[derive(Default, Serialize)]
struct Page {
    runs: Vec<Totals>,
    facts: Vec<String>,
    charts: Vec<Chart>,
    patterns: Vec<PatternRow>,
    functions: Vec<FunctionRow>,
    /// What the page leaves out.
    omissions: Vec<String>,
    /// JSON. Each is an element of its own, which the page parses only when the function is shown.
    #[serde(skip)]
    details: Vec<String>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    demangled: Option<String>,
    /// For a pair: `added`, `removed`, or the first stage that differs.
    #[serde(skip_serializing_if = "Option::is_none")]
    change: Option<&'static str>,
    /// For one run, or for both of a pair.
    sizes: Vec<Sizes>,
    /// An index into the page's details.
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<usize>,
}

/// The page about one run, or about the course of several and how the last differs from the first.
pub fn report(store: &Store, runs: &[String], selection: &Selection) -> Result<String> {
    let places = Vec::from_iter(runs.iter().map(|run| Place { run: run.clone(), stage: None }));
    let overviews = places.iter().map(|place| Overview::new(store, place, selection)).collect::<Result<Vec<_>>>()?;
    let runs = overviews.iter().map(|overview| overview.totals(store)).collect::<Result<_>>()?;
    let mut page = Page { runs, ..Page::default() };
    match (places.as_slice(), overviews.as_slice()) {
        ([old, .., new], [before, .., after]) => {
            page.charts = overview::charts(&[before, after]);
            page.describe_pair(store, &Comparison::new(store, [old, new], selection)?, selection)?;
        }
        (_, [only]) => {
            page.charts = overview::charts(&[only]);
            page.describe_run(store, only, selection)?;
        }
        _ => {}
    }
    Ok(page.to_html())
}

impl Page {
    fn describe_run(&mut self, store: &Store, overview: &Overview, selection: &Selection) -> Result<()> {
        let mut functions = Vec::from_iter(overview.functions());
        functions.sort_by_key(|(_, _, sizes)| Reverse(sizes[Measure::Nodes as usize]));
        let row = |&(history, name, sizes): &(&super::History, &str, Sizes)| {
            FunctionRow::new(&history.record.name, name, vec![sizes])
        };
        self.functions = functions.iter().map(row).collect();
        let subjects = functions.iter().map(|&(history, name, _)| Subject::Function(history, name));
        self.add_details(store, subjects.enumerate(), selection)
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
        changes.sort_by_key(|(change, _)| Reverse(change.delta(summary.measure).abs()));
        let row = |&(change, what): &(&Change, &'static str)| FunctionRow {
            change: Some(what),
            ..FunctionRow::new(&units[change.unit].name, &change.function, change.sizes.into())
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
        self.omissions.push("Functions that are the same in the first and the last run are not listed.".into());
        let order =
            indexmap::IndexSet::<usize>::from_iter(self.patterns.iter().map(|it| it.example).chain(0..changes.len()));
        let subjects =
            order.into_iter().map(|index| (index, Subject::Change(&units[changes[index].0.unit], changes[index].0)));
        self.add_details(store, subjects, selection)
    }

    /// Gives listings to functions in this order, as far as the limits allow.
    fn add_details<'a>(
        &mut self,
        store: &Store,
        subjects: impl Iterator<Item = (usize, Subject<'a>)>,
        selection: &Selection,
    ) -> Result<()> {
        let (mut lines, mut by_unit) = (0, IndexMap::<&str, Vec<_>>::new());
        for (index, subject) in subjects {
            let nodes = subject.nodes(store, &self.functions[index].sizes)?;
            if lines >= MOST_LINES {
                break;
            } else if nodes <= MOST_NODES || selection.function().is_some() {
                lines += nodes * Stage::ALL.len();
                by_unit.entry(subject.history().record.name.as_str()).or_default().push((index, subject));
            }
        }
        if by_unit.values().flatten().any(|(_, subject)| !Replay::is_possible(subject.history())) {
            self.omissions.push("Units that another build compiled have no notes on what was not done.".into());
        }
        let describe = |subjects: Vec<(usize, Subject)>| {
            let mut describer = Describer::new(store);
            subjects
                .into_iter()
                .map(|(index, subject)| Ok((index, describer.describe(subject)?)))
                .collect::<Result<Vec<_>>>()
        };
        let details: Vec<_> =
            Vec::from_iter(by_unit.into_values()).into_par_iter().map(describe).collect::<Result<_>>()?;
        for (index, detail) in details.into_iter().flatten() {
            self.functions[index].detail = Some(self.details.len());
            self.details.push(detail);
        }
        let left_out = self.functions.len() - self.details.len();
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
        // With no `<` in it, nothing from the input can end a script element.
        let element =
            |json: &String| format!("<script type=\"application/json\">{}</script>\n", json.replace('<', "\\u003c"));
        let page = serde_json::to_string(self).expect("a page is plain data");
        let data = String::from_iter([&page].into_iter().chain(&self.details).map(element));
        let title = escape(&Vec::from_iter(self.runs.iter().map(|run| run.name.as_str())).join(" → "));
        let (style, script) = (include_str!("page.css"), concat!(include_str!("drawings.js"), include_str!("page.js")));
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
            detail: None,
        }
    }
}
