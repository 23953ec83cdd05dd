//! Searches a run: for the places where a pattern matches, and for functions that are there more than once.

use std::cmp::Reverse;

use firn_schema::{Binding, Function};
use firn_store::Store;
use indexmap::IndexMap;
use rayon::prelude::*;

use super::{Found, Listing, Result, history::Version, source::Position, symbols::hash_of};
use crate::{
    ir::{Cfg, GraphView, NodeId, text::Pattern},
    pipeline::table::Stage,
};

/// A function in which a pattern matches.
#[derive(serde::Serialize)]
pub struct Match<'a> {
    pub unit: &'a str,
    pub function: &'a str,
    pub count: usize,
    /// The size of the function.
    pub nodes: usize,
    /// Of those matches that have a line.
    pub places: Vec<Position>,
    #[serde(skip)]
    found: &'a Found,
}

/// Functions that are the same but for their names.
#[derive(serde::Serialize)]
pub struct Twins<'a> {
    /// The size of each.
    pub nodes: usize,
    /// Units and names.
    pub functions: Vec<(&'a str, &'a str)>,
}

impl Found {
    /// After `emit` it is that of `allocate`, whose nodes are the instructions.
    fn graph(&self) -> Option<Version<'_>> {
        self.history.version(self.stage.min(Stage::Allocate), &self.function)
    }
}

/// The functions with a match, the smallest first.
pub fn search<'a>(store: &Store, functions: &'a [Found], pattern: &Pattern) -> Result<Vec<Match<'a>>> {
    let ops = pattern.ops();
    let search_in = |found: &'a Found| {
        let Some(version) = found.graph() else { return Ok(None) };
        let body = version.body::<Function>(store)?;
        let (view, nodes) = (body.snapshot.view(), body.snapshot.view().node_count());
        // A plugin's ops have other numbers in other builds.
        if !ops.iter().all(|op| op.0 >= crate::ir::Op::FIRST_USER.0 || view.ops().any(|own| own == op.0)) {
            return Ok(None);
        }
        version.with_graph(store, |graph| {
            let roots = Vec::from_iter(matches(graph, pattern).map(|nodes| nodes[0]));
            let places = roots.iter().filter_map(|&root| Position::of(graph, root)).collect();
            let (unit, function, count) = (&*found.history.record.name, &*found.function, roots.len());
            (count > 0).then_some(Match { unit, function, count, nodes, places, found })
        })
    };
    let found: Vec<_> = functions.par_iter().map(search_in).collect::<Result<_>>()?;
    let mut found = Vec::from_iter(found.into_iter().flatten());
    found.sort_by_key(|it| it.nodes);
    Ok(found)
}

fn matches<'a>(graph: &'a GraphView, pattern: &'a Pattern) -> impl Iterator<Item = Vec<NodeId>> + 'a {
    graph.live_nodes(&Cfg::new(graph)).into_iter().filter_map(|node| pattern.matches(graph, node))
}

impl Match<'_> {
    /// The lines of its first match.
    pub fn example(&self, store: &Store, pattern: &Pattern) -> Result<Vec<String>> {
        let lines = |graph: &mut crate::ir::Graph| {
            let nodes = matches(graph, pattern).next().unwrap_or_default();
            let lines = Listing::of_graph(graph).lines.into_iter();
            lines.filter(|line| line.node.is_some_and(|node| nodes.contains(&node))).map(|line| line.text).collect()
        };
        self.found.graph().map_or(Ok(Vec::new()), |version| version.with_graph(store, lines))
    }
}

/// All the functions, in groups. Those whose repeats have the most nodes come first.
pub fn twins<'a>(store: &Store, functions: &'a [Found]) -> Result<Vec<Twins<'a>>> {
    let mut groups: IndexMap<_, Twins> = IndexMap::new();
    for (found, version) in functions.iter().filter_map(|found| Some((found, found.graph()?))) {
        let (entry, symbols) = (version.entry, &version.layer.symbols);
        let others =
            entry.bindings.symbols.iter().map(|it| (*it != Binding::Symbol(entry.symbol)).then(|| symbols.bound(it)));
        let key = (entry.snapshot, hash_of(Vec::from_iter(others)));
        let nodes = groups.get(&key).map_or_else(|| version.size(store), |group| Ok(group.nodes))?;
        let group = groups.entry(key).or_insert(Twins { nodes, functions: Vec::new() });
        group.functions.push((&found.history.record.name, &found.function));
    }
    let mut groups = Vec::from_iter(groups.into_values());
    groups.sort_by_key(|group| Reverse(group.nodes * (group.functions.len() - 1)));
    Ok(groups)
}
