//! Turns the stores of loops that fill or copy arrays into calls of `memset` and `memcpy`, which the C library has tuned
//! for the processor at hand.

use bevy_ecs::system::Res;

use super::{
    LOOPS,
    dependence::Stream,
    evolution::{Evolutions, multiple},
    may_loop,
    shape::Shape,
    summary::Summary,
    trips::Bound,
};
use crate::{
    analysis::{
        alias::{Aliases, access_mode},
        effects::is_simple_access,
        loops::Loops,
        outs::Outs,
        variables::Variables,
    },
    ir::{
        Attributes, Cfg, Conversion, Dominators, Graph, GraphView, Mode, NodeId, Op, Pass, Reason, RewriteKind, system,
    },
    opt::memory::ALIASES,
};

/// A loop that is left with nothing to do is removed by `dead-loops`.
pub const LOOP_IDIOMS: Pass =
    Pass::new("loop-idioms", "Calls `memset` and `memcpy` for loops that do the same", || system(loop_idioms))
        .costly()
        .requires(LOOPS.union(ALIASES))
        .only_if(|graph| {
            may_loop(graph)
                && graph.may_contain(Op::STORE)
                && !graph.header().attributes.contains(Attributes::NO_BUILTIN)
        });

const IDIOM: Reason = Reason::new("loop-idiom", RewriteKind::Loop);

/// A constant number of bytes up to this is left to the vectorizer, which does without a call.
const FEW_BYTES: u64 = 256;

/// Whether the library's functions are another unit's, so that this loop cannot be part of them.
fn has_library(graph: &GraphView) -> bool {
    ["memset", "memcpy"].into_iter().all(|name| graph.library_name(graph.runtime(name)).is_some())
}

/// What a loop writes to each element.
enum Source {
    /// A value whose bytes are all alike.
    Byte(NodeId),
    Array(Stream),
}

struct Idiom<'a> {
    shape: Shape<'a>,
    evolutions: Evolutions<'a>,
    bound: Bound,
    /// All stores of the loop.
    stores: Vec<(NodeId, Stream, Source)>,
}

fn loop_idioms(
    mut graph: Graph,
    (cfg, dominators, loops): (Res<Cfg>, Res<Dominators>, Res<Loops>),
    (outs, variables): (Res<Outs>, Res<Variables>),
) {
    let aliases = Aliases { graph: &graph, variables: &variables };
    let idioms: Vec<Idiom> =
        Shape::leaves(&cfg, &loops).filter_map(|shape| Idiom::of(aliases, &dominators, &outs, shape)).collect();
    for idiom in idioms {
        if graph.allows(IDIOM) {
            idiom.call_library(&mut graph);
        }
    }
}

impl<'a> Idiom<'a> {
    fn of(aliases: Aliases, dominators: &Dominators, outs: &Outs, shape: Shape<'a>) -> Option<Idiom<'a>> {
        let (graph, mut evolutions) = (aliases.graph, Evolutions::new(shape));
        let test = shape.is_straight().then(|| shape.bottom_test(graph))??;
        let summary =
            Summary::of(graph, dominators, shape).filter(|summary| (1..=4).contains(&summary.effects.len()))?;
        let mut stream = |access| {
            let address =
                is_simple_access(graph, access).then(|| evolutions.certain(graph, graph.input(access, 1)))??;
            Some(Stream { address, size: access_mode(graph, access).bytes().into() }).filter(Stream::is_consecutive)
        };
        let mut stores = Vec::new();
        for &store in &summary.effects {
            let value = graph.binary(store, Op::STORE)?.right;
            let is_uniform =
                graph.constant_bytes(value).is_some_and(|bytes| bytes.iter().all(|&byte| byte == bytes[0]));
            let source = match graph.op(value) {
                _ if is_uniform || graph.mode(value) == Mode::I8 && shape.is_invariant(graph, value) => {
                    Source::Byte(value)
                }
                Op::LOAD => Source::Array(stream(value)?),
                _ => return None,
            };
            let target = stream(store)
                .filter(|it| !matches!(&source, Source::Array(from) if from.address.step != it.address.step))?;
            stores.push((store, target, source));
        }
        let bound = Bound::of(graph, &mut evolutions, test).filter(Bound::is_exact)?;
        let is_short = |passes: u64| stores.iter().all(|(_, target, _)| passes < FEW_BYTES / target.size as u64);
        let accesses = summary.memory_nodes(graph, outs)?;
        let is_alone = |&store: &NodeId| {
            let written = aliases.location(store).of_any_type();
            let others =
                accesses.iter().filter(|&&other| other != store && matches!(graph.op(other), Op::LOAD | Op::STORE));
            others.into_iter().all(|&other| !aliases.may_share_memory(&written, &aliases.location(other)))
        };
        let pays = !bound.constant_passes().is_some_and(is_short);
        (pays && summary.effects.iter().all(is_alone) && has_library(graph)).then_some(Idiom {
            shape,
            evolutions,
            bound,
            stores,
        })
    }

    fn call_library(&self, graph: &mut Graph) {
        let (Shape { header, entry, .. }, evolutions) = (self.shape, &self.evolutions);
        let jump = graph.input(header, entry);
        let (before, mut memory) = (graph.input(jump, 0), graph.input(jump, 0));
        graph.move_to(jump);
        let (first, last) = (graph.constant(Mode::I64, 0), self.bound.build_passes(graph, evolutions));
        let trips = graph.combine_with(Op::ADD, last, 1);
        for (store, target, source) in &self.stores {
            let lowest = if target.address.step > 0 { first } else { last };
            let (name, from) = match source {
                Source::Array(array) => ("memcpy", evolutions.build_at(graph, &array.address, Mode::Ptr, lowest)),
                &Source::Byte(value) => match graph.constant_bits(value) {
                    Some(bits) => ("memset", graph.constant(Mode::I32, bits & 0xff)),
                    None => ("memset", graph.convert(Conversion::ZeroExtend, value, Mode::I32)),
                },
            };
            let (to, size) =
                (evolutions.build_at(graph, &target.address, Mode::Ptr, lowest), multiple(graph, trips, target.size));
            let call = graph.call_runtime(memory, name, &[to, from, size], &[Mode::Ptr]);
            memory = graph.new_proj(call, 0, Mode::Memory);
            graph.replace(*store, graph.input(*store, 0));
        }
        graph.set_input(jump, 0, memory);
        self.shape.enter_with(graph, before, memory);
    }
}
