//! Whole functions: what they take and promise, which statement each gene becomes, and the entry that calls them.

use firn_schema::{Linkage, SymbolId};

use super::{
    Program,
    access::{RECORD, REGION, SLOTS},
    builder::Builder,
    choices::Choices,
    expression::INTEGERS,
    vectors::{pick_features, pick_vector},
};
use crate::{
    ir::{Access, Attr, Attributes, Graph, Header, Mode, NodeId, Op, Param, Passing, Signature, State, Variable},
    testing::OBSERVED,
};

/// How many words the prelude's `inputs` has.
const INPUTS: i64 = 13;

/// What a function does with memory outside its frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Nothing,
    Reads,
    Writes,
}

/// What its own statements and its callers know about a function.
#[derive(Clone)]
pub struct Callable {
    pub symbol: SymbolId,
    pub header: Header,
    pub reach: Reach,
    pub throws: bool,
    pub may_set_jump: bool,
    /// About how many statements a call runs.
    pub cost: u64,
    pub is_called: bool,
    pub recurses: bool,
    /// How many more times it may call itself, until a statement does.
    pub depth: Option<NodeId>,
    /// A landing pad for any of its calls, and the variable for the exception.
    pub shared_pad: Option<(NodeId, Variable)>,
}

impl Callable {
    pub fn new(symbol: SymbolId, signature: Signature) -> Callable {
        let (header, reach) = (Header { signature, ..Header::default() }, Reach::Writes);
        let (throws, may_set_jump, cost, is_called, recurses, depth, shared_pad) = Default::default();
        Callable { symbol, header, reach, throws, may_set_jump, cost, is_called, recurses, depth, shared_pad }
    }

    /// Its first two parameters are the depth and the checksum so far.
    fn pick(symbol: SymbolId, modes: &[Mode], choices: &mut Choices) -> Callable {
        // How a wide vector is passed depends on features, which the caller need not share.
        let modes = &Vec::from_iter(modes.iter().map(|&mode| if mode.is_wide() { mode.with_bytes(16) } else { mode }));
        let reach = choices.weighted(&[(1, Reach::Nothing), (1, Reach::Reads), (6, Reach::Writes)]);
        let mut params = vec![Param::plain(Mode::I32), Param::plain(Mode::I64)];
        for _ in 0..choices.pick(&[0, 1, 2, 2, 4, 12]) {
            let mode = if reach == Reach::Writes && choices.one_in(5) { Mode::Ptr } else { choices.pick(modes) };
            let passing = match mode {
                Mode::I8 | Mode::I16 => choices.pick(&[Passing::Plain, Passing::ZeroExtended, Passing::SignExtended]),
                Mode::Ptr if choices.one_in(3) => Passing::ByValue { size: RECORD, align: 8 },
                _ => Passing::Plain,
            };
            params.push(Param { passing, ..Param::plain(mode) });
        }
        let results = match (choices.below(6), choices.pick(modes)) {
            (0, _) if reach == Reach::Writes => vec![],
            (1, other) if reach == Reach::Writes => vec![other],
            (2, other) if other.bits() <= 64 => vec![Mode::I64, other],
            _ => vec![Mode::I64],
        };
        let signature =
            Signature { params, results: results.into_iter().map(Param::plain).collect(), ..Signature::default() };
        let mut function = Callable { reach, ..Callable::new(symbol, signature) };
        function.throws = reach == Reach::Writes && choices.one_in(5);
        function.may_set_jump = reach == Reach::Writes && choices.one_in(6);
        function.header.attributes = function.pick_attributes(choices);
        function.header.features = pick_features(choices);
        function
    }

    fn pick_attributes(&self, choices: &mut Choices) -> Attributes {
        let mut true_ones = Attributes::WILL_RETURN | Attributes::MUST_PROGRESS;
        true_ones.set(Attributes::NO_UNWIND, !self.throws);
        true_ones.set(Attributes::NO_WRITES, self.reach < Reach::Writes);
        true_ones.set(Attributes::NO_READS, self.reach < Reach::Reads);
        let wishes = Attributes::FRAME_POINTER
            | Attributes::NO_RED_ZONE
            | Attributes::OPTIMIZE_SIZE
            | Attributes::STACK_PROTECTOR;
        let mut attributes: Attributes = true_ones.iter().filter(|_| choices.one_in(2)).collect();
        attributes.extend(wishes.iter().filter(|_| choices.one_in(10)));
        attributes
            | choices.weighted(&[(4, Attributes::empty()), (2, Attributes::NO_INLINE), (1, Attributes::ALWAYS_INLINE)])
    }
}

