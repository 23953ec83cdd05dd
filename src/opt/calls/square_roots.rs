//! Computes `sqrt` with an instruction, and calls the library only for a negative argument, where it must set `errno`.

use bevy_ecs::system::Res;

use super::calls;
use crate::{
    analysis::effects::call_attributes,
    editor::Editor,
    ir::{
        Attr, Attributes, Cfg, Expectation, GraphView, Mode, NewNode, NodeId, Op, Pass, Reason, Relation, RewriteKind,
        State, system,
    },
};

/// The remaining call is marked `cold`, which also keeps this pass from expanding it again.
pub const SQUARE_ROOTS: Pass =
    Pass::new("square-roots", "Calls `sqrt` only for negative numbers", || system(square_roots))
        .requires(State::CONSISTENT_DOMINANCE)
        .only_if(|graph| {
            (graph.may_contain_mode(Mode::F64) || graph.may_contain_mode(Mode::F32))
                && !graph.header().attributes.intersects(Attributes::NO_BUILTIN | Attributes::OPTIMIZE_SIZE)
        });

const IN_LINE: Reason = Reason::new("square-root", RewriteKind::PureCall);

fn square_roots(mut editor: Editor, cfg: Res<Cfg>) {
    let mut roots = calls(&editor.graph, &cfg);
    roots.retain(|&call| is_square_root(&editor.graph, call));
    for call in roots.into_iter().rev() {
        editor.replace_call_for(IN_LINE, call, |editor| vec![guarded_root(editor, call)]);
    }
}

fn is_square_root(graph: &GraphView, call: NodeId) -> bool {
    let signature = graph.signature_of(call);
    let name = match (&signature.params[..], &signature.results[..]) {
        ([param], [result]) if (param.mode, result.mode) == (Mode::F32, Mode::F32) => "sqrtf",
        ([param], [result]) if (param.mode, result.mode) == (Mode::F64, Mode::F64) => "sqrt",
        _ => return false,
    };
    graph.direct_callee(call).and_then(|callee| graph.library_name(callee)).is_some_and(|callee| callee == name)
        && !call_attributes(graph, call).intersects(Attributes::NO_BUILTIN | Attributes::COLD)
}

fn guarded_root(editor: &mut Editor, call: NodeId) -> NodeId {
    let graph = &mut editor.graph;
    let (callee, argument) = (graph.operand(call, 0), graph.operand(call, 1));
    let (mode, attr) = (graph.mode(argument), graph.attr(call));
    let (root, zero) = (graph.apply(Op::FSQRT, argument), graph.constant(mode, 0));
    let is_negative = graph.compare(Relation::LESS, argument, zero);
    let result = editor.variable(mode);
    let call_again = |editor: &mut Editor| {
        let cold = Attr { extra: attr.extra | Attributes::COLD.bits(), ..attr };
        let call = editor.append(|graph, memory| {
            graph.create(NewNode::new(Op::CALL, Mode::Tuple, &[memory, callee, argument]).attr(cold))
        });
        let root = editor.graph.new_proj(call, 1, mode);
        editor.set(result, root);
    };
    editor.branch(is_negative, Expectation::False, call_again, |editor| editor.set(result, root));
    editor.get(result)
}
