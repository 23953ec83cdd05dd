//! `firn diff`.

use std::{collections::BTreeMap, io};

use clap::Args;
use firn_store::Store;
use serde_json::{Value, json};

use super::{
    Error, Exit,
    difference::Layout,
    document::{Document, Format},
    exit_status,
    options::Common,
    print, show,
};
use crate::{
    batch::{Place, Recipe},
    inspect::{
        PassDifference, Selection, demangle,
        diff::{Change, Comparison, Measure, NEW, OLD, ObjectSizes, Row, Summary},
        pass_differences,
    },
    pipeline::{isolate, table::Stage},
};

#[derive(Args)]
pub struct Diff {
    /// A stage that only one side names holds for both; with none, every stage is compared
    #[arg(value_name = "RUN[@STAGE]")]
    old: Place,
    /// What the first is compared with
    #[arg(value_name = "RUN[@STAGE]")]
    new: Place,
    /// Compare only these units; * and ? are wildcards
    #[arg(long, short)]
    unit: Option<String>,
    /// List the differences in these functions, by mangled or demangled name; * and ? are wildcards
    #[arg(long, short)]
    function: Option<String>,
    /// Replay the stage, and list the differences after each pass
    #[arg(long, requires = "function")]
    passes: bool,
    /// How many entries each list of the summary has
    #[arg(long, value_name = "N", default_value_t = 5)]
    top: usize,
    /// How the summary and the listings are written
    #[arg(long, default_value = "text", conflicts_with = "json")]
    format: Format,
    #[command(flatten)]
    layout: Layout,
}

impl Diff {
    /// As with `diff(1)`, status 1 means a difference, so every kind of trouble is status 2.
    pub fn run(self, common: &Common) -> Exit {
        let mut is_same = true;
        match isolate(|| "firn diff".into(), || self.compare(common, &mut is_same)) {
            Ok(()) => exit_status(is_same),
            Err(Error::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => exit_status(is_same),
            Err(error) => Err(Error::Usage(error.to_string())),
        }
    }

    fn compare(&self, common: &Common, is_same: &mut bool) -> Result<(), Error> {
        let store = common.open_store()?;
        let selection = Selection::new(self.unit.as_deref(), self.function.as_deref());
        let comparison = Comparison::new(&store, [&self.old, &self.new], &selection)?;
        *is_same = comparison.is_empty();
        let document = Document { format: self.format, layout: self.layout, top: self.top };
        let printer = Printer { command: self, store: &store, comparison: &comparison, document };
        match (common.json, &self.function) {
            (true, _) => Ok(print::json(&printer.json()?)?),
            (false, Some(_)) if !*is_same => printer.listings(),
            (false, _) => printer.corpus(),
        }
    }
}

struct Printer<'a> {
    command: &'a Diff,
    store: &'a Store,
    comparison: &'a Comparison,
    document: Document,
}

