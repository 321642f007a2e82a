//! Vectors that cannot be indexed, and the digest by which the others are remembered.

use std::num::NonZeroU32;

use pilotfish_model::{IndexOptions, Similarity};

/// Why a row's vector is left out of the index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    /// A NaN or an infinity has no distance from anything.
    #[error("component {position} is not a finite number")]
    NotFinite {
        /// The first such component, from 0.
        position: u32,
    },
    /// The cosine of a zero vector is undefined.
    #[error("it is all zeros, which has no cosine similarity")]
    Zero,
    /// CQL lets an empty blob stand for a vector.
    #[error("it has {found} components instead of the column's")]
    WrongLength {
        /// How many it has.
        found: u32,
    },
}

impl Rejection {
    /// Why an index with these options cannot hold the vector, if it cannot.
    pub fn of(vector: &[f32], options: &IndexOptions) -> Option<Self> {
        if vector.len() != options.dimensions {
            return Some(Self::WrongLength { found: vector.len() as u32 });
        }
        if let Some(position) = vector.iter().position(|component| !component.is_finite()) {
            return Some(Self::NotFinite { position: position as u32 });
        }
        let zero = options.similarity == Similarity::Cosine && vector.iter().all(|&x| x == 0.0);
        zero.then_some(Self::Zero)
    }
}

/// Stands for a vector. It only has to tell apart two vectors written to one row at one timestamp.
pub(crate) type Digest = NonZeroU32;

/// Snapshots hold digests, so this is written out: a library's hash may change between releases.
pub(crate) fn digest(vector: &[f32]) -> Digest {
    let mixed = vector.iter().fold(0_u64, |state, component| {
        (state.rotate_left(29) ^ u64::from(component.to_bits())).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    });
    Digest::new((mixed >> 32) as u32).unwrap_or(Digest::MIN)
}
