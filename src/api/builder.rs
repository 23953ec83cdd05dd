//! Building a unit from a front end of one's own.

use std::sync::Arc;

use bevy_ecs::system::SystemState;
use firn_schema::{
    Attributes, Data, Definition, Initializer, Linkage, Param, Reference, Signature, SymbolFlags, SymbolId,
    SymbolTraits,
};
use hashbrown::{HashMap, HashSet};

use super::{Error, ErrorKind, FunctionBuilder, Graph, Mode, Result, Unit, error::Cause};
use crate::{
    ir::{self, Body, Facts, GraphWorld},
    pipeline::{
        Options, UnitState,
        table::Stage,
        worker::{Setup, Worker},
    },
};

/// Enough for any mode.
const DATA_ALIGNMENT: u32 = 16;

/// A function or variable of the unit that is being built. It means nothing to another builder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(pub(super) SymbolId);

/// A part of a variable's first value. Parts follow each other without padding.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Datum<'a> {
    /// These bytes.
    Bytes(&'a [u8]),
    /// This many bytes of zero.
    Zeros(u64),
    /// A symbol's address, in eight bytes.
    Address(Symbol),
}

/// Makes a [`Unit`]. Functions follow the C calling convention, and variables are local to the unit.
///
/// ```
/// use firn::{Compiler, Mode, Op, Stage, UnitBuilder};
///
/// let mut builder = UnitBuilder::new("squares");
/// let square = builder.declare("square", &[Mode::I32], &[Mode::I32]);
/// builder.define(square, |f| {
///     let x = f.parameter(0);
///     let product = f.binary(Op::MUL, x, x);
///     f.return_values(&[product]);
/// })?;
/// let graphs = Compiler::default().graphs(&builder.finish()?, Stage::Optimize)?;
/// assert_eq!(graphs.interpret("square", &[7])?.results, [Some(49)]);
/// # Ok::<(), firn::Error>(())
/// ```
pub struct UnitBuilder {
    name: String,
    unit: firn_schema::Unit,
    signatures: HashMap<SymbolId, Signature>,
    bodies: Vec<(SymbolId, Body)>,
    graphs: GraphWorld,
    access: SystemState<Graph<'static>>,
}

impl UnitBuilder {
    /// An empty unit of this name.
    pub fn new(name: &str) -> UnitBuilder {
        let mut graphs = GraphWorld::new(Options::at_level(0).setup().registry());
        let access = SystemState::new(&mut graphs.world);
        let (unit, signatures, bodies) = Default::default();
        UnitBuilder { name: name.into(), unit, signatures, bodies, graphs, access }
    }

    /// Declares a function. Unless it is defined later, the linker has to find it.
    pub fn declare(&mut self, name: &str, parameters: &[Mode], results: &[Mode]) -> Symbol {
        let definition = Definition::Function { attributes: Attributes::empty(), has_body: false, checks: None };
        let symbol = self.add(name, SymbolTraits::default(), definition);
        let params = |modes: &[Mode]| modes.iter().copied().map(Param::plain).collect();
        let signature = Signature { params: params(parameters), results: params(results), ..Signature::default() };
        self.signatures.insert(symbol.0, signature);
        symbol
    }

    /// Declares a function that takes further arguments after these, as `printf` does.
    pub fn declare_variadic(&mut self, name: &str, parameters: &[Mode], results: &[Mode]) -> Symbol {
        let symbol = self.declare(name, parameters, results);
        self.signatures.entry(symbol.0).and_modify(|signature| signature.variadic = true);
        symbol
    }

    /// Defines a variable.
    pub fn variable(&mut self, name: &str, contents: &[Datum]) -> Symbol {
        self.data(name, contents, SymbolFlags::empty())
    }

    /// Defines a variable that is never written.
    pub fn constant(&mut self, name: &str, contents: &[Datum]) -> Symbol {
        self.data(name, contents, SymbolFlags::CONSTANT)
    }

    /// Gives a declared function the body that `build` makes, and hands on what `build` returns.
    pub fn define<R>(&mut self, function: Symbol, build: impl FnOnce(&mut FunctionBuilder) -> R) -> Result<R> {
        let symbol = self.unit.symbols.get_mut(function.0.0 as usize);
        let Some(firn_schema::Symbol {
            name, definition: Definition::Function { has_body: has_body @ false, .. }, ..
        }) = symbol
        else {
            return Err(Error::usage("only a declared function that has no body yet can be defined"));
        };
        let editor = self.access.get_mut(&mut self.graphs.world).expect("a graph world has the graph's resources");
        *editor.graph.facts() = Facts::default();
        let mut builder = FunctionBuilder::begin(editor, &self.signatures, function);
        let built = build(&mut builder);
        builder.finish();
        let body = self.graphs.with(freeze).map_err(|fault| Error::usage(format!("in `{name}`: {fault}")))?;
        *has_body = true;
        self.bodies.push((function.0, body));
        Ok(built)
    }

    /// Has a defined function without parameters or results run when the program starts.
    pub fn at_start(&mut self, function: Symbol) {
        self.unit.constructors.push(initializer(function));
    }

    /// Has such a function run when the program exits.
    pub fn at_exit(&mut self, function: Symbol) {
        self.unit.destructors.push(initializer(function));
    }

    /// Verifies every function, and gives the unit.
    pub fn finish(mut self) -> Result<Unit> {
        let mut names = HashSet::new();
        if let Some(symbol) = self.unit.symbols.iter().find(|symbol| !names.insert(&symbol.name)) {
            return Err(Error::usage(format!("two symbols are named `{}`", symbol.name)));
        }
        drop(names);
        self.bodies.sort_by_key(|&(id, _)| id);
        let state = UnitState::new(Stage::Import, Arc::new(self.unit), self.bodies);
        let mut worker = Worker::new(Setup { verify: true, ..Options::at_level(0).setup() });
        worker.run_passes_on_unit(&[], &state).map_err(|fault| Error::new(ErrorKind::Input, fault))?;
        Ok(Unit::from_text(&self.name, state.to_text(&self.name).map_err(Cause::publish)?))
    }

    fn data(&mut self, name: &str, contents: &[Datum], flags: SymbolFlags) -> Symbol {
        let (mut data, mut size) = (Data::default(), 0);
        for &datum in contents {
            size += match datum {
                Datum::Zeros(length) => length,
                Datum::Bytes(bytes) => {
                    data.chunks.extend((!bytes.is_empty()).then(|| (size, bytes.to_vec())));
                    bytes.len() as u64
                }
                Datum::Address(Symbol(target)) => {
                    data.references.push(Reference { offset: size, size: 8, target, addend: 0, base: None });
                    8
                }
            };
        }
        let traits = SymbolTraits { linkage: Linkage::Internal, flags, align: DATA_ALIGNMENT, ..Default::default() };
        self.add(name, traits, Definition::Variable { size, contents: Some(data) })
    }

    fn add(&mut self, name: &str, traits: SymbolTraits, definition: Definition) -> Symbol {
        self.unit.symbols.push(firn_schema::Symbol {
            name: name.into(),
            traits,
            section: None,
            comdat: None,
            definition,
        });
        Symbol(SymbolId(self.unit.symbols.len() as u32 - 1))
    }
}

fn initializer(function: Symbol) -> Initializer {
    Initializer { priority: u16::MAX, function: function.0, key: None }
}

fn freeze(graph: &mut ir::Graph) -> Result<Body, String> {
    graph.failure().map(str::to_owned).map_or_else(|| Ok(graph.freeze()), Err)
}
