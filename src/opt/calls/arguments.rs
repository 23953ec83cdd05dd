//! Gives a local function the constants that all its callers pass.

use firn_schema::CodegenFlags;

use crate::ir::{Attributes, Graph, Pass, Passing, Reason, RewriteKind, system};

/// Only the callee changes: its signature stays, and callers still pass the arguments.
pub const CONSTANT_ARGUMENTS: Pass =
    Pass::new("constant-arguments", "Folds parameters that every call agrees on", || system(constant_arguments))
        .only_if(|graph| {
            !graph.header().attributes.contains(Attributes::NAKED)
                && !graph.header().codegen.contains(CodegenFlags::NO_IPA)
        });

const CONSTANT_ARGUMENT: Reason = Reason::new("constant-argument", RewriteKind::ConstantFold);

fn constant_arguments(mut graph: Graph) {
    let Some(usage) = graph.usage(graph.own_symbol()) else { return };
    for (index, constant) in usage.constant_arguments.into_iter().enumerate() {
        if let Some((bits, param)) = constant.zip(graph.find_proj(graph.start(), index as u32 + 1))
            && !matches!(graph.header().signature.params[index].passing, Passing::ByValue { .. })
            && graph.allows(CONSTANT_ARGUMENT)
        {
            let value = graph.constant(graph.mode(param), bits);
            graph.replace(param, value);
        }
    }
}
