//! Values with many parts. Inserting or extracting a member costs only the logarithm of their number, since a value is a
//! persistent tree that shares all else with the one that it came from.

use std::ops::Range;

use hashbrown::{HashMap, HashSet};

use super::{Datum, Parts, Storage, Translator};
use crate::{
    import::{
        body::{Instruction, Kind, Operand, Value},
        error::{Fault, Result},
        limits,
        types::{Type, Types, VectorForm},
    },
    ir::NodeId,
};

#[derive(Clone, Copy)]
pub struct TreeId(u32);

#[derive(Clone, Copy)]
enum Tree {
    /// In [`Trees::parts`], from this position on.
    Flat(u32),
    /// Divided as [`Members::halves`] says.
    Halves(TreeId, TreeId),
}

#[derive(Default)]
pub struct Trees {
    trees: Vec<Tree>,
    parts: Vec<NodeId>,
    /// The zero and the undefined value of each type, from which most chains start.
    blanks: HashMap<(Type, bool), TreeId>,
}

/// Some members of an aggregate in a row, or some parts of another type. No member is ever divided between two trees,
/// so the tree of one fits wherever its type does.
#[derive(Clone)]
struct Members {
    ty: Type,
    range: Range<u64>,
}

impl Members {
    fn all(types: &Types, ty: Type) -> Members {
        Members {
            ty,
            range: 0..if types.shape(ty).is_some() { types.member_count(ty) } else { types.parts(ty).into() },
        }
    }

    fn parts(&self, types: &Types) -> u32 {
        let first_part = |index| match types.shape(self.ty) {
            Some(_) => types.member(self.ty, index).map_or(types.parts(self.ty), |member| member.first_part),
            None => index as u32,
        };
        first_part(self.range.end) - first_part(self.range.start)
    }

    /// Divides two or more parts, so that each half has some.
    fn halves(mut self, types: &Types) -> (Members, Members) {
        loop {
            let Range { start, end } = self.range;
            if let Some(only) = types.member(self.ty, start).filter(|_| end - start == 1) {
                self = Members::all(types, only.ty);
                continue;
            }
            let middle = start.midpoint(end);
            let [left, right] = [start..middle, middle..end].map(|range| Members { ty: self.ty, range });
            self = match (left.parts(types), right.parts(types)) {
                (0, _) => right,
                (_, 0) => left,
                _ => return (left, right),
            };
        }
    }
}

impl Trees {
    fn add(&mut self, tree: Tree) -> TreeId {
        self.trees.push(tree);
        TreeId(self.trees.len() as u32 - 1)
    }

    pub fn flat(&mut self, parts: &[NodeId]) -> TreeId {
        let tree = self.add(Tree::Flat(self.parts.len() as u32));
        self.parts.extend_from_slice(parts);
        tree
    }

    fn halves(&mut self, tree: TreeId, left_parts: u32) -> (TreeId, TreeId) {
        match self.trees[tree.0 as usize] {
            Tree::Flat(start) => (tree, self.add(Tree::Flat(start + left_parts))),
            Tree::Halves(left, right) => (left, right),
        }
    }

    fn get(&mut self, types: &Types, tree: TreeId, members: Members, wanted: Range<u32>) -> TreeId {
        if wanted == (0..members.parts(types)) {
            return tree;
        }
        let (low, high) = members.halves(types);
        let middle = low.parts(types);
        let (left, right) = self.halves(tree, middle);
        if wanted.start < middle {
            self.get(types, left, low, wanted)
        } else {
            self.get(types, right, high, wanted.start - middle..wanted.end - middle)
        }
    }

    fn set(&mut self, types: &Types, tree: TreeId, members: Members, wanted: Range<u32>, new: TreeId) -> TreeId {
        if wanted == (0..members.parts(types)) {
            return new;
        }
        let (low, high) = members.halves(types);
        let middle = low.parts(types);
        let (mut left, mut right) = self.halves(tree, middle);
        if wanted.start < middle {
            left = self.set(types, left, low, wanted, new);
        } else {
            right = self.set(types, right, high, wanted.start - middle..wanted.end - middle, new);
        }
        self.add(Tree::Halves(left, right))
    }

    fn collect(&self, types: &Types, tree: TreeId, members: Members, parts: &mut Parts) {
        match self.trees[tree.0 as usize] {
            Tree::Flat(start) => {
                parts.extend_from_slice(&self.parts[start as usize..][..members.parts(types) as usize])
            }
            Tree::Halves(left, right) => {
                let (low, high) = members.halves(types);
                self.collect(types, left, low, parts);
                self.collect(types, right, high, parts);
            }
        }
    }
}

