//! Turns Resume into a call of the unwinder.

use bevy_ecs::system::Res;

use super::lowered;
use crate::ir::{Attributes, Cfg, Graph, Mode, NewNode, Op, Param, Pass, Signature, State, system};

/// The call is the one library call that unwinds.
pub const LOWER_RESUME: Pass = Pass::new("lower-resume", "Turns Resume into a call", || system(lower_resume))
    .required()
    .requires(State::CONSISTENT_DOMINANCE)
    .preserves(State::CONTROL_FLOW)
    .only_if(|graph| graph.may_contain(Op::RESUME));

fn lower_resume(mut graph: Graph, cfg: Res<Cfg>) {
    for &block in cfg.blocks() {
        let resume = graph.terminator(block);
        if graph.op(resume) != Op::RESUME {
            continue;
        }
        graph.requires(lowered("resume"));
        graph.move_to(resume);
        let unwinder = graph.runtime("_Unwind_Resume");
        let unwinder = graph.address(unwinder, 0);
        let signature = Signature { params: vec![Param::plain(Mode::Ptr)], ..Signature::default() };
        let (memory, exception) = (graph.input(resume, 0), graph.operand(resume, 0));
        let call = graph.call(memory, unwinder, &[exception], signature, Attributes::NO_RETURN);
        let memory = graph.new_proj(call, 0, Mode::Memory);
        graph.create(NewNode::new(Op::UNREACHABLE, Mode::Control, &[memory]));
    }
}
