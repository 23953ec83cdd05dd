//! Moves lanes between vectors of one mode, of which only the first `lanes` lanes may be in use.

use crate::ir::{Graph, NodeId, Sources};

/// The lanes at these positions of the vectors laid end to end.
pub fn pick(graph: &mut Graph, vectors: &[NodeId], lanes: u32, positions: impl Iterator<Item = u32> + Clone) -> NodeId {
    let second = graph.mode(vectors[0]).lanes();
    let mut picked = vectors[0];
    for number in 1..vectors.len().max(2) as u32 {
        let source = |(position, own): (u32, u32)| match position / lanes {
            0 if number == 1 => Some(position as u8),
            vector if vector == number => Some((second + position % lanes) as u8),
            vector => (vector < number).then_some(own as u8),
        };
        let sources: Sources = positions.clone().zip(0..).map(source).collect();
        picked = graph.shuffle(picked, *vectors.get(number as usize).unwrap_or(&picked), &sources);
    }
    picked
}

pub fn reverse(graph: &mut Graph, vector: NodeId, lanes: u32) -> NodeId {
    pick(graph, &[vector], lanes, (0..lanes).rev())
}

/// One field of the records in some vectors, which are as many as a record has fields.
pub fn unzip(graph: &mut Graph, vectors: &[NodeId], lanes: u32, field: u32) -> NodeId {
    let fields = vectors.len() as u32;
    if fields <= 3 {
        return pick(graph, vectors, lanes, (0..lanes).map(|record| record * fields + field));
    }
    let halves: Vec<NodeId> = vectors.chunks(2).map(|pair| unzip(graph, pair, lanes, field % 2)).collect();
    unzip(graph, &halves, lanes, field / 2)
}

/// The records whose fields are in some vectors.
pub fn zip(graph: &mut Graph, vectors: &[NodeId], lanes: u32) -> Vec<NodeId> {
    if let [a, b, c, d] = *vectors {
        let (even, odd) = (zip(graph, &[a, c], lanes), zip(graph, &[b, d], lanes));
        return even.into_iter().zip(odd).flat_map(|(even, odd)| zip(graph, &[even, odd], lanes)).collect();
    }
    let fields = vectors.len() as u32;
    let source = |element: u32| element % fields * lanes + element / fields;
    (0..fields).map(|number| pick(graph, vectors, lanes, (number * lanes..(number + 1) * lanes).map(source))).collect()
}
