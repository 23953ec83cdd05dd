//! Columns of numbers that take only as many bytes as their largest value needs.

use rkyv::{
    Archive, Serialize,
    bytecheck::Verify,
    rancor::{Fallible, Source},
};

/// `N` columns of equal length. A column is stored as the lowest byte of every value, then the next byte of every
/// value, and so on for as long as one is not zero. So a column of zeros takes no room.
#[derive(Archive, Serialize)]
#[rkyv(bytecheck(verify))]
pub(crate) struct Table<const N: usize> {
    rows: u32,
    /// How many bytes a row has up to the end of each column.
    ends: [u8; N],
    bytes: Vec<u8>,
}

impl<const N: usize> Table<N> {
    /// The first column decides how many rows there are. The others are cut or filled with zeros to match.
    pub fn new(columns: [&[u32]; N]) -> Table<N> {
        let (rows, mut end) = (columns[0].len(), 0);
        let widths = columns.map(|column| column.iter().fold(0, |bits, value| bits | value));
        let mut widths = widths.map(|bits| (u32::BITS - bits.leading_zeros()).div_ceil(8) as u8);
        // Otherwise a few bytes could claim any number of rows.
        widths[0] = widths[0].max(1);
        let ends = widths.map(|width| {
            end += width;
            end
        });
        let mut bytes = vec![0; rows * usize::from(end)];
        let mut planes = bytes.chunks_exact_mut(rows.max(1));
        for (column, width) in columns.into_iter().zip(widths) {
            for (shift, plane) in (0..8 * u32::from(width)).step_by(8).zip(&mut planes) {
                plane.iter_mut().zip(column).for_each(|(byte, value)| *byte = (value >> shift) as u8);
            }
        }
        Table { rows: rows as u32, ends, bytes }
    }

    /// The table of these rows.
    pub fn of_rows(rows: &[[u32; N]]) -> Table<N> {
        let mut values = Vec::with_capacity(N * rows.len());
        (0..N).for_each(|column| values.extend(rows.iter().map(|row| row[column])));
        Table::new(std::array::from_fn(|column| &values[column * rows.len()..][..rows.len()]))
    }
}

impl<const N: usize> ArchivedTable<N> {
    #[inline]
    pub fn len(&self) -> usize {
        self.rows.to_native() as usize
    }

    #[inline]
    fn planes(&self, column: usize) -> std::ops::Range<usize> {
        column.checked_sub(1).map_or(0, |before| self.ends[before].into())..self.ends[column].into()
    }

    pub fn is_all_zeros(&self, column: usize) -> bool {
        self.planes(column).is_empty()
    }

    pub fn rows(&self) -> Vec<[u32; N]> {
        let mut rows = vec![[0; N]; self.len()];
        for column in 0..N {
            for (shift, plane) in (0..4).map(|byte| 8 * byte).zip(self.planes(column)) {
                let plane = &self.bytes[plane * self.len()..][..self.len()];
                rows.iter_mut().zip(plane).for_each(|(row, &byte)| row[column] |= u32::from(byte) << shift);
            }
        }
        rows
    }

    pub fn column(&self, column: usize) -> Vec<u32> {
        let mut values = vec![0; self.len()];
        for (shift, plane) in (0..u32::BITS).step_by(8).zip(self.planes(column)) {
            let plane = &self.bytes[plane * self.len()..][..self.len()];
            values.iter_mut().zip(plane).for_each(|(value, &byte)| *value |= u32::from(byte) << shift);
        }
        values
    }
}

// SAFETY: no unsafe code relies on this check. It keeps readers from panicking or setting much memory aside.
unsafe impl<C: Fallible<Error: Source> + ?Sized, const N: usize> Verify<C> for ArchivedTable<N> {
    fn verify(&self, _: &mut C) -> Result<(), C::Error> {
        let are_widths_right = self.ends.is_sorted() && (0..N).all(|column| self.planes(column).len() <= 4);
        if are_widths_right && self.ends[0] > 0 && self.len() * usize::from(self.ends[N - 1]) == self.bytes.len() {
            return Ok(());
        }
        Err(C::Error::new(std::io::Error::other("a table's columns do not match its size")))
    }
}
