//! A fixed randomized Hadamard transform, which stands in for RaBitQ's random rotation.
//!
//! It spreads any vector evenly over its components, which are then close to normally distributed,
//! whatever the data. So one step size suits every vector, and the error of a code is known without
//! measuring it. Saved codes depend on its exact signs.

use std::array;
use std::f32::consts::FRAC_1_SQRT_2;

use crate::node::hash32;

/// Flips signs at random and applies a Hadamard transform, twice: after one, a vector with a few
/// large components has only a few distinct values, whose rounding errors add up. The transform
/// needs a power of two, so each time there is one at either end. They may barely overlap, so in
/// between the two halves of the vector are mixed.
pub(super) struct Rotation {
    /// For each transform, its first component and each one's sign times the normalising factor.
    transforms: [(usize, Box<[f32]>); 4],
}

impl Rotation {
    /// The rotation for vectors of `length` components, a multiple of 8.
    pub(super) fn new(length: usize) -> Self {
        let span = 1 << length.ilog2();
        let size = (span as f32).sqrt().recip();
        let transform = |number: usize| {
            let sign = |i| hash32((number * span + i) as u32 + 1) & 1 == 0;
            let signs = (0..span).map(|i| if sign(i) { size } else { -size });
            (number % 2 * (length - span), signs.collect())
        };
        Self { transforms: array::from_fn(transform) }
    }

    pub(super) fn memory_bytes(&self) -> usize {
        self.transforms.iter().map(|(_, signs)| size_of_val(&**signs)).sum()
    }

    #[inline(always)]
    pub(super) fn apply(&self, vector: &mut [f32]) {
        for (number, (first, signs)) in self.transforms.iter().enumerate() {
            if number == 2 {
                mix_halves(vector);
            }
            hadamard(&mut vector[*first..][..signs.len()], signs);
        }
    }

    /// The inverse of [`apply`](Self::apply).
    pub(super) fn undo(&self, vector: &mut [f32]) {
        let ones = vec![1.0; vector.len()];
        for (number, (first, signs)) in self.transforms.iter().enumerate().rev() {
            let span = &mut vector[*first..][..signs.len()];
            hadamard(span, &ones);
            span.iter_mut().zip(signs).for_each(|(value, sign)| *value *= sign);
            if number == 2 {
                mix_halves(vector);
            }
        }
    }
}

/// Multiplies the values by the factors, and transforms them.
#[inline(always)]
fn hadamard(values: &mut [f32], factors: &[f32]) {
    let eights = values.as_chunks_mut::<8>().0;
    for (eight, factors) in eights.iter_mut().zip(factors.as_chunks::<8>().0) {
        let signed = array::from_fn(|i| eight[i] * factors[i]);
        *eight = butterflies::<4>(butterflies::<2>(butterflies::<1>(signed)));
    }
    let sum = |a: [f32; 8], b: [f32; 8]| array::from_fn(|i| a[i] + b[i]);
    let difference = |a: [f32; 8], b: [f32; 8]| array::from_fn(|i| a[i] - b[i]);
    // Two stages at a time, since loads and stores take longer than the sums.
    let mut quarter = 1;
    while 4 * quarter <= eights.len() {
        for block in eights.chunks_exact_mut(4 * quarter) {
            let (low, high) = block.split_at_mut(2 * quarter);
            let ((a, b), (c, d)) = (low.split_at_mut(quarter), high.split_at_mut(quarter));
            for ((a, b), (c, d)) in a.iter_mut().zip(b).zip(c.iter_mut().zip(d)) {
                let (low, high) =
                    ([sum(*a, *b), difference(*a, *b)], [sum(*c, *d), difference(*c, *d)]);
                (*a, *b) = (sum(low[0], high[0]), sum(low[1], high[1]));
                (*c, *d) = (difference(low[0], high[0]), difference(low[1], high[1]));
            }
        }
        quarter *= 4;
    }
    if quarter < eights.len() {
        let (low, high) = eights.split_at_mut(quarter);
        low.iter_mut().zip(high).for_each(|(a, b)| (*a, *b) = (sum(*a, *b), difference(*a, *b)));
    }
}

/// It is its own inverse.
#[inline(always)]
fn mix_halves(values: &mut [f32]) {
    let (low, high) = values.split_at_mut(values.len() / 2);
    for (low, high) in low.iter_mut().zip(high) {
        (*low, *high) = ((*low + *high) * FRAC_1_SQRT_2, (*low - *high) * FRAC_1_SQRT_2);
    }
}

/// One stage of the Hadamard transform within a vector register, written as a shuffle, a
/// multiplication and a sum.
#[inline(always)]
fn butterflies<const HALF: usize>(values: [f32; 8]) -> [f32; 8] {
    let signs: [f32; 8] = array::from_fn(|i| if i & HALF == 0 { 1.0 } else { -1.0 });
    array::from_fn(|i| values[i ^ HALF] + signs[i] * values[i])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::floats;

    #[test]
    fn axes_stay_at_right_angles_and_are_spread_out() {
        for length in [56, 112, 448, 480, 992] {
            let rotation = Rotation::new(length);
            let axes = [0, 1, length / 2, length - 1].map(|axis| {
                let mut vector = vec![0.0; length];
                vector[axis] = 1.0;
                rotation.apply(&mut vector);
                vector
            });
            for (i, axis) in axes.iter().enumerate() {
                // Most of an axis can stay within one transform's span.
                let span = 1 << length.ilog2();
                assert!(floats::max_abs(axis) * (span as f32).sqrt() < 4.0);
                let mut back = axis.clone();
                rotation.undo(&mut back);
                assert!((back[[0, 1, length / 2, length - 1][i]] - 1.0).abs() < 1e-5);
                for (j, other) in axes.iter().enumerate() {
                    assert!((floats::dot(axis, other) - f64::from(i == j)).abs() < 1e-5);
                }
            }
        }
    }
}
