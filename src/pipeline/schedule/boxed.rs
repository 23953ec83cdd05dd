//! Lets a boxed system be piped into another, which bevy offers only for systems of a known type.

use bevy_ecs::{
    change_detection::{CheckChangeTicks, Tick},
    prelude::*,
    system::{BoxedSystem, RunSystemError, SystemAccess, SystemStateFlags},
    world::{DeferredWorld, unsafe_world_cell::UnsafeWorldCell},
};
use bevy_utils::DebugName;

pub struct Boxed(pub BoxedSystem);

impl System for Boxed {
    type In = ();
    type Out = ();

    /// A system that skips itself counts as run, so that what it is piped into runs too.
    unsafe fn run_unsafe(&mut self, (): (), world: UnsafeWorldCell) -> Result<(), RunSystemError> {
        // SAFETY: our caller's guarantees are passed on.
        match unsafe { self.0.run_unsafe((), world) } {
            Err(RunSystemError::Skipped(_)) => Ok(()),
            result => result,
        }
    }

    fn name(&self) -> DebugName {
        self.0.name()
    }

    fn flags(&self) -> SystemStateFlags {
        self.0.flags()
    }

    fn initialize(&mut self, world: &mut World) -> SystemAccess {
        self.0.initialize(world)
    }

    fn apply_deferred(&mut self, world: &mut World) {
        self.0.apply_deferred(world);
    }

    fn queue_deferred(&mut self, world: DeferredWorld) {
        self.0.queue_deferred(world);
    }

    fn check_change_tick(&mut self, check: CheckChangeTicks) {
        self.0.check_change_tick(check);
    }

    fn get_last_run(&self) -> Tick {
        self.0.get_last_run()
    }

    fn set_last_run(&mut self, last_run: Tick) {
        self.0.set_last_run(last_run);
    }
}
