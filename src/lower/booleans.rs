//! Keeps booleans in bytes. What remains of the mode is a Cmp or Overflows that a Cond, a Mux or a zero-extension reads
//! straight from the machine's flags.

use bevy_ecs::system::Res;

use super::lowered;
use crate::ir::{Cfg, Conversion, Graph, GraphView, Mode, NewNode, NodeId, NodeMap, Op, Pass, Relation, State, system};

/// Comes last, since any rule may fold a comparison to a boolean constant. For the same reason it runs no rules itself.
pub const LOWER_BOOLEANS: Pass =
    Pass::new("lower-booleans", "Turns boolean values into bytes and comparisons", || system(lower))
        .required()
        .requires(State::CONSISTENT_DOMINANCE)
        .establishes(State::MODEB_LOWERED)
        .only_if(|graph| graph.any_node(|node| is_stored(graph, node) || misreads(graph, node)));

fn lower(mut graph: Graph, cfg: Res<Cfg>) {
    let live = graph.live_nodes(&cfg);
    let mut booleans = Booleans { graph: &mut graph, bytes: NodeMap::default(), phis: Vec::new() };
    live.iter().for_each(|&node| booleans.visit(node));
    let phis = std::mem::take(&mut booleans.phis);
    for &phi in &phis {
        let byte_phi = booleans.byte(phi);
        for input in booleans.graph.input_list(phi) {
            let byte = booleans.byte(input);
            booleans.graph.push_input(byte_phi, byte);
        }
    }
    if !phis.is_empty() {
        graph.live_nodes_dropping_phis(&cfg);
    }
}

fn is_flag(graph: &GraphView, node: NodeId) -> bool {
    matches!(graph.op(node), Op::CMP | Op::OVERFLOWS)
}

/// Whether a node is a boolean that needs a byte.
fn is_stored(graph: &GraphView, node: NodeId) -> bool {
    graph.mode(node) == Mode::Bool && !is_flag(graph, node) && graph.op(node) != Op::ID
}

/// Whether a node reads a boolean other than straight from the flags.
fn misreads(graph: &GraphView, node: NodeId) -> bool {
    let can_read_flags = match graph.op(node) {
        Op::COND | Op::MUX => true,
        Op::CONV => graph.attr(node).conversion() == Conversion::ZeroExtend,
        Op::CMP => false,
        _ => return false,
    };
    let first = graph.operand(node, 0);
    graph.mode(first) == Mode::Bool && !(can_read_flags && is_flag(graph, first))
}

struct Booleans<'a, 'w> {
    graph: &'a mut Graph<'w>,
    /// For a boolean, the `i8` that is 0 or 1.
    bytes: NodeMap<Option<NodeId>>,
    phis: Vec<NodeId>,
}

impl Booleans<'_, '_> {
    fn visit(&mut self, node: NodeId) {
        if is_stored(self.graph, node) {
            self.begin(node);
            self.bytes[node] = Some(self.as_byte(node));
        } else if misreads(self.graph, node) {
            self.begin(node);
            self.lower_user(node, self.graph.operand(node, 0));
        }
    }

    fn begin(&mut self, node: NodeId) {
        self.graph.requires(lowered("boolean"));
        self.graph.move_to(node);
    }

    fn make(&mut self, op: Op, inputs: &[NodeId]) -> NodeId {
        self.graph.create(NewNode::new(op, self.graph.mode(inputs[inputs.len() - 1]), inputs))
    }

    fn convert(&mut self, conversion: Conversion, value: NodeId, mode: Mode) -> NodeId {
        if self.graph.mode(value) == mode {
            return value;
        }
        self.graph.create(NewNode::new(Op::CONV, mode, &[value]).attr(conversion))
    }

    fn byte(&mut self, boolean: NodeId) -> NodeId {
        let byte = self.bytes[boolean].unwrap_or_else(|| self.convert(Conversion::ZeroExtend, boolean, Mode::I8));
        *self.bytes[boolean].insert(byte)
    }

    fn flag(&mut self, boolean: NodeId) -> NodeId {
        if is_flag(self.graph, boolean) {
            return boolean;
        }
        let inputs = [self.byte(boolean), self.graph.integer(Mode::I8, 0)];
        self.graph.create(NewNode::new(Op::CMP, Mode::Bool, &inputs).attr(Relation::NOT_EQUAL))
    }

    /// A boolean as 0 and 1, or with its sign as 0 and -1.
    fn extend(&mut self, boolean: NodeId, is_signed: bool, mode: Mode) -> NodeId {
        let source = if is_flag(self.graph, boolean) { boolean } else { self.byte(boolean) };
        let number = self.convert(Conversion::ZeroExtend, source, mode);
        if is_signed { self.make(Op::NEG, &[number]) } else { number }
    }

    fn as_byte(&mut self, node: NodeId) -> NodeId {
        let (op, one) = (self.graph.op(node), self.graph.integer(Mode::I8, 1));
        match (op, &self.graph.input_list(node)[..]) {
            (Op::PHI, _) => {
                self.phis.push(node);
                self.graph.phi(self.graph.block(node), Mode::I8, &[])
            }
            (Op::CONST | Op::UNDEF | Op::BAD, _) => {
                self.graph.constant(Mode::I8, self.graph.constant_bits(node).unwrap_or(0))
            }
            (Op::FREEZE, &[value]) => self.byte(value),
            (Op::NOT, &[value]) => {
                let value = self.byte(value);
                self.make(Op::XOR, &[value, one])
            }
            (Op::AND | Op::OR | Op::XOR, &[left, right]) => {
                let inputs = [self.byte(left), self.byte(right)];
                self.make(op, &inputs)
            }
            (Op::MUX, &[condition, if_true, if_false]) => {
                let inputs = [self.flag(condition), self.byte(if_true), self.byte(if_false)];
                self.make(op, &inputs)
            }
            (Op::CONV, &[value]) => {
                let value = self.convert(Conversion::Truncate, value, Mode::I8);
                self.make(Op::AND, &[value, one])
            }
            _ => {
                self.graph.fail(format!("{} cannot give a boolean", self.graph.info(node).name));
                one
            }
        }
    }

    fn lower_user(&mut self, node: NodeId, boolean: NodeId) {
        let attr = self.graph.attr(node);
        match self.graph.op(node) {
            Op::CONV => {
                let is_signed = attr.conversion() == Conversion::SignExtend;
                let number = self.extend(boolean, is_signed, self.graph.mode(node));
                self.graph.replace(node, number);
            }
            Op::CMP => {
                let is_signed = !attr.relation().is_unsigned() && !attr.relation().is_symmetric();
                for index in 0..2 {
                    let number = self.extend(self.graph.operand(node, index), is_signed, Mode::I8);
                    self.graph.set_operand(node, index, number);
                }
            }
            _ => {
                let flag = self.flag(boolean);
                self.graph.set_operand(node, 0, flag);
            }
        }
    }
}
