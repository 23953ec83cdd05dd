//! Filters and measures a random signal: chains of adapters over slices, ranges and windows.

fn noise(seed: u64) -> impl Iterator<Item = i32> {
    let step = |state: &u64| Some(state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407));
    std::iter::successors(Some(seed), step).map(|state| (state >> 54) as i32 - 512)
}

fn smoothed(samples: &[i32], weights: &[i32]) -> Vec<i32> {
    let total: i32 = weights.iter().sum();
    let weigh = |window: &[i32]| window.iter().zip(weights).map(|(sample, weight)| sample * weight).sum::<i32>();
    samples.windows(weights.len()).map(|window| weigh(window) / total).collect()
}

fn peaks(samples: &[i32]) -> Vec<(usize, i32)> {
    let is_peak = |three: &[i32]| three[0] < three[1] && three[1] >= three[2];
    samples.windows(3).enumerate().filter(|(_, three)| is_peak(three)).map(|(at, three)| (at + 1, three[1])).collect()
}

fn deepest_fall(samples: &[i32]) -> Option<i64> {
    let levels = samples.iter().scan(0i64, |level, &sample| {
        *level += i64::from(sample);
        Some(*level)
    });
    let falls = levels.scan(i64::MIN, |highest, level| {
        *highest = level.max(*highest);
        Some(*highest - level)
    });
    falls.max()
}

fn histogram(samples: &[i32]) -> [u32; 32] {
    samples.iter().filter_map(|&sample| usize::try_from(sample / 8 + 16).ok()).fold([0; 32], |mut bins, bin| {
        bins[bin.min(31)] += 1;
        bins
    })
}

fn loudest_block(samples: &[i32]) -> Option<(usize, u64)> {
    let energy = |block: &[i32]| block.iter().map(|sample| u64::from(sample.unsigned_abs()).pow(2)).sum::<u64>();
    samples.chunks(50).map(energy).enumerate().max_by_key(|&(_, energy)| energy)
}

fn run_lengths(samples: &[i32]) -> Vec<usize> {
    samples.chunk_by(|a, b| a.signum() == b.signum()).map(<[i32]>::len).filter(|&length| length > 2).collect()
}

fn checksum(samples: &[i32]) -> u32 {
    let there_and_back = samples.iter().step_by(3).chain(samples.iter().rev().skip(7).take(samples.len() / 2));
    there_and_back.flat_map(|sample| sample.to_le_bytes()).fold(0, |sum, byte| sum.rotate_left(5) ^ u32::from(byte))
}

fn triangles(limit: u32) -> usize {
    let sides = (1..=limit).flat_map(|c| (1..c).flat_map(move |b| (1..=b).map(move |a| (a, b, c))));
    sides.filter(|&(a, b, c)| a * a + b * b == c * c).count()
}

fn main() {
    for round in 0..60 {
        let raw: Vec<i32> = noise(round).take(150_000).collect();
        let weights: Vec<i32> = (1..4 + round as i32 % 3).chain((1..3).rev()).collect();
        let samples = smoothed(&raw, &weights);
        let gaps = peaks(&samples).windows(2).map(|pair| pair[1].0 - pair[0].0).max();
        let runs = run_lengths(&samples);
        println!("{gaps:?} {:?} {:?}", deepest_fall(&samples), loudest_block(&samples));
        println!("{} {} {} {}", histogram(&samples)[16], runs.len(), checksum(&samples), triangles(120 + round as u32));
    }
}
