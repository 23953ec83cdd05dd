//! The editor's insertions and clones, through the public interface, and compilers that own their plugins.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use firn::{
    Compiler, Graph, LoopMembership, Mode, Node, NodeData, Op, Options, Pass, Plugin, Point, Relation, Stage, State,
    Store, Unit, bevy_ecs::system::BoxedSystem,
};

use crate::support::{Scratch, assert_contains};

fn compiler(stage: Stage, system: fn() -> BoxedSystem) -> Compiler {
    let mut options = Options::default();
    options.verify = true;
    let pass = Pass::new("edit", "", system).requires(State::CONSISTENT_LOOPINFO);
    Compiler::with_plugin(options, Plugin::new().pass(stage, pass)).unwrap()
}

fn result(compiler: &Compiler, source: &str, argument: u128) -> u128 {
    let graphs = compiler.graphs(&Unit::from_text("unit", source), Stage::Lower).unwrap();
    graphs.interpret("f", &[argument]).unwrap().results[0].unwrap()
}

fn nodes_of(graph: &Graph, op: Op) -> Vec<Node> {
    graph.nodes().into_iter().filter(|&node| graph.op(node) == op).collect()
}

/// Runs a pass on generated programs, whose results it must leave alone.
fn check_on_programs(system: fn() -> BoxedSystem) {
    let gene = |index: u64| (index + 3).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23).wrapping_mul(index | 1);
    let pass = Pass::new("edit", "", system).requires(State::CONSISTENT_LOOPINFO);
    for program in 0..14 {
        pass.check(&Vec::from_iter((50 * program..).take(50).map(gene))).unwrap_or_else(|error| panic!("{error}"));
    }
}

/// The sum of the numbers below its argument, kept in memory.
const SUM: &str = "variable @total size 8 internal align 8 {}
function @f(%count: i64) -> i64 {
entry:
  Jmp -> head
head:
  %i: i64 = Phi entry: 0, body: %next
  %goes_on: bool = Cmp.lt %i, %count
  Cond %goes_on -> body, exit
body:
  %old: i64 = Load @total
  %new: i64 = Add %old, %i
  Store @total, %new
  %next: i64 = Add %i, 1
  Jmp -> head
exit:
  %sum: i64 = Load @total
  Return %sum
}";

#[test]
fn branches_and_stores_can_go_anywhere() {
    /// Each plain store moves into both arms of a branch, and every kind of point gets a new block.
    fn scatter(mut graph: Graph) {
        for node in graph.nodes() {
            if let Some([address, value]) = graph.operands_of(node, Op::STORE).filter(|_| graph.is_plain_access(node)) {
                graph.insert("again", Point::After(node), |graph| {
                    let (variable, null) = (graph.variable(graph.mode(value)), graph.constant(Mode::Ptr, 0));
                    let is_null = graph.compare(Relation::Equal, address, null);
                    graph.if_else(is_null, |graph| graph.unreachable(), |graph| graph.set(variable, value));
                    let value = graph.get(variable);
                    graph.store(address, value);
                });
                graph.remove_store("moved", node);
            } else if [Op::CALL, Op::TRY, Op::RETURN].contains(&graph.op(node)) {
                graph.insert("split", Point::Before(node), |graph| _ = graph.split_block());
                if graph.op(node) == Op::CALL {
                    graph.insert("split", Point::After(node), |graph| _ = graph.split_block());
                }
            } else if let Some(([to, _], from)) = graph.targets(node).zip(graph.block(node)) {
                graph.insert("edge", Point::OnEdge { from, to }, |_| {});
                graph.insert("start", Point::StartOf(to), |graph| _ = graph.split_block());
            }
        }
    }
    assert_eq!(result(&compiler(Stage::Simplify, || firn::system(scatter)), SUM, 5), 10);
    check_on_programs(|| firn::system(scatter));
}

#[test]
fn a_variable_gets_its_phis() {
    /// Adds the number of stores that have run to the total, just before the last load.
    fn count_stores(mut graph: Graph) {
        let (count, one) = (graph.variable(Mode::I64), graph.constant(Mode::I64, 1));
        let (store, last) = (nodes_of(&graph, Op::STORE)[0], *nodes_of(&graph, Op::RETURN).last().unwrap());
        let (total, exit) = (graph.operands(store)[0], graph.block(last).unwrap());
        graph.insert("report", Point::StartOf(exit), |graph| {
            let (old, count) = (graph.load(total, Mode::I64), graph.get(count));
            let new = graph.binary(Op::ADD, old, count);
            graph.store(total, new);
        });
        graph.insert("step", Point::Before(store), |graph| {
            let old = graph.get(count);
            let new = graph.binary(Op::ADD, old, one);
            graph.set(count, new);
        });
        graph.insert("start", Point::StartOf(graph.blocks()[0]), |graph| {
            let hundred = graph.constant(Mode::I64, 100);
            graph.set(count, hundred);
        });
    }
    let compiler = compiler(Stage::Simplify, || firn::system(count_stores));
    assert_eq!([0, 5].map(|count| result(&compiler, SUM, count)), [100, 115]);
}

fn first_loop(graph: &Graph, loops: &mut NodeData<LoopMembership>) -> Vec<Node> {
    let mut blocks = graph.blocks();
    let deepest = blocks.iter().map(|&block| *loops.of(block)).max_by_key(|it| it.depth).unwrap().header;
    blocks.retain(|&block| deepest.is_some() && loops.of(block).header == deepest);
    blocks
}

