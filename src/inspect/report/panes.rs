//! A function's stages as the page shows them, side by side.

use firn_store::Store;
use serde::Serialize;

use crate::{
    inspect::{
        History, Result, View,
        diff::{Change, NEW, OLD, Row, UnitPair, rows},
        draw::outline,
    },
    pipeline::table::Stage,
};

/// A drawing of more blocks than this would show nothing.
const MOST_BLOCKS: usize = 200;

/// One stage's listing.
#[derive(Serialize)]
pub struct Pane {
    stage: &'static str,
    /// Each starts with a space, `-` or `+`.
    lines: Vec<String>,
    drawing: Option<String>,
}

impl Pane {
    fn new(stage: Stage, rows: &[Row], drawn: &View, keeps_old: bool) -> Pane {
        let mut lines = Vec::new();
        for run in rows.chunk_by(|a, b| a.is_same() == b.is_same()) {
            let side = |side: usize, mark: char| {
                run.iter().filter_map(move |row| Some(format!("{mark}{}", row.sides()[side]?)))
            };
            let is_same = run[0].is_same();
            lines.extend(side(OLD, '-').filter(|_| keeps_old && !is_same));
            lines.extend(side(NEW, if is_same { ' ' } else { '+' }));
        }
        let drawing = (drawn.listing.blocks.len() <= MOST_BLOCKS).then(|| outline(&drawn.listing));
        Pane { stage: stage.name(), lines, drawing }
    }

    pub fn lines(&self) -> usize {
        self.lines.len()
    }
}

/// Each stage, with what is new since the one before. Where the form changes, everything would be, so nothing is marked.
pub fn of_run(store: &Store, history: &History, function: &str) -> Result<Vec<Pane>> {
    let (mut panes, mut last) = (Vec::new(), None);
    for (stage, version) in Stage::ALL.into_iter().filter_map(|stage| Some((stage, history.version(stage, function)?)))
    {
        let view = version.view(store)?;
        let before = last.as_ref().filter(|_| ![Stage::Select, Stage::Emit].contains(&stage));
        panes.push(Pane::new(stage, &rows(before.or(Some(&view)), Some(&view)), &view, false));
        last = Some(view);
    }
    Ok(panes)
}

/// The difference between the runs after each stage, from the first that has one.
pub fn of_change(store: &Store, unit: &UnitPair, change: &Change) -> Result<Vec<Pane>> {
    let mut panes = Vec::new();
    for &stages in unit.stages.iter().filter(|stages| stages[NEW] >= change.first_stage) {
        let [old, new] = unit.versions(stages, &change.function).map(|it| it.map(|it| it.view(store)).transpose());
        let (old, new) = (old?, new?);
        let rows = rows(old.as_ref(), new.as_ref());
        panes.extend(new.or(old).map(|drawn| Pane::new(stages[NEW], &rows, &drawn, true)));
    }
    Ok(panes)
}
