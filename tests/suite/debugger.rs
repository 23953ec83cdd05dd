//! gdb shows the source's variables: all of them at `-O0`, and at `-O2` none with a wrong value.

use std::{fmt::Write, fs};

use crate::support::{Scratch, assert_contains, repository};

const GDB: &str = "gdb -nx -q -batch -iex 'set debuginfod enabled off' -iex 'set auto-load safe-path /'";

/// A folder with one of the programs in `tests/debugger`, and the place in it that is marked `stop`.
fn program(name: &str) -> (Scratch, String) {
    let source = fs::read_to_string(repository("tests/debugger").join(name)).unwrap();
    let line = source.lines().position(|line| line.ends_with("// stop")).unwrap() + 1;
    (Scratch::with(&[(name, &source)]), format!("{name}:{line}"))
}

/// Runs each command at a breakpoint, and checks that the output has each answer.
#[track_caller]
fn assert_session(scratch: &Scratch, gdb: &str, stop: &str, dialogue: &[(&str, &str)]) {
    let commands = String::from_iter(dialogue.iter().map(|(command, _)| format!(" -ex '{command}'")));
    let output = scratch.run(&format!("{gdb} -ex 'break {stop}' -ex run {commands} ./a.out 2>&1"));
    dialogue.iter().for_each(|(_, answer)| assert_contains(&output, answer));
}

#[test]
fn gdb_reads_and_sets_the_variables_of_c() {
    let (scratch, stop) = program("variables.c");
    let dialogue = [
        ("print counter", "= 7\n"),
        ("print greeting", "\"hello\""),
        ("print per_thread", "= 11\n"),
        ("print calls", "= 1\n"),
        ("print lengths", "= {0, 1, 4}"),
        ("print by_value", "= {a = 1, b = 2, c = 3, d = 4}"),
        ("print square", "No symbol \"square\" in current context"),
        ("set var by_value.d = 20", ""),
        ("up", "main () at"),
        ("print *node.next", "{whole = 65, bytes = \"A\\000\\000\"}, weights = {{1.5, 2}, {3, 4}}}"),
        ("print colour", "= BLUE"),
        ("print flags", "= {low = 5, high = -3}"),
        ("whatis function", "int (*)(int, struct large, ...)"),
        ("set var result = 40", ""),
        ("continue", "exited with code 0100"),
    ];
    for build in [
        "firn-cc -g variables.c",
        "firn-cc -gdwarf-4 variables.c",
        "firn-cc -g -S variables.c; cc variables.s",
        "firn-cc -g -gsplit-dwarf variables.c",
        "firn-cc -g -gsplit-dwarf -S variables.c; firn-cc -g -gsplit-dwarf -c variables.s; cc variables.o",
    ] {
        scratch.run(build);
        assert_session(&scratch, GDB, &stop, &dialogue);
    }
}

#[test]
fn debug_sections_are_compressed_on_request() {
    let (scratch, stop) = program("variables.c");
    let is_compressed = |file: &str| scratch.run(&format!("readelf -t {file}")).contains("ZLIB");
    scratch.run(
        "firn-cc -g -gz -c variables.c; firn-cc -gz variables.o; firn-cc -g -gz -gz=none -c variables.c -o plain.o",
    );
    assert_eq!(["variables.o", "a.out", "plain.o"].map(is_compressed), [true, true, false]);
    assert_session(&scratch, GDB, &stop, &[("print counter", "= 7\n")]);
    assert_contains(&scratch.fail(1, "firn-cc -gz=zstd -c variables.c"), "-gz=zstd");
}

#[test]
fn split_dwarf_leaves_a_skeleton_in_the_object() {
    let (scratch, stop) = program("variables.c");
    scratch.run("mkdir out; firn-cc -O2 -g -gsplit-dwarf -c variables.c -o out/v.o; firn-cc out/v.o");
    let has_types = |file: &str| scratch.run(&format!("readelf -wN -wi {file}")).contains("DW_TAG_structure_type");
    assert_eq!(["out/v.o", "out/v.dwo"].map(has_types), [false, true]);
    assert_session(&scratch, GDB, &stop, &[("print per_thread", "= 11\n"), ("backtrace", "main () at")]);
    for flag in ["-gdwarf-4", "-flto", "-gsplit-dwarf=single"] {
        assert_contains(&scratch.fail(1, &format!("firn-cc -g -gsplit-dwarf {flag} -c variables.c")), "-gsplit-dwarf");
    }
}

#[test]
fn the_dwarf_version_is_5_unless_4_is_asked_for() {
    let (scratch, _) = program("variables.c");
    let dump = |flags| scratch.run(&format!("firn-cc {flags} -c variables.c; readelf --debug-dump=info variables.o"));
    assert_contains(&dump("-g"), "Version:       5");
    assert_contains(&dump("-gdwarf-4 -g"), "Version:       4");
    let lines_only = dump("-g -gline-tables-only");
    assert!(lines_only.contains("DW_TAG_subprogram") && !lines_only.contains("DW_TAG_variable"));
}

