//! Panics that run destructors, are caught, and cross threads.

use std::{
    cell::Cell,
    hint::black_box,
    panic,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering},
    },
    thread,
};

struct Noisy(&'static str);

impl Drop for Noisy {
    fn drop(&mut self) {
        println!("dropped {} (panicking: {})", self.0, thread::panicking());
    }
}

thread_local!(static DEPTH: Cell<u32> = const { Cell::new(0) });

fn descend(cells: &[u32], index: usize) -> u32 {
    let _guard = (index % 2 == 0).then(|| Noisy("guard"));
    DEPTH.set(DEPTH.get() + 1);
    if index > 99 { 0 } else { cells[index] + descend(cells, index + 1) }
}

fn main() {
    panic::set_hook(Box::new(|_| {}));
    let caught = panic::catch_unwind(|| descend(black_box(&[1, 2, 3]), 0));
    println!("{:?} at depth {}", caught.unwrap_err().downcast_ref::<String>(), DEPTH.get());

    let (sum, log) = (AtomicU64::new(0), Mutex::new(0));
    thread::scope(|scope| {
        for worker in 1..=3 {
            let (sum, log) = (&sum, &log);
            scope.spawn(move || {
                for step in 0..1000 {
                    sum.fetch_max(worker * step, Ordering::Relaxed);
                    *log.lock().unwrap() += worker + u64::from(DEPTH.get());
                }
            });
        }
    });
    println!("{sum:?} {}", log.into_inner().unwrap());

    let failed = thread::spawn(|| {
        let _held = Noisy("in a thread");
        panic::panic_any(42i32)
    });
    println!("{:?}", failed.join().map(|()| ()).unwrap_err().downcast_ref::<i32>());
}
