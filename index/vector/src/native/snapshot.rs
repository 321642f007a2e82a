//! Writing the graph to a stream, and reading it back.
//!
//! The stream has the words in a code, the centre, the number of slots, and then each slot: its
//! parent, and unless that is zero its row, its code, and its links layer by layer. Version 1 has
//! other codes, which are passed over and made anew from the rows.
//!
//! The graph may change during a save, which then sees each node at another moment. Each node is
//! whole, and a link to a node that was saved as empty is like any link to a removed one. Only the
//! spanning tree needs all nodes to agree. Loading links in again each node that is *detached*:
//! whose parent no longer fits, or that was written during the save.

use std::io::{self, Read, Write};
use std::sync::atomic::Ordering::Relaxed;

use pilotfish_model::IndexOptions;

use super::codes::{CodeFactors, Codes};
use super::fit::Fit;
use super::layout::CodeLayout;
use super::{Native, with_scratch};
use crate::format::VectorFormat;
use crate::kernels::{self, Word};
use crate::node::Node;
use crate::stream::{Reader, Writer, require};
use crate::{IndexError, LoadError, Slot};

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
            record.extend(self.code_row(node).iter().map(load));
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
        version: u32,
        input: &mut dyn Read,
    ) -> Result<Self, LoadError> {
        let mut input = Reader::new(input);
        let (code_words, is_outdated) = (input.number()? as usize, version == 1);
        let usual = CodeLayout::of(&format).filter(|_| !is_outdated);
        let layouts = [usual, usual.and_then(|it| it.finer(&format))];
        let layout = layouts.into_iter().flatten().find(|it| it.words() == code_words);
        let is_known = layout.is_some() || usual.is_none() && code_words == 0;
        require(is_known || is_outdated && code_words <= format.words(), "its codes' size")?;
        let centre = input.floats(if code_words > 0 { format.dimensions } else { 0 })?.into();
        let mut index = Self::empty(options, format, layout.map(|layout| Fit { layout, centre }))?;
        let slots = input.number()?;
        require(slots <= Slot::LIMIT, "its number of slots")?;
        let zeros = |words| Vec::from_iter((0..words).map(|_| Word::default()));
        let (row, outdated) = (zeros(format.kept_words()), zeros(code_words));
        // Memory is reserved as the rows arrive, so a false count costs nothing.
        for node in (1..=slots).map(Node) {
            let parent = Node(input.number()?);
            index.reserve(node)?;
            if parent == Node::NONE {
                continue;
            }
            require(parent.0 <= slots, "a parent")?;
            index.tree.set_parent(node, parent);
            if !row.is_empty() {
                input.row(&format, &row)?;
            }
            index.points.vectors.write(node, Some(&row), || ());
            input.words(if is_outdated { &outdated } else { index.code_row(node) })?;
            (0..=node.level()).try_for_each(|layer| input.words(index.layers.row(layer, node)))?;
        }
        if is_outdated {
            index.make_codes()?;
        }
        // The repair walks the graph, so links and codes are checked before it.
        index.check_nodes().map_err(LoadError::Damaged)?;
        index.repair_tree()?;
        Ok(index)
    }

    /// Gives a graph that has no codes those of its format.
    fn make_codes(&mut self) -> Result<(), IndexError> {
        let Some(fit) = Fit::to(&self.sample(), &self.points.format) else { return Ok(()) };
        let codes = Codes::new(self.points.format, fit);
        codes.rows.reserve(self.bound() as usize - 1)?;
        for node in self.nodes() {
            let vector = self.points.vector_for_comparing(node);
            vector.inspect(|vector| kernels::copy(&codes.code_of(vector), codes.row(node)));
        }
        self.points.codes = Some(codes);
        Ok(())
    }

    fn code_row(&self, node: Node) -> &[Word] {
        self.points.codes.as_ref().map_or(&[], |codes| codes.row(node))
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
                let CodeFactors { base, rescale } = CodeFactors::of(codes.row(node));
                holds(base.is_finite() && rescale.is_finite() && rescale > 0.0, "a code")?;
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
                let Some(vector) = self.points.vector_for_comparing(node) else { continue };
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
