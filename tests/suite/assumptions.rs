//! What LLVM IR promises about values removes checks, where the promise holds and nowhere else.

use crate::support::Scratch;

/// Whether `@f` still calls `@fail` after optimization.
fn still_fails(functions: &str) -> bool {
    let unit = format!(
        "declare void @fail()\ndeclare void @llvm.assume(i1)\ndeclare i32 @number()\ndeclare ptr @pointer()\n{}
        !0 = !{{}}\n!1 = !{{i8 -1, i8 3}}\n!2 = !{{i8 0, i8 2, i8 7, i8 9}}\n",
        functions
            .replace("CHECK", "br i1 %bad, label %no, label %ok\nno:\ncall void @fail()\nret void\nok:\nret void\n}")
    );
    let text = Scratch::with(&[("unit.ll", &unit)]).run("firn compile unit.ll --verify --until optimize");
    text.contains("Call @fail")
}

/// `@f` must lose its check with `%bad = first`, and keep it with `%bad = second`.
#[track_caller]
fn decides(start: &str, first: &str, second: &str) {
    assert!(!still_fails(&format!("{start}\n%bad = {first}\nCHECK")), "`{first}` is not decided");
    assert!(still_fails(&format!("{start}\n%bad = {second}\nCHECK")), "`{second}` is decided");
}

#[test]
fn ranges_decide_comparisons() {
    let load = "define void @f(ptr %p) {\n%x = load i8, ptr %p, !range !1";
    decides(load, "icmp sgt i8 %x, 2", "icmp sgt i8 %x, 1");
    decides(load, "icmp slt i8 %x, -1", "icmp ugt i8 %x, 2");
    decides("define void @f(i64 range(i64 1, -9223372036854775807) %x) {", "icmp eq i64 %x, 0", "icmp slt i64 %x, 0");
    decides("define void @f() {\n%x = call range(i32 0, 10) i32 @number()", "icmp eq i32 %x, 10", "icmp eq i32 %x, 9");
    assert!(still_fails("define void @f(ptr %p) {\n%x = load i8, ptr %p, !range !2\n%bad = icmp eq i8 %x, 7\nCHECK"));
}

#[test]
fn non_null_pointers_need_no_test() {
    let (first, second) = ("icmp eq ptr %x, null", "icmp eq ptr %y, null");
    decides("define void @f(ptr %y, ptr nonnull %x) {", first, second);
    decides("define void @f(ptr %y) {\n%x = load ptr, ptr %y, !nonnull !0", first, second);
    decides("define void @f() {\n%x = call nonnull ptr @pointer()\n%y = call ptr @pointer()", first, second);
}

#[test]
fn assumptions_hold_from_where_they_stand() {
    let assume = "%holds = icmp ult i64 %i, %n\ncall void @llvm.assume(i1 %holds)";
    decides(&format!("define void @f(i64 %i, i64 %n) {{\n{assume}"), "icmp ule i64 %n, %i", "icmp sge i64 %i, %n");
    let on_one_path = format!(
        "define void @f(i64 %i, i64 %n, i1 %c) {{\nbr i1 %c, label %then, label %join\nthen:\n{assume}
        br label %join\njoin:\n%bad = icmp uge i64 %i, %n\nCHECK"
    );
    assert!(still_fails(&on_one_path));
}

#[test]
fn a_promise_about_a_result_reaches_the_caller() {
    let callee = "define internal ptr @same(ptr %p) inlinehint {
        %holds = icmp ne ptr %p, null\ncall void @llvm.assume(i1 %holds)\nret ptr %p\n}";
    let start = format!("{callee}\ndefine void @f(ptr %p, ptr %y) {{\n%x = call ptr @same(ptr %p)");
    decides(&start, "icmp eq ptr %x, null", "icmp eq ptr %y, null");
}

#[test]
fn the_groups_of_a_hash_table_stay_vectors() {
    let unit = "define i16 @f(<16 x i8> %a, <16 x i8> %b) {
        %equal = icmp eq <16 x i8> %a, %b\n%bytes = sext <16 x i1> %equal to <16 x i8>
        %negative = icmp slt <16 x i8> %bytes, zeroinitializer\n%mask = sext <16 x i1> %negative to <16 x i8>
        %signs = lshr <16 x i8> %mask, splat (i8 7)\n%lanes = trunc <16 x i8> %signs to <16 x i1>
        %bits = bitcast <16 x i1> %lanes to i16\nret i16 %bits\n}";
    let text = Scratch::with(&[("unit.ll", unit)]).run("firn compile unit.ll --verify --until optimize");
    assert_eq!((text.matches("CmpLanes").count(), text.matches("Extract").count()), (1, 0), "{text}");
}
