//! A stored unit at each of its stages, with its functions by name. Snapshots are opened only on demand.

use std::{cell::RefCell, sync::Arc};

use firn_schema::{Code, Counter, Digest, Function, Manifest, ManifestEntry, RunUnit, Unit};
use firn_store::Store;
use indexmap::IndexMap;

use super::{
    InspectError, Result, View,
    diff::{Form, Shape},
    symbols::{Symbols, hash_of},
};
use crate::{
    ir::{Body, Facts, Graph, GraphWorld, Op, verify::check_snapshot},
    pipeline::{Options, keep_emitted, table::Stage},
};

thread_local! {
    static GRAPHS: RefCell<GraphWorld> = RefCell::new(GraphWorld::new(Options::at_level(0).setup().registry()));
}

/// One unit of a run.
pub struct History {
    pub record: RunUnit,
    layers: Vec<Layer>,
}

/// The unit after one stage.
pub(super) struct Layer {
    pub stage: Stage,
    pub unit_address: Digest,
    pub symbols: Arc<Symbols>,
    pub functions: IndexMap<String, ManifestEntry>,
    pub counters: Vec<Counter>,
    pub work: Vec<(String, u64)>,
}

/// One function after one stage.
#[derive(Clone, Copy)]
pub(super) struct Version<'a> {
    pub layer: &'a Layer,
    pub entry: &'a ManifestEntry,
}

impl History {
    pub(super) fn load(store: &Store, record: RunUnit) -> Result<History> {
        let session = store.session()?;
        let mut layers: Vec<Layer> = Vec::new();
        for (stage, finished) in Stage::ALL.into_iter().zip(&record.artifacts.stages) {
            let mut manifest = session.snapshot::<Manifest>(finished.manifest)?.to_record();
            let symbols = match layers.last().filter(|layer| layer.unit_address == manifest.unit) {
                Some(layer) => layer.symbols.clone(),
                None => Arc::new(Symbols::new(Arc::new(session.snapshot::<Unit>(manifest.unit)?.to_record()))),
            };
            if stage == Stage::Emit {
                keep_emitted(&symbols.unit, &mut manifest.functions);
            }
            let mut functions = IndexMap::with_capacity(manifest.functions.len());
            for entry in manifest.functions {
                let name = &symbols.unit.symbol(entry.symbol).name;
                let is_taken = functions.contains_key(name);
                functions.insert(if is_taken { format!("{name}#{}", entry.symbol.0) } else { name.clone() }, entry);
            }
            let Manifest { unit: unit_address, counters, work, .. } = manifest;
            layers.push(Layer { stage, unit_address, symbols, functions, counters, work });
        }
        Ok(History { record, layers })
    }

    /// The function after a stage.
    pub fn view(&self, store: &Store, stage: Stage, function: &str) -> Result<View> {
        let missing = || InspectError::NotFound(format!("there is no function `{function}` after {}", stage.name()));
        self.version(stage, function).ok_or_else(missing)?.view(store)
    }

    /// Whether the work of passes was counted, which it was not in format 1.
    pub(super) fn has_work(&self) -> bool {
        self.layers.iter().any(|layer| !layer.work.is_empty())
    }

    pub(super) fn layers(&self) -> &[Layer] {
        &self.layers
    }

    pub(super) fn layer(&self, stage: Stage) -> Option<&Layer> {
        self.layers.get(stage as usize)
    }

    pub(super) fn version(&self, stage: Stage, function: &str) -> Option<Version<'_>> {
        let layer = self.layer(stage)?;
        Some(Version { layer, entry: layer.functions.get(function)? })
    }

    /// The functions that were imported, of which later stages have no more.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.layers.iter().take(1).flat_map(|layer| layer.functions.keys().map(String::as_str))
    }
}

impl Version<'_> {
    /// Whether the two are equal, as far as that can be seen without opening them.
    pub fn has_hash_of(self, other: Version) -> bool {
        let (own, other_symbols) = (&self.entry.bindings.symbols, &other.entry.bindings.symbols);
        let is_bound_alike = || self.layer.unit_address == other.layer.unit_address && own == other_symbols;
        self.entry.snapshot == other.entry.snapshot && (is_bound_alike() || self.context() == other.context())
    }

    /// How the function is declared, and the symbols in its slots.
    fn context(self) -> (u64, Vec<u64>) {
        let symbols = &self.layer.symbols;
        let bound = self.entry.bindings.symbols.iter().map(|binding| symbols.bound(binding));
        (symbols.definition(self.entry.symbol), bound.collect())
    }

    /// One of its lines, with the bytes of the literals that it names as a comment.
    pub fn with_literals(self, line: &str) -> String {
        let words = Vec::from_iter(line.split([' ', ',', '+', '(', '{', '}']).map(|it| it.trim_start_matches('@')));
        let texts = self.entry.bindings.symbols.iter().filter_map(|binding| {
            let (name, bytes) = self.layer.symbols.literal(binding)?;
            words.iter().any(|word| word.ends_with(name)).then(|| format!(" ; \"{}\"", bytes.escape_ascii()))
        });
        texts.fold(line.into(), |line, text| line + &text)
    }

    pub fn body<T: firn_store::Record>(self, store: &Store) -> Result<Body<T>> {
        Ok(Body { snapshot: store.session()?.snapshot(self.entry.snapshot)?, bindings: self.entry.bindings.clone() })
    }

    pub fn form(self, store: &Store) -> Result<Form> {
        match self.layer.stage {
            Stage::Emit => Ok(self.form_of_code(self.body::<Code>(store)?.snapshot.to_record())),
            _ => self.with_graph(store, |graph| Form::Graph(Shape::new(graph, &self.layer.symbols))),
        }
    }

    pub fn view(self, store: &Store) -> Result<View> {
        if self.layer.stage != Stage::Emit {
            return self.with_graph(store, |graph| View::with_symbols(graph, &self.layer.symbols));
        }
        let code = self.body::<Code>(store)?.snapshot.to_record();
        let listing = super::Listing::of_code(&self.layer.symbols.unit, self.entry, &code);
        Ok(View { listing, form: self.form_of_code(code) })
    }

    /// Bytes after `emit`, and nodes before it.
    pub fn size(self, store: &Store) -> Result<usize> {
        Ok(match self.layer.stage {
            Stage::Emit => self.body::<Code>(store)?.snapshot.view().bytes.len(),
            _ => self.body::<Function>(store)?.snapshot.view().node_count(),
        })
    }

    pub fn spills(self, store: &Store) -> Result<usize> {
        let body = self.body::<Function>(store)?;
        Ok(body.snapshot.view().ops().filter(|&op| op == Op::SPILL.0).count())
    }

    fn form_of_code(self, code: Code) -> Form {
        let (lines, origin_table, variables, calls) = Default::default();
        Form::Code(hash_of((Code { lines, origin_table, variables, calls, ..code }, self.context())))
    }

    pub fn with_graph<R>(self, store: &Store, look: impl FnOnce(&mut Graph) -> R) -> Result<R> {
        let body = self.body(store)?;
        let damaged = |fault| firn_store::Error::Damaged(format!("in snapshot {}, {fault}", self.entry.snapshot));
        check_snapshot(&body, &self.layer.symbols.unit).map_err(damaged)?;
        Ok(GRAPHS.with_borrow_mut(|graphs| {
            graphs.learn_ops_of(body.snapshot.record());
            graphs.with(|graph| {
                *graph.facts() = Facts::new(self.layer.symbols.unit.clone(), self.entry.symbol, &body.bindings);
                graph.thaw(body.snapshot.record());
                look(graph)
            })
        }))
    }
}
