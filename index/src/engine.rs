//! The choice of back end.

use std::fmt;
use std::str::FromStr;

use pilotfish_model::IndexOptions;

use crate::growing::Growing;
use crate::{IndexError, Kernels, VectorIndex};

/// Which implementation holds an index's vectors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Engine {
    /// Pilotfish's own.
    #[default]
    Native,
    /// The USearch library.
    Usearch,
}

impl Engine {
    /// Makes an empty index.
    pub fn create(self, options: &IndexOptions) -> Result<Box<dyn VectorIndex>, IndexError> {
        check(options)?;
        Ok(Box::new(Growing::new(self, options, Kernels::chosen()?)))
    }
}

fn check(options: &IndexOptions) -> Result<(), IndexError> {
    let ranges = [
        ("dimensions", options.dimensions, 16_000),
        ("maximum_node_connections", options.connections, 512),
        ("construction_beam_width", options.build_beam, 4096),
        ("search_beam_width", options.search_beam, 4096),
    ];
    match ranges.into_iter().find(|(_, found, most)| !(1..=*most).contains(found)) {
        Some((name, found, most)) => Err(IndexError::OptionOutOfRange { name, found, most }),
        None => Ok(()),
    }
}

/// A name that is no [`Engine`]'s.
#[derive(Debug, thiserror::Error)]
#[error("there is no engine {0:?}; choose native or usearch")]
pub struct UnknownEngine(String);

impl FromStr for Engine {
    type Err = UnknownEngine;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name.to_ascii_lowercase().as_str() {
            "native" => Ok(Self::Native),
            "usearch" => Ok(Self::Usearch),
            _ => Err(UnknownEngine(name.to_owned())),
        }
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Native => "native",
            Self::Usearch => "usearch",
        })
    }
}
