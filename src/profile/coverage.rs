//! A profile's counts by source line.

use std::{collections::BTreeMap, fmt, path::Path};

use super::{
    file::{self, Record},
    flow::block_counts,
};

/// By the path of each source file. It displays in lcov's format.
#[derive(Default, serde::Serialize)]
pub struct Coverage {
    pub files: BTreeMap<String, FileCoverage>,
    /// What is missing or damaged.
    #[serde(skip)]
    pub notes: Vec<String>,
}

#[derive(Default, serde::Serialize)]
pub struct FileCoverage {
    /// By name.
    functions: BTreeMap<String, FunctionCoverage>,
    /// How often each line ran.
    lines: BTreeMap<u32, u64>,
}

#[derive(serde::Serialize)]
struct FunctionCoverage {
    /// The first that has code.
    line: u32,
    calls: u64,
}

impl Coverage {
    pub fn read(folder: &Path) -> Coverage {
        let (records, notes) = file::read_folder(folder);
        let mut coverage = Coverage { notes, ..Coverage::default() };
        records.iter().for_each(|record| coverage.add(record));
        if coverage.files.is_empty() && !records.is_empty() {
            coverage.notes.push("the profile has no source lines; build the program with -g".into());
        }
        coverage
    }

    /// A line counts as often as the most often run of its blocks, summed over the functions that have it.
    fn add(&mut self, Record { description, counts }: &Record) {
        let blocks = block_counts(description.outside, &description.edges, &counts.edges);
        let count = |&(_, block): &(u32, u32)| blocks.get(block as usize).copied().unwrap_or(0);
        for source in &description.files {
            let lines = &mut self.files.entry(source.path.clone()).or_default().lines;
            for parts in source.lines.chunk_by(|a, b| a.0 == b.0) {
                let total = lines.entry(parts[0].0).or_default();
                *total = total.saturating_add(parts.iter().map(count).max().unwrap_or(0));
            }
        }
        let own = description.files.iter().max_by_key(|source| source.lines.len());
        if let Some((source, &(line, _))) = own.and_then(|source| Some((source, source.lines.first()?))) {
            let functions = &mut self.files.entry(source.path.clone()).or_default().functions;
            let function = functions.entry(description.name.clone()).or_insert(FunctionCoverage { line, calls: 0 });
            function.calls = function.calls.saturating_add(blocks[0]);
        }
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        // The format has no escapes, and a line break would begin another record.
        let on_one_line = |text: &str| text.replace(['\n', '\r'], "?");
        for (path, FileCoverage { functions, lines }) in &self.files {
            writeln!(out, "TN:\nSF:{}", on_one_line(path))?;
            functions.iter().try_for_each(|(name, it)| writeln!(out, "FN:{},{}", it.line, on_one_line(name)))?;
            functions.iter().try_for_each(|(name, it)| writeln!(out, "FNDA:{},{}", it.calls, on_one_line(name)))?;
            writeln!(out, "FNF:{}\nFNH:{}", functions.len(), functions.values().filter(|it| it.calls > 0).count())?;
            lines.iter().try_for_each(|(line, count)| writeln!(out, "DA:{line},{count}"))?;
            writeln!(
                out,
                "LF:{}\nLH:{}\nend_of_record",
                lines.len(),
                lines.values().filter(|&&count| count > 0).count()
            )?;
        }
        Ok(())
    }
}
