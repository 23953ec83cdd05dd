//! The pass table: everything that the compiler does to a function, in order.

use bevy_ecs::world::World;

use crate::{
    analysis,
    ir::{ChangeSet, Pass, RuleSet},
    lower, opt, profile, x86,
};

/// A step of compilation, after which each function has a snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Stage {
    /// From LLVM IR to graphs.
    Import,
    /// Cheap clean-up that needs no other function.
    Simplify,
    /// Inlining, callees first, and the light passes that make it pay.
    Inline,
    /// The loop passes and the costlier passes on values, for the functions that are still needed.
    Optimize,
    /// Leaves only what instruction selection understands.
    Lower,
    /// Picks and orders x86-64 instructions.
    Select,
    /// Gives values their registers.
    Allocate,
    /// Makes machine code. There are no graphs after it.
    Emit,
}

impl Stage {
    /// Every stage, in order.
    #[doc(hidden)]
    pub const ALL: [Stage; 8] = {
        use Stage::*;
        [Import, Simplify, Inline, Optimize, Lower, Select, Allocate, Emit]
    };

    /// The name in text and on the command line.
    pub fn name(self) -> &'static str {
        ["import", "simplify", "inline", "optimize", "lower", "select", "allocate", "emit"][self as usize]
    }

    /// The kinds of change that no pass has cleaned up after when the stage begins.
    pub(super) fn incoming_changes(self) -> ChangeSet {
        match self {
            Stage::Simplify => ChangeSet::all(),
            Stage::Inline => ChangeSet::MEMORY | ChangeSet::CONDITIONS | ChangeSet::ARGUMENTS,
            Stage::Optimize => ChangeSet::BLOCKS,
            _ => ChangeSet::empty(),
        }
    }

    /// The stage's passes, in order. Each says itself when it has work, so one may be listed several times.
    pub(super) fn built_in_passes(self) -> &'static [Pass] {
        match self {
            Stage::Import => &[],
            Stage::Simplify => &[
                opt::memory::aggregates::SCALAR_REPLACEMENT,
                opt::local::TOUCH_UP,
                opt::control_flow::CONTROL_FLOW,
                profile::INSTRUMENT,
                profile::ANNOTATE,
                lower::trace_calls::TRACE_CALLS,
            ],
            Stage::Inline => &[
                opt::calls::arguments::CONSTANT_ARGUMENTS,
                opt::inline::INLINE,
                opt::inline::ALWAYS_INLINE,
                lower::folding::PRUNE_INLINED,
                opt::local::LOCAL,
                opt::calls::fortified::FORTIFIED_CALLS,
                opt::calls::library::LIBRARY,
                opt::calls::square_roots::SQUARE_ROOTS,
                opt::calls::callees::CALLEE_FACTS,
                opt::control_flow::CONTROL_FLOW,
                opt::memory::aggregates::SCALAR_REPLACEMENT,
                opt::memory::loads::LOADS,
                opt::local::LOCAL,
                opt::known_branches::KNOWN_BRANCHES,
                opt::control_flow::CONTROL_FLOW,
                opt::threading::THREAD_JUMPS,
                opt::assumptions::TRIM_ASSUMPTIONS,
                opt::loops::invariants::EARLY_INVARIANTS,
                opt::local::LOCAL,
                opt::control_flow::CONTROL_FLOW,
                opt::switch_tables::SWITCH_TABLES,
                opt::calls::tail::TAIL_RECURSION,
                opt::memory::copy_forwarding::FORWARD_COPIES,
                opt::calls::infer::INFER,
                opt::memory::stores::STORES,
                opt::calls::callees::PURE_CALLS,
            ],
            Stage::Optimize => &[
                opt::assumptions::DROP_ASSUMPTIONS,
                opt::loops::preheaders::PREHEADERS,
                opt::loops::invert::INVERT,
                opt::local::LOCAL,
                opt::loops::unroll::UNROLL,
                opt::loops::peel::PEEL,
                opt::local::LOCAL,
                opt::memory::aggregates::SCALAR_REPLACEMENT,
                opt::local::LOCAL,
                opt::memory::floats::FLOAT_ACCESSES,
                opt::loops::invariants::INVARIANTS,
                opt::loops::promote::PROMOTE,
                opt::memory::loads::LOADS,
                opt::memory::stores::STORES,
                opt::loops::interchange::INTERCHANGE,
                opt::loops::idioms::LOOP_IDIOMS,
                opt::loops::dead::DEAD_LOOPS,
                opt::loops::induction::WIDEN,
                opt::loops::carry::CARRY_LOADS,
                opt::loops::vectorize::VECTORIZE,
                opt::loops::carry::CARRY_LOADS,
                opt::loops::strength::REDUCE_STRENGTH,
                opt::loops::unroll::UNROLL_PARTLY,
                opt::loops::unroll_counted::UNROLL_COUNTED,
                opt::loops::unswitch::UNSWITCH,
                opt::known_branches::KNOWN_BRANCHES,
                opt::threading::THREAD_JUMPS,
                opt::constant_propagation::PROPAGATE_CONSTANTS,
                opt::partial_redundancy::PARTIAL_REDUNDANCY,
                opt::confirm::CONFIRM,
                opt::value_ranges::VALUE_RANGES,
                opt::demanded_bits::DEMANDED_BITS,
                opt::shared_divisions::SHARE_DIVISIONS,
                opt::reassociate::REASSOCIATE,
                opt::dead_code::DEAD_CODE,
                opt::local::LOCAL,
                opt::if_conversion::IF_CONVERT,
                opt::control_flow::CONTROL_FLOW,
                opt::checksums::CRC_TABLES,
                opt::slp::PACK_STORES,
            ],
            Stage::Lower => &[
                lower::constant_queries::LOWER_CONSTANT_QUERIES,
                opt::calls::fortified::FORTIFIED_CALLS,
                opt::calls::library::LIBRARY,
                lower::canary::PROTECT_STACK,
                lower::trace_calls::TRACE_OWN_CALLS,
                profile::LOWER_COUNTERS,
                opt::memory::copies::MERGE_COPIES,
                opt::memory::combine::COMBINE_ACCESSES,
                opt::calls::tail::SIBLING_CALLS,
                opt::memory::slots::SHARE_SLOTS,
                lower::checks::LOWER_CHECKS,
                lower::selections::LOWER_SELECTIONS,
                x86::LEGALIZE_VECTORS,
                lower::block_copies::LOWER_BLOCK_COPIES,
                lower::resume::LOWER_RESUME,
                x86::LOWER_ASM_GOTO,
                lower::switches::LOWER_SWITCHES,
                lower::narrow_integers::LOWER_NARROW_INTEGERS,
                lower::constant_arithmetic::CONSTANT_ARITHMETIC,
                lower::library_calls::LOWER_TO_CALLS,
                lower::float_conversions::LOWER_FLOAT_CONVERSIONS,
                lower::wide_integers::LOWER_WIDE_INTEGERS,
                lower::popcount::LOWER_POPCOUNT,
                opt::local::LATE_TOUCH_UP,
                lower::markers::LOWER_MARKERS,
                lower::booleans::LOWER_BOOLEANS,
            ],
            Stage::Select => &[x86::SPLIT_RETURN, opt::sink::SINK, opt::increments::REUSE_STEPS, x86::SELECT],
            Stage::Allocate => &[
                x86::allocate::RECORD_USES,
                x86::allocate::ALLOCATE_IN_ONE_PASS,
                x86::allocate::SPILL,
                x86::allocate::ASSIGN,
                x86::allocate::CLEAN_UP,
                x86::allocate::PACK_SLOTS,
                x86::allocate::CHECK_ALLOCATION,
            ],
            Stage::Emit => &[x86::EMIT],
        }
    }
}

