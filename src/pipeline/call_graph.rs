//! The order in which functions are optimized: callees first, and each cycle as one group.
//!
//! Cycles are found by Tarjan's algorithm for strongly connected components, with an explicit stack.

/// For each function, its wave. All its callees outside its own cycle are in earlier waves, so the functions of one
/// wave can be worked on at once.
pub(super) fn waves(callees: &[Vec<usize>]) -> Vec<usize> {
    const UNSEEN: usize = usize::MAX;
    let mut waves: Vec<Option<usize>> = vec![None; callees.len()];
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
                    if waves[callee].is_none() {
                        lowest[function] = lowest[function].min(lowest[callee]);
                    }
                    path.push((function, next + 1));
                }
                None if lowest[function] == position[function] => {
                    let cycle = open.split_off(position[function]);
                    let below = cycle.iter().flat_map(|&member| &callees[member]).filter_map(|&callee| waves[callee]);
                    let wave = below.max().map_or(0, |wave| wave + 1);
                    cycle.into_iter().for_each(|member| waves[member] = Some(wave));
                }
                None => {}
            }
        }
    }
    waves.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::waves;

    #[test]
    fn callees_come_first_and_cycles_share_a_wave() {
        let callees = [vec![1, 4], vec![2], vec![3, 1], vec![3], vec![], vec![0, 5]];
        assert_eq!(waves(&callees), [2, 1, 1, 0, 0, 3]);
    }

    #[test]
    fn a_long_chain_needs_no_recursion() {
        let mut callees: Vec<_> = (1..=200_000).map(|next| vec![next]).collect();
        callees.push(Vec::new());
        assert_eq!(waves(&callees)[0], 200_000);
    }
}
