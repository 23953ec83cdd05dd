//! Units of a single expression, on which the rewrite rules are checked.

use super::{
    Generator, Program,
    builder::Builder,
    choices::Choices,
    expression::INTEGERS,
    function::{Callable, pick_modes},
    nests::Nest,
};
use crate::{
    ir::{
        Attr, Conversion, Expectation, Mode, NewNode, NodeFlags, NodeId, Op, Param, Pin, Relation, Signature,
        text::Module,
    },
    pipeline::UnitState,
};

impl Generator {
    /// A unit whose one function returns a small expression of its parameters. Nothing guards it
    /// against poison.
    pub fn expression(&mut self, gene: u64) -> UnitState {
        let mut choices = Choices::new(gene);
        let other = *pick_modes(&mut choices).last().unwrap_or(&Mode::I32);
        // The interpreter takes and gives values of up to 128 bits.
        let mode = choices.pick(&[Mode::I8, if other.is_wide() { other.with_bytes(16) } else { other }]);
        let result = choices.weighted(&[(6, mode), (3, Mode::Bool), (1, Mode::I32), (1, Mode::F64)]);
        self.unit_of(choices, [mode, result], |builder| builder.lone_expression([mode, result], false))
    }

    /// The same on integers of one mode, with operands that often have operands in common, as those of rules do.
    pub fn integer_expression(&mut self, gene: u64, mode: Mode) -> UnitState {
        let mut choices = Choices::new(gene);
        let other = choices.pick(&INTEGERS[..4]);
        let result = choices.weighted(&[(8, mode), (4, Mode::Bool), (1, other)]);
        self.unit_of(choices, [mode, result], |builder| builder.lone_expression([mode, result], true))
    }

    /// The same for a [`Nest`].
    pub fn nested_expression(&mut self, number: u64, mode: Mode) -> UnitState {
        let nest = Nest::number(number);
        self.unit_of(Choices::new(number), [mode, mode], |builder| builder.nest(nest, mode))
    }

    /// So many integer expressions, each followed by a nest until those run out.
    pub fn integer_expressions(mut self, count: u64, mode: Mode) -> impl Iterator<Item = UnitState> {
        (0..count).flat_map(move |number| {
            let nest = (number < Nest::COUNT).then(|| self.nested_expression(number, mode));
            [self.integer_expression(number, mode)].into_iter().chain(nest)
        })
    }

    /// A function of two parameters. A boolean result is widened.
    fn unit_of(
        &mut self,
        choices: Choices,
        [mode, result]: [Mode; 2],
        build: impl FnOnce(&mut Builder) -> NodeId,
    ) -> UnitState {
        let mut program = Program { module: Module::default(), functions: Vec::new() };
        let returned = if result == Mode::Bool { Mode::I8 } else { result };
        let (params, results) = (vec![Param::plain(mode); 2], vec![Param::plain(returned)]);
        self.define(&mut program, "expression", |graph, program, id| {
            let callable = Callable::new(id, Signature { params, results, ..Signature::default() });
            let mut builder = Builder::new(graph, program, choices, callable);
            let zero = builder.graph.integer(Mode::I64, 0);
            builder.write(builder.checksum, zero);
            let value = build(&mut builder);
            let value = builder.graph.convert(Conversion::ZeroExtend, value, returned);
            if builder.echoes && builder.choices.one_in(32) {
                builder.return_through_phi(value);
            } else {
                builder.with_memory(Op::RETURN, Mode::Control, &[value], Attr::NONE);
            }
        });
        program.finish()
    }
}

impl Builder<'_, '_> {
    fn lone_expression(&mut self, [mode, result]: [Mode; 2], echoes: bool) -> NodeId {
        self.echoes = echoes;
        for index in 0..2 {
            let mut param = self.graph.param(index);
            if echoes && self.choices.one_in(8) {
                let bound =
                    if index == 1 && self.choices.one_in(2) { self.graph.param(0) } else { self.constant(mode) };
                let relation = self.relation(mode);
                param = self.node(Op::CONFIRM, mode, &[param, bound], relation, NodeFlags::empty());
            }
            self.add_variable(param);
        }
        let depth = self.choices.pick(&[1, 2, 2, 2, 3, 3]);
        self.riskily(result, depth)
    }

    fn return_through_phi(&mut self, value: NodeId) {
        let (condition, memory) = (self.safely(Mode::Bool, 1), self.memory());
        let (if_true, if_false) = self.graph.branch(memory, condition, Expectation::Unknown);
        self.graph.cursor.block = self.graph.new_block(&[if_true]);
        let detour = self.graph.jump(memory);
        let join = self.graph.new_block(&[detour, if_false]);
        let phi = self.graph.phi(join, self.graph.mode(value), &[value, value]);
        self.graph.cursor.block = join;
        self.graph.create(NewNode::new(Op::RETURN, Mode::Control, &[memory, phi]));
    }

