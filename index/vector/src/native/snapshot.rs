//! Writing the graph to a stream, and reading it back.
//!
//! The stream has the centre, the number of slots, and then each slot: its parent, and unless that
//! is zero its row, its code, its marks, and its links layer by layer.

use std::io::{self, Read, Write};
use std::sync::atomic::Ordering::Relaxed;

use pilotfish_model::IndexOptions;

use super::Native;
use super::codes::{FACTOR, Shape};
use super::node::Node;
use crate::form::Form;
use crate::kernels::{Word, float};
use crate::stream::{Reader, Writer, require};
use crate::{LoadError, Slot};

impl Native {
    pub(super) fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut out = Writer::new(out);
        let codes = self.points.codes.as_ref();
        out.number(codes.map_or(0, |codes| codes.shape.words() as u32))?;
        out.floats(codes.map_or(&[], |codes| &codes.centre))?;
        let bound = self.bound();
        out.number(bound - 1)?;
        for node in (1..bound).map(Node) {
            out.number(self.tree.parent(node).0)?;
            if self.tree.contains(node) {
                out.words(self.points.vectors.split(node).1)?;
                self.code_and_links(node).try_for_each(|row| out.words(row))?;
            }
        }
        out.finish()
    }

    pub(crate) fn read_from(
        options: &IndexOptions,
        form: Form,
        input: &mut dyn Read,
    ) -> Result<Self, LoadError> {
        let (mut input, shape) = (Reader::new(input), Shape::of(&form));
        require(input.number()? as usize == shape.map_or(0, Shape::words), "its codes' size")?;
        let centre = input.floats(shape.map_or(0, |_| form.dimensions))?;
        let index = Self::centred(options, form, centre.into())?;
        let slots = input.number()?;
        require(slots <= Slot::LIMIT, "its number of slots")?;
        let row = form.blank();
        // Memory is reserved as the rows arrive, so a false count costs nothing.
        for node in (1..=slots).map(Node) {
            let parent = Node(input.number()?);
            index.reserve(node)?;
            if parent != Node::NONE {
                require(parent.0 <= slots, "a parent")?;
                index.tree.set_parent(node, parent);
                input.row(&form, &row)?;
                index.points.vectors.write(node, Some(&row));
                index.code_and_links(node).try_for_each(|row| input.words(row))?;
            }
        }
        index.check().map_err(LoadError::Damaged)?;
        Ok(index)
    }

    fn code_and_links(&self, node: Node) -> impl Iterator<Item = &[Word]> {
        let arrays = self.points.codes.iter().flat_map(|codes| [&codes.levels, &codes.marks]);
        let links = (0..=node.level()).map(move |layer| self.layers.row(layer, node));
        arrays.map(move |array| array.row(node.row())).chain(links)
    }

    /// Names the first of the graph's invariants that is broken. No change may be under way.
    fn check(&self) -> Result<(), &'static str> {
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
                let marks = codes.marks.row(node.row());
                let finite = marks.iter().all(|mark| float(mark).is_finite());
                holds(finite && marks[FACTOR].load(Relaxed) != 0, "a code")?;
            }
        }
        let mut children = vec![0_u16; self.bound() as usize];
        for node in self.nodes().filter(|node| *node != self.tree.root()) {
            let parent = self.tree.parent(node);
            let elder = self.tree.contains(parent) && parent.rank() > node.rank();
            holds(elder && self.layers.leads(0, parent, node), "a parent")?;
            children[parent.row()] += 1;
            holds(usize::from(children[parent.row()]) <= self.most_children(), "a parent's share")?;
        }
        Ok(())
    }
}
