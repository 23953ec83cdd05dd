//! When the accesses of a nest may run in the new order.
//!
//! The old order is by outer trip, then part, then inner trip. The new one is by part, then inner trip, then outer
//! trip. So two accesses to the same bytes keep their order if they are of one outer trip, or of one part and one inner
//! trip.

use super::{
    Exchange,
    nest::Nest,
    values::{Access, Cell, Values},
};
use crate::{
    analysis::alias::Aliases,
    ir::{Graph, Mode, NodeId, Op, Relation},
    opt::loops::{
        bypass::open_conditions,
        evolution::{Linear, multiple},
    },
};

/// With fewer outer trips, the new inner loops would be too short to pay.
const FEWEST_TRIPS: u128 = 16;
const MAX_RANGES: usize = 12;
/// How many rows apart two accesses to one column are looked for, where a row's size is not a constant.
const MAX_ROWS: i64 = 4;

/// Rows that lie `pitch` bytes apart must not overlap, where each takes `bytes`, and `per_trip` more for each outer trip
/// after the first.
struct Rows {
    pitch: Linear,
    per_trip: i64,
    bytes: i64,
}

/// What has to hold when the nest is entered.
#[derive(Default)]
pub struct Checks {
    rows: Vec<Rows>,
    /// Pairs of positions among the accesses, whose ranges of addresses must be disjoint.
    ranges: Vec<[usize; 2]>,
    /// The positions of the accesses that may touch the same bytes as another.
    pub meeting: Vec<usize>,
}

impl Checks {
    /// It fails with a store whose dependences no cheap check can rule out.
    pub fn of(aliases: Aliases, nest: &Nest, values: &Values) -> Result<Checks, NodeId> {
        let (mut checks, accesses) = (Checks::default(), &values.accesses);
        let writes = |position: usize| aliases.graph.op(accesses[position].node) == Op::STORE;
        for first in (0..accesses.len()).filter(|&it| writes(it)) {
            for second in (0..accesses.len()).filter(|&it| it >= first || !writes(it)) {
                let [a, b] = [first, second].map(|it| aliases.location(accesses[it].node));
                let is_straight = |part: usize| part == accesses[second].part && nest.parts[part].inner.is_none();
                if !aliases.may_share_memory(&a.of_any_type(), &b) {
                    continue;
                } else if is_straight(accesses[first].part) {
                    checks.meeting.push(second);
                } else if checks.add(accesses, [first, second]).is_none() || checks.ranges.len() > MAX_RANGES {
                    return Err(accesses[first].node);
                }
            }
        }
        Ok(checks)
    }

    fn add(&mut self, accesses: &[Access], pair: [usize; 2]) -> Option<()> {
        let [first, second] = pair.map(|position| &accesses[position]);
        let (a, b) = (first.cell.as_ref()?, second.cell.as_ref()?);
        let (distance, size) = (b.start.plus(&a.start, -1), first.size.max(second.size) as i64);
        let pitch = if a.down.as_number() == Some(0) { &b.down } else { &a.down };
        let step = a.across.as_number().filter(|_| b.across.past(&a.across) == Some(0));
        if let Some(per_trip) = step.and_then(|step| i32::try_from(step).ok()).map(|step| i64::from(step).abs()) {
            let has_pitch = |cell: &Cell| cell.down.past(pitch) == Some(0);
            let in_column =
                per_trip >= size && (has_pitch(b) || b.down.as_number() == Some(0)) && is_multiple(&distance, pitch);
            let in_row = distance
                .as_number()
                .and_then(|distance| i32::try_from(distance).ok())
                .filter(|_| first.part == second.part && has_pitch(a) && has_pitch(b) && pitch.as_number() != Some(0));
            if let Some(apart) = if in_column { Some(0) } else { in_row } {
                let rows = Rows { pitch: pitch.clone(), per_trip, bytes: size + i64::from(apart).abs() };
                self.rows.extend(Some(rows).filter(|_| pitch.as_number() != Some(0)));
                self.meeting.extend(pair);
                return Some(());
            }
        }
        (distance.as_number() != Some(0)).then(|| self.ranges.push(pair))
    }
}

