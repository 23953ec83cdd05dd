//! What `tests/programs/inline_assembly.c` cannot show: Intel syntax, and statements that must be refused.

use crate::support::{Scratch, assert_contains};

#[test]
fn intel_syntax_takes_registers_constants_memory_and_labels() {
    let ir = r#"
@cell = dso_local global i32 30
define i32 @main() {
  %local = alloca i32
  store i32 5, ptr %local
  %sum = callbr i32 asm inteldialect "mov $0, $1\0Aadd $0, $2\0Aadd $0, $3\0Ajnz ${4:l}", "=&r,i,*m,*m,!i"(i32 7, ptr elementtype(i32) @cell, ptr elementtype(i32) %local)
      to label %zero [label %other]
zero:
  ret i32 0
other:
  ret i32 %sum
}
"#;
    let scratch = Scratch::with(&[("main.ll", ir)]);
    for level in ["-O0", "-O2"] {
        scratch.run(&format!("firn-cc {level} --verify main.ll"));
        scratch.fail(42, "./a.out");
    }
}

#[test]
fn plain_statements_need_no_assembler_and_stay_text_in_a_listing() {
    let source = r#"
        __attribute__((noinline)) unsigned highest_leaf(void) {
            unsigned a = 0, b, c, d;
            __asm__ volatile("cpuid" : "+a"(a), "=b"(b), "=c"(c), "=d"(d));
            __asm__ volatile(".p2align 6");
            __asm__ volatile(".p2align 3");
            __asm__ volatile("pause; lfence\n\tnop");
            return a;
        }
        int main(void) { return !highest_leaf(); }"#;
    let scratch = Scratch::with(&[("plain.c", source)]);
    scratch.run("firn compile plain.c --until import -o plain.firn; firn compile plain.c --emit asm -o plain.s");
    scratch.run("firn=$(command -v firn); PATH=/absent $firn compile plain.firn -o plain.o; cc -c plain.s -o listed.o");
    for object in ["plain.o", "listed.o"] {
        let pauses = scratch.run(&format!("cc {object}; ./a.out; objdump -d a.out | grep -w pause"));
        let [pause] = Vec::from_iter(pauses.lines())[..] else { panic!("{object} has {pauses}") };
        let address = u64::from_str_radix(pause.split(':').next().unwrap().trim(), 16).unwrap();
        assert_eq!(address % 64, 0, "{object}");
    }
    assert_contains(&scratch.run("cat plain.s"), ".p2align 6");
}

#[test]
fn an_empty_statement_needs_no_assembler() {
    let source = "int hide(int x) { __asm__ volatile(\"\" : \"+r\"(x) : : \"memory\"); return x; }";
    let scratch = Scratch::with(&[("hide.c", source)]);
    assert!(!scratch.run("firn-cc -O2 -S hide.c -o -").contains("inline assembly"));
}

#[test]
fn what_cannot_be_compiled_is_explained() {
    let outputs = Vec::from_iter((0..15).map(|index| format!("\"=r\"(p[{index}])"))).join(",");
    for (body, message) in [
        (r#"__asm__ volatile("frobnicate %0" : : "a"(x));"#, "frobnicate %eax"),
        (r#"__asm__ volatile("int %0" : : "i"(x));"#, "cannot meet its constraint `i`"),
        (r#"__asm__ volatile("incb %h0" : : "S"(x));"#, "with the modifier `h`"),
        (r#"__int128 wide; __asm__ volatile("" : "=A"(wide));"#, "must fit one register"),
        (r#"char room[x]; __asm__ volatile("nop" : : "r"(room) : "rbp");"#, "frame pointer"),
        (&format!("__asm__(\"\" : {outputs});"), "more registers than there are"),
    ] {
        let scratch = Scratch::with(&[("f.c", &format!("void f(int x, long *p) {{ {body} }}"))]);
        assert_contains(&scratch.fail(1, "firn-cc -O2 -c f.c"), message);
    }
}

#[test]
fn any_symbol_name_may_stand_beside_assembly() {
    let source = r#"void *old_memset(void *, int, unsigned long) __asm__("memset@GLIBC_2.2.5");
        int odd __asm__("odd name, \"quoted\"") = 4;
        int main(int count, char **words) { char b[2]; __asm__("clc"); old_memset(b, odd, count); return b[0]; }"#;
    Scratch::with(&[("a.c", source)]).fail(4, "firn-cc -O2 a.c; ./a.out");
}

#[test]
fn an_immediate_under_a_constant_query_is_dropped_without_optimizing() {
    let source = r#"static inline __attribute__((always_inline)) int add(int x, int y) {
            if (__builtin_constant_p(y) && y < 128) __asm__("addl %1, %0" : "+r"(x) : "i"(y));
            else x += y;
            return x;
        }
        int main(int count, char **words) { return add(5, count); }"#;
    Scratch::with(&[("a.c", source)]).fail(6, "firn-cc -O0 a.c; ./a.out");
}

#[test]
fn an_operand_that_is_too_large_for_a_register_is_changed_in_memory() {
    let source = r#"
        #define KEEP(value) asm volatile("" : "+r,m"(value) : : "memory")
        struct large { long words[5]; };
        struct small { int low, high; };
        int main(int argc, char **argv) {
            struct large large = {{argc, 2, 3, 4, 5}};
            struct small small = {argc, 7};
            __int128 wide = (__int128)argc << 70;
            long double real = argc / 4.0L;
            _Bool truth = argc == 1;
            KEEP(large); KEEP(small); KEEP(wide); KEEP(real); KEEP(truth);
            asm("addq $8, %0" : "+r,m"(large));
            asm("addq $9, %0" : "+r,m"(wide));
            return large.words[0] != 9 || small.high != 7 || wide != ((__int128)1 << 70) + 9 || real != 0.25L || !truth;
        }"#;
    Scratch::with(&[("a.c", source)]).run("firn-cc -O0 a.c; ./a.out; firn-cc -O2 a.c; ./a.out");
}
