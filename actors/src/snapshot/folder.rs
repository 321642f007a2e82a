//! The data folder: one snapshot for each graph, named after an index and replaced atomically.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use pilotfish_model::IndexName;
use tempfile::NamedTempFile;

const LOCK: &str = "pilotfish.lock";
const UNFINISHED: &str = ".unfinished-snapshot-";

/// With the checksum and the ending, a file's name stays within what every file system allows.
const LONGEST_NAME: usize = 100;

/// Why the data folder cannot be used.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum FolderError {
    #[error("another Pilotfish is using {}; give each its own --data-dir", .0.display())]
    InUse(PathBuf),
    #[error("cannot use {} as the data folder: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
}

pub(crate) struct Folder {
    path: PathBuf,
    /// Taken by whoever writes a snapshot, so that indexes do not compete for the disk.
    pub(crate) turn: tokio::sync::Mutex<()>,
    /// The system unlocks it however this process ends.
    _lock: File,
}

impl Folder {
    pub(crate) fn open(path: &Path) -> Result<Self, FolderError> {
        let unusable = |cause| FolderError::Io { path: path.to_owned(), cause };
        fs::create_dir_all(path).map_err(unusable)?;
        let lock = File::create(path.join(LOCK)).map_err(unusable)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => FolderError::InUse(path.to_owned()),
            TryLockError::Error(cause) => unusable(cause),
        })?;
        for entry in fs::read_dir(path).map_err(unusable)?.flatten() {
            if entry.file_name().as_encoded_bytes().starts_with(UNFINISHED.as_bytes()) {
                fs::remove_file(entry.path()).map_err(unusable)?;
            }
        }
        Ok(Self { path: path.to_owned(), turn: Default::default(), _lock: lock })
    }

    /// The checksum tells apart names that differ only in letter case, or in what is left out.
    pub(crate) fn path_of(&self, index: &IndexName) -> PathBuf {
        let safe = |name: &str| -> String {
            let kept = name.chars().filter(|&c| c.is_ascii_alphanumeric() || c == '_');
            kept.take(LONGEST_NAME).collect()
        };
        let checksum = crc32fast::hash(format!("{}\0{}", index.keyspace, index.index).as_bytes());
        let (keyspace, index) = (safe(&index.keyspace), safe(&index.index));
        self.path.join(format!("{keyspace}-{index}-{checksum:08x}.snapshot"))
    }

    /// A file that is removed again unless it is [kept](Self::keep).
    pub(crate) fn begin(&self) -> io::Result<NamedTempFile> {
        NamedTempFile::with_prefix_in(UNFINISHED, &self.path)
    }

    /// Makes a finished file the index's snapshot, in a way that survives a loss of power.
    pub(crate) fn keep(&self, file: NamedTempFile, index: &IndexName) -> io::Result<()> {
        file.as_file().sync_all()?;
        file.persist(self.path_of(index))?;
        File::open(&self.path)?.sync_all()
    }

    pub(crate) fn remove(&self, index: &IndexName) {
        let path = self.path_of(index);
        match fs::remove_file(&path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                tracing::warn!("cannot remove {}: {error}", path.display());
            }
            _ => {}
        }
    }
}
