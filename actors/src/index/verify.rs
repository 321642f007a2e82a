//! Comparing the index itself with the table, row by row.
//!
//! A scan is no snapshot, so a difference that it meets is only a suspicion. A suspect is read
//! again between two readings of the log. It counts only if it still differs and the log showed no
//! write to it in all that time.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use fixedbitset::FixedBitSet;
use pilotfish_merge::{RowFacts, SETTLE};
use pilotfish_model::{Observation, PrimaryKey, RowId};
use pilotfish_store::Store;

use super::build::{Build, Comparer, Fault};
use crate::config::IndexSettings;
use crate::error::{RequestError, Stopped};
use crate::problems::Problems;
use crate::table::context::READ_BATCH;
use crate::table::pages::{Pace, Pages};
use crate::workers::Work;

/// How often a suspect that is being written is looked at again.
const ROUNDS: usize = 3;
const KEYS_NAMED: usize = 100;

/// Each suspect's key is kept, outside the memory limit.
const MOST_SUSPECTS: usize = 1_000_000;

/// How long the table may keep failing, or the log stay unread, before the comparison is given up.
const PATIENCE: Duration = Duration::from_secs(10);

/// The table and the index can disagree by this much on when a cell expires.
const EXPIRY_SLACK_SECONDS: u32 = 3;

/// How an index compares with its table.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verification {
    /// Rows with a vector that were read from the table.
    pub rows: u64,
    /// Rows that are in the table, but not in the index.
    pub missing: Findings,
    /// Rows that are in both, with another vector or other filtering values.
    pub stale: Findings,
    /// Rows that are in the index, but not in the table.
    pub surplus: Findings,
    /// Rows that are in the index, where no walk of the graph can get to them.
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
    /// How many rows have the fault.
    pub count: u64,
    /// The first of their keys, as `explain` takes them.
    pub keys: Vec<String>,
}

/// Compares an index with its table, and mends what differs if `repair` says so.
pub(crate) async fn verify(
    build: Arc<Build>,
    settings: IndexSettings,
    problems: Problems,
    repair: bool,
) -> Result<Verification, RequestError> {
    let (report, suspects, faults) = Default::default();
    let mut verifier =
        Verifier { build: &build, comparer: build.comparer()?, settings, report, suspects, faults };
    let met = verifier.scan(&problems).await?;
    let orphans = verifier.suspect_the_unmet(&met).await?;
    verifier.faults.extend(orphans.iter().map(|(_, key)| (key.clone(), Fault::Surplus)));
    for _ in 0..ROUNDS {
        verifier.try_suspects().await?;
    }
    verifier.find_unreachable().await?;
    // A column that was dropped meanwhile would have made every row look stale.
    build.comparer()?;

    let Verifier { mut report, suspects, faults, .. } = verifier;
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
            findings.keys.push(build.searcher.definition().key_to_text(key));
        }
    }
    if repair && !faults.is_empty() {
        build.port.repair(faults.into_iter().map(|(key, _)| key).collect(), orphans);
        build.port.flush().await?;
        report.repaired = true;
    }
    Ok(report)
}

struct Verifier<'a> {
    build: &'a Build,
    comparer: Comparer<'a>,
    settings: IndexSettings,
    report: Verification,
    /// Rows that may differ.
    suspects: BTreeSet<PrimaryKey>,
    /// Rows that surely differ.
    faults: Vec<(PrimaryKey, Fault)>,
}

