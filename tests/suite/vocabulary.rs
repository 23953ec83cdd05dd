//! Every event, kind of rewrite, op flag, graph state and pass is in real use.

use std::{collections::BTreeSet, fmt::Debug, fs, sync::Arc};

use bevy_ecs::prelude::*;
use firn::internals::{
    ir::{Arity, Event, Graph, Occasion, Op, OpFlags, OpInfo, Pass, Pin, RewriteKind, State, Subscriptions, system},
    pipeline::{Hook, Job, PLACEMENT, PROVIDERS, Setup, Stage, UnitState, Worker},
    testing::{FileTest, demand},
};

use crate::{
    files::test_files,
    support::{Scratch, repository},
};

/// The names of the variants of [`Event`], and of the outcomes of if-conversion.
#[rustfmt::skip]
const EVENTS: [&str; 25] = [
    "NewNode", "SetInput", "Replace", "TurnIntoId", "Normalize", "Lower", "Rewrite", "Work", "Missed",
    "NewGraph", "FreeGraph", "Walk", "BlockWalk", "PassStart", "PassEnd", "Inline", "TailRecursion",
    "IfConversion", "Converted", "HasEffects", "TooCostly",
    "OpAdded", "OpRemoved", "NewType", "NewEntity",
];

/// What a hook has heard and seen.
#[derive(Resource, Default)]
struct Heard {
    events: BTreeSet<String>,
    kinds: BTreeSet<RewriteKind>,
    state: State,
}

const LISTENER: Hook = Hook { subscriptions: Subscriptions::all(), system: || system(listen) };

fn listen(mut events: MessageReader<Event>, mut heard: ResMut<Heard>) {
    for event in events.read() {
        let text = format!("{event:?}");
        heard.events.extend(text.split(' ').next().map(str::to_owned));
        match event {
            Event::IfConversion { outcome, .. } => _ = heard.events.insert(format!("{outcome:?}")),
            Event::Rewrite { reason, .. } => _ = heard.kinds.insert(reason.kind),
            _ => {}
        }
    }
}

/// Stands between passes, and notes the state that they have left.
const SPY: Pass = Pass::new("spy", "Notes the graph's state", || {
    system(|graph: Graph, mut heard: ResMut<Heard>| heard.state |= graph.state())
});

fn all_passes() -> impl Iterator<Item = &'static Pass> {
    Stage::ALL.into_iter().flat_map(Stage::passes)
}

/// Runs each file test's own passes with these hooks.
fn run_files(hooks: &[Hook], mut run: impl FnMut(&mut Worker, &[Pass], &UnitState)) {
    for path in test_files() {
        let file = fs::read_to_string(&path).unwrap();
        let test = demand(FileTest::new(&file));
        if !test.passes().is_empty() {
            let mut worker = Worker::new(Setup { hooks: hooks.to_vec(), ..demand(test.setup()) });
            run(&mut worker, test.passes(), &demand(test.program()));
        }
    }
}

#[track_caller]
fn assert_none<T: Debug>(items: impl IntoIterator<Item = T>, fault: &str) {
    let items = Vec::from_iter(items);
    assert!(items.is_empty(), "{fault}: {items:?}");
}

#[test]
fn every_event_and_kind_of_rewrite_fires() {
    let mut heard = Some(Heard::default());
    run_files(&[LISTENER], |worker, passes, program| {
        worker.world().insert_resource(heard.take().unwrap());
        worker.edit_registry(|registry| {
            registry.register(OpInfo::new(Op(3000), "Passing", Pin::Floats, Arity::Zero));
            registry.unregister(Op(3000));
        });
        worker.run_passes_on_unit(passes, program).unwrap();
        heard = worker.world().remove_resource();
    });
    let heard = heard.unwrap();
    assert_eq!(heard.events, BTreeSet::from(EVENTS.map(str::to_owned)));
    let built_in = RewriteKind::ALL.iter().filter(|&&kind| kind != RewriteKind::Plugin);
    assert_none(built_in.filter(|kind| !heard.kinds.contains(kind)), "no file test rewrites for these");
}

