//! The whole `firn` command with an op, a component, two passes and a hook of one's own.
//!
//! ```text
//! cargo run --example custom_pass -- compile examples/sources/sieve.c --stats
//! cargo run --example custom_pass -- test-passes
//! ```

use std::process::ExitCode;

use firn::{
    Event, Events, Graph, Node, NodeData, Op, OpDefinition, Pass, Plugin, Stage, State,
    bevy_ecs::{self, component::Component},
};

/// `a * b + c`.
const MUL_ADD: Op = Op::custom(0);

/// Whether a node is a product that only one other node needs.
#[derive(Component, Default)]
struct LoneProduct(bool);

const FIND_PRODUCTS: Pass = Pass::new("find-products", "Marks products with one use", || firn::system(find_products))
    .requires(State::CONSISTENT_OUT_EDGES);

const FUSE: Pass =
    Pass::new("fuse", "Turns a product and a sum into MulAdd", || firn::system(fuse)).preserves(State::CONTROL_FLOW);

fn find_products(graph: Graph, mut marks: NodeData<LoneProduct>) {
    for node in graph.nodes().into_iter().filter(|&node| graph.op(node) == Op::MUL) {
        marks.of(node).0 = graph.use_count(node) == 1;
    }
}

fn fuse(mut graph: Graph, mut marks: NodeData<LoneProduct>) {
    for sum in graph.nodes() {
        let Some([left, right]) = graph.operands_of(sum, Op::ADD) else { continue };
        let (product, c) = if marks.of(left).0 { (left, right) } else { (right, left) };
        if let Some([a, b]) = graph.operands_of(product, Op::MUL).filter(|_| marks.of(product).0) {
            graph.rewrite("fuse-mul-add", sum, |graph| graph.build(MUL_ADD, graph.mode(sum), &[a, b, c]));
        }
    }
}

fn lower_mul_add(graph: &mut Graph, node: Node) -> Node {
    let [a, b, c] = graph.operands_of(node, MUL_ADD).expect("a MulAdd has three operands");
    let product = graph.binary(Op::MUL, a, b);
    graph.binary(Op::ADD, product, c)
}

fn report_fusions(mut events: Events) {
    for event in events.read() {
        if let Event::Rewrite { pass: "fuse", rule, .. } = event {
            eprintln!("{rule} in {}", events.function());
        }
    }
}

/// Checks both passes as one on generated programs. In a test, `proptest` would supply and shrink the genes.
fn test_passes() -> firn::Result<ExitCode> {
    let both = || firn::system(bevy_ecs::system::IntoSystem::pipe(find_products, fuse));
    let pass = Pass::new("fuse", "", both).requires(State::CONSISTENT_OUT_EDGES);
    let gene = |index: u64| (index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29).wrapping_mul(index | 1);
    (0..12).try_for_each(|program| pass.check(&Vec::from_iter((60 * program..).take(60).map(gene))))?;
    Ok(ExitCode::SUCCESS)
}

fn main() -> firn::Result<ExitCode> {
    Plugin::new()
        .op(OpDefinition::new(MUL_ADD, "MulAdd", 3, lower_mul_add))
        .component::<LoneProduct>()
        .pass(Stage::Optimize, FIND_PRODUCTS)
        .pass(Stage::Optimize, FUSE)
        .hook(|| firn::system(report_fusions))
        .install()?;
    if std::env::args().nth(1).is_some_and(|command| command == "test-passes") {
        test_passes()
    } else {
        Ok(firn::main())
    }
}
