//! Small kernels on slices, iterators and collections. Without an argument it lists them; with one it runs that.

use std::{
    collections::{BTreeMap, BinaryHeap, HashMap, VecDeque},
    hint::black_box,
    ops::{Add, Mul},
};

fn randoms(count: usize, limit: u64, mut state: u64) -> Vec<u32> {
    let next = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        ((state >> 32) % limit) as u32
    };
    std::iter::repeat_with(next).take(count).collect()
}

fn bytes(count: usize, seed: u64) -> Vec<u8> {
    randoms(count, 256, seed).into_iter().map(|value| value as u8).collect()
}

fn floats(count: usize, seed: u64) -> Vec<f32> {
    randoms(count, 16, seed).into_iter().map(|value| value as f32).collect()
}

fn repeat(times: u32, mut work: impl FnMut() -> u64) -> u64 {
    (0..times).fold(0, |sum: u64, _| sum.wrapping_mul(31).wrapping_add(black_box(&mut work)()))
}

fn sums() -> u64 {
    let (a, b) = (randoms(4000, 100, 1), randoms(4000, 100, 2));
    repeat(20000, || {
        let product: u32 = a.iter().zip(&b).map(|(x, y)| x * y).sum();
        u64::from(product) + a.iter().filter(|&&x| x > 50).count() as u64 + u64::from(b.iter().copied().fold(0, u32::max))
    })
}

fn indexed() -> u64 {
    let (a, b, mut out) = (floats(2000, 1), floats(2000, 2), floats(2000, 3));
    repeat(100000, || {
        for i in 0..black_box(2000) {
            out[i] = a[i] * 2.0 + b[i];
        }
        out[9] as u64
    })
}

fn saturation() -> u64 {
    let (a, b, mut out) = (bytes(8000, 1), bytes(8000, 2), bytes(8000, 3));
    repeat(60000, || {
        out.iter_mut().zip(a.iter().zip(&b)).for_each(|(out, (x, y))| *out = x.saturating_add(*y));
        a.iter().zip(&out).map(|(x, y)| u32::from(x.abs_diff(*y))).sum::<u32>().into()
    })
}

fn windows() -> u64 {
    let values = floats(2000, 1);
    repeat(60000, || values.windows(3).map(|near| near[0] + 2.0 * near[1] + near[2]).collect::<Vec<f32>>()[5] as u64)
}

fn chunks() -> u64 {
    let (pixels, mut grey) = (bytes(8000, 1), bytes(2000, 2));
    repeat(30000, || {
        for (grey, pixel) in grey.iter_mut().zip(pixels.chunks_exact(4)) {
            *grey = ((77 * u32::from(pixel[0]) + 150 * u32::from(pixel[1]) + 29 * u32::from(pixel[2])) >> 8) as u8;
        }
        grey[7].into()
    })
}

#[derive(Clone, Copy)]
struct Vec3([f64; 3]);

impl Add for Vec3 {
    type Output = Vec3;

    fn add(self, other: Vec3) -> Vec3 {
        Vec3(std::array::from_fn(|i| self.0[i] + other.0[i]))
    }
}

impl Mul<f64> for Vec3 {
    type Output = Vec3;

    fn mul(self, factor: f64) -> Vec3 {
        Vec3(self.0.map(|lane| lane * factor))
    }
}

fn small_arrays() -> u64 {
    let mut bodies = vec![(Vec3([0.0; 3]), Vec3([1.0, 2.0, 3.0])); 300];
    repeat(100000, || {
        bodies.iter_mut().for_each(|(place, speed)| *place = *place + *speed * 0.5);
        bodies[3].0.0[1] as u64
    })
}

fn binary_search() -> u64 {
    let (mut sorted, keys) = (randoms(4096, 1 << 20, 1), randoms(50000, 1 << 20, 2));
    sorted.sort_unstable();
    repeat(80, || keys.iter().map(|key| sorted.binary_search(key).unwrap_or_else(|place| place) as u64).sum())
}

fn running_maximum() -> u64 {
    let values = randoms(100000, 100, 1);
    repeat(400, || {
        let runs = values.iter().scan(0, |run: &mut i32, &value| {
            *run = (*run + value as i32 - 50).max(0);
            Some(*run)
        });
        runs.max().unwrap_or(0) as u64
    })
}

fn bitwise_crc() -> u64 {
    let data = bytes(50000, 1);
    let shift = |crc: u32, _| if crc & 1 == 1 { crc >> 1 ^ 0xedb8_8320 } else { crc >> 1 };
    repeat(100, || data.iter().fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), shift)).into())
}

