//! Flags that add code for tracers, profilers and patchers, or against speculation.

use crate::support::{Scratch, assert_contains};

const CALLS: &str = r#"
#include <stdio.h>
static inline int twice(int x) { return 2 * x; }
__attribute__((noinline)) int outer(int x) { return twice(x) + 1; }
int main(int argc, char **argv) { return outer(argc) != 3; }
"#;

const HOOKS: &str = r#"
#include <stdio.h>
int outer(int), main();
static const char *name(void *function) { return function == outer ? "outer" : function == main ? "main" : "twice"; }
void __cyg_profile_func_enter(void *function, void *site) { printf("(%s ", site ? name(function) : "?"); }
void __cyg_profile_func_exit(void *function, void *site) { printf("%s) ", name(function)); }
void __cyg_profile_func_enter_bare(void) { printf("* "); }
"#;

#[test]
fn hooks_see_each_call() {
    let scratch = Scratch::with(&[("calls.c", CALLS), ("hooks.c", HOOKS)]);
    let run =
        |flags: &str| scratch.run(&format!("cc -w -c hooks.c; firn-cc --verify {flags} calls.c hooks.o; ./a.out"));
    for level in ["-O0", "-O2"] {
        assert_eq!(run(&format!("{level} -finstrument-functions")), "(main (outer (twice twice) outer) main) ");
    }
    assert_eq!(run("-O2 -finstrument-functions-after-inlining"), "(main (outer outer) main) ");
    assert_eq!(run("-O2 -finstrument-function-entry-bare"), "* * ");
}

#[test]
fn gprof_counts_calls() {
    let scratch = Scratch::with(&[("calls.c", CALLS)]);
    let flat = scratch.run("firn-cc -O2 -pg calls.c; ./a.out; gprof -b -p a.out");
    let columns =
        flat.lines().find(|line| line.ends_with(" outer")).map(|line| Vec::from_iter(line.split_whitespace()));
    assert_eq!(columns.map(|columns| columns[3]), Some("1"), "{flat}");
}

#[test]
fn a_patchable_entry_is_listed_and_holds_no_ops() {
    let source = r#"
        #include <string.h>
        extern unsigned char *__start___patchable_function_entries[], *__stop___patchable_function_entries[];
        int other(int x) { return x + 1; }
        int main(void) {
            unsigned char **entry = __start___patchable_function_entries;
            return __stop___patchable_function_entries - entry != 2 || entry[0] != (void *)other || memcmp(entry[1], "\x90\x90\x90\x90\x90", 5);
        }"#;
    Scratch::with(&[("a.c", source)]).run("firn-cc -O2 -fcf-protection=none -fpatchable-function-entry=5 a.c; ./a.out");
}

#[test]
fn retpolines_leave_no_indirect_branch() {
    let source = r#"
        #include <stdlib.h>
        int (*volatile hook)(int) = abs;
        __attribute__((noinline)) int tail(int x) { return hook(x); }
        __attribute__((noinline)) int pick(int x) {
            static void *const labels[] = {&&even, &&odd};
            volatile int kept = x;
            goto *labels[x & 1];
        even: return kept;
        odd: switch (x) { case 1: return rand(); case 3: return tail(-4); case 5: exit(9); case 7: abort(); case 9: return hook(1); }
            return 0;
        }
        int main(int argc, char **argv) { return pick(argc + 2) + pick(argc + 5) + hook(-2) != 12; }"#;
    let scratch = Scratch::with(&[("a.c", source)]);
    for flags in ["-O0", "-O2 -fno-plt"] {
        let listing = scratch.run(&format!(
            "firn-cc {flags} -mretpoline -S a.c; cc a.s; ./a.out; firn-cc {flags} -mretpoline a.c; ./a.out; \
             firn-cc {flags} -mretpoline -c a.c; objdump -d a.o"
        ));
        assert!(listing.contains("lfence") && !listing.contains(" *"), "{listing}");
        assert_contains(&listing, "<__llvm_retpoline_r");
    }
    let listing = scratch.run("firn-cc -O2 -mharden-sls=all -S -o - a.c");
    let lines = Vec::from_iter(listing.lines().map(str::trim).filter(|line| !line.starts_with('.')));
    let ends = lines
        .windows(2)
        .filter(|pair| pair[0].starts_with("ret") || pair[0].starts_with("jmp") && pair[0].contains('*'));
    assert!(ends.clone().count() > 3 && ends.into_iter().all(|pair| pair[1] == "int3"), "{listing}");
}

#[test]
fn registers_are_cleared_before_a_return() {
    let caller = r#"
        #include <stdio.h>
        int main(void) {
            long result, left = 5, right = 7;
            double number;
            register long untouched asm("r9") = 1;
            asm volatile("movq %%rdi, %%xmm0; sub $128, %%rsp; call secret; add $128, %%rsp; movq %%xmm0, %1"
                         : "=a"(result), "=m"(number), "+D"(left), "+S"(right), "+r"(untouched) : : "rcx", "rdx", "r8", "r10", "r11");
            printf("%ld %ld %ld %ld %d", result, left, right, untouched, number == 0);
        }"#;
    let scratch = Scratch::with(&[("main.c", caller), ("a.c", "long secret(long a, long b) { return a * b; }")]);
    let run =
        |kind: &str| scratch.run(&format!("firn-cc -O2 -fzero-call-used-regs={kind} -c a.c; cc main.c a.o; ./a.out"));
    assert_eq!(run("used-gpr"), "35 0 0 1 0");
    assert_eq!(run("all-gpr"), "35 0 0 0 0");
    assert_eq!(run("all"), "35 0 0 0 1");
}

#[test]
fn stack_usage_is_written_beside_the_object() {
    let source =
        "void use(void *); void fixed(void) { char a[1000]; use(a); } void grows(int n) { char a[n]; use(a); }";
    let usage =
        Scratch::with(&[("a.c", source)]).run("mkdir out; firn-cc -O2 -fstack-usage -c a.c -o out/b.o; cat out/b.su");
    assert_eq!(usage, "a.c:fixed\t1000\tstatic\na.c:grows\t24\tdynamic\n");
}

#[test]
fn inline_assembly_may_be_in_intel_syntax() {
    let source = r#"
        asm(".text\n.globl four\nfour: mov eax, 4\n ret");
        int four(void);
        int main(void) { int x = four(); asm("sub %0, 4" : "+r"(x)); return x; }"#;
    let scratch = Scratch::with(&[("a.c", source)]);
    scratch.run("firn-cc -O2 -masm=intel a.c; ./a.out");
    assert_contains(&scratch.fail(1, "firn-cc -masm=intel -S a.c"), "`-S` writes AT&T syntax");
}