impl Translator<'_, '_> {
    /// Refuses a function that would spend too much on taking large values apart, before any of it is spent.
    pub(super) fn check_large_values(&self) -> Result<()> {
        let cost = |ty| Some(self.types.parts(ty)).filter(|&parts| parts > limits::FEW_PARTS).map_or(0, u64::from);
        let (mut total, mut blanks) =
            (self.header.parameters.iter().map(|it| cost(it.ty)).sum::<u64>(), HashSet::new());
        for instruction in self.flow.instructions(self.body) {
            let is_partial = self.touched_parts(instruction).is_some();
            total += if is_partial { 0 } else { cost(instruction.ty) };
            for operand in self.body.operands(instruction.operands) {
                total += match operand.value {
                    Value::Local(_) if is_partial => 0,
                    Value::Zero | Value::Undefined if is_partial && !blanks.insert(operand.ty) => 0,
                    _ => cost(operand.ty),
                };
            }
            if total > limits::LARGE_VALUE_PARTS {
                let message =
                    "this function's large aggregates and vectors have more than the limit of 2^18 parts in all";
                return Err(Fault::new(instruction.span, message));
            }
        }
        Ok(())
    }

    /// The parts of a large value that an instruction inserts or extracts, if they are known.
    fn touched_parts(&self, instruction: &Instruction) -> Option<Range<u32>> {
        let operands = self.body.operands(instruction.operands);
        let (first, count) = match instruction.kind {
            Kind::ExtractValue { first_part } => (first_part, self.types.parts(instruction.ty)),
            Kind::InsertValue { first_part } => (first_part, self.types.parts(operands[1].ty)),
            Kind::ExtractElement | Kind::InsertElement => {
                (self.known_lane(operands)? / lanes_in_part(operands[0].ty), 1)
            }
            _ => return None,
        };
        let is_tree = self.types.parts(operands[0].ty) > limits::FEW_PARTS && !self.blocks.merges_indirect_branches();
        is_tree.then_some(first..first + count)
    }

    /// An index that is out of range gives poison, so any lane will do for it.
    fn known_lane(&self, operands: &[Operand]) -> Option<u32> {
        Some((operands.last()?.unsigned()? % u64::from(operands[0].ty.lane_count()?)) as u32)
    }

    /// Translates an instruction if it touches only some parts of a large value.
    pub(super) fn touch_large_value(&mut self, instruction: &Instruction) -> bool {
        let Some(touched) = self.touched_parts(instruction) else { return false };
        let (types, operands) = (self.types, self.body.operands(instruction.operands));
        let (whole, members) = (self.tree(operands[0]), Members::all(types, operands[0].ty));
        let tree = match instruction.kind {
            Kind::ExtractValue { .. } if touched.is_empty() => self.trees.flat(&[]),
            Kind::InsertValue { .. } if touched.is_empty() => whole,
            Kind::ExtractValue { .. } => self.trees.get(types, whole, members, touched),
            Kind::InsertValue { .. } => {
                let member = self.tree(operands[1]);
                self.trees.set(types, whole, members, touched, member)
            }
            _ => {
                let part = self.trees.get(types, whole, members.clone(), touched.clone());
                let result = self.touch_lane(instruction, part);
                let result = self.trees.flat(&result.parts);
                match instruction.kind {
                    Kind::InsertElement => self.trees.set(types, whole, members, touched, result),
                    _ => result,
                }
            }
        };
        if types.parts(instruction.ty) <= limits::FEW_PARTS {
            let value = self.flatten(instruction.ty, tree);
            self.define(instruction.result, value);
        } else if let Some(result) = instruction.result {
            self.storage[result.0 as usize] = Storage::Tree(tree);
        }
        true
    }

    /// Inserts or extracts a lane as if the part that holds it were the whole vector.
    fn touch_lane(&mut self, instruction: &Instruction, part: TreeId) -> Datum {
        let operands = self.body.operands(instruction.operands);
        let (ty, lanes) = (operands[0].ty, lanes_in_part(operands[0].ty));
        let vector = self.flatten(ty.lane().map_or(ty, |lane| Type::Vector(lane, lanes as u16)), part);
        let index = self.integer(Type::I32, (self.known_lane(operands).unwrap_or(0) % lanes).into());
        if let Kind::ExtractElement = instruction.kind {
            return self.extract_element(&vector, &index);
        }
        let element = self.operand(operands[1]);
        self.insert_element(&vector, &element, &index)
    }

    fn tree(&mut self, operand: Operand) -> TreeId {
        let blank = match operand.value {
            Value::Local(local) if let Storage::Tree(tree) = self.storage[local.0 as usize] => return tree,
            Value::Zero | Value::Undefined => Some((operand.ty, operand.value == Value::Zero)),
            _ => None,
        };
        if let Some(&tree) = blank.and_then(|blank| self.trees.blanks.get(&blank)) {
            return tree;
        }
        let parts = self.operand(operand).parts;
        let tree = self.trees.flat(&parts);
        self.trees.blanks.extend(blank.map(|blank| (blank, tree)));
        tree
    }

    pub(super) fn flatten(&self, ty: Type, tree: TreeId) -> Datum {
        let mut parts = Parts::new();
        self.trees.collect(self.types, tree, Members::all(self.types, ty), &mut parts);
        parts.iter_mut().for_each(|part| *part = self.graph.resolve(*part));
        Datum { ty, parts }
    }
}

fn lanes_in_part(vector: Type) -> u32 {
    match vector {
        Type::Vector(lane, count) if let VectorForm::Native(mode, _) = VectorForm::of(lane, count) => mode.lanes(),
        _ => 1,
    }
}
