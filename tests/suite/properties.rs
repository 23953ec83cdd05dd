//! Properties of generated programs. They are seeded; `PROPTEST_CASES` and `PROPTEST_RNG_SEED` try more and others.

use std::{cell::RefCell, env, fmt::Debug};

use firn::{
    pipeline::UnitState,
    testing::{Generator, Runner, Verdict, properties::*},
};
use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{Config, RngSeed, TestError, TestRunner},
};

/// Checks a property on programs and other inputs, and reports the smallest failure that shrinking finds.
#[track_caller]
fn for_programs<T: Debug>(
    cases: u32,
    others: impl Strategy<Value = T>,
    property: impl FnMut(&UnitState, T) -> Verdict,
) {
    let mut config = Config { failure_persistence: None, max_shrink_iters: 400, ..Config::default() };
    config.cases = if env::var_os("PROPTEST_CASES").is_some() { config.cases } else { cases };
    config.rng_seed =
        if env::var_os("PROPTEST_RNG_SEED").is_some() { config.rng_seed } else { RngSeed::Fixed(cases.into()) };
    let (generator, property) = (RefCell::new(Generator::default()), RefCell::new(property));
    let inputs = (vec(any::<u64>().no_shrink(), 1..80), others);
    let outcome = TestRunner::new(config).run(&inputs, |(genes, other)| {
        let program = generator.borrow_mut().program(&genes);
        property.borrow_mut()(&program, other).map_err(TestCaseError::fail)
    });
    match outcome {
        Ok(()) => {}
        Err(TestError::Fail(reason, input)) => panic!("{reason}\nThe input is {input:?}"),
        Err(error) => panic!("{error}"),
    }
}

#[test]
fn stages_keep_the_interpreters_result() {
    for_programs(60, 0..=2u8, stages_keep_behaviour);
}

#[test]
fn passes_in_any_order_keep_the_interpreters_result() {
    for_programs(80, (vec(any::<u8>().no_shrink(), 1..8), any::<bool>()), |program, (picks, with_rules)| {
        passes_keep_behaviour(program, &picks, with_rules)
    });
}

#[test]
fn native_code_equals_the_interpreter() {
    let mut runner = Runner::new().unwrap();
    for_programs(100, prop_oneof![Just(0), Just(2)], |program, level| native_code_agrees(program, level, &mut runner));
}

#[test]
fn text_and_snapshots_round_trip() {
    for_programs(20, prop_oneof![Just(0), Just(2)], every_stage_round_trips);
}
