//! The idioms that BMI1, BMI2 and MOVBE have one instruction for.

use iced_x86::Mnemonic;

use super::Selector;
use crate::ir::{Binary, Mode, Modifiers, NodeId, Op, TargetFeatures};

impl Selector<'_, '_> {
    pub(super) fn bit_manipulation(&mut self, node: NodeId) -> Option<NodeId> {
        let (features, mode) = (self.graph.header().features, self.graph.mode(node));
        let has = |feature| features.contains(feature) && matches!(mode, Mode::I32 | Mode::I64);
        match self.graph.op(node) {
            op @ (Op::AND | Op::XOR) if has(TargetFeatures::BMI1) => {
                let mut orders = self.graph.pair(node).both_orders().into_iter();
                let (mnemonic, operands) = orders.find_map(|pair| self.mask_idiom(op, pair))?;
                self.by_mnemonic(mnemonic, mode, &operands, Modifiers::NONE)
            }
            Op::ROTL if has(TargetFeatures::BMI2) => {
                let (value, count) = self.graph.with_constant(node, Op::ROTL)?;
                let to_the_right = (count.wrapping_neg() % u128::from(mode.bits())) as u8;
                self.by_mnemonic(Mnemonic::Rorx, mode, &[value], Modifiers::immediate(to_the_right))
            }
            Op::BSWAP if has(TargetFeatures::MOVBE) => {
                let load = Some(self.graph.input(node, 0)).filter(|&load| self.can_fold(load))?;
                self.by_mnemonic(Mnemonic::Movbe, mode, &[self.graph.operand(load, 0)], Modifiers::NONE)
            }
            _ => None,
        }
    }

    /// The instruction for a value that is combined with a mask, which comes second.
    fn mask_idiom(&self, op: Op, Binary { left: value, right: mask }: Binary) -> Option<(Mnemonic, Vec<NodeId>)> {
        let graph = &*self.graph;
        (self.owns(mask) && graph.op(value) != Op::CONST).then_some(())?;
        let less_one = graph.with_constant(mask, Op::ADD).filter(|it| it.1 == graph.mode(mask).mask()).map(|it| it.0);
        let shifted = |node, bits| graph.binary(node, Op::SHL).filter(|it| graph.constant_bits(it.left) == Some(bits));
        let low_bits = less_one
            .and_then(|power| shifted(power, 1))
            .or_else(|| shifted(graph.unary(mask, Op::NOT)?, graph.mode(mask).mask()));
        Some(match (op, graph.op(mask)) {
            (Op::AND, _) if less_one == Some(value) => (Mnemonic::Blsr, vec![value]),
            (Op::XOR, _) if less_one == Some(value) => (Mnemonic::Blsmsk, vec![value]),
            (Op::AND, _)
                if let Some(shift) = low_bits
                    && graph.header().features.contains(TargetFeatures::BMI2) =>
            {
                (Mnemonic::Bzhi, vec![value, shift.right])
            }
            (Op::AND, Op::NEG) if graph.input(mask, 0) == value => (Mnemonic::Blsi, vec![value]),
            (Op::AND, Op::NOT) => (Mnemonic::Andn, vec![graph.input(mask, 0), value]),
            _ => return None,
        })
    }

    /// Stores a value whose bytes are swapped on the way, if it is one.
    pub(super) fn store_swapped(&mut self, pointer: NodeId, value: NodeId) -> Option<NodeId> {
        let swapped = self.graph.unary(value, Op::BSWAP).filter(|_| self.owns(value))?;
        self.graph.header().features.contains(TargetFeatures::MOVBE).then_some(())?;
        self.by_mnemonic(Mnemonic::Movbe, Mode::None, &[pointer, swapped], Modifiers::NONE)
    }
}
