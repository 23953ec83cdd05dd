//! Gives a function's nodes other ids, to expose passes that decide anything by them.

use std::hash::{DefaultHasher, Hash, Hasher};

use firn_schema::{Function, Snapshot};

use crate::ir::{Body, Op};

/// The same unscheduled graph with its rows in another order. Blocks stay, since thawing tells loops by their order.
/// Phis and Projs keep their order among themselves, since that is the order in which blocks and tuples list them.
pub fn shuffled(body: &Body, seed: u64) -> Body {
    let old = body.snapshot.to_record();
    let mut order = Vec::from_iter(0..old.ops.len());
    let blocks = old.ops.iter().take_while(|&&op| op == Op::BLOCK.0).count();
    order[blocks..].sort_by_cached_key(|row| {
        let mut hasher = DefaultHasher::new();
        (seed, row).hash(&mut hasher);
        hasher.finish()
    });
    let is_chained = |row: usize| matches!(Op(old.ops[row]), Op::PHI | Op::PROJ);
    let places = order.iter_mut().filter(|row| is_chained(**row));
    places.zip((0..old.ops.len()).filter(|&row| is_chained(row))).for_each(|(place, row)| *place = row);
    Body { snapshot: Snapshot::new(&reordered(&old, &order)), bindings: body.bindings.clone() }
}

/// The same graph with its rows in this order.
pub fn reordered(old: &Function, order: &[usize]) -> Function {
    let mut numbers = vec![0; order.len()];
    order.iter().zip(0..).for_each(|(&row, number)| numbers[row] = number);

    fn column<T: Copy>(order: &[usize], values: &[T]) -> Vec<T> {
        order.iter().filter_map(|&row| values.get(row).copied()).collect()
    }
    let mut new = Function {
        ops: column(order, &old.ops),
        modes: column(order, &old.modes),
        flags: column(order, &old.flags),
        blocks: order.iter().map(|&row| numbers[old.blocks[row] as usize]).collect(),
        ranks: column(order, &old.ranks),
        attributes: column(order, &old.attributes),
        origins: column(order, &old.origins),
        registers: column(order, &old.registers),
        input_ends: Vec::new(),
        inputs: Vec::new(),
        ..old.clone()
    };
    for &row in order {
        let start = row.checked_sub(1).map_or(0, |previous| old.input_ends[previous]);
        new.inputs.extend(
            old.inputs[start as usize..old.input_ends[row] as usize].iter().map(|&input| numbers[input as usize]),
        );
        new.input_ends.push(new.inputs.len() as u32);
    }
    new
}
