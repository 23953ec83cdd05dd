//! What a pass may read of its unit, and add to it.

use firn_schema::{Function, Snapshot};

use super::{FunctionView, Graph, Node, Unit};
use crate::ir::{Columns, Registry};

/// Another function of the unit.
pub struct Callee<'w> {
    name: String,
    snapshot: Snapshot<Function>,
    registry: &'w Registry,
}

impl Callee<'_> {
    /// Its nodes.
    pub fn view(&self) -> FunctionView<'_> {
        FunctionView { name: &self.name, columns: Columns(self.snapshot.record()), registry: self.registry }
    }
}

impl<'w> Graph<'w> {
    /// The function that a Call calls, if the unit defines it and the linker can put no other in its place.
    ///
    /// In `optimize` it is as `inline` left it. So it is in `inline`, unless the two share a cycle of calls: then it is
    /// as `simplify` left it. In `simplify` there is none. A stored result is reused only while its callees are the same.
    pub fn callee(&self, call: Node) -> Option<Callee<'w>> {
        let symbol = self.called_symbol(call)?;
        let snapshot = self.graph.callee_outline(symbol)?.snapshot;
        Some(Callee { name: self.graph.symbol_name(symbol), snapshot, registry: self.graph.registry })
    }

    /// Adds the variables and functions of `definitions` to the function's unit, and gives the address of the one with
    /// this name. They are added when the stage ends, if the function still uses such an address, and then go through
    /// the later stages.
    ///
    /// They are private to this function, and get a suffix to their names. Equal definitions are added once for each
    /// function, so asking for a second name gives a symbol of the same copy.
    pub fn link(&mut self, definitions: &Unit, name: &str) -> Node {
        let (unit_name, text) = (definitions.0.name.clone(), definitions.0.text.clone());
        let request = crate::ir::LinkRequest { unit_name, text, symbol: name.into(), is_shared: false };
        let Some(symbol) = self.graph.linked_symbol(&request) else {
            self.fail("definitions can be linked only in `simplify`, `inline` and `optimize`");
            return self.graph.undef(super::Mode::Ptr);
        };
        self.graph.address(symbol, 0)
    }
}
