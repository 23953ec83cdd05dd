//! A unit between two stages, in memory and in the store.

use std::sync::Arc;

use firn_schema::{Code, Counter, Digest, FinishedStage, Function, Manifest, ManifestEntry, Snapshot, SymbolId, Unit};
use firn_store::{Changes, Record, Session};

use super::{reach, summary::Summary, table::Stage};
use crate::ir::{Body, verify::check_snapshot};

/// A unit after a stage: all that the next one starts from.
#[derive(Clone, Debug)]
pub struct UnitState {
    pub stage: Stage,
    pub unit: Arc<Unit>,
    /// Where the unit is stored, if it is.
    pub unit_address: Option<Digest>,
    /// Where all of this is stored, if it is.
    pub manifest: Option<Digest>,
    pub functions: Functions,
    /// How often each rule fired in this stage, if that was counted.
    pub counters: Vec<Counter>,
    /// The work of each pass, likewise.
    pub work: Vec<(String, u64)>,
}

/// A unit's functions, in the order of its source.
#[derive(Clone, Debug)]
pub enum Functions {
    Graphs(Vec<Member>),
    /// After `emit`.
    Code(Vec<Member<Code>>),
}

/// One function of a unit.
#[derive(Clone, Debug)]
pub struct Member<T = Function> {
    pub symbol: SymbolId,
    pub body: Body<T>,
    /// What it does with the unit's symbols, if that is known without reading it.
    pub(super) summary: Option<Arc<Summary>>,
    /// What the stage took to make it, if that was counted.
    pub(super) work: u32,
}

impl UnitState {
    /// A unit that is in no store.
    pub fn new(stage: Stage, unit: Arc<Unit>, functions: Vec<(SymbolId, Body)>) -> UnitState {
        let members = functions.into_iter().map(|(symbol, body)| Member { symbol, body, summary: None, work: 0 });
        UnitState {
            stage,
            unit,
            unit_address: None,
            manifest: None,
            functions: Functions::Graphs(members.collect()),
            counters: Vec::new(),
            work: Vec::new(),
        }
    }

    /// Reads a unit from the store, with those of its functions that are `wanted`.
    pub fn load(
        session: &Session,
        stage: Stage,
        manifest: Digest,
        wanted: impl Fn(&Unit, SymbolId) -> bool,
    ) -> firn_store::Result<UnitState> {
        let Manifest { unit: address, mut functions, counters, work } =
            session.snapshot::<Manifest>(manifest)?.to_record();
        let unit = Arc::new(session.snapshot::<Unit>(address)?.to_record());
        let named = functions.iter().flat_map(|entry| reach::bound_symbols(&entry.bindings).chain([entry.symbol]));
        if named
            .chain(unit.symbols.iter().flat_map(reach::named_by_definition))
            .any(|id| id.0 as usize >= unit.symbols.len())
        {
            return Err(firn_store::Error::Damaged(format!("manifest {manifest} names a symbol that its unit lacks")));
        }
        functions.retain(|entry| wanted(&unit, entry.symbol));
        let functions = match stage {
            Stage::Emit => Functions::Code(load_members(session, functions)?),
            _ => Functions::Graphs(load_members(session, functions)?),
        };
        let state =
            UnitState { stage, unit, unit_address: Some(address), manifest: Some(manifest), functions, counters, work };
        let checked = state.graphs().iter().try_for_each(|member| check_snapshot(&member.body, &state.unit));
        checked.map_err(|fault| firn_store::Error::Damaged(format!("in manifest {manifest}, {fault}")))?;
        Ok(state)
    }

    /// Adds the unit's manifest and all that it names to `changes`. The store writes only what it lacks.
    pub(super) fn save(&mut self, changes: &mut Changes) -> FinishedStage {
        let unit =
            *self.unit_address.get_or_insert_with(|| changes.add_snapshot(Snapshot::new(&*self.unit).bytes().clone()));
        let functions = match &self.functions {
            Functions::Graphs(members) => save_members(members, changes),
            Functions::Code(members) => save_members(members, changes),
        };
        let count = functions.len() as u32;
        let manifest =
            Snapshot::new(&Manifest { unit, functions, counters: self.counters.clone(), work: self.work.clone() });
        FinishedStage { manifest: *self.manifest.insert(changes.add_manifest(&manifest)), functions: count }
    }

    /// The functions as graphs. There are none after `emit`.
    pub fn graphs(&self) -> &[Member] {
        match &self.functions {
            Functions::Graphs(members) => members,
            Functions::Code(_) => &[],
        }
    }

    /// The functions as machine code. There are none before `emit`.
    pub fn code(&self) -> &[Member<Code>] {
        match &self.functions {
            Functions::Graphs(_) => &[],
            Functions::Code(members) => members,
        }
    }

    /// The functions that `stage` works on. Discardable ones that nothing reaches go before `inline`, and again
    /// after it and after `optimize`, which take calls away.
    pub(super) fn inputs_of(&self, stage: Stage) -> Vec<&Member> {
        let external = match stage {
            Stage::Inline => reach::ExternalBodies::Inlinable,
            Stage::Optimize | Stage::Lower => reach::ExternalBodies::Dropped,
            _ => return self.graphs().iter().collect(),
        };
        let live = reach::live_symbols(&self.unit, self.graphs().iter().map(Member::bindings), external);
        self.graphs().iter().filter(|member| live[member.symbol.0 as usize]).collect()
    }
}

impl<T> Member<T> {
    pub(super) fn bindings(&self) -> (SymbolId, &firn_schema::Bindings) {
        (self.symbol, &self.body.bindings)
    }
}

fn load_members<T: Record>(session: &Session, entries: Vec<ManifestEntry>) -> firn_store::Result<Vec<Member<T>>> {
    let load = |ManifestEntry { symbol, snapshot, bindings, work }| {
        Ok(Member { symbol, body: Body { snapshot: session.snapshot(snapshot)?, bindings }, summary: None, work })
    };
    entries.into_iter().map(load).collect()
}

fn save_members<T>(members: &[Member<T>], changes: &mut Changes) -> Vec<ManifestEntry> {
    let save = |Member { symbol, body: Body { snapshot, bindings }, work, .. }: &Member<T>| {
        // A deferred snapshot is in the store, and the commit of its unit makes sure that it still is.
        if !snapshot.is_deferred() {
            changes.add_hashed_snapshot(snapshot.address(), snapshot.bytes().clone());
        }
        ManifestEntry { symbol: *symbol, snapshot: snapshot.address(), bindings: bindings.clone(), work: *work }
    };
    members.iter().map(save).collect()
}
