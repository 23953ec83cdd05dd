//! SSA construction, after Braun et al., "Simple and Efficient Construction of Static Single Assignment Form" (2013),
//! without recursion, and with their markers: a join gets a phi only once it is known to need one, or to lie on a cycle.
//! It serves front ends, and passes that give one value several definitions.

use hashbrown::HashMap;

use super::{
    Cfg, Dominators, Graph, GraphView, Index, Landmark, Lists, Mode, NodeId, NodeMap, Op, Reason, RewriteKind,
    landmarks::Landmarks,
};

const TRIVIAL_PHI: Reason = Reason::new("construction-phi", RewriteKind::Phi);
/// After look-ups have visited this many blocks in all, each switches to skipping up the dominator tree after a few
/// steps. Until then, caching the value in every visited block is cheaper.
const PLAIN_STEPS: u64 = 1 << 17;
const SHORT_SEARCH: u64 = 4;
const LONG_SEARCH: usize = 32;

/// Something that is assigned more than once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable(u32);

impl Index for Variable {
    #[inline]
    fn index(self) -> usize {
        self.0 as usize
    }
}

/// Turns reads and writes of variables into values and phis.
#[derive(Default)]
pub struct Ssa {
    modes: Vec<Mode>,
    /// The value of a variable at the end of a block, as far as the block has been built. A join that is being searched
    /// is marked by having itself as its value.
    values: HashMap<(NodeId, Variable), NodeId>,
    /// For each block that may still gain edges, the phis that wait for them.
    open: HashMap<NodeId, Vec<(Variable, NodeId)>>,
    /// The joins that are collecting the values on their edges, innermost last, and those values.
    joins: Vec<Join>,
    arrivals: Vec<NodeId>,
    /// The blocks that searches have passed, which wait for the value that is found.
    path: Vec<NodeId>,
    phis: Vec<NodeId>,
    /// How many blocks all searches have passed, and how many those before the current one.
    steps: u64,
    earlier_steps: u64,
    landmarks: Landmarks,
    /// When each variable was last written.
    written: Vec<Landmark>,
    /// The open blocks, and some that have been sealed since.
    opened: Vec<NodeId>,
    dominators: NodeMap<Option<Landmark>>,
    /// What each join that was searched has on entry, if debug information needs that.
    made: Option<HashMap<(NodeId, Variable), NodeId>>,
}

/// A block with several edges, whose predecessors are being searched.
#[derive(Clone, Copy)]
struct Join {
    block: NodeId,
    /// Its phi, if it had one before the search.
    phi: Option<NodeId>,
    /// Where its parts of `arrivals` and `path` begin.
    first_arrival: usize,
    first_passed: usize,
}

impl Ssa {
    /// A new variable, undefined until it is written.
    pub fn variable(&mut self, mode: Mode) -> Variable {
        self.modes.push(mode);
        self.written.push(Landmark::default());
        Variable(self.modes.len() as u32 - 1)
    }

    /// Says that a block may gain edges, by [`Graph::push_input`], until it is sealed.
    pub fn open(&mut self, block: NodeId) {
        self.open.insert(block, Vec::new());
        self.opened.push(block);
        self.landmarks.begin_loop();
    }

    /// Makes room for this many writes and looked-up values.
    pub fn reserve(&mut self, values: usize) {
        self.values.reserve(values);
    }

    /// Notes that all of a block but its terminator has been built, and the last landmark that every path to it passes.
    /// Blocks must be built in reverse postorder.
    pub fn landmark(&mut self, block: NodeId, dominator: Option<Landmark>) -> Landmark {
        self.landmarks.add(block, dominator)
    }

    /// Sets the landmarks of a finished graph, after all writes and before any read. It pays if there are many variables.
    pub fn set_landmarks(&mut self, cfg: &Cfg, dominators: &Dominators) {
        let writes = self.values.keys().filter_map(|&(block, variable)| Some((cfg.find(block)?, variable)));
        let writes = Lists::group(cfg.blocks().len(), writes);
        let (mut landmarks, mut loop_ends) = (Vec::new(), Vec::new());
        for index in cfg.indices() {
            if let Some(&last) = cfg.predecessors(index).iter().max().filter(|&&last| last >= index) {
                loop_ends.push(last);
                self.landmarks.begin_loop();
            }
            writes[index].iter().for_each(|&variable| self.landmarks.note_write(variable));
            let dominator = dominators.parent(index).map(|parent| landmarks[parent.index()]);
            landmarks.push(self.landmarks.add(cfg.block(index), dominator));
            while loop_ends.pop_if(|last| *last <= index).is_some() {
                self.landmarks.end_loop();
            }
        }
    }

