//! The final system: an allocated graph to bytes, relocations and unwind rows.

mod assembler;
mod calls;
mod control;
mod encode;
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
    CallSite, Code, CodeFlags, CodegenFlags, ExceptionTable, NO_INDEX, Origin, PoolEntry, Relocation, Splice,
    SplicePiece, UnwindStep,
};
use hashbrown::HashMap;
use indexmap::IndexSet;

use self::{
    assembler::{Assembler, Label, Mark},
    frame::Frame,
    layout::BlockLayout,
};
use super::{
    allocate::jump_positions,
    demands::form,
    form::{Condition, Shape},
    frequency::frequency,
    ops::{self, Row, Traits},
};
use crate::ir::{
    Attributes, BlockIndex, Cfg, Detail, DetailId, Graph, GraphView, Index, NodeId, NodeSet, Op, OriginId, Pass, Table,
    system,
};

pub const EMIT: Pass =
    Pass::new("emit", "Lays out blocks and the frame, and encodes the instructions", || system(emit)).required();

/// The code that the `emit` stage leaves.
#[derive(Resource, Default)]
pub struct Emitted(pub Code);

const ALIGNMENT: u32 = 16;
/// A loop is aligned if it is jumped to at least this often per call, and this many times as often as it is fallen into.
const HOT_LOOP: f32 = 4.0;

struct Emitter<'a, 'w> {
    graph: &'a GraphView<'w>,
    cfg: &'a Cfg,
    layout: &'a BlockLayout,
    jump_positions: &'a Table<BlockIndex, usize>,
    frame: Frame,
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
    splices: Vec<(Mark, Vec<SplicePiece>)>,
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
    let layout = BlockLayout::new(graph, cfg, &jump_positions);
    let mut emitter = Emitter {
        graph,
        cfg,
        layout: &layout,
        jump_positions: &jump_positions,
        frame: Frame::new(graph)?,
        exits_in_use: upper_halves::exits_in_use(graph, cfg),
        assembler: Assembler::new(cfg.blocks().len()),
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
        if !self.graph.header().attributes.contains(Attributes::NAKED) {
            self.prologue();
        }
        let (order, aligned, indirect) = (&self.layout.order, self.loop_tops(), self.indirect_targets());
        for (place, &index) in order.iter().enumerate() {
            if aligned[index] {
                self.assembler.align(ALIGNMENT);
            }
            self.assembler.bind(Label(index.0));
            if indirect[index] {
                self.mark_indirect_target();
            }
            self.block(index, order.get(place + 1).copied());
        }
        self.end = self.assembler.here();
        self.report_smashed_stack();
    }

    /// The blocks that a hot loop jumps back to.
    fn loop_tops(&self) -> Table<BlockIndex, bool> {
        let runs = |index| frequency(self.graph, self.cfg.block(index));
        let (mut placed, mut tops) =
            (Table::filled(self.cfg.blocks().len(), None), Table::filled(self.cfg.blocks().len(), false));
        if self.graph.header().attributes.intersects(Attributes::OPTIMIZE_SIZE | Attributes::COLD) {
            return tops;
        }
        let mut fallen_into = 0.0;
        for (place, &index) in self.layout.order.iter().enumerate() {
            placed[index] = Some(fallen_into);
            fallen_into = 0.0;
            for &successor in self.cfg.successors(index) {
                let (to, taken) = (self.layout.destinations[successor], runs(index).min(runs(successor)));
                tops[to] |= placed[to].is_some_and(|fallen_into: f32| {
                    taken >= HOT_LOOP * fallen_into.max(1.0) && 2.0 * taken >= runs(to)
                });
                fallen_into += if self.layout.order.get(place + 1) == Some(&to) { taken } else { 0.0 };
            }
        }
        tops
    }

