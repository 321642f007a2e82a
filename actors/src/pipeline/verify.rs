//! Comparing the index itself with the table, row by row.
//!
//! A scan is no snapshot, so a difference that it meets is only a suspicion. A suspect is read
//! again between two readings of the log. It counts only if it still differs and the log showed no
//! write to it in all that time.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pilotfish_merge::{Rejection, RowFacts, SETTLE};
use pilotfish_model::{Moment, Observation, PrimaryKey, RowId, Timestamp};
use pilotfish_store::Held;
use tokio::task::block_in_place;
use tokio_util::task::AbortOnDropHandle;

use super::scan::Plan;
use super::{Pipeline, Stopped, rereads};
use crate::RequestError;

/// How often a suspect that is being written is looked at again.
const ROUNDS: usize = 3;
const KEYS_NAMED: usize = 100;

/// How long the table may keep failing, or the log stay unread, before the comparison is given up.
const PATIENCE: Duration = Duration::from_secs(10);

/// The table and the index can disagree by this much on when a cell expires.
const EXPIRY_SLACK_SECONDS: u32 = 3;

/// How an index compares with its table.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verification {
    /// Rows with a vector that were read from the table.
    pub rows: u64,
    /// In the table, but not in the index.
    pub missing: Findings,
    /// In both, with another vector or other filtering values.
    pub stale: Findings,
    /// In the index, but not in the table.
    pub surplus: Findings,
    /// In the index, where no walk of the graph can get to them.
    pub unreachable: Findings,
    /// Rows whose vectors cannot be indexed.
    pub rejected: u64,
    /// Rows that were written too often to be judged.
    pub in_flight: u64,
    /// Whether what was found has been mended.
    pub repaired: bool,
}

impl Verification {
    /// Whether nothing was found.
    pub fn is_clean(&self) -> bool {
        [&self.missing, &self.stale, &self.surplus, &self.unreachable]
            .iter()
            .all(|it| it.count == 0)
    }
}

/// The rows with one kind of fault.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Findings {
    /// How many there are.
    pub count: u64,
    /// The first of their keys, as `explain` takes them.
    pub keys: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    Missing,
    Stale,
    Surplus,
    Unreachable,
}

/// What the scan has found so far.
#[derive(Default)]
struct Audit {
    report: Verification,
    suspects: BTreeSet<PrimaryKey>,
    met: HashSet<RowId>,
}

impl Pipeline {
    pub(crate) async fn verify(
        self: Arc<Self>,
        repair: bool,
    ) -> Result<Verification, RequestError> {
        let runtime = self.runtime.clone();
        let work = async move { self.while_running(self.compare_with_table(repair)).await };
        AbortOnDropHandle::new(runtime.spawn(work)).await.unwrap_or(Err(RequestError::NotReady))
    }

    async fn compare_with_table(&self, repair: bool) -> Result<Verification, RequestError> {
        let _only_one = self.verifying.try_lock().map_err(|_| RequestError::Busy)?;
        if !*self.is_published.borrow() {
            return Err(RequestError::NotReady);
        }
        let Audit { mut report, mut suspects, met } = self.audit().await?;
        let mut faults = Vec::new();
        let orphans = self.suspect_the_unmet(&met, &mut suspects).await?;
        faults.extend(orphans.iter().map(|(_, key)| (key.clone(), Fault::Surplus)));
        for _ in 0..ROUNDS {
            if !suspects.is_empty() {
                suspects = self.try_suspects(suspects, &mut faults).await?;
            }
        }
        faults.extend(self.unreachable().await?.into_iter().map(|key| (key, Fault::Unreachable)));

        report.in_flight = suspects.len() as u64;
        for (key, fault) in &faults {
            let findings = match fault {
                Fault::Missing => &mut report.missing,
                Fault::Stale => &mut report.stale,
                Fault::Surplus => &mut report.surplus,
                Fault::Unreachable => &mut report.unreachable,
            };
            findings.count += 1;
            if findings.keys.len() < KEYS_NAMED {
                findings.keys.push(self.index.key_to_text(key));
            }
        }
        if repair && !faults.is_empty() {
            let mend = self.monitor.with(move |rows, now| {
                rows.disown(orphans.into_iter().map(|(row, _)| row).collect());
                faults.iter().for_each(|(key, _)| rows.repair(key, now));
            });
            mend.await?;
            self.monitor.flush().await?;
            report.repaired = true;
        }
        Ok(report)
    }

    async fn audit(&self) -> Result<Audit, RequestError> {
        let audit = Mutex::new(Audit::default());
        let take = |page: Vec<Observation>, _| {
            let audit = &audit;
            async move {
                let facts = self.facts(page.iter().map(|row| row.key.clone()).collect()).await?;
                let mut audit = audit.lock();
                for (row, facts) in page.into_iter().zip(facts) {
                    audit.report.rows += u64::from(row.vector.is_some());
                    audit.report.rejected += u64::from(self.rejection(&row).is_some());
                    audit.met.extend(facts.as_ref().and_then(|facts| facts.row));
                    if self.fault(&row, facts.as_ref()).is_some() {
                        audit.suspects.insert(row.key);
                    }
                }
                Ok(())
            }
        };
        let mut plan = Plan::full(self.handle.settings());
        plan.patience = PATIENCE;
        self.scan(plan, take).await?;
        Ok(audit.into_inner())
    }

