//! What Firn's own tests and fuzz targets reach for. It is no part of the interface, and changes with any release.

pub mod cc {
    pub use crate::cc::codegen;
}

pub mod import {
    pub use crate::import::{ImportError, Lexer, Module, TokenKind, support};
}

pub mod inspect {
    pub use crate::inspect::{
        Bisection, View,
        diff::{NEW, Row, rows},
        reduce,
    };
}

pub mod interp {
    pub use crate::interp::Value;
}

pub mod ir {
    pub use crate::ir::{
        Arity, Body, Event, Graph, Level, Mode, NodeFlags, Occasion, Op, OpFlags, OpInfo, Pass, Pin, Registry,
        RewriteKind, Rule, State, Subscriptions, UnitContext, system, text::parse, verify::verify,
    };
}

pub mod pipeline {
    pub use crate::pipeline::{
        Compiler, Emit, Input, Member, Options, Request, UnitState,
        frontend::Clang,
        hooks::{Hook, STATISTICS},
        table::{PLACEMENT, PROVIDERS, RULE_SETS, Stage},
        worker::{Job, Setup, StageError, Worker},
    };
}

pub mod testing {
    pub use crate::testing::{Generator, Oracle, Verdict, harness::*};
}

pub mod x86 {
    pub use crate::x86::least_features;
}
