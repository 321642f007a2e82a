//! A search that has been checked, compiled and planned, and is ready to run on any thread.

use std::sync::Arc;

use pilotfish_model::{Column, IndexOptions, first_not_finite};
use pilotfish_vector::Query;

use crate::condition::{Condition, Conjunction};
use crate::error::SearchError;
use crate::local::Scope;
use crate::planner::{Search, Strategy};
use crate::positions::Positions;
use crate::request::{Hit, Request, sort_hits};
use crate::store::{Partitions, Store, check_length};

/// About a millisecond of comparing vectors, counted in their components.
const LONG_SEARCH: usize = 16_000_000;

/// A prepared search. Each run sees the rows as they are then.
pub struct Plan {
    store: Arc<Store>,
    options: IndexOptions,
    key_columns: Arc<[Column]>,
    vector: Box<[f32]>,
    limit: usize,
    beam: Option<usize>,
    exact: bool,
    /// The conditions that rows of one partition may differ in.
    conditions: Conjunction,
    access: Access,
}

enum Access {
    Global(Strategy),
    Local(Scope),
}

impl Plan {
    pub(crate) fn new(
        store: Arc<Store>,
        options: IndexOptions,
        positions: &Positions,
        &Request { vector, limit, predicate, beam, exact }: &Request<'_>,
    ) -> Result<Self, SearchError> {
        check_length(&options, vector)?;
        first_not_finite(vector)
            .map_or(Ok(()), |position| Err(SearchError::NotFinite(position)))?;
        let (mut conditions, local) =
            (Conjunction::compile(predicate, positions), &positions.local);
        let is_local = |it: &mut Condition| !local.is_empty() && it.reads_only(local);
        let of_partitions = Conjunction(conditions.0.extract_if(.., is_local).collect());
        let query = Query { vector, limit, beam, exact };
        let key_columns = positions.key_columns.clone();
        let search =
            Search { options: &options, key_columns: &key_columns, query, conditions: &conditions };
        let access = match &store.partitions {
            Partitions::Global(partition) => Access::Global(partition.plan(search)),
            Partitions::Local(index) => Access::Local(index.plan(of_partitions, local, search)),
            Partitions::Text(_) => unreachable!("the searcher has checked the index's kind"),
        };
        let vector = vector.into();
        Ok(Self { store, options, key_columns, vector, limit, beam, exact, conditions, access })
    }

    /// Whether it may take over a millisecond or so, and is best kept off an I/O thread.
    pub fn is_long(&self) -> bool {
        let cost = match &self.access {
            Access::Global(strategy) => strategy.cost,
            Access::Local(scope) => scope.cost(),
        };
        cost.saturating_mul(self.options.dimensions.max(128)) > LONG_SEARCH
    }

    /// How the search will be answered, in words.
    pub fn describe(&self) -> String {
        let search = self.search();
        match &self.access {
            Access::Global(strategy) => strategy.describe(search),
            Access::Local(scope) => scope.describe(search),
        }
    }

    /// Replaces `hits` with the nearest `min(limit, matching rows)` rows, nearest first, each once.
    /// Rows at one distance come in key order.
    pub fn run(&self, hits: &mut Vec<Hit>) -> Result<(), SearchError> {
        hits.clear();
        let search = self.search();
        match (&self.store.partitions, &self.access) {
            _ if self.limit == 0 => {}
            (Partitions::Global(partition), Access::Global(strategy)) => {
                partition.search(search, *strategy, hits)?;
            }
            (Partitions::Local(local), Access::Local(scope)) => {
                local.search(scope, search, hits)?
            }
            _ => unreachable!("a plan is made for its store"),
        }
        sort_hits(hits, &self.key_columns);
        Ok(())
    }

    fn search(&self) -> Search<'_> {
        let Self { options, key_columns, vector, conditions, .. } = self;
        let query = Query { vector, limit: self.limit, beam: self.beam, exact: self.exact };
        Search { options, key_columns, query, conditions }
    }
}
