//! A vector as the table holds it, and why an index may have to leave one out.

use std::num::NonZeroU32;
use std::sync::Arc;

use crate::{IndexOptions, Similarity};

/// A vector from the table, shared by all the indexes that take it.
///
/// Whatever takes a pass over the components is worked out when it is made. That is on the threads
/// that decode, and so off the one that merges.
#[derive(Clone, Debug)]
pub struct Embedding {
    components: Arc<[f32]>,
    digest: NonZeroU32,
    first_not_finite: Option<u32>,
    is_zero: bool,
}

/// Why a row's vector is left out of an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    /// A NaN or an infinity has no distance from anything.
    #[error("component {position} is not a finite number")]
    NotFinite {
        /// The first component that is not finite, from 0.
        position: u32,
    },
    /// The cosine of a zero vector is undefined.
    #[error("it is all zeros, which has no cosine similarity")]
    Zero,
    /// CQL lets an empty blob stand for a vector.
    #[error("it has {found} components instead of the column's")]
    WrongLength {
        /// How many components the vector has.
        found: u32,
    },
}

impl Embedding {
    /// Takes any components, even those that no index can hold.
    pub fn new(components: impl Into<Arc<[f32]>>) -> Self {
        let components: Arc<[f32]> = components.into();
        Self {
            digest: digest(components.iter().map(|component| component.to_bits())),
            first_not_finite: first_not_finite(&components).map(|position| position as u32),
            is_zero: components.iter().all(|&component| component == 0.0),
            components,
        }
    }

    /// The vector's components.
    pub fn components(&self) -> &Arc<[f32]> {
        &self.components
    }

    /// A hash that tells apart two vectors that were written to one row at one timestamp.
    pub fn digest(&self) -> NonZeroU32 {
        self.digest
    }

    /// Why an index with these options cannot hold the vector, if it cannot.
    pub fn rejection(&self, options: &IndexOptions) -> Option<Rejection> {
        if self.components.len() != options.dimensions {
            return Some(Rejection::WrongLength { found: self.components.len() as u32 });
        }
        let has_no_angle = options.similarity == Similarity::Cosine && self.is_zero;
        let not_finite = self.first_not_finite.map(|position| Rejection::NotFinite { position });
        not_finite.or(has_no_angle.then_some(Rejection::Zero))
    }
}

impl PartialEq for Embedding {
    fn eq(&self, other: &Self) -> bool {
        self.components == other.components
    }
}

/// Snapshots hold digests, so this is written out: a library's hash may change.
pub(crate) fn digest(words: impl Iterator<Item = u32>) -> NonZeroU32 {
    let mixed = words.fold(0_u64, |state, word| {
        (state.rotate_left(29) ^ u64::from(word)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    });
    NonZeroU32::new((mixed >> 32) as u32).unwrap_or(NonZeroU32::MIN)
}

/// The position of the first component that is NaN or infinite.
pub fn first_not_finite(vector: &[f32]) -> Option<usize> {
    // Without an early exit the compiler vectorises the usual case.
    let all_finite = vector.iter().fold(true, |all, component| all & component.is_finite());
    if all_finite { None } else { vector.iter().position(|component| !component.is_finite()) }
}
