//! Vector operations, by their recipes.

use smallvec::SmallVec;

use super::{Selector, instruction::Input};
use crate::{
    ir::{Attr, NodeId, Op},
    x86::{
        registers::machine_mode,
        vector::{Origin, Recipe, Value, holder},
    },
};

impl Selector<'_, '_> {
    pub(super) fn vector(&mut self, node: NodeId) -> Option<NodeId> {
        let absorbs = |value| if self.graph.op(value) == Op::LOAD { self.can_fold(value) } else { self.owns(value) };
        let recipe = Recipe::of(self.graph, node, &absorbs)?;
        let (mode, mut built) = (self.graph.mode(node), vec![None; recipe.steps.len()]);
        let result = self.ingredient(&recipe, recipe.result, &mut built);
        // The size of a value says how much of its register to spill.
        let has_size = machine_mode(self.graph.mode(result)) == machine_mode(mode);
        Some(if has_size { result } else { self.create(Op::COPY, mode, &[result], Attr::NONE) })
    }

    /// The node for a value of a recipe. `built` holds those of the steps that have been taken.
    fn ingredient(&mut self, recipe: &Recipe, value: Value, built: &mut [Option<NodeId>]) -> NodeId {
        let number = match value.origin {
            Origin::Node(node) | Origin::Memory(node) => return node,
            Origin::Constant(number) => {
                let (mode, bytes) = &recipe.constants[number];
                return self.graph.constant_of_bytes(*mode, bytes);
            }
            Origin::Step(number) => number,
        };
        if let Some(node) = built[number] {
            return node;
        }
        let step = &recipe.steps[number];
        let mut inputs = SmallVec::<[Input; 4]>::new();
        for &input in &step.inputs {
            let node = self.ingredient(recipe, input, built);
            inputs.push(match input.origin {
                Origin::Memory(load) => Input::Memory(self.address(self.graph.operand(load, 0))),
                Origin::Node(_) if recipe.readers(input.origin) > 1 => Input::Register(holder(self.graph, node)),
                _ => Input::Any(node),
            });
        }
        *built[number].insert(self.encoded(step.encoding, step.variant, step.mode, &mut inputs))
    }
}
