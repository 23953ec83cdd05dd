//! Statements on what is particular to the machine or the compiler, used so that the result is the same everywhere.

use super::builder::Builder;
use crate::ir::{Access, Attr, Detail, Mode, NewNode, Op, Relation};

/// Each instruction with the mode of its operands, their number and the mode of its result.
const INSTRUCTIONS: &[(&str, Mode, usize, Mode)] = {
    use Mode::{I8x16, I16x8, I32, I32x4, I64x2};
    &[
        ("pmovmskb", I8x16, 1, I32),
        ("movmskps", I32x4, 1, I32),
        ("movmskpd", I64x2, 1, I32),
        ("packsswb", I16x8, 2, I8x16),
        ("packssdw", I32x4, 2, I16x8),
        ("packuswb", I16x8, 2, I8x16),
        ("pavgb", I8x16, 2, I8x16),
        ("pavgw", I16x8, 2, I16x8),
        ("pmulhw", I16x8, 2, I16x8),
        ("pmulhuw", I16x8, 2, I16x8),
        ("pmaddwd", I16x8, 2, I32x4),
        ("psadbw", I8x16, 2, I64x2),
    ]
};

impl Builder<'_, '_> {
    pub fn intrinsic(&mut self) {
        let (mnemonic, from, count, mode) = self.choices.pick(INSTRUCTIONS);
        let operands = Vec::from_iter((0..count).map(|_| self.expression(from, 1)));
        let name = Attr::detail(self.graph.intern(Detail::Name(mnemonic.to_owned())));
        let value = self.graph.build(NewNode::new(Op::INTRINSIC, mode, &operands).attr(name));
        self.observe(value);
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
