//! What must hold of every test program. Each property that needs more choices takes them as numbers too.

use firn_store::Store;

use super::{Oracle, Runner, Verdict, check_round_trip, listing::print_function, shuffle::shuffled, split::split};
pub use crate::testing::early_passes;
use crate::{
    interp::Stop,
    ir::{Level, Pass, text},
    pipeline::{
        Compiler, Emit, Input, Options, Request, UnitState,
        table::Stage,
        worker::{Job, Worker},
    },
};

/// Runs `check` with a program's oracle, and adds the program to what it finds. A program that takes too long passes.
fn with_oracle(program: &UnitState, check: impl FnOnce(&Oracle) -> Verdict) -> Verdict {
    let verdict = match Oracle::new(program) {
        Ok(oracle) => check(&oracle),
        Err(Stop::Limit(_)) => Ok(()),
        Err(stop) => Err(format!("the program is wrong as it stands: {stop}")),
    };
    verdict.map_err(|fault| format!("{fault}\nThe program is:\n{}", program.to_text("program").unwrap_or_default()))
}

/// The stages up to `lower` keep a program's behaviour.
pub fn stages_keep_behaviour(program: &UnitState, level: u8) -> Verdict {
    with_oracle(program, |oracle| oracle.check_stages(program, &Options::at_level(level), Stage::Lower).map(drop))
}

/// So do any of the optional passes in any order, and lowering after them.
pub fn passes_keep_behaviour(program: &UnitState, picks: &[u8], with_rules: bool) -> Verdict {
    let all = early_passes();
    let passes: Vec<Pass> = picks.iter().map(|&pick| all[usize::from(pick) % all.len()]).collect();
    let mut setup = Options::at_level(2).setup();
    setup.level = if with_rules { Level::O2 } else { Level::O0 };
    with_oracle(program, |oracle| {
        let after = oracle.check_passes(program, &passes, setup.clone())?;
        oracle.check_passes(&after, Stage::Lower.passes(), setup).map(drop)
    })
}

/// Machine code does what the interpreter does.
pub fn native_code_agrees(program: &UnitState, level: u8, runner: &mut Runner) -> Verdict {
    with_oracle(program, |oracle| oracle.check_native(program, &Options::at_level(level), runner).map(drop))
}

/// Text and snapshots come back as they were, after every stage.
pub fn every_stage_round_trips(program: &UnitState, level: u8) -> Verdict {
    with_oracle(program, |oracle| {
        oracle.check_stages(program, &Options::at_level(level), Stage::Allocate)?.iter().try_for_each(check_round_trip)
    })
}

/// No stage's output depends on the ids that its input's nodes happen to have. Each function is compiled alone, since
/// what reads another's snapshot in place may rely on its canonical order.
pub fn node_order_decides_nothing(program: &UnitState, seed: u64) -> Verdict {
    let options = Options::at_level(2);
    let mut worker = Worker::new(options.setup());
    with_oracle(program, |oracle| {
        for before in oracle.check_stages(program, &options, Stage::Lower)? {
            let stage = Stage::ALL[before.stage as usize + 1];
            for member in before.graphs() {
                let job = Job::new(before.unit.clone(), member.symbol);
                // A stage that changes nothing hands on the order that it was given.
                let mut run = |body| {
                    let after = worker.run(stage, &job, body).map_err(|error| error.to_string())?.body;
                    Verdict::Ok(worker.inspect(&job, &after, |graph| graph.freeze()))
                };
                let other_order = shuffled(&member.body, seed);
                let (one, other) = (run(&member.body)?, run(&other_order)?);
                if one != other {
                    let [one, other] =
                        [one, other].map(|body| worker.inspect(&job, &body, |graph| print_function(graph)));
                    return Err(format!(
                        "`{}` depends on the order of nodes. It gives\n{one}or\n{other}",
                        stage.name()
                    ));
                }
            }
        }
        Ok(())
    })
}

/// A program that is split into modules and linked again does the same, in the interpreter and natively.
pub fn linking_keeps_behaviour(program: &UnitState, seed: u64, runner: &mut Runner) -> Verdict {
    with_oracle(program, |oracle| {
        let options = &Options::at_level(2);
        let linked = compile(&split(program, seed)?, Emit::Ir(Stage::Import), None)?;
        let module = text::parse(&String::from_utf8_lossy(&linked), &options.setup().registry());
        let module = module.map_err(|error| format!("{error:?}"))?;
        let linked = UnitState::new(Stage::Import, module.unit.into(), module.bodies);
        oracle.check_graphs(&linked)?;
        oracle.check_native(&linked, options, runner).map(drop)
    })
}

fn compile(input: &Input, emit: Emit, store: Option<&Store>) -> Verdict<Vec<u8>> {
    let request = Request { input, options: &Options::at_level(2), emit, store: store.map(|store| (store, "run")) };
    Compiler::default().compile(request).map(|output| output.bytes).map_err(|error| error.to_string())
}

/// A store that has seen `earlier` up to a stage gives the object for `later` that a compiler without one does. With a
/// seed, both are split into modules and built as whole programs.
pub fn stored_equals_fresh(earlier: &UnitState, until: Stage, later: &UnitState, seed: Option<u64>) -> Verdict {
    let input = |program: &UnitState| match seed {
        Some(seed) => split(program, seed),
        None => (program.to_text("program").map_err(|error| error.to_string()))
            .map(|text| Input { name: "program.firn".to_owned(), text: text.into_bytes() }),
    };
    let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
    let store = Store::open_or_create(&folder.path().join("store")).map_err(|error| error.to_string())?;
    compile(&input(earlier)?, if until == Stage::Emit { Emit::Object } else { Emit::Ir(until) }, Some(&store))?;
    let edited = input(later)?;
    if compile(&edited, Emit::Object, Some(&store))? == compile(&edited, Emit::Object, None)? {
        return Ok(());
    }
    Err(format!("the objects differ, for\n{}and then\n{}", earlier.functions_to_text(), later.functions_to_text()))
}
