//! Two listings as one, in the order of the new one and with its names.

use hashbrown::HashMap;

use super::{
    Form, NEW, OLD, common,
    matching::{Fate, Matching},
    shape::Class,
};
use crate::{
    inspect::{
        Listing, View,
        listing::{definitions, names},
    },
    ir::NodeMap,
};

/// A line of a difference. In an old line, what the new function lacks has a `'` after its name.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Row {
    Same(String),
    Changed(String, String),
    Removed(String),
    Added(String),
}

impl Row {
    /// Whether the line is on both sides.
    pub fn is_same(&self) -> bool {
        matches!(self, Row::Same(_))
    }

    /// The old and the new text.
    pub fn sides(&self) -> [Option<&str>; 2] {
        match self {
            Row::Same(text) => [Some(text), Some(text)],
            Row::Changed(old, new) => [Some(old), Some(new)],
            Row::Removed(old) => [Some(old), None],
            Row::Added(new) => [None, Some(new)],
        }
    }
}

/// An old line, the new one that it became, and how.
type Pair = (usize, usize, Fate);

/// Every line of both functions, either of which may be missing.
pub fn rows(old: Option<&View>, new: Option<&View>) -> Vec<Row> {
    let texts =
        |view: Option<&View>| Vec::from_iter(view.iter().flat_map(|it| &it.listing.lines).map(|it| it.text.clone()));
    let (Some(old), Some(new)) = (old, new) else {
        return texts(old).into_iter().map(Row::Removed).chain(texts(new).into_iter().map(Row::Added)).collect();
    };
    let listings = [&old.listing, &new.listing];
    match (&old.form, &new.form) {
        (Form::Graph(before), Form::Graph(after)) => {
            merge(listings, &graph_pairs(listings, &Matching::new([before, after])))
        }
        (Form::Code(before), Form::Code(after)) if before == after => {
            texts(Some(new)).into_iter().map(Row::Same).collect()
        }
        _ => {
            let mut rows = text_rows(listings);
            if rows.iter().all(Row::is_same) {
                rows.push(Row::Added("; the padding, the unwind tables or the data that is referred to differ".into()));
            }
            rows
        }
    }
}

/// The rows of listings that have no graph behind them.
pub(super) fn text_rows(listings: [&Listing; 2]) -> Vec<Row> {
    let [old, new] = listings.map(|listing| listing.lines.iter().map(|line| rename(&line.text, |_| Some("".into()))));
    let mut pairs = Vec::from_iter(common(old, new).into_iter().map(|(old, new)| (old, new, Fate::Same)));
    let new_names = new_names(listings, &pairs);
    for (old, new, fate) in &mut pairs {
        if rename(&listings[OLD].lines[*old].text, |name| new_names.get(name).cloned())
            != listings[NEW].lines[*new].text
        {
            *fate = Fate::Changed;
        }
    }
    merge(listings, &pairs)
}

fn graph_pairs(listings: [&Listing; 2], matching: &Matching) -> Vec<Pair> {
    let line_of = listings.map(|listing| {
        let mut line_of: NodeMap<Option<usize>> = NodeMap::default();
        listing
            .lines
            .iter()
            .enumerate()
            .for_each(|(index, line)| line.node.into_iter().for_each(|node| line_of[node] = Some(index)));
        line_of
    });
    let line = |side: usize, id| {
        let vertex = matching.shapes[side].vertex(id);
        line_of[side][vertex.node].filter(|_| vertex.class != Class::PhiInput)
    };
    let nodes = matching.shapes[OLD].ids();
    let nodes =
        nodes.filter_map(|id| Some((line(OLD, id)?, line(NEW, matching.partner(OLD, id)?)?, matching.fate(OLD, id))));
    let heading = (0, 0, if matching.has_same_heading() { Fate::Same } else { Fate::Changed });
    let [old_end, new_end] = listings.map(|listing| listing.lines.len() - 1);
    nodes.chain([heading, (old_end, new_end, Fate::Same)]).collect()
}

/// What each name that the old listing defines is called in the difference.
fn new_names<'a>(listings: [&'a Listing; 2], pairs: &[Pair]) -> HashMap<&'a str, String> {
    let defined = listings[OLD].lines.iter().flat_map(|line| definitions(&line.text));
    let mut new_names: HashMap<_, _> = defined.map(|name| (name, format!("{name}'"))).collect();
    for &(old, new, _) in pairs {
        let [old, new] = [(OLD, old), (NEW, new)].map(|(side, line)| definitions(&listings[side].lines[line].text));
        for sigil in ['%', 'm', 'b'] {
            let [old, new] = [&old, &new].map(|names| names.iter().filter(move |name| name.starts_with(sigil)));
            new_names.extend(old.zip(new).map(|(&old, &new)| (old, new.to_owned())));
        }
    }
    new_names
}

