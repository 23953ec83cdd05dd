//! `firn-cc` with a pass that stops a program before it reads or writes outside a global or stack array.
//!
//! ```text
//! cargo run --example bounds_checks -- -O2 examples/sources/sieve.c --set check-bounds.status=3 --stats
//! ```

use std::process::ExitCode;

use firn::{Graph, Mode, Node, Op, Pass, PassOption, Plugin, Point, Relation};

const STATUS: PassOption = PassOption { name: "status", default: 70, summary: "The exit status after a bad access" };

const CHECK_BOUNDS: Pass = Pass::new("check-bounds", "Tests each access to an array", || firn::system(check_bounds))
    .options(&[STATUS])
    .required();

fn check_bounds(mut graph: Graph) {
    for access in graph.nodes().into_iter().rev() {
        let Some((address, mode)) = accessed(&graph, access) else { continue };
        let array = base(&graph, address);
        let Some(size) = graph.variable_size(array).filter(|_| array != address) else { continue };
        graph.insert("check-access", Point::Before(access), |graph| {
            let [start, place] = [array, address].map(|it| graph.convert(firn::Conversion::Bitcast, it, Mode::I64));
            let offset = graph.binary(Op::SUB, place, start);
            // Without sign, a place before the array is far beyond it.
            let end = graph.constant(Mode::I64, (size + 1).saturating_sub(mode.bytes().into()).into());
            let is_outside = graph.compare(Relation::AboveEqual, offset, end);
            graph.if_then(is_outside, |graph| {
                let (exit, status) = (graph.function("exit"), graph.constant(Mode::I32, graph.option(&STATUS) as u128));
                graph.call(exit, &[status], &[]);
                graph.unreachable();
            });
        });
    }
}

/// The address of a Load or Store, and the mode of what it moves.
fn accessed(graph: &Graph, node: Node) -> Option<(Node, Mode)> {
    let store = || graph.operands_of(node, Op::STORE).map(|[address, value]| (address, graph.mode(value)));
    let load = graph.operands_of(node, Op::LOAD).map(|[address]| (address, graph.mode(node)));
    // A load that is in no block cannot fail.
    load.or_else(store).filter(|_| graph.block(node).is_some())
}

/// The pointer that an address was computed from.
fn base(graph: &Graph, mut address: Node) -> Node {
    while matches!(graph.op(address), Op::OFFSET | Op::SEL) {
        address = graph.operands(address)[0];
    }
    address
}

fn main() -> firn::Result<ExitCode> {
    // First of all, before another pass can assume that the accesses are in bounds.
    Plugin::new().pass_before("scalar-replacement", CHECK_BOUNDS).install()?;
    Ok(firn::cc_main())
}
