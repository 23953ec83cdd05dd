//! Sums up a difference as its separate edits, each named by the ops that went and came, so that like edits can be
//! counted across a corpus.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use super::{
    Form, NEW, OLD,
    matching::{Fate, Matching},
    shape::{Class, LinkKind, VertexId},
};

/// An edit with more kinds of op than this on one side is named by those whose number changed most.
const MOST_OPS: usize = 3;

/// A kind of edit.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pattern {
    /// Nodes with the first ops gave way to nodes with the second.
    Rewritten([Ops; 2]),
    /// Many nodes gave way to a call, or a call to many nodes.
    NoLongerInlined,
    NowInlined,
    /// The same nodes have other inputs, successors or registers.
    Rewired,
    Moved,
    Heading,
    Code,
}

/// One side of an edit.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ops {
    names: BTreeSet<&'static str>,
    has_more: bool,
}

/// How many nodes of each op.
type Census = BTreeMap<&'static str, usize>;

impl Pattern {
    fn of_edit(sides: &[Census; 2]) -> Pattern {
        let surplus = |side: usize, op: &str| {
            let [own, other] = [side, 1 - side].map(|side| sides[side].get(op).copied().unwrap_or(0));
            own.saturating_sub(other)
        };
        let is_call_for_many = |side: usize| {
            sides[1 - side].len() > MOST_OPS && sides[side].len() < sides[1 - side].len() && surplus(side, "Call") > 0
        };
        let ops = |side: usize| {
            let (mut names, has_more) = (Vec::from_iter(sides[side].keys().copied()), sides[side].len() > MOST_OPS);
            names.sort_by_key(|name| Reverse((surplus(side, name), sides[side][name])));
            Ops { names: names.into_iter().take(MOST_OPS).collect(), has_more }
        };
        match () {
            _ if is_call_for_many(NEW) => Pattern::NoLongerInlined,
            _ if is_call_for_many(OLD) => Pattern::NowInlined,
            _ => Pattern::Rewritten([OLD, NEW].map(ops)),
        }
    }
}

impl fmt::Display for Ops {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let names = Vec::from_iter(self.names.iter().copied().chain(self.has_more.then_some("and others")));
        out.write_str(&if names.is_empty() { "(nothing)".into() } else { names.join(" ") })
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Pattern::Rewritten([old, new]) => write!(out, "{old} -> {new}"),
            Pattern::NoLongerInlined => out.write_str("a call is no longer inlined"),
            Pattern::NowInlined => out.write_str("a call is now inlined"),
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
    let mut ops = [Census::new(), Census::new()];
    let mut pending = vec![(side, id)];
    while let Some((side, id)) = pending.pop() {
        if matching.fate(side, id) == Fate::Same || std::mem::replace(&mut seen[side][id as usize], true) {
            continue;
        }
        let (shape, rewritten) = (matching.shapes[side], is_rewritten(matching, side, id));
        if rewritten {
            *ops[side].entry(shape.vertex(id).name).or_default() += 1;
        }
        let is_new_here = |id| matching.fate(side, id) == Fate::Alone || is_rewritten(matching, side, id);
        let links = shape.links[id].iter().filter(|link| match link.kind {
            LinkKind::Input => is_new_here(link.to),
            LinkKind::User | LinkKind::Control => is_new_here(id),
            _ => false,
        });
        pending.extend(links.map(|link| (side, link.to)));
        pending.extend(matching.partner(side, id).map(|partner| (1 - side, partner)));
    }
    Pattern::of_edit(&ops)
}
