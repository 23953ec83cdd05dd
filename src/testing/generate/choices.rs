//! The decisions that one gene stands for, and the constants that they pick from.

use crate::ir::{Mode, text::parse_literal};

#[rustfmt::skip]
const FLOATS: [&str; 18] = [
    "0.0", "-0.0", "1.0", "-1.0", "2.0", "0.5", "-0.25", "3.0", "0.1", "-7.5", "255.0", "65504.0", "2147483648.0",
    "1.8446744073709552e19", "1e-40", "inf", "-inf", "nan",
];

/// The values at which arithmetic on a scalar mode tends to go wrong.
pub fn boundary_values(mode: Mode) -> Vec<u128> {
    if mode.is_float() {
        return FLOATS.iter().filter_map(|text| parse_literal(mode, text)).collect();
    }
    let (top, half, width) = (mode.mask(), mode.mask() >> (mode.bits() / 2), u128::from(mode.bits()));
    let values =
        [0, 1, 2, 3, 7, width - 1, width, half, half + 1, top / 3, top / 2, top / 2 + 1, top / 2 + 2, top - 1, top];
    values.map(|bits| bits & top).to_vec()
}

/// A stream of decisions, by Steele, Lea and Flood's SplitMix64.
pub struct Choices(u64);

impl Choices {
    pub fn new(gene: u64) -> Choices {
        Choices(gene)
    }

    pub fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.word() % limit as u64) as usize
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// One of the items, unless there is none.
    pub fn pick_any<T: Copy>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let items = Vec::from_iter(items);
        (!items.is_empty()).then(|| self.pick(&items))
    }

    /// One of the items, each as often as its weight says.
    pub fn weighted<T: Copy>(&mut self, items: &[(usize, T)]) -> T {
        let position = self.below(items.iter().map(|item| item.0).sum());
        let mut each_in_turn = items.iter().flat_map(|&(weight, item)| std::iter::repeat_n(item, weight));
        each_in_turn.nth(position).expect("the position is below the sum of the weights")
    }

    /// The bits of a constant.
    pub fn constant(&mut self, mode: Mode) -> u128 {
        if mode.is_vector() {
            let (lane, first, is_uniform) = (mode.lane(), self.constant(mode.lane()), self.one_in(2));
            return (0..128 / lane.bits())
                .fold(0, |bits, _| bits << lane.bits() | if is_uniform { first } else { self.constant(lane) });
        }
        let power = 1u128 << self.below(mode.bits() as usize);
        let bits = match self.below(12) {
            _ if mode.is_float() => self.pick(&boundary_values(mode)),
            0..3 => self.pick(&[0, 1, u128::MAX]),
            3..5 => self.pick(&boundary_values(mode)),
            5 | 6 => (self.below(24) as u128).wrapping_sub(6),
            7 | 8 => power,
            9 => power - 1,
            10 => self.pick(&[power.wrapping_neg(), power + 1, 10, 100, 255, 1000]),
            _ => u128::from(self.word()) << 64 | u128::from(self.word()),
        };
        bits & mode.mask()
    }
}
