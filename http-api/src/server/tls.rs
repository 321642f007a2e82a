//! The server's certificates, and their replacement while it runs.

use std::io;
use std::sync::Arc;

use arc_swap::ArcSwap;
use rustls::RootCertStore;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use tokio_rustls::TlsAcceptor;

use crate::config::TlsConfig;
use crate::pem::{Cause, File, TlsError, certificates};

/// The newest set of files that made sense together.
pub(super) struct Certificates {
    config: TlsConfig,
    current: ArcSwap<Loaded>,
}

struct Loaded {
    files: Files,
    acceptor: TlsAcceptor,
    mutual_acceptor: Option<TlsAcceptor>,
}

/// The PEM files, which are compared by content: times of modification miss swapped links and quick
/// rewrites.
#[derive(PartialEq)]
struct Files {
    certificate: File,
    key: File,
    authorities: Option<File>,
}

impl Certificates {
    pub(super) fn load(config: TlsConfig) -> Result<Self, TlsError> {
        let current = ArcSwap::from_pointee(Files::read(&config)?.load()?);
        Ok(Self { config, current })
    }

    pub(super) fn acceptor(&self) -> TlsAcceptor {
        self.current.load().acceptor.clone()
    }

    pub(super) fn mutual_acceptor(&self) -> io::Result<TlsAcceptor> {
        self.current.load().mutual_acceptor.clone().ok_or(io::ErrorKind::Unsupported.into())
    }

    /// Takes the files up if they have changed. Open connections keep their sessions.
    pub(super) fn reload(&self) {
        let reloaded = Files::read(&self.config).and_then(|files| {
            if files != self.current.load().files {
                self.current.store(Arc::new(files.load()?));
                tracing::info!("reloaded the TLS certificates");
            }
            Ok(())
        });
        if let Err(error) = reloaded {
            tracing::warn!(%error, "keeping the TLS certificates in use");
        }
    }

    pub(super) async fn watch(self: Arc<Self>) {
        loop {
            tokio::time::sleep(self.config.check_interval).await;
            let certificates = self.clone();
            _ = tokio::task::spawn_blocking(move || certificates.reload()).await;
        }
    }
}

impl Files {
    fn read(config: &TlsConfig) -> Result<Self, TlsError> {
        let authorities = config.mutual.as_ref().map(|mutual| &mutual.authorities);
        Ok(Self {
            certificate: File::read(&config.certificate, "the TLS certificate")?,
            key: File::read(&config.key, "the TLS certificate's key")?,
            authorities: authorities
                .map(|path| File::read(path, "the mTLS authority"))
                .transpose()?,
        })
    }

    fn load(self) -> Result<Loaded, TlsError> {
        let acceptor = self.acceptor(WebPkiClientVerifier::no_client_auth())?;
        let verifier = self.authorities.as_ref().map(|file| file.parse(verifier)).transpose()?;
        let mutual_acceptor = verifier.map(|verifier| self.acceptor(verifier)).transpose()?;
        Ok(Loaded { files: self, acceptor, mutual_acceptor })
    }

    fn acceptor(&self, clients: Arc<dyn ClientCertVerifier>) -> Result<TlsAcceptor, TlsError> {
        let chain = self.certificate.certificates()?;
        self.key.parse(|key| {
            let mut config = rustls::ServerConfig::builder_with_provider(provider())
                .with_safe_default_protocol_versions()?
                .with_client_cert_verifier(clients)
                .with_single_cert(chain, PrivateKeyDer::from_pem_slice(key)?)?;
            config.alpn_protocols = vec![b"http/1.1".to_vec()];
            Ok(Arc::new(config).into())
        })
    }
}

fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

fn verifier(pem: &[u8]) -> Result<Arc<dyn ClientCertVerifier>, Cause> {
    let mut roots = RootCertStore::empty();
    for authority in certificates(pem)? {
        roots.add(authority)?;
    }
    Ok(WebPkiClientVerifier::builder_with_provider(roots.into(), provider()).build()?)
}