/// The few modes that a function computes in, so that its values meet.
pub(super) fn pick_modes(choices: &mut Choices) -> Vec<Mode> {
    let mut modes = vec![choices.pick(&[Mode::I32, Mode::I64])];
    for _ in 0..choices.below(4) {
        let (integer, vector) = (choices.pick(&INTEGERS), pick_vector(choices));
        modes.push(choices.weighted(&[
            (12, integer),
            (3, Mode::F32),
            (4, Mode::F64),
            (2, Mode::F80),
            (1, Mode::F16),
            (1, Mode::F128),
            (8, vector),
        ]));
    }
    modes
}

type Statement<'a, 'w> = fn(&mut Builder<'a, 'w>);

impl<'a, 'w> Builder<'a, 'w> {
    pub fn function(
        graph: &'a mut Graph<'w>,
        program: &'a mut Program,
        id: SymbolId,
        mut choices: Choices,
        genes: &[u64],
    ) -> Callable {
        let modes = pick_modes(&mut choices);
        let own = Callable::pick(id, &modes, &mut choices);
        program.module.unit.symbols[id.0 as usize].traits.linkage =
            choices.pick(&[Linkage::Internal, Linkage::Internal, Linkage::External]);
        let mut builder = Builder::new(graph, program, choices, own);
        builder.graph.set_state(State::IMPLICIT_BITFIELD_MASKING);
        builder.prologue(&modes);
        for &gene in genes {
            builder.choices = Choices::new(gene);
            builder.own.cost += builder.flow.repetitions();
            builder.statement();
        }
        builder.close_all();
        builder.finish()
    }

    fn prologue(&mut self, modes: &[Mode]) {
        let (depth, checksum) = (self.graph.param(0), self.graph.param(1));
        self.write(self.checksum, checksum);
        self.own.depth = Some(self.graph.combine_with(Op::AND, depth, 3));
        let fuel = self.graph.integer(Mode::I32, 3);
        self.flow.fuel = Some(self.private_variable(fuel));
        self.own.shared_pad = Some((self.open_block(), self.ssa.variable(Mode::Ptr)));
        self.make_places();
        for (index, param) in self.own.header.signature.params.clone().into_iter().enumerate() {
            let value = self.graph.param(index);
            match param.passing {
                Passing::ByValue { .. } => self.places.records.push(value),
                _ => self.add_variable(value),
            }
        }
        // Many variables that live to the end make for high register pressure.
        for _ in 0..self.choices.pick(&[2, 3, 4, 6, 24]) {
            let mode = self.choices.pick(modes);
            let mode = self.choices.weighted(&[(8, mode), (1, Mode::Bool), (1, Mode::Ptr)]);
            let value = self.expression(mode, 1);
            self.add_variable(value);
        }
    }

    pub fn add_variable(&mut self, value: NodeId) {
        let variable = self.private_variable(value);
        self.variables.push((variable, self.graph.mode(value)));
    }

    fn statement(&mut self) {
        let (writes, nests) = (usize::from(self.own.reach == Reach::Writes), usize::from(self.flow.may_nest()));
        let statements: &[(usize, Statement<'a, 'w>)] = &[
            (44, Self::assign),
            (4, Self::exchange),
            (8, Self::accumulate),
            (18, Self::load),
            (20, Self::store),
            (8 * writes, Self::store_risky),
            (4, Self::copy_or_fill),
            (3, Self::through_temporary),
            (2, Self::bit_field),
            (3 * writes, Self::global_scalar),
            (2 * writes, Self::atomic),
            (writes, Self::thread_local),
            (2, Self::intrinsic),
            (writes, Self::pause),
            (1, Self::frame_query),
            (1, Self::constant_query),
            (40 * usize::from(!self.places.twins.is_empty()), Self::use_twins),
            (3, Self::guarded),
            (10 * nests, Self::open_if),
            (4 * nests, Self::diamond),
            (4 * nests, Self::open_switch),
            (14 * nests, Self::open_loop),
            (2 * nests, Self::open_check),
            (nests, Self::open_computed_goto),
            (14, |builder| builder.close(false)),
            (16, |builder| builder.close(true)),
            (4, Self::break_or_continue),
            (3, Self::label),
            (3, Self::goto_ahead),
            (3, Self::goto_back),
            (1, Self::dead_end),
            (1, Self::return_early),
            (16, Self::call),
            (3, Self::tail_call),
            (2 * writes, Self::call_variadic),
            (10 * usize::from(self.own.throws), Self::throw),
            (4 * usize::from(self.own.may_set_jump), Self::set_jump),
            (writes * nests, Self::assembly),
        ];
        self.choices.weighted(statements)(self);
    }

