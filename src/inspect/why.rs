//! What was not done to a function, and why. Passes tell a hook, which only a replay installs.

use std::sync::Arc;

use bevy_ecs::prelude::*;
use firn_store::Store;
use hashbrown::HashSet;
use rayon::prelude::*;

use super::{Found, History, Replay, Result, demangle, source::Position};
use crate::{
    analysis::{frequency::Frequencies, loops::Loops},
    ir::{Cfg, Event, Graph, GraphView, NodeId, NodeSet, Obstacle, Op, OpFlags, Subscriptions, system},
    pipeline::{hooks::Hook, table::Stage},
    x86::allocate::SPILL,
};

const LISTENER: Hook =
    Hook { subscriptions: Subscriptions::MISSES.union(Subscriptions::GRAPHS), system: || system(listen) };

/// Something that a pass left undone.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Note {
    pub unit: String,
    pub function: String,
    pub pass: &'static str,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub message: String,
    /// How often the place runs: in all if there is a profile, and else for each call, by estimate.
    pub heat: f32,
}

/// What the hook has heard of one function.
#[derive(Resource, Default)]
struct Heard(Vec<Miss>);

struct Miss {
    pass: &'static str,
    /// A load or a call, in the stage that is under way. The note goes if a later pass removes it.
    subject: Option<NodeId>,
    position: Option<Position>,
    message: String,
    heat: f32,
}

/// The notes on some functions: the hottest first, and each only once. `pass` leaves out those of all others.
pub fn why(store: &Store, functions: &[Found], pass: Option<&str>) -> Result<Vec<Note>> {
    let units = Vec::from_iter(functions.chunk_by(|a, b| Arc::ptr_eq(&a.history, &b.history)));
    let of_unit = |found: &[Found]| {
        let mut explainer = Explainer::new(store, &found[0].history)?;
        found.iter().map(|it| explainer.notes(&it.function)).collect::<Result<Vec<_>>>()
    };
    let notes: Vec<_> = units.into_par_iter().map(of_unit).collect::<Result<_>>()?;
    let mut notes = Vec::from_iter(notes.into_iter().flatten().flatten());
    notes.retain(|note| pass.is_none_or(|pass| pass == note.pass));
    Ok(in_order(notes))
}

fn in_order(mut notes: Vec<Note>) -> Vec<Note> {
    notes.sort_by(|a, b| b.heat.total_cmp(&a.heat));
    let mut seen = HashSet::new();
    notes.retain(|note| {
        // A line of a header that several units include is one place.
        let owner = note.line.is_none().then(|| (note.unit.clone(), note.function.clone()));
        seen.insert((owner, note.file.clone(), note.line, note.message.clone()))
    });
    notes
}

/// Finds the notes on one unit's functions.
pub(super) struct Explainer<'a> {
    store: &'a Store,
    history: &'a History,
    replay: Replay<'a>,
}

impl<'a> Explainer<'a> {
    pub fn new(store: &'a Store, history: &'a History) -> Result<Explainer<'a>> {
        Ok(Explainer { store, history, replay: Replay::with_hook(store, history, LISTENER)? })
    }

    /// A function that was inlined everywhere has none, since its callers have them.
    pub fn notes(&mut self, function: &str) -> Result<Vec<Note>> {
        let Some(last) = self.history.layers().last().filter(|it| it.functions.contains_key(function)) else {
            return Ok(Vec::new());
        };
        self.replay.worker.world().insert_resource(Heard::default());
        for stage in [Stage::Simplify, Stage::Inline, Stage::Optimize].into_iter().filter(|&it| it <= last.stage) {
            if self.replay.run(stage, function)? {
                self.replay.worker.world().resource_scope(|world, mut heard: Mut<Heard>| {
                    Graph::of(world, |graph| heard.end_stage(graph));
                });
            }
        }
        let mut misses = std::mem::take(&mut self.replay.worker.world().resource_mut::<Heard>().0);
        if let Some(allocated) = self.history.version(Stage::Allocate, function) {
            misses.extend(allocated.with_graph(self.store, |graph| spills(graph))?);
        }
        let note = |Miss { pass, position, message, heat, .. }| {
            let (unit, function) = (self.history.record.name.clone(), function.into());
            let (file, line) = position.map(|Position { file, line }| (file, line)).unzip();
            Note { unit, function, pass, file, line, message, heat }
        };
        Ok(in_order(misses.into_iter().map(note).collect()))
    }
}

fn listen(world: &mut World) {
    world.resource_scope(|world, mut heard: Mut<Heard>| {
        let events = Vec::from_iter(world.resource::<Messages<Event>>().iter_current_update_messages().copied());
        Graph::of(world, |graph| heard.take_in(graph, &events));
    });
}

