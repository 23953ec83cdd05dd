//! The `firn` command with ten wrong rewrites, for `fuzz` and `prove` to find.
//!
//! ```sh
//! cargo run --release --example planted_faults -- fuzz --seconds 60
//! cargo run --release --example planted_faults -- prove
//! ```

use firn::{Conversion, Graph, Node, Op, Pass, Plugin, Relation, Stage};

const VALUES: Pass = Pass::new("wrong-values", "Gets integer identities wrong", || firn::system(wrong_values));
const EFFECTS: Pass = Pass::new("wrong-effects", "Gets memory and branches wrong", || firn::system(wrong_effects));

fn wrong_values(mut graph: Graph) {
    graph.nodes().into_iter().for_each(|node| _ = wrong_value(&mut graph, node));
}

fn wrong_value(graph: &mut Graph, node: Node) -> Option<bool> {
    let [left, right] = <[Node; 2]>::try_from(graph.operands(node)).ok().filter(|it| graph.mode(it[0]).is_integer())?;
    let (mode, constant) = (graph.mode(node), graph.constant_bits(right));
    Some(match graph.op(node) {
        Op::SUB => {
            let [x, y] = graph.operands_of(left, Op::OR).filter(|&it| graph.operands_of(right, Op::AND) == Some(it))?;
            graph.rewrite("or-minus-and", node, |graph| graph.binary(Op::ADD, x, y))
        }
        Op::SHR => {
            let [x, count] = graph.operands_of(left, Op::SHL)?;
            constant.is_some() && graph.constant_bits(count) == constant && graph.rewrite("shift-back", node, |_| x)
        }
        Op::DIV if constant == Some(2) => graph.rewrite("halve", node, |graph| {
            let one = graph.constant(mode, 1);
            graph.binary(Op::SAR, left, one)
        }),
        Op::AND => {
            let [x, y] = graph.operands_of(left, Op::XOR)?;
            y == right && graph.rewrite("mask-of-xor", node, |graph| graph.binary(Op::AND, x, y))
        }
        Op::SAR if graph.conversion(left) == Some(Conversion::SignExtend) => {
            graph.rewrite("shift-of-extension", node, |graph| graph.binary(Op::SHR, left, right))
        }
        Op::CMP if graph.relation(node) == Some(Relation::Less) && constant == Some(0) => {
            let [x, y] = graph.operands_of(left, Op::SUB)?;
            graph.rewrite("sign-of-difference", node, |graph| graph.compare(Relation::Less, x, y))
        }
        _ => false,
    })
}

fn wrong_effects(mut graph: Graph) {
    graph.nodes().into_iter().for_each(|node| _ = wrong_effect(&mut graph, node));
}

fn wrong_effect(graph: &mut Graph, node: Node) -> Option<bool> {
    if let Some([condition]) = graph.operands_of(node, Op::COND) {
        let [_, bound] = graph.operands_of(condition, Op::CMP)?;
        let is_zero = graph.relation(condition) == Some(Relation::Less) && graph.constant_bits(bound) == Some(0);
        return Some(is_zero && graph.decide("never-negative", node, false));
    }
    let is_store = |it: &Node| graph.op(*it) == Op::STORE && graph.is_plain_access(*it);
    let earlier = graph.previous_effect(node).filter(is_store).filter(|_| graph.is_plain_access(node))?;
    let ([place, stored], operands) = (graph.operands_of(earlier, Op::STORE)?, graph.operands(node));
    Some(match (graph.op(node), &operands[..]) {
        (Op::LOAD, &[address]) if address != place && graph.mode(node) == graph.mode(stored) => {
            graph.rewrite("forward-any-store", node, |_| stored)
        }
        (Op::STORE, &[_, value]) if graph.mode(value) == graph.mode(stored) => {
            graph.remove_store("overwritten", earlier)
        }
        (Op::STORE, &[_, value]) if graph.op(value) == Op::XOR => {
            graph.rewrite_store("store-one-operand", node, |graph| graph.operands(value)[0])
        }
        _ => false,
    })
}

fn main() -> firn::Result<std::process::ExitCode> {
    Plugin::new().pass(Stage::Simplify, VALUES).pass(Stage::Optimize, EFFECTS).install()?;
    Ok(firn::main())
}
