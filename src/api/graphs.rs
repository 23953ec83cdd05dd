//! Reading snapshots in place, and running them.

use super::{Error, ErrorKind, Mode, Result, Stage, error::Cause};
use crate::{
    interp::Value,
    ir::{Columns, Op, Registry, SHOWN},
    pipeline::{Options, UnitState},
};

/// The snapshots of one unit's functions after one stage.
pub struct Graphs {
    state: UnitState,
    registry: Registry,
    options: Options,
}

/// One function's snapshot.
#[derive(Clone, Copy)]
pub struct FunctionView<'a> {
    pub(super) name: &'a str,
    pub(super) columns: Columns<'a>,
    pub(super) registry: &'a Registry,
}

/// One node of a snapshot.
#[derive(Clone, Copy)]
pub struct NodeView<'a> {
    function: FunctionView<'a>,
    number: usize,
}

/// What an interpreted call came to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Evaluation {
    /// The bits of each result, or `None` where some are poison or undefined.
    pub results: Vec<Option<u128>>,
    /// What it printed.
    pub output: Vec<u8>,
}

impl Graphs {
    /// The options tell which plugin's ops it may hold.
    pub(super) fn new(state: UnitState, options: Options) -> Graphs {
        Graphs { state, registry: options.setup().registry(), options }
    }

    pub(super) fn check_stage(stage: Stage) -> Result<()> {
        if stage == Stage::Emit { Err(Error::usage("there are no graphs after `emit`")) } else { Ok(()) }
    }

    /// The functions, in the order of the source. From [`Stage::Inline`] on, unused ones may be gone.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = FunctionView<'_>> {
        self.state.graphs().iter().map(|member| FunctionView {
            name: &self.state.unit.symbol(member.symbol).name,
            columns: Columns(member.body.snapshot.record()),
            registry: &self.registry,
        })
    }

    /// The unit in the text form that [`Unit::from_text`](super::Unit::from_text) reads.
    pub fn to_text(&self) -> Result<String> {
        self.state.to_text("unit").map_err(Cause::publish)
    }

    /// Calls a function with the bits of its arguments, and notices undefined behaviour. Each call starts with fresh
    /// variables. It works up to [`Stage::Lower`].
    pub fn interpret(&self, function: &str, arguments: &[u128]) -> Result<Evaluation> {
        if self.state.stage > Stage::Lower {
            return Err(Error::usage(format!("the graphs after `{}` are machine code", self.state.stage.name())));
        }
        let state =
            self.state.without_plugin_ops(&self.options).map_err(|error| Error::new(ErrorKind::Internal, error))?;
        let mut interpreter = state.interpreter(&self.registry).map_err(Cause::publish)?;
        let signature = interpreter.signature(function).filter(|it| it.params.len() == arguments.len());
        let missing = || Error::usage(format!("there is no function `{function}` of {} parameters", arguments.len()));
        let params = signature.ok_or_else(missing)?.params;
        let values = params.iter().zip(arguments).map(|(param, bits)| Value::new(bits & param.mode.mask()));
        let results = interpreter.call(function, &Vec::from_iter(values)).map_err(Cause::publish)?;
        Ok(Evaluation { results: results.into_iter().map(Value::known).collect(), output: interpreter.output })
    }
}

impl<'a> FunctionView<'a> {
    /// The name of its symbol.
    pub fn name(self) -> &'a str {
        self.name
    }

    /// The blocks, and then each other node after its inputs, except around loops.
    pub fn nodes(self) -> impl ExactSizeIterator<Item = NodeView<'a>> {
        self.columns.nodes().map(move |number| NodeView { function: self, number })
    }
}

impl<'a> NodeView<'a> {
    /// Its place among [`FunctionView::nodes`].
    pub fn number(self) -> usize {
        self.number
    }

    /// Its op. For a plugin's op this is the number that it had when the snapshot was made.
    pub fn op(self) -> Op {
        self.function.columns.op(self.number)
    }

    /// The name of its op, which is empty for one that a later version of Firn added.
    pub fn op_name(self) -> &'a str {
        let stored = self.function.columns.0.op_names.iter().find(|entry| entry.0 == self.op().0);
        stored.map_or(self.function.registry.info(self.op()).name, |entry| entry.1.as_str())
    }

    /// The mode of its result.
    pub fn mode(self) -> Mode {
        self.function.columns.mode(self.number)
    }

    /// All its inputs, memory included.
    pub fn inputs(self) -> impl ExactSizeIterator<Item = NodeView<'a>> {
        self.function.columns.inputs(self.number).map(move |number| NodeView { number, ..self })
    }

    /// The bits of a Const.
    pub fn constant_bits(self) -> Option<u128> {
        self.function.columns.constant(self.number)
    }

    /// The bits of its [`StoredComponent`](super::StoredComponent) of this name, or 0 if it has none. This needs no
    /// plugin.
    pub fn stored_bits(self, name: &str) -> u64 {
        let column =
            self.function.columns.0.extensions.iter().find(|column| column.name.trim_start_matches(SHOWN) == name);
        column.and_then(|column| column.values.get(self.number)).copied().unwrap_or(0)
    }
}
