//! The inliner. It works bottom-up: callees have been through this stage before their callers, so each decision sees
//! the code that it would copy.

mod body;
mod cost;
mod splice;
mod unwind;

use std::{cell::Cell, collections::VecDeque, rc::Rc};

use bevy_ecs::system::{Res, ResMut};
use hashbrown::HashMap;
use smallvec::SmallVec;

use self::{body::Body, cost::SharedVariables};
use crate::{
    analysis::{
        effects::{call_attributes, guard},
        frequency::{Frequencies, SELDOM},
    },
    editor::split,
    ir::{
        Attributes, Cfg, Event, Graph, GraphView, Nesting, NodeId, Obstacle, Op, Pass, PassOption, Reason, RewriteKind,
        Slot, State, Usage, system,
    },
};

/// Inlines what the cost model accepts, and then looks at the calls that this brings in.
pub const INLINE: Pass = Pass::new("inline", "Replaces calls by the bodies of their callees", || system(inline))
    .requires(State::CONSISTENT_DOMINANCE.union(State::CONSISTENT_LOOPINFO))
    .options(&[THRESHOLD])
    .only_if(may_inline);

/// Programs rely on it, so it runs at every level. After [`INLINE`] it finds nothing left to do.
pub const ALWAYS_INLINE: Pass =
    Pass::new("always-inline", "Inlines the functions that demand it", || system(always_inline))
        .required()
        .requires(State::PRUNED)
        .only_if(may_inline);

const THRESHOLD: PassOption =
    PassOption { name: "threshold", default: 30, summary: "How many instructions an ordinary callee may add" };

const DEMANDED: Reason = Reason::new("inline-always", RewriteKind::Inline);
const ONLY_CALL: Reason = Reason::new("inline-only-call", RewriteKind::Inline);
const SMALL: Reason = Reason::new("inline-small", RewriteKind::Inline);
const SPLIT: Reason = Reason::new("split-at-calls", RewriteKind::Normalize);

const RECURSION: Obstacle = Obstacle::Fact("it is recursive");
const LARGE_CALLER: Obstacle = Obstacle::Fact("the caller has grown too large");
const DEEP_NESTING: Obstacle = Obstacle::Fact("the inlined code that it is in has grown too large");

/// How many nodes a caller may grow to for a small callee, and for an only call.
const MAX_NODES_FOR_SMALL: usize = 60_000;
const MAX_NODES_FOR_ONLY_CALL: usize = 30_000;
/// A function whose `always_inline` calls add more nodes than this is refused.
const MAX_DEMANDED_NODES: usize = 1 << 20;
/// Limits for a caller that is itself `always_inline`: the size of one callee, and of all together. The calls that
/// remain are inlined in its own callers, so code that doubles at each level is optimized only once.
const MAX_PASSED_ON_CALLEE: usize = 1 << 14;
const MAX_PASSED_ON_NODES: usize = 1 << 16;
const FEW_NODES: usize = 100;
/// The most instructions that are moved into their only caller.
const MAX_ONLY_CALLEE: i64 = 2_500;
/// How deeply the inlining of small callees may nest.
const MAX_DEPTH: usize = 5;
/// A small callee, together with those that are then inlined into its copy, may add this many times the threshold.
const MAX_NESTED_GROWTH: i64 = 20;
/// A callee with a larger frame is not inlined into a recursive caller, or at a cold call site.
const MAX_FRAME: u64 = 512;
/// From this frequency on a call is hot.
const HOT: f32 = 2.0;
/// A call that a profile shows to be hot may add this many times the threshold.
const PROFILED_HOT_FACTOR: i64 = 10;

fn may_inline(graph: &GraphView) -> bool {
    graph.may_contain(Op::CALL) && !graph.header().attributes.contains(Attributes::NAKED)
}

fn inline(mut graph: Graph, cfg: Res<Cfg>, frequencies: Res<Frequencies>) {
    let threshold = Some(graph.option(&THRESHOLD));
    Inliner { threshold, ..Inliner::default() }.run(&mut graph, &cfg, |block| frequencies.block(cfg.index(block)));
}

fn always_inline(mut graph: Graph, mut cfg: ResMut<Cfg>) {
    cfg.update(&graph);
    Inliner::default().run(&mut graph, &cfg, |_| 1.0);
}

/// A call that is going to be inlined.
struct Site {
    call: NodeId,
    body: Rc<Body>,
    reason: Reason,
    context: Context,
}

/// Where a call stands.
#[derive(Clone)]
struct Context {
    frequency: f32,
    /// The callees whose copies it is in, the outermost first.
    within: SmallVec<[Slot; 4]>,
    /// The budget of the outermost small callee that this call was copied from. All calls in that copy share it.
    growth: Option<Rc<Cell<Growth>>>,
}

/// The instructions added by a small callee and by those inlined into its copy, not counting savings from arguments.
#[derive(Clone, Copy, Default)]
struct Growth {
    total: i64,
    /// Of the callees that share a cycle with the caller.
    in_cycle: i64,
}

