//! Every operation on every kind of LLVM type must compute what it does when clang compiles the same IR.

mod intrinsics;

use std::fmt::Write;

use crate::support::{Scratch, assert_contains, repository};

/// A scalar, or a vector if it has lanes.
#[derive(Clone, Copy)]
struct Type {
    lane: &'static str,
    lanes: Option<u32>,
}

const fn scalar(lane: &'static str) -> Type {
    Type { lane, lanes: None }
}

const fn vector(lanes: u32, lane: &'static str) -> Type {
    Type { lane, lanes: Some(lanes) }
}

#[rustfmt::skip]
const INTEGERS: [Type; 12] = [
    scalar("i1"), scalar("i7"), scalar("i8"), scalar("i24"), scalar("i32"), scalar("i48"), scalar("i64"), scalar("i80"),
    scalar("i121"), scalar("i128"), scalar("i129"), scalar("i256"),
];
#[rustfmt::skip]
const INTEGER_VECTORS: [Type; 12] = [
    vector(16, "i8"), vector(8, "i16"), vector(4, "i32"), vector(2, "i64"), vector(8, "i32"), vector(2, "i32"),
    vector(3, "i16"), vector(4, "i1"), vector(5, "i1"), vector(3, "i27"), vector(1, "i128"), vector(2, "i256"),
];
#[rustfmt::skip]
const FLOATS: [Type; 9] = [
    scalar("half"), scalar("float"), scalar("double"), scalar("x86_fp80"), scalar("fp128"), vector(4, "float"),
    vector(2, "double"), vector(2, "float"), vector(4, "double"),
];

impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.lanes {
            Some(lanes) => write!(f, "<{lanes} x {}>", self.lane),
            None => f.write_str(self.lane),
        }
    }
}

impl Type {
    fn with(self, lane: &'static str) -> Type {
        Type { lane, ..self }
    }

    fn is_float(self) -> bool {
        !self.lane.starts_with('i')
    }

    fn lane_bits(self) -> u32 {
        let floats = [("half", 16), ("float", 32), ("double", 64), ("x86_fp80", 80), ("fp128", 128)];
        floats
            .iter()
            .find(|(name, _)| *name == self.lane)
            .map_or_else(|| self.lane[1..].parse().unwrap(), |float| float.1)
    }

    fn bits(self) -> u32 {
        self.lane_bits() * self.lanes.unwrap_or(1)
    }

    fn constant(self, value: impl std::fmt::Display) -> String {
        match self.lanes {
            Some(lanes) => format!("<{}>", vec![format!("{} {value}", self.lane); lanes as usize].join(", ")),
            None => value.to_string(),
        }
    }

    /// How the type is written in the name of an intrinsic.
    fn suffix(self) -> String {
        let lanes = self.lanes.map(|lanes| format!("v{lanes}")).unwrap_or_default();
        format!("{lanes}{}{}", if self.is_float() { 'f' } else { 'i' }, self.lane_bits())
    }

    /// Defines `%a`, `%b` or `%c` from the input.
    fn load(self, name: char) -> String {
        let offset = 128 * (name as u32 - 'a' as u32 + if self.is_float() { 3 } else { 0 });
        let address = format!("%{name}.at = getelementptr i8, ptr %in, i64 {offset}\n");
        if self.is_float() {
            let (doubles, cast) = (self.with("double"), resize(64, self.lane_bits(), "fpext", "fptrunc"));
            return format!(
                "{address}%{name}.in = load {doubles}, ptr %{name}.at, align 1\n%{name} = {cast} {doubles} %{name}.in to {self}\n"
            );
        }
        let (bits, whole) = (self.bits(), self.bits().next_multiple_of(8));
        format!(
            "{address}%{name}.in = load i{whole}, ptr %{name}.at, align 1
            %{name}.bits = {} i{whole} %{name}.in to i{bits}\n%{name} = bitcast i{bits} %{name}.bits to {self}\n",
            resize(whole, bits, "zext", "trunc")
        )
    }

