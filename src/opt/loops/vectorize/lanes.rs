//! The vector twins of scalar operations. Only those are taken that one instruction does for all lanes.

use hashbrown::HashMap;
use smallvec::{SmallVec, smallvec};

use crate::{
    analysis::alias::access_mode,
    ir::{Conversion, Graph, GraphView, Mode, NewNode, NodeId, Op},
};

/// The vectors whose lanes have this mode.
pub fn vector_of(lane: Mode) -> Option<Mode> {
    Mode::holding(lane, 1)
}

/// The operands that become vectors along with a node, if it can become one.
pub fn lane_operands(graph: &GraphView, node: NodeId) -> Option<SmallVec<[NodeId; 2]>> {
    let (op, mode) = (graph.op(node), graph.mode(node));
    let has_twin = match op {
        Op::ADD | Op::SUB | Op::AND | Op::OR | Op::XOR | Op::NOT | Op::NEG => true,
        Op::FADD | Op::FSUB | Op::FMUL | Op::FDIV | Op::FNEG | Op::FABS | Op::FSQRT | Op::FMUL_ADD => true,
        Op::MUL => matches!(mode, Mode::I16 | Mode::I32),
        Op::CONV => matches!(
            (graph.attr(node).conversion(), mode),
            (Conversion::Bitcast, _) | (Conversion::SignedToFloat, Mode::F32) | (Conversion::FloatToSigned, Mode::I32)
        ),
        Op::SHL | Op::SHR | Op::SAR if mode != Mode::I8 && (op, mode) != (Op::SAR, Mode::I64) => {
            let (value, count) = graph.with_constant(node, op)?;
            return (count < mode.bits().into()).then(|| smallvec![value]);
        }
        _ => false,
    };
    has_twin.then(|| graph.inputs(node).collect())
}

/// The twins that have been built for one vector's worth of trips.
pub struct Lanes<'a> {
    /// The values that differ from trip to trip.
    varying: &'a [NodeId],
    twins: HashMap<NodeId, NodeId>,
}

impl Lanes<'_> {
    pub fn new(varying: &[NodeId]) -> Lanes<'_> {
        Lanes { varying, twins: HashMap::new() }
    }

    /// Builds the twin of a Load or Store, and returns the memory afterwards.
    pub fn access(&mut self, graph: &mut Graph, access: NodeId, memory: NodeId, address: NodeId) -> NodeId {
        let how = graph.attr(access).access();
        if graph.op(access) == Op::STORE {
            let value = self.twin(graph, graph.input(access, 2));
            return graph.store(memory, address, value, how);
        }
        let mode = vector_of(access_mode(graph, access)).expect("the kernel's modes have vectors");
        self.twins.insert(access, graph.load(memory, address, mode, how).1);
        memory
    }

    fn twin(&mut self, graph: &mut Graph, value: NodeId) -> NodeId {
        if let Some(&twin) = self.twins.get(&value) {
            return twin;
        }
        let mode = vector_of(graph.mode(value)).expect("the kernel's modes have vectors");
        let twin = match lane_operands(graph, value).filter(|_| self.varying.contains(&value)) {
            Some(operands) => {
                let mut inputs: SmallVec<[NodeId; 2]> = operands.into_iter().map(|it| self.twin(graph, it)).collect();
                if let Some(count) = graph.input_list(value).get(inputs.len()).and_then(|&it| graph.constant_bits(it)) {
                    inputs.push(graph.constant(Mode::I32, count));
                }
                graph.build(NewNode::new(graph.op(value), mode, &inputs).attr(graph.attr(value)))
            }
            None => graph.splat(value, mode),
        };
        self.twins.insert(value, twin);
        twin
    }
}
