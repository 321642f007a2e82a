//! Waits until searches find the rows, by asking as an application would: through CQL.

use std::time::Duration;

use pilotfish_model::Column;
use scylla::client::session::Session;
use tokio::time::{Instant, sleep};

use super::error::LoadError;
use super::event::Event;
use super::rows::Row;
use super::stats::LoadStats;
use crate::db::{DbError, Select, Term};
use crate::plan::{IndexPlan, Plan};

const POLL: Duration = Duration::from_millis(200);
const CATCHING_UP: &str = "the index has not reached the last rows yet";

/// How long nothing may change: when searches fail, and when the index is known to be at work.
const TIMEOUT_WHEN_FAILING: Duration = Duration::from_secs(30);
const TIMEOUT_WHEN_WORKING: Duration = Duration::from_secs(600);

/// Waits until searches through CQL find the rows that were loaded.
///
/// A new index answers only once it has scanned the whole table, so any answer will do. One that
/// existed follows the log in order, and has every row once it has the last few.
pub async fn until_searchable(
    session: &Session,
    plan: &Plan,
    loaded: &LoadStats,
    on_event: &mut dyn FnMut(Event<'_>),
) -> Result<(), LoadError> {
    let probes = loaded.last_rows.iter().filter_map(|row| Some((row, terms(plan, row)?)));
    for (row, terms) in probes.take(if plan.index.exists { usize::MAX } else { 1 }) {
        let vector = plan.vector_column.name.as_str();
        let near = Some((vector, row.vector_wire(), 1));
        let select = Select { table: &plan.table, columns: vec![vector], terms: &terms, near };
        let (mut last_state, mut since) = (String::new(), Instant::now());
        loop {
            let state = match select.run(session).await {
                Ok(rows) if !rows.is_empty() || !plan.index.exists => break,
                Ok(_) => CATCHING_UP.to_owned(),
                // ScyllaDB 2025.4, where there is no way to ask for one row.
                Err(error) if error.to_string().contains("does not support filtering") => {
                    return Ok(());
                }
                Err(error @ DbError::Failed(_)) => {
                    return Err(LoadError::NotSearchable(error.to_string()));
                }
                Err(error) => error.to_string(),
            };
            // The last is an older index's answer, while the new one is being built.
            let is_working = state == CATCHING_UP
                || state.contains("% built")
                || (!plan.index.exists && state.contains("cannot filter"));
            if state != last_state {
                on_event(Event::Waiting(&state));
                since = if is_working { Instant::now() } else { since };
            }
            let timeout = if is_working { TIMEOUT_WHEN_WORKING } else { TIMEOUT_WHEN_FAILING };
            if since.elapsed() > timeout {
                return Err(LoadError::NotSearchable(state));
            }
            last_state = state;
            sleep(POLL).await;
        }
    }
    Ok(())
}

/// A filter that the row must pass, or `None` if the index will never hold the row.
fn terms(plan: &Plan, row: &Row) -> Option<Vec<Term>> {
    let (IndexPlan { statement: index, exists, .. }, mut terms) = (&plan.index, Vec::new());
    for (Column { name, kind, is_multi_cell, .. }, cell) in plan.columns().zip(&row.cells) {
        // Only a new index can answer for these, so an older one does not stand in for it.
        let is_telling = !exists && index.filtering.contains(name) && !is_multi_cell;
        if (*exists && kind.is_key()) || index.partition.contains(name) || is_telling {
            terms.extend(cell.as_ref().map(|value| Term::equal(name, value)));
        }
    }
    let is_given = |name: &String| terms.iter().any(|term| term.column == *name);
    index.partition.iter().all(is_given).then_some(terms)
}