    /// Stores `%r`, without the payloads of NaNs and with no unspecified bits.
    fn store(self) -> String {
        if self.is_float() {
            let booleans = self.with("i1");
            return format!(
                "%r.nan = fcmp uno {self} %r, %r\n%r.out = select {booleans} %r.nan, {self} zeroinitializer, {self} %r
                store {self} %r.out, ptr %out, align 1\n"
            );
        }
        let (bits, whole) = (self.bits(), self.bits().next_multiple_of(8));
        format!(
            "%r.bits = bitcast {self} %r to i{bits}\n%r.out = {} i{bits} %r.bits to i{whole}\nstore i{whole} %r.out, ptr %out, align 1\n",
            resize(bits, whole, "zext", "trunc")
        )
    }
}

fn resize(from: u32, to: u32, wider: &'static str, narrower: &'static str) -> &'static str {
    match from.cmp(&to) {
        std::cmp::Ordering::Less => wider,
        std::cmp::Ordering::Equal => "bitcast",
        std::cmp::Ordering::Greater => narrower,
    }
}

/// A module in which `@own_` names what this copy defines and `@peer_` what the other compiler's copy does.
#[derive(Default)]
struct Cases {
    text: String,
    declarations: std::collections::BTreeSet<String>,
    count: usize,
    /// The target features of every function beyond the baseline, each after a comma.
    features: &'static str,
    /// If it is set, only about one case in this many is kept.
    sample: Option<u8>,
}

impl Cases {
    /// Adds code that computes `%r` from `%a`, `%b` and `%c`, which have type `ty`.
    fn add(&mut self, ty: Type, result: Type, code: &str) {
        let loads = ['a', 'b', 'c'].into_iter().filter(|name| code.contains(&format!("%{name}")));
        let loads: String = loads.map(|name| ty.load(name)).collect();
        let (number, name, store) = (self.count, code.lines().last().unwrap().trim(), result.store());
        let name = format!("{ty}: {name}");
        let seed = std::env::var("PROPTEST_RNG_SEED").unwrap_or_default();
        let lot = blake3::hash(format!("{seed} {} {name}", self.features).as_bytes()).as_bytes()[0];
        if self.sample.is_some_and(|one_in| !lot.is_multiple_of(one_in)) {
            return;
        }
        writeln!(self.text, "@name{number} = private constant [{} x i8] c\"{name}\\00\"", name.len() + 1).unwrap();
        writeln!(
            self.text,
            "define internal void @case{number}(ptr %in, ptr %out) #0 {{\n{loads}{code}\n{store}ret void\n}}"
        )
        .unwrap();
        self.count += 1;
    }

    /// The text of a call of an intrinsic, which is declared too.
    fn call(&mut self, result: impl std::fmt::Display, name: &str, arguments: &[(Type, &str)]) -> String {
        let types: Vec<_> = arguments.iter().map(|(ty, _)| ty.to_string()).collect();
        self.declarations.insert(format!("declare {result} @llvm.{name}({})\n", types.join(", ")));
        let arguments: Vec<_> = arguments.iter().map(|(ty, value)| format!("{ty} {value}")).collect();
        format!("call {result} @llvm.{name}({})", arguments.join(", "))
    }

    /// An intrinsic whose result has the type of its first `arity` operands.
    fn add_intrinsic(&mut self, ty: Type, name: &str, arity: usize, flags: &[(Type, &str)]) {
        let arguments = [&["%a", "%b", "%c"].map(|name| (ty, name))[..arity], flags].concat();
        let call = self.call(ty, &format!("{name}.{}", ty.suffix()), &arguments);
        self.add(ty, ty, &format!("%r = {call}"));
    }

