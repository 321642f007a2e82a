//! Pilotfish's own HNSW, which is searched while it is written.
//!
//! | Question | Module |
//! |---|---|
//! | What is stored? | [`vectors`], [`codes`] and [`layers`], all in [`chunks`] |
//! | How near is a node? | [`gauge`], which asks a [`probe`] or reads the vector |
//! | How is a query answered? | [`search`], by a [`walk`] with a [`beam`] |
//! | How does the graph change? | [`insert`] and [`repair`], which [`choose`] the links |
//! | Why does it stay healthy? | [`tree`] and [`upkeep`] |
//!
//! A search takes no lock unless it meets a vector in the middle of a write. It may read a stale
//! link or a half-written code, which can only misdirect a step: what it returns is scored on whole
//! vectors.

mod beam;
mod choose;
mod chunks;
mod codes;
mod gauge;
mod insert;
mod layers;
mod locks;
mod mapped;
mod node;
mod probe;
#[cfg(test)]
mod release_tests;
mod repair;
mod rotation;
mod search;
mod snapshot;
mod tree;
mod upkeep;
mod vectors;
mod visited;
mod walk;

use std::cell::Cell;
use std::io::{self, Write};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use pilotfish_model::IndexOptions;

use self::codes::{Codes, Shape};
use self::gauge::{Gauge, Points};
use self::layers::Layers;
use self::node::{Near, Node};
use self::tree::Tree;
use self::upkeep::Upkeep;
use self::vectors::Vectors;
use self::walk::Walk;
use crate::exact::Scored;
use crate::form::Form;
use crate::kernels::{self, Word};
use crate::{Accept, IndexError, Neighbour, Query, Slot, VectorIndex};

pub(crate) struct Native {
    options: IndexOptions,
    points: Points,
    layers: Layers,
    tree: Tree,
    upkeep: Upkeep,
    /// Every node below this has its rows, and every filled one is below it.
    bound: AtomicU32,
}

/// A thread's working memory, kept so that a search allocates nothing.
#[derive(Default)]
struct Scratch {
    gauge: Gauge,
    walk: Walk,
    batch: Vec<Near>,
    scored: Vec<Scored>,
}

fn with_scratch(work: impl FnOnce(&mut Scratch)) {
    thread_local!(static SPARE: Cell<Option<Box<Scratch>>> = const { Cell::new(None) });
    let mut scratch = SPARE.take().unwrap_or_default();
    work(&mut scratch);
    SPARE.set(Some(scratch));
}

impl Native {
    /// An empty index, whose codes suit vectors like those in the `sample` rows.
    pub(crate) fn new<'a>(
        options: &IndexOptions,
        form: Form,
        sample: impl Iterator<Item = &'a [Word]>,
    ) -> Result<Self, IndexError> {
        let sample: Vec<_> = sample.map(|row| form.decode_for_comparing(row)).collect();
        Self::centred(options, form, codes::centre_of(&sample, form.dimensions))
    }

    fn centred(options: &IndexOptions, form: Form, centre: Box<[f32]>) -> Result<Self, IndexError> {
        let codes = Shape::of(&form).map(|shape| Codes::new(form, shape, centre));
        let index = Self {
            options: *options,
            points: Points { form, vectors: Vectors::new(&form), codes },
            layers: Layers::new(options.connections),
            tree: Tree::new(),
            upkeep: Upkeep::default(),
            bound: AtomicU32::new(0),
        };
        index.reserve(Node::NONE)?;
        Ok(index)
    }

    pub(crate) fn bytes_per_row(options: &IndexOptions, form: &Form) -> usize {
        let places = |layer| Layers::places(options.connections, layer);
        let parent = 1;
        let words =
            Vectors::resident_words(form) + Shape::of(form).map_or(0, Shape::words) + parent;
        // All the upper layers together hold a fifteenth as many rows.
        (words + places(0)) * size_of::<Word>() + (places(1) * size_of::<Word>()).div_ceil(15)
    }

    fn reserve(&self, node: Node) -> Result<(), IndexError> {
        if node.0 >= self.bound() {
            self.points.vectors.rows.reserve(node.row())?;
            if let Some(codes) = &self.points.codes {
                codes.levels.reserve(node.row())?;
                codes.marks.reserve(node.row())?;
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
    fn nodes(&self) -> impl Iterator<Item = Node> {
        (1..self.bound()).map(Node).filter(|node| self.tree.contains(*node))
    }

    fn answer(
        &self,
        query: &Query<'_>,
        results: &mut Vec<Neighbour>,
        find: impl FnOnce(&mut Scratch),
    ) {
        with_scratch(|scratch| {
            scratch.gauge.aim(&self.points, query.vector);
            scratch.scored.clear();
            if query.limit > 0 {
                find(scratch);
            }
            scratch.gauge.exact.report(
                &self.points.form,
                &mut scratch.scored,
                query.limit,
                results,
            );
        });
    }
}

impl VectorIndex for Native {
    fn upsert(&self, slot: Slot, vector: &[f32]) -> Result<(), IndexError> {
        let (node, row) = (Node::of(slot), self.points.form.encode(vector));
        self.reserve(node)?;
        if !self.points.vectors.glance(node).is_some_and(|held| kernels::equal(held, &row)) {
            with_scratch(|scratch| {
                self.insert(scratch, node, &row);
                self.seek_strays(scratch, node);
            });
        }
        Ok(())
    }

    fn remove(&self, slot: Slot) -> Result<(), IndexError> {
        if let Some(node) = self.node(slot).filter(|node| self.tree.contains(*node)) {
            with_scratch(|scratch| {
                self.take_out(scratch, node);
                self.sweep(scratch);
                self.seek_strays(scratch, node);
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
        let nodes = slots.iter().filter_map(|slot| self.node(*slot));
        self.answer(query, results, |scratch| self.scan(scratch, query, nodes, None));
        Ok(())
    }

    fn vector(&self, slot: Slot) -> Option<Vec<f32>> {
        self.points.vectors.read(self.node(slot)?, |row| self.points.form.decode(row))
    }

    fn holds(&self, slot: Slot, vector: &[f32]) -> bool {
        self.vector(slot).is_some_and(|held| self.points.form.would_store(vector, &held))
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

    fn count(&self) -> usize {
        self.tree.count()
    }

    fn memory_bytes(&self) -> usize {
        let rows = self.bound() as usize * Self::bytes_per_row(&self.options, &self.points.form);
        size_of::<Self>() + rows
    }

    fn save(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_to(out)
    }
}
