//! Protections that a build asks for are in the program that it gets.

use crate::support::{Scratch, assert_contains};

const ABORTED: &str = "134";
const FAULTED: &str = "139";

/// The exit status of `./a.out` with each argument.
fn statuses(scratch: &Scratch, arguments: &str) -> Vec<String> {
    let script = format!("ulimit -c 0; for it in {arguments}; do ./a.out $it 2>/dev/null && echo 0 || echo $?; done");
    scratch.run(&script).lines().map(String::from).collect()
}

const OVERFLOWS: &str = r#"#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
struct user { char name[6]; long rights; } admin;
char table[12];
static void put(char *to, const char *from) { strcpy(to, from); }
int main(int count, char **words) {
    size_t length = strlen(words[1]);
    char local[10], other[9], *zeroed = calloc(3, 4), *grown = realloc(malloc(1), 11), *sized = malloc(count + 6);
    char *to = local;
    switch (words[1][0]) {
    case 'a': memmove(table + 4, words[1], length); break;
    case 'b': stpcpy(admin.name, words[1]); break;
    case 'c': snprintf(zeroed, length, "%d", count); break;
    case 'd': memset(grown, 1, length); break;
    case 'e': put(local, words[1]); break;
    case 'f': memcpy(to = count > 5 ? local : other, words[1], length); break;
    case 'h': memcpy(to = strdup("four"), words[1], length); break;
    case 'i': memcpy(to = reallocarray(0, 2, 5), words[1], length); break;
    case 'g': memcpy(sized, words[1], length); break;
    }
    __asm__ volatile("" :: "r"(local), "r"(to), "r"(zeroed), "r"(grown), "r"(sized) : "memory");
    _exit(0);
}
"#;

#[test]
fn fortified_calls_stop_overflows_and_nothing_else() {
    let scratch = Scratch::with(&[("a.c", OVERFLOWS)]);
    for (level, cases) in [(2, "a b c d e f h i"), (3, "a b c d e f g h i")] {
        scratch.run(&format!("firn-cc -O2 --verify -D_FORTIFY_SOURCE={level} a.c"));
        let (count, long) = (cases.split(' ').count(), format!("{cases} ").replace(' ', "-goes-on-for-too-long "));
        assert_eq!(statuses(&scratch, cases), vec!["0"; count], "at level {level}");
        assert_eq!(statuses(&scratch, &long), vec![ABORTED; count], "at level {level}");
    }
}

#[test]
fn arrays_lie_between_the_canary_and_all_else() {
    let source = r#"void order(void *scalar, void *record, void *small, void *large);
        static inline void inner(long *scalar, void *record) { char small[3], large[40]; order(scalar, record, small, large); }
        void outer(void) { long scalar; struct { long a, b, c, d, e, f, g, h; } record; inner(&scalar, &record); }"#;
    let main = r#"#include <stdlib.h>
        void order(char *scalar, char *record, char *small, char *large) { exit(!(scalar < small && record < small && small < large)); }
        void outer(void);
        int main(void) { outer(); return 2; }"#;
    Scratch::with(&[("a.c", source), ("main.c", main)])
        .run("gcc -c main.c; firn-cc -O2 -fstack-protector-strong a.c main.o; ./a.out");
}

#[test]
fn each_level_of_protection_guards_its_own_frames() {
    let source = "void use(void *);
        void none(void) { use(0); }
        void scalar(void) { long x; use(&x); }
        void small(void) { char b[5]; use(b); }
        void large(void) { char b[8]; use(b); }
        void sized(int n) { use(__builtin_alloca(n)); }
        __attribute__((no_stack_protector)) void bare(void) { large(); }";
    let scratch = Scratch::with(&[("a.c", source)]);
    let guarded = |flags: &str| {
        scratch.run(&format!("firn-cc -O2 -ffunction-sections {flags} -c a.c"));
        let relocations = scratch.run("readelf -rW a.o");
        let sections = relocations.split("'.rela.text.").skip(1).filter(|it| it.contains("__stack_chk_fail"));
        Vec::from_iter(sections.map(|section| section.split('\'').next().unwrap())).join(" ")
    };
    assert_eq!(guarded(""), "");
    assert_eq!(guarded("-fstack-protector"), "large sized");
    assert_eq!(guarded("-fstack-protector --param ssp-buffer-size=5"), "small large sized");
    assert_eq!(guarded("-fstack-protector-strong"), "scalar small large sized");
    assert_eq!(guarded("-fstack-protector-all"), "none scalar small large sized");
    assert_eq!(guarded("-fstack-protector-all -fno-stack-protector"), "");
}

