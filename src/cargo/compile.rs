//! Compiles the bitcode of one crate, on as many threads as cargo's jobserver can spare.

use std::path::{Path, PathBuf};

use firn_schema::{ObjectFlags, Settings};
use firn_store::Store;
use serde::{Deserialize, Serialize};

use super::{Build, CargoError, Choices, Inherited, Result, archive, runs};
use crate::{
    import::is_bitcode,
    pipeline::{
        Compiler, Emit, Input, Options, Request,
        jobserver::Jobserver,
        program::{Exports, Program},
    },
    profile::ProfileFlags,
};

/// What the linker's stand-in must know of the crate that it links.
#[derive(Serialize, Deserialize)]
pub struct Crate {
    pub name: String,
    pub level: u8,
    /// `None` if it is not stored.
    pub unit: Option<UnitName>,
    /// The real one.
    pub linker: PathBuf,
    /// All bitcode of its link is compiled as one unit.
    pub is_whole_program: bool,
}

impl Inherited for Crate {
    const VARIABLE: &str = "FIRN_CARGO_CRATE";
}

/// Where a crate is in the store.
#[derive(Serialize, Deserialize)]
pub struct UnitName {
    pub profile: String,
    pub name: String,
}

/// As in rustc's own objects, every symbol has a section, so that the linker can drop what is not used.
pub fn options(choices: &Choices, level: u8) -> Result<Options> {
    let Choices { disabled, assignments, .. } = choices.clone();
    let object = ObjectFlags::FUNCTION_SECTIONS | ObjectFlags::DATA_SECTIONS;
    let profiling = ProfileFlags::from_iter(&choices.profile).profiling();
    Ok(Options::new(Settings { level, disabled, assignments, object, profiling })?)
}

pub struct CrateCompiler<'a> {
    build: &'a Build,
    compiled: &'a Crate,
    jobserver: Jobserver,
    /// The crate's own module comes first. Others, such as the allocator's shim, are small and are not stored.
    is_first: bool,
}

impl<'a> CrateCompiler<'a> {
    pub fn new(build: &'a Build, compiled: &'a Crate) -> Self {
        CrateCompiler { build, compiled, jobserver: Jobserver::inherited(), is_first: true }
    }

    /// An archive with objects in place of its bitcode, unless it has none.
    pub fn archive(&mut self, path: &Path) -> Result<Option<Vec<u8>>> {
        let Some(mut members) = archive::read_if_it_has_bitcode(path).map_err(CargoError::at(path))? else {
            return Ok(None);
        };
        for member in members.iter_mut().filter(|member| is_bitcode(&member.bytes)) {
            member.bytes = self.object(std::mem::take(&mut member.bytes))?;
        }
        archive::write(&members).map(Some).map_err(CargoError::at(path))
    }

    /// One object for several modules, each with its name.
    pub fn program(&mut self, modules: Vec<(String, Vec<u8>)>) -> Result<Vec<u8>> {
        self.object(Program { modules, exports: Exports::OfRust }.to_input(String::new()).text)
    }

    pub fn object(&mut self, bitcode: Vec<u8>) -> Result<Vec<u8>> {
        let unit = self.compiled.unit.as_ref();
        let input = Input { name: unit.map_or(&self.compiled.name, |unit| &unit.name).clone(), text: bitcode };
        let unit = unit.filter(|_| std::mem::take(&mut self.is_first));
        let failed = |error| CargoError::Crate { name: self.compiled.name.clone(), source: Box::new(error) };
        self.compile(&input, unit).map_err(failed)
    }

    fn compile(&self, input: &Input, unit: Option<&UnitName>) -> Result<Vec<u8>> {
        let stored = match self.build.store.as_ref().zip(unit) {
            Some((path, unit)) => {
                let store = Store::open_or_create(path)?.with_automatic_runs(true);
                let run = runs::join(self.build, &store, &unit.profile)?;
                Some((store.use_run(&run)?, run, store))
            }
            None => None,
        };
        let jobs = self.jobserver.spare_jobs(input);
        let mut compiler = Compiler::new(jobs.threads());
        compiler.instruments.verify = self.build.choices.verify;
        let options = &options(&self.build.choices, self.compiled.level)?;
        let store = stored.as_ref().map(|(_, run, store)| (store, run.as_str()));
        Ok(compiler.compile(Request { input, options, emit: Emit::Object, store })?.bytes)
    }
}