    pub fn assign(&mut self) {
        let ((variable, mode), depth) = (self.choices.pick(&self.variables), 1 + self.choices.below(3));
        let value = self.expression(mode, depth);
        self.write(variable, value);
        if self.choices.one_in(4) {
            self.observe(value);
        }
    }

    /// Swapped variables become cycles among phis.
    fn exchange(&mut self) {
        let (one, mode) = self.choices.pick(&self.variables);
        let other = self.pick_variable(mode).unwrap_or(one);
        let (a, b) = (self.read(one), self.read(other));
        self.write(one, b);
        self.write(other, a);
    }

    /// In a loop this makes an induction variable or a reduction.
    fn accumulate(&mut self) {
        let mode = self.pick_mode(Mode::is_integer);
        let Some(variable) = self.pick_variable(mode) else { return };
        let (old, step) =
            (self.read(variable), if self.choices.one_in(2) { self.constant(mode) } else { self.expression(mode, 1) });
        let new = self.graph.combine(self.choices.pick(&[Op::ADD, Op::ADD, Op::SUB, Op::XOR]), old, step);
        self.write(variable, new);
    }

    fn return_early(&mut self) {
        let condition = self.expression(Mode::Bool, 2);
        self.leave_if(condition, Self::epilogue);
    }

    fn epilogue(&mut self) {
        let results = self.own.header.signature.results.clone();
        let mut values: Vec<NodeId> = results.iter().map(|result| self.expression(result.mode, 1)).collect();
        let checksum = self.read(self.checksum);
        match values.first_mut().filter(|first| self.graph.mode(**first) == Mode::I64) {
            Some(first) => *first = self.graph.combine(Op::XOR, *first, checksum),
            None => self.publish(checksum),
        }
        self.with_memory(Op::RETURN, Mode::Control, &values, Attr::NONE);
    }

    fn publish(&mut self, word: NodeId) {
        let slot = self.global(OBSERVED, SLOTS as i64);
        let old = self.load_from(slot, Mode::I64, Access::aligned(8));
        let old = self.graph.combine_with(Op::MUL, old, 33);
        let new = self.graph.combine(Op::ADD, old, word);
        self.effect(Op::STORE, &[slot, new], Access::aligned(8));
    }

    fn finish(mut self) -> Callable {
        if let Some((pad, exception)) = self.own.shared_pad.filter(|&(pad, _)| self.graph.input_count(pad) > 0) {
            let end = self.open_block();
            self.jump_to(end);
            self.seal_and_continue(pad);
            let exception = self.read(exception);
            self.catch(exception);
            self.jump_to(end);
            self.seal_and_continue(end);
        }
        for (variable, _) in self.variables.clone() {
            let value = self.read(variable);
            self.observe(value);
        }
        self.load();
        self.epilogue();
        self.ssa.finish(self.graph);
        let cost = (self.own.cost + self.variables.len() as u64) * if self.own.recurses { 4 } else { 1 };
        Callable { cost, ..self.own }
    }

    /// Calls each function that no other does, on arguments that the compiler cannot know.
    pub fn entry(graph: &'a mut Graph<'w>, program: &'a mut Program, id: SymbolId) {
        let roots = Vec::from_iter(program.functions.iter().filter(|function| !function.is_called).cloned());
        let mut builder = Builder::new(graph, program, Choices::new(0), Callable::new(id, Signature::default()));
        builder.graph.set_state(State::IMPLICIT_BITFIELD_MASKING);
        let (zero, hidden, copy) =
            (builder.graph.integer(Mode::I64, 0), builder.global("hidden", 0), builder.global(OBSERVED, REGION as i64));
        builder.write(builder.checksum, zero);
        builder.places.regions = vec![builder.global(OBSERVED, 0), hidden];
        let mut inputs = (0..INPUTS).cycle();
        for root in roots.iter().flat_map(|root| [root; 3]) {
            let arguments = root.header.signature.params.iter().zip(&mut inputs).map(|(param, index)| {
                let input = builder.global("inputs", 8 * index);
                let word = builder.load_from(input, Mode::I64, Access::aligned(8));
                if param.mode == Mode::Ptr { builder.pointer(0) } else { builder.spread(word, param.mode) }
            });
            let (arguments, address) = (Vec::from_iter(arguments), builder.address_of(root.symbol));
            builder.call_and_keep(root, address, &arguments);
        }
        builder.effect(Op::COPY_B, &[copy, hidden], Access::aligned(16).with_bits(REGION));
        builder.epilogue();
        builder.ssa.finish(builder.graph);
    }
}
