//! Control flow. Forks and counted loops nest; gotos go anywhere, also into loops, and go back only while fuel lasts.

use firn_schema::{Case, Definition, Linkage};

use super::{builder::Builder, expression::INTEGERS};
use crate::ir::{Access, Attr, Conversion, Detail, Mode, NewNode, NodeFlags, NodeId, Op, Relation, Variable};

const DEEPEST_NESTING: usize = 5;
/// A loop is not opened where that would make a statement run more often than this.
const MOST_REPETITIONS: u64 = 400;

/// The constructs that are open.
#[derive(Default)]
pub struct Flow {
    open: Vec<Construct>,
    /// The edges of the gotos that wait for a label.
    gotos: Vec<NodeId>,
    /// Each with the loops around it.
    labels: Vec<(NodeId, Vec<Loop>)>,
    /// How many more times a goto may go back.
    pub fuel: Option<Variable>,
    has_computed_goto: bool,
}

enum Construct {
    /// The edges of the arms to come, and the block where all end.
    Fork(Vec<NodeId>, NodeId),
    Loop(Loop),
}

/// While its body runs, the counter is between 0 and 20 unless it wraps.
#[derive(Clone, Copy)]
struct Loop {
    counter: Variable,
    limit: Variable,
    step: i64,
    goes_on: Relation,
    wraps: bool,
    tests_first: bool,
    trips: u64,
    head: NodeId,
    latch: NodeId,
    exit: NodeId,
}

impl Flow {
    fn loops(&self) -> impl Iterator<Item = Loop> {
        self.open.iter().filter_map(|construct| if let Construct::Loop(open) = construct { Some(*open) } else { None })
    }

    /// How often a statement here may run in one call, gotos aside.
    pub fn repetitions(&self) -> u64 {
        self.loops().map(|open| open.trips).product()
    }

    pub fn may_nest(&self) -> bool {
        self.open.len() < DEEPEST_NESTING
    }
}

impl Builder<'_, '_> {
    /// The counter of an open loop.
    pub fn counter(&mut self, as_index: bool) -> Option<NodeId> {
        let open = self.choices.pick_any(self.flow.loops().filter(|open| !(as_index && open.wraps)))?;
        Some(self.read(open.counter))
    }

    /// Goes on behind the first edge. The others follow as constructs are closed.
    pub fn fork(&mut self, mut edges: Vec<NodeId>) {
        edges.reverse();
        let (first, join) = (edges.split_off(edges.len() - 1), self.open_block());
        self.flow.open.push(Construct::Fork(edges, join));
        self.follow(&first);
    }

    fn edges(&mut self, fork: NodeId, count: usize) -> Vec<NodeId> {
        (0..count as u32).map(|number| self.graph.new_proj(fork, number, Mode::Control)).collect()
    }

    pub fn open_if(&mut self) {
        let condition = self.expression(Mode::Bool, 2);
        let shared = self.recent.clone();
        let (if_true, if_false) = self.branch(condition);
        self.fork(vec![if_true, if_false]);
        self.recent = shared;
    }

    /// A small choice of values, such as Mux nodes can make.
    pub fn diamond(&mut self) {
        self.open_if();
        self.assign();
        self.close(false);
        self.assign();
        self.close(true);
    }

