//! The stored form of a [`Function`], which is much smaller and is read in place.
//!
//! Most nodes share their op, mode, flags and number of inputs with many others, and their attributes too, so each is
//! an index into a table of the distinct ones. Inputs, ranks and origins are differences, which are mostly small.

use hashbrown::HashMap;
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
const MODE: usize = 1;
const INPUT_COUNT: usize = 3;

/// For every so many nodes, the place of their first input is stored. That of the others is counted from there.
const NODES_PER_START: usize = 8;

/// What many nodes have in common.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shape {
    pub op: u16,
    pub mode: u8,
    pub flags: u16,
    pub input_count: u32,
}

/// See [`Function`] for the fields. A column of indices that may be absent holds each plus one, and 0 for none.
#[derive(Archive, Serialize)]
#[rkyv(archived = ArchivedFunction)]
pub struct PackedFunction {
    nodes: Table<6>,
    shapes: Table<4>,
    /// The low and the high half of `bits`, `extra`, `symbol` and `detail`.
    attributes: Table<5>,
    /// Each as its distance from the node that has it.
    inputs: Table<1>,
    input_starts: Table<1>,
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
struct Distinct<K, const N: usize> {
    numbers: HashMap<K, u32>,
    rows: Vec<[u32; N]>,
}

impl<K: Eq + std::hash::Hash, const N: usize> Distinct<K, N> {
    fn new(nodes: usize) -> Self {
        let expected = nodes.min(32 + nodes / 16);
        Distinct { numbers: HashMap::with_capacity(expected), rows: Vec::with_capacity(expected) }
    }

    /// The key stands for the row, and is quicker to hash.
    #[inline]
    fn number(&mut self, key: K, row: [u32; N]) -> u32 {
        *self.numbers.entry(key).or_insert_with(|| {
            self.rows.push(row);
            self.rows.len() as u32 - 1
        })
    }
}

impl PackedFunction {
    /// A function whose columns do not fit each other gives some other function, and no panic.
    fn new(function: &Function) -> PackedFunction {
        let count = function.ops.len();
        let (mut distinct_shapes, mut shapes) = (Distinct::new(count), Vec::with_capacity(count));
        let (mut inputs, mut input_starts) = (Vec::with_capacity(function.inputs.len()), Vec::new());
        let kinds = function.ops.iter().zip(&function.modes).zip(&function.flags);
        for (node, (((&op, &mode), &flags), &end)) in kinds.zip(&function.input_ends).enumerate() {
            if node % NODES_PER_START == 0 {
                input_starts.push(inputs.len() as u32);
            }
            let own = function.inputs.get(inputs.len()..end as usize).unwrap_or_default();
            inputs.extend(own.iter().map(|&input| zigzag((node as u32).wrapping_sub(input))));
            let key = (u64::from(op) << 32 | u64::from(flags) << 8 | u64::from(mode), own.len() as u32);
            shapes.push(distinct_shapes.number(key, [op.into(), mode.into(), flags.into(), own.len() as u32]));
        }

        let mut distinct_attributes = Distinct::new(function.attribute_table.len());
        let attributes = Vec::from_iter(function.attributes.iter().map(|&index| {
            let Some(&Attribute { bits, extra, symbol, detail }) = function.attribute_table.get(index as usize) else {
                return 0;
            };
            let row = [bits as u32, (bits >> 32) as u32, extra, symbol.wrapping_add(1), detail.wrapping_add(1)];
            distinct_attributes.number((bits, u64::from(symbol) << 32 | u64::from(detail), extra), row) + 1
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
            input_starts: Table::new([&input_starts]),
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

/// Reading one node.
impl ArchivedFunction {
    /// How many nodes there are, blocks included.
    #[inline]
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// How many inputs all nodes have together.
    pub fn edge_count(&self) -> usize {
        self.inputs.len()
    }

    #[inline]
    fn of_shape(&self, column: usize, node: usize) -> u32 {
        self.shapes.get(column, self.nodes.get(SHAPE, node) as usize)
    }

    /// The number of a node's op.
    #[inline]
    pub fn op(&self, node: usize) -> u16 {
        self.of_shape(OP, node) as u16
    }

    /// The number of a node's mode.
    #[inline]
    pub fn mode(&self, node: usize) -> u8 {
        self.of_shape(MODE, node) as u8
    }

    /// A node's block.
    #[inline]
    pub fn block(&self, node: usize) -> u32 {
        self.nodes.get(BLOCK, node)
    }

    /// A node's attributes, if it has any.
    #[inline]
    pub fn attribute(&self, node: usize) -> Option<Attribute> {
        self.nodes.get(ATTRIBUTE, node).checked_sub(1).map(|row| attribute(self.attributes.row(row as usize)))
    }

    /// A node's inputs, in order.
    #[inline]
    pub fn inputs(&self, node: usize) -> impl ExactSizeIterator<Item = u32> + use<'_> {
        self.edges(node).map(move |edge| self.source(node, edge))
    }

    /// One of a node's inputs.
    #[inline]
    pub fn input(&self, node: usize, position: usize) -> Option<u32> {
        self.edges(node).nth(position).map(|edge| self.source(node, edge))
    }

    #[inline]
    fn edges(&self, node: usize) -> std::ops::Range<usize> {
        let (shape, input_count) = (self.nodes.reader(SHAPE), self.shapes.reader(INPUT_COUNT));
        let count = |node| input_count(shape(node) as usize) as usize;
        let earlier: usize = (node - node % NODES_PER_START..node).map(count).sum();
        let start = self.input_starts.get(0, node / NODES_PER_START) as usize + earlier;
        start..start + count(node)
    }

    #[inline]
    fn source(&self, node: usize, edge: usize) -> u32 {
        (node as u32).wrapping_sub(unzigzag(self.inputs.get(0, edge)))
    }
}

/// Reading whole columns.
impl ArchivedFunction {
    /// The distinct shapes.
    pub fn shapes(&self) -> impl ExactSizeIterator<Item = Shape> + use<'_> {
        self.shapes.rows().map(|[op, mode, flags, input_count]| Shape {
            op: op as u16,
            mode: mode as u8,
            flags: flags as u16,
            input_count,
        })
    }

    /// For each node, its place among the [shapes](Self::shapes).
    pub fn shape_indices(&self) -> Vec<u32> {
        self.nodes.column(SHAPE)
    }

    /// The number of each node's op.
    pub fn ops(&self) -> impl Iterator<Item = u16> + use<'_> {
        (0..self.node_count()).map(|node| self.op(node))
    }

    /// The distinct attributes.
    pub fn attributes(&self) -> impl ExactSizeIterator<Item = Attribute> + use<'_> {
        self.attributes.rows().map(attribute)
    }

    /// For each node, its place among the [attributes](Self::attributes) plus one, or 0 if it has none.
    pub fn attribute_numbers(&self) -> Vec<u32> {
        self.nodes.column(ATTRIBUTE)
    }

    /// As [`Function::blocks`].
    pub fn blocks(&self) -> Vec<u32> {
        self.nodes.column(BLOCK)
    }

    /// As [`Function::ranks`].
    pub fn ranks(&self) -> Vec<u32> {
        from_differences(self.nodes.column(RANK), 1)
    }

    /// As [`Function::origins`].
    pub fn origins(&self) -> Vec<u32> {
        if self.origins.len() == 0 { Vec::new() } else { from_differences(self.nodes.column(ORIGIN), 0) }
    }

    /// As [`Function::origin_table`].
    pub fn origin_table(&self) -> impl ExactSizeIterator<Item = Origin> + use<'_> {
        self.origins.rows().map(|[scope, line, column, inlined_at]| Origin {
            scope,
            line: unzigzag(line).cast_signed(),
            column,
            inlined_at: inlined_at.wrapping_sub(1),
        })
    }