/// The rules that simplify nodes as they are built.
pub const RULE_SETS: &[RuleSet] = &[
    opt::rules::folding::RULES,
    opt::rules::arithmetic::RULES,
    opt::rules::divisions::RULES,
    opt::rules::bitwise::RULES,
    opt::rules::shifts::RULES,
    opt::rules::conversions::RULES,
    opt::rules::comparisons::RULES,
    opt::rules::choices::RULES,
    opt::rules::addresses::RULES,
    opt::memory::constants::CONSTANT_LOADS,
    opt::rules::floats::RULES,
    opt::rules::vectors::RULES,
];

/// The name under which merging equal nodes can be disabled.
pub const VALUE_NUMBERING: &str = "value-numbering";

/// The name under which merging equal Rust functions, as they are imported, can be disabled.
pub const MERGE_TWINS: &str = "merge-twins";

/// The passes that establish properties, run only on demand. Repairs come before analyses, which they outdate.
pub const PROVIDERS: &[Pass] = &[
    opt::repair::REMOVE_UNREACHABLE,
    opt::repair::SPLIT_CRITICAL_EDGES,
    opt::returns::MERGE_RETURNS,
    analysis::dominance::DOMINANCE,
    analysis::postdominance::POSTDOMINANCE,
    analysis::extended_blocks::EXTENDED_BLOCKS,
    analysis::loops::LOOP_INFO,
    analysis::outs::OUTS,
    analysis::variables::ENTITY_USAGE,
    opt::repair::USE_LISTS,
];

/// How the verifier checks what each analysis holds.
pub const CLAIMS: &[crate::ir::verify::Claim] = &[
    analysis::dominance::CLAIM,
    analysis::postdominance::CLAIM,
    analysis::extended_blocks::CLAIM,
    analysis::loops::CLAIM,
    analysis::outs::CLAIM,
    analysis::variables::CLAIM,
];

/// The pass that runs on demand for those that need placement.
pub const PLACEMENT: Pass = opt::place::PLACE;

/// That pass and the providers. Placing may split edges, so it comes before the analyses.
pub fn on_demand_passes<'a>() -> impl Iterator<Item = &'a Pass> {
    std::iter::once(&PLACEMENT).chain(PROVIDERS)
}

/// Adds the resources and node components that the passes use.
pub fn prepare_world(world: &mut World) {
    world.init_resource::<crate::ir::Cfg>();
    world.init_resource::<crate::ir::Dominators>();
    world.init_resource::<analysis::postdominance::PostDominators>();
    world.init_resource::<analysis::extended_blocks::ExtendedBlocks>();
    world.init_resource::<analysis::loops::Loops>();
    world.init_resource::<analysis::frequency::Frequencies>();
    world.init_resource::<x86::allocate::Plan>();
    world.init_resource::<x86::allocate::Unallocated>();
    world.init_resource::<analysis::outs::Outs>();
    world.init_resource::<analysis::variables::Variables>();
    analysis::node_data::register::<analysis::loops::LoopMembership>(world);
    analysis::node_data::register::<opt::constant_propagation::Bits>(world);
    analysis::node_data::register::<opt::value_ranges::Range>(world);
}
