//! Compares two forms of a function of one or two numbers, on all the arguments that are likely to tell them apart.

use super::Verdict;
use crate::{
    interp::{Stop, Value},
    ir::{Mode, NodeFlags, Registry},
    pipeline::{Member, UnitState},
    testing::generate::choices::boundary_values,
};

const STEPS: u64 = 10_000;

/// How many arguments are tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// A sample of the boundary values.
    Sample,
    /// All pairs of boundary values, and each 8-bit value of each parameter.
    Boundaries,
    /// All pairs of 8-bit values too.
    Exhaustive,
}

/// Checks that each function of `after` gives what that of `before` allows. Functions that take pointers are left out.
pub fn check_exactness(before: &UnitState, after: &UnitState, registry: &Registry, effort: Effort) -> Verdict {
    let [old, new] = [before, after].map(|state| state.interpreter(registry));
    let (mut old, mut new) = (old.map_err(|stop| stop.to_string())?, new.map_err(|stop| stop.to_string())?);
    for member in before.graphs() {
        let name = &before.unit.symbol(member.symbol).name;
        let Some(signature) = old.signature(name).filter(|old| Some(old) == new.signature(name).as_ref()) else {
            continue;
        };
        let modes = Vec::from_iter(signature.params.iter().map(|param| param.mode));
        let is_lax = ignores_signs_of_zeros(member);
        for arguments in argument_lists(&modes, effort) {
            (old.steps, new.steps, old.has_guessed) = (STEPS, 50 * STEPS, false);
            let Ok(expected) = old.call(name, &arguments) else { continue };
            let found = new.call(name, &arguments);
            let results = || signature.results.iter().map(|result| result.mode).zip(&expected);
            // A Freeze may pick any value, so long as it picks one.
            let is_other_guess = |new: Value| old.has_guessed && new.known().is_some();
            let is_exact = |found: &Vec<Value>| {
                results().zip(found).all(|((mode, &old), &new)| allows(mode, old, new, is_lax) || is_other_guess(new))
            };
            if !found.as_ref().is_ok_and(is_exact) && !matches!(found, Err(Stop::Unsupported(_))) {
                let arguments = Vec::from_iter(modes.iter().zip(arguments).map(|(&mode, value)| value.to_text(mode)));
                let (old, new) = (before.functions_to_text(), after.functions_to_text());
                return Err(format!(
                    "@{name}({}) gives {found:x?} instead of {expected:x?}\n{old}became\n{new}",
                    arguments.join(", ")
                ));
            }
        }
    }
    Ok(())
}

fn ignores_signs_of_zeros(member: &Member) -> bool {
    let mut flags = member.body.snapshot.record().flags.iter();
    flags.any(|&flags| NodeFlags::from_bits_retain(flags).contains(NodeFlags::NO_SIGNED_ZEROS))
}

fn allows(mode: Mode, expected: Value, found: Value, is_lax: bool) -> bool {
    let is_zero = |value: Value| is_lax && mode.is_float() && value.bits & mode.mask() >> 1 == 0;
    expected.allows(found) || is_zero(expected) && is_zero(found)
}

/// Boundary values; in a vector, a different one in each lane.
fn values(mode: Mode) -> Vec<u128> {
    let lanes = boundary_values(mode.lane());
    let from =
        |first: usize| (0..mode.lanes() as usize).map(move |lane| (first + 5 * lane, lane as u32 * mode.lane().bits()));
    (0..lanes.len())
        .map(|first| from(first).fold(0, |bits, (index, shift)| bits | lanes[index % lanes.len()] << shift))
        .collect()
}

fn argument_lists(modes: &[Mode], effort: Effort) -> Vec<Vec<Value>> {
    if modes.contains(&Mode::Ptr) {
        return Vec::new();
    }
    let is_exhaustive = |mode| effort == Effort::Exhaustive && mode == Mode::I8 && modes.len() <= 2;
    let choices =
        Vec::from_iter(modes.iter().map(|&mode| if is_exhaustive(mode) { (0..256).collect() } else { values(mode) }));
    let count = choices.iter().take(2).map(Vec::len).product::<usize>();
    // The first two parameters run through all pairs, and further ones tag along.
    let list = |number: usize| {
        let digits =
            [number, number / choices.first().map_or(1, Vec::len)].into_iter().chain((2..).map(|index| number / index));
        Vec::from_iter(choices.iter().zip(digits).map(|(values, digit)| Value::new(values[digit % values.len()])))
    };
    let mut lists = Vec::from_iter((0..count).step_by(if effort == Effort::Sample { 7 } else { 1 }).map(list));
    for index in (0..modes.len()).filter(|&index| effort == Effort::Boundaries && modes[index] == Mode::I8) {
        for bits in 0..256 {
            lists.push_mut(list(bits * 7))[index] = Value::new(bits as u128);
        }
    }
    lists
}
