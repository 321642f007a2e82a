//! Waits until searches find the rows, by asking as an application would: through CQL.

use std::time::Duration;

use scylla::client::session::Session;
use tokio::time::{Instant, sleep};

use super::error::LoadError;
use super::event::Event;
use super::rows::{Row, key_terms};
use crate::db::{DbError, Select, Term};
use crate::plan::Plan;

const POLL: Duration = Duration::from_millis(200);

/// How long nothing may change: when searches fail, and when the index is known to be at work.
const TIMEOUT_WHEN_FAILING: Duration = Duration::from_secs(30);
const TIMEOUT_WHEN_WORKING: Duration = Duration::from_secs(600);

/// A new index answers only once it has scanned the whole table, so any answer will do. One that
/// existed follows the log in order, and has every row once it has the last few.
pub(super) async fn until_searchable(
    session: &Session,
    plan: &Plan,
    last_rows: impl Iterator<Item = &Row>,
    on_event: &mut dyn FnMut(Event<'_>),
) -> Result<(), LoadError> {
    let probes = last_rows.filter_map(|row| Some((row, terms(plan, row)?)));
    for (row, terms) in probes.take(if plan.index.exists { usize::MAX } else { 1 }) {
        let vector = plan.vector_column.name.as_str();
        let select = Select { table: &plan.table, columns: vec![vector], terms: &terms };
        let (mut last_state, mut since) = (String::new(), Instant::now());
        loop {
            let (state, is_working) =
                match select.nearest(session, (vector, row.vector_wire()), 1).await {
                    Ok(rows) if !rows.is_empty() || !plan.index.exists => break,
                    Ok(_) => ("the index has not reached the last rows yet".to_owned(), true),
                    // ScyllaDB 2025.4, where there is no way to ask for one row.
                    Err(error) if error.to_string().contains("does not support filtering") => {
                        return Ok(());
                    }
                    Err(error @ DbError::Failed(_)) => {
                        return Err(LoadError::NotSearchable(error.to_string()));
                    }
                    // The second is an older index's answer, while the new one is being built.
                    Err(error) => {
                        let state = error.to_string();
                        let is_building = state.contains("% built")
                            || (!plan.index.exists && state.contains("cannot filter"));
                        (state, is_building)
                    }
                };
            let timeout = if is_working { TIMEOUT_WHEN_WORKING } else { TIMEOUT_WHEN_FAILING };
            if state != last_state {
                on_event(Event::Waiting(&state));
                last_state = state;
                if is_working {
                    since = Instant::now();
                }
            }
            if since.elapsed() > timeout {
                return Err(LoadError::NotSearchable(last_state));
            }
            sleep(POLL).await;
        }
    }
    Ok(())
}

/// A filter that the row must pass, or `None` if the index will never hold the row.
fn terms(plan: &Plan, row: &Row) -> Option<Vec<Term>> {
    let mut terms = if plan.index.exists { key_terms(plan, &row.key(plan)) } else { Vec::new() };
    for name in &plan.index.partition {
        let (_, cell) = plan.columns().zip(&row.cells).find(|(column, _)| column.name == *name)?;
        if !terms.iter().any(|term| term.column == *name) {
            terms.push(Term::equal(name, cell.as_ref()?));
        }
    }
    // Only the new index can answer these, so an older one of the table does not stand in for it.
    let filtered = plan
        .columns()
        .zip(&row.cells)
        .filter(|(column, _)| !plan.index.exists && plan.index.filtering.contains(&column.name));
    terms.extend(
        filtered.filter_map(|(column, cell)| Some(Term::equal(&column.name, cell.as_ref()?))),
    );
    Some(terms)
}
