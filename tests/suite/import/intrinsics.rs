//! The intrinsics of `<immintrin.h>` give the same results from Firn's build as from clang's, on random and boundary operands.
//!
//! gcc's headers say which there are, since they declare even those with immediates as functions. A seeded sample is
//! checked. `INTRINSICS=all` checks every one, `INTRINSICS=a,b` those with a part in their name, and `PROPTEST_RNG_SEED`
//! draws other immediates and samples.

use std::{collections::BTreeSet, env, fmt::Write};

use rayon::prelude::*;

use super::CLANG;
use crate::support::{Scratch, describe, repository, text};

#[rustfmt::skip]
const FEATURES: &[&str] = &[
    "sse2", "sse3", "ssse3", "sse4.1", "sse4.2", "popcnt", "crc32", "avx", "avx2", "fma", "f16c", "bmi", "bmi2", "lzcnt",
    "aes", "pclmul", "sha", "gfni", "vaes", "vpclmulqdq", "avxvnni", "avx512f", "avx512vl", "avx512bw", "avx512dq",
    "avx512cd", "avx512vbmi", "avx512vbmi2", "avx512vnni", "avx512ifma", "avx512vpopcntdq", "avx512bitalg",
];

/// Parts of the names of those that leave bits of their result open, or whose sums clang may regroup.
#[rustfmt::skip]
const UNREPEATABLE: &[&str] = &[
    "undefined", "128_ps256", "128_pd256", "128_si256", "128_ps512", "128_pd512", "128_si512", "256_ps512", "256_pd512",
    "256_si512", "reduce_add_p", "reduce_mul_p", "reduce_min_p", "reduce_max_p", "malloc", "_free", "csr", "_MM_", "rdtsc",
    "rdpmc", "eflags", "_bsf", "_bsr", "bit_scan", "prefetch",
];

/// Features beyond an intrinsic's own, which change its encoding and the code around it.
const ADDED: [&[&str]; 4] = [&[], &[], &["avx2"], &["avx512vl", "avx512bw", "avx512dq"]];
const CASES_IN_A_FILE: usize = 250;

struct Intrinsic {
    name: String,
    result: String,
    /// Each with its type and its name.
    params: Vec<(String, String)>,
    features: Vec<String>,
}

fn declared(scratch: &Scratch) -> Vec<Intrinsic> {
    let header = scratch.run("echo '#include <immintrin.h>' | gcc -O -E -P -x c -");
    let (mut targets, mut intrinsics) = (vec![vec!["sse2".to_owned()]], Vec::new());
    for stretch in header.split("#pragma GCC ") {
        let (pragma, code) = stretch.split_once('\n').unwrap_or_default();
        match pragma.split('"').nth(1) {
            Some(list) if pragma.starts_with("target") => {
                *targets.last_mut().unwrap() = list.split(',').map(String::from).collect()
            }
            _ if pragma.starts_with("push_options") => targets.push(targets.last().unwrap().clone()),
            _ if pragma.starts_with("pop_options") => _ = targets.pop(),
            _ => {}
        }
        intrinsics.extend(code.split("extern __inline").skip(1).filter_map(|it| parse(it, targets.last().unwrap())));
    }
    intrinsics.retain(|it| it.features.iter().all(|feature| FEATURES.contains(&feature.as_str())));
    intrinsics.retain(|it| !UNREPEATABLE.iter().any(|part| it.name.contains(part)));
    intrinsics
}

/// Leaves out those for MMX, which only clang's newer versions turn into SSE2.
fn parse(definition: &str, features: &[String]) -> Option<Intrinsic> {
    let head = Some(definition.split_once('{')?.0).filter(|head| !head.contains("__m64"))?;
    let (result, rest) = head.split_once("__attribute__")?;
    let (name, params) = rest.split_once("))")?.1.trim().strip_suffix(')')?.split_once('(')?;
    let param = |param: &str| {
        param
            .trim()
            .rfind([' ', '*'])
            .map(|at| param.trim().split_at(at + 1))
            .map(|it| (it.0.trim().into(), it.1.into()))
    };
    let params = params.split(',').filter_map(param).collect();
    Some(Intrinsic { name: name.trim().into(), result: result.trim().into(), params, features: features.into() })
}

/// A number that depends on the seed, an intrinsic and a purpose.
fn draw(name: &str, purpose: usize) -> usize {
    let seed = env::var("PROPTEST_RNG_SEED").unwrap_or_default();
    let hash = blake3::hash(format!("{seed} {name} {purpose}").as_bytes());
    usize::from_le_bytes(*hash.as_bytes().first_chunk().unwrap())
}

