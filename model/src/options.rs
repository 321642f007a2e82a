//! The options of `CREATE INDEX` that shape the vector index.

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
    /// A bit a component, set when it is positive. Distances are then Hamming distances.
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
}
