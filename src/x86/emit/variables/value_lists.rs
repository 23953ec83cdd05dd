//! The values that one register or slot holds at once. Lists share their tails, so a copy costs one cell at most.

use smallvec::SmallVec;

use crate::ir::NodeId;

/// How many places are compared at a time. Nearly all are the same on every edge of a block.
const PLACES_AT_ONCE: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ValueList(u32);

impl ValueList {
    pub const EMPTY: ValueList = ValueList(u32::MAX);
}

#[derive(Default)]
pub struct ValueLists {
    cells: Vec<(NodeId, ValueList)>,
}

/// The positions at which two rows of lists differ.
pub fn differences(old: &[ValueList], new: &[ValueList]) -> SmallVec<[usize; 16]> {
    let mut found = SmallVec::new();
    for (chunk, (old, new)) in old.chunks(PLACES_AT_ONCE).zip(new.chunks(PLACES_AT_ONCE)).enumerate() {
        if old.iter().zip(new).fold(false, |differ, (old, new)| differ | (old != new)) {
            (0..old.len()).filter(|&at| old[at] != new[at]).for_each(|at| found.push(chunk * PLACES_AT_ONCE + at));
        }
    }
    found
}

impl ValueLists {
    pub fn with(&mut self, value: NodeId, rest: ValueList) -> ValueList {
        self.cells.push((value, rest));
        ValueList(self.cells.len() as u32 - 1)
    }

    /// A list without its first value, unless it is empty.
    #[inline]
    pub fn rest(&self, list: ValueList) -> Option<ValueList> {
        self.cells.get(list.0 as usize).map(|cell| cell.1)
    }

    #[inline]
    pub fn values(&self, list: ValueList) -> impl Iterator<Item = NodeId> + Clone {
        let cell = |list: ValueList| self.cells.get(list.0 as usize);
        std::iter::successors(cell(list), move |&&(_, rest)| cell(rest)).map(|cell| cell.0)
    }

    #[inline]
    pub fn contains(&self, list: ValueList, value: NodeId) -> bool {
        self.values(list).any(|own| own == value)
    }

    /// Keeps in each place what one more path brings too, and says whether anything went. `None` if the steps run out.
    pub fn meet(&mut self, known: &mut [ValueList], arriving: &[ValueList], steps: &mut usize) -> Option<bool> {
        let mut has_changed = false;
        for place in differences(known, arriving) {
            let (old, new) = (known[place], arriving[place]);
            let count = self.values(old).count();
            *steps = steps.checked_sub(count * self.values(new).count())?;
            let kept = SmallVec::<[_; 4]>::from_iter(self.values(old).filter(|&value| self.contains(new, value)));
            if kept.len() < count {
                known[place] = kept.iter().rfold(ValueList::EMPTY, |rest, &value| self.with(value, rest));
                has_changed = true;
            }
        }
        Some(has_changed)
    }
}
