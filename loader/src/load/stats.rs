//! The count of what became of each row.

use std::mem::replace;

use pilotfish_model::Similarity;

use super::event::Event;
use super::rows::{Item, Row};
use crate::plan::Plan;

/// Rounding to 16 bits, or to three decimals, moves a length by far less.
const UNIT_TOLERANCE: f64 = 0.02;
const FIRST_ROWS: usize = 5;

/// Enough of the last rows to have some in each of the log's streams.
const LAST_ROWS: usize = 64;

/// What became of the rows so far.
#[derive(Clone, Debug, Default)]
pub struct LoadStats {
    /// Rows that are in the table, or in a dry run would be.
    pub loaded: u64,
    /// Loaded rows that an interrupted run had already written.
    pub resumed: u64,
    /// Rows that could not be loaded.
    pub rejected: u64,
    /// The first few loaded rows.
    pub first_rows: Vec<Row>,
    /// The last that searches can find, the latest first. Under cosine, none finds a vector of zeros.
    pub(super) last_rows: Vec<Row>,
    has_warned_of_length: bool,
    has_warned_of_zeros: bool,
}

impl LoadStats {
    pub(super) fn add(&mut self, plan: &Plan, item: &Item, on_event: &mut dyn FnMut(Event<'_>)) {
        let origin = &item.record.origin;
        on_event(Event::Settled(item.number + 1));
        let row = match &item.row {
            Ok(row) => row,
            Err(error) => {
                self.rejected += 1;
                return on_event(Event::Rejected(&format!("{origin}: {error}")));
            }
        };
        self.loaded += 1;
        on_event(Event::Loaded(row));
        if self.first_rows.len() < FIRST_ROWS {
            self.first_rows.push(row.clone());
        }
        let (length, is_dot) = (row.length, plan.index.similarity == Similarity::DotProduct);
        if length != 0.0 {
            self.last_rows.truncate(LAST_ROWS - 1);
            self.last_rows.insert(0, row.clone());
        } else if !replace(&mut self.has_warned_of_zeros, true) {
            on_event(Event::Warning(&format!(
                "{origin} is the first vector of zeros, as a failed call for an embedding \
                 leaves; such rows are loaded, but cosine finds them near nothing"
            )));
        }
        let is_unit = (length - 1.0).abs() <= UNIT_TOLERANCE;
        if is_dot && !is_unit && !replace(&mut self.has_warned_of_length, true) {
            on_event(Event::Warning(&format!(
                "the vectors are not of unit length ({origin} has length {length:.3}), so dot \
                 product will favour the long ones; normalise them, or use cosine"
            )));
        }
    }
}