    /// As [`Function::registers`].
    pub fn registers(&self) -> Vec<u8> {
        let stored = if self.nodes.is_all_zeros(REGISTER) { Vec::new() } else { self.nodes.column(REGISTER) };
        stored.into_iter().map(|register| (register as u8).wrapping_sub(1)).collect()
    }

    /// As [`Function::inputs`], given how many each node has.
    pub fn all_inputs(&self, counts: impl Iterator<Item = u32>) -> Vec<u32> {
        let mut inputs = self.inputs.column(0);
        let mut rest = inputs.iter_mut();
        for (node, count) in (0_u32..).zip(counts) {
            rest.by_ref().take(count as usize).for_each(|input| *input = node.wrapping_sub(unzigzag(*input)));
        }
        inputs
    }

    /// Whether the tables fit each other, so that reading one node agrees with reading the columns.
    pub fn is_consistent(&self) -> bool {
        let (shapes, starts, mut edges) = (self.shape_indices(), self.input_starts.column(0), 0_u64);
        let mut is_next_start = |(nodes, &start): (&[u32], &u32)| {
            let is_next = edges == u64::from(start);
            edges += nodes.iter().map(|&shape| u64::from(self.shapes.get(INPUT_COUNT, shape as usize))).sum::<u64>();
            is_next
        };
        shapes.iter().all(|&shape| (shape as usize) < self.shapes.len())
            && self.attribute_numbers().iter().all(|&number| number as usize <= self.attributes.len())
            && starts.len() == shapes.len().div_ceil(NODES_PER_START)
            && shapes.chunks(NODES_PER_START).zip(&starts).all(&mut is_next_start)
            && edges == self.edge_count() as u64
    }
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
        let distinct = Vec::from_iter(self.shapes());
        let shape = |index: u32| distinct.get(index as usize).copied().unwrap_or_default();
        let shapes = Vec::from_iter(self.shape_indices().into_iter().map(shape));
        let (mut attribute_table, mut end) = (Vec::new(), 0_u32);
        let mut add = |attribute| {
            attribute_table.push(attribute);
            attribute_table.len() as u32 - 1
        };
        Ok(Function {
            ops: shapes.iter().map(|shape| shape.op).collect(),
            modes: shapes.iter().map(|shape| shape.mode).collect(),
            flags: shapes.iter().map(|shape| shape.flags).collect(),
            blocks: self.blocks(),
            ranks: self.ranks(),
            input_ends: Vec::from_iter(shapes.iter().map(|shape| {
                end = end.saturating_add(shape.input_count);
                end
            })),
            attributes: (0..shapes.len()).map(|node| self.attribute(node).map_or(NO_INDEX, &mut add)).collect(),
            origins: self.origins(),
            registers: self.registers(),
            inputs: self.all_inputs(shapes.iter().map(|shape| shape.input_count)),
            attribute_table,
            assignments: unarchive(&self.assignments),
            details: unarchive(&self.details),
            origin_table: self.origin_table().collect(),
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
            assert!((0..view.node_count()).flat_map(|node| view.inputs(node)).eq(function.inputs));
        }
    }
}