#[derive(Default)]
struct Inliner {
    /// `None` in the `always-inline` pass.
    threshold: Option<i64>,
    bodies: HashMap<Slot, Result<Rc<Body>, Obstacle>>,
    /// The size that the graph will have once the chosen sites are done.
    nodes: usize,
    /// How many of those nodes were demanded.
    demanded_nodes: usize,
    is_recursive: bool,
    variables: SharedVariables,
}

impl Inliner {
    fn run(&mut self, graph: &mut Graph, cfg: &Cfg, frequency: impl Fn(NodeId) -> f32) {
        let calls = super::calls::calls(graph, cfg);
        self.nodes = graph.id_count();
        self.is_recursive =
            self.threshold.is_some() && calls.iter().any(|&call| graph.direct_callee(call) == Some(graph.own_symbol()));
        if self.threshold.is_some() {
            self.variables = SharedVariables::of(graph, &calls);
        }
        let mut sites = VecDeque::new();
        for call in calls {
            let context = Context { frequency: frequency(graph.block(call)), within: SmallVec::new(), growth: None };
            sites.extend(self.choose(graph, call, &context));
        }
        if sites.is_empty() || graph.failure().is_some() {
            return;
        }
        let (live, cuts) = (graph.live_nodes(cfg), sites.iter().map(|site| site.call));
        graph.requires(SPLIT);
        split::end_blocks_after(graph, cfg.blocks(), &live, &unguarded(graph, cuts));
        while let Some(site) = sites.pop_front().filter(|_| graph.failure().is_none()) {
            // Since the site was chosen, the call may have gained an exception edge, and the caller a personality
            // routine.
            if !site.body.fits(graph, site.call, site.reason == DEMANDED) {
                continue;
            } else if site.reason == DEMANDED {
                graph.requires(DEMANDED);
            } else if !graph.allows(site.reason) {
                continue;
            }
            sites.extend(self.expand(graph, site));
        }
    }

    /// Inlines one call, and chooses among those that come with it.
    fn expand(&mut self, graph: &mut Graph, Site { call, body, mut context, .. }: Site) -> Vec<Site> {
        graph.announce(Event::Inline { call, callee: body.symbol });
        let is_moved = is_only_call(graph, body.symbol, call_attributes(graph, call));
        let copy = splice::Copy::begin(graph, call, &body, is_moved);
        context.within.push(body.symbol);
        let sites: Vec<Site> = copy.calls.iter().filter_map(|&inner| self.choose(graph, inner, &context)).collect();
        copy.finish(graph, &body, unguarded(graph, sites.iter().map(|site| site.call)));
        sites
    }

    fn choose(&mut self, graph: &mut Graph, call: NodeId, context: &Context) -> Option<Site> {
        let callee = graph.direct_callee(call)?;
        let site = self.consider(graph, call, callee, context);
        if let Err(obstacle) = site
            && graph.reports_misses()
            && self.threshold.is_some()
            && graph.symbol(callee).defined
        {
            graph.missed(call, "inlined", obstacle);
        }
        site.ok()
    }

    fn consider(&mut self, graph: &mut Graph, call: NodeId, callee: Slot, context: &Context) -> Result<Site, Obstacle> {
        let attributes = call_attributes(graph, call);
        let is_demanded = attributes.contains(Attributes::ALWAYS_INLINE)
            && !graph.attr(call).call_attributes().contains(Attributes::NO_INLINE);
        if !is_demanded && (self.threshold.is_none() || attributes.contains(Attributes::NO_INLINE)) {
            return Err(Obstacle::Fact("it is marked noinline"));
        } else if context.within.contains(&callee) || callee == graph.own_symbol() {
            return Err(RECURSION);
        }
        let body = self.body(graph, callee)?;
        if !body.fits(graph, call, is_demanded) {
            return Err(Obstacle::Fact("its arguments, frame, target features or hardening do not suit the caller"));
        }
        let mut context = context.clone();
        let (reason, limit) = if is_demanded && body.nesting != Nesting::Endless {
            self.meets_demand(graph, &body).then_some((DEMANDED, usize::MAX)).ok_or(LARGE_CALLER)?
        } else if self.threshold.is_none() || body.calls_itself {
            return Err(RECURSION);
        } else if body.frame > MAX_FRAME && (self.is_recursive || context.frequency < 0.5) {
            return Err(Obstacle::Fact("its frame is large, and the call is rare or the caller recursive"));
        } else if is_only_call(graph, callee, attributes)
            && body.size <= MAX_ONLY_CALLEE
            && body.nesting == Nesting::Shallow
            && !will_be_copied(graph)
        {
            (ONLY_CALL, MAX_NODES_FOR_ONLY_CALL)
        } else {
            self.check_cost(graph, call, &body, &mut context)?;
            (SMALL, MAX_NODES_FOR_SMALL)
        };
        self.nodes = Some(self.nodes + body.columns().nodes().len()).filter(|&it| it <= limit).ok_or(LARGE_CALLER)?;
        Ok(Site { call, body, reason, context })
    }

