//! Sums up a difference as its separate edits, each named by the ops that went and came, so that like edits can be
//! counted across a corpus.

use std::{collections::BTreeSet, fmt};

use super::{
    Form, NEW, OLD,
    matching::{Fate, Matching},
    shape::{Class, LinkKind, VertexId},
};

/// An edit that involves more kinds of op than this on one side is not told apart from others like it.
const MOST_OPS: usize = 3;

/// A kind of edit.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pattern {
    /// Nodes with the first ops gave way to nodes with the second. `None` stands for many.
    Rewritten([Option<Vec<&'static str>>; 2]),
    /// The same nodes have other inputs, successors or registers.
    Rewired,
    Moved,
    Heading,
    Code,
}

impl fmt::Display for Pattern {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let list = |ops: &Option<Vec<&str>>| match ops.as_deref() {
            None => "(many ops)".into(),
            Some([]) => "(nothing)".into(),
            Some(ops) => ops.join(" "),
        };
        match self {
            Pattern::Rewritten([old, new]) => write!(out, "{} -> {}", list(old), list(new)),
            Pattern::Rewired => out.write_str("other edges or registers"),
            Pattern::Moved => out.write_str("nodes moved"),
            Pattern::Heading => out.write_str("other signature, attributes or linkage"),
            Pattern::Code => out.write_str("other machine code"),
        }
    }
}

/// How two functions differ.
#[derive(Clone, Debug, Default)]
pub(super) struct Difference {
    /// How many lines are not the same, on both sides together.
    pub lines: usize,
    pub patterns: BTreeSet<Pattern>,
}

/// Nothing if the two are the same.
pub(super) fn difference(old: &Form, new: &Form) -> Option<Difference> {
    let matching = match (old, new) {
        (Form::Graph(old), Form::Graph(new)) => Matching::new([old, new]),
        (Form::Code(old), Form::Code(new)) if old == new => return None,
        _ => return Some(Difference { lines: 0, patterns: [Pattern::Code].into() }),
    };
    let mut difference = Difference::default();
    let mut seen = matching.shapes.map(|shape| vec![false; shape.vertices.len()]);
    let mut is_rewired = false;
    for side in [OLD, NEW] {
        for id in matching.shapes[side].ids().filter(|&id| matching.fate(side, id) != Fate::Same) {
            difference.lines += usize::from(matching.shapes[side].vertex(id).class != Class::PhiInput);
            is_rewired |= matching.fate(side, id) != Fate::Moved;
            if is_rewritten(&matching, side, id) && !seen[side][id as usize] {
                difference.patterns.insert(edit_around(&matching, side, id, &mut seen));
            }
        }
    }
    if difference.lines > 0 && difference.patterns.is_empty() {
        difference.patterns.insert(if is_rewired { Pattern::Rewired } else { Pattern::Moved });
    }
    if !matching.has_same_heading() {
        difference.lines += 2;
        difference.patterns.insert(Pattern::Heading);
    }
    (difference.lines > 0).then_some(difference)
}

/// Whether a node came, went or has another label. Blocks show in their terminators.
fn is_rewritten(matching: &Matching, side: usize, id: VertexId) -> bool {
    let vertex = matching.shapes[side].vertex(id);
    let partner = matching.partner(side, id).map(|partner| matching.shapes[1 - side].vertex(partner));
    !matches!(vertex.class, Class::Block | Class::PhiInput) && partner.is_none_or(|it| it.label != vertex.label)
}

/// Collects the rewritten nodes that hang together with this one, directly or through a user that they changed.
fn edit_around(matching: &Matching, side: usize, id: VertexId, seen: &mut [Vec<bool>; 2]) -> Pattern {
    let mut ops = [BTreeSet::new(), BTreeSet::new()];
    let mut pending = vec![(side, id)];
    while let Some((side, id)) = pending.pop() {
        if matching.fate(side, id) == Fate::Same || std::mem::replace(&mut seen[side][id as usize], true) {
            continue;
        }
        let (shape, rewritten) = (matching.shapes[side], is_rewritten(matching, side, id));
        ops[side].extend(rewritten.then_some(shape.vertex(id).name));
        let is_new_here = |id| matching.fate(side, id) == Fate::Alone || is_rewritten(matching, side, id);
        let links = shape.links[id].iter().filter(|link| match link.kind {
            LinkKind::Input => is_new_here(link.to),
            LinkKind::User | LinkKind::Control => is_new_here(id),
            _ => false,
        });
        pending.extend(links.map(|link| (side, link.to)));
        pending.extend(matching.partner(side, id).map(|partner| (1 - side, partner)));
    }
    Pattern::Rewritten(ops.map(|ops| (ops.len() <= MOST_OPS).then(|| ops.into_iter().collect())))
}
