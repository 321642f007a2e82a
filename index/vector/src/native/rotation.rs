//! A fixed randomized Hadamard transform, which stands in for RaBitQ's random rotation.
//!
//! It spreads any vector evenly over its components, which are then close to normally distributed,
//! whatever the data. So one step size suits every vector, and the error of a code is known without
//! measuring it. Saved codes depend on its exact signs.

use std::array;

use super::node::hash32;

/// Flips signs at random and applies a Hadamard transform, twice: after one, a vector with a few
/// large components has only a few distinct values, whose rounding errors add up. The transform
/// needs a power of two, so other lengths get two that overlap each time.
pub(super) struct Rotation {
    /// For each transform, its first component and each one's sign times the normalising factor.
    rounds: Vec<(usize, Box<[f32]>)>,
}

impl Rotation {
    /// The rotation for vectors of `length` components, a multiple of 64.
    pub(super) fn new(length: usize) -> Self {
        let span = 1 << length.ilog2();
        let size = (span as f32).sqrt().recip();
        let firsts = if span < length { vec![0, length - span] } else { vec![0] };
        let round = |(number, first): (usize, usize)| {
            let sign = |i| hash32((number * span + i) as u32 + 1) & 1 == 0;
            (first, (0..span).map(|i| if sign(i) { size } else { -size }).collect())
        };
        Self { rounds: firsts.repeat(2).into_iter().enumerate().map(round).collect() }
    }

    pub(super) fn memory_bytes(&self) -> usize {
        self.rounds.iter().map(|(_, signs)| size_of_val(&**signs)).sum()
    }

    #[inline(always)]
    pub(super) fn apply(&self, vector: &mut [f32]) {
        for (first, signs) in &self.rounds {
            let eights = vector[*first..][..signs.len()].as_chunks_mut::<8>().0;
            for (eight, signs) in eights.iter_mut().zip(signs.as_chunks::<8>().0) {
                let signed = array::from_fn(|i| eight[i] * signs[i]);
                *eight = butterflies::<4>(butterflies::<2>(butterflies::<1>(signed)));
            }
            let mut half = 1;
            while half < eights.len() {
                for block in eights.chunks_exact_mut(2 * half) {
                    let (low, high) = block.split_at_mut(half);
                    for (low, high) in low.iter_mut().zip(high) {
                        let (a, b) = (*low, *high);
                        *low = array::from_fn(|i| a[i] + b[i]);
                        *high = array::from_fn(|i| a[i] - b[i]);
                    }
                }
                half *= 2;
            }
        }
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
        for length in [64, 384, 896] {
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
                for (j, other) in axes.iter().enumerate() {
                    assert!((floats::dot(axis, other) - f64::from(i == j)).abs() < 1e-5);
                }
            }
        }
    }
}
