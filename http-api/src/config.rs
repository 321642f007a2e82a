//! How the server listens, whom it admits and where it searches.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use ipnet::IpNet;
use reqwest::Url;
use subtle::ConstantTimeEq;

/// Everything that `Server::start` needs beside the indexes.
#[derive(Clone, Debug)]
pub struct ServerConfig {
    /// The address that takes HTTP, and HTTPS too when `tls` is set.
    pub listen: SocketAddr,
    /// Turns HTTPS on, and searches in clear text off.
    pub tls: Option<TlsConfig>,
    /// The networks that may call at all; empty admits whoever reaches the socket.
    pub allow: Vec<IpNet>,
    /// Opens the operators' routes to callers on other machines.
    pub token: Option<Token>,
    /// Only a caller with the token, or on the mutual listener, may search.
    pub guards_searches: bool,
    /// A node that is starting or stopping closes a search's connection, in place of a 503.
    pub closes_when_unready: bool,
    /// The nodes that hold the other shards.
    pub peers: Peers,
    /// Where searches run, and how many may wait.
    pub threads: Threads,
    /// Open connections, beyond which a new one is closed at once.
    pub max_connections: usize,
    /// The time from a request's first byte to the end of its header, and again for its body.
    pub request_timeout: Duration,
    /// The name of the index back end, which `/api/v1/info` reports as `engine`.
    pub engine: String,
}

impl Default for ServerConfig {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 6080).into(),
            tls: None,
            allow: Vec::new(),
            token: None,
            guards_searches: false,
            closes_when_unready: false,
            peers: Peers::default(),
            threads: Threads::default(),
            max_connections: 100_000,
            request_timeout: Duration::from_secs(10),
            engine: "native".to_owned(),
        }
    }
}

/// The other nodes of a set of shards. They are called with this node's own certificate and token.
#[derive(Clone, Debug, Default)]
pub struct Peers {
    /// A URL for each node, in any order. This node may be among them.
    pub urls: Vec<Url>,
    /// The authorities that sign the peers' certificates, in place of the system's.
    pub authorities: Option<PathBuf>,
}

/// The server's certificate, in PEM files that may be replaced while it runs.
#[derive(Clone, Debug)]
pub struct TlsConfig {
    /// The certificate, then its chain.
    pub certificate: PathBuf,
    /// The certificate's private key.
    pub key: PathBuf,
    /// How often the files are read again.
    pub check_interval: Duration,
    /// A second listener that asks its callers for certificates.
    pub mutual: Option<MutualTls>,
}

/// The listener for callers with a client certificate.
#[derive(Clone, Debug)]
pub struct MutualTls {
    /// The address of this listener, which takes HTTPS only.
    pub listen: SocketAddr,
    /// The authorities whose certificates are admitted.
    pub authorities: PathBuf,
}

/// The thread layout, and the bounds on its queues.
#[derive(Clone, Copy, Debug)]
pub struct Threads {
    /// Threads that speak HTTP.
    pub workers: NonZeroUsize,
    /// Threads for ordinary searches; with none, each runs on the worker that read it.
    pub search_threads: usize,
    /// Lets a worker read the other requests that are ready before it starts a search.
    pub yield_first: bool,
    /// Searches in progress or waiting, beyond which the answer is 429.
    pub max_searches: usize,
    /// Long searches in progress or waiting, beyond which the answer is 429. They have threads of
    /// their own.
    pub max_long_searches: usize,
}

impl Default for Threads {
    fn default() -> Self {
        Self {
            workers: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            search_threads: 0,
            yield_first: true,
            max_searches: 4096,
            max_long_searches: 256,
        }
    }
}

/// A secret that callers present as `Authorization: Bearer`.
#[derive(Clone)]
pub struct Token(String);

/// The text cannot serve as a token.
#[derive(Debug, thiserror::Error)]
#[error(
    "a token is at least {} printable ASCII characters with no space; \
     `openssl rand -hex 32` makes a good one",
    Token::MIN_LENGTH
)]
pub struct WeakToken;

impl Token {
    const MIN_LENGTH: usize = 16;

    /// Takes the text without the white space around it.
    pub fn new(text: &str) -> Result<Self, WeakToken> {
        let text = text.trim();
        let usable = text.len() >= Self::MIN_LENGTH && text.bytes().all(|c| c.is_ascii_graphic());
        usable.then(|| Self(text.to_owned())).ok_or(WeakToken)
    }

    /// The secret itself, for a client to send.
    pub fn expose(&self) -> &str {
        &self.0
    }

    pub(crate) fn matches(&self, offered: &str) -> bool {
        self.0.as_bytes().ct_eq(offered.as_bytes()).into()
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Token(..)")
    }
}
