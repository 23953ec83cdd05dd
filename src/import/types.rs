//! LLVM's types, interned, with their x86-64 layout and the machine values that each is taken apart into.

use firn_schema::Mode;
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{error::Checked, limits};

pub const ADDRESS_SPACES: &str = "address spaces are not supported, but for pointers into `fs` and `gs`";
pub const SCALABLE_VECTORS: &str = "scalable vectors are not supported";

/// A type that can be a vector's lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Int(u16),
    Ptr,
    /// An offset from the base of a segment.
    Segmented(Segment),
    Float(Mode),
    /// `bfloat`, whose bits are carried in mode `f16`.
    BrainFloat,
}

/// The discriminant is LLVM's address space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Segment {
    Gs = 256,
    Fs = 257,
}

impl Segment {
    pub fn name(self) -> &'static str {
        if self == Segment::Gs { "gs" } else { "fs" }
    }
}

/// Types are compared by structure: the name of a struct means nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    Label,
    Metadata,
    /// A struct without a body, or an aggregate that holds one.
    Opaque,
    Scalar(Scalar),
    Vector(Scalar, u16),
    Aggregate(AggregateId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AggregateId(pub u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Array { element: Type, length: u64 },
    Struct { fields: Vec<Type>, packed: bool },
}

#[derive(Debug)]
struct Aggregate {
    shape: Shape,
    /// For each field of a struct, its byte offset and the number of parts before it.
    positions: Vec<(u64, u32)>,
    size: u64,
    align: u64,
    parts: u32,
    depth: u32,
}

/// A field or element.
#[derive(Clone, Copy)]
pub struct Member {
    pub ty: Type,
    pub offset: u64,
    pub first_part: u32,
}

/// How a vector is held.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum VectorForm {
    /// In this many values of a vector mode. One of less than 128 bits takes the low lanes, and 16-bit floats are held as bits.
    Native(Mode, u32),
    /// A vector of `i1`, in one value whose lanes are all ones or all zeros.
    Mask(Mode),
    /// Lane by lane.
    Scattered,
}

impl Scalar {
    pub const BOOL: Scalar = Scalar::Int(1);

    pub fn bits(self) -> u32 {
        match self {
            Scalar::Int(bits) => bits.into(),
            other => other.mode().bits(),
        }
    }

    /// The mode of each part. An integer is zero-extended to the next mode, or to 64-bit limbs if there is none.
    pub fn mode(self) -> Mode {
        match self {
            Scalar::Int(1) => Mode::Bool,
            Scalar::Int(..=8) => Mode::I8,
            Scalar::Int(9..=16) => Mode::I16,
            Scalar::Int(17..=32) => Mode::I32,
            Scalar::Int(65..=128) => Mode::I128,
            Scalar::Int(_) => Mode::I64,
            Scalar::Ptr | Scalar::Segmented(_) => Mode::Ptr,
            Scalar::Float(mode) => mode,
            Scalar::BrainFloat => Mode::F16,
        }
    }

    pub fn parts(self) -> u32 {
        match self {
            Scalar::Int(bits @ 129..) => u32::from(bits).div_ceil(64),
            _ => 1,
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Scalar::Int(_))
    }

    pub fn is_pointer(self) -> bool {
        matches!(self, Scalar::Ptr | Scalar::Segmented(_))
    }

    pub fn is_float(self) -> bool {
        matches!(self, Scalar::Float(_) | Scalar::BrainFloat)
    }

    /// The mode in which a vector holds lanes of this type.
    fn lane_mode(self) -> Option<Mode> {
        match self {
            Scalar::Int(8 | 16 | 32 | 64) | Scalar::Float(Mode::F32 | Mode::F64) => Some(self.mode()),
            Scalar::Float(Mode::F16) | Scalar::BrainFloat => Some(Mode::I16),
            _ => None,
        }
    }

    fn name(self) -> String {
        let name = match self {
            Scalar::Int(bits) => return format!("i{bits}"),
            Scalar::Segmented(segment) => return format!("ptr addrspace({})", segment as u32),
            Scalar::Ptr => "ptr",
            Scalar::BrainFloat => "bfloat",
            Scalar::Float(Mode::F16) => "half",
            Scalar::Float(Mode::F32) => "float",
            Scalar::Float(Mode::F64) => "double",
            Scalar::Float(Mode::F80) => "x86_fp80",
            Scalar::Float(_) => "fp128",
        };
        name.to_owned()
    }
}

