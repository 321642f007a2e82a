//! Accepts connections and sets their socket options.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::connection::{Security, Shared};

/// The length of the kernel's accept queue. Every shard of every coordinator reconnects at once
/// after a restart.
const BACKLOG: u32 = 4096;

/// How long a connection is silent before TCP probes it. Idle connections are never closed, so the
/// kernel has to notice a peer that has vanished.
const DEAD_PEER: Duration = Duration::from_secs(60);

/// The pause after a failed accept, which fails at once, again and again, for as long as the
/// process is out of descriptors.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(250);

const BETWEEN_WARNINGS: Duration = Duration::from_secs(60);

pub(super) struct Listener {
    socket: TcpListener,
    address: SocketAddr,
}

impl Listener {
    pub(super) fn bind(address: SocketAddr) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let socket = socket.listen(BACKLOG)?;
        Ok(Self { address: socket.local_addr()?, socket })
    }

    pub(super) fn address(&self) -> SocketAddr {
        self.address
    }

    pub(super) async fn run(self, security: Security, shared: Arc<Shared>) {
        let mut warned: Option<Instant> = None;
        while let Some(accepted) = shared.stopping.run_until_cancelled(self.accept()).await {
            match accepted {
                Ok((stream, peer)) => match shared.connections.clone().try_acquire_owned() {
                    Ok(permit) => {
                        shared.tasks.spawn(shared.clone().serve(
                            stream,
                            peer,
                            security.clone(),
                            permit,
                        ));
                    }
                    // Left waiting, a coordinator would not try another node.
                    Err(_) if warned.is_some_and(|at| at.elapsed() < BETWEEN_WARNINGS) => {}
                    Err(_) => {
                        tracing::warn!(
                            "closing new connections; raise --max-connections or `ulimit -n`"
                        );
                        warned = Some(Instant::now());
                    }
                },
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection; check `ulimit -n`");
                    tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                }
            }
        }
    }

    async fn accept(&self) -> io::Result<(TcpStream, IpAddr)> {
        let (stream, peer) = self.socket.accept().await?;
        if let Err(error) = tune(&stream) {
            tracing::debug!(%peer, %error, "cannot set socket options");
        }
        Ok((stream, peer.ip().to_canonical()))
    }
}

fn tune(stream: &TcpStream) -> io::Result<()> {
    // Otherwise a response that takes two segments waits 40 ms for a delayed acknowledgement.
    stream.set_nodelay(true)?;
    let socket = SockRef::from(stream);
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(DEAD_PEER))?;
    // Frees the response of a caller that has stopped reading.
    #[cfg(target_os = "linux")]
    socket.set_tcp_user_timeout(Some(DEAD_PEER))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    /// TLS is laid over the same socket afterwards, so this covers both.
    #[tokio::test]
    async fn every_accepted_socket_has_tcp_nodelay() {
        let listener = Listener::bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        let _client = TcpStream::connect(listener.address()).await.unwrap();
        assert!(listener.accept().await.unwrap().0.nodelay().unwrap());
    }
}
