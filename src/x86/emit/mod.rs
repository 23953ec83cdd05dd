//! The final system: an allocated graph to bytes, relocations and unwind rows.

mod alignment;
mod assembler;
mod calls;
mod control;
mod encode;
mod flags;
mod frame;
mod hardening;
mod instruction;
mod layout;
mod moves;
mod special;
mod splices;
mod upper_halves;
mod variables;

use std::ops::Range;

use bevy_ecs::prelude::*;
use firn_schema::{
    CallSite, Code, CodeFlags, CodegenFlags, ExceptionTable, NO_INDEX, Origin, PoolEntry, Relocation, SplicePiece,
    UnwindStep,
};
use hashbrown::HashMap;
use indexmap::IndexSet;

use self::{
    assembler::{Assembler, Label, Mark},
    frame::Frame,
    layout::BlockLayout,
    splices::PendingSplice,
};
use super::{allocate::jump_positions, demands::form, frequency::frequency, ops, shrink_wrap::Frameless};
use crate::ir::{
    Attributes, BlockIndex, Cfg, Detail, DetailId, Graph, GraphView, Index, NodeId, NodeSet, OriginId, Pass, Table,
    system,
};

pub const EMIT: Pass =
    Pass::new("emit", "Lays out blocks and the frame, and encodes the instructions", || system(emit)).required();

/// The code that the `emit` stage leaves.
#[derive(Resource, Default)]
pub struct Emitted(pub Code);

struct Emitter<'a, 'w> {
    graph: &'a GraphView<'w>,
    cfg: &'a Cfg,
    layout: &'a BlockLayout,
    jump_positions: &'a Table<BlockIndex, usize>,
    frame: Frame,
    /// The blocks that run without the frame, and whether it stands in the code that is being written.
    frameless: Option<&'a Frameless>,
    is_framed: bool,
    /// The node whose flags are still there, now and at the end of each block so far.
    flags: Option<NodeId>,
    flags_at_end: Table<BlockIndex, Option<NodeId>>,
    /// The calls and returns that a `vzeroupper` comes before.
    exits_in_use: NodeSet,
    assembler: Assembler,
    relocations: Vec<(Mark, Relocation)>,
    unwind: Vec<(Mark, UnwindStep)>,
    lines: Vec<(Mark, OriginId)>,
    /// Each node with its origin, and the end of each call, if there are variables to locate.
    encoded: Vec<(Mark, NodeId, Option<OriginId>)>,
    call_ends: Vec<Mark>,
    /// Where the code of the blocks ends.
    end: Mark,
    pool: Vec<PoolEntry>,
    pooled_constants: Table<DetailId, Option<u32>>,
    table_entries: HashMap<i32, u32>,
    last_call: Range<Mark>,
    /// Each with its Try.
    call_sites: Vec<(Range<Mark>, NodeId)>,
    exception_types: IndexSet<Option<u32>>,
    /// The text of the next inline assembly statement.
    assembly: Vec<SplicePiece>,
    splices: Vec<PendingSplice>,
    /// Where to go if the canary has been overwritten.
    smashed: Option<Label>,
    error: Option<String>,
}

fn emit(mut graph: Graph, mut cfg: ResMut<Cfg>, mut emitted: ResMut<Emitted>) {
    cfg.update(&graph);
    match encode_function(&graph, &cfg) {
        Ok(code) => emitted.0 = code,
        Err(message) => graph.fail(message),
    }
}

fn encode_function(graph: &GraphView, cfg: &Cfg) -> Result<Code, String> {
    let jump_positions = jump_positions(cfg);
    let frame = Frame::new(graph)?;
    let frameless = frame.can_wait().then(|| Frameless::of(graph, cfg)).flatten();
    let layout = BlockLayout::new(graph, cfg, &jump_positions, frameless.as_ref());
    let mut emitter = Emitter {
        graph,
        cfg,
        layout: &layout,
        jump_positions: &jump_positions,
        frame,
        frameless: frameless.as_ref(),
        is_framed: frameless.is_none(),
        flags: None,
        flags_at_end: Table::filled(cfg.blocks().len(), None),
        exits_in_use: upper_halves::exits_in_use(graph, cfg),
        assembler: Assembler::new(cfg.blocks().len() + 1),
        relocations: Vec::new(),
        unwind: Vec::new(),
        lines: Vec::new(),
        encoded: Vec::new(),
        call_ends: Vec::new(),
        end: Mark::default(),
        pool: Vec::new(),
        pooled_constants: Table::default(),
        table_entries: HashMap::new(),
        last_call: Mark::default()..Mark::default(),
        call_sites: Vec::new(),
        exception_types: IndexSet::new(),
        assembly: Vec::new(),
        splices: Vec::new(),
        smashed: None,
        error: None,
    };
    emitter.function();
    emitter.error.take().map_or_else(|| Ok(emitter.finish()), Err)
}