impl Heard {
    fn take_in(&mut self, graph: &GraphView, events: &[Event]) {
        let mut flow = None;
        for &event in events.iter().filter(|_| graph.failure().is_none()) {
            match event {
                // A pass that runs again has the last word.
                Event::PassStart { pass } => self.0.retain(|miss| miss.pass != pass),
                Event::Missed { pass, node, done, obstacle } if graph.resolve(node) == node => {
                    let (cfg, frequencies) = flow.get_or_insert_with(|| {
                        let cfg = Cfg::new(graph);
                        let frequencies = Frequencies::new(graph, &cfg, &Loops::new(&cfg));
                        (cfg, frequencies)
                    });
                    let block =
                        Some(node).filter(|&it| graph.is_pinned(it)).map_or(graph.entry(), |it| graph.block(it));
                    let message = format!("{} not {done}: {}", subject(graph, node), explain(graph, obstacle));
                    let miss = |block| Miss::at(graph, node, pass, message, frequencies.block(block));
                    self.0.extend(cfg.find(block).and_then(miss));
                }
                _ => {}
            }
        }
    }

    fn end_stage(&mut self, graph: &GraphView) {
        let mut live = NodeSet::default();
        graph.live_nodes(&Cfg::new(graph)).into_iter().for_each(|node| _ = live.insert(node));
        self.0.retain_mut(|miss| miss.subject.take().is_none_or(|node| live.contains(node)));
    }
}

impl Miss {
    /// `None` in code that only the system's headers have a part in.
    fn at(graph: &GraphView, node: NodeId, pass: &'static str, message: String, frequency: f32) -> Option<Miss> {
        let positions = Position::all_of(graph, node);
        let calls = graph.header().heat.map_or(1.0, |heat| heat.calls as f32);
        let subject = Some(node).filter(|&node| !graph.has(node, OpFlags::CFOPCODE));
        let miss = Miss { pass, subject, position: Position::of(graph, node), message, heat: calls * frequency };
        (positions.is_empty() || !positions.iter().all(Position::is_in_system)).then_some(miss)
    }
}

fn subject(graph: &GraphView, node: NodeId) -> String {
    match graph.op(node) {
        Op::CALL => match graph.direct_callee(node).map(|callee| graph.symbol_name(callee)) {
            Some(name) => format!("call of `{}`", demangle(&name).unwrap_or(name)),
            None => "indirect call".into(),
        },
        Op::LOAD => "load".into(),
        Op::STORE => "store".into(),
        Op::COPY_B => "copy".into(),
        Op::ORDERED_LOAD | Op::ATOMIC | Op::COMPARE_SWAP => "volatile or atomic access".into(),
        Op::ASM => "inline assembly".into(),
        _ if graph.has(node, OpFlags::CFOPCODE) => "loop".into(),
        _ => graph.info(node).name.into(),
    }
}

fn explain(graph: &GraphView, obstacle: Obstacle) -> String {
    match obstacle {
        Obstacle::Fact(clause) => clause.into(),
        Obstacle::Size { added, limit } => format!("its cost is {added} instructions, against a limit of {limit}"),
        Obstacle::Effect(effect) => {
            let place = Position::of(graph, effect).map(|position| format!(" at {position}")).unwrap_or_default();
            format!("the {}{place} is in the way", subject(graph, graph.producer(effect)))
        }
    }
}

/// A note for each loop in which registers go to the stack and back, not counting its inner loops.
fn spills(graph: &GraphView) -> Vec<Miss> {
    let cfg = Cfg::new(graph);
    let (loops, live) = (Loops::new(&cfg), graph.live_nodes(&cfg));
    let frequencies = |block| graph.attr(block).bits as f32 / 1024.0;
    let mut by_loop = indexmap::IndexMap::<_, (NodeId, [usize; 2])>::new();
    for node in live.into_iter().filter(|&node| graph.op(node) != Op::PHI && graph.op(node) != Op::END) {
        let reloads = graph.inputs(node).filter(|&input| graph.op(input) == Op::SPILL).count();
        let counts = [usize::from(graph.op(node) == Op::SPILL), reloads.max((graph.op(node) == Op::RELOAD).into())];
        if counts != [0, 0]
            && let Some(index) = cfg.find(graph.block(node)).and_then(|block| loops.innermost(block))
        {
            let (hottest, sums) = by_loop.entry(loops.header(index)).or_insert((graph.block(node), [0, 0]));
            *sums = [sums[0] + counts[0], sums[1] + counts[1]];
            *hottest = std::cmp::max_by_key(*hottest, graph.block(node), |&block| graph.attr(block).bits);
        }
    }
    let miss = |(header, (hottest, [stores, loads])): (_, (NodeId, [usize; 2]))| {
        let latches = cfg.predecessors(header).iter().copied().filter(|&source| source >= header);
        let ends = latches.flat_map(|latch| [latch, cfg.predecessors(latch)[0]]).chain([header]);
        let mut ends = ends.map(|block| graph.terminator(cfg.block(block)));
        let test = ends.clone().find(|&end| graph.has(end, OpFlags::FORKING)).or(ends.next())?;
        let message = format!("loop has more live values than registers: spills {stores}, reloads {loads}");
        Miss::at(graph, test, SPILL.name, message, frequencies(hottest))
    };
    by_loop.into_iter().filter_map(miss).collect()
}
