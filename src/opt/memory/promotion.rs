//! Turns the reads and writes of places in memory into SSA values.

use hashbrown::HashSet;

use crate::ir::{Cfg, Dominators, Graph, Mode, NewNode, NodeId, Op, Ssa, Variable};

/// With no more places than this, searching block by block for each is cheap enough.
const FEW_PLACES: usize = 64;

/// A place that is being promoted.
#[derive(Clone, Copy, Debug)]
pub struct Place(usize);

struct Contents {
    variable: Variable,
    mode: Mode,
    /// The last block that has touched it, and its value there.
    latest: Option<(NodeId, NodeId)>,
}

/// Takes the accesses to a place block by block, in any order of blocks, and within each as they run.
#[derive(Default)]
pub struct Promotion {
    ssa: Ssa,
    places: Vec<Contents>,
    written: HashSet<(NodeId, Variable)>,
    /// Stand-ins for the values with which blocks begin.
    incoming: Vec<(Variable, NodeId)>,
}

impl Promotion {
    /// A new place, undefined until it is written.
    pub fn place(&mut self, mode: Mode) -> Place {
        self.places.push(Contents { variable: self.ssa.variable(mode), mode, latest: None });
        Place(self.places.len() - 1)
    }

    /// Writes a place.
    pub fn write(&mut self, place: Place, block: NodeId, value: NodeId) {
        let contents = &mut self.places[place.0];
        contents.latest = Some((block, value));
        self.ssa.write(contents.variable, block, value);
        self.written.insert((block, contents.variable));
    }

    /// The value that a place was last found or made to have.
    pub fn latest(&self, place: Place) -> Option<NodeId> {
        self.places[place.0].latest.map(|(_, value)| value)
    }

    /// Reads a place in the cursor's block.
    pub fn read(&mut self, graph: &mut Graph, place: Place) -> NodeId {
        let (contents, block) = (&mut self.places[place.0], graph.cursor.block);
        if let Some((_, value)) = contents.latest.filter(|&(latest, _)| latest == block) {
            return graph.resolve(value);
        }
        // No rule knows anything about a Reload.
        let stand_in = graph.create(NewNode::new(Op::RELOAD, contents.mode, &[graph.start()]));
        contents.latest = Some((block, stand_in));
        self.incoming.push((contents.variable, stand_in));
        stand_in
    }

    /// Connects the blocks of a function whose control flow has not changed, however many places there are.
    pub fn finish_many(mut self, graph: &mut Graph, cfg: &Cfg) {
        if self.places.len() > FEW_PLACES && self.incoming.len() > FEW_PLACES {
            self.ssa.set_landmarks(cfg, &Dominators::new(cfg));
        }
        self.finish(graph);
    }

    /// Connects the blocks.
    pub fn finish(mut self, graph: &mut Graph) {
        for (variable, stand_in) in self.incoming {
            let block = graph.block(stand_in);
            let value = if self.written.contains(&(block, variable)) {
                self.ssa.read_on_entry(graph, variable, block)
            } else {
                self.ssa.read(graph, variable, block)
            };
            graph.replace(stand_in, value);
        }
        self.ssa.finish(graph);
    }
}