fn rename(line: &str, new_name: impl Fn(&str) -> Option<String>) -> String {
    let (mut renamed, mut copied) = (String::new(), 0);
    for name in names(line) {
        let new_name = new_name(&line[name.clone()]).unwrap_or_else(|| line[name.clone()].into());
        let gap = &line[copied..name.start];
        // Keeps the column of memory states where it was.
        let excess = renamed.len() as isize - copied as isize;
        match gap.strip_suffix("   [").filter(|_| !new_name.is_empty()) {
            Some(_) => {
                let width = (gap.len() - 2).saturating_add_signed(-excess);
                renamed += &format!("{:width$} [", gap[..gap.len() - 1].trim_end());
            }
            None => renamed += gap,
        }
        renamed += &new_name;
        copied = name.end;
    }
    renamed + &line[copied..]
}

/// An old line that has no place in the new listing follows the last one before it that has.
fn merge(listings: [&Listing; 2], pairs: &[Pair]) -> Vec<Row> {
    let [old_lines, new_lines] = listings.map(|listing| &listing.lines);
    let new_names = new_names(listings, pairs);
    let old_text = |old: usize| rename(&old_lines[old].text, |name| new_names.get(name).cloned());
    let (mut forward, mut backward) = (vec![None; old_lines.len()], vec![None; new_lines.len()]);
    for &(old, new, fate) in pairs.iter().filter(|pair| pair.2 != Fate::Moved) {
        (forward[old], backward[new]) = (Some(new), Some((old, fate)));
    }
    let moved: HashMap<_, _> = pairs.iter().filter(|pair| pair.2 == Fate::Moved).map(|pair| (pair.0, pair.1)).collect();
    let anchors = Vec::from_iter((0..new_lines.len()).filter(|&new| backward[new].is_some()));
    let mut removed_before = vec![Vec::new(); new_lines.len() + 1];
    let mut place = 0;
    for (old, new) in forward.into_iter().enumerate() {
        // When a block is split or joined, its lines stay where they were and only labels come and go between them.
        let next_anchor = anchors.get(anchors.partition_point(|&anchor| anchor < place)).copied().unwrap_or(usize::MAX);
        let stays = |&new: &usize| (place..next_anchor).contains(&new) && backward[new].is_none();
        let stayed = moved.get(&old).copied().filter(stays);
        if let Some(new) = stayed {
            backward[new] = Some((old, if old_text(old) == new_lines[new].text { Fate::Same } else { Fate::Changed }));
        }
        match new.or(stayed) {
            Some(new) => place = new + 1,
            None => removed_before[place].push(old),
        }
    }
    let mut rows = Vec::with_capacity(new_lines.len());
    for (new, removed) in removed_before.into_iter().enumerate() {
        rows.extend(removed.into_iter().map(|old| Row::Removed(old_text(old))));
        rows.extend(new_lines.get(new).map(|line| match backward[new] {
            Some((_, Fate::Same)) => Row::Same(line.text.clone()),
            Some((old, _)) => Row::Changed(old_text(old), line.text.clone()),
            None => Row::Added(line.text.clone()),
        }));
    }
    rows
}

/// Rows that differ, with some around them.
pub struct Hunk<'a> {
    /// The block in which it starts.
    pub block: Option<&'a str>,
    pub rows: &'a [Row],
}

/// The parts of a difference that are within `context` rows of a change.
pub fn hunks(rows: &[Row], context: usize) -> Vec<Hunk<'_>> {
    let mut ranges: Vec<std::ops::Range<usize>> = Vec::new();
    for index in (0..rows.len()).filter(|&index| !rows[index].is_same()) {
        let (start, end) = (index.saturating_sub(context), (index + 1).saturating_add(context).min(rows.len()));
        match ranges.last_mut().filter(|last| last.end >= start) {
            Some(last) => last.end = end,
            None => ranges.push(start..end),
        }
    }
    let (mut block, mut scanned) = (None, 0);
    let hunk = |range: std::ops::Range<usize>| {
        let texts = rows[scanned..=range.start].iter().filter_map(|row| row.sides()[NEW]);
        block =
            texts.filter(|text| text.starts_with('b')).filter_map(|text| definitions(text).pop()).next_back().or(block);
        scanned = range.start;
        Hunk { block, rows: &rows[range] }
    };
    ranges.into_iter().map(hunk).collect()
}
