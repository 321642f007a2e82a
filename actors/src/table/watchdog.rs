//! The actor that notices a TRUNCATE, which leaves no trace in the log.
//!
//! It keeps reading one *witness*: the row that has been unchanged for longest. If the table has
//! lost that row and the log does not say why, the table is scanned again. The cluster's history
//! shows that some table is being truncated, but not which, or when that is done. So it only makes
//! the watchdog look more often.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use pilotfish_merge::{Subscriber, TargetState};
use pilotfish_model::Moment;

use super::actors::{Actors, Ending};
use super::handles::Table;
use crate::error::RequestError;

const CALM_PERIOD: Duration = Duration::from_secs(3);
const ALERT_PERIOD: Duration = Duration::from_millis(250);

/// How long after its request a TRUNCATE has usually ended.
const ALERT_TIME: Duration = Duration::from_secs(3);

/// A probe proves nothing if its witness is being written just then.
const PROBES_AT_START: usize = 3;

/// What reading the witness showed.
enum Probe {
    /// The table has not been truncated since this moment.
    Present {
        learnt: Moment,
    },
    Lost,
    Inconclusive,
}

pub(super) struct Watchdog {
    table: Arc<Table>,
    alert_until: Moment,
    /// A TRUNCATE was requested after this moment, and no witness has yet ruled it out.
    suspect_since: Option<Moment>,
    /// When the table is to be scanned again, for each TRUNCATE that no witness can rule out.
    rescans: VecDeque<Moment>,
}

impl Watchdog {
    pub(super) fn spawn(actors: &mut Actors, table: Arc<Table>) {
        let (alert_until, suspect_since, rescans) = Default::default();
        actors.spawn(Self { table, alert_until, suspect_since, rescans }.run());
    }

    async fn run(mut self) -> Ending {
        let (service, merger) = (&self.table.context.service, &self.table.merger);
        let mut cues = service.cues.truncation.clone();
        cues.mark_unchanged();
        let mut retry = self.table.context.report.problems.retry("read a row from the table");
        loop {
            let now = service.clock.moment();
            let is_alert = now < self.alert_until || !self.rescans.is_empty();
            if self.rescans.pop_front_if(|due| *due <= now).is_some() {
                merger.lose_track("a table was truncated");
            }
            tokio::select! {
                biased;
                Ok(()) = cues.changed() => {
                    self.suspect_since.get_or_insert(*cues.borrow_and_update());
                    self.alert_until = service.clock.moment() + ALERT_TIME;
                }
                () = service.next_tick(if is_alert { ALERT_PERIOD } else { CALM_PERIOD }) => {}
            }
            // A row learnt of since may have been written after the TRUNCATE, and proves nothing.
            // But then all rows are that new, and few enough to be read again.
            if let Some(since) = self.suspect_since
                && merger.witness(None).await?.is_none_or(|row| row.learnt >= since)
            {
                self.suspect_since = None;
                self.rescans.push_back(self.alert_until);
            }
            let has_ended = service.clock.moment() >= self.alert_until;
            match probe(&self.table, None, is_alert).await {
                Ok(Probe::Lost) => {
                    retry.succeeded();
                    self.suspect_since = None;
                    merger.lose_track("rows have vanished from the table, as by TRUNCATE");
                }
                Ok(Probe::Present { learnt }) => {
                    retry.succeeded();
                    self.suspect_since.take_if(|since| has_ended && learnt < *since);
                }
                Ok(Probe::Inconclusive) => _ = retry.succeeded(),
                Err(error) => retry.failed(error).await,
            }
        }
    }
}

/// Has the table scanned again unless a graph that was `loaded` from a snapshot then, and has
/// caught up with the log, shows that there was no TRUNCATE. The cluster's history is of no help
/// here, since it lasts only an hour.
pub(crate) async fn rule_out_truncation(table: &Table, subscriber: Subscriber, loaded: Moment) {
    let probe = || probe(table, Some(subscriber), false);
    for _ in 0..PROBES_AT_START {
        match table.context.report.problems.persist("read a row from the table", probe).await {
            Probe::Present { learnt } if learnt < loaded => return,
            Probe::Lost => {
                return table.merger.lose_track("the table was truncated after the snapshot");
            }
            Probe::Present { .. } | Probe::Inconclusive => {}
        }
    }
    let why = "no row of the snapshot is unchanged, so a TRUNCATE cannot be ruled out";
    table.merger.lose_track_of(subscriber, why);
}

async fn probe(
    table: &Table,
    of: Option<Subscriber>,
    is_alert: bool,
) -> Result<Probe, RequestError> {
    let Some(witness) = table.merger.witness(of).await? else { return Ok(Probe::Inconclusive) };
    let context = &table.context;
    let found = context.read_row(&context.log.projection(), witness.key.clone()).await;
    if !context.log.projection().contains(witness.target) {
        return Ok(Probe::Inconclusive);
    }
    let written = found?.cell(witness.target).map(|cell| cell.written);
    if written == witness.written {
        return Ok(Probe::Present { learnt: witness.learnt });
    }
    // Nearly always the log explains it, and the nearer look is far cheaper.
    let settings = context.settings.load_full();
    for reach in [settings.fresh_window, settings.horizon()] {
        table.tailer.read_since(context.service.clock.wall() - reach).await?;
        let facts = table.merger.port(witness.subscriber).facts(vec![witness.key.clone()]).await;
        let Some(row) = facts.unwrap_or_default().pop().flatten() else {
            return Ok(Probe::Inconclusive);
        };
        // A table that is loaded again after its TRUNCATE can bring the witness back meanwhile.
        let is_reloaded = is_alert && written.is_none() && row.state == TargetState::Live;
        if row != witness && !is_reloaded {
            return Ok(Probe::Inconclusive);
        }
    }
    Ok(Probe::Lost)
}
