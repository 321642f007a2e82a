//! The choice of back end.

use std::fmt;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;

use pilotfish_model::IndexOptions;

use crate::exact::ExactQuery;
use crate::format::{Storage, VectorFormat};
use crate::growing::Growing;
use crate::native::Native;
#[cfg(feature = "usearch")]
use crate::usearch::Usearch;
use crate::{IndexError, Kernels, LoadError, VectorIndex};

/// Which implementation holds an index's vectors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Backend {
    /// Pilotfish's own HNSW.
    #[default]
    Native,
    /// Pilotfish's own HNSW with only its graph and codes in memory, and the vectors in files in
    /// this folder.
    NativeOnDisk(&'static Path),
    /// The same in about two thirds of the memory: with one-bit codes, and five eighths of the links.
    LeanOnDisk(&'static Path),
    /// The USearch library. Without the `usearch` feature, no such index can be made or loaded.
    Usearch,
}

impl Backend {
    /// Makes an empty index.
    pub fn create(self, options: &IndexOptions) -> Result<Box<dyn VectorIndex>, IndexError> {
        Ok(Box::new(self.empty(options)?))
    }

    /// Reads what [`VectorIndex::save`] wrote, and not a byte more. `input` should be buffered.
    ///
    /// No bytes can make it or the index panic, but only a checksum around them can tell that a
    /// vector was changed into another.
    pub fn load(
        self,
        options: &IndexOptions,
        input: &mut dyn Read,
    ) -> Result<Box<dyn VectorIndex>, LoadError> {
        Ok(Box::new(self.empty(options)?.load(input)?))
    }

    /// The distance from `query` that a search would report for `vector`, if an index with these
    /// options stored it: by its similarity function, and after its quantization.
    ///
    /// A USearch graph rounds vectors in its own way, with a scale taken from its first rows, and
    /// a `b1` graph about their centre. Their searches agree with this only to within the quantization's error.
    pub fn distance(
        self,
        options: &IndexOptions,
        query: &[f32],
        vector: &[f32],
    ) -> Result<f32, IndexError> {
        check(options)?;
        let format = self.format(options, Kernels::chosen()?);
        format.check(query)?;
        format.check(vector)?;
        let exact = ExactQuery::new(&format, query);
        Ok(exact.distance(&format, exact.score(&format, &format.encode(vector))))
    }

    /// The memory that each row of a large index takes.
    pub fn bytes_per_row(self, options: &IndexOptions) -> usize {
        match self {
            Self::Native | Self::NativeOnDisk(_) | Self::LeanOnDisk(_) => {
                let format = self.format(options, Kernels::PORTABLE);
                Native::bytes_per_row(&self.applied(options), &format)
            }
            #[cfg(feature = "usearch")]
            Self::Usearch => Usearch::bytes_per_row(options),
            #[cfg(not(feature = "usearch"))]
            Self::Usearch => 0,
        }
    }

    fn empty(self, options: &IndexOptions) -> Result<Growing, IndexError> {
        check(options)?;
        if self == Self::Usearch && !cfg!(feature = "usearch") {
            return Err(IndexError::UsearchLeftOut);
        }
        Ok(Growing::new(self, &self.applied(options), self.format(options, Kernels::chosen()?)))
    }

    /// The options that a graph is built with.
    fn applied(self, options: &IndexOptions) -> IndexOptions {
        let connections = match self {
            Self::LeanOnDisk(_) => (5 * options.connections).div_ceil(8),
            _ => options.connections,
        };
        IndexOptions { connections, ..*options }
    }

    pub(crate) fn format(self, options: &IndexOptions, kernels: Kernels) -> VectorFormat {
        let mut format = VectorFormat::new(options, kernels);
        match self {
            Self::Usearch => return format.with_signs(),
            Self::NativeOnDisk(folder) | Self::LeanOnDisk(folder) if !format.keeps_only_codes() => {
                let is_lean = matches!(self, Self::LeanOnDisk(_));
                format.storage = Storage::Disk { folder, is_lean };
            }
            _ => {}
        }
        format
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

/// A name that is no [`Backend`]'s.
#[derive(Debug, thiserror::Error)]
#[error("there is no engine {0:?}; choose native or usearch")]
pub struct UnknownBackend(String);

impl FromStr for Backend {
    type Err = UnknownBackend;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name.to_ascii_lowercase().as_str() {
            "native" => Ok(Self::Native),
            "usearch" => Ok(Self::Usearch),
            _ => Err(UnknownBackend(name.to_owned())),
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Native | Self::NativeOnDisk(_) | Self::LeanOnDisk(_) => "native",
            Self::Usearch => "usearch",
        })
    }
}
