//! Joins the plans of blocks along their edges, and decides for each spilled value whether one Spill at its definition
//! runs less often than one wherever it leaves its register.

use super::{
    liveness::{is_phi_of, only_source},
    plan::{Plan, SegmentId, Transfer},
};
use crate::{
    ir::{BlockIndex, Cfg, GraphView, Index, Lists, NodeId, NodeMap, NodeSet, OpFlags},
    x86::frequency::frequency,
};

pub fn add_transfers(graph: &GraphView, cfg: &Cfg, live: &Lists<BlockIndex, NodeId>, plan: &mut Plan) {
    let runs = |index| frequency(graph, cfg.block(index));
    let mut late_cost: NodeMap<f32> = NodeMap::filled(graph.id_count(), 0.0);
    plan.segments
        .iter()
        .filter(|segment| segment.spills)
        .for_each(|segment| late_cost[segment.value] += runs(segment.block));

    let mut leaving: NodeMap<Option<SegmentId>> = NodeMap::filled(graph.id_count(), None);
    let mut expected_in_slot = NodeSet::with_capacity(graph.id_count());
    let mut by_edge = Lists::with_capacity(2 * cfg.blocks().len(), plan.segments.len());
    let (mut edge_count, mut transfers) = (0, Vec::new());
    for index in cfg.indices() {
        let block = cfg.block(index);
        plan.blocks[index.index()].first_edge = edge_count;
        if let Some(source) = only_source(graph, cfg, index) {
            // Those of the source's last segments that go on do so in the same order.
            let mut sources = plan.leaving[source].iter().copied();
            by_edge.push(plan.entering(index).map(|to| {
                let value = plan[to].value;
                Transfer::Register { value, from: sources.find(|&from| plan[from].value == value), to }
            }));
            edge_count += 1;
            continue;
        }
        live[index]
            .iter()
            .skip_while(|&&value| is_phi_of(graph, value, block))
            .for_each(|&value| _ = expected_in_slot.insert(value));
        plan.entering(index).filter(|&id| !plan[id].saved).for_each(|id| _ = expected_in_slot.remove(plan[id].value));
        for (position, &source) in cfg.predecessors(index).iter().enumerate() {
            let weight = runs(source).min(runs(index));
            for &from in &plan.leaving[source] {
                leaving[plan[from].value] = Some(from);
                if !plan[from].saved && expected_in_slot.contains(plan[from].value) {
                    late_cost[plan[from].value] += weight;
                    transfers.push(Transfer::Save { from });
                }
            }
            for &phi in &plan.slot_phis[index] {
                let value = graph.input(phi, position);
                transfers.push(Transfer::Slot { value, from: leaving[value], phi });
            }
            for to in plan.entering(index) {
                let is_phi = is_phi_of(graph, plan[to].value, block);
                let value = if is_phi { graph.input(plan[to].value, position) } else { plan[to].value };
                transfers.push(Transfer::Register { value, from: leaving[value], to });
                if let Some(from) = leaving[value].filter(|_| is_phi) {
                    plan.affinities.push((to, from, weight));
                }
            }
            plan.leaving[source].iter().for_each(|&from| leaving[plan[from].value] = None);
            by_edge.push(transfers.iter().copied());
            transfers.clear();
            edge_count += 1;
        }
        live[index].iter().for_each(|&value| _ = expected_in_slot.remove(value));
    }
    plan.transfers = by_edge;

    // A value's first segment begins at its definition, unless it is a phi that lives in a slot.
    let mut seen = NodeSet::with_capacity(graph.id_count());
    for segment in plan.segments.iter_mut().filter(|segment| late_cost[segment.value] > 0.0) {
        let (value, is_first) = (segment.value, seen.insert(segment.value));
        if late_cost[value] >= frequency(graph, graph.block(value))
            && !graph.has(graph.producer(value), OpFlags::CFOPCODE)
        {
            plan.spilled_at_definition.insert(value);
            segment.spills = is_first;
        }
    }
}
