//! The x86-64 back end.

use bevy_ecs::resource::Resource;
use firn_schema::Code;

use crate::ir::Registry;

/// The code that the `emit` stage leaves.
#[derive(Resource, Default)]
pub struct Emitted(pub Code);

/// Adds the back end's ops to a registry.
pub fn register_ops(registry: &mut Registry) {
    registry.register_names =
        &["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15"];
}
pub mod object;
