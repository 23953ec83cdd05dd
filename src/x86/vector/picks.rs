//! What a shuffle wants in each byte of its result, and the shapes that this may have.

use smallvec::SmallVec;

/// What one byte, or one wider element, of the result is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pick {
    Any,
    Zero,
    /// The element with this number, counting on from the first operand into the second.
    From(u8),
}

/// The picks for all elements of a result. Each operand has as many elements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Picks(pub SmallVec<[Pick; 64]>);

impl FromIterator<Pick> for Picks {
    fn from_iter<I: IntoIterator<Item = Pick>>(picks: I) -> Picks {
        Picks(picks.into_iter().collect())
    }
}

/// The one pick that all of these agree with.
fn agreed(mut picks: impl Iterator<Item = Option<Pick>>) -> Option<Pick> {
    picks.try_fold(Pick::Any, |known, pick| match (known, pick?) {
        (Pick::Any, only) | (only, Pick::Any) => Some(only),
        (known, pick) => (known == pick).then_some(known),
    })
}

impl Picks {
    pub fn of(count: u32, source: impl Fn(u32) -> u32) -> Picks {
        (0..count).map(|position| Pick::From(source(position) as u8)).collect()
    }

    pub fn len(&self) -> u32 {
        self.0.len() as u32
    }

    /// The position and source of each element that comes from an operand.
    pub fn sources(&self) -> impl Iterator<Item = (u32, u32)> + Clone {
        (0..)
            .zip(&self.0)
            .filter_map(|(at, &pick)| if let Pick::From(source) = pick { Some((at, source.into())) } else { None })
    }

    /// The source of one element, or 0 if it has none.
    pub fn source(&self, position: u32) -> u32 {
        if let Pick::From(source) = self.0[position as usize] { source.into() } else { 0 }
    }

    pub fn uses(&self, operand: u32) -> bool {
        self.sources().any(|(_, source)| source / self.len() == operand)
    }

    pub fn has_zeros(&self) -> bool {
        self.0.contains(&Pick::Zero)
    }

    /// With other picks for the elements that come from operands, given their positions and sources.
    pub fn map(&self, change: impl Fn(u32, u32) -> Pick) -> Picks {
        let changed = |(at, &pick)| if let Pick::From(source) = pick { change(at, source.into()) } else { pick };
        (0..).zip(&self.0).map(changed).collect()
    }

    /// The same result from the operands in the other order.
    pub fn swapped(&self) -> Picks {
        self.map(|_, source| Pick::From(((source + self.len()) % (2 * self.len())) as u8))
    }

    /// With something else where there are zeros.
    pub fn zeros_as(&self, pick: impl Fn(u32) -> Pick) -> Picks {
        (0..).zip(&self.0).map(|(at, &own)| if own == Pick::Zero { pick(at) } else { own }).collect()
    }

    /// Whether a result with these elements will do.
    pub fn allows(&self, element: impl Fn(u32) -> Pick) -> bool {
        (0..).zip(&self.0).all(|(at, &pick)| pick == Pick::Any || pick == element(at))
    }

    /// Whether a result with elements from these sources will do.
    pub fn is(&self, source: impl Fn(u32) -> u32) -> bool {
        self.allows(|at| Pick::From(source(at) as u8))
    }

    /// The same in elements that are this many times as large.
    pub fn widened(&self, factor: u32) -> Option<Picks> {
        let element = |parts: &[Pick]| {
            agreed((0..).zip(parts).map(|(within, &pick)| match pick {
                Pick::From(source) => (source % factor as u8 == within).then_some(Pick::From(source / factor as u8)),
                _ => Some(pick),
            }))
        };
        self.0.chunks(factor as usize).map(element).collect()
    }

    /// Whether every byte comes from the same 128 bits of an operand as it goes to.
    pub fn stays_in_blocks(&self) -> bool {
        self.sources().all(|(at, source)| source % self.len() / 16 == at / 16)
    }

    /// The picks of bytes for 128 bits, if every such block is made alike from the same block of the operands.
    pub fn per_block(&self) -> Option<Picks> {
        self.stays_in_blocks().then_some(())?;
        let within = self.map(|_, source| Pick::From((source / self.len() * 16 + source % 16) as u8));
        (0..16).map(|at| agreed(within.0[at..].iter().step_by(16).map(|&pick| Some(pick)))).collect()
    }

    /// An immediate with two bits for each of four elements from this one on.
    pub fn selector(&self, first: u32) -> u8 {
        (first..first + 4).rfold(0, |high, at| high << 2 | (self.source(at) % 4) as u8)
    }

    /// A bit for each element that comes from the second operand.
    pub fn second_bits(&self) -> u64 {
        self.sources().filter(|&(_, source)| source >= self.len()).map(|(at, _)| 1 << at).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::{Pick::*, *};

    #[test]
    fn elements_widen_only_if_their_parts_stay_together() {
        let picks = Picks::from_iter([From(6), Any, Zero, Any, Any, Any, From(0), From(1)]);
        assert_eq!(picks.widened(2), Some(Picks::from_iter([From(3), Zero, Any, From(0)])));
        assert_eq!(picks.widened(4), None);
    }

    #[test]
    fn blocks_are_alike_whichever_operand_they_use() {
        let interleaved = Picks::of(32, |at| at % 2 * 32 + at / 16 * 16 + at % 16 / 2);
        assert_eq!(interleaved.per_block(), Some(Picks::of(16, |at| at % 2 * 16 + at / 2)));
        assert_eq!(Picks::of(32, |at| 31 - at).per_block(), None);
    }
}
