//! Leaves a profile's counts in the graph: as the chances of branches and cases, cold calls, and the function's heat.
//! An indirect call that nearly always goes to one function of the unit tests for it, so that it can be inlined.

use bevy_ecs::system::Res;
use firn_schema::{Case, CodegenFlags, Heat};

use super::{
    Profile, Profiler,
    flow::{FlowGraph, block_counts, calls_in},
    instrument::{NORMAL_FORM, is_profiled},
};
use crate::{
    editor::Editor,
    ir::{
        Attr, Attributes, Cfg, Chance, Detail, Expectation, Graph, Index, Mode, NewNode, NodeId, Occasion, Op, Pass,
        Reason, Relation, RewriteKind, Slot, SymbolKind, system,
    },
};

pub const ANNOTATE: Pass =
    Pass::new("annotate", "Gives branches the chances that a profile has seen", || system(annotate))
        .only_when(Occasion::UsingProfile)
        .requires(NORMAL_FORM)
        .only_if(is_profiled);

const WEIGH: Reason = Reason::new("weigh-branches", RewriteKind::Normalize);
const PROMOTE: Reason = Reason::new("promote-indirect-call", RewriteKind::Inline);

/// The share of a call's runs that one target must have, in hundredths.
const DOMINANT_SHARE: u64 = 75;

fn annotate(mut editor: Editor, cfg: Res<Cfg>, profiler: Res<Profiler>) {
    let Profiler::Use(profile) = &*profiler else { return };
    let graph = &mut editor.graph;
    let flow = FlowGraph::of(graph, &cfg);
    let Some(versions) = profile.functions.get(&flow.name) else { return };
    graph.requires(WEIGH);
    let fits = |counts: &super::Counts| {
        (counts.edges.len(), counts.targets.len()) == (flow.edges.len(), flow.indirect_calls.len())
    };
    let Some((_, counts)) = versions.iter().find(|(shape, counts)| *shape == flow.shape && fits(counts)) else {
        graph.header_mut().codegen |= CodegenFlags::STALE_PROFILE;
        return;
    };
    let blocks = block_counts(flow.outside, &flow.edges, &counts.edges);
    // A child process goes on in functions that only its parent has entered.
    let calls = blocks[0].max(blocks.iter().any(|&count| count > 0).into());
    graph.header_mut().heat = Some(Heat { calls, hot_count: profile.hot_count });
    if calls == 0 {
        graph.header_mut().attributes |= Attributes::OPTIMIZE_SIZE;
        return;
    }
    let mut taken =
        flow.edges.iter().zip(&counts.edges).skip(1).filter(|(edge, _)| edge.to != flow.outside).map(|it| *it.1);
    for index in cfg.indices() {
        weigh_edges(graph, cfg.block(index), &Vec::from_iter(taken.by_ref().take(cfg.successors(index).len())));
        if blocks[index.index()] == 0 {
            for call in Vec::from_iter(calls_in(graph, cfg.block(index))) {
                graph.set_attr(
                    call,
                    Attr { extra: graph.attr(call).extra | Attributes::COLD.bits(), ..graph.attr(call) },
                );
            }
        }
    }
    let runs = Vec::from_iter(flow.indirect_calls.iter().map(|&call| blocks[cfg.index(graph.block(call)).index()]));
    for ((&call, buckets), runs) in flow.indirect_calls.iter().zip(&counts.targets).zip(runs) {
        if let Some(target) = dominant_target(&editor.graph, profile, buckets, runs) {
            editor.replace_call_for(PROMOTE, call, |editor| call_directly_if(editor, call, target));
        }
    }
}

/// `counts` are those of the block's edges, in order.
fn weigh_edges(graph: &mut Graph, block: NodeId, counts: &[u64]) {
    let (fork, edges) = (graph.terminator(block), graph.out_edges(block));
    let total = counts.iter().fold(0u64, |total, &count| total.saturating_add(count));
    let numbers = || Vec::from_iter(edges.iter().map(|&edge| graph.proj_number(edge)));
    let mut cases = match (graph.op(fork), counts) {
        (_, _) if total == 0 => return,
        (Op::COND, &[if_false, _]) => return graph.set_chance_of(edges[0], Chance::of(if_false, total)),
        (Op::SWITCH, _) => graph.cases(fork).to_vec(),
        (Op::IJMP, _) => {
            let case = |label: u32| Case { low: label.into(), high: label.into(), successor: label, chance: 0 };
            numbers().into_iter().filter(|&label| label != 0).map(case).collect()
        }
        _ => return,
    };
    let (numbers, mut sharers) = (numbers(), vec![0; edges.len()]);
    let position = |case: &Case| numbers.binary_search(&case.successor).ok();
    cases.iter().filter_map(position).for_each(|at| sharers[at] += 1);
    for case in &mut cases {
        let chance = position(case).and_then(|at| Chance::of(counts[at] / sharers[at], total));
        case.chance = chance.map_or(1, Chance::millionths);
    }
    let detail = graph.intern(Detail::Cases(cases));
    graph.set_attr(fork, Attr::detail(detail));
}

/// The function of this unit that a hot call nearly always goes to.
fn dominant_target(graph: &Graph, profile: &Profile, buckets: &[[u64; 2]], runs: u64) -> Option<Slot> {
    let &[count, keys] = buckets.iter().max().filter(|_| runs >= profile.hot_count)?;
    (count > runs / 100 * DOMINANT_SHARE && keys % count == 0).then_some(())?;
    let target = graph.symbol_named(profile.names.get(&u32::try_from(keys / count).ok()?)?)?;
    let facts = graph.symbol(target);
    (matches!(facts.kind, SymbolKind::Function(_)) && facts.defined && !facts.interposable).then_some(target)
}

fn call_directly_if(editor: &mut Editor, call: NodeId, target: Slot) -> Vec<NodeId> {
    let (callee, direct) = (editor.graph.operand(call, 0), editor.graph.address(target, 0));
    let modes = Vec::from_iter(editor.graph.signature_of(call).results.iter().map(|result| result.mode));
    let results = Vec::from_iter(modes.iter().map(|&mode| editor.variable(mode)));
    let call_to = |editor: &mut Editor, callee| {
        let copy = editor.append(|graph, memory| {
            let mut inputs = graph.input_list(call);
            inputs[..2].copy_from_slice(&[memory, callee]);
            graph.create(NewNode::new(Op::CALL, Mode::Tuple, &inputs).attr(graph.attr(call)))
        });
        for ((&variable, &mode), number) in results.iter().zip(&modes).zip(1..) {
            let result = editor.graph.new_proj(copy, number, mode);
            editor.set(variable, result);
        }
    };
    let is_target = editor.graph.compare(Relation::EQUAL, callee, direct);
    editor.branch(is_target, Expectation::True, |editor| call_to(editor, direct), |editor| call_to(editor, callee));
    results.iter().map(|&variable| editor.get(variable)).collect()
}