    fn block(&mut self, index: BlockIndex, next: Option<BlockIndex>) {
        let graph = self.graph;
        let Some((&terminator, nodes)) = graph.schedule().nodes[self.cfg.block(index)].split_last() else { return };
        // What opens a block belongs with what follows, and not with the block that happens to lie before it.
        if index != BlockIndex::ENTRY && !self.lines.is_empty() {
            let first = nodes.iter().chain([&terminator]).find_map(|&node| graph.origin(node));
            self.lines.extend(first.map(|origin| (self.assembler.here(), origin)));
        }
        for (place, &node) in nodes.iter().enumerate() {
            // Only the allocator's nodes and constants come between the writer of the flags and their reader.
            let mut later =
                nodes[place + 1..].iter().chain([&terminator]).copied().filter(|&node| !keeps_flags(graph, node));
            let reads_flags = |node| Row::of(graph.op(node)).has(Traits::READS_FLAGS);
            if graph.op(node) == ops::TEST
                && place > 0
                && self.repeats_flags(nodes[place - 1], node, later.clone().take_while(|&node| reads_flags(node)))
            {
                continue;
            }
            self.note_origin(node);
            self.clear_upper_halves(node);
            let is_zero = graph.op(node) == ops::CONST && graph.attr(node).bits == 0;
            self.node(node, is_zero && later.next().is_some_and(reads_flags));
            if !self.encoded.is_empty() && graph.op(node) == ops::CALL {
                self.call_ends.push(self.last_call.end);
            }
        }
        self.note_origin(terminator);
        self.clear_upper_halves(terminator);
        self.terminator(index, terminator, next);
    }

    fn clear_upper_halves(&mut self, before: NodeId) {
        if self.exits_in_use.contains(before) {
            self.op(iced_x86::Code::VEX_Vzeroupper, &[]);
        }
    }

    /// Whether a Test of a value against itself tells its readers nothing that computing the value did not.
    fn repeats_flags(&self, previous: NodeId, test: NodeId, mut readers: impl Iterator<Item = NodeId>) -> bool {
        let graph = self.graph;
        let (computed, tested) = (form(graph, previous), form(graph, test));
        let reads_zero_or_sign = |reader| {
            matches!(
                form(graph, reader).condition,
                Some(Condition::Equal | Condition::NotEqual | Condition::Sign | Condition::NoSign)
            )
        };
        Row::of(graph.op(previous)).has(Traits::TESTS_RESULT)
            && (graph.op(previous) != ops::ADD || self.adds_in_place(previous))
            && (tested.shape, tested.width) == (Shape::Registers, computed.width)
            && graph.inputs(test).all(|input| input == previous)
            && readers.all(reads_zero_or_sign)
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
            // The lowest bit of a pointer to a C++ member function tells whether that is virtual.
            align: if graph.header().attributes.contains(Attributes::OPTIMIZE_SIZE) { 2 } else { ALIGNMENT },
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
            splices: self
                .splices
                .into_iter()
                .map(|(mark, pieces)| Splice { offset: offsets.of(mark), pieces })
                .collect(),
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
    let (mut distinct, mut numbers) = (IndexSet::<_, hashbrown::DefaultHashBuilder>::default(), Vec::new());
    for origin in graph.positions() {
        let inlined_at = numbers.get(origin.inlined_at as usize).copied().unwrap_or(NO_INDEX);
        numbers.push(distinct.insert_full(Origin { inlined_at, ..origin }).0 as u32);
    }
    (Vec::from_iter(distinct), numbers)
}

/// Whether a node may stand between a writer of the flags and their reader.
fn keeps_flags(graph: &GraphView, node: NodeId) -> bool {
    use ops::{CONST, FLOAD, FZERO, LEA, LOAD, TYPE_ID, UNDEF};
    matches!(
        graph.op(node),
        Op::COPY | Op::PERM | Op::SPILL | Op::RELOAD | Op::KEEP | CONST | FZERO | UNDEF | TYPE_ID | LEA | LOAD | FLOAD
    )
}
