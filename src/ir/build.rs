//! Constructors. Each builds at the cursor and returns the simplest known node with the value asked for.

use smallvec::SmallVec;

use super::{
    Access, Attr, Attributes, Conversion, Cursor, Detail, Graph, GraphView, Mode, NodeFlags, NodeId, Op, OpFlags,
    Param, Rank, Relation, Signature, Slot,
};

/// The description of a node to build.
#[derive(Clone, Copy, Debug)]
pub struct NewNode<'a> {
    pub op: Op,
    pub mode: Mode,
    pub inputs: &'a [NodeId],
    pub attr: Attr,
    pub flags: NodeFlags,
}

impl<'a> NewNode<'a> {
    /// A node without attributes or flags.
    #[inline]
    pub fn new(op: Op, mode: Mode, inputs: &'a [NodeId]) -> Self {
        NewNode { op, mode, inputs, attr: Attr::NONE, flags: NodeFlags::empty() }
    }

    /// With these attributes.
    #[inline]
    pub fn attr(self, attr: impl Into<Attr>) -> Self {
        NewNode { attr: attr.into(), ..self }
    }

    /// With these facts.
    #[inline]
    pub fn flags(self, flags: NodeFlags) -> Self {
        NewNode { flags, ..self }
    }
}

impl GraphView<'_> {
    /// A description of a node like this one with other inputs.
    pub fn describe<'a>(&self, node: NodeId, inputs: &'a [NodeId]) -> NewNode<'a> {
        NewNode { op: self.op(node), mode: self.mode(node), inputs, attr: self.attr(node), flags: self.flags(node) }
    }
}

