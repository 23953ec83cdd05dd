//! The records whose layout has changed since format 1, as they were then. These definitions must never change.
//!
//! The types that they take from `firn_schema` are laid out as they were, but for new variants at the end of enums.
//! Before changing one of those, copy it here.

use firn_schema::{
    self as new, Artifacts, Attributes, Digest, Effort, Extension, Failure, ObjectFlags, Origin, Source, TargetFeatures,
};
use rkyv::{Archive, Deserialize};

#[derive(Archive, Deserialize)]
pub(super) struct Manifest {
    unit: Digest,
    functions: Vec<ManifestEntry>,
    counters: Vec<new::Counter>,
}

#[derive(Archive, Deserialize)]
struct ManifestEntry {
    symbol: new::SymbolId,
    snapshot: Digest,
    bindings: new::Bindings,
}

impl From<Manifest> for new::Manifest {
    fn from(Manifest { unit, functions, counters }: Manifest) -> new::Manifest {
        let entry =
            |ManifestEntry { symbol, snapshot, bindings }| new::ManifestEntry { symbol, snapshot, bindings, work: 0 };
        new::Manifest { unit, functions: functions.into_iter().map(entry).collect(), counters, work: Vec::new() }
    }
}

#[derive(Archive, Deserialize)]
pub(super) struct Function {
    ops: Vec<u16>,
    modes: Vec<u8>,
    flags: Vec<u16>,
    blocks: Vec<u32>,
    ranks: Vec<u32>,
    input_ends: Vec<u32>,
    attributes: Vec<u32>,
    origins: Vec<u32>,
    registers: Vec<u8>,
    inputs: Vec<u32>,
    attribute_table: Vec<Attribute>,
    details: Vec<Detail>,
    origin_table: Vec<Origin>,
    header: Header,
    constraints: u16,
    scheduled: bool,
    symbol_slots: u32,
    scope_slots: u32,
    op_names: Vec<(u16, String)>,
    extensions: Vec<Extension>,
}

#[derive(Archive, Deserialize)]
struct Header {
    signature: Signature,
    attributes: Attributes,
    features: u32,
    personality: Option<u32>,
}

#[derive(Archive, Deserialize)]
struct Signature {
    params: Vec<Param>,
    results: Vec<Param>,
    variadic: bool,
}

#[derive(Archive, Deserialize)]
struct Param {
    mode: new::Mode,
    passing: new::Passing,
    facts: new::ParamFacts,
}

#[derive(Archive, Deserialize)]
enum Detail {
    Wide(u128),
    Signature(Signature),
    Cases(Vec<Case>),
    AliasClass(Vec<u64>),
    Assembly(new::InlineAssembly),
    Handler(new::Handler),
    Name(String),
    Words(Vec<u32>),
}

#[derive(Archive, Deserialize)]
struct Case {
    low: u64,
    high: u64,
    successor: u32,
}

#[derive(Archive, Deserialize)]
struct Attribute {
    bits: u64,
    extra: u32,
    symbol: u32,
    detail: u32,
}

#[derive(Archive, Deserialize)]
pub(super) struct Run {
    pub name: String,
    started: u64,
    until: u8,
    pub units: u32,
}

#[derive(Archive, Deserialize)]
pub(super) struct RunUnit {
    pub name: String,
    source: Source,
    settings: Settings,
    compiler: Digest,
    artifacts: Artifacts,
    efforts: Vec<Effort>,
    failure: Option<Failure>,
}

#[derive(Archive, Deserialize)]
struct Settings {
    level: u8,
    disabled: Vec<String>,
    assignments: Vec<String>,
    function_sections: bool,
    data_sections: bool,
}

/// A part of a pack.
#[derive(Archive, Deserialize)]
pub(super) struct Frame {
    pub snapshots: Vec<Vec<u8>>,
    /// Results, which only the build that wrote them can use. This is where their list was.
    _memos: [u8; 8],
    pub runs: Vec<Run>,
    pub units: Vec<(String, RunUnit)>,
}

#[derive(Archive, Deserialize)]
pub(super) struct Unit {
    symbols: Vec<new::Symbol>,
    assembly: String,
    constructors: Vec<new::Initializer>,
    destructors: Vec<new::Initializer>,
    flags: new::UnitFlags,
    debug: Option<DebugInfo>,
}

#[derive(Archive, Deserialize)]
struct DebugInfo {
    directory: String,
    files: Vec<String>,
    language: u16,
    scopes: Vec<new::Scope>,
}