    fn compare_with_clang(self) {
        let entries: String = (0..self.count).map(|n| format!("[2 x ptr] [ptr @name{n}, ptr @case{n}], ")).collect();
        let table =
            format!("@own_cases = constant [{} x [2 x ptr]] [{entries}[2 x ptr] zeroinitializer]", self.count + 1);
        let attributes = format!("attributes #0 = {{ \"target-features\"=\"+sse2{}\" }}", self.features);
        let module = format!("{}{}{table}\n{attributes}", self.text, String::from_iter(self.declarations));
        let copy = |own, peer| module.replace("@own_", own).replace("@peer_", peer);
        let scratch =
            Scratch::with(&[("firn.ll", &copy("@firn_", "@clang_")), ("clang.ll", &copy("@clang_", "@firn_"))]);
        scratch.write("compare.c", std::fs::read(repository("tests/import/compare.c")).unwrap());
        scratch.run(&format!("{CLANG} -w -fPIC -c clang.ll; gcc -O1 -c compare.c"));
        for level in ["-O0", "-O2"] {
            let script = format!("firn compile {level} --verify firn.ll -o firn.o; gcc *.o -lm -o compare; ./compare");
            let report = scratch.run(&script);
            assert!(report == format!("compared {}\n", self.count), "at {level}:\n{report}");
        }
    }
}

/// The newest clang.
const CLANG: &str = "${FIRN_CLANG:-$(for v in $(seq 30 -1 14) ''; do command -v clang${v:+-$v} && break; done)}";

fn integer_operations(cases: &mut Cases, ty: Type) {
    let (booleans, width, zero) = (ty.with("i1"), ty.lane_bits(), "zeroinitializer");
    for op in ["add", "sub", "mul", "and", "or", "xor"] {
        cases.add(ty, ty, &format!("%r = {op} {ty} %a, %b"));
    }
    for predicate in ["eq", "ne", "ult", "uge", "sle", "sgt"] {
        cases.add(ty, booleans, &format!("%r = icmp {predicate} {ty} %a, %b"));
    }
    cases.add(ty, ty, &format!("%less = icmp slt {ty} %a, %b\n%r = select {booleans} %less, {ty} %c, {ty} %b"));
    cases.add(ty, ty, &format!("%r = freeze {ty} %a"));
    cases.add(
        ty,
        ty,
        &format!("%slot = alloca {ty}\nstore volatile {ty} %a, ptr %slot\n%r = load volatile {ty}, ptr %slot"),
    );
    if width == 1 {
        return;
    }
    for op in ["udiv", "urem", "sdiv", "srem"] {
        let (one, two) = (ty.constant(1), ty.constant(2));
        let divisor = format!(
            "%next = add {ty} %b, {one}\n%bad = icmp ult {ty} %next, {two}\n%d = select {booleans} %bad, {ty} {two}, {ty} %b"
        );
        cases.add(ty, ty, &format!("{divisor}\n%r = {op} {ty} %a, %d"));
    }
    for op in ["shl", "lshr", "ashr"] {
        let count = format!(
            "%low = and {ty} %b, {}\n%n = urem {ty} %low, {}",
            ty.constant(if width > 9 { 511 } else { 63 }),
            ty.constant(width)
        );
        cases.add(ty, ty, &format!("{count}\n%r = {op} {ty} %a, %n"));
        cases.add(ty, ty, &format!("%r = {op} {ty} %a, {}", ty.constant(width * 2 / 3)));
        let booleans = ty.with("i1");
        let narrow = resize(width, 1, "zext", "trunc");
        for count in [1.min(width - 1), width - 1] {
            let shift = format!("{op} {ty} %a, {}", ty.constant(count));
            cases.add(ty, ty, &format!("%r = {shift}"));
            cases.add(ty, booleans, &format!("%s = {shift}\n%r = {narrow} {ty} %s to {booleans}"));
        }
    }
    for cast in ["zext", "sext"] {
        cases.add(ty, ty, &format!("%less = icmp ugt {ty} %a, {zero}\n%r = {cast} {booleans} %less to {ty}"));
    }
}

