//! What looks on between passes: the verifier, the hooks and the clock.

use std::time::Duration;

use bevy_ecs::{prelude::*, system::BoxedSystem};

use crate::ir::Event;

#[derive(Resource, Default)]
pub struct Watchers {
    /// The systems that read events, run after every pass.
    pub hooks: Option<Schedule>,
    /// They read only events that name their pass, so once at the end of a stage is enough.
    pub hooks_can_wait: bool,
    /// Checks the graph after every pass, and fails it if something is wrong.
    pub verifier: Option<BoxedSystem>,
    /// How long each pass has taken, if that is wanted.
    pub timings: Option<Vec<(&'static str, Duration)>>,
}

impl Watchers {
    /// Whether anything has to run between one pass and the next.
    pub fn see_each_pass(&self) -> bool {
        self.hooks.is_some() && !self.hooks_can_wait || self.verifier.is_some()
    }

    /// Adds to a pass's total, if passes are timed.
    pub fn add_time(&mut self, pass: &'static str, time: Duration) {
        let Some(timings) = &mut self.timings else { return };
        match timings.iter_mut().find(|entry| entry.0 == pass) {
            Some(entry) => entry.1 += time,
            None => timings.push((pass, time)),
        }
    }
}

/// Runs the verifier and the hooks.
pub fn after_pass(world: &mut World) {
    if let Some(mut verifier) = world.resource_mut::<Watchers>().verifier.take() {
        verifier.run((), world).expect("the world has what the verifier needs");
        world.resource_mut::<Watchers>().verifier = Some(verifier);
    }
    run_hooks(world);
}

/// Lets the hooks read the events so far.
pub fn run_hooks(world: &mut World) {
    if !world.resource::<Messages<Event>>().is_empty() {
        if let Some(mut hooks) = world.resource_mut::<Watchers>().hooks.take() {
            hooks.run(world);
            world.resource_mut::<Watchers>().hooks = Some(hooks);
        }
        world.resource_mut::<Messages<Event>>().clear();
    }
}