fn is_multiple(distance: &Linear, pitch: &Linear) -> bool {
    match (distance.as_number(), pitch.as_number()) {
        (Some(distance), Some(pitch @ 1..)) => distance % pitch == 0,
        _ => (-MAX_ROWS..=MAX_ROWS).any(|rows| distance.plus(pitch, rows).as_number() == Some(0)),
    }
}

impl Exchange<'_> {
    /// Builds the conditions that are not constant, as floating nodes. It fails if one is known not to hold.
    pub(super) fn build_conditions(&self, graph: &mut Graph) -> Option<Vec<NodeId>> {
        let (nest, mut conditions) = (&self.nest, Vec::new());
        for &(guard, outcome) in &nest.guards {
            conditions.push(if outcome { guard } else { graph.apply(Op::NOT, guard) });
        }
        let (last, fewest) = (nest.build_last_trip(graph), graph.constant(Mode::I64, FEWEST_TRIPS - 1));
        conditions.push(graph.compare(Relation::ABOVE_EQUAL, last, fewest));
        for Rows { pitch, per_trip, bytes } in &self.checks.rows {
            let pitch = nest.evolutions.build(graph, pitch, Mode::I64);
            let [below, above] = negative_and_positive(graph, pitch);
            let (pitch, most) = (graph.combine(Op::SUB, above, below), multiple(graph, last, *per_trip));
            let length = graph.combine_with(Op::ADD, most, *bytes as u128);
            conditions.push(graph.compare(Relation::ABOVE_EQUAL, pitch, length));
        }
        for pair in &self.checks.ranges {
            let [a, b] = pair.map(|position| &self.values.accesses[position]);
            let distance = b.cell.as_ref()?.start.plus(&a.cell.as_ref()?.start, -1);
            let distance = nest.evolutions.build(graph, &distance, Mode::I64);
            let ([low_a, high_a], [low_b, high_b]) = (self.reach(graph, a)?, self.reach(graph, b)?);
            // They overlap if the distance is within `lowest..=highest`, which one comparison without sign tests.
            let (lowest, highest) = (graph.combine(Op::SUB, low_a, high_b), graph.combine(Op::SUB, high_a, low_b));
            let [distance, span] = [distance, highest].map(|it| graph.combine(Op::SUB, it, lowest));
            conditions.push(graph.compare(Relation::ABOVE, distance, span));
        }
        let open = open_conditions(graph, conditions)?;
        // A stride may be poison in a loop that makes only one trip.
        Some(open.into_iter().map(|condition| graph.apply(Op::FREEZE, condition)).collect())
    }

    /// Builds the offsets of the lowest and the highest byte that an access touches, from its first address.
    fn reach(&self, graph: &mut Graph, access: &Access) -> Option<[NodeId; 2]> {
        let (nest, cell) = (&self.nest, access.cell.as_ref()?);
        let mut ends = [0, access.size - 1].map(|offset| graph.constant(Mode::I64, offset.into()));
        let inner = nest.parts[access.part].inner.as_ref().map(|inner| (&cell.down, inner.build_last_trip(graph)));
        for (step, last) in inner.into_iter().chain([(&cell.across, nest.build_last_trip(graph))]) {
            let step = nest.evolutions.build(graph, step, Mode::I64);
            for (end, step) in ends.iter_mut().zip(negative_and_positive(graph, step)) {
                let distance = graph.combine(Op::MUL, last, step);
                *end = graph.combine(Op::ADD, *end, distance);
            }
        }
        Some(ends)
    }
}

/// The lesser and the greater of a number and zero.
fn negative_and_positive(graph: &mut Graph, number: NodeId) -> [NodeId; 2] {
    let zero = graph.constant(Mode::I64, 0);
    let is_negative = graph.compare(Relation::LESS, number, zero);
    [graph.mux(is_negative, number, zero), graph.mux(is_negative, zero, number)]
}
