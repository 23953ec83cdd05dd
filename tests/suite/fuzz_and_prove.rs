//! `firn fuzz` and `firn prove` find planted faults, and nothing else.

use firn::internals::testing::{FileTest, Runner, demand};
use serde_json::{Value, json};

use crate::support::{Scratch, assert_contains, example, text};

/// A command's report, and its exit status.
fn report(scratch: &Scratch, command: &str) -> (Value, i32) {
    let output = scratch.shell(&format!("{command} --json"));
    let report = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", text(&output.stderr)));
    (report, output.status.code().unwrap())
}

#[test]
fn fuzzing_firn_finds_nothing_and_goes_on_where_it_stopped() {
    let scratch =
        Scratch::with(&[("a.c", "int sum(int *p, int n) { int s = 0; while (n-- > 0) s += p[n] * 3; return s; }")]);
    scratch.run("firn batch a.c");
    let (first, status) = report(&scratch, "firn fuzz default --seconds 900 --rounds 6 --seed 5");
    assert_eq!((&first["findings"], status), (&json!([]), 0));
    assert!(
        first["mutations"].as_u64() > Some(0) && first["programs"].as_u64() > first["mutations"].as_u64(),
        "{first}"
    );
    let (second, _) = report(&scratch, "firn fuzz default --seconds 900 --rounds 6");
    assert_eq!((&second["programs"], &second["seed"]), (&json!(0), &json!(5)));
}

#[test]
fn a_planted_fault_is_found_and_saved_as_a_file_test() {
    let (scratch, planted) = (Scratch::with(&[]), example("planted_faults"));
    let (found, status) = report(&scratch, &format!("{planted} fuzz --seconds 900 --rounds 1 --seed 6 --out found"));
    let finding = &found["findings"][0];
    assert_eq!((&finding["pass"], status), (&json!("wrong-values"), 1), "{found}");
    assert!(finding["nodes"].as_u64() < Some(30) && finding["rule"] != "");
    // Without the faulty passes, the test passes.
    let file = scratch.read(finding["file"].as_str().unwrap());
    let file = String::from_iter(file.lines().filter(|line| !line.contains("wrong-")).map(|line| format!("{line}\n")));
    assert_contains(&file, "; call: @expression(");
    demand(demand(FileTest::new(&file)).run(&mut demand(Runner::new())));
    let (again, _) = report(&scratch, &format!("{planted} fuzz --seconds 900 --rounds 1 --out found"));
    assert_eq!(again["findings"][0]["rule"], finding["rule"]);
}

#[test]
fn a_right_rule_is_proved_and_a_wrong_one_refuted() {
    let (scratch, planted) = (Scratch::with(&[]), example("planted_faults"));
    let (proofs, status) =
        report(&scratch, "firn prove --rule identity-element --expressions 200 --timeout 60 --smt queries");
    assert_eq!((&proofs["proved"], &proofs["unknown"], status), (&json!(4), &json!([]), 0));
    assert_contains(&scratch.run("cat queries/*.smt2"), "(check-sat)");
    let (proofs, status) = report(&scratch, &format!("{planted} prove --rule shift-of-extension --expressions 2000"));
    assert_eq!((&proofs["refuted"][0]["rule"], status), (&json!("shift-of-extension"), 1), "{proofs}");
    // One of Firn's own rules has this name too.
    let (proofs, _) = report(&scratch, &format!("{planted} prove --rule shift-back --expressions 200"));
    assert_eq!(proofs["refuted"][0]["pass"], "wrong-values", "{proofs}");
}

#[test]
fn a_stage_that_changes_a_result_is_refuted_with_its_inputs() {
    let source = "int halve(int x) { return x / 2; }
        int scale(int x, int y) { return x * 8 + (y - y); }
        void outside(int); void bump(int *p, int k) { *p += 1; *p += 2; outside(k); }
        int sum(int n) { int s = 0; while (n) s += n--; return s; }";
    let (scratch, planted) = (Scratch::with(&[("a.c", source)]), example("planted_faults"));
    scratch.run(&format!("firn batch a.c --run right && {planted} batch a.c --run wrong --disable wrong-effects"));
    for (function, proved) in [("halve", 4), ("scale", 4), ("bump", 4), ("sum", 0)] {
        let (proofs, status) = report(&scratch, &format!("firn prove right --timeout 60 -f {function}"));
        assert_eq!((&proofs["proved"], status), (&json!(proved), 0), "{proofs}");
    }
    let (proofs, status) = report(&scratch, "firn prove wrong --timeout 60");
    let [refuted] = &proofs["refuted"].as_array().unwrap()[..] else { panic!("{proofs}") };
    assert_eq!((&refuted["function"], &refuted["stage"], status), (&json!("halve"), &json!("simplify"), 1));
    let input = refuted["inputs"][0].as_str().unwrap();
    let result = |firn: &str| scratch.run(&format!("{firn} interpret a.c --at simplify --function halve -- {input}"));
    assert_ne!(result("firn"), result(&planted));
}
