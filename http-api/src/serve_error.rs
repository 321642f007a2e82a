//! The errors that keep the server from starting.

use std::io;
use std::net::SocketAddr;

use crate::pem::TlsError;

/// Why the server could not start.
#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    /// The address is taken, or is not this machine's.
    #[error("cannot listen on {address}; choose another address or free this one")]
    Listen {
        /// The address that was asked for.
        address: SocketAddr,
        /// What the system said.
        source: io::Error,
    },
    /// The certificate files are unusable.
    #[error(transparent)]
    Tls(#[from] TlsError),
    /// This node has a certificate, and a peer's URL is `http://`. The peer would have one too, and
    /// refuse each call after its token had travelled in clear text.
    #[error("this node has a certificate, so call its peer {0} with https://")]
    ClearPeer(String),
    /// There is no way to check the peers' certificates.
    #[error("cannot prepare the calls to peers; check --peer-ca-file, --tls-cert and --tls-key")]
    Peers(#[source] reqwest::Error),
    /// The system refused to start a thread.
    #[error("cannot start the server's threads; ask for fewer")]
    Threads(#[source] io::Error),
}
