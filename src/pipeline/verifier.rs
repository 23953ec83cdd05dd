//! Runs the verifier between passes, so that a fault names the pass that made it.

use bevy_ecs::{system::BoxedSystem, world::World};

use super::table::CLAIMS;
use crate::ir::{Graph, State, system, verify::verify};

/// A system that fails a graph that is malformed or claims what is not true.
pub fn verifier(world: &mut World) -> BoxedSystem {
    let mut claims: Vec<_> = CLAIMS.iter().map(|claim| (claim.flag, (claim.holds)())).collect();
    claims.iter_mut().for_each(|(_, holds)| _ = holds.initialize(world));
    let mut verifier = system(move |world: &mut World| {
        if let Some(fault) = find_fault(world, &mut claims) {
            Graph::of(world, |graph| {
                let pass = graph.gate().pass;
                graph.fail(format!("the graph is malformed after `{pass}`: {fault}"));
            });
        }
    });
    verifier.initialize(world);
    verifier
}

fn find_fault(world: &mut World, claims: &mut [(State, BoxedSystem<(), bool>)]) -> Option<String> {
    let verified = Graph::of(world, |graph| {
        graph.failure().is_none().then(|| verify(graph).map(|()| graph.state()).map_err(|fault| fault.report(graph)))
    });
    let state = match verified? {
        Ok(state) => state,
        Err(report) => return Some(report),
    };
    claims.iter_mut().filter(|(flag, _)| state.contains(*flag)).find_map(|(flag, holds)| {
        let holds = holds.run((), world).expect("the world has what every analysis needs");
        (!holds).then(|| {
            format!("it claims {}, which no longer holds", String::from_iter(flag.iter_names().map(|(name, _)| name)))
        })
    })
}
