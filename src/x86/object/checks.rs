//! What the `error` and `warning` attributes, a limit on frames and a profile have to say about a unit's final code.

use firn_schema::{Binding, Checks, CodeFlags, RelocationKind, RelocationTarget, Unit};

use super::{CompiledFunction, Contents};

/// Something that the source asked to be told.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Finding {
    #[error("`{caller}` calls `{callee}`, which is declared with the attribute `error`: {message}")]
    ForbiddenCall { caller: String, callee: String, message: String },
    #[error("`{caller}` calls `{callee}`, which is declared with the attribute `warning`: {message}")]
    DiscouragedCall { caller: String, callee: String, message: String },
    #[error("the stack frame of `{function}` takes {size} bytes, more than {limit}")]
    LargeFrame { function: String, size: u32, limit: u32 },
    #[error("the profile is stale for `{function}`, or for a function that is inlined into it")]
    StaleProfile { function: String },
}

impl Contents<'_> {
    /// In the order of the code. A call counts only if optimization has left it.
    pub fn findings(self) -> Vec<Finding> {
        let is_written = |function: &&CompiledFunction| {
            self.unit.symbol(function.symbol).traits.linkage != firn_schema::Linkage::AvailableExternally
        };
        let of_function = |&function| {
            calls(self.unit, function).chain(large_frame(self.unit, function)).chain(stale_profile(self.unit, function))
        };
        let mut findings = Vec::from_iter(self.functions.iter().filter(is_written).flat_map(of_function));
        findings.dedup();
        findings
    }
}

fn calls(unit: &Unit, function: CompiledFunction) -> impl Iterator<Item = Finding> {
    let is_call = |kind| matches!(kind, RelocationKind::Plt32 | RelocationKind::GotBranch);
    function.code.relocations.iter().filter(move |relocation| is_call(relocation.kind)).filter_map(move |call| {
        let RelocationTarget::Slot(slot) = call.target else { return None };
        let Binding::Symbol(id) = function.bindings.symbols[slot as usize] else { return None };
        let Checks { error_if_called, warning_if_called, .. } = unit.symbol(id).checks()?.clone();
        let [caller, callee] = [function.symbol, id].map(|id| unit.symbol(id).name.clone());
        match (error_if_called, warning_if_called) {
            (Some(message), _) => Some(Finding::ForbiddenCall { caller, callee, message }),
            (None, message) => message.map(|message| Finding::DiscouragedCall { caller, callee, message }),
        }
    })
}

fn large_frame(unit: &Unit, function: CompiledFunction) -> Option<Finding> {
    let symbol = unit.symbol(function.symbol);
    let (limit, size) = (symbol.checks()?.frame_limit?, function.code.frame_size);
    (size > limit).then(|| Finding::LargeFrame { function: symbol.name.clone(), size, limit })
}

fn stale_profile(unit: &Unit, function: CompiledFunction) -> Option<Finding> {
    let is_stale = function.code.flags.contains(CodeFlags::STALE_PROFILE);
    is_stale.then(|| Finding::StaleProfile { function: unit.symbol(function.symbol).name.clone() })
}
