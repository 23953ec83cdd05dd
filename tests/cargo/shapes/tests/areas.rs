#[test]
fn a_square() {
    assert_eq!(shapes::area(&[5, 5]), 25);
}

#[test]
#[should_panic(expected = "index out of bounds")]
fn a_line() {
    shapes::area(&[5]);
}