impl VectorForm {
    pub fn of(lane: Scalar, count: u16) -> VectorForm {
        let (count, is_regular) = (u32::from(count), count > 1 && count.is_power_of_two());
        let form = match (lane, lane.lane_mode()) {
            (Scalar::BOOL, _) if is_regular => {
                Mode::integer((128 / count).max(8)).and_then(|lane| Mode::vector(lane, count)).map(VectorForm::Mask)
            }
            (_, Some(lane)) if is_regular && count * lane.bits() < 128 => {
                Some(VectorForm::Native(lane.with_bytes(16), 1))
            }
            (_, Some(lane)) => {
                let mut modes = [64, 32, 16].into_iter().map(|bytes| lane.with_bytes(bytes));
                modes.find(|mode| count % mode.lanes() == 0).map(|mode| VectorForm::Native(mode, count / mode.lanes()))
            }
            _ => None,
        };
        form.unwrap_or(VectorForm::Scattered)
    }
}

impl Type {
    pub const BOOL: Type = Type::int(1);
    pub const I8: Type = Type::int(8);
    pub const I32: Type = Type::int(32);
    pub const I64: Type = Type::int(64);
    pub const PTR: Type = Type::Scalar(Scalar::Ptr);

    pub const fn int(bits: u16) -> Type {
        Type::Scalar(Scalar::Int(bits))
    }

    /// Tokens only tie the intrinsics of a coroutine together, and their values mean nothing.
    pub const TOKEN: Type = Type::I8;

    pub fn integer(bits: u64) -> Checked<Type> {
        match bits {
            1..=limits::INTEGER_BITS => Ok(Type::int(bits as u16)),
            _ => Err(format!("integers must have 1 to {} bits, which is the limit", limits::INTEGER_BITS)),
        }
    }

    pub fn pointer(address_space: u64) -> Checked<Type> {
        match [Segment::Gs, Segment::Fs].into_iter().find(|&segment| segment as u64 == address_space) {
            Some(segment) => Ok(Type::Scalar(Scalar::Segmented(segment))),
            None if address_space == 0 => Ok(Type::PTR),
            None => Err(ADDRESS_SPACES.into()),
        }
    }

    pub fn is_pointer(self) -> bool {
        matches!(self, Type::Scalar(scalar) if scalar.is_pointer())
    }

    /// The segment that a pointer points into.
    pub fn segment(self) -> Option<Segment> {
        if let Type::Scalar(Scalar::Segmented(segment)) = self { Some(segment) } else { None }
    }

    pub fn checked_lane_count(count: u64) -> Checked<u16> {
        match count {
            1..=limits::VECTOR_LANES => Ok(count as u16),
            _ => Err(format!("vectors must have 1 to {} lanes, which is the limit", limits::VECTOR_LANES)),
        }
    }

    /// Whether there can be values of this type in memory.
    pub fn is_sized(self) -> bool {
        matches!(self, Type::Scalar(_) | Type::Vector(..) | Type::Aggregate(_))
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Type::Scalar(Scalar::Int(_)))
    }

    /// A vector's lane; a scalar is its own.
    pub fn lane(self) -> Option<Scalar> {
        match self {
            Type::Scalar(lane) | Type::Vector(lane, _) => Some(lane),
            _ => None,
        }
    }

    /// The number of lanes, if this is a vector.
    pub fn lane_count(self) -> Option<u16> {
        match self {
            Type::Vector(_, count) => Some(count),
            _ => None,
        }
    }

    /// The scalar or vector of the same shape with another lane.
    pub fn with_lane(self, lane: Scalar) -> Type {
        self.lane_count().map_or(Type::Scalar(lane), |count| Type::Vector(lane, count))
    }

    /// The mode of a pointer, or of an integer that fills one. Such values need no taking apart and no masking.
    #[inline]
    pub fn exact_mode(self) -> Option<Mode> {
        match self {
            Type::Scalar(scalar @ (Scalar::Ptr | Scalar::Segmented(_) | Scalar::Int(8 | 16 | 32 | 64))) => {
                Some(scalar.mode())
            }
            _ => None,
        }
    }

    /// The width of a scalar or vector; 0 for other types.
    pub fn bits(self) -> u32 {
        self.lane().map_or(0, |lane| lane.bits() * u32::from(self.lane_count().unwrap_or(1)))
    }
}

/// Interned aggregates.
#[derive(Debug, Default)]
pub struct TypeTable {
    aggregates: Vec<Aggregate>,
    ids: HashMap<Shape, AggregateId>,
    /// Before LLVM 18, `i128` was aligned like `i64`.
    pub packs_wide_integers: bool,
}

