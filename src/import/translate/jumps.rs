//! `__builtin_setjmp` and `__builtin_longjmp`. Under CET a jump must also drop the shadow stack's entries for the frames
//! that it leaves.

use firn_schema::UnitFlags;

use super::{Translator, assembly::Statement};
use crate::{
    import::types::Type,
    ir::{Attr, Mode, NodeId, Op},
};

/// The buffer's fourth word takes the shadow stack pointer. `rdssp` does nothing where there is no shadow stack.
const SAVE_SHADOW_STACK: &str = "xorl %eax, %eax; rdsspq %rax; movq %rax, 24($0)";

/// Pops one entry at a time until the pointer is the saved one.
const UNWIND_SHADOW_STACK: &str = "\
    movl $$1, %ecx; 1: xorl %eax, %eax; rdsspq %rax; testq %rax, %rax; jz 2f; \
    cmpq 24($0), %rax; jae 2f; incsspq %rcx; jmp 1b; 2:";

impl Translator<'_, '_> {
    pub(super) fn set_jump(&mut self, buffer: NodeId) -> NodeId {
        self.on_shadow_stack(SAVE_SHADOW_STACK, buffer);
        self.effect_with_value(Op::SET_JUMP, &[buffer], Attr::NONE, Mode::I32)
    }

    pub(super) fn long_jump(&mut self, buffer: NodeId) {
        self.on_shadow_stack(UNWIND_SHADOW_STACK, buffer);
        self.effect(Op::LONG_JUMP, &[buffer], Attr::NONE);
    }

    fn on_shadow_stack(&mut self, template: &str, buffer: NodeId) {
        if self.module.flags.unit.contains(UnitFlags::SHADOW_STACK) {
            let constraints = "r,~{rax},~{rcx},~{memory}";
            self.assembled(Type::Void, Statement { template, constraints, outputs: &[], inputs: &[buffer] });
        }
    }
}
