//! Statements on what is particular to the machine or the compiler, used so that the result is the same everywhere.

use super::builder::Builder;
use crate::ir::{Access, Mode, Modifiers, NewNode, Op, Relation, TargetFeatures};

/// Each instruction with the lanes of its two operands and of its result, and what it needs for 128 bits.
const INSTRUCTIONS: &[(&str, Mode, Mode, TargetFeatures)] = {
    use Mode::{I8, I16, I32, I64};
    const NONE: TargetFeatures = TargetFeatures::empty();
    &[
        ("packsswb", I16, I8, NONE),
        ("packssdw", I32, I16, NONE),
        ("packuswb", I16, I8, NONE),
        ("packusdw", I32, I16, TargetFeatures::SSE4_1),
        ("pavgb", I8, I8, NONE),
        ("pavgw", I16, I16, NONE),
        ("pmulhw", I16, I16, NONE),
        ("pmulhuw", I16, I16, NONE),
        ("pmulhrsw", I16, I16, TargetFeatures::SSSE3),
        ("pmaddwd", I16, I32, NONE),
        ("pmaddubsw", I8, I16, TargetFeatures::SSSE3),
        ("psadbw", I8, I64, NONE),
        ("pshufb", I8, I8, TargetFeatures::SSSE3),
        ("psignw", I16, I16, TargetFeatures::SSSE3),
    ]
};

impl Builder<'_, '_> {
    pub fn intrinsic(&mut self) {
        let features = self.graph.header().features;
        let allowed = Vec::from_iter(INSTRUCTIONS.iter().filter(|row| features.contains(row.3)));
        let &(mnemonic, from, to, _) = self.choices.pick(&allowed);
        let bytes = if features.contains(TargetFeatures::AVX2) { self.choices.pick(&[16, 32]) } else { 16 };
        let operands = [(); 2].map(|()| self.expression(from.with_bytes(bytes), 1));
        let name = self.graph.instruction_attr(mnemonic, Modifiers::NONE);
        let value = self.graph.build(NewNode::new(Op::INTRINSIC, to.with_bytes(bytes), &operands).attr(name));
        self.observe(value);
    }

    pub fn pause(&mut self) {
        let attr = self.graph.instruction_attr(self.choices.pick(&["pause", "lfence"]), Modifiers::NONE);
        self.with_memory(Op::INTRINSIC_EFFECT, Mode::Tuple, &[], attr);
    }

    /// All that is certain about a frame's addresses is that they are not null.
    pub fn frame_query(&mut self) {
        let op = self.choices.pick(&[Op::FRAME_ADDRESS, Op::RETURN_ADDRESS]);
        let (address, null) = (self.graph.build(NewNode::new(op, Mode::Ptr, &[])), self.graph.constant(Mode::Ptr, 0));
        let exists = self.graph.compare(Relation::NOT_EQUAL, address, null);
        self.observe(exists);
    }

    /// Both answers lead to the same value, as they do in a macro that asks.
    pub fn constant_query(&mut self) {
        let mode = self.pick_mode(Mode::is_integer);
        let value = self.expression(mode, 1);
        let is_constant = self.graph.build(NewNode::new(Op::IS_CONSTANT, Mode::Bool, &[value]));
        let (sum, product) = (self.graph.combine(Op::ADD, value, value), self.graph.combine_with(Op::MUL, value, 2));
        let twice = self.graph.mux(is_constant, product, sum);
        self.keep(twice);
        // Known or not, an upper bound covers the variable.
        let (local, needed) = (self.graph.local(8, 8), self.graph.constant(Mode::I64, 8));
        let size = self.graph.build(NewNode::new(Op::OBJECT_SIZE, Mode::I64, &[local]));
        let fits = self.graph.compare(Relation::ABOVE_EQUAL, size, needed);
        self.observe(fits);
    }

    pub fn thread_local(&mut self) {
        let (name, offset) = (self.choices.pick(&["per_thread", "per_thread_at_start"]), self.choices.pick(&[0, 8]));
        let (address, access) = (self.global(name, offset), Access::aligned(8));
        let (old, step) = (self.load_from(address, Mode::I64, access), self.expression(Mode::I64, 1));
        let new = self.graph.combine(Op::ADD, old, step);
        self.effect(Op::STORE, &[address, new], access);
        self.keep(old);
    }
}
