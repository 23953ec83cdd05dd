//! Prints the rows of a difference, unified or side by side.

use std::io::{self, Write};

use clap::{
    Args, ColorChoice,
    builder::styling::{AnsiColor, Style},
};

use super::print::harmless;
use crate::inspect::diff::{NEW, OLD, Row, hunks};

const MARKS: [char; 2] = ['-', '+'];
const COLOURS: [Style; 2] = [AnsiColor::Red.on_default(), AnsiColor::Green.on_default()];
const POSITION: Style = AnsiColor::Cyan.on_default();
/// Longer lines push the right column aside.
const WIDEST_COLUMN: usize = 80;

#[derive(Args, Clone, Copy)]
pub struct Layout {
    /// Show this many unchanged lines around each change
    #[arg(long, short = 'U', value_name = "N", default_value_t = 3)]
    pub context: usize,
    /// Put the old and the new function in two columns
    #[arg(long, short = 'y')]
    side_by_side: bool,
    /// When to use colour
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,
}

impl Layout {
    pub fn without_colour(self) -> Layout {
        Layout { color: ColorChoice::Never, ..self }
    }

    pub fn heading(self, text: &str) -> io::Result<()> {
        writeln!(io::stdout(), "{}", self.paint(Style::new().bold(), text))
    }

    pub fn rows(self, rows: &[Row]) -> io::Result<()> {
        self.lines(rows).iter().try_for_each(|line| writeln!(io::stdout(), "{line}"))
    }

    pub fn lines(self, rows: &[Row]) -> Vec<String> {
        let mut lines = Vec::new();
        for hunk in hunks(rows, self.context) {
            lines.push(self.paint(POSITION, format!("@@ {}", hunk.block.unwrap_or_default()).trim_end()));
            if self.side_by_side { self.columns(hunk.rows, &mut lines) } else { self.unified(hunk.rows, &mut lines) }
        }
        lines
    }

    fn unified(self, rows: &[Row], lines: &mut Vec<String>) {
        for run in rows.chunk_by(|a, b| a.is_same() == b.is_same()) {
            for side in [OLD, NEW].into_iter().skip(usize::from(run[0].is_same())) {
                lines.extend(run.iter().filter_map(|row| Some(self.cell(row, side, row.sides()[side]?))));
            }
        }
    }

    fn columns(self, rows: &[Row], lines: &mut Vec<String>) {
        let widths = rows.iter().filter_map(|row| row.sides()[OLD]).map(|text| text.chars().count());
        let width = widths.max().unwrap_or(0).min(WIDEST_COLUMN);
        lines.extend(rows.iter().map(|row| {
            let [old, new] = row.sides();
            let left = old.map_or(" ".repeat(width + 1), |old| self.cell(row, OLD, &format!("{old:width$}")));
            format!("{left} |{}", new.map_or(String::new(), |new| self.cell(row, NEW, new)))
        }));
    }

    fn cell(self, row: &Row, side: usize, text: &str) -> String {
        if row.is_same() {
            harmless(&format!(" {text}"))
        } else {
            self.paint(COLOURS[side], &format!("{}{text}", MARKS[side]))
        }
    }

    fn paint(self, style: Style, text: &str) -> String {
        let is_wanted = match self.color {
            ColorChoice::Auto => anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never,
            choice => choice == ColorChoice::Always,
        };
        if is_wanted { format!("{style}{}{style:#}", harmless(text)) } else { harmless(text) }
    }
}
