//! Tidies up after assignment: needless phis, dead copies and reloads, and reloads that their user can absorb.

use bevy_ecs::system::Res;
use smallvec::SmallVec;

use super::is_optimizing;
use crate::{
    ir::{
        Attr, Cfg, Graph, GraphView, Index, Masking, Mode, NewNode, NodeId, Op, OpFlags, Pass, Reason, RewriteKind,
        Rounding, Schedule, State, system,
    },
    x86::{
        demands::{commutes, form, has_effect, is_tied, results, variant},
        encodings::Encoding,
        form::{Base, Form, Shape, Variant},
        ops::{self, Row, Traits},
        registers::Class,
    },
};

pub const CLEAN_UP: Pass =
    Pass::new("clean-up-allocation", "Removes needless copies and folds reloads into their users", || system(clean_up))
        .required()
        .requires(State::CONSISTENT_DOMINANCE)
        .only_if(is_optimizing);

const UNSPLIT: Reason = Reason::new("unsplit-range", RewriteKind::Backend);
const FOLD_RELOAD: Reason = Reason::new("fold-reload", RewriteKind::Backend);

fn clean_up(mut graph: Graph, cfg: Res<Cfg>) {
    let mut schedule = graph.take_schedule();
    remove_trivial_phis(&mut graph, &schedule);
    let mut use_counts = count_live_uses(&graph, &schedule);
    let (mut live_phis, mut old) = (Vec::new(), Vec::new());
    for &block in &schedule.blocks {
        live_phis.extend(graph.phis(block).filter(|&phi| use_counts[phi.index()] > 0));
        let nodes = &mut schedule.nodes[block];
        if graph.may_contain(Op::RELOAD) {
            nodes.iter().for_each(|&node| fold_reload(&mut graph, node, &mut use_counts));
        }
        old.append(nodes);
        for node in old.drain(..).filter(|&node| use_counts[node.index()] > 0) {
            nodes.push(node);
            if graph.mode(node) != Mode::Tuple || graph.has(node, OpFlags::CFOPCODE) {
                continue;
            }
            let unused: SmallVec<[NodeId; 4]> = results(&graph, node)
                .into_iter()
                .filter(|&result| result != node && use_counts[result.index()] == 0)
                .collect();
            if graph.op(node) == Op::PERM {
                shrink_perm(&mut graph, node, &unused);
            } else if !unused.is_empty() {
                // The Keep shows that these registers are written.
                graph.move_to(node);
                nodes.push(graph.create(NewNode::new(Op::KEEP, Mode::None, &unused)));
            }
        }
    }
    graph.drop_dead_phis(&cfg, &live_phis);
    graph.set_schedule(schedule);
}

/// A loop header gets a phi for each value in a register, before it is known whether the loop moves that value.
fn remove_trivial_phis(graph: &mut Graph, schedule: &Schedule) {
    let mut phis: Vec<NodeId> = schedule.blocks.iter().flat_map(|&block| graph.phis(block)).collect();
    graph.requires(UNSPLIT);
    for _ in 0..6 {
        let before = phis.len();
        phis.retain(|&phi| {
            let first = graph.inputs(phi).find(|&input| input != phi);
            let only = first.filter(|&first| graph.inputs(phi).all(|input| input == phi || input == first));
            only.inspect(|&only| graph.replace(phi, only)).is_none()
        });
        if phis.len() == before {
            break;
        }
        phis.reverse();
    }
}

/// By node id, how often each is needed by an effect, directly or not. An effect counts itself.
fn count_live_uses(graph: &GraphView, schedule: &Schedule) -> Vec<u32> {
    let mut counts = vec![0; graph.id_count()];
    let mut stack = Vec::new();
    let count = |node: NodeId, counts: &mut [u32], stack: &mut Vec<NodeId>| {
        counts[node.index()] += 1;
        if counts[node.index()] == 1 {
            stack.push(node);
        }
    };
    for &block in &schedule.blocks {
        let effects = schedule.nodes[block].iter().filter(|&&node| has_effect(graph, node));
        effects.for_each(|&node| count(node, &mut counts, &mut stack));
    }
    while let Some(node) = stack.pop() {
        let producer = graph.producer(node);
        if graph.op(producer) == Op::PERM {
            counts[producer.index()] += 1;
            count(graph.input(producer, graph.proj_number(node) as usize), &mut counts, &mut stack);
        } else {
            graph.inputs(node).for_each(|input| count(input, &mut counts, &mut stack));
        }
    }
    counts
}

