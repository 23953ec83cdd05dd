//! `firn-cc` with a pass that counts how often each block runs, and prints the counts when the program exits.
//!
//! ```text
//! cargo run --example count_blocks -- examples/sources/sieve.c -o sieve && ./sieve
//! ```

use std::process::ExitCode;

use firn::{Datum, Graph, Mode, Op, Pass, Plugin, Point, Stage, Unit, UnitBuilder};

const COUNT_BLOCKS: Pass =
    Pass::new("count-blocks", "Counts how often each block runs", || firn::system(count_blocks)).required();

fn count_blocks(mut graph: Graph) {
    let blocks = graph.blocks();
    let counters = match counters_and_report(&graph.function_name(), blocks.len() as i64) {
        Ok(definitions) => graph.link(&definitions, "counters"),
        Err(error) => return graph.fail(error.to_string()),
    };
    for (number, block) in (0..).zip(blocks) {
        graph.insert("count", Point::StartOf(block), |graph| {
            let (counter, one) = (graph.offset(counters, 8 * number), graph.constant(Mode::I64, 1));
            let count = graph.load(counter, Mode::I64);
            let next = graph.binary(Op::ADD, count, one);
            graph.store(counter, next);
        });
    }
}

/// One function's counters, and a function that prints them at exit.
fn counters_and_report(function: &str, blocks: i64) -> firn::Result<Unit> {
    let mut unit = UnitBuilder::new("counters");
    let counters = unit.variable("counters", &[Datum::Zeros(8 * blocks as u64)]);
    let name = unit.constant("name", &[Datum::Bytes(function.as_bytes()), Datum::Zeros(1)]);
    let format = unit.constant("format", &[Datum::Bytes(b"%s, block %ld: %lu\n\0")]);
    let printf = unit.declare_variadic("printf", &[Mode::Ptr], &[Mode::I32]);
    let report = unit.declare("report", &[], &[]);
    unit.define(report, |f| {
        let [counters, name, format] = [counters, name, format].map(|symbol| f.address(symbol));
        for block in 0..blocks {
            let (counter, number) = (f.offset(counters, 8 * block), f.constant(Mode::I64, block as u128));
            let count = f.load(counter, Mode::I64);
            f.call(printf, &[format, name, number, count]);
        }
        f.return_values(&[]);
    })?;
    unit.at_exit(report);
    unit.finish()
}

fn main() -> firn::Result<ExitCode> {
    Plugin::new().pass(Stage::Simplify, COUNT_BLOCKS).install()?;
    Ok(firn::cc_main())
}
