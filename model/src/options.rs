//! The options of `CREATE INDEX` that shape the vector index.

use std::fmt;
use std::str::FromStr;

/// How the distance between two vectors is measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Similarity {
    /// `1 - cos`, from 0 to 2.
    #[default]
    Cosine,
    /// The squared L2 distance.
    Euclidean,
    /// `1 - dot`, unbounded.
    DotProduct,
}

/// The form in which vectors are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Quantization {
    /// As the table holds them.
    #[default]
    F32,
    /// IEEE half precision.
    F16,
    /// The upper half of each `f32`.
    Bf16,
    /// A byte a component.
    I8,
    /// About a bit a component. Distances are then on the scale of Hamming distances.
    B1,
}

/// Everything that the vector index needs to know of its definition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IndexOptions {
    /// Components in each vector, from 1 to 16,000.
    pub dimensions: usize,
    /// `similarity_function`.
    pub similarity: Similarity,
    /// `quantization`.
    pub quantization: Quantization,
    /// `maximum_node_connections`, HNSW's M: more gives better recall for more memory.
    pub connections: usize,
    /// `construction_beam_width`, HNSW's `ef_construction`: more gives a better graph, slower.
    pub build_beam: usize,
    /// `search_beam_width`, HNSW's `ef`: more gives better recall, slower.
    pub search_beam: usize,
}

impl IndexOptions {
    /// The options of an index created without any.
    pub fn new(dimensions: usize) -> Self {
        Self {
            dimensions,
            similarity: Similarity::default(),
            quantization: Quantization::default(),
            connections: 16,
            build_beam: 128,
            search_beam: 64,
        }
    }

    /// The name and the value of each option, as `CREATE INDEX` spells them.
    pub fn as_cql(&self) -> [(&'static str, String); 5] {
        [
            ("similarity_function", self.similarity.to_string()),
            ("quantization", self.quantization.to_string()),
            ("maximum_node_connections", self.connections.to_string()),
            ("construction_beam_width", self.build_beam.to_string()),
            ("search_beam_width", self.search_beam.to_string()),
        ]
    }

    /// The similarity score that goes with a distance, as CQL's `similarity_*` functions give it.
    ///
    /// It is always finite, since one NaN would fail the coordinator's whole query.
    pub fn score(&self, distance: f32) -> f32 {
        let score = match (self.quantization, self.similarity) {
            (Quantization::B1, _) => (1.0 - distance / self.dimensions as f32).clamp(0.0, 1.0),
            (_, Similarity::Cosine) => (1.0 - distance / 2.0).clamp(0.0, 1.0),
            (_, Similarity::Euclidean) => 1.0 / (1.0 + distance.max(0.0)),
            (_, Similarity::DotProduct) => (1.0 - distance / 2.0).clamp(f32::MIN, f32::MAX),
        };
        if score.is_nan() { 0.0 } else { score }
    }
}

/// A word that is none of an option's values.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{found:?} is not one of {expected}")]
pub struct UnknownChoice {
    found: String,
    expected: String,
}

pub(crate) fn choose<T: Copy + fmt::Display>(
    choices: &[T],
    word: &str,
) -> Result<T, UnknownChoice> {
    let names: Vec<String> = choices.iter().map(T::to_string).collect();
    match names.iter().position(|name| name.eq_ignore_ascii_case(word)) {
        Some(position) => Ok(choices[position]),
        None => Err(UnknownChoice { found: word.to_owned(), expected: names.join(", ") }),
    }
}

impl Similarity {
    /// Every function.
    pub const ALL: [Self; 3] = [Self::Cosine, Self::Euclidean, Self::DotProduct];
}

/// In lower case, as in `CREATE INDEX`.
impl fmt::Display for Similarity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Cosine => "cosine",
            Self::Euclidean => "euclidean",
            Self::DotProduct => "dot_product",
        })
    }
}

/// In any case.
impl FromStr for Similarity {
    type Err = UnknownChoice;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        choose(&Self::ALL, word)
    }
}

impl Quantization {
    /// Every form.
    pub const ALL: [Self; 5] = [Self::F32, Self::F16, Self::Bf16, Self::I8, Self::B1];
}

/// In lower case, as in `CREATE INDEX`.
impl fmt::Display for Quantization {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::F32 => "f32",
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
            Self::I8 => "i8",
            Self::B1 => "b1",
        })
    }
}

/// In any case.
impl FromStr for Quantization {
    type Err = UnknownChoice;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        choose(&Self::ALL, word)
    }
}
