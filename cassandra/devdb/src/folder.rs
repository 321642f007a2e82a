//! A node's folder: its lock, its version mark and its logs.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::Error;

/// Changes only when a folder written earlier can no longer be opened.
const VERSION: &str = "cassandra 5.0, layout 1";

/// A node whose parent was just killed takes a moment to go.
const LOCK_PATIENCE: Duration = Duration::from_secs(3);

const CONSOLE: &str = "console.log";

/// A folder that no other node is using.
#[derive(Debug)]
pub(crate) struct Folder {
    path: PathBuf,
    /// The JVM's standard output, which doubles as the lock: the JVM shares the open file, so the
    /// folder stays locked for as long as either process lives.
    console: File,
}

impl Folder {
    pub(crate) async fn open(dir: &Path) -> Result<Self, Error> {
        fs::create_dir_all(dir).map_err(Error::io("create", dir))?;
        let path = dir.canonicalize().map_err(Error::io("open", dir))?;
        let console_path = path.join(CONSOLE);
        let console = File::options().create(true).append(true).open(&console_path);
        let console = console.map_err(Error::io("open", &console_path))?;
        if !lock_within(&console, &console_path, LOCK_PATIENCE).await? {
            return Err(Error::FolderInUse { dir: path });
        }
        let folder = Self { path, console };
        folder.check_version()?;
        folder.console.set_len(0).map_err(Error::io("clear", &console_path))?;
        Ok(folder)
    }

    fn check_version(&self) -> Result<(), Error> {
        let mark = self.path.join("pilotfish-version");
        match fs::read_to_string(&mark) {
            Ok(found) if found.trim() == VERSION => Ok(()),
            Ok(found) => Err(Error::FolderVersion {
                dir: self.path.clone(),
                found: found.trim().to_owned(),
                expected: VERSION,
            }),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                fs::write(&mark, format!("{VERSION}\n")).map_err(Error::io("write", &mark))
            }
            Err(error) => Err(Error::io("read", &mark)(error)),
        }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn log_path(&self) -> PathBuf {
        self.path.join("cassandra.log")
    }

    /// A handle for the JVM to print to.
    pub(crate) fn console(&self) -> Result<File, Error> {
        self.console.try_clone().map_err(Error::io("open", &self.path.join(CONSOLE)))
    }

    /// What the JVM has printed in this run.
    pub(crate) fn console_text(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.path.join(CONSOLE)).unwrap_or_default()).into_owned()
    }
}

/// Takes the file's lock, or returns false if it is still held when `patience` runs out.
pub(crate) async fn lock_within(
    file: &File,
    path: &Path,
    patience: Duration,
) -> Result<bool, Error> {
    let start = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(true),
            Err(TryLockError::Error(error)) => return Err(Error::io("lock", path)(error)),
            Err(TryLockError::WouldBlock) if start.elapsed() >= patience => return Ok(false),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
}
