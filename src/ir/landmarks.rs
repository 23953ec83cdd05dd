//! Lets SSA construction skip the code in which a variable is not written, however many blocks that has.
//!
//! Blocks are met in reverse postorder, and each sets a landmark. The landmarks form the dominator tree, which is
//! climbed by the jump pointers of Myers, "An Applicative Random-Access Stack" (1983).

use super::{NodeId, NodeMap, Table, Variable};

/// A point in construction, just before the terminator of a block. It also stands for the time until the next one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Landmark(u32);

#[derive(Clone, Copy, Default)]
struct Entry {
    block: Option<NodeId>,
    dominator: Landmark,
    jump: Landmark,
    depth: u32,
    /// The innermost loop that had begun and not ended.
    within: Option<LoopId>,
}

#[derive(Clone, Copy)]
struct LoopId(u32);

/// The time from a header to its last back edge. A loop does not end before those that began after it.
#[derive(Clone, Copy)]
struct Loop {
    began: Landmark,
    ended: Option<Landmark>,
    outer: Option<LoopId>,
}

#[derive(Default)]
pub struct Landmarks {
    /// The first landmark has row 0. The default one stands for the time before it, and is the root of the tree.
    entries: Vec<Entry>,
    last_in_block: NodeMap<Landmark>,
    loops: Vec<Loop>,
    innermost: Option<LoopId>,
    /// Most functions never need the writes by variable, so they wait here.
    new_writes: Vec<(Variable, Landmark)>,
    writes: Table<Variable, Vec<Landmark>>,
}

impl Landmarks {
    /// The latest landmark.
    #[inline]
    pub fn now(&self) -> Landmark {
        Landmark(self.entries.len() as u32)
    }

    fn entry(&self, Landmark(number): Landmark) -> Entry {
        number.checked_sub(1).map_or_else(Entry::default, |row| self.entries[row as usize])
    }

    pub fn block(&self, landmark: Landmark) -> Option<NodeId> {
        self.entry(landmark).block
    }

    pub fn add(&mut self, block: NodeId, dominator: Option<Landmark>) -> Landmark {
        let dominator = dominator.unwrap_or_default();
        let parent = self.entry(dominator);
        let far = self.entry(parent.jump);
        let is_even = parent.depth - far.depth == far.depth - self.entry(far.jump).depth;
        let jump = if is_even { far.jump } else { dominator };
        self.entries.push(Entry {
            block: Some(block),
            dominator,
            jump,
            depth: parent.depth + 1,
            within: self.innermost,
        });
        self.last_in_block[block] = self.now();
        self.now()
    }

    pub fn begin_loop(&mut self) {
        self.loops.push(Loop { began: self.now(), ended: None, outer: self.innermost });
        self.innermost = Some(LoopId(self.loops.len() as u32 - 1));
    }

    /// Ends the loop that began last.
    pub fn end_loop(&mut self) {
        let Some(LoopId(id)) = self.innermost else { return };
        self.loops[id as usize].ended = Some(self.now());
        self.innermost = self.loops[id as usize].outer;
    }

    /// Whether a loop that began after a landmark is still under way.
    #[inline]
    pub fn has_open_loop_after(&self, landmark: Landmark) -> bool {
        self.innermost.is_some_and(|LoopId(id)| self.loops[id as usize].began >= landmark)
    }

    #[inline]
    pub fn note_write(&mut self, variable: Variable) {
        self.new_writes.push((variable, self.now()));
    }

    /// For a block that does not write a variable, the highest other block from whose end no path to it does either.
    pub fn skip_unwritten(&mut self, variable: Variable, block: NodeId) -> Option<NodeId> {
        self.block(self.last_in_block[block])?;
        self.new_writes.drain(..).for_each(|(variable, time)| self.writes[variable].push(time));
        let (start, writes) = (self.last_in_block[block], &self.writes[variable]);
        let (before, after) = writes.split_at(writes.partition_point(|&time| time < start));
        let (previous, next) = (before.last().copied().unwrap_or_default(), after.first().copied());

        // A later write comes round again through any loop that has not ended before it.
        let loop_of = |id: Option<LoopId>| id.map(|LoopId(id)| self.loops[id as usize]);
        let mut loops = std::iter::successors(loop_of(self.entry(start).within), |inner| loop_of(inner.outer));
        let carrier = loops.find(|it| it.ended.is_none_or(|ended| next.is_some_and(|next| next <= ended)));
        let bound = carrier.map_or(previous, |carrier| carrier.began.max(previous));

        let mut highest = start;
        while let Entry { dominator, jump, .. } = self.entry(highest)
            && dominator > bound
        {
            highest = if jump > bound { jump } else { dominator };
        }
        self.block(highest).filter(|&found| found != block)
    }
}
