//! The largest inputs that the importer takes. `docs/input.md` lists them.

/// Bytes in one file, so that every position fits 32 bits.
pub const FILE_BYTES: usize = 1 << 31;
/// Types within types, and constants within constants.
pub const NESTING: u32 = 256;
pub const INTEGER_BITS: u64 = 8192;
pub const VECTOR_LANES: u64 = 4096;
pub const LANE_BITS: u32 = 128;
/// The size of a vector with wider lanes.
pub const WIDE_LANE_VECTOR_BITS: u32 = 2048;
/// Machine values that one first-class aggregate or vector is taken apart into.
pub const VALUE_PARTS: u32 = 16_384;
/// A value with more parts than this is large. It is never promoted from a stack slot, and counts towards the next limit.
pub const FEW_PARTS: u32 = 128;
/// The parts of all large values that one function's instructions take or yield whole.
pub const LARGE_VALUE_PARTS: u64 = 1 << 18;
/// The lanes of all `splat` constants in one function or, in bitcode, the parts of all its constants.
pub const SPLAT_LANES: u32 = 1 << 22;
/// Nodes in one function, which a few instructions on huge types could otherwise multiply without end.
pub const NODES: usize = 1 << 24;
/// The user half of the address space.
pub const OBJECT_BYTES: u64 = 1 << 47;
/// All fixed stack variables of one function, so that frame offsets fit 32 bits.
pub const FRAME_BYTES: u64 = (1 << 31) - (1 << 24);
pub const ALIGNMENT: u64 = 1 << 30;
/// The bytes of all initializers in a bitcode file, where a scalar counts as 32. Constants there can share their parts,
/// so a small file could stand for any amount.
pub const INITIALIZER_BYTES: u64 = 1 << 31;

pub fn too_deep() -> String {
    format!("types or constants are nested more than {NESTING} deep, which is the limit")
}
