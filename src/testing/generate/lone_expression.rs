//! Units of a single expression, on which the rewrite rules are checked.

use firn_schema::SymbolId;

use super::{
    Generator, Program,
    builder::Builder,
    choices::Choices,
    function::{Callable, pick_modes},
};
use crate::{
    ir::{Attr, Conversion, Graph, Mode, Op, Param, Signature, text::Module},
    pipeline::UnitState,
};

impl Generator {
    /// A unit whose one function returns a small expression of its parameters. Nothing guards it
    /// against poison.
    pub fn expression(&mut self, gene: u64) -> UnitState {
        let mut program = Program { module: Module::default(), functions: Vec::new() };
        self.define(&mut program, "expression", |graph, program, id| {
            Builder::lone_expression(graph, program, id, Choices::new(gene))
        });
        program.finish()
    }
}

impl<'a, 'w> Builder<'a, 'w> {
    fn lone_expression(graph: &'a mut Graph<'w>, program: &'a mut Program, id: SymbolId, mut choices: Choices) {
        let other = *pick_modes(&mut choices).last().unwrap_or(&Mode::I32);
        // The interpreter takes and gives values of up to 128 bits.
        let mode = choices.pick(&[Mode::I8, if other.is_wide() { other.with_bytes(16) } else { other }]);
        let result = choices.weighted(&[(6, mode), (3, Mode::Bool), (1, Mode::I32), (1, Mode::F64)]);
        let returned = if result == Mode::Bool { Mode::I8 } else { result };
        let signature = Signature {
            params: vec![Param::plain(mode); 2],
            results: vec![Param::plain(returned)],
            ..Signature::default()
        };
        let mut builder = Builder::new(graph, program, choices, Callable::new(id, signature));
        let zero = builder.graph.integer(Mode::I64, 0);
        builder.write(builder.checksum, zero);
        for index in 0..2 {
            let param = builder.graph.param(index);
            builder.add_variable(param);
        }
        let depth = builder.choices.pick(&[1, 2, 2, 2, 3, 3]);
        let value = builder.riskily(result, depth);
        let value = builder.graph.convert(Conversion::ZeroExtend, value, returned);
        builder.with_memory(Op::RETURN, Mode::Control, &[value], Attr::NONE);
    }
}
