//! Properties of the structural diff, on the example programs and on random graphs that are full of look-alikes.

use std::{fmt::Write, sync::LazyLock};

use firn::internals::{
    inspect::{Row, View, rows},
    ir::{Body, Mode, NodeFlags, Op, OpFlags, Registry},
    pipeline::{Compiler, Input, Job, Member, Options, Stage, UnitState, Worker},
    testing::reordered,
};
use firn_schema::{Function, Snapshot};
use proptest::{prelude::*, sample::Index, test_runner::TestRng};

use crate::support::repository;

/// A graph and its unit.
#[derive(Clone)]
struct Subject {
    state: UnitState,
    member: Member,
}

impl std::fmt::Debug for Subject {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}", self.view(&self.record()).listing)
    }
}

impl Subject {
    fn all(input: &Input, level: u8, stage: Stage) -> Vec<Subject> {
        let state = Compiler::default().run_until(input, &Options::at_level(level), stage).unwrap();
        state.graphs().iter().map(|member| Subject { state: state.clone(), member: member.clone() }).collect()
    }

    fn record(&self) -> Function {
        self.member.body.snapshot.to_record()
    }

    fn view(&self, function: &Function) -> View {
        let body = Body { snapshot: Snapshot::new(function), bindings: self.member.body.bindings.clone() };
        let job = Job::new(self.state.unit.clone(), self.member.symbol);
        Worker::new(Options::at_level(0).setup()).inspect(&job, &body, |graph| View::of(graph))
    }

    fn changes(&self, other: &Function) -> Vec<Row> {
        rows(Some(&self.view(&self.record())), Some(&self.view(other)))
            .into_iter()
            .filter(|row| !row.is_same())
            .collect()
    }
}

static EXAMPLES: LazyLock<Vec<Subject>> = LazyLock::new(|| {
    let read = |name| Input::read(&repository(&format!("examples/corpus/{name}.ll")), &Options::at_level(2)).unwrap();
    let inputs = ["calculator", "mandelbrot", "queens", "sieve", "words"].map(read);
    let stages = |input| [Stage::Import, Stage::Optimize, Stage::Allocate].map(|stage| Subject::all(input, 2, stage));
    inputs.iter().flat_map(stages).flatten().collect()
});

/// A row of diamonds with few kinds of op, in a loop. At -O0 equal nodes stay apart.
fn look_alikes(choices: &[(u8, Index, Index)]) -> Subject {
    let mut text = "define i32 @f(i32 %v0, i32 %v1, ptr %p) {\nentry:\n br label %top\ntop:\n".to_owned();
    for (&(kind, left, right), n) in choices.iter().zip(2..) {
        let (a, b) = (left.index(n), n - 1 - right.index(n.min(3)));
        match kind {
            0..=3 => writeln!(text, "%v{n} = {} i32 %v{a}, %v{b}", ["add", "add", "xor", "sub"][kind as usize]),
            4 => writeln!(text, "store i32 %v{b}, ptr %p\n%v{n} = load i32, ptr %p"),
            _ => writeln!(
                text,
                "%c{n} = icmp slt i32 %v{a}, %v{b}\nbr i1 %c{n}, label %t{n}, label %e{n}\nt{n}:\nbr label %j{n}\n\
                 e{n}:\nbr label %j{n}\nj{n}:\n%v{n} = phi i32 [%v{a}, %t{n}], [%v{b}, %e{n}]"
            ),
        }
        .unwrap();
    }
    let last = choices.len() + 1;
    text += &format!("%c = icmp slt i32 %v{last}, 9\nbr i1 %c, label %top, label %end\nend:\nret i32 %v{last}\n}}\n");
    Subject::all(&Input { name: "random.ll".into(), text: text.into() }, 0, Stage::Import).remove(0)
}

fn subjects() -> impl Strategy<Value = Subject> {
    prop_oneof![
        any::<Index>().prop_map(|index| index.get(&EXAMPLES).clone()),
        prop::collection::vec((0..6u8, any::<Index>(), any::<Index>()), 1..60).prop_map(|it| look_alikes(&it)),
    ]
}

