//! Hash tables (whose groups are SSE2 vectors), trees, sorting, formatting, trait objects and wide integers.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    fmt::Debug,
    hint::black_box,
};

trait Shape: Debug {
    fn area(&self) -> f64;
}

#[derive(Debug)]
struct Circle(f64);

#[derive(Debug)]
struct Rectangle {
    width: f32,
    height: f32,
}

impl Shape for Circle {
    fn area(&self) -> f64 {
        std::f64::consts::PI * self.0.powi(2)
    }
}

impl Shape for Rectangle {
    fn area(&self) -> f64 {
        (self.width * self.height).into()
    }
}

fn main() {
    let mut totals = HashMap::new();
    for number in 0..2000u64 {
        *totals.entry(number * number % 97).or_insert(0u128) += u128::from(number) << 70;
    }
    totals.retain(|key, _| key % 3 != 0);
    let ordered: BTreeMap<_, _> = totals.into_iter().collect();
    println!("{} {:?}", ordered.len(), ordered.iter().take(3).collect::<Vec<_>>());

    let mut numbers: Vec<i32> = (0..300).map(|index| index * 7919 % 101 - 50).collect();
    numbers.sort_by(|a, b| a.abs().cmp(&b.abs()).then(b.cmp(a)));
    numbers.dedup();
    let mut queue: VecDeque<_> = numbers.iter().map(|number| format!("{number:+04}")).collect();
    queue.rotate_left(5);
    println!("{:?}", queue.iter().step_by(20).collect::<Vec<_>>());

    let shapes: [Box<dyn Shape>; 2] = [Box::new(Circle(9.5)), Box::new(Rectangle { width: 1.5, height: -4.0 })];
    for shape in &shapes {
        let area = shape.area();
        println!("{shape:?} {area:.3} {} {} {}", area as u8, area as i8, (area * 1e300) as i128);
    }

    let wide = black_box(u128::MAX / 7);
    println!("{:?} {:?} {} {}", wide.checked_mul(7), wide.checked_mul(8), wide.rotate_left(9), wide.ilog10());
    println!("{} {}", black_box(-5i128).saturating_mul(wide as i128), black_box("a haystack, with a needle").contains("need"));
}
