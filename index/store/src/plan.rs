//! A search that has been checked, compiled and planned, and is ready to run on any thread.

use std::sync::Arc;

use pilotfish_model::{IndexOptions, first_not_finite};
use pilotfish_vector::Query;

use crate::condition::{Condition, Conjunction};
use crate::error::SearchError;
use crate::local::Scope;
use crate::planner::{Search, Strategy};
use crate::positions::Positions;
use crate::request::{Hit, Request};
use crate::store::{Partitions, Store, check_length};

/// About a millisecond of comparing vectors, counted in their components.
const LONG_SEARCH: usize = 16_000_000;

/// A prepared search. Each run sees the rows as they are then.
pub struct Plan {
    store: Arc<Store>,
    options: IndexOptions,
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
        let search = Search { options: &options, query, conditions: &conditions };
        let access = match &store.partitions {
            Partitions::Global(partition) => Access::Global(partition.plan(search)),
            Partitions::Local(index) => Access::Local(index.plan(of_partitions, local, search)),
        };
        Ok(Self { store, options, vector: vector.into(), limit, beam, exact, conditions, access })
    }

    /// Whether it may take over a millisecond or so, and is best kept off an I/O thread.
    pub fn is_long(&self) -> bool {
        let cost = match &self.access {
            Access::Global(strategy) => strategy.cost,
            Access::Local(scope) => scope.cost(),
        };
        cost.saturating_mul(self.options.dimensions.max(128)) > LONG_SEARCH
    }

    /// Replaces `hits` with the nearest `min(limit, matching rows)` rows, nearest first, each once.
    pub fn run(&self, hits: &mut Vec<Hit>) -> Result<(), SearchError> {
        hits.clear();
        let Self { limit, beam, exact, .. } = *self;
        let query = Query { vector: &self.vector, limit, beam, exact };
        let search = Search { options: &self.options, query, conditions: &self.conditions };
        match (&self.store.partitions, &self.access) {
            _ if limit == 0 => {}
            (Partitions::Global(partition), Access::Global(strategy)) => {
                partition.search(search, *strategy, hits)?;
            }
            (Partitions::Local(local), Access::Local(scope)) => {
                local.search(scope, search, hits)?
            }
            _ => unreachable!("a plan is made for its store"),
        }
        Ok(())
    }
}
