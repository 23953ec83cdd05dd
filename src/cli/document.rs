//! A summary as paragraphs, lists and tables, for a terminal or as Markdown.

use std::io;

use super::{difference::Layout, print};
use crate::inspect::diff::Row;

/// An example is cut off after this many lines.
const EXAMPLE_LINES: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For a terminal
    Text,
    /// To paste into a pull request
    Markdown,
}

/// Prints each part as it comes.
pub struct Document {
    pub format: Format,
    pub layout: Layout,
    /// How many entries a list has.
    pub top: usize,
}

impl Document {
    pub fn line(&self, text: &str) -> io::Result<()> {
        match self.format {
            Format::Text => print::line(text),
            Format::Markdown => print::line(format_args!("{}\n", escaped(text))),
        }
    }

    pub fn heading(&self, text: &str) -> io::Result<()> {
        match self.format {
            Format::Text => self.layout.heading(&format!("\n{text}")),
            Format::Markdown => print::line(format_args!("### {}\n", escaped(text))),
        }
    }

    /// Headings are as for [`print::table`].
    pub fn table<const N: usize>(&self, headings: [&str; N], rows: Vec<[String; N]>) -> io::Result<()> {
        if rows.is_empty() {
            return Ok(());
        } else if self.format == Format::Text {
            return print::line(format_args!("\n{}", print::table(headings, rows)));
        }
        let line = |cells: [String; N]| print::line(format_args!("| {} |", cells.join(" | ")));
        line(headings.map(|heading| escaped(heading.trim_start_matches('>'))))?;
        line(headings.map(|heading| if heading.starts_with('>') { "---:" } else { "---" }.into()))?;
        rows.into_iter().try_for_each(|row| line(row.map(|cell| escaped(&cell))))?;
        print::line("")
    }

    /// An empty list is left out with its title.
    pub fn list(&self, title: &str, mut entries: impl Iterator<Item = String>) -> io::Result<()> {
        let mut shown = Vec::from_iter(entries.by_ref().take(self.top));
        if shown.is_empty() {
            return Ok(());
        }
        shown.extend(Some(entries.count()).filter(|&more| more > 0).map(|more| format!("and {more} more")));
        self.heading(title)?;
        match self.format {
            Format::Text => shown.iter().try_for_each(|entry| print::line(format_args!("  {entry}"))),
            Format::Markdown => {
                shown.iter().try_for_each(|entry| print::line(format_args!("- {}", escaped(entry.trim_start()))))?;
                print::line("")
            }
        }
    }

    /// The lines of a difference, in full.
    pub fn rows(&self, rows: &[Row]) -> io::Result<()> {
        self.listing(self.fitting(self.layout).lines(rows))
    }

    /// The first changed lines of a difference.
    pub fn example(&self, rows: &[Row]) -> io::Result<()> {
        let mut layout = self.fitting(self.layout);
        layout.context = 0;
        let mut lines = layout.lines(rows);
        if lines.len() > EXAMPLE_LINES {
            lines.splice(EXAMPLE_LINES.., [format!("and {} more lines", lines.len() - EXAMPLE_LINES)]);
        }
        self.listing(lines)
    }

    fn fitting(&self, layout: Layout) -> Layout {
        if self.format == Format::Markdown { layout.without_colour() } else { layout }
    }

    fn listing(&self, lines: Vec<String>) -> io::Result<()> {
        let text = String::from_iter(lines.into_iter().map(|line| line + "\n"));
        let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(3.max(longest + 1));
        let text = if self.format == Format::Markdown { format!("{fence}diff\n{text}{fence}\n\n") } else { text };
        print::bytes(text.as_bytes())
    }
}

/// Text that Markdown shows as it is. An underscore within a word and a sign before a number need no escape.
fn escaped(text: &str) -> String {
    let (characters, mut escaped) = (Vec::from_iter(text.chars()), String::new());
    for (index, &c) in characters.iter().enumerate() {
        let is_within_word = || {
            let mut neighbours = [index.wrapping_sub(1), index + 1].into_iter().map(|at| characters.get(at));
            neighbours.all(|it| it.is_some_and(|it| it.is_alphanumeric()))
        };
        match c {
            '\n' | '\t' => escaped.push(' '),
            '_' if is_within_word() => escaped.push(c),
            '<' => escaped += "&lt;",
            '&' => escaped += "&amp;",
            // A mention would notify whoever has that name.
            '@' => escaped += "@\u{200b}",
            '\\' | '`' | '*' | '_' | '[' | ']' | '>' | '|' | '#' | '~' | '!' | '$' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}
