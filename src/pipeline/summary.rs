//! What one function does with the symbols that it names, read off its snapshot without building a graph.

use firn_schema::{ArchivedDetail, Detail, Function, NO_INDEX, Snapshot, unarchive};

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
    let columns = Columns(snapshot.view());
    let mut mentions = Vec::new();
    let mut mention = |slot: u32, mention| mentions.push((slot, mention));
    // Every node and edge is looked at, so whole columns are quicker than single nodes.
    let (shapes, shape_of) = (Vec::from_iter(columns.0.shapes()), columns.0.shape_indices());
    let shape = |node: usize| shapes[shape_of[node] as usize];
    let slots = Vec::from_iter([NO_INDEX].into_iter().chain(columns.0.attributes().map(|it| it.symbol)));
    let slot_of = Vec::from_iter(columns.0.attribute_numbers().into_iter().map(|number| slots[number as usize]));
    let all_inputs = columns.0.all_inputs(columns.nodes().map(|node| shape(node).input_count));
    let mut rest = all_inputs.as_slice();
    for node in columns.nodes() {
        let inputs = rest.split_off(..shape(node).input_count as usize).unwrap_or_default();
        if slot_of[node] != NO_INDEX && Op(shape(node).op) != Op::SYM_CONST {
            mention(slot_of[node], Mention::Other);
        }
        for (position, &input) in inputs.iter().enumerate() {
            let slot = slot_of[input as usize];
            if slot != NO_INDEX && Op(shape(input as usize).op) == Op::SYM_CONST {
                mention(slot, mention_by(columns, node, inputs, position));
            }
        }
    }
    for handler in columns.0.details.iter().filter(|detail| matches!(detail, ArchivedDetail::Handler(_))) {
        unarchive::<Detail>(handler).slots_mut(|slot| mention(*slot, Mention::Other));
    }
    columns.0.header.personality.iter().for_each(|slot| mention(slot.to_native(), Mention::Other));
    let params = columns.0.header.signature.params.iter().map(|param| unarchive(&param.mode)).collect();
    Summary { params, mentions }
}

/// How `user` uses the address that is its input at `position`.
fn mention_by(columns: Columns, user: usize, inputs: &[u32], position: usize) -> Mention {
    let mut operands = inputs.iter().skip(2).map(|&input| input as usize);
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
