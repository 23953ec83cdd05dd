//! Calls with random signatures between Firn's code and gcc's, in both directions.
//!
//! Each callee checks every field of its arguments, and each caller every field of the result. `ABI_SEEDS=N` tries
//! more programs.

use std::fmt::Write;

use proptest::{
    collection::vec,
    option,
    prelude::*,
    sample::select,
    strategy::ValueTree,
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};

use crate::support::Scratch;

const FUNCTIONS: usize = 60;

const PRELUDE: &str = "#include <stdarg.h>
#include <stdio.h>
typedef int ints __attribute__((vector_size(16)));
typedef double doubles __attribute__((vector_size(16)));
#define CHECK(field, value) if ((field) != (value)) printf(\"%s: %s\\n\", __func__, #field)
";

/// A type that is not a struct, union or array.
#[derive(Clone, Copy, Debug)]
enum Scalar {
    Integer(&'static str),
    Bool,
    Pointer,
    Float(&'static str),
    Complex(&'static str),
    /// Its name and its number of lanes.
    Vector(&'static str, usize),
}

#[derive(Clone, Debug)]
enum Type {
    Scalar(Scalar),
    /// Each field has a length if it is an array.
    Struct(Vec<(Type, Option<usize>)>),
    /// Only the first member holds a value.
    Union(Vec<Type>),
}

#[derive(Clone, Debug)]
struct Signature {
    result: Option<Type>,
    params: Vec<Type>,
    variadic: Vec<Type>,
}

/// gcc and clang disagree on a few types in some places, so the place decides which of them are drawn.
fn scalar(rare: &[Scalar]) -> impl Strategy<Value = Type> + use<> {
    let integers = ["signed char", "unsigned char", "short", "unsigned short", "int", "unsigned", "long"];
    let others = [Scalar::Bool, Scalar::Pointer, Scalar::Complex("float"), Scalar::Complex("double")];
    prop_oneof![
        4 => select(integers.map(Scalar::Integer).to_vec()),
        4 => select(["float", "double"].map(Scalar::Float).to_vec()),
        3 => select([&others, rare].concat()),
    ]
    .prop_map(Type::Scalar)
}

const LONG_DOUBLE: Scalar = Scalar::Float("long double");
const WIDE: [Scalar; 4] =
    [LONG_DOUBLE, Scalar::Complex("long double"), Scalar::Vector("ints", 4), Scalar::Vector("doubles", 2)];
const WIDEST: [Scalar; 2] = [Scalar::Integer("__int128"), Scalar::Float("__float128")];

fn aggregate() -> impl Strategy<Value = Type> {
    let union = vec(scalar(&[]), 1..4).prop_map(Type::Union);
    let member = prop_oneof![8 => scalar(&WIDE), 1 => union];
    member
        .prop_recursive(2, 8, 3, |member| vec((member, option::weighted(0.2, 1..5usize)), 1..4).prop_map(Type::Struct))
}

fn signature() -> impl Strategy<Value = Signature> {
    let any_type = || prop_oneof![3 => scalar(&WIDE), 2 => aggregate()];
    let fixed = || prop_oneof![12 => any_type(), 1 => scalar(&WIDEST)];
    let variadic = prop_oneof![2 => Just(Vec::new()), 1 => vec(any_type().prop_map(Type::promoted), 1..12)];
    (option::weighted(0.9, fixed()), vec(fixed(), 0..16), variadic).prop_map(|(result, mut params, variadic)| {
        // `va_start` needs a last parameter that promotions leave alone.
        params.extend((!variadic.is_empty()).then_some(Type::Scalar(Scalar::Integer("int"))));
        Signature { result, params, variadic }
    })
}

impl Type {
    fn promoted(self) -> Type {
        match self {
            Type::Scalar(Scalar::Float("float")) => Type::Scalar(Scalar::Float("double")),
            Type::Scalar(Scalar::Integer("long" | "unsigned")) => self,
            Type::Scalar(Scalar::Integer(_) | Scalar::Bool) => Type::Scalar(Scalar::Integer("int")),
            other => other,
        }
    }

    fn spelling(&self) -> String {
        let field = |index, field: &Type, length: Option<usize>| {
            format!("{} m{index}{}; ", field.spelling(), length.map_or(String::new(), |length| format!("[{length}]")))
        };
        match self {
            Type::Scalar(Scalar::Integer(name) | Scalar::Float(name) | Scalar::Vector(name, _)) => name.to_string(),
            Type::Scalar(Scalar::Bool) => "_Bool".into(),
            Type::Scalar(Scalar::Pointer) => "char *".into(),
            Type::Scalar(Scalar::Complex(part)) => format!("_Complex {part}"),
            Type::Struct(fields) => {
                let fields = fields.iter().enumerate().map(|(index, (member, length))| field(index, member, *length));
                format!("struct {{ {}}}", fields.collect::<String>())
            }
            Type::Union(members) => {
                let members = members.iter().enumerate().map(|(index, member)| field(index, member, None));
                format!("union {{ {}}}", members.collect::<String>())
            }
        }
    }

    /// Adds each number within the object `path` to `leaves`, with a value that no neighbour has.
    fn leaves(&self, path: String, leaves: &mut Vec<(String, String)>) {
        let mut leaf = |path: String, value: &dyn Fn(u64) -> String| {
            leaves.push((path, value((leaves.len() as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15))));
        };
        let fraction = |bits: u64| format!("{}.25", bits as i16);
        match self {
            Type::Scalar(Scalar::Integer(name)) => leaf(path, &|bits| format!("({name})((__int128){bits}u * 77777)")),
            Type::Scalar(Scalar::Bool) => leaf(path, &|bits| (bits >> 63).to_string()),
            Type::Scalar(Scalar::Pointer) => leaf(path, &|bits| format!("(char *){bits}u")),
            Type::Scalar(Scalar::Float(_)) => leaf(path, &fraction),
            Type::Scalar(Scalar::Complex(_)) => {
                ["__real__", "__imag__"].iter().for_each(|part| leaf(format!("{part} {path}"), &fraction))
            }
            Type::Scalar(Scalar::Vector(_, lanes)) => {
                (0..*lanes).for_each(|lane| leaf(format!("{path}[{lane}]"), &|bits| (bits as i32).to_string()))
            }
            Type::Struct(fields) => {
                for (index, (field, length)) in fields.iter().enumerate() {
                    match length {
                        Some(length) => {
                            (0..*length).for_each(|at| field.leaves(format!("{path}.m{index}[{at}]"), leaves))
                        }
                        None => field.leaves(format!("{path}.m{index}"), leaves),
                    }
                }
            }
            Type::Union(members) => members[0].leaves(format!("{path}.m0"), leaves),
        }
    }
}

/// The three files of a test program.
#[derive(Default)]
struct Program {
    header: String,
    callers: String,
    callees: String,
}

impl Program {
    fn add(&mut self, number: usize, signature: &Signature) -> std::fmt::Result {
        let Program { header, callers, callees } = self;
        let (mut arguments, mut results) = (Vec::new(), Vec::new());
        let types: Vec<&Type> = signature.params.iter().chain(&signature.variadic).collect();
        for (index, argument) in types.iter().enumerate() {
            writeln!(header, "typedef {} t{number}_{index};", argument.spelling())?;
            argument.leaves(format!("a{index}"), &mut arguments);
        }
        signature.result.iter().for_each(|result| result.leaves("result".into(), &mut results));
        let assign =
            |leaves: &[(String, String)]| String::from_iter(leaves.iter().map(|(at, it)| format!("{at} = {it};\n")));
        let check = |leaves: &[(String, String)]| {
            String::from_iter(leaves.iter().map(|(at, it)| format!("CHECK({at}, {it});\n")))
        };

        let fixed = signature.params.len();
        let mut params: Vec<String> = (0..fixed).map(|index| format!("t{number}_{index} a{index}")).collect();
        params.extend((!signature.variadic.is_empty()).then(|| "...".into()));
        let prototype =
            format!("r{number} callee{number}({})", if fixed == 0 { "void".into() } else { params.join(", ") });
        writeln!(header, "typedef {} r{number};", signature.result.as_ref().map_or("void".into(), Type::spelling))?;
        writeln!(header, "{prototype};")?;

        writeln!(callees, "{prototype} {{")?;
        if !signature.variadic.is_empty() {
            writeln!(callees, "va_list list; va_start(list, a{});", fixed - 1)?;
        }
        for index in fixed..types.len() {
            writeln!(callees, "t{number}_{index} a{index} = va_arg(list, t{number}_{index});")?;
        }
        callees.push_str(&check(&arguments));
        if signature.result.is_some() {
            writeln!(callees, "r{number} result;\n{}return result;", assign(&results))?;
        }
        writeln!(callees, "}}")?;

        writeln!(callers, "void caller{number}(void) {{")?;
        (0..types.len()).try_for_each(|index| writeln!(callers, "t{number}_{index} a{index};"))?;
        let names = Vec::from_iter((0..types.len()).map(|index| format!("a{index}"))).join(", ");
        let receiver = signature.result.as_ref().map_or(String::new(), |_| format!("r{number} result = "));
        writeln!(callers, "{}{receiver}callee{number}({names});\n{}}}", assign(&arguments), check(&results))
    }

    fn generate(seed: u64) -> Scratch {
        let random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4));
        let mut runner = TestRunner::new_with_rng(Config::default(), random);
        let mut program = Program::default();
        for number in 0..FUNCTIONS {
            program.add(number, &signature().new_tree(&mut runner).unwrap().current()).unwrap();
        }
        let calls = String::from_iter((0..FUNCTIONS).map(|number| format!("caller{number}();\n")));
        let Program { header, callers, callees } = program;
        Scratch::with(&[
            ("callers.c", &format!("{PRELUDE}{header}{callers}int main(void) {{\n{calls}puts(\"done\");\n}}\n")),
            ("callees.c", &format!("{PRELUDE}{header}{callees}")),
        ])
    }
}

#[test]
fn random_signatures_agree_with_gcc() {
    let seeds = std::env::var("ABI_SEEDS").map_or(2, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let scratch = Program::generate(seed);
        scratch.run("gcc -w -Wno-psabi -c callers.c callees.c");
        let level = ["-O2", "-O0"][seed as usize % 2];
        for inputs in ["callers.c callees.o", "callers.o callees.c"] {
            let output = scratch.run(&format!("firn-cc -w {level} --verify {inputs} && ./a.out"));
            assert_eq!(output, "done\n", "seed {seed}: firn-cc {level} {inputs}");
        }
    }
}
