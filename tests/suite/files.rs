//! Runs every `tests/files/**/*.firn`. `FIRN_FILES=WORD` picks those whose path has that word, and `FIRN_BLESS=1`
//! rewrites their expected text.

use std::{env, fs, path::PathBuf};

use firn::internals::testing::{FileTest, Runner};

use crate::support::repository;

pub fn test_files() -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(repository("tests/files")).sort_by_file_name().into_iter();
    let paths = entries.map(|entry| entry.unwrap().into_path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "firn")).collect()
}

#[test]
fn every_file_holds() {
    let (word, blesses) = (env::var("FIRN_FILES").unwrap_or_default(), env::var_os("FIRN_BLESS").is_some());
    let paths = Vec::from_iter(test_files().into_iter().filter(|path| path.to_string_lossy().contains(&word)));
    assert!(!paths.is_empty(), "no file's path has `{word}`");
    let (mut runner, mut failed) = (Runner::new().unwrap(), Vec::new());
    for path in paths {
        let file = fs::read_to_string(&path).unwrap();
        let fault = match FileTest::new(&file).and_then(|test| test.run(&mut runner)) {
            Ok(expected) if expected == file => continue,
            Ok(expected) if blesses => {
                fs::write(&path, expected).unwrap();
                continue;
            }
            Ok(expected) => {
                let lines = expected.lines().filter(|line| line.starts_with(";>"));
                lines.fold("the text is now as follows; FIRN_BLESS=1 accepts it".to_owned(), |all, line| {
                    all + "\n" + line
                })
            }
            Err(fault) => fault,
        };
        println!("{}: {fault}\n", path.display());
        failed.push(path);
    }
    assert!(failed.is_empty(), "failed: {failed:#?}");
}
