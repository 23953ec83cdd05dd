use std::{env, panic, thread};

fn main() {
    let sides: Vec<u64> = env::args().skip(1).map(|side| side.parse().unwrap()).collect();
    let area = panic::catch_unwind(|| shapes::area(&sides)).ok();
    let elsewhere = thread::spawn(|| shapes::MEASURED.get()).join().unwrap();
    println!("{area:?} {} {} {elsewhere}", shapes::perimeter(&sides), shapes::MEASURED.get());
    println!("{} {} {} {}", shapes::corners(3), shapes::five(), shapes::successor(twice::twice!(20)), cfg!(marked));
}