#[derive(Archive, Deserialize)]
pub(super) struct Code {
    bytes: Vec<u8>,
    align: u32,
    relocations: Vec<new::Relocation>,
    pool: Vec<new::PoolEntry>,
    labels: Vec<(u32, u32)>,
    unwind: Vec<(u32, new::UnwindStep)>,
    exceptions: Option<new::ExceptionTable>,
    lines: Vec<(u32, u32)>,
    origin_table: Vec<Origin>,
    splices: Vec<new::Splice>,
}

impl From<Unit> for new::Unit {
    fn from(Unit { symbols, assembly, constructors, destructors, flags, debug }: Unit) -> new::Unit {
        let debug = debug.map(|DebugInfo { directory, files, language, scopes }| new::DebugInfo {
            directory,
            files,
            language,
            scopes,
            is_version_4: true,
            ..new::DebugInfo::default()
        });
        new::Unit { symbols, assembly, constructors, destructors, flags, debug }
    }
}

impl From<Code> for new::Code {
    fn from(old: Code) -> new::Code {
        let Code { bytes, align, relocations, pool, labels, unwind, exceptions, lines, origin_table, splices } = old;
        let none = new::Code::default();
        new::Code { bytes, align, relocations, pool, labels, unwind, exceptions, lines, origin_table, splices, ..none }
    }
}

impl From<Header> for new::Header {
    fn from(Header { signature, attributes, features, personality }: Header) -> new::Header {
        // The five features of format 1 have kept their bits.
        let features = TargetFeatures::from_bits_truncate((features as u8).into());
        // This bit marked a function whose loop passes were still to run, which a stage now says.
        let attributes = attributes - Attributes::COROUTINE;
        new::Header { signature: signature.into(), attributes, features, personality, ..new::Header::default() }
    }
}

impl From<Signature> for new::Signature {
    fn from(Signature { params, results, variadic }: Signature) -> new::Signature {
        let param = |Param { mode, passing, facts }| new::Param { mode, passing, facts, dereferenceable: 0 };
        let [params, results] = [params, results].map(|list| list.into_iter().map(param).collect());
        new::Signature { params, results, variadic, convention: new::CallingConvention::SystemV }
    }
}

impl From<Detail> for new::Detail {
    fn from(old: Detail) -> new::Detail {
        let case = |Case { low, high, successor }| new::Case { low, high, successor, chance: 0 };
        match old {
            Detail::Wide(bits) => new::Detail::Wide(bits),
            Detail::Signature(signature) => new::Detail::Signature(signature.into()),
            Detail::Cases(cases) => new::Detail::Cases(cases.into_iter().map(case).collect()),
            Detail::AliasClass(path) => new::Detail::AliasClass(path),
            Detail::Assembly(statement) => new::Detail::Assembly(statement),
            Detail::Handler(handler) => new::Detail::Handler(handler),
            Detail::Name(name) => new::Detail::Name(name),
            Detail::Words(words) => new::Detail::Words(words),
        }
    }
}

impl From<Function> for new::Function {
    fn from(old: Function) -> new::Function {
        let attribute = |Attribute { bits, extra, symbol, detail }| new::Attribute { bits, extra, symbol, detail };
        new::Function {
            ops: old.ops,
            modes: old.modes,
            flags: old.flags,
            blocks: old.blocks,
            ranks: old.ranks,
            input_ends: old.input_ends,
            attributes: old.attributes,
            origins: old.origins,
            registers: old.registers,
            inputs: old.inputs,
            attribute_table: old.attribute_table.into_iter().map(attribute).collect(),
            details: old.details.into_iter().map(Into::into).collect(),
            origin_table: old.origin_table,
            assignments: None,
            header: old.header.into(),
            constraints: old.constraints,
            scheduled: old.scheduled,
            symbol_slots: old.symbol_slots,
            scope_slots: old.scope_slots,
            op_names: old.op_names,
            extensions: old.extensions,
        }
    }
}

impl Run {
    /// Stands in for a head that is lost.
    pub fn named(name: &str) -> Run {
        Run { name: name.into(), started: 0, until: super::EMIT as u8, units: 0 }
    }
}

impl From<Run> for new::Run {
    fn from(Run { name, started, until, .. }: Run) -> new::Run {
        new::Run { name, started, until, is_automatic: false }
    }
}

impl From<RunUnit> for new::RunUnit {
    fn from(RunUnit { name, source, settings, compiler, artifacts, efforts, failure }: RunUnit) -> new::RunUnit {
        let Settings { level, disabled, assignments, function_sections, data_sections } = settings;
        let mut object = ObjectFlags::empty();
        object.set(ObjectFlags::FUNCTION_SECTIONS, function_sections);
        object.set(ObjectFlags::DATA_SECTIONS, data_sections);
        let settings = new::Settings { level, disabled, assignments, object, profiling: new::Profiling::Off };
        new::RunUnit { name, source, settings, compiler, artifacts, efforts, failure }
    }
}
