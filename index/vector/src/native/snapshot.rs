//! Writing the graph to a stream, and reading it back.
//!
//! The stream has the centre, the number of slots, and then each slot: its parent, and unless that
//! is zero its row, its code, its factors, and its links layer by layer.
//!
//! The graph may change during a save, which then sees each node at another moment. Each node is
//! whole, and a link to a node that was saved as empty is like any link to a removed one. Only the
//! spanning tree needs all nodes to agree. Loading links in again each node that is *detached*:
//! whose parent no longer fits, or that was written during the save.

use std::io::{self, Read, Write};
use std::sync::atomic::Ordering::Relaxed;

use pilotfish_model::IndexOptions;

use super::codes::CodeLayout;
use super::node::Node;
use super::{Native, with_scratch};
use crate::format::VectorFormat;
use crate::kernels::{Word, float};
use crate::stream::{Reader, Writer, require};
use crate::{LoadError, Slot};

impl Native {
    pub(super) fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut out = Writer::new(out);
        let codes = self.points.codes.as_ref();
        out.number(codes.map_or(0, |codes| codes.layout.words() as u32))?;
        out.floats(codes.map_or(&[], |codes| &codes.centre))?;
        let (bound, start) = (self.bound(), self.points.vectors.clock());
        out.number(bound - 1)?;
        let mut record = Vec::new();
        for node in (1..bound).map(Node) {
            let parent = self.copy_node(node, bound, start, &mut record);
            out.number(parent.unwrap_or(Node::NONE).0)?;
            if parent.is_some() {
                out.numbers(record.iter().copied())?;
            }
        }
        out.finish()
    }

    /// Replaces `record` with a node's row, code and links, and returns its parent, unless the node
    /// is empty. `bound` and `start` are the index's bound and the vectors' clock when the save
    /// began. Nodes from `bound` on are not saved, so it names none of them.
    fn copy_node(&self, node: Node, bound: u32, start: u32, record: &mut Vec<u32>) -> Option<Node> {
        let parent = Some(self.tree.parent(node)).filter(|parent| *parent != Node::NONE)?;
        let load = |word: &Word| word.load(Relaxed);
        self.points.vectors.read(node, |row| {
            record.clear();
            record.extend(row.iter().map(load));
            self.code_rows(node).for_each(|row| record.extend(row.iter().map(load)));
        })?;
        for layer in 0..=node.level() {
            // Without the lock, a link that is dropped and made again could be read twice.
            let _locked = self.layers.lock(layer, node);
            let links = self.layers.row(layer, node).iter().map(load);
            record.extend(links.map(|link| if link < bound { link } else { Node::NONE.0 }));
        }
        // A node that is its own parent but not the root is linked in again when it is loaded. One
        // that was written during the save needs that too: the neighbours that were saved before
        // it lack their links to it.
        let is_new = self.points.vectors.written_since(node, start);
        Some(if parent.0 < bound && !is_new { parent } else { node })
    }

    pub(crate) fn read_from(
        options: &IndexOptions,
        format: VectorFormat,
        input: &mut dyn Read,
    ) -> Result<Self, LoadError> {
        let (mut input, layout) = (Reader::new(input), CodeLayout::of(&format));
        require(
            input.number()? as usize == layout.map_or(0, CodeLayout::words),
            "its codes' size",
        )?;
        let centre = input.floats(layout.map_or(0, |_| format.dimensions))?;
        let index = Self::centred(options, format, centre.into())?;
        let slots = input.number()?;
        require(slots <= Slot::LIMIT, "its number of slots")?;
        let row = format.zeroed_row();
        // Memory is reserved as the rows arrive, so a false count costs nothing.
        for node in (1..=slots).map(Node) {
            let parent = Node(input.number()?);
            index.reserve(node)?;
            if parent != Node::NONE {
                require(parent.0 <= slots, "a parent")?;
                index.tree.set_parent(node, parent);
                input.row(&format, &row)?;
                index.points.vectors.write(node, Some(&row), || ());
                let links = (0..=node.level()).map(|layer| index.layers.row(layer, node));
                index.code_rows(node).chain(links).try_for_each(|row| input.words(row))?;
            }
        }
        // The repair walks the graph, so links and codes are checked before it.
        index.check_nodes().map_err(LoadError::Damaged)?;
        index.repair_tree()?;
        Ok(index)
    }

    fn code_rows(&self, node: Node) -> impl Iterator<Item = &[Word]> {
        let arrays = self.points.codes.iter().flat_map(|codes| [&codes.levels, &codes.factors]);
        arrays.map(move |array| array.row(node.row()))
    }

    /// Names the first link or code that no save writes. No change may be under way.
    fn check_nodes(&self) -> Result<(), &'static str> {
        let holds = |holds: bool, what| holds.then_some(()).ok_or(what);
        let mut links = Vec::new();
        for node in self.nodes() {
            for layer in 0..=node.level() {
                links.clear();
                links.extend(self.layers.links(layer, node));
                links.sort_unstable();
                let fits =
                    |link: &Node| link.0 < self.bound() && (layer == 0 || link.level() >= layer);
                holds(links.iter().all(fits) && !links.contains(&node), "a link")?;
                holds(links.is_sorted_by(|a, b| a < b), "a repeated link")?;
            }
            if let Some(codes) = &self.points.codes {
                let factors = codes.factors_of(node);
                let finite = factors.0.iter().all(|factor| float(factor).is_finite());
                holds(finite && factors.rescale().to_bits() != 0, "a code")?;
            }
        }
        Ok(())
    }

    /// Makes the node of the highest priority the root, and links every detached node in again. It
    /// changes nothing in a graph that was saved at rest.
    fn repair_tree(&self) -> Result<(), LoadError> {
        let Some(root) = self.nodes().max_by_key(|node| node.priority()) else { return Ok(()) };
        self.tree.set_parent(root, root);
        let mut detached = self.detached();
        if detached.is_empty() {
            return Ok(());
        }
        detached.iter().for_each(|node| self.tree.set_parent(*node, Node::NONE));
        // Highest priority first, so that every possible parent already has its chain to the root.
        detached.sort_by_cached_key(|node| std::cmp::Reverse(node.priority()));
        with_scratch(|scratch| {
            for node in detached {
                let row = self.points.vectors.sequence_and_row(node).1;
                let vector = self.points.format.decode_for_comparing(row);
                let width = self.options.build_beam;
                let found = self.search_layers(scratch, node, &vector, node.level(), width);
                self.link_in(&mut scratch.scorer, node, &found);
            }
        });
        require(self.detached().is_empty(), "a parent")
    }

    /// The nodes that break the tree's invariants: those but the root whose parent is absent, is
    /// not of higher priority, lacks the link, or has too many children. No change may be under way.
    fn detached(&self) -> Vec<Node> {
        let mut children = vec![0_u16; self.bound() as usize];
        let mut has_parent = |node: Node| {
            let parent = self.tree.parent(node);
            let valid = self.tree.contains(parent)
                && parent.priority() > node.priority()
                && self.layers.has_link(0, parent, node)
                && usize::from(children[parent.row()]) < self.max_children();
            children[parent.row()] += u16::from(valid);
            valid
        };
        self.nodes().filter(|node| *node != self.tree.root() && !has_parent(*node)).collect()
    }
}
