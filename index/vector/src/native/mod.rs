//! Pilotfish's own HNSW, which is searched while it is written.
//!
//! The graph is that of Malkov and Yashunin, "Efficient and robust approximate nearest neighbor
//! search using Hierarchical Navigable Small World graphs" (2016, arXiv 1603.09320). A *walk* is
//! its greedy beam search, and a walk's *width* is its `ef`.
//!
//! | Question | Module |
//! |---|---|
//! | What is stored? | [`points`], which are [`vectors`] and RaBitQ [`codes`], and the links of the [`layers`], all in [`chunks`] |
//! | What do the codes look like? | their [`layout`], and their [`fit`] to the data |
//! | How far is a node? | [`scorer`], which estimates with a [`quantized`] query and a [`reader`], or reads the vector |
//! | How is a query answered? | [`search`], by a [`walk`] with a [`beam`] or by a [`scan`] with a [`sieve`] |
//! | How does the graph change? | [`insert`], and the [`repair`] of a [`hole`], which [`prune`] the links |
//! | Why does it stay connected? | the spanning [`tree`], and [`maintenance`] |
//! | How is it saved while it changes? | [`snapshot`] |
//!
//! A search takes no lock in the graph unless a vector's seqlock shows a write under way. It may
//! read a stale link or a half-written code, which can only misdirect a step: what it returns is
//! scored again under that seqlock.

mod beam;
mod chunks;
mod codes;
mod fit;
mod hole;
mod insert;
mod layers;
mod layout;
mod locks;
mod maintenance;
mod mapped;
#[cfg(all(test, feature = "loom"))]
mod models;
mod points;
mod prune;
mod quantized;
mod reader;
#[cfg(test)]
mod release_tests;
mod repair;
mod rotation;
mod scan;
mod scorer;
mod search;
mod sieve;
mod snapshot;
mod tree;
mod vectors;
mod visited;
mod walk;

use std::cell::Cell;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use pilotfish_model::{IndexOptions, heap};

use self::codes::Codes;
use self::fit::Fit;
use self::layers::Layers;
use self::layout::CodeLayout;
use self::maintenance::{Change, Maintenance};
use self::points::{Point, Points};
use self::scorer::Scorer;
use self::tree::Tree;
use self::vectors::Vectors;
use self::walk::Walk;
use crate::api::ExportedCode;
use crate::exact::Scored;
use crate::format::VectorFormat;
use crate::kernels::Word;
use crate::node::{Candidate, Node};
use crate::{Accept, Exported, IndexError, Neighbour, Query, Slot, VectorIndex};

pub(crate) struct Native {
    options: IndexOptions,
    points: Points,
    layers: Layers,
    tree: Tree,
    maintenance: Maintenance,
    /// Every node below this has its rows, and every filled one is below it.
    bound: AtomicU32,
}

/// A thread's working memory, kept so that a walk allocates nothing.
#[derive(Default)]
struct Scratch {
    scorer: Scorer,
    walk: Walk,
    batch: Vec<Candidate>,
    nodes: Vec<Node>,
    scored: Vec<Scored>,
}

fn with_scratch(work: impl FnOnce(&mut Scratch)) {
    thread_local!(static SPARE: Cell<Option<Box<Scratch>>> = const { Cell::new(None) });
    let mut scratch = SPARE.take().unwrap_or_default();
    work(&mut scratch);
    SPARE.set(Some(scratch));
}

impl Native {
    /// A graph of these rows. Its codes are made about `centre`, or else about the rows' own.
    pub(crate) fn of_rows<'a>(
        options: &IndexOptions,
        format: VectorFormat,
        rows: impl Iterator<Item = (Slot, &'a [Word])> + Clone,
        centre: Option<Arc<[f32]>>,
    ) -> Result<Self, IndexError> {
        let sample: Vec<_> =
            rows.clone().map(|(_, row)| format.decode_for_comparing(row)).collect();
        let fit = Fit::to(&sample, &format);
        let fit = fit.map(|fit| Fit { centre: centre.unwrap_or(fit.centre), ..fit });
        let index = Self::empty(options, format, fit)?;
        for (slot, row) in rows {
            let row = row.iter().map(|word| Word::new(word.load(Relaxed))).collect();
            index.put(slot, &index.points.point(row))?;
        }
        Ok(index)
    }

