//! Tables, summaries and notes. Results go to standard output and everything else to standard error.

use std::{
    fmt::Display,
    io::{self, Write},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use crate::{
    batch::Summary,
    pipeline::{Instruments, Report, table::Stage},
};

/// How many of the units that failed for one cause are named.
const EXAMPLES: usize = 5;

/// Names from the input must not be able to steer a terminal.
pub fn harmless(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}

/// A line on standard error. There is nowhere to report a failure to write it.
pub fn note(text: impl Display) {
    writeln!(io::stderr(), "{}", harmless(&text.to_string())).ok();
}

/// A line on standard output.
pub fn line(text: impl Display) -> io::Result<()> {
    to_reader(&harmless(&text.to_string()))
}

pub fn json(value: &impl serde::Serialize) -> io::Result<()> {
    to_reader(&serde_json::to_string_pretty(value)?)
}

fn to_reader(text: &str) -> io::Result<()> {
    bytes(format!("{text}\n").as_bytes())
}

/// If the reader has seen enough, the command still ends with the status that it would have had.
pub fn bytes(bytes: &[u8]) -> io::Result<()> {
    match io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// `1 unit`, `2 units`.
pub fn count(number: impl Display, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// Lines up columns. A heading that starts with `>` is over one that is set flush right.
pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let titles = headings.map(|heading| heading.trim_start_matches('>').to_owned());
    let rows: Vec<[String; N]> = std::iter::once(titles).chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let cell = |row: &[String; N], column: usize| {
        let (text, padding) = (&row[column], " ".repeat(widths[column] - row[column].chars().count()));
        if headings[column].starts_with('>') { padding + text } else { text.clone() + &padding }
    };
    let line = |row| (0..N).map(|column| cell(row, column)).collect::<Vec<_>>().join("  ").trim_end().to_owned();
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// How far a run got, and why units failed.
pub fn summary(summary: &Summary, elapsed: Option<Duration>) -> io::Result<()> {
    let units = summary.units;
    let mut head = format!("run `{}`: {} of {} done", summary.run, units.done, count(units.total, "unit"));
    if summary.until != Stage::Emit {
        head += &format!(" up to {}", summary.until.name());
    }
    for (number, state) in [(units.failed, "failed"), (units.pending(), "to do")].into_iter().filter(|it| it.0 > 0) {
        head += &format!(", {number} {state}");
    }
    line(head + &elapsed.map(|time| format!(", in {:.2} s", time.as_secs_f64())).unwrap_or_default())?;

    if units.total > 0 {
        line(&summary.recipe)?;
    }

    let stages = Stage::ALL.into_iter().zip(summary.stages).filter(|&(stage, _)| stage <= summary.until);
    let rows = stages.map(|(stage, count)| {
        let seconds = format!("{:.2}", count.microseconds as f64 / 1e6);
        [stage.name().into(), count.computed.to_string(), count.reused.to_string(), seconds]
    });
    line(format_args!("\n{}", table(["functions in", ">computed", ">reused", ">seconds"], rows)))?;
    for group in summary.failure_groups() {
        line(format_args!("\n{} failed ({}): {}", count(group.units.len(), "unit"), group.kind, group.cause))?;
        for failure in group.units.iter().take(EXAMPLES) {
            line(format_args!("  {}", failure.message.lines().next().unwrap_or(&failure.unit)))?;
        }
        if group.units.len() > EXAMPLES {
            line(format_args!("  and {} more, which --json lists", group.units.len() - EXAMPLES))?;
        }
    }
    Ok(())
}

/// Warnings and what the instruments found, on standard error, where it does not mix with the command's result.
pub fn report(report: &Report, instruments: Instruments, as_json: bool) {
    report.warnings.iter().for_each(|warning| note(format_args!("warning: {warning}")));
    if !report.trace.is_empty() {
        note(report.trace.trim_end());
    }
    let mut misses: Vec<_> = report.misses.iter().collect();
    misses.sort_by_key(|miss| (&miss.unit, miss.stage));
    if as_json && (instruments.stats || instruments.time_passes || instruments.explain) {
        let stats = report.counters.iter().filter(|_| instruments.stats).map(|((stage, pass, rule, kind), count)| {
            json!({"stage": stage.name(), "pass": pass, "rule": rule, "kind": kind, "count": count})
        });
        let times = report.timings.iter();
        let times = times
            .map(|((stage, pass), time)| json!({"stage": stage.name(), "pass": pass, "seconds": time.as_secs_f64()}));
        let misses = misses
            .iter()
            .map(|it| json!({"unit": it.unit, "stage": it.stage.name(), "function": it.function, "reason": it.reason}));
        return note(
            json!({"stats": Vec::from_iter(stats), "times": Vec::from_iter(times), "misses": Vec::from_iter(misses)}),
        );
    }
    for miss in misses {
        let function = miss.function.as_ref().map(|name| format!(" `{name}`")).unwrap_or_default();
        note(format_args!("{}: {}{function}: {}", miss.unit, miss.stage.name(), miss.reason));
    }
    if instruments.stats {
        let rows = report.counters.iter().map(|((stage, pass, rule, kind), count)| {
            [stage.name().into(), pass.clone(), rule.clone(), kind.clone(), count.to_string()]
        });
        note(table(["stage", "pass", "rule", "kind", ">count"], rows));
    }
    if instruments.time_passes {
        note(timings(report));
    }
}

fn timings(report: &Report) -> String {
    let total: Duration = report.timings.values().sum();
    let mut timings: Vec<_> = report.timings.iter().map(|(&(stage, pass), &time)| (stage.name(), pass, time)).collect();
    timings.sort_by_key(|&(.., time)| std::cmp::Reverse(time));
    let rows = timings.into_iter().chain([("total", "", total)]).map(|(stage, pass, time)| {
        let share = 100.0 * time.div_duration_f64(total.max(Duration::from_nanos(1)));
        [stage.into(), pass.into(), format!("{:.1}", time.as_secs_f64() * 1e3), format!("{share:.1}%")]
    });
    table(["stage", "pass", ">ms", ">share"], rows)
}

/// A bar on standard error, if that is a terminal. It is cleared when it is dropped.
pub fn progress_bar(length: usize, things: &str) -> ProgressBar {
    let style =
        ProgressStyle::with_template(&format!("{{bar:30}} {{pos}}/{{len}} {things}  {{elapsed}}  {{wide_msg}}"));
    ProgressBar::new(length as u64).with_style(style.expect("the template is well-formed"))
}
