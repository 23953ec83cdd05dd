use std::{arch, cell::Cell};

unsafe extern "C" {
    pub safe fn corners(dimensions: i32) -> i32;
    pub safe fn five() -> i32;
}

arch::global_asm!(".globl five", "five:", "mov eax, 5", "ret");

thread_local! {
    pub static MEASURED: Cell<u32> = const { Cell::new(0) };
}

/// ```
/// assert_eq!(shapes::area(&[3, 4]), 12);
/// assert!(shapes::is_built_by_firn());
/// ```
#[inline(never)]
pub fn area(sides: &[u64]) -> u64 {
    MEASURED.set(MEASURED.get() + 1);
    sides[0] * sides[1]
}

#[inline(never)]
pub fn perimeter(sides: &[u64]) -> u64 {
    2 * sides.iter().sum::<u64>()
}

pub fn successor(mut number: u64) -> u64 {
    // SAFETY: it touches one register.
    unsafe { arch::asm!("add {0}, {1}", inout(reg) number, const 1) };
    number
}

/// Whether some object in the running program names Firn.
pub fn is_built_by_firn() -> bool {
    let program = std::env::current_exe().unwrap();
    let comments = std::process::Command::new("readelf").args(["-p", ".comment"]).arg(program).output().unwrap();
    String::from_utf8_lossy(&comments.stdout).to_lowercase().contains("firn")
}
