//! Finding the live nodes, in an order that depends on structure alone.

use super::{Cfg, Event, Graph, NodeId, NodeSet, Op, Placement};

impl Graph<'_> {
    /// The live nodes other than blocks, each after its inputs. The exceptions are a phi, which precedes the values
    /// that come to it over back edges, and a scheduled graph, whose nodes come in the schedule's order.
    ///
    /// A phi's inputs for edges that cannot be taken are not live.
    pub fn live_nodes(&self, cfg: &Cfg) -> Vec<NodeId> {
        self.announce(Event::Walk);
        if self.placement() == Placement::Scheduled {
            return self.scheduled_nodes();
        }
        let mut order = Vec::with_capacity(self.id_count());
        let mut seen = NodeSet::with_capacity(self.id_count());
        let mut roots = vec![self.start()];
        for &block in cfg.blocks() {
            roots.push(self.terminator(block));
            roots.extend(self.out_edges(block));
        }
        roots.extend(
            self.inputs(self.end()).filter(|&kept| self.op(kept) != Op::BLOCK && cfg.find(self.block(kept)).is_some()),
        );
        let mut stack: Vec<(NodeId, u32)> = Vec::new();
        let mut next_root = 0;
        while let Some(&root) = roots.get(next_root) {
            next_root += 1;
            if seen.insert(root) {
                stack.push((root, 0));
            }
            'descend: while let Some((node, next)) = stack.pop() {
                let phi_block = (self.op(node) == Op::PHI).then(|| self.block(node));
                for position in next as usize..self.input_count(node) {
                    let input = self.input(node, position);
                    if seen.contains(input) {
                        continue;
                    }
                    if let Some(block) = phi_block {
                        let Some(source) = cfg.source(self, block, position) else { continue };
                        if source >= cfg.index(block) {
                            roots.push(input);
                            continue;
                        }
                    }
                    seen.insert(input);
                    stack.extend([(node, position as u32 + 1), (input, 0)]);
                    continue 'descend;
                }
                order.push(node);
            }
        }
        order.push(self.end());
        order
    }

    fn scheduled_nodes(&self) -> Vec<NodeId> {
        let mut order = Vec::with_capacity(self.id_count());
        for &block in &self.schedule().blocks {
            order.extend(self.phis(block));
            for &node in &self.schedule().nodes[block] {
                order.push(node);
                let first_proj = order.len();
                order.extend(self.projs(node));
                order[first_proj..].sort_unstable_by_key(|&proj| self.proj_number(proj));
            }
        }
        order.push(self.end());
        order
    }

    /// Takes the phis that are not among these live nodes off their blocks.
    pub fn drop_dead_phis(&mut self, cfg: &Cfg, live: &[NodeId]) {
        let mut is_live = NodeSet::with_capacity(self.id_count());
        live.iter().filter(|&&node| self.op(node) == Op::PHI).for_each(|&phi| _ = is_live.insert(phi));
        for &block in cfg.blocks() {
            let mut last = block;
            for phi in self.phi_list(block) {
                if is_live.contains(phi) {
                    self.nodes.links[last].chain = Some(phi);
                    last = phi;
                } else {
                    // Nothing live changes, so this is not an edit; but value numbering must not find the phi again.
                    self.retire(phi);
                    self.nodes.op[phi] = Op::BAD;
                    self.nodes.inputs[phi].len = 0;
                }
            }
            self.nodes.links[last].chain = None;
        }
    }
}
