//! Reads what a module's flags and named metadata ask of the unit and of every function.

use firn_schema::{Attributes, CodegenFlags, UnitFlags};

use super::{
    debug::compile_unit,
    error::{Fault, Result, printable, refusal},
    metadata::{DebugNode, Metadata, Node},
    support::{
        Treatment,
        module::{FLAGS, Flag},
    },
    symbols::check_attachment,
};

#[derive(Clone, Copy, Default, Hash)]
pub struct ModuleFlags {
    pub unit: UnitFlags,
    pub attributes: Attributes,
    pub codegen: CodegenFlags,
    pub kept: KeptVariables,
}

/// The empty list of metadata that marks C or C++ as translated for `-O0`.
pub const KEEP_VARIABLES: &str = "firn.keep_variables";

/// The variables that stay in memory even if they could be values, so that a debugger can read and set them anywhere.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum KeptVariables {
    #[default]
    None,
    /// Those that debug information names. That is for Rust, whose front end writes other code for `-g` anyway.
    Declared,
    All,
}

impl ModuleFlags {
    pub fn read(metadata: &dyn Metadata) -> Result<ModuleFlags> {
        let lists = metadata.named_lists();
        lists.iter().try_for_each(|(name, list)| check_list(name, list))?;
        let (mut flags, mut is_executable) = (ModuleFlags::default(), false);
        let listed = lists.iter().filter(|(name, _)| name == b"llvm.module.flags").flat_map(|(_, it)| it.references());
        for node in listed.filter_map(|id| metadata.node(id, 3)) {
            let Some(name) = node.string(1) else { continue };
            let number = node.number(2).map(|number| (number as i64).to_string());
            let value = number.as_ref().map(String::as_bytes).or(node.string(2)).unwrap_or_default();
            match FLAGS.find_with_value(name, value).unwrap_or(Treatment::UNKNOWN) {
                Treatment::Refused(reason) => {
                    let flag = format!("module flag `{}`", printable(name));
                    return Err(Fault::new(node.fields[1].1, refusal(&flag, reason)));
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
        let is_unoptimized_rust = |unit: DebugNode| {
            unit.number("language") == u64::from(gimli::DW_LANG_Rust.0) && unit.number("isOptimized") == 0
        };
        if lists.iter().any(|(name, _)| *name == KEEP_VARIABLES.as_bytes()) {
            flags.kept = KeptVariables::All;
        } else if compile_unit(metadata).is_some_and(is_unoptimized_rust) {
            flags.kept = KeptVariables::Declared;
        }
        if is_executable {
            flags.unit -= UnitFlags::SHAREABLE;
        }
        Ok(flags)
    }
}

/// Front ends write some of these lists even when they are empty.
fn check_list(name: &[u8], list: &Node) -> Result<()> {
    list.fields.first().map_or(Ok(()), |&(_, first)| check_attachment(name).map_err(Fault::at(first)))
}
