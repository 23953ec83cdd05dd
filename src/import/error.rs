//! What is wrong with an input, and where.

use std::ops::Range;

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

    /// For what a table of [`support`](super::support) refuses.
    #[cold]
    pub fn refused(span: Span, what: &str, reason: &str) -> Fault {
        Fault::new(span, format!("{what} is not supported: {reason}"))
    }
}

/// Bad or unsupported input.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub struct ImportError {
    /// The cause.
    pub message: String,
    /// The offending bytes.
    pub span: Range<usize>,
    /// Counted from 1.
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
        let title = format!("{file}:{self}");
        let snippet = Snippet::source(&self.excerpt)
            .line_start(self.line)
            .annotation(AnnotationKind::Primary.span(self.highlight.clone()));
        Renderer::plain().render(&[Level::ERROR.no_name().primary_title(title).element(snippet)])
    }
}

/// Input bytes as text that is safe to show on a terminal.
pub(super) fn printable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace(|c: char| c.is_control() && c != '\t', "\u{fffd}")
}