impl Intrinsic {
    /// One line of C. `attempt` says which operands are constants and how large, since only clang knows what it allows.
    fn case(&self, attempt: usize) -> String {
        let Intrinsic { name, result, params, .. } = self;
        let added = ADDED[draw(name, 0) % ADDED.len()].iter().copied();
        let features = Vec::from_iter(self.features.iter().map(String::as_str).chain(added));
        let argument = |(position, (ty, own_name)): (usize, &(String, String))| {
            let (any, is_last) = (draw(name, 1 + position), position + 1 == params.len());
            match ty.replace("const", "").trim() {
                _ if ty.contains('*') => "(void *)memory".to_owned(),
                _ if own_name.contains("index") && (name.contains("gather") || name.contains("scatter")) => {
                    format!("INDICES({ty}, {})", if name.contains("i64") { 8 } else { 4 })
                }
                "int" if own_name.contains("scale") => (1 << (any % 4)).to_string(),
                "int" if is_last && name.contains("_round_") => (8 + any % [4, 1][attempt % 2]).to_string(),
                plain
                    if attempt > 0
                        && (matches!(plain, "int" | "unsigned int" | "unsigned char") || plain.starts_with("_MM_")) =>
                {
                    (any % [256, 256, 16, 16, 2, 2][attempt]).to_string()
                }
                _ => format!("OPERAND({ty}, {position})"),
            }
        };
        let call = format!("{name}({})", Vec::from_iter(params.iter().enumerate().map(argument)).join(", "));
        let has = Vec::from_iter(features.iter().map(|it| format!("HAS(\"{}\")", it.replace("crc32", "sse4.2"))))
            .join(" && ");
        let body = if result == "void" { call } else { format!("RESULT({result}, {call})") };
        format!("CASE({name}, \"{}\", {has}, {body})", features.join(","))
    }
}

/// The first way to call each intrinsic that clang accepts.
fn accepted_cases(scratch: &Scratch, intrinsics: &[&Intrinsic]) -> Vec<String> {
    let mut attempts = Vec::from_iter(intrinsics.iter().map(|&intrinsic| (intrinsic, 0)));
    loop {
        let cases = Vec::from_iter(attempts.iter().map(|(intrinsic, attempt)| intrinsic.case(*attempt)));
        scratch.write("cases.c", format!("#include \"driver.h\"\n#line 1\n{}\n", cases.join("\n")));
        let output = scratch.shell(&format!("{CLANG} -w -ferror-limit=0 -emit-llvm -c cases.c -o /dev/null"));
        if output.status.success() {
            return cases;
        }
        let line_of = |line: &str| line.strip_prefix("cases.c:")?.split(':').next()?.parse::<usize>().ok();
        let refused = BTreeSet::from_iter(text(&output.stderr).lines().filter_map(line_of));
        assert!(!refused.is_empty(), "{}", describe(&output));
        refused.into_iter().for_each(|line| attempts[line - 1].1 += 1);
        attempts.retain(|attempt| attempt.1 < 6);
    }
}

/// The lines that the program prints, and what is wrong.
fn check(intrinsics: &[&Intrinsic], level: &str) -> (String, String) {
    let scratch = Scratch::with(&[]);
    scratch.write("driver.h", std::fs::read(repository("tests/intrinsics/driver.h")).unwrap());
    accepted_cases(&scratch, intrinsics);
    let expected = scratch.run(&format!("{CLANG} -w -O0 cases.c -lm -o theirs && ./theirs"));
    let found = scratch.run(&format!("firn-cc -w {level} --verify cases.c -lm -o ours && ./ours"));
    // What cannot run here must at least decode to instructions that the assembler knows.
    let listed = scratch.run(&format!("firn-cc -w {level} -S cases.c && cc cases.s -lm -o listed && ./listed"));
    let mut faults = String::new();
    for ((theirs, ours), listed) in expected.lines().zip(found.lines()).zip(listed.lines()) {
        if theirs != ours || ours != listed {
            writeln!(faults, "{level}: clang gives `{theirs}`, Firn `{ours}` and its listing `{listed}`").unwrap();
        }
    }
    assert_eq!([found.lines().count(), listed.lines().count()], [expected.lines().count(); 2]);
    (found, faults)
}