impl Emitter<'_, '_> {
    fn function(&mut self) {
        if !self.graph.header().attributes.contains(Attributes::NO_TRACK) {
            self.mark_indirect_target();
        }
        self.patchable_entry();
        if self.is_framed && !self.graph.header().attributes.contains(Attributes::NAKED) {
            self.prologue();
        }
        let (order, loops, indirect) = (&self.layout.order, self.hot_loops(), self.indirect_targets());
        for (place, &index) in order.iter().enumerate() {
            loops[index].into_iter().for_each(|end| self.assembler.align_loop(end));
            self.assembler.bind(Label(index.0));
            self.set_framed(!self.builds_frame(index) && self.frameless.is_none_or(|it| !it.contains(index)));
            if indirect[index] {
                self.mark_indirect_target();
            }
            if self.builds_frame(index) {
                self.late_prologue();
            }
            self.block(index, order.get(place + 1).copied());
        }
        self.assembler.bind(self.end_label());
        self.end = self.assembler.here();
        self.report_smashed_stack();
    }

    fn builds_frame(&self, index: BlockIndex) -> bool {
        self.frameless.is_some_and(|frameless| frameless.ends_at(index))
    }

    fn block(&mut self, index: BlockIndex, next: Option<BlockIndex>) {
        let graph = self.graph;
        let Some((&terminator, nodes)) = graph.schedule().nodes[self.cfg.block(index)].split_last() else { return };
        // What opens a block belongs with what follows, and not with the block that happens to lie before it.
        if index != BlockIndex::ENTRY && !self.lines.is_empty() {
            let first = nodes.iter().chain([&terminator]).find_map(|&node| graph.origin(node));
            self.lines.extend(first.map(|origin| (self.assembler.here(), origin)));
        }
        self.inherit_flags(index);
        for (place, &node) in nodes.iter().enumerate() {
            let later = nodes[place + 1..].iter().chain([&terminator]).copied();
            if self.has_flags_of(node, later.clone()) {
                continue;
            }
            self.note_origin(node);
            self.clear_upper_halves(node);
            let spares_flags = self.pass_flags(node, later);
            self.node(node, spares_flags);
            if !self.encoded.is_empty() && graph.op(node) == ops::CALL {
                self.call_ends.push(self.last_call.end);
            }
        }
        self.bequeath_flags(index);
        self.note_origin(terminator);
        self.clear_upper_halves(terminator);
        self.terminator(index, terminator, next);
    }

    fn clear_upper_halves(&mut self, before: NodeId) {
        if self.exits_in_use.contains(before) {
            self.op(iced_x86::Code::VEX_Vzeroupper, &[]);
        }
    }

    fn note_origin(&mut self, node: NodeId) {
        if let Some(origin) =
            self.graph.origin(node).filter(|&origin| self.lines.last().is_none_or(|last| last.1 != origin))
        {
            self.lines.push((self.assembler.here(), origin));
        }
        if !self.graph.assignments().is_empty() {
            self.encoded.push((self.assembler.here(), node, self.lines.last().map(|last| last.1)));
        }
    }

