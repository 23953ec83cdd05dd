//! Notes in a function's header what its body shows: whether it reads, writes, throws, returns or keeps a pointer.

use bevy_ecs::system::Res;
use firn_schema::CodegenFlags;

use crate::{
    analysis::{
        alias::Object,
        effects::{COMES_BACK, arguments, call_attributes},
        outs::Outs,
        variables::{Storage, Variables},
    },
    ir::{
        Attributes, Cfg, ChangeSet, Graph, GraphView, Mode, NodeId, Op, OpFlags, ParamFacts, Pass, Passing, Reason,
        RewriteKind, UsageFlags, system,
    },
    opt::memory::ALIASES,
};

/// Callers go through the `inline` stage after their callees, and `callee-facts` then reads the header.
pub const INFER: Pass = Pass::new("infer", "Works out a function's attributes from its body", || system(infer))
    .requires(ALIASES)
    .only_if(|graph| {
        !graph.header().attributes.intersects(Attributes::NAKED | Attributes::CALLS_RETURNS_TWICE)
            && !graph.header().codegen.contains(CodegenFlags::NO_IPA)
    })
    .makes(ChangeSet::empty());

/// The attributes that can be inferred.
pub const INFERRED: Attributes = MEMORY.union(COMES_BACK).union(Attributes::NO_RETURN);
const MEMORY: Attributes = Attributes::NO_READS.union(Attributes::NO_WRITES).union(Attributes::ONLY_ARGUMENT_MEMORY);

const INFERENCE: Reason = Reason::new("infer-attributes", RewriteKind::PureCall);

fn infer(mut graph: Graph, cfg: Res<Cfg>, outs: Res<Outs>, variables: Res<Variables>) {
    let mut attributes = INFERRED;
    if cfg.indices().any(|block| cfg.is_header(block)) {
        attributes -= Attributes::WILL_RETURN;
    }
    for &node in outs.live() {
        if graph.memory(node).is_some() && !attributes.is_empty() {
            attributes -= broken_by(&graph, &variables, node);
        }
    }
    if attributes.contains(Attributes::NO_RETURN) {
        attributes -= Attributes::WILL_RETURN;
    }
    if !graph.allows(INFERENCE) {
        return;
    }
    graph.header_mut().attributes |= attributes;
    for variable in variables.iter().filter(|variable| !variable.usage.contains(UsageFlags::ADDRESS_TAKEN)) {
        if variable.storage != Storage::Frame && graph.producer(variable.root) == graph.start() {
            let index = graph.proj_number(variable.root) as usize - 1;
            let param = &mut graph.header_mut().signature.params[index];
            if param.passing == Passing::Plain {
                param.facts |= ParamFacts::NO_CAPTURE;
                param.facts.set(ParamFacts::READ_ONLY, !variable.usage.contains(UsageFlags::WRITTEN));
            }
        }
    }
}

/// The attributes that a function cannot have if it contains this node.
fn broken_by(graph: &GraphView, variables: &Variables, node: NodeId) -> Attributes {
    let through = |pointer, broken: Attributes| match Object::of(graph, variables, pointer) {
        Object::Variable(variable) if graph.op(variable.root) == Op::LOCAL => Attributes::empty(),
        object if object.is_constant() => Attributes::empty(),
        Object::Variable(variable) if graph.producer(variable.root) == graph.start() => broken,
        _ => broken | Attributes::ONLY_ARGUMENT_MEMORY,
    };
    let is_plain = || graph.attr(node).access().is_plain();
    match graph.op(node) {
        Op::LOAD => through(graph.input(node, 1), Attributes::NO_READS),
        Op::STORE | Op::FILL if is_plain() => through(graph.input(node, 1), Attributes::NO_WRITES),
        Op::COPY_B if is_plain() => {
            through(graph.input(node, 1), Attributes::NO_WRITES) | through(graph.input(node, 2), Attributes::NO_READS)
        }
        Op::CALL => {
            let broken = (MEMORY | COMES_BACK) - call_attributes(graph, node);
            let on_memory =
                if broken.contains(Attributes::ONLY_ARGUMENT_MEMORY) { broken } else { Attributes::empty() };
            let pointers = arguments(graph, node).filter(|(_, param)| param.mode == Mode::Ptr);
            pointers.fold((broken - MEMORY) | on_memory, |all, (pointer, param)| match param.passing {
                Passing::ByValue { .. } => all | through(pointer, Attributes::NO_READS | broken & MEMORY),
                _ => all | through(pointer, broken & MEMORY),
            })
        }
        Op::RETURN => Attributes::NO_RETURN,
        Op::RESUME => Attributes::NO_UNWIND,
        Op::JMP | Op::COND | Op::SWITCH | Op::IJMP | Op::TRY | Op::UNREACHABLE => Attributes::empty(),
        Op::DIV | Op::UDIV | Op::REM | Op::UREM | Op::LIFE_START | Op::LIFE_END | Op::BOUND => Attributes::empty(),
        _ if graph.has(node, OpFlags::IP_CFOPCODE) => INFERRED,
        _ => MEMORY | Attributes::WILL_RETURN,
    }
}
