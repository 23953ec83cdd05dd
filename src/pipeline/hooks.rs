//! The built-in hooks: systems that read a graph's events after each pass.

use std::{fmt::Write, ptr};

use bevy_ecs::{prelude::*, system::BoxedSystem};

use crate::ir::{Event, Index, Reason, Registry, Subscriptions, system};

/// A system that reads events, and the events that it needs.
#[derive(Clone, Copy, Debug)]
pub struct Hook {
    pub subscriptions: Subscriptions,
    pub system: fn() -> BoxedSystem,
}

/// Fills [`Counters`].
pub const STATISTICS: Hook = Hook { subscriptions: Subscriptions::REWRITES, system: || system(count) };

/// Fills [`Trace`].
pub const TRACE: Hook = Hook { subscriptions: Subscriptions::all(), system: || system(trace) };

/// What passes have done. An entry may be listed more than once.
#[derive(Resource, Clone, Debug, Default)]
pub struct Counters {
    /// How often each pass has rewritten for each reason.
    pub rewrites: Vec<(&'static str, Reason, u64)>,
    pub work: Vec<(&'static str, u32)>,
}

/// A line for each event.
#[derive(Resource, Clone, Debug, Default)]
pub struct Trace(pub String);

fn count(mut events: MessageReader<Event>, mut counters: ResMut<Counters>) {
    let Counters { rewrites, work } = &mut *counters;
    for &event in events.read() {
        // Comparing addresses is far quicker than comparing names.
        match event {
            Event::Rewrite { pass, reason } => {
                let is_same = |it: &&mut (&str, Reason, u64)| {
                    ptr::eq(it.1.rule, reason.rule) && ptr::eq(it.0, pass) && it.1.kind == reason.kind
                };
                match rewrites.iter_mut().rfind(is_same) {
                    Some((.., count)) => *count += 1,
                    None => rewrites.push((pass, reason, 1)),
                }
            }
            Event::Work { pass, amount } => match work.iter_mut().find(|it| ptr::eq(it.0, pass)) {
                Some((_, sum)) => *sum = sum.saturating_add(amount),
                None => work.push((pass, amount)),
            },
            _ => {}
        }
    }
}

fn trace(mut events: MessageReader<Event>, registry: Res<Registry>, mut trace: ResMut<Trace>) {
    let name = |op| registry.info(op).name;
    let text = &mut trace.0;
    for &event in events.read() {
        let written = match event {
            Event::PassStart { pass } => writeln!(text, "pass {pass}"),
            Event::NewNode { node, op, mode, .. } => {
                writeln!(text, "  new n{} {}.{}", node.index(), name(op), mode.name())
            }
            Event::SetInput { node, position, old, new } => {
                writeln!(text, "  input {position} of n{}: n{} -> n{}", node.index(), old.index(), new.index())
            }
            Event::Replace { old, old_op, new, new_op, reason, .. } => {
                let (old, new) = (old.index(), new.index());
                writeln!(text, "  replace n{old} {} by n{new} {} ({})", name(old_op), name(new_op), reason.rule)
            }
            Event::Rewrite { reason, .. } => writeln!(text, "  rule {} ({})", reason.rule, reason.kind.name()),
            Event::Normalize { node } => writeln!(text, "  normalize n{}", node.index()),
            Event::Lower { node, op } => writeln!(text, "  lower n{} {}", node.index(), name(op)),
            Event::Inline { call, .. } => writeln!(text, "  inline n{}", call.index()),
            Event::TailRecursion { calls } => writeln!(text, "  tail recursion: {calls} calls"),
            Event::IfConversion { branch, outcome } => {
                writeln!(text, "  if-conversion of n{}: {outcome:?}", branch.index())
            }
            _ => Ok(()),
        };
        written.expect("a string takes any text");
    }
}
