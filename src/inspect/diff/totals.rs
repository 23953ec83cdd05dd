//! Whole runs in numbers: the sizes of their objects, and the work of their passes.

use std::{cmp::Reverse, collections::BTreeMap};

use firn_schema::RunUnit;
use firn_store::Store;
use object::{Object, ObjectSection, SectionFlags, elf};
use rayon::prelude::*;

use super::{Comparison, NEW, OLD};
use crate::inspect::Result;

/// The bytes of objects, as `size` counts them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ObjectSizes {
    /// Code with its padding, constants, and unwind tables.
    pub text: u64,
    pub data: u64,
    pub bss: u64,
}

/// A pass, or a function in one stage, whose work differs.
#[derive(serde::Serialize)]
pub struct WorkChange<'a, T> {
    #[serde(flatten)]
    pub subject: T,
    pub stage: &'a str,
    pub work: [u64; 2],
}

#[derive(PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct OfPass<'a> {
    pub pass: &'a str,
}

#[derive(serde::Serialize)]
pub struct OfFunction<'a> {
    pub unit: &'a str,
    pub function: &'a str,
}

impl ObjectSizes {
    /// The sum over those units that have an object.
    pub fn of(store: &Store, units: &[RunUnit]) -> Result<ObjectSizes> {
        let measure = |address| {
            let bytes = store.session()?.bytes(address)?;
            let damaged = |error| firn_store::Error::Damaged(format!("in object {address}, {error}"));
            Ok(ObjectSizes::of_file(&object::File::parse(&*bytes).map_err(damaged)?))
        };
        let sizes: Vec<_> =
            units.par_iter().filter_map(|it| it.artifacts.object).map(measure).collect::<Result<_>>()?;
        let sum = |part: fn(&ObjectSizes) -> u64| sizes.iter().map(part).sum();
        Ok(ObjectSizes { text: sum(|it| it.text), data: sum(|it| it.data), bss: sum(|it| it.bss) })
    }

    fn of_file(file: &object::File) -> ObjectSizes {
        let mut sizes = ObjectSizes::default();
        for section in file.sections() {
            let SectionFlags::Elf { sh_flags, .. } = section.flags() else { continue };
            let total = match section.file_range() {
                _ if !sh_flags.contains(elf::SHF_ALLOC) => continue,
                _ if sh_flags.contains(elf::SHF_EXECINSTR) || !sh_flags.contains(elf::SHF_WRITE) => &mut sizes.text,
                Some(_) => &mut sizes.data,
                None => &mut sizes.bss,
            };
            *total += section.size();
        }
        sizes
    }

    pub fn by_name(self) -> [(&'static str, u64); 3] {
        [("text", self.text), ("data", self.data), ("bss", self.bss)]
    }
}

impl Comparison {
    /// The sizes on both sides, with the units that are equal. It is `None` unless whole objects are compared.
    pub fn object_sizes(&self, store: &Store) -> Result<Option<[ObjectSizes; 2]>> {
        if !self.covers_objects {
            return Ok(None);
        }
        let [old, new] = self.records.each_ref().map(|units| ObjectSizes::of(store, units));
        Ok(Some([old?, new?]).filter(|sizes| !sizes.contains(&ObjectSizes::default())))
    }

    /// Within the units that differ; the largest change first. Runs of format 1 have no counts, and so give none.
    pub fn work_by_pass(&self) -> Vec<WorkChange<'_, OfPass<'_>>> {
        let mut sums: BTreeMap<_, [u64; 2]> = BTreeMap::new();
        for [old, new] in self.counted_layers().map(|(_, layers)| layers) {
            for (side, layer) in [(OLD, old), (NEW, new)] {
                for (pass, work) in &layer.work {
                    sums.entry((layer.stage, OfPass { pass })).or_default()[side] += work;
                }
            }
        }
        ranked(sums.into_iter().map(|((stage, subject), work)| WorkChange { subject, stage: stage.name(), work }))
    }

    /// The largest change first.
    pub fn work_by_function(&self) -> Vec<WorkChange<'_, OfFunction<'_>>> {
        ranked(self.counted_layers().flat_map(|(unit, layers @ [old, new])| {
            let names = new.functions.keys().chain(old.functions.keys().filter(|&it| !new.functions.contains_key(it)));
            names.filter(|name| self.selection.has_function(name)).map(move |function| WorkChange {
                subject: OfFunction { unit, function },
                stage: new.stage.name(),
                work: layers.map(|layer| layer.functions.get(function).map_or(0, |entry| entry.work.into())),
            })
        }))
    }

    fn counted_layers(&self) -> impl Iterator<Item = (&str, [&crate::inspect::history::Layer; 2])> {
        self.units.iter().flat_map(|unit| {
            let stages = unit.stages.iter().filter(|stages| stages[OLD] == stages[NEW]);
            stages.filter_map(|stages| {
                let [old, new] =
                    [OLD, NEW].map(|side| unit.sides[side].as_ref().filter(|it| it.has_work())?.layer(stages[side]));
                Some((unit.name.as_str(), [old?, new?]))
            })
        })
    }
}

fn ranked<'a, T>(changes: impl Iterator<Item = WorkChange<'a, T>>) -> Vec<WorkChange<'a, T>> {
    let mut changes = Vec::from_iter(changes.filter(|it| it.work[OLD] != it.work[NEW]));
    changes.sort_by_key(|it| Reverse(it.work[OLD].abs_diff(it.work[NEW])));
    changes
}
