//! Drawings of a function.

mod dot;
mod svg;

pub use dot::dot;
pub(super) use svg::outline;
pub use svg::svg;

/// Text as the content of an XML or HTML element or attribute. XML has no way to write a control character.
pub(super) fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '&' | '<' | '>' | '"' | '\'' => escaped += &format!("&#{};", c as u32),
            '\u{fffe}' | '\u{ffff}' => escaped.push(char::REPLACEMENT_CHARACTER),
            _ if c.is_control() => escaped.push(char::REPLACEMENT_CHARACTER),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// A line without the padding that lines it up with others.
fn squeezed(line: &str) -> String {
    match line.rsplit_once("  [").filter(|_| line.ends_with(']')) {
        Some((node, memory)) => format!("{} [{memory}", node.trim()),
        None => line.trim().into(),
    }
}
