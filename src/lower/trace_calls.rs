//! Adds the calls that `-finstrument-functions` and `-pg` ask for, on entry to a function and before it is left.

use firn_schema::CodegenFlags;

use crate::{
    editor::{Editor, Point},
    ir::{Attr, Attributes, Mode, NewNode, Op, Pass, system},
};

/// Runs before inlining, so that a copy still reports the function that it was made of.
pub const TRACE_CALLS: Pass =
    Pass::new("trace-calls", "Reports each call of a function, inlined or not", || system(trace_calls))
        .required()
        .only_if(|graph| graph.header().codegen.contains(CodegenFlags::TRACE_CALLS));

pub const TRACE_OWN_CALLS: Pass =
    Pass::new("trace-own-calls", "Reports each call of a function that is left", || system(trace_own_calls))
        .required()
        .only_if(|graph| graph.header().codegen.intersects(AFTER_INLINING));

const AFTER_INLINING: CodegenFlags =
    CodegenFlags::TRACE_OWN_CALLS.union(CodegenFlags::TRACE_ENTRY).union(CodegenFlags::CALL_MCOUNT);

fn trace_calls(mut editor: Editor) {
    report_entry_and_exits(&mut editor);
    editor.graph.header_mut().codegen -= CodegenFlags::TRACE_CALLS;
}

fn trace_own_calls(mut editor: Editor) {
    let flags = editor.graph.header().codegen;
    if flags.contains(CodegenFlags::TRACE_OWN_CALLS) {
        report_entry_and_exits(&mut editor);
    }
    let entry = Point::StartOf(editor.graph.entry());
    for (flag, name) in
        [(CodegenFlags::TRACE_ENTRY, "__cyg_profile_func_enter_bare"), (CodegenFlags::CALL_MCOUNT, "mcount")]
    {
        if flags.contains(flag) {
            // These hooks look at their caller's frame, so none may become a jump.
            editor.graph.header_mut().attributes |= Attributes::NO_TAIL_CALLS;
            editor.instrument(entry, |editor| {
                let hook = editor.function(name);
                editor.call(hook, &[], &[]);
            });
        }
    }
    editor.graph.header_mut().codegen -= AFTER_INLINING;
}

fn report_entry_and_exits(editor: &mut Editor) {
    let terminators = editor.blocks().into_iter().map(|block| editor.graph.terminator(block));
    let exits = terminators.filter(|&exit| matches!(editor.op(exit), Op::RETURN | Op::TAIL_CALL));
    let mut points = Vec::from_iter(exits.map(|exit| (Point::Before(exit), "__cyg_profile_func_exit")));
    points.push((Point::StartOf(editor.graph.entry()), "__cyg_profile_func_enter"));
    for (point, name) in points {
        editor.instrument(point, |editor| {
            let (hook, own) = (editor.function(name), editor.graph.own_symbol());
            let function = editor.graph.address(own, 0);
            let caller = editor
                .append(|graph, _| graph.create(NewNode::new(Op::RETURN_ADDRESS, Mode::Ptr, &[]).attr(Attr::bits(0))));
            editor.call(hook, &[function, caller], &[]);
        });
    }
}