    pub fn open_switch(&mut self) {
        let (mode, arms) = (self.choices.pick(&INTEGERS[..4]), 2 + self.choices.below(6));
        let first = self.choices.pick(&[0, 0, 1, 100, mode.mask() as u64 / 2 - 8, mode.mask() as u64 - 15]);
        let (mut cases, mut next, widest_gap) = (Vec::new(), Some(first), self.choices.pick(&[1, 1, 3, 1000]));
        while let Some(low) = next.filter(|&low| u128::from(low) <= mode.mask() && cases.len() < 2 * arms) {
            let high = low.saturating_add(self.choices.pick(&[0, 0, 0, 2])).min(mode.mask() as u64);
            cases.push(Case { low, high, successor: self.choices.below(arms) as u32, chance: 0 });
            next = high.checked_add(1 + self.choices.below(widest_gap) as u64);
        }
        let mut selector = self.expression(mode, 2);
        if !self.choices.one_in(4) {
            selector = self.graph.combine_with(Op::AND, selector, 15);
            selector = self.graph.combine_with(Op::ADD, selector, first.into());
        }
        let successors = |number: &u32| *number == 0 || cases.iter().any(|case| case.successor == *number);
        let numbers: Vec<u32> = (0..arms as u32).filter(successors).collect();
        let attr = Attr::detail(self.graph.intern(Detail::Cases(cases)));
        let switch = self.with_memory(Op::SWITCH, Mode::Tuple, &[selector], attr);
        let edges = numbers.into_iter().map(|number| self.graph.new_proj(switch, number, Mode::Control)).collect();
        self.fork(edges);
    }

    pub fn open_computed_goto(&mut self) {
        if std::mem::replace(&mut self.flow.has_computed_goto, true) {
            return;
        }
        let (function, count) = (self.own.symbol, 2 + self.choices.below(3));
        let mut target = None;
        for number in 0..count as u32 {
            let name = format!("label{}.{number}", function.0);
            let label = self.program.declare(name, Linkage::Private, Definition::Label { function, number });
            let (label, condition) = (self.address_of(label), self.expression(Mode::Bool, 1));
            target = Some(target.map_or(label, |other| self.graph.mux(condition, label, other)));
        }
        let jump = self.with_memory(Op::IJMP, Mode::Tuple, target.as_slice(), Attr::NONE);
        let edges = self.edges(jump, count);
        self.fork(edges);
    }

    /// A fragile node other than a call, with its exception edge.
    pub fn open_check(&mut self) {
        let (mode, word) = (self.choices.pick(&INTEGERS), Access::aligned(8));
        let op = self.choices.pick(&[Op::DIV, Op::UREM, Op::BOUND, Op::LOAD, Op::STORE, Op::COPY_B, Op::INST_OF]);
        let (a, b, pointer) = (self.expression(mode, 1), self.expression(mode, 1), self.pointer_or_null());
        let fragile = match op {
            Op::LOAD => self.with_memory(op, mode, &[pointer], word),
            Op::STORE => self.effect(op, &[pointer, a], word),
            Op::COPY_B => {
                let source = self.global("fixed", 0);
                self.effect(op, &[pointer, source], word.with_bits(24))
            }
            Op::BOUND => {
                let lower = self.graph.integer(mode, self.choices.pick(&[0, -5]));
                self.with_memory(op, mode, &[a, lower, b], Attr::NONE)
            }
            Op::INST_OF => {
                let (index, class) =
                    (self.graph.resize(Conversion::ZeroExtend, a, Mode::I64), self.choices.pick(&["base", "derived"]));
                let (distance, objects) = (self.graph.combine_with(Op::AND, index, 24), self.global("objects", 0));
                let operands = [self.graph.combine(Op::OFFSET, objects, distance), self.global(class, 0)];
                self.graph.build(NewNode::new(op, Mode::Ptr, &operands))
            }
            _ => self.with_memory(op, mode, &[a, b], Attr::NONE),
        };
        let fork = self.with_memory(Op::TRY, Mode::Tuple, &[fragile], Attr::NONE);
        let edges = self.edges(fork, 2);
        self.fork(edges);
        self.observe(if self.graph.mode(fragile) == mode { fragile } else { b });
    }

