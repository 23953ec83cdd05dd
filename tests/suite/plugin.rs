//! Installed plugins: stored components, removed ops, and passes that edit branches and memory.

use std::{
    process::Command,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use firn::{
    Compiler, ErrorKind, Event, Events, Graph, Graphs, Mode, Node, NodeData, Op, OpDefinition, Options, Pass, Plugin,
    Stage, State, Store, StoredComponent, Unit,
    bevy_ecs::{self, component::Component},
};

use crate::support::{Scratch, assert_contains, describe, text};

/// A process has one plugin, so the running test starts again in a process of its own, where this gives true.
fn installed(plugin: Plugin) -> bool {
    const ALONE: &str = "FIRN_TEST_ALONE";
    if std::env::var_os(ALONE).is_some() {
        plugin.install().unwrap();
        return true;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output = command.args(["--exact", std::thread::current().name().unwrap()]).env(ALONE, "1").output().unwrap();
    assert!(output.status.success() && text(&output.stdout).contains("1 passed"), "{}", describe(&output));
    false
}

fn without(passes: &[&str]) -> Compiler {
    let mut options = Options::default();
    options.disabled.extend(passes.iter().map(|&name| name.into()));
    Compiler::new(options).unwrap()
}

fn nodes_of(graph: &Graph, op: Op) -> Vec<Node> {
    graph.nodes().into_iter().filter(|&node| graph.op(node) == op).collect()
}

/// What `f` gives for each argument after `lower`.
fn results<const N: usize>(compiler: &Compiler, unit: &Unit, arguments: [u128; N]) -> [u128; N] {
    let graphs = compiler.graphs(unit, Stage::Lower).unwrap();
    arguments.map(|argument| graphs.interpret("f", &[argument]).unwrap().results[0].unwrap())
}

fn count(graphs: &Graphs, op: Op) -> usize {
    graphs.functions().flat_map(|function| function.nodes()).filter(|node| node.op() == op).count()
}

#[derive(Component, Default)]
struct Tag<const DEFAULT: u64 = 0>(u64);

impl<const DEFAULT: u64> StoredComponent for Tag<DEFAULT> {
    const NAME: &'static str = "tag";

    fn to_bits(&self) -> u64 {
        self.0 ^ DEFAULT
    }

    fn from_bits(bits: u64) -> Self {
        Tag(bits ^ DEFAULT)
    }
}

/// Tags in `simplify` decide the program in `optimize`, so one that is lost or misplaced changes the result.
#[test]
fn a_stored_component_crosses_stages_inlining_and_the_store() {
    static TAGGED: AtomicUsize = AtomicUsize::new(0);
    fn tag(graph: Graph, mut tags: NodeData<Tag>) {
        TAGGED.fetch_add(1, Relaxed);
        nodes_of(&graph, Op::MUL).into_iter().for_each(|node| tags.of(node).0 = 7);
    }
    fn add_tags(mut graph: Graph, mut tags: NodeData<Tag>) {
        // Only `f` has a Xor, and it has its products from the inliner.
        for xor in nodes_of(&graph, Op::XOR) {
            let sum = graph.nodes().into_iter().map(|node| tags.of(node).0).sum::<u64>();
            graph.rewrite("add-tags", xor, |graph| graph.constant(Mode::I64, sum.into()));
        }
    }
    let plugin = Plugin::new()
        .stored_component::<Tag>()
        .pass(Stage::Simplify, Pass::new("tag", "", || firn::system(tag)))
        .pass_before("library", Pass::new("add-tags", "", || firn::system(add_tags)));
    if !installed(plugin) {
        return;
    }
    let source = "define i64 @square(i64 %x) { %y = mul i64 %x, %x  ret i64 %y }
                  define i64 @f(i64 %x) { %a = call i64 @square(i64 %x)  %b = call i64 @square(i64 %a)
                                          %c = xor i64 %b, %x  ret i64 %c }";
    let (scratch, unit) = (Scratch::with(&[("unit.ll", source)]), Unit::from_llvm("unit", source));
    assert_eq!(results(&without(&[]), &unit, [3]), [14]);

    let (store, fresh) = (Store::open_or_create(scratch.path(".firn")).unwrap(), without(&[]).compile(&unit).unwrap());
    assert_ne!(without(&["add-tags"]).compile_into(&unit, &store, "early").unwrap(), fresh);
    let tagged = TAGGED.load(Relaxed);
    assert_eq!(without(&[]).compile_into(&unit, &store, "resumed").unwrap(), fresh);
    assert_eq!(TAGGED.load(Relaxed), tagged, "`simplify` is reused");
    for (stage, expected) in [(Stage::Import, 0), (Stage::Simplify, 1), (Stage::Optimize, 3), (Stage::Lower, 3)] {
        let graphs = store.graphs("early", "unit.ll", stage).unwrap().unwrap();
        let nodes = graphs.functions().flat_map(|function| function.nodes());
        let tags = Vec::from_iter(nodes.map(|node| (node.op(), node.stored_bits("tag"))).filter(|tag| tag.1 != 0));
        assert_eq!(tags, vec![(Op::MUL, 7); expected], "{stage:?}");
    }
    drop(store);

    // The plain compiler reads such a run, sees no difference in its tags, and can finish it.
    assert_contains(&scratch.run("firn store verify; firn show early@simplify --function square"), "Mul");
    scratch.run("firn batch unit.ll --run stock --out stock; firn diff early stock");
    scratch.run("firn batch --from early@simplify --run finished --out finished; cmp stock/unit.o finished/unit.o");
}

#[test]
fn a_component_that_is_not_stored_leaves_nothing_behind() {
    #[derive(Component, Default)]
    struct Seen(bool);
    static CHECKED: AtomicUsize = AtomicUsize::new(0);
    fn see(graph: Graph, mut seen: NodeData<Seen>) {
        for node in graph.nodes() {
            assert!(!std::mem::replace(&mut seen.of(node).0, true));
        }
    }
    fn listen(mut events: Events, mut seen: NodeData<Seen>) {
        let events = events.read();
        if events.iter().any(|event| matches!(event, Event::NewGraph { .. })) {
            for event in events {
                let Event::NewNode { node, .. } = event else { continue };
                assert!(!seen.of(node).0);
                CHECKED.fetch_add(1, Relaxed);
            }
        }
    }
    let plugin = Plugin::new()
        .hook(|| firn::system(listen))
        .component::<Seen>()
        .pass(Stage::Simplify, Pass::new("see", "", || firn::system(see)))
        .pass(Stage::Optimize, Pass::new("see-again", "", || firn::system(see)));
    if installed(plugin) {
        // The second function outgrows the pool of entities.
        let function = |(name, length): (usize, usize)| {
            let steps = String::from_iter((0..length).map(|n| format!("%v{} = mul i64 %v{n}, %v0\n", n + 1)));
            format!("define i64 @f{name}(i64 %v0) {{ {steps} ret i64 %v{length} }}\n")
        };
        let source = String::from_iter([5, 700, 9, 700].into_iter().enumerate().map(function));
        without(&[]).compile(&Unit::from_llvm("unit", source)).unwrap();
        assert!(CHECKED.load(Relaxed) > 2800);
    }
}

const GONE: Op = Op::custom(0);
const SAME: Op = Op::custom(1);

fn unary(op: Op, name: &'static str) -> OpDefinition {
    OpDefinition::new(op, name, 1, |graph, node| graph.operands(node)[0])
}

/// A unit whose function returns one node.
fn using(node: &str) -> Unit {
    Unit::from_text("unit", format!("function @f(%0: i64) -> i64 {{\nb0:\n  %1: i64 = {node}\n  Return %1\n}}\n"))
}

#[test]
fn a_removed_op_is_refused_and_may_be_defined_again() {
    fn build_gone(mut graph: Graph) {
        for node in nodes_of(&graph, Op::MUL) {
            graph.rewrite("gone", node, |graph| graph.build(GONE, Mode::I64, &graph.operands(node)[..1]));
        }
    }
    let plugin = Plugin::new()
        .op(unary(GONE, "Gone"))
        .op(OpDefinition::new(SAME, "Same", 1, |graph, _| graph.constant(Mode::I64, 0)))
        .pass(Stage::Simplify, Pass::new("build-gone", "", || firn::system(build_gone)))
        .without_op("Gone")
        .without_op("Same")
        .op(unary(SAME, "Same"));
    if installed(plugin) {
        assert_eq!(results(&without(&[]), &using("Same %0"), [5]), [5]);
        assert_contains(&without(&[]).compile(&using("Gone %0")).unwrap_err().to_string(), "Gone");
        assert_contains(&without(&[]).compile(&using("Mul %0, %0")).unwrap_err().to_string(), "is not registered");
    }
}

#[test]
fn the_plain_compiler_shows_and_tells_apart_ops_that_it_cannot_compile() {
    if !installed(Plugin::new().op(unary(Op::custom(0), "One")).op(unary(Op::custom(1), "Other"))) {
        return;
    }
    let scratch = Scratch::with(&[]);
    let store = Store::open_or_create(scratch.path(".firn")).unwrap();
    for op in ["One", "Other"] {
        without(&[]).compile_into(&using(&format!("{op} %0")), &store, op).unwrap();
    }
    drop(store);
    for selection in ["--function f", "--unit unit.firn"] {
        assert_contains(&scratch.run(&format!("firn show Other {selection}")), "%1: i64 = Other %0");
    }
    let difference = scratch.run("firn diff One Other --function f || test $? = 1");
    assert_contains(&difference, "-  %1: i64 = One %0\n+  %1: i64 = Other %0\n");
    assert_contains(&scratch.fail(1, "firn batch --from One@optimize --run orphan"), "op `One` belongs to a plugin");
}

#[test]
fn mistakes_with_components_and_removals_are_named() {
    let plugins = [
        (Plugin::new().stored_component::<Tag<1>>(), "default as 0"),
        (Plugin::new().stored_component::<Tag>().stored_component::<Tag<1>>(), "name of another"),
        (Plugin::new().without_op("Add"), "no op `Add`"),
        (Plugin::new().op(unary(GONE, "Gone")).without_op("Gone").op(unary(GONE, "Heir")), "the removed `Gone`"),
    ];
    for (plugin, words) in plugins {
        let error = plugin.install().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Usage);
        assert_contains(&error.to_string(), words);
    }
}

const BRANCHING: &str = "
    @cell = global i64 1
    @port = global i64 0
    define i64 @f(i64 %x) {
      %small = icmp ult i64 %x, 10
      br i1 %small, label %write, label %read
    write:
      store i64 %x, ptr @cell
      store volatile i64 5, ptr @port
      br label %read
    read:
      %y = load i64, ptr @cell
      ret i64 %y
    }";

fn plain_stores(graph: &Graph) -> Vec<Node> {
    nodes_of(graph, Op::STORE).into_iter().filter(|&node| graph.is_plain_access(node)).collect()
}

/// A plugin with these passes in `simplify`, and a compiler for each that runs it alone.
macro_rules! one_at_a_time {
    ($($name:literal => $edit:expr,)*) => {{
        let mut plugin = Plugin::new();
        $(
            let system = || firn::system(|mut graph: Graph| ($edit as fn(&mut Graph))(&mut graph));
            plugin = plugin.pass(Stage::Simplify, Pass::new($name, "", system).preserves(State::CONTROL_FLOW));
        )*
        (plugin, |name: &str| without(&Vec::from_iter([$($name),*].into_iter().filter(|&other| other != name))))
    }};
}

#[test]
fn a_pass_decides_branches_and_edits_memory() {
    let (plugin, only) = one_at_a_time! {
        "to-the-store" => |graph| {
            let (branch, store) = (nodes_of(graph, Op::COND)[0], plain_stores(graph)[0]);
            let [if_true, _] = graph.targets(branch).unwrap();
            assert!(graph.decide("always", branch, graph.block(store) == Some(if_true)));
        },
        "no-store" => |graph| assert!(graph.remove_store("never", plain_stores(graph)[0])),
        "other-store" => |graph| {
            assert!(graph.rewrite_store("nine", plain_stores(graph)[0], |graph| graph.constant(Mode::I64, 9)));
        },
        "no-load" => |graph| {
            let load = nodes_of(graph, Op::LOAD)[0];
            assert_eq!(graph.previous_effect(load).map(|effect| graph.op(effect)), Some(Op::PHI));
            assert!(graph.rewrite("four", load, |graph| graph.constant(Mode::I64, 4)));
        },
    };
    if installed(plugin) {
        let unit = Unit::from_llvm("unit", BRANCHING);
        let expected = [
            ("", [3, 1]),
            ("to-the-store", [3, 20]),
            ("no-store", [1, 1]),
            ("other-store", [9, 1]),
            ("no-load", [4, 4]),
        ];
        expected
            .into_iter()
            .for_each(|(pass, values)| assert_eq!(results(&only(pass), &unit, [3, 20]), values, "{pass}"));
        assert_eq!(count(&only("to-the-store").graphs(&unit, Stage::Simplify).unwrap(), Op::COND), 0);
        assert_eq!(count(&only("no-store").graphs(&unit, Stage::Simplify).unwrap(), Op::STORE), 1);
    }
}

#[test]
fn a_node_with_an_exception_edge_stays() {
    let (plugin, only) = one_at_a_time! {
        "no-division" => |graph| {
            assert!(!graph.rewrite("one", nodes_of(graph, Op::UDIV)[0], |graph| graph.constant(Mode::I64, 1)));
        },
    };
    if installed(plugin) {
        let body = "b0:\n%1: i64 = UDiv 8, %0\nTry %1 -> b1, b2\nb1:\nReturn %1\nb2:\nReturn 99";
        let unit = Unit::from_text("unit", format!("function @f(%0: i64) -> i64 {{\n{body}\n}}\n"));
        assert_eq!(results(&only("no-division"), &unit, [2, 0]), [4, 99]);
    }
}

#[test]
fn the_mistakes_of_a_pass_are_named() {
    let (plugin, only) = one_at_a_time! {
        "no-cond" => |graph| _ = graph.decide("rule", plain_stores(graph)[0], true),
        "twice" => |graph| {
            let branch = nodes_of(graph, Op::COND)[0];
            [true, false].into_iter().for_each(|outcome| _ = graph.decide("rule", branch, outcome));
        },
        "volatile" => |graph| nodes_of(graph, Op::STORE).into_iter().for_each(|it| _ = graph.remove_store("rule", it)),
        "narrow" => |graph| _ = graph.rewrite_store("rule", plain_stores(graph)[0], |it| it.constant(Mode::I8, 0)),
        "too-early" => |graph| _ = graph.rewrite_store("rule", plain_stores(graph)[0], |it| nodes_of(it, Op::LOAD)[0]),
        "circle" => |graph| {
            let load = nodes_of(graph, Op::LOAD)[0];
            graph.rewrite("rule", load, |graph| graph.binary(Op::MUL, load, load));
        },
    };
    if installed(plugin) {
        let complaints = [
            ("no-cond", "in rule `rule`: only a Cond"),
            ("twice", "only a Cond that ends its block"),
            ("volatile", "only a plain Store"),
            ("narrow", "a value of mode i64"),
            ("too-early", "malformed after `too-early`"),
            ("circle", "depends on itself"),
        ];
        for (pass, words) in complaints {
            assert_contains(&only(pass).compile(&Unit::from_llvm("unit", BRANCHING)).unwrap_err().to_string(), words);
        }
    }
}

/// Removes a store that the next writes over, and gives a load the value that was just stored.
fn shorten_chain(mut graph: Graph) {
    for node in graph.nodes() {
        let Some(before) = graph.previous_effect(node).filter(|_| graph.is_plain_access(node)) else { continue };
        let Some([address, value]) = graph.operands_of(before, Op::STORE) else { continue };
        let operands = graph.operands(node);
        let moved = operands.get(1).copied().unwrap_or(node);
        if !graph.is_plain_access(before) || operands[0] != address || graph.mode(moved) != graph.mode(value) {
            continue;
        }
        if graph.op(node) == Op::LOAD {
            graph.rewrite("forward", node, |_| value);
        } else if graph.use_count(before) == 1 {
            graph.remove_store("overwritten", before);
        }
    }
}

proptest::proptest! {
    #![proptest_config(proptest::prelude::ProptestConfig { cases: 16, failure_persistence: None, ..Default::default() })]
    #[test]
    fn a_sound_memory_pass_can_be_written(genes: Vec<u64>) {
        Pass::new("shorten", "", || firn::system(shorten_chain)).requires(State::CONSISTENT_OUT_EDGES).check(&genes)?;
    }
}
