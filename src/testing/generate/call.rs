//! Calls of every kind, and the ways of leaving one other than by returning.

use firn_schema::{AssemblyOperand, Clause, Handler, InlineAssembly, OperandRole};

use super::{
    builder::Builder,
    function::{Callable, Reach},
};
use crate::ir::{
    Access, Attr, Attributes, Detail, Index, Mode, NewNode, NodeId, Op, Param, Passing, Relation, Signature,
};

/// A call is left out if it would make its function cost more statements than this.
const BUDGET: u64 = 1500;

impl Builder<'_, '_> {
    fn call_with(
        &mut self,
        op: Op,
        callee: NodeId,
        arguments: &[NodeId],
        signature: Signature,
        attributes: Attributes,
    ) -> NodeId {
        let attr = Attr { extra: attributes.bits(), ..Attr::detail(self.graph.intern(Detail::Signature(signature))) };
        let mode = if op == Op::CALL { Mode::Tuple } else { Mode::Control };
        self.with_memory(op, mode, &[&[callee], arguments].concat(), attr)
    }

    /// Calls a function of the prelude or a library.
    fn call_named(&mut self, name: &str, arguments: &[NodeId], result: Option<Mode>, attributes: Attributes) -> NodeId {
        let params = arguments.iter().map(|&argument| Param::plain(self.graph.mode(argument))).collect();
        let variadic = matches!(name, "printf" | "first_extra");
        let (callee, signature) = (
            self.global(name, 0),
            Signature { params, results: Vec::from_iter(result.map(Param::plain)), variadic, ..Signature::default() },
        );
        let call = self.call_with(Op::CALL, callee, arguments, signature, attributes);
        result.map_or(call, |mode| self.graph.new_proj(call, 1, mode))
    }

    fn pick_callee(&mut self, test: impl Fn(&Callable) -> bool) -> Option<Callable> {
        let (own, repetitions) = (&self.own, self.flow.repetitions());
        let suits = |callee: &Callable| {
            let is_contained = own.reach == Reach::Writes || callee.reach <= own.reach;
            is_contained && own.cost + callee.cost * repetitions <= BUDGET && test(callee)
        };
        let index = self
            .choices
            .pick_any((0..self.program.functions.len()).filter(|&index| suits(&self.program.functions[index])))?;
        let callee = &mut self.program.functions[index];
        (callee.is_called, self.own.cost) = (true, self.own.cost + callee.cost * repetitions);
        Some(callee.clone())
    }

    fn arguments_for(&mut self, callee: &Callable) -> Vec<NodeId> {
        let argument = |param: &Param| match param.mode {
            mode if mode != Mode::Ptr && self.choices.one_in(4) => self.constant(mode),
            mode => self.expression(mode, 1),
        };
        callee.header.signature.params.iter().map(argument).collect()
    }

    pub fn call(&mut self) {
        let Some(callee) = self.pick_callee(|_| true) else { return self.assign() };
        let (arguments, mut address) = (self.arguments_for(&callee), self.address_of(callee.symbol));
        if self.choices.one_in(6) {
            let (cell, access) =
                (self.graph.local(8, 8), Access { volatile: self.own.reach == Reach::Writes, ..Access::aligned(8) });
            self.effect(Op::STORE, &[cell, address], access);
            address = self.load_from(cell, Mode::Ptr, access);
        }
        self.call_and_keep(&callee, address, &arguments);
    }

    pub fn call_and_keep(&mut self, callee: &Callable, address: NodeId, arguments: &[NodeId]) {
        let signature = &callee.header.signature;
        let call = self.call_with(Op::CALL, address, arguments, signature.clone(), Attributes::empty());
        let join = (callee.throws && (!self.own.throws || self.choices.one_in(2))
            || self.own.reach == Reach::Writes && self.choices.one_in(12))
        .then(|| self.handle(call))
        .flatten();
        for (number, result) in (1..).zip(&signature.results) {
            if !self.choices.one_in(8) {
                let value = self.graph.new_proj(call, number, result.mode);
                self.keep(value);
            }
        }
        if let Some(join) = join {
            self.jump_to(join);
            self.seal_and_continue(join);
        }
    }

