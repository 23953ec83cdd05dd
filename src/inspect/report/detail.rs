//! All that the page shows of one function: each stage's listing, its source, and the notes on what was not done.

use firn_store::Store;
use serde::Serialize;

use super::excerpt::{Excerpt, Sources};
use crate::{
    inspect::{
        History, InspectError, Result, View,
        diff::{Change, Measure, NEW, OLD, Row, Sizes, UnitPair, rows},
        draw::outline,
        history::Version,
        source::Position,
        why::Explainer,
    },
    pipeline::table::Stage,
};

/// A drawing of more blocks than this would show nothing.
const MOST_BLOCKS: usize = 200;

#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Function(&'a History, &'a str),
    Change(&'a UnitPair, &'a Change),
}

#[derive(Serialize)]
struct Detail {
    panes: Vec<Pane>,
    source: Excerpt,
    notes: Vec<PlacedNote>,
}

/// One stage's listing.
#[derive(Serialize)]
struct Pane {
    stage: &'static str,
    /// Each starts with a space, `-` or `+`.
    lines: Vec<String>,
    /// For each line, its row of the source.
    rows: Vec<Option<usize>>,
    #[serde(skip)]
    positions: Vec<Option<Position>>,
    drawing: Option<String>,
}

#[derive(Serialize)]
struct PlacedNote {
    pass: &'static str,
    message: String,
    row: Option<usize>,
}

/// A view with the position of each line.
type Placed = (View, Vec<Option<Position>>);

impl<'a> Subject<'a> {
    /// Of a pair, the new side if there is one.
    pub fn history(self) -> &'a History {
        match self {
            Subject::Function(history, _) => history,
            Subject::Change(unit, _) => unit.sides.iter().flatten().next_back().expect("a unit is on one side"),
        }
    }

    fn name(self) -> &'a str {
        match self {
            Subject::Function(_, name) => name,
            Subject::Change(_, change) => &change.function,
        }
    }

    /// Its size. One that was inlined everywhere has none among its `sizes`.
    pub fn nodes(self, store: &Store, sizes: &[Sizes]) -> Result<usize> {
        match sizes.iter().map(|sizes| sizes[Measure::Nodes as usize]).max() {
            Some(nodes @ 1..) => Ok(nodes),
            _ => self.history().version(Stage::Import, self.name()).map_or(Ok(0), |version| version.size(store)),
        }
    }
}

/// Describes the functions of one unit.
pub struct Describer<'a> {
    store: &'a Store,
    sources: Sources,
    explainer: Option<Explainer<'a>>,
}

impl<'a> Describer<'a> {
    pub fn new(store: &'a Store) -> Describer<'a> {
        Describer { store, sources: Sources::default(), explainer: None }
    }

    /// As JSON.
    pub fn describe(&mut self, subject: Subject<'a>) -> Result<String> {
        let mut panes = match subject {
            Subject::Function(history, name) => self.stages(history, name)?,
            Subject::Change(unit, change) => self.differences(unit, change)?,
        };
        self.explainer = self.explainer.take().or_else(|| Explainer::new(self.store, subject.history()).ok());
        let notes = match self.explainer.as_mut().map(|explainer| explainer.notes(subject.name())) {
            None | Some(Err(InspectError::NotReproduced { .. })) => Vec::new(),
            Some(notes) => notes?,
        };
        let position = |note: &crate::inspect::Note| Some(Position { file: note.file.clone()?, line: note.line? });
        let positions = panes.iter().flat_map(|pane| pane.positions.iter().flatten().cloned());
        let source = self.sources.excerpt(subject.history(), positions.chain(notes.iter().filter_map(position)));
        for pane in &mut panes {
            pane.rows = pane.positions.iter().map(|it| source.row_of(it.as_ref()?)).collect();
        }
        let notes = notes.into_iter().map(|note| PlacedNote {
            row: position(&note).and_then(|it| source.row_of(&it)),
            pass: note.pass,
            message: note.message,
        });
        Ok(serde_json::to_string(&Detail { panes, notes: notes.collect(), source }).expect("it is plain data"))
    }

    fn placed(&self, version: Version) -> Result<Placed> {
        if version.layer.stage == Stage::Emit {
            return Ok((version.view(self.store)?, Vec::new()));
        }
        version.with_graph(self.store, |graph| {
            let view = View::with_symbols(graph, &version.layer.symbols);
            let positions = view.listing.lines.iter().map(|line| Position::of(graph, line.node?)).collect();
            (view, positions)
        })
    }

    /// Each stage, with what is new since the one before. Where the form changes, everything would be, so nothing is marked.
    fn stages(&self, history: &History, function: &str) -> Result<Vec<Pane>> {
        let (mut panes, mut last) = (Vec::new(), None);
        for version in Stage::ALL.into_iter().filter_map(|stage| history.version(stage, function)) {
            let (stage, placed) = (version.layer.stage, self.placed(version)?);
            let before = last.as_ref().filter(|_| ![Stage::Select, Stage::Emit].contains(&stage));
            panes.push(Pane::new(stage, &rows(before.or(Some(&placed.0)), Some(&placed.0)), &placed, false));
            last = Some(placed.0);
        }
        Ok(panes)
    }

    /// The difference between the runs after each stage, from the first that has one.
    fn differences(&self, unit: &UnitPair, change: &Change) -> Result<Vec<Pane>> {
        let mut panes = Vec::new();
        for &stages in unit.stages.iter().filter(|stages| stages[NEW] >= change.first_stage) {
            let [old, new] = unit.versions(stages, &change.function).map(|it| it.map(|it| self.placed(it)).transpose());
            let (old, new) = (old?, new?);
            let rows = rows(old.as_ref().map(|it| &it.0), new.as_ref().map(|it| &it.0));
            panes.extend(new.or(old).map(|drawn| Pane::new(stages[NEW], &rows, &drawn, true)));
        }
        Ok(panes)
    }
}

impl Pane {
    fn new(stage: Stage, rows: &[Row], (drawn, places): &Placed, keeps_old: bool) -> Pane {
        let (mut lines, mut positions, mut places) = (Vec::new(), Vec::new(), places.iter().cloned());
        for run in rows.chunk_by(|a, b| a.is_same() == b.is_same()) {
            let side = |side: usize, mark: char| {
                run.iter().filter_map(move |row| Some(format!("{mark}{}", row.sides()[side]?)))
            };
            let is_same = run[0].is_same();
            lines.extend(side(OLD, '-').filter(|_| keeps_old && !is_same));
            positions.resize(lines.len(), None);
            lines.extend(side(NEW, if is_same { ' ' } else { '+' }));
            positions.resize_with(lines.len(), || places.next().flatten());
        }
        let drawing = (drawn.listing.blocks.len() <= MOST_BLOCKS).then(|| outline(&drawn.listing));
        Pane { stage: stage.name(), lines, rows: Vec::new(), positions, drawing }
    }
}
