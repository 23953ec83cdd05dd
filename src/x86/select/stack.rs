//! Stack variables, and the ops that know about frames.

use firn_schema::CallingConvention;

use super::{Selector, Source, address::Address};
use crate::{
    ir::{Attr, Attributes, Mode, NewNode, NodeId, NodeMap, Op, Register},
    x86::{
        abi::{Arguments, GENERAL_ARGUMENTS, SSE_ARGUMENTS},
        demands::Convention,
        form::{Base, Form, Width},
        ops,
        registers::{RAX, RBP, RSP, RegisterSet},
    },
};

/// The psABI's area in which a variadic function keeps its argument registers: the general ones, then the SSE ones.
pub const SAVED_GENERAL_BYTES: i32 = 8 * GENERAL_ARGUMENTS.len() as i32;
const SAVE_AREA_BYTES: u64 = SAVED_GENERAL_BYTES as u64 + 16 * SSE_ARGUMENTS as u64;

/// A frame is realigned to this much at most. A variable that wants more is aligned by hand.
pub const MAX_ALIGNMENT: u32 = 64;

/// The Frame nodes that have been asked for so far.
#[derive(Default)]
pub struct FrameObjects {
    nodes: Vec<NodeId>,
    pub of_local: NodeMap<Option<NodeId>>,
    scratch: Option<NodeId>,
    pub save_area: Option<NodeId>,
}

impl FrameObjects {
    pub fn into_nodes(self) -> Vec<NodeId> {
        self.nodes
    }
}

impl Selector<'_, '_> {
    pub(super) fn new_frame_object(&mut self, size: u64, align: u32) -> NodeId {
        let (entry, cursor) = (self.graph.entry(), self.graph.cursor);
        self.graph.move_to(entry);
        let object = self
            .graph
            .create(NewNode::new(ops::FRAME, Mode::Memory, &[]).attr(Attr { extra: align, ..Attr::bits(size) }));
        self.graph.cursor = cursor;
        self.frame.nodes.push(object);
        object
    }

    pub(super) fn frame_object_of(&mut self, local: NodeId) -> NodeId {
        let Attr { bits: size, extra: align, .. } = self.graph.attr(local);
        let object = self.frame.of_local[local].unwrap_or_else(|| self.frame_object_for(local, size, align));
        *self.frame.of_local[local].insert(object)
    }

    fn frame_object_for(&mut self, local: NodeId, size: u64, align: u32) -> NodeId {
        if align > 16 {
            self.keep_frame_pointer();
        }
        let object = self.new_frame_object(size, align);
        self.graph.set_flags(object, self.graph.flags(local));
        object
    }

    /// Where the function's entry puts the registers that may hold variadic arguments.
    pub(super) fn save_area(&mut self) -> NodeId {
        let area = self.frame.save_area.unwrap_or_else(|| self.new_frame_object(SAVE_AREA_BYTES, 16));
        *self.frame.save_area.insert(area)
    }

    /// Sixteen bytes through which values pass within one node's instructions.
    pub(super) fn scratch(&mut self) -> Address {
        let object = self.frame.scratch.unwrap_or_else(|| self.new_frame_object(16, 16));
        Address::frame(*self.frame.scratch.insert(object))
    }

    /// Whether the frame itself is aligned enough for a stack variable.
    pub(super) fn fits_frame(&self, local: NodeId) -> bool {
        let distrusts_caller = self.graph.header().attributes.contains(Attributes::REALIGN_STACK);
        let align = self.graph.attr(local).extra;
        align <= if distrusts_caller { 4 } else { 16 } || (32..=MAX_ALIGNMENT).contains(&align) && self.may_realign
    }

    pub(super) fn keep_frame_pointer(&mut self) {
        self.graph.header_mut().attributes |= Attributes::FRAME_POINTER;
    }

