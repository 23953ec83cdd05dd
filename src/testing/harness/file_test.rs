//! A test that is a `.firn` file. Its comments name passes, give calls with their results, and hold the expected text.
//!
//! ```text
//! ; passes: lower-switches
//! ; call: @pick(3) = 30
//! function @pick(%x: i32) -> i32 { ... }
//! ;> function @pick(%0: i32) -> i32 { ... }
//! ```

use std::sync::Arc;

use firn_schema::Settings;

use super::{ENTRY, Oracle, Runner, Verdict, analyses, check_round_trip, round_trip::locate};
use crate::{
    interp::{Interpreter, Value},
    ir::{Level, Mode, Pass, Registry, Signature, State, text},
    pipeline::{
        Compiler, Options, UnitState,
        table::{PLACEMENT, PROVIDERS, RULE_SETS, Stage, VALUE_NUMBERING},
        worker::{Setup, Worker},
    },
    testing::{calls, parse_arguments},
    x86,
};

const EXPECTATION: &str = ";>";

/// What a test file asks for.
pub struct FileTest<'s> {
    /// The file without its expected text.
    source: String,
    /// `None` if the file names none, and so expects no text.
    passes: Option<Vec<Pass>>,
    settings: Settings,
    /// Whether the stages are also to run with the file's own settings.
    has_level: bool,
    calls: Vec<Call<'s>>,
}

/// `@function(arguments) = expected`
struct Call<'s> {
    line: &'s str,
    function: &'s str,
    arguments: Vec<&'s str>,
    expected: &'s str,
}

fn split_list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

