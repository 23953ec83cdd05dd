//! A whole program as one unit.
//!
//! Its input is a container of modules. `import` reads each and links them, and from then on the program is stored,
//! resumed, compared and compiled in parallel like any other unit. A stored result names symbols only through slots, so
//! after an edit only those functions are computed again that read what changed.

mod debug;
mod resolve;

use std::{sync::Arc, time::Instant};

use firn_schema::{Binding, Detail, Effort, FailureKind, Unit, UnitFlags};
use hashbrown::{HashMap, HashSet};
use rkyv::{rancor, util::AlignedVec};

use self::resolve::Resolution;
pub use self::resolve::source_name;
use super::{
    CompileError, Functions, Input, UnitState,
    driver::{Driver, StageOutput},
    reach::possible_names,
    table::Stage,
};

const MAGIC: &[u8; 16] = b"\0Firn program 1\0";

/// Modules to link.
#[derive(rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub struct Program {
    /// The name and text of each, in the linker's order.
    pub modules: Vec<(String, Vec<u8>)>,
    pub exports: Exports,
}

/// The symbols that code outside the modules may name. All others become local.
#[derive(rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub enum Exports {
    /// Only `main` if a module defines that, and otherwise all.
    MainOrAll,
    OfExecutable(Vec<String>),
    OfSharedLibrary(Vec<String>),
    /// All but the names that rustc has mangled for a crate. The standard library calls the allocator by names of `__rustc`.
    OfRust,
}

impl Program {
    /// The program as the input of a unit.
    pub fn to_input(&self, name: String) -> Input {
        let bytes = rkyv::to_bytes::<rancor::Panic>(self).unwrap_or_else(|never| match never {});
        Input { name, text: [MAGIC, &bytes[..]].concat() }
    }

    /// `None` unless the input is a program.
    pub(super) fn of(input: &Input) -> Option<Result<Program, CompileError>> {
        let mut aligned = AlignedVec::<16>::new();
        aligned.extend_from_slice(input.text.strip_prefix(MAGIC)?);
        let damaged =
            |_| CompileError::at(FailureKind::Input, &input.name, "the list of the program's modules is damaged");
        Some(rkyv::from_bytes::<_, rancor::Failure>(&aligned).map_err(damaged))
    }
}

impl Driver<'_> {
    pub(super) fn import_program(&self, Program { modules, exports }: Program) -> Result<StageOutput, CompileError> {
        let (start, mut effort) = (Instant::now(), Effort::default());
        let (mut states, mut names, mut computed) = (Vec::new(), Vec::new(), Vec::new());
        for (name, text) in modules {
            let input = Input { name, text };
            let output = self.import_or_load_module(&input)?;
            if output.state.stage != Stage::Import {
                return Err(CompileError::at(
                    FailureKind::Input,
                    input.name,
                    "a program's modules must be at `import`",
                ));
            }
            (effort.computed, effort.reused) =
                (effort.computed + output.effort.computed, effort.reused + output.effort.reused);
            computed.push(output.computed);
            states.push(output.state);
            names.push(input.name);
        }
        let units = Vec::from_iter(states.iter().map(|state| &*state.unit));
        let resolution = Resolution::new(&units, &runtime_names(&states)).map_err(|clash| {
            let [first, second] = clash.modules.map(|module| &names[module]);
            CompileError::at(
                FailureKind::Input,
                self.name,
                format!("both {first} and {second} define `{}`", clash.name),
            )
        })?;
        let computed = computed
            .iter()
            .zip(&resolution.modules)
            .flat_map(|(ids, module)| ids.iter().filter_map(|&id| module.own(id)));
        let computed = computed.collect();
        let state = self.timed(Stage::Import, "link", || link(&states, resolution, &exports));
        effort.microseconds = start.elapsed().as_micros() as u64;
        Ok(StageOutput { state, effort, computed })
    }
}

/// The library functions that the importer calls, and that a module does not declare.
fn runtime_names(states: &[UnitState]) -> HashSet<&str> {
    let bindings = states.iter().flat_map(UnitState::graphs).flat_map(|member| &member.body.bindings.symbols);
    bindings
        .filter_map(|binding| if let Binding::Runtime(name) = binding { Some(name.as_str()) } else { None })
        .collect()
}

fn link(states: &[UnitState], Resolution { symbols, modules }: Resolution, exports: &Exports) -> UnitState {
    // Each kind of CET needs all modules to be fit for it.
    let in_all = states.iter().fold(UnitFlags::all(), |flags, state| flags & state.unit.flags);
    let in_any = states.iter().fold(UnitFlags::empty(), |flags, state| flags | state.unit.flags);
    let mut unit = Unit { symbols, flags: in_all | in_any & UnitFlags::SHAREABLE, ..Unit::default() };
    let globals = unit.symbol_ids().filter(|&id| !unit.symbol(id).traits.linkage.is_local());
    let globals: HashMap<_, _> = globals.map(|id| (unit.symbol(id).name.clone(), id)).collect();
    let (mut members, mut assembly) = (Vec::new(), String::new());
    for (state, module) in states.iter().zip(&modules) {
        unit.assembly += &state.unit.assembly;
        unit.constructors.extend(state.unit.constructors.iter().filter_map(|&entry| module.initializer(entry)));
        unit.destructors.extend(state.unit.destructors.iter().filter_map(|&entry| module.initializer(entry)));
        let first_scope = state.unit.debug.as_ref().map_or(0, |more| debug::append(&mut unit.debug, more, module));
        for member in state.graphs() {
            let Some(symbol) = module.own(member.symbol) else { continue };
            let mut member = super::Member { symbol, ..member.clone() };
            for binding in &mut member.body.bindings.symbols {
                match binding {
                    Binding::Symbol(id) => *id = module.meant(*id),
                    Binding::Runtime(name) => {
                        globals.get(name).into_iter().for_each(|&id| *binding = Binding::Symbol(id))
                    }
                }
            }
            member.body.bindings.scopes.iter_mut().for_each(|scope| *scope += first_scope);
            assembly.extend(assembly_templates(&member).map(|template| template + "\n"));
            members.push(member);
        }
    }
    resolve::internalize(&mut unit, exports, possible_names(&assembly).collect());
    UnitState { functions: Functions::Graphs(members), ..UnitState::new(Stage::Import, Arc::new(unit), Vec::new()) }
}

fn assembly_templates(member: &super::Member) -> impl Iterator<Item = String> {
    let details = member.body.snapshot.load().then(|| &member.body.snapshot.record().details).into_iter().flatten();
    details.filter_map(
        |detail| if let Detail::Assembly(statement) = detail { Some(statement.template.clone()) } else { None },
    )
}