    pub fn open_loop(&mut self) {
        let (mode, most) = (
            self.choices.pick(&[Mode::I32, Mode::I32, Mode::I64, Mode::I64, Mode::I8, Mode::I16]),
            self.choices.pick(&[1, 3, 3, 7, 15]),
        );
        if self.flow.repetitions() * (most + 1) > MOST_REPETITIONS {
            return;
        }
        let far =
            if self.choices.one_in(2) { self.graph.constant(mode, most.into()) } else { self.expression(mode, 1) };
        let (far, near) = (self.graph.combine_with(Op::AND, far, most.into()), self.choices.below(3) as i64);
        let (stride, tests_first) = (self.choices.pick(&[1, 1, 1, 2, 3]), self.choices.one_in(2));
        let upwards = self.choices.pick(&[
            Relation::LESS,
            Relation::LESS,
            Relation::BELOW,
            Relation::LESS_EQUAL,
            Relation::BELOW_EQUAL,
        ]);
        let (start, limit, step, goes_on) = match self.choices.below(10) {
            0 => (self.graph.integer(mode, -2), far, 1, Relation::NOT_EQUAL),
            1 | 2 => (self.graph.integer(mode, 0), self.graph.combine_with(Op::ADD, far, 1), 1, Relation::NOT_EQUAL),
            3 | 4 => (
                far,
                self.graph.integer(mode, near),
                -stride,
                self.choices.pick(&[Relation::GREATER, Relation::GREATER_EQUAL]),
            ),
            _ => (self.graph.integer(mode, near), far, stride, upwards),
        };
        let (counter, limit, wraps) =
            (self.private_variable(start), self.private_variable(limit), self.graph.signed_constant(start) == Some(-2));
        let [head, latch, exit] = [(); 3].map(|()| self.open_block());
        let open = Loop { counter, limit, step, goes_on, wraps, tests_first, trips: most + 1, head, latch, exit };
        self.jump_to(head);
        self.continue_in(head);
        if tests_first {
            let stays = self.test(open);
            self.follow(&[stays]);
        }
        self.flow.open.push(Construct::Loop(open));
    }

    /// Leaves a loop if its counter has reached the limit, and returns the other edge.
    fn test(&mut self, open: Loop) -> NodeId {
        let (counter, limit) = (self.read(open.counter), self.read(open.limit));
        let goes_on = self.graph.compare(open.goes_on, counter, limit);
        let (stays, leaves) = self.branch(goes_on);
        self.graph.push_input(open.exit, leaves);
        stays
    }

    fn close_loop(&mut self, open: Loop) {
        self.jump_to(open.latch);
        self.seal_and_continue(open.latch);
        let counter = self.read(open.counter);
        let operands = [counter, self.graph.integer(self.graph.mode(counter), open.step)];
        let mut flags = self.choices.pick(&[NodeFlags::empty(), NodeFlags::NO_SIGNED_WRAP, NodeFlags::NO_SIGNED_WRAP]);
        flags.set(NodeFlags::NO_UNSIGNED_WRAP, open.step > 0 && !open.wraps && self.choices.one_in(3));
        let next = self.graph.build(NewNode::new(Op::ADD, self.graph.mode(counter), &operands).flags(flags));
        self.write(open.counter, next);
        if open.tests_first {
            self.jump_to(open.head);
        } else {
            let again = self.test(open);
            self.graph.push_input(open.head, again);
        }
        self.ssa.seal(self.graph, open.head);
        self.seal_and_continue(open.exit);
        if self.choices.one_in(2) {
            let last = self.read(open.counter);
            self.keep(last);
        }
    }

    /// Ends the innermost loop or arm, or with `whole` all of the innermost fork.
    pub fn close(&mut self, whole: bool) {
        match self.flow.open.pop() {
            None => {}
            Some(Construct::Loop(open)) => self.close_loop(open),
            Some(Construct::Fork(mut edges, join)) if !whole && !edges.is_empty() => {
                let mut next = edges.split_off(edges.len() - 1);
                if !edges.is_empty() && self.choices.one_in(4) {
                    next.push(self.with_memory(Op::JMP, Mode::Control, &[], Attr::NONE));
                } else {
                    self.jump_to(join);
                }
                self.flow.open.push(Construct::Fork(edges, join));
                self.follow(&next);
            }
            Some(Construct::Fork(edges, join)) => {
                self.jump_to(join);
                edges.into_iter().for_each(|edge| self.graph.push_input(join, edge));
                self.seal_and_continue(join);
            }
        }
    }