    /// Gives a call an exception edge, and goes on behind the normal one. Returns the block where its handler ends.
    fn handle(&mut self, call: NodeId) -> Option<NodeId> {
        let [int, personality] =
            ["_ZTIi", "__gxx_personality_v0"].map(|name| self.graph.bind(self.program.binding(name)));
        self.graph.header_mut().personality = Some(personality.index() as u32);
        let only_cleans = self.own.throws && self.choices.one_in(3);
        let clauses =
            if only_cleans { Vec::new() } else { vec![Clause::Catch(Some(int.index() as u32)), Clause::Catch(None)] };
        let attr = Attr::detail(self.graph.intern(Detail::Handler(Handler { clauses, cleanup: only_cleans })));
        let fork = self.with_memory(Op::TRY, Mode::Tuple, &[call], attr);
        let [returned, thrown, exception, selector] =
            [(0, Mode::Control), (1, Mode::Control), (2, Mode::Ptr), (3, Mode::I32)]
                .map(|(number, mode)| self.graph.new_proj(fork, number, mode));
        let mut join = None;
        if only_cleans {
            self.follow(&[thrown]);
            self.store();
            self.with_memory(Op::RESUME, Mode::Control, &[exception], Attr::NONE);
        } else if let Some((pad, variable)) = self.own.shared_pad.filter(|_| self.choices.one_in(2)) {
            self.write(variable, exception);
            self.graph.push_input(pad, thrown);
        } else {
            self.follow(&[thrown]);
            let int = self
                .graph
                .build(NewNode::new(Op::TYPE_ID, Mode::I32, &[]).attr(Attr { symbol: Some(int), ..Attr::NONE }));
            let is_int = self.graph.compare(Relation::EQUAL, selector, int);
            self.observe(is_int);
            self.catch(exception);
            let end = self.open_block();
            self.jump_to(end);
            join = Some(end);
        }
        self.follow(&[returned]);
        join
    }

    pub fn catch(&mut self, exception: NodeId) {
        let object = self.call_named("__cxa_begin_catch", &[exception], Some(Mode::Ptr), Attributes::NO_UNWIND);
        let thrown = self.load_from(object, Mode::I32, Access::aligned(4));
        self.call_named("__cxa_end_catch", &[], None, Attributes::NO_UNWIND);
        self.keep(thrown);
    }

    pub fn throw(&mut self) {
        let condition = self.expression(Mode::Bool, 2);
        self.leave_if(condition, |builder| {
            let (size, value, kind) = (
                builder.graph.integer(Mode::I64, 8),
                builder.expression(Mode::I64, 1),
                builder.choices.pick(&["_ZTIi", "_ZTIl"]),
            );
            let exception =
                builder.call_named("__cxa_allocate_exception", &[size], Some(Mode::Ptr), Attributes::NO_UNWIND);
            builder.effect(Op::STORE, &[exception, value], Access::aligned(8));
            let arguments = [exception, builder.global(kind, 0), builder.graph.constant(Mode::Ptr, 0)];
            builder.call_named("__cxa_throw", &arguments, None, Attributes::NO_RETURN);
            builder.with_memory(Op::UNREACHABLE, Mode::Control, &[], Attr::NONE);
        });
    }

    /// Returns the results of another function, or of this one with less depth left.
    pub fn tail_call(&mut self) {
        let own = self.own.clone();
        let fits = |callee: &Callable| {
            callee.header.signature.results == own.header.signature.results && callee.throws <= own.throws
        };
        let (callee, condition) = match self.own.depth.take_if(|_| self.choices.one_in(2)) {
            Some(depth) => {
                let zero = self.graph.integer(Mode::I32, 0);
                self.own.recurses = true;
                (own.clone(), self.graph.compare(Relation::NOT_EQUAL, depth, zero))
            }
            None => match self.pick_callee(fits) {
                Some(callee) => (callee, self.expression(Mode::Bool, 1)),
                None => return,
            },
        };
        self.leave_if(condition, |builder| {
            let (mut arguments, address) = (builder.arguments_for(&callee), builder.address_of(callee.symbol));
            arguments[1] = builder.read(builder.checksum);
            if let Some(depth) = own.depth.filter(|_| callee.symbol == own.symbol) {
                arguments[0] = builder.graph.combine_with(Op::SUB, depth, 1);
            }
            builder.return_call(address, &arguments, callee.header.signature);
        });
    }

