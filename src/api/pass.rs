//! A plugin's pass, and testing it.

use bevy_ecs::system::BoxedSystem;

use super::{Error, ErrorKind, PassOption, Result, State};
use crate::{
    interp::Stop,
    ir,
    pipeline::{
        Additions, Options,
        worker::{Setup, Worker},
    },
    testing::{Generator, Oracle},
};

/// A `bevy_ecs` system that works on one function, with the graph state that it needs and leaves.
///
/// Its result must follow from the [`Graph`](super::Graph) and its [`NodeData`](super::NodeData) alone, because results
/// are reused. It runs from `-O1` on, unless it is [required](Pass::required).
#[derive(Clone, Copy, Debug)]
pub struct Pass(pub(super) ir::Pass);

impl Pass {
    /// `name` is what `--disable`, `blame` and `bisect` call it, and `summary` its line in `firn passes`. Write the
    /// last argument as `|| firn::system(function)`: each thread makes a system of its own.
    pub const fn new(name: &'static str, summary: &'static str, system: fn() -> BoxedSystem) -> Pass {
        Pass(ir::Pass { is_plugins: true, ..ir::Pass::new(name, summary, system).makes(ir::ChangeSet::all()) })
            .requires(State::CONSISTENT_DOMINANCE)
    }

    /// These properties, too, are established before it runs. Dominance always is.
    #[must_use]
    pub const fn requires(self, state: State) -> Pass {
        Pass(self.0.requires(self.0.requires.union(state.difference(State::CONSTRAINTS))))
    }

    /// These properties survive its edits. Those about control flow always do if it edits no block or edge.
    #[must_use]
    pub const fn preserves(self, state: State) -> Pass {
        Pass(self.0.preserves(state))
    }

    /// The numbers that `--set PASS.OPTION=VALUE` changes, and that it reads through [`Graph::option`](super::Graph::option).
    #[must_use]
    pub const fn options(self, options: &'static [PassOption]) -> Pass {
        Pass(self.0.options(options))
    }

    /// It runs at every level and on `optnone` functions too, and neither `--disable` nor `bisect` leaves its edits out.
    #[must_use]
    pub const fn required(self) -> Pass {
        Pass(self.0.required())
    }

    /// Runs the pass on a generated program, and checks with the verifier and the interpreter that the program still
    /// does the same. Any numbers are genes, and leaving some out makes a smaller program, so a property-testing
    /// library or a fuzzer can supply and shrink them. The error shows the program.
    ///
    /// A pass that uses a plugin's ops or components needs that plugin installed.
    pub fn check(&self, genes: &[u64]) -> Result<()> {
        self.check_name()?;
        let program = Generator::default().program(genes);
        let check = || {
            let oracle = match Oracle::new(&program) {
                Err(Stop::Limit(_)) => return Ok(()),
                oracle => oracle.map_err(|stop| stop.to_string())?,
            };
            let mut worker = Worker::new(Setup { verify: true, ..Options::at_level(2).setup() });
            let passes = Vec::from_iter([self.0].into_iter().chain(Additions::installed().lowering));
            oracle.check_graphs(&worker.run_passes_on_unit(&passes, &program).map_err(|error| error.to_string())?)
        };
        check().map_err(|fault| {
            let text = program.to_text("program").unwrap_or_default();
            Error::new(ErrorKind::Internal, format!("after `{}`: {fault}\nThe program is:\n{text}", self.0.name))
        })
    }

    pub(super) fn check_name(&self) -> Result<()> {
        let name = self.0.name;
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
            return Err(Error::usage(format!(
                "a pass's name is made of letters, digits, `-` and `_`, unlike `{name}`"
            )));
        }
        Ok(())
    }
}
