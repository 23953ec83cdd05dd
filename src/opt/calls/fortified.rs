//! Turns `_FORTIFY_SOURCE`'s checking calls into plain ones where the check cannot fail.

use bevy_ecs::system::Res;

use super::calls;
use crate::{
    analysis::effects::call_attributes,
    ir::{
        Attr, Attributes, Cfg, ChangeSet, Detail, Graph, GraphView, Mode, NodeId, Op, Pass, Reason, RewriteKind, State,
        system,
    },
};

/// Runs before `library`, so that the plain calls which it leaves can be folded there.
pub const FORTIFIED_CALLS: Pass =
    Pass::new("fortified-calls", "Drops the size checks of library calls that are sure to pass", || system(run))
        .requires(State::CONSISTENT_DOMINANCE)
        .only_if(|graph| has_checking_signature(graph) && !graph.header().attributes.contains(Attributes::NO_BUILTIN))
        .makes(ChangeSet::ARGUMENTS)
        .woken_by(ChangeSet::ARGUMENTS);

const PASSES: Reason = Reason::new("check-cannot-fail", RewriteKind::PureCall);

/// The functions whose third argument is how many bytes they write. `__NAME_chk` takes the room that there is as well.
const CHECKED: [&str; 6] = ["memcpy", "memmove", "mempcpy", "memset", "strncpy", "stpncpy"];

/// A cheap test on the table of signatures, which rules out nearly every function without a look at its calls.
fn has_checking_signature(graph: &GraphView) -> bool {
    graph.may_contain(Op::CALL) && graph.details().any(is_checking_signature)
}

fn is_checking_signature(detail: &Detail) -> bool {
    let Detail::Signature(signature) = detail else { return false };
    matches!(&signature.params[..], [to, _, size, room] if (to.mode, size.mode, room.mode) == (Mode::Ptr, Mode::I64, Mode::I64))
}

fn run(mut graph: Graph, cfg: Res<Cfg>) {
    for call in calls(&graph, &cfg) {
        if let Some(plain) = unchecked_name(&graph, call)
            && graph.allows(PASSES)
        {
            let mut signature = graph.signature_of(call).clone();
            signature.params.pop();
            let (callee, detail) = (graph.address(graph.runtime(plain), 0), graph.intern(Detail::Signature(signature)));
            let room = graph.input_count(call) - 1;
            graph.retain_inputs(call, |position| position != room);
            graph.set_operand(call, 0, callee);
            graph.set_attr(call, Attr { detail: Some(detail), ..graph.attr(call) });
        }
    }
}

/// The function to call instead, if the call is a checking one that has room enough.
fn unchecked_name(graph: &GraphView, call: NodeId) -> Option<&'static str> {
    graph.detail_of(call).filter(|detail| is_checking_signature(detail))?;
    let (size, room) = (graph.operand(call, 3), graph.operand(call, 4));
    let largest = graph.constant_bits(size).unwrap_or(u64::MAX.into());
    let fits = size == room || graph.constant_bits(room).is_some_and(|room| largest <= room);
    let is_builtin = || !call_attributes(graph, call).contains(Attributes::NO_BUILTIN);
    let name = graph.library_name(graph.direct_callee(call).filter(|_| fits && is_builtin())?)?;
    let plain = name.strip_prefix("__")?.strip_suffix("_chk")?;
    CHECKED.into_iter().find(|&known| known == plain)
}
