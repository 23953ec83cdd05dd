//! Writes C programs full of the loops that vectorizers get wrong: overlapping arrays, odd trip counts, mixed widths,
//! indices that wrap, conditional accesses, early exits and walks down columns. None has undefined behaviour.

use std::fmt::Write;

use firn::internals::testing::Choices;

/// Each kernel gets pointers into the middle of these pools, and every index stays within `REACH` of them.
const PRELUDE: &str = r#"
#include <stdio.h>
#include <string.h>
enum { REACH = 480, SIZE = 1024 };
typedef signed char s8; typedef unsigned char u8; typedef short s16; typedef unsigned short u16; typedef int s32;
typedef unsigned u32; typedef long s64; typedef unsigned long u64; typedef float f32; typedef double f64;
#define INTEGERS(X) X(s8) X(u8) X(s16) X(u16) X(s32) X(u32) X(s64) X(u64)
#define TYPES(X) INTEGERS(X) X(f32) X(f64)
#define DECLARE(T) T pool_##T[SIZE], other_##T[SIZE]; static T saved_##T[SIZE];
TYPES(DECLARE)
static u64 state = 1, hash;
static u64 next(void) { state = state * 6364136223846793005 + 1442695040888963407; return state ^ state >> 29; }
static void mix(u64 word) { hash = (hash << 7 | hash >> 57) * 0x9e3779b97f4a7c15 + word; }
static inline u64 bits(f64 number) { u64 word = 1; if (number == number) memcpy(&word, &number, 8); return word; }
// Runs of small numbers, of zeros and of anything make masks that are mixed, empty and full.
#define FILL(T) saved_##T[i] = kind == 0 ? 0 : kind == 1 ? (T)(next() % 7) : (T).5 ? (s32)(next() % 400 - 200) * (i % 5 ? .25 : 0) : 0; \
    if (kind > 1 && !(T).5) saved_##T[i] = (T)next();
static void fill(void) { for (int i = 0; i < SIZE; i++) { int kind = i / 19 % 5; TYPES(FILL) } }
#define RESET(T) memcpy(pool_##T, saved_##T, sizeof saved_##T); memcpy(other_##T, saved_##T + 64, sizeof saved_##T - 64 * sizeof(T));
#define SUM(T) for (int i = 0; i < SIZE; i++) mix((T).5 ? bits(pool_##T[i]) + 3 * bits(other_##T[i]) : (u64)pool_##T[i] + 3 * (u64)other_##T[i]);
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
static const int counts[] = {0, 1, 2, 3, 4, 5, 8, 9, 15, 16, 17, 31, 32, 33, 47, 64, 65, 99};
static const int shifts[] = {0, 1, -1, 2, -3, 4, 7, -8, 15, 16, 30, -31, 32};
"#;

const INTEGERS: [&str; 8] = ["s8", "u8", "s16", "u16", "s32", "u32", "s64", "u64"];
const RELATIONS: [&str; 6] = ["<", "<=", ">", ">=", "==", "!="];

/// What is known of an expression's value.
#[derive(Clone, Copy, PartialEq)]
enum Class {
    /// An `int` whose magnitude has at most this many bits.
    Small(u32),
    Integer,
    Float,
}

fn class_of(ty: &str) -> Class {
    match ty {
        "s8" | "u8" => Class::Small(8),
        "s16" | "u16" => Class::Small(16),
        "f32" | "f64" => Class::Float,
        _ => Class::Integer,
    }
}

