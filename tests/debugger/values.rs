#[allow(dead_code)]
enum Shape {
    Dot,
    Circle(u32),
    Rectangle { width: i16, height: i16 },
}

fn look(numbers: Vec<u8>, shape: Shape, name: &str) -> usize {
    let found: Option<&u8> = numbers.first();
    let missing: Option<char> = None;
    let pair = (1.5f64, -2i64);
    std::hint::black_box((&shape, found, missing, pair)); // stop
    name.len()
}

fn main() {
    look(vec![1, 2, 3], Shape::Rectangle { width: -4, height: 5 }, "name");
}
