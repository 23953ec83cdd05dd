//! Intrinsic nodes, which are named by the mnemonic of their instruction.

use super::Selector;
use crate::{
    ir::{Detail, NodeId},
    x86::{form::Width, ops},
};

impl Selector<'_, '_> {
    pub(super) fn intrinsic(&mut self, node: NodeId) -> Option<NodeId> {
        let Detail::Name(mnemonic) = self.graph.detail_of(node)? else { return None };
        let (mode, inputs) = (self.graph.mode(node), self.graph.input_list(node));
        // Most instructions come in variants by the lanes that they read; a conversion to an integer, by its width.
        let (by_operand, by_result) = (Width::of(self.graph.mode(*inputs.first()?)), Width::of(mode));
        let (op, width) = match (mnemonic.as_str(), inputs.len()) {
            ("pmovmskb" | "movmskps" | "movmskpd", 1) => (ops::SIGN_MASK, by_operand),
            ("packsswb" | "packssdw", 2) => (ops::PACK_SIGNED, by_result),
            ("packuswb", 2) => (ops::PACK_UNSIGNED, by_result),
            ("pavgb" | "pavgw", 2) => (ops::PAVERAGE, by_operand),
            ("psadbw", 2) => (ops::PDISTANCE, by_operand),
            ("pmaddwd", 2) => (ops::PMUL_ADD, by_operand),
            ("pmulhw", 2) => (ops::PMUL_HIGH, by_operand),
            ("pmulhuw", 2) => (ops::PUMUL_HIGH, by_operand),
            ("minps" | "minpd", 2) => (ops::FMIN, by_operand),
            ("maxps" | "maxpd", 2) => (ops::FMAX, by_operand),
            ("rcpps", 1) => (ops::RECIPROCAL, by_operand),
            ("rsqrtps", 1) => (ops::RECIPROCAL_SQRT, by_operand),
            ("cvtss2si", 1) => (ops::F32_ROUND, by_result),
            ("cvtsd2si", 1) => (ops::F64_ROUND, by_result),
            ("cvttss2si", 1) => (ops::F32_TO_INT, by_result),
            ("cvttsd2si", 1) => (ops::F64_TO_INT, by_result),
            ("cvtps2dq" | "cvtpd2dq", 1) => (ops::LANES_ROUND, by_operand),
            ("cvttps2dq" | "cvttpd2dq", 1) => (ops::LANES_TO_INT, by_operand),
            ("cvtpd2ps", 1) => (ops::FRESIZE, by_operand),
            _ => return None,
        };
        Some(self.on_registers(op, mode, width, &inputs))
    }
}
