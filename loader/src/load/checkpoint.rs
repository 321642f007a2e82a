//! How far a load has come, kept on disk so that the same command can take it up again.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use uuid::Uuid;

const SAVE_EVERY: Duration = Duration::from_millis(500);

/// Past this many refused rows the checkpoint stands still, which costs a second run only time.
const MAX_REFUSED: usize = 10_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Progress {
    /// Every row before this one has been written or rejected.
    pub(super) settled: u64,
    /// The numbers of rows that the database refused. A resumed load sends them again.
    refused: BTreeSet<u64>,
    /// The key of the last row written. A table that lacks it has been emptied since.
    pub(super) last_key: Vec<Vec<u8>>,
}

impl Progress {
    pub(super) fn has_written(&self, number: u64) -> bool {
        number < self.settled && !self.refused.contains(&number)
    }
}

/// Saves itself as it advances, and when it is dropped.
pub(super) struct Checkpoint {
    /// `None` once there is nothing more to save, or nowhere to.
    path: Option<PathBuf>,
    pub(super) progress: Progress,
    saved_at: Instant,
}

impl Checkpoint {
    /// A checkpoint that cannot be read counts as none: writing a row twice does no harm.
    pub(super) fn open(folder: Option<&Path>, table: Uuid, input: u64) -> Self {
        let path = folder.map(|folder| folder.join(format!("{table}-{input:016x}.json")));
        let read = |path| serde_json::from_slice(&std::fs::read(path).ok()?).ok();
        let progress = path.as_ref().and_then(read).unwrap_or_default();
        Self { path, progress, saved_at: Instant::now() }
    }

    /// Notes a row that was sent, after all before it: its key, or `None` if it was refused.
    pub(super) fn advance(&mut self, number: u64, key: Option<Vec<Vec<u8>>>) -> io::Result<()> {
        let progress = &mut self.progress;
        if progress.refused.len() >= MAX_REFUSED {
            return Ok(());
        }
        progress.settled = progress.settled.max(number + 1);
        match key {
            Some(key) => {
                progress.refused.remove(&number);
                progress.last_key = key;
            }
            None => _ = progress.refused.insert(number),
        }
        if self.saved_at.elapsed() < SAVE_EVERY {
            return Ok(());
        }
        self.saved_at = Instant::now();
        self.save().inspect_err(|_| self.path = None)
    }

    /// Deletes the checkpoint of a complete load, so that the same command writes every row again.
    pub(super) fn remove(&mut self) {
        if let Some(path) = self.path.take() {
            _ = std::fs::remove_file(path);
        }
    }

    fn save(&self) -> io::Result<()> {
        let Some((path, folder)) = self.path.as_ref().and_then(|path| Some((path, path.parent()?)))
        else {
            return Ok(());
        };
        std::fs::create_dir_all(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(&serde_json::to_vec(&self.progress)?)?;
        file.persist(path)?;
        Ok(())
    }
}

impl Drop for Checkpoint {
    fn drop(&mut self) {
        if self.progress.settled > 0 {
            _ = self.save();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_input_and_table_resume_and_refused_rows_are_tried_again() {
        let folder = tempfile::tempdir().unwrap();
        let open =
            |table, input| Checkpoint::open(Some(folder.path()), Uuid::from_u128(table), input);
        let mut first = open(1, 7);
        first.advance(0, None).unwrap();
        first.advance(1, Some(vec![vec![1]])).unwrap();
        drop(first);

        let written =
            |checkpoint: Checkpoint| [0, 1, 2].map(|row| checkpoint.progress.has_written(row));
        assert_eq!(written(open(1, 7)), [false, true, false]);
        assert_eq!(written(open(2, 7)), [false; 3]);
        assert_eq!(written(open(1, 8)), [false; 3]);
        open(1, 7).remove();
        assert_eq!(written(open(1, 7)), [false; 3]);
    }

    #[test]
    fn a_checkpoint_that_the_first_release_saved_is_read() {
        let (folder, table) =
            (tempfile::tempdir().unwrap(), "5b0661b0-00a7-11f2-badc-c13eb65f6450");
        let saved = r#"{"settled":51,"refused":[],"last_key":[[97],[0,0,0,0,0,0,0,50]]}"#;
        std::fs::write(folder.path().join(format!("{table}-6fccdb944bbeccfc.json")), saved)
            .unwrap();
        let found =
            Checkpoint::open(Some(folder.path()), table.parse().unwrap(), 0x6fcc_db94_4bbe_ccfc);
        assert_eq!([50, 51].map(|row| found.progress.has_written(row)), [true, false]);
        assert_eq!(found.progress.last_key, [&b"a"[..], &50_i64.to_be_bytes()]);
    }
}