fn integer_intrinsics(cases: &mut Cases, ty: Type) {
    let (booleans, suffix) = (ty.with("i1"), ty.suffix());
    for name in ["ctpop", "bitreverse"].into_iter().chain(ty.lane_bits().is_multiple_of(16).then_some("bswap")) {
        cases.add_intrinsic(ty, name, 1, &[]);
    }
    for name in ["ctlz", "cttz", "abs"] {
        cases.add_intrinsic(ty, name, 1, &[(scalar("i1"), "false")]);
    }
    for name in ["smin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"] {
        cases.add_intrinsic(ty, name, 2, &[]);
    }
    // LLVM itself cannot compile these for i129.
    for name in ["fshl", "fshr"].into_iter().filter(|_| ty.lane != "i129") {
        cases.add_intrinsic(ty, name, 3, &[]);
    }
    for name in ["sadd", "uadd", "ssub", "usub", "smul", "umul"] {
        let pair = format!("{{ {ty}, {booleans} }}");
        let call = cases.call(&pair, &format!("{name}.with.overflow.{suffix}"), &[(ty, "%a"), (ty, "%b")]);
        cases.add(ty, booleans, &format!("%pair = {call}\n%r = extractvalue {pair} %pair, 1 ; {name}"));
    }
}

#[test]
fn integers_of_every_width() {
    let mut cases = Cases::default();
    for ty in INTEGERS {
        integer_operations(&mut cases, ty);
        integer_intrinsics(&mut cases, ty);
        for other in INTEGERS {
            for widening in ["zext", "sext"] {
                let cast = resize(ty.bits(), other.bits(), widening, "trunc");
                cases.add(ty, other, &format!("%r = {cast} {ty} %a to {other}"));
            }
        }
    }
    cases.compare_with_clang();
}

fn integer_vector_operations(cases: &mut Cases, ty: Type) {
    integer_operations(cases, ty);
    integer_intrinsics(cases, ty);
    let (lane, lanes) = (scalar(ty.lane), ty.lanes.unwrap());
    let index = format!("%byte = load i8, ptr %in\n%n = urem i8 %byte, {lanes}");
    cases.add(ty, lane, &format!("{index}\n%r = extractelement {ty} %b, i8 %n"));
    for at in ["%n", "0"] {
        cases.add(
            ty,
            ty,
            &format!(
                "{index}\n%x = extractelement {ty} %b, i8 {}\n%r = insertelement {ty} %c, {lane} %x, i8 {at}",
                lanes - 1
            ),
        );
    }
    for (count, step) in [
        (lanes, 0),
        (lanes, 1),
        (lanes, 3),
        (2 * lanes, 5),
        (2 * lanes, 1),
        (lanes.div_ceil(2).max(ty.bits() / lanes / 128), 2),
        (2, 1),
        (3, 2),
    ] {
        let mask: Vec<_> = (0..count).map(|index| format!("i32 {}", (index * step + 1) % (2 * lanes))).collect();
        cases.add(
            ty,
            vector(count, ty.lane),
            &format!("%r = shufflevector {ty} %a, {ty} %b, <{count} x i32> <{}>", mask.join(", ")),
        );
    }
    for name in ["add", "xor", "umin", "smax"] {
        let call = cases.call(lane, &format!("vector.reduce.{name}.{}", ty.suffix()), &[(ty, "%a")]);
        cases.add(ty, lane, &format!("%r = {call}"));
    }
    let cast = resize(ty.lane_bits(), 32, "sext", "trunc");
    cases.add(ty, ty.with("i32"), &format!("%r = {cast} {ty} %a to {}", ty.with("i32")));
}

#[test]
fn vectors_of_every_shape() {
    let mut cases = Cases::default();
    for ty in INTEGER_VECTORS {
        integer_vector_operations(&mut cases, ty);
    }
    cases.compare_with_clang();
}