impl Printer<'_> {
    fn unit(&self, change: &Change) -> &str {
        &self.comparison.units[change.unit].name
    }

    fn name(&self, change: &Change) -> String {
        format!("{} in {}", demangle(&change.function).as_ref().unwrap_or(&change.function), self.unit(change))
    }

    fn run_names(&self) -> [&str; 2] {
        [&self.command.old.run, &self.command.new.run]
    }

    fn listings(&self) -> Result<(), Error> {
        let (Diff { old, new, layout, passes, .. }, document) = (self.command, &self.document);
        let heading =
            |text: &str| if document.format == Format::Text { layout.heading(text) } else { document.line(text) };
        for change in self.comparison.changes().chain(&self.comparison.vanished) {
            let ([from, to], first) = (change.shown.map(|stage| stage.name()), change.first_stage.name());
            heading(&format!("--- {}@{from}\n+++ {}@{to}", old.run, new.run))?;
            heading(&format!("{}, first different after {first}", self.name(change)))?;
            let differences = if *passes { self.pass_differences(change)? } else { Vec::new() };
            if differences.is_empty() {
                document.rows(&self.comparison.rows(self.store, change)?)?;
            }
            for difference in differences {
                let is_same = if difference.rows.iter().all(Row::is_same) { ": the same again" } else { "" };
                heading(&format!("; {}{is_same}", show::step_title(difference.stage, difference.pass)))?;
                document.rows(&difference.rows)?;
            }
        }
        for change in &self.comparison.data {
            heading(&format!("{} in {}", change.symbol.as_deref().unwrap_or("the preamble"), change.unit))?;
            document.rows(&change.rows)?;
        }
        Ok(self.troubles()?)
    }

    fn pass_differences(&self, change: &Change) -> Result<Vec<PassDifference>, Error> {
        self.comparison.units[change.unit].sides.iter().flatten().for_each(show::note_other_build);
        Ok(pass_differences(self.store, self.comparison, change)?)
    }

    fn corpus(&self) -> Result<(), Error> {
        let (Comparison { functions, changed, added, removed, vanished, data, .. }, document) =
            (self.comparison, &self.document);
        let functions = print::count(functions, "function");
        if self.comparison.is_empty() {
            document.line(&format!("no difference in {functions}"))?;
            self.troubles()?;
            return Ok(self.work()?);
        }
        document.line(&format!(
            "{functions}: {} changed, {} added, {} removed",
            changed.len(),
            added.len(),
            removed.len()
        ))?;
        let summary = self.comparison.summary();
        let stages = summary.first_stages.iter().map(|(stage, count)| format!("{} {count}", stage.name()));
        if !changed.is_empty() {
            document.line(&format!("first different after: {}", Vec::from_iter(stages).join(", ")))?;
        }
        for (run, records) in self.run_names().into_iter().zip(&self.comparison.records) {
            document.line(&format!("{run}: {}", Recipe::of(records)))?;
        }
        self.troubles()?;
        self.totals(&summary)?;
        let measure = summary.measure;
        let with_delta = |change: &&Change| {
            let [old, new] = change.sizes.map(|sizes| sizes[measure as usize] as u64);
            let share = if new == 0 {
                "removed".into()
            } else if old == 0 {
                "added".into()
            } else {
                percent([old, new])
            };
            format!("{:>+7} {}  {} ({share})", change.delta(measure), measure.name(), self.name(change))
        };
        document.list("Largest gains", summary.gains.iter().map(with_delta))?;
        document.list("Largest regressions", summary.regressions.iter().map(with_delta))?;
        let same_size = changed.iter().filter(|change| change.delta(measure) == 0);
        document.list("Changed, with the same size", same_size.map(|change| self.name(change)))?;
        document.list("Added", added.iter().map(|change| self.name(change)))?;
        document.list("Removed", removed.iter().map(|change| self.name(change)))?;
        document
            .list("Changed, but inlined or unused on both sides", vanished.iter().map(|change| self.name(change)))?;
        let data = data
            .iter()
            .map(|it| format!("{} {} in {}", it.verb(), it.symbol.as_deref().unwrap_or("preamble"), it.unit));
        document.list("Data", data)?;
        let counters = summary.counters.iter().map(|it| format!("{:>+7}  {}:{}", delta(it.counts), it.pass, it.rule));
        document.list("Rewrites", counters)?;
        self.work()?;
        self.patterns(&summary)
    }

    /// Each failed unit, with its side.
    fn failures(&self) -> impl Iterator<Item = (usize, &str, &str)> {
        [OLD, NEW].into_iter().flat_map(|side| {
            let units = self.comparison.records[side].iter();
            units.filter_map(move |unit| Some((side, &*unit.name, &*unit.failure.as_ref()?.message)))
        })
    }

    fn troubles(&self) -> io::Result<()> {
        let failure = |(side, unit, message): (usize, &str, &str)| {
            format!("{unit} failed in {}: {}", self.run_names()[side], message.lines().next().unwrap_or_default())
        };
        self.document.list("Failed", self.failures().map(failure))?;
        let progress = |name: &String| {
            let [old, new] = [OLD, NEW].map(|side| {
                let unit = self.comparison.records[side].iter().find(|unit| unit.name == *name);
                let last = unit.map(|unit| Stage::ALL[..unit.artifacts.stages.len()].last());
                let state = last.map_or("absent".into(), |it| {
                    it.map_or("not imported".into(), |it| format!("through {}", it.name()))
                });
                format!("{state} in {}", self.run_names()[side])
            });
            format!("{name}: {old}, {new}")
        };
        self.document.list("Got further on one side", self.comparison.uneven.iter().map(progress))
    }

    fn totals(&self, summary: &Summary) -> Result<(), Error> {
        let [old, new] = self.run_names().map(|name| format!(">{name}"));
        let row = |name: &str, sums: [u64; 2]| {
            [name.into(), sums[OLD].to_string(), sums[NEW].to_string(), format!("{:+}", delta(sums)), percent(sums)]
        };
        let objects = self.object_sizes()?.into_iter().map(|(name, sums)| row(name, sums));
        self.document.table(["All objects", &old, &new, ">change", ">"], objects.collect())?;
        let sums = summary.totals.iter().map(|&(measure, sums)| {
            row(if measure == Measure::Bytes { "instruction bytes" } else { measure.name() }, sums.map(|it| it as u64))
        });
        Ok(self.document.table(["Functions that differ", &old, &new, ">change", ">"], sums.collect())?)
    }

    fn object_sizes(&self) -> Result<Vec<(&'static str, [u64; 2])>, Error> {
        let sides = self.comparison.object_sizes(self.store)?.map(|sides| sides.map(ObjectSizes::by_name));
        let pairs = sides.into_iter().flat_map(|[old, new]| old.into_iter().zip(new));
        Ok(pairs.map(|((name, old), (_, new))| (name, [old, new])).collect())
    }

    fn work(&self) -> io::Result<()> {
        let line = |work: [u64; 2], what: String| format!("{:>+9}  {what} ({})", delta(work), percent(work));
        let passes = self.comparison.work_by_pass().into_iter().filter(|_| self.command.function.is_none());
        self.document
            .list("Work, by pass", passes.map(|it| line(it.work, format!("{} in {}", it.subject.pass, it.stage))))?;
        let functions = self.comparison.work_by_function().into_iter().map(|it| {
            let name = demangle(it.subject.function).unwrap_or(it.subject.function.into());
            line(it.work, format!("{} on {name} in {}", it.stage, it.subject.unit))
        });
        self.document.list("Work, by function", functions)
    }

    fn patterns(&self, summary: &Summary) -> Result<(), Error> {
        let mut examples: Vec<&Change> = Vec::new();
        for cluster in summary.clusters.iter().take(self.command.top) {
            let functions = print::count(cluster.functions, "function");
            self.document.heading(&format!("Pattern in {functions}: {}", cluster.pattern))?;
            self.document.line(&format!("smallest: {}", self.name(cluster.example)))?;
            if !examples.iter().any(|&shown| std::ptr::eq(shown, cluster.example)) {
                self.document.example(&self.comparison.rows(self.store, cluster.example)?)?;
                examples.push(cluster.example);
            }
        }
        Ok(())
    }

    fn json(&self) -> Result<Value, Error> {
        let Comparison { functions, changed, added, removed, vanished, data, uneven, records, .. } = self.comparison;
        let entries = |changes: &[Change]| changes.iter().map(|it| self.entry(it)).collect::<Result<Vec<_>, _>>();
        let summary = self.comparison.summary();
        let patterns = summary.clusters.iter().map(|it| {
            let example = json!({"unit": self.unit(it.example), "function": it.example.function});
            json!({"pattern": it.pattern.to_string(), "functions": it.functions, "example": example})
        });
        let data = data.iter().map(|it| json!({"unit": it.unit, "symbol": it.symbol, "change": it.verb()}));
        let failures = self.failures().map(|(side, unit, message)| {
            json!({"side": (["old", "new"][side]), "run": self.run_names()[side], "unit": unit, "message": message})
        });
        Ok(json!({
            "runs": records.each_ref().map(Recipe::of),
            "totals": BTreeMap::from_iter(self.object_sizes()?),
            "failures": Vec::from_iter(failures),
            "work": {"passes": self.comparison.work_by_pass(), "functions": self.comparison.work_by_function()},
            "functions": functions,
            "changed": entries(changed)?,
            "added": entries(added)?,
            "removed": entries(removed)?,
            "vanished": entries(vanished)?,
            "data": Vec::from_iter(data),
            "uneven_units": uneven,
            "rewrites": summary.counters,
            "patterns": Vec::from_iter(patterns),
        }))
    }

    fn entry(&self, change: &Change) -> Result<Value, Error> {
        let mut entry =
            json!({"unit": self.unit(change), "function": change.function, "first_stage": change.first_stage.name()});
        for measure in Measure::ALL {
            entry[measure.name()] = json!(change.sizes.map(|sizes| sizes[measure as usize]));
        }
        let changed_rows = |rows: Vec<Row>| json!(Vec::from_iter(rows.into_iter().filter(|row| !row.is_same())));
        if self.command.function.is_some() {
            entry["lines"] = changed_rows(self.comparison.rows(self.store, change)?);
        }
        if self.command.passes {
            let passes = self.pass_differences(change)?.into_iter();
            entry["passes"] = passes
                .map(|it| json!({"stage": it.stage.name(), "pass": it.pass, "lines": changed_rows(it.rows)}))
                .collect();
        }
        Ok(entry)
    }
}

fn delta(counts: [u64; 2]) -> i64 {
    counts[NEW] as i64 - counts[OLD] as i64
}

fn percent(counts: [u64; 2]) -> String {
    match counts {
        [0, 0] => String::new(),
        [0, _] => "new".into(),
        [old, _] => format!("{:+.2}%", 100.0 * delta(counts) as f64 / old as f64),
    }
}
