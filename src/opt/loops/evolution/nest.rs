//! Addresses in a nest of loops, where strides need not be constants. The number of each loop's trip is an atom, and
//! so are products of atoms, of which at most one counts trips.

use super::{Atom, Evolution, Evolutions, Linear};
use crate::{
    analysis::loops::LoopIndex,
    ir::{GraphView, NodeId},
    opt::loops::shape::Shape,
};

impl<'a> Evolutions<'a> {
    /// Evolutions whose steps are 0, since their starts count the trips of a loop and of some within it.
    pub fn of_nest(outer: Shape<'a>, inner: impl Iterator<Item = Shape<'a>>) -> Self {
        Evolutions { nest: inner.chain([outer]).collect(), ..Evolutions::new(outer) }
    }

    /// The loop of the nest that a phi heads.
    pub(super) fn nested_loop(&self, graph: &GraphView, phi: NodeId) -> Option<Shape<'a>> {
        self.nest.iter().copied().find(|shape| shape.header == graph.block(phi))
    }

    /// An atom as a loop's trip, times another atom if it is a product.
    fn as_trips(&self, atom: Atom) -> Option<(LoopIndex, Option<Atom>)> {
        match atom {
            Atom::Trip(index) => Some((index, None)),
            Atom::Product(product) => match self.products[product] {
                [Atom::Trip(index), factor] => Some((index, Some(factor))),
                _ => None,
            },
            _ => None,
        }
    }

    /// Whether a sum changes within the nest.
    pub fn counts_trips(&self, sum: &Linear) -> bool {
        sum.terms.iter().any(|&(atom, _)| self.as_trips(atom).is_some())
    }

    /// A sum without the trips of a loop, and what it grows by on each of them.
    pub fn split(&self, sum: &Linear, index: LoopIndex) -> (Linear, Linear) {
        let (mut rest, mut step) = (Linear::number(sum.constant), Linear::default());
        for &(atom, multiple) in &sum.terms {
            match self.as_trips(atom).filter(|&(own, _)| own == index) {
                Some((_, factor)) => step = step.plus(&factor.map_or(Linear::number(1), Linear::atom), multiple),
                None => rest.terms.push((atom, multiple)),
            }
        }
        (rest, step)
    }

    /// Multiplies two sums out, unless both count trips.
    pub(super) fn product(&mut self, left: &Linear, right: &Linear) -> Option<Evolution> {
        let mut sum = Linear::default().plus(left, right.constant).plus(&right.without_constant(), left.constant);
        for &(a, times_a) in &left.terms {
            for &(b, times_b) in &right.terms {
                sum = sum.plus(&Linear::atom(self.product_of_atoms(a, b)?), times_a.wrapping_mul(times_b));
            }
        }
        Some(Evolution::fixed(sum))
    }

    /// A trip is always the first factor.
    fn product_of_atoms(&mut self, a: Atom, b: Atom) -> Option<Atom> {
        let factors = match (self.as_trips(a), self.as_trips(b)) {
            (Some(_), Some(_)) => return None,
            (None, Some(_)) => return self.product_of_atoms(b, a),
            (Some((index, Some(factor))), None) => [Atom::Trip(index), self.product_of_atoms(factor, b)?],
            _ => [a, b],
        };
        let known = self.products.iter().position(|&it| it == factors || it == [factors[1], factors[0]]);
        Some(Atom::Product(known.unwrap_or_else(|| {
            self.products.push(factors);
            self.products.len() - 1
        })))
    }
}
