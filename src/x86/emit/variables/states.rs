//! The assignments that hold at one origin after another. A move costs as much as the two origins differ.

use firn_schema::Assignment;
use indexmap::IndexSet;
use smallvec::SmallVec;

use crate::ir::{GraphView, OriginId};

pub struct States<'a> {
    table: &'a [Assignment],
    /// The instances of variables: each a scope slot and the call that it was inlined at.
    pub variables: IndexSet<(u32, Option<u32>), hashbrown::DefaultHashBuilder>,
    /// For each assignment, its variable and how many assignments come before it.
    pub variable_of: Vec<u32>,
    depths: Vec<u32>,
    /// For each assignment that holds, the one before it to the same variable.
    hidden: Vec<Option<u32>>,
    latest: Vec<Option<u32>>,
    /// The last assignment in the function itself, and then in each inlined call.
    lasts: SmallVec<[Option<u32>; 8]>,
}

impl<'a> States<'a> {
    /// The assignments must be in a snapshot's order. `places` gives the origins' numbers in the code.
    pub fn new(table: &'a [Assignment], places: &[u32]) -> Self {
        let (mut variables, mut depths) = (
            IndexSet::with_capacity_and_hasher(table.len() / 2, Default::default()),
            Vec::<u32>::with_capacity(table.len()),
        );
        let instance = |it: &Assignment| (it.variable, it.inlined_at.map(|call| places[call as usize]));
        let variable_of = table.iter().map(|it| variables.insert_full(instance(it)).0 as u32).collect();
        for assignment in table {
            depths.push(assignment.previous.map_or(0, |previous| depths[previous as usize] + 1));
        }
        let (hidden, latest) = (vec![None; table.len()], vec![None; variables.len()]);
        States { table, variables, variable_of, depths, hidden, latest, lasts: SmallVec::new() }
    }

    /// A variable's assignments, the latest first.
    pub fn of(&self, variable: usize) -> impl Iterator<Item = &'a Assignment> {
        let earlier = std::iter::successors(self.latest[variable], |&index| self.hidden[index as usize]);
        earlier.map(|index| &self.table[index as usize])
    }

    /// The last assignment of an origin and of the calls that it was inlined at, outermost first.
    pub fn at(graph: &GraphView, origin: OriginId) -> SmallVec<[Option<u32>; 8]> {
        let (chain, mut lasts) = (std::iter::successors(Some(origin), |&it| graph.inlined_at(it)), SmallVec::new());
        chain.for_each(|origin| lasts.push(graph.last_assignment(origin)));
        lasts.reverse();
        lasts
    }

    /// The assignments up to `last` that come before the first one to overwrite another.
    pub fn first_values(&self, last: Option<u32>) -> Option<u32> {
        let chain = Vec::from_iter(std::iter::successors(last, |&index| self.table[index as usize].previous));
        let mut seen = hashbrown::HashSet::new();
        let is_first =
            |&index: &u32| seen.insert((self.variable_of[index as usize], self.table[index as usize].offset));
        chain.into_iter().rev().take_while(is_first).last()
    }

    /// Tells `changed` of the variable of each assignment that comes or goes.
    pub fn move_to(&mut self, lasts: &[Option<u32>], mut changed: impl FnMut(u32)) {
        let mut coming = SmallVec::<[u32; 16]>::new();
        for level in (0..lasts.len().max(self.lasts.len())).rev() {
            let (mut from, mut to) = (self.lasts.get(level).copied().flatten(), lasts.get(level).copied().flatten());
            while from != to {
                let depth = |index: Option<u32>| index.map(|index| self.depths[index as usize]);
                if let Some(index) = from.filter(|_| depth(from) >= depth(to)).map(|index| index as usize) {
                    self.latest[self.variable_of[index] as usize] = self.hidden[index];
                    changed(self.variable_of[index]);
                    from = self.table[index].previous;
                } else if let Some(index) = to {
                    coming.push(index);
                    to = self.table[index as usize].previous;
                }
            }
        }
        for index in coming.into_iter().rev() {
            let variable = self.variable_of[index as usize];
            self.hidden[index as usize] = self.latest[variable as usize].replace(index);
            changed(variable);
        }
        self.lasts.clear();
        lasts.iter().for_each(|&last| self.lasts.push(last));
    }
}
