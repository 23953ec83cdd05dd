//! How LLVM IR text becomes graphs, and how bad text is refused.

use std::sync::Arc;

use firn::internals::{
    import::{ImportError, Lexer, Module, TokenKind},
    ir::{Op, UnitContext},
    pipeline::{Job, Setup, StageError, Worker},
};
use firn_schema::{Function, Snapshot, SymbolId};

/// Touches most of the grammar.
const SAMPLE: &str = include_str!("../import/sample.ll");

#[derive(Debug)]
struct Refused(ImportError);

impl From<StageError> for Refused {
    fn from(error: StageError) -> Refused {
        panic!("the importer built a bad graph: {error}")
    }
}

fn worker() -> Worker {
    Worker::new(Setup { verify: true, ..Setup::default() })
}

fn import_with(worker: &mut Worker, text: &[u8]) -> Result<Vec<Snapshot<Function>>, ImportError> {
    let module = Module::parse(text)?;
    let unit: Arc<dyn UnitContext> = Arc::new(module.unit().clone());
    let import = |&function: &SymbolId| {
        let job = Job::new(unit.clone(), function);
        let outcome = worker.import(&job, |graph| {
            let parsed = module.parse_function(function).map_err(Refused)?;
            module.translate_function(function, parsed, graph).map_err(Refused)
        });
        outcome.map(|outcome| outcome.body.snapshot).map_err(|Refused(error)| error)
    };
    module.functions().iter().map(import).collect()
}

fn import(text: &str) -> Vec<Snapshot<Function>> {
    import_with(&mut worker(), text.as_bytes()).unwrap_or_else(|error| panic!("{}", error.render("test.ll")))
}

fn count(function: &Snapshot<Function>, op: Op) -> usize {
    function.to_record().ops.iter().filter(|&&number| number == op.0).count()
}

#[test]
fn how_a_file_was_saved_changes_nothing() {
    let clean = import(SAMPLE);
    let variants = [
        format!("\u{feff}{SAMPLE}"),
        SAMPLE.replace('\n', "\r\n"),
        SAMPLE.replace('\n', "\r"),
        SAMPLE.replace('\n', " ; } \"\n\n\t"),
        SAMPLE.trim_end().to_owned(),
    ];
    for variant in variants {
        assert!(import(&variant) == clean, "{variant:?}");
        assert_eq!(Module::parse(variant.as_bytes()).unwrap().unit(), Module::parse(SAMPLE.as_bytes()).unwrap().unit());
    }
}

/// Has each instruction that there is a shortcut for.
const PRINTED: &str = r#"%s = type { i32, [4 x i16], double }
define i32 @f(ptr %0, i64 %n) {
  %2 = alloca i32, align 4
  store i32 -7, ptr %2, align 4, !tbaa !1
  %3 = getelementptr inbounds nuw %s, ptr %0, i64 %n, i32 1, i64 3
  %x.y = load i16, ptr %3, align 2, !dbg !0, !tbaa !1
  %4 = sext i16 %x.y to i64
  %5 = mul nuw nsw i64 %4, 18446744073709551615
  %6 = inttoptr i64 %5 to ptr
  %7 = icmp ne ptr %6, null
  br i1 %7, label %8, label %out

8:
  %9 = load double, ptr %6, align 8
  store double %9, ptr %0, align 8
  store i32 4294967297, ptr %2, align 4
  br label %out

out:
  %10 = load i32, ptr %2, align 4
  ret i32 %10
}
!0 = !{!"root"}
!1 = !{!0, !0, i64 0}
"#;

