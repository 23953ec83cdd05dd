//! Building vectors and taking them apart.
//!
//! A Const holds 128 bits, which a wider vector repeats. Any other wide constant is a Concat of its halves.

use smallvec::SmallVec;

use super::{Access, Attr, Conversion, Detail, Graph, GraphView, Mode, NewNode, NodeId, Op, Relation};

/// The bytes of a vector, the lowest first.
pub type VectorBytes = SmallVec<[u8; 64]>;

/// For each lane of a Shuffle, the lane of its operands that it takes, or `None` if it is undefined.
pub type Sources = SmallVec<[Option<u8>; 64]>;

/// The byte that stands for an undefined lane in a Shuffle's detail.
const UNDEFINED_LANE: u8 = 0xff;

/// The sources in the detail of a Shuffle of this mode, unless it has too few.
pub fn shuffle_sources(detail: &Detail, mode: Mode) -> Option<Sources> {
    let bytes: VectorBytes = match detail {
        Detail::Wide(list) => list.to_le_bytes()[..].into(),
        Detail::Words(words) => words.iter().flat_map(|word| word.to_le_bytes()).collect(),
        _ => return None,
    };
    Some(bytes.get(..mode.lanes() as usize)?.iter().map(|&byte| (byte != UNDEFINED_LANE).then_some(byte)).collect())
}

/// Bytes as the words of a [`Detail::Words`].
pub fn words_of(bytes: &[u8]) -> Vec<u32> {
    bytes.chunks(4).map(|word| bits_of(word) as u32).collect()
}

/// Up to 16 bytes as a number, the lowest first.
fn bits_of(bytes: &[u8]) -> u128 {
    bytes.iter().rfold(0, |high, &byte| high << 8 | u128::from(byte))
}

/// The bytes of a vector with these lanes.
pub fn bytes_of_lanes(mode: Mode, lane: impl FnMut(u32) -> u128) -> VectorBytes {
    let size = mode.lane().bytes() as usize;
    (0..mode.lanes()).map(lane).flat_map(|bits| bits.to_le_bytes().into_iter().take(size)).collect()
}

/// The scalar that moves this many bytes between memory and a vector register, if they do not fill that.
fn carrier(bytes: u32) -> Option<Mode> {
    [Mode::I16, Mode::F32, Mode::F64].into_iter().find(|mode| mode.bytes() == bytes)
}

impl GraphView<'_> {
    /// Whether a node is a Const, or a Concat of constants.
    pub fn is_constant_vector(&self, node: NodeId) -> bool {
        match self.op(node) {
            Op::CONCAT => self.inputs(node).all(|half| self.is_constant_vector(half)),
            op => op == Op::CONST,
        }
    }

    /// The bytes of a constant of any data mode.
    pub fn constant_bytes(&self, node: NodeId) -> Option<VectorBytes> {
        if let Some(halves) = self.binary(node, Op::CONCAT) {
            let mut bytes = self.constant_bytes(halves.left)?;
            bytes.extend(self.constant_bytes(halves.right)?);
            return Some(bytes);
        }
        let block = self.constant_bits(node)?.to_le_bytes();
        Some(block.into_iter().cycle().take(self.mode(node).bytes() as usize).collect())
    }

    /// The bits of each lane of a constant.
    pub fn constant_lanes(&self, node: NodeId) -> Option<Vec<u128>> {
        Some(self.constant_bytes(node)?.chunks(self.mode(node).lane().bytes() as usize).map(bits_of).collect())
    }

    /// The bits that every lane of a constant has.
    pub fn uniform_constant(&self, node: NodeId) -> Option<u128> {
        let (bits, mode) = (self.constant_bits(node)?, self.mode(node));
        Some(bits & mode.lane().mask()).filter(|&lane| mode.splat(lane) & mode.mask() == bits)
    }

    /// The sources of a Shuffle.
    pub fn sources(&self, shuffle: NodeId) -> Sources {
        self.detail_of(shuffle).and_then(|detail| shuffle_sources(detail, self.mode(shuffle))).unwrap_or_default()
    }

    /// Whether each lane of a vector is known to be all ones or all zeros, if its lanes had this many bytes.
    pub fn is_mask(&self, node: NodeId, lane_bytes: u32) -> bool {
        self.is_mask_within(node, lane_bytes, 4)
    }

    fn is_mask_within(&self, node: NodeId, lane_bytes: u32, depth: u32) -> bool {
        let operands_are = || depth > 0 && self.inputs(node).all(|it| self.is_mask_within(it, lane_bytes, depth - 1));
        match self.op(node) {
            Op::CMP_LANES | Op::MASK_LANES => self.mode(node).lane().bytes() >= lane_bytes,
            Op::AND | Op::OR | Op::XOR | Op::NOT => operands_are(),
            Op::CONV => self.attr(node).conversion() == Conversion::Bitcast && operands_are(),
            _ => false,
        }
    }
}

