//! Reads what a module's flags and named metadata ask of the unit and of every function.

use firn_schema::{Attributes, CodegenFlags, UnitFlags};

use super::{
    error::{Fault, Result, printable},
    lexer::Span,
    outline::Outline,
    support::{
        Treatment,
        module::{FLAGS, Flag, METADATA},
    },
};

#[derive(Clone, Copy, Default, Hash)]
pub struct ModuleFlags {
    pub unit: UnitFlags,
    pub attributes: Attributes,
    pub codegen: CodegenFlags,
}

impl ModuleFlags {
    pub fn read(outline: &Outline) -> Result<ModuleFlags> {
        refuse_named_metadata(outline)?;
        let (mut flags, mut is_executable) = (ModuleFlags::default(), false);
        for node in outline.named_nodes("llvm.module.flags") {
            let Some((key, name)) = node.operand(1).zip(node.name(node.operand(1))) else { continue };
            let value = node.name(node.operand(2)).unwrap_or_default();
            match FLAGS.find_with_value(name, value).unwrap_or(Treatment::UNKNOWN) {
                Treatment::Refused(reason) => {
                    return Err(Fault::refused(key.span, &format!("module flag `{}`", printable(name)), reason));
                }
                Treatment::Honoured(_) if value == b"0" => {}
                Treatment::Honoured(Flag::PositionIndependent) => flags.unit |= UnitFlags::SHAREABLE,
                Treatment::Honoured(Flag::Executable) => is_executable = true,
                Treatment::Honoured(Flag::BranchTracking) => {
                    flags.unit |= UnitFlags::BRANCH_TRACKING;
                    flags.attributes |= Attributes::BRANCH_PROTECTION;
                }
                Treatment::Honoured(Flag::ShadowStack) => flags.unit |= UnitFlags::SHADOW_STACK,
                Treatment::Honoured(Flag::NoPlt) => flags.codegen |= CodegenFlags::NO_PLT,
                Treatment::Honoured(Flag::Usual) | Treatment::Ignored(_) => {}
            }
        }
        if is_executable {
            flags.unit -= UnitFlags::SHAREABLE;
        }
        Ok(flags)
    }
}

/// Front ends write some of these lists even when they are empty.
fn refuse_named_metadata(outline: &Outline) -> Result<()> {
    let refusals = outline.named_metadata.iter().filter_map(|(&name, &position)| match METADATA.find(name)? {
        Treatment::Refused(reason) => outline.node_at(position).operand(0).map(|first| (first.span, name, reason)),
        _ => None,
    });
    let refuse =
        |(span, name, reason): (Span, _, _)| Err(Fault::refused(span, &format!("`!{}`", printable(name)), reason));
    refusals.min_by_key(|(span, ..)| span.start).map_or(Ok(()), refuse)
}