impl TypeTable {
    /// In the order of their ids, which puts each after its members.
    pub fn shapes(&self) -> impl Iterator<Item = &Shape> {
        self.aggregates.iter().map(|aggregate| &aggregate.shape)
    }
}

/// The module's types, which threads share, and on top of them those that only one function mentions.
pub struct Types<'m> {
    shared: &'m TypeTable,
    pub own: TypeTable,
}

impl<'m> Types<'m> {
    pub fn new(shared: &'m TypeTable) -> Types<'m> {
        Types { shared, own: TypeTable { packs_wide_integers: shared.packs_wide_integers, ..TypeTable::default() } }
    }

    fn aggregate(&self, AggregateId(id): AggregateId) -> &Aggregate {
        let shared = &self.shared.aggregates;
        shared.get(id as usize).unwrap_or_else(|| &self.own.aggregates[id as usize - shared.len()])
    }

    pub fn shape(&self, ty: Type) -> Option<&Shape> {
        match ty {
            Type::Aggregate(id) => Some(&self.aggregate(id).shape),
            _ => None,
        }
    }

    pub fn vector(&self, lane: Type, count: u16) -> Checked<Type> {
        match lane {
            Type::Scalar(lane) if lane.bits() <= limits::LANE_BITS => Ok(Type::Vector(lane, count)),
            // LLVM casts to such vectors to take wide ones apart. A large value has no lanes of several parts.
            Type::Scalar(lane) if count > 1 && lane.bits() * u32::from(count) <= limits::WIDE_LANE_VECTOR_BITS => {
                Ok(Type::Vector(lane, count))
            }
            _ => Err(format!("expected a number or pointer of at most 128 bits, found type `{}`", self.name(lane))),
        }
    }

    /// The type of this shape, or the limit that it breaks.
    pub fn intern(&mut self, shape: Shape) -> Checked<Type> {
        if let Some(&id) = self.shared.ids.get(&shape).or_else(|| self.own.ids.get(&shape)) {
            return Ok(Type::Aggregate(id));
        }
        let members = match &shape {
            Shape::Array { element, .. } => std::slice::from_ref(element),
            Shape::Struct { fields, .. } => fields,
        };
        if !members.iter().all(|member| member.is_sized()) {
            return Ok(Type::Opaque);
        }
        let depth = 1 + members.iter().map(|&member| self.depth(member)).max().unwrap_or(0);
        if depth > limits::NESTING {
            return Err(format!("types are nested more than {} deep, which is the limit", limits::NESTING));
        }
        let aggregate = self.lay_out(shape.clone(), depth).ok_or("this type is larger than the limit of 128 TiB")?;
        let id = AggregateId((self.shared.aggregates.len() + self.own.aggregates.len()) as u32);
        self.own.aggregates.push(aggregate);
        self.own.ids.insert(shape, id);
        Ok(Type::Aggregate(id))
    }

    fn depth(&self, ty: Type) -> u32 {
        if let Type::Aggregate(id) = ty { self.aggregate(id).depth } else { 0 }
    }

    fn lay_out(&self, shape: Shape, depth: u32) -> Option<Aggregate> {
        let (mut size, mut align, mut parts, mut positions) = (0u64, 1, 0u32, Vec::new());
        match &shape {
            &Shape::Array { element, length } => {
                size = self.size(element).checked_mul(length)?;
                align = self.align(element);
                parts = self.parts(element).saturating_mul(length.try_into().unwrap_or(u32::MAX));
            }
            Shape::Struct { fields, packed } => {
                for &field in fields {
                    let field_align = if *packed { 1 } else { self.align(field) };
                    size = size.checked_next_multiple_of(field_align)?;
                    positions.push((size, parts));
                    size = size.checked_add(self.size(field))?;
                    align = align.max(field_align);
                    parts = parts.saturating_add(self.parts(field));
                }
                size = size.checked_next_multiple_of(align)?;
            }
        }
        (size <= limits::OBJECT_BYTES).then_some(Aggregate { shape, positions, size, align, parts, depth })
    }

    /// The distance between the elements of an array of this type.
    pub fn size(&self, ty: Type) -> u64 {
        match ty {
            Type::Aggregate(id) => self.aggregate(id).size,
            _ if let Some(mode) = ty.exact_mode() => mode.bytes().into(),
            _ => u64::from(ty.bits().div_ceil(8)).next_multiple_of(self.align(ty)),
        }
    }

    pub fn align(&self, ty: Type) -> u64 {
        let natural = u64::from(ty.bits().div_ceil(8).next_power_of_two());
        match ty {
            Type::Aggregate(id) => self.aggregate(id).align,
            Type::Scalar(Scalar::Int(_)) => natural.min(if self.own.packs_wide_integers { 8 } else { 16 }),
            _ => natural,
        }
    }

    /// How many machine values hold a value of this type.
    pub fn parts(&self, ty: Type) -> u32 {
        match ty {
            Type::Scalar(scalar) => scalar.parts(),
            Type::Vector(lane, count) => match VectorForm::of(lane, count) {
                VectorForm::Native(_, parts) => parts,
                VectorForm::Mask(_) => 1,
                VectorForm::Scattered => lane.parts() * u32::from(count),
            },
            Type::Aggregate(id) => self.aggregate(id).parts,
            Type::Void | Type::Label | Type::Metadata | Type::Opaque => 0,
        }
    }

    /// The number of fields or elements of an aggregate.
    pub fn member_count(&self, ty: Type) -> u64 {
        match self.shape(ty) {
            Some(Shape::Array { length, .. }) => *length,
            Some(Shape::Struct { fields, .. }) => fields.len() as u64,
            None => 0,
        }
    }

    pub fn member(&self, ty: Type, index: u64) -> Option<Member> {
        let Type::Aggregate(id) = ty else { return None };
        let aggregate = self.aggregate(id);
        match aggregate.shape {
            Shape::Array { element, length } => (index < length).then(|| Member {
                ty: element,
                offset: index * self.size(element),
                first_part: self.parts(element).saturating_mul(index as u32),
            }),
            Shape::Struct { ref fields, .. } => {
                let &(offset, first_part) = aggregate.positions.get(index as usize)?;
                Some(Member { ty: fields[index as usize], offset, first_part })
            }
        }
    }

    /// Visits the scalars and vectors that make up a type, with their offsets from `offset`.
    fn for_each_leaf(&self, ty: Type, offset: u64, visit: &mut impl FnMut(Type, u64)) {
        if ty.lane().is_some() {
            visit(ty, offset);
        } else if self.parts(ty) > 0 {
            for member in (0..).map_while(|index| self.member(ty, index)) {
                self.for_each_leaf(member.ty, offset + member.offset, visit);
            }
        }
    }

    /// The mode of each part of a type.
    pub fn modes(&self, ty: Type) -> SmallVec<[Mode; 8]> {
        let mut modes = SmallVec::new();
        if let Some(mode) = ty.exact_mode() {
            modes.push(mode);
            return modes;
        }
        self.for_each_leaf(ty, 0, &mut |leaf, _| {
            let mode = match leaf {
                Type::Vector(lane, count) => match VectorForm::of(lane, count) {
                    VectorForm::Native(mode, _) | VectorForm::Mask(mode) => mode,
                    VectorForm::Scattered => lane.mode(),
                },
                _ => leaf.lane().map_or(Mode::None, Scalar::mode),
            };
            modes.extend(std::iter::repeat_n(mode, self.parts(leaf) as usize));
        });
        modes
    }

    /// The scalars and vectors that make up a type, with their offsets.
    pub fn leaves(&self, ty: Type) -> SmallVec<[(Type, u64); 4]> {
        let mut leaves = SmallVec::new();
        self.for_each_leaf(ty, 0, &mut |leaf, offset| leaves.push((leaf, offset)));
        leaves
    }

    /// The type as LLVM writes it, with inner aggregates left out.
    pub fn name(&self, ty: Type) -> String {
        let inner = |&ty: &Type| if self.shape(ty).is_some() { "...".to_owned() } else { self.name(ty) };
        match ty {
            Type::Void => "void".to_owned(),
            Type::Label => "label".to_owned(),
            Type::Metadata => "metadata".to_owned(),
            Type::Opaque => "opaque".to_owned(),
            Type::Scalar(scalar) => scalar.name(),
            Type::Vector(lane, count) => format!("<{count} x {}>", lane.name()),
            Type::Aggregate(id) => match &self.aggregate(id).shape {
                Shape::Array { element, length } => format!("[{length} x {}]", inner(element)),
                Shape::Struct { fields, .. } => {
                    format!("{{ {} }}", fields.iter().map(inner).collect::<Vec<_>>().join(", "))
                }
            },
        }
    }
}
