//! Arithmetic on plain vectors that neither overflows nor underflows, whatever their magnitude.

/// The greatest magnitude among the components.
#[inline(always)]
pub(crate) fn max_abs(vector: &[f32]) -> f32 {
    // Magnitudes order as their bits do, and integers vectorise where `f32::max` does not.
    f32::from_bits(vector.iter().fold(0, |max_abs, value| max_abs.max(value.abs().to_bits())))
}

/// The sum of `term` over pairs of components, in double precision.
#[inline(always)]
pub(crate) fn sum_pairs(left: &[f32], right: &[f32], term: impl Fn(f64, f64) -> f64) -> f64 {
    let ((left, left_tail), (right, right_tail)) =
        (left.as_chunks::<16>(), right.as_chunks::<16>());
    let mut sums = [0.0; 16];
    for (left, right) in left.iter().zip(right) {
        for i in 0..16 {
            sums[i] += term(left[i].into(), right[i].into());
        }
    }
    let tail = left_tail.iter().zip(right_tail).map(|(a, b)| term((*a).into(), (*b).into()));
    sums.into_iter().chain(tail).sum()
}

#[inline(always)]
pub(crate) fn dot(left: &[f32], right: &[f32]) -> f64 {
    sum_pairs(left, right, |a, b| a * b)
}

#[inline(always)]
pub(crate) fn squared_distance(left: &[f32], right: &[f32]) -> f64 {
    sum_pairs(left, right, |a, b| (a - b) * (a - b))
}

#[inline(always)]
pub(crate) fn scale(vector: &mut [f32], factor: f64) {
    for value in vector {
        *value = (f64::from(*value) * factor) as f32;
    }
}

/// Scales a vector to length 1, unless it is zero, and returns the length it had.
#[inline(always)]
pub(crate) fn normalise(vector: &mut [f32]) -> f64 {
    let length = dot(vector, vector).sqrt();
    if length > 0.0 {
        scale(vector, length.recip());
    }
    length
}

/// The nearest integer to a number below 2^22 in size. Unlike a cast, this vectorises.
#[inline(always)]
pub(crate) fn round_to_int(value: f32) -> i32 {
    // Around this number, floats are one apart.
    const WHOLE: f32 = (3 << 22) as f32;
    (value + WHOLE).to_bits().wrapping_sub(WHOLE.to_bits()).cast_signed()
}

/// The greatest power of two that is at most `value`, within the range of normal numbers.
pub(crate) fn power_of_two_below(value: f32) -> f32 {
    f32::from_bits(value.to_bits() & 0x7f80_0000).max(f32::MIN_POSITIVE)
}

/// The nearest finite `f32`. Not-a-number becomes the greatest, so that it sorts last.
pub(crate) fn finite(value: f64) -> f32 {
    if value.is_nan() { f32::MAX } else { (value as f32).clamp(f32::MIN, f32::MAX) }
}

/// Whether two vectors differ nowhere by more than `tolerance` times their largest magnitude.
pub(crate) fn approx_equal(left: &[f32], right: &[f32], tolerance: f32) -> bool {
    let max_error = tolerance * max_abs(left);
    left.len() == right.len() && left.iter().zip(right).all(|(a, b)| (a - b).abs() <= max_error)
}
