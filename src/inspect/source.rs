//! Where a node is in the source.

use std::fmt;

use firn_schema::NO_INDEX;

use crate::ir::{GraphView, NodeId, OriginId, ScopeSlot};

/// The folders of the system's headers and of Rust's standard library.
const SYSTEM_FOLDERS: [&str; 5] = ["/usr/include/", "/usr/local/include/", "/usr/lib/", "/usr/bin/../", "/rustc/"];

/// A line of a file, as the line tables name it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct Position {
    pub file: String,
    pub line: u32,
}

impl Position {
    /// A node's position, and then that of each call that it was inlined at. Without line tables there are none.
    pub(super) fn all_of(graph: &GraphView, node: NodeId) -> Vec<Position> {
        let context = graph.facts().context().clone();
        let Some(debug) = &context.unit().debug else { return Vec::new() };
        let origins = std::iter::successors(graph.origin(node).map(|id| graph.position(id)), |origin| {
            (origin.inlined_at != NO_INDEX).then(|| graph.position(OriginId::new(origin.inlined_at as usize)))
        });
        let positions = origins.filter_map(|origin| {
            let scope = debug.scopes.get(graph.facts().scope(ScopeSlot::new(origin.scope as usize))? as usize)?;
            let file = debug.files.get(scope.file as usize)?.clone();
            Some(Position { file, line: scope.line.checked_add_signed(origin.line)? })
        });
        positions.collect()
    }

    /// The first of those that is in the user's own code.
    pub(super) fn of(graph: &GraphView, node: NodeId) -> Option<Position> {
        Position::all_of(graph, node).into_iter().find(|position| !position.is_in_system() && position.line != 0)
    }

    pub(super) fn is_in_system(&self) -> bool {
        SYSTEM_FOLDERS.iter().any(|folder| self.file.starts_with(folder))
    }
}

impl fmt::Display for Position {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}", self.file, self.line)
    }
}
