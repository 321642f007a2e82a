//! The vectors of a small index: a plain list, which every search reads whole.

use std::io::{self, Read, Write};
use std::sync::Arc;

use pilotfish_model::heap;

use crate::exact::ExactQuery;
use crate::format::VectorFormat;
use crate::kernels::Word;
use crate::stream::{Reader, Writer, require};
use crate::{LoadError, Neighbour, Query, Slot};

/// The most rows in a list. Up to about this many, a scan is as quick as a graph search.
const MOST_ROWS: usize = 256;

/// Rows in the order of their slots. A clone shares them.
#[derive(Clone, Default)]
pub(crate) struct Flat(Vec<(Slot, Arc<[Word]>)>);

impl Flat {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_full(&self) -> bool {
        self.len() >= MOST_ROWS
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = (Slot, &[Word])> + Clone {
        self.0.iter().map(|(slot, row)| (*slot, &**row))
    }

    pub(crate) fn row(&self, slot: Slot) -> Option<&[Word]> {
        self.position(slot).ok().map(|position| &*self.0[position].1)
    }

    pub(crate) fn put(&mut self, slot: Slot, row: Arc<[Word]>) {
        match self.position(slot) {
            Ok(position) => self.0[position].1 = row,
            Err(position) => {
                // Most lists stay as short as they are, so spare room would never be used.
                self.0.reserve_exact(1);
                self.0.insert(position, (slot, row));
            }
        }
    }

    pub(crate) fn remove(&mut self, slot: Slot) {
        if let Ok(position) = self.position(slot) {
            self.0.remove(position);
            self.0.shrink_to_fit();
        }
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        let each = self.rows().next().map_or(0, |(_, row)| heap::of_arc(size_of_val(row)));
        heap::of_arc(size_of::<Self>()) + heap::of_vec(&self.0) + self.len() * each
    }

    pub(crate) fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut out = Writer::new(out);
        out.number(self.len() as u32)?;
        for (slot, row) in self.rows() {
            out.number(slot.0)?;
            out.words(row)?;
        }
        out.finish()
    }

    pub(crate) fn read_from(
        format: &VectorFormat,
        input: &mut dyn Read,
    ) -> Result<Self, LoadError> {
        let (mut input, mut flat) = (Reader::new(input), Self::default());
        let count = input.number()?;
        require(count as usize <= MOST_ROWS, "its number of rows")?;
        for _ in 0..count {
            let (slot, row) = (Slot(input.number()?), format.zeroed_row());
            require(slot.0 < Slot::LIMIT && flat.row(slot).is_none(), "a slot")?;
            input.row(format, &row)?;
            flat.put(slot, row.into());
        }
        Ok(flat)
    }

    fn position(&self, slot: Slot) -> Result<usize, usize> {
        self.0.binary_search_by_key(&slot, |(slot, _)| *slot)
    }
}

/// Replaces `results` with the nearest of `rows`.
pub(crate) fn scan<'a>(
    format: &VectorFormat,
    query: &Query<'_>,
    rows: impl Iterator<Item = (Slot, &'a [Word])>,
    results: &mut Vec<Neighbour>,
) {
    let exact = ExactQuery::new(format, query.vector);
    let mut scored = rows.map(|(slot, row)| (exact.score(format, row), slot)).collect();
    exact.report(format, &mut scored, query.limit, results);
}
