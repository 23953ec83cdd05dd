//! What kind of value a node yields.

record! {
    /// What kind of value a node yields. Integers have no sign: the ops that care say which they mean.
    #[derive(Copy, Default, PartialOrd, Ord)]
    #[repr(u8)]
    #[non_exhaustive]
    pub enum Mode {
        /// Yields nothing that can be an operand, as a block does.
        #[default]
        None,
        /// An edge between blocks.
        Control,
        /// A state of memory.
        Memory,
        /// Several results, which Proj nodes pick apart.
        Tuple,
        /// The result of a comparison. It is never stored, passed or returned.
        Bool,
        /// An integer of 8 bits.
        I8,
        /// An integer of 16 bits.
        I16,
        /// An integer of 32 bits.
        I32,
        /// An integer of 64 bits.
        I64,
        /// An integer of 128 bits.
        I128,
        /// An address.
        Ptr,
        /// IEEE 754 binary16.
        F16,
        /// IEEE 754 binary32.
        F32,
        /// IEEE 754 binary64.
        F64,
        /// The x87 extended format.
        F80,
        /// IEEE 754 binary128.
        F128,
        /// A vector of 16 lanes of `I8`.
        I8x16,
        /// A vector of 8 lanes of `I16`.
        I16x8,
        /// A vector of 4 lanes of `I32`.
        I32x4,
        /// A vector of 2 lanes of `I64`.
        I64x2,
        /// A vector of 4 lanes of `F32`.
        F32x4,
        /// A vector of 2 lanes of `F64`.
        F64x2,
        /// A vector of 32 lanes of `I8`.
        I8x32,
        /// A vector of 16 lanes of `I16`.
        I16x16,
        /// A vector of 8 lanes of `I32`.
        I32x8,
        /// A vector of 4 lanes of `I64`.
        I64x4,
        /// A vector of 8 lanes of `F32`.
        F32x8,
        /// A vector of 4 lanes of `F64`.
        F64x4,
        /// A vector of 64 lanes of `I8`.
        I8x64,
        /// A vector of 32 lanes of `I16`.
        I16x32,
        /// A vector of 16 lanes of `I32`.
        I32x16,
        /// A vector of 8 lanes of `I64`.
        I64x8,
        /// A vector of 16 lanes of `F32`.
        F32x16,
        /// A vector of 8 lanes of `F64`.
        F64x8,
    }
}

/// The modes that lanes can have. The vectors of each size are declared in this order.
const LANES: [Mode; 6] = [Mode::I8, Mode::I16, Mode::I32, Mode::I64, Mode::F32, Mode::F64];

impl Mode {
    /// Every mode, indexed by its stored number.
    #[doc(hidden)]
    #[rustfmt::skip]
    pub const ALL: [Mode; 34] = {
        use Mode::*;
        [
            None, Control, Memory, Tuple, Bool, I8, I16, I32, I64, I128, Ptr, F16, F32, F64, F80, F128,
            I8x16, I16x8, I32x4, I64x2, F32x4, F64x2,
            I8x32, I16x16, I32x8, I64x4, F32x8, F64x4,
            I8x64, I16x32, I32x16, I64x8, F32x16, F64x8,
        ]
    };