    /// Says that every path to a join passes a landmark. A variable that has not been written since is then looked up
    /// there straight away, which keeps nested loops linear.
    pub fn set_dominator(&mut self, join: NodeId, dominator: Landmark) {
        self.dominators[join] = Some(dominator);
    }

    /// Says that a block has all its edges.
    pub fn seal(&mut self, graph: &mut Graph, block: NodeId) {
        let waiting = self.open.remove(&block).unwrap_or_default();
        while self.opened.pop_if(|block| !self.open.contains_key(block)).is_some() {
            self.landmarks.end_loop();
        }
        for (variable, phi) in waiting {
            self.fill(graph, variable, phi);
        }
    }

    /// Gives a variable its value from here to the end of a block.
    #[inline]
    pub fn write(&mut self, variable: Variable, block: NodeId, value: NodeId) {
        self.values.insert((block, variable), value);
        let now = self.landmarks.now();
        if std::mem::replace(&mut self.written[variable.index()], now) != now {
            self.landmarks.note_write(variable);
        }
    }

    /// The value of a variable after the writes to it in a block so far.
    #[inline]
    pub fn read(&mut self, graph: &mut Graph, variable: Variable, block: NodeId) -> NodeId {
        let found = self.look_up(graph, variable, block);
        self.search_joins(graph, variable, found)
    }

    /// The value of a variable when a sealed block begins, whatever is written in the block.
    pub fn read_on_entry(&mut self, graph: &mut Graph, variable: Variable, block: NodeId) -> NodeId {
        if !self.values.contains_key(&(block, variable)) {
            return self.read(graph, variable, block);
        }
        let phi = self.new_phi(graph, variable, block);
        self.fill(graph, variable, phi)
    }

    /// Lets [`Ssa::value_at_join`] answer.
    pub fn remember_joins(&mut self) {
        self.made = Some(HashMap::new());
    }

    /// The value of a variable on entry to a join, if some read has needed it. It may have been replaced since.
    pub fn value_at_join(&self, variable: Variable, block: NodeId) -> Option<NodeId> {
        self.made.as_ref()?.get(&(block, variable)).copied()
    }

    /// The value of a variable at the end of a block, if the reads so far have found it out. It makes no node.
    pub fn known_value(&self, graph: &GraphView, variable: Variable, block: NodeId) -> Option<NodeId> {
        let only_source = |&block: &NodeId| (graph.input_count(block) == 1).then(|| graph.predecessor(block, 0))?;
        let mut path = std::iter::successors(Some(block), only_source).take(LONG_SEARCH);
        path.find_map(|block| self.values.get(&(block, variable)).copied())
    }

    /// Removes the phis that turned out to be trivial only after others had.
    pub fn finish(&mut self, graph: &mut Graph) {
        // Each round undoes one more level of loop nesting; what is left is merely redundant.
        for _ in 0..8 {
            let before = self.phis.len();
            self.phis.retain(|&phi| graph.op(phi) == Op::PHI && !remove_if_trivial(graph, phi));
            if self.phis.len() == before {
                break;
            }
        }
        self.phis.clear();
        self.values.clear();
        self.modes.clear();
        self.written.clear();
        self.dominators = NodeMap::default();
        self.landmarks = Landmarks::default();
    }

    /// Follows single edges up to a known value, or else to a join, which then waits to be searched.
    fn look_up(&mut self, graph: &mut Graph, variable: Variable, mut block: NodeId) -> Option<NodeId> {
        let first_passed = self.path.len();
        let value = loop {
            let known = self.values.get(&(block, variable)).copied();
            if let Some(value) = known.filter(|&value| value != block) {
                break value;
            }
            self.path.push(block);
            if known.is_some() {
                break self.new_phi(graph, variable, block);
            }
            if self.open.contains_key(&block) {
                let phi = self.new_phi(graph, variable, block);
                self.open.entry(block).or_default().push((variable, phi));
                break phi;
            }
            self.steps += 1;
            if self.steps > PLAIN_STEPS
                && self.steps - self.earlier_steps > SHORT_SEARCH
                && let Some(dominator) = self.landmarks.skip_unwritten(variable, block)
            {
                block = dominator;
                continue;
            }
            if graph.input_count(block) > 1 {
                if let Some(dominator) = self.shortcut(variable, block) {
                    block = dominator;
                    continue;
                }
                self.values.insert((block, variable), block);
                self.joins.push(Join { block, phi: None, first_arrival: self.arrivals.len(), first_passed });
                return None;
            }
            // A path longer than the graph runs round a loop that nothing enters.
            match (graph.input_count(block) == 1).then(|| graph.predecessor(block, 0)).flatten() {
                Some(source) if self.path.len() - first_passed <= graph.id_count() => block = source,
                _ => break graph.undef(self.modes[variable.0 as usize]),
            }
        };
        self.tell_path(first_passed, variable, value);
        Some(value)
    }