#[test]
fn shortcuts_agree_with_the_parser() {
    import(PRINTED);
    let mut worker = worker();
    let mut outcome = |text: &str| import_with(&mut worker, text.as_bytes()).map_err(|error| error.message);
    for (at, _) in PRINTED[..PRINTED.find("ret").unwrap()].match_indices([' ', ',', '\n']) {
        let (before, after) = PRINTED.split_at(at);
        let insertions = ["0", "x", "\n", ":", "*", "\n addrspace(0)", "99999999999999999999"];
        let insertions = insertions.map(|inserted| format!("{before}{inserted}{after}"));
        for text in insertions.into_iter().chain([format!("{before}{}", &after[1..])]) {
            // No shortcut takes a line that is followed by a tab.
            assert!(outcome(&text) == outcome(&text.replace('\n', "\n\t")), "{text}");
        }
    }
}

#[test]
fn names_and_numbers_of_the_unit_stay_out_of_graphs() {
    let renumbered =
        SAMPLE.replace("#0", "#7").replace("!3", "!40").replace("%pair", "%p.8").replace("@text", "@.s.67");
    assert!(import(&format!("@first = global i8 0\n{renumbered}")) == import(SAMPLE));
}

#[test]
fn typed_pointers_give_the_same_graph() {
    let typed = "%node = type { [2 x %node]*, void (%node)*, i32 }
        define i32 @f(%node* %n) {
          %slot = alloca i32
          %raw = bitcast i32* %slot to i8*
          call void @llvm.lifetime.start.p0i8(i64 4, i8* %raw)
          %at = getelementptr %node, %node* %n, i64 0, i32 2
          %x = load i32, i32* %at
          ret i32 %x
        }";
    let opaque =
        "define i32 @f(ptr %n) {\n %at = getelementptr i8, ptr %n, i64 16\n %x = load i32, ptr %at\n ret i32 %x\n}";
    assert!(import(typed) == import(opaque));
}

#[test]
fn only_slots_that_are_used_whole_and_plainly_are_promoted() {
    let locals = |accesses: &str| {
        let text = format!(
            "declare void @g(ptr)\ndeclare i32 @setjmp(ptr) returns_twice\ndefine void @f() {{\n%s = alloca i32\nstore i32 1, ptr %s\n{accesses}\nret void\n}}"
        );
        count(&import(&text)[0], Op::LOCAL)
    };
    assert_eq!(locals("load i32, ptr %s"), 0);
    for accesses in
        ["load volatile i32, ptr %s", "store i8 0, ptr %s", "call void @g(ptr %s)", "call i32 @setjmp(ptr null)"]
    {
        assert_eq!(locals(accesses), 1, "{accesses}");
    }
}