    /// The address of a frame, of a return, or of a variable that is aligned by hand within a larger object.
    pub(super) fn stack_address(&mut self, node: NodeId) -> NodeId {
        let Attr { bits, extra: align, .. } = self.graph.attr(node);
        match self.graph.op(node) {
            Op::LOCAL => {
                let object = self.frame_object_for(node, bits.saturating_add(align.into()), 1);
                let last = self.lea(Address::frame(object).plus(align as i32 - 1));
                self.align_down(last, align)
            }
            Op::RETURN_ADDRESS if bits == 0 => self.load_from(Address::new(Base::Incoming, -8), Mode::Ptr),
            op => {
                self.keep_frame_pointer();
                let own = self.read_register(RBP);
                let frame =
                    (0..bits.min(1 << 16)).fold(own, |frame, _| self.load_from(Address::register(frame), Mode::Ptr));
                if op == Op::FRAME_ADDRESS {
                    frame
                } else {
                    self.load_from(Address::register(frame).plus(8), Mode::Ptr)
                }
            }
        }
    }

    fn read_register(&mut self, register: Register) -> NodeId {
        self.on_registers(ops::READ_REGISTER, Mode::Ptr, Form::QUAD.with(register.0.into()), &[])
    }

    fn align_down(&mut self, value: NodeId, align: u32) -> NodeId {
        self.instruction(
            ops::AND,
            Mode::Ptr,
            Width::Quad,
            Some(value),
            Source::Immediate((align as i32).wrapping_neg()),
        )
    }

    pub(super) fn stack_effect(&mut self, node: NodeId) {
        let (op, operands) = (self.graph.op(node), self.graph.input_list(node));
        let operands = &operands[1..];
        if op == Op::VA_START {
            return self.start_variadic_list(operands[0]);
        }
        self.keep_frame_pointer();
        let result = match op {
            Op::ALLOCA => self.alloca(operands[0], self.graph.attr(node).extra),
            Op::STACK_SAVE => self.read_register(RSP),
            Op::STACK_RESTORE => self.on_registers(ops::SET_STACK, Mode::None, Form::QUAD, operands),
            _ => {
                // Whoever jumps back leaves no register as it was.
                let clobbers = if op == Op::SET_JUMP { RegisterSet::ALL - RBP.into() } else { RegisterSet::EMPTY };
                let convention =
                    Convention { inputs: [Some(RAX)][..].into(), outputs: [Some(RAX)][..].into(), clobbers };
                let op = if op == Op::SET_JUMP { ops::SET_JUMP } else { ops::LONG_JUMP };
                let tuple = self.with_convention(op, Mode::Tuple, operands, Attr::NONE, &convention);
                self.result(tuple, 0, Mode::I32)
            }
        };
        if self.graph.mode(node) == Mode::Tuple {
            self.define_result(node, 1, result);
        }
    }

    fn alloca(&mut self, size: NodeId, align: u32) -> NodeId {
        let slack = if align > 16 { align as i32 - 1 } else { 0 };
        let padded = self.lea(Address::register(size).plus(15).plus(slack));
        let rounded = self.align_down(padded, 16);
        let start = self.on_registers(ops::ALLOCA, Mode::Ptr, Form::QUAD, &[rounded]);
        if slack == 0 {
            return start;
        }
        let last = self.lea(Address::register(start).plus(slack));
        self.align_down(last, align)
    }

    fn start_variadic_list(&mut self, list: NodeId) {
        let named = Arguments::of(&self.graph.header().signature);
        if self.graph.header().signature.convention == CallingConvention::Win64 {
            // That convention's list is only a pointer to the next argument.
            let next = self.lea(Address::new(Base::Incoming, 8 * named.locations.len() as i32));
            let list = self.address(list);
            self.store_to(list, next, Mode::Ptr);
            return;
        }
        let save_area = self.save_area();
        let list = self.address(list);
        let offsets = [8 * named.general.len() as i32, SAVED_GENERAL_BYTES + 16 * i32::from(named.sse_used)];
        for (field, offset) in [0, 4].into_iter().zip(offsets) {
            self.on_memory(ops::STORE, Width::Long, list.plus(field), Source::Immediate(offset));
        }
        for (field, area) in
            [(8, Address::new(Base::Incoming, named.stack_size as i32)), (16, Address::frame(save_area))]
        {
            let area = self.lea(area);
            self.store_to(list.plus(field), area, Mode::Ptr);
        }
    }
}