#[test]
fn gdb_prints_classes_and_containers() {
    let (scratch, stop) = program("library.cpp");
    let dialogue = [
        ("print numbers", "std::vector of length 3, capacity 3 = {1, 2, 3}"),
        ("print names", "std::map with 2 elements = {[1] = \"one\", [2] = \"two\"}"),
        ("print shapes::Shape::made", "= 2\n"),
        ("set print object on", ""),
        ("print *shape", "sides = {3, 4, 5}, fill = shapes::Fill::Solid}"),
        ("print 100 + shape->corners()", "= 103\n"),
        ("print name", "= \"name\""),
    ];
    for level in ["-O0", "-O2"] {
        scratch.run(&format!("firn-cxx -g {level} library.cpp"));
        assert_session(&scratch, GDB, &stop, &dialogue[..if level == "-O0" { dialogue.len() } else { 3 }]);
    }
}

#[test]
fn gdb_prints_the_values_of_rust() {
    let (scratch, stop) = program("values.rs");
    scratch.write(
        "Cargo.toml",
        "[package]\nname = 'values'\nedition = '2021'\n[[bin]]\nname = 'values'\npath = 'values.rs'",
    );
    scratch.run("env -u CARGO_TARGET_DIR cargo firn build -q --offline; cp $(find target -type f -name values) a.out");
    assert_contains(&scratch.run("readelf -p .comment a.out").to_lowercase(), "firn");
    let dialogue = [
        ("print numbers", "Vec(size=3) = {1, 2, 3}"),
        ("print shape", "values::Shape::Rectangle{width: -4, height: 5}"),
        ("print name", "= \"name\""),
        ("print found", "::Some(0x"),
        ("print missing", "Option<char>::None"),
        ("print pair", "(1.5, -2)"),
    ];
    assert_session(&scratch, &format!("rust-{GDB}"), &stop, &dialogue);
}

#[test]
fn debug_information_changes_no_instruction() {
    for (name, compiler) in [("variables.c", "firn-cc"), ("library.cpp", "firn-cxx")] {
        let (scratch, _) = program(name);
        for level in ["-O0", "-O2"] {
            let code = |flag| scratch.run(&format!("{compiler} {level} {flag} -c {name} -o a.o; objdump -d a.o"));
            assert!(code("-g") == code("-g0"), "{name} {level}");
        }
    }
}

/// Writes a C program with one statement to a line. Built with `TRACE`, it prints its variables around each.
struct Generator {
    state: u64,
    text: String,
    /// The variables in scope that have a value, and whether each may be assigned to.
    variables: Vec<(String, bool)>,
    names: u32,
    functions: u64,
}