#[test]
fn intrinsics_give_what_they_give_with_clang() {
    let (all, wanted) = (declared(&Scratch::with(&[])), env::var("INTRINSICS").ok());
    assert!(all.len() > 4000, "gcc declares only {} intrinsics", all.len());
    let is_checked = |intrinsic: &&Intrinsic| match wanted.as_deref() {
        Some("all") => true,
        Some(parts) => parts.split(',').any(|part| intrinsic.name.contains(part)),
        None => {
            draw(&intrinsic.name, 99).is_multiple_of(if intrinsic.features[0].starts_with("avx512") { 20 } else { 3 })
        }
    };
    let checked = Vec::from_iter(all.iter().filter(is_checked));
    let level = |chunk: &[&Intrinsic]| if draw(&chunk[0].name, 98).is_multiple_of(4) { "-O0" } else { "-O2" };
    let (lines, faults): (String, String) = checked.par_chunks(CASES_IN_A_FILE).map(|it| check(it, level(it))).unzip();
    let not_run = Vec::from_iter(lines.lines().filter_map(|line| line.strip_suffix(" not run")));
    let compiled = BTreeSet::from_iter(lines.lines().filter_map(|line| line.split(' ').next()));
    let refused = Vec::from_iter(checked.iter().map(|it| it.name.as_str()).filter(|name| !compiled.contains(name)));
    println!(
        "Compiled {} intrinsics. Clang accepts no call of {}: {}",
        compiled.len(),
        refused.len(),
        refused.join(" ")
    );
    println!("This processor lacks the features to run {}: {}", not_run.len(), not_run.join(" "));
    assert!(faults.is_empty(), "\n{faults}");
    assert!(10 * refused.len() <= checked.len(), "clang refuses too many of the calls");
}

#[test]
fn an_intrinsic_is_refused_by_name_or_for_the_feature_that_it_needs() {
    let function = |name: &str| {
        format!(
            "define <16 x i8> @f(<16 x i8> %a) {{\n %b = call <16 x i8> @llvm.x86.{name}(<16 x i8> %a, <16 x i8> %a)\n ret <16 x i8> %b\n}}"
        )
    };
    let scratch =
        Scratch::with(&[("unknown.ll", &function("xop.vpshab")), ("lacking.ll", &function("ssse3.pshuf.b.128"))]);
    assert!(scratch.fail(1, "firn compile unknown.ll").contains("`@llvm.x86.xop.vpshab` is not supported"));
    assert!(scratch.fail(1, "firn compile lacking.ll").contains("`pshufb` needs the target feature `ssse3`"));
}

#[test]
fn xop_picks_bytes_without_its_instruction() {
    let source = r#"
        #include <x86intrin.h>
        static unsigned char expected(const unsigned char *bytes, int selector) {
            unsigned char byte = bytes[selector & 31];
            unsigned char choices[] = {byte, __builtin_bitreverse8(byte), 0, byte & 0x80 ? 0xff : 0};
            return choices[selector >> 6] ^ (selector & 32 ? 0xff : 0);
        }
        __attribute__((target("xop"))) static void pick(const void *bytes, const void *selectors, void *result) {
            const __m128i_u *halves = bytes;
            _mm_storeu_si128(result, _mm_perm_epi8(halves[0], halves[1], _mm_loadu_si128(selectors)));
        }
        int main(void) {
            unsigned char bytes[32], selectors[256], result[256], wrong = 0;
            for (int i = 0; i < 256; i++) bytes[i % 32] = i * 37 + 11, selectors[i] = i;
            for (int i = 0; i < 256; i += 16) pick(bytes, selectors + i, result + i);
            for (int i = 0; i < 256; i++) wrong |= result[i] ^ expected(bytes, i);
            return wrong;
        }"#;
    let scratch = Scratch::with(&[("a.c", source)]);
    scratch.run("firn-cc -O2 a.c");
    if is_x86_feature_detected!("avx") {
        scratch.run("./a.out");
    }
}

#[test]
fn fences_and_counters_need_no_assembler() {
    let source = "#include <x86intrin.h>\n\
        __attribute__((target(\"xsave\"))) int main(void) {\n\
          unsigned long long before = __rdtsc(); unsigned control = _mm_getcsr();\n\
          _mm_pause(); _mm_lfence(); _mm_sfence(); _mm_mfence(); _mm_clflush(&before); _mm_setcsr(control);\n\
          return !(__rdtsc() > before && (!__builtin_cpu_supports(\"avx\") || (_xgetbv(0) & 6) == 6));\n\
        }";
    let scratch = Scratch::with(&[("a.c", source)]);
    scratch.run("firn-cc -O2 a.c && ./a.out");
    assert!(!scratch.run("firn-cc -O2 -S a.c -o -").contains("inline assembly"));
}
