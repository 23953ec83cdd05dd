//! Builds the nodes that carry values between registers and slots. Each is a new SSA value, a *version* of the one that it
//! carries.

use smallvec::SmallVec;

use crate::{
    ir::{Graph, Mode, NewNode, NodeId, Op, Reason, Register, RewriteKind},
    x86::demands::is_rematerializable,
};

pub const SPILLED: Reason = Reason::new("spill", RewriteKind::Backend);
const RELOADED: Reason = Reason::new("reload", RewriteKind::Backend);
const REMATERIALIZED: Reason = Reason::new("rematerialize", RewriteKind::Backend);
const COPIED: Reason = Reason::new("copy", RewriteKind::Backend);

/// Versions, each with the register that it is wanted in.
pub type Moves = SmallVec<[(NodeId, Register); 16]>;

/// Appends to the code of the cursor's block.
pub struct Carriers<'a, 'w> {
    pub graph: &'a mut Graph<'w>,
    pub code: &'a mut Vec<NodeId>,
}

impl Carriers<'_, '_> {
    fn append(&mut self, reason: Reason, new: NewNode) -> NodeId {
        self.graph.requires(reason);
        let node = self.graph.create(new);
        self.code.push(node);
        node
    }

    pub fn spill(&mut self, version: NodeId) -> NodeId {
        self.append(SPILLED, NewNode::new(Op::SPILL, Mode::Memory, &[version]))
    }

    pub fn reload(&mut self, slot: NodeId, mode: Mode, register: Register) -> NodeId {
        let version = self.append(RELOADED, NewNode::new(Op::RELOAD, mode, &[slot]));
        self.graph.set_register(version, register);
        version
    }

    pub fn rematerialize(&mut self, constant: NodeId, register: Register) -> NodeId {
        let inputs = self.graph.input_list(constant);
        let version = self.append(REMATERIALIZED, self.graph.describe(constant, &inputs));
        self.graph.set_register(version, register);
        version
    }

    /// Gets versions into registers all at once. A constant is built again instead of moved.
    pub fn move_all(&mut self, moves: &[(NodeId, Register)]) -> SmallVec<[NodeId; 16]> {
        let mut versions: SmallVec<[NodeId; 16]> = moves.iter().map(|entry| entry.0).collect();
        let (mut rebuilt, mut copied) = (SmallVec::<[usize; 8]>::new(), SmallVec::<[usize; 8]>::new());
        for (number, &(version, register)) in moves.iter().enumerate() {
            if self.graph.register(version) != Some(register) {
                if is_rematerializable(self.graph, version) { &mut rebuilt } else { &mut copied }.push(number);
            }
        }
        if let [only] = copied[..] {
            versions[only] =
                self.append(COPIED, NewNode::new(Op::COPY, self.graph.mode(moves[only].0), &[moves[only].0]));
        } else if !copied.is_empty() {
            let sources: SmallVec<[NodeId; 8]> = copied.iter().map(|&number| versions[number]).collect();
            let perm = self.append(COPIED, NewNode::new(Op::PERM, Mode::Tuple, &sources));
            for (proj_number, &number) in (0..).zip(&copied) {
                versions[number] = self.graph.new_proj(perm, proj_number, self.graph.mode(versions[number]));
            }
        }
        copied.iter().for_each(|&number| self.graph.set_register(versions[number], moves[number].1));
        rebuilt.iter().for_each(|&number| versions[number] = self.rematerialize(versions[number], moves[number].1));
        versions
    }
}
