//! A map from the numbers that a file gives to its values and metadata.

use hashbrown::HashMap;

/// Numbers nearly always count up from zero, so they index an array as long as the text is long enough to justify it.
pub struct Numbered<T> {
    dense_below: u64,
    dense: Vec<Option<T>>,
    sparse: HashMap<u64, Option<T>>,
}

impl<T: Copy> Numbered<T> {
    pub fn for_text(length: usize) -> Self {
        Numbered { dense_below: length as u64 / 4, dense: Vec::new(), sparse: HashMap::new() }
    }

    #[inline]
    pub fn get(&self, number: u64) -> Option<T> {
        *self.dense.get(number as usize).or_else(|| self.sparse.get(&number))?
    }

    #[inline]
    pub fn entry(&mut self, number: u64) -> &mut Option<T> {
        if number < self.dense.len() as u64 { &mut self.dense[number as usize] } else { self.new_entry(number) }
    }

    #[cold]
    fn new_entry(&mut self, number: u64) -> &mut Option<T> {
        if number >= self.dense_below {
            return self.sparse.entry(number).or_default();
        }
        self.dense.resize((2 * number + 64).min(self.dense_below) as usize, None);
        &mut self.dense[number as usize]
    }
}

impl<T: Copy> Default for Numbered<T> {
    fn default() -> Self {
        Numbered::for_text(0)
    }
}
