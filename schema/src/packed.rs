//! The stored form of a [`Function`], which is much smaller.
//!
//! Most nodes share their op, mode, flags and number of inputs with many others, and their attributes too, so each is
//! an index into a table of the distinct ones. Inputs, ranks and origins are differences, which are mostly small.

use hashbrown::HashTable;
use rkyv::{Archive, Deserialize, Place, Serialize, rancor::Fallible};

use crate::{Assignments, Attribute, Detail, Extension, Function, Header, NO_INDEX, Origin, table::Table, unarchive};

/// The columns of the table of nodes.
const SHAPE: usize = 0;
const ATTRIBUTE: usize = 1;
const BLOCK: usize = 2;
const RANK: usize = 3;
const ORIGIN: usize = 4;
const REGISTER: usize = 5;

/// The columns of the table of shapes.
const OP: usize = 0;
const INPUT_COUNT: usize = 3;

/// See [`Function`] for the fields. A column of indices that may be absent holds each plus one, and 0 for none.
#[derive(Archive, Serialize)]
#[rkyv(archived = ArchivedFunction)]
pub struct PackedFunction {
    nodes: Table<6>,
    /// The op, mode, flags and number of inputs.
    shapes: Table<4>,
    /// The low and the high half of `bits`, `extra`, `symbol` and `detail`.
    attributes: Table<5>,
    /// Each as its distance from the node that has it.
    inputs: Table<1>,
    origins: Table<4>,
    pub assignments: Option<Box<Assignments>>,
    pub details: Vec<Detail>,
    pub header: Header,
    pub constraints: u16,
    pub scheduled: bool,
    pub symbol_slots: u32,
    pub scope_slots: u32,
    pub op_names: Vec<(u16, String)>,
    pub extensions: Vec<Extension>,
}

/// Maps 0, -1, 1, -2 and so on to 0, 1, 2, 3, so that a small difference of either sign is a small number.
fn zigzag(difference: u32) -> u32 {
    difference << 1 ^ (difference.cast_signed() >> 31).cast_unsigned()
}

fn unzigzag(number: u32) -> u32 {
    number >> 1 ^ (number & 1).wrapping_neg()
}

/// Each value as its distance from the one before plus `step`.
fn to_differences(values: &[u32], step: u32) -> Vec<u32> {
    let mut differences = Vec::with_capacity(values.len());
    differences.extend(values.first().map(|&first| zigzag(first)));
    differences.extend(values.windows(2).map(|pair| zigzag(pair[1].wrapping_sub(pair[0]).wrapping_sub(step))));
    differences
}

fn from_differences(mut values: Vec<u32>, step: u32) -> Vec<u32> {
    let mut expected = 0_u32;
    for value in &mut values {
        *value = expected.wrapping_add(unzigzag(*value));
        expected = value.wrapping_add(step);
    }
    values
}

/// Numbers distinct rows in the order in which they come.
struct Distinct<const N: usize> {
    numbers: HashTable<u32>,
    rows: Vec<[u32; N]>,
}

impl<const N: usize> Distinct<N> {
    fn new(nodes: usize) -> Self {
        let expected = nodes.min(48 + nodes / 8);
        Distinct { numbers: HashTable::with_capacity(expected), rows: Vec::with_capacity(expected) }
    }

    #[inline(always)]
    fn hash(row: &[u32; N]) -> u64 {
        let mixed = row.iter().fold(0u64, |hash, &word| hash.rotate_left(13) ^ u64::from(word));
        let product = mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        product ^ product >> 32
    }

    #[inline(always)]
    fn number(&mut self, row: [u32; N]) -> u32 {
        let (Distinct { numbers, rows }, hash) = (self, Self::hash(&row));
        numbers.find(hash, |&number| rows[number as usize] == row).copied().unwrap_or_else(|| {
            rows.push(row);
            *numbers.insert_unique(hash, rows.len() as u32 - 1, |&number| Self::hash(&rows[number as usize])).get()
        })
    }
}