    /// Whether an `always_inline` call is inlined here, or is left for this function's own callers to inline.
    fn meets_demand(&mut self, graph: &mut Graph, body: &Body) -> bool {
        let nodes = body.columns().nodes().len();
        let total = self.demanded_nodes + nodes;
        // A deep chain that has folded to a few nodes is cheap to copy. Within a call cycle, its final size is not
        // known yet.
        let is_cut = body.nesting == Nesting::Deep && (body.is_in_cycle || nodes > FEW_NODES);
        let is_costly = is_cut || nodes > MAX_PASSED_ON_CALLEE || total > MAX_PASSED_ON_NODES;
        if is_costly && will_be_dropped(graph) {
            return false;
        } else if total > MAX_DEMANDED_NODES {
            graph.fail("its `always_inline` calls add more than the limit of 2^20 nodes");
            return false;
        }
        self.demanded_nodes = total;
        true
    }

    fn body(&mut self, graph: &mut Graph, callee: Slot) -> Result<Rc<Body>, Obstacle> {
        self.bodies.entry(callee).or_insert_with(|| Body::of(graph, callee).map(Rc::new)).clone()
    }

    fn check_cost(
        &mut self,
        graph: &mut Graph,
        call: NodeId,
        body: &Body,
        context: &mut Context,
    ) -> Result<(), Obstacle> {
        let (attributes, usual) = (call_attributes(graph, call), self.threshold.unwrap_or(0));
        // With a profile, a call that is rare within its function may still run often.
        let is_seldom =
            context.frequency < SELDOM && !graph.header().heat.is_some_and(|it| it.is_hot(context.frequency));
        let threshold = if is_seldom || attributes.intersects(Attributes::COLD | Attributes::NO_RETURN) {
            0
        } else if context.within.is_empty() && graph.header().heat.is_some_and(|heat| heat.is_hot(context.frequency)) {
            usual * PROFILED_HOT_FACTOR
        } else if graph.header().attributes.contains(Attributes::OPTIMIZE_SIZE) {
            usual / 3
        } else {
            let bonuses = [attributes.contains(Attributes::INLINE_HINT), context.frequency >= HOT];
            usual + usual * bonuses.into_iter().map(i64::from).sum::<i64>()
        };
        if context.within.len() >= MAX_DEPTH {
            return Err(DEEP_NESTING);
        } else if body.size > (cost::MOST_SAVED * usual.max(10)).max(2 * threshold) {
            return Err(Obstacle::Size { added: body.size, limit: threshold });
        }
        // In a cycle of calls the body is not optimized yet, and will grow by what only it calls.
        let mut growth = cost::growth(graph, call, body, &self.variables);
        for &(inner, attributes) in &body.callees {
            if growth <= threshold && is_only_call(graph, inner, attributes) {
                growth += self.body(graph, inner).map_or(0, |inner| inner.size);
            }
        }
        if growth > threshold {
            return Err(Obstacle::Size { added: growth, limit: threshold });
        }
        context.affords(body, threshold.max(usual), MAX_NESTED_GROWTH * usual.max(10)).then_some(()).ok_or(DEEP_NESTING)
    }
}

impl Context {
    /// Charges a small callee to the budget of the copy that its call came from, if it fits. Without a budget, callees
    /// that are each small could multiply at every level of a call cycle.
    fn affords(&mut self, body: &Body, most_in_cycle: i64, most: i64) -> bool {
        let (is_outermost, added) = (self.growth.is_none(), cost::plain_growth(body).max(0));
        let shared = self.growth.get_or_insert_default();
        let Growth { total, in_cycle } = shared.get();
        let growth = Growth { total: total + added, in_cycle: in_cycle + if body.is_in_cycle { added } else { 0 } };
        let fits = growth.total <= most && (!body.is_in_cycle || growth.in_cycle <= most_in_cycle);
        let is_affordable = fits || is_outermost || added == 0;
        if is_affordable {
            shared.set(growth);
        }
        is_affordable
    }
}

/// Whether the callee goes away once a call with these attributes is inlined.
pub(super) fn is_only_call(graph: &GraphView, callee: Slot, attributes: Attributes) -> bool {
    !attributes.contains(Attributes::COPIED)
        && graph.symbol(callee).traits.linkage.is_local()
        && graph.usage(callee).as_ref().is_some_and(Usage::is_one_call)
}

/// Whether the function is `always_inline`. Its calls are then considered again in each of its callers.
fn will_be_copied(graph: &GraphView) -> bool {
    graph.header().attributes.contains(Attributes::ALWAYS_INLINE)
}

/// Whether the function is `always_inline` and will be removed from the unit once its calls are inlined.
fn will_be_dropped(graph: &GraphView) -> bool {
    let own = graph.own_symbol();
    will_be_copied(graph)
        && graph.symbol(own).traits.linkage.is_discardable()
        && graph.usage(own).is_none_or(|usage| usage.flags.is_empty())
        && graph.callee_outline(own).is_some_and(|outline| outline.nesting != Nesting::Endless)
}

/// A call under a Try ends its block already.
fn unguarded(graph: &GraphView, calls: impl Iterator<Item = NodeId>) -> Vec<NodeId> {
    calls.filter(|&call| guard(graph, call).is_none()).collect()
}