impl<'s> FileTest<'s> {
    /// Reads a file's directives.
    pub fn new(file: &'s str) -> Verdict<FileTest<'s>> {
        let values =
            |key| file.lines().filter_map(move |line| line.strip_prefix("; ")?.strip_prefix(key)?.strip_prefix(':'));
        let items = |key| values(key).flat_map(split_list);
        let passes = items("passes").map(passes_named).collect::<Verdict<Vec<_>>>()?.concat();
        let mut disabled = rules_other_than(&Vec::from_iter(items("rules")))?;
        disabled.extend(items("disable").map(str::to_owned));
        let level = items("level").next().map(str::parse).transpose().map_err(|_| "the level is not a number")?;
        let settings = Settings {
            level: level.unwrap_or(2),
            disabled,
            assignments: items("set").map(str::to_owned).collect(),
            ..Settings::default()
        };
        let source = file
            .lines()
            .filter(|line| !line.starts_with(EXPECTATION))
            .fold(String::new(), |all, line| all + line + "\n");
        Ok(FileTest {
            source: source.trim_end().to_owned() + "\n",
            passes: values("passes").next().map(|_| passes),
            settings,
            has_level: level.is_some(),
            calls: values("call")
                .map(|line| Call::new(line).ok_or(format!("`{line}` is not a call")))
                .collect::<Verdict<_>>()?,
        })
    }

    /// Checks every call: as written, after the named passes, after each stage at -O0 and -O2, and natively. Returns
    /// what the file should be, with the text that the passes give now.
    pub fn run(&self, runner: &mut Runner) -> Verdict<String> {
        let program = self.program()?;
        let oracle =
            Oracle::new(&program).map_err(|stop| format!("the calls that return do not run by themselves: {stop}"))?;
        let mut file = self.source.clone();
        if let Some(passes) = &self.passes {
            let shown = self.text_after(passes, &program, &oracle, runner)?;
            file = shown.lines().fold(file + "\n", |file, line| format!("{file}{EXPECTATION} {line}\n"));
        }
        if self.has_level && self.passes().iter().all(|pass| pass.name != x86::SELECT.name) {
            let options = Options::new(self.settings.clone()).map_err(|error| error.to_string())?;
            oracle.check_native(&oracle.check_passes(&program, self.passes(), options.setup())?, &options, runner)?;
        }
        for level in [0, 2] {
            let states = oracle.check_native(&program, &Options::at_level(level), runner)?;
            states.iter().filter(|state| state.stage < Stage::Emit).try_for_each(check_round_trip)?;
        }
        Ok(file)
    }

    /// What the passes make of the file's own functions. As far as that can be run, it must behave as before.
    fn text_after(
        &self,
        passes: &[Pass],
        program: &UnitState,
        oracle: &Oracle,
        runner: &mut Runner,
    ) -> Verdict<String> {
        let is_in = |stage: Stage, pass: &Pass| stage.passes().iter().any(|own| own.name == pass.name);
        let reaches = |stage| passes.iter().any(|pass| is_in(stage, pass));
        let mut worker = Worker::new(Setup { verify: true, ..self.setup()? });
        let mut run = |passes: &[Pass]| worker.run_passes_on_unit(passes, program).map_err(|error| error.to_string());
        if reaches(Stage::Emit) {
            let allocated = UnitState { stage: Stage::Allocate, ..run(&passes[..passes.len() - 1])? };
            let code = Compiler::default().run_stage(Stage::Emit, &without_entry(&allocated), &Options::at_level(2));
            return code.map(|code| code.functions_to_text()).map_err(|error| error.to_string());
        } else if passes.iter().any(|pass| pass.name == x86::SELECT.name) {
            return run(passes).map(|after| without_entry(&after).functions_to_text());
        }
        let after = oracle.check_passes(program, passes, self.setup()?)?;
        check_round_trip(&after)?;
        if !reaches(Stage::Lower) {
            oracle.check_native(&after, &Options::at_level(0), runner)?;
        }
        let results = passes.iter().fold(State::empty(), |all, pass| all | pass.establishes) & analyses::RESULTS;
        if results.is_empty() {
            return Ok(without_entry(&after).functions_to_text());
        }
        worker.world().insert_resource(analyses::Notes(results, String::new()));
        let passes = [passes, &[analyses::TAKE_NOTES.requires(results | State::CONSISTENT_DOMINANCE)]].concat();
        worker.run_passes_on_unit(&passes, &without_entry(program)).map_err(|error| error.to_string())?;
        Ok(worker.world().resource::<analyses::Notes>().1.clone())
    }

    /// The rules and options that the file asks for.
    pub fn setup(&self) -> Verdict<Setup> {
        Options::new(self.settings.clone()).map(|options| options.setup()).map_err(|error| error.to_string())
    }

    /// The passes that the file names.
    pub fn passes(&self) -> &[Pass] {
        self.passes.as_deref().unwrap_or_default()
    }

    /// Checks the calls' results on the file as it is written, and makes a test program of those that return. A file
    /// that has an entry is one already.
    pub fn program(&self) -> Verdict<UnitState> {
        let registry = Options::at_level(0).setup().registry();
        let written = parse(&self.source, &registry)?;
        let mut interpreter = written.interpreter(&registry).map_err(|stop| stop.to_string())?;
        let mut returning = Vec::new();
        for call in &self.calls {
            let signature = call.check(&mut interpreter).map_err(|fault| format!("{}: {fault}", call.line.trim()))?;
            let (function, arguments) = (call.function.into(), call.arguments.iter().map(|&it| it.into()).collect());
            returning.extend(signature.map(|signature| calls::Call { function, signature, arguments }));
        }
        if interpreter.signature(ENTRY).is_some() {
            return Ok(written.clone());
        }
        parse(&(self.source.clone() + &calls::entry_text(&returning, 0, "")), &registry)
    }
}

fn without_entry(state: &UnitState) -> UnitState {
    let own = state.graphs().iter().filter(|member| state.unit.symbol(member.symbol).name != ENTRY);
    UnitState::new(state.stage, state.unit.clone(), own.map(|member| (member.symbol, member.body.clone())).collect())
}

fn parse(source: &str, registry: &Registry) -> Verdict<UnitState> {
    let module = text::parse(source, registry).map_err(|error| locate(source, &error))?;
    let stage = module.stage.map_or(Ok(Stage::Import), |name| name.parse())?;
    Ok(UnitState::new(stage, Arc::new(module.unit), module.bodies))
}

/// The pass with this name, or else all of the stage with it.
fn passes_named(name: &str) -> Verdict<Vec<Pass>> {
    let mut passes = Stage::ALL.into_iter().flat_map(Stage::passes).chain(PROVIDERS).chain([&PLACEMENT]);
    match passes.find(|pass| pass.name == name) {
        Some(&pass) => Ok(vec![pass]),
        None => {
            name.parse().map(|stage: Stage| stage.passes().to_vec()).map_err(|_| format!("there is no pass `{name}`"))
        }
    }
}

/// What to disable so that only these rule sets are in force. Then a new rule changes no text but that of its own tests.
fn rules_other_than(wanted: &[&str]) -> Verdict<Vec<String>> {
    let optional = RULE_SETS.iter().filter(|set| set.level > Level::O0);
    let names: Vec<&str> = optional.map(|set| set.name).chain([VALUE_NUMBERING]).collect();
    match wanted.iter().find(|name| !names.contains(name)) {
        Some(&"all") => Ok(Vec::new()),
        Some(name) => Err(format!("there is no rule set `{name}`; there are {}", names.join(", "))),
        None => Ok(names.into_iter().filter(|name| !wanted.contains(name)).map(str::to_owned).collect()),
    }
}

impl<'s> Call<'s> {
    fn new(line: &'s str) -> Option<Call<'s>> {
        let (function, rest) = line.trim().strip_prefix('@')?.split_once('(')?;
        let (arguments, expected) = rest.split_once(')')?;
        let expected = expected.trim_start_matches([' ', '=']);
        Some(Call { line, function, arguments: split_list(arguments).collect(), expected })
    }

    /// Gives the function's signature if the call returns. One that stops must expect the start of the reason.
    fn check(&self, interpreter: &mut Interpreter) -> Verdict<Option<Signature>> {
        let signature = interpreter.signature(self.function).ok_or("there is no such function")?;
        let arguments = parse_arguments(&signature, &self.arguments).ok_or("the arguments do not suit the function")?;
        let results = match interpreter.call(self.function, &arguments) {
            Err(stop) if !self.expected.is_empty() && stop.to_string().starts_with(self.expected) => return Ok(None),
            results => results.map_err(|stop| stop.to_string())?,
        };
        let found: Vec<(Mode, Value)> = signature.results.iter().map(|result| result.mode).zip(results).collect();
        let is_expected = |(&(mode, value), text): (&(Mode, Value), &str)| {
            value.to_text(mode) == text || text::parse_literal(mode, text).map(Value::new) == Some(value)
        };
        if split_list(self.expected).count() == found.len()
            && found.iter().zip(split_list(self.expected)).all(is_expected)
        {
            return Ok(Some(signature));
        }
        Err(format!(
            "the result is ({})",
            Vec::from_iter(found.iter().map(|&(mode, value)| value.to_text(mode))).join(", ")
        ))
    }
}
