//! Adds counters to a function's edges, and to its indirect calls.
//!
//! An indirect call leaves the address of its buckets in a variable. The function that it leads to picks a bucket by its
//! own key, and adds 1 and that key to it. So a bucket that one target has to itself tells which, and like all other
//! counters the buckets of several runs can simply be added up.

use std::{collections::BTreeMap, os::unix::ffi::OsStrExt, path::Path};

use bevy_ecs::system::Res;
use firn_schema::{CodegenFlags, CounterUpdate};
use firn_store::digest;

use super::{
    Profiler,
    counters::{COUNTERS, add_atomically, add_plainly},
    file::{Description, FileLines},
    flow::{Edge, FlowGraph},
};
use crate::{
    analysis::frequency::Frequencies,
    editor::{Editor, Point},
    ir::{
        Attributes, BlockIndex, Cfg, Expectation, GraphView, Index, LinkRequest, Mode, NodeId, Occasion, Op, Pass,
        Relation, SourceLine, State, system,
    },
};

pub const INSTRUMENT: Pass =
    Pass::new("instrument", "Counts edges and indirect calls for a profile", || system(instrument))
        .only_when(Occasion::GeneratingProfile)
        .requires(NORMAL_FORM)
        .only_if(is_profiled);

/// What the graph is like when counters are placed, and again when their counts are read.
pub const NORMAL_FORM: State =
    State::CONSISTENT_DOMINANCE.union(State::CONSISTENT_LOOPINFO).union(State::NO_CRITICAL_EDGES);

pub const TARGET_BUCKETS: usize = 16;

pub fn is_profiled(graph: &GraphView) -> bool {
    !graph.header().attributes.contains(Attributes::NAKED) && !graph.header().codegen.contains(CodegenFlags::NO_PROFILE)
}

/// What stands for a function among the targets of indirect calls.
pub fn target_key(name: &str) -> u32 {
    let bytes = digest(name.as_bytes()).0;
    u32::from_le_bytes(std::array::from_fn(|index| bytes[index]))
}

fn instrument(mut editor: Editor, cfg: Res<Cfg>, frequencies: Res<Frequencies>, profiler: Res<Profiler>) {
    let Profiler::Generate { ref folder, update } = *profiler else { return };
    let FlowGraph { name, outside, edges, indirect_calls, shape } = &FlowGraph::of(&editor.graph, &cfg);
    let runs = |block: u32| if block == *outside { 1.0 } else { frequencies.block(BlockIndex(block)) };
    let description = Description {
        name: name.clone(),
        shape: *shape,
        outside: *outside,
        edges: edges.clone(),
        counted: FlowGraph::counted_edges(*outside, edges, |edge| runs(edge.from).min(runs(edge.to))),
        indirect_calls: indirect_calls.len() as u32,
        files: source_lines(&editor.graph, &cfg),
    };
    let [counters, under_way] = [definitions(&description), runtime(folder)].map(|it| editor.graph.linked_symbol(&it));
    let Some((counters, under_way)) = counters.zip(under_way) else { return };

    let mut offsets = (0..).step_by(8);
    let counted = edges.iter().zip(&description.counted).filter(|(_, counted)| **counted);
    for ((&edge, _), offset) in counted.zip(&mut offsets) {
        editor.instrument(place_on(&editor.graph, &cfg, edge), |editor| {
            let (counter, one) = (editor.graph.address(counters, offset), editor.constant(Mode::I64, 1));
            let add = if update == CounterUpdate::Single { add_plainly } else { add_atomically };
            add(editor, counter, one);
        });
    }
    for (&call, offset) in indirect_calls.iter().zip(offsets.step_by(2 * TARGET_BUCKETS)) {
        editor.instrument(Point::Before(call), |editor| {
            let (variable, buckets) = (editor.graph.address(under_way, 0), editor.graph.address(counters, offset));
            editor.store(variable, buckets);
        });
    }
    editor.instrument(Point::StartOf(editor.graph.entry()), |editor| {
        let variable = editor.graph.address(under_way, 0);
        count_as_target(editor, variable, target_key(name));
    });
}