impl PackedFunction {
    /// A function whose columns do not fit each other gives some other function, and no panic.
    fn new(function: &Function) -> PackedFunction {
        let count = function.ops.len();
        let (mut distinct_shapes, mut shapes) = (Distinct::new(count), Vec::with_capacity(count));
        let mut inputs = vec![0; function.inputs.len()];
        let mut start = 0;
        let kinds = function.ops.iter().zip(&function.modes).zip(&function.flags);
        for (node, (((&op, &mode), &flags), &end)) in kinds.zip(&function.input_ends).enumerate() {
            let own = function.inputs.get(start..end as usize).unwrap_or_default();
            for (distance, &input) in inputs[start..].iter_mut().zip(own) {
                *distance = zigzag((node as u32).wrapping_sub(input));
            }
            start += own.len();
            shapes.push(distinct_shapes.number([op.into(), mode.into(), flags.into(), own.len() as u32]));
        }
        inputs.truncate(start);

        let mut distinct_attributes = Distinct::new(function.attribute_table.len());
        let attributes = Vec::from_iter(function.attributes.iter().map(|&index| {
            let Some(&Attribute { bits, extra, symbol, detail }) = function.attribute_table.get(index as usize) else {
                return 0;
            };
            let row = [bits as u32, (bits >> 32) as u32, extra, symbol.wrapping_add(1), detail.wrapping_add(1)];
            distinct_attributes.number(row) + 1
        }));
        let (ranks, origins) = (to_differences(&function.ranks, 1), to_differences(&function.origins, 0));
        let registers = Vec::from_iter(function.registers.iter().map(|register| register.wrapping_add(1).into()));
        let origin =
            |it: &Origin| [it.scope, zigzag(it.line.cast_unsigned()), it.column, it.inlined_at.wrapping_add(1)];
        PackedFunction {
            nodes: Table::new([&shapes, &attributes, &function.blocks, &ranks, &origins, &registers]),
            shapes: Table::of_rows(&distinct_shapes.rows),
            attributes: Table::of_rows(&distinct_attributes.rows),
            inputs: Table::new([&inputs]),
            origins: Table::of_rows(&Vec::from_iter(function.origin_table.iter().map(origin))),
            assignments: function.assignments.clone(),
            details: function.details.clone(),
            header: function.header.clone(),
            constraints: function.constraints,
            scheduled: function.scheduled,
            symbol_slots: function.symbol_slots,
            scope_slots: function.scope_slots,
            op_names: function.op_names.clone(),
            extensions: function.extensions.clone(),
        }
    }
}

impl ArchivedFunction {
    /// How many nodes there are, blocks included.
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// The number of each node's op.
    pub fn ops(&self) -> impl Iterator<Item = u16> + use<> {
        let ops = self.shapes.column(OP);
        self.nodes.column(SHAPE).into_iter().map(move |shape| ops.get(shape as usize).map_or(0, |&op| op as u16))
    }

    /// Whether the tables fit each other, so that decoding them gives columns that do.
    pub fn is_consistent(&self) -> bool {
        let (shapes, input_counts) = (self.nodes.column(SHAPE), self.shapes.column(INPUT_COUNT));
        let edges: Option<u64> =
            shapes.iter().map(|&shape| input_counts.get(shape as usize).copied().map(u64::from)).sum();
        edges == Some(self.inputs.len() as u64)
            && self.nodes.column(ATTRIBUTE).iter().all(|&number| number as usize <= self.attributes.len())
    }

    fn registers(&self) -> Vec<u8> {
        let stored = if self.nodes.is_all_zeros(REGISTER) { Vec::new() } else { self.nodes.column(REGISTER) };
        stored.into_iter().map(|register| (register as u8).wrapping_sub(1)).collect()
    }

    /// As [`Function::inputs`], given how many each node has.
    fn inputs(&self, counts: impl Iterator<Item = u32>) -> Vec<u32> {
        let mut inputs = self.inputs.column(0);
        let mut rest = inputs.iter_mut();
        for (node, count) in (0_u32..).zip(counts) {
            rest.by_ref().take(count as usize).for_each(|input| *input = node.wrapping_sub(unzigzag(*input)));
        }
        inputs
    }
}

fn origin([scope, line, column, inlined_at]: [u32; 4]) -> Origin {
    Origin { scope, line: unzigzag(line).cast_signed(), column, inlined_at: inlined_at.wrapping_sub(1) }
}

#[inline]
fn attribute([low, high, extra, symbol, detail]: [u32; 5]) -> Attribute {
    let bits = u64::from(high) << 32 | u64::from(low);
    Attribute { bits, extra, symbol: symbol.wrapping_sub(1), detail: detail.wrapping_sub(1) }
}

impl Archive for Function {
    type Archived = ArchivedFunction;
    type Resolver = (PackedFunction, PackedFunctionResolver);

    fn resolve(&self, (packed, resolver): Self::Resolver, out: Place<ArchivedFunction>) {
        packed.resolve(resolver, out);
    }
}

