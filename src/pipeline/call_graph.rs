//! The order in which functions are optimized: callees first, and each cycle as one group.
//!
//! Cycles are found by Tarjan's algorithm for strongly connected components, with an explicit stack.

use crate::ir::Nesting;

/// How many functions may be inlined into each other in a row, whatever their size, before the chain is cut.
const LONGEST_CHAIN: usize = 24;

/// Each function's wave: its height in the call graph once cycles are collapsed. Its callees outside its own cycle are
/// in earlier waves, so the functions of one wave can be compiled in parallel.
pub(super) fn waves(callees: &[Vec<usize>]) -> Vec<usize> {
    let mut waves: Vec<Option<usize>> = vec![None; callees.len()];
    for_each_component(callees, |members| {
        let below = members.iter().flat_map(|&member| &callees[member]).filter_map(|&callee| waves[callee]);
        let wave = below.max().map_or(0, |wave| wave + 1);
        members.iter().for_each(|&member| waves[member] = Some(wave));
    });
    waves.into_iter().flatten().collect()
}

/// Each function's [`Nesting`].
pub(super) fn nestings(
    mut callees: Vec<Vec<usize>>,
    demanded: &[Vec<usize>],
    has_one_call: impl Fn(usize) -> bool,
) -> Vec<Nesting> {
    let mut nestings = vec![Nesting::Shallow; callees.len()];
    for_each_component(demanded, |members| {
        if members.len() > 1 {
            members.iter().for_each(|&member| nestings[member] = Nesting::Endless);
        }
    });
    for (callees, demanded) in callees.iter_mut().zip(demanded) {
        callees.retain(|&callee| has_one_call(callee));
        callees.extend(demanded.iter().filter(|&&callee| nestings[callee] != Nesting::Endless));
    }
    // How many functions the longest uncut chain from each has. The members of a cycle come deepest first.
    let mut heights = vec![0; callees.len()];
    for_each_component(&callees, |members| {
        for &member in members.iter().rev() {
            heights[member] = 1 + callees[member].iter().map(|&callee| heights[callee]).max().unwrap_or(0);
            if heights[member] >= LONGEST_CHAIN && nestings[member] == Nesting::Shallow {
                (heights[member], nestings[member]) = (0, Nesting::Deep);
            }
        }
    });
    nestings
}

/// Visits each cycle, and each function that is in none, after all that it calls.
fn for_each_component(callees: &[Vec<usize>], mut visit: impl FnMut(&[usize])) {
    const UNSEEN: usize = usize::MAX;
    let mut is_visited = vec![false; callees.len()];
    // Positions on `open`, which serve as Tarjan's indices.
    let (mut position, mut lowest) = (vec![UNSEEN; callees.len()], vec![UNSEEN; callees.len()]);
    let (mut open, mut path) = (Vec::new(), Vec::new());
    for root in 0..callees.len() {
        if position[root] == UNSEEN {
            path.push((root, 0));
        }
        while let Some((function, next)) = path.pop() {
            if position[function] == UNSEEN {
                (position[function], lowest[function]) = (open.len(), open.len());
                open.push(function);
            }
            match callees[function].get(next) {
                // The same edge is looked at again once the callee is done.
                Some(&callee) if position[callee] == UNSEEN => path.extend([(function, next), (callee, 0)]),
                Some(&callee) => {
                    if !is_visited[callee] {
                        lowest[function] = lowest[function].min(lowest[callee]);
                    }
                    path.push((function, next + 1));
                }
                None if lowest[function] == position[function] => {
                    visit(&open[position[function]..]);
                    open.drain(position[function]..).for_each(|member| is_visited[member] = true);
                }
                None => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn callees_come_first_and_cycles_share_a_wave() {
        let callees = [vec![1, 4], vec![2], vec![3, 1], vec![3], vec![], vec![0, 5]];
        assert_eq!(waves(&callees), [2, 1, 1, 0, 0, 3]);
    }

    #[test]
    fn chains_are_cut_and_cycles_of_demands_are_found() {
        let mut callees: Vec<_> = (0..2 * LONGEST_CHAIN).map(|id| Vec::from_iter(id.checked_sub(1))).collect();
        let found = nestings(callees.clone(), &vec![Vec::new(); callees.len()], |_| true);
        let deep = Vec::from_iter((0..found.len()).filter(|&id| found[id] == Nesting::Deep));
        assert_eq!(deep, [LONGEST_CHAIN - 1, 2 * LONGEST_CHAIN - 1]);

        callees = vec![vec![1], vec![0, 2], vec![2]];
        assert_eq!(
            nestings(callees.clone(), &callees, |_| false),
            [Nesting::Endless, Nesting::Endless, Nesting::Shallow]
        );
    }

    #[test]
    fn a_long_chain_needs_no_recursion() {
        let mut callees: Vec<_> = (1..=200_000).map(|next| vec![next]).collect();
        callees.push(Vec::new());
        assert_eq!(waves(&callees)[0], 200_000);
    }
}
