//! What is stored beside a function's result: what it depends on, and what later steps want to know of it.

use std::sync::Arc;

use firn_schema::{Bindings, Digest, Snapshot};

use super::{
    report::RuleCounts,
    summary::Summary,
    worker::{Job, Outcome},
};
use crate::ir::{Facts, Index, Query, ScopeSlot, Slot, SlotMap};

/// The part of a stored outcome that only this build can read.
#[derive(rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub(super) struct Metadata {
    pub dependencies: Dependencies,
    pub nodes: u32,
    pub rule_counts: RuleCounts,
    /// Only after `simplify` and `inline`.
    pub summary: Option<Arc<Summary>>,
}

/// A result holds wherever its queries get the same answers. The output's slots are given by the stage's own.
#[derive(rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub(super) struct Dependencies {
    pub queries: Vec<Query>,
    answers: Digest,
    symbols: Vec<u32>,
    scopes: Vec<u32>,
}

impl Metadata {
    pub fn encode(&self) -> Vec<u8> {
        Snapshot::new(self).bytes().to_vec()
    }

    pub fn decode(bytes: &[u8]) -> Option<Metadata> {
        rkyv::from_bytes::<Metadata, rkyv::rancor::Failure>(bytes).ok()
    }
}

impl Dependencies {
    pub fn take_from<T>(outcome: &mut Outcome<T>) -> Dependencies {
        Dependencies {
            queries: std::mem::take(&mut outcome.queries),
            answers: outcome.digest.expect("a worker with a store records facts").into(),
            symbols: outcome.slots.symbols.iter().map(|slot| slot.index() as u32).collect(),
            scopes: outcome.slots.scopes.iter().map(|slot| slot.index() as u32).collect(),
        }
    }

    /// The output's bindings, if the result holds for a function whose input is bound like this.
    pub fn replay(&self, job: &Job, input: &Bindings) -> Option<Bindings> {
        let mut facts = Facts::new(job.context.clone(), job.function, input).recording();
        if !self.queries.iter().all(|query| facts.replay(query)) || Digest::from(facts.digest()?) != self.answers {
            return None;
        }
        facts.bindings(&SlotMap {
            symbols: self.symbols.iter().map(|&slot| Slot::new(slot as usize)).collect(),
            scopes: self.scopes.iter().map(|&slot| ScopeSlot::new(slot as usize)).collect(),
        })
    }
}
