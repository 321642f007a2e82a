//! A table's vectors, or a fair sample of them.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use indicatif::ProgressBar;
use pilotfish_model::{Backoff, Observation, Value};
use pilotfish_read::{Clock, Database, Detail, Scan, TokenRange};

use super::subject::Subject;

/// The ring is read in this many stretches by turns, so that no large partition fills the sample.
const STRETCHES: usize = 64;

/// Each stretch gives its share of the sample in about this many pages.
const ROUNDS: usize = 4;

/// A scan asks for less after a failure, so a page that was too heavy may well succeed later.
const ATTEMPTS: usize = 6;
const RETRIES: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(2));

pub(super) struct Sample {
    pub(super) vectors: Vec<Arc<[f32]>>,
    /// How many of the table's rows can be indexed: an estimate, unless it was read whole.
    pub(super) table_rows: u64,
    pub(super) is_whole: bool,
}

struct Stretch {
    scan: Scan,
    share: f64,
    rows: usize,
}

impl Sample {
    /// Reads `most` vectors that an index can hold, or all that there are.
    pub(super) async fn read(
        db: Arc<dyn Database>,
        Subject { projection, options, .. }: &Subject,
        most: usize,
        progress: &ProgressBar,
    ) -> anyhow::Result<Self> {
        let stretch = |range: TokenRange| {
            let mut scan =
                Scan::new(db.clone(), Clock::system(), projection.clone(), range, Detail::Values);
            scan.limit_pages((most / (STRETCHES * ROUNDS)).max(8) as u32);
            Stretch { scan, share: range.share(), rows: 0 }
        };
        let mut stretches: Vec<_> =
            TokenRange::ALL.split(STRETCHES).into_iter().map(stretch).collect();
        // A scan can give a row twice.
        let (mut vectors, mut seen, mut is_whole) = (Vec::new(), HashSet::new(), false);
        while !is_whole && vectors.len() <= most {
            is_whole = true;
            for stretch in &mut stretches {
                let Some(page) = next_page(&mut stretch.scan).await? else { continue };
                is_whole = false;
                for Observation { key, cells, .. } in page {
                    let value = cells.into_iter().find_map(|(_, cell)| cell?.value);
                    if let Some(Value::Embedding(vector)) = value
                        && vector.rejection(options).is_none()
                        && seen.insert(key)
                    {
                        vectors.push(vector.components().clone());
                        stretch.rows += 1;
                    }
                }
                progress.set_position(vectors.len().min(most) as u64);
            }
        }
        vectors.truncate(most);
        let table_rows = stretches.iter().map(Stretch::rows_in_all).sum::<f64>().round() as u64;
        Ok(Self { vectors, table_rows, is_whole })
    }

    /// Takes out `most` rows, but no more than one in five, evenly from all over the sample.
    pub(super) fn hold_out(&mut self, most: usize) -> Vec<Arc<[f32]>> {
        let (period, mut number) = ((self.vectors.len() / most).max(5), 0_usize);
        let is_due = |_: &mut _| {
            number += 1;
            number.is_multiple_of(period)
        };
        self.vectors.extract_if(.., is_due).take(most).collect()
    }
}

impl Stretch {
    /// Tokens are spread evenly, so what is left of the stretch is as dense as what was read.
    fn rows_in_all(&self) -> f64 {
        let read = 1.0 - self.scan.share_left() / self.share;
        self.rows as f64 / if read > 0.0 { read } else { 1.0 }
    }
}

async fn next_page(scan: &mut Scan) -> anyhow::Result<Option<Vec<Observation>>> {
    let mut backoff = RETRIES;
    for _ in 1..ATTEMPTS {
        match scan.next().await {
            Ok(page) => return Ok(page),
            Err(_) => tokio::time::sleep(backoff.pause()).await,
        }
    }
    scan.next().await.context("cannot read the table")
}