#[test]
fn control_flow_protection_is_noted_with_and_without_the_assembler() {
    let scratch =
        Scratch::with(&[("a.c", "int f(void) { return 1; }"), ("b.c", r#"void g(void) { __asm__("clc"); }"#)]);
    let marks = |flag| {
        let notes =
            scratch.run(&format!("firn-cc -O2 {flag} -c a.c b.c; ld -shared a.o b.o -o both.so; readelf -n both.so"));
        ["IBT", "SHSTK"].map(|mark| notes.contains(mark))
    };
    assert_eq!(marks("-fcf-protection"), [true, true]);
    assert_eq!(marks("-fcf-protection=branch"), [true, false]);
    assert_eq!(marks("-fcf-protection=return"), [false, true]);
    assert_eq!(marks("-fcf-protection=none"), [false, false]);
}

#[test]
fn a_second_return_and_a_jump_table_are_allowed_for() {
    let source = "#include <setjmp.h>\njmp_buf place; int a(int), b(int);
        int f(int x) { if (setjmp(place)) return 0; switch (x) { case 0: return a(1); case 1: return b(2) + 1;
        case 2: return a(7) + 2; case 3: return b(4) + 3; case 4: return a(9) + 4; case 5: return b(0) * 5; } return 9; }";
    let code = Scratch::with(&[("a.c", source)]).run("firn-cc -O2 -fcf-protection -c a.c; objdump -dr a.o");
    assert_contains(code.split("setjmp").nth(1).unwrap().lines().nth(1).unwrap(), "endbr64");
    assert_contains(&code, "notrack jmp");
}

#[test]
fn a_constant_of_any_size_is_read_only() {
    let source = "const long zeros[3 << 20]; int main(void) { long *volatile p = (long *)zeros; return p[9] = 0; }";
    let scratch = Scratch::with(&[("a.c", source)]);
    scratch.run("firn-cc -O2 a.c");
    assert_eq!(statuses(&scratch, "once"), [FAULTED]);
}

#[test]
fn wipes_stay() {
    let main = "volatile char *seen; void work(void);
        void use(char *key) { seen = key; for (int i = 0; i < 900; i++) seen[i] = 7; }
        int main(void) { work(); return seen[450]; }";
    let unoptimized = "void use(char *);
        __attribute__((optnone)) void work(void) { char key[900]; use(key); for (int i = 0; i < 900; i++) key[i] = 0; }";
    let volatile = |wipe: &str| {
        format!(
            "@zeros = constant [900 x i8] zeroinitializer
             declare void @use(ptr)
             declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
             declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)
             define internal void @wipe(ptr %key, i64 %size) {{\n call void {wipe}\n ret void\n}}
             define void @work() {{
               %key = alloca [900 x i8]\n call void @use(ptr %key)\n call void @wipe(ptr %key, i64 900)\n ret void\n}}"
        )
    };
    let set = volatile("@llvm.memset.p0.i64(ptr %key, i8 0, i64 %size, i1 true)");
    let moved = volatile("@llvm.memmove.p0.p0.i64(ptr %key, ptr @zeros, i64 %size, i1 true)");
    let scratch = Scratch::with(&[("main.c", main), ("a.c", unoptimized), ("b.ll", &set), ("c.ll", &moved)]);
    scratch.run("gcc -c main.c; for file in a.c b.ll c.ll; do firn-cc -O2 $file main.o -Wl,-z,now; ./a.out; done");
}

#[test]
fn no_plt_means_none_for_run_time_calls_too() {
    let source = "extern __thread int t; void g(void); struct big { char b[999]; };
        int f(struct big *to, struct big *from) { *to = *from; g(); return t; }";
    let relocations = Scratch::with(&[("a.c", source)]).run("firn-cc -O2 -fPIC -fno-plt -c a.c; readelf -rW a.o");
    assert!(!relocations.contains("PLT32"), "{relocations}");
    ["memcpy", "__tls_get_addr", " g "].iter().for_each(|name| assert_contains(&relocations, name));
}

#[test]
fn calls_that_remain_are_reported_as_their_callees_ask() {
    let source = r#"void never(void) __attribute__((error("too wide"))), rarely(void) __attribute__((warning("slow path")));
        static inline void check(int width) { if (width > 64) never(); else if (width > 32) rarely(); }
        void f(void) { check(WIDTH); }"#;
    let scratch = Scratch::with(&[("a.c", source)]);
    let messages = |flags: &str| scratch.run(&format!("firn-cc -O2 -c a.c {flags} 2>&1"));
    assert_eq!(messages("-DWIDTH=8"), "");
    // The second time, the store has the unit.
    (0..2).for_each(|_| assert_contains(&messages("-DWIDTH=40 --store kept"), "slow path"));
    assert_eq!(messages("-DWIDTH=40 -Werror -Wno-attribute-warning"), "");
    assert_contains(&scratch.fail(1, "firn-cc -O2 -c a.c -DWIDTH=40 -Werror --store kept"), "slow path");
    assert_contains(&scratch.fail(1, "firn-cc -O2 -c a.c -DWIDTH=80 -w"), "too wide");
    scratch.write("b.c", format!("#define WIDTH 80\n{source}"));
    assert_contains(&scratch.fail(1, "firn batch b.c"), "too wide");
}

#[test]
fn a_large_frame_is_reported() {
    let scratch = Scratch::with(&[("a.c", "void use(char *); void f(void) { char b[3000]; use(b); }")]);
    assert_contains(&scratch.run("firn-cc -O2 -Wframe-larger-than=2000 -c a.c 2>&1"), "more than 2000");
    assert_eq!(scratch.run("firn-cc -O2 -Wframe-larger-than=4000 -c a.c 2>&1"), "");
}
