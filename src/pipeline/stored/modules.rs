//! Stores each module of a whole program as if it were a unit, so that a link parses only those that have changed.

use firn_schema::{Digest, Effort, FinishedStage, Memo};
use firn_store::digest;

use super::provenance;
use crate::pipeline::{
    CompileError, Input, UnitState,
    cache::Cache,
    driver::{Driver, StageOutput},
    table::Stage,
};

impl Driver<'_> {
    /// The key of a stage's result for a whole unit, given the manifest before it or else the digest of the input.
    pub(super) fn unit_key(&self, cache: &Cache, stage: Stage, before: Digest, is_firn: bool) -> Digest {
        // The limit is checked function by function, which a skipped stage would escape.
        cache.unit_key(stage, &((before, is_firn), self.compiler.max_nodes))
    }

    /// Queues a stage's result under its key. `text` is the digest of the input, if the stage is `import`.
    pub(super) fn save(
        &self,
        cache: &Cache,
        stage: Stage,
        key: Digest,
        state: &mut UnitState,
        text: Option<Digest>,
    ) -> FinishedStage {
        let pending = &mut *cache.pending();
        let finished = self.timed(stage, "store", || state.save(&mut pending.changes));
        if state.stage == stage {
            pending.add_memo(key, Memo::Stage(finished));
        }
        if let Some(text) = text {
            provenance::record(pending, finished, text, self.setup_key.options.settings().level);
        }
        finished
    }

    pub(in crate::pipeline) fn import_or_load_module(&self, input: &Input) -> Result<StageOutput, CompileError> {
        let Some(cache) = &self.cache else { return self.import_module(input) };
        let text = digest(&input.text);
        let key = self.unit_key(cache, Stage::Import, text, input.is_firn());
        if let Some(Memo::Stage(finished)) = cache.memo(key)? {
            let load = || UnitState::load(&cache.store.session()?, Stage::Import, finished.manifest, |_, _| true);
            let state = self.timed(Stage::Import, "store", load)?;
            self.report().count(Stage::Import, &state.counters);
            cache.pending().add_memo(key, Memo::Stage(finished));
            let effort = Effort { reused: finished.functions, ..Effort::default() };
            return Ok(StageOutput { state, effort, computed: Vec::new() });
        }
        let mut output = self.import_module(input)?;
        if output.state.stage == Stage::Import {
            self.save(cache, Stage::Import, key, &mut output.state, Some(text));
        }
        Ok(output)
    }
}