    pub fn close_all(&mut self) {
        while !self.flow.open.is_empty() {
            self.close(true);
        }
        if !self.flow.gotos.is_empty() {
            self.label();
        }
        std::mem::take(&mut self.flow.labels).into_iter().for_each(|(label, _)| self.ssa.seal(self.graph, label));
    }

    pub fn break_or_continue(&mut self) {
        let Some(open) = self.choices.pick_any(self.flow.loops()) else { return };
        let condition = self.expression(Mode::Bool, 2);
        let (leaves, stays) = self.branch(condition);
        self.graph.push_input(self.choices.pick(&[open.exit, open.latch]), leaves);
        self.follow(&[stays]);
    }

    pub fn goto_ahead(&mut self) {
        let condition = self.expression(Mode::Bool, 2);
        let (leaves, stays) = self.branch(condition);
        self.flow.gotos.push(leaves);
        self.follow(&[stays]);
    }

    pub fn goto_back(&mut self) {
        let (Some(fuel), Some(index)) = (self.flow.fuel, self.choices.pick_any(0..self.flow.labels.len())) else {
            return;
        };
        let ((label, loops), left, zero) =
            (self.flow.labels[index].clone(), self.read(fuel), self.graph.integer(Mode::I32, 0));
        let (has_fuel, wish) = (self.graph.compare(Relation::GREATER, left, zero), self.expression(Mode::Bool, 1));
        let condition = if self.choices.one_in(2) { has_fuel } else { self.graph.combine(Op::AND, has_fuel, wish) };
        self.leave_if(condition, |builder| {
            let left = builder.graph.combine_with(Op::SUB, left, 1);
            builder.write(fuel, left);
            builder.land_at(label, &loops);
        });
    }

    pub fn label(&mut self) {
        let (label, loops) = (self.open_block(), Vec::from_iter(self.flow.loops()));
        self.jump_to(label);
        for edge in std::mem::take(&mut self.flow.gotos) {
            if loops.is_empty() {
                self.graph.push_input(label, edge);
            } else {
                self.follow(&[edge]);
                self.land_at(label, &loops);
            }
        }
        self.continue_in(label);
        self.flow.labels.push((label, loops));
    }

    /// Jumps to a label, with the counters of the loops around it set so that they soon end.
    fn land_at(&mut self, label: NodeId, loops: &[Loop]) {
        for open in loops {
            let mode = self.read(open.counter);
            for (variable, value) in [(open.counter, 0), (open.limit, 1)] {
                let value = self.graph.integer(self.graph.mode(mode), value);
                self.write(variable, value);
            }
        }
        self.jump_to(label);
    }

    /// A trap, an endless loop or undefined behaviour, behind a test that always fails.
    pub fn dead_end(&mut self) {
        let value = self.expression(Mode::I32, 1);
        let (square, three) = (self.graph.combine(Op::MUL, value, value), self.graph.integer(Mode::I32, 3));
        let never = self.graph.compare(Relation::EQUAL, square, three);
        self.leave_if(never, |builder| {
            if builder.choices.one_in(3) {
                let head = builder.open_block();
                builder.jump_to(head);
                builder.continue_in(head);
                builder.store();
                builder.jump_to(head);
                builder.ssa.seal(builder.graph, head);
                return builder.graph.push_input(builder.graph.end(), head);
            }
            if builder.choices.one_in(2) {
                builder.effect(Op::TRAP, &[], Attr::NONE);
            }
            builder.with_memory(Op::UNREACHABLE, Mode::Control, &[], Attr::NONE);
        });
    }
}