impl<S: Fallible + ?Sized> Serialize<S> for Function
where
    PackedFunction: Serialize<S, Resolver = PackedFunctionResolver>,
{
    fn serialize(&self, serializer: &mut S) -> Result<Self::Resolver, S::Error> {
        let packed = PackedFunction::new(self);
        packed.serialize(serializer).map(|resolver| (packed, resolver))
    }
}

impl<D: Fallible + ?Sized> Deserialize<Function, D> for ArchivedFunction {
    fn deserialize(&self, _: &mut D) -> Result<Function, D::Error> {
        let (distinct_shapes, distinct_attributes) = (self.shapes.rows(), self.attributes.rows());
        let shape = |index: u32| distinct_shapes.get(index as usize).copied().unwrap_or_default();
        let shapes = Vec::from_iter(self.nodes.column(SHAPE).into_iter().map(shape));
        let (mut attribute_table, mut end) = (Vec::new(), 0_u32);
        let mut add = |&row| {
            attribute_table.push(attribute(row));
            attribute_table.len() as u32 - 1
        };
        let attributes = self.nodes.column(ATTRIBUTE).into_iter();
        let has_origins = self.origins.len() > 0;
        Ok(Function {
            ops: shapes.iter().map(|&[op, ..]| op as u16).collect(),
            modes: shapes.iter().map(|&[_, mode, ..]| mode as u8).collect(),
            flags: shapes.iter().map(|&[_, _, flags, _]| flags as u16).collect(),
            blocks: self.nodes.column(BLOCK),
            ranks: from_differences(self.nodes.column(RANK), 1),
            input_ends: Vec::from_iter(shapes.iter().map(|shape| {
                end = end.saturating_add(shape[INPUT_COUNT]);
                end
            })),
            attributes: attributes
                .map(|it| distinct_attributes.get(it.wrapping_sub(1) as usize).map_or(NO_INDEX, &mut add))
                .collect(),
            origins: if has_origins { from_differences(self.nodes.column(ORIGIN), 0) } else { Vec::new() },
            registers: self.registers(),
            inputs: self.inputs(shapes.iter().map(|shape| shape[INPUT_COUNT])),
            attribute_table,
            assignments: unarchive(&self.assignments),
            details: unarchive(&self.details),
            origin_table: self.origins.rows().into_iter().map(origin).collect(),
            header: unarchive(&self.header),
            constraints: self.constraints.into(),
            scheduled: self.scheduled,
            symbol_slots: self.symbol_slots.into(),
            scope_slots: self.scope_slots.into(),
            op_names: unarchive(&self.op_names),
            extensions: unarchive(&self.extensions),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Snapshot;

    /// Its numbers need up to this many bits.
    fn function(nodes: u32, bits: u32) -> Function {
        let number = |seed: u32| seed.wrapping_mul(0x9e37_79b9).rotate_left(seed % 7) >> (32 - bits);
        let column = |salt: u32| Vec::from_iter((0..nodes).map(|node| number(node + salt)));
        let attribute = |node| {
            let bits = u64::from(number(node / 4)) << (node % 33);
            Attribute { bits, extra: number(node), symbol: number(node + 1), detail: NO_INDEX }
        };
        let origin = Origin { scope: number(1), line: -3, column: number(2), inlined_at: NO_INDEX };
        Function {
            ops: column(1).into_iter().map(|it| it as u16).collect(),
            modes: column(2).into_iter().map(|it| it as u8).collect(),
            flags: column(3).into_iter().map(|it| it as u16).collect(),
            blocks: column(4),
            ranks: column(5),
            input_ends: (0..nodes).map(|node| node / 3 * 5).collect(),
            attributes: (0..nodes).map(|node| if node % 2 == 0 { node / 2 } else { NO_INDEX }).collect(),
            origins: (0..nodes).map(|node| if node % 3 == 0 { 0 } else { NO_INDEX }).collect(),
            registers: (0..nodes).map(|node| node as u8).collect(),
            inputs: (0..(nodes - 1) / 3 * 5).map(number).collect(),
            attribute_table: (0..nodes.div_ceil(2)).map(attribute).collect(),
            origin_table: vec![origin],
            ..Function::default()
        }
    }

    #[test]
    fn numbers_of_every_width_come_back() {
        for (nodes, bits) in [(1, 1), (16, 8), (17, 9), (300, 16), (1000, 17), (1000, 32)] {
            let function = function(nodes, bits);
            let snapshot = Snapshot::<Function>::from_bytes(Snapshot::new(&function).bytes().clone()).unwrap();
            assert_eq!(snapshot.to_record(), function);
            let view = snapshot.view();
            assert!(view.is_consistent());
            assert!(view.ops().eq(function.ops));
        }
    }
}
