//! Why a node did not start or stop.

use std::io;
use std::net::SocketAddrV4;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

/// Why a node did not start or stop. Each message says what to do next.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages are the documentation")]
pub enum Error {
    #[error(
        "Cassandra needs a JDK 17, and none was found; install it with \
         `sudo apt install openjdk-17-jdk-headless` or `brew install openjdk@17`, \
         or set JAVA_HOME to one"
    )]
    NoJdk,
    #[error(
        "Maven is needed once, to download Cassandra and build the plugin; \
         install it with `sudo apt install maven` or `brew install maven`"
    )]
    NoMaven,
    #[error("there is no cache folder to put Cassandra in; set HOME or XDG_CACHE_HOME")]
    NoCacheFolder,
    #[error(
        "Maven could not download Cassandra or build the plugin; check the network and \
         ~/.m2/settings.xml, then try again. It said:\n{output}"
    )]
    Build { output: String },
    #[error("cannot serve CQL on {address}: {source}; free that port or choose another")]
    Port { address: SocketAddrV4, source: io::Error },
    #[error("another node is using {}; stop it or choose another folder", dir.display())]
    FolderInUse { dir: PathBuf },
    #[error(
        "{} holds data of `{found}`, and this is `{expected}`; \
         choose another folder, or delete this one to start afresh",
        dir.display()
    )]
    FolderVersion { dir: PathBuf, found: String, expected: &'static str },
    #[error("Cassandra ended ({status}); see {}. It said:\n{output}", log.display())]
    Exited { status: ExitStatus, log: PathBuf, output: String },
    #[error("Cassandra did not {action} within {limit:?} and was killed; see {}", log.display())]
    Timeout { action: &'static str, limit: Duration, log: PathBuf },
    #[error("cannot {action} {}: {source}", path.display())]
    Io { action: &'static str, path: PathBuf, source: io::Error },
}

impl Error {
    /// For `map_err`: names the action and the path that an I/O error is about.
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        let path = path.to_owned();
        move |source| Self::Io { action, path, source }
    }
}
