//! Turns `asm goto` into a statement that tells which way it left, and a Switch on that.
//!
//! Each label becomes a stub at the end of the statement's own text. So control always falls out of the statement,
//! and the allocator is free to put spills and copies after it.

use std::fmt::Write;

use bevy_ecs::system::Res;
use firn_schema::{AssemblyOperand, Case, InlineAssembly, OperandRole};

use crate::ir::{Attr, Cfg, Detail, Graph, Mode, NewNode, NodeId, Op, Pass, Reason, RewriteKind, State, system};

/// Comes before switches are lowered.
pub const LOWER_ASM_GOTO: Pass =
    Pass::new("lower-asm-goto", "Turns `asm goto` into a statement and a Switch", || system(lower))
        .required()
        .requires(State::CONSISTENT_DOMINANCE)
        .only_if(|graph| graph.may_contain(Op::ASM_GOTO));

fn lower(mut graph: Graph, cfg: Res<Cfg>) {
    for &block in cfg.blocks() {
        let fork = graph.terminator(block);
        if graph.op(fork) == Op::ASM_GOTO {
            graph.requires(Reason::new("asm-goto", RewriteKind::Lowered));
            lower_fork(&mut graph, fork);
        }
    }
}

fn lower_fork(graph: &mut Graph, fork: NodeId) {
    let assembly = graph.operand(fork, 0);
    let Some(Detail::Assembly(mut statement)) = graph.detail_of(assembly).cloned() else {
        return graph.fail("an AsmGoto must test an Asm");
    };
    let labels = add_stubs(&mut statement);
    let is_output = |operand: &&AssemblyOperand| matches!(operand.role, OperandRole::Output | OperandRole::EarlyOutput);
    let outputs = statement.operands.iter().filter(is_output).count() as u32;
    let statement = graph.intern(Detail::Assembly(statement));
    graph.set_attr(assembly, Attr::detail(statement));

    graph.move_to(fork);
    let exit = graph.new_proj(assembly, outputs, Mode::I32);
    let has_edge = |&successor: &u32| graph.find_proj(fork, successor).is_some();
    let cases = (1..=labels).filter(has_edge).map(|successor| Case {
        chance: 0,
        low: successor.into(),
        high: successor.into(),
        successor,
    });
    let cases = Detail::Cases(cases.collect());
    let (inputs, cases) = ([graph.input(fork, 0), exit], graph.intern(cases));
    let switch = graph.create(NewNode::new(Op::SWITCH, Mode::Tuple, &inputs).attr(Attr::detail(cases)));
    for edge in graph.projs(fork).collect::<Vec<_>>() {
        let new = graph.new_proj(switch, graph.proj_number(edge), Mode::Control);
        graph.replace(edge, new);
    }
}

/// Adds an output that is 0 if the statement fell through and N if it took its Nth label. Gives the number of labels.
fn add_stubs(statement: &mut InlineAssembly) -> u32 {
    let InlineAssembly { template, operands, .. } = statement;
    let exit = operands.len();
    let labels: Vec<usize> = (0..exit).filter(|&number| operands[number].role == OperandRole::Label).collect();
    // A `mov` leaves the flags for the outputs that test them.
    let report = |way: usize| format!("$(movl $${way}, ${exit}$|mov ${exit}, {way}$)");
    _ = write!(template, "\n\t{}", report(0));
    for (way, label) in (1..).zip(&labels) {
        _ = write!(template, "\n\tjmp .Lasm_end${{:uid}}\n${{{label}:l}}:\n\t{}", report(way));
    }
    template.push_str("\n.Lasm_end${:uid}:");
    operands.push(AssemblyOperand { role: OperandRole::Output, constraint: "r".into(), mode: Mode::I32 });
    labels.len() as u32
}