fn shrink_perm(graph: &mut Graph, perm: NodeId, unused: &[NodeId]) {
    if unused.is_empty() {
        return;
    }
    let projs = results(graph, perm);
    graph.retain_inputs(perm, |position| !unused.contains(&projs[position]));
    for (number, &proj) in (0..).zip(projs.iter().filter(|proj| !unused.contains(proj))) {
        graph.set_attr(proj, Attr::bits(number));
    }
    unused.iter().for_each(|&proj| graph.replace(proj, perm));
}

/// Whether an instruction's last input is the source that may be in memory.
fn reads_last_from_memory(variant: Variant) -> bool {
    let is_last =
        |it: &Encoding| it.memory.is_some_and(|slot| slot + 1 == it.slots.len()) && it.implicit_inputs.is_empty();
    (variant.masking, variant.rounding) == (Masking::None, Rounding::Current)
        && Encoding::of(variant.code).is_some_and(is_last)
}

/// Lets an instruction read a slot itself if it is the only one to use what was reloaded from there.
fn fold_reload(graph: &mut Graph, node: NodeId, use_counts: &mut [u32]) {
    let op = graph.op(node);
    if !(Row::of(op).has(Traits::FOLDS) || op == ops::INSTRUCTION)
        || use_counts[node.index()] == 0
        || graph.inputs(node).all(|input| graph.op(input) != Op::RELOAD)
    {
        return;
    }
    let (old, inputs) = (form(graph, node), graph.input_list(node));
    let variant = variant(graph, node);
    let is_foldable = |value: NodeId| {
        let bytes = graph.mode(value).bytes();
        // Legacy instructions want a vector in memory aligned, which a slot need not be.
        let is_readable =
            || variant.map_or(bytes < 16, |it| Encoding::of(it.code).is_some_and(|it| it.may_read(bytes, 8)));
        graph.op(value) == Op::RELOAD
            && use_counts[value.index()] == 1
            && graph.block(value) == graph.block(node)
            && is_readable()
    };
    let (shape, reload, other) = match (old.shape, &inputs[..]) {
        _ if variant.is_some_and(|variant| !reads_last_from_memory(variant)) => return,
        (Shape::Registers, &[first, last])
            if is_foldable(first)
                && !is_foldable(last)
                && commutes(graph, node)
                && Class::of(graph.mode(node)) == Class::Sse
                && !is_tied(graph, node) =>
        {
            (Shape::Memory, first, Some(last))
        }
        (Shape::Registers, &[_, _, last]) if variant.is_some() && is_foldable(last) => (Shape::Memory, last, None),
        (Shape::Registers, &[only]) if is_foldable(only) => (Shape::Memory, only, None),
        (Shape::Registers, &[first, last])
            if is_foldable(last) && (op != ops::ADD || graph.register(first) == graph.register(node)) =>
        {
            (Shape::Memory, last, Some(first))
        }
        (Shape::Registers, &[first, last]) if op == ops::CMP && is_foldable(first) => {
            (Shape::ToMemory, first, Some(last))
        }
        (Shape::Immediate, &[only]) if op == ops::CMP && is_foldable(only) => (Shape::ImmediateToMemory, only, None),
        _ => return,
    };
    if graph.allows(FOLD_RELOAD) {
        other.into_iter().for_each(|other| graph.set_input(node, 0, other));
        graph.set_input(node, inputs.len() - 1, graph.input(reload, 0));
        graph.set_attr(node, Form { shape, base: Base::Frame, ..old }.into());
        use_counts[reload.index()] = 0;
    }
}
