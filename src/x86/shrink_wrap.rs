//! Shrink-wrapping, after Chow, "Minimizing Register Usage Penalty at Procedure Calls" (1988): a path that leaves the
//! function early runs without its frame.
//!
//! Three steps lead there. Such paths get a Return of their own, the allocator keeps them clear of the registers that
//! must be saved, and the emitter builds the frame on the edges that leave them.

use bevy_ecs::system::ResMut;
use firn_schema::CallingConvention;
use smallvec::SmallVec;

use super::{
    allocate::SpillSlot,
    demands::{form, results},
    form::Base,
    frequency::frequency,
    ops::{self, Row, Traits},
    registers::RegisterSet,
};
use crate::{
    analysis::{alias, effects::effects_backwards},
    ir::{
        Attributes, BlockIndex, Cfg, Graph, GraphView, NodeId, Op, OpFlags, Pass, Reason, RewriteKind, State, Table,
        system,
    },
};

/// Undoes `merge-returns` for the paths without calls.
pub const SPLIT_RETURN: Pass =
    Pass::new("split-return", "Gives the paths that need no frame their own Return", || system(split_return))
        .costly()
        .requires(State::PRUNED)
        .only_if(|graph| {
            graph.may_contain(Op::COND) && (graph.may_contain(Op::CALL) || graph.may_have_cycles()) && may_wrap(graph)
        });

const OWN_RETURN: Reason = Reason::new("own-return", RewriteKind::Backend);

/// Each edge into the rest of the function takes a copy of the prologue.
const MAX_PROLOGUES: usize = 2;
/// The share of all calls that must be expected to leave early.
const LEAST_SHARE: f32 = 0.1;
/// How many nodes between a Return and its block's phis are copied.
const MAX_COPIES: u32 = 6;

fn may_wrap(graph: &GraphView) -> bool {
    const BARRED: Attributes = Attributes::OPTIMIZE_SIZE
        .union(Attributes::NO_OPTIMIZE)
        .union(Attributes::NAKED)
        .union(Attributes::FRAME_POINTER)
        .union(Attributes::STACK_PROTECTOR);
    !graph.header().attributes.intersects(BARRED) && graph.header().signature.convention == CallingConvention::SystemV
}

/// The blocks that run before the frame is built, and that lead out of the function without it.
pub struct Frameless {
    blocks: Table<BlockIndex, bool>,
    /// The targets of their edges into the rest.
    prologues: SmallVec<[BlockIndex; MAX_PROLOGUES]>,
}

impl Frameless {
    /// There is none unless some blocks are within it and some are not. An edge to `exit` counts as a way out.
    fn find(cfg: &Cfg, exit: Option<BlockIndex>, needs_frame: impl Fn(BlockIndex) -> bool) -> Option<Frameless> {
        let mut blocks = Table::filled(cfg.blocks().len(), false);
        for index in cfg.indices().filter(|&index| Some(index) != exit) {
            blocks[index] = cfg.predecessors(index).iter().all(|&source| blocks[source]) && !needs_frame(index);
            blocks[BlockIndex::ENTRY].then_some(())?;
        }
        let mut prologues = SmallVec::new();
        for index in cfg.indices().rev() {
            let (targets, is_light) = (cfg.successors(index), blocks[index]);
            let framed = targets.iter().copied().filter(|&target| !blocks[target] && Some(target) != exit);
            let leads_out = is_light && (targets.is_empty() || framed.clone().count() < targets.len());
            prologues.extend(framed.filter(|_| leads_out));
            blocks[index] = leads_out;
        }
        (1..=MAX_PROLOGUES).contains(&prologues.len()).then_some(Frameless { blocks, prologues })
    }

    /// For selected code, with or without its registers.
    pub fn of(graph: &GraphView, cfg: &Cfg) -> Option<Frameless> {
        let nodes = |block| graph.phis(block).chain(graph.schedule().nodes[block].iter().copied());
        let needs_frame = |index| nodes(cfg.block(index)).any(|node| needs_frame(graph, node));
        let found = may_wrap(graph).then(|| Frameless::find(cfg, None, needs_frame))??;
        let exits = cfg.indices().filter(|&index| found.contains(index) && cfg.successors(index).is_empty());
        let pays = exits.map(|index| frequency(graph, cfg.block(index))).sum::<f32>() >= LEAST_SHARE;
        (pays && found.prologues.iter().all(|&index| cfg.predecessors(index).len() == 1)).then_some(found)
    }

