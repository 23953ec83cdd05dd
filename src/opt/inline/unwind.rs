//! Leads the exceptions of a copied function to the Try of the call that it replaces.

use hashbrown::HashMap;
use smallvec::smallvec;

use super::splice::Exit;
use crate::ir::{Attr, Detail, Graph, Mode, NewNode, NodeId, Op};

/// The ways in which an exception leaves `nodes`. Each of the `throwing` calls has no Try yet, and ends its block.
pub fn exits(graph: &mut Graph, outer: NodeId, nodes: &[NodeId], throwing: &[NodeId]) -> Vec<Exit> {
    let mut exits: Vec<Exit> = throwing.iter().map(|&call| catch(graph, outer, call)).collect();
    let mut selectors = HashMap::new();
    for &node in nodes {
        match graph.op(node) {
            Op::TRY => widen(graph, node, outer),
            Op::RESUME => {
                let (memory, exception) = (graph.input(node, 0), graph.operand(node, 0));
                let values = smallvec![exception, selector(graph, exception, &mut selectors)];
                graph.move_to(node);
                exits.push(Exit { edge: graph.jump(memory), memory, values, throws: true });
            }
            _ => {}
        }
    }
    exits
}

/// Puts a call under a Try like the outer one.
fn catch(graph: &mut Graph, outer: NodeId, call: NodeId) -> Exit {
    let jump = graph.terminator(graph.block(call));
    let memory = graph.input(jump, 0);
    graph.move_to(call);
    let fork = graph.create(graph.describe(outer, &[memory, call]));
    let [normal, edge] = [0, 1].map(|number| graph.new_proj(fork, number, Mode::Control));
    graph.replace(jump, normal);
    let values = smallvec![graph.new_proj(fork, 2, Mode::Ptr), graph.new_proj(fork, 3, Mode::I32)];
    // A landing pad is entered by exceptions alone.
    graph.cursor.block = graph.new_block(&[edge]);
    Exit { edge: graph.create(NewNode::new(Op::JMP, Mode::Control, &[memory])), memory, values, throws: true }
}

/// Adds the outer Try's clauses to the inner one's, since the unwinder consults only one landing pad per frame.
fn widen(graph: &mut Graph, inner: NodeId, outer: NodeId) {
    let (Some(Detail::Handler(handler)), Some(Detail::Handler(outer))) =
        (graph.detail_of(inner), graph.detail_of(outer))
    else {
        return;
    };
    let mut handler = handler.clone();
    handler.cleanup |= outer.cleanup;
    for clause in &outer.clauses {
        if !handler.clauses.contains(clause) {
            handler.clauses.push(clause.clone());
        }
    }
    let detail = graph.intern(Detail::Handler(handler));
    graph.set_attr(inner, Attr::detail(detail));
}

/// The selector that goes with an exception: the same phis, of the Try's next result.
fn selector(graph: &mut Graph, exception: NodeId, known: &mut HashMap<NodeId, NodeId>) -> NodeId {
    let mut unfilled = Vec::new();
    let mut twin = |graph: &mut Graph, exception: NodeId, unfilled: &mut Vec<_>| {
        *known.entry(exception).or_insert_with(|| match graph.op(exception) {
            Op::PHI => {
                let phi = graph.phi(graph.block(exception), Mode::I32, &[]);
                unfilled.push((exception, phi));
                phi
            }
            Op::PROJ => graph.proj(graph.producer(exception), 3, Mode::I32),
            _ => graph.undef(Mode::I32),
        })
    };
    let selector = twin(graph, exception, &mut unfilled);
    while let Some((exceptions, selectors)) = unfilled.pop() {
        for input in graph.input_list(exceptions) {
            let input = twin(graph, input, &mut unfilled);
            graph.push_input(selectors, input);
        }
    }
    selector
}
