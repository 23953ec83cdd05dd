//! A unit under reduction, and the smaller ones that can be made from it.

use std::{collections::BTreeMap, sync::Arc};

use firn_schema::{Binding, Definition, Function, Linkage, Snapshot, Symbol, SymbolId, Unit};
use indexmap::IndexSet;

use crate::{
    inspect::Result,
    ir::{Body, Facts, Graph, GraphWorld, Op, State, verify::verify},
    pipeline::{UnitState, table::Stage},
};

#[derive(Clone)]
pub struct Program {
    stage: Stage,
    unit: Arc<Unit>,
    bodies: BTreeMap<SymbolId, Body>,
}

impl Program {
    pub fn new(state: &UnitState) -> Program {
        let bodies = state.graphs().iter().map(|member| (member.symbol, member.body.clone())).collect();
        Program { stage: state.stage, unit: state.unit.clone(), bodies }
    }

    pub fn to_text(&self) -> Result<String> {
        Ok(UnitState::new(self.stage, self.unit.clone(), self.bodies.clone().into_iter().collect()).to_text("")?)
    }

    pub fn nodes(&self) -> usize {
        self.bodies.values().map(|body| body.snapshot.record().ops.len()).sum()
    }

    /// What every step lowers, so that the search ends. Constants come for free.
    pub fn size(&self) -> impl Ord + use<> {
        let functions = || self.bodies.values().map(|body| body.snapshot.record());
        let nodes = functions().flat_map(|function| &function.ops).filter(|&&op| op != Op::CONST.0).count();
        let edges: usize = functions().map(|function| function.inputs.len()).sum();
        let Unit { symbols, assembly, constructors, destructors, debug, .. } = &*self.unit;
        (nodes, edges, symbols.len(), assembly.len() + constructors.len() + destructors.len(), debug.is_some())
    }

    pub fn functions(&self) -> Vec<SymbolId> {
        self.bodies.keys().copied().collect()
    }

    pub fn unit(&self) -> &Unit {
        &self.unit
    }

    /// A function with what it names, and with as many of its callees as have `most_nodes` in all. Gives its new id too.
    pub fn around(&self, function: SymbolId, most_nodes: usize) -> Option<(Program, SymbolId)> {
        let (mut needed, mut next, mut room, mut left_out) = (IndexSet::from([function]), 0, most_nodes, Vec::new());
        while let Some(&id) = needed.get_index(next) {
            next += 1;
            needed.extend(mentions(&mut self.unit.symbol(id).clone()).into_iter().map(|id| *id));
            let Some(body) = self.bodies.get(&id) else { continue };
            let Some(rest) = room.checked_sub(body.snapshot.record().ops.len()) else {
                left_out.push((id != function).then_some(id)?);
                continue;
            };
            room = rest;
            needed.extend(
                body.bindings
                    .symbols
                    .iter()
                    .filter_map(|it| if let Binding::Symbol(id) = *it { Some(id) } else { None }),
            );
        }
        let unused = Vec::from_iter(self.unit.symbol_ids().filter(|id| !needed.contains(id)));
        let new_id = SymbolId(function.0 - unused.partition_point(|&gone| gone < function) as u32);
        Some((self.without_bodies(&left_out).without_symbols(&unused), new_id))
    }

    pub fn look_at<R>(&self, graphs: &mut GraphWorld, function: SymbolId, look: impl FnOnce(&mut Graph) -> R) -> R {
        let body = &self.bodies[&function];
        graphs.with(|graph| {
            *graph.facts() = Facts::new(self.unit.clone(), function, &body.bindings);
            graph.thaw(body.snapshot.record());
            look(graph)
        })
    }

    /// Nothing if the verifier objects to the edit.
    pub fn edited(
        &self,
        graphs: &mut GraphWorld,
        function: SymbolId,
        edit: impl FnOnce(&mut Graph),
    ) -> Option<Program> {
        let body = self.look_at(graphs, function, |graph| {
            edit(graph);
            graph.set_state(graph.state() & State::CONSTRAINTS);
            verify(graph).ok()?;
            Some(graph.freeze())
        })?;
        let mut program = self.clone();
        program.bodies.insert(function, body);
        Some(program)
    }