impl Graph<'_> {
    /// Builds what follows in place of this node: in its block, with its rank and source position.
    #[inline]
    pub fn move_to(&mut self, node: NodeId) {
        self.cursor = Cursor { block: self.block(node), rank: self.rank(node), origin: self.origin(node) };
    }

    /// Builds a node, and simplifies it unless it is a tuple, a terminator or a phi.
    pub fn build(&mut self, new: NewNode) -> NodeId {
        if self.registry.info(new.op).flags.contains(OpFlags::CONSTLIKE) {
            // One node serves every use, so it has no place of its own in the source.
            let cursor = std::mem::take(&mut self.cursor);
            let node = self.create(new);
            let node = self.simplify_new(node);
            self.cursor = cursor;
            return node;
        }
        let node = self.create(new);
        let simplifies = (new.mode.is_data() || new.mode == Mode::Memory) && !matches!(new.op, Op::PHI | Op::PROJ);
        if simplifies { self.simplify_new(node) } else { node }
    }

    /// A constant: the low bits of `bits`, as many as the mode has.
    pub fn constant(&mut self, mode: Mode, bits: u128) -> NodeId {
        let bits = bits & mode.mask();
        let attr = match u64::try_from(bits) {
            Ok(bits) => Attr::bits(bits),
            Err(_) => Attr::detail(self.intern(Detail::Wide(bits))),
        };
        self.build(NewNode::new(Op::CONST, mode, &[]).attr(attr))
    }

    /// An integer constant, sign-extended or truncated to the mode.
    pub fn integer(&mut self, mode: Mode, value: i64) -> NodeId {
        self.constant(mode, value as u128)
    }

    /// A boolean constant.
    pub fn boolean(&mut self, value: bool) -> NodeId {
        self.constant(Mode::Bool, value.into())
    }

    /// Any value of a mode.
    pub fn undef(&mut self, mode: Mode) -> NodeId {
        self.build(NewNode::new(Op::UNDEF, mode, &[]))
    }

    /// An edge that is never taken, or a value that is never computed.
    pub fn bad(&mut self, mode: Mode) -> NodeId {
        self.build(NewNode::new(Op::BAD, mode, &[]))
    }

    /// The memory input that lets a load or division float.
    pub fn no_memory(&mut self) -> NodeId {
        self.build(NewNode::new(Op::NO_MEM, Mode::Memory, &[]))
    }

    /// The address of a symbol, plus an offset.
    pub fn address(&mut self, symbol: Slot, offset: i64) -> NodeId {
        self.build(
            NewNode::new(Op::SYM_CONST, Mode::Ptr, &[])
                .attr(Attr { symbol: Some(symbol), ..Attr::bits(offset as u64) }),
        )
    }

    /// The address of a new stack variable.
    pub fn local(&mut self, size: u64, align: u32) -> NodeId {
        let entry = Cursor { block: self.entry(), ..self.cursor };
        let cursor = std::mem::replace(&mut self.cursor, entry);
        let local =
            self.create(NewNode::new(Op::LOCAL, Mode::Ptr, &[]).attr(Attr { extra: align, ..Attr::bits(size) }));
        self.cursor = cursor;
        local
    }

    /// One of the function's parameters.
    pub fn param(&mut self, index: usize) -> NodeId {
        let param = self.proj(self.start(), index as u32 + 1, self.header().signature.params[index].mode);
        self.set_rank(param, Rank::new(0).within(index as u32 + 1));
        param
    }

    /// An op whose result has the mode of its operand.
    pub fn apply(&mut self, op: Op, operand: NodeId) -> NodeId {
        self.build(NewNode::new(op, self.mode(operand), &[operand]))
    }

    /// An op whose result has the mode of its left operand.
    pub fn combine(&mut self, op: Op, left: NodeId, right: NodeId) -> NodeId {
        self.build(NewNode::new(op, self.mode(left), &[left, right]))
    }

    /// [`Graph::combine`] with a constant of the left operand's mode.
    pub fn combine_with(&mut self, op: Op, left: NodeId, right: u128) -> NodeId {
        let right = self.constant(self.mode(left), right);
        self.combine(op, left, right)
    }

    /// A comparison of scalars.
    pub fn compare(&mut self, relation: Relation, left: NodeId, right: NodeId) -> NodeId {
        self.build(NewNode::new(Op::CMP, Mode::Bool, &[left, right]).attr(relation))
    }

    /// One of two values.
    pub fn mux(&mut self, condition: NodeId, if_true: NodeId, if_false: NodeId) -> NodeId {
        self.build(NewNode::new(Op::MUX, self.mode(if_true), &[condition, if_true, if_false]))
    }

    /// A value in another mode, or itself if it has that mode.
    pub fn convert(&mut self, conversion: Conversion, value: NodeId, mode: Mode) -> NodeId {
        if self.mode(value) == mode {
            value
        } else {
            self.build(NewNode::new(Op::CONV, mode, &[value]).attr(conversion))
        }
    }

    /// An integer or boolean in another width: truncated, or extended as `extension` says.
    pub fn resize(&mut self, extension: Conversion, value: NodeId, mode: Mode) -> NodeId {
        let narrows = mode.bits() < self.mode(value).bits();
        self.convert(if narrows { Conversion::Truncate } else { extension }, value, mode)
    }

    /// A value of a mode all of whose bytes are this one. The mode is an integer's, unless the byte is a constant.
    pub fn repeat_byte(&mut self, byte: NodeId, mode: Mode) -> NodeId {
        const ONES: u128 = u128::MAX / 0xff;
        if let Some(byte) = self.constant_bits(byte) {
            return self.constant(mode, byte * ONES);
        }
        let wide = self.convert(Conversion::ZeroExtend, byte, mode);
        self.combine_with(Op::MUL, wide, ONES)
    }

    /// An address a constant number of bytes further on.
    pub fn offset(&mut self, pointer: NodeId, bytes: i64) -> NodeId {
        if bytes == 0 {
            return pointer;
        }
        let bytes = self.integer(Mode::I64, bytes);
        self.combine(Op::OFFSET, pointer, bytes)
    }

    /// Reads memory. Returns the memory afterwards, which differs only for a volatile or atomic read, and the value.
    pub fn load(&mut self, memory: NodeId, address: NodeId, mode: Mode, access: Access) -> (NodeId, NodeId) {
        if access.is_plain() {
            return (memory, self.build(NewNode::new(Op::LOAD, mode, &[memory, address]).attr(access)));
        }
        let attr = access.with_bits(mode.bytes().into());
        let load = self.create(NewNode::new(Op::ORDERED_LOAD, Mode::Tuple, &[memory, address]).attr(attr));
        (self.new_proj(load, 0, Mode::Memory), self.new_proj(load, 1, mode))
    }

    /// Writes memory, and returns the memory afterwards.
    pub fn store(&mut self, memory: NodeId, address: NodeId, value: NodeId, access: Access) -> NodeId {
        self.build(NewNode::new(Op::STORE, Mode::Memory, &[memory, address, value]).attr(access))
    }

    /// A Call, whose results are read through [`Graph::proj`].
    pub fn call(
        &mut self,
        memory: NodeId,
        callee: NodeId,
        arguments: &[NodeId],
        signature: Signature,
        attributes: Attributes,
    ) -> NodeId {
        let inputs: SmallVec<[NodeId; 8]> = [memory, callee].iter().chain(arguments).copied().collect();
        let attr = Attr { extra: attributes.bits(), ..Attr::detail(self.intern(Detail::Signature(signature))) };
        self.create(NewNode::new(Op::CALL, Mode::Tuple, &inputs).attr(attr))
    }

    /// A Call of a library function that returns, throws nothing and takes its arguments as they are.
    pub fn call_runtime(&mut self, memory: NodeId, name: &str, arguments: &[NodeId], results: &[Mode]) -> NodeId {
        let signature = Signature {
            params: arguments.iter().map(|&argument| Param::plain(self.mode(argument))).collect(),
            results: results.iter().copied().map(Param::plain).collect(),
            ..Signature::default()
        };
        let callee = self.address(self.runtime(name), 0);
        self.call(memory, callee, arguments, signature, Attributes::NO_UNWIND | Attributes::WILL_RETURN)
    }

    /// One result of a tuple, made on first use.
    pub fn proj(&mut self, tuple: NodeId, number: u32, mode: Mode) -> NodeId {
        self.find_proj(tuple, number).unwrap_or_else(|| self.new_proj(tuple, number, mode))
    }

    /// A Proj that the tuple is known not to have yet.
    pub fn new_proj(&mut self, tuple: NodeId, number: u32, mode: Mode) -> NodeId {
        self.create(NewNode::new(Op::PROJ, mode, &[tuple]).attr(Attr::bits(number.into())))
    }

    /// A phi in a block. It may gain its inputs later, through [`Graph::push_input`].
    pub fn phi(&mut self, block: NodeId, mode: Mode, inputs: &[NodeId]) -> NodeId {
        let cursor = self.cursor;
        self.cursor = Cursor { block, rank: self.rank(block), origin: None };
        let phi = self.create(NewNode::new(Op::PHI, mode, inputs));
        self.cursor = cursor;
        phi
    }

    /// What the values on a block's edges are within it: a phi, unless all are the same.
    pub fn phi_of(&mut self, block: NodeId, values: &[NodeId]) -> NodeId {
        let is_uniform = values.iter().all(|&value| value == values[0]);
        if is_uniform { values[0] } else { self.phi(block, self.mode(values[0]), values) }
    }
}