    pub fn contains(&self, block: BlockIndex) -> bool {
        self.blocks[block]
    }

    /// Whether a block begins by building the frame.
    pub fn ends_at(&self, block: BlockIndex) -> bool {
        self.prologues.contains(&block)
    }
}

fn needs_frame(graph: &GraphView, node: NodeId) -> bool {
    let is_saved = |&value: &NodeId| graph.register(value).is_some_and(|it| RegisterSet::CALLEE_SAVED.contains(it));
    let uses_stack = match graph.op(node) {
        Op::START | ops::ENTRY | ops::FRAME | ops::CONST | ops::RETURN | ops::TAIL_CALL => false,
        Op::RELOAD | ops::ALLOCA | ops::READ_REGISTER | ops::SET_STACK | ops::ASM_TEXT | ops::TRY => true,
        op => {
            Row::of(op).has(Traits::FIXED)
                || SpillSlot::is_value(graph, node)
                || matches!(form(graph, node).base, Base::Frame | Base::Outgoing | Base::Incoming)
        }
    };
    uses_stack || results(graph, node).iter().any(is_saved)
}

fn split_return(mut graph: Graph, mut cfg: ResMut<Cfg>) {
    cfg.update(&graph);
    let is_shared_return = |&index: &BlockIndex| {
        graph.op(graph.terminator(cfg.block(index))) == Op::RETURN && cfg.predecessors(index).len() > 1
    };
    let Some(exit) = cfg.indices().rfind(is_shared_return) else { return };
    let is_light = |effect| {
        let is_local = |base| matches!(base, alias::Base::Node(node) if graph.op(node) == Op::LOCAL);
        graph.op(effect) == Op::STORE && !is_local(alias::Address::of(&graph, graph.input(effect, 1)).base)
    };
    let needs_frame = |index| !effects_backwards(&graph, cfg.block(index)).all(is_light);
    let Some(frameless) = Frameless::find(&cfg, Some(exit), needs_frame) else { return };
    let (block, is_early) =
        (cfg.block(exit), Vec::from_iter(cfg.predecessors(exit).iter().map(|&it| frameless.contains(it))));
    let (old, mut budget) = (graph.terminator(block), MAX_COPIES);
    if !is_early.contains(&true)
        || !is_early.contains(&false)
        || !graph.inputs(old).all(|value| can_copy(&graph, block, value, &mut budget))
        || !graph.allows(OWN_RETURN)
    {
        return;
    }
    let phis = graph.phi_list(block);
    graph.forget_values_of(|node| phis.contains(&node));
    graph.move_to(old);
    graph.cursor.block = graph.new_block(&early_inputs(&graph, block, &is_early));
    let inputs =
        Vec::from_iter(graph.input_list(old).into_iter().map(|value| copy(&mut graph, block, value, &is_early)));
    graph.create(graph.describe(old, &inputs));
    graph.retain_edges(block, |position| !is_early[position]);
}

/// The inputs of a block or phi for the edges that leave early.
fn early_inputs(graph: &GraphView, node: NodeId, is_early: &[bool]) -> Vec<NodeId> {
    graph.inputs(node).zip(is_early).filter_map(|(input, &is_early)| is_early.then_some(input)).collect()
}

/// Whether a value takes no more than a few floating nodes beyond a block's phis and what comes before it.
fn can_copy(graph: &GraphView, block: NodeId, value: NodeId, budget: &mut u32) -> bool {
    if graph.is_pinned(graph.producer(value)) {
        return graph.op(value) == Op::PHI || graph.block(value) != block;
    }
    graph.has(value, OpFlags::CONSTLIKE)
        || budget.checked_sub(1).map(|rest| *budget = rest).is_some()
            && graph.inputs(value).all(|input| can_copy(graph, block, input, budget))
}

/// What a value of a block is in the cursor's block, which has taken over its early edges.
fn copy(graph: &mut Graph, block: NodeId, value: NodeId, is_early: &[bool]) -> NodeId {
    if graph.op(value) == Op::PHI && graph.block(value) == block {
        let inputs = early_inputs(graph, value, is_early);
        return graph.phi_of(graph.cursor.block, &inputs);
    } else if graph.is_pinned(graph.producer(value)) {
        return value;
    }
    let inputs = Vec::from_iter(graph.input_list(value).into_iter().map(|input| copy(graph, block, input, is_early)));
    if graph.inputs(value).eq(inputs.iter().copied()) { value } else { graph.create(graph.describe(value, &inputs)) }
}
