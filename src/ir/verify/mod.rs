//! Checks that a graph is well-formed, and that the state it claims is true.
//!
//! Nothing here trusts the graph: each step relies only on what the earlier ones have checked.

/// Returns a [`Fault`] at a node unless a condition holds.
macro_rules! ensure {
    ($condition:expr, $node:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::ir::verify::Fault::new($node, format!($($message)+)));
        }
    };
}

mod attributes;
mod availability;
mod memory;
mod modes;
mod schedule;
mod snapshot;
mod state;
mod structure;
mod unit;

pub use snapshot::check_snapshot;
pub use state::Claim;
pub use unit::check_symbol;

use super::{Cfg, Dominators, GraphView, Index, NodeId, Placement, text::function_lines};

/// How many lines of a function a report shows on each side of the faulty one.
const CONTEXT_LINES: usize = 40;

/// The first thing that is wrong with a graph.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub node: NodeId,
    pub message: String,
    /// Whether the graph is sound enough to be printed.
    printable: bool,
}

type Checked<T = ()> = Result<T, Fault>;

impl Fault {
    fn new(node: NodeId, message: String) -> Fault {
        Fault { node, message, printable: false }
    }

    /// The fault in one line.
    pub fn summary(&self, graph: &GraphView) -> String {
        format!("{} {}", graph.info(self.node).name, self.message)
    }

    /// The fault with the node's id, which a trace shows too, and the text around it.
    pub fn report(&self, graph: &GraphView) -> String {
        let mut report = format!("n{} {}", self.node.index(), self.summary(graph));
        let lines = if self.printable { function_lines(graph) } else { Vec::new() };
        let faulty = lines.iter().position(|line| line.node == Some(graph.producer(self.node)));
        let first = faulty.unwrap_or(0).saturating_sub(CONTEXT_LINES);
        for (index, line) in lines.iter().enumerate().skip(first).take(2 * CONTEXT_LINES + 1) {
            report += &format!("\n{} {}", if Some(index) == faulty { '>' } else { ' ' }, line.text);
        }
        report
    }
}

/// Checks everything that can be seen in the graph itself. What analyses hold is checked by their [`Claim`]s.
pub fn verify(graph: &GraphView) -> Result<(), Fault> {
    let cfg = Cfg::new(graph);
    attributes::check_header(graph)?;
    structure::check_blocks(graph, &cfg)?;
    let scheduled = graph.placement() == Placement::Scheduled;
    let live = if scheduled { schedule::check_listing(graph, &cfg)? } else { structure::find_live(graph, &cfg)? };
    live.iter().try_for_each(|&node| structure::check_arity(graph, node))?;
    check_meaning(graph, &cfg, &live).map_err(|fault| Fault { printable: true, ..fault })
}

fn check_meaning(graph: &GraphView, cfg: &Cfg, live: &[NodeId]) -> Checked {
    let scheduled = graph.placement() == Placement::Scheduled;
    for &node in live {
        attributes::check(graph, node)?;
        if !scheduled {
            modes::check(graph, node)?;
        }
        if let Some(verify) = graph.info(node).verify {
            verify(graph, node).map_err(|message| Fault::new(node, message))?;
        }
    }
    structure::check_projs(graph, live)?;
    cfg.blocks().iter().try_for_each(|&block| structure::check_edges(graph, block))?;
    let dominators = Dominators::new(cfg);
    if scheduled {
        schedule::check_order(graph, cfg, &dominators, live)?;
    } else {
        let chains = memory::check(graph, cfg, live)?;
        availability::check(graph, cfg, &dominators, &chains, live)?;
    }
    state::check(graph, cfg, live)
}
