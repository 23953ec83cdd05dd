//! A loop's body without its branches: which values they choose, and under which conditions each block runs.

use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::{
    analysis::{
        effects::{effects_backwards, is_simple_access},
        frequency::Frequencies,
    },
    ir::{GraphView, LoopHints, Mode, NodeId, Obstacle, Op},
    opt::loops::{
        evolution::Evolutions,
        shape::{Shape, Test},
        trips::Bound,
    },
};

const MAX_BLOCKS: usize = 32;
const MAX_STORES: usize = 16;
/// A block that runs on a smaller share of the trips may be left to the scalar loop.
const RARE: f32 = 0.01;

/// A value of one trip.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Node(NodeId),
    /// An index into the body's choices.
    Choice(usize),
    Truth(bool),
}

/// What a Mux or a branch chooses between.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice {
    pub mode: Mode,
    pub condition: NodeId,
    pub if_true: Scalar,
    pub if_false: Scalar,
}

impl Choice {
    /// One of the two values that the condition compares with something, as in a minimum or a maximum.
    pub fn compared_arm(self, graph: &GraphView) -> Option<NodeId> {
        let (_, pair) = graph.comparison(self.condition)?;
        [pair.left, pair.right].into_iter().find(|&it| [self.if_true, self.if_false].contains(&Scalar::Node(it)))
    }
}

/// Where an edge of the body leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Target {
    /// A position among the body's blocks.
    Block(usize),
    NextTrip,
    /// Out of the loop, but not on the trips that pass a [`Bound`].
    PastBound,
    /// To what only the scalar loop can do: another exit, or a rare block with a call.
    Elsewhere,
}

struct Block {
    node: NodeId,
    condition: Option<NodeId>,
    /// That for false comes first.
    edges: SmallVec<[(NodeId, Target); 2]>,
}

/// The blocks of an innermost loop that a vector loop can stand for.
pub struct Body<'a> {
    pub shape: Shape<'a>,
    pub evolutions: Evolutions<'a>,
    /// Each comes after those that lead to it.
    blocks: Vec<Block>,
    /// In an order in which they may run.
    pub stores: Vec<NodeId>,
    /// There is at least one.
    pub bounds: Vec<Bound>,
    choices: Vec<Choice>,
    /// What each Mux and phi has been found to choose.
    chosen: HashMap<NodeId, Scalar>,
}

