//! Makes well-formed test programs from any list of numbers, so that proptest and libFuzzer can both drive it.
//!
//! Each number is a gene that decides one statement, or opens or closes a construct. Dropping a gene drops that and
//! little else, which is what makes shrinking work. Programs end, and poison reaches nothing but the observed variable.

mod access;
mod builder;
mod call;
pub(super) mod choices;
mod control;
mod expression;
mod function;
mod lone_expression;
mod machine;
mod nests;
mod vectors;

use std::sync::{Arc, LazyLock};

use firn_schema::{Binding, Definition, Linkage, Symbol, SymbolFlags, SymbolId, SymbolTraits};

use self::{builder::Builder, choices::Choices, function::Callable};
use super::ENTRY;
use crate::{
    ir::{Facts, Graph, GraphWorld, Registry, UnitContext, text::Module},
    pipeline::{UnitState, table::Stage},
};

const MOST_FUNCTIONS: usize = 6;
/// One gene in this many begins a function.
const FUNCTION_RARITY: u64 = 24;

/// The variables and helper functions that every program has.
static PRELUDE: LazyLock<Module> = LazyLock::new(|| {
    crate::ir::text::parse(include_str!("prelude.firn"), &Registry::default()).expect("the prelude is well-formed")
});

/// A world to build in, with no rules, so that programs come out as they were meant.
pub struct Generator {
    graphs: GraphWorld,
}

/// A program so far.
struct Program {
    module: Module,
    functions: Vec<Callable>,
}

impl Default for Generator {
    fn default() -> Self {
        Generator { graphs: GraphWorld::new(Registry::default()) }
    }
}

impl Generator {
    /// A test program.
    pub fn program(&mut self, genes: &[u64]) -> UnitState {
        let mut program = Program { module: PRELUDE.clone(), functions: Vec::new() };
        for (index, genes) in genes.chunk_by(|_, next| next % FUNCTION_RARITY != 0).take(MOST_FUNCTIONS).enumerate() {
            self.define(&mut program, &format!("f{index}"), |graph, program, id| {
                let callable = Builder::function(graph, program, id, Choices::new(genes[0]), &genes[1..]);
                program.functions.push(callable);
            });
        }
        self.define(&mut program, ENTRY, |graph, program, id| Builder::entry(graph, program, id));
        program.finish()
    }

    fn define(&mut self, program: &mut Program, name: &str, build: impl FnOnce(&mut Graph, &mut Program, SymbolId)) {
        let id = program.declare(name.to_owned(), Linkage::External, Definition::Ifunc { resolver: SymbolId(0) });
        self.graphs.with(|graph| {
            *graph.facts() = Facts::default();
            build(graph, program, id);
            let attributes = graph.header().attributes;
            program.module.unit.symbols[id.0 as usize].definition =
                Definition::Function { attributes, has_body: true, checks: None };
            program.module.bodies.push((id, graph.freeze()));
        });
    }
}

impl Program {
    fn declare(&mut self, name: String, linkage: Linkage, definition: Definition) -> SymbolId {
        let traits = SymbolTraits { linkage, flags: SymbolFlags::DSO_LOCAL, ..SymbolTraits::default() };
        let symbols = &mut self.module.unit.symbols;
        symbols.push(Symbol { name, traits, section: None, comdat: None, definition });
        SymbolId(symbols.len() as u32 - 1)
    }

    fn binding(&self, name: &str) -> Binding {
        self.module.unit.find(name).map_or_else(|| Binding::Runtime(name.to_owned()), Binding::Symbol)
    }

    fn finish(self) -> UnitState {
        UnitState::new(Stage::Import, Arc::new(self.module.unit), self.module.bodies)
    }
}
