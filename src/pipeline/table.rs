//! The pass table: everything that the compiler does to a function, in order.

use bevy_ecs::world::World;

use crate::{
    analysis,
    ir::{Pass, RuleSet},
    lower, opt, x86,
};

/// A pure function from snapshots to a snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stage {
    Import,
    Simplify,
    Optimize,
    Lower,
    Select,
    Allocate,
    Emit,
}

impl Stage {
    /// Every stage, in order.
    pub const ALL: [Stage; 7] =
        [Stage::Import, Stage::Simplify, Stage::Optimize, Stage::Lower, Stage::Select, Stage::Allocate, Stage::Emit];

    /// The name on the command line.
    pub fn name(self) -> &'static str {
        ["import", "simplify", "optimize", "lower", "select", "allocate", "emit"][self as usize]
    }

    /// The stage's passes, in order. One that is listed again is skipped if nothing has changed since it last ran.
    pub(super) fn built_in_passes(self) -> &'static [Pass] {
        match self {
            Stage::Import => &[],
            Stage::Simplify => {
                &[opt::memory::aggregates::SCALAR_REPLACEMENT, opt::local::TOUCH_UP, opt::control_flow::CONTROL_FLOW]
            }
            Stage::Optimize => {
                const {
                    &[
                        opt::calls::arguments::CONSTANT_ARGUMENTS,
                        opt::inline::INLINE,
                        opt::inline::ALWAYS_INLINE,
                        opt::local::LOCAL.after(INLINING),
                        opt::calls::fortified::FORTIFIED_CALLS,
                        opt::calls::library::LIBRARY,
                        opt::calls::square_roots::SQUARE_ROOTS,
                        opt::calls::callees::CALLEE_FACTS,
                        opt::control_flow::CONTROL_FLOW.after_control_edits(),
                        opt::memory::aggregates::SCALAR_REPLACEMENT,
                        opt::memory::loads::LOADS,
                        opt::local::LOCAL.again_after(&["library", "callee-facts", "scalar-replacement", "loads"]),
                        opt::known_branches::KNOWN_BRANCHES,
                        opt::control_flow::CONTROL_FLOW.after_control_edits(),
                        opt::threading::THREAD_JUMPS,
                        opt::local::LOCAL.after(&["thread-jumps", "known-branches"]),
                        opt::control_flow::CONTROL_FLOW.after_control_edits(),
                        opt::switch_tables::SWITCH_TABLES,
                        opt::calls::tail::TAIL_RECURSION,
                        opt::defer::DEFER,
                        opt::promises::TRIM_PROMISES,
                        opt::promises::DROP_PROMISES.finishing(),
                        opt::loops::preheaders::PREHEADERS.finishing(),
                        opt::loops::invert::INVERT.finishing(),
                        opt::local::LOCAL.after(&["invert-loops", "tail-recursion", "trim-promises", "drop-promises"]),
                        opt::loops::unroll::UNROLL.finishing(),
                        opt::local::LOCAL.after(&["unroll"]),
                        opt::memory::aggregates::SCALAR_REPLACEMENT,
                        opt::loops::invariants::INVARIANTS.finishing(),
                        opt::loops::promote::PROMOTE.finishing(),
                        opt::memory::loads::LOADS.after(&[
                            "invert-loops",
                            "unroll",
                            "invariants",
                            "promote",
                            "thread-jumps",
                        ]),
                        opt::memory::relays::FORWARD_COPIES,
                        opt::calls::infer::INFER,
                        opt::memory::stores::STORES,
                        opt::calls::callees::PURE_CALLS,
                        opt::loops::dead::DEAD_LOOPS.finishing(),
                        opt::loops::induction::WIDEN.finishing(),
                        opt::loops::vectorize::VECTORIZE.finishing(),
                        opt::loops::induction::REDUCE_STRENGTH.finishing(),
                        opt::loops::unroll::UNROLL_PARTLY.finishing(),
                        opt::loops::unswitch::UNSWITCH.finishing(),
                        opt::known_branches::KNOWN_BRANCHES.after(&["invert-loops", "loads"]),
                        opt::threading::THREAD_JUMPS.after(&["thread-jumps", "loads"]),
                        opt::constant_propagation::PROPAGATE_CONSTANTS.finishing(),
                        opt::partial_redundancy::PARTIAL_REDUNDANCY.finishing(),
                        opt::confirm::CONFIRM.finishing(),
                        opt::value_ranges::VALUE_RANGES.finishing(),
                        opt::demanded_bits::DEMANDED_BITS.finishing(),
                        opt::shared_divisions::SHARE_DIVISIONS.finishing(),
                        opt::reassociate::REASSOCIATE.finishing(),
                        opt::dead_code::DEAD_CODE.finishing(),
                        opt::local::LOCAL,
                        opt::if_conversion::IF_CONVERT.finishing(),
                        opt::control_flow::CONTROL_FLOW,
                    ]
                }
            }
            Stage::Lower => {
                const {
                    &[
                        lower::constant_queries::LOWER_CONSTANT_QUERIES,
                        opt::calls::fortified::FORTIFIED_CALLS.after(&["lower-constant-queries"]),
                        opt::calls::library::LIBRARY.after(&["fortified-calls"]),
                        lower::canary::PROTECT_STACK,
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
                    ]
                }
            }
            Stage::Select => &[opt::sink::SINK, opt::increments::REUSE_STEPS, x86::SELECT],
            Stage::Allocate => &[
                x86::allocate::RECORD_USES,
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

/// The passes that bring in what other functions know.
const INLINING: &[&str] = &["constant-arguments", "inline", "always-inline"];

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
}
