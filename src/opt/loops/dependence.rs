//! On which trips two accesses of a loop touch the same bytes.

use std::ops::RangeInclusive;

use super::evolution::Evolution;

/// Larger strides are not analysed, which keeps products with trip counts within 64 bits.
pub const MAX_STRIDE: u64 = 1 << 24;

/// The bytes that an access touches on each trip.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stream {
    pub address: Evolution,
    pub size: i64,
}

impl Stream {
    /// Whether each trip takes the element after, or before, that of the last.
    pub fn is_consecutive(&self) -> bool {
        self.address.step.unsigned_abs() == self.size as u64
    }

    /// The numbers `k` for which `other` on trip `t + k` touches what this does on trip `t`, if they are known. The range
    /// is empty if the two never meet.
    pub fn distances_to(&self, other: &Stream) -> Option<RangeInclusive<i64>> {
        let step = i128::from(Some(self.address.step).filter(|&step| step != 0 && step == other.address.step)?);
        let ahead = i128::from(other.address.start.past(&self.address.start)?);
        // They meet where `ahead + step * k` is above `-other.size` and below `self.size`.
        let (low, high) = (1 - i128::from(other.size) - ahead, i128::from(self.size) - 1 - ahead);
        let (low, high) = if step > 0 { (low, high) } else { (-high, -low) };
        let (first, last) = (-(-low).div_euclid(step.abs()), high.div_euclid(step.abs()));
        Some(i64::try_from(first).ok()?..=i64::try_from(last).ok()?)
    }
}
