//! Finds the stack slots that can be SSA variables: those that are only loaded and stored whole, as one type.

use super::{
    body::{Body, Callee, Cast, Instruction, Kind, LocalId, Operand, Value},
    flow::Flow,
    intrinsic::Intrinsic,
    limits,
    types::{Type, Types},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Promotion {
    /// Not a stack slot, or one that must stay in memory.
    No,
    /// A slot of this size that is never read or written.
    Unused(u64),
    As(Type),
    /// A `bitcast` of a slot's address, as LLVM 14 needs for lifetime markers.
    SameAs(LocalId),
}

/// What becomes of each local. The slots in `kept` stay in memory.
pub fn find_promotions(
    body: &Body,
    flow: &Flow,
    types: &Types,
    kept: impl IntoIterator<Item = LocalId>,
) -> Vec<Promotion> {
    let mut promotions = vec![Promotion::No; body.locals.len()];
    for instruction in body.instructions(0) {
        if let (Kind::Alloca { element, .. }, Some(slot)) = (instruction.kind, instruction.result)
            && body.operands(instruction.operands)[0].unsigned() == Some(1)
        {
            promotions[slot.0 as usize] = Promotion::Unused(types.size(element));
        }
    }
    kept.into_iter().for_each(|slot| promotions[slot.0 as usize] = Promotion::No);
    let mut finder = Finder { body, types, promotions };
    flow.instructions(body).for_each(|instruction| finder.visit(instruction));
    flow.order.iter().flat_map(|&block| flow.moves(block)).for_each(|taken| finder.escape(taken.value));
    finder.promotions
}

struct Finder<'b> {
    body: &'b Body,
    types: &'b Types<'b>,
    promotions: Vec<Promotion>,
}

impl Finder<'_> {
    fn visit(&mut self, instruction: &Instruction) {
        let operands = self.body.operands(instruction.operands);
        match instruction.kind {
            Kind::Load(access) if !access.volatile => self.access(operands[0], instruction.ty),
            Kind::Store(access) if !access.volatile => {
                self.escape(operands[0]);
                self.access(operands[1], operands[0].ty);
            }
            Kind::Cast(Cast::Bitcast) if instruction.ty == Type::PTR => {
                if let Some((slot, alias)) = self.slot(operands[0]).zip(instruction.result) {
                    self.promotions[alias.0 as usize] = Promotion::SameAs(slot);
                }
            }
            Kind::Phi => {}
            _ => match self.body.call(instruction).map(|call| call.callee) {
                Some(Callee::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd)) => {}
                _ => operands.iter().copied().chain(self.body.callee(instruction)).for_each(|used| self.escape(used)),
            },
        }
    }

    #[inline]
    fn slot(&self, operand: Operand) -> Option<LocalId> {
        let Value::Local(local) = operand.value else { return None };
        match self.promotions[local.0 as usize] {
            Promotion::No => None,
            Promotion::SameAs(slot) => Some(slot),
            _ => Some(local),
        }
    }

    #[inline]
    fn escape(&mut self, operand: Operand) {
        if let Some(slot) = self.slot(operand) {
            self.promotions[slot.0 as usize] = Promotion::No;
        }
    }

    fn access(&mut self, address: Operand, ty: Type) {
        let Some(slot) = self.slot(address) else { return };
        let promotion = &mut self.promotions[slot.0 as usize];
        *promotion = match *promotion {
            Promotion::Unused(size) if self.types.size(ty) <= size && self.types.parts(ty) <= limits::FEW_PARTS => {
                Promotion::As(ty)
            }
            Promotion::As(before) if before == ty => Promotion::As(ty),
            _ => Promotion::No,
        };
    }
}
