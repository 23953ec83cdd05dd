//! How often a branch goes each way, as a profile says.

use firn_schema::Case;

use super::{Attr, Expectation, Graph, GraphView, NodeId};

/// A probability in millionths. It is never 0 or 1, since another input may take a path that the profile's did not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Chance(u32);

/// A Cond keeps its chance above its expectation, in the bits from here on.
const SHIFT: u32 = 8;

impl Chance {
    pub const MILLION: u32 = 1_000_000;
    /// A branch that goes one way more seldom than this is expected to go the other.
    const RARE: Chance = Chance(Chance::MILLION / 50);

    pub fn from_millionths(millionths: u32) -> Chance {
        Chance(millionths.clamp(1, Chance::MILLION - 1))
    }

    /// The share of `part` in `whole`, unless that is nothing.
    pub fn of(part: u64, whole: u64) -> Option<Chance> {
        let millionths = (u128::from(part.min(whole)) * u128::from(Chance::MILLION)).checked_div(whole.into())?;
        Some(Chance::from_millionths(millionths as u32))
    }

    /// What the cases of a Switch leave for its successor 0.
    pub fn of_default(cases: &[Case]) -> Chance {
        Chance::from_millionths(cases.iter().fold(Chance::MILLION, |rest, case| rest.saturating_sub(case.chance)))
    }

    pub fn millionths(self) -> u32 {
        self.0
    }

    pub fn fraction(self) -> f32 {
        self.0 as f32 / Chance::MILLION as f32
    }

    /// The chance of the other outcome.
    pub fn complement(self) -> Chance {
        Chance(Chance::MILLION - self.0)
    }

    /// The chance that this happens, or else `later` does.
    pub fn or(self, later: Chance) -> Chance {
        let neither = u64::from(self.complement().0) * u64::from(later.complement().0) / u64::from(Chance::MILLION);
        Chance::from_millionths(neither as u32).complement()
    }

    fn expectation(self) -> Expectation {
        match self {
            _ if self < Chance::RARE => Expectation::False,
            _ if self.complement() < Chance::RARE => Expectation::True,
            _ => Expectation::Unknown,
        }
    }
}

impl Attr {
    /// Of a Cond.
    #[inline]
    pub fn expectation(self) -> Expectation {
        Expectation::from_number(self.bits % (1 << SHIFT))
    }

    /// Of a Cond: how often its operand is true.
    #[inline]
    pub fn chance(self) -> Option<Chance> {
        (self.bits >> SHIFT != 0).then(|| Chance::from_millionths((self.bits >> SHIFT) as u32))
    }

    /// The attributes of a Cond with another chance.
    pub fn with_chance(self, chance: Option<Chance>) -> Attr {
        Attr { bits: self.expectation() as u64 | chance.map_or(0, |chance| u64::from(chance.0) << SHIFT), ..self }
    }
}

impl GraphView<'_> {
    /// How often an edge of a Cond is taken, if that is known.
    pub fn chance_of(&self, edge: NodeId) -> Option<Chance> {
        let chance = self.attr(self.producer(edge)).chance()?;
        Some(if self.proj_number(edge) == 1 { chance } else { chance.complement() })
    }
}

impl Graph<'_> {
    /// Says how often an edge of a Cond is taken, if that is known. The Cond's expectation follows from it.
    pub fn set_chance_of(&mut self, edge: NodeId, chance: Option<Chance>) {
        let Some(chance) = chance else { return };
        let (cond, chance) =
            (self.producer(edge), if self.proj_number(edge) == 1 { chance } else { chance.complement() });
        let expected = Attr { bits: chance.expectation() as u64, ..self.attr(cond) };
        self.set_attr(cond, expected.with_chance(Some(chance)));
    }

    /// The same for an edge that takes the place of another.
    pub fn copy_chance(&mut self, from: NodeId, to: NodeId) {
        self.set_chance_of(to, self.chance_of(from));
    }
}