#[test]
fn every_pass_is_named_in_a_file_test() {
    let files = String::from_iter(test_files().into_iter().map(|path| fs::read_to_string(path).unwrap()));
    let lists = files.lines().filter_map(|line| line.strip_prefix("; passes:"));
    let named = BTreeSet::from_iter(lists.flat_map(|list| list.split(',')).map(str::trim));
    // These need a program that writes a profile, so `profiles::` has their tests.
    let needs_profile = |pass: &Pass| matches!(pass.occasion, Occasion::GeneratingProfile | Occasion::UsingProfile);
    let passes = all_passes().chain(PROVIDERS).chain([&PLACEMENT]);
    let names = passes.filter(|pass| !needs_profile(pass)).map(|pass| pass.name);
    assert_none(names.filter(|name| !named.contains(name)), "these need a file in tests/files");
}

/// Notes the passes that have edited a graph.
const EDITS: Hook = Hook {
    subscriptions: Subscriptions::GRAPHS,
    system: || {
        system(|mut events: MessageReader<Event>, mut heard: ResMut<Heard>| {
            for event in events.read() {
                if let Event::PassEnd { pass, changed: true } = event {
                    heard.events.insert((*pass).into());
                }
            }
        })
    },
};

#[test]
fn every_pass_that_can_edit_does_in_a_file_test() {
    let mut effective = BTreeSet::new();
    run_files(&[EDITS], |worker, passes, program| {
        worker.world().init_resource::<Heard>();
        worker.run_passes_on_unit(passes, program).unwrap();
        effective.append(&mut worker.world().resource_mut::<Heard>().events);
    });
    // These write attributes, plans and code, which are no edits. Their files' expected text shows their work.
    let others = ["infer", "protect-stack", "spill", "emit"];
    let editing = all_passes().filter(|pass| pass.occasion == Occasion::Always && !others.contains(&pass.name));
    assert_none(
        editing.filter(|pass| !effective.contains(pass.name)).map(|pass| pass.name),
        "no file gives these work",
    );
}

#[test]
fn every_state_is_reached_and_every_property_is_required() {
    let required = all_passes().chain(PROVIDERS).chain([&PLACEMENT]).fold(State::empty(), |all, it| all | it.requires);
    assert_eq!(required | State::CONSTRAINTS, State::all());

    let file = fs::read_to_string(repository("tests/files/lower/selections.firn")).unwrap();
    let program = demand(demand(FileTest::new(&file)).program());
    let mut worker = Worker::new(Setup { verify: true, ..Setup::default() });
    worker.world().init_resource::<Heard>();
    let spies = PROVIDERS.iter().map(|provider| Pass { name: provider.name, ..SPY.requires(provider.establishes) });
    let passes = Vec::from_iter(spies.chain(Stage::Lower.passes().iter().copied()).chain([SPY]));
    for member in program.graphs() {
        worker.run_passes(&passes, &Job::new(Arc::clone(&program.unit) as _, member.symbol), &member.body).unwrap();
    }
    // That one is set only within the local pass, whose file test needs it.
    assert_eq!(worker.world().resource::<Heard>().state | State::OPTIMIZE_UNREACHABLE_CODE, State::all());
}

#[test]
fn every_flag_is_on_some_op() {
    let registry = Setup::default().registry();
    assert_eq!(registry.ops().fold(OpFlags::empty(), |all, row| all | row.flags), OpFlags::all());
}

#[test]
fn allocation_makes_each_of_its_ops() {
    let source = "long g(long, long);
        long f(long a, long b, long c, long d, long e, long f, long h, long n) {
            for (; n; n--) { long t = a; a = g(b, a) * c + d * e + f * h; b = t; c ^= g(d, n); d += e; e ^= f; f -= h; }
            return a + b + c + d + e + f;
        }
        long swapped(long a, long b) { return g(b, a) + 1; }
        long quotient(long a, long b) { return a / b; }";
    let text = Scratch::with(&[("unit.c", source)]).run("firn compile unit.c --until allocate");
    assert_none(["Spill", "Reload", "Perm", "Copy", "Keep"].into_iter().filter(|op| !text.contains(op)), &text);
}

#[test]
fn statistics_count_by_pass_rule_and_kind() {
    let source = "static int twice(int x) { return x + x; } int f(int x) { return twice(x) * twice(x + 1); }";
    let table = Scratch::with(&[("unit.c", source)]).run("firn compile unit.c --stats 2>&1");
    let has_row = |words: [&str; 5]| table.lines().any(|line| line.split_whitespace().eq(words));
    assert!(has_row(["inline", "inline", "inline-small", "inline", "2"]), "{table}");
}
