//! What one function does with the symbols that it names, read off its snapshot without building a graph.

use firn_schema::{Detail, Function, Snapshot};

use crate::ir::{Attributes, Columns, Mode, Op, UsageFlags};

/// All that the facts about a whole unit need of one function.
#[derive(Clone, Debug, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub(super) struct Summary {
    pub params: Vec<Mode>,
    /// Every use of a symbol slot.
    pub mentions: Vec<(u32, Mention)>,
}

/// One use of a symbol.
#[derive(Clone, Debug, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub(super) enum Mention {
    /// A direct call, with the mode of each argument and its value if it is constant.
    Call {
        arguments: Vec<(Mode, Option<u128>)>,
        attributes: Attributes,
    },
    /// A load from or a store to the symbol's own address.
    Access(UsageFlags, Mode),
    Other,
}

pub(super) fn summarize(snapshot: &Snapshot<Function>) -> Summary {
    let (function, mut mentions) = (snapshot.record(), Vec::new());
    let (columns, mut mention) = (Columns(function), |slot: u32, mention| mentions.push((slot, mention)));
    for node in columns.nodes() {
        if let Some(slot) = columns.slot(node).filter(|_| columns.op(node) != Op::SYM_CONST) {
            mention(slot, Mention::Other);
        }
        for (position, input) in columns.inputs(node).enumerate().filter(|&(_, it)| columns.op(it) == Op::SYM_CONST) {
            columns.slot(input).into_iter().for_each(|slot| mention(slot, mention_by(columns, node, position)));
        }
    }
    for handler in function.details.iter().filter(|detail| matches!(detail, Detail::Handler(_))) {
        handler.clone().slots_mut(|slot| mention(*slot, Mention::Other));
    }
    function.header.personality.into_iter().for_each(|slot| mention(slot, Mention::Other));
    Summary { params: function.header.signature.params.iter().map(|param| param.mode).collect(), mentions }
}

/// How `user` uses the address that is its input at `position`.
fn mention_by(columns: Columns, user: usize, position: usize) -> Mention {
    let mut operands = columns.inputs(user).skip(2);
    match (columns.op(user), position) {
        (Op::CALL | Op::TAIL_CALL, 1) => Mention::Call {
            arguments: operands.map(|it| (columns.mode(it), columns.constant(it))).collect(),
            attributes: Attributes::from_bits_retain(columns.extra(user)),
        },
        (Op::LOAD, 1) => Mention::Access(UsageFlags::READ, columns.mode(user)),
        (Op::STORE, 1) => operands
            .next_back()
            .map_or(Mention::Other, |value| Mention::Access(UsageFlags::WRITTEN, columns.mode(value))),
        _ => Mention::Other,
    }
}
