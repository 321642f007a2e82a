//! What a graph stores of each node's vector: the vector, its code, or both.

use super::codes::{self, Codes};
use super::vectors::Vectors;
use crate::format::VectorFormat;
use crate::kernels::{self, Word};
use crate::node::Node;

pub(super) struct Points {
    pub(super) format: VectorFormat,
    /// Its rows have no words if the codes are all that is kept, but their seqlocks still cover those.
    pub(super) vectors: Vectors,
    pub(super) codes: Option<Codes>,
}

/// One vector in each form, not yet stored.
pub(super) struct Point {
    pub(super) row: Box<[Word]>,
    /// The row as comparisons see it.
    pub(super) vector: Vec<f32>,
    pub(super) code: Box<[Word]>,
}

impl Points {
    /// The codes, if they are all that is kept.
    #[inline]
    pub(super) fn only_codes(&self) -> Option<&Codes> {
        self.codes.as_ref().filter(|_| self.format.keeps_only_codes())
    }

    pub(super) fn point(&self, row: Box<[Word]>) -> Point {
        let vector = self.format.decode_for_comparing(&row);
        let code = self.codes.as_ref().map(|codes| codes.code_of(&vector)).unwrap_or_default();
        Point { row, vector, code }
    }

    /// One seqlock covers the row and the code, so that a save never pairs a vector with another's code.
    pub(super) fn write(&self, node: Node, point: &Point) {
        self.vectors.write(node, Some(&point.row), || {
            self.codes.iter().for_each(|codes| kernels::copy(&point.code, codes.row(node)));
        });
    }

    /// Empties a node's row and its code.
    pub(super) fn erase(&self, node: Node) {
        self.vectors.write(node, None, || self.codes.iter().for_each(|codes| codes.erase(node)));
    }

    /// The finest form that a filled node has. It may be half-written.
    fn finest(&self, node: Node) -> Option<&[Word]> {
        let row = self.vectors.read_racy(node)?;
        Some(self.only_codes().map_or(row, |codes| codes.row(node)))
    }

    /// Whether writing the point would change nothing.
    pub(super) fn is_at(&self, node: Node, point: &Point) -> bool {
        let new = if self.format.keeps_only_codes() { &point.code } else { &point.row };
        self.finest(node).is_some_and(|held| kernels::equal(held, new))
    }

    /// Whether a node holds what storing `vector` would give, up to rounding.
    pub(super) fn holds(&self, node: Node, vector: &[f32]) -> bool {
        let Some(codes) = self.only_codes() else {
            return self.vector(node).is_some_and(|held| self.format.would_store(vector, &held));
        };
        let code = self.point(self.format.encode(vector)).code;
        self.vectors.read(node, |_| codes::are_alike(codes.row(node), &code)) == Some(true)
    }

    /// A node's vector, as closely as it is kept.
    pub(super) fn vector(&self, node: Node) -> Option<Vec<f32>> {
        self.read(node, VectorFormat::decode)
    }

    /// A node's vector as comparisons see it.
    pub(super) fn vector_for_comparing(&self, node: Node) -> Option<Vec<f32>> {
        self.read(node, VectorFormat::decode_for_comparing)
    }

    fn read(&self, node: Node, decode: fn(&VectorFormat, &[Word]) -> Vec<f32>) -> Option<Vec<f32>> {
        self.vectors.read(node, |row| match self.only_codes() {
            Some(codes) => codes.decode(codes.row(node)),
            None => decode(&self.format, row),
        })
    }

    /// Whether two nodes are duplicates, as far as the similarity function can tell.
    pub(super) fn are_duplicates(&self, left: Node, right: Node) -> bool {
        let alike = |(left, right)| match self.format.keeps_only_codes() {
            true => codes::are_alike(left, right),
            false => self.format.are_duplicates(left, right),
        };
        self.finest(left).zip(self.finest(right)).is_some_and(alike)
    }
}
