//! Makes test programs of a run's real functions: each is cut out with its callees, changed a little, and called on
//! random memory.

use std::sync::{Arc, Mutex, PoisonError};

use firn_schema::{Definition, Digest};
use firn_store::Store;

use super::subject::{Subject, parse};
use crate::{
    batch::Place,
    inspect::{InspectError, Program},
    ir::{
        Attr, Cfg, Conversion, Detail, Graph, GraphWorld, Mode, NewNode, NodeFlags, NodeId, Op, ParamFacts, Relation,
        Signature, text::print_literal,
    },
    pipeline::{Options, UnitState, table::Stage},
    testing::{
        OBSERVED,
        calls::{Call, entry_text},
        generate::choices::Choices,
    },
};

/// How large a function and its callees may be.
const MOST_NODES: usize = 1500;
const ATTEMPTS: usize = 6;
const CACHED_UNITS: usize = 64;
/// Pointers lead into these bytes of the observed variable. Results go before them.
const MEMORY: std::ops::Range<usize> = 128..1024;

/// The functions of a run, as they were imported.
pub struct Corpus<'a> {
    store: &'a Store,
    /// Each unit's manifest, with the number of its functions.
    units: Vec<(usize, Digest)>,
    loaded: Mutex<Vec<(Digest, Arc<Program>)>>,
}

impl<'a> Corpus<'a> {
    pub fn of_run(store: &'a Store, run: &str) -> Result<Corpus<'a>, InspectError> {
        let units = Place { run: run.into(), stage: None }.units(&store.session()?)?;
        let imported = units.iter().filter_map(|unit| unit.artifacts.stages.first()).filter(|it| it.functions > 0);
        let units = Vec::from_iter(imported.map(|it| (it.functions as usize, it.manifest)));
        if units.is_empty() {
            return Err(InspectError::NotFound(format!("run `{run}` has no function")));
        }
        Ok(Corpus { store, units, loaded: Mutex::default() })
    }

    fn load(&self, manifest: Digest) -> Result<Arc<Program>, InspectError> {
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, program)) = loaded.iter().find(|it| it.0 == manifest) {
            return Ok(program.clone());
        }
        let state = UnitState::load(&self.store.session()?, Stage::Import, manifest, |_, _| true)?;
        let program = Arc::new(Program::new(&state).without_positions().without_preamble().self_contained());
        loaded.truncate(CACHED_UNITS - 1);
        loaded.insert(0, (manifest, program.clone()));
        Ok(program)
    }

    /// `None` if the function that was picked does not run to its end on random data.
    pub(super) fn mutation(&self, choices: &mut Choices) -> Result<Option<Subject>, InspectError> {
        let whole = self.load(choices.weighted(&self.units))?;
        Ok(mutation(&whole, choices))
    }
}

fn mutation(whole: &Program, choices: &mut Choices) -> Option<Subject> {
    let (mut program, root) = whole.around(choices.pick_any(whole.functions())?, MOST_NODES)?;
    let (mut graphs, mut is_portable) = (GraphWorld::new(Options::at_level(0).setup().registry()), true);
    for function in program.functions() {
        let mut is_exact = true;
        program = program.edited(&mut graphs, function, |graph| {
            let nodes = graph.live_nodes(&Cfg::new(graph));
            is_exact = nodes.iter().all(|&node| has_one_meaning(graph, node));
            is_portable &= nodes.iter().all(|&node| hides_addresses(graph, node)) && graph.header().features.is_empty();
            drop_unchecked_promises(graph, &nodes);
            for _ in 0..if function == root { choices.below(4) } else { 0 } {
                let node = choices.pick(&nodes);
                mutate(graph, graph.resolve(node), choices);
            }
        })?;
        is_exact.then_some(())?;
    }
    let signature = program.look_at(&mut graphs, root, |graph| graph.header().signature.clone());
    let text = program.to_text().ok()?;
    let is_whole = |it: &firn_schema::Symbol| match &it.definition {
        Definition::Function { has_body, .. } => *has_body,
        Definition::Variable { contents, .. } => contents.as_ref().is_some_and(|data| data.references.is_empty()),
        _ => false,
    };
    is_portable &=
        program.unit().symbols.iter().all(is_whole) && signature.results.iter().all(|it| it.mode != Mode::Ptr);
    let function = format!("\"{}\"", program.unit().symbol(root).name.as_bytes().escape_ascii());
    (0..ATTEMPTS).find_map(|_| {
        let has_pointers = choices.one_in(2);
        let arguments = signature.params.iter().map(|param| argument(param.mode, choices)).collect();
        let call = Call { function: function.clone(), signature: signature.clone(), arguments };
        let entry = entry_text(&[call], MEMORY.end, &memory(has_pointers, choices));
        Subject::of_program(parse(&(text.clone() + &entry))?, is_portable && !has_pointers)
    })
}