    fn finish(self) -> Code {
        let Emitter { graph, cfg, layout, mut pool, .. } = self;
        let (bytes, offsets) = self.assembler.finish();
        let destination =
            |edge| graph.target(edge).map(|block| offsets.label(Label(layout.destinations[cfg.index(block)].0)));
        let mut labels = Vec::new();
        for jump in
            cfg.blocks().iter().map(|&block| graph.terminator(block)).filter(|&node| graph.op(node) == ops::IJMP)
        {
            let mut edges: Vec<(u32, u32)> =
                graph.projs(jump).filter_map(|edge| Some((graph.proj_number(edge), destination(edge)?))).collect();
            edges.sort_unstable();
            match self.table_entries.get(&form(graph, jump).displacement).filter(|_| graph.attr(jump).detail.is_some())
            {
                Some(&entry) => {
                    pool[entry as usize] = PoolEntry::JumpTable(control::jump_table(graph.cases(jump), &edges))
                }
                None => labels = edges,
            }
        }
        let call_site = |(call, fork): &(Range<Mark>, NodeId)| {
            let handler = if let Some(Detail::Handler(handler)) = graph.detail_of(*fork) {
                handler.clone()
            } else {
                Default::default()
            };
            let landing_pad = destination(graph.find_proj(*fork, 1)?)?;
            Some(CallSite {
                start: offsets.of(call.start),
                end: offsets.of(call.end),
                landing_pad,
                clauses: handler.clauses,
                cleanup: handler.cleanup,
            })
        };
        let call_sites: Vec<CallSite> = self.call_sites.iter().filter_map(call_site).collect();
        let personality = graph.header().personality.filter(|_| !call_sites.is_empty());
        let (origin_table, origins) = distinct_positions(graph);
        let mut lines: Vec<(u32, u32)> =
            self.lines.iter().map(|&(mark, origin)| (offsets.of(mark), origins[origin.index()])).collect();
        lines.dedup_by(|later, earlier| {
            later.0 == earlier.0 && {
                *earlier = *later;
                true
            }
        });
        lines.retain(|line| (line.0 as usize) < bytes.len());
        let encoded = |&(mark, node, origin)| variables::Encoded { node, offset: offsets.of(mark), origin };
        let locate = || {
            variables::locate(variables::Function {
                graph,
                cfg,
                frame: &self.frame,
                jump_positions: self.jump_positions,
                nodes: &Vec::from_iter(self.encoded.iter().map(encoded)),
                end: offsets.of(self.end),
                call_ends: &Vec::from_iter(self.call_ends.iter().map(|&mark| offsets.of(mark))),
                origins: &origins,
            })
        };
        let (variables, calls) = if self.encoded.is_empty() { Default::default() } else { locate() };
        let unwind = self.unwind.into_iter().map(|(mark, step)| (offsets.of(mark), step));
        Code {
            align: if graph.header().attributes.contains(Attributes::OPTIMIZE_SIZE) {
                offsets.least_align
            } else {
                offsets.align
            },
            relocations: self
                .relocations
                .into_iter()
                .map(|(mark, relocation)| Relocation { offset: offsets.of(mark), ..relocation })
                .collect(),
            unwind: unwind.filter(|step| (step.0 as usize) < bytes.len()).collect(),
            exceptions: personality.map(|personality| ExceptionTable {
                personality,
                call_sites,
                types: self.exception_types.into_iter().collect(),
            }),
            origin_table,
            variables,
            calls,
            splices: self.splices.into_iter().map(|splice| splice.finish(&offsets)).collect(),
            frame_size: self.frame.bytes(),
            flags: code_flags(graph, cfg, &self.frame),
            bytes,
            pool,
            labels,
            lines,
        }
    }
}

fn code_flags(graph: &GraphView, cfg: &Cfg, frame: &Frame) -> CodeFlags {
    let (header, mut flags) = (graph.header(), CodeFlags::empty());
    flags.set(CodeFlags::DYNAMIC_FRAME, frame.moves_stack);
    flags.set(CodeFlags::STALE_PROFILE, header.codegen.contains(CodegenFlags::STALE_PROFILE));
    if let Some(heat) = header.heat {
        flags.set(CodeFlags::COLD, heat.calls == 0);
        flags.set(CodeFlags::HOT, cfg.blocks().iter().any(|&block| heat.is_hot(frequency(graph, block))));
    }
    flags
}

/// The graph's source positions, and for each origin the number of its own. Origins may differ in assignments alone.
fn distinct_positions(graph: &GraphView) -> (Vec<Origin>, Vec<u32>) {
    let count = graph.positions().len();
    let mut distinct = IndexSet::with_capacity_and_hasher(count, hashbrown::DefaultHashBuilder::default());
    let mut numbers = Vec::with_capacity(count);
    for origin in graph.positions() {
        let inlined_at = numbers.get(origin.inlined_at as usize).copied().unwrap_or(NO_INDEX);
        numbers.push(distinct.insert_full(Origin { inlined_at, ..origin }).0 as u32);
    }
    (Vec::from_iter(distinct), numbers)
}
