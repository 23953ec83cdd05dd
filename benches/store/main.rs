//! What the store costs and saves. Run it on a quiet machine.
//!
//! ```text
//! cargo bench --bench store -- corpus FOLDER            cold, warm and parallel batches over a folder of .ll files
//! cargo bench --bench store -- edit BEFORE.ll AFTER.ll  rebuilding a unit after an edit
//! cargo bench --bench store -- growth FOLDER            a large corpus through one store, whole and in tenths
//! cargo bench --bench store -- scale [FUNCTIONS]        generated functions through one store in one batch, then `opening`
//! cargo bench --bench store -- opening [STORE]          a parallel build of small files, `runs` and `show`
//! ```
//!
//! `FIRN` names another build to measure. All but `scale` take `ROUNDS` turns, by default three.

mod generated;
mod growth;
mod opening;
mod reuse;
mod scratch;

use std::{env, fs};

use scratch::Scratch;

fn main() {
    let arguments: Vec<String> = env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let absolute = |path: &str| fs::canonicalize(path).unwrap_or_else(|error| panic!("{path}: {error}"));
    let scratch = &Scratch::new();
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        [] => reuse::corpus(scratch, &absolute("examples/corpus")),
        ["corpus", folder] => reuse::corpus(scratch, &absolute(folder)),
        ["edit", before, after] => reuse::edit(scratch, &absolute(before), &absolute(after)),
        ["growth", folder] => growth::measure(scratch, &absolute(folder)),
        ["opening"] => opening::measure(scratch, None),
        ["opening", store] => opening::measure(scratch, Some(&absolute(store))),
        ["scale"] => generated::scale(scratch, 200_000),
        ["scale", functions] => generated::scale(scratch, functions.parse().expect("a number of functions")),
        _ => panic!(
            "expected `corpus FOLDER`, `edit BEFORE AFTER`, `growth FOLDER`, `opening [STORE]` or `scale [FUNCTIONS]`"
        ),
    }
}
