//! Shrinks a unit for as long as a test holds on it, by Zeller and Hildebrandt's delta debugging: each kind of cut is
//! tried on all its places at once, then on halves, and so on down to single ones. The test sees only valid units.

mod cuts;
mod program;

use std::io;

use firn_schema::SymbolId;

use self::cuts::Cut;
pub use self::program::Program;
use super::{InspectError, Result};
use crate::{
    ir::GraphWorld,
    pipeline::{Compiler, Input, Options, table::Stage},
};

/// Every kind of cut is tried coarsely before any is tried finely, while tests are still slow.
const FINENESS: [usize; 3] = [4, 32, usize::MAX];

/// How far a reduction got.
pub struct Reduced {
    /// How many nodes there were, and are.
    pub nodes: [usize; 2],
    pub tests: usize,
}

/// `holds` is given candidates as `.firn` text. Each that it accepts is smaller than the last.
pub fn reduce(input: &Input, holds: impl FnMut(&str) -> io::Result<bool>) -> Result<Reduced> {
    let options = Options::at_level(0);
    let state = Compiler::default().run_until(input, &options, Stage::Import)?;
    if state.stage > Stage::Lower {
        return Err(InspectError::Unsuitable("machine code cannot be reduced; start from `lower` or earlier".into()));
    }
    let best = Program::new(&state);
    let (text, before) = (best.to_text()?, best.nodes());
    let mut search = Search { graphs: GraphWorld::new(options.setup().registry()), best, holds, tests: 1, parts: 1 };
    if !(search.holds)(&text)? {
        let cause = "the test fails on the whole input; it must succeed on what is to be kept";
        return Err(InspectError::FailsAtOnce(cause.into()));
    }
    for parts in FINENESS {
        search.parts = parts;
        while search.round()? {}
    }
    Ok(Reduced { nodes: [before, search.best.nodes()], tests: search.tests })
}

struct Search<F> {
    graphs: GraphWorld,
    best: Program,
    holds: F,
    /// The places of one kind of cut are split into no more parts than this.
    parts: usize,
    tests: usize,
}

impl<F: FnMut(&str) -> io::Result<bool>> Search<F> {
    /// Tries every kind of cut, and says whether any was kept.
    fn round(&mut self) -> Result<bool> {
        let size = self.best.size();
        self.offer(self.best.without_positions())?;
        self.offer(self.best.without_preamble())?;
        self.remove_symbols()?;
        self.minimize(|it| it.best.functions(), |it, functions| Some(it.best.without_bodies(functions)))?;
        for function in self.best.functions() {
            Cut::ALL.into_iter().try_for_each(|cut| self.cut(function, cut))?;
        }
        self.remove_symbols()?;
        Ok(self.best.size() < size)
    }

    fn remove_symbols(&mut self) -> Result<()> {
        self.minimize(|it| it.best.unused_symbols(), |it, symbols| Some(it.best.without_symbols(symbols)))
    }

    fn cut(&mut self, function: SymbolId, cut: Cut) -> Result<()> {
        self.minimize(
            |it| it.best.look_at(&mut it.graphs, function, |graph| cut.places(graph)),
            |it, nodes| {
                it.best.edited(&mut it.graphs, function, |graph| nodes.iter().for_each(|&node| cut.make(graph, node)))
            },
        )
    }

    fn minimize<T>(
        &mut self,
        places: impl Fn(&mut Self) -> Vec<T>,
        without: impl Fn(&mut Self, &[T]) -> Option<Program>,
    ) -> Result<()> {
        let mut remaining = places(self);
        let mut width = remaining.len();
        while width > 0 && remaining.len() / width <= self.parts {
            let mut start = 0;
            while start < remaining.len() {
                let candidate = without(self, &remaining[start..remaining.len().min(start + width)]);
                match candidate.map(|candidate| self.offer(candidate)).transpose()? {
                    Some(true) => remaining = places(self),
                    _ => start += width,
                }
            }
            width = if width == 1 { 0 } else { width.min(remaining.len()).div_ceil(2) };
        }
        Ok(())
    }

    /// Keeps a candidate that is smaller, can be read back, and passes the test.
    fn offer(&mut self, candidate: Program) -> Result<bool> {
        if candidate.size() >= self.best.size() {
            return Ok(false);
        }
        let text = candidate.to_text()?;
        let input = Input { name: "candidate.firn".into(), text: text.clone().into() };
        if Compiler::default().run_until(&input, &Options::at_level(0), Stage::Import).is_err() {
            return Ok(false);
        }
        self.tests += 1;
        let holds = (self.holds)(&text)?;
        if holds {
            self.best = candidate;
        }
        Ok(holds)
    }
}
