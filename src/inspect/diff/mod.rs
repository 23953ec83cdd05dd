//! Differences by structure. Numbering, the order of blocks and of commutative operands, ranks and source positions
//! are not differences; ops, modes, flags, attributes, edges, registers, the schedule within a block and data are.

mod corpus;
mod data;
mod matching;
mod patterns;
mod rows;
mod shape;
mod summary;
mod totals;

pub use corpus::{Change, Comparison, Measure, Sizes, UnitPair};
pub use data::DataChange;
pub use patterns::Pattern;
pub use rows::{Row, hunks, rows};
pub(super) use shape::Shape;
pub use summary::Summary;
pub use totals::ObjectSizes;

/// A function reduced to what a comparison looks at.
#[derive(Clone)]
pub(super) enum Form {
    Graph(Shape),
    /// A hash of the machine code and of what it refers to.
    Code(u64),
}

/// The things that are compared come in pairs, with these indices.
pub const OLD: usize = 0;
pub const NEW: usize = 1;

/// The positions of a long common subsequence in each list.
pub(super) fn common<T: std::hash::Hash + Eq + Default>(
    old: impl Iterator<Item = T>,
    new: impl Iterator<Item = T>,
) -> Vec<(usize, usize)> {
    let mut input = imara_diff::InternedInput::default();
    input.update_before(old);
    input.update_after(new);
    let diff = imara_diff::Diff::compute(imara_diff::Algorithm::Histogram, &input);
    let old = (0..input.before.len()).filter(|&index| !diff.is_removed(index as u32));
    old.zip((0..input.after.len()).filter(|&index| !diff.is_added(index as u32))).collect()
}
