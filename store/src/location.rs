//! Where a record is among the pages.

/// Sorts in the order of the disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Location {
    /// Counts from the start of page 0, as if every page were full.
    pub start: u64,
    pub length: u32,
    /// Of the key and the record.
    pub checksum: u32,
}

pub(crate) type StoredLocation = [u8; 16];

impl Location {
    pub fn encode(self) -> StoredLocation {
        (u128::from(self.start) | u128::from(self.length) << 64 | u128::from(self.checksum) << 96).to_le_bytes()
    }

    pub fn decode(stored: StoredLocation) -> Location {
        let bits = u128::from_le_bytes(stored);
        Location { start: bits as u64, length: (bits >> 64) as u32, checksum: (bits >> 96) as u32 }
    }
}
