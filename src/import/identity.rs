//! Which parts of a file decide a function's graph, so that one whose text is unchanged need not be read again.

use firn_schema::SymbolId;

use super::Module;

impl<'t> Module<'t> {
    /// A function's own text.
    pub fn text_of(&self, function: SymbolId) -> &'t [u8] {
        &self.outline.text[self.declarations.spans[function.0 as usize].range()]
    }

    /// The text that any function's graph may depend on beside its own and the unit: all but the lines of bodies.
    pub fn shared_text(&self) -> Vec<&'t [u8]> {
        let text = self.outline.text;
        let (mut pieces, mut start) = (Vec::new(), 0);
        for &function in &self.functions {
            let span = self.declarations.spans[function.0 as usize].range();
            // Labels are numbered by first mention, whichever function that is in.
            let numbers_labels = !self.outline.labels.is_empty()
                && memchr::memmem::find(self.text_of(function), b"blockaddress").is_some();
            if let Some(first_line) = memchr::memchr(b'\n', self.text_of(function)).filter(|_| !numbers_labels) {
                pieces.push(&text[start..span.start + first_line]);
                start = span.end;
            }
        }
        pieces.push(&text[start..]);
        pieces
    }
}
