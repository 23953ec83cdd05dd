#[unsafe(no_mangle)]
pub extern "C" fn square(side: u64) -> u64 {
    shapes::area(&vec![side; 2])
}
