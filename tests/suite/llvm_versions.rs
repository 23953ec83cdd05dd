//! The syntax that differs between LLVM's versions, and lines that belong to none.

use crate::support::{Scratch, assert_contains};

fn object(source: &str) -> Vec<u8> {
    let scratch = Scratch::with(&[("a.ll", source)]);
    scratch.run("firn compile a.ll");
    std::fs::read(scratch.path("a.o")).unwrap()
}

#[test]
fn each_spelling_of_a_float_gives_its_bits() {
    for (ty, new, old) in [
        ("x86_fp80", "1.000000e-01", "0xK3FFBCCCCCCCCCCCCCCCD"),
        ("fp128", "1.000000e-01", "0xL999999999999999A3FFB999999999999"),
        ("bfloat", "3.007810e-01", "0xR3E9A"),
        ("half", "9.997560e-02", "0xH2E66"),
        ("float", "1.000000e-01", "0x3FB99999A0000000"),
        ("float", "f0x40490FDB", "0x400921FB60000000"),
        ("x86_fp80", "f0x4000C90FDAA22168C235", "0xK4000C90FDAA22168C235"),
        ("double", "-inf", "0xFFF0000000000000"),
        ("double", "+qnan", "0x7FF8000000000000"),
        ("double", "-snan(0x5)", "0xFFF0000000000005"),
    ] {
        assert!(object(&format!("@x = global {ty} {new}")) == object(&format!("@x = global {ty} {old}")), "{ty} {new}");
    }
}

#[test]
fn new_and_rare_forms_mean_what_the_plain_ones_do() {
    let function = |body: &str| format!("define i32 @f(i32 %x) {{\n %y = mul i32 %x, %x\n ret i32 {body}\n}}");
    for (rare, plain) in [
        (function("/* the square */ %y"), function("%y")),
        (function("%y\n uselistorder i32 %x, { 1, 0 }"), function("%y")),
        (function("u0x1F"), function("31")),
        ("@x = global b32 7".into(), "@x = global i32 7".into()),
        (
            "module asm(target_cpu: \"x86-64\")\n  \"a:\"\n  \"nop\"".into(),
            "module asm \"a:\"\nmodule asm \"nop\"".into(),
        ),
    ] {
        assert!(object(&rare) == object(&plain), "{rare}");
    }
}

#[test]
fn no_line_is_dropped_unread() {
    for before in
        ["!0 = !{}", "attributes #0 = { nounwind }", "%t = type { i8 }", "@g = global i8 0", "declare void @d()"]
    {
        let scratch = Scratch::with(&[("a.ll", &format!("{before}\ndefnie void @f() {{\n  ret void\n}}\n"))]);
        assert_contains(&scratch.fail(1, "firn compile a.ll"), "a.ll:2:");
    }
}