impl Graph<'_> {
    /// A constant with as many bytes as its mode.
    pub fn constant_of_bytes(&mut self, mode: Mode, bytes: &[u8]) -> NodeId {
        if bytes.chunks(16).all(|block| bytes.starts_with(block)) {
            return self.constant(mode, bits_of(&bytes[..bytes.len().min(16)]));
        }
        let (low, high) = bytes.split_at(bytes.len() / 2);
        let [low, high] = [low, high].map(|half| self.constant_of_bytes(mode.half(), half));
        self.concat(low, high)
    }

    /// A constant vector with these lanes.
    pub fn constant_of_lanes(&mut self, mode: Mode, lane: impl FnMut(u32) -> u128) -> NodeId {
        self.constant_of_bytes(mode, &bytes_of_lanes(mode, lane))
    }

    /// The same bits in another mode.
    pub fn bitcast(&mut self, value: NodeId, mode: Mode) -> NodeId {
        self.convert(Conversion::Bitcast, value, mode)
    }

    /// One lane of a vector.
    pub fn extract(&mut self, vector: NodeId, lane: u32) -> NodeId {
        self.build(NewNode::new(Op::EXTRACT, self.mode(vector).lane(), &[vector]).attr(Attr::bits(lane.into())))
    }

    /// A vector with one lane replaced.
    pub fn insert(&mut self, vector: NodeId, lane: u32, value: NodeId) -> NodeId {
        self.build(NewNode::new(Op::INSERT, self.mode(vector), &[vector, value]).attr(Attr::bits(lane.into())))
    }

    /// A vector whose first lanes are these values, whose number is a power of two.
    pub fn vector_of(&mut self, mode: Mode, values: &[NodeId]) -> NodeId {
        let (low, high) = values.split_at(values.len() / 2);
        if mode.is_wide() {
            let [low, high] = [low, high].map(|half| self.vector_of(mode.half(), half));
            return self.concat(low, high);
        }
        if low.is_empty() || mode.lane().bytes() < 4 {
            let undefined = self.undef(mode);
            return values.iter().zip(0..).fold(undefined, |vector, (&value, lane)| self.insert(vector, lane, value));
        }
        // Joining halves takes one instruction each, and does not chain the lanes to one another.
        let (count, second) = (low.len() as u8, mode.lanes() as u8);
        let [low, high] = [low, high].map(|half| self.vector_of(mode, half));
        self.shuffle(low, high, &Sources::from_iter((0..count).chain(second..second + count).map(Some)))
    }

    /// Loads the low bytes of a vector, or all of them.
    pub fn load_low_bytes(
        &mut self,
        memory: NodeId,
        address: NodeId,
        mode: Mode,
        bytes: u32,
        access: Access,
    ) -> NodeId {
        let Some(scalar) = carrier(bytes) else { return self.load(memory, address, mode, access).1 };
        let (value, undefined) = (self.load(memory, address, scalar, access).1, self.undef(scalar.with_bytes(16)));
        let vector = self.insert(undefined, 0, value);
        self.bitcast(vector, mode)
    }

    /// What to store to write the low bytes of a vector, or all of them.
    pub fn low_bytes_of(&mut self, vector: NodeId, bytes: u32) -> NodeId {
        let Some(scalar) = carrier(bytes) else { return vector };
        let vector = self.bitcast(vector, scalar.with_bytes(16));
        self.extract(vector, 0)
    }

    /// A vector with one value in every lane.
    pub fn splat(&mut self, value: NodeId, mode: Mode) -> NodeId {
        match self.constant_bits(value) {
            Some(bits) => self.constant(mode, mode.splat(bits)),
            None => self.build(NewNode::new(Op::SPLAT, mode, &[value])),
        }
    }

    /// Two vectors of up to 256 bits as one.
    pub fn concat(&mut self, low: NodeId, high: NodeId) -> NodeId {
        let half = self.mode(low);
        self.build(NewNode::new(Op::CONCAT, half.with_bytes(2 * half.bytes()), &[low, high]))
    }

    /// The part with this number, if a vector is cut into parts of this mode. It looks into what was put together.
    pub fn subvector(&mut self, vector: NodeId, mode: Mode, number: u32) -> NodeId {
        let parts = self.mode(vector).bytes() / mode.bytes();
        match (self.op(vector), self.constant_bits(vector)) {
            _ if parts == 1 => vector,
            (_, Some(block)) => self.constant(mode, block),
            (Op::UNDEF, _) => self.undef(mode),
            (Op::CONCAT, _) => {
                self.subvector(self.input(vector, (2 * number / parts) as usize), mode, number % (parts / 2))
            }
            _ => self.build(NewNode::new(Op::SUBVECTOR, mode, &[vector]).attr(Attr::bits(number.into()))),
        }
    }

    /// The low part of a vector, or the vector with undefined lanes above it.
    pub fn resize_vector(&mut self, mut vector: NodeId, bytes: u32) -> NodeId {
        while self.mode(vector).bytes() < bytes {
            let rest = self.undef(self.mode(vector));
            vector = self.concat(vector, rest);
        }
        self.subvector(vector, self.mode(vector).with_bytes(bytes), 0)
    }

    /// Lanes of two vectors of one mode. Those that are not listed are undefined.
    pub fn shuffle(&mut self, a: NodeId, b: NodeId, sources: &[Option<u8>]) -> NodeId {
        let mode = self.mode(a);
        let mut bytes: VectorBytes = sources.iter().map(|source| source.unwrap_or(UNDEFINED_LANE)).collect();
        bytes.resize(mode.lanes() as usize, UNDEFINED_LANE);
        let detail = if bytes.len() <= 16 { Detail::Wide(bits_of(&bytes)) } else { Detail::Words(words_of(&bytes)) };
        let attr = Attr::detail(self.intern(detail));
        self.build(NewNode::new(Op::SHUFFLE, mode, &[a, b]).attr(attr))
    }

    /// The mask of the lanes that stand in a relation.
    pub fn compare_lanes(&mut self, relation: Relation, a: NodeId, b: NodeId) -> NodeId {
        self.build(NewNode::new(Op::CMP_LANES, self.mode(a).with_integer_lanes(), &[a, b]).attr(relation))
    }

    /// The signs of a vector's lanes as the low bits of an integer.
    pub fn sign_bits(&mut self, vector: NodeId) -> NodeId {
        self.build(NewNode::new(Op::SIGN_BITS, self.mode(vector).bit_per_lane(), &[vector]))
    }

    /// The mask whose lanes are the low bits of an integer.
    pub fn mask_lanes(&mut self, bits: NodeId, mode: Mode) -> NodeId {
        let bits = self.resize(Conversion::ZeroExtend, bits, mode.bit_per_lane());
        self.build(NewNode::new(Op::MASK_LANES, mode, &[bits]))
    }
}
