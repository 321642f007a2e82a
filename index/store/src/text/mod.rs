//! The rows of a full-text index: their keys and filter columns, and their terms.
//!
//! One lock covers both, so a row's text and its values change together. A write holds it only to
//! edit postings, having analyzed its text before, and a search lets go of it every few milliseconds.

mod best;
mod plan;
mod snapshot;
mod words;

use std::time::{Duration, Instant};

use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use pilotfish_model::{Analyzer, RowId};
use pilotfish_text::{Document, TextIndex};
use pilotfish_vector::Slot;

pub use self::plan::{TextPlan, TextRequest};
pub(crate) use self::snapshot::SavedTexts;
use crate::error::ApplyError;
use crate::layout::Layout;
use crate::row::Row;
use crate::table::Table;

/// Most searches and writes hold the lock for less than this, and waking a thread can take longer.
const SPIN: Duration = Duration::from_micros(100);

pub(crate) struct Texts {
    pub(crate) analyzer: Analyzer,
    contents: RwLock<Contents>,
}

/// A row's number is its slot in the table, and that of its document.
pub(crate) struct Contents {
    pub(crate) table: Table,
    pub(crate) index: TextIndex,
}

impl Texts {
    /// What the terms of a row are taken to need before that has been measured: those of a paragraph.
    pub(crate) const BYTES_PER_ROW: usize = 256;

    pub(crate) fn new(analyzer: Analyzer, layout: &Layout) -> Self {
        let contents = Contents { table: Table::new(layout, &[]), index: TextIndex::default() };
        Self { analyzer, contents: contents.into() }
    }

    pub(crate) fn read(&self) -> RwLockReadGuard<'_, Contents> {
        spin(|| self.contents.try_read()).unwrap_or_else(|| self.contents.read())
    }

    /// Adds a row, or changes the one that has this number and key. Without a text it keeps its own.
    pub(crate) fn put(&self, id: RowId, row: &Row, text: Option<&str>) -> Result<(), ApplyError> {
        let document = text.map(|text| Document::new(self.analyzer, text));
        self.change(|Contents { table, index }| {
            match &document {
                Some(document) => index.put(id.0, document),
                None if index.contains(id.0) => {}
                None => return Err(ApplyError::NoVector(id)),
            }
            table.put(Slot(id.0), row);
            Ok(())
        })
    }

    pub(crate) fn put_statics(&self, statics: &Row) {
        self.change(|contents| contents.table.put_statics(statics));
    }

    /// Takes a row out, if it is held.
    pub(crate) fn remove(&self, RowId(number): RowId) {
        self.change(|Contents { table, index }| {
            if index.contains(number) {
                index.remove(number);
                table.remove(Slot(number));
            }
        });
    }

    pub(crate) fn fit_to(&self, layout: &Layout) {
        // Freed once the lock is.
        let _dropped = self.change(|contents| contents.table.fit_to(layout));
    }

    pub(crate) fn rows(&self) -> Vec<RowId> {
        let mut contents = self.read();
        let span = contents.table.span();
        let is_held = |row: &RowId| {
            RwLockReadGuard::bump(&mut contents);
            contents.index.contains(row.0)
        };
        (0..span).map(RowId).filter(is_held).collect()
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        let contents = self.read();
        contents.table.memory_bytes() + contents.index.memory_bytes()
    }

    fn change<T>(&self, change: impl FnOnce(&mut Contents) -> T) -> T {
        let mut contents =
            spin(|| self.contents.try_write()).unwrap_or_else(|| self.contents.write());
        let outcome = change(&mut contents);
        RwLockWriteGuard::unlock_fair(contents);
        outcome
    }
}

/// Tries for a lock for a moment, without sleeping.
fn spin<T>(lock: impl Fn() -> Option<T>) -> Option<T> {
    lock().or_else(|| {
        let began = Instant::now();
        let tries = std::iter::repeat_with(|| {
            std::hint::spin_loop();
            lock()
        });
        tries.take_while(|held| held.is_some() || began.elapsed() < SPIN).flatten().next()
    })
}
