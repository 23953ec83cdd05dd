//! SSA construction, after Braun et al., "Simple and Efficient Construction of Static Single Assignment Form" (2013),
//! without recursion. It serves front ends, and passes that give one value several definitions.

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
    /// The value of a variable at the end of a block, as far as the block has been built.
    values: HashMap<(NodeId, Variable), NodeId>,
    /// For each block that may still gain edges, the phis that wait for them.
    open: HashMap<NodeId, Vec<(Variable, NodeId)>>,
    /// The phis that are collecting their inputs, innermost last.
    filling: Vec<NodeId>,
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
    /// Every phi that has been made, if debug information needs them.
    made: Option<HashMap<(NodeId, Variable), NodeId>>,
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
            self.filling.push(phi);
            self.fill(graph, variable);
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
        let value = self.look_up(graph, variable, block);
        self.fill(graph, variable);
        graph.resolve(value)
    }

    /// The value of a variable when a sealed block begins, whatever is written in the block.
    pub fn read_on_entry(&mut self, graph: &mut Graph, variable: Variable, block: NodeId) -> NodeId {
        if !self.values.contains_key(&(block, variable)) {
            return self.read(graph, variable, block);
        }
        let phi = self.new_phi(graph, variable, block);
        self.filling.push(phi);
        self.fill(graph, variable);
        graph.resolve(phi)
    }

    /// Lets [`Ssa::phi_of`] answer.
    pub fn remember_phis(&mut self) {
        self.made = Some(HashMap::new());
    }

    /// The phi that some read has needed for a variable in a block. It may have been replaced since.
    pub fn phi_of(&self, variable: Variable, block: NodeId) -> Option<NodeId> {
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

    /// Follows single edges up to a known value or a join, whose new phi may still have to be filled.
    fn look_up(&mut self, graph: &mut Graph, variable: Variable, mut block: NodeId) -> NodeId {
        let value = loop {
            if let Some(&value) = self.values.get(&(block, variable)) {
                break value;
            }
            self.path.push(block);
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
                let phi = self.new_phi(graph, variable, block);
                self.filling.push(phi);
                break phi;
            }
            // A path longer than the graph runs round a loop that nothing enters.
            match (graph.input_count(block) == 1).then(|| graph.predecessor(block, 0)).flatten() {
                Some(source) if self.path.len() <= graph.id_count() => block = source,
                _ => break graph.undef(self.modes[variable.0 as usize]),
            }
        };
        self.values.extend(self.path.drain(..).map(|block| ((block, variable), value)));
        value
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

    fn fill(&mut self, graph: &mut Graph, variable: Variable) {
        while let Some(&phi) = self.filling.last() {
            let (block, position) = (graph.block(phi), graph.input_count(phi));
            if position < graph.input_count(block) {
                let value =
                    graph.predecessor(block, position).map_or(phi, |source| self.look_up(graph, variable, source));
                graph.push_input(phi, value);
            } else {
                self.filling.pop();
                if !remove_if_trivial(graph, phi) {
                    self.phis.push(phi);
                }
            }
        }
        self.earlier_steps = self.steps;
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
