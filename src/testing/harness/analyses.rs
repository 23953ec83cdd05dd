//! What the analyses have found, as notes on a function's text, so that file tests can expect it.

use bevy_ecs::prelude::*;

use crate::{
    analysis::{
        extended_blocks::ExtendedBlocks, frequency::Frequencies, loops::Loops, outs::Outs,
        postdominance::PostDominators, variables::Variables,
    },
    ir::{BlockIndex, Cfg, Dominators, Graph, NodeId, Op, Pass, State, system, text::function_lines},
};

/// The properties that are results, and not shapes of the graph.
pub const RESULTS: State = State::CONSISTENT_DOMINANCE
    .union(State::CONSISTENT_POSTDOMINANCE)
    .union(State::CONSISTENT_LOOPINFO)
    .union(State::VALID_EXTENDED_BLOCKS)
    .union(State::CONSISTENT_OUTS)
    .union(State::CONSISTENT_OUT_EDGES)
    .union(State::CONSISTENT_ENTITY_USAGE);

/// Which results are wanted, and the text so far.
#[derive(Resource, Default)]
pub struct Notes(pub State, pub String);

pub const TAKE_NOTES: Pass = Pass::new("take-notes", "Describes the results of analyses", || system(take_notes));

type BlockResults<'w> =
    (Res<'w, Dominators>, Res<'w, PostDominators>, Res<'w, Loops>, Res<'w, Frequencies>, Res<'w, ExtendedBlocks>);

fn take_notes(
    graph: Graph,
    cfg: Res<Cfg>,
    (dominators, postdominators, loops, frequencies, extended): BlockResults,
    (outs, variables): (Res<Outs>, Res<Variables>),
    mut notes: ResMut<Notes>,
) {
    let Notes(wanted, text) = &mut *notes;
    // The printer numbers blocks in the same order.
    let name = |block: Option<BlockIndex>| block.map_or("none".into(), |block| format!("b{}", block.0));
    let of_block = |block, property| match property {
        State::CONSISTENT_DOMINANCE => Some(format!("dominator {}", name(dominators.parent(block)))),
        State::CONSISTENT_POSTDOMINANCE => Some(format!("post-dominator {}", name(postdominators.parent(block)))),
        State::VALID_EXTENDED_BLOCKS => Some(format!("root {}", name(Some(extended.root(block))))),
        State::CONSISTENT_LOOPINFO => {
            let header = name(loops.innermost(block).map(|innermost| loops.header(innermost)));
            Some(format!("loop {header}, depth {}, frequency {:.1}", loops.depth(block), frequencies.block(block)))
        }
        _ => None,
    };
    let of_value = |node: NodeId, property| match property {
        State::CONSISTENT_OUTS => Some(format!("{} users", outs.users(node).count())),
        State::CONSISTENT_OUT_EDGES => Some(format!("{} uses", graph.uses(node).count())),
        State::CONSISTENT_ENTITY_USAGE => variables
            .target(node)
            .map(|variable| Vec::from_iter(variable.usage.iter_names().map(|(name, _)| name.to_lowercase())).join(" ")),
        _ => None,
    };
    for line in function_lines(&graph) {
        let note = |property| match line.node? {
            block if graph.op(block) == Op::BLOCK => of_block(cfg.index(block), property),
            value => graph.mode(value).is_data().then(|| of_value(value, property))?,
        };
        *text += &wanted.iter().filter_map(note).fold(line.text.clone(), |line, note| format!("{line} ; {note}"));
        text.push('\n');
    }
}