/// Critical edges are split, so an edge has one of its ends to itself.
fn place_on(graph: &GraphView, cfg: &Cfg, Edge { from, to }: Edge) -> Point {
    let [from, to] = [from, to].map(BlockIndex);
    match cfg.predecessors(to).len() {
        ..=1 => Point::StartOf(cfg.block(to)),
        _ => Point::Before(graph.terminator(cfg.block(from))),
    }
}

/// Threads and callbacks from code without counters may give a call the wrong target. That costs at most a test that fails.
fn count_as_target(editor: &mut Editor, under_way: NodeId, key: u32) {
    let (buckets, null) = (editor.load(under_way, Mode::Ptr), editor.constant(Mode::Ptr, 0));
    let is_target = editor.graph.compare(Relation::NOT_EQUAL, buckets, null);
    let count = |editor: &mut Editor| {
        editor.store(under_way, null);
        let bucket = 16 * (key as usize % TARGET_BUCKETS) as i64;
        for (offset, amount) in [(bucket, 1), (bucket + 8, key)] {
            let (counter, amount) = (editor.offset(buckets, offset), editor.constant(Mode::I64, amount.into()));
            add_plainly(editor, counter, amount);
        }
    };
    editor.branch(is_target, Expectation::False, count, |_| {});
}

fn source_lines(graph: &GraphView, cfg: &Cfg) -> Vec<FileLines> {
    let mut files: BTreeMap<_, Vec<(u32, u32)>> = BTreeMap::new();
    for node in graph.live_nodes(cfg) {
        // A jump has the line of what it leaves, such as a closing brace.
        if graph.is_pinned(node)
            && !matches!(graph.op(node), Op::PHI | Op::PROJ | Op::JMP | Op::LOCAL | Op::END)
            && let Some(SourceLine { file, line: line @ 1.. }) =
                graph.origin(node).and_then(|it| graph.source_line(graph.position(it)))
        {
            files.entry(file).or_default().push((line, cfg.index(graph.block(node)).index() as u32));
        }
    }
    let of_file = |(path, mut lines): (std::path::PathBuf, Vec<_>)| {
        lines.sort_unstable();
        lines.dedup();
        FileLines { path: path.display().to_string(), lines }
    };
    files.into_iter().map(of_file).collect()
}

/// The contents of a string in LLVM IR.
fn escaped(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("\\{byte:02X}")).collect()
}

/// A function's counters and their description. It stays even if the function goes, which coverage then shows as never run.
fn definitions(description: &Description) -> LinkRequest {
    let mut bytes = description.to_bytes();
    let length = bytes.len();
    bytes.resize(length.next_multiple_of(8), 0);
    let (counters, contents) = (description.counters().max(1), format!("[{} x i8]", bytes.len()));
    let text = format!(
        "@{COUNTERS} = global [{counters} x i64] zeroinitializer, section \"firn_counts\", align 8\n\
         @firn.description = constant {{ i32, i32, {contents} }} {{ i32 trunc (i64 sub (i64 ptrtoint (ptr @{COUNTERS} to i64), \
         i64 ptrtoint (ptr @firn.description to i64)) to i32), i32 {length}, {contents} c\"{}\" }}, section \"firn_functions\", align 8\n\
         @llvm.used = appending global [1 x ptr] [ptr @firn.description], section \"llvm.metadata\"\n",
        escaped(&bytes)
    );
    LinkRequest { unit_name: "counters.ll".into(), text: text.into(), symbol: COUNTERS.into(), is_shared: false }
}

fn runtime(folder: &Path) -> LinkRequest {
    let path = [folder.as_os_str().as_bytes(), b"\0"].concat();
    let text = include_str!("runtime.ll")
        .replace("FOLDER_KEY", &digest(&path).to_string()[..16])
        .replace("FOLDER_BYTES", &path.len().to_string())
        .replace("FOLDER_TEXT", &escaped(&path));
    LinkRequest {
        unit_name: "runtime.ll".into(),
        text: text.into(),
        symbol: "__firn_indirect_call".into(),
        is_shared: true,
    }
}