/// Whether every correct compiler gives the node the same value.
fn has_one_meaning(graph: &Graph, node: NodeId) -> bool {
    let fast_math = NodeFlags::REASSOCIATE | NodeFlags::RECIPROCAL | NodeFlags::NO_SIGNED_ZEROS;
    !graph.flags(node).intersects(fast_math)
        && ![Op::IS_CONSTANT, Op::OBJECT_SIZE, Op::FREEZE, Op::FRAME_ADDRESS, Op::RETURN_ADDRESS]
            .contains(&graph.op(node))
}

/// Whether the machine must agree with the interpreter about the node, though its addresses are others.
fn hides_addresses(graph: &Graph, node: NodeId) -> bool {
    let is_pointer = |value| graph.mode(value) == Mode::Ptr;
    match graph.op(node) {
        Op::CONV => graph.attr(node).conversion() != Conversion::Bitcast || !is_pointer(graph.operand(node, 0)),
        Op::STORE | Op::ATOMIC | Op::COMPARE_SWAP => !graph.operands(node).skip(1).any(is_pointer),
        Op::CMP => graph.attr(node).relation().is_symmetric() || !is_pointer(graph.operand(node, 0)),
        op => ![Op::ASM, Op::INTRINSIC, Op::INTRINSIC_EFFECT, Op::VA_START].contains(&op),
    }
}

/// Random data breaks the source's promises about types and pointers, and the interpreter would not notice.
fn drop_unchecked_promises(graph: &mut Graph, nodes: &[NodeId]) {
    let forget = |signature: &mut Signature| {
        signature.params.iter_mut().chain(&mut signature.results).for_each(|it| it.facts = ParamFacts::empty());
    };
    forget(&mut graph.header_mut().signature);
    for &node in nodes {
        let detail = match graph.detail_of(node).cloned() {
            Some(Detail::AliasClass(_)) => None,
            Some(Detail::Signature(mut signature)) => {
                forget(&mut signature);
                Some(graph.intern(Detail::Signature(signature)))
            }
            _ => continue,
        };
        graph.set_attr(node, Attr { detail, ..graph.attr(node) });
    }
}

fn mutate(graph: &mut Graph, node: NodeId, choices: &mut Choices) {
    const OPS: [Op; 9] = [Op::ADD, Op::SUB, Op::MUL, Op::AND, Op::OR, Op::XOR, Op::SHL, Op::SHR, Op::SAR];
    let (mut op, mut attr) = (graph.op(node), graph.attr(node));
    if !OPS.contains(&op) && op != Op::CMP || !graph.mode(graph.operand(node, 0)).is_integer() {
        return;
    }
    let mut operands = [0, 1].map(|index| graph.operand(node, index));
    graph.move_to(node);
    match choices.below(3) {
        0 => operands.reverse(),
        1 => operands[1] = graph.constant(graph.mode(operands[1]), choices.constant(graph.mode(operands[1]))),
        _ if op == Op::CMP => {
            attr = choices.pick(&[Relation::LESS, Relation::EQUAL, Relation::NOT_EQUAL, Relation::ABOVE_EQUAL]).into()
        }
        _ => op = choices.pick(&OPS),
    }
    let new = graph.create(NewNode::new(op, graph.mode(node), &operands).attr(attr));
    graph.replace(node, new);
}

fn pointer(choices: &mut Choices) -> String {
    format!("@{OBSERVED}+{}", MEMORY.start + 16 * choices.below(MEMORY.len() / 32))
}

fn argument(mode: Mode, choices: &mut Choices) -> String {
    match mode {
        Mode::Ptr => pointer(choices),
        _ if mode.is_integer() && !choices.one_in(3) => choices.below(12).to_string(),
        _ => print_literal(mode, choices.constant(mode)),
    }
}

/// Words that suit lengths, tags, strings and links.
fn memory(has_pointers: bool, choices: &mut Choices) -> String {
    let word = |offset| match choices.below(8) {
        0 => format!("{offset}: i64 0"),
        _ if has_pointers && !choices.one_in(4) => format!("{offset}: {}", pointer(choices)),
        1..5 => format!("{offset}: i64 {}", choices.word() & 0x0000_0007_0000_000f),
        _ => format!("{offset}: i64 {}", choices.word() & 0x7f7f_7f7f_7f7f_7f7f),
    };
    Vec::from_iter(MEMORY.step_by(8).map(word)).join(", ")
}
