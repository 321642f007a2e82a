//! A query's vector, in a buffer that its thread reuses.

use std::cell::Cell;
use std::fmt;
use std::ops::Deref;

use serde::de::{Error, SeqAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer};

use crate::limits;

/// A query's components. Its buffer is left to the next request on the thread that drops it.
#[derive(Clone, Debug, Default)]
pub(super) struct Vector(pub(super) Vec<f32>);

thread_local!(static SPARE: Cell<Vec<f32>> = const { Cell::new(Vec::new()) });

impl Vector {
    pub(super) fn reused() -> Self {
        Self(SPARE.take())
    }
}

impl Drop for Vector {
    fn drop(&mut self) {
        if self.0.capacity() > 0 {
            self.0.clear();
            _ = SPARE.try_with(|spare| spare.set(std::mem::take(&mut self.0)));
        }
    }
}

impl Deref for Vector {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.0
    }
}

impl<'a> Deserialize<'a> for Vector {
    fn deserialize<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_seq(Self::reused())
    }
}

impl<'a> Visitor<'a> for Vector {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the vector to be an array of 1 to {} numbers", limits::DIMENSIONS)
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut components: A) -> Result<Self, A::Error> {
        while let Some(component) = components.next_element::<Option<f32>>()? {
            if self.len() == limits::DIMENSIONS {
                return Err(Error::invalid_value(Unexpected::Other("a longer array"), &self));
            }
            // Many JSON libraries write a null for a NaN.
            let position = self.len();
            self.0.push(component.ok_or_else(|| {
                Error::custom(format!("component {position} of the vector is not a finite number"))
            })?);
        }
        if self.is_empty() { Err(Error::invalid_length(0, &self)) } else { Ok(self) }
    }
}
