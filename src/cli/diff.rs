//! `firn diff`.

use std::io::{self, Write};

use clap::Args;
use firn_store::Store;
use serde_json::{Value, json};

use super::{Error, Exit, difference::Layout, exit_status, options::Common, print};
use crate::{
    batch::Place,
    inspect::{
        Selection, demangle,
        diff::{Change, Comparison, Measure, NEW, OLD, Row, Summary},
        pass_differences,
    },
    pipeline::isolate,
};

/// An example of a pattern is cut off after this many lines.
const EXAMPLE_LINES: usize = 12;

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
        let printer = Printer { command: self, store: &store, comparison: &comparison };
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
}

impl Printer<'_> {
    fn unit(&self, change: &Change) -> &str {
        &self.comparison.units[change.unit].name
    }

    fn name(&self, change: &Change) -> String {
        format!("{} in {}", demangle(&change.function).as_ref().unwrap_or(&change.function), self.unit(change))
    }

    fn listings(&self) -> Result<(), Error> {
        let Diff { old, new, layout, passes, .. } = self.command;
        for change in self.comparison.changes() {
            let ([from, to], first) = (change.shown.map(|stage| stage.name()), change.first_stage.name());
            layout.heading(&format!("--- {}@{from}\n+++ {}@{to}", old.run, new.run))?;
            layout.heading(&format!("{}, first different after {first}", self.name(change)))?;
            let differences = if *passes { pass_differences(self.store, self.comparison, change)? } else { Vec::new() };
            if differences.is_empty() {
                layout.rows(&self.comparison.rows(self.store, change)?)?;
            }
            for difference in differences {
                let is_same = if difference.rows.iter().all(Row::is_same) { ": the same again" } else { "" };
                layout
                    .heading(&format!("; {}{is_same}", super::show::step_title(difference.stage, difference.pass)))?;
                layout.rows(&difference.rows)?;
            }
        }
        for change in &self.comparison.data {
            layout.heading(&format!("{} in {}", change.symbol.as_deref().unwrap_or("the preamble"), change.unit))?;
            layout.rows(&change.rows)?;
        }
        self.list("Got further on one side", self.comparison.uneven.iter().cloned())
    }

    fn corpus(&self) -> Result<(), Error> {
        let Comparison { functions, changed, added, removed, data, uneven, .. } = self.comparison;
        if self.comparison.is_empty() {
            return Ok(print::line(format_args!("no difference in {}", print::count(functions, "function")))?);
        }
        let counts = format!("{} changed, {} added, {} removed", changed.len(), added.len(), removed.len());
        print::line(format_args!("{}: {counts}", print::count(functions, "function")))?;
        let summary = self.comparison.summary();
        let stages = summary.first_stages.iter().map(|(stage, count)| format!("{} {count}", stage.name()));
        if !changed.is_empty() {
            print::line(format_args!("first different after: {}", Vec::from_iter(stages).join(", ")))?;
        }
        self.totals(&summary)?;
        let measure = summary.measure;
        let with_delta =
            |change: &&Change| format!("{:>+7} {}  {}", change.delta(measure), measure.name(), self.name(change));
        self.list("Largest gains", summary.gains.iter().map(with_delta))?;
        self.list("Largest regressions", summary.regressions.iter().map(with_delta))?;
        let same_size = changed.iter().filter(|change| change.delta(measure) == 0);
        self.list("Changed, with the same size", same_size.map(|change| self.name(change)))?;
        self.list("Added", added.iter().map(|change| self.name(change)))?;
        self.list("Removed", removed.iter().map(|change| self.name(change)))?;
        let data = data
            .iter()
            .map(|it| format!("{} {} in {}", it.verb(), it.symbol.as_deref().unwrap_or("preamble"), it.unit));
        self.list("Data", data)?;
        self.list("Got further on one side", uneven.iter().cloned())?;
        let counters = summary
            .counters
            .iter()
            .map(|it| format!("{:>+7}  {}:{}", it.counts[NEW] as i64 - it.counts[OLD] as i64, it.pass, it.rule));
        self.list("Rewrites", counters)?;
        self.patterns(&summary)
    }

    fn totals(&self, summary: &Summary) -> Result<(), Error> {
        let Diff { old, new, .. } = self.command;
        let rows = summary.totals.iter().map(|&(measure, [old, new])| {
            [measure.name().into(), old.to_string(), new.to_string(), format!("{:+}", new as i64 - old as i64)]
        });
        if !summary.totals.is_empty() {
            let table =
                print::table(["Sum over those", &format!(">{}", old.run), &format!(">{}", new.run), ">change"], rows);
            print::line(format_args!("\n{table}"))?;
        }
        Ok(())
    }

    fn list(&self, title: &str, mut entries: impl Iterator<Item = String>) -> Result<(), Error> {
        let shown = Vec::from_iter(entries.by_ref().take(self.command.top));
        if !shown.is_empty() {
            self.command.layout.heading(&format!("\n{title}"))?;
            let more = Some(entries.count()).filter(|&more| more > 0).map(|more| format!("and {more} more"));
            shown.into_iter().chain(more).try_for_each(|entry| print::line(format_args!("  {entry}")))?;
        }
        Ok(())
    }

    fn patterns(&self, summary: &Summary) -> Result<(), Error> {
        let mut layout = self.command.layout;
        layout.context = 0;
        let mut examples: Vec<&Change> = Vec::new();
        for cluster in summary.clusters.iter().take(self.command.top) {
            layout.heading(&format!(
                "\nPattern in {}: {}",
                print::count(cluster.functions, "function"),
                cluster.pattern
            ))?;
            print::line(format_args!("smallest: {}", self.name(cluster.example)))?;
            if !examples.iter().any(|&shown| std::ptr::eq(shown, cluster.example)) {
                let mut lines = layout.lines(&self.comparison.rows(self.store, cluster.example)?);
                if lines.len() > EXAMPLE_LINES {
                    lines.splice(EXAMPLE_LINES.., [format!("and {} more lines", lines.len() - EXAMPLE_LINES)]);
                }
                writeln!(io::stdout(), "{}", lines.join("\n"))?;
                examples.push(cluster.example);
            }
        }
        Ok(())
    }

    fn json(&self) -> Result<Value, Error> {
        let Comparison { functions, changed, added, removed, data, uneven, .. } = self.comparison;
        let entries = |changes: &[Change]| changes.iter().map(|it| self.entry(it)).collect::<Result<Vec<_>, _>>();
        let summary = self.comparison.summary();
        let patterns = summary.clusters.iter().map(|it| {
            let example = json!({"unit": self.unit(it.example), "function": it.example.function});
            json!({"pattern": it.pattern.to_string(), "functions": it.functions, "example": example})
        });
        let data = data.iter().map(|it| json!({"unit": it.unit, "symbol": it.symbol, "change": it.verb()}));
        Ok(json!({
            "functions": functions,
            "changed": entries(changed)?,
            "added": entries(added)?,
            "removed": entries(removed)?,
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
            let passes = pass_differences(self.store, self.comparison, change)?.into_iter();
            entry["passes"] = passes
                .map(|it| json!({"stage": it.stage.name(), "pass": it.pass, "lines": changed_rows(it.rows)}))
                .collect();
        }
        Ok(entry)
    }
}
