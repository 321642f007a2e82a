//! One connection: its TLS handshake, then its requests one after another.

use std::io;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::http::{HeaderValue, Request, StatusCode, header};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use ipnet::IpNet;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower_service::Service;

use super::body::BodyReader;
use super::channel;
use super::head_timer::{HeadTimer, Phase};
use super::tls::Certificates;
use crate::app::App;
use crate::error::ApiError;
use crate::limits;
use crate::routes::{Caller, Transport, Unanswered};

/// The first byte of a TLS connection. No HTTP method starts with it.
const TLS_HANDSHAKE: u8 = 0x16;

/// How long a refused caller may go on sending before its connection is reset.
const LINGER: Duration = Duration::from_secs(2);

/// What a listener asks of its callers.
#[derive(Clone)]
pub(super) enum Security {
    None,
    /// HTTP and HTTPS on one port, told apart by the first byte.
    Offered(Arc<Certificates>),
    /// HTTPS with a client certificate.
    Mutual(Arc<Certificates>),
}

/// What all connections share.
pub(super) struct Shared {
    pub(super) router: Router,
    pub(super) app: Arc<App>,
    pub(super) allow: Vec<IpNet>,
    /// A permit for each open connection.
    pub(super) connections: Arc<Semaphore>,
    pub(super) bodies: BodyReader,
    pub(super) head_timeout: Duration,
    pub(super) stopping: CancellationToken,
    pub(super) tasks: TaskTracker,
}

impl Shared {
    pub(super) async fn serve(
        self: Arc<Self>,
        stream: TcpStream,
        peer: IpAddr,
        security: Security,
        _permit: OwnedSemaphorePermit,
    ) {
        // A caller outside the allow-list stays just long enough to be told why it is refused.
        let stay = if self.admits(peer) { Duration::MAX } else { LINGER };
        if let Ok(Err(error)) = timeout(stay, self.open(stream, peer, security)).await {
            tracing::debug!(%peer, %error, "a connection failed");
        }
    }

    fn admits(&self, peer: IpAddr) -> bool {
        self.allow.is_empty() || self.allow.iter().any(|network| network.contains(&peer))
    }

    async fn open(&self, stream: TcpStream, address: IpAddr, security: Security) -> io::Result<()> {
        // Each poll locks the token, so each connection gets its own.
        let stopping = self.stopping.child_token();
        let mut first = [0];
        // Until it has something to say, a connection costs no buffers.
        let Some(peeked) = stopping.run_until_cancelled(stream.peek(&mut first)).await else {
            return Ok(());
        };
        peeked?;
        let caller = |transport| Caller { address, transport };
        let (acceptor, transport) = match security {
            Security::None => {
                return self.serve_http(stream, caller(Transport::Clear), stopping).await;
            }
            Security::Offered(_) if first != [TLS_HANDSHAKE] => {
                return self.serve_http(stream, caller(Transport::ClearBesideTls), stopping).await;
            }
            Security::Offered(certificates) => (certificates.acceptor(), Transport::Tls),
            Security::Mutual(certificates) => {
                (certificates.mutual_acceptor()?, Transport::MutualTls)
            }
        };
        // Boxed, or every clear-text connection would be as large as a TLS session.
        Box::pin(async {
            let stream = timeout(self.head_timeout, acceptor.accept(stream)).await??;
            self.serve_http(stream, caller(transport), stopping).await
        })
        .await
    }

    async fn serve_http(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send,
        caller: Caller,
        stopping: CancellationToken,
    ) -> io::Result<()> {
        let (phase, is_upgraded) = (Phase::default(), AtomicBool::new(false));
        let mut stream = HeadTimer::new(stream, &phase, self.head_timeout);
        let service = service_fn(|request| async {
            let _answering = phase.answering();
            let response = self.answer(request, caller).await;
            self.app.metrics.answered(response.status());
            is_upgraded.store(response.status() == StatusCode::SWITCHING_PROTOCOLS, Relaxed);
            Unanswered::check(response)
        });
        let outcome = {
            let mut connection = pin!(
                http1::Builder::new()
                    // Hyper's timer also runs between requests, and would close idle connections.
                    .header_read_timeout(None)
                    .max_buf_size(limits::HEADER_BYTES)
                    .serve_connection(TokioIo::new(&mut stream), service)
            );
            tokio::select! {
                biased;
                outcome = connection.as_mut() => outcome,
                () = stopping.cancelled() => {
                    connection.as_mut().graceful_shutdown();
                    connection.await
                }
            }
        };
        let timed_out = stream.timed_out();
        let mut stream = stream.into_inner();
        let mut outcome = outcome.map_err(io::Error::other);
        if outcome.is_ok() && is_upgraded.load(Relaxed) {
            // Boxed, or every connection would be as large as a channel.
            outcome = Box::pin(channel::serve(self, &mut stream, &stopping)).await;
        }
        // Closing with unread input resets the connection, which can cost the caller its answer.
        let linger = async {
            if timed_out {
                stream.write_all(self.head_too_slow().as_bytes()).await?;
            }
            stream.shutdown().await?;
            tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
        };
        stopping.run_until_cancelled(timeout(LINGER, linger)).await;
        outcome
    }

    async fn answer(&self, request: Request<Incoming>, caller: Caller) -> Response {
        if !self.admits(caller.address) {
            return closing(ApiError::NotAllowed(caller.address));
        }
        // Read before routing: a refusal that left the body unread would cost the connection.
        let (mut head, body) = request.into_parts();
        let (body, _permit) = match self.bodies.read(head.uri.path(), body).await {
            Ok(read) => read,
            Err(error) => return closing(error),
        };
        head.extensions.insert(caller);
        let Ok(response) =
            self.router.clone().call(Request::from_parts(head, Body::from(body))).await;
        response
    }

    /// The 408 for a header that came too slowly. Hyper cannot write it, having no request yet.
    fn head_too_slow(&self) -> String {
        let message = ApiError::TooSlow { part: "header", limit: self.head_timeout }.to_string();
        format!(
            "HTTP/1.1 408 Request Timeout\r\nconnection: close\r\ncontent-type: text/plain\r\n\
             content-length: {}\r\n\r\n{message}",
            message.len()
        )
    }
}

fn closing(error: ApiError) -> Response {
    ([(header::CONNECTION, HeaderValue::from_static("close"))], error).into_response()
}
