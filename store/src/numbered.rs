//! Trees of sled whose keys are consecutive numbers.

pub(crate) fn number_in(key: &[u8]) -> Option<u64> {
    key.try_into().ok().map(u64::from_be_bytes)
}

/// One more than the number of the last value that `counts`.
pub(crate) fn one_past_last(tree: &sled::Tree, counts: impl Fn(&[u8]) -> bool) -> sled::Result<u64> {
    let last = tree.iter().rev().find(|entry| entry.as_ref().map_or(true, |(_, value)| counts(value)));
    Ok(last.transpose()?.and_then(|(key, _)| number_in(&key)).map_or(0, |number| number + 1))
}