#[test]
fn each_fault_is_named_and_placed() {
    let body = |lines: &str| format!("define i32 @f(i32 %a, i1 %c) {{\n{lines}\n}}");
    let cases = [
        (" \n; nothing\n".to_owned(), "1:1: the file is empty"),
        ("int main() {}".to_owned(), "1:1: this is not LLVM IR"),
        ("\u{7f}ELF".to_owned(), "1:1: this is an ELF object"),
        ("target triple = \"aarch64-linux-gnu\"".to_owned(), "1:17: this IR is for another target"),
        ("define void @f() {\n  ret".to_owned(), "1:18: the file ends before this bracket is closed"),
        ("declare void @f() #3".to_owned(), "1:19: `#3` is not defined; the file may be truncated"),
        ("@a = global i8 0\n@a = global i8 0".to_owned(), "2:1: `@a` is defined twice"),
        (
            "!0 = !{}\n!1 = !DILocation(line: 1, scope: !0)\n!1 = !DILocation(line: 2, scope: !0)".to_owned(),
            "3:1: `!1` is defined twice",
        ),
        ("@a = alias i8, ptr @b\n@b = alias i8, ptr @a".to_owned(), "1:1: an alias or ifunc must lead to a definition"),
        ("%t = type { i8, %t }".to_owned(), "1:17: `%t` contains itself"),
        ("@a = global i8193 0".to_owned(), "1:13: integers must have 1 to 8192 bits"),
        ("@a = global <4097 x i8> zeroinitializer".to_owned(), "1:14: vectors must have 1 to 4096 lanes"),
        ("@a = global [99999999999 x [99999999999 x i8]] undef".to_owned(), "1:13: this type is larger than"),
        (
            format!("@a = global {}i8{} undef", "{".repeat(9999), "}".repeat(9999)),
            "1:269: types or constants are nested",
        ),
        (body("ret\u{a0}i32 0"), "2:4: expected a type, found a no-break space"),
        (body("ret i32 é"), "2:9: expected a value, found `é`"),
        (body("ret i32 %b"), "2:9: `%b` is not defined"),
        (body("ret i64 0"), "2:5: expected type `i32`, found type `i64`"),
        (body("%x = add i64 %a, 1"), "2:14: `%a` has type `i64` here, but `i32`"),
        (body("%x = zext i32 %a to i8"), "2:6: `zext` cannot turn `i32` into `i8`"),
        (body("%x = add i32 %a, 1"), "3:1: expected an instruction that ends the block"),
        (body("%x = add i32 %x, 1\nret i32 0"), "2:6: `%x` is not defined on every path"),
        (
            body("br i1 %c, label %p, label %q\np: %x = add i32 1, 1\nbr label %q\nq: ret i32 %x"),
            "5:4: `%x` is not defined on",
        ),
        (
            body("br i1 %c, label %p, label %q\np: br label %q\nq: %x = phi i32 [1, %p]\nret i32 %x"),
            "4:9: this `phi` needs a value",
        ),
        (body("br label %0"), "2:1: nothing may branch to the entry block"),
        (body("%x = call i32 @llvm.ctpop.i32(i1 %c)"), "2:15: these are not the arguments and result of"),
        (body("call void @llvm.x86.xend()"), "2:11: intrinsic `@llvm.x86.xend` is not supported"),
        (
            body("%v = freeze <1 x i32> undef\n%x = shufflevector <1 x i32> %v, <1 x i32> %v, <1 x i32> %v"),
            "3:48: the mask of a `shufflevector` must be",
        ),
        (body("%x = sitofp i128 1 to bfloat"), "2:6: turning an integer of over 113 bits into `bfloat`"),
        (
            body("%x = call bfloat @llvm.fma.bf16(bfloat 1.0, bfloat 1.0, bfloat 1.0)\nret i32 0"),
            "2:18: `llvm.fma` of `bfloat` is not supported",
        ),
        (body("%x = load [99999 x i8], ptr null"), "2:11: a value may have at most 16384 scalar parts"),
    ];
    let mut worker = worker();
    for (text, expected) in cases {
        let error = import_with(&mut worker, text.as_bytes()).expect_err(expected).to_string();
        assert!(error.starts_with(expected), "{error:?} should start with {expected:?}");
    }
}

/// Whatever is accepted must pass the verifier, or [`Refused::from`] panics.
#[test]
fn damaged_files_are_refused_or_give_sound_graphs() {
    let mut lexer = Lexer::new(SAMPLE.as_bytes(), 0);
    let tokens = std::iter::repeat_with(|| lexer.next_token()).take_while(|token| token.kind != TokenKind::End);
    let tokens: Vec<_> = tokens.map(|token| token.span.range()).collect();
    let (mut worker, mut refused) = (worker(), 0);
    for (index, token) in tokens.iter().enumerate() {
        let (before, after) = (&SAMPLE[..token.start], &SAMPLE[token.end..]);
        let other = &SAMPLE[tokens[(7 * index + 3) % tokens.len()].clone()];
        for damaged in [before.to_owned(), format!("{before}{after}"), format!("{before}{other}{after}")] {
            if let Err(error) = import_with(&mut worker, damaged.as_bytes()) {
                assert!(error.render("test.ll").contains(&format!("test.ll:{}:", error.line)));
                refused += 1;
            }
        }
    }
    assert!(refused > 2 * tokens.len(), "only {refused} were refused");
}