impl Verifier<'_> {
    /// Suspects the rows of the table that differ. Returns the index's entries that it met.
    async fn scan(&mut self, problems: &Problems) -> Result<FixedBitSet, RequestError> {
        let (mut pace, mut met) = (Pace::full(&self.settings), FixedBitSet::new());
        pace.patience = PATIENCE;
        let projection = self.comparer.projection.clone();
        let mut pages = Pages::start(&self.build.table.context, projection, pace, problems);
        while let Some(page) = pages.next().await? {
            page.unread.map_or(Ok(()), |unread| Err(RequestError::Unread(unread)))?;
            self.check_bound(0)?;
            let facts = self.facts(page.rows.iter().map(|row| &row.key)).await?;
            for (row, facts) in page.rows.into_iter().zip(facts) {
                self.report.rows += u64::from(self.comparer.target(&row).is_some());
                self.report.rejected += u64::from(self.comparer.rejection(&row).is_some());
                met.extend(facts.as_ref().and_then(|facts| Some(facts.row?.0 as usize)));
                if self.comparer.fault(&row, facts.as_ref()).is_some() {
                    self.suspects.insert(row.key);
                }
            }
        }
        Ok(met)
    }

    /// Suspects the index's entries that the scan did not meet. Returns those that no known row
    /// accounts for even once the edits under way are applied, which no write can explain.
    async fn suspect_the_unmet(
        &mut self,
        met: &FixedBitSet,
    ) -> Result<Vec<(RowId, PrimaryKey)>, RequestError> {
        let store = self.build.searcher.store();
        let mut unmet = self.list(Store::rows).await?;
        unmet.retain(|row| !met.contains(row.0 as usize));
        self.check_bound(unmet.len())?;
        let mut orphans: Vec<_> =
            unmet.into_iter().filter_map(|row| Some((row, store.key(row)?))).collect();
        for _ in 0..2 {
            let mut facts = self.facts(orphans.iter().map(|(_, key)| key)).await?.into_iter();
            let is_known = |(row, _): &mut (RowId, _)| {
                facts.next().flatten().is_some_and(|it| it.row == Some(*row))
            };
            self.suspects.extend(orphans.extract_if(.., is_known).map(|(_, key)| key));
            if !orphans.is_empty() {
                self.build.port.flush().await?;
                orphans.retain(|(row, key)| store.key(*row).as_ref() == Some(key));
            }
        }
        Ok(orphans)
    }

    /// Fails if there would be too many suspects with so many more.
    fn check_bound(&self, more: usize) -> Result<(), RequestError> {
        let is_within = self.suspects.len() + more <= MOST_SUSPECTS;
        is_within.then_some(()).ok_or(RequestError::TooManyFaults(MOST_SUSPECTS))
    }

    /// Moves the suspects that surely differ to the faults, and keeps those that are being written.
    async fn try_suspects(&mut self) -> Result<(), RequestError> {
        if self.suspects.is_empty() {
            return Ok(());
        }
        let context = &self.build.table.context;
        let began = context.service.clock.moment();
        self.catch_up_in_full().await?;
        let mut differing = Vec::new();
        for keys in Vec::from_iter(std::mem::take(&mut self.suspects)).chunks(READ_BATCH) {
            let (found, mut failures) =
                context.read_rows(&self.comparer.projection, keys.to_vec()).await;
            failures.pop().map_or(Ok(()), |(_, error)| Err(error))?;
            let facts = self.facts(found.iter().map(|row| &row.key)).await?;
            for (row, facts) in found.into_iter().zip(facts) {
                if let Some(fault) = self.comparer.fault(&row, facts.as_ref()) {
                    differing.push((
                        row.key.clone(),
                        fault,
                        self.is_expiring(&row, facts.as_ref()),
                    ));
                }
            }
        }
        if differing.is_empty() {
            return Ok(());
        }
        tokio::time::sleep(SETTLE).await;
        self.catch_up_in_full().await?;
        let facts = self.facts(differing.iter().map(|(key, ..)| key)).await?;
        for ((key, fault, is_expiring), facts) in differing.into_iter().zip(facts) {
            if is_expiring || facts.is_some_and(|facts| facts.awaits_read || facts.learnt >= began)
            {
                self.suspects.insert(key);
            } else {
                self.faults.push((key, fault));
            }
        }
        Ok(())
    }

    /// An edit in progress can cut a row off for an instant, so only those found twice count.
    async fn find_unreachable(&mut self) -> Result<(), Stopped> {
        let first: HashSet<RowId> = self.list(Store::unreachable).await?.into_iter().collect();
        if !first.is_empty() {
            self.build.port.flush().await?;
            let again =
                self.list(Store::unreachable).await?.into_iter().filter(|row| first.contains(row));
            let keys = again.filter_map(|row| self.build.searcher.store().key(row));
            self.faults.extend(keys.map(|key| (key, Fault::Unreachable)));
        }
        Ok(())
    }

    async fn catch_up_in_full(&self) -> Result<(), RequestError> {
        let Build { table, port, .. } = self.build;
        let since = table.context.service.clock.wall() - self.settings.horizon();
        let mut catching_up = std::pin::pin!(async {
            table.tailer.read_since(since).await?;
            Ok(port.flush().await?)
        });
        loop {
            match tokio::time::timeout(PATIENCE, &mut catching_up).await {
                Ok(outcome) => return outcome,
                Err(_) if table.context.report.status.lock().fine.up => {}
                Err(_) => return Err(RequestError::LogStalled(PATIENCE)),
            }
        }
    }

    fn facts<'k>(
        &self,
        keys: impl Iterator<Item = &'k PrimaryKey>,
    ) -> impl Future<Output = Result<Vec<Option<RowFacts>>, Stopped>> {
        self.build.port.facts(keys.cloned().collect())
    }

    /// Lists rows of the store in a way that reads all of it.
    async fn list(&self, rows: fn(&Store) -> Vec<RowId>) -> Result<Vec<RowId>, Stopped> {
        let (store, workers) =
            (self.build.searcher.store().clone(), &self.build.table.context.service.workers);
        workers.run(Work::Blocking, move || rows(&store)).await.map_err(|_| Stopped)
    }

    fn is_expiring(&self, row: &Observation, facts: Option<&RowFacts>) -> bool {
        let now = self.build.table.context.service.clock.wall().seconds();
        let read = row.cells.iter().flat_map(|(_, cell)| cell).map(|cell| cell.expires);
        let mut times = read.chain(facts.map(|facts| facts.expires)).flatten();
        times.any(|at| at.abs_diff(now) <= EXPIRY_SLACK_SECONDS)
    }
}