    fn tell_path(&mut self, first: usize, variable: Variable, value: NodeId) {
        self.path.drain(first..).for_each(|block| _ = self.values.insert((block, variable), value));
    }

    /// A join's dominator, if all the code in between has been built and none of it writes a variable.
    #[inline]
    fn shortcut(&self, variable: Variable, join: NodeId) -> Option<NodeId> {
        let dominator = self.dominators[join].filter(|&dominator| self.written[variable.index()] < dominator)?;
        self.landmarks.block(dominator).filter(|_| !self.landmarks.has_open_loop_after(dominator))
    }

    fn new_phi(&mut self, graph: &mut Graph, variable: Variable, block: NodeId) -> NodeId {
        let phi = graph.phi(block, self.modes[variable.0 as usize], &[]);
        if let Some(made) = &mut self.made {
            made.insert((block, variable), phi);
        }
        phi
    }

    /// Gives a phi its inputs, and returns it or what has taken its place.
    fn fill(&mut self, graph: &mut Graph, variable: Variable, phi: NodeId) -> NodeId {
        self.joins.push(Join { block: graph.block(phi), phi: Some(phi), first_arrival: 0, first_passed: 0 });
        self.search_joins(graph, variable, None)
    }

    /// Goes on from a look-up until no join waits, and returns the value of the outermost.
    fn search_joins(&mut self, graph: &mut Graph, variable: Variable, mut found: Option<NodeId>) -> NodeId {
        while let Some(&join @ Join { block, .. }) = self.joins.last() {
            self.arrivals.extend(found);
            let position = self.arrivals.len() - join.first_arrival;
            found = if position == graph.input_count(block) {
                self.joins.pop();
                Some(self.merge(graph, variable, join))
            } else {
                // An edge that cannot be taken brings the marker.
                graph.predecessor(block, position).map_or(Some(block), |source| self.look_up(graph, variable, source))
            };
        }
        self.earlier_steps = self.steps;
        graph.resolve(found.expect("a search ends with a value"))
    }

    /// The value of a join that has those of all its edges.
    fn merge(&mut self, graph: &mut Graph, variable: Variable, join: Join) -> NodeId {
        let Join { block, phi, first_arrival, first_passed } = join;
        let phi = phi.or_else(|| self.values.get(&(block, variable)).copied().filter(|&value| value != block));
        let mut arrivals = self.arrivals[first_arrival..].iter().map(|&value| graph.resolve(value));
        let only = arrivals.next().filter(|&first| first != block && arrivals.all(|other| other == first));
        let value = only.filter(|_| phi.is_none()).unwrap_or_else(|| {
            let phi = phi.unwrap_or_else(|| self.new_phi(graph, variable, block));
            for &value in &self.arrivals[first_arrival..] {
                graph.push_input(phi, if value == block { phi } else { value });
            }
            self.phis.extend((!remove_if_trivial(graph, phi)).then_some(phi));
            graph.resolve(phi)
        });
        self.made.iter_mut().for_each(|made| _ = made.insert((block, variable), value));
        self.arrivals.truncate(first_arrival);
        self.tell_path(first_passed, variable, value);
        value
    }
}

/// Replaces a phi that only ever has one value.
fn remove_if_trivial(graph: &mut Graph, phi: NodeId) -> bool {
    let mut others = graph.inputs(phi).filter(|&input| input != phi);
    let first = others.next();
    if others.any(|input| Some(input) != first) {
        return false;
    }
    drop(others);
    let value = first.unwrap_or_else(|| graph.undef(graph.mode(phi)));
    let reason = std::mem::replace(&mut graph.view.data.gate.reason, TRIVIAL_PHI);
    graph.replace(phi, value);
    graph.view.data.gate.reason = reason;
    true
}
