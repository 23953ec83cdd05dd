//! A query in SMT-LIB, and the solver that answers it.

use std::{
    fmt::Write as _,
    io::{self, Write as _},
    process::{Command, Stdio},
    time::Duration,
};

use indexmap::IndexSet;

/// A name or an expression.
pub type Term = String;

/// Definitions and assumptions. Nothing from the input becomes a name in it.
#[derive(Default)]
pub struct Script {
    text: String,
    terms: usize,
    unknowns: IndexSet<String>,
}

pub fn bit_vector(width: u32) -> String {
    format!("(_ BitVec {width})")
}

pub fn number(width: u32, value: u128) -> Term {
    format!("(_ bv{value} {width})")
}

/// An associative operator on any number of terms.
pub fn any(terms: impl IntoIterator<Item = Term>) -> Term {
    format!("(or false {})", Vec::from_iter(terms).join(" "))
}

pub fn all(terms: impl IntoIterator<Item = Term>) -> Term {
    format!("(and true {})", Vec::from_iter(terms).join(" "))
}

impl Script {
    /// A name for an expression, so that using it twice does not double the text.
    pub fn define(&mut self, sort: &str, expression: Term) -> Term {
        if !expression.starts_with('(') || expression.starts_with("(_ bv") {
            return expression;
        }
        self.terms += 1;
        let _ = writeln!(self.text, "(define-fun t{} () {sort} {expression})", self.terms);
        format!("t{}", self.terms)
    }

    pub fn truth(&mut self, expression: Term) -> Term {
        self.define("Bool", expression)
    }

    /// An uninterpreted function, or with no arguments a constant. One key always gives the same.
    pub fn unknown(&mut self, key: &str, arguments: &[&str], sort: &str) -> Term {
        let (index, is_new) = self.unknowns.insert_full(format!("{key} {arguments:?} {sort}"));
        if is_new {
            let _ = writeln!(
                self.text,
                "(declare-fun u{index} ({}) {sort}) ; {}",
                arguments.join(" "),
                key.escape_default()
            );
        }
        format!("u{index}")
    }

    /// A constant like no other.
    pub fn fresh(&mut self, sort: &str) -> Term {
        self.unknown(&format!("choice {}", self.unknowns.len()), &[], sort)
    }

    pub fn assume(&mut self, fact: &str) {
        let _ = writeln!(self.text, "(assert {fact})");
    }

    /// Asks for values of `wanted` under which all assumptions hold, and then for such that `preferred` holds too.
    pub fn into_query(self, wanted: &[Term], preferred: &str) -> String {
        let values = if wanted.is_empty() { String::new() } else { format!("(get-value ({}))\n", wanted.join(" ")) };
        format!("{}(check-sat)\n{values}(assert {preferred})\n(check-sat)\n{values}", self.text)
    }
}

pub enum Answer {
    Unsatisfiable,
    /// The wanted values of each model in turn, with 1 for true.
    Satisfiable(Vec<u128>),
    Undecided,
}

/// Runs z3.
pub fn solve(query: &str, time: Duration) -> io::Result<Answer> {
    let mut solver = Command::new("z3");
    // The first limit is for each check. The second ends a solver that misses it.
    solver.args(["-in".into(), format!("-t:{}", time.as_millis().max(1)), format!("-T:{}", 2 * time.as_secs() + 2)]);
    let started = solver.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
    let mut solver = started.map_err(|error| io::Error::other(format!("cannot run z3 (`apt install z3`): {error}")))?;
    // A solver that has run out of time no longer reads.
    solver.stdin.take().map(|mut input| input.write_all(query.as_bytes()));
    let output = String::from_utf8_lossy(&solver.wait_with_output()?.stdout).into_owned();
    let value = |word: &str| match word.split_at_checked(2)? {
        ("#x", digits) => u128::from_str_radix(digits, 16).ok(),
        ("#b", digits) => u128::from_str_radix(digits, 2).ok(),
        _ => word.parse::<bool>().ok().map(u128::from),
    };
    match output.lines().next() {
        Some("unsat") => Ok(Answer::Unsatisfiable),
        Some("sat") => Ok(Answer::Satisfiable(output.split([' ', '\n', '(', ')']).filter_map(value).collect())),
        Some(line) if line.starts_with("(error") && !line.contains("cancel") => {
            Err(io::Error::other(format!("z3 says {line}")))
        }
        _ => Ok(Answer::Undecided),
    }
}
