//! The actor that notices a TRUNCATE, which leaves no trace in the log.
//!
//! It keeps reading one *witness*: the row that has been unchanged for longest. If the table has
//! lost that row and the log does not say why, the table is scanned again. The cluster's history
//! shows that some table is being truncated, but not which, or when that is done. So it only makes
//! the watchdog look more often.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use pilotfish_merge::{RowFacts, VectorState};
use pilotfish_model::{Moment, Timestamp};

use super::{Ending, Pipeline, Stopped};
use crate::RequestError;
use crate::tick::next_tick;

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

impl Pipeline {
    pub(super) async fn watch_for_truncation(self: Arc<Self>) -> Ending {
        let mut cues = self.context.cues.truncation.clone();
        cues.mark_unchanged();
        let mut retry = self.handle.problems.retry("read a row from the table");
        let mut alert_until = Moment::default();
        let mut rescans = VecDeque::new();
        loop {
            let is_alert = Moment::now() < alert_until || !rescans.is_empty();
            let period = if is_alert { ALERT_PERIOD } else { CALM_PERIOD };
            if rescans.pop_front_if(|due| *due <= Moment::now()).is_some() {
                self.rescan("a table was truncated").await?;
            }
            tokio::select! {
                () = next_tick(period) => {}
                Ok(()) = cues.changed() => {
                    let requested_after = *cues.borrow_and_update();
                    alert_until = Moment::now() + ALERT_TIME;
                    // A row learnt of since may have been written after the TRUNCATE, and proves
                    // nothing. But then all rows are that new, and few enough to be read again.
                    if self.witness().await?.is_none_or(|row| row.learnt >= requested_after) {
                        rescans.push_back(alert_until);
                    }
                }
            }
            match self.probe(is_alert).await {
                Ok(Probe::Lost) => {
                    retry.succeeded();
                    self.rescan("rows have vanished from the table, as by TRUNCATE").await?;
                    self.passes.finished().await;
                }
                Ok(_) => _ = retry.succeeded(),
                Err(error) => retry.failed(error).await,
            }
        }
    }

    /// For an index that was loaded from a snapshot, and has caught up with the log. The cluster's
    /// history is of no help here, since it lasts only an hour.
    pub(super) async fn rescan_unless_untruncated_since(
        &self,
        loaded: Moment,
    ) -> Result<(), Stopped> {
        let probe = || self.probe(false);
        for _ in 0..PROBES_AT_START {
            match self.handle.problems.persist("read a row from the table", probe).await {
                Probe::Present { learnt } if learnt < loaded => return Ok(()),
                Probe::Lost => {
                    return self.rescan("the table was truncated after the snapshot").await;
                }
                Probe::Present { .. } | Probe::Inconclusive => {}
            }
        }
        self.rescan("no row of the snapshot is unchanged, so a TRUNCATE cannot be ruled out").await
    }

    async fn witness(&self) -> Result<Option<RowFacts>, Stopped> {
        self.monitor.with(|rows, now| rows.witness(now)).await
    }

    async fn probe(&self, is_alert: bool) -> Result<Probe, RequestError> {
        let Some(witness) = self.witness().await? else { return Ok(Probe::Inconclusive) };
        let written = self.table.read(witness.key.clone()).await?.vector.map(|cell| cell.written);
        if written == witness.written {
            return Ok(Probe::Present { learnt: witness.learnt });
        }
        // Nearly always the log explains it, and the nearer look is far cheaper.
        let settings = self.handle.settings();
        for reach in [settings.fresh_window, settings.horizon()] {
            self.read_log_since(Timestamp::now() - reach).await?;
            let key = witness.key.clone();
            let Some(row) = self.monitor.with(move |rows, _| rows.facts(&key)).await? else {
                return Ok(Probe::Inconclusive);
            };
            // A table that is loaded again after its TRUNCATE can bring the witness back meanwhile.
            let is_reloaded = is_alert && written.is_none() && row.vector == VectorState::Indexed;
            if row != witness && !is_reloaded {
                return Ok(Probe::Inconclusive);
            }
        }
        Ok(Probe::Lost)
    }
}
