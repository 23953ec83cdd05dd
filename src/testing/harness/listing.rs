//! Functions as text, for the report of a failed check.

use crate::{
    ir::{GraphView, text::function_lines},
    pipeline::{
        Member, Options, UnitState,
        worker::{Job, Worker},
    },
    x86::object::{CompiledFunction, disassemble},
};

impl UnitState {
    /// The functions alone, for reading.
    pub fn functions_to_text(&self) -> String {
        let mut worker = Worker::new(Options::at_level(0).setup());
        let graphs = self.graphs().iter().map(|Member { symbol, body, .. }| {
            worker.inspect(&Job::new(self.unit.clone(), *symbol), body, |graph| print_function(graph))
        });
        let code = self.code().iter().map(|Member { symbol, body, .. }| {
            let code = &body.snapshot.to_record();
            disassemble(&self.unit, CompiledFunction { symbol: *symbol, code, bindings: &body.bindings })
        });
        graphs.chain(code).collect()
    }
}

pub fn print_function(graph: &GraphView) -> String {
    function_lines(graph).into_iter().map(|line| line.text + "\n").collect()
}

pub fn with_text(fault: &str, state: &UnitState) -> String {
    format!("{fault}\n{}", state.functions_to_text())
}
