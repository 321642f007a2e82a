//! The network in front of one node, which a test can stall, cut or lead elsewhere.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use crate::support::ANY_PORT;

pub(super) const SEARCHES: &str = "/ann?";
pub(super) const EVERYTHING: &str = "HTTP/1.1";

pub(super) struct Link {
    pub(super) address: SocketAddr,
    state: Arc<State>,
    _listener: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct State {
    target: watch::Sender<Option<SocketAddr>>,
    /// Requests that have this text are held.
    held: watch::Sender<Option<&'static str>>,
    is_proxy: AtomicBool,
    /// Connections that have carried a search.
    searching: AtomicUsize,
}

impl Link {
    pub(super) async fn new() -> Self {
        let listener = TcpListener::bind(ANY_PORT).await.unwrap();
        let (address, state) = (listener.local_addr().unwrap(), Arc::new(State::default()));
        let shared = state.clone();
        let accepting = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(carry(client, shared.clone()));
            }
        });
        Self { address, state, _listener: AbortOnDropHandle::new(accepting) }
    }

    /// Closes its connections. With `None`, it also closes each new one.
    pub(super) fn lead_to(&self, target: Option<SocketAddr>) {
        self.state.target.send_replace(target);
    }

    pub(super) fn hold(&self, text: &'static str) {
        self.state.held.send_replace(Some(text));
    }

    pub(super) fn holding(&self) -> usize {
        self.state.held.receiver_count()
    }

    pub(super) fn release(&self) {
        self.state.held.send_replace(None);
    }

    /// Makes its callers seem to be on another machine.
    pub(super) fn act_as_proxy(&self) {
        self.state.is_proxy.store(true, Relaxed);
    }

    pub(super) fn search_connections(&self) -> usize {
        self.state.searching.load(Relaxed)
    }
}

async fn carry(mut client: TcpStream, state: Arc<State>) -> io::Result<()> {
    let mut targets = state.target.subscribe();
    let Some(target) = *targets.borrow_and_update() else { return Ok(()) };
    let mut server = TcpStream::connect(target).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.split(), server.split());
    let requests = async {
        let (mut bytes, mut has_searched) = (Vec::with_capacity(1 << 16), false);
        while from_client.read_buf(&mut bytes).await? > 0 {
            let text = String::from_utf8_lossy(&bytes).into_owned();
            if text.contains(SEARCHES) && !std::mem::replace(&mut has_searched, true) {
                state.searching.fetch_add(1, Relaxed);
            }
            if state.held.borrow().is_some_and(|held| text.contains(held)) {
                _ = state.held.subscribe().wait_for(Option::is_none).await;
            }
            if state.is_proxy.load(Relaxed) {
                bytes = text.replace("\r\nhost:", "\r\nx-real-ip: 192.0.2.7\r\nhost:").into();
            }
            to_server.write_all(&bytes).await?;
            bytes.clear();
        }
        Ok(())
    };
    tokio::select! {
        ended = requests => ended,
        ended = tokio::io::copy(&mut from_server, &mut to_client) => ended.map(drop),
        _ = targets.changed() => Ok(()),
    }
}
