//! `sqrt` is a call only so that it can set `errno` for a negative argument. For any other an instruction does.

use bevy_ecs::system::Res;

use super::calls;
use crate::{
    analysis::effects::{call_attributes, guard},
    ir::{
        Attr, Attributes, Cfg, Expectation, Graph, Mode, NewNode, NodeId, Op, Pass, Reason, Relation, RewriteKind,
        State, system,
    },
    opt::inline::end_blocks_after,
};

/// The call that stays is marked as cold, and so is not taken again.
pub const SQUARE_ROOTS: Pass =
    Pass::new("square-roots", "Calls `sqrt` only for negative numbers", || system(square_roots))
        .requires(State::CONSISTENT_DOMINANCE)
        .only_if(|graph| {
            (graph.may_contain_mode(Mode::F64) || graph.may_contain_mode(Mode::F32))
                && !graph.header().attributes.intersects(Attributes::NO_BUILTIN | Attributes::OPTIMIZE_SIZE)
        });

const IN_LINE: Reason = Reason::new("square-root", RewriteKind::PureCall);

fn square_roots(mut graph: Graph, cfg: Res<Cfg>) {
    let mut roots = calls(&graph, &cfg);
    roots.retain(|&call| is_square_root(&graph, call) && graph.allows(IN_LINE));
    if roots.is_empty() {
        return;
    }
    let live = graph.live_nodes(&cfg);
    end_blocks_after(&mut graph, cfg.blocks(), &live, &roots);
    roots.into_iter().for_each(|call| guard_call(&mut graph, call));
}

fn is_square_root(graph: &Graph, call: NodeId) -> bool {
    let signature = graph.signature_of(call);
    let name = match (&signature.params[..], &signature.results[..]) {
        ([param], [result]) if (param.mode, result.mode) == (Mode::F32, Mode::F32) => "sqrtf",
        ([param], [result]) if (param.mode, result.mode) == (Mode::F64, Mode::F64) => "sqrt",
        _ => return false,
    };
    graph.direct_callee(call).and_then(|callee| graph.library_name(callee)).is_some_and(|callee| callee == name)
        && !call_attributes(graph, call).intersects(Attributes::NO_BUILTIN | Attributes::COLD)
        && guard(graph, call).is_none()
}

/// Puts a branch in the place of a call that ends its block.
fn guard_call(graph: &mut Graph, call: NodeId) {
    let (inputs, onward) = (graph.input_list(call), graph.terminator(graph.block(call)));
    let (memory, argument) = (inputs[0], inputs[2]);
    let mode = graph.mode(argument);
    graph.move_to(call);
    let (root, zero) = (graph.apply(Op::FSQRT, argument), graph.constant(mode, 0));
    let is_negative = graph.compare(Relation::LESS, argument, zero);
    let (negative, usual) = graph.branch(memory, is_negative, Expectation::False);

    graph.cursor.block = graph.new_block(&[negative]);
    let attr = Attr { extra: graph.attr(call).extra | Attributes::COLD.bits(), ..graph.attr(call) };
    let rare = graph.create(NewNode::new(Op::CALL, Mode::Tuple, &inputs).attr(attr));
    let (rare_memory, rare_root) = (graph.new_proj(rare, 0, Mode::Memory), graph.new_proj(rare, 1, mode));
    let returned = graph.jump(rare_memory);

    let join = graph.new_block(&[usual, returned]);
    let results = [graph.phi(join, Mode::Memory, &[memory, rare_memory]), graph.phi(join, mode, &[root, rare_root])];
    graph.replace_results(call, &results);
    graph.cursor.block = join;
    let jump = graph.jump(results[0]);
    graph.replace(onward, jump);
}
