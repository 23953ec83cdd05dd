//! Properties of generated programs. They are seeded; `PROPTEST_CASES` and `PROPTEST_RNG_SEED` try more and others.

use std::{cell::RefCell, collections::BTreeSet, env, fmt::Debug};

use firn::internals::{
    ir::{Body, Mode, Op, Registry, verify},
    pipeline::{Job, Setup, Stage, UnitState, Worker},
    testing::{Generator, Oracle, Runner, Verdict, properties::*, robustness::damaged_snapshot},
};
use firn_schema::{CodegenFlags, Header, Param, ParamFacts, Snapshot, TargetFeatures};
use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed, TestError, TestRunner},
};

use crate::support::assert_contains;

/// Checks a property on genes and other inputs, and reports the smallest failure that shrinking finds.
#[track_caller]
fn for_genes<T: Debug>(cases: u32, others: impl Strategy<Value = T>, property: impl FnMut(&[u64], T) -> Verdict) {
    let mut config = Config { failure_persistence: None, max_shrink_iters: 400, ..Config::default() };
    if env::var_os("PROPTEST_CASES").is_none() {
        config.cases = cases;
    }
    if env::var_os("PROPTEST_RNG_SEED").is_none() {
        config.rng_seed = RngSeed::Fixed(cases.into());
    }
    let (inputs, property) = ((vec(any::<u64>().no_shrink(), 1..80), others), RefCell::new(property));
    match TestRunner::new(config)
        .run(&inputs, |(genes, other)| property.borrow_mut()(&genes, other).map_err(TestCaseError::fail))
    {
        Ok(()) => {}
        Err(TestError::Fail(reason, input)) => panic!("{reason}\nThe input is {input:?}"),
        Err(error) => panic!("{error}"),
    }
}

#[track_caller]
fn for_programs<T: Debug>(
    cases: u32,
    others: impl Strategy<Value = T>,
    mut property: impl FnMut(&UnitState, T) -> Verdict,
) {
    let mut generator = Generator::default();
    for_genes(cases, others, |genes, other| property(&generator.program(genes), other));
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
fn a_program_that_is_split_into_modules_keeps_its_result() {
    let mut runner = Runner::new().unwrap();
    for_programs(20, any::<u64>().no_shrink(), |program, seed| linking_keeps_behaviour(program, seed, &mut runner));
}

#[test]
fn text_and_snapshots_round_trip() {
    for_programs(20, prop_oneof![Just(0), Just(2)], every_stage_round_trips);
}

#[test]
fn each_pass_alone_keeps_the_interpreters_result() {
    for pick in 0..early_passes().len() as u8 {
        for_programs(2 + u32::from(pick) % 3, Just(()), |program, ()| passes_keep_behaviour(program, &[pick], true));
    }
}

#[test]
fn shuffling_nodes_changes_no_result() {
    for_programs(20, any::<u64>().no_shrink(), node_order_decides_nothing);
}

#[test]
fn resumed_equals_straight() {
    for_programs(6, select(&Stage::ALL[..7]), |program, stage| stored_equals_fresh(program, stage, program, None));
}

#[test]
fn after_an_edit_cached_equals_fresh() {
    let mut generator = Generator::default();
    for_genes(16, any::<(Index, u64, Option<u64>)>().no_shrink(), |genes, (place, gene, split)| {
        let mut edited = genes.to_vec();
        *place.get_mut(&mut edited) = gene;
        stored_equals_fresh(&generator.program(genes), Stage::Emit, &generator.program(&edited), split)
    });
}

#[test]
fn a_damaged_snapshot_is_refused_or_compiles() {
    for_programs(150, any::<[u8; 3]>().no_shrink(), |program, [low, high, bit]| {
        damaged_snapshot(program, &[low, high, 1 << (bit % 8)])
    });
}

#[test]
fn a_flag_without_a_name_is_refused() {
    let program = Generator::default().program(&[]);
    let member = &program.graphs()[0];
    let damages: [fn(&mut Header); 3] = [
        |header| header.codegen |= CodegenFlags::from_bits_retain(!0),
        |header| header.features |= TargetFeatures::from_bits_retain(1 << 63),
        |header| {
            header.signature.params.push(Param { facts: ParamFacts::from_bits_retain(!0), ..Param::plain(Mode::Ptr) })
        },
    ];
    for damage in damages {
        let mut function = member.body.snapshot.to_record();
        damage(&mut function.header);
        let body = Body { snapshot: Snapshot::new(&function), bindings: member.body.bindings.clone() };
        let job = Job::new(program.unit.clone(), member.symbol);
        let verdict =
            Worker::new(Setup::default()).inspect(&job, &body, |graph| verify(graph).map_err(|it| it.report(graph)));
        assert_contains(&verdict.unwrap_err(), "unknown flags");
    }
}

/// A new op fails this test until the generator makes it, or it is listed here with the reason why it cannot.
#[test]
fn programs_have_every_op_and_mode_and_nearly_all_end() {
    let never_stored = [Op::BAD, Op::ID, Op::NO_MEM];
    let not_repeatable = [Op::UNDEF];
    let (mut ops, mut modes, mut endless) = (BTreeSet::new(), BTreeSet::new(), 0);
    for_programs(400, 0..4, |program, lot| {
        for function in program.graphs().iter().map(|member| member.body.snapshot.to_record()) {
            ops.extend(function.ops);
            modes.extend(function.modes);
        }
        endless += u32::from(lot == 0 && Oracle::new(program).is_err());
        Ok(())
    });
    let registry = Registry::default();
    let wanted = registry
        .ops()
        .filter(|row| row.op.0 < Op::SPILL.0 && !never_stored.contains(&row.op) && !not_repeatable.contains(&row.op));
    assert_eq!(Vec::from_iter(wanted.filter(|row| !ops.contains(&row.op.0)).map(|row| row.name)), [""; 0]);
    assert_eq!(modes.len(), Mode::ALL.len());
    assert!(endless <= 3, "{endless} programs did not end");
}