    pub fn without_positions(&self) -> Program {
        let mut program = self.clone();
        Arc::make_mut(&mut program.unit).debug = None;
        for body in program.bodies.values_mut() {
            let (origins, origin_table, assignments) = Default::default();
            body.snapshot = Snapshot::new(&Function {
                origins,
                origin_table,
                assignments,
                scope_slots: 0,
                ..body.snapshot.to_record()
            });
            body.bindings.scopes.clear();
        }
        program
    }

    pub fn without_preamble(&self) -> Program {
        let (assembly, constructors, destructors) = Default::default();
        Program {
            unit: Arc::new(Unit { assembly, constructors, destructors, ..Unit::clone(&self.unit) }),
            ..self.clone()
        }
    }

    /// What another unit would define becomes this one's own, so that it stays where it is not inlined.
    pub fn self_contained(mut self) -> Program {
        for symbol in &mut Arc::make_mut(&mut self.unit).symbols {
            if symbol.traits.linkage == Linkage::AvailableExternally {
                symbol.traits.linkage = Linkage::External;
            }
        }
        self
    }

    /// These functions become declarations.
    pub fn without_bodies(&self, functions: &[SymbolId]) -> Program {
        let mut program = self.clone();
        for id in functions {
            program.bodies.remove(id);
            let symbol = &mut Arc::make_mut(&mut program.unit).symbols[id.0 as usize];
            (symbol.traits.linkage, symbol.comdat) = (Linkage::External, None);
            if let Definition::Function { has_body, .. } = &mut symbol.definition {
                *has_body = false;
            }
        }
        program
    }

    /// The symbols that no other one names.
    pub fn unused_symbols(&self) -> Vec<SymbolId> {
        let mut is_used = vec![false; self.unit.symbols.len()];
        self.clone().visit_mentions(|by, id| is_used[id.0 as usize] |= by != Some(*id));
        self.unit.symbol_ids().filter(|id| !is_used[id.0 as usize]).collect()
    }

    /// Leaves out some of the [unused symbols](Program::unused_symbols), which are in order.
    pub fn without_symbols(&self, unused: &[SymbolId]) -> Program {
        let new_id = |id: SymbolId| unused.binary_search(&id).err().map(|gone| SymbolId(id.0 - gone as u32));
        let kept = self.unit.symbol_ids().filter(|&id| new_id(id).is_some());
        let unit = Unit { symbols: kept.map(|id| self.unit.symbol(id).clone()).collect(), ..Unit::clone(&self.unit) };
        let bodies = self.bodies.iter().filter_map(|(&id, body)| Some((new_id(id)?, body.clone()))).collect();
        let mut program = Program { stage: self.stage, unit: Arc::new(unit), bodies };
        program.visit_mentions(|_, id| *id = new_id(*id).expect("a symbol that is named is kept"));
        program
    }

    /// Visits each mention of a symbol, with the symbol whose definition holds it.
    fn visit_mentions(&mut self, mut visit: impl FnMut(Option<SymbolId>, &mut SymbolId)) {
        let unit = Arc::make_mut(&mut self.unit);
        for (symbol, by) in unit.symbols.iter_mut().zip(0..) {
            mentions(symbol).into_iter().for_each(|id| visit(Some(SymbolId(by)), id));
        }
        for entry in unit.constructors.iter_mut().chain(&mut unit.destructors) {
            entry.key.iter_mut().chain([&mut entry.function]).for_each(|id| visit(None, id));
        }
        for (&by, body) in &mut self.bodies {
            for binding in &mut body.bindings.symbols {
                if let Binding::Symbol(id) = binding {
                    visit(Some(by), id);
                }
            }
        }
    }
}

fn mentions(symbol: &mut Symbol) -> Vec<&mut SymbolId> {
    match &mut symbol.definition {
        Definition::Variable { contents: Some(data), .. } => {
            data.references.iter_mut().flat_map(|it| it.base.iter_mut().chain([&mut it.target])).collect()
        }
        Definition::Alias { target: id, .. }
        | Definition::Ifunc { resolver: id }
        | Definition::Label { function: id, .. } => {
            vec![id]
        }
        Definition::Function { .. } | Definition::Variable { .. } => Vec::new(),
    }
}
