//! The `httpd` actor: sockets, TLS and connections, on threads of its own.
//!
//! The server does not share a runtime with the indexing pipelines, so that decoding a page of a
//! scan never stands in front of a search.

mod body;
mod channel;
mod connection;
mod head_timer;
mod listener;
mod tls;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use pilotfish_actors::Directory;
use tokio::runtime::Runtime;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::body::BodyReader;
use self::connection::{Security, Shared};
use self::listener::Listener;
use self::tls::Certificates;
use crate::app::App;
use crate::config::ServerConfig;
use crate::routes;
use crate::serve_error::ServeError;

/// How long requests in progress get to finish once the server is told to stop.
const GRACE: Duration = Duration::from_secs(10);

/// A running HTTP server. Dropping it cuts its connections; [`stop`](Self::stop) is gentler.
pub struct Server {
    address: SocketAddr,
    mutual_address: Option<SocketAddr>,
    certificates: Option<Arc<Certificates>>,
    shared: Arc<Shared>,
    _workers: Workers,
}

impl Server {
    /// Binds the listeners and starts to answer from `directory`.
    pub fn start(config: ServerConfig, directory: Directory) -> Result<Self, ServeError> {
        let certificates = config.tls.clone().map(Certificates::load).transpose()?.map(Arc::new);
        let app = Arc::new(App::new(&config, directory)?);
        let shared = Arc::new(Shared {
            router: routes::router(app.clone()),
            app,
            allow: config.allow,
            connections: Arc::new(Semaphore::new(config.max_connections)),
            bodies: BodyReader::new(config.request_timeout),
            head_timeout: config.request_timeout,
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
        });
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(config.threads.workers.get())
            .thread_name("http")
            .enable_all()
            .build()
            .map_err(ServeError::Threads)?;
        let handle = runtime.handle().clone();
        let workers = Workers(Some(runtime));
        let _entered = handle.enter();

        let listen = |address, security| {
            let listener =
                Listener::bind(address).map_err(|source| ServeError::Listen { address, source })?;
            let bound = listener.address();
            shared.tasks.spawn(listener.run(security, shared.clone()));
            Ok::<_, ServeError>(bound)
        };
        let address =
            listen(config.listen, certificates.clone().map_or(Security::None, Security::Offered))?;
        let mutual_address =
            Option::zip(config.tls.and_then(|tls| tls.mutual), certificates.clone())
                .map(|(mutual, certificates)| listen(mutual.listen, Security::Mutual(certificates)))
                .transpose()?;
        if let Some(certificates) = &certificates {
            handle.spawn(certificates.clone().watch());
        }
        if let Some(shards) = &shared.app.shards {
            handle.spawn(shards.clone().watch());
        }
        let app = shared.app.clone();
        handle.spawn(async move { app.history.record(&app.directory, &app.metrics).await });
        Ok(Self { address, mutual_address, certificates, shared, _workers: workers })
    }

    /// Where the server listens, with the port that the system chose if 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Where the server listens for callers with a client certificate.
    pub fn mutual_address(&self) -> Option<SocketAddr> {
        self.mutual_address
    }

    /// Reads the certificate files now, without waiting for the next check.
    pub fn reload_certificates(&self) {
        if let Some(certificates) = &self.certificates {
            certificates.reload();
        }
        if let Some(shards) = &self.shared.app.shards {
            shards.reload_certificates();
        }
    }

    /// Closes the listeners and idle connections, and lets requests in progress finish.
    pub async fn stop(self) {
        self.shared.stopping.cancel();
        self.shared.tasks.close();
        if tokio::time::timeout(GRACE, self.shared.tasks.wait()).await.is_err() {
            tracing::warn!(requests = self.shared.tasks.len(), "cutting off unfinished requests");
        }
    }
}

/// A runtime that may be dropped inside another one.
struct Workers(Option<Runtime>);

impl Drop for Workers {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