#[test]
fn a_cloned_loop_can_differ_from_its_original() {
    /// From ten trips on, a copy of the loop runs that stores 7.
    fn specialize(mut graph: Graph, mut loops: NodeData<LoopMembership>) {
        let (store, count) = (nodes_of(&graph, Op::STORE)[0], graph.operands(nodes_of(&graph, Op::CMP)[0])[1]);
        let (blocks, ten) = (first_loop(&graph, &mut loops), graph.constant(Mode::I64, 10));
        let is_long = graph.compare(Relation::GreaterEqual, count, ten);
        let clones = graph.clone_region("long", &blocks, is_long).unwrap();
        graph.rewrite_store("seven", clones.of(store), |graph| graph.constant(Mode::I64, 7));
    }
    let compiler = compiler(Stage::Simplify, || firn::system(specialize));
    assert_eq!([5, 20].map(|count| result(&compiler, SUM, count)), [10, 7]);
}

#[test]
fn a_cloned_block_does_what_the_original_did() {
    static CLONED: AtomicUsize = AtomicUsize::new(0);
    fn clone_targets(mut graph: Graph) {
        // Without critical edges, one edge enters each target.
        for target in nodes_of(&graph, Op::COND).first().and_then(|&branch| graph.targets(branch)).into_iter().flatten()
        {
            let always = graph.constant(Mode::Bool, 1);
            CLONED.fetch_add(graph.clone_region("copy", &[target], always).is_some().into(), Relaxed);
        }
    }
    let gene = |index: u64| (index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29).wrapping_mul(index | 1);
    let pass = Pass::new("clone", "", || firn::system(clone_targets)).requires(State::NO_CRITICAL_EDGES);
    (0..10).for_each(|program| pass.check(&Vec::from_iter((50 * program..).take(50).map(gene))).unwrap());
    assert!(CLONED.load(Relaxed) > 10);
}

#[test]
fn an_edit_that_makes_no_sense_fails_the_unit() {
    type MakeSystem = fn() -> BoxedSystem;
    let mistakes: [(MakeSystem, &str); 4] = [
        (|| firn::system(|mut graph: Graph| _ = graph.split_block()), "within `insert`"),
        (
            || {
                firn::system(|mut graph: Graph| {
                    _ = graph.insert("r", Point::Before(nodes_of(&graph, Op::ADD)[0]), |_| {})
                })
            },
            "pinned",
        ),
        (
            || {
                firn::system(|mut graph: Graph| {
                    let missing = graph.link(&Unit::from_text("empty", ""), "x");
                    graph.insert("r", Point::StartOf(graph.blocks()[0]), |graph| graph.store(missing, missing));
                })
            },
            "does not define `x`",
        ),
        (
            || {
                firn::system(|mut graph: Graph| {
                    let always = graph.constant(Mode::Bool, 1);
                    graph.clone_region("r", &graph.blocks()[1..2], always);
                })
            },
            "one edge",
        ),
    ];
    for (system, cause) in mistakes {
        let error = compiler(Stage::Simplify, system).compile(&Unit::from_text("unit", SUM)).unwrap_err();
        assert_contains(&error.to_string(), cause);
    }
}

#[test]
fn two_compilers_have_their_own_plugins_and_share_a_store() {
    fn store<const VALUE: u128>(mut graph: Graph) {
        let store = nodes_of(&graph, Op::STORE)[0];
        graph.rewrite_store("set", store, |graph| graph.constant(Mode::I64, VALUE));
    }
    let with = |system| {
        Compiler::with_plugin(Options::default(), Plugin::new().pass(Stage::Simplify, Pass::new("set", "", system)))
    };
    let compilers =
        [with(|| firn::system(store::<1>)), with(|| firn::system(store::<2>)), Compiler::new(Options::default())]
            .map(Result::unwrap);
    assert_eq!(compilers.each_ref().map(|compiler| result(compiler, SUM, 5)), [1, 2, 10]);
    let (scratch, unit) = (Scratch::with(&[]), Unit::from_text("unit", SUM));
    let store = Store::open_or_create(scratch.path(".firn")).unwrap();
    for compiler in &compilers {
        assert!(compiler.compile_into(&unit, &store, "run").unwrap() == compiler.compile(&unit).unwrap());
    }
}

#[test]
fn a_pass_runs_once_and_again_only_if_a_callee_that_it_read_has_changed() {
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    fn read_callees(graph: Graph) {
        if graph.function_name() == "f" {
            assert_eq!(graph.callee(nodes_of(&graph, Op::CALL)[0]).unwrap().view().name(), "g");
            RUNS.fetch_add(1, Relaxed);
        }
    }
    let plugin = Plugin::new().pass_after("if-convert", Pass::new("read", "", || firn::system(read_callees)));
    let (compiler, scratch) = (Compiler::with_plugin(Options::default(), plugin).unwrap(), Scratch::with(&[]));
    let store = Store::open_or_create(scratch.path(".firn")).unwrap();
    let runs = |g: u32, h: u32| {
        let source = format!(
            "define i32 @g(i32 %x) noinline {{ %y = mul i32 %x, {g}  ret i32 %y }}
             define internal i32 @f(i32 %x) {{ %y = call i32 @g(i32 %x)  ret i32 %y }}
             @kept = global ptr @f
             define i32 @h() {{ ret i32 {h} }}"
        );
        compiler.compile_into(&Unit::from_llvm("unit", source), &store, "run").unwrap();
        RUNS.load(Relaxed)
    };
    assert_eq!([runs(3, 1), runs(3, 2), runs(7, 2)], [1, 1, 2]);
}