impl Generator {
    fn below(&mut self, limit: u64) -> u64 {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) % limit
    }

    fn variable(&mut self) -> (String, bool) {
        let index = self.below(self.variables.len() as u64);
        self.variables[index as usize].clone()
    }

    fn expression(&mut self, depth: u32) -> String {
        match self.below(if depth == 0 { 3 } else { 11 }) {
            0 => format!("{}u", self.below(300)),
            1 | 2 => format!("(unsigned long){}", self.variable().0),
            3 => format!("table[{} & 63]", self.expression(depth - 1)),
            4 => format!("({} >> {})", self.expression(depth - 1), self.below(9)),
            5 if self.functions > 0 => {
                format!("f{}({}, {})", self.below(self.functions), self.expression(0), self.expression(0))
            }
            _ => {
                let operator = ["+", "-", "*", "^", "&", "|", "+"][self.below(7) as usize];
                format!("({} {operator} {})", self.expression(depth - 1), self.expression(depth - 1))
            }
        }
    }

    /// An expression that prints the variables, if the program is traced.
    fn trace(&self) -> String {
        let formats = String::from_iter(self.variables.iter().map(|(name, _)| format!(" {name}=%ld")));
        let values = String::from_iter(self.variables.iter().map(|(name, _)| format!(", (long){name}")));
        format!("T(\"%d{formats}\\n\", __LINE__{values})")
    }

    fn line(&mut self, statement: String, declared: &[String]) {
        let before = self.trace();
        self.variables.extend(declared.iter().map(|name| (name.clone(), true)));
        // A new variable has no value to compare on its own line.
        let after = if declared.is_empty() { self.trace() } else { String::new() };
        writeln!(self.text, "{before}; {statement}; {after};").unwrap();
    }

    fn block(&mut self, depth: u32) {
        let outer = self.variables.len();
        (0..2 + self.below(3)).for_each(|_| self.statement(depth));
        self.variables.truncate(outer);
    }

    fn statement(&mut self, depth: u32) {
        self.names += 1;
        let (name, value) = (format!("v{}", self.names), self.expression(2));
        match (self.below(if depth == 0 { 7 } else { 11 }), self.variable()) {
            (0..=2, (target, true)) => self.line(format!("{target} = {value}"), &[]),
            (3, (target, true)) => self.line(format!("{target} += {}u", self.names), &[]),
            (4, _) => self.line(format!("sink += {value}"), &[]),
            (5, _) => {
                let second = self.expression(1);
                self.line(
                    format!("struct pair {name} = {{{value}, {second}}}"),
                    &[format!("{name}.a"), format!("{name}.b")],
                )
            }
            (7 | 8, _) => {
                let bit = 1 << self.below(3);
                writeln!(self.text, "if ({}, {value} & {bit}) {{", self.trace()).unwrap();
                self.block(depth - 1);
                self.text += "} else {\n";
                self.block(depth - 1);
                self.text += "}\n";
            }
            (9 | 10, _) => {
                let trips = if self.below(2) == 0 { format!("{}", 1 + self.below(4)) } else { "trips".into() };
                let before = self.trace();
                self.variables.push((name.clone(), false));
                let each = self.trace();
                writeln!(self.text, "{before}; for (int {name} = 0; {each}, {name} < {trips}; {each}, {name}++) {{")
                    .unwrap();
                self.block(depth - 1);
                self.variables.pop();
                self.text += "}\n";
            }
            _ => {
                let ty = ["unsigned", "long", "unsigned char", "short", "int"][self.below(5) as usize];
                self.line(format!("{ty} {name} = {value}"), &[name]);
            }
        }
    }

    fn function(&mut self, head: &str, depth: u32) {
        writeln!(self.text, "{head}(unsigned a, long b) {{").unwrap();
        self.variables = vec![("a".into(), true), ("b".into(), true)];
        (0..2 + 2 * depth).for_each(|_| self.statement(depth));
        let result = String::from_iter(self.variables.iter().step_by(2).map(|(name, _)| format!(" ^ {name}")));
        self.line(format!("return 1{result}"), &[]);
        self.text += "}\n";
    }

    fn program(seed: u64) -> String {
        let text = "#ifdef TRACE\n#include <stdio.h>\n#define T printf\n#else\n#define T(...) (void)0\n#endif\n\
                    struct pair { unsigned a; long b; };\nunsigned table[64], trips = 3; volatile unsigned sink;\n";
        let mut generator = Generator { state: seed, text: text.into(), variables: Vec::new(), names: 0, functions: 0 };
        for head in ["static inline unsigned long f0", "__attribute__((noinline)) unsigned long f1"] {
            generator.function(head, generator.functions as u32);
            generator.functions += 1;
        }
        generator.function("__attribute__((noinline)) unsigned long work", 2);
        generator.text
            + "int main(int count, char **words) {\nfor (int i = 0; i < 64; i++) table[i] = i * 2654435761u >> 7;\n\
               sink = work(count + 12345, count - 77);\n}\n"
    }
}

/// `FIRN_SEEDS=100..200` tries other programs.
#[test]
fn optimized_code_shows_true_values_or_none() {
    let seeds = std::env::var("FIRN_SEEDS").unwrap_or("0..6".into());
    let [first, end] = <[&str; 2]>::from(seeds.split_once("..").unwrap()).map(|it| it.parse::<u64>().unwrap());
    let (mut right, mut gone, mut faults) = (0, 0, String::new());
    for seed in first..end {
        let scratch = Scratch::with(&[("a.c", &Generator::program(seed))]);
        scratch.run("cc -w -fwrapv -DTRACE a.c -o traced; ./traced >trace; firn-cc -w -fwrapv -O2 -g --verify a.c");
        let output = scratch.run(&format!("{GDB} -x {} ./a.out", repository("tests/debugger/step.py").display()));
        let counts = output.lines().find_map(|line| line.strip_prefix("counts ")).expect(&output);
        let counts = Vec::from_iter(counts.split(' ').map(|count| count.parse::<u64>().unwrap()));
        (right, gone) = (right + counts[0], gone + counts[1]);
        if let Some(wrong) = output.lines().find(|line| line.starts_with("wrong")) {
            let kept = repository("target").join(format!("wrong-value-{seed}.c"));
            fs::copy(scratch.path("a.c"), &kept).ok();
            writeln!(faults, "{}: {} times, first {wrong}", kept.display(), counts[2]).unwrap();
        }
    }
    println!("{right} right, {gone} optimized out");
    assert!(faults.is_empty(), "{faults}");
    assert!(right > gone, "{right} values were shown, and {gone} were not");
}
