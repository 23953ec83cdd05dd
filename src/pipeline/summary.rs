//! What one function does with the symbols that it names, read off its snapshot without building a graph.

use firn_schema::{ArchivedDetail, ArchivedFunction, Binding, Detail, SymbolId, unarchive};

use crate::ir::{Body, Mode, Op, UsageFlags};

/// One use of a symbol.
pub(super) enum Mention {
    /// A direct call, with the mode of each argument and its value if it is constant.
    Call(Vec<(Mode, Option<u128>)>),
    /// A load from or a store to the symbol's own address.
    Access(UsageFlags, Mode),
    Other,
}

/// Every use of a symbol of the unit.
pub(super) fn summarize(body: &Body) -> Vec<(SymbolId, Mention)> {
    let columns = Columns(body.snapshot.view());
    let mut mentions = Vec::new();
    let mut mention = |slot: u32, mention| {
        if let Some(&Binding::Symbol(id)) = body.bindings.symbols.get(slot as usize) {
            mentions.push((id, mention));
        }
    };
    for node in 0..columns.0.ops.len() {
        if let Some(slot) = columns.slot(node).filter(|_| columns.op(node) != Op::SYM_CONST) {
            mention(slot, Mention::Other);
        }
        for (position, input) in columns.inputs(node).enumerate() {
            if let Some(slot) = (columns.op(input) == Op::SYM_CONST).then(|| columns.slot(input)).flatten() {
                mention(slot, columns.mention(node, position));
            }
        }
    }
    for handler in columns.0.details.iter().filter(|detail| matches!(detail, ArchivedDetail::Handler(_))) {
        unarchive::<Detail>(handler).slots_mut(|slot| mention(*slot, Mention::Other));
    }
    columns.0.header.personality.iter().for_each(|slot| mention(slot.to_native(), Mention::Other));
    mentions
}

#[derive(Clone, Copy)]
struct Columns<'a>(&'a ArchivedFunction);

impl<'a> Columns<'a> {
    fn op(self, node: usize) -> Op {
        Op(self.0.ops[node].into())
    }

    fn mode(self, node: usize) -> Mode {
        Mode::ALL[usize::from(self.0.modes[node])]
    }

    fn inputs(self, node: usize) -> impl Iterator<Item = usize> + 'a {
        let end = |node: usize| self.0.input_ends[node].to_native() as usize;
        self.0.inputs[node.checked_sub(1).map_or(0, end)..end(node)].iter().map(|input| input.to_native() as usize)
    }

    fn attribute(self, node: usize) -> Option<&'a firn_schema::ArchivedAttribute> {
        self.0.attribute_table.get(self.0.attributes[node].to_native() as usize)
    }

    fn slot(self, node: usize) -> Option<u32> {
        self.attribute(node).map(|attribute| attribute.symbol.to_native()).filter(|&slot| slot != firn_schema::NO_INDEX)
    }

    fn constant(self, node: usize) -> Option<u128> {
        let bits = |attribute: &firn_schema::ArchivedAttribute| match self
            .0
            .details
            .get(attribute.detail.to_native() as usize)
        {
            Some(ArchivedDetail::Wide(bits)) => bits.to_native(),
            _ => attribute.bits.to_native().into(),
        };
        (self.op(node) == Op::CONST).then(|| self.attribute(node).map_or(0, bits))
    }

    /// How `user` uses the address that is its input at `position`.
    fn mention(self, user: usize, position: usize) -> Mention {
        let operands = self.inputs(user).skip(2);
        match (self.op(user), position) {
            (Op::CALL | Op::TAIL_CALL, 1) => {
                Mention::Call(operands.map(|it| (self.mode(it), self.constant(it))).collect())
            }
            (Op::LOAD, 1) => Mention::Access(UsageFlags::READ, self.mode(user)),
            (Op::STORE, 1) => {
                operands.last().map_or(Mention::Other, |value| Mention::Access(UsageFlags::WRITTEN, self.mode(value)))
            }
            _ => Mention::Other,
        }
    }
}
