//! The instruction sets that a function may use.

record! {
    /// Instructions beyond the x86-64 baseline that a function may use.
    #[derive(Copy, Default)]
    pub struct TargetFeatures(u64);
}

bitflags::bitflags! {
    impl TargetFeatures: u64 {
        const POPCNT = 1 << 0;
        const LZCNT = 1 << 1;
        const BMI1 = 1 << 2;
        const BMI2 = 1 << 3;
        const CX16 = 1 << 4;
        const SSE3 = 1 << 5;
        const SSSE3 = 1 << 6;
        const SSE4_1 = 1 << 7;
        const SSE4_2 = 1 << 8;
        const CRC32 = 1 << 9;
        const AVX = 1 << 10;
        const AVX2 = 1 << 11;
        const FMA = 1 << 12;
        const F16C = 1 << 13;
        const MOVBE = 1 << 14;
        const AES = 1 << 15;
        const PCLMUL = 1 << 16;
        const SHA = 1 << 17;
        const ADX = 1 << 18;
        const RDRAND = 1 << 19;
        const RDSEED = 1 << 20;
        const GFNI = 1 << 21;
        const VAES = 1 << 22;
        const VPCLMULQDQ = 1 << 23;
        const AVX512F = 1 << 24;
        const AVX512VL = 1 << 25;
        const AVX512BW = 1 << 26;
        const AVX512DQ = 1 << 27;
        const AVX512CD = 1 << 28;
        const AVX512VBMI = 1 << 29;
        const AVX512VBMI2 = 1 << 30;
        const AVX512VNNI = 1 << 31;
        const AVX512IFMA = 1 << 32;
        const AVX512VPOPCNTDQ = 1 << 33;
        const AVX512BITALG = 1 << 34;
        const AVX512BF16 = 1 << 35;
        const AVXVNNI = 1 << 36;
        const AVXIFMA = 1 << 37;
        const AVXVNNIINT8 = 1 << 38;
        const AVXVNNIINT16 = 1 << 39;
        const SHA512 = 1 << 40;
        const SM3 = 1 << 41;
        const SM4 = 1 << 42;
    }
}

/// Each set of features, and what any one of them builds on. A feature comes before those that it builds on.
const FOUNDATIONS: &[(TargetFeatures, TargetFeatures)] = {
    use TargetFeatures as F;
    const fn all<const N: usize>(features: [F; N]) -> F {
        let (mut set, mut index) = (F::empty(), 0);
        while index < N {
            (set, index) = (set.union(features[index]), index + 1);
        }
        set
    }
    &[
        (all([F::AVX512VBMI, F::AVX512VBMI2, F::AVX512BITALG, F::AVX512BF16]), F::AVX512BW),
        (all([F::AVX512VL, F::AVX512BW, F::AVX512DQ, F::AVX512CD]), F::AVX512F),
        (all([F::AVX512VNNI, F::AVX512IFMA, F::AVX512VPOPCNTDQ]), F::AVX512F),
        (F::AVX512F, all([F::AVX2, F::FMA, F::F16C])),
        (F::VAES, all([F::AES, F::AVX2])),
        (F::VPCLMULQDQ, all([F::PCLMUL, F::AVX])),
        (all([F::AVXVNNI, F::AVXIFMA, F::AVXVNNIINT8, F::AVXVNNIINT16, F::SHA512, F::SM4]), F::AVX2),
        (all([F::AVX2, F::FMA, F::F16C, F::SM3]), F::AVX),
        (F::AVX, F::SSE4_2),
        (F::SSE4_2, F::SSE4_1),
        (F::SSE4_1, F::SSSE3),
        (F::SSSE3, F::SSE3),
    ]
};

impl TargetFeatures {
    /// The psABI's level `x86-64-v2`.
    pub fn v2() -> TargetFeatures {
        (Self::SSE4_2 | Self::CRC32 | Self::POPCNT | Self::CX16).with_implied()
    }

    /// The psABI's level `x86-64-v3`.
    pub fn v3() -> TargetFeatures {
        Self::v2()
            | Self::AVX
            | Self::AVX2
            | Self::FMA
            | Self::F16C
            | Self::BMI1
            | Self::BMI2
            | Self::LZCNT
            | Self::MOVBE
    }

    /// The psABI's level `x86-64-v4`.
    pub fn v4() -> TargetFeatures {
        Self::v3() | Self::AVX512F | Self::AVX512VL | Self::AVX512BW | Self::AVX512DQ | Self::AVX512CD
    }

    /// These, and all that they build on.
    pub fn with_implied(self) -> TargetFeatures {
        let add =
            |set: Self, &(features, implied): &(Self, Self)| if set.intersects(features) { set | implied } else { set };
        FOUNDATIONS.iter().fold(self, add)
    }

    /// These, less some others and all that build on those.
    pub fn without(self, removed: TargetFeatures) -> TargetFeatures {
        self.iter().filter(|feature| !feature.with_implied().intersects(removed)).collect()
    }

    /// The size of the widest vector registers.
    #[inline]
    pub fn vector_bytes(self) -> u32 {
        match self {
            _ if self.contains(Self::AVX512F) => 64,
            _ if self.contains(Self::AVX) => 32,
            _ => 16,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_feature_comes_with_its_foundations_and_goes_with_them() {
        for feature in TargetFeatures::all().iter() {
            assert_eq!(feature.with_implied().with_implied(), feature.with_implied());
        }
        assert!(TargetFeatures::AVX512VBMI.with_implied().contains(TargetFeatures::FMA | TargetFeatures::SSE3));
        let scalar = TargetFeatures::BMI1 | TargetFeatures::BMI2 | TargetFeatures::LZCNT | TargetFeatures::MOVBE;
        assert_eq!(TargetFeatures::v4().without(TargetFeatures::AVX), TargetFeatures::v2() | scalar);
    }
}
