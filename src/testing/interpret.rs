//! Hands a unit to the interpreter.

use std::borrow::Cow;

use crate::{
    interp::{Interpreter, Stop, Value},
    ir::{Level, Registry, Signature, text::parse_literal},
    pipeline::{
        CompileError, Options, UnitState,
        worker::{Setup, Worker},
    },
};

impl UnitState {
    /// An interpreter with this unit loaded.
    pub fn interpreter<'u>(&'u self, registry: &'u Registry) -> Result<Interpreter<'u>, Stop> {
        Interpreter::new(&self.unit, self.graphs().iter().map(|member| (member.symbol, &member.body)), registry)
    }

    /// The unit without a plugin's ops, which the interpreter knows only by their lowerings.
    pub fn without_plugin_ops(&self, options: &Options) -> Result<Cow<'_, UnitState>, CompileError> {
        let Some(lowering) = options.additions().lowering else { return Ok(Cow::Borrowed(self)) };
        Worker::new(Setup { level: Level::O0, ..options.setup() }).run_passes_on_unit(&[lowering], self).map(Cow::Owned)
    }
}

/// Reads one literal of `.firn` text for each parameter.
pub fn parse_arguments(signature: &Signature, texts: &[impl AsRef<str>]) -> Option<Vec<Value>> {
    if texts.len() != signature.params.len() {
        return None;
    }
    signature
        .params
        .iter()
        .zip(texts)
        .map(|(param, text)| parse_literal(param.mode, text.as_ref()).map(Value::new))
        .collect()
}
