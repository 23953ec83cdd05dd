//! Decides each branch whose outcome follows from the branches that dominate it.

use bevy_ecs::system::Res;

use super::branches::{successor_within, take_successor};
use crate::ir::{
    BlockIndex, Cfg, ChangeSet, Dominators, Graph, GraphView, NodeId, NodeMap, Op, Pass, Reason, RewriteKind, State,
    system,
    values::{conditions::Condition, interval::Interval},
};

/// It looks at terminators only, so it costs next to nothing.
pub const KNOWN_BRANCHES: Pass =
    Pass::new("known-branches", "Decides branches that repeat a dominating test", || system(known_branches))
        .requires(State::CONSISTENT_DOMINANCE)
        .only_if(|graph| graph.may_contain(Op::COND))
        .woken_by(ChangeSet::CONDITIONS);

const DOMINATING_TEST: Reason = Reason::new("dominating-test", RewriteKind::ConfirmEval);

/// How many conditions on one value are tried, nearest first.
const MAX_TRIES: usize = 8;

fn known_branches(mut graph: Graph, cfg: Res<Cfg>, dominators: Res<Dominators>) {
    let mut known = Known { dominators: &dominators, latest: NodeMap::default(), entries: Vec::new() };
    let mut decided = Vec::new();
    for &index in dominators.preorder() {
        let block = cfg.block(index);
        if graph.input_count(block) == 1
            && let Some(condition) = Condition::of_edge(&graph, graph.input(block, 0))
        {
            known.learn(index, condition);
        }
        let fork = graph.terminator(block);
        decided.extend(known.successor(&graph, index, fork).map(|number| (fork, number)));
    }
    for (fork, number) in decided {
        take_successor(&mut graph, fork, number, DOMINATING_TEST);
    }
}

/// A stack of known conditions for each value. Blocks are visited in dominator-tree preorder, so an entry that no
/// longer dominates can be popped for good.
struct Known<'a> {
    dominators: &'a Dominators,
    latest: NodeMap<Option<u32>>,
    entries: Vec<Entry>,
}

#[derive(Clone, Copy)]
struct Entry {
    from: BlockIndex,
    condition: Condition,
    previous: Option<u32>,
}

impl Known<'_> {
    fn about(&mut self, value: NodeId, block: BlockIndex) -> impl Iterator<Item = Condition> {
        let entry = |index: Option<u32>| index.map(|index| self.entries[index as usize]);
        while let Some(top) = entry(self.latest[value]).filter(|top| !self.dominators.dominates(top.from, block)) {
            self.latest[value] = top.previous;
        }
        let entries = &self.entries;
        std::iter::successors(self.latest[value], move |&index| entries[index as usize].previous)
            .map(move |index| entries[index as usize].condition)
            .take(MAX_TRIES)
    }

    fn interval(&mut self, value: NodeId, block: BlockIndex) -> Option<Interval> {
        let intervals = self.about(value, block).filter_map(|condition| match condition {
            Condition::Within(_, interval) => Some(interval),
            Condition::Relates(..) => None,
        });
        intervals.reduce(Interval::narrowed)
    }

    fn learn(&mut self, from: BlockIndex, condition: Condition) {
        let value = condition.subject();
        drop(self.about(value, from));
        let previous = self.latest[value].replace(self.entries.len() as u32);
        self.entries.push(Entry { from, condition, previous });
    }

    fn successor(&mut self, graph: &GraphView, block: BlockIndex, fork: NodeId) -> Option<u32> {
        if let Some(value) = graph.unary(fork, Op::SWITCH) {
            return successor_within(graph, fork, self.interval(value, block)?);
        }
        let question = Condition::of_boolean(graph, graph.unary(fork, Op::COND)?, true);
        let direct = self.about(question.subject(), block).find_map(|condition| condition.decides(question));
        let outcome = direct.or_else(|| match question {
            Condition::Within(value, asked) => self.interval(value, block)?.decides(asked),
            Condition::Relates(_, operands) => {
                self.about(operands.right, block).find_map(|condition| condition.decides(question))
            }
        });
        outcome.map(u32::from)
    }
}
