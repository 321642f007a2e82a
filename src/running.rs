//! The service and its server together, as `serve`, `dev` and `demo` run them.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::time::Duration;

use pilotfish_actors::{Config, NodeStatus, Service};
use pilotfish_http_api::{Server, ServerConfig};

pub(crate) struct Running {
    service: Service,
    pub(crate) server: Server,
}

impl Running {
    pub(crate) async fn start(config: Config, http: ServerConfig) -> anyhow::Result<Self> {
        // Coordinators hold thousands of connections, and the usual soft limit is 1,024.
        let files = rlimit::increase_nofile_limit(u64::MAX).unwrap_or_else(|error| {
            tracing::warn!(%error, "cannot raise the limit on open files");
            u64::MAX
        });
        // An eighth is kept for the database's connections and the snapshots.
        let max_connections = http.max_connections.min((files / 8 * 7) as usize);
        let takes_certificates = http.tls.as_ref().is_some_and(|tls| tls.mutual.is_some());
        anyhow::ensure!(
            !http.guards_searches || http.token.is_some() || takes_certificates,
            "with --guard-searches nobody could search; add --token-file or --mtls-ca-file"
        );
        if !http.listen.ip().is_loopback() && http.allow.is_empty() && !http.guards_searches {
            tracing::warn!(
                "whoever can reach {} can search, and so infer the values of filter columns; \
                 --allow or --guard-searches narrows that",
                http.listen
            );
        }
        let http = ServerConfig { engine: config.backend.to_string(), max_connections, ..http };
        let service = Service::start(config)?;
        match Server::start(http, service.directory().clone()) {
            Ok(server) => Ok(Self { service, server }),
            Err(error) => {
                service.stop().await;
                Err(error.into())
            }
        }
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.server.address()
    }

    /// Waits until the schema has been read, after which a search gets a meaningful answer.
    pub(crate) async fn discovered(&self) {
        while self.service.directory().node_status() == NodeStatus::ConnectingToDb {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    pub(crate) fn announce(&self) -> io::Result<()> {
        writeln!(io::stdout(), "listening on {}", self.address())?;
        match self.server.mutual_address() {
            Some(address) => writeln!(io::stdout(), "listening for mTLS on {address}"),
            None => Ok(()),
        }
    }

    /// Steers coordinators away, finishes their requests, then lets the service save its state.
    pub(crate) async fn stop(self, drain_time: Duration) {
        self.service.directory().drain();
        tokio::time::sleep(drain_time).await;
        self.server.stop().await;
        self.service.stop().await;
    }
}