fn float_operations(cases: &mut Cases, ty: Type) {
    let (booleans, suffix) = (ty.with("i1"), ty.suffix());
    for op in ["fadd", "fsub", "fmul", "fdiv"] {
        cases.add(ty, ty, &format!("%r = {op} {ty} %a, %b"));
    }
    cases.add(ty, ty, &format!("%r = fneg {ty} %a"));
    for predicate in ["oeq", "one", "olt", "oge", "ord", "ueq", "une", "ule", "ugt", "true"] {
        cases.add(ty, booleans, &format!("%r = fcmp {predicate} {ty} %a, %b"));
    }
    for (name, arity) in [("fabs", 1), ("sqrt", 1), ("floor", 1), ("copysign", 2)] {
        cases.add_intrinsic(ty, name, arity, &[]);
    }
    if matches!(ty.lane, "float" | "double") {
        cases.add_intrinsic(ty, "minimum", 2, &[]);
        cases.add_intrinsic(ty, "maximum", 2, &[]);
        cases.add(ty, ty, &format!("%r = frem {ty} %a, %b"));
    }
    for classes in ["3", "516", "264", "144", "32", "960"] {
        let call = cases.call(booleans, &format!("is.fpclass.{suffix}"), &[(ty, "%a"), (scalar("i32"), classes)]);
        cases.add(ty, booleans, &format!("%r = {call}"));
    }
    for integer in
        ["i8", "i32", "i48", "i64", "i128"].map(|lane| ty.with(lane)).into_iter().filter(|it| it.bits() <= 1024)
    {
        for sign in ['s', 'u'] {
            let call = cases.call(integer, &format!("fpto{sign}i.sat.{}.{suffix}", integer.suffix()), &[(ty, "%a")]);
            cases.add(ty, integer, &format!("%r = {call}"));
            cases.add(integer, ty, &format!("%r = {sign}itofp {integer} %a to {ty}"));
        }
    }
}

#[test]
fn floats_of_every_format() {
    let mut cases = Cases::default();
    for ty in FLOATS {
        float_operations(&mut cases, ty);
    }
    let (wide, double) = (scalar("i256"), scalar("double"));
    for sign in ['s', 'u'] {
        cases.add(wide, double, &format!("%r = {sign}itofp i256 %a to double"));
    }
    cases.add(
        double,
        wide,
        "%ok = fcmp olt double %a, 1.0e70\n%fine = fcmp ogt double %a, -1.0e70\n%both = and i1 %ok, %fine
        %x = select i1 %both, double %a, double 0.0\n%r = fptosi double %x to i256",
    );
    cases.compare_with_clang();
}

#[test]
fn what_is_stored_as_one_type_can_be_read_as_any_other() {
    let scalars = ["i8", "i16", "i32", "i64", "i128", "half", "float", "double", "x86_fp80", "fp128"].map(scalar);
    let types = Vec::from_iter(scalars.into_iter().chain([vector(4, "i32"), vector(2, "float")]));
    let mut cases = Cases::default();
    cases.declarations.insert("declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)\n".into());
    for (&stored, &read) in types.iter().flat_map(|stored| types.iter().map(move |read| (stored, read))) {
        for (to, from) in [(0, 0), (4, 0), (0, 2)] {
            let code = format!(
                "%slot = alloca [24 x i8]\ncall void @llvm.memset.p0.i64(ptr %slot, i8 -125, i64 24, i1 false)
                %to = getelementptr i8, ptr %slot, i64 {to}\nstore {stored} %a, ptr %to, align 1
                %from = getelementptr i8, ptr %slot, i64 {from}\n%r = load {read}, ptr %from, align 1"
            );
            cases.add(stored, read, &code);
        }
    }
    cases.compare_with_clang();
}

/// The comparison with clang sees neither the bits of NaNs nor cases as rare as these.
#[test]
fn zeros_nans_and_ties_come_out_as_the_language_reference_says() {
    let (signalling, quiet) = ("0x7FF4000000000000", "0x7FFC000000000000");
    let mut cases = vec![("fma", "half", vec!["0xH3C01", "0xH0FFE", "0xH3C01"], "0xH3C01")];
    for ty in ["half", "float", "double", "x86_fp80", "fp128"] {
        for (first, second) in [("0.0", "-0.0"), ("-0.0", "0.0")] {
            cases.extend(["minimum", "minimumnum"].map(|name| (name, ty, vec![first, second], "-0.0")));
            cases.extend(["maximum", "maximumnum"].map(|name| (name, ty, vec![first, second], "0.0")));
        }
        for name in ["minimumnum", "maximumnum"] {
            cases.extend([vec![quiet, "2.0"], vec!["2.0", quiet]].map(|operands| (name, ty, operands, "2.0")));
        }
        cases.push(("canonicalize", ty, vec!["-2.0"], "-2.0"));
    }
    cases.extend(["float", "double"].map(|ty| ("canonicalize", ty, vec![signalling], quiet)));
    cases.push(("canonicalize", "half", vec!["0xH7D00"], "0xH7F00"));
    cases.push(("canonicalize", "x86_fp80", vec!["0xK7FFFA000000000000000"], "0xK7FFFE000000000000000"));

    let (mut module, mut main) = (Cases::default(), String::new());
    for (number, (name, lane, operands, expected)) in (1..).zip(cases) {
        let (ty, bits) = (scalar(lane), scalar(lane).bits());
        let arguments: Vec<_> = operands.into_iter().map(|operand| (ty, operand)).collect();
        let call = module.call(ty, &format!("{name}.{}", ty.suffix()), &arguments);
        writeln!(
            main,
            "%r{number} = {call}\n%found{number} = bitcast {ty} %r{number} to i{bits}
            %same{number} = icmp eq i{bits} %found{number}, bitcast ({ty} {expected} to i{bits})
            br i1 %same{number}, label %next{number}, label %wrong{number}
            wrong{number}: ret i32 {number}\nnext{number}:"
        )
        .unwrap();
    }
    let text = format!("define i32 @main() {{\n{main}ret i32 0\n}}\n{}", String::from_iter(module.declarations));
    Scratch::with(&[("main.ll", &text)]).run("for O in -O0 -O2; do firn-cc $O --verify main.ll -lm; ./a.out; done");
}