struct Kernel {
    choices: Choices,
    /// The element types of the pointers `a`, `b` and `c`.
    types: [&'static str; 3],
    /// The variables that keep their values from trip to trip, and which expressions may read.
    variables: Vec<(String, &'static str, bool)>,
    /// Whether there is a second loop, over `j`, around the one over `i`.
    is_nest: bool,
    /// The indices that most accesses use.
    usual_index: &'static str,
}

impl Kernel {
    fn index(&mut self) -> String {
        let near = self.choices.pick(&[0, 0, 0, 0, 1, 1, -1, 2, 3, -4, 8]);
        let rare =
            ["i", "n - i", "2 * i", "3 * i", "4 * i", "i * s", "5", "(u8)(i + 200)", "(u32)i + k", "(u8)pool_u8[i]"];
        let nested = ["i * 40 + j", "j * 40 + i", "i * 40 + j - 40", "i * 40 + j + 39", "j", "i", "i + j", "i * n + j"];
        let form = match self.choices.one_in(6) {
            true if self.is_nest => self.choices.pick(&nested),
            true => self.choices.pick(&rare),
            false => self.usual_index,
        };
        format!("(s64)({}) + {near}", form.replace('i', "(s64)i").replace("(u32)(s64)", "(u32)"))
    }

    fn element(&mut self) -> (String, &'static str) {
        let pointer = self.choices.below(3);
        let (ty, index) = (self.types[pointer], self.index());
        match self.choices.below(8) {
            0 | 1 => (format!("other_{ty}[REACH + {index}]"), ty),
            _ => (format!("{}[{index}]", ["a", "b", "c"][pointer]), ty),
        }
    }

    fn leaf(&mut self) -> (String, Class) {
        let readable = self.variables.iter().filter(|variable| variable.2);
        match (self.choices.below(12), self.choices.pick_any(readable)) {
            (0, _) => ("(s32)i".into(), Class::Small(9)),
            (1, _) => ("k".into(), Class::Small(4)),
            (2, _) => (self.choices.pick(&["1", "3", "100", "255", "(-128)", "0"]).into(), Class::Small(8)),
            (3..6, Some((name, ty, _))) => (name.clone(), class_of(ty)),
            _ => {
                let (element, ty) = self.element();
                (element, class_of(ty))
            }
        }
    }

    fn condition(&mut self, depth: u32) -> String {
        let ((left, _), (right, _)) = (self.expression(depth), self.expression(0));
        let right = if self.choices.one_in(2) { self.choices.pick(&["0", "3", "50"]).into() } else { right };
        let test = format!("{left} {} {right}", self.choices.pick(&RELATIONS));
        if self.choices.one_in(6) {
            format!("({test}) {} ({})", self.choices.pick(&["&&", "||", "&"]), self.condition(0))
        } else {
            test
        }
    }

    fn expression(&mut self, depth: u32) -> (String, Class) {
        if depth == 0 || self.choices.one_in(5) {
            return self.leaf();
        }
        let ((a, left), (b, right)) = (self.expression(depth - 1), self.expression(depth - 1));
        let both = match (left, right) {
            (Class::Small(left), Class::Small(right)) => Class::Small(left.max(right)),
            (Class::Float, _) | (_, Class::Float) => Class::Float,
            _ => Class::Integer,
        };
        let (op, count) =
            (self.choices.pick(&["+", "+", "-", "*", "&", "|", "^"]), self.choices.pick(&[1, 2, 7, 8, 15, 16]));
        let (text, class) = match (self.choices.below(16), both) {
            (0, _) => (format!("{}({a}, {b})", self.choices.pick(&["MIN", "MAX"])), both),
            (1, _) => (format!("{} ? {a} : {b}", self.condition(0)), both),
            (2, _) => (self.condition(0), Class::Small(1)),
            (3, _) => {
                let ty = self.choices.pick(&self.types);
                (converted(&a, left, ty), class_of(ty))
            }
            (4, Class::Float) => (format!("__builtin_floor({a}) + __builtin_sqrt((f64){b} * {b})"), both),
            (_, Class::Float) => (format!("{a} {} {b}", self.choices.pick(&["+", "-", "*"])), both),
            (4, _) => (format!("{a} >> {count}"), left),
            (5, _) => (
                format!(
                    "{a} {} {}",
                    self.choices.pick(&["/", "/", "%"]),
                    self.choices.pick(&[2, 3, 4, 7, 10, 255, 256])
                ),
                left,
            ),
            (12, Class::Integer) => (format!("__builtin_bswap{}({a})", self.choices.pick(&[16, 32, 64])), both),
            (6, _) => (format!("(u32){a} << {}", self.choices.pick(&["1", "9", "k"])), Class::Integer),
            (7, Class::Small(bits @ ..29)) => (format!("__builtin_abs({a} - {b})"), Class::Small(bits + 1)),
            (8, Class::Small(bits @ ..29)) => (format!("({a} + {b} + 1) >> 1"), Class::Small(bits + 1)),
            (9, Class::Small(bits @ ..29)) => (format!("{a} > {b} ? {a} - {b} : 0"), Class::Small(bits + 1)),
            (10 | 11, Class::Small(..29)) => {
                let (low, high) = self.choices.pick(&[(0, 255), (-128, 127), (0, 65535), (-32768, 32767), (1, 254)]);
                let sum = format!("{a} {} {b}", self.choices.pick(&["+", "-", "+", "^"]));
                let forms = [
                    format!("MAX(MIN({sum}, {high}), {low})"),
                    format!("{sum} < {low} ? {low} : {sum} > {high} ? {high} : {sum}"),
                ];
                (forms[self.choices.below(2)].clone(), Class::Small(16))
            }
            _ => match (left, right, op) {
                (Class::Small(x), Class::Small(y), "*") if x + y < 31 => (format!("{a} * {b}"), Class::Small(x + y)),
                (Class::Small(x @ ..29), Class::Small(y @ ..29), _) if op != "*" => {
                    (format!("{a} {op} {b}"), Class::Small(x.max(y) + 1))
                }
                _ => (format!("({0}){a} {op} ({0}){b}", self.choices.pick(&["u32", "u32", "u64"])), Class::Integer),
            },
        };
        (format!("({text})"), class)
    }

    fn value(&mut self, ty: &str) -> String {
        let depth = self.choices.below(3) as u32;
        let (text, class) = self.expression(depth);
        converted(&text, class, ty)
    }

    fn variable(&mut self, ty: &'static str, is_readable: bool) -> String {
        self.variables.push((format!("v{}", self.variables.len()), ty, is_readable));
        self.variables[self.variables.len() - 1].0.clone()
    }

    fn statement(&mut self, depth: u32) -> String {
        let ((place, ty), own) = (self.element(), self.choices.pick(&self.types));
        match self.choices.below(if depth == 0 { 14 } else { 19 }) {
            0..7 => format!("{place} = {};", self.value(ty)),
            7 | 8 => {
                let sum = self.choices.pick(&["u8", "u32", "u32", "u64"]);
                let (value, op) = (self.value(sum), self.choices.pick(&["+", "+", "+", "-", "^", "|", "&", "*"]));
                format!("{} {op}= {value};", self.variable(sum, false))
            }
            9 | 10 => {
                let (value, relation, best) =
                    (self.value(own), self.choices.pick(&RELATIONS[..4]), self.variable(own, false));
                let remembered =
                    if self.choices.one_in(2) { format!("{} = i;", self.variable(ty, false)) } else { String::new() };
                format!("{{ {own} t = {value}; if (t {relation} {best}) {{ {best} = t; {remembered} }} }}")
            }
            11 => {
                let (value, earlier) = (self.value(own), self.variable(own, true));
                format!("{{ {own} t = {value}; {place} = {}; {earlier} = t; }}", self.value(ty))
            }
            12 if self.choices.one_in(3) => {
                let (lag, pointer) = (self.variable("s32", false), self.choices.below(3));
                let earlier = format!("{}[{lag}]", ["a", "b", "c"][pointer]);
                format!("{place} = {}; {lag} = i;", converted(&earlier, class_of(self.types[pointer]), ty))
            }
            12 => {
                let (value, is_readable) = (self.value(own), self.choices.one_in(3));
                format!("{} = {value};", self.variable(own, is_readable))
            }
            13 => {
                let (pointer, fields) = (self.choices.below(3), 2 + self.choices.below(3));
                let store = |field| {
                    format!(
                        "{}[{fields} * (s64)i + {field}] = {};",
                        ["a", "b", "c"][pointer],
                        self.value(self.types[pointer])
                    )
                };
                (0..fields).map(store).collect()
            }
            14 if self.choices.one_in(2) => {
                let (relation, first) = (self.choices.pick(&RELATIONS), self.choices.pick(&["0", "0", "1", "n"]));
                format!("if (i {relation} {first}) {{ {} }}", self.statement(depth - 1))
            }
            14 | 15 => format!("if ({}) {{ {} }}", self.condition(1), self.statement(depth - 1)),
            16 => format!(
                "if ({}) {{ {} }} else {{ {} }}",
                self.condition(1),
                self.statement(depth - 1),
                self.statement(depth - 1)
            ),
            17 => {
                format!("if ({}) {place} = {}; else {place} = {};", self.condition(1), self.value(ty), self.value(ty))
            }
            _ => {
                let test = if self.choices.one_in(2) { "(s64)i >= 9 * k".into() } else { format!("{place} == 6") };
                format!("if ({test}) {{ {} = i; break; }}", self.variable("s32", false))
            }
        }
    }

    fn header(&mut self, name: &str) -> String {
        let counts: &[&str] = match (self.is_nest, name) {
            (true, _) => &["n", "n", "9", "10"],
            (false, "j") => &["n", "n", "19", "36"],
            _ => &["n", "n", "n", "n", "4", "16", "64", "70"],
        };
        let (ty, count) =
            (self.choices.pick(&["s32", "s32", "u32", "s64", "u64", "u8", "s16"]), self.choices.pick(counts));
        let rest = match self.choices.below(12) {
            0 => format!("{count}; # > 0; #--"),
            1 => format!("{count}; # != 0; #--"),
            2 => format!("0; # != {count}; #++"),
            3 => format!("1; # <= {count}; #++"),
            4 => format!("k; # < {count}; # += {}", self.choices.pick(&["2", "3", "s"])),
            _ => format!("0; # < {count}; #++"),
        };
        format!("for ({ty} # = {rest})").replace('#', name)
    }

    /// An element of a matrix whose columns go with `j`, and whose rows go with `i` within an inner loop.
    fn cell(&mut self, is_inner: bool) -> (String, &'static str) {
        let pitch = self.choices.weighted(&[(6, "40"), (3, "n"), (1, "19"), (1, "(n + k)"), (1, "-40"), (1, "s")]);
        let shift = self.choices.weighted(&[(8, "0"), (2, "- #"), (1, "#"), (1, "1"), (1, "-1"), (1, "1 - #")]);
        let forms: &[_] = match is_inner {
            true => {
                &[(12, "(s64)i * # + (s64)j"), (2, "(s64)j"), (2, "(s64)i"), (1, "(s64)i + (s64)j"), (1, "9 * (s64)j")]
            }
            false => &[(8, "(s64)j"), (1, "# + (s64)j"), (1, "5"), (1, "2 * (s64)j")],
        };
        let index = format!("{} + {shift}", self.choices.weighted(forms)).replace('#', pitch);
        let pointer = self.choices.below(3);
        match (self.choices.one_in(3), self.types[pointer]) {
            (true, ty) => (format!("other_{ty}[REACH + {index}]"), ty),
            (false, ty) => (format!("{}[{index}]", ["a", "b", "c"][pointer]), ty),
        }
    }

    /// A value of a type, computed without branches from a few cells and the nest's variables.
    fn cell_value(&mut self, ty: &str, is_inner: bool) -> String {
        let operands = Vec::from_iter((0..1 + self.choices.below(3)).map(|_| match self.choices.below(8) {
            0 => (self.choices.pick(&["j", "k", if is_inner { "i" } else { "s" }]).to_owned(), "s32"),
            1 | 2 => ("t".to_owned(), self.types[0]),
            _ => self.cell(is_inner),
        }));
        let is_float = class_of(ty) == Class::Float;
        let terms = operands.iter().map(|(text, own)| match (is_float, class_of(own)) {
            (true, _) => format!("({ty}){text}"),
            (false, Class::Float) => format!("(u32)({text} > 1)"),
            _ => format!("(u32){text}"),
        });
        let joint = self.choices.pick(&[" + ", " - ", " * "]);
        format!("({ty})({})", Vec::from_iter(terms).join(joint))
    }

    fn cell_statement(&mut self, is_inner: bool) -> String {
        let ((place, ty), own) = (self.cell(is_inner), self.types[0]);
        match self.choices.below(3) {
            0 if class_of(own) == Class::Float => format!("t += {};", self.cell_value(own, is_inner)),
            0 => format!("t = 3 * (u64)t + {};", self.cell_value(own, is_inner)),
            _ => format!("{place} = {};", self.cell_value(ty, is_inner)),
        }
    }

    /// The body of a loop over `j` that might be exchanged with the loops within it.
    fn column_body(&mut self) -> String {
        let mut body = format!("    {} t = k;\n", self.types[0]);
        for position in 0..self.choices.weighted(&[(3, 3), (1, 5)]) {
            let is_inner = position % 2 == 1;
            let count = usize::from(is_inner) + self.choices.below(2);
            let statements = String::from_iter((0..count).map(|_| self.cell_statement(is_inner)));
            let (ty, rows) = (self.choices.pick(&["s32", "s64", "u64"]), self.choices.pick(&["k", "k + 3", "n / 5"]));
            let header = if is_inner { format!("for ({ty} i = 0; i < {rows}; i++)") } else { String::new() };
            _ = writeln!(body, "    {header} {{ {statements} }}");
        }
        let (place, ty) = self.cell(false);
        body + &format!("    {place} = {};\n", converted("t", class_of(self.types[0]), ty))
    }

    /// The function, and the statement that tries it.
    fn write(gene: u64) -> (String, String) {
        let mut choices = Choices::new(gene);
        let mut pick_type = || if choices.one_in(4) { choices.pick(&["f32", "f64"]) } else { choices.pick(&INTEGERS) };
        let (first, others) = (pick_type(), [pick_type(), pick_type()]);
        let [second, third] = others.map(|other| if choices.one_in(3) { other } else { first });
        let (is_nest, walks_columns) = choices.weighted(&[(6, (false, false)), (1, (true, false)), (3, (false, true))]);
        let usual_index = if is_nest {
            "i * 40 + j"
        } else {
            choices.weighted(&[(8, "i"), (1, "n - i"), (1, "2 * i"), (1, "3 * i")])
        };
        let mut kernel = Kernel { choices, types: [first, second, third], variables: Vec::new(), is_nest, usual_index };

        let count = kernel.choices.weighted(&[(4, 1), (3, 2), (1, 4)]);
        let body: String = match walks_columns {
            true => kernel.column_body(),
            false => (0..count).map(|_| format!("    {}\n", kernel.statement(2))).collect(),
        };
        let outer = if is_nest { kernel.header("j") } else { String::new() };
        let mut text = format!(
            "__attribute__((noinline)) u64 kernel{gene}({first} *a, {second} *b, {third} *c, s32 n, s32 s, s32 k) {{\n"
        );
        kernel.variables.iter().for_each(|(name, ty, _)| _ = writeln!(text, "  {ty} {name} = k;"));
        _ = write!(
            text,
            "  {outer} {} {{\n{body}  }}\n  return 0",
            kernel.header(if walks_columns { "j" } else { "i" })
        );
        for ((name, ty, _), factor) in kernel.variables.iter().zip((3..).step_by(2)) {
            _ = write!(text, " + {factor} * {}({name})", if class_of(ty) == Class::Float { "bits" } else { "(u64)" });
        }
        let mut types = Vec::from(kernel.types);
        types.dedup();
        let each = |action: &str| String::from_iter(types.iter().map(|ty| format!("{action}({ty}) ")));
        let pointers = [(first, "0"), (second, "shifts[t % 13]"), (third, "shifts[t % 11]")]
            .map(|(ty, shift)| format!("pool_{ty} + REACH + {shift}"));
        let call = format!(
            "kernel{gene}({}, counts[t % 18] % {}, 1 + t % 7 / 6, t % 5)",
            pointers.join(", "),
            if is_nest {
                11
            } else if walks_columns {
                40
            } else {
                100
            }
        );
        let trial = format!("for (int t = 0; t < 54; t++) {{ {}mix({call}); {}}}", each("RESET"), each("SUM"));
        (text + ";\n}\n", format!("  hash = 0; RESET(u8) {trial}\n  printf(\"kernel{gene} %lx\\n\", hash);\n"))
    }
}

/// A value in a type. Only a floating-point number of modest size becomes an integer.
fn converted(value: &str, class: Class, ty: &str) -> String {
    match class == Class::Float && class_of(ty) != Class::Float {
        true => format!("(({ty})(s32)({value} > -1e4f && {value} < 1e4f ? {value} : 0))"),
        false => format!("(({ty}){value})"),
    }
}

/// The kernels with these genes, and a separate file that runs them and prints a line for each.
pub fn program(genes: std::ops::Range<u64>) -> (String, String) {
    let (kernels, trials): (Vec<String>, String) = genes.map(Kernel::write).unzip();
    let declarations: String =
        kernels.iter().filter_map(|kernel| Some(kernel.split_once(" {")?.0.to_owned() + ";\n")).collect();
    let main = format!("{PRELUDE}{declarations}int main(void) {{\n  fill();\n{trials}}}\n");
    (PRELUDE.replace("DECLARE(T) T", "DECLARE(T) extern T") + &kernels.concat(), main)
}