impl<'a> Body<'a> {
    /// A loop's body, if its trips can be counted and it does nothing to memory but load and store.
    pub fn of(graph: &GraphView, frequencies: &Frequencies, shape: Shape<'a>) -> Result<Body<'a>, Obstacle> {
        const BRANCHES: Obstacle = Obstacle::Fact("it has too many branches or stores, or a switch");
        let all = shape.blocks();
        (all.len() <= MAX_BLOCKS && shape.latches().count() == 1).then_some(()).ok_or(BRANCHES)?;
        let (mut kept, mut stores) = (Vec::new(), Vec::new());
        for &index in all.iter().rev() {
            let block = shape.cfg.block(index);
            let effects: SmallVec<[NodeId; 4]> = effects_backwards(graph, block).take(MAX_STORES + 1).collect();
            let other = effects.iter().find(|&&it| graph.op(it) != Op::STORE || !is_simple_access(graph, it)).copied();
            let is_plain = other.is_none() && matches!(graph.op(graph.terminator(block)), Op::JMP | Op::COND);
            let goes_on = |target: &_| *target == all[0] || kept.contains(&shape.cfg.block(*target));
            if is_plain && shape.cfg.successors(index).iter().any(goes_on) {
                kept.push(block);
                stores.extend(effects);
            } else if frequencies.block(index) > RARE * frequencies.block(all[0]) {
                return Err(other.map_or(BRANCHES, Obstacle::Effect));
            }
        }
        kept.reverse();
        stores.reverse();
        (stores.len() <= MAX_STORES && kept.first() == Some(&shape.header)).then_some(()).ok_or(BRANCHES)?;

        let (mut evolutions, mut bounds) = (Evolutions::new(shape), Vec::new());
        let mut describe = |&node: &NodeId| {
            let target_of = |edge| match kept.iter().position(|&block| Some(block) == graph.target(edge)) {
                Some(0) => (edge, Target::NextTrip),
                Some(position) => (edge, Target::Block(position)),
                None => (edge, Target::Elsewhere),
            };
            let mut edges: SmallVec<[_; 2]> = graph.out_edges(node).into_iter().map(target_of).collect();
            let cond = graph.terminator(node);
            if let Some(leaving) = edges.iter().position(|&(_, target)| target == Target::Elsewhere)
                && let Some(bound) = Bound::of(graph, &mut evolutions, Test { cond, stays_if: leaving == 0 })
            {
                bounds.push(bound);
                edges[leaving].1 = Target::PastBound;
            }
            Block { node, condition: (edges.len() == 2).then(|| graph.operand(cond, 0)), edges }
        };
        let blocks = kept.iter().map(&mut describe).collect();
        bounds.first().ok_or(Obstacle::Fact("its trips cannot be counted before it starts"))?;
        Ok(Body { shape, evolutions, blocks, stores, bounds, choices: Vec::new(), chosen: HashMap::new() })
    }

    /// The bound at the bottom, if that is the only way out of the loop and of the body.
    pub fn only_exit(&self, graph: &GraphView) -> Option<&Bound> {
        let is_whole = self.blocks.len() == self.shape.blocks().len() && self.shape.exits().count() == 1;
        let bottom = self.shape.bottom_test(graph).filter(|_| is_whole)?;
        self.bounds.iter().find(|bound| bound.test.cond == bottom.cond)
    }

    /// What the source asks for.
    pub fn hints(&self, graph: &GraphView) -> LoopHints {
        self.bounds.iter().map(|bound| graph.loop_hints(bound.test.cond)).collect()
    }

    /// A constant that the number of whole trips does not exceed while all bounds hold.
    pub fn most_trips(&self) -> Option<u64> {
        self.bounds.iter().filter_map(|bound| bound.constant_passes()?.checked_add(1)).min()
    }

    /// How many conditional branches a trip passes at most.
    pub fn branches(&self) -> usize {
        self.blocks.iter().filter(|block| block.condition.is_some()).count()
    }

    /// A block's position, which orders it after those that lead to it.
    pub fn position(&self, block: NodeId) -> Option<usize> {
        self.blocks.iter().position(|known| known.node == block)
    }

    /// Whether one trip can run the blocks at both positions.
    pub fn leads_to(&self, earlier: usize, later: usize) -> bool {
        let reached = (earlier..later).fold(1u64 << earlier, |reached, position| {
            let edges = self.blocks[position].edges.iter().filter(|_| reached >> position & 1 == 1);
            edges.fold(
                reached,
                |reached, edge| if let Target::Block(next) = edge.1 { reached | 1 << next } else { reached },
            )
        });
        reached >> later & 1 == 1
    }

    pub fn choice(&self, value: Scalar) -> Option<Choice> {
        if let Scalar::Choice(index) = value { Some(self.choices[index]) } else { None }
    }

    pub fn mode(&self, graph: &GraphView, value: Scalar) -> Mode {
        match value {
            Scalar::Node(node) => graph.mode(node),
            Scalar::Choice(index) => self.choices[index].mode,
            Scalar::Truth(_) => Mode::Bool,
        }
    }

    /// A value, with a Mux or a phi of the body as the choice that it makes.
    pub fn resolve(&mut self, graph: &GraphView, value: Scalar) -> Scalar {
        let Scalar::Node(node) = value else { return value };
        if !matches!(graph.op(node), Op::MUX | Op::PHI) {
            return value;
        }
        if let Some(&chosen) = self.chosen.get(&node) {
            return chosen;
        }
        let (mode, input) = (graph.mode(node), |position| Scalar::Node(graph.input(node, position)));
        let chosen = match (graph.op(node), self.position(graph.block(node))) {
            (Op::MUX, _) if !self.shape.is_invariant(graph, node) => Some(self.choose(Choice {
                mode,
                condition: graph.input(node, 0),
                if_true: input(1),
                if_false: input(2),
            })),
            (Op::PHI, Some(join @ 1..)) => self.decide(mode, |edge, target| {
                (target == Target::Block(join)).then(|| graph.edge_position(edge).map(input))?
            }),
            _ => None,
        };
        let chosen = chosen.map_or(value, |chosen| self.resolve(graph, chosen));
        self.chosen.insert(node, chosen);
        chosen
    }

    /// The condition under which a trip runs any of some blocks.
    pub fn runs_any(&mut self, blocks: &[NodeId]) -> Scalar {
        let positions: SmallVec<[usize; 4]> = blocks.iter().filter_map(|&block| self.position(block)).collect();
        if positions.contains(&0) {
            return Scalar::Truth(true);
        }
        self.reaches(|target| matches!(target, Target::Block(position) if positions.contains(&position)))
    }

    /// The value that stands by whichever of some blocks a trip runs first.
    pub fn first_of(&mut self, mode: Mode, values: &[(usize, NodeId)]) -> Option<Scalar> {
        self.decide(mode, |_, target| {
            values.iter().find(|it| Target::Block(it.0) == target).map(|it| Scalar::Node(it.1))
        })
    }

    /// The condition under which a trip needs the scalar loop.
    pub fn departs(&mut self) -> Scalar {
        self.reaches(|target| target == Target::Elsewhere)
    }

    fn reaches(&mut self, is_goal: impl Fn(Target) -> bool) -> Scalar {
        let outcome =
            |_, target| (is_goal(target) || target == Target::NextTrip).then(|| Scalar::Truth(is_goal(target)));
        self.decide(Mode::Bool, outcome).unwrap_or(Scalar::Truth(false))
    }

    /// The decision diagram that gives the outcome of the first edge on a trip's path that has one. Paths without such
    /// an edge do not matter.
    fn decide(&mut self, mode: Mode, outcome: impl Fn(NodeId, Target) -> Option<Scalar>) -> Option<Scalar> {
        let mut values = [None; MAX_BLOCKS];
        for position in (0..self.blocks.len()).rev() {
            let block = &self.blocks[position];
            let [if_false, if_true] = [0, 1].map(|side| {
                let &(edge, target) = block.edges.get(side)?;
                outcome(edge, target).or(if let Target::Block(next) = target { values[next] } else { None })
            });
            values[position] = match (block.condition, if_true, if_false) {
                (Some(condition), Some(if_true), Some(if_false)) => {
                    Some(self.choose(Choice { mode, condition, if_true, if_false }))
                }
                _ => if_true.or(if_false),
            };
        }
        values[0]
    }

    fn choose(&mut self, choice: Choice) -> Scalar {
        if choice.if_true == choice.if_false {
            return choice.if_true;
        }
        Scalar::Choice(self.choices.iter().position(|&known| known == choice).unwrap_or_else(|| {
            self.choices.push(choice);
            self.choices.len() - 1
        }))
    }
}
