//! Adding to counters. A locked addition is many times as slow as a plain one, and most programs have one thread.

use bevy_ecs::system::Res;
use firn_schema::CounterUpdate;

use super::Profiler;
use crate::{
    editor::{Editor, Point},
    ir::{Access, Expectation, Mode, NewNode, NodeId, Occasion, Op, Ordering, Pass, Relation, Update, system},
};

/// It waits for `lower`, so that the optimizer sees one node for each counter and no more blocks than the source has.
pub const LOWER_COUNTERS: Pass =
    Pass::new("lower-counters", "Adds to a profile's counters without a lock while there is one thread", || {
        system(lower)
    })
    .only_when(Occasion::GeneratingProfile)
    .only_if(|graph| graph.may_contain(Op::ATOMIC));

/// How the name of each function's counters begins.
pub const COUNTERS: &str = "firn.counters";

pub fn add_plainly(editor: &mut Editor, counter: NodeId, amount: NodeId) {
    let old = editor.load(counter, Mode::I64);
    let new = editor.binary(Op::ADD, old, amount);
    editor.store(counter, new);
}

pub fn add_atomically(editor: &mut Editor, counter: NodeId, amount: NodeId) {
    let attr = Access { ordering: Ordering::Relaxed, ..Access::aligned(8) }.with_bits(Update::Add as u64);
    editor.append(|graph, memory| {
        graph.create(NewNode::new(Op::ATOMIC, Mode::Tuple, &[memory, counter, amount]).attr(attr))
    });
}

fn lower(mut editor: Editor, profiler: Res<Profiler>) {
    if !matches!(*profiler, Profiler::Generate { update: CounterUpdate::Adaptive, .. }) {
        return;
    }
    let graph = &editor.graph;
    let is_counter =
        |address| graph.symbol_address(address).is_some_and(|(it, _)| graph.symbol_name(it).starts_with(COUNTERS));
    let additions =
        editor.nodes().into_iter().filter(|&node| graph.op(node) == Op::ATOMIC && is_counter(graph.operand(node, 0)));
    for addition in Vec::from_iter(additions).into_iter().rev() {
        let [counter, amount] = [0, 1].map(|operand| editor.graph.operand(addition, operand));
        editor.instrument(Point::Before(addition), |editor| {
            let flag = editor.function("__libc_single_threaded");
            let (flag, zero) = (editor.load(flag, Mode::I8), editor.constant(Mode::I8, 0));
            let is_alone = editor.graph.compare(Relation::NOT_EQUAL, flag, zero);
            let (plainly, atomically) = (
                |it: &mut Editor| add_plainly(it, counter, amount),
                |it: &mut Editor| add_atomically(it, counter, amount),
            );
            editor.branch(is_alone, Expectation::True, plainly, atomically);
        });
        editor.remove_effect(addition, &[]);
    }
}