fn rotations() -> u64 {
    let mut state: [u32; 16] = std::array::from_fn(|i| i as u32);
    repeat(3000000, || {
        for [a, b, c, d] in [[0, 4, 8, 12], [1, 5, 9, 13], [2, 6, 10, 14], [3, 7, 11, 15]] {
            for (x, y, z, count) in [(a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7)] {
                state[x] = state[x].wrapping_add(state[y]);
                state[z] = (state[z] ^ state[x]).rotate_left(count);
            }
        }
        state[5].into()
    })
}

#[derive(Clone, Copy)]
enum Instruction {
    Push(i64),
    Add,
    Double,
    Swap,
    Drop,
}

fn matching() -> u64 {
    use Instruction::*;
    let program = [Push(1), Push(2), Swap, Double, Add, Push(3), Add, Drop].repeat(100);
    let mut stack = vec![0];
    repeat(40000, || {
        let mut sum = 0;
        for instruction in &program {
            match (instruction, &mut stack[..]) {
                (&Push(value), _) => stack.push(value),
                (Add, [.., a, b]) => _ = (*a += *b, stack.pop()),
                (Double, [.., a]) => *a *= 2,
                (Swap, [.., a, b]) => std::mem::swap(a, b),
                _ => sum += stack.pop().unwrap_or(0),
            }
        }
        sum as u64
    })
}

fn matrices() -> u64 {
    let size = black_box(64);
    let (a, b) = (floats(size * size, 1), floats(size * size, 2));
    repeat(1000, || {
        let mut product = vec![0.0; size * size];
        for (row, factors) in product.chunks_mut(size).zip(a.chunks(size)) {
            for (factor, terms) in factors.iter().zip(b.chunks(size)) {
                row.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
            }
        }
        product[77] as u64
    })
}

fn adapters() -> u64 {
    let values = randoms(3000, 1000, 1);
    repeat(8000, || {
        let odd = values.iter().rev().enumerate().filter(|(_, &it)| it % 2 == 1).map(|(i, &it)| i as u64 ^ u64::from(it));
        odd.chain((1..=1000).step_by(3)).sum::<u64>() + values.iter().position(|&it| it == 1001).unwrap_or(1) as u64
    })
}

fn text() -> u64 {
    let words: String = randoms(2000, 100000, 1).iter().map(|number| format!("Word{number} ")).collect();
    repeat(800, || {
        let numbers = words.split_whitespace().filter_map(|word| word[4..].parse::<u64>().ok());
        numbers.sum::<u64>() + words.chars().filter(char::is_ascii_uppercase).count() as u64 + words.to_ascii_lowercase().len() as u64
    })
}

fn sorting() -> u64 {
    let values = randoms(20000, 1 << 32, 1);
    repeat(100, || {
        let (mut a, mut b) = (values.clone(), values.clone());
        a.sort_unstable();
        b.sort_by_key(|value| value % 1000);
        u64::from(a[99] ^ b[99])
    })
}

fn heap() -> u64 {
    let values = randoms(20000, 1 << 32, 1);
    repeat(80, || {
        let mut heap = BinaryHeap::new();
        values.iter().for_each(|&value| heap.push(value));
        std::iter::from_fn(|| heap.pop()).fold(0, |sum: u64, value| sum.wrapping_mul(3) ^ u64::from(value))
    })
}

fn hash_map() -> u64 {
    let keys = randoms(20000, 2000, 1);
    repeat(200, || {
        let mut counts = HashMap::new();
        keys.iter().for_each(|key| *counts.entry(key).or_insert(0) += 1);
        counts.len() as u64 + counts[&5]
    })
}

fn ordered_map() -> u64 {
    let keys = randoms(20000, 2000, 1);
    repeat(60, || {
        let mut counts = BTreeMap::new();
        keys.iter().for_each(|&key| *counts.entry(key).or_insert(0) += 1);
        counts.range(100..200).map(|(_, count)| count).sum()
    })
}

fn queue() -> u64 {
    repeat(2000, || {
        let mut waiting = VecDeque::new();
        let taken = (0..10000).filter_map(|i| {
            waiting.push_back(i);
            (i % 3 != 0).then(|| waiting.pop_front())?
        });
        taken.sum()
    })
}

macro_rules! kernels {
    ($($name:ident)*) => { [$((stringify!($name), $name as fn() -> u64)),*] };
}

fn main() {
    let wanted = std::env::args().nth(1);
    for (name, run) in kernels!(
        sums indexed saturation windows chunks small_arrays binary_search running_maximum bitwise_crc rotations matching
        matrices adapters text sorting heap hash_map ordered_map queue
    ) {
        match &wanted {
            None => println!("{name}"),
            Some(wanted) if wanted == name => println!("{}", run()),
            Some(_) => {}
        }
    }
}
