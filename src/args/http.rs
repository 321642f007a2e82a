//! The settings of the HTTP server.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use ipnet::IpNet;
use pilotfish_http_api::{MutualTls, ServerConfig, Threads, TlsConfig};

use super::values::{self, MOST_THREADS, shown};

const MOST_AT_ONCE: u64 = 1_000_000;

#[derive(clap::Args)]
#[command(next_help_heading = "Serving")]
pub(crate) struct HttpArgs {
    /// Where to answer coordinators and operators; port 0 takes a free one [default: 127.0.0.1:6080]
    #[arg(long, env = "PILOTFISH_LISTEN", value_name = "HOST:PORT")]
    #[arg(value_parser = values::listen_address)]
    pub(crate) listen: Option<SocketAddr>,

    /// Admit only these addresses and networks, separated by commas [default: any]
    #[arg(long, env = "PILOTFISH_ALLOW", value_name = "CIDR", value_delimiter = ',')]
    #[arg(value_parser = values::network)]
    allow: Vec<IpNet>,

    /// A file with the token that lets other machines verify and explain
    #[arg(long, env = "PILOTFISH_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,

    /// Answer only the searches of callers that have the token, or a certificate for the mTLS port
    #[arg(long, env = "PILOTFISH_GUARD_SEARCHES")]
    guard_searches: bool,

    /// While starting or stopping, close a search's connection in place of a 503; every release of
    /// ScyllaDB then tries another node
    #[arg(long, env = "PILOTFISH_CLOSE_WHEN_UNREADY")]
    close_when_unready: bool,

    /// Threads that speak HTTP [default: one for each core]
    #[arg(long, env = "PILOTFISH_WORKERS", value_name = "N")]
    #[arg(value_parser = values::count(1, MOST_THREADS))]
    workers: Option<usize>,

    /// Threads that search; with 0, a search runs on the worker that read it
    #[arg(long, env = "PILOTFISH_SEARCH_THREADS", value_name = "N")]
    #[arg(value_parser = values::count(0, MOST_THREADS))]
    #[arg(default_value_t = Threads::default().search_threads)]
    search_threads: usize,

    /// Start each search at once, without first reading the other requests that are ready
    #[arg(long, env = "PILOTFISH_NO_YIELD")]
    no_yield: bool,

    /// Searches that may run or wait; more are answered with 429
    #[arg(long, env = "PILOTFISH_MAX_SEARCHES", value_name = "N")]
    #[arg(value_parser = values::count(1, MOST_AT_ONCE))]
    #[arg(default_value_t = Threads::default().max_searches)]
    max_searches: usize,

    /// The same for long searches: exact ones, and those with a huge limit
    #[arg(long, env = "PILOTFISH_MAX_LONG_SEARCHES", value_name = "N")]
    #[arg(value_parser = values::count(1, MOST_AT_ONCE))]
    #[arg(default_value_t = Threads::default().max_long_searches)]
    max_long_searches: usize,

    /// Open connections; more are closed at once
    #[arg(long, env = "PILOTFISH_MAX_CONNECTIONS", value_name = "N")]
    #[arg(value_parser = values::count(1, MOST_AT_ONCE))]
    #[arg(default_value_t = ServerConfig::default().max_connections)]
    max_connections: usize,

    /// How long a request's header may take to arrive, and then its body
    #[arg(long, env = "PILOTFISH_REQUEST_TIMEOUT", value_name = "TIME")]
    #[arg(value_parser = values::interval)]
    #[arg(default_value = shown(ServerConfig::default().request_timeout))]
    request_timeout: Duration,
}

impl HttpArgs {
    pub(crate) fn config(&self) -> anyhow::Result<ServerConfig> {
        let default = ServerConfig::default();
        Ok(ServerConfig {
            listen: self.listen.unwrap_or(default.listen),
            allow: self.allow.clone(),
            token: self.token_file.as_deref().map(values::read_token).transpose()?,
            guards_searches: self.guard_searches,
            closes_when_unready: self.close_when_unready,
            threads: Threads {
                workers: self
                    .workers
                    .and_then(NonZeroUsize::new)
                    .unwrap_or(default.threads.workers),
                search_threads: self.search_threads,
                yield_first: !self.no_yield,
                max_searches: self.max_searches,
                max_long_searches: self.max_long_searches,
            },
            max_connections: self.max_connections,
            request_timeout: self.request_timeout,
            ..default
        })
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "HTTPS")]
pub(crate) struct TlsArgs {
    /// The certificate and its chain, in PEM; searches must then use HTTPS
    #[arg(long, env = "PILOTFISH_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// The certificate's private key, in PEM
    #[arg(long, env = "PILOTFISH_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// How often those files are checked for a new certificate; SIGHUP checks at once
    #[arg(long, env = "PILOTFISH_TLS_CHECK_INTERVAL", value_name = "TIME")]
    #[arg(value_parser = values::interval, default_value = "30s")]
    tls_check_interval: Duration,

    /// The authorities that sign callers' certificates, in PEM; opens the mTLS listener
    #[arg(long, env = "PILOTFISH_MTLS_CA_FILE", value_name = "FILE", requires = "tls_cert")]
    mtls_ca_file: Option<PathBuf>,

    /// Where to answer callers that have a certificate
    #[arg(long, env = "PILOTFISH_MTLS_LISTEN", value_name = "HOST:PORT")]
    #[arg(value_parser = values::listen_address, default_value = "127.0.0.1:6081")]
    mtls_listen: SocketAddr,
}

impl TlsArgs {
    pub(crate) fn config(self) -> Option<TlsConfig> {
        let listen = self.mtls_listen;
        Some(TlsConfig {
            certificate: self.tls_cert?,
            key: self.tls_key?,
            check_interval: self.tls_check_interval,
            mutual: self.mtls_ca_file.map(|authorities| MutualTls { listen, authorities }),
        })
    }
}
