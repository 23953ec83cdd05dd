//! What is wrong with an input, and where.

use std::{fmt, ops::Range};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use super::lexer::{BYTE_ORDER_MARK, Span};

/// A fault in the input that has not been given its line yet. Boxed, to keep results small.
#[derive(Debug)]
pub(super) struct Fault(Box<(Span, String)>);

pub(super) type Result<T, E = Fault> = std::result::Result<T, E>;

impl Fault {
    #[cold]
    pub fn new(span: Span, message: impl Into<String>) -> Fault {
        Fault(Box::new((span, message.into())))
    }

    /// Gives a place to the message of a [`Checked`].
    pub fn at(span: Span) -> impl FnOnce(String) -> Fault {
        move |message| Fault::new(span, message)
    }
}

/// The result of a check that does not know where in the input it is.
pub(super) type Checked<T> = std::result::Result<T, String>;

/// The message for what a table of [`support`](super::support) refuses.
#[cold]
pub(super) fn refusal(what: &str, reason: &str) -> String {
    format!("{what} is not supported: {reason}")
}

/// Bad or unsupported input.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct ImportError {
    /// The cause.
    pub message: String,
    /// The offending bytes.
    pub span: Range<usize>,
    /// Counted from 1. Bitcode has no lines, and gives 0.
    pub line: usize,
    /// In characters, counted from 1.
    pub column: usize,
    /// The source line, cut down to the surroundings of the fault.
    excerpt: String,
    highlight: Range<usize>,
}

impl ImportError {
    /// How many bytes are shown on either side of a fault. Lines of initializers can be megabytes long.
    const CONTEXT: usize = 100;

    /// How many bytes are kept at each end of a message, which may quote a name of any length.
    const MESSAGE_END: usize = 400;

    pub(super) fn locate(fault: Fault, text: &[u8]) -> ImportError {
        let (span, message) = *fault.0;
        ImportError::new(span.range(), message, text)
    }

    /// An error in bitcode, and perhaps in one of its functions.
    pub(super) fn in_bitcode(fault: Fault, function: Option<&str>) -> ImportError {
        let (_, message) = *fault.0;
        let place = function.map(|name| format!("in `{:#}`: ", rustc_demangle::demangle(&printable(name.as_bytes()))));
        ImportError { line: 0, column: 0, ..ImportError::new(0..0, place.unwrap_or_default() + &message, &[]) }
    }

    /// An error at these bytes of a text.
    pub fn new(span: Range<usize>, mut message: String, text: &[u8]) -> ImportError {
        if message.len() > 3 * Self::MESSAGE_END {
            let ends = [Self::MESSAGE_END, message.len() - Self::MESSAGE_END].map(|at| message.floor_char_boundary(at));
            message.replace_range(ends[0]..ends[1], "...");
        }
        // A fault at the end of the file is shown after the last thing in it.
        let start = span.start.min(text.trim_ascii_end().len());
        let first_line = if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len().min(start) } else { 0 };
        let line_start = memchr::memrchr(b'\n', &text[..start]).map_or(first_line, |newline| newline + 1);
        let line_end = memchr::memchr2(b'\n', b'\r', &text[start..]).map_or(text.len(), |length| start + length);
        let end = span.end.clamp(start, line_end.min(start + Self::CONTEXT));

        let mut excerpt = printable(&text[line_start.max(start.saturating_sub(Self::CONTEXT))..start]);
        let highlight_start = excerpt.len();
        excerpt += &printable(&text[start..end]);
        let highlight = highlight_start..excerpt.len();
        excerpt += &printable(&text[end..line_end.min(end + Self::CONTEXT)]);
        ImportError {
            message,
            span,
            line: memchr::memchr_iter(b'\n', &text[..start]).count() + 1,
            column: String::from_utf8_lossy(&text[line_start..start]).chars().count() + 1,
            excerpt,
            highlight,
        }
    }

    /// The full report: file, line, column, cause and source line.
    pub fn render(&self, file: &str) -> String {
        if self.line == 0 {
            return format!("{file}: {self}");
        }
        let title = format!("{file}:{self}");
        let snippet = Snippet::source(&self.excerpt)
            .line_start(self.line)
            .annotation(AnnotationKind::Primary.span(self.highlight.clone()));
        Renderer::plain().render(&[Level::ERROR.no_name().primary_title(title).element(snippet)])
    }
}

impl fmt::Display for ImportError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.line != 0 {
            write!(out, "{}:{}: ", self.line, self.column)?;
        }
        out.write_str(&self.message)
    }
}

/// Input bytes as text that is safe to show on a terminal.
pub(super) fn printable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace(|c: char| c.is_control() && c != '\t', "\u{fffd}")
}