    /// One of the phrases that programs have and chance does not write.
    pub fn idiom(&mut self, mode: Mode, depth: usize) -> Option<NodeId> {
        let choice = self.choices.below(3);
        if mode == Mode::Bool {
            let integer = self.pick_mode(Mode::is_integer);
            let tested = if choice == 0 { self.idiom(integer, depth)? } else { self.three_way_comparison(integer) };
            let (bound, relation) = (self.constant(integer), self.relation(integer));
            return Some(self.graph.compare(relation, tested, bound));
        }
        let (value, bits) = (mode.is_integer().then(|| self.expression(mode, depth))?, u128::from(mode.bits()));
        let graph = &mut *self.graph;
        let parts = match (choice, Mode::integer(mode.bits() / 2)) {
            // The bytes in reverse order.
            (0, _) => Vec::from_iter((0..bits).step_by(8).map(|at| {
                let low = graph.combine_with(Op::SHR, value, at);
                let byte = graph.combine_with(Op::AND, low, 0xff);
                graph.combine_with(Op::SHL, byte, bits - 8 - at)
            })),
            // The upper of two halves that were put together.
            (1, Some(half)) => {
                let [low, high] = [(); 2].map(|()| {
                    let part = self.expression(half, 0);
                    self.graph.convert(Conversion::ZeroExtend, part, mode)
                });
                let high = self.graph.combine_with(Op::SHL, high, bits / 2);
                let whole = self.graph.combine(Op::OR, low, high);
                vec![self.graph.combine_with(Op::SHR, whole, bits / 2)]
            }
            _ => Vec::from_iter([(); 2].map(|()| graph.combine_with(Op::AND, value, self.choices.constant(mode)))),
        };
        parts.into_iter().reduce(|a, b| self.graph.combine(Op::OR, a, b))
    }

    fn three_way_comparison(&mut self, mode: Mode) -> NodeId {
        let ([a, b], sign) = (self.pair(mode, 0), self.choices.pick(&[Relation::empty(), Relation::UNSIGNED]));
        let [above, below] = [Relation::GREATER, Relation::LESS].map(|relation| {
            let holds = self.graph.compare(relation | sign, a, b);
            self.graph.convert(Conversion::ZeroExtend, holds, mode)
        });
        self.graph.combine(Op::SUB, above, below)
    }

    /// A value that is made of the operands of another.
    pub fn echo(&mut self, value: NodeId) -> Option<NodeId> {
        let (op, mode, operands) =
            (self.graph.op(value), self.graph.mode(value), Vec::from_iter(self.graph.operands(value)));
        let same = Vec::from_iter(operands.iter().copied().filter(|&it| self.graph.mode(it) == mode));
        match (op, operands.as_slice()) {
            (Op::CONV, &[operand]) => {
                let (attr, other) = (self.graph.attr(value), self.expression(self.graph.mode(operand), 1));
                Some(self.node(op, mode, &[other], attr, NodeFlags::empty()))
            }
            (Op::CMP, &[a, b]) => {
                let from = self.graph.mode(a);
                let (b, relation) = (if self.choices.one_in(2) { self.constant(from) } else { b }, self.relation(from));
                Some(self.node(op, mode, &[a, b], relation, NodeFlags::empty()))
            }
            _ if op == Op::PROJ || self.choices.one_in(3) => self.choices.pick_any(same.iter().copied().chain([value])),
            (_, &[a, b]) if same.len() == 2 && mode.is_integer() => {
                let other = self.choices.pick(&[Op::ADD, Op::SUB, Op::MUL, Op::AND, Op::OR, Op::XOR]);
                let (op, b) = match op {
                    Op::SHL | Op::SHR if let Some(count) = self.graph.constant_bits(b) => {
                        let rest = self.graph.constant(mode, u128::from(mode.bits()).saturating_sub(count));
                        (if op == Op::SHL { Op::SHR } else { Op::SHL }, rest)
                    }
                    _ if self.graph.info(value).pin == Pin::Floats && self.choices.one_in(3) => {
                        (op, self.constant(mode))
                    }
                    _ => (other, b),
                };
                Some(self.node(op, mode, &[a, b], Attr::NONE, NodeFlags::empty()))
            }
            _ => self.choices.pick_any(same),
        }
    }
}
