//! One index's view of its store.

use std::sync::Arc;

use pilotfish_model::{
    IndexDefinition, IndexOptions, Indexed, Predicate, PrimaryKey, RowId, SmallBytes,
};
use pilotfish_text::{Document, Query, Statistics};
use pilotfish_vector::{Backend, IndexError, Slot};

use crate::error::SearchError;
use crate::plan::Plan;
use crate::positions::Positions;
use crate::request::{Hit, Request};
use crate::row::Tested;
use crate::store::{Partitions, Store};
use crate::table::Table;
use crate::terms;
use crate::text::{TextPlan, TextRequest, Texts};

/// How what an index holds of a row compares with the table's row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Held {
    /// The key, the values and the vector agree, as closely as the index keeps them.
    Same,
    /// The key, a value or the vector differs.
    Different,
    /// The index has no row of that number.
    Absent,
}

/// Answers the searches of one index. Any thread may use it at any time.
pub struct Searcher {
    definition: Arc<IndexDefinition>,
    store: Arc<Store>,
    positions: Positions,
}

impl Searcher {
    /// An empty index with a store of its own.
    pub fn new(definition: Arc<IndexDefinition>, backend: Backend) -> Result<Self, IndexError> {
        let store = Arc::new(Store::new(&definition, backend)?);
        Ok(Self::on(store, definition))
    }

    /// An index on a store that may be shared.
    ///
    /// # Panics
    /// If the store has never [kept](Store::keep_columns_of) the index's columns.
    pub fn on(store: Arc<Store>, definition: Arc<IndexDefinition>) -> Self {
        let positions = Positions::new(&definition, &store.layout.read());
        Self { definition, store, positions }
    }

    /// The index as the schema defines it.
    pub fn definition(&self) -> &Arc<IndexDefinition> {
        &self.definition
    }

    /// The store that holds the index's rows.
    pub fn store(&self) -> &Arc<Store> {
        &self.store
    }

    /// Checks a request, compiles its predicate, and chooses how to answer it.
    pub fn prepare(&self, request: &Request<'_>) -> Result<Plan, SearchError> {
        self.prepare_with_beam(request, self.definition.options.search_beam)
    }

    /// Prepares a request as if this were the index's `search_beam_width`. Unlike a request's own
    /// beam, that is narrowed under a filter.
    pub fn prepare_with_beam(
        &self,
        request: &Request<'_>,
        search_beam: usize,
    ) -> Result<Plan, SearchError> {
        if self.definition.text.is_some() {
            return Err(SearchError::other_kind(&self.definition));
        }
        let options = IndexOptions { search_beam, ..self.definition.options };
        Plan::new(self.store.clone(), options, &self.positions, request)
    }

    /// Prepares a search and [runs](Plan::run) it.
    pub fn search(&self, request: &Request<'_>, hits: &mut Vec<Hit>) -> Result<(), SearchError> {
        self.prepare(request)?.run(hits)
    }

    /// Compiles a keyword search's predicate, and weighs its terms.
    pub fn prepare_text(&self, request: &TextRequest<'_>) -> Result<TextPlan, SearchError> {
        Ok(TextPlan::new(self.texts()?.clone(), &self.positions, request))
    }

    /// What this index's rows add to the statistics that a keyword search is scored by.
    pub fn statistics(&self, query: &Query) -> Result<Statistics, SearchError> {
        Ok(self.texts()?.read().index.statistics(query))
    }

    /// The rows that have every term of a text now, as a predicate for any index of the table.
    pub fn rows_with(&self, text: &str) -> Result<Predicate, SearchError> {
        Ok(self.texts()?.rows_with(text, &self.definition.key_columns)?)
    }

    fn texts(&self) -> Result<&Arc<Texts>, SearchError> {
        match &self.store.partitions {
            Partitions::Text(texts) => Ok(texts),
            _ => Err(SearchError::other_kind(&self.definition)),
        }
    }

    /// Compares what is held of a row with its key, value columns, and vector or text in the table.
    pub fn holds(
        &self,
        row: RowId,
        key: &PrimaryKey,
        values: &[Option<SmallBytes>],
        target: impl Into<Indexed>,
    ) -> Held {
        let key_length = self.definition.key_columns.len();
        let has_row = |table: &Table, slot| {
            let has_values = self.positions.fields[key_length..].iter().all(|it| {
                let wire = values[it.in_index - key_length].as_ref();
                let expected = wire.map(|wire| terms::cell(&it.field, wire)).transpose();
                expected.is_ok_and(|cell| cell.as_deref() == table.row(slot).cell(it.in_layout))
            });
            Some(table.key(slot)? == *key && has_values)
        };
        let held = match target.into() {
            Indexed::Vector(vector) => self.store.at(row, |partition, slot| {
                let has_row = has_row(&partition.table(), slot)?;
                Some(has_row && partition.vectors().holds(slot, &vector))
            }),
            Indexed::Text(text) => self.texts().ok().and_then(|texts| {
                let (document, held) = (Document::new(texts.analyzer, &text), texts.read());
                Some(has_row(&held.table, Slot(row.0))? && held.index.document(row.0)? == document)
            }),
        };
        match held {
            Some(true) => Held::Same,
            Some(false) => Held::Different,
            None => Held::Absent,
        }
    }
}