#[test]
fn unwind_init_puts_every_callee_saved_register_on_the_stack() {
    let scratch =
        Scratch::with(&[("f.c", "void scan(void); int f(void) { __builtin_unwind_init(); scan(); return 1; }")]);
    for level in ["-O0", "-O2"] {
        let listing = scratch.run(&format!("firn-cc {level} --verify -S f.c -o -"));
        for register in ["rbx", "rbp", "r12", "r13", "r14", "r15"] {
            assert_contains(&listing, &format!(".cfi_offset %{register},"));
        }
    }
}

#[test]
fn every_copy_of_a_nodeduplicate_comdat_is_kept() {
    let data = |value| format!("$n = comdat nodeduplicate\n@n = internal global i32 {value}, comdat\n");
    let load = "%n = load volatile i32, ptr @n";
    let other = format!("{}define i32 @other() {{\n{load}\nret i32 %n\n}}", data(40));
    let main = format!(
        "{}declare i32 @other()
        define i32 @main() {{\n{load}\n%o = call i32 @other()\n%sum = add i32 %n, %o\nret i32 %sum\n}}",
        data(2)
    );
    Scratch::with(&[("main.ll", &main), ("other.ll", &other)]).fail(42, "firn-cc main.ll other.ll; ./a.out");
}

#[test]
fn an_empty_section_name_asks_for_no_section() {
    let scratch = Scratch::with(&[("a.ll", "@a = global i8 1, section \"\"")]);
    assert_contains(&scratch.run("firn-cc -S a.ll -o -"), ".section .data,");
}

fn calls(cases: &mut Cases, types: impl Iterator<Item = Type>) {
    for (number, ty) in types.enumerate() {
        for members in [1, 2, 5] {
            let (name, record) = (format!("pick{number}.{members}"), format!("[{members} x {ty}]"));
            let last = members - 1;
            writeln!(
                cases.text,
                "declare {record} @peer_{name}(i8, {ty}, {record})
                define {record} @own_{name}(i8 %pad, {ty} %x, {record} %all) #0 {{
                    %result = insertvalue {record} %all, {ty} %x, 0\nret {record} %result\n}}"
            )
            .unwrap();
            let call = format!(
                "%all = insertvalue {record} zeroinitializer, {ty} %b, {last}\n%result = call {record} @peer_{name}(i8 1, {ty} %a, {record} %all)"
            );
            cases.add(ty, ty, &format!("{call}\n%r = extractvalue {record} %result, {last}"));
        }
    }
}

#[test]
fn values_cross_calls_to_and_from_clang() {
    let mut cases = Cases::default();
    let vectors =
        [vector(2, "float"), vector(3, "float"), vector(2, "i32"), vector(4, "i8"), vector(4, "i32"), vector(1, "i64")];
    calls(&mut cases, INTEGERS[..10].iter().chain(&FLOATS[..5]).chain(&vectors).copied());
    cases.compare_with_clang();
}

