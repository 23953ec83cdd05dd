//! The one gate that every optional rewrite passes. Counting there makes bisection and cancellation possible.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use super::{Attributes, Event, Graph, GraphView, Level, PassOption, attr::named_enum};

named_enum! {
    /// The families of rewrites that statistics tell apart.
    RewriteKind {
        DeadBlock = "dead-block",
        Straighten = "straighten",
        IfSimplify = "if-simplify",
        ConstantFold = "constant-fold",
        Algebra = "algebra",
        Phi = "phi",
        WriteAfterWrite = "write-after-write",
        WriteAfterRead = "write-after-read",
        ReadAfterWrite = "read-after-write",
        ReadAfterRead = "read-after-read",
        ConstantLoad = "constant-load",
        Tuple = "tuple",
        Id = "id",
        Cse = "cse",
        StrengthReduction = "strength-reduction",
        ArchDep = "arch-dep",
        Reassociate = "reassociate",
        Devirtualize = "devirtualize",
        IfConvert = "if-convert",
        PureCall = "pure-call",
        Confirm = "confirm",
        ConfirmConst = "confirm-const",
        ConfirmEval = "confirm-eval",
        ExceptionEdgeRemoved = "exception-edge-removed",
        Normalize = "normalize",
        Lowered = "lowered",
        Backend = "backend",
        Inline = "inline",
        Loop = "loop",
        Plugin = "plugin",
    }
}

/// Why a graph is being changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reason {
    pub rule: &'static str,
    pub kind: RewriteKind,
}

impl Reason {
    /// A rule's name and family.
    pub const fn new(rule: &'static str, kind: RewriteKind) -> Reason {
        Reason { rule, kind }
    }
}

impl Default for Reason {
    fn default() -> Self {
        Reason::new("construction", RewriteKind::Id)
    }
}

/// Counts the optional rewrites of one function in one stage.
#[derive(Clone, Debug, Default)]
pub struct Gate {
    /// How many have been allowed.
    pub count: u64,
    /// No more than this many are allowed.
    pub limit: Option<u64>,
    /// Once this is set none is allowed, and the stage's result must be thrown away.
    pub cancelled: Option<Arc<AtomicBool>>,
    /// Values of pass options, by pass and option name.
    pub settings: Vec<(String, String, i64)>,
    pub level: Level,
    /// The pass that is running.
    pub pass: &'static str,
    /// Whether that pass cannot be left out.
    pub is_required: bool,
    /// The pass and the reason of the rewrite that reached the limit.
    pub last_allowed: Option<(&'static str, Reason)>,
    pub(super) reason: Reason,
}

impl Gate {
    /// Whether the work has been called off.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed))
    }
}

impl GraphView<'_> {
    /// The value of one of the running pass's options.
    pub fn option(&self, option: &PassOption) -> i64 {
        self.setting(option).unwrap_or(option.default)
    }

    /// The value of an option that limits how much code may be added. Its default is three times as large at -O3.
    pub fn budget(&self, option: &PassOption) -> i64 {
        self.setting(option).unwrap_or(option.default * if self.level() == Level::O3 { 3 } else { 1 })
    }

    /// How hard the compiler is asked to try.
    pub fn level(&self) -> Level {
        self.data.gate.level
    }

    fn setting(&self, option: &PassOption) -> Option<i64> {
        let gate = &self.data.gate;
        gate.settings.iter().rfind(|(pass, name, _)| pass == gate.pass && name == option.name).map(|it| it.2)
    }
}

impl Graph<'_> {
    /// Asks whether an optional rewrite may go ahead. Ask once it is certain to apply, and before the first edit; the
    /// replacements that follow carry its reason.
    #[must_use]
    pub fn allows(&mut self, reason: Reason) -> bool {
        let is_exempt = self.header().attributes.contains(Attributes::NO_OPTIMIZE);
        let gate = &mut self.view.data.gate;
        if is_exempt || gate.limit.is_some_and(|limit| gate.count >= limit) || gate.is_cancelled() {
            return false;
        }
        gate.count += 1;
        if gate.limit == Some(gate.count) {
            gate.last_allowed = Some((gate.pass, reason));
        }
        self.requires(reason);
        true
    }

    /// Gives the reason for a rewrite that cannot be left out.
    pub fn requires(&mut self, reason: Reason) {
        self.view.data.gate.reason = reason;
        self.announce(Event::Rewrite { pass: self.view.data.gate.pass, reason });
    }

    /// The gate.
    pub fn gate(&mut self) -> &mut Gate {
        &mut self.view.data.gate
    }
}
