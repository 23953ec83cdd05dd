//! How one batch slows down as its store fills with functions that are all of one size.

use std::{fs, thread, time::Duration};

use crate::Scratch;

const FUNCTIONS_PER_UNIT: usize = 500;

/// All functions have the same number of nodes, so equal times for each tenth are equal times for each node.
pub fn scale(scratch: &Scratch, functions: usize) {
    let units_per_tenth = (functions / 10).div_ceil(FUNCTIONS_PER_UNIT);
    let [corpus, out] = ["corpus", "out"].map(|name| scratch.path().join(name));
    [&corpus, &out].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
    for unit in 0..10 * units_per_tenth {
        let text: String = (unit * FUNCTIONS_PER_UNIT..).take(FUNCTIONS_PER_UNIT).map(generated_function).collect();
        fs::write(corpus.join(format!("{unit}.ll")), text).unwrap();
    }
    let mut ends = vec![0.0];
    let all = scratch.watched("batch -j1 corpus --out out --json", None, |process| {
        while let Some(cpu) = cpu_so_far(process).filter(|_| ends.len() <= 10) {
            if fs::read_dir(&out).unwrap().count() >= ends.len() * units_per_tenth {
                println!("tenth {:2}: {:6.2} s CPU", ends.len(), cpu - ends[ends.len() - 1]);
                ends.push(cpu);
            }
            thread::sleep(Duration::from_millis(20));
        }
    });
    ends.resize(11, all.cpu);
    println!("the last tenth took {:.2}x the time of the first", (ends[10] - ends[9]) / ends[1]);
    let count = &all.report["stages"]["emit"]["computed"];
    let stored = scratch.firn("store stats --json", None).report["disk_bytes"].as_f64().unwrap() / 1e6;
    println!("{count} functions: {:.1} s CPU, {:.0} MB of memory, {stored:.0} MB on disk", all.cpu, all.peak_megabytes);
    crate::opening::measure(&Scratch::new(), Some(&scratch.path().join(".firn")));
}

/// The CPU seconds of a process that has not ended. Linux counts them in hundredths.
fn cpu_so_far(process: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    let fields = Vec::from_iter(status.rsplit_once(')')?.1.split_whitespace());
    let [user, system] = [11, 12].map(|index| fields[index].parse::<f64>().unwrap());
    (fields[0] != "Z").then_some((user + system) / 100.0)
}

/// A loop of forty operations on memory and constants. All have the same size, and no two the same snapshot.
pub fn generated_function(seed: usize) -> String {
    let mut random = blake3::Hasher::new().update(&seed.to_le_bytes()).finalize_xof();
    let steps = (0..10).map(|step| {
        let mut bytes = [0; 4];
        random.fill(&mut bytes);
        let (constant, next) = (u32::from_le_bytes(bytes) >> 1, step + 1);
        let op = ["add", "xor", "mul", "sub"][usize::from(bytes[0] % 4)];
        format!(
            "%a{step} = getelementptr i32, ptr %p, i32 %v{step}\n%l{step} = load i32, ptr %a{step}\n\
             %m{step} = {op} i32 %l{step}, {constant}\n%v{next} = xor i32 %m{step}, %v{step}\n"
        )
    });
    format!(
        "define i32 @f{seed}(ptr %p, i32 %n) {{\nentry:\nbr label %loop\nloop:\n%v0 = phi i32 [0, %entry], [%v10, %loop]\n{}\
         %more = icmp ult i32 %v10, %n\nbr i1 %more, label %loop, label %done\ndone:\nret i32 %v10\n}}\n",
        steps.collect::<String>()
    )
}
