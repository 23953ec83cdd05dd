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
    }
}

impl Mode {
    /// Every mode, indexed by its stored number.
    #[doc(hidden)]
    #[rustfmt::skip]
    pub const ALL: [Mode; 22] = {
        use Mode::*;
        [
            None, Control, Memory, Tuple, Bool, I8, I16, I32, I64, I128, Ptr, F16, F32, F64, F80, F128,
            I8x16, I16x8, I32x4, I64x2, F32x4, F64x2,
        ]
    };

    /// The name in `.firn` text.
    pub fn name(self) -> &'static str {
        #[rustfmt::skip]
        const NAMES: [&str; 22] = [
            "none", "control", "memory", "tuple", "bool", "i8", "i16", "i32", "i64", "i128", "ptr", "f16", "f32",
            "f64", "f80", "f128", "i8x16", "i16x8", "i32x4", "i64x2", "f32x4", "f64x2",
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
        match self {
            Mode::None | Mode::Control | Mode::Memory | Mode::Tuple => 0,
            Mode::Bool => 1,
            Mode::I8 => 8,
            Mode::I16 | Mode::F16 => 16,
            Mode::I32 | Mode::F32 => 32,
            Mode::I64 | Mode::Ptr | Mode::F64 => 64,
            Mode::F80 => 80,
            _ => 128,
        }
    }

    /// How many bytes a load or store touches.
    #[inline]
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// All ones in this mode's width.
    #[doc(hidden)]
    #[inline]
    pub const fn mask(self) -> u128 {
        if self.bits() == 0 { 0 } else { u128::MAX >> (128 - self.bits()) }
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

    /// Whether this is a 128-bit vector.
    #[inline]
    pub fn is_vector(self) -> bool {
        self >= Mode::I8x16
    }

    /// The mode of one lane; a scalar is its own lane.
    pub const fn lane(self) -> Mode {
        match self {
            Mode::I8x16 => Mode::I8,
            Mode::I16x8 => Mode::I16,
            Mode::I32x4 => Mode::I32,
            Mode::I64x2 => Mode::I64,
            Mode::F32x4 => Mode::F32,
            Mode::F64x2 => Mode::F64,
            scalar => scalar,
        }
    }

    /// The number of lanes; 1 for a scalar.
    pub fn lanes(self) -> u32 {
        if self.is_vector() { 128 / self.lane().bits() } else { 1 }
    }

    /// The 128 bits that hold one lane's bits as often as they fit.
    #[doc(hidden)]
    pub fn splat(self, lane: u128) -> u128 {
        let width = self.lane().bits();
        (0..128 / width).fold(0, |vector, number| vector | lane << (number * width))
    }
}