    fn return_call(&mut self, callee: NodeId, arguments: &[NodeId], signature: Signature) {
        let leaves_frame = signature.params.iter().all(|param| param.mode != Mode::Ptr);
        let in_registers = signature.params.len() <= 6
            && signature.params.iter().all(|param| param.mode.bits() <= 64 && param.passing == Passing::Plain);
        if leaves_frame && in_registers && !self.own.may_set_jump && self.choices.one_in(6) {
            self.call_with(Op::TAIL_CALL, callee, arguments, signature, Attributes::empty());
            return;
        }
        let attributes = if leaves_frame { Attributes::MAY_TAIL_CALL } else { Attributes::empty() };
        let call = self.call_with(Op::CALL, callee, arguments, signature.clone(), attributes);
        let mut results: Vec<NodeId> = (1..)
            .zip(&signature.results)
            .map(|(number, result)| self.graph.new_proj(call, number, result.mode))
            .collect();
        if let Some(first) =
            results.first_mut().filter(|first| self.graph.mode(**first).is_integer() && self.choices.one_in(3))
        {
            let term = self.expression(self.graph.mode(*first), 1);
            *first = self.graph.combine(self.choices.pick(&[Op::ADD, Op::MUL, Op::XOR, Op::SUB]), *first, term);
        }
        self.with_memory(Op::RETURN, Mode::Control, &results, Attr::NONE);
    }

    pub fn call_variadic(&mut self) {
        let (word, number) = (self.expression(Mode::I64, 1), self.expression(Mode::F64, 1));
        let (number, checksum) = (self.without_nan(number), self.read(self.checksum));
        if self.choices.one_in(2) {
            let format = self.global("format", 0);
            self.call_named("printf", &[format, word, number], None, Attributes::NO_UNWIND);
        } else {
            let sum = self.call_named("first_extra", &[checksum, word, number], Some(Mode::I64), Attributes::NO_UNWIND);
            self.keep(sum);
        }
    }

    /// Saves a place, and jumps back to it from a call.
    pub fn set_jump(&mut self) {
        self.graph.header_mut().attributes |= Attributes::CALLS_RETURNS_TWICE;
        let (buffer, is_builtin, one) =
            (self.graph.local(200, 16), self.choices.one_in(2), self.graph.integer(Mode::I32, 1));
        let result = match is_builtin {
            true => self.result_of(Op::SET_JUMP, Mode::I32, &[buffer], Attr::NONE),
            false => self.call_named(
                "_setjmp",
                &[buffer],
                Some(Mode::I32),
                Attributes::RETURNS_TWICE | Attributes::NO_UNWIND,
            ),
        };
        let is_first = self.graph.compare(Relation::NOT_EQUAL, result, one);
        self.leave_if(is_first, |builder| {
            let (name, arguments) = if is_builtin { ("leap", &[buffer][..]) } else { ("longjmp", &[buffer, one][..]) };
            builder.call_named(name, arguments, None, Attributes::NO_UNWIND);
            builder.with_memory(Op::UNREACHABLE, Mode::Control, &[], Attr::NONE);
        });
    }

    /// Passes a value through inline assembly that has no instructions, but clobbers registers and may have a label.
    pub fn assembly(&mut self) {
        let (mode, has_label) = (self.choices.pick(&[Mode::I32, Mode::I64]), self.choices.one_in(3));
        let operand = |role, constraint: &str, mode| AssemblyOperand { role, constraint: constraint.to_owned(), mode };
        let operands = match has_label {
            true => vec![operand(OperandRole::Input, "r", mode), operand(OperandRole::Label, "i", Mode::Ptr)],
            false => vec![
                operand(OperandRole::Output, self.choices.pick(&["r", "{cx}"]), mode),
                operand(OperandRole::Input, "0", mode),
            ],
        };
        let clobbers = ["memory", "rax", "rbx", "r12", "xmm0"]
            .into_iter()
            .filter(|_| self.choices.one_in(2))
            .map(str::to_owned)
            .collect();
        let statement = InlineAssembly { operands, clobbers, has_side_effects: true, ..InlineAssembly::default() };
        let (value, attr) = (self.expression(mode, 1), Attr::detail(self.graph.intern(Detail::Assembly(statement))));
        let assembly = self.with_memory(Op::ASM, Mode::Tuple, &[value], attr);
        if has_label {
            let fork = self.with_memory(Op::ASM_GOTO, Mode::Tuple, &[assembly], Attr::NONE);
            let edges = [0, 1].map(|number| self.graph.new_proj(fork, number, Mode::Control));
            return self.fork(edges.to_vec());
        }
        let value = self.graph.new_proj(assembly, 1, mode);
        self.keep(value);
    }
}
