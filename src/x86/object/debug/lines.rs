//! The line table, and the source positions that it is made of.

use firn_schema::{DebugInfo, NO_INDEX, Origin};
use hashbrown::HashMap;

use crate::x86::object::layout::Function;

/// A point in the source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Position {
    /// An index into [`DebugInfo::files`].
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

/// A row of the line table.
#[derive(Clone, Copy)]
pub struct Row {
    pub offset: u32,
    pub position: Position,
    /// Where a breakpoint on the function belongs.
    pub ends_prologue: bool,
}

/// A function's origins in terms of its unit.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    debug: &'a DebugInfo,
    pub(super) function: &'a Function<'a>,
}

impl<'a> Source<'a> {
    pub fn new(debug: &'a DebugInfo, function: &'a Function<'a>) -> Self {
        Source { debug, function }
    }

    /// The line table's rows. Code without an origin belongs to what came before it.
    pub fn rows(self) -> Vec<Row> {
        let Some(own_scope) = self.own_scope() else { return Vec::new() };
        let own_scope = &self.debug.scopes[own_scope as usize];
        let heading = Position { file: own_scope.file, line: own_scope.line, column: 0 };
        let mut rows = vec![Row { offset: 0, position: heading, ends_prologue: false }];
        for (offset, _, origin) in self.runs() {
            let position = self.position(self.origin(origin));
            if rows.last().is_none_or(|last| last.position != position) {
                let ends_prologue = rows.len() == 1 && rows[0].position == heading && offset > 0;
                rows.pop_if(|last| last.offset == offset);
                rows.push(Row { offset, position, ends_prologue });
            }
        }
        rows
    }

    /// The start, end and origin of each stretch of code that is not empty.
    pub(super) fn runs(self) -> impl Iterator<Item = (u32, u32, u32)> {
        let code = self.function.code;
        let known = code.lines.iter().copied().filter(|&(_, origin)| origin != NO_INDEX);
        let ends = known.clone().skip(1).map(|(offset, _)| offset).chain([code.bytes.len() as u32]);
        known.zip(ends).map(|((start, origin), end)| (start, end, origin)).filter(|(start, end, _)| start < end)
    }

    /// The scope of the function itself, at the far end of any chain of inlined calls.
    pub(super) fn own_scope(self) -> Option<u32> {
        let (_, _, first) = self.runs().next()?;
        self.chain(first).last().map(|origin| self.scope(origin))
    }

    /// An origin, then the call that it was inlined at, and so on outwards.
    fn chain(self, origin: u32) -> impl Iterator<Item = Origin> {
        let caller = move |origin: &Origin| (origin.inlined_at != NO_INDEX).then(|| self.origin(origin.inlined_at));
        std::iter::successors(Some(self.origin(origin)), caller)
    }

    pub(super) fn origin(self, index: u32) -> Origin {
        self.function.code.origin_table[index as usize]
    }

    pub(super) fn scope(self, origin: Origin) -> u32 {
        self.function.bindings.scopes[origin.scope as usize]
    }

    pub(super) fn position(self, origin: Origin) -> Position {
        let scope = &self.debug.scopes[self.scope(origin) as usize];
        Position { file: scope.file, line: scope.line.saturating_add_signed(origin.line), column: origin.column }
    }
}

/// The unit's source files as DWARF numbers them: from 1, and each name once.
pub struct Files<'a> {
    pub names: Vec<&'a str>,
    numbers: Vec<usize>,
}

impl<'a> Files<'a> {
    pub fn new(debug: &'a DebugInfo) -> Self {
        let mut names = Vec::new();
        let mut known = HashMap::new();
        let number = |file: &'a String| {
            let name = or_unknown(file);
            *known.entry(name).or_insert_with(|| {
                names.push(name);
                names.len()
            })
        };
        let numbers = debug.files.iter().map(number).collect();
        Files { names, numbers }
    }

    pub fn number(&self, file: u32) -> usize {
        self.numbers[file as usize]
    }
}

/// DWARF's strings end at a zero, and an empty name ends a list.
pub(super) fn or_unknown(name: &str) -> &str {
    name.split('\0').next().filter(|name| !name.is_empty()).unwrap_or("<unknown>")
}
