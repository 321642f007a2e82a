//! Waits until searches find the rows, by asking as an application would: through CQL.

use std::time::Duration;

use pilotfish_model::Column;
use scylla::client::session::Session;
use tokio::time::{Instant, sleep};

use super::error::LoadError;
use super::event::Event;
use super::rows::Row;
use super::stats::LoadStats;
use crate::db::{DbError, Destination, Ranking, Select, Term};
use crate::plan::{IndexPlan, Plan};

const POLL: Duration = Duration::from_millis(200);
const CATCHING_UP: &str = "the index has not reached the last rows yet";

/// How long nothing may change: when searches fail, and when the index is known to be at work.
const TIMEOUT_WHEN_FAILING: Duration = Duration::from_secs(30);
const TIMEOUT_WHEN_WORKING: Duration = Duration::from_secs(600);

/// What is added for each row where a build shows no progress, and so may only be slow.
const TIMEOUT_PER_ROW: Duration = Duration::from_millis(10);

const NO_PROGRESS: &str =
    "this release of the database does not pass on how far a build is; `pilotfish status` shows it";

/// `IF NOT EXISTS` succeeds without creating an index that the database takes for a duplicate.
pub(super) async fn ensure_created(session: &Session, plan: &Plan) -> Result<(), LoadError> {
    let existing = Destination::read(session, &plan.table).await?.index_names;
    let missing = plan.index.statement.name.clone().filter(|name| !existing.contains(name));
    missing.map_or(Ok(()), |name| Err(LoadError::IndexNotCreated(name)))
}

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
    // No index stands in for one with another similarity function, so a probe might never be answered.
    if plan.index.has_rival {
        return Ok(());
    }
    let probes = loaded.last_rows.iter().filter_map(|row| Some((row, terms(plan, row)?)));
    for (row, terms) in probes.take(if plan.index.exists { usize::MAX } else { 1 }) {
        let vector = plan.vector_column.name.as_str();
        let near = Some(Ranking::near(vector, row.vector_wire(), 1));
        let select = Select { table: &plan.table, columns: vec![vector], terms: &terms, near };
        let (mut last_state, mut since) = (String::new(), Instant::now());
        loop {
            let outcome = select.run(session).await;
            let is_mute = outcome.as_ref().is_err_and(|error| is_bare_sign_of_work(plan, error));
            let state = match outcome {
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
            let is_working = is_mute
                || state == CATCHING_UP
                || state.contains("% built")
                || (!plan.index.exists && state.contains("cannot filter"));
            if state != last_state {
                if is_mute {
                    on_event(Event::Warning(NO_PROGRESS));
                }
                on_event(Event::Waiting(&state));
                since = if is_working { Instant::now() } else { since };
            }
            let timeout = if is_working { TIMEOUT_WHEN_WORKING } else { TIMEOUT_WHEN_FAILING };
            let rows = if is_mute { u32::try_from(plan.rows).unwrap_or(u32::MAX) } else { 0 };
            if since.elapsed() > timeout + TIMEOUT_PER_ROW * rows {
                return Err(LoadError::NotSearchable(state));
            }
            last_state = state;
            sleep(POLL).await;
        }
    }
    Ok(())
}

/// An older ScyllaDB drops our message, so the status must do. A 400 is an older index's refusal of
/// a filter that only the new one takes.
fn is_bare_sign_of_work(plan: &Plan, error: &DbError) -> bool {
    let IndexPlan { statement: index, exists, .. } = &plan.index;
    match error.bare_status() {
        Some(503) => true,
        Some(400) => !(*exists || (index.filtering.is_empty() && index.partition.is_empty())),
        _ => false,
    }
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