    /// Suspects the index's entries that the scan did not meet. Returns those that no known row
    /// accounts for, which no write can explain.
    async fn suspect_the_unmet(
        &self,
        met: &HashSet<RowId>,
        suspects: &mut BTreeSet<PrimaryKey>,
    ) -> Result<Vec<(RowId, PrimaryKey)>, Stopped> {
        let mut unmet = block_in_place(|| self.searcher.rows());
        unmet.retain(|row| !met.contains(row));
        let searcher = self.searcher.clone();
        let (known, orphans): (Vec<_>, Vec<_>) = (self.monitor)
            .at_rest(move |rows| {
                let held = unmet.into_iter().filter_map(|row| Some((row, searcher.key(row)?)));
                held.partition(|(row, key)| rows.facts(key).is_some_and(|it| it.row == Some(*row)))
            })
            .await?;
        suspects.extend(known.into_iter().map(|(_, key)| key));
        Ok(orphans)
    }

    /// Adds the suspects that surely differ to `faults`, and returns those that are being written.
    async fn try_suspects(
        &self,
        suspects: BTreeSet<PrimaryKey>,
        faults: &mut Vec<(PrimaryKey, Fault)>,
    ) -> Result<BTreeSet<PrimaryKey>, RequestError> {
        let began = Moment::now();
        self.catch_up_in_full().await?;
        let mut differing = Vec::new();
        for keys in Vec::from_iter(suspects).chunks(rereads::BATCH) {
            let (found, failure) = self.read_rows(keys.to_vec()).await;
            failure.map_or(Ok(()), Err)?;
            let facts = self.facts(found.iter().map(|row| row.key.clone()).collect()).await?;
            for (row, facts) in found.into_iter().zip(facts) {
                if let Some(fault) = self.fault(&row, facts.as_ref()) {
                    differing.push((row.key.clone(), fault, is_expiring(&row, facts.as_ref())));
                }
            }
        }
        if differing.is_empty() {
            return Ok(BTreeSet::new());
        }
        tokio::time::sleep(SETTLE).await;
        self.catch_up_in_full().await?;
        let facts = self.facts(differing.iter().map(|(key, ..)| key.clone()).collect()).await?;
        let mut moving = BTreeSet::new();
        for ((key, fault, is_expiring), facts) in differing.into_iter().zip(facts) {
            if is_expiring || facts.is_some_and(|facts| facts.doubted || facts.learnt >= began) {
                moving.insert(key);
            } else {
                faults.push((key, fault));
            }
        }
        Ok(moving)
    }

    /// An edit in progress can cut a row off for an instant, so only those found twice count.
    async fn unreachable(&self) -> Result<Vec<PrimaryKey>, Stopped> {
        let first: HashSet<RowId> =
            block_in_place(|| self.searcher.unreachable()).into_iter().collect();
        if first.is_empty() {
            return Ok(Vec::new());
        }
        self.monitor.flush().await?;
        let again = block_in_place(|| self.searcher.unreachable()).into_iter();
        Ok(again
            .filter(|row| first.contains(row))
            .filter_map(|row| self.searcher.key(row))
            .collect())
    }

    async fn catch_up_in_full(&self) -> Result<(), RequestError> {
        let catching_up = self.catch_up(Timestamp::now() - self.handle.settings().horizon());
        let mut catching_up = std::pin::pin!(catching_up);
        loop {
            match tokio::time::timeout(PATIENCE, &mut catching_up).await {
                Ok(outcome) => return outcome,
                Err(_) if self.handle.record().fine.up => {}
                Err(_) => return Err(RequestError::LogStalled(PATIENCE)),
            }
        }
    }

    pub(super) async fn facts(
        &self,
        keys: Vec<PrimaryKey>,
    ) -> Result<Vec<Option<RowFacts>>, Stopped> {
        self.monitor.with(move |rows, _| keys.iter().map(|key| rows.facts(key)).collect()).await
    }

    pub(super) fn rejection(&self, row: &Observation) -> Option<Rejection> {
        Rejection::of(row.vector.as_ref()?.value.as_deref()?, &self.index.options)
    }

    /// How the index differs from a row as it was read.
    pub(super) fn fault(&self, row: &Observation, facts: Option<&RowFacts>) -> Option<Fault> {
        let vector = row.vector.as_ref().and_then(|cell| cell.value.as_deref());
        let vector = vector.filter(|_| self.rejection(row).is_none());
        let held = facts.and_then(|facts| Some((facts.row?, &facts.key)));
        let held = held.filter(|(number, _)| self.searcher.key(*number).is_some());
        match (vector, held) {
            (None, None) => None,
            (None, Some(_)) => Some(Fault::Surplus),
            (Some(_), None) => Some(Fault::Missing),
            (Some(vector), Some((number, key))) => {
                let values = row.values.iter().map(|cell| Some(cell.as_ref()?.value.clone()));
                let values: Vec<_> = values.collect();
                let same = self.searcher.holds(number, key, &values, vector) == Held::Same;
                (!same).then_some(Fault::Stale)
            }
        }
    }
}

fn is_expiring(row: &Observation, facts: Option<&RowFacts>) -> bool {
    let now = Timestamp::now().seconds();
    let vector =
        [row.vector.as_ref().and_then(|cell| cell.expires), facts.and_then(|it| it.expires)];
    let values = row.values.iter().flatten().map(|cell| cell.expires);
    vector.into_iter().chain(values).flatten().any(|at| at.abs_diff(now) <= EXPIRY_SLACK_SECONDS)
}