fn masked_accesses(cases: &mut Cases, ty: Type) {
    let (booleans, suffix, lanes) = (ty.with("i1"), ty.suffix(), ty.lanes.unwrap());
    let (pointer, pointers, offsets) = (scalar("ptr"), ty.with("ptr"), ty.with("i8"));
    let setup = format!(
        "%mask = icmp sgt {ty} %a, %b\n%slot = alloca [2 x {ty}]\nstore {ty} %c, ptr %slot
        %narrow = {} {ty} %a to {offsets}\n%index = and {offsets} %narrow, {}\n%each = getelementptr {}, ptr %slot, {offsets} %index",
        resize(ty.lane_bits(), 8, "zext", "trunc"),
        offsets.constant(lanes - 1),
        ty.lane
    );
    // Every version of LLVM reads the form with an alignment.
    let (align, mask, value) = ((scalar("i32"), "1"), (booleans, "%mask"), (ty, "%b"));
    let (slot, each) = ((pointer, "%slot"), (pointers, "%each"));
    for (name, arguments) in [
        (format!("load.{suffix}.p0"), &[slot, align, mask, value][..]),
        (format!("gather.{suffix}.v{lanes}p0"), &[each, align, mask, value]),
        (format!("expandload.{suffix}"), &[slot, mask, value]),
    ] {
        let call = cases.call(ty, &format!("masked.{name}"), arguments);
        cases.add(ty, ty, &format!("{setup}\n%r = {call}"));
    }
    for (name, arguments) in [
        (format!("store.{suffix}.p0"), &[value, slot, align, mask][..]),
        (format!("scatter.{suffix}.v{lanes}p0"), &[value, each, align, mask]),
        (format!("compressstore.{suffix}"), &[value, slot, mask]),
    ] {
        let call = cases.call("void", &format!("masked.{name}"), arguments);
        cases.add(ty, ty, &format!("{setup}\n{call}\n%r = load {ty}, ptr %slot ; {name}"));
    }
}

/// A seeded sample; `PROPTEST_RNG_SEED` draws another.
#[test]
fn vectors_with_every_set_of_features() {
    macro_rules! levels {
        ($([$($feature:tt)*])*) => { [$((concat!($(",+", $feature),*), true $(&& is_x86_feature_detected!($feature))*)),*] };
    }
    let levels =
        levels!([] ["sse4.2"] ["avx"] ["avx2" "fma"] ["avx512f"] ["avx512vl" "avx512bw" "avx512dq" "avx512vbmi2"]);
    let shapes =
        |lane| [2, 4, 8, 16, 32, 64].map(|lanes| vector(lanes, lane)).into_iter().filter(|ty| ty.bits() <= 1024);
    for (features, is_supported) in levels {
        if !is_supported {
            println!("not run, since this processor lacks one of{features}");
            continue;
        }
        let mut cases = Cases { features, ..Cases::default() };
        calls(&mut cases, [vector(8, "float"), vector(32, "i8"), vector(8, "i64")].into_iter());
        cases.sample = Some(if std::env::var_os("PROPTEST_CASES").is_some() { 6 } else { 64 });
        for ty in ["i1", "i8", "i16", "i32", "i64"].into_iter().flat_map(shapes) {
            integer_vector_operations(&mut cases, ty);
            for other in
                ["i8", "i16", "i32", "i64"].map(|lane| ty.with(lane)).into_iter().filter(|it| it.bits() <= 2048)
            {
                for widening in ["zext", "sext"] {
                    let cast = resize(ty.lane_bits(), other.lane_bits(), widening, "trunc");
                    cases.add(ty, other, &format!("%r = {cast} {ty} %a to {other}"));
                }
            }
            (ty.lane != "i1").then(|| masked_accesses(&mut cases, ty));
        }
        for ty in ["float", "double"].into_iter().flat_map(shapes).filter(|ty| ty.lanes <= Some(16)) {
            float_operations(&mut cases, ty);
            cases.add_intrinsic(ty, "fma", 3, &[]);
        }
        cases.compare_with_clang();
    }
}
