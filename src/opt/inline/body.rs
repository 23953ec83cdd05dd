//! What the inliner reads off a callee's snapshot before it builds a single node.

use firn_schema::CodegenFlags;

use super::cost;
use crate::{
    analysis::effects::guard,
    ir::{
        Attributes, Callee, Columns, GraphView, Header, Nesting, NodeId, Obstacle, Op, Param, Passing, Slot, State,
        SymbolKind,
    },
};

/// A callee with more nodes is not analysed at all, unless it has only one call or is `always_inline`.
const MAX_NODES: usize = 1_000;

/// A function that can be inlined somewhere.
pub struct Body {
    pub symbol: Slot,
    pub callee: Callee,
    pub header: Header,
    /// Roughly, in instructions.
    pub size: i64,
    /// The bytes of its stack variables.
    pub frame: u64,
    /// Its direct calls.
    pub callees: Vec<(Slot, Attributes)>,
    pub calls_itself: bool,
    /// It shares a cycle of calls with the caller, so nothing has been inlined into it.
    pub is_in_cycle: bool,
    pub nesting: Nesting,
    pub has_alloca: bool,
    /// It uses `alloca` or asks for its frame or return address, so it is inlined only if it is `always_inline`.
    sees_own_frame: bool,
}

impl Body {
    /// A callee's body, or why it can never be inlined.
    pub fn of(graph: &GraphView, symbol: Slot) -> Result<Body, Obstacle> {
        const UNCOPYABLE: Obstacle =
            Obstacle::Fact("it is naked or optnone, or has a computed goto, variadic arguments, musttail or setjmp");
        const BARRED: Attributes = Attributes::NAKED
            .union(Attributes::NO_OPTIMIZE)
            .union(Attributes::RETURNS_TWICE)
            .union(Attributes::CALLS_RETURNS_TWICE);
        let outline = graph.callee_outline(symbol).ok_or(Obstacle::Fact("the linker may choose another definition"))?;
        let (function, columns) = (outline.snapshot.record(), Columns(outline.snapshot.record()));
        let header = function.header.clone();
        let is_large = columns.nodes().len() > MAX_NODES && !header.attributes.contains(Attributes::ALWAYS_INLINE);
        let masking = |state: State| state.contains(State::IMPLICIT_BITFIELD_MASKING);
        let is_label = |&slot: &Slot| matches!(graph.symbol(slot).kind, SymbolKind::Label { .. });
        if is_large && !super::is_only_call(graph, symbol, Attributes::empty()) {
            return Err(Obstacle::Fact("its cost is far above the limit, with over 1,000 nodes"));
        } else if header.attributes.intersects(BARRED)
            || masking(State::from_bits_retain(function.constraints)) != masking(graph.state())
        {
            return Err(UNCOPYABLE);
        }
        let callee =
            graph.callee(symbol).filter(|callee| !callee.slots.symbols.iter().any(is_label)).ok_or(UNCOPYABLE)?;
        let (mut size, mut frame, mut callees) = (0, 0u64, Vec::new());
        let (mut has_alloca, mut sees_own_frame) = (false, false);
        for node in columns.nodes() {
            size += cost::instructions(columns, node);
            match columns.op(node) {
                Op::IJMP | Op::VA_START | Op::SET_JUMP | Op::TAIL_CALL => return Err(UNCOPYABLE),
                Op::ALLOCA => (has_alloca, sees_own_frame) = (true, true),
                Op::FRAME_ADDRESS | Op::RETURN_ADDRESS => sees_own_frame = true,
                Op::LOCAL => frame = frame.saturating_add(columns.bits(node)),
                Op::CALL => {
                    let target = columns.slot(columns.input(node, 1)).map(|slot| callee.slots.symbols[slot as usize]);
                    callees.extend(target.map(|target| (target, Attributes::from_bits_retain(columns.extra(node)))));
                }
                _ => {}
            }
        }
        // The callee has not been through the loop passes yet, and inversion and unrolling will make it larger.
        size += if columns.has_cycle() { size / 4 } else { 0 };
        let calls_itself = callees.iter().any(|&(target, _)| target == symbol);
        let (is_in_cycle, nesting) = (!outline.is_optimized, outline.nesting);
        Ok(Body {
            symbol,
            header,
            size,
            frame,
            callees,
            calls_itself,
            is_in_cycle,
            nesting,
            has_alloca,
            sees_own_frame,
            callee,
        })
    }

    /// Its nodes.
    pub fn columns(&self) -> Columns<'_> {
        Columns(self.callee.snapshot.record())
    }

    /// The caller's slot number for its personality routine.
    pub fn personality(&self) -> Option<u32> {
        use crate::ir::Index;
        self.header.personality.map(|slot| self.callee.slots.symbols[slot as usize].index() as u32)
    }

    /// Whether a copy of it would do just what a call does.
    pub fn fits(&self, graph: &GraphView, call: NodeId, is_demanded: bool) -> bool {
        let (caller, signature, own) = (graph.header(), graph.signature_of(call), &self.header.signature);
        let allows_null = |header: &Header| header.attributes.contains(Attributes::NULL_IS_VALID);
        (is_demanded || !self.sees_own_frame && allows_null(caller) == allows_null(&self.header))
            // A variadic body without a VaStart never looks at its further arguments.
            && signature.params.get(..own.params.len()).is_some_and(|named| match_up(named, &own.params))
            && (own.variadic || signature.params.len() == own.params.len())
            && (signature.results.is_empty() || match_up(&signature.results, &own.results))
            // A callee must not lose its canary, nor a caller that is meant to have none gain one.
            && (is_demanded || caller.wants_stack_protection() == self.header.wants_stack_protection())
            && (is_demanded || caller.codegen.contains(self.header.codegen & CodegenFlags::HARDENING))
            && caller.features.contains(self.header.features)
            && caller.personality.zip(self.personality()).is_none_or(|(outer, inner)| outer == inner)
            && (guard(graph, call).is_none() || !self.has_alloca && self.resumes_what_it_caught())
    }

    /// Whether the operand of each Resume comes from a Try through phis alone, so that the matching selector can be
    /// found.
    fn resumes_what_it_caught(&self) -> bool {
        let columns = self.columns();
        let resumes = columns.nodes().filter(|&node| columns.op(node) == Op::RESUME);
        let mut pending: Vec<usize> = resumes.map(|resume| columns.input(resume, 1)).collect();
        let mut seen = hashbrown::HashSet::new();
        while let Some(node) = pending.pop() {
            match columns.op(node) {
                Op::PHI if seen.insert(node) => pending.extend(columns.inputs(node)),
                Op::PHI | Op::UNDEF => {}
                Op::PROJ if columns.op(columns.input(node, 0)) == Op::TRY => {}
                _ => return false,
            }
        }
        true
    }
}

fn match_up(passed: &[Param], taken: &[Param]) -> bool {
    let essence = |param: &Param| match param.passing {
        Passing::ByValue { size, .. } => (param.mode, Some(size)),
        _ => (param.mode, None),
    };
    passed.iter().map(essence).eq(taken.iter().map(essence))
}
