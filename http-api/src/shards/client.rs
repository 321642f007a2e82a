//! The client that calls peers: its kept-alive connections, its certificates and its token.

use std::sync::Arc;

use arc_swap::ArcSwap;
use reqwest::{Certificate, Client, Identity, Method, RequestBuilder, Url, redirect};

use crate::config::{Peers, ServerConfig, TlsConfig, Token};
use crate::pem::File;
use crate::serve_error::ServeError;

/// The most idle connections kept to one peer. A burst of searches may open more, which are closed
/// after it.
const IDLE_CONNECTIONS: usize = 256;

pub(super) struct PeerClient {
    peers: Peers,
    tls: Option<TlsConfig>,
    token: Option<Token>,
    current: ArcSwap<(Files, Client)>,
}

#[derive(PartialEq)]
struct Files {
    authorities: Option<File>,
    /// This node's certificate and key, for a peer's mTLS port.
    identity: Option<[File; 2]>,
}

impl PeerClient {
    pub(super) fn new(config: &ServerConfig) -> Result<Self, ServeError> {
        let ServerConfig { peers, tls, token, .. } = config.clone();
        if let Some(url) = peers.urls.iter().find(|url| tls.is_some() && url.scheme() != "https") {
            return Err(ServeError::ClearPeer(url.origin().ascii_serialization()));
        }
        let files = Files::read(&peers, tls.as_ref())?;
        let client = files.client(&peers)?;
        Ok(Self { peers, tls, token, current: ArcSwap::from_pointee((files, client)) })
    }

    /// A call to a route that is open to anyone.
    pub(super) fn request(&self, method: Method, url: Url) -> RequestBuilder {
        self.current.load().1.request(method, url)
    }

    /// A call on behalf of a client or an operator whom this node has admitted.
    pub(super) fn request_with_token(&self, method: Method, url: Url) -> RequestBuilder {
        match &self.token {
            Some(token) => self.request(method, url).bearer_auth(token.expose()),
            None => self.request(method, url),
        }
    }

    /// Takes the files up if they have changed. Calls in progress keep their connections.
    pub(super) fn reload(&self) {
        let reloaded = Files::read(&self.peers, self.tls.as_ref()).and_then(|files| {
            if files != self.current.load().0 {
                let client = files.client(&self.peers)?;
                self.current.store(Arc::new((files, client)));
            }
            Ok(())
        });
        if let Err(error) = reloaded {
            tracing::warn!(%error, "keeping the certificates in use for calls to peers");
        }
    }

    pub(super) async fn watch(self: Arc<Self>) {
        let Some(TlsConfig { check_interval, .. }) = self.tls else { return };
        loop {
            tokio::time::sleep(check_interval).await;
            let client = self.clone();
            _ = tokio::task::spawn_blocking(move || client.reload()).await;
        }
    }
}

impl Files {
    fn read(peers: &Peers, tls: Option<&TlsConfig>) -> Result<Self, ServeError> {
        let authorities = peers.authorities.as_ref();
        let authorities = authorities.map(|path| File::read(path, "the peers' authority"));
        let identity = match tls {
            Some(tls) => Some([
                File::read(&tls.certificate, "the TLS certificate")?,
                File::read(&tls.key, "the TLS certificate's key")?,
            ]),
            None => None,
        };
        Ok(Self { authorities: authorities.transpose()?, identity })
    }

    fn client(&self, peers: &Peers) -> Result<Client, ServeError> {
        _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        // A proxy or a redirection would take the token to an address that nobody listed.
        let mut client = Client::builder()
            .no_proxy()
            .redirect(redirect::Policy::none())
            .tcp_nodelay(true)
            .pool_max_idle_per_host(IDLE_CONNECTIONS);
        if let Some(file) = &self.authorities {
            let authorities = file.certificates()?;
            let authorities = authorities.iter().map(|der| Certificate::from_der(der));
            let authorities: Result<Vec<_>, _> = authorities.collect();
            client = client.tls_certs_only(authorities.map_err(ServeError::Peers)?);
        } else if peers.urls.iter().all(|url| url.scheme() == "http") {
            // Loading the system's authorities is slow, and fails where there are none.
            client = client.tls_certs_only([]);
        }
        if let Some([certificate, key]) = &self.identity {
            let pem = [&certificate.content[..], b"\n", &key.content].concat();
            client = client.identity(Identity::from_pem(&pem).map_err(ServeError::Peers)?);
        }
        client.build().map_err(ServeError::Peers)
    }
}