    fn empty(
        options: &IndexOptions,
        format: VectorFormat,
        fit: Option<Fit>,
    ) -> Result<Self, IndexError> {
        let codes = fit.map(|fit| Codes::new(format, fit));
        let index = Self {
            options: *options,
            points: Points { format, vectors: Vectors::new(&format), codes },
            layers: Layers::new(options.connections),
            tree: Tree::new(),
            maintenance: Maintenance::default(),
            bound: AtomicU32::new(0),
        };
        index.reserve(Node::NONE)?;
        Ok(index)
    }

    pub(crate) fn bytes_per_row(options: &IndexOptions, format: &VectorFormat) -> usize {
        let max_degree = |layer| Layers::max_degree(options.connections, layer);
        let parent = 1;
        let words = Vectors::resident_words(format)
            + CodeLayout::of(format).map_or(0, CodeLayout::words)
            + parent;
        // All the upper layers together hold a fifteenth as many rows.
        (words + max_degree(0)) * size_of::<Word>()
            + (max_degree(1) * size_of::<Word>()).div_ceil(15)
    }

    fn reserve(&self, node: Node) -> Result<(), IndexError> {
        if node.0 >= self.bound() {
            self.points.vectors.rows.reserve(node.row())?;
            if let Some(codes) = &self.points.codes {
                codes.rows.reserve(node.row())?;
            }
            self.layers.reserve(node)?;
            self.tree.parents.reserve(node.row())?;
            self.bound.fetch_max(node.0 + 1, Release);
        }
        Ok(())
    }

    #[inline]
    fn bound(&self) -> u32 {
        self.bound.load(Acquire)
    }

    /// A slot's node, if it has rows.
    fn node(&self, slot: Slot) -> Option<Node> {
        Some(Node::of(slot)).filter(|node| (1..self.bound()).contains(&node.0))
    }

    /// The filled nodes.
    fn nodes(&self) -> impl Iterator<Item = Node> + Clone {
        (1..self.bound()).map(Node).filter(|node| self.tree.contains(*node))
    }

    fn put(&self, slot: Slot, point: &Point) -> Result<(), IndexError> {
        let node = Node::of(slot);
        self.reserve(node)?;
        if !self.points.is_at(node, point) {
            with_scratch(|scratch| {
                let change =
                    if self.tree.contains(node) { Change::Replaced } else { Change::Inserted };
                self.insert(scratch, node, point);
                self.maintain(scratch, node, change);
            });
        }
        Ok(())
    }

    fn answer(
        &self,
        query: &Query<'_>,
        results: &mut Vec<Neighbour>,
        find: impl FnOnce(&mut Scratch),
    ) {
        with_scratch(|scratch| {
            scratch.scorer.set_query(&self.points, query.vector);
            scratch.scored.clear();
            if query.limit > 0 {
                find(scratch);
            }
            scratch.scorer.exact.report(
                &self.points.format,
                &mut scratch.scored,
                query.limit,
                results,
            );
        });
    }
}

impl VectorIndex for Native {
    fn upsert(&self, slot: Slot, vector: &[f32]) -> Result<(), IndexError> {
        self.put(slot, &self.points.point(self.points.format.encode(vector)))
    }

    fn remove(&self, slot: Slot) -> Result<(), IndexError> {
        if let Some(node) = self.node(slot).filter(|node| self.tree.contains(*node)) {
            with_scratch(|scratch| {
                self.delete(scratch, node);
                self.maintain(scratch, node, Change::Removed);
            });
        }
        Ok(())
    }

