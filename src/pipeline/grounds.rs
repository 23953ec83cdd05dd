//! What shows that a stored result holds for a function, and what the result's slots then stand for.

use firn_schema::{Bindings, Snapshot};

use super::{
    table::Stage,
    worker::{Job, Outcome},
};
use crate::ir::{Facts, Index, Query, ScopeSlot, Slot, SlotMap};

/// The part of a stored outcome that only this build can read.
#[derive(rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub(super) enum Grounds {
    /// The key covers the whole unit, so the unit's own numbers still hold.
    SameUnit(Bindings),
    /// It holds wherever the queries get the same answers. The output's slots are given by the stage's own.
    Answers { queries: Vec<Query>, digest: [u8; blake3::OUT_LEN], symbols: Vec<u32>, scopes: Vec<u32> },
}

impl Grounds {
    pub fn of<T>(stage: Stage, outcome: &Outcome<T>) -> Grounds {
        if stage == Stage::Import {
            return Grounds::SameUnit(outcome.body.bindings.clone());
        }
        Grounds::Answers {
            queries: outcome.queries.clone(),
            digest: outcome.digest.expect("a worker with a store records facts").into(),
            symbols: outcome.slots.symbols.iter().map(|slot| slot.index() as u32).collect(),
            scopes: outcome.slots.scopes.iter().map(|slot| slot.index() as u32).collect(),
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        Snapshot::new(self).bytes().to_vec()
    }

    pub fn decode(bytes: &[u8]) -> Option<Grounds> {
        Some(Snapshot::<Grounds>::from_bytes(bytes.into()).ok()?.to_record())
    }

    pub fn queries(&self) -> &[Query] {
        match self {
            Grounds::SameUnit(_) => &[],
            Grounds::Answers { queries, .. } => queries,
        }
    }

    /// The output's bindings, if the result holds for a function whose input is bound like this.
    pub fn replay(&self, job: &Job, input: &Bindings) -> Option<Bindings> {
        match self {
            Grounds::SameUnit(bindings) => Some(bindings.clone()),
            Grounds::Answers { queries, digest, symbols, scopes } => {
                let mut facts = Facts::new(job.surroundings.clone(), job.function, input).recording();
                if !queries.iter().all(|query| facts.replay(query)) || facts.digest()? != *digest {
                    return None;
                }
                facts.bindings(&SlotMap {
                    symbols: symbols.iter().map(|&slot| Slot::new(slot as usize)).collect(),
                    scopes: scopes.iter().map(|&slot| ScopeSlot::new(slot as usize)).collect(),
                })
            }
        }
    }
}