    /// The name in `.firn` text.
    pub fn name(self) -> &'static str {
        #[rustfmt::skip]
        const NAMES: [&str; 34] = [
            "none", "control", "memory", "tuple", "bool", "i8", "i16", "i32", "i64", "i128", "ptr", "f16", "f32",
            "f64", "f80", "f128", "i8x16", "i16x8", "i32x4", "i64x2", "f32x4", "f64x2",
            "i8x32", "i16x16", "i32x8", "i64x4", "f32x8", "f64x4",
            "i8x64", "i16x32", "i32x16", "i64x8", "f32x16", "f64x8",
        ];
        NAMES[self as usize]
    }

    /// The integer mode of exactly this width.
    pub fn integer(bits: u32) -> Option<Mode> {
        [Mode::I8, Mode::I16, Mode::I32, Mode::I64, Mode::I128].into_iter().find(|mode| mode.bits() == bits)
    }

    /// Width in bits; 0 for modes that are not data.
    #[inline]
    pub const fn bits(self) -> u32 {
        #[rustfmt::skip]
        const BITS: [u16; 34] = [
            0, 0, 0, 0, 1, 8, 16, 32, 64, 128, 64, 16, 32, 64, 80, 128,
            128, 128, 128, 128, 128, 128, 256, 256, 256, 256, 256, 256, 512, 512, 512, 512, 512, 512,
        ];
        BITS[self as usize] as u32
    }

    /// How many bytes a load or store touches.
    #[inline]
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// All ones in this mode's width, or in 128 bits if it is wider.
    #[doc(hidden)]
    #[inline]
    pub const fn mask(self) -> u128 {
        if self.bits() == 0 { 0 } else { u128::MAX >> 128u32.saturating_sub(self.bits()) }
    }

    /// Whether values of this mode are numbers, pointers, booleans or vectors.
    #[inline]
    pub fn is_data(self) -> bool {
        self >= Mode::Bool
    }

    /// Whether this is a scalar integer; booleans and pointers are not.
    #[inline]
    pub fn is_integer(self) -> bool {
        (Mode::I8..=Mode::I128).contains(&self)
    }

    /// Whether this is a scalar floating-point mode.
    #[inline]
    pub fn is_float(self) -> bool {
        (Mode::F16..=Mode::F128).contains(&self)
    }

    /// Whether this is a vector.
    #[inline]
    pub fn is_vector(self) -> bool {
        self >= Mode::I8x16
    }

    /// The vector of this many lanes of a mode, if that makes 128, 256 or 512 bits.
    pub fn vector(lane: Mode, count: u32) -> Option<Mode> {
        let size = [128, 256, 512].iter().position(|&bits| lane.bits().checked_mul(count) == Some(bits))?;
        Some(Mode::ALL[Mode::I8x16 as usize + LANES.len() * size + LANES.iter().position(|&known| known == lane)?])
    }

    /// The mode of one lane; a scalar is its own lane.
    #[inline]
    pub const fn lane(self) -> Mode {
        match (self as usize).checked_sub(Mode::I8x16 as usize) {
            Some(number) => LANES[number % LANES.len()],
            None => self,
        }
    }

    /// The number of lanes; 1 for a scalar.
    pub fn lanes(self) -> u32 {
        if self.is_vector() { self.bits() / self.lane().bits() } else { 1 }
    }

    /// Whether this is a vector of more than 128 bits.
    #[doc(hidden)]
    #[inline]
    pub fn is_wide(self) -> bool {
        self >= Mode::I8x32
    }

    /// The narrowest vector with at least this many lanes of a mode.
    #[doc(hidden)]
    pub fn holding(lane: Mode, count: u32) -> Option<Mode> {
        Mode::vector(lane, count.max(128u32.checked_div(lane.bits())?))
    }

    /// The vector of 16, 32 or 64 bytes with these lanes.
    #[doc(hidden)]
    pub fn with_bytes(self, bytes: u32) -> Mode {
        Mode::vector(self.lane(), bytes / self.lane().bytes()).expect("vectors have this size and these lanes")
    }

    /// Half of a wide vector.
    #[doc(hidden)]
    pub fn half(self) -> Mode {
        self.with_bytes(self.bytes() / 2)
    }

    /// The vector of the same size with other lanes.
    #[doc(hidden)]
    pub fn with_lanes(self, lane: Mode) -> Mode {
        lane.with_bytes(self.bytes())
    }

    /// The vector with as many lanes of integers.
    #[doc(hidden)]
    pub fn with_integer_lanes(self) -> Mode {
        Mode::integer(self.lane().bits()).map_or(self, |lane| self.with_lanes(lane))
    }

    /// The integer mode that holds a bit for each lane.
    #[doc(hidden)]
    pub fn bit_per_lane(self) -> Mode {
        if self.lanes() > 32 { Mode::I64 } else { Mode::I32 }
    }

    /// The 128 bits that hold one lane's bits as often as they fit.
    #[doc(hidden)]
    pub fn splat(self, lane: u128) -> u128 {
        let width = self.lane().bits();
        (0..128 / width).fold(0, |vector, number| vector | lane << (number * width))
    }
}