    fn search(
        &self,
        query: &Query<'_>,
        accept: Option<&mut dyn Accept>,
        results: &mut Vec<Neighbour>,
    ) -> Result<(), IndexError> {
        self.answer(query, results, |scratch| self.find(scratch, query, accept));
        Ok(())
    }

    fn search_among(
        &self,
        query: &Query<'_>,
        slots: &[Slot],
        results: &mut Vec<Neighbour>,
    ) -> Result<(), IndexError> {
        let bound = self.bound();
        let node =
            move |slot: &Slot| if slot.0 < bound - 1 { Node(slot.0 + 1) } else { Node::NONE };
        self.answer(query, results, |scratch| {
            self.scan(scratch, query, slots, |rest, count, nodes| {
                let taken = rest.split_off(..count.min(rest.len())).unwrap_or_default();
                self.points.format.kernels.vectorised(
                    #[inline(always)]
                    || nodes.extend(taken.iter().map(node)),
                );
            });
        });
        Ok(())
    }

    fn vector(&self, slot: Slot) -> Option<Vec<f32>> {
        self.points.vector(self.node(slot)?)
    }

    fn export(&self, slot: Slot) -> Option<Exported> {
        let (node, vector) = (self.node(slot)?, self.vector(slot)?);
        let code = self.points.only_codes().map(|codes| ExportedCode {
            centre: codes.centre.clone(),
            words: codes.row(node).iter().map(|it| it.load(Relaxed)).collect(),
        });
        Some(Exported { vector, code })
    }

    fn import(&self, slot: Slot, Exported { vector, code }: &Exported) -> Result<(), IndexError> {
        match code.as_ref().zip(self.points.only_codes()) {
            Some((code, codes)) if Arc::ptr_eq(&code.centre, &codes.centre) => {
                let code = code.words.iter().copied().map(Word::new).collect();
                self.put(slot, &Point { row: Box::default(), vector: vector.clone(), code })
            }
            _ => self.upsert(slot, vector),
        }
    }

    fn holds(&self, slot: Slot, vector: &[f32]) -> bool {
        self.node(slot).is_some_and(|node| self.points.holds(node, vector))
    }

    fn slots(&self) -> Vec<Slot> {
        self.nodes().map(Node::slot).collect()
    }

    fn unreachable(&self) -> Vec<Slot> {
        let mut open = vec![self.tree.root()];
        let mut reached = vec![false; self.bound() as usize];
        while let Some(node) = open.pop() {
            if reached.get(node.row()) == Some(&false) && self.tree.contains(node) {
                reached[node.row()] = true;
                open.extend(
                    self.layers.links(0, node).filter(|n| reached.get(n.row()) == Some(&false)),
                );
            }
        }
        self.nodes()
            .filter(|node| reached.get(node.row()) == Some(&false))
            .map(Node::slot)
            .collect()
    }

    fn has_drifted(&self) -> bool {
        // Codes alone cannot be moved to another centre.
        let codes = self.points.codes.as_ref().filter(|_| !self.points.format.keeps_only_codes());
        codes.is_some_and(|codes| Fit::would_improve(codes, &self.sample()))
    }

    fn count(&self) -> usize {
        self.tree.count()
    }

    fn memory_bytes(&self) -> usize {
        let (bound, codes) = (self.bound(), self.points.codes.iter());
        let arrays = codes.clone().map(|codes| &codes.rows);
        let arrays = arrays.chain([&self.points.vectors.rows, &self.tree.parents]);
        heap::of_arc(size_of::<Self>())
            + codes.map(Codes::fixed_bytes).sum::<usize>()
            + self.layers.memory_bytes(Node(bound - 1))
            + arrays.map(|array| array.memory_bytes(bound as usize)).sum::<usize>()
    }

    fn save(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_to(out)
    }
}
