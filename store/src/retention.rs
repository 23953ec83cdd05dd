//! Decides what a collection keeps.
//!
//! Every record gets a rank: that of the most important thing that needs it. Runs that must stay come first, then
//! automatic runs from the latest on, and then cached results from the most recently used on. A size limit is met by
//! cutting that order at some rank.

use std::cmp::Reverse;

use firn_schema::{Digest, Memo, MemoGroup};

use crate::{
    error::{Error, Result},
    index::SIZE_PER_KEY,
    key::Kind,
    record::{Location, Position},
    segment::Scan,
    session::{decode, named_by, named_by_memo},
    survey::{Survey, SurveyedRun},
};

type Rank = u32;
const NAMED: Rank = 0;
/// That of the automatic runs that a command is working on.
const IN_USE: Rank = 1;
const UNNEEDED: Rank = Rank::MAX;

/// A record of memos.
pub(crate) struct Group {
    location: Location,
    used: u64,
}

/// What to do next.
pub(crate) enum Decision {
    /// These automatic runs do not fit, and must be forgotten before anything is removed.
    Drop(Vec<String>),
    /// `kept` says for each entry of the survey whether it stays.
    Keep { kept: Vec<bool>, bytes_in_use: u64 },
}

/// The records of memos in a segment.
pub(crate) fn groups_in(segment: u32, scan: &Scan) -> impl Iterator<Item = Group> {
    let groups = scan.records().filter(|(_, record)| record.keys().next().is_some_and(|key| key.is(Kind::Memo)));
    groups.filter_map(move |(offset, record)| {
        let used = decode::<MemoGroup>(record)?.view().used.into();
        Some(Group { location: record.location(Position { segment, offset }), used })
    })
}

/// With no `budget` of bytes, all runs stay, and of the results only those that lead to their snapshots.
pub(crate) fn decide(survey: &Survey, mut groups: Vec<Group>, budget: Option<u64>) -> Result<Decision> {
    let mut ranking = Ranking { survey, ranks: vec![UNNEEDED; survey.entries.len()] };
    let is_automatic = |run: &SurveyedRun| run.head.as_ref().is_some_and(|head| head.is_automatic);
    let (automatic, named): (Vec<_>, Vec<_>) = survey.runs()?.into_iter().partition(|(_, run)| is_automatic(run));
    let (in_use, mut automatic): (Vec<_>, Vec<_>) =
        automatic.into_iter().partition(|&(id, _)| survey.store.folder.is_in_use(id));
    // A command that uses a run writes its head again.
    automatic.sort_by_key(|(_, run)| Reverse(survey.entries[run.entries[0]].1));
    named.iter().try_for_each(|(_, run)| ranking.run(run, NAMED))?;
    in_use.iter().try_for_each(|(_, run)| ranking.run(run, IN_USE))?;
    (IN_USE + 1..).zip(&automatic).try_for_each(|(rank, (_, run))| ranking.run(run, rank))?;
    let last_run = IN_USE + automatic.len() as Rank;

    groups.sort_unstable_by_key(|group| Reverse((group.used, group.location)));
    let mut memos = Vec::from_iter((0..survey.entries.len()).filter(|&index| survey.entries[index].0.is(Kind::Memo)));
    memos.sort_unstable_by_key(|&index| survey.entries[index].1);
    let mut sizes = vec![0; last_run as usize + 1 + groups.len()];
    for (rank, group) in (last_run + 1..).zip(&groups) {
        let from = memos.partition_point(|&index| survey.entries[index].1 < group.location);
        let Some(&first) = memos.get(from).filter(|&&index| survey.entries[index].1 == group.location) else {
            continue;
        };
        if let Some(best) = ranking.group(first, rank)? {
            sizes[best as usize] += size_on_disk(group.location);
        }
    }
    for (&(key, location), &rank) in survey.entries.iter().zip(&ranking.ranks).filter(|(_, rank)| **rank != UNNEEDED) {
        let copies = if key.is(Kind::Memo) { 0 } else { 1 + u64::from(key.run().is_some()) };
        sizes[rank as usize] += SIZE_PER_KEY + copies * size_on_disk(location);
    }

    let last = budget.map_or(last_run, |budget| last_that_fits(&sizes, budget).max(IN_USE));
    if last < last_run {
        let dropped = automatic.drain((last - IN_USE) as usize..);
        return Ok(Decision::Drop(dropped.map(|(_, run)| run.name).collect()));
    }
    let kept = ranking.ranks.iter().map(|&rank| rank <= last).collect();
    Ok(Decision::Keep { kept, bytes_in_use: sizes[IN_USE as usize] })
}

