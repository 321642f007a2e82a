//! One index's view of its store.

use std::sync::Arc;

use pilotfish_model::{IndexDefinition, IndexOptions, PrimaryKey, RowId, SmallBytes};
use pilotfish_vector::{Backend, IndexError};

use crate::error::SearchError;
use crate::plan::Plan;
use crate::positions::Positions;
use crate::request::{Hit, Request};
use crate::row::Tested;
use crate::store::Store;
use crate::terms;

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
        let options = IndexOptions { search_beam, ..self.definition.options };
        Plan::new(self.store.clone(), options, &self.positions, request)
    }

    /// Prepares a search and [runs](Plan::run) it.
    pub fn search(&self, request: &Request<'_>, hits: &mut Vec<Hit>) -> Result<(), SearchError> {
        self.prepare(request)?.run(hits)
    }

    /// Compares what is held of a row with its key, value columns and vector in the table.
    pub fn holds(
        &self,
        row: RowId,
        key: &PrimaryKey,
        values: &[Option<SmallBytes>],
        vector: &[f32],
    ) -> Held {
        let key_length = self.definition.key_columns.len();
        let held = self.store.at(row, |partition, slot| {
            let table = partition.table();
            let has_row = table.key(slot)? == *key
                && self.positions.fields[key_length..].iter().all(|it| {
                    let wire = values[it.in_index - key_length].as_ref();
                    let expected = wire.map(|wire| terms::cell(&it.field, wire)).transpose();
                    expected.is_ok_and(|cell| cell.as_deref() == table.row(slot).cell(it.in_layout))
                });
            drop(table);
            Some(has_row && partition.vectors().holds(slot, vector))
        });
        match held {
            Some(true) => Held::Same,
            Some(false) => Held::Different,
            None => Held::Absent,
        }
    }
}