fn inputs(function: &Function, node: usize) -> std::ops::Range<usize> {
    node.checked_sub(1).map_or(0, |before| function.input_ends[before] as usize)..function.input_ends[node] as usize
}

fn shuffle(numbers: &mut [usize], random: &mut TestRng) {
    (1..numbers.len()).for_each(|end| numbers.swap(end, random.next_u32() as usize % (end + 1)));
}

/// The same graph with other numbers, ranks, and orders of blocks, edges and commutative operands.
fn disguised(mut function: Function, random: &mut TestRng) -> Function {
    let (count, registry) = (function.ops.len(), Registry::default());
    let blocks = function.ops.iter().filter(|&&op| op == Op::BLOCK.0).count();
    let reversed = Vec::from_iter((0..blocks).map(|_| random.next_u32().is_multiple_of(2)));
    for node in 0..count {
        let (op, range) = (Op(function.ops[node]), inputs(&function, node));
        let commutes = registry.info(op).flags.contains(OpFlags::COMMUTATIVE) && random.next_u32().is_multiple_of(2);
        if commutes || [Op::BLOCK, Op::PHI].contains(&op) && reversed[function.blocks[node] as usize] {
            function.inputs[range].reverse();
        }
    }
    let mut order = Vec::from_iter(0..count);
    shuffle(&mut order[1..blocks], random);
    // The numbers of a scheduled graph are its schedule.
    if !function.scheduled {
        shuffle(&mut order[blocks..], random);
    }
    Function { ranks: (0..count as u32).collect(), origins: Vec::new(), ..reordered(&function, &order) }
}

type Mutation = fn(&mut Function, usize);

/// The ways to change a single op, mode, flag, attribute or pair of edges, each with its node.
fn mutations(function: &Function) -> Vec<(usize, Mutation)> {
    let mut found: Vec<(usize, Mutation)> = Vec::new();
    // It lacks the machine ops.
    let registry = Registry::default();
    for (node, op) in function.ops.iter().map(|&op| Op(op)).enumerate() {
        let operands = &function.inputs[inputs(function, node)];
        if [Op::ADD, Op::SUB, Op::XOR, Op::AND, Op::OR, Op::SHL].contains(&op) {
            found.push((node, |function, node| function.ops[node] = Op::MUL.0));
            found.push((node, |function, node| function.modes[node] = Mode::I128 as u8));
        }
        if op == Op::SUB
            && operands[0] != operands[1]
            && function.ops[operands[0] as usize] != function.ops[operands[1] as usize]
        {
            found.push((node, |function, node| {
                let range = inputs(function, node);
                function.inputs[range].reverse();
            }));
        }
        if op == Op::CMP {
            found.push((node, |function, node| function.attribute_table[function.attributes[node] as usize].bits ^= 2));
        }
        if op == Op::LOAD || op == Op::RETURN || registry.find(op).is_none() {
            found.push((node, |function, node| function.flags[node] ^= NodeFlags::NON_NULL.bits()));
        }
    }
    found
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_graph_does_not_differ_from_itself_in_disguise(
        subject in subjects(),
        mut random in Just(()).prop_perturb(|(), random| random),
    ) {
        prop_assert_eq!(subject.changes(&subject.record()), []);
        prop_assert_eq!(subject.changes(&disguised(subject.record(), &mut random)), []);
    }

    #[test]
    fn one_mutation_shows_and_shows_small(
        subject in subjects(),
        choice in any::<Index>(),
        mut random in Just(()).prop_perturb(|(), random| random),
    ) {
        let mut function = subject.record();
        let &(node, mutate) = choice.get(&mutations(&function));
        mutate(&mut function, node);
        let changes = subject.changes(&disguised(function, &mut random));
        prop_assert!((1..=4).contains(&changes.len()), "{changes:#?}");
    }
}