fn last_that_fits(sizes: &[u64], budget: u64) -> Rank {
    let left = sizes.iter().scan(budget, |left, &size| left.checked_sub(size).inspect(|&rest| *left = rest));
    left.count().saturating_sub(1) as Rank
}

/// With its share of what sled adds.
fn size_on_disk(location: Location) -> u64 {
    u64::from(location.length + location.length / 16)
}

/// Ranks are handed out in order, so the first that a record gets is its best.
struct Ranking<'a> {
    survey: &'a Survey<'a>,
    /// One for each entry of the survey.
    ranks: Vec<Rank>,
}

impl Ranking<'_> {
    fn run(&mut self, run: &SurveyedRun, rank: Rank) -> Result<()> {
        run.entries.iter().for_each(|&index| self.ranks[index] = rank);
        for unit in &run.units {
            for stage in &unit.artifacts.stages {
                // Without it there is no telling which snapshots the unit's other records depend on.
                let lost = || Error::Damaged(format!("unit `{}` of run `{}` has lost a manifest", unit.name, run.name));
                self.manifest(stage.manifest, rank)?.ok_or_else(lost)?;
            }
            unit.artifacts.object.map(|address| self.snapshot(address, rank));
        }
        Ok(())
    }

    /// Ranks the memos that share a record with this one, and gives the best of their ranks. A memo has the rank of
    /// what it leads to, so a function's result counts as used whenever a unit that holds its output is.
    fn group(&mut self, member: usize, rank: Rank) -> Result<Option<Rank>> {
        let (key, location) = self.survey.entries[member];
        let read = self
            .survey
            .store
            .reader
            .read(key, location, |it| Some((Vec::from_iter(it.keys()), decode::<MemoGroup>(it)?)))?;
        let Some((keys, group)) = read else { return Ok(None) };
        let mut best = UNNEEDED;
        for (key, memo) in keys.into_iter().zip(group.to_record().memos) {
            let Some(index) = self.survey.find_current(key, location) else { continue };
            for address in named_by_memo(&memo) {
                let leads_to = match memo {
                    Memo::Stage(_) | Memo::Facts { .. } => self.manifest(address, rank)?,
                    Memo::Function(_) | Memo::Object(_) => self.snapshot(address, rank),
                };
                self.ranks[index] = self.ranks[index].min(leads_to.unwrap_or(UNNEEDED));
            }
            best = best.min(self.ranks[index]);
        }
        Ok((best != UNNEEDED).then_some(best))
    }

    /// Gives the rank that the snapshot has now, unless it is lost.
    fn snapshot(&mut self, address: Digest, rank: Rank) -> Option<Rank> {
        let own = &mut self.ranks[self.survey.find_snapshot(address)?];
        *own = rank.min(*own);
        Some(*own)
    }

    fn manifest(&mut self, address: Digest, rank: Rank) -> Result<Option<Rank>> {
        if self.survey.find_snapshot(address).is_some_and(|index| self.ranks[index] == UNNEEDED) {
            let Some(manifest) = self.survey.manifest(address)? else { return Ok(None) };
            named_by(&manifest).for_each(|named| _ = self.snapshot(named, rank));
        }
        Ok(self.snapshot(address, rank))
    }
}
